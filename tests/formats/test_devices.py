"""Pentacam and Medmont exports, generated."""

import numpy as np
import pytest

import paci
from paci import formats
from paci.errors import UnreadableFile
from paci.indices.maps import Powers
from paci.simulate.cornea import Cornea, cso_export
from paci.simulate.exports import Sitting, medmont_export, pentacam_files
from support import exam_of, results_of

LOPSIDED = Cornea(42, 45, steep_axis_deg=120, cone_um=30, cone_at_mm=0.9 - 1.2j)
SITTING = Sitting(LOPSIDED, last_name="Šimek", first_name="Zoë")
CUR, ELE, PAC = pentacam_files(SITTING).values()
KEYED = list(pentacam_files(SITTING, csv=False).values())


@pytest.mark.parametrize(
    "content",
    [CUR, ELE, *KEYED[:2], medmont_export(SITTING)],
    ids=["CUR", "ELE", ".CUR", ".ELE", "mxf"],
)
def test_one_asymmetric_cornea_is_the_same_way_up_in_every_format(content):
    exams = exam_of(content), exam_of(cso_export(LOPSIDED, lid_mm=9))
    (found, placido), (own_maps, placido_maps) = (
        map(results_of, exams),
        (Powers.of(e.surface).maps() for e in exams),
    )
    # Elevations are rounded to whole micrometres. A flipped map would be several dioptres out.
    assert np.nanmax(np.abs(own_maps - placido_maps)[2:]) < (
        0.5 if exams[0].surface.is_coarse else 0.3
    )
    assert (found.values["cone_index_d"] is None) == (exams[0].part == "elevation")
    assert found.values["kmax_x_mm"] > 0.3 > -0.3 > found.values["kmax_y_mm"]
    for name, tolerance in {
        "i_s_d": 0.1,
        "kmax_d": 0.3,
        "coma_um": 0.05,
        "steep_axis_deg": 3,
    }.items():
        assert found.values[name] == pytest.approx(placido.values[name], abs=tolerance)
    assert (found.values["glpi"], found.values["rings"], found.values["diagnosis"]) == (
        None,
        None,
        "irregular",
    )
    assert found.values["diagnosis_basis"] == "central K, I-S, KISA%"


def test_siblings_in_both_formats_are_one_exam():
    exams = [exam_of(content) for content in (CUR, ELE, PAC, *KEYED)]
    assert len({exam.id for exam in exams}) == 1
    assert {(exam.labels["first_name"], exam.labels["last_name"]) for exam in exams} == {
        ("Zoë", "Šimek")
    }
    assert exams[0].measurement == exams[3].measurement


@pytest.mark.parametrize(
    "change",
    [
        lambda text: text.replace(",", "."),
        lambda text: text.replace(",", ".").replace(";", ","),
        lambda text: text.replace(";", "\t"),
        lambda text: "Exported 3 May\n\n" + text,
        lambda text: "\n".join(line + ";" * (150 - line.count(";")) for line in text.splitlines()),
    ],
    ids=["points", "commas", "tabs", "title", "padded"],
)
def test_a_csv_that_has_been_through_a_spreadsheet(change):
    changed = exam_of(change(CUR.decode("cp1252")).encode())
    assert (changed.id, results_of(changed).values) == (
        exam_of(CUR).id,
        results_of(exam_of(CUR)).values,
    )


def test_spheres_give_their_radii_around_the_thinnest_point():
    spheres = Sitting(Cornea(45, 45, asphericity=0), Cornea(54, 54, asphericity=0), thinnest_um=480)
    values = results_of(exam_of(next(iter(pentacam_files(spheres).values())))).values
    assert (values["front_radius_3mm_mm"], values["back_radius_3mm_mm"]) == pytest.approx(
        (7.5, 6.25)
    )
    assert (values["thinnest_um"], values["device_k2_d"], values["diagnosis"]) == (
        480,
        45,
        "normal",
    )


@pytest.mark.parametrize(
    ("error", "usable", "verdict"), [(0, True, "good"), (1, True, "warning"), (2, False, "error")]
)
def test_the_devices_verdict(error, usable, verdict):
    sitting = Sitting(quality_error=error)
    for content in (*pentacam_files(sitting).values(), medmont_export(sitting)):
        found = results_of(exam_of(content))
        assert (found.quality.usable, found.values["device_quality"]) == (usable, verdict)
        assert bool(found.quality.retake_reason) == bool(error)


@pytest.mark.parametrize("declared", ['"Simulated"', 'SYSTEM "file:///etc/hostname"'])
def test_xml_entities_are_never_expanded(declared):
    content = medmont_export(Sitting()).replace(b"Simulated", b"&name;")
    with pytest.raises(UnreadableFile, match="entities"):
        formats.parse(f"<!DOCTYPE x [<!ENTITY name {declared}>]>".encode() + content)


def test_the_library_without_an_archive(tmp_path):
    for name, content in pentacam_files(SITTING).items():
        (tmp_path / name).write_bytes(content)
    ((row,), (visit,)) = paci.analyze(tmp_path), paci.evolution(tmp_path)
    assert row["file"].endswith("_CUR.CSV")
    assert (visit["visit_date"], visit["kmax_d"]) == (SITTING.taken.date(), row["kmax_d"])
    with pytest.raises(paci.PaciError, match="no Placido rings"):
        paci.placido_indices(paci.read(row["file"]))
    (tmp_path / "two.mxf").write_bytes(medmont_export(SITTING, Sitting()))
    assert len(paci.analyze(tmp_path / "two.mxf")) == 2
    with pytest.raises(paci.PaciError, match="holds 2 exams"):
        paci.read(tmp_path / "two.mxf")
