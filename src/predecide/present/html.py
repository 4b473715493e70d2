"""A report as HTML: a fragment for notebooks, or one offline page."""

from collections.abc import Sequence
from functools import cache
from importlib.metadata import version

from jinja2 import Environment, PackageLoader, StrictUndefined

from predecide.present.charts import Chart
from predecide.present.report import Report
from predecide.present.sliders import Panel
from predecide.present.words import printable

MOST_ROWS = 400


@cache
def _templates() -> Environment:
    loader = PackageLoader("predecide.present")
    templates = Environment(loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True)
    templates.filters["printable"] = printable
    templates.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    return templates


def as_fragment(report: Report) -> str:
    return _templates().get_template("fragment.html").render(report=report, most_rows=20)


def as_page(
    report: Report, charts: Sequence[Chart], panel: Panel | None, *, title: str | None, command: str | None
) -> str:
    from predecide.present.plotting import as_image

    # matplotlib escapes the text in its SVG, so that is the one thing here inserted as it is.
    pictures = [(chart.title, "<svg" + as_image(chart, "svg").decode().partition("<svg")[2]) for chart in charts]
    page = _templates().get_template("page.html")
    return page.render(
        report=report,
        most_rows=MOST_ROWS,
        pictures=pictures,
        panel=panel,
        title=(title or "").strip(),
        command=command,
        version=version("predecide"),
    )
