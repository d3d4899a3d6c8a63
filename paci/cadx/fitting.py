"""From training rows to a model, with every free parameter chosen on inner splits of them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import sqrt
from typing import Any, NamedTuple

import numpy as np
from scipy.stats import rankdata
from sklearn.decomposition import PCA
from sklearn.manifold import TSNE
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVR
from threadpoolctl import threadpool_limits

from paci.cadx.model import WEIGHTS, Model, standardised
from paci.cadx.reducers import XOM, MutualInformationSelector, Sammon
from paci.cadx.splits import Rows, inner_split
from paci.errors import InvalidInput
from paci.exam import Floats, Mask

MAPPINGS = ("sammon", "xom", "tsne")  # these need an extension to place a new row
REDUCERS = ("pca", *MAPPINGS, "mi", "none")
INNER_SPLITS = 3
# Where the inner splits cannot choose, the first is taken.
COSTS = (0.1, 0.01, 1.0)
# Sigma and rho are in units of the standardised rows' RMS distance from their mean.
NEIGHBOURHOODS = {"tsne": (30.0, 10.0, 60.0), "xom": (0.25, 0.125, 0.5)}
WIDTHS = {"shepard": (8.0, 4.0, 16.0, 2.0), "grbf": (0.2, 0.1, 0.4, 0.05)}
_TSNE_STEPS = 500


@dataclass(frozen=True)
class Configuration:
    """A mapping's `extension` is `shepard` or `grbf`. Other reducers place new rows themselves."""

    reducer: str = "pca"
    dims: int | None = 2
    extension: str | None = None

    def __post_init__(self) -> None:
        if self.reducer not in REDUCERS:
            raise InvalidInput(f"{self.reducer!r} is no reducer: choose {', '.join(REDUCERS)}")
        if self.extension not in (None, *WEIGHTS):
            raise InvalidInput(f"{self.extension!r} is no extension: choose shepard or grbf")
        if self.reducer in MAPPINGS and not self.extension:
            object.__setattr__(self, "extension", "shepard")
        if self.reducer == "none":
            object.__setattr__(self, "dims", None)
        elif not self.dims or self.dims < 1:
            raise InvalidInput("a reducer needs at least one dimension")


class _Choice(NamedTuple):
    neighbourhood: float | None
    cost: float
    width: float | None


def fit_models(
    features: Floats, labels: Mask, groups: Rows, alike: Sequence[Configuration], seed: int
) -> list[Model]:
    """A model for each of some configurations that differ only in extension.

    Each embedding is fitted once, for all the extensions and costs that are tried on it.
    """
    rng, extensions = np.random.default_rng(seed), [x.extension for x in alike]
    neighbourhoods = NEIGHBOURHOODS.get(alike[0].reducer, (None,))
    totals = {x: dict.fromkeys(_choices(neighbourhoods, x), 0.0) for x in extensions}
    for _ in range(INNER_SPLITS):
        if not (split := inner_split(labels, groups, rng)):
            break
        inside, held = split
        for neighbourhood in neighbourhoods:
            fitted = _Embedding(features[inside], labels[inside], alike[0], neighbourhood, seed)
            for extension, total in totals.items():
                places: dict[float | None, Floats] = {}
                for choice in _choices([neighbourhood], extension):
                    model = fitted.model(extension, choice)
                    if choice.width not in places:
                        places[choice.width] = model.place(features[held])
                    total[choice] += auc(labels[held], model.score(places[choice.width]))
    best = {extension: max(total, key=total.__getitem__) for extension, total in totals.items()}
    final = {
        neighbourhood: _Embedding(features, labels, alike[0], neighbourhood, seed)
        for neighbourhood in {choice.neighbourhood for choice in best.values()}
    }
    return [final[best[x].neighbourhood].model(x, best[x]) for x in extensions]


def auc(labels: Mask, scores: Floats) -> float:
    """By Mann and Whitney's U. scikit-learn's checks would take longer than the SVR's fit."""
    positives, negatives = labels.sum(), (~labels).sum()
    wins = rankdata(scores)[labels].sum() - positives * (positives + 1) / 2
    return float(wins / (positives * negatives))


