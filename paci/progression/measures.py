"""The measures that are followed, and their noise."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import isnan, sqrt


@dataclass(frozen=True)
class Noise:
    """Standard deviations in a mild eye. Only the part within a day shrinks with more scans."""

    between_days: float
    within_day: float

    def of_mean(self, scans: float) -> float:
        return sqrt(self.between_days**2 + self.within_day**2 / scans)


@dataclass(frozen=True, eq=False)
class Measure:
    """`sign` is the way that it moves as keratoconus worsens.

    `alpha` is its one-sided chance of a false crossing at the first comparison. A `fallback`
    decides only where no other measure is known.
    """

    name: str
    label: str
    unit: str
    noise: Noise
    growth_per_d: float = 0.125
    lead: bool = False
    fallback: bool = False
    of: str = "front surface"
    sign: int = 1
    alpha: float = 0.01

    @property
    def heading(self) -> str:
        label = self.label.removeprefix("the ")
        return f"{label[0].upper()}{label[1:]}{',' * bool(self.unit)}{self.unit}"

    @property
    def decimals(self) -> int:
        return 2 if self.unit in (" D", " mm") else 0

    def noise_factor(self, severity_d: float) -> float:
        """How many times noisier than in a mild eye."""
        return 1 + self.growth_per_d * severity_d


# docs/progression.md gives the source of each figure.
MEASURES = (
    Measure("cone_index_d", "cone index", " D", Noise(0.12, 0.035), growth_per_d=0.04, lead=True),
    Measure("zonal_kmax_d", "zonal Kmax", " D", Noise(0.19, 0.15)),
    Measure("k2_d", "steep K", " D", Noise(0.19, 0.16)),
    Measure("device_k2_d", "the device's steep K", " D", Noise(0.19, 0.16)),
    Measure(
        "back_radius_3mm_mm",
        "back radius",
        " mm",
        Noise(0.03, 0.03),
        0.06,
        of="back surface",
        sign=-1,
        alpha=0.001,
    ),
    Measure(
        "thinnest_um",
        "thinnest point",
        " µm",
        Noise(4.0, 5.0),
        0.04,
        of="thickness",
        sign=-1,
        alpha=0.001,
    ),
    Measure("pi_1_uncapped", "PI_1", "", Noise(7.0, 6.0), fallback=True),
    Measure("pi_2_uncapped", "PI_2", "", Noise(7.0, 6.0), fallback=True),
    Measure("pi_3_uncapped", "PI_3", "", Noise(11.0, 9.0), fallback=True),
    Measure("ar_4_uncapped", "AR_4", "", Noise(1.5, 1.2), fallback=True),
)

NoiseByMeasure = Mapping[str, Noise]

_MILD_D = 46.0
_MILD_PI_1 = 100.0
_PI_1_PER_D = 20.0


def severity_d(values: Mapping[str, Sequence[float]], scans: slice = slice(None)) -> float:
    """How much steeper than a mild eye the eye is that gave these values."""

    def typical(name: str) -> float:
        known = [value for value in values[name][scans] if not isnan(value)]
        return sum(known) / len(known) if known else 0.0

    if steepest_d := typical("zonal_kmax_d"):
        return max(0.0, steepest_d - _MILD_D)
    # Steep K misses a cone off the centre, which PI_1 sees.
    by_rings_d = (typical("pi_1_uncapped") - _MILD_PI_1) / _PI_1_PER_D
    return max(0.0, typical("device_k2_d") - _MILD_D, by_rings_d)
