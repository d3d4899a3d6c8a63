"""What an export says about one eye at one moment.

Lengths are in mm. The origin is the corneal vertex, seen from in front of the patient. Angles run
anticlockwise from +x, with 90° superior in both eyes. NaN marks what the device did not see.
"""

import base64
import hashlib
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

    @classmethod
    def from_grid(cls, axis_mm: Floats, axial_radius_mm: Floats) -> Self:
        """From a square map of axial radii, indexed [y, x], both ascending along `axis_mm`."""
        from scipy.integrate import cumulative_trapezoid
        from scipy.interpolate import interpn

        rings_mm = np.arange(1, 51) * 0.1
        radius_mm = np.tile(rings_mm[:, None], 180)
        at = Rings.from_radii(radius_mm)
        axial_mm = interpn(
            (axis_mm, axis_mm), axial_radius_mm, (at.y_mm, at.x_mm), bounds_error=False
        )
        slope = np.tan(np.arcsin(np.where(axial_mm > radius_mm, radius_mm / axial_mm, np.nan)))
        sag_mm = cumulative_trapezoid(slope, rings_mm, axis=0, initial=0) + slope[0] * 0.1 / 2
        return cls(radius_mm, sag_mm, sim_k_rings=slice(14, 15), slope=slope)  # 3 mm across


@dataclass(frozen=True)
class Identity:
    """Who, which eye and when, as far as one witness (content, path or person) says."""

    patient_id: str | None = None
    eye: Eye | None = None
    visit_date: date | None = None
    birth_date: date | None = None


def fingerprint(measured: Floats) -> str:
    """An id that the same measured numbers have under any name, header or encoding."""
    digest = hashlib.sha256(np.ascontiguousarray(measured, "<f8").data).digest()
    return base64.b32encode(digest[:10]).decode().lower()


@dataclass(frozen=True, eq=False)
class Exam:
    """One scan. `labels` is header text that may identify it, which only settings can interpret."""

    id: str
    device: str
    rings: Rings
    surface: Surface | None = None
    labels: dict[str, str] = field(default_factory=dict)
    device_k1_d: float | None = None
    device_k2_d: float | None = None
    device_kmax_d: float | None = None
