"""Medmont Studio's .mxf: XML with patients, instruments and any number of E300 exams."""

from collections.abc import Iterable
from xml.etree.ElementTree import Element, ParseError

import numpy as np
from defusedxml import DefusedXmlException, ElementTree

from paci.errors import UnreadableFile
from paci.exam import Exam, Floats, fingerprint
from paci.formats.grids import surface_from_radii
from paci.formats.text import MAX_ROWS

DEVICE = "Medmont E300"
_SCORES = ("MovementScore", "DistanceScore", "CenteringScore")
_GOOD_SCORE, _USABLE_SCORE = 0.75, 0.5
_MAX_EXAMS = 1000


def recognises(head: str) -> bool:
    return "<MedmontStudioExportFile" in head


def parse(text: str) -> list[Exam]:
    if text.count("<") > MAX_ROWS:
        raise UnreadableFile(f"the file has over {MAX_ROWS:,} tags, far more than any export")
    try:
        root = ElementTree.fromstring(text.lstrip(), forbid_dtd=True)
    except DefusedXmlException:
        raise UnreadableFile("the XML declares a DTD or entities, as no export does") from None
    except (ParseError, ValueError) as error:
        raise UnreadableFile(f"the XML is cut off or damaged: {error}") from None
    tests = root.findall("E300PatientTest")
    if not 0 < len(tests) <= _MAX_EXAMS:
        raise UnreadableFile(f"the file holds {len(tests)} exams: expected 1 to {_MAX_EXAMS:,}")
    patients, calibrations, instruments = (
        _by_id(root.iterfind(tag)) for tag in ("Patient", "E300Calibration", "E300Instrument")
    )
    exams: dict[str, Exam] = {}
    for test in tests:
        calibration = calibrations.get(_text(test, "CalibrationID"))
        instrument = instruments.get(_text(calibration, "InstrumentID"))
        exam = _exam(test, patients.get(_text(test, "PatientID")), _text(instrument, "SerialNo"))
        if exams.setdefault(exam.id, exam).labels != exam.labels:
            raise UnreadableFile("the file holds the very same measurement under two identities")
    return list(exams.values())


def _exam(test: Element, patient: Element | None, serial: str) -> Exam:
    axis_mm, axial_mm = _axial_map(test.find("Data/AxialCurvature"))
    labels = {
        "patient_id": _text(patient, "LegacyID"),
        "last_name": _text(patient, "LastName"),
        "first_name": _text(patient, "FirstName"),
        "birth_date": _text(patient, "BirthDate").partition(" ")[0],
        "eye": _text(test, "EyeType"),
        "date": _text(test, "EntryDate").partition(" ")[0],
        "date_order": "month-first",
    }
    scores = [x for name in _SCORES if (x := _number(test, f"Data/{name}", 0, 1)) is not None]
    quality = None
    if scores:
        worst = min(scores)
        quality = (
            "good" if worst >= _GOOD_SCORE else "warning" if worst >= _USABLE_SCORE else "error"
        )
    return Exam(
        id=fingerprint(np.nan_to_num(axial_mm)),
        device=f"{DEVICE} {serial}".strip(),
        surface=surface_from_radii(axis_mm, axial_mm),
        labels={name: label for name, label in labels.items() if label},
        device_k1_d=_number(test, "Data/FlatK", 20, 120),
        device_k2_d=_number(test, "Data/SteepK", 20, 120),
        device_quality=quality,
    )


def _axial_map(element: Element | None) -> tuple[Floats, Floats]:
    """Its first row is the lowest."""
    corners = ("Low/X", "Low/Y", "High/X", "High/Y")
    low, low_y, high, high_y = (_number(element, f"WorldCoords/{end}", -20, 20) for end in corners)
    size = _number(element, "Rows", 10, 500)
    square = (low, high, size) == (low_y, high_y, _number(element, "Cols", 10, 500))
    if not (square and size and low and high and low < 0 < high):
        raise UnreadableFile("an exam has no square AxialCurvature map around the vertex")
    try:
        values = np.array(_text(element, "Data").replace(",", ".").split(), dtype=float)
        values = values.reshape(int(size), int(size))
    except ValueError:
        raise UnreadableFile("an AxialCurvature map is miscounted, or holds text") from None
    missing = (values == _number(element, "MissingDataValue", -np.inf, np.inf)) | ~(
        abs(values) < 1e5
    )
    return np.linspace(low, high, int(size)), np.where(missing, np.nan, values)


def _by_id(elements: Iterable[Element]) -> dict[str, Element]:
    return {_text(element, "ID"): element for element in elements if _text(element, "ID")}


def _text(parent: Element | None, path: str) -> str:
    return "" if parent is None else parent.findtext(path, "").strip()


def _number(parent: Element | None, path: str, low: float, high: float) -> float | None:
    try:
        number = float(_text(parent, path).replace(",", "."))
    except ValueError:
        return None
    return number if low <= number <= high else None
