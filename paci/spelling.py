"""Dates, eyes and ids as people write them. What could mean two things is refused."""

import re
import unicodedata
from collections.abc import Iterable
from contextlib import suppress
from datetime import date
from functools import lru_cache
from typing import TYPE_CHECKING, Literal

from paci.errors import InvalidInput

if TYPE_CHECKING:
    from paci.exam import Eye

DateOrder = Literal["day-first", "month-first"]

_MONTHS = (
    *("january", "february", "march", "april", "may", "june"),
    *("july", "august", "september", "october", "november", "december"),
)
_MONTH = "|".join([*_MONTHS, "sept", *(name[:3] for name in _MONTHS)])
_GAP = "[-_./ ]"
# For use inside other patterns, with re.IGNORECASE.
DATE = (
    rf"(?<!\d)(?:\d{{4}}{_GAP}\d\d?{_GAP}\d\d?|\d\d?{_GAP}\d\d?{_GAP}(?:\d{{4}}|\d\d)|\d{{8}}"
    rf"|\d{{4}}{_GAP}?(?:{_MONTH}){_GAP}?\d\d?"
    rf"|\d\d?(?:st|nd|rd|th|\.)?{_GAP}?(?:{_MONTH}),?{_GAP}?(?:\d{{4}}|\d\d)"
    rf"|(?:{_MONTH}){_GAP}?\d\d?(?:st|nd|rd|th)?,?{_GAP}\d{{4}})(?!\d)"
)
# "re-scan", "retake" and "L.Smith.txt" name no eye.
EYE = r"(?<![^\W\d_])(?:od|os|right|left|(?:re|le|r|l)(?!-[^\W\d_]|\.[^\W\d_]{4}))(?![^\W\d_])"
_PERIOD = re.compile(
    rf"(?:(?:{_MONTH}){_GAP}?|\d\d?{_GAP})?(?:19|20)\d\d(?:{_GAP}(?:\d\d?|{_MONTH}|q[1-4]))?", re.I
)
_YEARS = range(1900, 2100)


def parse_eye(text: str) -> "Eye":
    word = re.sub(r"[.\s]|eye$", "", text.strip().lower())
    if word in ("od", "r", "re", "right"):
        return "OD"
    if word in ("os", "l", "le", "left"):
        return "OS"
    raise InvalidInput(f"{text!r} is not an eye: write OD or OS, R or L, right or left")


def parse_patient_id(text: str) -> str:
    """Ids are text: only outer spaces and the way that accents are stored are evened out."""
    patient_id = unicodedata.normalize("NFC", text.strip())
    if not re.search(r"\w", patient_id) or not patient_id.replace("\xa0", " ").isprintable():
        raise InvalidInput(
            f"{text!r} is not a patient id: it needs a letter or digit, and no hidden ones"
        )
    return patient_id


def name_key(name: str) -> str:
    """Without case or spacing. A Pentacam turns dots into commas, so neither counts."""
    return re.sub(r"[\s.,]", "", unicodedata.normalize("NFC", name).casefold())


@lru_cache(4096)  # a path's date is read once for each layout, and again for each eye
def parse_date(text: str, order: DateOrder | None = None) -> date:
    readings = date_readings(text.strip())
    if not readings:
        raise InvalidInput(f"{text!r} is not a date: write a real day with a four-digit year")
    days = {
        day for its_order, day in readings.items() if order is None or its_order in (order, None)
    }
    if not days:
        raise InvalidInput(f"{text!r} is not a {order} date")
    if len(days) > 1:
        raise InvalidInput(f"{text!r} could be day-first or month-first: set the date order")
    return days.pop()


def evident_order(texts: Iterable[str]) -> DateOrder | None:
    """The order that a list's dates prove: some can be read only that way, and none the other."""
    proven = {next(iter(found)) for found in map(date_readings, texts) if len(found) == 1} - {None}
    if len(proven) > 1:
        raise InvalidInput("it mixes day-first and month-first dates: write them one way")
    return proven.pop() if proven else None


def reads_as_time(text: str) -> bool:
    """Whether a name is a year, a month or a day, however ambiguous."""
    if re.fullmatch(r"\d{8}", text):
        return bool(date_readings(text))
    return bool(_PERIOD.fullmatch(text) or re.fullmatch(DATE, text, re.I))


def date_readings(text: str) -> dict[DateOrder | None, date]:
    """What the text means in each order. The key None is for spellings that need no order."""
    if not re.fullmatch(DATE, text, re.I):
        return {}
    numbers = re.findall(r"\d+", text)
    spellings: dict[DateOrder | None, tuple[str, str | int, str]] = {}
    if month := re.search(_MONTH, text, re.I):
        day, year = sorted(numbers, key=len)
        spellings[None] = year, 1 + [name[:3] for name in _MONTHS].index(month[0][:3].lower()), day
    else:
        packed = len(numbers) == 1
        year, second, third = (text[:4], text[4:6], text[6:]) if packed else numbers
        spellings[None] = year, second, third
        first, second, year = (text[:2], text[2:4], text[4:]) if packed else numbers
        spellings["day-first"], spellings["month-first"] = (
            (year, second, first),
            (year, first, second),
        )
    readings = {}
    for order, parts in spellings.items():
        with suppress(ValueError):
            if int(parts[0]) in _YEARS:
                readings[order] = date(*map(int, parts))
    return readings
