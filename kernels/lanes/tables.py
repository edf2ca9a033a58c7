"""Look-ups in small tables, in which each lane takes the several columns of a row of its own."""

from typing import Any

from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from .memory import _address
from .quads import _joined, _transposed
from .vectors import _I32, LANES, QUADS, Lanes, _call, _indices


def lies_by_column(bits: int, rows: int) -> bool:
    """Whether `look_up` wants a table column by column. It does where two registers hold a column, to permute."""
    return LANES == 16 and bits == 32 and rows == 2 * LANES


@intrinsic(prefer_literal=True)
def look_up(_: Any, table: Any, offset: Any, rows: Any, index: Any, columns: Any) -> Any:
    """The columns of row `index`, as a tuple of lanes, from the table that starts at `offset`.

    `index` is int32 lanes below `rows`, and `columns` a constant multiple of 4. See `lies_by_column` for the layout.
    """
    if not isinstance(columns, types.IntegerLiteral):
        return None
    count = columns.literal_value
    kind = types.UniTuple(Lanes(table.dtype), count)

    def permuted(builder: Any, load: Any, index: Any) -> list[Any]:
        halves = [load(_I32(part * LANES), LANES) for part in range(2 * count)]
        return [
            _call(builder, "llvm.x86.avx512.vpermi2var.ps.512", low.type, low, index, high)
            for low, high in zip(halves[::2], halves[1::2], strict=True)
        ]

    def transposed(builder: Any, load: Any, index: Any) -> list[Any]:
        scaled = builder.mul(index, _indices([count] * LANES))
        starts = [builder.extract_element(scaled, _I32(n)) for n in range(LANES)]
        result = []
        for column in range(0, count, 4):
            quads = [[load(starts[4 * q + group], 4, column) for q in range(QUADS)] for group in range(4)]
            result += _transposed(builder, [_joined(builder, register) for register in quads])
        return result

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        array, start, size, index, _ = args

        def load(row: Any, length: int, column: int = 0) -> Any:
            at = builder.add(builder.add(start, builder.zext(row, start.type)), start.type(column))
            return builder.load(_address(context, builder, table, array, at, length), align=4)

        if not lies_by_column(table.dtype.bitwidth, 2 * LANES):
            return context.make_tuple(builder, kind, transposed(builder, load, index))
        result = cgutils.alloca_once(builder, context.get_value_type(kind))
        with builder.if_else(builder.icmp_signed("==", size, size.type(2 * LANES))) as branches:
            for branch, fetch in zip(branches, (permuted, transposed), strict=True):
                with branch:
                    builder.store(context.make_tuple(builder, kind, fetch(builder, load, index)), result)
        return builder.load(result)

    return kind(table, types.intp, types.intp, index, columns), emit
