import numpy as np

from mfsr.kernels.memory import empty, recycling


def address(array):
    return array.ctypes.data


def test_memory_is_used_again_only_once_every_view_of_it_is_gone():
    with recycling():
        first = empty((40, 50), np.float32)
        place, view = address(first), first[3:].T[::2]
        view[...] = 7
        del first
        other = empty((50, 40), np.float32)
        other.fill(0)
        assert (view == 7).all()
        del view
        held = np.empty(8064, np.uint8)  # takes the place, had it gone back to the system
        assert address(empty((1000,), np.float64)) == place != address(held)


def test_arrays_are_aligned_and_outlive_the_context():
    with recycling():
        arrays = [empty((size,), np.float32) for size in (1024, 1025, 1025, 5000)]
        for number, array in enumerate(arrays):
            array.fill(number)
    empty((1025,), np.float32).fill(-1)
    assert [(address(array) % 64, set(array.tolist())) for array in arrays] == [(0, {n}) for n in range(4)]
