"""Two runs of the speed benchmark, side by side."""

from statistics import geometric_mean

from .report import Figure, Section
from .speed import OURS

_NOISE = 1.15  # a smaller change is not listed


def compare(older: list[Section], newer: list[Section]) -> Section:
    """Our timings that changed. The peers' own change shows how much of that is the machine's."""
    before, after = ({name: t["seconds"] for s in run for name, t in s.timings.items()} for run in (older, newer))
    gains = {name: before[name] / after[name] for name in before if name in after}
    ours = {name: gain for name, gain in gains.items() if name.endswith(f" / {OURS}")}
    peers = [gain for name, gain in gains.items() if name not in ours and not name.endswith(")")]
    rows = {
        name.removesuffix(f" / {OURS}"): {"older ms": 1e3 * before[name], "newer ms": 1e3 * after[name], "speed": gain}
        for name, gain in sorted(ours.items(), key=lambda item: item[1])
        if not 1 / _NOISE < gain < _NOISE
    }
    figures = [
        Figure(f"{whose} speed, newer over older: geometric mean", geometric_mean(values), "x", samples=values)
        for whose, values in (("our", [*ours.values()]), ("the peers'", peers))
        if values
    ]
    return Section(
        f"{len(rows)} of {len(ours)} timings in both runs changed by {_NOISE - 1:.0%} or more", "", rows, figures
    )
