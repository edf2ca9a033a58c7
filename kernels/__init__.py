"""Array kernels, each with a CUDA and a CPU schedule behind one function.

They take NumPy, CuPy or PyTorch arrays of shape (..., H, W), whose leading axes are a batch, and return the same kind.
They compute in float32, or in float64 when given float64, and write into `out=` where it is given.
"""

from .blur import gaussian_blur, gaussian_blur_adjoint
from .circulant import circulant_product, circulant_product_adjoint, spectral_product
from .diagonal import diagonal_product
from .filter_bank import (
    convolve,
    convolve_adjoint,
    filter_bank,
    filter_bank_adjoint,
    filter_bank_normal,
    filter_bank_rbf,
    filter_bank_rbf_gradients,
)
from .rbf import rbf, rbf_derivative, rbf_weight_gradient
from .reduce import cg_advance, cg_turn, dot
from .tensors import takes_tensors
from .warp import Sampling, warp, warp_adjoint, warp_with_gradient

__all__ = [
    "Sampling",
    "cg_advance",
    "cg_turn",
    "circulant_product",
    "circulant_product_adjoint",
    "convolve",
    "convolve_adjoint",
    "diagonal_product",
    "dot",
    "filter_bank",
    "filter_bank_adjoint",
    "filter_bank_normal",
    "filter_bank_rbf",
    "filter_bank_rbf_gradients",
    "gaussian_blur",
    "gaussian_blur_adjoint",
    "rbf",
    "rbf_derivative",
    "rbf_weight_gradient",
    "spectral_product",
    "warp",
    "warp_adjoint",
    "warp_with_gradient",
]

_IN_PLACE = {"cg_advance": ("x", "residual"), "cg_turn": ("direction",)}

# The kernels are written for arrays. Under their public names they take tensors too.
for _name in set(__all__) - {"Sampling"}:
    globals()[_name] = takes_tensors(globals()[_name], _IN_PLACE.get(_name, ("out",)))
    globals()[_name].__module__ = __name__  # where pickle looks for it
