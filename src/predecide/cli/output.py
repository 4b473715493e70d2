"""Printing a result in the format asked for, and saving its picture and report."""

import json
import os
import secrets
import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import click

import predecide as pre
from predecide.cli.options import option_group, refuse_unused
from predecide.core.arrays import ignore_float_errors
from predecide.core.errors import InputError, listed
from predecide.present.export import as_json, with_reasons

ENDINGS = {"plot": (".png", ".svg", ".pdf"), "report": (".html", ".htm")}


def _checked_target(ctx: click.Context, option: click.Parameter, path: Path | None) -> Path | None:
    """Refuse a bad name before the work starts."""
    endings = ENDINGS[str(option.name)]
    if path is not None and path.suffix.lower() not in endings:
        raise click.BadParameter(f"its name must end in one of {listed(endings)}.")
    if path is not None and not path.parent.is_dir():
        raise click.BadParameter(f'there is no folder "{path.parent}".')
    return path


_TARGET: dict[str, Any] = {"type": click.Path(dir_okay=False, path_type=Path), "callback": _checked_target}
output_options = option_group(
    click.option("--format", type=click.Choice(["text", "json", "csv"]), default="text", show_default=True),
    click.option("--plot", help="Save a picture as PNG, SVG or PDF.", **_TARGET),
    click.option("--report", help="Save a report as one HTML page that works offline.", **_TARGET),
    click.option("--title", help="A heading for the report and the saved picture."),
)


@ignore_float_errors
def show(result: "pre.Result", options: Mapping[str, Any], fit: "pre.Fit | None" = None) -> None:
    """Save what was asked for, then print the result."""
    context = click.get_current_context()
    inputs = [Path(value) for value in context.params.values() if isinstance(value, str) and os.path.isfile(value)]
    title = options["title"]
    if not (options["plot"] or options["report"]):
        refuse_unused({"title": title}, "without --report or --plot")
    if options["plot"]:
        from predecide.present.plotting import as_image

        _save(options["plot"], as_image(result.chart(), options["plot"].suffix[1:].lower(), heading=title), inputs)
    if options["report"]:
        page = result.to_html(title=title, command=shlex.join(context.meta["words"]))
        _save(options["report"], page.encode(), inputs)

    answer, asides = _printed(result, options["format"], fit)
    context.meta["clock"].stop()
    click.echo(answer, nl=isinstance(answer, str))
    for aside in asides:
        click.echo(aside, err=True)


def _printed(result: "pre.Result", kind: str, fit: "pre.Fit | None") -> tuple[str | bytes, list[str]]:
    """What goes to standard output, and what to standard error since a table has no room for it."""
    if kind == "text":
        return str(result), []
    if kind == "json":
        about = {"model": fit.model_name, "n": fit.n, "missing": fit.missing} if fit else {}
        basis = {"version": pre.__version__, **about, "warnings": result.basis.warnings}
        return json.dumps(as_json(basis) | result.to_dict(), allow_nan=False), []
    from predecide.present.csv import as_csv
    from predecide.present.report import cautions
    from predecide.present.words import printable

    table = as_csv(with_reasons(result.columns(), result.basis))
    table = table.encode() if isinstance(table, str) else table
    return table, [printable(f"{heading}: {text}") for heading, text in cautions(result.basis)]


def _save(path: Path, content: bytes, inputs: list[Path]) -> None:
    """Write all of it or nothing, and never over an input."""
    if path.exists() and any(map(path.samefile, inputs)):
        raise InputError(f'"{path}" is an input file. Save under another name.')
    draft = path.with_name(f".predecide-{secrets.token_hex(8)}")  # beside it, to get the folder's own permissions
    try:
        draft.write_bytes(content)
        draft.replace(path)
    except OSError as error:
        raise InputError(f'Cannot save "{path}": {error.strerror}.') from None
    finally:
        draft.unlink(missing_ok=True)
