"""Figures show what was measured, the right way round, and the report holds them."""

import io
import re

import numpy as np
import pytest
from matplotlib.image import imread
from pypdf import PdfReader

import paci
from paci.archive import corrections, importing
from paci.reports.chart import load_chart
from paci.reports.drawing import render
from paci.reports.pdf import pdf_report
from paci.simulate.cornea import Cornea
from paci.simulate.exports import Sitting, pentacam_files
from support import SAMPLES, day, exam_of, export, needs_samples, run


def colour_at(figure, x_mm, y_mm):
    pixels = imread(io.BytesIO(render(figure, "png")))
    on_axes = figure.axes[0].transData + figure.transFigure.inverted()
    across, up = on_axes.transform((x_mm, y_mm))
    return pixels[round((1 - up) * len(pixels)), round(across * pixels.shape[1]), :3]


def warmth(figure, x_mm, y_mm):
    red, green, blue = colour_at(figure, x_mm, y_mm)
    return red - (green + blue) / 2


@pytest.mark.parametrize(("eye", "right_side"), [("OD", "N"), ("left", "T")])
def test_a_cone_is_drawn_where_it_is(eye, right_side):
    healthy, cone = (exam_of(export(um, cone_at_mm=0.8 - 0.8j)) for um in (0, 50))
    for figure in (
        paci.plot_map(cone, "tangential", eye),
        paci.plot_difference(healthy, cone, eye),
    ):
        warmest = max([(0.8, -0.8), (-0.8, -0.8), (0.8, 0.8)], key=lambda at: warmth(figure, *at))
        assert warmest == (0.8, -0.8)
        (label,) = (text for text in figure.axes[0].texts if text.get_position()[0] > 0)
        assert label.get_text() == right_side
    assert not paci.plot_map(cone).axes[0].texts  # no side is guessed


def test_the_scale_is_the_same_on_every_map():
    def colour(power_d, cone_um):
        shape = {"flat_d": power_d, "steep_d": power_d, "asphericity": 0, "cone_at_mm": -3.9 + 0j}
        return colour_at(paci.plot_map(exam_of(export(cone_um, **shape))), 2.1, 0.4)

    assert np.array_equal(colour(44.2, 0), colour(44.2, 60))
    assert not np.array_equal(colour(44.2, 0), colour(47.2, 0))


@pytest.mark.parametrize("csv", [True, False])
def test_thickness_comes_from_the_sibling_file(new_clinic, csv):
    clinic, sitting = (
        new_clinic(),
        Sitting(Cornea(cone_at_mm=1 - 1j), thinnest_um=430, patient_id="T"),
    )
    for name, content in pentacam_files(sitting, csv=csv).items():
        clinic.put(name, content)
    clinic.ingest()
    with clinic.archive.read() as connection:
        maps = load_chart(connection, "T").eyes["OD"].maps
    assert [x.description for x in maps] == ["Axial map", "Tangential map", "Thickness map"]
    figure = maps[2].draw()
    assert warmth(figure, 1, -1) > max(warmth(figure, -1, -1), warmth(figure, 1, 1))


def test_plots_from_the_commands(new_clinic, tmp_path):
    clinic = new_clinic()
    clinic.put_series("P$1$_", "OD", [0, 20, 45])
    folder, figure = clinic.exports / "P$1$_", tmp_path / "figure.svg"
    for arguments, expected in {
        ("analyze", folder / f"{day(2)}_OD.txt"): ("Mires", "GLPI", "Irregular", "AR_5", "suspect"),
        ("analyze", folder): ("3 exams", f"P$1$_/{day(2)}"),
        ("evolution", folder): ("GLPI", "PI_1", "Kmax", "2022", "progressing"),
    }.items():
        run(*arguments, "--plot", figure)
        assert [text for text in expected if text not in figure.read_text("utf-8")] == []
    assert ".png" in run("analyze", folder, "--plot", tmp_path / "x.doc", code=1).stderr


def test_the_report(new_clinic, tmp_path):
    clinic = new_clinic()
    clinic.put_series("P1", "OD", [30, 40, 50])
    clinic.put_series("P1", "OS", [30, 30, 30])
    clinic.ingest()
    planned = "".join(f"P1,OS,{day(n)},cxl,planned\n" for n in range(20, 90))
    clinic.correct(importing.import_list, f"id,eye,date,treatment,status\n{planned}".encode(), None)
    for name in ("report.pdf", "report.html"):
        clinic.run("report", "P1", "--output", tmp_path / name)
        assert (tmp_path / name).stat().st_mode & 0o077 == 0
    summary, *eyes = PdfReader(tmp_path / "report.pdf").pages
    page = (tmp_path / "report.html").read_text("utf-8")
    for text in (
        "Progressing",
        "No change",
        "KERALINK",
        "Cone index",
        "Method version",
        "not a certified",
    ):
        assert text in summary.extract_text()
        assert text in page
    assert (len(summary.images), len(eyes)) == (6, 2)
    assert set(re.findall(r'(?:src|href)="(\w+)', page)) == {"data"}
    clinic.run("report", "nobody", "--output", tmp_path / "none.pdf", code=1)
    assert not (tmp_path / "none.pdf").exists()


def test_a_report_passes_off_no_doubt_as_all_clear(new_clinic):
    clinic = new_clinic()
    clinic.put_series("P1", "OD", [30, 45])
    for name, content in pentacam_files(
        Sitting(eye="OS", patient_id="P1", quality_error=1)
    ).items():
        clinic.put(name, content)
    clinic.ingest()
    clinic.correct(corrections.review_flag, "P1", "OD", "dismissed", "warpage")
    clinic.correct(importing.enter, patient_id="P1", name="李 Nguyễn")
    with clinic.archive.read() as connection:
        report = PdfReader(io.BytesIO(pdf_report(load_chart(connection, "P1"))))
    text = " ".join(report.pages[0].extract_text().split())
    assert "No change" not in text
    for expected in ("device warns", "CSO, front surface only", "[see the HTML report] Nguyễn"):
        assert expected in text


@needs_samples
def test_every_real_export_can_be_drawn_and_reported(new_clinic):
    clinic = new_clinic()
    for folder in ("pentacam", "medmont"):
        clinic.ingest(SAMPLES / folder)
    with clinic.archive.read() as connection:
        for patient_id in clinic.column("SELECT patient_id FROM patient_list"):
            report = PdfReader(io.BytesIO(pdf_report(load_chart(connection, patient_id))))
            assert report.pages[0].images
    rows = paci.analyze(SAMPLES / "cso", SAMPLES / "pentacam")
    assert b"Kmax" in render(paci.plot_summary(rows), "svg")
