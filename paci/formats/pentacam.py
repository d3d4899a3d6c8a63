"""Oculus Pentacam exports: the per-exam CSV, and the same as .CUR, .ELE and .PAC.

An exam is several files. Each has its own maps, and all repeat one trailer with the patient, the
time and the device's values. The CSV's rows run downwards, and the others' upwards.
"""

import re
from collections.abc import Iterator
from typing import Any

import numpy as np

from paci.errors import UnreadableFile
from paci.exam import DIOPTRE_MM, Exam, Floats, fingerprint
from paci.formats.grids import surface_from_heights, surface_from_radii, thickness_on_rings
from paci.formats.text import NUMBER, numbers, with_semicolons
from paci.spelling import name_key

DEVICE = "Pentacam"
SIZE = 141
AXIS_MM = np.linspace(-7, 7, SIZE)
_QUALITY = {0: "good", 1: "warning"}
_RADII_MM = (3.0, 20.0)  # of the middle of any cornea

_MATRIX_HEAD = re.compile(
    r'(?<![^\r\n])"?([\w \[\]]{0,40}?)"?([;,\t])[ "]{0,4}-7(?:[.,]0+)?[ "]{0,4}\2[ "]{0,4}-6[.,]9'
)
_SYSTEM = re.compile(r"\s*\[SYSTEM\]\s*Name\s*=\s*Pentacam", re.I)
_SECTION = re.compile(r'"?\[([^\]]*)\]')
_PARTS = {"curvature": 4, "elevation": 2, "pachymetry": 0}  # how much each tells


def recognises(head: str) -> bool:
    return bool(_SYSTEM.match(head) or ("-6" in head[:1000] and _MATRIX_HEAD.search(head[:1000])))


def parse(text: str) -> list[Exam]:
    lines = text.splitlines()
    head = None if _SYSTEM.match(text) else _MATRIX_HEAD.search(text)
    sections = _sections(lines, head[2] if head else "=")
    if ("pupil" if head else "checksum") not in sections:
        raise UnreadableFile("the Pentacam export is cut off: its closing sections are missing")
    matrices = dict(_csv_matrices(lines, head[2]) if head else _keyed_matrices(sections))
    if not matrices:
        raise UnreadableFile("the Pentacam export holds no map")
    patient, taken, general = (
        sections.get(name, {}) for name in ("patient", "examination", "general data")
    )

    def value(name: str, low: float, high: float) -> float | None:
        number = re.fullmatch(NUMBER, general.get(name, ""))
        found = float(number[0].replace(",", ".")) if number else np.nan
        return found if low <= found <= high else None

    radii_mm = value("corneafrontrh", *_RADII_MM), value("corneafrontrv", *_RADII_MM)
    # Rh and Rv are the meridians nearer horizontal and vertical, not flat and steep.
    powers_d = sorted(DIOPTRE_MM / radius for radius in radii_mm if radius)
    x_mm, y_mm = value("pachyminx", -7, 7), value("pachyminy", -7, 7)
    error = value("qserror", 0, 99)
    labels = {
        "patient_id": patient.get("patientid", ""),
        "last_name": patient.get("lastname", ""),
        "first_name": patient.get("firstname", ""),
        "birth_date": patient.get("dateofbirth", ""),
        "eye": patient.get("eye", ""),
        "date": taken.get("date", ""),
        "export_date": sections.get("system", {}).get("filedate", ""),
    }
    moment = [int(n) for n in re.findall(r"[0-9]{1,8}", f"{labels['date']} {taken.get('time')}")]
    who = name_key("".join(labels[n] for n in ("patient_id", "last_name", "first_name", "eye")))
    born = sorted(map(int, re.findall(r"[0-9]{1,8}", labels["birth_date"])))
    surfaces = _surfaces(matrices)
    serial = " ".join(sections.get("system", {}).get("serialno", "").split())
    exam = Exam(
        id=fingerprint(f"{who} {born} {sorted(moment[:3])} {moment[3:5]} {radii_mm} {x_mm} {y_mm}"),
        device=f"{DEVICE} {serial}".strip(),
        labels={name: label for name, label in labels.items() if label},
        **surfaces,
        completeness=_PARTS[surfaces["part"]] + bool(head),
        thinnest_um=value("pachymin", 100, 1500),
        thinnest_at_mm=None if x_mm is None or y_mm is None else complex(x_mm, y_mm),
        device_k1_d=powers_d[0] if len(powers_d) == 2 else None,
        device_k2_d=powers_d[1] if len(powers_d) == 2 else None,
        device_kmax_d=value("kmaxfront", 20, 200),
        device_quality=None if error is None else _QUALITY.get(int(error), "error"),
    )
    return [exam]


