import sys

import numpy as np
import pytest
from PIL import Image

from mfsr.io import read_frames


@pytest.fixture
def folder(tmp_path):
    folder = tmp_path / "séance [2] finale"
    folder.mkdir()
    for name, value in [("f10.png", 10), ("F2.PNG", 2), ("f1.png", 1), ("f3.bmp", 3)]:
        Image.fromarray(np.full((5, 6), value, np.uint8)).save(folder / name)
    for name in ["Thumbs.db", ".DS_Store", "._f1.png", "notes.txt"]:
        (folder / name).write_text("not an image")
    (folder / "old.png").mkdir()
    return folder


def values(frames):
    return read_frames(frames)[:, 0, 0].tolist()


def test_folder_is_in_natural_order_without_clutter(folder):
    assert values(folder) == [1, 2, 3, 10]


def test_patterns(folder, monkeypatch):
    assert values(folder / "f1*.png") == [1, 10]
    assert values(str(folder / "*")) == [1, 2, 3, 10]
    assert values(folder.parent / "*" / "*.bmp") == [3]
    monkeypatch.chdir(folder)
    assert values("f[13].*") == [1, 3]


def test_list_keeps_its_order(folder):
    assert values([folder / "f10.png", str(folder / "f1.png")]) == [10, 1]


def test_folder_that_mixes_pictures_and_arrays_is_refused(folder):
    np.save(folder / "dark.npy", np.zeros((5, 6), np.uint8))
    with pytest.raises(ValueError, match=r"mixes \.bmp, \.npy, \.png"):
        read_frames(folder)


def test_frame_of_another_size_is_named(folder):
    Image.new("L", (9, 9)).save(folder / "f4.png")
    with pytest.raises(ValueError, match=r"f4\.png has shape \(9, 9\)"):
        read_frames(folder)


@pytest.mark.parametrize(
    ("name", "error", "message"),
    [
        ("gone.png", FileNotFoundError, "gone.png: no such file"),
        ("*.tif", FileNotFoundError, "no image file matches"),
        ("old.png", ValueError, "holds no image files"),
        ("notes.txt", ValueError, "notes.txt: not a known kind"),
        ("f1.png::a", ValueError, "no named parts"),
    ],
)
def test_bad_paths(folder, name, error, message):
    with pytest.raises(error, match=message):
        read_frames(folder / name)


@pytest.mark.parametrize(("name", "module", "package"), [("a.fits", "fits", "astropy"), ("a.mp4", "video", "av")])
def test_missing_extra_gives_the_install_command(tmp_path, monkeypatch, name, module, package):
    (tmp_path / name).touch()
    for loaded in [key for key in sys.modules if key.startswith(f"{package}.") or key == f"mfsr.io.{module}"]:
        monkeypatch.delitem(sys.modules, loaded)
    monkeypatch.setitem(sys.modules, package, None)
    with pytest.raises(ModuleNotFoundError, match=f"{name}.*pip install {package}"):
        read_frames(tmp_path / name)
