"""Real exports, against rPACI's values and the device's own."""

import csv

import numpy as np
import pytest

import paci
from paci.progression.assessment import assess
from paci.progression.visits import group_visits
from support import SAMPLES, hide, needs_samples, scan_of

pytestmark = needs_samples
each_export = pytest.mark.parametrize("name", ["N01", "S01", "K01", "K02"])


def test_every_expected_row_is_matched():
    rows = list(csv.DictReader((SAMPLES / "rpaci_expected.csv").read_text().splitlines()))
    assert rows
    for row in rows:
        exam = paci.read(next(SAMPLES.rglob(row["file"])))
        rings = {} if row["is_default"] == "1" else {"rings": int(row["rings"])}
        found = paci.placido_indices(exam, **rings).as_dict()
        assert row["diagnosis"].lower().startswith(found.pop("diagnosis"))
        expected = row | {"nbi": row["nbi_exact"]}
        # There the rings' centres coincide, and rPACI's slope is rounding noise.
        unmatched = {"sl", "sl_uncapped", "glpi", "nbi"} if row["file"] == "ds2.txt" else set()
        for name in (found.keys() & expected.keys()) - unmatched:
            assert found[name] == pytest.approx(float(expected[name]), abs=1e-6), (
                row["file"],
                name,
            )


@pytest.mark.parametrize(
    ("name", "parameters"),
    [
        ("ds2.txt", {"rings": 18, "points_per_ring": 300, "axis_ratio": 0.8, "rotation_deg": 45}),
        (
            "simulated_2021_04_30.txt",
            {"rings": 12, "displacement_mm": 0.2, "displacement_angle_deg": 50},
        ),
    ],
)
def test_simulated_files_are_reproduced(name, parameters):
    theirs = paci.read(next(SAMPLES.rglob(name))).rings.table()
    assert np.abs(paci.simulate_mires(**parameters).table() - theirs).max() < 1e-12


@each_export
def test_sim_k_agrees_with_the_device(name):
    (row,) = paci.analyze(SAMPLES / "cso" / f"{name}.txt")
    assert row["usable"]
    assert (row["k1_d"], row["k2_d"]) == pytest.approx(
        (row["device_k1_d"], row["device_k2_d"]), abs=0.3
    )


@each_export
@pytest.mark.parametrize("seed", range(6))
def test_hidden_rings_never_raise_a_flag(name, seed):
    rng, scans = np.random.default_rng(seed), []
    for visit in range(6):
        content = (SAMPLES / "cso" / f"{name}.txt").read_bytes()
        first, start = rng.integers(6, 25), rng.integers(256)
        arc = np.arange(start, start + rng.choice([1, 20, 90, 256])) % 256
        for ring in range(first, rng.choice([first + 1, 25])):
            content = hide(content, ring, arc)
        scans.append(scan_of(content, visit))
    statuses = {found.status for found in assess(group_visits({"OD": scans}, {})["OD"])}
    assert "baseline" in statuses
    assert not statuses & {"possible", "progressing"}
