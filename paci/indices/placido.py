"""The Placido irregularity indices.

The primary indices and GLPI are from Ramos-López et al. (Optom Vis Sci 2011 and 2013), and NBI from
Castro-Luna et al. (Cont Lens Anterior Eye 2020). Their constants belong to CSO's ring geometry.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from paci.batching import in_stacks
from paci.errors import InvalidInput, TooFewRings
from paci.exam import Exam, Floats, Rings

Diagnosis = Literal["normal", "suspect", "irregular"]

DIAGNOSES: tuple[Diagnosis, ...] = ("normal", "suspect", "irregular")
MIN_RINGS, MAX_RINGS = 5, 15
PRIMARY = ("pi_1", "pi_2", "pi_3", "sl", "ar_1", "ar_2", "ar_3", "ar_4", "ar_5")
CAP = 150.0
SUSPECT_GLPI, IRREGULAR_GLPI = 30.0, 70.0

_SCALE, _OFFSET = np.transpose(
    [
        (12368.3980719706, -12.5200561911951),
        (9699.23915314471, -18.2916611541283),
        (5233.70399537826, -13.7375152045819),
        (50.0, 0.0),
        (-1961.92346976023, 444.770836424576),
        (-562.8465909984122, 279.7430721547980),
        (-486.9218093835968, 331.3137688964757),
        (-318.192614292727, 298.064078007947),
        (-288.4037960143595, 321.4180137915255),
    ]
)
# The constant, then the weights of PI_1, PI_3, AR_4 and SL.
_GLPI = (-224.8951312, 1.6878796, 1.2777558, 1.8832870, 0.1938861)
_GLPI_AS_PRINTED = (-224.90, 1.69, 1.28, 1.89, 0.19)
# Mean and standard deviation in normal eyes, then in keratoconus.
_NBI = {
    "pi_1": (25.6538713410139, 12.1105727431624, 132.207207841033, 34.6263698112283),
    "pi_2": (87.5485113669464, 19.6635282388178, 138.475934161832, 21.0444689262935),
    "pi_3": (70.6392114802194, 26.9708964596845, 108.311350609876, 41.316654070892),
    "sl": (19.7458027454223, 12.5873678485249, 105.402437527961, 45.1955185458924),
    "ar_1": (21.1157143800985, 10.3780041501672, 57.9480017544751, 27.4894751965695),
    "ar_4": (29.5369679358135, 4.98155048436771, 57.6958035578022, 17.5655675956367),
}
_COINCIDENT_MM = 1e-9  # centres closer than this differ by rounding alone


@dataclass(frozen=True, eq=False)
class PlacidoIndices:
    """The eleven indices. Primary ones lie in 0..150; `uncapped` has them without the upper limit.

    `fits` has a row for every complete ring, used or not: see `fit_rings`.
    """

    rings: int
    pi_1: float
    pi_2: float
    pi_3: float
    sl: float
    ar_1: float
    ar_2: float
    ar_3: float
    ar_4: float
    ar_5: float
    glpi: float
    nbi: float
    diagnosis: Diagnosis
    uncapped: dict[str, float]
    fits: Floats

    def as_dict(self) -> dict[str, float | str]:
        """The values by their column names, the uncapped ones as `pi_1_uncapped` and so on."""
        names = ("rings", *PRIMARY, "glpi", "nbi", "diagnosis")
        uncapped = {f"{name}_uncapped": value for name, value in self.uncapped.items()}
        return {name: getattr(self, name) for name in names} | uncapped


def placido_indices(
    mires: Exam | Rings | ArrayLike, rings: int = MAX_RINGS, *, as_printed: bool = False
) -> PlacidoIndices:
    """The indices of an exam, or of a table of x, y and ring, on at most `rings` complete rings.

    The numbers are rPACI's. `as_printed` follows its authors' text instead, where PI_3 divides by N
    rather than N - 1 and GLPI has rounded weights.
    """
    check_ring_count(rings)
    if isinstance(mires, Exam):
        mires = mires.mires()
    (fits,) = fit_rings([mires if isinstance(mires, Rings) else Rings.from_table(mires)])
    if len(fits) < MIN_RINGS:
        raise TooFewRings(
            f"only {len(fits)} complete rings, and the indices need {MIN_RINGS}: retake the scan"
        )
    return _indices(fits, rings, primary_indices(fits[:rings], as_printed), as_printed)


def indices_of_each(mires: Sequence[Rings | None], rings: int) -> list[PlacidoIndices | None]:
    """As `placido_indices`, but with None where there are too few rings."""

    def of_stack(stack: list[Floats]) -> Iterator[PlacidoIndices]:
        primary = primary_indices(np.array([fits[:rings] for fits in stack]))
        return (_indices(fits, rings, own) for fits, own in zip(stack, primary, strict=True))

    check_ring_count(rings)
    fitted = in_stacks(fit_rings, mires, lambda one: one.x_mm.shape)
    enough = [fits if fits is not None and len(fits) >= MIN_RINGS else None for fits in fitted]
    return in_stacks(of_stack, enough, lambda fits: min(rings, len(fits)))


def _indices(fits: Floats, rings: int, primary: Floats, as_printed: bool = False) -> PlacidoIndices:
    uncapped = dict(zip(PRIMARY, primary.tolist(), strict=True))
    capped = {name: min(value, CAP) for name, value in uncapped.items()}
    glpi = _glpi(capped, _GLPI_AS_PRINTED if as_printed else _GLPI)
    return PlacidoIndices(
        rings=min(rings, len(fits)),
        **capped,
        glpi=glpi,
        nbi=_nbi(capped),
        diagnosis=diagnose(glpi),
        uncapped=uncapped,
        fits=fits,
    )


def check_ring_count(rings: int) -> None:
    if not MIN_RINGS <= rings <= MAX_RINGS:
        raise InvalidInput(f"the indices take {MIN_RINGS} to {MAX_RINGS} rings, not {rings}")


def diagnose(glpi: float) -> Diagnosis:
    return "normal" if glpi < SUSPECT_GLPI else "suspect" if glpi < IRREGULAR_GLPI else "irregular"


def fit_rings(scans: Sequence[Rings]) -> list[Floats]:
    """Each scan's complete rings, as rows of a circle's centre x, y and radius, and axis ratio.

    Both fits are linear least squares, from one matrix of moments:
    x² + y² + ax + by + c = 0 and ax² + bxy + cy² + dx + ey = 1.
    """
    moments = np.array([_moments(rings) for rings in scans])
    # A gap ends the run of rings, and so do points on a line or on one spot.
    good = np.isfinite(moments).all(axis=(-2, -1))
    for part in (slice(0, 5), slice(3, 6)):
        good[good] = np.linalg.det(moments[good][:, part, part]) > 0
    moments = moments[good]

    squares = moments[:, 3:, 0:1] + moments[:, 3:, 2:3]
    a, b, c = np.linalg.solve(moments[:, 3:, 3:], -squares)[..., 0].T
    xx, xy, yy = np.linalg.solve(moments[:, :5, :5], moments[:, :5, 5:])[:, :3, 0].T
    mean, spread = np.abs(xx + yy), np.hypot(xx - yy, xy)
    with np.errstate(all="ignore"):
        radius_mm = np.sqrt((a * a + b * b) / 4 - c)
        ratio = np.sqrt((mean + spread) / (mean - spread))
    fits = np.full((*good.shape, 4), np.nan)
    fits[good] = np.array([-a / 2, -b / 2, radius_mm, ratio]).T
    counts = np.logical_and.accumulate(np.isfinite(fits).all(axis=-1), axis=-1).sum(axis=-1)
    return [own[:count] for own, count in zip(fits, counts, strict=True)]


def _moments(rings: Rings) -> Floats:
    x, y = rings.x_mm, rings.y_mm
    terms = np.array([x * x, x * y, y * y, x, y, np.ones_like(x)]).swapaxes(0, 1)
    return np.asarray(np.vecdot(terms[:, :, None], terms[:, None]))


def primary_indices(fits: Floats, as_printed: bool = False) -> Floats:
    """The normalised, uncapped `PRIMARY` of ring fits (..., rings, 4), as (..., 9)."""
    count = fits.shape[-2]
    centres = fits[..., 0] + 1j * fits[..., 1]
    diameter_mm = np.abs(centres[..., None] - centres[..., None, :]).max(axis=(-2, -1))
    drift = centres - centres.mean(axis=-1, keepdims=True)
    across, along = (drift.real**2).sum(axis=-1), np.abs((drift.real * drift.imag).sum(axis=-1))
    # A vertical drift has no finite slope, and none at all has no direction: SL is 0 there.
    slope = np.where(
        across > _COINCIDENT_MM**2,
        along / np.maximum(across, _COINCIDENT_MM**2),
        np.where(diameter_mm > _COINCIDENT_MM * 10, diameter_mm / _COINCIDENT_MM, 0.0),
    )
    raw = [
        diameter_mm / count,
        np.abs(np.diff(centres)).mean(axis=-1),
        fits[..., 3].std(axis=-1, ddof=0 if as_printed else 1),
        slope,
    ]
    indices: Floats = np.concatenate([np.stack(raw, axis=-1), fits[..., :5, 2]], axis=-1)
    return np.asarray(np.maximum(indices * _SCALE + _OFFSET, 0.0))


def _glpi(index: dict[str, float], weights: tuple[float, ...]) -> float:
    terms = (1.0, index["pi_1"], index["pi_3"], index["ar_4"], index["sl"])
    probit = sum(weight * term for weight, term in zip(weights, terms, strict=True)) / 20
    return 50 * math.erfc(-probit / math.sqrt(2))


def _nbi(index: dict[str, float]) -> float:
    """100 times the exact posterior of Gaussian naive Bayes with equal priors."""

    def log_density(value: float, mean: float, sd: float) -> float:
        return -(((value - mean) / sd) ** 2) / 2 - math.log(sd)

    log_odds = sum(
        log_density(index[name], *model[2:]) - log_density(index[name], *model[:2])
        for name, model in _NBI.items()
    )
    return 100 * math.exp(-np.logaddexp(0.0, -log_odds))
