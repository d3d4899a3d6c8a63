"""A file on disk into what the archive stores. No database here, so it runs in any process."""

import hashlib
import os
import stat
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, NamedTuple

from paci import formats
from paci.archive import packing
from paci.errors import UnreadableFile
from paci.exam import Exam
from paci.folders import why_no_export
from paci.indices.results import Results, measure


class Found(NamedTuple):
    """A file in a source's folder, as it looked when listed."""

    source_id: int
    path: str
    size_bytes: int
    mtime_ns: int

    @property
    def name(self) -> str:
        return storable(self.path)

    @property
    def tombstone(self) -> str:
        return file_tombstone(self.name, self.size_bytes, self.mtime_ns)


class Fetched(NamedTuple):
    found: Found
    content: bytes


class Measured(NamedTuple):
    part: str
    labels: dict[str, str]
    results: dict[str, Any]


@dataclass(frozen=True)
class Reading:
    """`waiting` is a passing fault, and `gone` a file that went before it could be read."""

    found: Found
    state: Literal["read", "rejected", "ignored", "waiting", "gone"]
    reason: str | None = None
    sha256: str | None = None
    compressed: bytes | None = None
    exams: list[Measured] = field(default_factory=list)


def storable(text: str) -> str:
    """Text that both databases take: names that are not Unicode, and NULs, are escaped."""
    return text.encode(errors="backslashreplace").decode().replace("\0", "\\0")


def file_tombstone(name: str, size_bytes: int, mtime_ns: int) -> str:
    return hashlib.sha256(f"{name}|{size_bytes}|{mtime_ns}".encode()).hexdigest()


def read_files(files: list[Found]) -> list[Reading]:
    return examine([fetch(found) for found in files])


def fetch(found: Found) -> Reading | Fetched:
    """The file's bytes, or why there are none."""
    path = Path(found.path)
    try:
        before = path.lstat()
        found = found._replace(size_bytes=before.st_size, mtime_ns=before.st_mtime_ns)
        if not stat.S_ISREG(before.st_mode) or os.path.realpath(path) != found.path:
            return Reading(found, "ignored", "a link or a special file, which is never followed")
        if reason := why_no_export(path.name):
            return Reading(found, "ignored", reason)
        content = formats.load(path, once=True)
        after = path.lstat()
    except (FileNotFoundError, NotADirectoryError):
        return Reading(found, "gone")
    except OSError as error:
        return Reading(found, "waiting", f"it cannot be opened: {error.strerror}")
    except UnreadableFile as error:
        return Reading(found, "rejected", str(error))
    if (after.st_size, after.st_mtime_ns) != (len(content), found.mtime_ns):
        return Reading(found, "waiting", "it is still being written")
    return Fetched(found, content)


def examine(files: list[Reading | Fetched]) -> list[Reading]:
    """It touches no disk, so it runs on any machine."""
    measured = iter(measure_contents([file.content for file in files if isinstance(file, Fetched)]))

    def reading(file: Fetched) -> Reading:
        exams, reason = next(measured)
        original = packing.sha256(file.content), packing.compress(file.content)
        return Reading(file.found, "rejected" if reason else "read", reason, *original, exams)

    return [reading(file) if isinstance(file, Fetched) else file for file in files]


def measure_contents(contents: list[bytes]) -> list[tuple[list[Measured], str | None]]:
    """The exams in each file's bytes, or why there are none."""
    parsed = [_parse(content) for content in contents]
    results = iter(measure([exam for exams, _ in parsed for exam in exams]))
    return [([_measured(x, next(results)) for x in exams], reason) for exams, reason in parsed]


def _parse(content: bytes) -> tuple[list[Exam], str | None]:
    try:
        return formats.parse(content), None
    except UnreadableFile as error:
        return [], storable(str(error))


def _measured(exam: Exam, results: Results) -> Measured:
    labels = {name: storable(text) for name, text in exam.labels.items()}
    row = packing.results_row(exam, results) | {"device": storable(exam.device)}
    return Measured(exam.part, labels, row)
