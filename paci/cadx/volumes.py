"""Labelled cubes of 3-D volumes into a table of their nine texture features."""

import re
from collections.abc import Callable, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

import nibabel
import numpy as np
from scipy.ndimage import median_filter

from paci import formats
from paci.cadx.texture import PERCENTILES, scaling_quantiles
from paci.errors import InvalidInput, PaciError, UnreadableFile
from paci.exam import Floats
from paci.formats.sheets import SheetRow, read_sheets
from paci.formats.text import NUMBER

_COLUMNS = {
    "volume": ["volume", "file", "path", "image"],
    "label": ["label", "class", "diagnosis"],
    "patient": ["patient", "patient id", "subject", "specimen", "group"],
    **{axis: [axis] for axis in "xyz"},
}
_NO_TEXTURE = 0.05  # an index this low sees no neighbour at all


def read_cubes(path: Path) -> list[SheetRow]:
    cubes = read_sheets(formats.load(path), _COLUMNS, key="volume")
    if not cubes:
        raise InvalidInput("the list has a header but no rows")
    if absent := [name for name in _COLUMNS if name not in cubes[0].cells]:
        raise InvalidInput(f"the list has no column called {absent[0]}")
    return cubes


def cube_features(
    cubes: Sequence[SheetRow],
    folder: Path,
    *,
    size: int = 25,
    radius: float = 1.0,
    grey_scale: float | None = None,
    median: int = 1,
    advance: Callable[[int], None] = lambda cubes: None,
) -> list[dict[str, Any]]:
    """With no `grey_scale` it is the paper's 1, and refused if that leaves no texture to see."""
    settings = {"radius": radius, "grey_scale": 1.0 if grey_scale is None else grey_scale}
    load, rows = lru_cache(maxsize=1)(_load), {}
    # By volume, so that each is opened once.
    for number, cube in sorted(enumerate(cubes), key=lambda pair: pair[1].cells["volume"]):
        try:
            if missing := [name for name in _COLUMNS if not cube.cells.get(name)]:
                raise InvalidInput(f"the {missing[0]} is missing")
            if cube.fault:
                raise InvalidInput(cube.fault)
            centre = [_voxel(axis, cube.cells[axis]) for axis in "xyz"]
            grey = _cut(load(folder / cube.cells["volume"]), centre, size, median)
            quantiles = scaling_quantiles(grey, radius, grey_scale=settings["grey_scale"])
            if grey_scale is None and np.median(quantiles) < _NO_TEXTURE:
                step = np.nanmedian(np.abs(np.diff(grey))) or 1
                raise InvalidInput(
                    f"neighbouring voxels differ by about {step:.3g} grey levels, so at a grey "
                    f"scale of 1 each stands alone: give --grey-scale, such as {1 / step:.1g}"
                )
        except PaciError as error:
            raise InvalidInput(f"{cube.place}: {error}") from None
        rows[number] = {
            "cube": f"{cube.cells['volume']} at {' '.join(map(str, centre))}",
            **{name: cube.cells[name] for name in ("patient", "label")},
            **settings,
            **{f"q{percent}": float(x) for percent, x in zip(PERCENTILES, quantiles, strict=True)},
        }
        advance(1)
    return [rows[number] for number in sorted(rows)]


def _voxel(axis: str, text: str) -> int:
    place = float(text.replace(",", ".")) if re.fullmatch(NUMBER, text, re.ASCII) else -1.0
    if place < 0 or not place.is_integer():
        raise InvalidInput(f"{axis} is {text[:30]!r}: give whole voxels, counted from 0")
    return int(place)


def _load(path: Path) -> Any:
    """Mapped, not read, where the format allows: only the cubes are needed."""
    try:
        if path.suffix.lower() == ".npy":
            volume = np.load(path, mmap_mode="r")
        else:
            volume = nibabel.load(path, keep_file_open=True).dataobj
    except Exception as error:  # each library has errors of its own for a damaged file
        raise UnreadableFile(f"{path} is no readable NIfTI or npy volume ({error})") from None
    if len(volume.shape) > 3 and set(volume.shape[3:]) == {1}:
        volume = volume.reshape(volume.shape[:3])
    if len(volume.shape) != 3 or volume.dtype.kind not in "biuf":
        raise UnreadableFile(
            f"{path} holds {volume.shape} of {volume.dtype}, not a 3-D grey volume"
        )
    return volume


def _cut(volume: Any, centre: list[int], size: int, median: int) -> Floats:
    """With a margin for the filter, so the cube is as if the whole volume had been filtered."""
    starts, margin = [x - size // 2 for x in centre], median // 2
    if any(x < 0 or x + size > most for x, most in zip(starts, volume.shape, strict=True)):
        raise InvalidInput(f"a cube of {size} at {centre} does not fit a volume of {volume.shape}")
    try:
        block = np.array(
            volume[tuple(slice(max(x - margin, 0), x + size + margin) for x in starts)], float
        )
    except (OSError, EOFError, ValueError) as error:
        raise UnreadableFile(f"the volume is cut off or damaged ({error})") from None
    inner = tuple(slice(min(x, margin), min(x, margin) + size) for x in starts)
    return np.asarray((median_filter(block, median) if median > 1 else block)[inner])
