"""A baseline that is misaligned or unconverged would flatter us."""

import itertools

import numpy as np
import pytest
from scipy import ndimage

from bench import cameraman
from bench.peers.alg1 import PeriodicModel, alg1
from mfsr.data_gen.burst import simulate_burst
from mfsr.data_gen.motion import similarity_motion
from mfsr.data_gen.scenes import demo_scene
from mfsr.data_gen.scores import psnr


def peer(name):
    return pytest.importorskip(f"bench.peers.{name}", exc_type=ModuleNotFoundError)


def smooth_burst(channels=(), **options):
    scene = ndimage.gaussian_filter(np.random.default_rng(0).standard_normal((176, 208, *channels)), 4, axes=(0, 1))
    return simulate_burst(0.5 + 0.1 * scene / scene.std(), noise=0.001, **options)


def assert_aligned(image, truth):
    """It is close to the truth, and closer than when moved by a tenth of a pixel."""
    assert psnr(image, truth) > 35
    for shift in itertools.permutations((-0.1, 0, 0.1), 2):
        assert psnr(ndimage.shift(image, (*shift, 0)[: image.ndim], mode="reflect"), truth) < psnr(image, truth)


@pytest.mark.parametrize("channels", [(), (3,)])
def test_vidsr_lies_on_our_grid(channels):
    burst = smooth_burst(channels)
    images = peer("vidsr").run_vidsr(burst.frames, 2, burst.psf)
    assert_aligned(images["without RL"], burst.truth)
    assert images["with RL"].std() > images["without RL"].std()


def test_bicubic_lies_on_our_grid():
    burst = smooth_burst()
    assert_aligned(peer("bicubic").bicubic(burst.frames[0], 2), burst.truth)


def test_drizzle_lies_on_our_grid_and_heeds_the_mask():
    burst = smooth_burst(frames=24, psf=0.3)
    mask = np.random.default_rng(1).random(burst.frames.shape) > 0.01
    image = peer("drizzle").run_drizzle(burst.frames * mask, mask, burst.motion, burst.truth.shape, 0.6)
    assert_aligned(image, burst.truth)


def test_tv_reaches_the_minimum_that_pyproximal_finds():
    burst, weight = simulate_burst(demo_scene((96, 96))), 0.002
    problem = peer("tv").TVProblem(burst.frames[None], burst.motion, burst.truth.shape, 1.0)
    theirs = peer("proximal").primal_dual(problem, peer("proximal").their_operator(problem.model), weight, 1)(1500)[0]
    ours, inside = problem.solve(weight)[0], slice(problem.margin, -problem.margin)
    assert psnr(ours, theirs[inside, inside], border=0) > 60


def test_tv_gets_its_best_weight():
    tv, burst = peer("tv"), simulate_burst(demo_scene((128, 128)))
    best = tv.best_tv(burst.frames, burst.motion, 1.0, burst.truth, np.ones(burst.truth.shape, dtype=bool))
    problem = tv.TVProblem(burst.frames[None], burst.motion, burst.truth.shape, 1.0)
    assert abs(best["drift"]) < 0.05
    for factor in (0.7, 1.4):
        assert psnr(problem.solve(factor * best["weight"])[0], burst.truth) < psnr(best["image"], burst.truth)


def test_the_periodic_model_follows_our_motion_convention_and_has_its_adjoint():
    def wave(rows, cols):
        return np.cos(2 * np.pi * (rows / 16 + cols / 12))

    motion = similarity_motion((8, 12), 2, [[0, 0], [0.3, -0.7]])
    rows, cols = 2 * np.indices((8, 12))[:, None] + motion[:, :, 2].T[..., None, None]
    model = PeriodicModel(motion, np.pad([[1.0]], 2), (16, 24))
    np.testing.assert_allclose(model.forward(wave(*np.indices((16, 24)))), wave(rows, cols), atol=1e-12)
    rng = np.random.default_rng(0)
    image, frames = rng.random((16, 24)), rng.random((2, 8, 12))
    assert np.vdot(model.forward(image), frames) == pytest.approx(np.vdot(image, model.adjoint(frames)))


def test_plain_alg1_restores_a_periodic_scene():
    truth = 255.0 * np.kron(np.random.default_rng(0).random((6, 6)), np.ones((8, 8)))
    frames, motion = cameraman.simulate(truth, 40)
    image = alg1(frames, PeriodicModel(motion, cameraman.BOX, truth.shape))
    assert cameraman.mse(image, truth) < 0.05 * cameraman.mse(np.kron(frames[0], np.ones((2, 2))), truth)
