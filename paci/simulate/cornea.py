"""A model cornea, and the CSO export that a topographer would make of it.

The cornea is a biconic with an optional cone: a smooth, bell-shaped bulge of limited reach. The
topographer centres on the point that faces it squarely, and sees each ring where the surface has
that ring's slope.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from paci.exam import DIOPTRE_MM, Floats, directions

_RINGS = 24
_RING_ANGLES = np.arcsin(np.linspace(0.026, 0.6, _RINGS))
_REACH_MM = np.linspace(0, 5.8, 59)[:, None]
_STEP_MM = 1e-4


@dataclass(frozen=True)
class Cornea:
    flat_d: float = 43.0
    steep_d: float = 44.0
    steep_axis_deg: float = 90.0
    asphericity: float = -0.25
    cone_um: float = 0.0
    cone_at_mm: complex = 0.3 - 1.1j
    cone_reach_mm: float = 3.6
    tilt: complex = 0j  # fixation error, in radians along x and y

    def sag_mm(self, at_mm: np.ndarray) -> Floats:
        """Depth at points x + iy."""
        turned = at_mm * np.exp(-1j * np.radians(self.steep_axis_deg))
        steep, flat = self.steep_d / DIOPTRE_MM, self.flat_d / DIOPTRE_MM
        bend = steep * turned.real**2 + flat * turned.imag**2
        square = (steep * turned.real) ** 2 + (flat * turned.imag) ** 2
        biconic = bend / (1 + np.sqrt(np.maximum(1 - (1 + self.asphericity) * square, 0.01)))
        bell = np.maximum(1 - np.abs((at_mm - self.cone_at_mm) / self.cone_reach_mm) ** 2, 0) ** 4
        return np.asarray(biconic - self.cone_um / 1000 * bell + (at_mm * np.conj(self.tilt)).real)

    def on_another_day(self, rng: np.random.Generator) -> Self:
        """With the small errors of focus and fixation, and changes of shape, of a new sitting."""
        focus = 1 + rng.normal(0, 0.002)
        return replace(
            self,
            flat_d=self.flat_d * focus,
            steep_d=self.steep_d * focus,
            cone_um=self.cone_um * (1 + rng.normal(0, 0.01)),
            tilt=complex(*rng.normal(0, 0.003, 2)),
        )

    def mires(self, points: int = 256) -> tuple[Floats, Floats]:
        """The radius and the sag of every point of every ring, about the vertex."""
        vertex = self._vertex_mm()
        cos, sin = directions(points)
        outward = cos + 1j * sin
        slopes, wanted = self._slope(vertex + _REACH_MM * outward, outward), np.tan(_RING_ANGLES)
        radius_mm = np.transpose(
            [np.interp(wanted, meridian, _REACH_MM[:, 0], right=np.nan) for meridian in slopes.T]
        )
        return radius_mm, self.sag_mm(vertex + radius_mm * outward) - self.sag_mm(np.array(vertex))

    def grid_maps(self, axis_mm: Floats) -> tuple[Floats, Floats]:
        """Axial radii and sags on a square grid about the vertex, indexed [y, x], out to 4.8 mm."""
        vertex, at_mm = self._vertex_mm(), axis_mm + 1j * axis_mm[:, None]
        at_mm[np.abs(at_mm) < 1e-9] = 0.01  # the vertex has no meridian of its own
        radius_mm = np.where(np.abs(at_mm) < 4.8, np.abs(at_mm), np.nan)
        slope = self._slope(vertex + at_mm, at_mm / np.abs(at_mm))
        sag_mm = self.sag_mm(vertex + at_mm) - self.sag_mm(np.array(vertex))
        return radius_mm * np.hypot(1, slope) / slope, sag_mm + 0 * radius_mm

    def _vertex_mm(self) -> complex:
        vertex = 0j
        for _ in range(40):
            vertex -= 4 * complex(self._slope(vertex, 1), self._slope(vertex, 1j))
        return vertex

    def _slope(self, at_mm: complex | np.ndarray, along: complex | np.ndarray) -> Floats:
        step_mm = np.asarray(along) * _STEP_MM
        return (self.sag_mm(at_mm + step_mm) - self.sag_mm(at_mm - step_mm)) / (2 * _STEP_MM)


def cso_export(
    cornea: Cornea, *, right_eye: bool = True, lid_mm: float = 3.6, points: int = 256
) -> bytes:
    """The upper lid hides all above `lid_mm`. The header's Sim-K is from rings 6 to 10."""
    radius_mm, sag_mm = cornea.mires(points)
    zone_mm = (radius_mm / np.sin(_RING_ANGLES)[:, None])[5:10].mean(axis=0)
    meridians_d = DIOPTRE_MM / zone_mm.reshape(2, -1).mean(axis=0)
    steep = int(np.argmax(meridians_d - np.roll(meridians_d, points // 4)))
    steep_deg = round(steep * 360 / points)
    seen = radius_mm * directions(points)[1] < lid_mm
    lines = [
        "Paziente :",
        "Esame :",
        f"Occhio : {right_eye}",
        "Note : simulated",
        f"K1 = {meridians_d[steep - points // 4]:.2f} D @ {(steep_deg + 90) % 180}°",
        f"K2 = {meridians_d[steep]:.2f} D @ {steep_deg}°",
        "Dato misurato : Elevazioni",
        f"N° Anelli : {_RINGS}",
        f"N° Semimeridiani : {points}",
        *(f"{value:.15g}" for value in np.where(seen, [radius_mm, -sag_mm], -1).ravel().tolist()),
    ]
    return ("\r\n".join(lines).replace(".", ",") + "\r\n").encode()
