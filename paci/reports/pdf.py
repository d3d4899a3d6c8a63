"""The report as a PDF: a summary that always fits the first page, then each eye in full."""

import io
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any
from unicodedata import bidirectional
from xml.sax.saxutils import escape

import matplotlib
from reportlab import platypus
from reportlab.lib.pagesizes import A4
from reportlab.lib.styles import ParagraphStyle
from reportlab.lib.units import mm
from reportlab.pdfbase import pdfmetrics
from reportlab.pdfbase.ttfonts import TTFont

from paci.batching import chunks
from paci.reports.chart import EYES, NOTICE, STATUSES, Chart
from paci.reports.drawing import AMBER, GREEN, INK, MUTED, RED, RULE, render
from paci.reports.pictures import Picture
from paci.reports.trend_figures import TREND_KEY
from paci.reports.values import Table

_MARGIN, _GUTTER = 14 * mm, 8 * mm
_WIDTH, _HEIGHT = A4[0] - 2 * _MARGIN, A4[1] - 2 * _MARGIN
_COLUMN = (_WIDTH - _GUTTER) / 2
_REGULAR, _BOLD = "DejaVuSans", "DejaVuSans-Bold"
_CELL_POINTS = 7
_STATUS_COLOURS = {"progressing": RED, "possible": AMBER, "no_change": GREEN}
_FLUSH = [("VALIGN", (0, 0), (-1, -1), "TOP")] + [
    (f"{side}PADDING", (0, 0), (-1, -1), 0) for side in ("LEFT", "RIGHT")
]


def pdf_report(chart: Chart) -> bytes:
    _register_fonts()
    summary = [
        _text("Corneal progression report", colour=MUTED),
        _text(chart.patient["name"] or chart.patient["patient_id"], 15, _BOLD),
        _text(chart.particulars, 9, colour=MUTED),
        _grid([[_summary(chart, "OD"), "", _summary(chart, "OS")]], [_COLUMN, _GUTTER, _COLUMN]),
        _text(f"{TREND_KEY} {chart.method}", 7, colour=MUTED),
    ]
    story = [platypus.KeepInFrame(_WIDTH, _HEIGHT, summary, mode="shrink")]
    for side, eye in chart.eyes.items():
        story += [
            platypus.PageBreak(),
            _text(f"{EYES[side]}, in full", 12, _BOLD),
            *_pictures(eye.maps + eye.change, _WIDTH, 4),
            *_pictures(eye.trends, _WIDTH, 3),
            *_table(eye.visits_table, _WIDTH),
        ]

    def sign(canvas: Any, document: Any) -> None:
        canvas.setFont(_REGULAR, 7)
        canvas.setFillColor(MUTED)
        canvas.drawString(_MARGIN, 8 * mm, NOTICE)
        whose = f"{_printable(chart.patient['patient_id'])} · page {document.page}"
        canvas.drawRightString(_MARGIN + _WIDTH, 8 * mm, whose)

    content = io.BytesIO()
    frame = platypus.Frame(_MARGIN, _MARGIN, _WIDTH, _HEIGHT, 0, 0, 0, 0)
    template = platypus.PageTemplate(frames=[frame], onPage=sign)
    about = {"title": "Corneal progression report", "author": "paci"}
    platypus.BaseDocTemplate(content, pagesize=A4, pageTemplates=[template], **about).build(story)
    return content.getvalue()


def _summary(chart: Chart, side: str) -> list[Any]:
    heading = _text(EYES[side], 11, _BOLD)
    facts = _text(
        " · ".join(f"{name} {value}" for name, value in chart.facts(side)), 7.5, colour=MUTED
    )
    if not (eye := chart.eyes.get(side)):
        return [heading, _text("No scan of this eye.", colour=MUTED), facts]
    return [
        heading,
        _text(STATUSES[eye.status], 11, _BOLD, _STATUS_COLOURS.get(eye.status, MUTED)),
        _text(eye.verdict),
        facts,
        *_pictures(eye.maps[:1] + eye.change, _COLUMN, 2),
        *_pictures(eye.trends[:1], _COLUMN * 0.8, 1),
        *_table(eye.evidence_table, _COLUMN),
        *_table(eye.rules_table, _COLUMN),
    ]


def _text(text: str, points: float = 8.5, font: str = _REGULAR, colour: str = INK) -> Any:
    spacing = {"leading": points * 1.3, "spaceAfter": points / 2}
    style = ParagraphStyle("", fontName=font, fontSize=points, textColor=colour, **spacing)
    return platypus.Paragraph(escape(" ".join(map(_printable, text.split(" ")))), style)


def _printable(word: str) -> str:
    """A word that would come out as boxes, or backwards, says so instead."""
    known = pdfmetrics.getFont(_REGULAR).face.charToGlyph
    fits = (x.isspace() or (ord(x) in known and bidirectional(x) not in ("R", "AL")) for x in word)
    return word if all(fits) else "[see the HTML report]"


def _pictures(pictures: Sequence[Picture], width: float, across: int) -> list[Any]:
    def cell(picture: Picture) -> list[Any]:
        figure = picture.draw()
        size = width / across, width / across * figure.get_figheight() / figure.get_figwidth()
        image = platypus.Image(io.BytesIO(render(figure, "png")), *size)
        return [image, _text(picture.caption, 6.5, colour=MUTED)]

    rows = chunks(map(cell, pictures), across)
    return [_grid([row], [width / across] * len(row)) for row in rows]


def _table(table: Table, width: float) -> list[Any]:
    if not table.rows:
        return []
    # A heading may wrap between its words; the other cells share the width as they need it.
    needs = [
        6 + max(pdfmetrics.stringWidth(x, _REGULAR, _CELL_POINTS) for x in (*name.split(), *cells))
        for name, *cells in zip(table.columns, *table.rows, strict=True)
    ]
    lines = [[_text(name, _CELL_POINTS, colour=MUTED) for name in table.columns]]
    lines += [[_text(cell, _CELL_POINTS) for cell in row] for row in table.rows]
    grid = _grid(lines, [width * need / sum(needs) for need in needs])
    everywhere = (0, 0), (-1, -1)
    grid.setStyle([("LINEBELOW", *everywhere, 0.4, RULE), ("RIGHTPADDING", *everywhere, 3)])
    return [platypus.Spacer(0, 3 * mm), _text(table.title, 8, _BOLD), grid]


def _grid(rows: list[list[Any]], widths: list[float]) -> Any:
    return platypus.Table(rows, widths, style=_FLUSH, hAlign="LEFT", repeatRows=len(rows) > 1)


@cache
def _register_fonts() -> None:
    """Matplotlib's own, which cover Latin, Greek and Cyrillic names."""
    for name in (_REGULAR, _BOLD):
        pdfmetrics.registerFont(
            TTFont(name, Path(matplotlib.get_data_path(), f"fonts/ttf/{name}.ttf"))
        )
