"""What an export says about one eye at one moment.

Lengths are in mm. The origin is the corneal vertex, seen from in front of the patient. Angles run
anticlockwise from +x, with 90° superior in both eyes. NaN marks what the device did not see.
"""

import base64
import hashlib
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from datetime import date
from functools import cache
from typing import Any, Literal, Self, cast

import numpy as np
from numpy.typing import ArrayLike, NDArray

from paci.errors import InvalidInput

Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]
Eye = Literal["OD", "OS"]

DIOPTRE_MM = 337.5  # keratometric power is this over the radius of curvature
MAX_RADIUS_MM = 50.0  # no mire lies further out; a larger value is another unit or a fault


@cache
def directions(count: int) -> tuple[Floats, Floats]:
    """Cosines and sines of `count` evenly spaced half-meridians, the first along +x."""
    angle = np.arange(count) * (2 * np.pi / count)
    return np.cos(angle), np.sin(angle)


@dataclass(frozen=True, eq=False)
class Rings:
    """Placido mires. Both arrays are (rings, points a ring), from the centre outwards."""

    x_mm: Floats
    y_mm: Floats

    @classmethod
    def from_radii(cls, radius_mm: Floats) -> Self:
        cos, sin = directions(radius_mm.shape[1])
        return cls(radius_mm * cos, radius_mm * sin)

    @classmethod
    def from_table(cls, table: ArrayLike) -> Self:
        """From rows of x, y and ring number (1, 2, ...), in any order."""
        try:
            names = {str(name).lower()[:4]: name for name in getattr(table, "columns", ())}
            if {"x", "y", "ring"} <= names.keys():  # a data frame, in any column order
                table = cast(Any, table)[[names["x"], names["y"], names["ring"]]]
            x_mm, y_mm, ring = np.asarray(table, dtype=float).T
            numbers, counts = np.unique(ring, return_counts=True)
            points = counts[0]
        except (ValueError, TypeError, IndexError):
            raise InvalidInput("expected rows of three numbers: x, y and ring") from None
        if not np.array_equal(numbers, np.arange(1, len(numbers) + 1)):
            raise InvalidInput("every row needs a ring number, and they must run 1, 2, 3 and so on")
        if (uneven := np.flatnonzero(counts != points)).size:
            raise InvalidInput(
                f"ring {uneven[0] + 1} has {counts[uneven[0]]} points and ring 1 has {points}: "
                "the table is cut off or miscounted"
            )
        if (np.abs([x_mm, y_mm]) > MAX_RADIUS_MM).any():
            raise InvalidInput(f"a point lies over {MAX_RADIUS_MM:g} mm out: x and y must be in mm")
        order = np.argsort(ring, kind="stable").reshape(-1, points)
        return cls(x_mm[order], y_mm[order])

    def complete(self) -> Self:
        """The rings, counted from the centre, up to the first that lacks a point."""
        whole = np.isfinite(self.x_mm + self.y_mm).all(axis=1)
        count = np.logical_and.accumulate(whole).sum()
        return type(self)(self.x_mm[:count], self.y_mm[:count])

    def table(self) -> Floats:
        """Rows of x, y and ring number."""
        rings, points = self.x_mm.shape
        ring = np.repeat(np.arange(1, rings + 1), points)
        return np.column_stack([self.x_mm.ravel(), self.y_mm.ravel(), ring])


@dataclass(frozen=True, eq=False)
class Surface:
    """A corneal surface as samples along evenly spaced half-meridians.

    Arrays are (rings, half-meridians). `sag_mm` is the depth behind the vertex. A device that
    measures `slope` (of the sag along the meridian) gives it; otherwise it follows from the sag.
    """

    radius_mm: Floats
    sag_mm: Floats
    sim_k_rings: slice  # where this kind of device takes its keratometry
    slope: Floats | None = None
    is_coarse: bool = False  # from rounded heights, whose noise would pass for irregularity

    @property
    def kind(self) -> Hashable:
        """Surfaces of one kind can be stacked."""
        rings = self.sim_k_rings
        return self.sag_mm.shape, rings.start, rings.stop, self.slope is None, self.is_coarse

    @classmethod
    def stack(cls, surfaces: Sequence[Self]) -> Self:
        """As one, whose arrays are (surfaces, rings, half-meridians)."""
        first = surfaces[0]
        return cls(
            np.array([surface.radius_mm for surface in surfaces]),
            np.array([surface.sag_mm for surface in surfaces]),
            first.sim_k_rings,
            None if first.slope is None else np.array([surface.slope for surface in surfaces]),
            first.is_coarse,
        )


@dataclass(frozen=True, eq=False)
class Thickness:
    """Pachymetry, sampled as a `Surface` is."""

    radius_mm: Floats
    thickness_um: Floats


@dataclass(frozen=True)
class Identity:
    """Who, which eye and when, as far as one witness (content, path or person) says."""

    patient_id: str | None = None
    eye: Eye | None = None
    visit_date: date | None = None
    birth_date: date | None = None


def fingerprint(measured: Floats | str) -> str:
    """An id that the same measured numbers have under any name, header or encoding."""
    content = measured.encode() if isinstance(measured, str) else measured.astype("<f8").tobytes()
    return base64.b32encode(hashlib.sha256(content).digest()[:10]).decode().lower()


@dataclass(frozen=True, eq=False)
class Exam:
    """One scan, as far as one file tells of it. `labels` is the file's text that identifies it.

    Where a scan comes as several files, they share an `id`, each is a `part`, and that with the
    highest `completeness` gives the results. `measurement` then fingerprints the numbers alone.
    """

    id: str
    device: str
    rings: Rings | None = None
    surface: Surface | None = None
    back: Surface | None = None
    thickness: Thickness | None = None
    labels: dict[str, str] = field(default_factory=dict)
    part: str = "whole"
    completeness: int = 0
    measurement: str | None = None
    thinnest_um: float | None = None
    thinnest_at_mm: complex | None = None
    device_k1_d: float | None = None
    device_k2_d: float | None = None
    device_kmax_d: float | None = None
    device_quality: str | None = None  # good, warning or error

    def mires(self) -> Rings:
        if self.rings is None:
            raise InvalidInput(f"a {self.device} export holds no Placido rings")
        return self.rings
