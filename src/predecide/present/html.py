"""A report as HTML: a fragment for notebooks, or one offline page."""

import re
from collections.abc import Sequence
from functools import cache
from importlib.metadata import version

from jinja2 import Environment, PackageLoader, StrictUndefined

from predecide.present import words
from predecide.present.charts import Chart
from predecide.present.report import Report, skipped_groups
from predecide.present.sliders import Panel
from predecide.present.tables import sheets

MOST_ROWS = 100_000
NOTEBOOK_ROWS = 20


@cache
def _templates() -> Environment:
    loader = PackageLoader("predecide.present")
    templates = Environment(loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True)
    templates.filters["printable"] = words.printable
    templates.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    return templates


def as_fragment(report: Report) -> str:
    tables = sheets(report, NOTEBOOK_ROWS, every_skip=False)
    return _templates().get_template("fragment.html").render(report=report, sheets=tables)


def as_page(
    report: Report, charts: Sequence[Chart], panel: Panel | None, *, title: str | None, command: str | None
) -> str:
    basis = report.basis
    facts = [*report.facts.items(), *basis.facts().items()]
    if skipped := skipped_groups(basis):
        facts.append(("Skipped", f"{words.counted(len(skipped), 'group')}; the table says why"))
    page = _templates().get_template("page.html")
    return page.render(
        report=report,
        answer=[*([report.headline] if report.headline else []), *report.answer],
        sheets=sheets(report, MOST_ROWS, every_skip=True),
        pictures=[
            (chart.title, _drawings(chart, place)) for place, chart in enumerate([*charts, *basis.data_charts()])
        ],
        facts=facts,
        panel=panel,
        title=(title or "").strip(),
        command=command,
        version=version("predecide"),
    )


def _drawings(chart: Chart, place: int) -> dict[str, str]:
    """One for wide screens and paper, and one for phones, where the first would shrink its text by half."""
    from predecide.present.plotting import NARROW, WIDE, as_image

    drawings = {}
    for name, width in (("wide", WIDE), ("narrow", NARROW)):
        # matplotlib escapes the text in its SVG, so that is the one thing here inserted as it is.
        svg = "<svg" + as_image(chart, "svg", width=width, salt=f"{name}{place}").decode().partition("<svg")[2]
        drawings[name] = re.sub(r"<[^>]+>\s*(?=<)|<[^>]+>", _compact, svg)
    return drawings


def _compact(tag: re.Match[str]) -> str:
    """Drop the names of groups, which pictures would share, and digits finer than a screen can show."""
    text = re.sub(r'^<g id="[^"]*"', "<g", " ".join(tag[0].split()))
    return re.sub(r"(\.\d\d)\d+", r"\1", text) if text.startswith(("<path", "<use")) and "scale(" not in text else text
