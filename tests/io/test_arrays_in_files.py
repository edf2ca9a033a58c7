import h5py
import numpy as np
import pytest
import scipy.io
from astropy.io import fits

from mfsr.io import read_frames

from .helpers import assert_same, noise

FRAMES = noise((5, 6, 7), np.uint16)


def save_v73(path, variables):
    with h5py.File(path, "w", userblock_size=512) as file:
        for name, array in variables.items():
            file[name] = array.T
        file.create_dataset("note", data=np.ones((9, 2), np.uint16)).attrs["MATLAB_class"] = np.bytes_("char")


def test_npy(tmp_path):
    np.save(tmp_path / "a.npy", np.asfortranarray(FRAMES))
    assert_same(read_frames(tmp_path / "a.npy"), FRAMES)


def test_pickled_npy_is_not_loaded(tmp_path):
    np.save(tmp_path / "a.npy", FRAMES.astype(object))
    with pytest.raises(OSError, match=r"a\.npy"):
        read_frames(tmp_path / "a.npy")


def test_hdf5_dataset_is_found_or_asked_for(tmp_path):
    path = tmp_path / "a.h5"
    with h5py.File(path, "w") as file:
        file.update({"run/images": FRAMES, "run/times": np.arange(5), "title": "a run"})
    assert_same(read_frames(path), FRAMES)
    with h5py.File(path, "a") as file:
        file["dark"] = FRAMES[0]
    with pytest.raises(ValueError, match=r"several arrays.*run/images.*a\.h5::dark"):
        read_frames(path)
    assert_same(read_frames(f"{path}::run/images"), FRAMES)
    with pytest.raises(ValueError, match="no dataset 'run'"):
        read_frames(f"{path}::run")


@pytest.mark.parametrize("save", [scipy.io.savemat, save_v73])
class TestMatlab:
    @pytest.mark.parametrize("shape", [(5, 6, 7), (5, 6, 7, 3)])
    def test_frames_are_on_the_last_axis(self, tmp_path, save, shape):
        frames = noise(shape, np.float64)
        save(tmp_path / "a.mat", {"burst": np.moveaxis(frames, 0, -1), "times": np.ones((1, 5))})
        assert_same(read_frames(tmp_path / "a.mat"), frames)

    def test_three_planes_are_ambiguous(self, tmp_path, save):
        array = noise((6, 7, 3))
        save(tmp_path / "a.mat", {"x": array})
        with pytest.raises(ValueError, match=r"HWC.*HWP"):
            read_frames(tmp_path / "a.mat")
        assert_same(read_frames(tmp_path / "a.mat", "HWC"), array[None])

    def test_complex_is_refused(self, tmp_path, save):
        save(tmp_path / "a.mat", {"x": np.full((6, 7), 1j)})
        with pytest.raises(ValueError, match=r"a\.mat"):
            read_frames(tmp_path / "a.mat")


@pytest.mark.parametrize("name", ["a.fits", "a.FIT", "a.fits.gz"])
@pytest.mark.parametrize("dtype", [np.uint8, np.int16, np.uint16, np.float32])
def test_fits_cube(tmp_path, name, dtype):
    fits.writeto(tmp_path / name, noise((5, 6, 7), dtype))
    assert_same(read_frames(tmp_path / name), noise((5, 6, 7), dtype))


def test_fits_scaling_is_applied(tmp_path):
    hdu = fits.PrimaryHDU(np.full((6, 7), 10.5))
    hdu.scale("int16", bscale=0.5, bzero=3)
    hdu.writeto(tmp_path / "a.fits")
    assert_same(read_frames(tmp_path / "a.fits"), np.full((1, 6, 7), 10.5, np.float32))


@pytest.mark.parametrize("kind", [fits.ImageHDU, fits.CompImageHDU])
def test_fits_extensions_are_frames_but_their_errors_are_not(tmp_path, kind):
    hdus = [kind(data, name=name) for frame in FRAMES for name, data in (("SCI", frame), ("ERR", frame // 2))]
    fits.HDUList([fits.PrimaryHDU(), *hdus]).writeto(tmp_path / "a.fits")
    assert_same(read_frames(tmp_path / "a.fits"), FRAMES)
    assert_same(read_frames(tmp_path / "a.fits::err"), FRAMES // 2)
    assert_same(read_frames(tmp_path / "a.fits::3"), FRAMES[1:2])


@pytest.mark.parametrize(
    ("data", "cards", "message"),
    [(FRAMES[:3], {}, "CHW.*PHW"), (FRAMES[0], {"BAYERPAT": "RGGB"}, "Bayer"), (np.ones(9), {}, "no image")],
)
def test_fits_that_is_refused(tmp_path, data, cards, message):
    fits.writeto(tmp_path / "a.fits", data, fits.Header(cards))
    with pytest.raises(ValueError, match=rf"a\.fits: .*{message}"):
        read_frames(tmp_path / "a.fits")
