"""A fitted model, as plain arrays: it is stored as JSON, and scoring needs no scikit-learn."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from paci.exam import Floats


def shepard_weights(squares: Floats, power: float) -> Floats:
    """Distance to the minus `power`. Points at distance 0 take all."""
    nearest = squares.min(axis=1, keepdims=True)
    closeness = np.divide(nearest, squares, out=np.ones_like(squares), where=squares > 0)
    return np.asarray(closeness ** (power / 2))


def grbf_weights(squares: Floats, rho: float) -> Floats:
    """A Gaussian of width `rho`, relative to the nearest point's so that none underflows."""
    return np.asarray(np.exp((squares.min(axis=1, keepdims=True) - squares) / (2 * rho**2)))


WEIGHTS: dict[str, Callable[[Floats, float], Floats]] = {
    "shepard": shepard_weights,
    "grbf": grbf_weights,
}


def extend(rows: Floats, points: Floats, images: Floats, extension: str, width: float) -> Floats:
    """Places new rows among the images of known points. `width` is the power, or rho."""
    from scipy.spatial.distance import cdist

    weights = WEIGHTS[extension](cdist(rows, points, "sqeuclidean"), width)
    return np.asarray(weights @ images / weights.sum(axis=1, keepdims=True))


@dataclass(frozen=True, eq=False)
class Model:
    """With no `extension`, `images` is a matrix that projects. With one, it has a row a point."""

    centre: Floats
    spread: Floats
    images: Floats
    points: Floats | None
    extension: str | None
    width: float | None
    weights: Floats
    intercept: float
    cost: float
    neighbourhood: float | None  # t-SNE's perplexity, or XOM's sigma

    def place(self, features: Floats) -> Floats:
        """In the reduced space."""
        rows = standardised(features, self.centre, self.spread)
        if self.extension and self.width and self.points is not None:
            return extend(rows, self.points, self.images, self.extension, self.width)
        return rows @ self.images

    def score(self, places: Floats) -> Floats:
        """The training rows of the two classes average 0 and 1. It is no probability."""
        return places @ self.weights + self.intercept

    def as_json(self) -> dict[str, Any]:
        return {name: np.asarray(value).tolist() for name, value in vars(self).items()}

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        arrays: dict[str, Any] = {
            name: np.array(x, dtype=float) for name, x in stored.items() if type(x) is list
        }
        return cls(**stored | arrays)


def standardised(features: Floats, centre: Floats, spread: Floats) -> Floats:
    """A missing value stands at the training rows' mean."""
    return np.asarray(np.nan_to_num((features - centre) / spread))
