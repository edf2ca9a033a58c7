import numpy as np
import pytest

from mfsr.kernels.filter_bank.winograd import Winograd


@pytest.mark.parametrize(("height", "gain"), [(3, 11), (5, 25), (7, 25), (9, 26)])
def test_the_form_correlates_with_few_products_and_bounded_rounding(rng, height, gain):
    form = Winograd.quickest(height)
    taps, pixels = rng.standard_normal(height), rng.standard_normal(form.points)
    of_pixels, of_responses = np.matmul(*form.of_pixels), np.matmul(*form.of_responses)
    responses = of_responses.T @ ((form.of_taps @ taps) * (of_pixels @ pixels))
    np.testing.assert_allclose(responses, np.correlate(pixels, taps), rtol=0, atol=1e-12)
    assert form.points < form.rows * height / 2

    products = (form.of_taps**2).sum(1) * (of_pixels**2).sum(1)  # their variances, for white taps and pixels
    assert np.sqrt((products @ of_responses**2).mean() / height) < gain


@pytest.mark.parametrize("height", [1, 11, 31])
def test_other_heights_take_the_plain_sum(height):
    assert Winograd.quickest(height).points == Winograd.quickest(height).rows == 1
