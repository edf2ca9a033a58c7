import numpy as np
import pytest

from mfsr.kernels import variation

from .helpers import assert_matches, each_dtype, large

each_shape = pytest.mark.parametrize("shape", [(1, 1, 1), (1, 3, 5), (2, 4, 3), large((3, 9, 32)), large((1, 7, 37))])


def forward_difference(x, axis):
    return np.diff(x, axis=axis, append=np.take(x, [-1], axis))


def edge_operator(image, slope):
    """grad u - v, where the differences exist."""
    field = np.stack([forward_difference(image, 1), forward_difference(image, 2)]) - slope.reshape(2, *image.shape)
    field[0, :, -1] = field[1, :, :, -1] = 0
    return field.reshape(-1, *image.shape[1:])


def bend_operator(slope):
    down, across = np.split(slope, 2)
    field = np.zeros((3, *down.shape))
    field[0, :, 1:-1] = np.diff(down[:, :-1], axis=1)
    field[1, :, :, 1:-1] = np.diff(across[:, :, :-1], axis=2)
    field[2, :, :-1, :-1] = (np.diff(down[:, :-1], axis=2) + np.diff(across[:, :, :-1], axis=1)) / np.sqrt(2)
    return field.reshape(-1, *down.shape[1:])


def adjoint(operator, shape, dual):
    return np.reshape([np.vdot(operator(unit.reshape(shape)), dual) for unit in np.eye(np.prod(shape))], shape)


def projected(field, radius):
    return field * radius / np.maximum(np.linalg.norm(field, axis=0), radius)


def state(rng, shape):
    """An image, a slope, and duals that are zero where their operators are."""
    slopes = (2 * shape[0], *shape[1:])
    image, slope = rng.normal(size=shape), rng.normal(size=slopes)
    return image, slope, edge_operator(0 * image, rng.normal(size=slopes)), bend_operator(rng.normal(size=slopes))


@each_dtype
@each_shape
def test_ascents(device, dtype, shape, rng):
    image, slope, edges, bends = state(rng, shape)
    u, v = device.asarray(image, dtype), device.asarray(slope, dtype)
    for planes, used in ((len(slope), slope), (0, 0 * slope)):
        p = device.asarray(edges.copy(), dtype)
        variation.ascend_edges(p, u, v[:planes], 0.3, 1.2, 1.5)
        assert_matches(p, 1.5 * projected(edges + 0.3 * edge_operator(image, used), 1.2) - 0.5 * edges, device, dtype)
    q = device.asarray(bends.copy(), dtype)
    variation.ascend_bends(q, v, 0.3, 2.0, 1.5)
    assert_matches(q, 1.5 * projected(bends + 0.3 * bend_operator(slope), 2.0) - 0.5 * bends, device, dtype)


@each_dtype
@each_shape
def test_descents_use_the_exact_adjoints(device, dtype, shape, rng):
    image, slope, edges, bends = state(rng, shape)
    pull = rng.normal(size=shape)
    u, v, p, q = (device.asarray(array.copy(), dtype) for array in (image, slope, edges, bends))
    u_ahead, v_ahead = device.empty(u.shape, dtype), device.empty(v.shape, dtype)
    squares = variation.descend_image(u, u_ahead, device.asarray(pull, dtype), p, 0.3, 1.5)
    variation.descend_slope(v, v_ahead, p, q, 0.2, 1.5)

    u_move = -0.3 * (pull + adjoint(lambda x: edge_operator(x, 0 * slope), shape, edges))
    v_move = -0.2 * (adjoint(bend_operator, slope.shape, bends) - edges)
    for moved, ahead, before, move in ((u, u_ahead, image, u_move), (v, v_ahead, slope, v_move)):
        assert_matches(moved, before + 1.5 * move, device, dtype)
        assert_matches(ahead, before + 2 * move, device, dtype)
    assert float(squares.sum()) == pytest.approx(np.sum(u_move**2), rel=1e-4)


@each_dtype
@pytest.mark.parametrize("robust", [False, True])
def test_data_ascent(device, dtype, robust, rng):
    dual, predicted, frames = rng.normal(size=(3, 2, 2, 3, 19))
    weights = rng.random((2, 3, 19)).round(1)
    y, *others = (device.asarray(array.copy(), dtype) for array in (dual, predicted, frames, weights))
    variation.ascend_data(y, *others, 0.3, 1.5, robust)
    raised = dual + 0.3 * (predicted - frames)
    target = raised.clip(-weights, weights) if robust else raised * weights / (weights + 0.3)
    assert_matches(y, 1.5 * target - 0.5 * dual, device, dtype)
