"""The pictures that an exam, or two, can give."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from matplotlib.figure import Figure

from paci.archive.queries import Row
from paci.exam import Exam
from paci.reports.map_figures import map_kinds, plot_difference, plot_map
from paci.reports.placido_figures import plot_mires


@dataclass(frozen=True)
class Picture:
    """Drawn only when it is shown. `description` stands in for it, for those who cannot see it."""

    draw: Callable[[], Figure]
    description: str
    caption: str = ""


def exam_pictures(exam: Exam, eye: str | None, caption: str = "") -> list[Picture]:
    """Its maps or, if it has none, its mires."""
    if exam.surface and exam.surface.is_coarse:
        caption += " (rough: from heights alone)"
    maps = [
        Picture(partial(plot_map, exam, kind, eye), f"{kind.capitalize()} map", caption)
        for kind in map_kinds(exam)
    ]
    if exam.rings and not maps:
        return [Picture(partial(plot_mires, exam.rings), "Mires", caption)]
    return maps


def change_pictures(
    earlier: Exam | None, later: Exam | None, eye: str, first: Row, second: Row
) -> list[Picture]:
    """The difference map, where two exams can give one that means something."""
    if not (earlier and later) or any(
        not x.surface or x.surface.is_coarse for x in (earlier, later)
    ):
        return []
    caption = f"{first['visit_date']} to {second['visit_date']}"
    return [Picture(partial(plot_difference, earlier, later, eye), "Axial change map", caption)]
