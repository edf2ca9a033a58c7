import numpy as np

from mfsr.io import load_motion


def test_register_prints_and_saves_the_motion(burst, frames, run):
    printed = run("register frames.tif -o motion.json")
    motion, scale = load_motion("motion.json")
    assert scale == 2
    centre = [*(np.array(frames.shape[1:]) - 1) / 2, 1]
    np.testing.assert_allclose(motion @ centre, burst.motion @ centre, atol=0.1)
    table = np.loadtxt(printed.splitlines()[3:8])
    np.testing.assert_allclose(table[:, 1:3], (burst.motion - burst.motion[0]) @ centre / 2, atol=0.05)
    np.testing.assert_allclose(table[:, 3], np.degrees(np.arcsin(burst.motion[:, 1, 0] / 2)), atol=0.2)


def test_reference_lies_on_the_output_grid(frames, run):
    run("register frames.tif -o motion.json --reference 3 --scale 3")
    np.testing.assert_allclose(load_motion("motion.json")[0][3], [[3, 0, 1], [0, 3, 1]], atol=1e-6)
