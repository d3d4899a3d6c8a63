"""Closed-form corneas give their known values."""

from functools import cache

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.interpolate import CubicSpline

from paci.archive.packing import results_row
from paci.exam import Exam, Rings, Surface
from paci.formats.grids import surface_from_radii
from paci.indices import keratometry, zernike
from paci.indices.maps import Powers, axial_power_d
from paci.indices.results import measure
from paci.simulate.cornea import Cornea
from paci.simulate.exports import Sitting, medmont_export, pentacam_files
from support import exam_of, export, hide, results_of

RADIUS_MM = np.tile(np.linspace(0.2, 4.8, 24)[:, None], 256)
AT = Rings.from_radii(RADIUS_MM)


def polar(sag_mm):
    return Surface(RADIUS_MM, sag_mm, slice(5, 10))


def measures(surface):
    return results_of(Exam("", "", surface=surface)).values


def sphere(power_d=45.0):
    return 337.5 / power_d - np.sqrt((337.5 / power_d) ** 2 - RADIUS_MM**2)


def values(content):
    return results_of(exam_of(content)).values


@given(st.floats(36, 60))
def test_a_sphere(power_d):
    found, maps = measures(polar(sphere(power_d))), Powers.of(polar(sphere(power_d))).maps()
    for name in ("k1_d", "k2_d", "kmax_d", "zonal_kmax_d", "central_k_d"):
        assert found[name] == pytest.approx(power_d, abs=0.02)
    assert (found["i_s_d"], found["coma_um"]) == pytest.approx((0, 0), abs=1e-6)
    assert maps.tangential_d[:12] == pytest.approx(power_d, abs=0.05)
    assert maps.mean_power_d[:12] == pytest.approx(power_d, abs=0.05)


def test_a_paraboloid():
    maps = Powers.of(polar(RADIUS_MM**2 / 15)).maps()
    stretch = np.sqrt(1 + (maps.grid.radius_mm / 7.5) ** 2)
    assert np.abs(maps.axial_d - 45 / stretch)[1:].max() < 0.01
    assert np.abs(maps.tangential_d - 45 / stretch**3)[2:-1].max() < 0.05


@given(st.integers(0, 179), st.floats(1, 6))
def test_a_toric_cornea(axis_deg, cylinder_d):
    cornea = Cornea(42, 42 + cylinder_d, axis_deg, asphericity=0)
    found = measures(polar(cornea.sag_mm(AT.x_mm + 1j * AT.y_mm)))
    assert (found["k1_d"], found["k2_d"]) == pytest.approx((42, 42 + cylinder_d), abs=0.02)
    assert abs((found["steep_axis_deg"] - axis_deg + 90) % 180 - 90) <= 1
    assert found["srax_deg"] < 1.5 or min(axis_deg, 180 - axis_deg) < 2
    assert found["kisa_pct"] < 60 or min(axis_deg, 180 - axis_deg) < 2


def test_pure_coma():
    rho, sine = RADIUS_MM / 3, AT.y_mm / RADIUS_MM
    coma_mm = 0.001 * np.sqrt(8) * 3 * rho**3 * sine  # its linear part is a tilt
    terms_um = zernike.zernike_um(Powers.of(polar(RADIUS_MM**2 / 15 - coma_mm)).maps())
    assert terms_um[zernike.TERMS.index((3, -1))] == pytest.approx(0.376, abs=0.002)
    assert zernike.higher_order_rms_um(terms_um) == pytest.approx(0.376, abs=0.002)
    assert terms_um[zernike.TERMS.index((2, 0))] == pytest.approx(-376 * 0.6 / 12**0.5, rel=1e-4)


def test_a_gridded_device_fills_the_same_surface_the_right_way_up():
    axis_mm = np.linspace(-7, 7, 141)
    power_d = 45 - 0.5 * axis_mm[:, None] + 0 * axis_mm  # steeper below
    found = measures(surface_from_radii(axis_mm, 337.5 / power_d))
    assert found["i_s_d"] == pytest.approx(
        3 * np.sin(np.radians([30, 60, 90, 120, 150])).mean(), abs=0.01
    )
    assert (found["kmax_d"], found["kmax_x_mm"], found["kmax_y_mm"]) == pytest.approx(
        (47, 0, -4), abs=0.06
    )
    assert found["k2_d"] == pytest.approx(45, abs=0.02)


