from dataclasses import replace
from datetime import timedelta

import numpy as np
import pytest

from paci.progression.assessment import assess, assess_eyes
from paci.progression.calibration import estimate_noise
from paci.progression.evidence import Point, weigh
from paci.progression.history import Context, LensWear, Restart, Review, Scan, Visit
from paci.progression.measures import MEASURES
from paci.progression.outlook import standing
from paci.progression.visits import group_visits
from support import day, export, hide, scan_of

B, N, P, X, U = "baseline", "no_change", "possible", "progressing", "not_assessable"
POOR = hide(export(), 3, [0])


def scans(*cones_um, **options):
    return [scan_of(export(cone, visit, **options), visit) for visit, cone in enumerate(cones_um)]


def assessed(right, context=None, left=()):
    return assess(group_visits({"OD": right, "OS": left}, {})["OD"], context)


def statuses(*arguments, **options):
    return [found.status for found in assessed(*arguments, **options)]


def by_k(*days_d):
    """Visits that have the device's steep K alone, a list of scans for each."""
    return [
        Visit(day(n), "CSO", [Scan(f"{n}", day(n), "CSO", {"device_k2_d": k}) for k in scans_d])
        for n, scans_d in enumerate(days_d)
    ]


@pytest.mark.parametrize(
    ("cones_um", "expected"),
    [
        ((30, 30, 30, 30), [B, N, N, N]),
        ((30, 38, 46, 54), [B, P, X, X]),
        ((30, 30, 45, 45), [B, N, P, X]),
        ((30, 30, 30, 60, 30, 30), [B, N, N, P, N, N]),
        ((50, 46, 42), [B, N, N]),
        ((30, 40, 50, 0, 55), [B, P, X, U, X]),
        ((30, 40, 50, 30, 30), [B, P, X, P, N]),
    ],
)
def test_one_crossing_is_possible_and_a_second_confirms(cones_um, expected):
    assert statuses(scans(*cones_um)) == expected


def test_eyes_assessed_together_are_each_assessed_as_alone():
    lidded = [scan_of(export(30 + 9 * n, lid_mm=mm), n) for n, mm in enumerate((9, 2.2, 3, 9))]
    courses = [scans(30, 38, 46), [scan_of(POOR, 0), *scans(50, 46, 42, 40)[1:]], lidded, scans(30)]
    eyes = [group_visits({"OD": own}, {})["OD"] for own in courses] + [by_k([44], [45, 45.1])]
    assert assess_eyes([(visits, Context()) for visits in eyes], {}) == list(map(assess, eyes))


def test_rounding_does_not_choose_between_tests_that_tie():
    rises = ([Point(day(0), 44, 0.2), Point(day(n), 45 + n / 7, 0.2)] for n in range(1, 40))
    assert {weigh(MEASURES[1], points, decides=True).test for points in rises} == {"trend"}


def test_a_slow_creep_is_caught_though_no_rule_is_met_in_a_year():
    found = assessed(scans(*range(30, 42, 2)))
    assert found[-1].status == X
    assert not any(r.met for visit in found for r in visit.rules if r.rule == "1 D in 12 months")


def test_a_status_does_not_look_ahead():
    series = scans(30, 31, 40, 30, 50, 52)
    reasons = [found.reason for found in assessed(series)]
    assert [assessed(series[: n + 1])[-1].reason for n in range(6)] == reasons


def test_the_evidence():
    last = assess(by_k([44], [44.6], [45.2]))[-1]
    (item,) = last.evidence
    assert (item.baseline_date, item.change) == (day(0), pytest.approx(1.2))
    assert item.rate_low < item.rate_per_year == pytest.approx(0.6 * 365.25 / 182)
    assert f"since {day(0)}: the device's steep K +1.20 D (noise limit" in last.reason
    assert {(rule.rule, rule.met) for rule in last.rules} == {
        ("US trials", True),
        ("KERALINK", False),
    }


def test_limits_grow_with_severity_and_shrink_with_scans():
    assert assess(by_k([44], [45]))[1].status == P
    assert assess(by_k([56], [57]))[1].status == N
    assert assess(by_k([44], [44.75]))[1].status == N
    assert assess(by_k([44] * 4, [44.75] * 4))[1].status == P


def test_a_long_stable_series_is_seldom_confirmed():
    rng, lead, confirmed = np.random.default_rng(0), MEASURES[0], 0
    for _ in range(300):
        points = [Point(day(n), value, 1.0) for n, value in enumerate(rng.normal(size=20))]
        confirmed += any(weigh(lead, points[:n], decides=True).strength > 1 for n in range(3, 21))
    assert confirmed / 300 < 0.1


def test_placido_indices_decide_only_where_nothing_else_is_known():
    full = scans(30, 45, 60)
    bare = [replace(scan, maps=None, values={}) for scan in full]
    assert statuses(bare) == [B, P, X]
    assert "Placido indices of 15 shared rings" in assessed(bare)[-1].reason
    assert not any(e.decides for e in assessed(full)[-1].evidence if e.measure.fallback)


