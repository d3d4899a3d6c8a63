import json

import numpy as np
import pytest
from scipy.spatial.distance import cdist, pdist
from sklearn.decomposition import PCA
from sklearn.manifold import TSNE, trustworthiness
from sklearn.utils.estimator_checks import check_estimator

from paci import cadx
from paci.cadx.fitting import REDUCERS, Configuration, fit_models
from paci.cadx.model import Model
from paci.cadx.reducers import histogram_bins

RNG = np.random.default_rng(0)
SHEET = RNG.uniform(size=(120, 2))
CURVED = np.column_stack([SHEET, np.sin(3 * SHEET), SHEET.prod(axis=1)])


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize(
    "estimator",
    [
        cadx.Sammon(),
        cadx.XOM(n_steps=300),
        cadx.MutualInformationSelector(),
        cadx.Shepard(),
        cadx.GRBF(),
        cadx.Shepard(PCA(1)),
        cadx.ScalingIndexQuantiles(),
        cadx.CADxClassifier(),
    ],
    ids=repr,
)
def test_scikit_learns_checks(estimator):
    assert "passed" in {check["status"] for check in check_estimator(estimator)}


@pytest.mark.parametrize("mapping", [cadx.Sammon(), cadx.XOM(sigma=0.15, random_state=0)], ids=repr)
def test_a_mapping_unfolds_a_curved_sheet(mapping):
    assert trustworthiness(CURVED, mapping.fit_transform(CURVED)) > 0.93


def test_sammon_lowers_its_stress_and_bears_duplicates():
    def stress(layout):
        wanted, found = pdist(rows), pdist(layout)
        return ((wanted - found)[wanted > 0] ** 2 / wanted[wanted > 0]).sum() / wanted.sum()

    rows = np.vstack([CURVED, CURVED[:3]]) * 1000
    fitted = cadx.Sammon().fit(rows)
    assert fitted.stress_ == pytest.approx(stress(fitted.embedding_))
    assert fitted.stress_ < 0.8 * stress(PCA(2).fit_transform(rows))


def test_the_extensions_follow_their_formulas():
    new, reducer = CURVED[100:], TSNE(perplexity=10, max_iter=250, method="exact")
    distances = cdist(new, CURVED[:100])
    shepard, grbf = cadx.Shepard(reducer, 3), cadx.GRBF(reducer, 0.3)
    for extension, weights in ((shepard, distances**-3), (grbf, np.exp(-(distances**2) / 0.18))):
        images = extension.fit(CURVED[:100]).embedding_
        expected = weights @ images / weights.sum(axis=1, keepdims=True)
        assert extension.transform(new) == pytest.approx(expected)
        assert np.isfinite(extension.transform(new * 1e9)).all()
    assert np.array_equal(shepard.transform(CURVED[:100]), shepard.embedding_)


def test_mutual_information_finds_what_no_line_would():
    rows = np.random.default_rng(1).normal(size=(600, 4))
    selector = cadx.MutualInformationSelector(1).fit(rows, np.abs(rows[:, 2]) > 0.7)
    assert selector.get_support().tolist() == [False, False, True, False]
    # With a plain kurtosis of 1.8: 9.23 + 1 + log2(1 + 1.8 * 10) = 14.48.
    assert histogram_bins(np.linspace(0, 1, 600)) == 15


@pytest.mark.parametrize("reducer", REDUCERS)
def test_every_model_learns_and_survives_json(reducer):
    labels = SHEET[:, 0] > 0.5
    (model,) = fit_models(CURVED[:80], labels[:80], np.arange(80), [Configuration(reducer, 3)], 0)
    again = Model.from_json(json.loads(json.dumps(model.as_json(), allow_nan=False)))
    scores = again.score(again.place(CURVED[80:]))
    assert scores == pytest.approx(model.score(model.place(CURVED[80:])))
    assert ((scores > 0.5) == labels[80:]).mean() > 0.8
