import numpy as np
import pytest
from scipy.linalg import block_diag

from mfsr import ImagingModel
from mfsr.data_gen.burst import simulate_burst
from mfsr.data_gen.motion import random_motion
from mfsr.data_gen.scenes import demo_scene
from mfsr.data_gen.scores import psnr
from mfsr.imaging.motion import zoom
from mfsr.kernels.device import device_of, to_host
from mfsr.methods import primal_dual
from mfsr.methods.variation import VariationSolver

from ..kernels.reference import matrix_of

each_variant = pytest.mark.parametrize(("order", "data_term"), [(1, "l2"), (2, "l2"), (1, "l1"), (2, "l1")])


@pytest.fixture(scope="module")
def burst():
    return simulate_burst(demo_scene((200, 200)))


def solve(burst, *options, frames=None, weights=None, unit=1.0, **keywords):
    solver = VariationSolver(ImagingModel(burst.motion, burst.frames.shape[1:], burst.psf), *options, **keywords)
    frames = np.float32(unit) * (burst.frames if frames is None else frames)[None]
    start = np.full((1, *burst.truth.shape), unit / 2, np.float32)
    return solver.solve(frames, weights, np.float64(unit * burst.noise), start)[0] / np.float32(unit), solver


def denoise(image, *options, **keywords):
    solver = VariationSolver(ImagingModel(zoom(1)[None], image.shape[1:]), *options, tolerance=1e-6, **keywords)
    return solver.solve(np.float32(image[:, None]), None, 0.01, np.float32(image))


def test_tv_lowers_a_step_by_the_known_amount_and_couples_the_channels():
    step = np.repeat([-1.0, 1.0], 8) * np.ones((5, 1))
    colour = np.array([0.6, 0.0, 0.8])[:, None, None]
    np.testing.assert_allclose(denoise(colour * step, weight=2.0), colour * step * (1 - 2.0 / 8), atol=1e-3)


def test_tgv_keeps_the_ramp_that_tv_flattens():
    ramp = np.add.outer(0.05 * np.arange(12), 0.1 * np.arange(19))[None]
    np.testing.assert_allclose(denoise(ramp, 2, weight=0.2), ramp, atol=2e-3)
    assert np.abs(denoise(ramp, 1, weight=0.2) - ramp).max() > 0.1


@each_variant
def test_the_chosen_weight_is_near_the_best(burst, order, data_term):
    image, solver = solve(burst, order, data_term)
    others = [solve(burst, order, data_term, factor * solver.last_weight)[0] for factor in (0.25, 0.5, 1, 2, 4)]
    np.testing.assert_allclose(others[2], image, atol=1e-4)
    assert psnr(image, burst.truth) > max(psnr(other, burst.truth) for other in others) - 0.4


@pytest.mark.parametrize("second_order", [0, 1])
@pytest.mark.parametrize(
    ("count", "scale", "psf"), [(1, 1, 0.0), (1, 1, 0.7), (4, 1, 0.8), (1, 2, 0.35), (8, 2, 0.5), (3, 3, (0.3, 0.6))]
)
def test_the_steps_are_as_long_as_is_safe(rng, second_order, count, scale, psf):
    shape = (12 // scale, 12 // scale)
    model = ImagingModel(random_motion(rng, count, shape, scale, 0.5, 1), shape, psf)
    data, edge, bend = primal_dual._dual_steps(model, np.ones((count, *shape), np.float32), second_order)
    one, forward = np.eye(12), np.diff(np.eye(12), axis=0)
    between = np.diff(np.eye(11), axis=0)  # slopes lie between the pixels
    down, across, unit = np.kron(forward, one), np.kron(one, forward), second_order * primal_dual._SLOPE_STEP**0.5
    mixed = np.hstack([np.kron(np.eye(11), forward), np.kron(forward, np.eye(11))]) / 2**0.5
    bends = np.vstack([block_diag(np.kron(between, one), np.kron(one, between)), mixed])
    operator = np.vstack(
        [
            np.pad(data**0.5 * matrix_of(model.forward, (12, 12)), ((0, 0), (0, 264))),
            edge**0.5 * np.hstack([np.vstack([down, across]), -unit * np.eye(264)]),
            np.pad(bend**0.5 * unit * bends, ((0, 0), (144, 0))),
        ]
    )
    assert 0.75 < np.linalg.norm(operator, 2) ** 2 <= 1


def test_it_stops_near_the_minimum(burst):
    (image, quick), (closer, slow) = solve(burst), solve(burst, tolerance=2e-6)
    assert quick.iterations < 0.6 * slow.iterations
    assert psnr(image, closer) > 55


def test_l1_withstands_outliers_and_weights_remove_them(burst, rng):
    good = rng.random(burst.frames.shape) > 0.03
    clean, spoiled = psnr(solve(burst)[0], burst.truth), np.where(good, burst.frames, np.float32(1))
    l2, l1 = (psnr(solve(burst, 1, term, frames=spoiled)[0], burst.truth) for term in ("l2", "l1"))
    assert l1 > l2 + 5
    masked, _ = solve(burst, frames=np.where(good, burst.frames, np.nan), weights=good)
    assert psnr(masked, burst.truth) > clean - 0.5


@pytest.mark.parametrize("unit", [1e-25, 65535.0])
def test_the_result_is_in_the_frames_units(burst, unit):
    np.testing.assert_allclose(solve(burst, unit=unit)[0], solve(burst)[0], atol=2e-3)


def test_flat_frames_give_a_flat_image(burst):
    np.testing.assert_allclose(solve(burst, frames=np.full_like(burst.frames, 0.25))[0], 0.25, atol=2e-3)


@pytest.mark.parametrize(("order", "data_term"), [(1, "l1"), (2, "l2")])
def test_a_solve_stays_on_its_device(device, rng, order, data_term):
    solver = VariationSolver(ImagingModel(zoom(2)[None], (2, 3), 0.3), order, data_term, tolerance=1)
    frames, start = rng.random((1, 1, 2, 3), np.float32), rng.random((1, 4, 6), np.float32)
    image = solver.solve(device.asarray(frames), None, 0.05, device.asarray(start))
    assert device_of(image) is device
    np.testing.assert_allclose(to_host(image), solver.solve(frames, None, 0.05, start), atol=1e-4)


def test_bad_input_is_named(burst):
    for options, message in (
        ({"order": 3}, "order must"),
        ({"data_term": "huber"}, "data_term must"),
        ({"weight": 0}, "weight must"),
        ({"frames": burst.frames[1:]}, "shapes"),
        ({"frames": burst.frames * np.nan}, "NaN"),
        ({"weights": 0 * burst.frames}, "not all 0"),
    ):
        with pytest.raises(ValueError, match=message):
            solve(burst, **options)
