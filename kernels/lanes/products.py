"""The inner loops of filter banks: small matrix products whose sums stay in registers from start to end.

Each works on a block of sums whose size is a compile-time constant, and loops over a count that is not.
"""

import zlib
from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic

from .memory import _address
from .vectors import _FUSE, LANES, QUADS, Lanes, _broadcast, _indices

PAIR = 2 * LANES  # the columns that `combine` and `add_spread` take at a time


class _Flat:
    """Builds accesses to a C-contiguous array. An offset is the sum of any number of values and Python integers."""

    def __init__(self, context: Any, builder: Any, kind: types.Array, array: Any) -> None:
        self._builder, self._intp = builder, context.get_value_type(types.intp)
        self._where = context, builder, kind, array
        self.size = context.make_array(kind)(context, builder, array).nitems

    def _at(self, parts: tuple[Any, ...], count: int) -> Any:
        offset = self._intp(0)
        for part in parts:
            offset = self._builder.add(offset, self._intp(part) if isinstance(part, int) else part)
        return _address(*self._where, offset, count)

    def element(self, *offset: Any) -> Any:
        pointer = self._at(offset, 1)
        return self._builder.bitcast(pointer, self._where[0].get_data_type(self._where[2].dtype).as_pointer())

    def scalar(self, *offset: Any) -> Any:
        return self._builder.load(self.element(*offset))

    def load(self, *offset: Any) -> Any:
        return self._builder.load(self._at(offset, LANES), align=4)

    def store(self, value: Any, *offset: Any) -> None:
        self._builder.store(value, self._at(offset, LANES), align=4)


def _block_intrinsic(emit: Callable[..., None], kinds: tuple[types.Type, ...], *sizes: types.Type) -> Any:
    """An intrinsic's signature and code. Its arrays reach `emit` as `_Flat`, and its last arguments are constants."""
    if not all(isinstance(size, types.IntegerLiteral) for size in sizes):
        return None

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> None:
        values = [
            _Flat(context, builder, kind, arg) if isinstance(kind, types.Array) else arg
            for kind, arg in zip(kinds, args, strict=False)
        ]
        zero = context.get_value_type(Lanes(kinds[0].dtype))(None)
        emit(builder, zero, *values, *(size.literal_value for size in sizes))

    widened = (kind if isinstance(kind, types.Array) else types.intp for kind in kinds)
    return types.void(*widened, *sizes), lower


def _outer_sums(builder: Any, zero: Any, count: Any, factors: Callable[[Any], Any]) -> list[list[Any]]:
    """sums[m][n] = sum_i left[m] * right[n], where `factors(i)` builds the two lists. `count` is at least 1."""
    before, loop, after = builder.block, builder.append_basic_block(), builder.append_basic_block()
    builder.branch(loop)
    builder.position_at_end(loop)
    index = builder.phi(count.type)
    left, right = factors(index)

    def carried(a: Any, b: Any) -> Any:
        builder.position_at_start(loop)
        running = builder.phi(zero.type)
        builder.position_at_end(loop)
        value = builder.fadd(running, builder.fmul(a, b, flags=_FUSE), flags=_FUSE)
        running.add_incoming(zero, before)
        running.add_incoming(value, loop)
        return value

    sums = [[carried(a, b) for b in right] for a in left]
    following = builder.add(index, count.type(1))
    index.add_incoming(count.type(0), before)
    index.add_incoming(following, loop)
    builder.cbranch(builder.icmp_signed("<", following, count), loop, after)
    builder.position_at_end(after)
    return sums


def _times(builder: Any, value: Any, factor: int) -> Any:
    return builder.mul(value, value.type(factor))


def _weighted_pairs(builder: Any, zero: Any, weights: Any, first: Any, rows: int, count: Any, pair: Any) -> Any:
    """sums[m] = sum_i weights[first + i * rows + m] * pair(i), where `pair` builds two vectors."""

    def factors(i: Any) -> Any:
        right = pair(i)
        return [_broadcast(builder, weights.scalar(first, _times(builder, i, rows), m)) for m in range(rows)], right

    return _outer_sums(builder, zero, count, factors)


@intrinsic(prefer_literal=True)
def combine(
    _: Any, target: Any, at: Any, pitch: Any, weights: Any, first: Any, source: Any, origin: Any, places: Any, rows: Any
) -> Any:
    """target[at + m pitch + j] = sum_t weights[first + t rows + m] source[origin + places[t] + j].

    It does so for m below `rows` and j below `PAIR`.
    """

    def emit(builder: Any, zero: Any, *args: Any) -> None:
        target, at, pitch, weights, first, source, origin, places, rows = args

        def pair(t: Any) -> Any:
            return [source.load(origin, places.scalar(t), j) for j in (0, LANES)]

        for m, sums in enumerate(_weighted_pairs(builder, zero, weights, first, rows, places.size, pair)):
            for n, value in enumerate(sums):
                target.store(value, at, _times(builder, pitch, m), n * LANES)

    return _block_intrinsic(emit, (target, at, pitch, weights, first, source, origin, places), rows)


