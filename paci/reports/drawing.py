"""What all figures share: their look, and the way out to a file or into a page."""

import base64
import io
import threading
from collections.abc import Sequence
from datetime import date, timedelta
from pathlib import Path

from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from paci.errors import InvalidInput

INK, MUTED, RULE = "#1c2733", "#566573", "#d5dce3"
BLUE, GREEN, AMBER, RED = "#1d5fa8", "#1e7a4c", "#b26a00", "#b3261e"
FONT_POINTS = 9
_FORMATS = (".png", ".svg", ".pdf")
_DOTS_AN_INCH = 200
_LEAST_MARGIN = timedelta(30)
_MOST_TICKS = 3
_MONTH_STEPS = (1, 3, 6, 12, 24, 60, 120, 1200)
_RENDERING = threading.Lock()  # Matplotlib's settings and font caches belong to the process


def tidy(axes: Axes, title: str = "") -> Axes:
    axes.spines[["top", "right"]].set_visible(False)
    axes.spines[["left", "bottom"]].set_color(RULE)
    axes.tick_params(color=RULE, labelcolor=MUTED, labelsize=FONT_POINTS)
    axes.set_title(title, loc="left", y=1, color=INK, fontsize=FONT_POINTS + 1, fontweight="bold")
    return axes


def over_dates(axes: Axes, days: Sequence[date]) -> None:
    """A few ticks on round months. Matplotlib's own choice is slow, and crowds a small figure."""
    margin = max(_LEAST_MARGIN, (max(days) - min(days)) / 20)
    first, last = min(days) - margin, max(days) + margin
    months = range(first.year * 12 + first.month, last.year * 12 + last.month)
    step = next(step for step in _MONTH_STEPS if len(months) <= _MOST_TICKS * step)
    ticks = [date(month // 12, month % 12 + 1, 1) for month in months if month % step == 0]
    labels = [f"{tick:%Y}" if step >= 12 else f"{tick:%b %Y}" for tick in ticks]
    axes.set(xticks=ticks, xticklabels=labels, xlim=(first, last))


def save(figure: Figure, path: Path) -> None:
    if path.suffix.lower() not in _FORMATS:
        raise InvalidInput(f"{path} must end in one of {', '.join(_FORMATS)}")
    path.write_bytes(render(figure, path.suffix[1:].lower()))


def render(figure: Figure, kind: str) -> bytes:
    content = io.BytesIO()
    with _RENDERING, rc_context({"svg.fonttype": "none"}):
        figure.savefig(content, format=kind, dpi=_DOTS_AN_INCH)
    return content.getvalue()


def data_address(figure: Figure) -> str:
    """For an `img`, so that a page holds its pictures and they need no address of their own."""
    return f"data:image/svg+xml;base64,{base64.b64encode(render(figure, 'svg')).decode()}"
