"""Long lists, a page at a time."""

from dataclasses import dataclass
from typing import Annotated

from fastapi import Query

ROWS_A_PAGE = 50
PageNumber = Annotated[int, Query(ge=1, le=10**6)]


@dataclass(frozen=True)
class Paging:
    wanted: int
    total: int

    @property
    def pages(self) -> int:
        return max(1, -(-self.total // ROWS_A_PAGE))

    @property
    def number(self) -> int:
        """The last, if the list has shrunk."""
        return min(self.wanted, self.pages)

    @property
    def rows(self) -> range:
        return range((self.number - 1) * ROWS_A_PAGE, self.number * ROWS_A_PAGE)
