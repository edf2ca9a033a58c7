"""Memory and speed on work of any size. Each job runs in a process of its own, on files generated for it."""

import math
import multiprocessing
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from itertools import product
from pathlib import Path
from typing import Any
from unittest.mock import patch

import h5py
import numpy as np

import mfsr
from mfsr import kernels
from mfsr.data_gen.burst import simulate_burst
from mfsr.data_gen.scores import psnr
from mfsr.imaging.motion import compose, rotation, shift, zoom
from mfsr.kernels.device import CPU

from .images import grey, load_scenes
from .report import Figure, Rows, Section, Skipped
from .settings import Settings

_RIG = mfsr.LineScanRig.preset("tilt-1.75")
_TYPE_A: dict[str, Any] = {"rig": _RIG, "model": "linescan-a"}
_STATUS = Path("/proc/self/status")
_BAND, _CHUNK = 1000, 16  # rows that are generated, and streamed, at a time
_TIGHT = 0.2  # GB: a budget that the frames of the scaling jobs exceed


def run(settings: Settings) -> Iterator[Section]:
    if not _STATUS.exists():
        raise Skipped("peak memory is read from Linux's /proc")
    parts: dict[str, Callable[[Path], Section]]
    parts = {"scan": _long_scan, "burst": _large_burst, "scaling": _scaling, "stream": _stream}
    parts["seams"] = lambda folder: _seams(settings)
    for name in settings.chosen(parts):
        with tempfile.TemporaryDirectory() as folder:
            yield parts[name](Path(folder))


def _long_scan(folder: Path) -> Section:
    rows = {
        "20,000 read-outs, file to file": _measured(partial(_to_file, **_TYPE_A), _scan(folder, 20_000)),
        "2,000 read-outs, in memory": _measured(partial(_in_memory, **_TYPE_A), _scan(folder, 2_000)),
    }
    files, memory = rows.values()
    share = 100 * memory["CPU s / megapixel"] / files["CPU s / megapixel"]
    figures = [
        Figure("long scan, peak memory", files["peak GB"], "GB", at_most=1.5),
        Figure("long scan, share of the in-memory speed", share, "%", at_least=85),
    ]
    return Section("4 lines of 2320 pixels, HDF5 to HDF5, type A", rows=rows, figures=figures)


def _large_burst(folder: Path) -> Section:
    row = _measured(_to_file, _burst(folder, 8, (3000, 4000)))
    figure = Figure("large burst, peak memory", row["peak GB"], "GB", at_most=4)
    return Section("8 frames of 12 megapixels, x2, no options", rows={"file to file": row}, figures=[figure])


def _scaling(folder: Path) -> Section:
    sizes = {
        "base": (8, (600, 900)),
        "ten times the pixels": (8, (1800, 3000)),
        "ten times the frames": (80, (600, 900)),
    }
    rows = {name: _measured(partial(_to_file, memory=_TIGHT), _burst(folder, *size)) for name, size in sizes.items()}
    figures = []
    for name in list(rows)[1:]:
        figures.append(Figure(f"{name}, time", rows[name]["CPU s"] / rows["base"]["CPU s"], "x", at_most=11))
        figures.append(Figure(f"{name}, working memory", rows[name]["working GB"], "GB", at_most=_TIGHT))
    return Section(f"From 8 frames of 600x900, x2, file to file, with a budget of {_TIGHT} GB", "", rows, figures)


def _stream(folder: Path) -> Section:
    rows: Rows = {}
    for band, length in ((128, 1_000), (512, 1_000), (512, 3_000)):
        row = _measured(partial(_streamed, rows=band), _scan(folder, length))
        rows[f"{length} read-outs, rows={band}"] = row | {"read-outs / CPU s": length / row["CPU s"]}
    note = "The lag is the most read-outs that came after a row had passed the first line, before it was given out."
    return Section("A stream of 4 lines of 2320 pixels, type A", note, rows)


