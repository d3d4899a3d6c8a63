"""The report as one HTML file that needs nothing else. The page shares its parts and its style."""

from importlib.resources import files

from jinja2 import BaseLoader, ChoiceLoader, Environment, PackageLoader, StrictUndefined

from paci.reports.chart import EYES, NOTICE, STATUSES, Chart
from paci.reports.drawing import data_address
from paci.reports.trend_figures import TREND_KEY

STYLE = (files("paci.reports") / "templates/chart.css").read_text(encoding="utf-8")


def environment(*loaders: BaseLoader) -> Environment:
    made = Environment(
        loader=ChoiceLoader([*loaders, PackageLoader("paci.reports")]),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=lambda value: "" if value is None else value,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    made.globals.update(EYES=EYES, NOTICE=NOTICE, STATUSES=STATUSES, TREND_KEY=TREND_KEY)
    made.filters["data_address"] = data_address
    return made


def html_report(chart: Chart) -> bytes:
    return environment().get_template("report.html").render(chart=chart, style=STYLE).encode()
