"""Exports, recognised by their content. One module a format, each with `recognises` and `parse`."""

import os
from pathlib import Path

from paci.errors import UnreadableFile
from paci.exam import Exam
from paci.formats import cso, table
from paci.formats.text import HEAD_CHARACTERS, decode

MAX_FILE_BYTES = 64_000_000
READERS = (cso, table)


def read(path: str | os.PathLike[str]) -> Exam:
    """The exam in an export file."""
    (exam,) = parse(load(Path(path)))
    return exam


def load(path: Path) -> bytes:
    """A file's bytes, unless it is over the limit."""
    with path.open("rb") as file:
        size = os.fstat(file.fileno()).st_size
        if size > MAX_FILE_BYTES:
            raise UnreadableFile(
                f"the file has {size / 1e6:,.0f} MB, over the limit of {MAX_FILE_BYTES // 10**6} MB"
            )
        return file.read(size)


def parse(content: bytes) -> list[Exam]:
    """Every exam in the content of a file."""
    text = decode(content)
    for reader in READERS:
        if reader.recognises(text[:HEAD_CHARACTERS]):
            exams: list[Exam] = reader.parse(text)
            return exams
    raise UnreadableFile(
        "not a known export: expected a CSO text export, or a table of x, y and ring index"
    )
