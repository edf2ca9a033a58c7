import numpy as np
import pytest
from scipy import ndimage, stats

import mfsr
from mfsr.data_gen.burst import simulate_burst
from mfsr.data_gen.motion import similarity_motion
from mfsr.data_gen.scenes import demo_scene
from mfsr.data_gen.scores import psnr
from mfsr.kernels.device import device_of, to_host
from mfsr.methods import chantas, priors
from mfsr.methods.vb import WEIGHTINGS

each_method = pytest.mark.parametrize("method", ["sar", "alg1", "alg2", "mmtv", "nsmap"])


@pytest.fixture(scope="module")
def bursts():
    grey = demo_scene((192, 192))
    colour = np.stack([grey, 0.8 * grey + 0.2 * grey.T, 0.6 * grey + 0.4 * grey[::-1]], axis=-1)
    return {"grey": simulate_burst(grey), "colour": simulate_burst(colour)}


def model_of(burst):
    return mfsr.ImagingModel(burst.motion, burst.frames.shape[1:3], burst.psf)


@each_method
@pytest.mark.parametrize("kind", ["grey", "colour"])
def test_each_method_beats_bicubic(bursts, method, kind):
    burst = bursts[kind]
    zooms = (2, 2, 1)[: burst.truth.ndim]
    bicubic = ndimage.zoom(burst.frames[0], zooms, order=3, mode="reflect", grid_mode=True)
    image = mfsr.reconstruct(burst.frames, method=method, psf=burst.psf).image
    assert psnr(image, burst.truth) > psnr(bicubic, burst.truth) + 3


@each_method
@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize("level", [0.0, 200.0])
def test_a_flat_image_stays_flat(bursts, method, channels, level):
    model = model_of(bursts["grey"])
    frames = np.full((channels, len(model.motion), *model.frame_shape), level)
    estimate = mfsr.VBSolver(model, method).solve(frames, uncertainty=True)
    np.testing.assert_allclose(estimate.image, level, atol=1e-4)
    assert np.isfinite(estimate.std).all()


def test_alg2_repeats_itself(bursts):
    solver = mfsr.VBSolver(model_of(bursts["grey"]), "alg2")
    np.testing.assert_array_equal(*(solver.solve(bursts["grey"].frames).image for _ in range(2)))


def test_sar_converges_and_finds_the_noise(bursts, monkeypatch):
    burst, precisions = bursts["grey"], []

    def recorded(posterior):
        for prior in priors.stationary(posterior):
            precisions.append(prior.typical.item())
            yield prior

    default = mfsr.VBSolver(model_of(burst), "sar", robust=False).solve(burst.frames)
    monkeypatch.setitem(WEIGHTINGS, "sar", WEIGHTINGS["sar"]._replace(priors=recorded, settled=0))
    final = mfsr.VBSolver(model_of(burst), "sar", robust=False, rounds=40).solve(burst.frames)
    assert precisions[-1] == pytest.approx(precisions[-10], rel=1e-3)
    assert psnr(default.image, burst.truth) > psnr(final.image, burst.truth) - 0.1
    assert final.noise == pytest.approx(burst.noise, rel=0.15)


@pytest.mark.parametrize("degrees", [0.5, 2.0, 6.0])
def test_eq_15_climbs_to_the_degrees_of_freedom_of_a_student_sample(degrees):
    """With the printed log(nu / 2 + 2), all three end below 0.7."""
    squares, nu = stats.t.ppf((np.arange(4000) + 0.5) / 4000, degrees) ** 2, np.ones(1)
    for _ in range(150):
        local = (nu + 1) / (nu + squares)
        nu = chantas.next_nu(nu, np.mean(np.log(local) - local))
    assert nu.item() == pytest.approx(degrees, rel=0.02)


@pytest.mark.parametrize("method", ["alg1", "alg2", "mmtv", "nsmap"])
def test_a_solve_stays_on_its_device(device, method, rng, monkeypatch):
    monkeypatch.setitem(WEIGHTINGS, method, WEIGHTINGS[method]._replace(start=1, steps=1))
    monkeypatch.setattr(chantas.sampled_variances, "__defaults__", (1, 1))
    motion = similarity_motion((3, 4), 2, [[0, 0], [0.4, 0.6]], [0, 2])
    model = mfsr.ImagingModel(motion, (3, 4), 0.3, interpolation="sinc", boundary="wrap")
    solver, frames = mfsr.VBSolver(model, method, robust=False, rounds=1), rng.random((2, 3, 4))
    image = solver.solve(device.asarray(frames)).image
    assert device_of(image) is device
    np.testing.assert_allclose(to_host(image), solver.solve(frames).image, atol=1e-3)
