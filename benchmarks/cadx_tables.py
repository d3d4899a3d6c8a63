"""The tables of docs/cadx.md: the paper's comparison on two public data sets.

python benchmarks/cadx_tables.py FOLDER WITH corneal.csv.gz AND parkinsons.csv [--repeats 50]
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd

from paci.cadx.corneal import corneal_features
from paci.cadx.protocol import evaluate
from paci.cadx.tables import read_labelled
from paci.exam import Exam, Floats, Surface, directions
from paci.indices.results import measure

# A row is 20 even rings from the centre, of 100 angles whose last repeats the first. The data set
# gives no radii: these put its normal corneas at a normal power.
RADIUS_MM = np.tile(np.linspace(0, 4.2, 20)[1:, None], 99)
THREE_MM_RING = slice(6, 7)


def features_of(heights_mm: Floats) -> Floats:
    """As the archive would build them, once the surface stands square at its centre."""
    sag_mm = -heights_mm.reshape(20, 100)[1:, :-1]
    cos, sin = directions(RADIUS_MM.shape[1])
    terms = np.stack([RADIUS_MM**0, RADIUS_MM * cos, RADIUS_MM * sin, RADIUS_MM**2], axis=-1)
    central = np.linalg.lstsq(terms[:2].reshape(-1, 4), sag_mm[:2].ravel())[0]
    surface = Surface(RADIUS_MM, sag_mm - terms[..., :3] @ central[:3], THREE_MM_RING)
    (results,) = measure([Exam("", "", surface=surface)])
    return corneal_features(results.values, results.maps)


def main(folder: Path, repeats: int) -> None:
    surfaces = pd.read_csv(folder / "corneal.csv.gz")
    groups = surfaces.pop("group")
    features = np.array([features_of(row) for row in surfaces.to_numpy()])
    features = features[:, ~np.isnan(features).all(axis=0)]
    tasks = {}
    for name in ("keratoconus", "suspect"):
        rows = groups.str.contains(f"normal|{name}").to_numpy()
        tasks[name] = features[rows], groups[rows] != "normal", range(rows.sum())
    voices = read_labelled(folder / "parkinsons.csv", "status", "name", group_pattern=r"S\d+")
    tasks["Parkinsons"] = voices.features, voices.labels, voices.groups

    tables = [evaluate(*task, repeats=repeats, n_jobs=-1).table() for task in tasks.values()]
    print(f"{features.shape[1]} corneal features\n| Reducer | Dims | {' | '.join(tasks)} |")
    for rows in zip(*tables, strict=True):
        name = ", ".join(filter(None, (rows[0]["reducer"], rows[0]["extension"])))
        cells = (
            f"{x['auc_mean']:.3f} ± {x['auc_sd']:.3f}{' *' * ((x['p_vs_none'] or 1) < 0.05)}"
            for x in rows
        )
        print(f"| {name} | {rows[0]['dims'] or 'all'} | {' | '.join(cells)} |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--repeats", type=int, default=50)
    main(**vars(parser.parse_args()))
