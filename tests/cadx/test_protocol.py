import gzip
import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import wilcoxon
from sklearn.metrics import roc_auc_score

from paci.cadx import Configuration, dunn_index, evaluate, fitting, protocol, splits
from paci.cadx.tables import read_labelled
from paci.errors import PaciError
from support import run


def patients(count, rows_each, features, effect, seed=0):
    """Each patient's rows are alike, as repeated scans are."""
    rng = np.random.default_rng(seed)
    groups = np.repeat(np.arange(count), rows_each)
    labels = rng.permutation(np.arange(count) % 2)[groups]
    rows = rng.normal(size=(count, features))[groups] + rng.normal(0, 0.2, (len(groups), features))
    return rows + effect * labels[:, None], labels, groups


def mean_auc(*data, reducer="none", **options):
    return evaluate(*data, [Configuration(reducer)], **options).table()[0]["auc_mean"]


def test_random_labels_give_chance_by_patient_but_not_by_row():
    by_patient, by_row = [], []
    for seed in range(10):
        rows, labels, groups = patients(30, 5, 30, effect=0, seed=seed)
        by_patient.append(mean_auc(rows, labels, groups, repeats=4))
        by_row.append(mean_auc(rows, labels, range(len(rows)), repeats=1))
    assert np.mean(by_patient) == pytest.approx(0.5, abs=0.1)
    assert np.mean(by_row) > 0.95


@pytest.mark.parametrize("reducer", fitting.REDUCERS)
def test_test_rows_change_nothing_that_is_fitted(reducer, monkeypatch):
    rows, labels, groups = patients(12, 3, 4, effect=1)
    fitted, held_out = [], []

    def spy(function, record):
        return lambda *arguments: record.append(function(*arguments)) or record[-1]

    monkeypatch.setattr(protocol, "fit_models", spy(fitting.fit_models, fitted))
    monkeypatch.setattr(protocol, "outer_split", spy(splits.outer_split, held_out))
    before = mean_auc(rows, labels, groups, reducer=reducer, repeats=1)
    rows[held_out[0][1]] *= -50
    assert mean_auc(rows, labels, groups, reducer=reducer, repeats=1) != before
    assert fitted[0][0].as_json() == fitted[1][0].as_json()


def test_an_embedding_serves_all_extensions_and_costs(monkeypatch):
    fits, embed = [], fitting.Sammon.fit
    monkeypatch.setattr(fitting.Sammon, "fit", lambda *x: fits.append(1) or embed(*x))
    both = [Configuration("sammon", 2, extension) for extension in ("shepard", "grbf")]
    evaluate(*patients(12, 3, 4, effect=1), both, repeats=1)
    assert len(fits) == fitting.INNER_SPLITS + 1


@given(st.lists(st.tuples(st.integers(0, 11), st.booleans()), max_size=60), st.integers(1, 3))
def test_splits_keep_patients_apart_with_equal_rows(rows, rows_each):
    rows += [(patient, patient % 2 == 0) for patient in range(12, 16)] * 3
    groups, labels = map(np.array, zip(*rows, strict=True))
    train, test = splits.outer_split(labels, groups, np.random.default_rng(0), rows_each)
    assert set(groups[train]).isdisjoint(groups[test])
    assert set(labels[train]) == set(labels[test]) == {False, True}
    drawn = np.bincount(groups[np.union1d(train, test)], minlength=16)
    assert drawn.tolist() == [rows_each * (n >= rows_each) for n in np.bincount(groups)]


def test_the_papers_five_patients_are_enough_and_three_are_not():
    assert mean_auc(*patients(5, 20, 3, effect=4), repeats=3) > 0.95
    with pytest.raises(PaciError, match="at least two patients"):
        mean_auc(*patients(3, 20, 3, effect=4))


