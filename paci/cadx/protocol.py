"""The paper's evaluation: repeated splits by patient, and the statistics over them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from joblib import Parallel, delayed
from numpy.typing import ArrayLike
from scipy.spatial.distance import cdist, pdist
from scipy.stats import wilcoxon

from paci.cadx.fitting import MAPPINGS, REDUCERS, Configuration, auc, fit_models
from paci.cadx.model import WEIGHTS
from paci.cadx.splits import Rows, Split, outer_split, patient_numbers
from paci.errors import InvalidInput
from paci.exam import Floats, Mask

PAPER_DIMS = (2, 3, 5)
MOST_ROWS = 5000  # in one repeat: the SVR and the mappings grow with their square
MOST_FEATURES = 5000


@dataclass
class Outcome:
    """One configuration's repeats. `places` and `labels` are the first repeat's test rows."""

    configuration: Configuration
    aucs: list[float] = field(default_factory=list)
    dunn_indices: list[float] = field(default_factory=list)
    places: Floats = field(default_factory=lambda: np.empty((0, 2)))
    labels: Mask = field(default_factory=lambda: np.empty(0, bool))


@dataclass(frozen=True)
class Evaluation:
    """`rivals` are AUCs on the same splits, of scores that needed no training."""

    outcomes: list[Outcome]
    rivals: dict[str, list[float]]
    rows_each: int

    def table(self) -> list[dict[str, Any]]:
        """A row a configuration, then a row a rival.

        P-values are Wilcoxon's, paired by repeat, with Holm's correction over the whole table.
        """
        by_configuration = {found.configuration: found.aucs for found in self.outcomes}
        unreduced = by_configuration.get(Configuration("none"))
        rows, tests = [], []
        for found in self.outcomes:
            own = found.configuration
            rows.append(row := _row(vars(own), found.aucs, float(np.mean(found.dunn_indices))))
            if unreduced and own.reducer != "none":
                tests.append((row, "p_vs_none", found.aucs, unreduced))
            twin = by_configuration.get(Configuration(own.reducer, own.dims, "shepard"))
            if twin and own.extension == "grbf":
                tests.append((row, "p_vs_shepard", found.aucs, twin))
        for name, aucs in self.rivals.items():
            rows.append(row := _row({"reducer": name, "dims": None, "extension": None}, aucs, None))
            tests.append((row, "p_vs_model", aucs, self.outcomes[0].aucs))
        if tests:
            from statsmodels.stats.multitest import multipletests

            adjusted = multipletests([_wilcoxon(*test[2:]) for test in tests], method="holm")[1]
            for row in rows:
                row |= {column: None for _, column, *_ in tests}
            for (row, column, *_), p in zip(tests, adjusted, strict=True):
                row[column] = float(p)
        return rows


def configurations(
    reducer: str | None, extension: str | None, dims: int | None, features: int
) -> list[Configuration]:
    """With no reducer, the paper's whole comparison, as far as the other two leave it open."""
    if reducer:
        return [
            Configuration(
                reducer, dims or min(2, features), None if reducer == "none" else extension
            )
        ]
    found = [
        Configuration(name, size, x)
        for name in REDUCERS[:-1]
        for size in ([dims] if dims else [n for n in PAPER_DIMS if n <= features])
        for x in (([extension] if extension else WEIGHTS) if name in MAPPINGS else [None])
    ]
    return [*found, Configuration("none")]


def evaluate(
    features: ArrayLike,
    labels: ArrayLike,
    groups: ArrayLike,
    chosen: Sequence[Configuration] | None = None,
    *,
    repeats: int = 50,
    rows_each: int | None = None,
    rivals: Mapping[str, Floats] | None = None,
    seed: int = 0,
    n_jobs: int | None = None,
    advance: Callable[[int], None] = lambda fits: None,
) -> Evaluation:
    """Test configurations, by default all the paper's, on the same random splits by patient.

    `groups` names each row's patient; for independent rows, give `range(len(labels))`. Each repeat
    draws `rows_each` rows from every patient who has that many: by default, the fewest of any.
    """
    table = np.asarray(features, dtype=float)
    classes, coded = np.unique(np.asarray(labels), return_inverse=True)
    patients = patient_numbers(groups)
    if table.ndim != 2 or not len(table) == len(coded) == len(patients) or np.isinf(table).any():
        raise InvalidInput("each row needs a label, a patient, and finite features")
    if len(classes) != 2 or repeats < 1:
        raise InvalidInput("the labels must have exactly two classes, and repeats be at least 1")
    truth, rows_each = coded.astype(bool), rows_each or int(np.bincount(patients).min())
    rng = np.random.default_rng(seed)
    splits = [outer_split(truth, patients, rng, rows_each) for _ in range(repeats)]
    if sum(map(len, splits[0])) > MOST_ROWS or table.shape[1] > MOST_FEATURES:
        raise InvalidInput(
            f"a repeat may have {MOST_ROWS:,} rows and {MOST_FEATURES:,} features: "
            "take fewer rows from each patient, or a sample"
        )

    outcomes = {x: Outcome(x) for x in chosen or configurations(None, None, None, table.shape[1])}
    if (dims := max(x.dims or 0 for x in outcomes)) > min(table.shape[1], len(splits[0][0])):
        raise InvalidInput(
            f"{len(splits[0][0])} rows of {table.shape[1]} features have no {dims} dimensions"
        )
    families: dict[object, list[Configuration]] = {}
    for x in outcomes:
        families.setdefault((x.reducer, x.dims), []).append(x)
    runs = [(alike, n) for n in range(repeats) for alike in families.values()]
    tested = Parallel(n_jobs, return_as="generator")(
        delayed(_test)(table, truth, patients, splits[n], alike, seed + n) for alike, n in runs
    )
    for (alike, n), results in zip(runs, tested, strict=True):
        tested_truth = truth[splits[n][1]]
        for x, (places, scores) in zip(alike, results, strict=True):
            outcomes[x].aucs.append(auc(tested_truth, scores))
            outcomes[x].dunn_indices.append(dunn_index(places, tested_truth))
            if n == 0:
                outcomes[x].places, outcomes[x].labels = places[:, :2], tested_truth
        advance(len(alike))
    others = {
        name: [auc(truth[test], scores[test]) for _, test in splits]
        for name, scores in (rivals or {}).items()
    }
    return Evaluation(list(outcomes.values()), others, rows_each)


def dunn_index(places: Floats, labels: Mask) -> float:
    """The smallest distance between the two classes, over the largest within either."""
    diameter = max(pdist(places[side]).max(initial=0) for side in (labels, ~labels))
    return float(cdist(places[labels], places[~labels]).min() / diameter) if diameter else np.nan


def _test(
    table: Floats, truth: Mask, patients: Rows, split: Split, alike: list[Configuration], seed: int
) -> list[tuple[Floats, Floats]]:
    """The test rows' places and scores. No test row, and no test label, reaches the fit."""
    train, test = split
    models = fit_models(table[train], truth[train], patients[train], alike, seed)
    return [(places := model.place(table[test]), model.score(places)) for model in models]


def _row(what: Mapping[str, Any], aucs: list[float], dunn: float | None) -> dict[str, Any]:
    spread = float(np.std(aucs, ddof=1)) if len(aucs) > 1 else None
    return {**what, "auc_mean": float(np.mean(aucs)), "auc_sd": spread, "dunn_index": dunn}


def _wilcoxon(one: list[float], other: list[float]) -> float:
    differences = np.round(np.subtract(one, other), 12)  # rounding would break ties at random
    return float(wilcoxon(differences).pvalue) if differences.any() else 1.0
