"""Transposing a square of `LANES` by `LANES` elements in registers."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from .memory import _address
from .quads import _transposed
from .vectors import _I32, LANES, QUADS, Lanes, _call, _first, _indices, _suffix


def _quarters_transposed(builder: Any, rows: list[Any]) -> list[Any]:
    """Quarter q of vector r becomes quarter r of vector q, for `QUADS` vectors."""
    even, odd = ([4 * q + i for q in range(first, 2 * QUADS, 2) for i in range(4)] for first in (0, 1))
    for _ in range(QUADS.bit_length() - 1):
        pairs = list(zip(rows[::2], rows[1::2], strict=True))
        rows = [builder.shuffle_vector(*pair, _indices(places)) for places in (even, odd) for pair in pairs]
    return rows


@intrinsic
def transpose(_: Any, source: Any, origin: Any, target: Any, destination: Any) -> Any:
    """Write the transpose of a square of `source` into `target`.

    Each square is (offset, pitch, rows, cols). Beyond its rows and columns, zeros are read and nothing is written.
    """
    square = types.UniTuple(types.intp, 4)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        vector = context.get_value_type(Lanes(source.dtype))

        def lines(kind: types.Array, array: Any, place: Any) -> list[tuple[Any, Any, Any]]:
            offset, pitch, rows, cols = cgutils.unpack_tuple(builder, place)
            mask = _first(builder, builder.trunc(cols, _I32))
            return [
                (
                    _address(context, builder, kind, array, builder.add(offset, builder.mul(pitch, row)), LANES),
                    _I32(4),
                    builder.select(builder.icmp_signed("<", row, rows), mask, mask.type(None)),
                )
                for row in map(pitch.type, range(LANES))
            ]

        load, store = (f"llvm.masked.{verb}.{_suffix(vector)}.p0" for verb in ("load", "store"))
        rows = [_call(builder, load, vector, *line, vector(None)) for line in lines(source, *args[:2])]
        blocks = [_transposed(builder, rows[first : first + 4]) for first in range(0, LANES, 4)]
        columns = [_quarters_transposed(builder, list(group)) for group in zip(*blocks, strict=True)]
        for number, line in enumerate(lines(target, *args[2:])):
            _call(builder, store, ir.VoidType(), columns[number % 4][number // 4], *line)

    return types.void(source, square, target, square), emit
