"""The texture features, the extensions and the whole tuned classifier, as estimators."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin, TransformerMixin, clone
from sklearn.utils.multiclass import check_classification_targets, type_of_target
from sklearn.utils.validation import check_consistent_length, check_is_fitted, validate_data

from paci.cadx.fitting import Configuration, fit_models
from paci.cadx.model import extend
from paci.cadx.reducers import Sammon
from paci.cadx.splits import patient_numbers
from paci.cadx.texture import scaling_quantiles
from paci.exam import Floats


class ScalingIndexQuantiles(TransformerMixin, BaseEstimator):
    """Images, (n, ...) in any dimension, to their nine quantiles."""

    def __init__(self, radius: float = 1.0, grey_scale: float = 1.0) -> None:
        self.radius, self.grey_scale = radius, grey_scale

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        validate_data(self, X, allow_nd=True)
        return self

    def transform(self, X: ArrayLike) -> Floats:
        check_is_fitted(self)
        images = validate_data(self, X, allow_nd=True, reset=False)
        return np.array(
            [scaling_quantiles(x, self.radius, grey_scale=self.grey_scale) for x in images]
        )


class _Extension(TransformerMixin, BaseEstimator):
    reducer: Any

    def fit(self, X: ArrayLike, y: ArrayLike | None = None) -> Self:
        self.points_ = validate_data(self, X, dtype=float, copy=True)
        self.reducer_ = Sammon() if self.reducer is None else clone(self.reducer)
        self.embedding_ = np.asarray(self.reducer_.fit_transform(self.points_, y), dtype=float)
        return self

    def _extend(self, X: ArrayLike, extension: str, width: float) -> Floats:
        check_is_fitted(self)
        if not width > 0:
            raise ValueError(f"the power or rho must be positive, not {width}")
        rows = validate_data(self, X, dtype=float, reset=False)
        return extend(rows, self.points_, self.embedding_, extension, width)


class Shepard(_Extension):
    """Gives any reducer, by default Sammon's, a `transform`, by inverse distance to a `power`."""

    def __init__(self, reducer: Any = None, power: float = 8.0) -> None:
        self.reducer, self.power = reducer, power

    def transform(self, X: ArrayLike) -> Floats:
        return self._extend(X, "shepard", self.power)


class GRBF(_Extension):
    """The same, with weights from a Gaussian of width `rho`."""

    def __init__(self, reducer: Any = None, rho: float = 0.5) -> None:
        self.reducer, self.rho = reducer, rho

    def transform(self, X: ArrayLike) -> Floats:
        return self._extend(X, "grbf", self.rho)


class CADxClassifier(ClassifierMixin, BaseEstimator):
    """Standardises, reduces, extends and fits a linear SVR, tuned on inner splits by `groups`."""

    def __init__(
        self,
        reducer: str = "pca",
        dims: int = 2,
        extension: str | None = None,
        random_state: int = 0,
    ) -> None:
        self.reducer, self.dims = reducer, dims
        self.extension, self.random_state = extension, random_state

    def fit(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        table, y = validate_data(self, X, y, dtype=float)
        check_classification_targets(y)
        self.classes_, coded = np.unique(y, return_inverse=True)
        if type_of_target(y) != "binary" or len(self.classes_) < 2:
            found = len(self.classes_)
            raise ValueError(
                f"Only binary classification is supported, and y has {found} class(es)"
            )
        patients = np.arange(len(table)) if groups is None else patient_numbers(groups)
        check_consistent_length(table, patients)
        chosen = [Configuration(self.reducer, self.dims, self.extension)]
        (self.model_,) = fit_models(table, coded.astype(bool), patients, chosen, self.random_state)
        return self

    def decision_function(self, X: ArrayLike) -> Floats:
        check_is_fitted(self)
        rows = validate_data(self, X, dtype=float, reset=False)
        return self.model_.score(self.model_.place(rows)) - 0.5

    def predict(self, X: ArrayLike) -> np.ndarray:
        is_positive = self.decision_function(X) > 0
        return np.asarray(self.classes_[is_positive.astype(int)])

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags
