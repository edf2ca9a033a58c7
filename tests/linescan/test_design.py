import math

import pytest

from mfsr.imaging.linescan import LineScanRig
from mfsr.imaging.linescan.design import SLACK, design_rig, largest_gap


def test_four_lines_get_the_hexagonal_lattice():
    rig = design_rig(4, 12, 2).rig
    assert 12 * math.tan(math.radians(rig.tilt)) == pytest.approx(1 / 4)
    assert rig.step == pytest.approx(12 / (12.5 * math.cos(math.radians(rig.tilt))))


def test_the_gap_of_a_square_grid_is_half_its_diagonal():
    assert largest_gap(LineScanRig(lines=1, spacing=0, tilt=0, step=1)) == pytest.approx(math.sqrt(0.5))


@pytest.mark.parametrize(("lines", "spacing"), [(3, 5.3), (4, 8), (9, 4)])
def test_a_design_is_near_the_bound_and_its_tolerances_are_tight(lines, spacing):
    design = design_rig(lines, spacing)
    hexagonal = math.sqrt(2 * design.rig.step / (3 * math.sqrt(3) * lines))
    assert hexagonal * 0.99 < design.gap < 1.15 * hexagonal
    for key, ends in (("tilt", design.tilts), ("step", design.steps)):
        for end in ends:
            assert largest_gap(design.rig.replace(**{key: end})) == pytest.approx((1 + SLACK) * design.gap, rel=0.01)
