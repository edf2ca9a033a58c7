"""Filter banks: forward, transposed, and both at once around a pointwise function."""

from .fused import filter_bank_normal, filter_bank_rbf, filter_bank_rbf_gradients
from .linear import convolve, convolve_adjoint, filter_bank, filter_bank_adjoint

__all__ = [
    "convolve",
    "convolve_adjoint",
    "filter_bank",
    "filter_bank_adjoint",
    "filter_bank_normal",
    "filter_bank_rbf",
    "filter_bank_rbf_gradients",
]
