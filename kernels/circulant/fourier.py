"""`LANES` complex DFTs at once, in place, for any length whose prime factors are small.

A sequence is a run of cells, each a vector of real parts and then one of imaginary parts. The forward transform leaves
its result in digit-reversed order, and the inverse takes it so: a product between the two needs no reordering.
"""

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from .. import lanes
from ..jit import cpu_kernel, shared
from ..lanes import LANES

CELL = 2 * LANES
_LARGEST_RADIX = 127
_PAIRS = _LARGEST_RADIX * CELL


class Plan(NamedTuple):
    """The radix of each stage, exp(-2 pi i k / n) as (n, 2), and where each frequency's cell starts."""

    radices: np.ndarray
    turns: np.ndarray
    places: np.ndarray


@lru_cache(maxsize=64)
def plan(size: int, dtype: np.dtype) -> Plan | None:
    """None for a length with a large prime factor."""
    radices, rest = [], size
    for radix in (4, 2, *range(3, _LARGEST_RADIX + 1, 2)):
        while rest % radix == 0:
            radices.append(radix)
            rest //= radix
    if rest > 1:
        return None
    angles = -2 * np.pi / size * np.arange(size)
    turns = np.stack([np.cos(angles), np.sin(angles)], axis=1).astype(dtype)
    return Plan(np.array(radices, np.int64), turns, CELL * np.arange(size).reshape(radices).T.ravel())


@shared
def get(data: Any, at: Any) -> Any:
    return lanes.load(data, at, LANES), lanes.load(data, at + LANES, LANES)


@shared
def put(data: Any, at: Any, real: Any, imaginary: Any) -> None:
    lanes.store(data, at, LANES, real)
    lanes.store(data, at + LANES, LANES, imaginary)


@shared
def times(a: Any, b: Any, c: Any, d: Any) -> Any:
    """(a + ib)(c + id)."""
    return a * c - b * d, a * d + b * c


@shared
def _read(wing: Any, q: Any) -> Any:
    """Input q of a butterfly. The inverse exchanges real and imaginary parts, and turns them beforehand."""
    data, at, gap, turns, turn, inverse = wing
    a, b = get(data, at + q * gap)
    if not inverse:
        return a, b
    if turn and q:
        return times(b, a, turns[np.uintp(q * turn), 0], turns[np.uintp(q * turn), 1])
    return b, a


@shared
def _write(wing: Any, p: Any, a: Any, b: Any) -> None:
    data, at, gap, turns, turn, inverse = wing
    if inverse:
        a, b = b, a
    elif turn and p:
        a, b = times(a, b, turns[np.uintp(p * turn), 0], turns[np.uintp(p * turn), 1])
    put(data, at + p * gap, a, b)


@shared
def _two(wing: Any) -> None:
    (a, b), (c, d) = _read(wing, 0), _read(wing, 1)
    _write(wing, 0, a + c, b + d)
    _write(wing, 1, a - c, b - d)


@shared
def _four(wing: Any) -> None:
    (a, b), (c, d), (e, f), (g, h) = _read(wing, 0), _read(wing, 1), _read(wing, 2), _read(wing, 3)
    a, b, c, d, e, f, g, h = a + e, b + f, c + g, d + h, a - e, b - f, c - g, d - h
    _write(wing, 0, a + c, b + d)
    _write(wing, 1, e + h, f - g)
    _write(wing, 2, a - c, b - d)
    _write(wing, 3, e - h, f + g)


@shared
def _odd(wing: Any, radix: Any, root: Any) -> None:
    """Inputs q and -q share their cosines and sines, as do outputs. `root` numbers the turn by 1 / radix."""
    turns, half = wing[3], radix // 2
    pairs = lanes.scratch(turns, _PAIRS)
    first = _read(wing, 0)
    total_a, total_b = first
    for q in range(half):
        (a, b), (c, d) = _read(wing, q + 1), _read(wing, radix - 1 - q)
        put(pairs, 2 * q * CELL, a + c, b + d)
        put(pairs, (2 * q + 1) * CELL, a - c, b - d)
        total_a, total_b = total_a + (a + c), total_b + (b + d)
    _write(wing, 0, total_a, total_b)
    for p in range(1, half + 1):
        (even_a, even_b), (odd_a, odd_b), power = first, lanes.repeat(lanes.convert(0, turns), 2), 0
        for q in range(half):
            power += p if power + p < radix else p - radix
            cos, sin = turns[np.uintp(power * root), 0], turns[np.uintp(power * root), 1]
            (a, b), (c, d) = get(pairs, 2 * q * CELL), get(pairs, (2 * q + 1) * CELL)
            even_a, even_b, odd_a, odd_b = even_a + a * cos, even_b + b * cos, odd_a + c * sin, odd_b + d * sin
        _write(wing, p, even_a - odd_b, even_b + odd_a)
        _write(wing, radix - p, even_a + odd_b, even_b - odd_a)


@cpu_kernel
def transform(data: Any, start: int, plan: Any, inverse: bool) -> None:
    """The DFT of the sequence from `start` on; or its `inverse`, times its length. Other kernels call this one."""
    if inverse:  # as a constant, so that the butterflies do not branch on it
        _stages(data, start, plan, True)
    else:
        _stages(data, start, plan, False)


@shared
def _stages(data: Any, start: Any, plan: Any, inverse: Any) -> None:
    radices, turns, _ = plan
    size, done = len(turns), 1
    for stage in range(len(radices)):
        radix = radices[len(radices) - 1 - stage if inverse else stage]
        others, root = size // (done * radix), size // radix
        blocks, count = (others, done) if inverse else (done, others)
        for block in range(blocks):
            for j in range(count):
                wing = data, start + (block * count * radix + j) * CELL, count * CELL, turns, j * blocks, inverse
                if radix == 4:
                    _four(wing)
                elif radix == 2:
                    _two(wing)
                elif radix == 3:  # as a constant, so that its loops unroll
                    _odd(wing, 3, root)
                elif radix == 5:
                    _odd(wing, 5, root)
                else:
                    _odd(wing, radix, root)
        done *= radix
