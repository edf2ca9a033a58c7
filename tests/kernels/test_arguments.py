"""Whatever arrays a public kernel is given, it gives the right answer or a ValueError, and keeps within them."""

import pickle

import numpy as np
import pytest

from mfsr import kernels

from .calls import IN_PLACE, NAMES, POINTWISE, TAKING_OUT, arrays_of, converted, random_call, results

_FENCE = 64


def fenced(array):
    """A copy between two runs of NaN, which a stray read would bring into the result and a stray write would spoil."""
    memory = np.full(array.size + 2 * _FENCE, np.nan, array.dtype)
    inside = memory[_FENCE : _FENCE + array.size].reshape(array.shape)
    inside[...] = array
    return inside


def assert_fences_stand(call):
    for memory in (call[key].base for key in arrays_of(call)):
        assert np.isnan(memory[:_FENCE]).all()
        assert np.isnan(memory[-_FENCE:]).all()


def images_of(call):
    return [key for key in arrays_of(call) if call[key].ndim]


def read_only(array):
    return np.broadcast_to(array, array.shape)


def unaligned(array):
    return np.frombuffer(bytearray(b"\0" + array.tobytes()), array.dtype, offset=1).reshape(array.shape)


LAYOUTS = [
    read_only,
    unaligned,
    lambda array: np.array(array, order="F"),
    lambda array: np.stack([array, array], axis=-1)[..., 0],
    lambda array: np.flip(np.flip(array).copy()),
    lambda array: array.astype(array.dtype.newbyteorder()),
]


@pytest.mark.parametrize("name", NAMES)
def test_kernels_keep_within_their_arrays_and_leave_their_inputs(name, rng):
    for _ in range(40):
        call = random_call(name, rng)
        expected, guarded = results(name, converted(call, np.copy)), converted(call, fenced)
        if name in TAKING_OUT:
            guarded["out"] = fenced(np.full_like(expected[0], np.nan))
        for result, wanted in zip(results(name, guarded), expected, strict=True):
            assert np.isfinite(result).all()
            np.testing.assert_array_equal(result, wanted)
        assert_fences_stand(guarded)
        for key in set(arrays_of(call)) - set(IN_PLACE.get(name, ())):
            np.testing.assert_array_equal(guarded[key], call[key])


@pytest.mark.parametrize("name", NAMES)
def test_the_layout_and_type_of_an_input_do_not_matter(name, rng):
    for layout in [*LAYOUTS, lambda array: array.astype(np.int16), lambda array: array.astype(np.float16)]:
        call = random_call(name, rng)
        keys = [key for key in arrays_of(call) if key not in ("motion", *IN_PLACE.get(name, ()))]
        odd = converted(converted(call, np.copy), layout, keys)
        plain = converted(converted(odd, np.copy), lambda array: np.array(array, np.float32, order="C"), keys)
        for result, wanted in zip(results(name, odd), results(name, plain), strict=True):
            assert result.dtype == np.float32
            np.testing.assert_array_equal(result, wanted)


def misshapen(shape, rng):
    shape, axis = list(shape), rng.integers(max(len(shape), 1))
    match rng.integers(5) if shape else 0:
        case 0:
            shape.insert(axis, rng.integers(3))
        case 1:
            del shape[axis]
        case 2:
            shape[axis] = 0
        case 3:
            shape[axis] += rng.choice([-1, 1])
        case 4:
            del shape[: axis + 1]
    return shape


@pytest.mark.parametrize("name", NAMES)
def test_another_shape_is_refused_by_name_or_is_handled(name, rng):
    refused = 0
    for _ in range(100):
        call = random_call(name, rng, longest=9)
        key = rng.choice(images_of(call))
        call = converted(call | {key: np.resize(call[key], misshapen(call[key].shape, rng))}, fenced)
        if key == "filters" and min(call[key].shape[-2:], default=0) and call[key].shape[-2:] != (3, 3):
            continue  # another size of filter would be compiled for
        try:
            assert all(np.isfinite(result).all() for result in results(name, call))
        except ValueError as error:
            assert set(str(error).replace(",", " ").split()) & set(call), (key, error)
            refused += 1
        assert_fences_stand(call)
    assert refused


@pytest.mark.parametrize("name", NAMES)
def test_what_is_no_array_of_real_numbers_is_refused(name, rng):
    call = random_call(name, rng)
    for number, key in enumerate(images_of(call)):
        shape = call[key].shape
        bad = [np.full(shape, "a"), np.full(shape, None), "text"]
        bad += [] if key == "transfer" else [np.ones(shape, complex), [[1, 2], [3]]]
        for value in bad + [np.ma.masked_all(shape, np.float32)] * (number == 0):
            with pytest.raises(ValueError, match=rf"^{key} "):
                results(name, call | {key: value})


@pytest.mark.parametrize("name", TAKING_OUT)
def test_an_out_that_does_not_fit_is_refused(name, rng):
    while min(np.shape(result := results(name, call := random_call(name, rng))[0])) < 2:
        pass
    strided, swapped = LAYOUTS[3](result), LAYOUTS[5](result)
    others = result.tolist(), np.ma.array(result), 0
    for out in (result[1:], result[None], np.float64(result), read_only(result), strided, swapped, *others):
        with pytest.raises(ValueError, match="out must"):
            results(name, call | {"out": out})


@pytest.mark.parametrize("name", TAKING_OUT)
def test_an_out_that_overlaps_an_input_is_refused_or_harmless(name, rng):
    for _ in range(30):
        call = random_call(name, rng, longest=9)
        expected = results(name, call)
        key = rng.choice([key for key in arrays_of(call) if key != "motion"])
        size, shared = expected[0].size, call[key].size
        memory, start = np.zeros(size + 2 * shared, np.float32), rng.choice([shared, rng.integers(1, shared + size)])
        out, given = memory[shared : shared + size].reshape(expected[0].shape), memory[start : start + shared]
        given[:] = call[key].ravel()
        try:
            found = results(name, call | {key: given.reshape(call[key].shape), "out": out})
        except ValueError as error:
            assert "overlaps" in str(error)
        else:
            for result, wanted in zip(found, expected, strict=True):
                np.testing.assert_array_equal(result, wanted)


@pytest.mark.parametrize("name", POINTWISE)
def test_a_pointwise_kernel_works_in_place(name, rng):
    call = random_call(name, rng)
    (expected,) = results(name, call)
    assert results(name, call | {"out": call["x"]})[0] is call["x"]
    np.testing.assert_array_equal(call["x"], expected)


@pytest.mark.parametrize("name", IN_PLACE)
def test_an_update_is_never_lost_in_a_copy(name, rng):
    while min(next(iter((call := random_call(name, rng)).values())).shape) < 2:
        pass
    for key in IN_PLACE[name]:
        other = next(other for other in arrays_of(call) if other != key)
        for value in (
            read_only(call[key]),
            LAYOUTS[3](call[key]),
            np.int16(call[key]),
            call[key].tolist(),
            call[other],
        ):
            with pytest.raises(ValueError, match="out"):
                results(name, call | {key: value})


def test_kernels_can_be_sent_to_other_processes():
    assert all(pickle.loads(pickle.dumps(getattr(kernels, name))) is getattr(kernels, name) for name in NAMES)
