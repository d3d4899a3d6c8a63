"""Long sequences, a part at a time."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from itertools import islice
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")
STACK = 20  # enough to share the cost of NumPy's calls, and few enough to stay in the cache


def chunks(items: Iterable[T], size: int) -> Iterator[list[T]]:
    remaining = iter(items)
    while chunk := list(islice(remaining, size)):
        yield chunk


def in_stacks(
    work: Callable[[list[T]], Iterable[R]],
    items: Sequence[T | None],
    shape: Callable[[T], Hashable],
) -> list[R | None]:
    """A result for each item but None, in order, from work on several of one shape at once."""
    alike: dict[Hashable, dict[int, T]] = defaultdict(dict)
    for place, item in enumerate(items):
        if item is not None:
            alike[shape(item)][place] = item
    results: dict[int, R] = {}
    for group in alike.values():
        for places in chunks(group, STACK):
            results.update(zip(places, work([group[place] for place in places]), strict=True))
    return [results.get(place) for place in range(len(items))]
