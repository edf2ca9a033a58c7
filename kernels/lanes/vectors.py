"""The lanes type, its arithmetic, and moves between lanes."""

import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

from llvmlite import ir
from numba import config, types
from numba.core import cgutils
from numba.core.codegen import get_host_cpu_features
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

FEATURES = set((get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES).split(","))
LANES = 16 if "+avx512f" in FEATURES else 8 if "+avx2" in FEATURES else 4
QUADS = LANES // 4

_I32 = ir.IntType(32)
_FUSE = ("contract",)


class Lanes(types.Type):
    """`LANES` values of one element type."""

    def __init__(self, dtype: types.Type) -> None:
        self.dtype = dtype
        super().__init__(f"Lanes({dtype})")


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Lanes) -> None:
        super().__init__(manager, kind, ir.VectorType(manager.lookup(kind.dtype).get_value_type(), LANES))


Mask = Lanes(types.boolean)


def _indices(values: Sequence[int]) -> ir.Constant:
    return ir.Constant(ir.VectorType(_I32, len(values)), list(values))


def _broadcast(builder: Any, scalar: Any) -> Any:
    single = builder.insert_element(ir.Constant(ir.VectorType(scalar.type, LANES), None), scalar, _I32(0))
    return builder.shuffle_vector(single, single, _indices([0] * LANES))


def _as_lanes(context: Any, builder: Any, value: Any, kind: types.Type, dtype: types.Type) -> Any:
    """`value`, a scalar or lanes of any element type, as lanes of `dtype`."""
    if not isinstance(kind, Lanes):
        return _broadcast(builder, context.cast(builder, value, kind, dtype))
    if kind.dtype == dtype:
        return value
    target = context.get_value_type(Lanes(dtype))
    if kind == Mask:
        return (builder.uitofp if isinstance(dtype, types.Float) else builder.zext)(value, target)
    if isinstance(kind.dtype, types.Integer):
        return builder.sitofp(value, target)
    if isinstance(dtype, types.Integer):
        return builder.fptosi(value, target)
    return (builder.fpext if dtype.bitwidth > kind.dtype.bitwidth else builder.fptrunc)(value, target)


def _call(builder: Any, name: str, result: Any, *args: Any) -> Any:
    kind = ir.FunctionType(result, [arg.type for arg in args])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), args)


def _suffix(vector: ir.VectorType) -> str:
    return f"v{vector.count}{vector.element.intrinsic_name}"


def _common(*kinds: types.Type) -> Lanes | None:
    """The lanes type among `kinds`, if there is just one and the rest are scalars."""
    found = {kind for kind in kinds if not isinstance(kind, types.Number | types.Boolean)}
    kind = found.pop() if len(found) == 1 else None
    return kind if isinstance(kind, Lanes) else None


def _binary(function: Any, emit: Callable[..., Any], result: Lanes | None = None) -> None:
    """Define `function` on lanes. `emit(builder, a, b, real)` builds it."""

    @type_callable(function)
    def typer(_: Any) -> Any:
        return lambda a, b: (kind := _common(a, b)) and (result or kind)

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        dtype = next(kind.dtype for kind in signature.args if isinstance(kind, Lanes))
        a, b = (_as_lanes(context, builder, *pair, dtype) for pair in zip(args, signature.args, strict=True))
        return emit(builder, a, b, isinstance(dtype, types.Float))

    for other in (types.Number, types.Boolean):
        lower_builtin(function, Lanes, other)(lower)
        lower_builtin(function, other, Lanes)(lower)
    lower_builtin(function, Lanes, Lanes)(lower)


def _unary(function: Any, emit: Callable[..., Any]) -> None:
    type_callable(function)(lambda _: lambda a: a if isinstance(a, Lanes) else None)
    lower_builtin(function, Lanes)(lambda context, builder, signature, args: emit(builder, args[0]))