def _seams(settings: Settings) -> Section:
    bursts = [simulate_burst(grey(s), seed=n) for n, s in enumerate(load_scenes(settings.image_folder, 1024).values())]
    rows: Rows = {}
    for method, psf, side in product(("learned", "vb"), (0.5, 0.6), (256, 96)):
        changes = []
        for burst in bursts:
            scores = []
            for tile_side in (side, 4096):
                with patch.object(CPU, "tile_side", tile_side):
                    image = mfsr.reconstruct(burst.frames, 2, method, psf=psf, device="cpu").image
                scores.append(psnr(image, burst.truth))
            changes.append(scores[0] - scores[1])
        name = f"{method}, PSF {'true' if psf == 0.5 else '20% too wide'}, tiles of {side}"
        rows[name] = {"least": min(changes), "mean": np.mean(changes), "most": max(changes)}
    return Section("PSNR in tiles, less that in one piece, in dB", "Under the burst protocol.", rows)


def _to_file(path: Path, **options: Any) -> dict[str, float]:
    return {"megapixels": math.prod(mfsr.reconstruct_to_file(path, path.with_name("out.h5"), **options).shape) / 1e6}


def _in_memory(path: Path, **options: Any) -> dict[str, float]:
    return {"megapixels": mfsr.reconstruct(mfsr.read_frames(path), **options).image.size / 1e6}


def _streamed(path: Path, rows: int) -> dict[str, float]:
    taken, given, lag, width = 0, 0, 0.0, 0

    def camera() -> Iterator[np.ndarray]:
        nonlocal taken
        with h5py.File(path) as file:
            for top in range(0, file["frames"].shape[1], _CHUNK):
                taken = top + _CHUNK
                yield file["frames"][:, top:taken]

    for band in mfsr.reconstruct_stream(camera(), rows=rows, **_TYPE_A):
        lag = max(lag, taken - given / (_RIG.scale * _RIG.step))
        given, width = given + len(band), band.shape[1]
    return {"megapixels": given * width / 1e6, "lag, read-outs": round(lag)}


def _measured(job: Callable[[Path], dict[str, float]], path: Path) -> dict[str, float]:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_measure, job, path).result()


def _measure(job: Callable[[Path], dict[str, float]], path: Path) -> dict[str, float]:
    """Working memory is the peak, less what the process held after the same job on a corner of the frames."""
    corner = path.with_name("corner.h5")
    with h5py.File(path) as file, h5py.File(corner, "w") as small:
        small["frames"] = file["frames"][:4, :100, :100]
    job(corner)
    idle, start = _gigabytes("VmRSS"), time.process_time()
    row = job(path)
    seconds, peak = time.process_time() - start, _gigabytes("VmHWM")
    return row | {
        "CPU s": seconds,
        "CPU s / megapixel": seconds / row["megapixels"],
        "peak GB": peak,
        "working GB": peak - idle,
    }


def _gigabytes(field: str) -> float:
    return int(_STATUS.read_text().split(f"{field}:")[1].split()[0]) * 1024 / 1e9


def _scan(folder: Path, read_outs: int) -> Path:
    shape = read_outs, _RIG.width
    return _generated(folder, _RIG.geometry(shape)[0], shape)


def _burst(folder: Path, count: int, shape: tuple[int, int]) -> Path:
    rng = np.random.default_rng(0)
    moves = compose(shift(rng.uniform(-3, 3, (count, 2))), rotation(rng.uniform(-0.002, 0.002, count)))
    return _generated(folder, compose(zoom(2), moves), shape)


def _generated(folder: Path, motion: np.ndarray, shape: tuple[int, int]) -> Path:
    """8-bit frames of a scene that repeats without end."""
    path, rng = folder / "frames.h5", np.random.default_rng(0)
    with h5py.File(path, "w") as file:
        frames = file.create_dataset("frames", (len(motion), *shape), np.uint8)
        for top in range(0, shape[0], _BAND):
            size = min(_BAND, shape[0] - top), shape[1]
            clean = kernels.warp(_scene(), compose(motion, shift([top, 0])), size, boundary="wrap")
            frames[:, top : top + _BAND] = (
                (clean + 2 * rng.standard_normal(clean.shape, np.float32)).round().clip(0, 255)
            )
    return path


@cache
def _scene() -> np.ndarray:
    """Texture with a photograph's spectrum and sharp edges, behind the rig's PSF."""
    noise = np.random.default_rng(0).standard_normal((4, 4096, 4096), np.float32)
    shapes = sum(np.sign(kernels.gaussian_blur(plane, 3.0**k, boundary="wrap")) for k, plane in enumerate(noise, 1))
    return kernels.gaussian_blur(128 + 28 * shapes, (1.2, 1.0), boundary="wrap")
