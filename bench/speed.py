"""Run the pytest-benchmark files in ``timings/``, and set their medians beside the peers, limits and targets."""

import json
import math
import os
import subprocess
import sys
import tempfile
from collections.abc import Generator, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from .cache import cache_folder
from .report import FAILED, Figure, Rows, Section, Skipped
from .settings import Settings

OURS, ALONE = "mfsr", "(one thread)"  # a contender in brackets is no peer
COPY, PEAK, RECOMPILATION, ALLOCATION = "copy", "FMA peak", "new sizes", "allocation"

_JUDGED = ("usual", "odd", "colour", "large")
# The least speed over the fastest peer, at the worst of those sizes, for the tasks whose names start so.
_RATIOS = {
    ("warp, cubic", "warp, lanczos3", "warp_adjoint", "gaussian_blur, 21", "circulant_product, 7x7", "register"): 2,
    ("gaussian_blur, 9", "circulant_product, 63x63", "spectral_product"): 1,
    ("normal",): 3,
    ("rbf", "type A, training", "type B, training", "type C, training"): 5,
    ("type",): 8,
    ("TV", "TGV"): 10,
    ("vb on Cameraman",): 20,
}
_STREAMING, _MEMORY_BOUND = ("diagonal_product", "dot", "cg_advance", "cg_turn"), 60
_PROCESS_SECONDS = {
    "import mfsr": 0.5,
    "mfsr --help": 0.5,
    "mfsr reconstruct": 2.5,
    "mfsr reconstruct, first run": 40,
    "mfsr demo": 8,
    "mfsr demo, first run": 60,
}
_AVX2 = {
    "NUMBA_CPU_NAME": "haswell",
    "NUMBA_CPU_FEATURES": "+avx,+avx2,+fma,+bmi,+bmi2",
    "ATEN_CPU_CAPABILITY": "avx2",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
    # Code that PyTorch generated for wider vectors would be taken from its cache, and crash.
    "TORCHINDUCTOR_CACHE_DIR": str(cache_folder() / "torch-avx2"),
}
_THREAD_VARIABLES = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS", "OPENCV_FOR_THREADS_NUM")
_QUIETLY = ("--quiet", "--tb=short", "--disable-warnings", "--benchmark-quiet")
_NOTHING_CHOSEN = 5  # pytest's exit status


@dataclass(frozen=True)
class Race:
    """One task at one size: each contender's median ``seconds``, and whatever else it noted."""

    task: str
    size: str
    entries: dict[str, dict[str, Any]]

    @property
    def ours(self) -> dict[str, Any]:
        return self.entries[OURS]

    @property
    def peers(self) -> dict[str, dict[str, Any]]:
        """The fastest first."""
        peers = [name for name in self.entries if name != OURS and not name.startswith("(")]
        return {name: self.entries[name] for name in sorted(peers, key=lambda name: self.entries[name]["seconds"])}

    def speed_over(self, contender: str | None = None) -> float:
        """Over the fastest peer, by default."""
        return self.entries[contender or next(iter(self.peers))]["seconds"] / self.ours["seconds"]

    def rate(self, amount: str) -> float:
        return self.ours.get(amount, 0) / self.ours["seconds"]


def kernels(settings: Settings) -> Iterator[Section]:
    races = yield from _run(settings, "ceilings", "kernels")
    limits = {"GB": 0.0, "GFLOP": math.inf} | {
        amount: race.rate(amount)
        for race in races
        if race.task in (COPY, PEAK)
        for amount in ("GB", "GFLOP")
        if amount in race.ours
    }
    races = [race for race in races if race.task not in (COPY, PEAK)]
    large = {race.task: race for race in races if race.size == "large"}
    shares = {
        amount: {task: 100 * race.rate(amount) / limit for task, race in large.items()}
        for amount, limit in limits.items()
    }
    columns = {
        "% of copy": shares["GB"],
        "% of peak": {task: share for task, share in shares["GFLOP"].items() if share},
        "error": {race.task: f"{max(r.ours['error'] for r in races if r.task == race.task):.0e}" for race in races},
    }
    figures = [
        Figure("copy bandwidth, read and written", limits["GB"], "GB/s"),
        Figure(PEAK, limits["GFLOP"], "GFLOP/s"),
    ]
    figures += [
        Figure(f"{t}: share of copy bandwidth", shares["GB"][t], "%", at_least=80) for t in large if t in _STREAMING
    ]
    figures += [
        Figure(f"{task}: share of the FMA peak", share, "%", at_least=65)
        for task, share in shares["GFLOP"].items()
        if task.startswith("filter_bank_rbf,")
    ]
    if tiny := {
        race.task: 1e6 * race.ours["seconds"] for race in races if race.size == "tiny" and race.task != "normal"
    }:
        figures.append(_worst("a kernel on a tiny array", tiny, "us", at_most=20))
    figures += _scaling(races, [task for task, share in shares["GB"].items() if share >= _MEMORY_BOUND])
    yield from _sections("Kernels", races, columns, figures)


