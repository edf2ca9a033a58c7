"""What the hot kernels compile to for an H100. It needs no GPU."""

import re
from collections import Counter

from mfsr.kernels import gpu

from .hot import hot_calls
from .offline import Compiled, Offline

_KINDS = {
    "float": r"F(FMA|MUL|ADD)",
    "global": r"(LDG|STG|LD|ST)",
    "shared": r"(LDS|STS)",
    "integer": r"U?(I(MAD|ADD3|ABS|SETP|MNMX)|VI\w+|LEA|LOP3|SHF|MOV|SEL)",
}
_INSTRUCTION = re.compile(r"/\*[0-9a-f]{4,}\*/\s+(?:@!?\w+\s+)?([A-Z0-9]+)")


def main() -> None:
    gpu.CUDA = device = Offline()
    rows = {}
    for name, call in hot_calls(device, 64).items():
        device.compiled.clear()
        call()
        rows[name] = _describe(device.compiled[0])
    columns = ["kernel", *rows[name]]
    for cells in (columns, ["---"] * len(columns), *([name, *map(str, row.values())] for name, row in rows.items())):
        print("|", " | ".join(cells), "|")


def _describe(kernel: Compiled) -> dict[str, int]:
    """Static counts. The shares are those of the inner loop with the most float arithmetic, or of the whole kernel."""
    listing, resources = kernel.listing(), kernel.resources()
    whole = _count(listing)
    hot = max(map(_count, _inner_loops(listing)), key=lambda counts: counts["float"], default=whole)
    return {
        "registers": resources["REG"],
        "shared bytes": resources["SHARED"],
        "instructions": whole["all"],
        "in the loop": hot["all"],
    } | {f"{kind} %": round(100 * hot[kind] / hot["all"]) for kind in _KINDS}


def _inner_loops(listing: str) -> list[str]:
    """The stretches from a label to a later branch back to it that do arithmetic, and hold no other such stretch."""
    spans = [(listing.index(f"\n{branch[1]}:"), branch.end()) for branch in re.finditer(r"BRA\b.*`\((\S+)\)", listing)]
    loops = [listing[start:end] for start, end in spans if _count(listing[start:end])["float"]]
    return [loop for loop in loops if not any(other != loop and other in loop for other in loops)]


def _count(listing: str) -> Counter[str]:
    names = [name for name in _INSTRUCTION.findall(listing) if name != "NOP"]
    return Counter(
        kind for name in names for kind, form in (_KINDS | {"all": ".*"}).items() if re.fullmatch(form, name)
    )


if __name__ == "__main__":
    main()
