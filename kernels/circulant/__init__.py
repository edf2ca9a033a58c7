"""Products with circulant matrices: periodic convolutions, directly or in the DFT domain."""

import numpy as np

from ..arguments import output, planes, real_arrays
from ..device import Array, device_of
from ..filter_bank import convolve, convolve_adjoint


def circulant_product(image: Array, kernel: Array, *, out: Array | None = None) -> Array:
    """Periodic convolution: out[y, x] = sum_ij kernel[i, j] image[(y - i + h//2) mod H, (x - j + w//2) mod W].

    `image` is (..., H, W), and `kernel` (h, w) of any size, centred as in `convolve`. Large kernels go through the FFT.
    """
    return _product(image, kernel, False, out)


def circulant_product_adjoint(image: Array, kernel: Array, *, out: Array | None = None) -> Array:
    """The adjoint of `circulant_product`: periodic correlation."""
    return _product(image, kernel, True, out)


def spectral_product(image: Array, transfer: Array, *, out: Array | None = None) -> Array:
    """irfft2(rfft2(image) * transfer). Its adjoint is the same with the conjugate of `transfer`.

    `transfer` is real or complex. It has the shape of the last axes of the spectrum, (..., H, W//2 + 1), and serves
    the whole batch before them. `out` may be `image`.
    """
    device_of(image, transfer)
    device, (image,) = real_arrays(image=image)
    images = planes("image", image)
    complex_type = np.promote_types(image.dtype, np.complex64)
    if is_complex := np.iscomplexobj(transfer):
        transfer = device.asarray(transfer, complex_type)
    else:
        _, (_, transfer) = real_arrays(image=image, transfer=transfer)
    shape = (*image.shape[:-1], image.shape[-1] // 2 + 1)
    if transfer.ndim < 2 or transfer.shape != shape[-transfer.ndim :]:
        raise ValueError(
            f"transfer must have the spectrum's shape, {shape}, or at least its last 2 axes, not {transfer.shape}"
        )
    schedule = device.schedule(__name__)
    if not image.size:
        return output(out, image.shape, image)
    if hasattr(schedule, "fuses") and schedule.fuses(images):
        out = output(out, image.shape, image)
        schedule.fused_product(images, transfer.reshape(-1, *shape[-2:]), out.reshape(images.shape))
        return out
    if out is not None:
        output(out, image.shape, image)
    spectrum = device.asarray(device.rfft2(image), complex_type)
    parts = spectrum.reshape(-1, transfer.size).view(image.dtype)
    schedule.multiply(parts, transfer.reshape(-1).view(image.dtype), is_complex)
    result = device.irfft2(spectrum, image.shape[-2:])
    if out is None:
        return result
    out[...] = result
    return out


def _product(image: Array, kernel: Array, adjoint: bool, out: Array | None) -> Array:
    device, (image, kernel) = real_arrays(image=image, kernel=kernel)
    _, rows, cols = planes("image", image).shape
    if kernel.ndim != 2 or not kernel.size:
        raise ValueError(f"kernel must be a 2-D array with at least one element, not of shape {kernel.shape}")
    if kernel.size <= device.schedule(__name__).DIRECT_TAPS:
        return (convolve_adjoint if adjoint else convolve)(image, kernel, boundary="wrap", out=out)
    out = output(out, image.shape, image, image, kernel)
    height, width = kernel.shape
    periods = device.full((-(-height // rows) * rows, -(-width // cols) * cols), 0, image.dtype)
    periods[:height, :width] = kernel
    period = periods.reshape(-1, rows, periods.shape[1] // cols, cols).sum((0, 2))
    transfer = device.rfft2(np.roll(period, (-(height // 2), -(width // 2)), (0, 1)))
    return spectral_product(image, transfer.conj() if adjoint else transfer, out=out)
