"""How a batch's errors make one loss."""

import numpy as np

from ..kernels.device import Array

# Each loss is the mean over a batch of mse^power / power, where power 0 stands for log(mse).
LOSSES = {"mse": 1.0, "rms": 0.5, "psnr": 0.0}
_LEAST_ERROR = 1e-5  # added to each mse, so that a blank patch cannot take over a batch


def loss_and_slope(error: Array, area: Array | int, loss: str) -> tuple[Array, Array]:
    """The loss of `error`, (N, ...), of which `area` values count in each sample, and its gradient by `error`.

    "mse" is Klatzer's eq. 7; "rms" and "psnr" weigh easy patches more. The loss stays on the device.
    """
    power = LOSSES[loss]
    mse = (error * error).sum(axis=tuple(range(1, error.ndim)), keepdims=True) / area + _LEAST_ERROR
    return (mse**power / power if power else np.log(mse)).mean(), error * (2 / len(error) / area * mse ** (power - 1))
