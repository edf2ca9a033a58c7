"""Random valid calls of every public kernel."""

import numpy as np

from mfsr import kernels

NAMES = sorted(set(kernels.__all__) - {"Sampling"})
IN_PLACE = {"cg_advance": ("x", "residual"), "cg_turn": ("direction",)}
TAKING_OUT = [name for name in NAMES if name not in ("dot", *IN_PLACE)]
POINTWISE = ("diagonal_product", "rbf", "rbf_derivative")


def random_call(name, rng, longest=70):
    """Keyword arguments in the signature's order. Every array but the motion is float32."""

    def array(*shape):
        return rng.standard_normal(shape, np.float32)

    def sizes(count, most):
        return tuple(rng.integers(1, rng.choice([min(3, most), most]) + 1, count).tolist())

    batch, plane, other, (count,) = sizes(rng.integers(3), 2), sizes(2, longest), sizes(2, longest), sizes(1, 3)
    shape = (*batch, *plane)
    image, filters, weights = array(*shape), array(count, 3, 3), array(count, 9)
    skew = rng.choice([0, 0.01, 0.3])  # whole steps have a path of their own
    motion = rng.integers(1, 4) * np.eye(2, 3) + rng.uniform(-1, 1, (count, 2, 3)) * (skew, skew, longest / 4)
    border, two = {"boundary": str(rng.choice(["reflect", "wrap"]))}, {"top": array(), "bottom": np.array(2, "f")}
    warping = {"interpolation": str(rng.choice(["linear", "cubic", "lanczos3"])), **border}
    match name:
        case "warp":
            return {"image": image, "motion": motion, "frame_shape": other, **warping}
        case "warp_adjoint":
            return {"frames": array(*batch, count, *plane), "motion": motion, "image_shape": other, **warping}
        case "warp_with_gradient":
            return {"image": image, "motion": motion, "frame_shape": other}
        case "gaussian_blur" | "gaussian_blur_adjoint":
            return {"image": image, "sigma": 3 * rng.random(2, np.float32), **border}
        case "convolve" | "convolve_adjoint":
            return {"image": image, "psf": array(*sizes(2, longest)), **border}
        case "circulant_product" | "circulant_product_adjoint":
            return {"image": image, "kernel": array(*sizes(2, 2 * longest))}
        case "spectral_product":
            return {"image": image, "transfer": array(plane[0], plane[1] // 2 + 1)}
        case "filter_bank":
            return {"image": image, "filters": filters, **border}
        case "filter_bank_adjoint":
            return {"responses": array(*batch, count, *plane), "filters": filters, **border}
        case "filter_bank_normal":
            return {"image": image, "filters": filters, "weights": array(count, *plane), **border}
        case "filter_bank_rbf":
            return {"image": image, "filters": filters, "weights": weights, "linear": array(count), **border}
        case "filter_bank_rbf_gradients":
            return {"image": image, "upstream": array(*shape), "filters": filters, "weights": weights, **border}
        case "rbf" | "rbf_derivative":
            return {"x": array(*batch, count, *plane), "weights": weights}
        case "rbf_weight_gradient":
            return {"x": image, "upstream": array(*shape), "weights": weights[0]}
        case "diagonal_product":
            return {"x": image, "diagonal": array(*plane)}
        case "dot":
            return {"a": image, "b": array(*shape)}
        case "cg_advance":
            return {part: array(*shape) for part in ("x", "residual", "direction", "product")} | two
        case "cg_turn":
            return {"direction": image, "residual": array(*shape), **two}
    raise AssertionError(f"add a call of {name} here")


def arrays_of(call):
    return [key for key, value in call.items() if isinstance(value, np.ndarray)]


def converted(call, convert, keys=None):
    return call | {key: convert(call[key]) for key in (arrays_of(call) if keys is None else keys)}


def results(name, call):
    """All that a call gives: what it returns, and what it changes in place."""
    returned = getattr(kernels, name)(**call)
    returned = () if returned is None else returned if isinstance(returned, tuple) else (returned,)
    return [*returned, *(call[key] for key in IN_PLACE.get(name, ()))]
