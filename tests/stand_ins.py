"""Small stand-ins for the files and variables that the manual takes a reader to have."""

from functools import cache
from pathlib import Path

import h5py
import numpy as np
from PIL import Image

import mfsr
from mfsr.data_gen.burst import simulate_burst
from mfsr.data_gen.linescan import simulate_scan
from mfsr.data_gen.target import calibration_target
from mfsr.imaging.linescan.design import design_rig
from mfsr.io import write_image, write_stack
from mfsr.kernels.pointwise import pointwise

from .bursts import leaves


@cache
def burst():
    return simulate_burst(leaves(192), frames=4)


@cache
def scan():
    return simulate_scan(leaves(384))


@cache
def rig():
    return design_rig(4, 8, 2).rig


@cache
def chart():
    return simulate_scan(calibration_target(550)[:1100], rig()).frames


def wide(count, rows, cols):
    return np.tile(simulate_burst(leaves(192), frames=count).frames, (1, 20, 20))[:, :rows, :cols]


def levels(frames, white=255):
    return (white * frames.clip(0, 1)).round().astype(np.uint8 if white == 255 else np.uint16)


def numbered(pattern, frames):
    for number, frame in enumerate(frames):
        write_image(str(pattern).replace("*", str(number)), frame)


def hdf5(path):
    with h5py.File(str(path).replace("*", "one"), "w") as file:
        file["frames"] = levels(scan().frames)


def video(path):
    import av

    with av.open(str(path), "w") as container:
        stream = container.add_stream("rawvideo", width=760, height=560, pix_fmt="gray")
        for frame in levels(wide(6, 560, 760)):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame, "gray")))


def originals(folder):
    folder.mkdir(exist_ok=True)
    for number in range(3):
        Image.fromarray(levels(np.rot90(np.tile(leaves(colour=True), (2, 2, 1)), number))).save(
            folder / f"{number}.png"
        )


FILES = {
    "frames.tif": lambda path: write_stack(path, levels(burst().frames)),
    "mfsr-demo/frames.tif": lambda path: write_stack(path, levels(burst().frames, 65535)),
    "LR*.png": lambda path: numbered(path, levels(burst().frames)),
    "QM*.png": lambda path: numbered(path, levels(np.ones_like(burst().frames))),
    "bursts/*": lambda path: write_stack(path.with_name("one.tif"), levels(burst().frames)),
    "night/*.fits": lambda path: numbered(path, wide(4, 168, 268)),
    "moon.avi": video,
    "scan.h5": hdf5,
    "scans/*.h5": hdf5,
    "scan.tif": lambda path: write_stack(path, levels(chart(), 4095)),
    "chart-scan.tif": lambda path: write_stack(path, levels(chart(), 4095)),
    "photo-of-chart.png": lambda path: write_image(path, levels(chart()[0])),
    "rig.toml": lambda path: rig().save(path),
    "scans/": originals,
    "held-out/": originals,
    "train/": originals,
}


def provide(word):
    """Make the file that `word` names in the working folder, if it is a reader's own and is not there yet."""
    if word in FILES and not any(Path().glob(word)):
        Path(word).parent.mkdir(exist_ok=True)
        FILES[word](Path(word))


class Camera:
    def __init__(self):
        self._chunks = np.array_split(levels(scan().frames, 4095), 3, axis=1)
        self.grab = lambda: self._chunks.pop(0)

    @property
    def running(self):
        return bool(self._chunks)


def variables(code):
    """The names that a page's `code` may use without defining them."""
    shot = scan() if "rig=" in code else burst()
    sample = levels(burst().frames, 4095), 4095 * burst().truth, burst().motion
    return {
        "mfsr": mfsr,
        "np": np,
        "pointwise": pointwise,
        "frames": shot.frames,
        "image": shot.truth,
        "motion": shot.motion,
        "shape": shot.truth.shape,
        "psf": 0.5,
        "camera": Camera(),
        "inspect": lambda band: np.testing.assert_equal(band.ndim, 2),
        "measurements": [(name, *sample) for name in "abcdef"],
        "held_out": "cdef",
    }
