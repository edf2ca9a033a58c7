import numpy as np
import pytest

from mfsr import read_frames
from mfsr.data_gen.linescan import simulate_scan
from mfsr.data_gen.target import calibration_target
from mfsr.imaging.linescan import as_rig
from mfsr.imaging.linescan.calibration import measure_blur, measure_geometry
from mfsr.imaging.linescan.edges import FREQUENCIES
from mfsr.imaging.linescan.lags import search_lags

RIG = as_rig("tilt-1.75")


@pytest.fixture(scope="module")
def target():
    return calibration_target(440)[:880]


@pytest.mark.parametrize("psf", [(0.35, 0.3), (0.6, 0.5), (1.2, 0.9), [(0.7, 0.55), (0.6, 0.5), (0.5, 0.65)]])
def test_a_simulated_rig_is_recovered(target, psf):
    true = RIG.replace(tilt=1.6, step=0.92, psf=psf, offsets=[(0, 0), (0.08, -0.05), (-0.16, 0.1), (0.08, -0.05)])
    frames = np.moveaxis(simulate_scan(np.dstack([target] * len(true.psf.sigma)), true).frames, -1, 0)
    rig = measure_geometry(frames, RIG)
    np.testing.assert_allclose(rig.lags(), true.lags(), atol=0.01)
    assert (rig.tilt, rig.step) == (pytest.approx(1.6, abs=0.02), pytest.approx(0.92, rel=1e-3))

    blur = measure_blur(frames, 2, rig)
    np.testing.assert_allclose(blur.psf, true.psf.sigma, rtol=0.03)
    np.testing.assert_allclose(blur.mtf, np.exp(-2 * (np.pi * blur.sigma[..., None] * FREQUENCIES) ** 2), atol=0.03)
    assert blur.noise == pytest.approx(true.noise, rel=0.05)
    assert not blur.clipped


def test_clipping_is_noticed(target):
    assert measure_blur(simulate_scan(target).frames[None, :1].clip(0, 0.85)).clipped


def test_blank_paper_is_refused(rng):
    frames = rng.normal(0.8, 0.01, (1, 4, 120, 120)).astype(np.float32)
    with pytest.raises(ValueError, match="no clean edge"):
        measure_blur(frames)
    with pytest.raises(ValueError, match="cannot be matched"):
        measure_geometry(frames, RIG)


def test_a_real_chart_gives_its_known_shifts_and_one_blur(shared_data):
    frames = read_frames(shared_data / "real" / "pixelshift_chart")[None, :3].astype(np.float32)
    np.testing.assert_allclose(-search_lags(frames), [(0, 0), (0.5, -0.46), (-0.5, -0.46)], atol=0.02)
    first, second = (measure_blur(frames[:, [k]]) for k in range(2))
    np.testing.assert_allclose(first.sigma, second.sigma, rtol=0.05)
    assert first.clipped