@intrinsic(prefer_literal=True)
def add_spread(
    _: Any,
    target: Any,
    at: Any,
    places: Any,
    weights: Any,
    first: Any,
    source: Any,
    origin: Any,
    pitch: Any,
    count: Any,
    lines: Any,
    taps: Any,
) -> Any:
    """target[at + places[n] + m + j] += sum_k weights[first + (k lines + n) taps + m] source[origin + k pitch + j].

    It does so for n below `lines`, m below `taps`, which is at most `LANES` + 1, and j below `PAIR`, summing over k
    below `count`. The shifts by m happen in registers, so it reads and writes three whole vectors of each line.
    """

    def emit(builder: Any, zero: Any, *args: Any) -> None:
        target, at, places, weights, first, source, origin, pitch, count, lines, taps = args

        def pair(k: Any) -> Any:
            return [source.load(origin, builder.mul(k, pitch), j) for j in (0, LANES)]

        block = _weighted_pairs(builder, zero, weights, first, lines * taps, count, pair)
        for line in range(lines):
            sums, place = [[zero, *row, zero] for row in block[line * taps : (line + 1) * taps]], places.scalar(line)
            for n in range(3):
                value = builder.fadd(target.load(at, place, n * LANES), sums[0][n + 1])
                for m in range(1, taps):
                    shifted = builder.shuffle_vector(*sums[m][n : n + 2], _indices(range(LANES - m, PAIR - m)))
                    value = builder.fadd(value, shifted)
                target.store(value, at, place, n * LANES)

    return _block_intrinsic(emit, (target, at, places, weights, first, source, origin, pitch, count), lines, taps)


@intrinsic
def add_dots(
    _: Any, target: Any, at: Any, left: Any, origin: Any, pitch: Any, right: Any, start: Any, runs: Any, shifts: Any
) -> Any:
    """target[at + 4 m + n] += sum_i dot(left[origin + m pitch + i LANES :], right[start + runs[i] + shifts[n] :]).

    It does so for m below `QUADS` and n below 4, which is one vector of `target`. Each dot product is over one vector.
    """

    def emit(builder: Any, zero: Any, *args: Any) -> None:
        target, at, left, origin, pitch, right, start, runs, shifts = args
        places = [builder.add(start, shifts.scalar(n)) for n in range(4)]

        def factors(i: Any) -> Any:
            lefts = [left.load(origin, _times(builder, pitch, m), _times(builder, i, LANES)) for m in range(QUADS)]
            return lefts, [right.load(runs.scalar(i), place) for place in places]

        sums = [value for row in _outer_sums(builder, zero, runs.size, factors) for value in row]
        while len(sums) > 1:  # each round adds neighbouring lanes, and packs two vectors into one
            sums = [
                builder.fadd(*(builder.shuffle_vector(a, b, _indices(range(odd, PAIR, 2))) for odd in (0, 1)))
                for a, b in zip(sums[::2], sums[1::2], strict=True)
            ]
        target.store(builder.fadd(target.load(at), sums[0]), at)

    return _block_intrinsic(emit, (target, at, left, origin, pitch, right, start, runs, shifts))


def linear_map(*factors: np.ndarray, add: bool = False) -> Any:
    """An intrinsic for target[at + m pitch + j] = sum_n M[m, n] source[origin + n stride + j], with j below `LANES`.

    M is the product of `factors`, which are compiled in: their zeros cost nothing. With `add` it adds to `target`.
    `target` may be `source`.
    """

    def emit(builder: Any, zero: Any, target: Any, at: Any, pitch: Any, source: Any, origin: Any, stride: Any) -> None:
        def weighted_sum(row: np.ndarray, values: list[Any]) -> Any:
            terms = [  # a weight of 1 comes first, where it saves a product
                builder.fmul(values[n], _broadcast(builder, zero.type.element(float(row[n]))), flags=_FUSE)
                for n in sorted(np.flatnonzero(row), key=lambda n: abs(row[n] - 1))
            ]
            return reduce(partial(builder.fadd, flags=_FUSE), terms)

        values = [source.load(origin, _times(builder, stride, n)) for n in range(factors[-1].shape[1])]
        for factor in reversed(factors):
            values = [weighted_sum(row, values) for row in factor]
        for m, value in enumerate(values):
            place = at, _times(builder, pitch, m)
            target.store(builder.fadd(target.load(*place), value, flags=_FUSE) if add else value, *place)

    def apply(_: Any, target: Any, at: Any, pitch: Any, source: Any, origin: Any, stride: Any) -> Any:
        return _block_intrinsic(emit, (target, at, pitch, source, origin, stride))

    # The name tells one map from another, to the linker and to the cache of compiled kernels.
    apply.__qualname__ = f"linear_map_{zlib.crc32(repr((add, [factor.tolist() for factor in factors])).encode()):x}"
    return intrinsic(apply)
