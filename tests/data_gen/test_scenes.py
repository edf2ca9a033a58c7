import numpy as np
import pytest

from mfsr.data_gen.scenes import demo_scene


@pytest.mark.parametrize("shape", [(40, 30), (257, 400)])
def test_demo_scene_is_antialiased_and_in_range(shape):
    scene = demo_scene(shape)
    assert scene.shape == shape
    assert scene.dtype == np.float32
    assert 0 <= scene.min() < 0.2
    assert 0.8 < scene.max() <= 1
    assert len(np.unique(scene)) > 10


def test_demo_scene_has_detail_that_a_frame_aliases_and_the_output_holds():
    scene = demo_scene((512, 512))
    power = np.abs(np.fft.fft2(scene - scene.mean())) ** 2
    frequency = np.maximum.outer(*[np.abs(np.fft.fftfreq(512))] * 2)
    assert power[(frequency > 1 / 8) & (frequency < 1 / 4)].sum() > 0.25 * power.sum()
