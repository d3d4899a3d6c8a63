"""Scans measured again on what they have in common, so that a lid does not pass for a change."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import nan

import numpy as np

from paci.batching import in_stacks
from paci.exam import Floats
from paci.indices.maps import Maps
from paci.indices.placido import MAX_RINGS, PRIMARY, primary_indices
from paci.indices.results import area_measures
from paci.progression.history import Scan
from paci.progression.measures import MEASURES

Values = dict[str, list[float]]  # by measure, a value for each scan
_UNCAPPED = [f"{name}_uncapped" for name in PRIMARY]


@dataclass(frozen=True, eq=False)
class Shared:
    """Every measure for each of some scans, on the area and the rings that all of them have."""

    values: Values
    coverage: float | None
    rings: int | None


def share(groups: Sequence[Sequence[Scan]]) -> list[Shared]:
    maps = [[scan.maps for scan in scans if scan.maps] or None for scans in groups]
    areas = in_stacks(_on_shared_area, maps, len)
    rings = in_stacks(_on_shared_rings, list(map(_shared_fits, groups)), np.shape)
    return list(map(_combine, groups, areas, rings))


def _on_shared_area(groups: list[list[Maps]]) -> Iterator[tuple[Values, float]]:
    maps = Maps.shared(groups)
    found = {name: values.tolist() for name, values in area_measures(maps).items()}
    for group, coverage in enumerate(maps.grid.coverage(maps[:, 0].seen).tolist()):
        yield {name: values[group] for name, values in found.items()}, coverage


def _shared_fits(scans: Sequence[Scan]) -> Floats | None:
    fitted = [scan.ring_fits for scan in scans if scan.ring_fits is not None]
    rings = min([MAX_RINGS, *map(len, fitted)])
    return np.array([fits[:rings] for fits in fitted]) if fitted else None


def _on_shared_rings(groups: list[Floats]) -> Iterator[tuple[Values, int]]:
    for indices in primary_indices(np.array(groups)).mT.tolist():
        yield dict(zip(_UNCAPPED, indices, strict=True)), groups[0].shape[1]


def _combine(
    scans: Sequence[Scan], area: tuple[Values, float] | None, rings: tuple[Values, int] | None
) -> Shared:
    """A scan with no map, or no rings, keeps its own values."""
    (on_area, coverage), (on_rings, count) = area or ({}, None), rings or ({}, None)
    mapped = [row for row, scan in enumerate(scans) if scan.maps]
    fitted = [row for row, scan in enumerate(scans) if scan.ring_fits is not None]
    values = {}
    for measure in MEASURES:
        name = measure.name
        values[name] = own = [nan if (x := scan.values.get(name)) is None else x for scan in scans]
        for rows, found in ((mapped, on_area), (fitted, on_rings)):
            for row, value in zip(rows, found.get(name, ()), strict=False):
                own[row] = value
    return Shared(values, coverage, count)
