"""Splits by patient: no patient is on both sides, and each counts alike."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from paci.errors import InvalidInput
from paci.exam import Mask

Rows = NDArray[np.intp]
Split = tuple[Rows, Rows]  # to fit on, and to test on

HELD_OUT = 0.3
_DRAWS = 50


def patient_numbers(groups: ArrayLike) -> Rows:
    named = np.asarray(groups).tolist()
    if any(name is None or name != name for name in named):
        raise InvalidInput("a row has no patient")
    return np.unique([str(name) for name in named], return_inverse=True)[1]


def equal_rows(groups: Rows, count: int, rng: np.random.Generator) -> Rows:
    """`count` random rows of each patient who has that many."""
    order = np.lexsort((rng.random(len(groups)), groups))
    place = np.arange(len(groups)) - np.searchsorted(groups[order], groups[order])
    return np.sort(order[(place < count) & (np.bincount(groups)[groups[order]] >= count)])


def by_patient(
    labels: Mask, groups: Rows, rng: np.random.Generator, rows_each: int | None = None
) -> Split | None:
    """Holds out 30% of the patients of each class. None if both sides cannot have both classes."""
    for _ in range(_DRAWS):
        rows = equal_rows(groups, rows_each, rng) if rows_each else np.arange(len(groups))
        positive, negative = (np.unique(groups[rows[labels[rows] == x]]) for x in (True, False))
        both = np.intersect1d(positive, negative)  # as when only one eye is diseased
        held = [
            rng.permutation(kind)[: max(round(HELD_OUT * len(kind)), len(kind) > 1)]
            for kind in (np.setdiff1d(positive, both), np.setdiff1d(negative, both), both)
        ]
        is_held = np.isin(groups[rows], np.concatenate(held))
        split = rows[~is_held], rows[is_held]
        if all(len(np.unique(labels[side])) == 2 for side in split):
            return split
    return None


def outer_split(labels: Mask, groups: Rows, rng: np.random.Generator, rows_each: int) -> Split:
    if split := by_patient(labels, groups, rng, rows_each):
        return split
    raise InvalidInput(f"each class needs at least two patients with {rows_each} row(s) or more")


def inner_split(labels: Mask, groups: Rows, rng: np.random.Generator) -> Split | None:
    """By patient or, where a class has only one to train on, by row as in the paper."""
    return by_patient(labels, groups, rng) or by_patient(labels, np.arange(len(labels)), rng)