def _surfaces(matrices: dict[str, Floats]) -> dict[str, Any]:
    front, back = matrices.get("front"), matrices.get("back")
    if front is None:
        pachymetry = matrices.get("")
        thickness = None if pachymetry is None else thickness_on_rings(AXIS_MM, pachymetry)
        return {"part": "pachymetry", "thickness": thickness}
    centre = front[SIZE // 2, SIZE // 2]
    if abs(centre) < _RADII_MM[0]:  # heights are 0 there, and no radius is
        return {"part": "elevation", "surface": surface_from_heights(AXIS_MM, front / 1000)}
    if centre > _RADII_MM[1]:
        raise UnreadableFile(f"the front map has {centre:g} at its centre: export radii in mm")
    return {
        "part": "curvature",
        "surface": surface_from_radii(AXIS_MM, front),
        "back": None if back is None else surface_from_radii(AXIS_MM, back),
        "measurement": fingerprint(np.nan_to_num(front)),
    }


def _sections(lines: list[str], separator: str) -> dict[str, dict[str, str]]:
    """Names lose their case and punctuation, which differs between the two formats."""
    sections: dict[str, dict[str, str]] = {}
    section = None
    for line in lines:
        if title := _SECTION.match(line):
            section = sections.setdefault(title[1].lower(), {})
        elif section is not None and (line[:1].isalpha() or line[:1] == '"'):
            name, _, rest = line.partition(separator)
            quoted = re.match(r'\s*"([^"]*)"', rest)
            text = quoted[1] if quoted else rest if separator == "=" else rest.split(separator)[0]
            empty = text.strip() in ("...", ",..")
            section[re.sub(r"\W", "", name.lower())] = "" if empty else text.strip()
    return sections


def _csv_matrices(lines: list[str], separator: str) -> Iterator[tuple[str, Floats]]:
    """By their labels, since their number varies."""
    found = set()
    for top, line in enumerate(lines):
        label = head[1].strip().lower() if (head := _MATRIX_HEAD.match(line)) else None
        if label not in ("front", "back", "") or label in found:
            continue
        found.add(label)
        rows = [row for row in lines[top + 1 : top + 3 * SIZE] if row.strip(' \t";,')]
        body = with_semicolons("\n".join([line[line.index(separator) :], *rows[:SIZE]]), separator)
        width = body.partition("\n")[0].count(";") + 1
        grid = numbers(body, width=width, columns=range(min(width, SIZE + 1)), above="\n" * top).T
        axes_mm = (grid[0, 1:], grid[:0:-1, 0]) if grid.shape == (SIZE + 1, SIZE + 1) else np.nan
        if not np.allclose(axes_mm, AXIS_MM):
            raise UnreadableFile(
                f"the map at line {top + 1} does not run from -7 to 7 mm both ways"
            )
        yield label or "", _checked(grid[:0:-1, 1:])


def _keyed_matrices(sections: dict[str, dict[str, str]]) -> Iterator[tuple[str, Floats]]:
    for title, section in sections.items():
        if not re.match(r"curvature matrix \(sagittal\)|elevation matrix|pachymetry matrix", title):
            continue
        rows = [";".join(section.get(f"matrix{row}", "").split()) for row in range(SIZE)]
        if short := [number for number, row in enumerate(rows) if row.count(";") != SIZE - 1]:
            raise UnreadableFile(f"row {short[0]} of [{title}] is missing or miscounted")
        values = numbers("\n".join(rows), width=SIZE, columns=range(SIZE), above="").T
        label = "" if title.startswith("pachymetry") else title.split()[-1]
        yield label, _checked(np.where(values == -1, np.nan, values))


def _checked(values: Floats) -> Floats:
    if (np.abs(values) > 1e5).any():
        raise UnreadableFile("a map holds a value that is no radius, height or thickness")
    return values