def _instruction(integer: str) -> Callable[..., Any]:
    def emit(builder: Any, a: Any, b: Any, real: bool) -> Any:
        return getattr(builder, "f" + integer)(a, b, flags=_FUSE) if real else getattr(builder, integer)(a, b)

    return emit


def _comparison(symbol: str) -> Callable[..., Any]:
    def emit(builder: Any, a: Any, b: Any, real: bool) -> Any:
        compare = builder.fcmp_unordered if symbol == "!=" else builder.fcmp_ordered
        return (compare if real else builder.icmp_signed)(symbol, a, b)

    return emit


def _extreme(symbol: str) -> Callable[..., Any]:
    return lambda builder, a, b, real: builder.select(_comparison(symbol)(builder, b, a, real), b, a)


def _llvm(name: str) -> Callable[..., Any]:
    return lambda builder, a: _call(builder, f"llvm.{name}.{_suffix(a.type)}", a.type, a)


for _name, _code in {"add": "add", "sub": "sub", "mul": "mul", "truediv": "div", "and": "and_", "or": "or_"}.items():
    _binary(getattr(operator, f"__{_name}__"), _instruction(_code))
    _binary(getattr(operator, f"__i{_name}__"), _instruction(_code))
for _name, _code in {"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "==", "ne": "!="}.items():
    _binary(getattr(operator, _name), _comparison(_code), Mask)
_binary(operator.lshift, _instruction("shl"))
_binary(operator.rshift, _instruction("ashr"))
_binary(min, _extreme("<"))
_binary(max, _extreme(">"))
_unary(operator.neg, lambda builder, a: builder.fneg(a))
_unary(operator.invert, lambda builder, a: builder.not_(a))
_unary(abs, _llvm("fabs"))
_unary(math.sqrt, _llvm("sqrt"))


def _elementwise(name: str) -> Any:
    def define(_: Any, a: Any) -> Any:
        return a(a), lambda context, builder, signature, args: _llvm(name)(builder, args[0])

    return intrinsic(define)


floor = _elementwise("floor")
exact_exp = _elementwise("exp")  # LLVM calls the C library once per lane
exact_log = _elementwise("log")


def _element(like: types.Type) -> types.Type:
    """The element type of an array or of lanes; `np.int32` and the like, and a scalar, stand for their own."""
    return getattr(like, "dtype", like)


@intrinsic
def convert(_: Any, value: Any, like: Any) -> Any:
    """`value` (a scalar, which is broadcast, or lanes) as lanes of the element type of `like`."""
    dtype = _element(like)
    return Lanes(dtype)(value, like), lambda context, builder, _, args: _as_lanes(
        context, builder, args[0], value, dtype
    )


@intrinsic
def reinterpret(_: Any, value: Any, like: Any) -> Any:
    """The bits of `value` as lanes of the element type of `like`."""
    kind = Lanes(_element(like))
    return kind(value, like), lambda context, builder, _, args: builder.bitcast(args[0], context.get_value_type(kind))


@intrinsic
def lane_numbers(_: Any) -> Any:
    """0, 1, 2, ... as int32 lanes."""
    return Lanes(types.int32)(), lambda *_: _indices(range(LANES))


@intrinsic
def select(_: Any, mask: Any, a: Any, b: Any) -> Any:
    """`a` where `mask` holds, else `b`. With two scalars, `a` gives the element type."""
    kind = _common(a, b) or Lanes(types.unliteral(a))

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        choices = (_as_lanes(context, builder, args[i], signature.args[i], kind.dtype) for i in (1, 2))
        return builder.select(_as_lanes(context, builder, args[0], mask, types.boolean), *choices)

    return kind(mask, a, b), emit


@intrinsic
def bits(_: Any, mask: Any) -> Any:
    """A mask as an integer, lane 0 in the lowest bit."""
    return types.int64(mask), lambda context, builder, _, args: builder.zext(
        builder.bitcast(args[0], ir.IntType(LANES)), ir.IntType(64)
    )


@intrinsic
def lowest_bit(_: Any, value: Any) -> Any:
    """The number of the lowest set bit of a non-zero integer."""
    return value(value), lambda context, builder, _, args: builder.cttz(args[0], cgutils.true_bit)


@intrinsic
def lane(_: Any, value: Any, number: Any) -> Any:
    """One lane, as a scalar."""
    return value.dtype(value, types.int32), lambda context, builder, _, args: builder.extract_element(*args)


def _total(builder: Any, vector: Any) -> Any:
    width = LANES
    while width > 1:
        width //= 2
        halves = (builder.shuffle_vector(vector, vector, _indices(range(i, i + width))) for i in (0, width))
        vector = builder.fadd(*halves)
    return builder.extract_element(vector, _I32(0))


@intrinsic
def total(_: Any, value: Any) -> Any:
    """The sum of all lanes."""
    return value.dtype(value), lambda context, builder, _, args: _total(builder, args[0])


@intrinsic(prefer_literal=True)
def slide(_: Any, low: Any, high: Any, by: Any) -> Any:
    """Lanes `by` to `by + LANES` of `low` followed by `high`. `by` is a compile-time constant."""
    if not isinstance(by, types.IntegerLiteral):
        return None
    order = _indices(range(by.literal_value, by.literal_value + LANES))
    return low(low, high, by), lambda context, builder, _, args: builder.shuffle_vector(args[0], args[1], order)


@intrinsic
def even_sum(_: Any, before: Any, here: Any, after: Any, taps: Any) -> Any:
    """sum_t taps[|t|] x[j + t] for the lanes j of `here`, where x runs on into `before` and `after`.

    `taps` is a 1-D array of at most `LANES` + 1. Shifting in registers is quicker than a misaligned load for each tap.
    """

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        listed = context.make_array(taps)(context, builder, args[3])

        def times(value: Any, t: int) -> Any:
            return builder.fmul(
                value, _broadcast(builder, builder.load(builder.gep(listed.data, [_I32(t)]))), flags=_FUSE
            )

        result, end = cgutils.alloca_once_value(builder, times(args[1], 0)), builder.append_basic_block()
        for t in range(1, LANES + 1):
            step = builder.append_basic_block()
            builder.cbranch(builder.icmp_signed(">", listed.nitems, listed.nitems.type(t)), step, end)
            builder.position_at_end(step)
            pair = (
                builder.shuffle_vector(*args[i : i + 2], _indices(range(by, by + LANES)))
                for i, by in ((0, LANES - t), (1, t))
            )
            builder.store(builder.fadd(builder.load(result), times(builder.fadd(*pair), t), flags=_FUSE), result)
        builder.branch(end)
        builder.position_at_end(end)
        return builder.load(result)

    return here(before, here, after, taps), emit


@intrinsic
def add_each(_: Any, sums: Any, terms: Any, count: Any) -> Any:
    """A tuple of lanes, `sums`, with the first `count` lanes of each of `terms` added."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        pairs = zip(*(cgutils.unpack_tuple(builder, arg, len(terms)) for arg in args[:2]), strict=True)
        mask = _first(builder, args[2])
        added = [builder.select(mask, builder.fadd(a, b, flags=_FUSE), a) for a, b in pairs]
        return context.make_tuple(builder, sums, added)

    return (sums(sums, terms, types.int32), emit) if sums == terms else None


@intrinsic(prefer_literal=True)
def repeat(_: Any, value: Any, count: Any) -> Any:
    """A tuple of `count` copies of `value`, for a compile-time `count`."""
    if not isinstance(count, types.IntegerLiteral):
        return None
    kind = types.UniTuple(value, count.literal_value) if count.literal_value else types.Tuple(())
    return kind(value, count), lambda context, builder, _, args: context.make_tuple(
        builder, kind, [args[0]] * len(kind)
    )


def _first(builder: Any, count: Any) -> Any:
    return builder.icmp_signed("<", _indices(range(LANES)), _broadcast(builder, count))
