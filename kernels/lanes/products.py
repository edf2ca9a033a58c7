"""The inner loops of filter banks: small matrix products whose sums stay in registers from start to end.

Each works on a block of sums whose size is a compile-time constant, and loops over a count that is not.
"""

from collections.abc import Callable
from typing import Any

from numba import types
from numba.extending import intrinsic

from .memory import _address
from .vectors import _FUSE, LANES, Lanes, _broadcast, _indices, _total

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


def _block_intrinsic(emit: Callable[..., None], *kinds: types.Type) -> Any:
    """An intrinsic's signature and code. Its arrays reach `emit` as `_Flat`, and its last argument is a constant."""
    if not isinstance(kinds[-1], types.IntegerLiteral):
        return None

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> None:
        values = [
            _Flat(context, builder, kind, arg) if isinstance(kind, types.Array) else arg
            for kind, arg in zip(kinds[:-1], args, strict=False)
        ]
        emit(builder, context.get_value_type(Lanes(kinds[0].dtype))(None), *values, kinds[-1].literal_value)

    widened = (kind if isinstance(kind, types.Array) else types.intp for kind in kinds[:-1])
    return types.void(*widened, kinds[-1]), lower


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

    return _block_intrinsic(emit, target, at, pitch, weights, first, source, origin, places, rows)


@intrinsic(prefer_literal=True)
def add_spread(
    _: Any, target: Any, at: Any, weights: Any, first: Any, source: Any, origin: Any, pitch: Any, count: Any, taps: Any
) -> Any:
    """target[at + m + j] += sum_k weights[first + k taps + m] source[origin + k pitch + j].

    It does so for m below `taps`, which is at most `LANES` + 1, and j below `PAIR`, summing over k below `count`.
    The shifts by m happen in registers, so it reads and writes three whole vectors of `target`.
    """

    def emit(builder: Any, zero: Any, *args: Any) -> None:
        target, at, weights, first, source, origin, pitch, count, taps = args

        def pair(k: Any) -> Any:
            return [source.load(origin, builder.mul(k, pitch), j) for j in (0, LANES)]

        sums = [[zero, *row, zero] for row in _weighted_pairs(builder, zero, weights, first, taps, count, pair)]
        for n in range(3):
            value = sums[0][n + 1]
            for m in range(1, taps):
                shifted = builder.shuffle_vector(*sums[m][n : n + 2], _indices(range(LANES - m, PAIR - m)))
                value = builder.fadd(value, shifted)
            target.store(builder.fadd(target.load(at, n * LANES), value), at, n * LANES)

    return _block_intrinsic(emit, target, at, weights, first, source, origin, pitch, count, taps)


@intrinsic(prefer_literal=True)
def add_dots(
    _: Any, target: Any, at: Any, left: Any, origin: Any, pitch: Any, right: Any, runs: Any, shifts: Any, rows: Any
) -> Any:
    """target[at + 5 m + n] += sum_i dot(left[origin + m pitch + i LANES :], right[runs[i] + shifts[n] :]).

    It does so for m below `rows` and n below 5. Each dot product is over one vector.
    """

    def emit(builder: Any, zero: Any, *args: Any) -> None:
        target, at, left, origin, pitch, right, runs, shifts, rows = args
        places = [shifts.scalar(n) for n in range(5)]

        def factors(i: Any) -> Any:
            lefts = [left.load(origin, _times(builder, pitch, m), _times(builder, i, LANES)) for m in range(rows)]
            return lefts, [right.load(runs.scalar(i), place) for place in places]

        for m, sums in enumerate(_outer_sums(builder, zero, runs.size, factors)):
            for n, value in enumerate(sums):
                element = target.element(at, 5 * m + n)
                builder.store(builder.fadd(builder.load(element), _total(builder, value)), element)

    return _block_intrinsic(emit, target, at, left, origin, pitch, right, runs, shifts, rows)
