import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import paci
from paci.errors import InvalidInput, TooFewRings
from paci.indices import placido
from support import exam_of, export, hide


@given(st.floats(0.5, 1), st.floats(0, 180), st.floats(0, 0.4), st.floats(0, 360))
def test_fits_recover_the_pattern(ratio, rotation, displacement, angle):
    mires = paci.simulate_mires(
        axis_ratio=ratio,
        rotation_deg=rotation,
        displacement_mm=displacement,
        displacement_angle_deg=angle,
    )
    fits = paci.placido_indices(mires).fits
    assert fits[:, 0] == pytest.approx(mires.x_mm.mean(axis=1), abs=1e-9)
    assert fits[:, 1] == pytest.approx(mires.y_mm.mean(axis=1), abs=1e-9)
    assert fits[:, 3] == pytest.approx(1 / ratio, abs=1e-6)


def test_a_straight_drift_has_closed_form_indices():
    found = paci.placido_indices(
        paci.simulate_mires(10, displacement_mm=0.3, displacement_angle_deg=30)
    )
    step_mm = 0.03 * 6 / 6.3
    assert found.uncapped["pi_1"] == pytest.approx(12368.398 * step_mm * 9 / 10 - 12.520, abs=0.02)
    assert found.uncapped["pi_2"] == pytest.approx(9699.239 * step_mm - 18.292, abs=0.02)
    assert found.sl == pytest.approx(50 * math.tan(math.radians(30)))
    assert (found.pi_1, found.pi_3, found.diagnosis) == (150, 0, "irregular")


@pytest.mark.parametrize(("displacement_mm", "expected"), [(0, 0), (0.2, 150)])
def test_sl_without_drift_and_with_a_vertical_one(displacement_mm, expected):
    mires = paci.simulate_mires(displacement_mm=displacement_mm, displacement_angle_deg=90)
    found = paci.placido_indices(mires)
    assert found.sl == expected
    assert math.isfinite(found.uncapped["sl"])


def test_combined_indices_follow_their_distributions():
    found = paci.placido_indices(exam_of(export(14)), as_printed=True)
    probit = -224.90 + 1.69 * found.pi_1 + 1.28 * found.pi_3 + 1.89 * found.ar_4 + 0.19 * found.sl
    assert found.glpi == pytest.approx(100 * stats.norm.cdf(probit / 20))
    models, values = (
        np.array(list(placido._NBI.values())),
        [getattr(found, n) for n in placido._NBI],
    )
    normal, cone = (stats.norm.pdf(values, *models[:, at : at + 2].T).prod() for at in (0, 2))
    assert found.nbi == pytest.approx(100 * cone / (normal + cone))


def test_the_printed_pi_3_divides_by_n():
    exam = exam_of(export(50))
    default, printed = (paci.placido_indices(exam, as_printed=flag).pi_3 for flag in (False, True))
    assert (printed + 13.7375) / (default + 13.7375) == pytest.approx(math.sqrt(14 / 15), abs=1e-5)


def test_a_data_frame_in_any_order():
    mires = paci.simulate_mires(noise=0.2)
    frame = pd.DataFrame(mires.table(), columns=["x", "y", "ring index"]).iloc[::-1, ::-1]
    assert paci.placido_indices(frame).as_dict() == pytest.approx(
        paci.placido_indices(mires).as_dict()
    )


def test_every_complete_ring_keeps_its_fit():
    found = paci.placido_indices(exam_of(export(lid_mm=9)), rings=8)
    assert (found.rings, len(found.fits)) == (8, 24)


def test_ring_limits():
    with pytest.raises(TooFewRings, match="only 4 complete rings"):
        paci.placido_indices(exam_of(hide(export(), 5, [3])))
    with pytest.raises(InvalidInput, match="5 to 15"):
        paci.placido_indices(exam_of(export()), rings=16)


def test_simulation_is_seeded():
    noisy = {
        "radii_perturbation": 1,
        "displacement_mm": 1,
        "displacement_perturbation": 1,
        "noise": 1,
    }
    first, again, other = (paci.simulate_mires(**noisy, seed=seed).table() for seed in (1, 1, 2))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)
    assert np.hypot(first[:, 0], first[:, 1]).max() == pytest.approx(6)
