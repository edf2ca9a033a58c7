"""Binned real frames: bin 2x2, reconstruct at x2, and compare with the first frame as it was captured."""

from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

import mfsr
from mfsr.data_gen.scores import psnr

from .images import middle
from .metrics import psnr_after_best_blur
from .peers.bicubic import bicubic
from .peers.vidsr import run_vidsr
from .report import Figure, Section, require, track
from .settings import Settings

_CROP = 384
_BINNING_PSF = 0.25
_OURS = {"vb": "vb", "mfsr": "auto"}
_SEQUENCES = {
    "mdsp_text": "text.mat",
    "mdsp_alpaca": "Alpaca.mat",
    "mdsp_disk": "frames.tif",
    "mdsp_adyoron": "frames.tif",
    "mdsp_adyoron_rotation": "frames.tif",
    "moon_video": "short_video.avi",
    "pixelshift_chart": "*.png",
}


def run(settings: Settings) -> Iterator[Section]:
    crop = settings.crop or _CROP
    pairs = {name: read_binned(settings.data, name, crop) for name in settings.chosen(_SEQUENCES)}
    for title, psf, score in (("PSF given", _BINNING_PSF, psnr), ("no options, best blur", None, psnr_after_best_blur)):
        rows = {name: _measure(*pair, psf, score) for name, pair in track(pairs.items(), title)}
        leads = {name: row["mfsr"] - max(row[m] for m in row if m not in _OURS) for name, row in rows.items()}
        figures = [
            Figure(f"binned, {title}: {name} over the best peer", leads[name], "dB", at_least=0) for name in rows
        ]
        mean = float(np.mean(list(leads.values())))
        figures.append(Figure(f"binned, {title}: mean lead", mean, "dB", at_least=1 if psf else None))
        over_vb = min(row["mfsr"] - row["vb"] for row in rows.values())
        figures.append(Figure(f"binned, {title}: least lead over vb", over_vb, "dB", at_least=0))
        note = f"All frames, cut to their central {crop}x{crop} pixels where larger. An 8-pixel border is not scored."
        yield Section(f"Binned real frames, {title}: PSNR in dB", note, rows, figures)


def read_binned(data: Path, name: str, crop: int) -> tuple[np.ndarray, np.ndarray]:
    """A sequence of 8-bit frames in 0..1, binned, and its first frame as captured."""
    paths = sorted(require(data / "real" / name).glob(_SEQUENCES[name]))
    frames = np.stack([middle(frame, crop) for frame in mfsr.read_frames(paths)]).astype(np.float32) / 255
    rows, cols = frames.shape[1] // 2, frames.shape[2] // 2
    frames = frames[:, : 2 * rows, : 2 * cols]
    return frames.reshape(len(frames), rows, 2, cols, 2, *frames.shape[3:]).mean(axis=(2, 4)), frames[0]


def peer_images(frames: np.ndarray, psf: float | None) -> dict[str, np.ndarray]:
    return {"bicubic": bicubic(frames[0], 2)} | {f"vidsr {k}": image for k, image in run_vidsr(frames, 2, psf).items()}


def _measure(
    frames: np.ndarray, truth: np.ndarray, psf: float | None, score: Callable[[np.ndarray, np.ndarray], float]
) -> dict[str, float]:
    images = peer_images(frames, psf) | {k: mfsr.reconstruct(frames, 2, m, psf=psf).image for k, m in _OURS.items()}
    return {method: score(image, truth) for method, image in images.items()}
