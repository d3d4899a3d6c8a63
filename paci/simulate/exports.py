"""A model eye as a Pentacam or a Medmont would export it."""

from dataclasses import dataclass
from datetime import date, datetime
from xml.sax.saxutils import escape

import numpy as np

from paci.exam import DIOPTRE_MM, Floats
from paci.formats.pentacam import AXIS_MM
from paci.simulate.cornea import Cornea


@dataclass(frozen=True)
class Sitting:
    """One scan of one eye. The back surface is a `Cornea` too, in keratometric dioptres."""

    front: Cornea = Cornea()  # noqa: RUF009  frozen
    back: Cornea = Cornea(51.5, 53.0)  # noqa: RUF009
    thinnest_um: int = 540
    eye: str = "OD"
    taken: datetime = datetime(2024, 3, 31, 9, 30)
    patient_id: str = ""
    last_name: str = "Simulated"
    first_name: str = "Patient"
    birth_date: date = date(2001, 5, 20)
    quality_error: int = 0


def pentacam_files(sitting: Sitting, *, csv: bool = True) -> dict[str, bytes]:
    """The curvature, elevation and pachymetry files of one exam, by name."""
    (front_mm, front_sag_mm), (back_mm, back_sag_mm) = (
        surface.grid_maps(AXIS_MM) for surface in (sitting.front, sitting.back)
    )
    thinnest_at_mm = sitting.front.cone_at_mm
    away_mm = np.abs(AXIS_MM + 1j * AXIS_MM[:, None] - thinnest_at_mm)
    thickness_um = sitting.thinnest_um + 9 * away_mm**2 + 0 * front_mm
    horizontal_mm, vertical_mm = (front_mm[70, [55, 85]].mean(), front_mm[[55, 85], 70].mean())
    trailer: dict[str, dict[str, object]] = {
        "PATIENT": {
            "LastName": sitting.last_name,
            "FirstName": sitting.first_name,
            "Eye": sitting.eye,
            "DateOfBirth": f"{sitting.birth_date:%d/%m/%Y}",
            "PatientID": sitting.patient_id,
        },
        "EXAMINATION": {"Date": f"{sitting.taken:%d/%m/%Y}", "Time": f"{sitting.taken:%H:%M:%S}"},
        "GENERAL DATA": {
            "Cornea Front Rh": horizontal_mm,
            "Cornea Front Rv": vertical_mm,
            "Pachy Min": sitting.thinnest_um,
            "Pachy Min X": thinnest_at_mm.real,
            "Pachy Min Y": thinnest_at_mm.imag,
            "QS Error": sitting.quality_error,
            **({"K Max (Front)": DIOPTRE_MM / np.nanmin(front_mm)} if csv else {}),
        },
        "PUPIL": {"Pupil Dia": 3.5},
    }
    kinds = {
        "CUR": ("Curvature Matrix (Sagittal)", 2, {"FRONT": front_mm, "BACK": back_mm}),
        "ELE": ("Elevation Matrix", 0, {"FRONT": front_sag_mm * 1000, "BACK": back_sag_mm * 1000}),
        "PAC": ("Pachymetry Matrix", 0, {"": thickness_um}),
    }
    stem = f"{sitting.last_name}_{sitting.first_name}_{sitting.eye}_{sitting.taken:%d%m%Y_%H%M%S}"
    if csv:
        return {f"{stem}_{k}.CSV": _as_csv(maps, n, trailer) for k, (_, n, maps) in kinds.items()}
    return {f"{stem}.{kind}": _as_keys(*parts, trailer) for kind, parts in kinds.items()}


def medmont_export(*sittings: Sitting) -> bytes:
    axis_mm, parts = np.linspace(-6, 6, 50), []
    for number, sitting in enumerate(sittings):
        axial_mm = np.nan_to_num(sitting.front.grid_maps(axis_mm)[0])
        parts.append(f"""
<Patient><ID>{number}</ID><LegacyID>{escape(sitting.patient_id)}</LegacyID>
  <LastName>{escape(sitting.last_name)}</LastName><FirstName>{escape(sitting.first_name)}</FirstName>
  <BirthDate>{sitting.birth_date:%m/%d/%Y}</BirthDate></Patient>
<E300PatientTest><PatientID>{number}</PatientID>
  <EntryDate>{sitting.taken:%m/%d/%Y %H:%M:%S}</EntryDate>
  <EyeType>{"Right" if sitting.eye == "OD" else "Left"}</EyeType>
  <Data><MovementScore>{0.95 - 0.3 * sitting.quality_error:.2f}</MovementScore>
    <AxialCurvature><Cols>50</Cols><Rows>50</Rows><MissingDataValue>0</MissingDataValue>
      <WorldCoords><Low><X>-6</X><Y>-6</Y></Low><High><X>6</X><Y>6</Y></High></WorldCoords>
      <Data>
{chr(10).join(" ".join(f"{value:.6e}" for value in row) for row in axial_mm)}
</Data></AxialCurvature></Data></E300PatientTest>""")
    return f"<MedmontStudioExportFile>{''.join(parts)}</MedmontStudioExportFile>\n".encode()


_SYSTEM: dict[str, dict[str, object]] = {"SYSTEM": {"Name": "Pentacam", "SerialNo": "simulated"}}


def _as_csv(maps: dict[str, Floats], digits: int, trailer: dict[str, dict[str, object]]) -> bytes:
    lines = []
    for label, values in maps.items():
        lines.append(";".join([label, *_cells(AXIS_MM, 3, "")]))
        for y_mm, row in zip(AXIS_MM[::-1], values[::-1], strict=True):
            lines.append(";".join([f"{y_mm:.3f}", *_cells(row, digits, "")]))
    lines += _section_lines(_SYSTEM | trailer, ";")
    return "\r\n".join([*lines, ""]).replace(".", ",").encode("cp1252")


def _as_keys(
    title: str, digits: int, maps: dict[str, Floats], trailer: dict[str, dict[str, object]]
) -> bytes:
    matrices: dict[str, dict[str, object]] = {
        f"{title} {label}".strip(): {
            f"Matrix {number}": " ".join(_cells(row, digits, "-1"))
            for number, row in enumerate(values)
        }
        for label, values in maps.items()
    }
    lines = _section_lines(_SYSTEM | matrices | trailer, "=")
    return "\r\n".join([*lines, "[CHECKSUM]", "CRC32="]).encode("cp1252") + b"\x81\x00\xff\x9d"


def _section_lines(sections: dict[str, dict[str, object]], separator: str) -> list[str]:
    lines = []
    for title, entries in sections.items():
        lines.append(f"[{title}]")
        for name, value in entries.items():
            lines.append(
                f"{name}{separator}{f'{value:.2f}' if isinstance(value, float) else value}"
            )
    return lines


def _cells(values: Floats, digits: int, missing: str) -> list[str]:
    return [missing if value != value else f"{value:.{digits}f}" for value in values.tolist()]
