"""PROBA-V: a satellite's revisits at x3, scored against a separate, finer capture."""

from collections.abc import Iterator

import numpy as np
from PIL import Image

import mfsr

from .metrics import psnr_after_best_shift
from .peers.bicubic import bicubic
from .peers.drizzle import run_drizzle
from .report import Figure, Section, require
from .settings import Settings

_SCALE = 3
_WHITE = 2**16 - 1
_PIXFRACS = (0.2, 0.4, 0.6, 0.8, 1.0)


def run(settings: Settings) -> Iterator[Section]:
    folder = require(settings.data / "real" / "probav_gt")

    def read(pattern: str) -> np.ndarray:
        return np.stack([np.asarray(Image.open(path)) for path in sorted(folder.glob(pattern))])

    frames, mask, truth, clear = read("LR*.png"), read("QM*.png") > 0, read("HR.png")[0], read("SM.png")[0] > 0

    def best(*images: np.ndarray) -> float:
        return max(psnr_after_best_shift(image, truth, clear, _WHITE) for image in images)

    result = mfsr.reconstruct(frames, _SCALE, mask=mask)
    used = result.used
    clearness = mask.mean(axis=(1, 2))
    clearest = [bicubic(frame, _SCALE) for frame in frames[clearness == clearness.max()]]
    drizzled = [run_drizzle(frames[used], mask[used], result.motion[used], truth.shape, drop) for drop in _PIXFRACS]
    scores = {
        "bicubic of the first frame": best(bicubic(frames[0], _SCALE)),
        "bicubic of the clearest frame": best(clearest[0]),
        f"bicubic, best of the {len(clearest)} equally clear": best(*clearest),
        "average": best(mfsr.reconstruct(frames, _SCALE, mask=mask, method="average").image),
        "drizzle": best(*drizzled),
        "vb": best(mfsr.reconstruct(frames, _SCALE, mask=mask, method="vb").image),
        "mfsr": best(result.image),
    }
    leads = {"bicubic of the clearest frame": 1, "average": 0, "drizzle": 0, "vb": 0}
    yield Section(
        "PROBA-V: PSNR in dB after the best brightness offset and whole-pixel shift",
        "Drizzle has our motion and choice of frames, the masks, matched brightness and its best drop size.",
        {method: {"PSNR": score} for method, score in scores.items()},
        [Figure(f"PROBA-V: over {m}", scores["mfsr"] - scores[m], "dB", at_least=least) for m, least in leads.items()],
    )
