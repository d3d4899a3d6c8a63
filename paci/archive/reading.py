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
from paci.folders import why_no_export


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


def read_file(found: Found) -> Reading:
    return examine(fetch(found))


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
        content = formats.load(path)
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


def examine(fetched: Reading | Fetched) -> Reading:
    """It touches no disk, so it runs on any machine."""
    if isinstance(fetched, Reading):
        return fetched
    found, content = fetched
    exams, reason = measure_content(content)
    original = packing.sha256(content), packing.compress(content)
    return Reading(found, "rejected" if reason else "read", reason, *original, exams)


def measure_content(content: bytes) -> tuple[list[Measured], str | None]:
    """The exams in a file's bytes, or why there are none."""
    try:
        return [
            Measured(
                exam.part,
                {k: storable(v) for k, v in exam.labels.items()},
                packing.results_row(exam) | {"device": storable(exam.device)},
            )
            for exam in formats.parse(content)
        ], None
    except UnreadableFile as error:
        return [], storable(str(error))
