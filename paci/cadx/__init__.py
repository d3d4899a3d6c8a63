"""The CADx method of Nagarajan et al. (PLoS ONE 2015), as scikit-learn estimators.

Texture features, dimension reduction on the training set alone, out-of-sample extension, and a
linear SVR that is tested by patient.
"""

from typing import TYPE_CHECKING

from paci.lazy import loader

if TYPE_CHECKING:
    from paci.cadx.estimators import GRBF, CADxClassifier, ScalingIndexQuantiles, Shepard
    from paci.cadx.fitting import Configuration
    from paci.cadx.protocol import dunn_index, evaluate
    from paci.cadx.reducers import XOM, MutualInformationSelector, Sammon
    from paci.cadx.texture import scaling_index, scaling_quantiles

__all__ = [
    "GRBF",
    "XOM",
    "CADxClassifier",
    "Configuration",
    "MutualInformationSelector",
    "Sammon",
    "ScalingIndexQuantiles",
    "Shepard",
    "dunn_index",
    "evaluate",
    "scaling_index",
    "scaling_quantiles",
]

__getattr__ = loader(
    __name__,
    {
        "estimators": "GRBF CADxClassifier ScalingIndexQuantiles Shepard",
        "fitting": "Configuration",
        "protocol": "dunn_index evaluate",
        "reducers": "XOM MutualInformationSelector Sammon",
        "texture": "scaling_index scaling_quantiles",
    },
)
