"""The reducers that scikit-learn lacks. Like its t-SNE, the two mappings place no new row."""

from math import ceil, log2, sqrt
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import minimize
from scipy.spatial.distance import pdist, squareform
from scipy.stats import kurtosis
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectorMixin
from sklearn.metrics import mutual_info_score
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from paci.exam import Floats, Mask


class _Mapping(BaseEstimator):
    embedding_: Floats

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        self.embedding_ = self._embed(validate_data(self, X, dtype=float, ensure_min_samples=2))
        return self

    def fit_transform(self, X: ArrayLike, y: object = None) -> Floats:
        return self.fit(X).embedding_

    def _embed(self, X: Floats) -> Floats:
        raise NotImplementedError


class Sammon(_Mapping):
    """Sammon's mapping (1969): minimises Σ (D - d)² / D over Σ D, by L-BFGS from the PCA layout."""

    def __init__(self, n_components: int = 2, max_iter: int = 100) -> None:
        self.n_components, self.max_iter = n_components, max_iter

    def _embed(self, X: Floats) -> Floats:
        wanted = pdist(X)
        unit = wanted.mean() or 1.0  # so that the optimiser's tolerances suit any data
        wanted /= unit
        weights = np.divide(1, wanted * wanted.sum(), out=np.zeros_like(wanted), where=wanted > 0)

        def stress(flat: Floats) -> tuple[float, Floats]:
            layout = flat.reshape(len(X), -1)
            found = pdist(layout)
            excess = found - wanted
            pull = squareform(weights * excess / np.maximum(found, 1e-12))
            gradient = 2 * (pull.sum(axis=1, keepdims=True) * layout - pull @ layout)
            return weights @ excess**2, gradient.ravel()

        left, spread, _ = np.linalg.svd((X - X.mean(axis=0)) / unit, full_matrices=False)
        start = (left * spread)[:, : self.n_components]
        start = np.pad(start, ((0, 0), (0, self.n_components - start.shape[1])))
        options = {"maxiter": self.max_iter, "gtol": 1e-9}
        best = minimize(stress, start.ravel(), jac=True, method="L-BFGS-B", options=options)
        self.stress_, self.n_iter_ = float(best.fun), max(1, best.nit)
        return np.asarray(best.x.reshape(start.shape) * unit)


class XOM(_Mapping):
    """The exploratory observation machine (Wismüller 2009), which fills the unit cube.

    Each step draws a uniform sample, finds the nearest image, and pulls towards the sample the
    images of that row's neighbours. The neighbourhood's width shrinks from the data's own spread to
    `sigma`, and the learning rate to a hundredth, both exponentially.
    """

    def __init__(
        self,
        n_components: int = 2,
        sigma: float = 1.0,
        learning_rate: float = 0.5,
        n_steps: int = 5000,
        random_state: int | None = None,
    ) -> None:
        self.n_components, self.sigma, self.learning_rate = n_components, sigma, learning_rate
        self.n_steps, self.random_state = n_steps, random_state

    def _embed(self, X: Floats) -> Floats:
        rng = check_random_state(self.random_state)
        squares = squareform(pdist(X, "sqeuclidean"))
        images = rng.uniform(size=(self.n_components, len(X)))
        samples = rng.uniform(size=(self.n_steps, self.n_components, 1))
        sigmas = np.geomspace(max(sqrt(squares.mean()), self.sigma), self.sigma, self.n_steps)
        rates = np.geomspace(self.learning_rate, self.learning_rate / 100, self.n_steps)
        for sample, sigma, rate in zip(samples, sigmas, rates, strict=True):
            towards = sample - images
            best = np.einsum("ij,ij->j", towards, towards).argmin()
            images += rate * np.exp(squares[best] / (-2 * sigma**2)) * towards
        return np.asarray(images.T)


class MutualInformationSelector(SelectorMixin, BaseEstimator):
    """Keeps the features that tell most about the class, by histograms with the paper's bins."""

    def __init__(self, n_components: int = 2) -> None:
        self.n_components = n_components

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        table, y = validate_data(self, X, y, dtype=float)
        classes = np.unique(y, return_inverse=True)[1]
        self.scores_ = np.array([mutual_info_score(classes, _binned(x)) for x in table.T])
        return self

    def _get_support_mask(self) -> Mask:
        check_is_fitted(self)
        return np.argsort(-self.scores_, kind="stable").argsort() < self.n_components

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags


def _binned(values: Floats) -> np.ndarray:
    edges = np.linspace(values.min(), values.max(), histogram_bins(values) + 1)
    return np.digitize(values, edges[1:-1])


def histogram_bins(values: Floats) -> int:
    """log₂N + 1 + log₂(1 + κ√(N/6)), for the plain kurtosis κ."""
    if not np.ptp(values):
        return 1
    plain = kurtosis(values - values.mean(), fisher=False)
    return ceil(log2(len(values)) + 1 + log2(1 + plain * sqrt(len(values) / 6)))