def methods(settings: Settings) -> Iterator[Section]:
    races = yield from _run(settings, "methods")
    figures = _scaling(races)
    for race in races:
        if race.peers and race.size == "colour" and "PSNR" in race.ours:
            figures.append(Figure("a colour burst, end to end: speed over vidsr", race.speed_over(), "x", at_least=10))
    errors = {
        race.size: race.ours["motion error"] / min(entry["motion error"] for entry in race.peers.values())
        for race in races
        if race.peers and "motion error" in race.ours and race.size in _JUDGED
    }
    figures += [_worst("register: error over ECC's", errors, "x", at_most=1)] if errors else []
    yield from _sections("Methods", races, {"PSNR": _noted(races, "PSNR")}, figures)


def solver(settings: Settings) -> Iterator[Section]:
    races = yield from _run(settings, "solver")
    yield _duels("vb beside the paper's ALG1: 8 frames of 128x128, motion and PSF given", races, "MSE")


def variation(settings: Settings) -> Iterator[Section]:
    races = yield from _run(settings, "variation")
    yield _duels("TV and TGV, to within 0.1% of the least objective: 8 frames of 128x128", races, "objective")


def unrolled(settings: Settings) -> Iterator[Section]:
    races = yield from _run(settings, "unrolled")
    figures = _scaling(races)
    for race in races:
        if (race.task, race.size) == ("type A", "usual"):
            figures.append(Figure("type A, per output megapixel", 1 / race.rate("megapixels"), "s", at_most=0.5))
        if race.peers and "MB" in race.ours:
            memory = min(entry["MB"] for entry in race.peers.values()) / race.ours["MB"]
            figures.append(Figure(f"{race.task}: PyTorch's memory over ours", memory, "x", at_least=2))
    yield from _sections("Networks", races, {"MB": _noted(races, "MB")}, figures)


def avx2(settings: Settings) -> Iterator[Section]:
    from mfsr.kernels.lanes import FEATURES

    if settings.quick:
        raise Skipped("it is not in the quick run")
    if "+avx2" not in FEATURES:
        raise Skipped("this processor has no AVX2")
    chosen = replace(settings, names=[*settings.names, "usual"])
    races = yield from _run(chosen, "unrolled", options=["-k", "test_network and not eager"], environment=_AVX2)
    yield _duels(
        "Networks, with both libraries held to AVX2", [replace(r, task=f"AVX2, {r.task}") for r in races], least=3
    )


def startup(settings: Settings) -> Iterator[Section]:
    races = yield from _run(settings, "startup")
    figures = [Figure(r.task, r.ours["seconds"], "s", at_most=_PROCESS_SECONDS.get(r.task)) for r in races]
    yield Section("Whole processes", "A first run starts with no compiled kernels.", {}, figures, _timings(races))


def steady(settings: Settings) -> Iterator[Section]:
    races = yield from _run(settings, "steady")
    figures = [Figure("kernels compiled for new sizes", n, at_most=0) for n in _noted(races, "count").values()]
    figures += [
        Figure(f"{task}: in an iteration", n, "images", at_most=0.02) for task, n in _noted(races, "images").items()
    ]
    yield Section("Once under way", figures=figures)