def test_lids_and_lashes_do_not_imitate_change():
    contents = [export(50, lid_mm=2.4), export(50, lid_mm=9), hide(export(50), 9, [7]), export(50)]
    series = [scan_of(content, visit) for visit, content in enumerate(contents)]
    assert statuses(series) == [B, N, N, N]
    assert statuses([replace(scan, maps=None, values={}) for scan in series]) == [B, N, N, N]


def test_a_hidden_cone_is_not_no_change():
    hidden = export(50)
    for ring in range(6, 25):
        hidden = hide(hidden, ring, range(150, 250))
    for first, second in ((export(50), hidden), (hidden, export(50))):
        found = assessed([scan_of(first, 0), scan_of(second, 1)])[1]
        assert found.status == U
        assert "steepest part" in found.reason


def test_a_flag_stays_up_through_a_poor_scan_and_another_device():
    found = assessed([*scans(30, 40, 50), scan_of(POOR, 3), scan_of(export(70), 4, "other")])
    assert [visit.status for visit in found] == [B, P, X, U, B]
    now = standing(found, Context())
    assert (now.status, now.last_visit) == (X, day(4))


def test_cross_linking_heals_and_then_starts_a_new_series():
    context = Context([Restart.treatment("cross-linking", day(1))])
    found = assessed(scans(30, 45, 60, 55, 55), context)
    assert [visit.status for visit in found] == [B, P, U, B, N]
    assert standing(found[:2], context).reason.startswith("No baseline yet after cross-linking")
    chosen = Context([*context.restarts, Restart.chosen(day(2))])
    assert statuses(scans(30, 45, 60, 55), chosen) == [B, P, B, N]


def test_lenses():
    starts = Context(lens_wear=[LensWear("scleral", day(1) - timedelta(30))])
    assert statuses(scans(30, 30), starts) == [B, U]
    stops = Context(lens_wear=[LensWear("rigid", day(-1), day(0))])
    found = assessed(scans(30, 45), stops)[1]
    assert (found.status, found.lens_changed) == (P, True)
    assert "from rigid to none" in found.reason


def test_a_dismissed_flag_returns_only_on_a_further_rise():
    context = Context(reviews={day(2): Review("dismissed", "lens warpage")})
    assert statuses(scans(30, 45, 45, 45, 45, 60, 60), context) == [B, P, X, N, N, P, X]


def test_the_days_odd_scan_is_left_out():
    one_day = [scan_of(export(cone, n), 0) for n, cone in enumerate([30, 30.5, 70])]
    (visit,) = group_visits({"OD": one_day}, {})["OD"]
    assert {scan.exam_id for scan in visit.usable} == {scan.exam_id for scan in one_day[:2]}
    assert statuses(one_day[1:]) == [U]


def test_a_mix_up_is_marked_and_spoils_no_later_visit():
    left = scans(45, 45, 45, cone_at_mm=-0.6 - 1.1j)
    right = scans(15, 15, 15, 15)
    right[2] = scan_of(export(45, 9, cone_at_mm=-0.6 - 1.1j), 2)
    found = assessed(right, left=left)
    assert [visit.visit.in_doubt for visit in found] == [False, False, True, False]
    assert [visit.status for visit in found] == [B, N, P, N]
    assert "looks like the other eye" in found[2].reason


def test_a_large_true_change_is_flagged_even_if_it_ends_like_the_fellow_eye():
    assert statuses(scans(15, 15, 60, 60), left=scans(60, 60, 60, 60)) == [B, N, P, X]


def test_back_and_thickness_add_under_one_false_flag_in_a_hundred():
    """Stable eyes of five visits, as noisy as the defaults say."""
    rng, eyes = np.random.default_rng(0), 4000
    behind = [measure for measure in MEASURES if measure.of != "front surface"]

    def is_flagged(measure):
        points = [Point(day(n), value, 1.0) for n, value in enumerate(rng.normal(size=5))]
        return any(weigh(measure, points[:n], decides=True).crossed for n in range(2, 6))

    assert 0 < sum(any(map(is_flagged, behind)) for _ in range(eyes)) < eyes / 100


def test_the_steep_axis_is_averaged_around_the_circle():
    pair = [Scan(str(axis), day(0), "CSO", {"steep_axis_deg": axis}) for axis in (178, 4)]
    assert Visit(day(0), "CSO", pair).values()["steep_axis_deg"] == pytest.approx(1)


def test_calibration_recovers_known_noise_under_steady_progression():
    rng = np.random.default_rng(0)
    series = [
        by_k(*(41 + 0.5 * n + rng.normal(0, 0.3) + rng.normal(0, 0.1, 2) for n in range(5)))
        for _ in range(200)
    ]
    found = {estimate.measure.name: estimate.noise for estimate in estimate_noise(series)}
    assert vars(found["device_k2_d"]) == pytest.approx(
        {"between_days": 0.3, "within_day": 0.1}, rel=0.1
    )
    assert found["cone_index_d"] is None
