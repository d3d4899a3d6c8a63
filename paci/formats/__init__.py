"""Exports, recognised by their content. One module a format, each with `recognises` and `parse`."""

import os
import sys
from contextlib import suppress
from pathlib import Path

from paci.errors import InvalidInput, UnreadableFile
from paci.exam import Exam
from paci.formats import cso, medmont, pentacam, table
from paci.formats.text import HEAD_CHARACTERS, decode
from paci.memory import reuse_memory

MAX_FILE_BYTES = 64_000_000
READERS = (medmont, pentacam, cso, table)


def read(path: str | os.PathLike[str]) -> Exam:
    """The exam in an export file."""
    exam, *others = parse(load(Path(path)))
    if others:
        raise InvalidInput(f"the file holds {1 + len(others)} exams: use paci.analyze")
    return exam


def load(path: Path, *, once: bool = False) -> bytes:
    """A file's bytes, unless it is over the limit.

    One that is read `once` leaves the system's cache, where a back-fill would crowd out all else.
    """
    with path.open("rb") as file:
        size = os.fstat(file.fileno()).st_size
        if size > MAX_FILE_BYTES:
            raise UnreadableFile(
                f"the file has {size / 1e6:,.0f} MB, over the limit of {MAX_FILE_BYTES // 10**6} MB"
            )
        content = file.read(size)
        if once and sys.platform == "linux":
            with suppress(OSError):
                os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
        return content


def parse(content: bytes) -> list[Exam]:
    """Every exam in the content of a file."""
    reuse_memory(megabytes=2)
    checksum = content.find(b"\nCRC32=", -20)  # raw bytes that end a Pentacam file
    text = decode(content[:checksum] if checksum > 0 else content)
    for reader in READERS:
        if reader.recognises(text[:HEAD_CHARACTERS]):
            exams: list[Exam] = reader.parse(text)
            return exams
    raise UnreadableFile(
        "not a known export: expected CSO text, Pentacam, Medmont, or a table of x, y and ring"
    )
