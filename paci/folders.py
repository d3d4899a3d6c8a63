"""Listing export folders. They are only ever read, and links in them are not followed."""

import os
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from paci.errors import InvalidInput

_TEMPORARY_ENDINGS = (".tmp", ".temp", ".part", ".partial", ".crdownload", ".filepart", ".swp", "~")
_OTHER_ENDINGS = (
    *(".jpg", ".jpeg", ".png", ".bmp", ".gif", ".tif", ".tiff", ".pdf", ".doc", ".docx", ".lnk"),
    *("thumbs.db", "desktop.ini"),
)


def check_folders(folders: Iterable[Path]) -> None:
    for folder in folders:
        if not folder.is_dir():
            raise InvalidInput(f"{folder} is not a folder")


def walk(
    folder: Path, on_error: Callable[[OSError], None], skip: Path | None = None
) -> Iterator[os.DirEntry[str]]:
    """Everything under a folder but folders themselves and what hidden folders hold."""
    pending, skipped = [str(folder)], str(skip)
    while pending:
        try:
            with os.scandir(pending.pop()) as listing:
                entries = list(listing)
        except OSError as error:
            on_error(error)
            continue
        for entry in entries:
            if not entry.is_dir(follow_symlinks=False):
                yield entry
            elif not entry.name.startswith(".") and entry.path != skipped:
                pending.append(entry.path)


def why_no_export(name: str) -> str | None:
    """Why a file's name alone shows that it need not be read."""
    name = name.lower()
    if name.startswith((".", "~$")) or name.endswith(_TEMPORARY_ENDINGS):
        return "a hidden or temporary file"
    if name.endswith((".dif", ".cu_", ".el_", ".pa_", "_acd.csv")):
        return "a Pentacam file that holds nothing for paci"
    return "a picture, document or system file" if name.endswith(_OTHER_ENDINGS) else None