def _sections(title: str, races: list[Race], columns: dict[str, Any], figures: list[Figure]) -> Iterator[Section]:
    """Our times with any further ``columns``; then our speed over the peers, and the ``figures``."""
    times: Rows = {}
    ratios: Rows = {}
    for race in races:
        times.setdefault(race.task, {})[race.size] = 1000 * race.ours["seconds"]
        if race.peers:
            ratios.setdefault(race.task, {})[race.size] = race.speed_over()
    scaled = [race for race in races if race.size == "large" and ALONE in race.entries]
    columns = {"over one thread": {race.task: race.speed_over(ALONE) for race in scaled}} | columns
    sizes = {race.size: None for race in races}  # so that every row has its columns in the same order
    for task, row in times.items():
        times[task] = sizes | row | {name: values.get(task) for name, values in columns.items()}
    for task, row in ratios.items():
        fastest = {next(iter(race.peers)): None for race in races if race.task == task and race.peers}
        ratios[task] = sizes | row | {"fastest peer": "; ".join(fastest)}
    if races:
        yield Section(f"{title}: milliseconds", races[0].ours["device"], times, timings=_timings(races))
        yield Section(f"{title}: speed over the fastest peer", rows=ratios, figures=_ratios(races) + figures)


def _duels(title: str, races: list[Race], column: str = "", least: float | None = None) -> Section:
    """Every contender, for tasks of one size."""
    rows: Rows = {
        f"{race.task}: {name}": {"ms": 1000 * entry["seconds"]} | ({column: entry[column]} if column else {})
        for race in races
        for name, entry in race.entries.items()
    }
    return Section(title, rows=rows, figures=_ratios(races, least), timings=_timings(races))


def _ratios(races: list[Race], least: float | None = None) -> list[Figure]:
    figures = []
    for task in {race.task: None for race in races}:
        target = least or next((ratio for starts, ratio in _RATIOS.items() if task.startswith(starts)), None)
        found = {r.size: r.speed_over() for r in races if r.task == task and r.peers and r.size in _JUDGED}
        if target and found:
            figures.append(_worst(f"{task}: speed over the peer", found, "x", at_least=target))
    return figures


def _scaling(races: list[Race], memory_bound: Sequence[str] = ()) -> list[Figure]:
    """What the other threads bring."""
    figures = []
    for size, least, spared in (("large", 1.7, memory_bound), ("small", 0.9, ())):
        found = {
            r.task: r.speed_over(ALONE) for r in races if r.size == size and ALONE in r.entries and r.task not in spared
        }
        figures += [_worst(f"{size} inputs: speed over one thread", found, "x", at_least=least)] if found else []
    return figures


def _worst(name: str, values: dict[str, float], unit: str, **target: Any) -> Figure:
    worst = (min if "at_least" in target else max)(values, key=values.__getitem__)
    return Figure(name + f" ({worst})" * (len(values) > 1), values[worst], unit, samples=[*values.values()], **target)


def _noted(races: list[Race], name: str) -> dict[str, float]:
    return {race.task: race.ours[name] for race in races if race.size == "usual" and name in race.ours}


def _timings(races: list[Race]) -> dict[str, dict[str, Any]]:
    return {f"{race.task} / {race.size} / {name}": entry for race in races for name, entry in race.entries.items()}


def _run(
    settings: Settings, *parts: str, options: Sequence[str] = (), environment: dict[str, str] | None = None
) -> Generator[Section, None, list[Race]]:
    """Time ``parts`` in a process of their own, with every library on our threads. Yields the failures, if any."""
    from mfsr.kernels.threads import THREADS

    files = [str(Path(__file__).parent / "timings" / f"test_{part}.py") for part in parts]
    chosen = [f"--data={settings.data}", *["--quick"] * settings.quick, *(f"--only={name}" for name in settings.names)]
    variables = os.environ | dict.fromkeys(_THREAD_VARIABLES, str(THREADS)) | (environment or {})
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder, "timings.json")
        command = [sys.executable, "-m", "pytest", *files, *chosen, *options, f"--benchmark-json={output}", *_QUIETLY]
        pytest = subprocess.run(command, capture_output=True, text=True, env=variables, check=False)
        records = json.loads(output.read_text() or "{}").get("benchmarks", []) if output.exists() else []
    if pytest.returncode == _NOTHING_CHOSEN:
        raise Skipped("none of its cases is chosen")
    if pytest.returncode:
        yield Section(FAILED, pytest.stdout + pytest.stderr)
    races: dict[tuple[str, str], dict[str, Any]] = {}
    for record in records:
        noted = record["extra_info"] | {"seconds": record["stats"]["median"]}
        task, size, contender = (noted.pop(key) for key in ("task", "size", "contender"))
        races.setdefault((task, size), {})[contender] = noted
    return [Race(*key, entries) for key, entries in races.items() if OURS in entries]
