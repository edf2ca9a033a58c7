"""A file that is cut short is named. It never passes for fewer frames."""

import h5py
import numpy as np
import pytest
import scipy.io
import tifffile
from astropy.io import fits
from PIL import Image

from mfsr.io import read_frames

from .helpers import noise, write_video

FRAMES = noise((5, 48, 60), np.uint16)
BYTES = noise((5, 48, 60))


def write_hdf5(path):
    with h5py.File(path, "w") as file:
        file["frames"] = FRAMES


WRITERS = {
    "a.png": lambda path: Image.fromarray(FRAMES[0]).save(path),
    "a.jpg": lambda path: Image.fromarray(BYTES[0]).save(path),
    "a.bmp": lambda path: Image.fromarray(BYTES[0]).save(path),
    "a.pgm": lambda path: Image.fromarray(BYTES[0]).save(path),
    "plain.tif": lambda path: tifffile.imwrite(path, FRAMES),
    "lzw.tif": lambda path: tifffile.imwrite(path, FRAMES, compression="lzw", metadata=None),
    "imagej.tif": lambda path: tifffile.imwrite(path, FRAMES, imagej=True, metadata={"axes": "TYX"}),
    "long.tif": lambda path: tifffile.imwrite(path, FRAMES, imagej=True, truncate=True, metadata={"axes": "TYX"}),
    "a.npy": lambda path: np.save(path, FRAMES),
    "a.h5": write_hdf5,
    "a.mat": lambda path: scipy.io.savemat(path, {"x": FRAMES}),
    "cube.fits": lambda path: fits.writeto(path, FRAMES),
    "multi.fits": lambda path: fits.HDUList([fits.PrimaryHDU(), *map(fits.ImageHDU, FRAMES)]).writeto(path),
    "a.avi": lambda path: write_video(path, BYTES, "gray", "gray"),
    "a.mkv": lambda path: write_video(path, BYTES, "gray", "gray"),
    "a.mov": lambda path: write_video(path, BYTES, "gray", "gray", codec="png"),
}


@pytest.mark.parametrize("name", WRITERS)
def test_truncated_file_is_named(tmp_path, name):
    path = tmp_path / name
    WRITERS[name](path)
    whole = path.read_bytes()
    for fraction in (0, 0.002, 0.11, 0.3, 0.41, 0.52, 0.77, 0.9):
        path.write_bytes(whole[: int(len(whole) * fraction)])
        with pytest.raises((OSError, ValueError), match=name):
            read_frames(path)