def _choices(neighbourhoods: Sequence[float | None], extension: str | None) -> Iterator[_Choice]:
    widths = WIDTHS[extension] if extension else (None,)
    return (_Choice(n, cost, width) for n in neighbourhoods for cost in COSTS for width in widths)


class _Embedding:
    """Rows in their reduced space, where each axis has unit variance so that costs compare."""

    def __init__(
        self,
        features: Floats,
        labels: Mask,
        configuration: Configuration,
        neighbourhood: float | None,
        seed: int,
    ) -> None:
        known = np.where(np.isnan(features).all(axis=0), 0.0, features)
        scaler = StandardScaler().fit(known)
        self._centre, self._spread, self._labels = scaler.mean_, scaler.scale_, labels
        self._rows = rows = standardised(features, self._centre, self._spread)
        self._unit = sqrt(rows.shape[1])
        dims = min(configuration.dims or rows.shape[1], rows.shape[1])
        self._matrix, self._lines = np.empty(0), dict[float, tuple[Floats, float]]()
        if configuration.reducer in MAPPINGS:
            mapping = self._mapping(configuration.reducer, dims, neighbourhood, seed)
            # At these sizes threads only fight, and the repeats run in parallel.
            with threadpool_limits(1):
                images = mapping.fit_transform(rows)
        else:
            self._matrix = _projection(configuration.reducer, rows, labels, dims)
            images = rows @ self._matrix
        scale = np.where(images.std(axis=0) > 1e-9, images.std(axis=0), 1.0)
        self._images = (images - images.mean(axis=0)) / scale
        self._matrix = self._matrix / scale if self._matrix.size else self._matrix

    def model(self, extension: str | None, choice: _Choice) -> Model:
        if choice.cost not in self._lines:
            self._lines[choice.cost] = self._fit_svr(choice.cost)
        weights, intercept = self._lines[choice.cost]
        return Model(
            self._centre,
            self._spread,
            images=self._images if extension else self._matrix,
            points=self._rows if extension else None,
            extension=extension,
            width=choice.width and choice.width * (self._unit if extension == "grbf" else 1),
            weights=weights,
            intercept=intercept,
            cost=choice.cost,
            neighbourhood=choice.neighbourhood,
        )

    def _fit_svr(self, cost: float) -> tuple[Floats, float]:
        """Its line is stretched to put the two classes' means at 0 and 1, whatever the cost."""
        # Unweighted, the SVR would do best to answer the larger class for every row.
        balance = len(self._labels) / 2 / np.bincount(self._labels)[self._labels.astype(int)]
        weights = SVR(kernel="linear", C=cost).fit(self._images, self._labels, balance).coef_[0]
        low, high = (self._images[self._labels == x].mean(axis=0) @ weights for x in (False, True))
        stretch = 1 / (high - low) if high > low else 1.0
        return weights * stretch, float(-low * stretch)

    def _mapping(self, reducer: str, dims: int, neighbourhood: float | None, seed: int) -> Any:
        if neighbourhood is None:
            return Sammon(dims)
        if reducer == "xom":
            return XOM(dims, neighbourhood * self._unit, random_state=seed)
        return TSNE(
            dims,
            perplexity=min(neighbourhood, max(len(self._rows) - 1, 3) / 3),
            max_iter=_TSNE_STEPS,
            # scikit-learn's own rule, without its floor of 50, at which a few rows fly apart.
            learning_rate=len(self._rows) / 48,
            method="barnes_hut" if dims < 4 else "exact",
            init="pca" if dims <= len(self._rows) else "random",
            random_state=seed,
        )


def _projection(reducer: str, rows: Floats, labels: Mask, dims: int) -> Floats:
    if reducer == "pca":
        solver = "covariance_eigh" if len(rows) > rows.shape[1] else "full"
        return np.asarray(PCA(min(dims, len(rows)), svd_solver=solver).fit(rows).components_.T)
    every = np.eye(rows.shape[1])
    if reducer == "mi":
        return every[:, MutualInformationSelector(dims).fit(rows, labels).get_support()]
    return every
