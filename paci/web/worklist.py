"""Whom to see."""

import io
from dataclasses import replace
from typing import Annotated, Literal
from urllib.parse import urlencode

from fastapi import APIRouter, Depends, Response

from paci.archive import queries
from paci.archive.audit import record_view
from paci.output import write_csv
from paci.web.paging import PageNumber, Paging
from paci.web.site import SignedIn

router = APIRouter()

_TABS = {  # the label, and the actions under it
    "all": ("All", [*queries.TO_DO, "recall"]),
    "flags": ("New flags", ["review"]),
    "rescan": ("To rescan", ["rescan"]),
    "retake": ("To retake or check", ["retake", "check eye", "check series"]),
    "confirmed": ("Confirmed", ["confirmed"]),
    "overdue": ("Overdue", ["recall"]),
}
_MOST_FOUND = 1000
_MOST_SEARCH_CHARACTERS = 100


class _Choice:
    """What the address asks for. `q` is the sealed search."""

    def __init__(
        self,
        caller: SignedIn,
        tab: Literal["all", "flags", "rescan", "retake", "confirmed", "overdue"] = "all",
        q: str = "",
        children: bool = False,
    ) -> None:
        self.tab, self.children = tab, children
        self.words = caller.site.sealer.unseal("search", q) or ""
        self._parts = {"tab": tab, "q": q, "children": int(children)}
        self.child_under = caller.archive.settings.follow_up.child_under
        self.found = []
        if self.words:
            with caller.archive.read() as connection:
                self.found = queries.find_patients(connection, self.words)
        self.is_too_wide = len(self.found) > _MOST_FOUND
        self.in_any_tab = queries.WorklistFilter(
            patient_ids=[x["patient_id"] for x in self.found[:_MOST_FOUND]] if self.words else None,
            under_age=self.child_under if children else None,
        )
        self.wanted = replace(self.in_any_tab, actions=_TABS[tab][1])

    def query(self, **changes: object) -> str:
        return f"?{urlencode({name: x for name, x in (self._parts | changes).items() if x})}"


Choice = Annotated[_Choice, Depends()]


@router.get("/")
def worklist(caller: SignedIn, choice: Choice, page: PageNumber = 1) -> Response:
    with caller.archive.read() as connection:
        by_action = queries.worklist_counts(connection, choice.in_any_tab)
        tabs = {
            name: (label, sum(by_action[action] for action in actions))
            for name, (label, actions) in _TABS.items()
        }
        paging = Paging(page, tabs[choice.tab][1])
        rows = queries.worklist(connection, choice.wanted, paging.rows)
        names = queries.patient_names(connection, [row["patient_id"] for row in rows])
        has_scans = queries.has_scans(connection)
    content = {"rows": rows, "names": names, "tabs": tabs, "paging": paging}
    return caller.page("worklist.html", 200, choice=choice, has_scans=has_scans, **content)


@router.post("/search")
def search(caller: SignedIn) -> Response:
    words = caller["words"].strip()[:_MOST_SEARCH_CHARACTERS]
    return caller.go_to(f"/?q={caller.site.sealer.seal('search', words)}" if words else "/")


@router.get("/worklist.csv")
def download(caller: SignedIn, choice: Choice) -> Response:
    with caller.archive.read() as connection:
        rows = queries.worklist(connection, choice.wanted)
        names = queries.patient_names(connection)
    record_view(caller.archive, caller.name, "worklist as CSV")
    text = io.StringIO()
    named = ([*row.values(), names.get(row["patient_id"])] for row in rows)
    write_csv([*queries.WORKLIST_COLUMNS, "name"], named, text)
    attached = {"content-disposition": 'attachment; filename="worklist.csv"'}
    # The mark tells a spreadsheet that names are UTF-8.
    return Response(text.getvalue().encode("utf-8-sig"), 200, attached, "text/csv")
