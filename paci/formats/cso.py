"""CSO text exports (EyeTop, Antares, Sirius, Osiris-T).

An optional Italian header, then one number a line: the mires' radii ring by ring, and then as many
third values, which are elevations unless the header says otherwise.
"""

import re

import numpy as np

from paci.errors import UnreadableFile
from paci.exam import MAX_RADIUS_MM, Exam, Floats, Mask, Rings, Surface, fingerprint
from paci.formats.text import HEAD_CHARACTERS, NUMBER, number_lines

DEVICE = "CSO"
_GRID = {"anelli": (24, range(1, 101)), "semimeridiani": (256, range(16, 1441))}  # default, limits
_MISSING = (-1.0, -1000.0)
_MIN_RADIUS_MM = 0.01
_SIM_K_RINGS = slice(5, 10)
_PLAUSIBLE_K_D = (20.0, 120.0)

_LINE_START = r"(?<![^\r\n])"
_OPENING = re.compile(r"\s*Paziente\s*:[^\r\n]*\s*Esame", re.I)
_FIELD = re.compile(
    rf"{_LINE_START}[^\r\n]{{0,6}}?"
    r"(paziente|esame|occhio|k1|k2|dato misurato|anelli|semimeridiani)[^\S\r\n]*[:=]([^\r\n]*)",
    re.I,
)
_LABELS = ("paziente", "esame", "occhio")
_GRID_LINE = re.compile(rf"{_LINE_START}[^\r\n]{{0,6}}?(?:Anelli|Semimeridiani)\s*:", re.I)
# A note in the header can be a lone number; several in a row are the measurement.
_BODY = re.compile(rf'{_LINE_START}(?:[ \t"]*+{NUMBER}[ \t"]*+[\r\n]\s*+){{4}}')


def recognises(head: str) -> bool:
    return bool(_OPENING.match(head) or _BODY.search(head) or _GRID_LINE.search(head))


def parse(text: str) -> list[Exam]:
    header, body = _split(text)
    fields = _fields(header)
    rings, points = _grid(fields, "anelli"), _grid(fields, "semimeridiani")
    values = number_lines(body, above=header)
    expected = 2 * rings * points
    if values.size != expected:
        fault = "cut off" if values.size < expected else "miscounted"
        raise UnreadableFile(
            f"the export is {fault}: it has {values.size:,} values, and {rings} rings "
            f"of {points} points need {expected:,}"
        )
    radius_mm, third = values.reshape(2, rings, points)
    seen = ~_is_missing(radius_mm)
    if seen[-1, -1] and _ends_inside_a_number(body):
        raise UnreadableFile("the export is cut off inside its last value")
    _check_range(radius_mm, seen, (_MIN_RADIUS_MM, MAX_RADIUS_MM), "a radius")
    measured_mm = np.where(seen, radius_mm, np.nan)
    k1_d, k2_d = _power_d(fields.get("k1", "")), _power_d(fields.get("k2", ""))
    if k1_d and k2_d and k1_d > k2_d:
        k1_d, k2_d = k2_d, k1_d
    surface = _surface(measured_mm, third, fields.get("dato misurato"))
    exam = Exam(
        id=fingerprint(np.where(seen, radius_mm, -1.0)),
        device=DEVICE,
        rings=Rings.from_radii(measured_mm),
        surface=surface,
        completeness=int(surface is not None),
        labels={name: fields[name] for name in _LABELS if fields.get(name)},
        device_k1_d=k1_d,
        device_k2_d=k2_d,
    )
    return [exam]


def _split(text: str) -> tuple[str, str]:
    """The header and the numbers."""
    start = 0
    while body := _BODY.search(text, start, HEAD_CHARACTERS):
        # Numbers that the grid's size follows are still part of a note.
        last_field = text.rfind(":", 0, HEAD_CHARACTERS)
        grid = _GRID_LINE.search(text, body.start(), last_field + 1)
        if not grid:
            return text[: body.start()], text[body.start() :]
        start = grid.end()
    raise UnreadableFile("the export is cut off: no measurement follows its header")


def _fields(header: str) -> dict[str, str]:
    """A note can repeat any name. The labels stand above the note, and the rest below it."""
    found = [(name.lower(), text.strip(' \t\xa0"')) for name, text in _FIELD.findall(header)]
    return dict(found) | {name: text for name, text in reversed(found) if name in _LABELS}


def _grid(fields: dict[str, str], name: str) -> int:
    default, limits = _GRID[name]
    stated = fields.get(name, str(default))
    if not re.fullmatch(r"[0-9]{1,4}", stated) or int(stated) not in limits:
        raise UnreadableFile(
            f"the header gives {stated[:30]!r} for {name}: expected {limits[0]} to {limits[-1]}"
        )
    return int(stated)


def _power_d(text: str) -> float | None:
    number = re.match(NUMBER, text)
    power_d = float(number[0].replace(",", ".")) if number else 0.0
    return power_d if _PLAUSIBLE_K_D[0] < power_d < _PLAUSIBLE_K_D[1] else None


def _is_missing(values: Floats) -> Mask:
    return np.asarray((values == _MISSING[0]) | (values == _MISSING[1]))


def _check_range(values_mm: Floats, seen: Mask, limits_mm: tuple[float, float], what: str) -> None:
    if (wrong := seen & ~((values_mm >= limits_mm[0]) & (values_mm <= limits_mm[1]))).any():
        ring, point = np.argwhere(wrong)[0]
        raise UnreadableFile(
            f"ring {ring + 1} has {values_mm[ring, point]:g} where {what} in mm belongs"
        )


def _ends_inside_a_number(body: str) -> bool:
    """Whether the last line has no end and is shorter than all the values before it."""
    if body[-1].isspace():
        return False
    _, *earlier, last = body[-8192:].split()
    lengths = [len(value) for value in earlier if "," in value or "." in value]
    return len(last) < min(lengths, default=0)


def _surface(radius_mm: Floats, third: Floats, meaning: str | None) -> Surface | None:
    if meaning and not meaning.lower().startswith("elevazion"):
        return None
    seen = ~(np.isnan(radius_mm) | _is_missing(third))
    sag_mm = np.where(seen, -third, np.nan)
    # With no header, curvatures or powers show themselves: they are positive, unlike elevations.
    if np.count_nonzero((sag_mm > 0) & (sag_mm < radius_mm)) <= 0.9 * np.count_nonzero(seen):
        return None
    _check_range(third, seen, (-MAX_RADIUS_MM, MAX_RADIUS_MM), "an elevation")
    return Surface(radius_mm, sag_mm, _SIM_K_RINGS)
