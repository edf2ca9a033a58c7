"""Gathers and scatters of four neighbouring elements for each lane.

A gather of single elements is slow, but each lane's four neighbouring elements come in one 128-bit load.
"Quad form" is four registers, in which lane 4q + g's four elements are the q-th quarter of register g.
"""

from collections.abc import Sequence
from typing import Any

from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from .memory import _address
from .vectors import _FUSE, _I32, LANES, QUADS, Lanes, _indices


def _transposed(builder: Any, rows: Sequence[Any]) -> list[Any]:
    """Transpose each 4x4 block of four registers: the way into quad form, and the way out."""

    def mix(a: Any, b: Any, pattern: Sequence[int]) -> Any:
        return builder.shuffle_vector(a, b, _indices([4 * q + i for q in range(QUADS) for i in pattern]))

    low, high = (0, LANES, 1, LANES + 1), (2, LANES + 2, 3, LANES + 3)
    ab, cd = ([mix(rows[i], rows[i + 1], half) for half in (low, high)] for i in (0, 2))
    return [
        mix(ab[h], cd[h], pairs) for h in (0, 1) for pairs in ((0, 1, LANES, LANES + 1), (2, 3, LANES + 2, LANES + 3))
    ]


def _joined(builder: Any, quads: list[Any]) -> Any:
    """`QUADS` quads as one register."""
    while len(quads) > 1:
        both = _indices(range(2 * quads[0].type.count))
        quads = [builder.shuffle_vector(a, b, both) for a, b in zip(quads[::2], quads[1::2], strict=True)]
    return quads[0]


def _spread(builder: Any, vector: Any, group: int) -> Any:
    """Lane 4q + `group` of `vector`, four times in each quarter q."""
    return builder.shuffle_vector(vector, vector, _indices([i - i % 4 + group for i in range(LANES)]))


def _quad_addresses(context: Any, builder: Any, signature: Any, args: Any, group: int) -> list[list[Any]]:
    """For each row, where the quads of one register are."""
    array, origin, stride, offsets = args[:4]
    listed = context.make_array(signature.args[3])(context, builder, offsets).data
    starts = [builder.sext(builder.load(builder.gep(listed, [_I32(4 * q + group)])), origin.type) for q in range(QUADS)]
    rows = [builder.add(origin, builder.mul(stride, stride.type(row))) for row in range(len(signature.args[4]))]
    return [[_address(context, builder, signature.args[0], array, builder.add(r, s), 4) for s in starts] for r in rows]


@intrinsic
def gather_columns(_: Any, array: Any, origin: Any, stride: Any, offsets: Any, weights: Any) -> Any:
    """For c in 0..3, the lanes sum_r weights[r] * array[origin + offsets + r * stride + c].

    `offsets` is an int32 array of at least `LANES` elements, and `weights` a tuple of lanes.
    """
    result = types.UniTuple(Lanes(array.dtype), 4)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        sums: list[Any] = [None] * 4
        for group in range(4):
            addresses = _quad_addresses(context, builder, signature, args, group)
            for row, weight in enumerate(cgutils.unpack_tuple(builder, args[4])):
                quads = [builder.load(address, align=4) for address in addresses[row]]
                term = builder.fmul(_joined(builder, quads), _spread(builder, weight, group), flags=_FUSE)
                sums[group] = builder.fadd(sums[group], term, flags=_FUSE) if row else term
        return context.make_tuple(builder, result, _transposed(builder, sums))

    return result(array, types.intp, types.intp, offsets, weights), emit


@intrinsic
def scatter_columns(_: Any, array: Any, origin: Any, stride: Any, offsets: Any, weights: Any, columns: Any) -> Any:
    """The adjoint of `gather_columns`: add weights[r] * columns[c] into the same elements. Lanes may overlap."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        for group, quads in enumerate(_transposed(builder, cgutils.unpack_tuple(builder, args[5]))):
            addresses = _quad_addresses(context, builder, signature, args, group)
            for row, weight in enumerate(cgutils.unpack_tuple(builder, args[4])):
                terms = builder.fmul(quads, _spread(builder, weight, group))
                for q, address in enumerate(addresses[row]):
                    term = builder.shuffle_vector(terms, terms, _indices(range(4 * q, 4 * q + 4)))
                    builder.store(builder.fadd(builder.load(address, align=4), term), address, align=4)

    return types.void(array, types.intp, types.intp, offsets, weights, columns), emit


@intrinsic
def add_octets(_: Any, array: Any, origin: Any, offsets: Any, columns: Any) -> Any:
    """For c in 0..7, add each lane of columns[c] into array[origin + offsets + c]. Lanes may overlap.

    `offsets` is an int32 array of `LANES` elements.
    """

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        values = cgutils.unpack_tuple(builder, args[3])
        listed = context.make_array(offsets)(context, builder, args[2]).data
        for group, halves in enumerate(zip(*(_transposed(builder, values[i : i + 4]) for i in (0, 4)), strict=True)):
            for q in range(QUADS):
                # Atomic, or the compiler takes the offsets out of a register one by one, which is slower.
                offset = builder.load_atomic(builder.gep(listed, [_I32(4 * q + group)]), "monotonic", 4)
                start = builder.add(args[1], builder.sext(offset, args[1].type))
                address = _address(context, builder, array, args[0], start, 8)
                terms = builder.shuffle_vector(*halves, _indices([h + 4 * q + i for h in (0, LANES) for i in range(4)]))
                builder.store(builder.fadd(builder.load(address, align=4), terms), address, align=4)

    return types.void(array, types.intp, offsets, columns), emit
