"""Gathers and scatters of a square of elements for each lane, where the squares lie a small, whole step apart.

Lane j's square starts at `origin + j step`, or one row further on if the lane is `late`. Whole vectors are then loaded
and stored, and constant shuffles sort them into lanes. That reaches `(LANES + 1) step + taps` elements along each row
at most, whatever the lanes hold.
"""

from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from .memory import _address
from .vectors import _FUSE, LANES, _indices

LONGEST_STEP = 4


def _picked(builder: Any, vectors: Sequence[Any], places: Sequence[int]) -> Any:
    """The elements at `places` of up to four `vectors` laid end to end."""
    first, second, *rest = (*vectors, vectors[-1]) if len(vectors) % 2 else vectors
    if not rest:
        return builder.shuffle_vector(first, second, _indices(places))
    low, high = (
        builder.shuffle_vector(*pair, _indices([place % (2 * LANES) for place in places]))
        for pair in ((first, second), rest)
    )
    return builder.shuffle_vector(
        low, high, _indices([i + len(places) * (place >= 2 * LANES) for i, place in enumerate(places)])
    )


def _moved(builder: Any, vector: Any, by: int) -> Any:
    """`vector` with lane j in lane j + `by`, and zeros for the rest."""
    if abs(by) >= LANES:
        return vector.type(None)
    pair = (vector.type(None), vector) if by > 0 else (vector, vector.type(None))
    return _picked(builder, pair, range(-by % LANES, -by % LANES + LANES))


def _summed(builder: Any, terms: Sequence[Any]) -> Any:
    total, *rest = terms
    for term in rest:
        total = builder.fadd(total, term, flags=_FUSE)
    return total


def _for_each_step(builder: Any, step: Any, emit: Callable[[int], None]) -> None:
    """Build the code for every step, and branch to the one for `step`."""
    end = builder.append_basic_block()
    switch = builder.switch(step, end)
    for value in range(1, LONGEST_STEP + 1):
        switch.add_case(value, block := builder.append_basic_block())
        builder.position_at_end(block)
        emit(value)
        builder.branch(end)
    builder.position_at_end(end)


def _any(builder: Any, mask: Any) -> Any:
    return cgutils.is_true(builder, builder.bitcast(mask, ir.IntType(LANES)))


def _addresses(context: Any, builder: Any, kind: types.Array, args: Any) -> Callable[[int, int, int], Any]:
    array, origin, pitch = args[:3]

    def address(row: int, col: int, count: int) -> Any:
        offset = builder.add(builder.add(origin, builder.mul(pitch, pitch.type(row))), pitch.type(col))
        return _address(context, builder, kind, array, offset, count)

    return address


@intrinsic
def gather_rows(_: Any, array: Any, origin: Any, pitch: Any, step: Any, late: Any, weights: Any) -> Any:
    """For each row r of the squares, the lanes sum_c weights[c] * array[origin + (r + late) pitch + j step + c]."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        address, across = _addresses(context, builder, array, args), cgutils.unpack_tuple(builder, args[5])
        result = cgutils.alloca_once_value(builder, args[5])

        def row(r: int, step: int) -> Any:
            terms = []
            for first in range(0, len(across), step):
                loaded = [builder.load(address(r, first + part * LANES, LANES), align=4) for part in range(step)]
                for phase, weight in enumerate(across[first : first + step]):
                    taps = _picked(builder, loaded, range(phase, step * LANES, step))
                    terms.append(builder.fmul(taps, weight, flags=_FUSE))
            return _summed(builder, terms)

        def square(step: int) -> None:
            rows = [row(r, step) for r in range(len(across))]
            builder.store(context.make_tuple(builder, weights, rows), result)
            with builder.if_then(_any(builder, args[4])):
                pairs = zip([*rows[1:], row(len(across), step)], rows, strict=True)
                builder.store(
                    context.make_tuple(builder, weights, [builder.select(args[4], *p) for p in pairs]), result
                )

        _for_each_step(builder, args[3], square)
        return builder.load(result)

    return weights(array, types.intp, types.intp, types.intp, late, weights), emit


@intrinsic
def scatter_rows(
    _: Any, array: Any, origin: Any, pitch: Any, step: Any, late: Any, weights: Any, down: Any, values: Any
) -> Any:
    """The adjoint of `gather_rows`: add values * down[r] * weights[c] into the same elements.

    `pitch` must be no less than the reach along a row.
    """

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        address, across = _addresses(context, builder, array, args), cgutils.unpack_tuple(builder, args[5])
        zero = args[7].type(None)
        rows = [zero, *(builder.fmul(args[7], weight) for weight in cgutils.unpack_tuple(builder, args[6])), zero]
        rows = [builder.select(args[4], *pair) for pair in pairwise(rows)]

        def row(r: int, step: int) -> Iterator[tuple[Any, Any]]:
            terms = [builder.fmul(rows[r], weight, flags=_FUSE) for weight in across]
            reach = step * LANES + max(len(across) - step, 0)
            for start in range(0, reach, step * LANES):
                # Tap c falls where tap c mod step of a later lane does.
                moved = [_moved(builder, term, c // step - start // step) for c, term in enumerate(terms)]
                phases = [_summed(builder, moved[phase::step] or [zero]) for phase in range(step)]
                for first in range(start, min(start + step * LANES, reach), LANES):
                    cols = range(first - start, min(first + LANES, reach) - start)
                    places = [col % step * LANES + col // step for col in cols]
                    yield address(r, first, len(cols)), _picked(builder, phases, places)

        def add(numbers: Sequence[int], step: int) -> None:
            """All loads come first: one that follows a store by a multiple of 4 kB would wait for it."""
            parts = [part for r in numbers for part in row(r, step)]
            sums = [builder.fadd(builder.load(pointer, align=4), terms, flags=_FUSE) for pointer, terms in parts]
            for (pointer, _), total in zip(parts, sums, strict=True):
                builder.store(total, pointer, align=4)

        def square(step: int) -> None:
            add(range(len(across)), step)
            with builder.if_then(_any(builder, args[4])):
                add([len(across)], step)

        _for_each_step(builder, args[3], square)

    return types.void(array, types.intp, types.intp, types.intp, late, weights, down, values), emit
