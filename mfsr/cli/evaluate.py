"""``python -m mfsr.evaluate``"""

import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

from . import new_app, run
from .console import progress_bar
from .options import Device

if TYPE_CHECKING:
    from ..io.dataset import Dataset

_ROWS = ("average", "tv", "tgv", "vb", "linescan-a", "linescan-b", "linescan-c")
_BURST_ROWS = (*_ROWS[:4], "burst")
_PICTURED = 2  # patches for each rig

Scores = dict[str, dict[str, list[tuple[float, float]]]]  # by row, then by rig: each patch's PSNR and SSIM
Panels = dict[str, list[dict[str, Any]]]  # by rig: each pictured patch's images, by caption


def evaluate(
    source: Annotated[
        Path, Argument(metavar="FOLDER|DATASET", help="Images to cut test patches from, or a dataset's test split.")
    ],
    folder: Annotated[Path, Option("-o", "--output", metavar="DIR", help="Where the figures go.")] = Path(
        "mfsr-evaluation"
    ),
    method: Annotated[
        list[str] | None,
        Option(metavar="NAME|FILE", help=f"A row, or a model file; may be repeated.  [default: {', '.join(_ROWS)}]"),
    ] = None,
    patches: Annotated[int, Option(min=1, metavar="N", help="Patches from a folder; the presets share them.")] = 800,
    size: Annotated[int, Option(min=32, metavar="N", help="Their side in output pixels.")] = 80,
    seed: Annotated[int, Option(metavar="N", help="The same seed gives the same patches.")] = 0,
    device: Device = "auto",
) -> None:
    """Score the trained models beside the other methods, as Klatzer's Table 1 does, and draw its Figs. 3 to 5."""
    from ..extras import needing
    from ..methods.unrolled import Network
    from ..training.comparison import BASELINES

    with needing("train", "the scores and figures"):
        import_module("skimage")
        from ..training.plots import plot_patches

    if not source.exists():
        raise FileNotFoundError(f"{source}: no such folder or dataset")
    methods = {name: name if name in BASELINES else Network.load(name) for name in method or _usual_rows(source)}
    folder.mkdir(parents=True, exist_ok=True)
    scores: Scores = {}
    written = []
    with progress_bar("simulating") as progress:
        for dataset in _datasets(source, patches, size, seed):
            if rows := _rows(methods, dataset.channels, only_set=source.is_file()):
                found, panels = _score(dataset, rows, device, progress)
                scores |= found
                if dataset.channels == 1:
                    figures = {3: ("Grey: " + ", then ".join(panels), [row for rig in panels for row in panels[rig]])}
                else:
                    figures = {number: (f"Colour: {rig}", panels[rig]) for number, rig in enumerate(panels, 4)}
                for number, (title, pictured) in figures.items():
                    written.append(folder / f"figure-{number}.png")
                    plot_patches(pictured, title, written[-1])
    if not scores:
        raise ValueError(f"{source}: is grey, but every model given is for colour")
    typer.echo(_table(scores))
    typer.echo(f"Wrote {', '.join(map(str, written))}")


def _usual_rows(source: Path) -> Sequence[str]:
    from ..io.dataset import Dataset

    if source.is_dir():
        return _ROWS
    with Dataset(source) as dataset:
        return _BURST_ROWS if dataset.attributes.get("bursts") else _ROWS


def _datasets(source: Path, patches: int, size: int, seed: int) -> Iterator["Dataset"]:
    """The dataset that `source` is, or a grey and a colour one of the same patches of its images."""
    from ..data_gen.dataset import generate_dataset
    from ..io.dataset import Dataset

    with tempfile.TemporaryDirectory() as scratch:
        for colour in (False, True)[: 1 + source.is_dir()]:
            path = Path(scratch, "test.h5") if source.is_dir() else source
            if source.is_dir():
                generate_dataset(
                    path, source, samples=patches, size=size, colour=colour, generated=0, splits=(0, 0, 1), seed=seed
                )
            with Dataset(path) as dataset:
                if not dataset.sizes["test"]:
                    raise ValueError(f"{source}: holds no test samples")
                yield dataset


def _rows(methods: dict[str, Any], channels: int, only_set: bool) -> dict[str, Any]:
    """The methods to score on patches of so many channels, by the names of their rows."""
    if channels == 1:
        return {name: method for name, method in methods.items() if getattr(method, "channels", 1) == 1}
    names = {"tv": "tv, per channel", "tgv": "tgv, per channel"}
    return {
        f"colour: {names.get(name, name)}": method
        for name, method in methods.items()
        if only_set or name in ("average", "tv", "vb") or getattr(method, "channels", 1) == channels
    }


def _score(
    dataset: "Dataset", rows: dict[str, Any], device: str, progress: Callable[[str, float], None]
) -> tuple[Scores, Panels]:
    """Score every test patch, and keep the pictures of each rig's patches with most contrast, one to a source."""
    import numpy as np

    from ..data_gen.scores import psnr, ssim
    from ..kernels.device import select_device, to_host
    from ..training.comparison import BORDER, Sample, reconstruct_sample

    scores: Scores = {name: defaultdict(list) for name in rows}
    candidates: dict[str, dict[str, tuple[float, dict[str, Any]]]] = defaultdict(dict)
    for number in range(count := dataset.sizes["test"]):
        progress(f"scoring {'grey' if dataset.channels == 1 else 'colour'} patches", number / count)
        sample, panel = Sample.read(dataset, number, select_device(device)), {}
        truth = to_host(sample.truth)
        for name, method in rows.items():
            image = reconstruct_sample(method, sample)
            pair = np.moveaxis(image, 0, -1), np.moveaxis(truth, 0, -1)
            scores[name][sample.rig].append(score := (psnr(*pair, border=BORDER), ssim(*pair, border=BORDER)))
            panel[f"{name.removeprefix('colour: ')}: {score[0]:.1f} dB"] = image
        detail, kept = float(np.abs(np.diff(truth)).mean()), candidates[sample.rig]
        if detail >= kept.get(sample.source, (0.0,))[0]:
            kept[sample.source] = detail, panel | {"truth": truth}
        if len(kept) > _PICTURED:
            del kept[min(kept, key=lambda source: kept[source][0])]
    return scores, {rig: [panel for _, panel in candidates[rig].values()] for rig in sorted(candidates)}


def _table(scores: Scores) -> str:
    """Mean PSNR and SSIM in Markdown, a pair of columns for each rig."""
    counts = {rig: len(found) for rig, found in sorted(next(iter(scores.values())).items())}
    lines = [["method", *(f"{rig} {score}".strip() for rig in counts for score in ("PSNR", "SSIM"))]]
    for name, by_rig in scores.items():
        means = [[sum(column) / len(column) for column in zip(*by_rig[rig], strict=True)] for rig in counts]
        lines.append([name, *(text for psnr, ssim in means for text in (f"{psnr:.2f}", f"{ssim:.4f}"))])
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    table = ["| " + " | ".join(map(str.ljust, line, widths)) + " |" for line in lines]
    return "\n".join([f"Means over {sum(counts.values())} patches; TV and TGV have each patch's best weight.", *table])


def main(arguments: Sequence[str] | None = None) -> int:
    app = new_app()
    app.command()(evaluate)
    return run(app, "python -m mfsr.evaluate", arguments)
