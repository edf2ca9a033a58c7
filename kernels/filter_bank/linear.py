"""Filter banks and 2-D PSFs, with their adjoints."""

from ..arguments import output, planes, real_arrays
from ..device import Array, Device
from .bank import SCHEDULES, axes_of, bank_of, images_for, stacked
from .borders import Axes, Tiles


def filter_bank(image: Array, filters: Array, *, boundary: str = "reflect", out: Array | None = None) -> Array:
    """Correlate `image` with each filter: out[k, y, x] = sum_ij filters[k, i, j] image[y + i - h//2, x + j - w//2].

    `image` is (..., H, W), `filters` (K, h, w) with h and w odd, and the result (..., K, H, W). With `filters`
    (K, C, h, w), `image` is (..., C, H, W), and each response sums over the channels.
    """
    device, (image, filters) = real_arrays(image=image, filters=filters)
    bank = bank_of(filters)
    images, shape = images_for(image, filters)
    out = output(out, shape, image, image, filters)
    device.schedule(SCHEDULES).correlate(images, bank, axes_of(image, bank, boundary), planes("out", out, 3))
    return out


def filter_bank_adjoint(
    responses: Array, filters: Array, *, boundary: str = "reflect", out: Array | None = None
) -> Array:
    """The exact adjoint of `filter_bank`: sum_k K_k' responses[..., k, :, :], of shape (..., [C,] H, W)."""
    device, (responses, filters) = real_arrays(responses=responses, filters=filters)
    bank = bank_of(filters)
    stack = stacked("responses", responses, len(bank), "filter")
    shape = (*responses.shape[:-3], *filters.shape[1:-2], *responses.shape[-2:])
    out = output(out, shape, responses, responses, filters)
    transpose(device, stack, bank, axes_of(stack, bank, boundary), False, out)
    return out


def convolve(image: Array, psf: Array, *, boundary: str = "reflect", out: Array | None = None) -> Array:
    """Convolve `image`, (..., H, W), with `psf`: out[y, x] = sum_ij psf[i, j] image[y - i + h//2, x - j + w//2].

    This is `scipy.ndimage.convolve`, for even sizes too. The time grows with h w; nothing compiles for a new size.
    """
    device, images, bank, out = _convolution(image, psf, out)
    device.schedule(SCHEDULES).correlate(images, bank, axes_of(images, bank, boundary), out.reshape(images.shape))
    return out


def convolve_adjoint(image: Array, psf: Array, *, boundary: str = "reflect", out: Array | None = None) -> Array:
    """The exact adjoint of `convolve`."""
    device, images, bank, out = _convolution(image, psf, out)
    transpose(device, images, bank, axes_of(images, bank, boundary), False, out)
    return out


def transpose(device: Device, responses: Array, bank: Array, axes: Axes, add: bool, out: Array) -> None:
    """P' C' responses, where C' is a correlation with the reversed filters, and the mosaic is a single tile."""
    schedule, (down, across) = device.schedule(SCHEDULES), axes
    mosaic = device.empty((len(responses), bank.shape[1], down.padded, across.padded), responses.dtype)
    reversed_bank = device.asarray(bank[..., ::-1, ::-1].swapaxes(0, 1), bank.dtype)
    schedule.correlate(responses, reversed_bank, (down.for_adjoint(), across.for_adjoint()), mosaic)
    schedule.join(mosaic, (Tiles.of(down, down.size), Tiles.of(across, across.size)), add, out)


def _convolution(image: Array, psf: Array, out: Array | None) -> tuple[Device, Array, Array, Array]:
    device, (image, psf) = real_arrays(image=image, psf=psf)
    if psf.ndim != 2 or not psf.size:
        raise ValueError(f"psf must be a 2-D array with at least one element, not of shape {psf.shape}")
    bank = device.asarray(psf[None, None, ::-1, ::-1], psf.dtype)
    return device, planes("image", image)[:, None], bank, output(out, image.shape, image, image, psf)