def test_the_statistics():
    assert dunn_index(np.array([[0], [1], [4], [6.0]]), np.array([0, 0, 1, 1], bool)) == 1.5
    rows, labels, groups = patients(40, 1, 8, effect=0.5)
    assert fitting.auc(labels > 0, tied := rows[:, 0].round()) == pytest.approx(
        roc_auc_score(labels, tied)
    )
    chosen = [Configuration("pca", 1), Configuration("mi", 1), Configuration("none")]
    found = evaluate(rows, labels, groups, chosen, repeats=12)
    *reduced, whole = (np.round(outcome.aucs, 9) for outcome in found.outcomes)
    low, high = sorted(wilcoxon(np.round(aucs - whole, 7)).pvalue for aucs in reduced)
    holm = [min(1, 2 * low), min(1, max(2 * low, high))]
    assert sorted(row["p_vs_none"] for row in found.table()[:2]) == pytest.approx(holm)


CLEAN = "id,class,a,b,note\nP1,ill,1.5,2,x\nP2,well,2.5,,y\np2,well,3,4,z\n"


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.encode(),
        gzip.compress(CLEAN.encode()),
        f"Study 4\n\n{CLEAN}\n,,,,\n".replace(",", ";").replace(".", ",").encode("utf-16"),
        b",ID,Class,a,b,note\n0,P1,ILL,1.5,2,x\n1,P2,well,2.5,NA,y\n2,P2,Well,3,4,z",
    ],
)
def test_a_table_as_people_save_it(tmp_path, content):
    (path := tmp_path / "table.csv").write_bytes(content)
    data = read_labelled(path, "class", "id")
    assert np.array_equal(data.features, [[1.5, 2], [2.5, np.nan], [3, 4]], equal_nan=True)
    assert (data.labels.tolist(), data.groups) == ([False, True, True], ["p1", "p2", "p2"])


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("2.5", "2.5x", "row 3 has '2.5x' for a"),
        ("P2,well", ",well", "row 3 has no id"),
        ("P2,well", "P2,unsure", "choose with --positive"),
        ("class", "kind", "no header row has a column called class"),
        ("1.5,2,x\nP2,well,2.5", '"1,500",2,x\nP2,well,950', "may mark thousands"),
        (",z", ",z,9", "row 4 has more cells"),
    ],
)
def test_a_table_that_is_in_doubt(tmp_path, old, new, cause):
    (path := tmp_path / "table.csv").write_text(CLEAN.replace(old, new))
    with pytest.raises(PaciError, match=cause):
        read_labelled(path, "class", "id")


def test_a_table_hides_no_patient_and_no_row_number(tmp_path):
    (path := tmp_path / "table.csv").write_text(
        "Unnamed: 0,scan,y,a,b,c\n0,P01_OD,0,.1,.2,.3\n1,P1_OS,0,.4,.5,.6\n2,P2_OD,1,.7,.8,.9\n"
        "3,P3_OD,1,.7,.8,.9\n4,P4_OD,1,1,2,3\n5,P5_OD,1,1,2,3"
    )
    data = read_labelled(path, "y", "scan", group_pattern=r"(P\d+)_O[DS]")
    assert (data.names, data.groups) == (["a", "b", "c"], ["p1", "p1", "p2", "p2", "p4", "p5"])


def test_the_command(tmp_path):
    rows, labels, groups = patients(12, 3, 3, effect=3)
    table, figure = tmp_path / "table.csv", tmp_path / "figure.svg"
    np.savetxt(
        table, np.column_stack([groups, labels, rows]), "%g", ",", header="id,y,a,b,c", comments=""
    )
    asked = "cadx", "evaluate", table, "--label", "y", "--repeats", 2, "--format", "json"
    assert "--independent" in run(*asked, code=2).stderr
    found = json.loads(run(*asked, "--group", "id", "--dims", 2, "--plot", figure).stdout)
    assert [
        row["reducer"] for row in found
    ] == "pca sammon sammon xom xom tsne tsne mi none".split()
    assert min(row["auc_mean"] for row in found) > 0.9
    assert figure.read_text("utf-8").count("Dunn") == 5
