"""Explicit SIMD for CPU kernels: a Numba type for one vector register, and the only `@intrinsic` code.

Lanes take Python's arithmetic, comparisons, `abs`, `min`, `max` and `math.sqrt`, so a `@shared` helper that is
written for one sample runs unchanged on `LANES` of them. A scalar operand is converted to the lanes' element type.
"""

from .memory import load, offset, prefetch, scratch, store
from .products import PAIR, add_dots, add_spread, combine, linear_map
from .quads import add_octets, gather_columns, scatter_columns
from .squares import transpose
from .strides import LONGEST_STEP, gather_rows, scatter_rows
from .tables import lies_by_column, look_up
from .vectors import (
    FEATURES,
    LANES,
    QUADS,
    Lanes,
    Mask,
    add_each,
    bits,
    convert,
    even_sum,
    exact_exp,
    exact_log,
    floor,
    lane,
    lane_numbers,
    lowest_bit,
    reinterpret,
    repeat,
    select,
    slide,
    total,
)

__all__ = [
    "FEATURES",
    "LANES",
    "LONGEST_STEP",
    "PAIR",
    "QUADS",
    "Lanes",
    "Mask",
    "add_dots",
    "add_each",
    "add_octets",
    "add_spread",
    "bits",
    "combine",
    "convert",
    "even_sum",
    "exact_exp",
    "exact_log",
    "floor",
    "gather_columns",
    "gather_rows",
    "lane",
    "lane_numbers",
    "lies_by_column",
    "linear_map",
    "load",
    "look_up",
    "lowest_bit",
    "offset",
    "prefetch",
    "reinterpret",
    "repeat",
    "scatter_columns",
    "scatter_rows",
    "scratch",
    "select",
    "slide",
    "store",
    "total",
    "transpose",
]
