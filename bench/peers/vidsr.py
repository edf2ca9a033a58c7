"""vidsr's own ``sr`` command, with its video decoder and image writer swapped for arrays so that nothing is rounded."""

import contextlib
import io
import tempfile
from pathlib import Path
from unittest.mock import patch

import numpy as np
import vidsr

from ..cache import Arrays, cached

_COSMETICS_OFF = ("--clahe=0", "--unsharp=0", "--denoise=0", "--no-variants")


@cached(vidsr)
def run_vidsr(frames: np.ndarray, scale: int, psf: float | None, back_projections: int | None = None) -> Arrays:
    """Its results for frames in 0..1, on the first frame's grid, without and with its Richardson-Lucy step.

    ``psf`` is in frame pixels. An option that is None keeps vidsr's default.
    """
    count, rows, cols = frames.shape[:3]
    colour = frames.ndim == 4
    bgr = 255 * (frames[..., ::-1] if colour else np.stack([frames] * 3, axis=-1)).astype(np.float32)
    written = {}

    def keep(path: str, image: np.ndarray, bits: int = 8) -> str:
        written[Path(path).name.split("_")[1]] = image[..., ::-1] if colour else image.mean(axis=-1)
        return path

    video = vidsr.VideoInfo("frames", cols, rows, 1.0, count, "raw", count, "progressive", "bgr24")
    options = [f"--scale={scale}", f"--roi=0,0,{cols},{rows}", "--ref=0", f"--dur={count}", *_COSMETICS_OFF]
    if psf is not None:
        options.append(f"--psf={psf * scale}")
    if back_projections is not None:
        options.append(f"--ibp={back_projections}")
    with (
        tempfile.TemporaryDirectory() as folder,
        contextlib.redirect_stdout(io.StringIO()),
        contextlib.redirect_stderr(io.StringIO()),
        patch.multiple(
            vidsr,
            probe=lambda _: video,
            read_frames=lambda *_: (list(bgr), list(range(count))),
            save_img=keep,
            jpeg_data_uri=lambda *_: "",
        ),
    ):
        vidsr.main(["sr", video.path, f"--out={folder}", *options])
    return {"without RL": written["backprojected"], "with RL": written["result"]}