def test_slopes_are_scipys_spline():
    surface = exam_of(export(40, lid_mm=9)).surface
    radius_mm, sag_mm = surface.radius_mm[:, 190], surface.sag_mm[:, 190]
    spline = CubicSpline([0, *radius_mm], [0, *sag_mm], bc_type=((1, 0), "not-a-knot"))
    slope = spline(radius_mm, 1)
    expected_d = 337.5 * slope / radius_mm / np.hypot(1, slope)
    assert axial_power_d(surface)[:16, 190] == pytest.approx(expected_d[:16], abs=1e-4)


def test_slopes_pass_over_a_gap_and_a_crossed_mire():
    radius_mm, sag_mm = RADIUS_MM.copy(), RADIUS_MM**2 / 15
    sag_mm[6:8, 3] = sag_mm[0, 4] = sag_mm[20:, 3] = np.nan
    radius_mm[10, 5] = radius_mm[8, 5]
    expected_d = 45 / np.sqrt(1 + (RADIUS_MM / 7.5) ** 2) + 0 * sag_mm
    expected_d[10, 5] = np.nan
    found_d = axial_power_d(Surface(radius_mm, sag_mm, slice(5, 10)))
    assert found_d == pytest.approx(expected_d, abs=1e-9, nan_ok=True)


@cache
def varied_exams():
    shapes = [export(cone_um, lid_mm=lid_mm) for cone_um in (0, 60) for lid_mm in (1.2, 2.5, 9)]
    broken = [hide(export(40), ring, range(40, 70)) for ring in (1, 3, 7, 12)]
    others = [export(points=128), medmont_export(Sitting()), *pentacam_files(Sitting()).values()]
    return [exam_of(content) for content in (*shapes, *broken, *others)]


@given(st.data())
def test_an_exam_gets_the_very_same_numbers_in_any_company(data):
    exams = data.draw(st.lists(st.sampled_from(varied_exams()), min_size=2, max_size=24))
    for exam, together in zip(exams, measure(exams), strict=True):
        assert results_row(exam, together) == results_row(exam, results_of(exam))


def test_kisa():
    assert keratometry.kisa_pct(50.2, -4, 3, 30) == pytest.approx(3 * 4 * 3 * 30 / 3)
    assert keratometry.kisa_pct(43, 0.2, 0.5, 0) == pytest.approx(1 / 3)


def test_a_tilt_moves_kmax_but_not_the_cone_index():
    straight, tilted = values(export(50)), values(export(50, tilt=0.015j))
    assert abs(tilted["kmax_d"] - straight["kmax_d"]) > 0.25
    assert tilted["cone_index_d"] == pytest.approx(straight["cone_index_d"], rel=0.02)


def test_i_s_moves_inwards_under_a_lid_and_then_gives_up():
    assert values(export(40, lid_mm=2.7))["i_s_d"] > 3
    assert values(export(40, lid_mm=1.5))["i_s_d"] is None


def test_a_spike_does_not_become_kmax():
    sag_mm = sphere()
    sag_mm[12, 100:103] += 0.02
    assert measures(polar(sag_mm))["kmax_d"] == pytest.approx(45, abs=0.5)


def test_a_difference_map_covers_what_both_saw():
    wide, narrow = (Powers.of(exam_of(export(lid_mm=mm)).surface).maps() for mm in (9, 2.5))
    assert np.array_equal(np.isfinite(wide - narrow), narrow.seen)
    assert narrow.seen.sum() < wide.seen.sum()
    assert np.nanmax(np.abs(wide - narrow)) < 0.1


@pytest.mark.parametrize(
    ("content", "usable", "reason"),
    [
        (export(0), True, None),
        (hide(export(40), 9, [60]), True, None),
        (hide(export(0), 13, [60]), True, "'normal' rests on only 12 complete rings"),
        (hide(export(0), 9, [60]), False, "'normal' rests on only 8 complete rings"),
        (hide(export(40), 3, [60]), False, "broken rings: fewer than 5 are complete"),
        (b"1\n" * 12288, False, "its rings do not grow outwards"),
    ],
    ids=range(6),
)
def test_quality(content, usable, reason):
    assert vars(results_of(exam_of(content)).quality) == {"usable": usable, "retake_reason": reason}


def test_poor_coverage_and_spikes_need_a_retake():
    narrow = export(40)
    for ring in range(9, 25):
        narrow = hide(narrow, ring)
    assert "of the central 6 mm was measured" in results_of(exam_of(narrow)).quality.retake_reason
    rough = exam_of(export(40))
    rough.surface.sag_mm[8:12, ::6] += 0.01
    assert "spikes" in results_of(rough).quality.retake_reason
