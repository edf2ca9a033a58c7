"""PyTorch tensors as arrays and back, without a copy. PyTorch is never imported here: only a caller brings it."""

import inspect
import sys
from collections.abc import Callable
from contextlib import ExitStack
from functools import wraps
from typing import Any, TypeVar, cast

import numpy as np

F = TypeVar("F", bound=Callable[..., Any])


def is_tensor(value: Any) -> bool:
    return type(value) is not np.ndarray and isinstance(value, getattr(sys.modules.get("torch"), "Tensor", ()))


def as_array(name: str, value: Any, written: bool = False) -> Any:
    """A tensor as a NumPy or CuPy array on the same memory; anything else as it is.

    Half precision and lazily conjugated tensors are converted, unless the array is to be `written`.
    """
    if not is_tensor(value):
        return value
    torch = sys.modules["torch"]
    if (value.requires_grad and torch.is_grad_enabled()) or torch.autograd.forward_ad.unpack_dual(value)[1] is not None:
        raise ValueError(f"{name} carries a gradient, which would be lost here: detach it, or see mfsr.autograd")
    if value.layout is not torch.strided or not (value.is_cpu or value.is_cuda):
        raise ValueError(f"{name} must be a dense tensor on the CPU or CUDA, not {value.layout} on {value.device}")
    tensor = value.detach() if value.requires_grad else value
    plain = tensor.resolve_conj().resolve_neg()
    if plain.is_floating_point() and plain.element_size() < 4:
        plain = plain.float()
    if written and plain is not tensor:
        raise ValueError(f"{name} is written to, so it must be a plain float32 or float64 tensor, not {value.dtype}")
    if plain.is_cpu:
        return plain.numpy()
    from .gpu import CUDA

    with torch.cuda.device(plain.device):
        return CUDA.borrow(plain)


def takes_tensors(function: F, written: tuple[str, ...] = ("out",)) -> F:
    """`function`, which is for arrays and writes to the arguments `written`, made to take tensors too.

    Where its first argument is a tensor, so is its result, and on a GPU it runs in PyTorch's current stream.
    """
    names = tuple(inspect.signature(function).parameters)
    first = names[names[0] == "self"]

    @wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        if tensor := getattr(sys.modules.get("torch"), "Tensor", None):
            for value in (*args, *kwargs.values()):
                if issubclass(type(value), tensor):
                    return _call(function, names, first, written, args, kwargs)
        return function(*args, **kwargs)

    return cast(F, call)


def _call(
    function: Callable[..., Any], names: tuple[str, ...], first: str, written: tuple[str, ...], args: Any, kwargs: Any
) -> Any:
    torch, named = sys.modules["torch"], dict(zip(names, args, strict=False)) | kwargs
    lead = named.get(first)
    with ExitStack() as stack:
        if is_tensor(lead) and lead.is_cuda:
            from .gpu import CUDA

            stack.enter_context(CUDA.in_stream(lead.device.index, torch.cuda.current_stream(lead.device).cuda_stream))
        # One tensor stays one array, since a pointwise kernel may write over its input but not over a part of it.
        arrays = {id(value): as_array(name, value) for name, value in named.items() if name not in written}
        arrays |= {id(named[name]): as_array(name, named[name], True) for name in written if name in named}
        result = function(
            *(arrays.get(id(value), value) for value in args),
            **{name: arrays[id(value)] for name, value in kwargs.items()},
        )
        for value in filter(is_tensor, map(named.get, written)):
            torch.autograd.graph.increment_version(value)  # so that a backward pass which saved it notices

        def returned(array: Any) -> Any:
            if "out" in named and array is arrays[id(named["out"])]:
                return named["out"]
            if array is None or not is_tensor(lead):
                return array
            return torch.from_dlpack(array) if lead.is_cuda else torch.from_numpy(np.asarray(array))

        return type(result)(*map(returned, result)) if isinstance(result, tuple) else returned(result)
