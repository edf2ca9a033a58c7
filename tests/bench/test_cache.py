import numpy as np

from bench.cache import cached


def test_a_result_is_computed_once_for_each_input():
    calls = []

    @cached()
    def scaled(array, factor):
        calls.append(factor)
        return {"image": array * (factor or 1)}

    ones = np.ones((2, 3))
    for _ in range(2):
        np.testing.assert_array_equal(scaled(ones, 2)["image"], 2 * ones)
        np.testing.assert_array_equal(scaled(ones, factor=None)["image"], ones)
        np.testing.assert_array_equal(scaled(ones.T, 2)["image"], 2 * ones.T)
        np.testing.assert_array_equal(scaled(3 * ones, 2)["image"], 6 * ones)
    assert calls == [2, None, 2, 2]


def test_other_code_is_another_key():
    def draw():
        return {"value": rng.random()}

    rng = np.random.default_rng(0)
    assert cached()(draw)() == cached()(draw)() != cached(np.version)(draw)()
