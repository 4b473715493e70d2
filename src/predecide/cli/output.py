"""Printing a result in the format asked for."""

import json
from collections.abc import Mapping
from typing import Any

import click

import predecide as pre
from predecide.cli.options import option_group
from predecide.present.export import as_json

output_options = option_group(
    click.option("--format", type=click.Choice(["text", "json"]), default="text", show_default=True),
)


def show(result: "pre.Result", options: Mapping[str, Any], fit: "pre.Fit | None" = None) -> None:
    """Print a result. JSON also says what it rests on."""
    if options["format"] == "text":
        click.echo(str(result))
        return
    about = {"model": fit.model_name, "n": fit.n, "missing": fit.missing} if fit else {}
    basis = {"version": pre.__version__, **about, "warnings": result.basis.warnings}
    click.echo(json.dumps(result.to_dict() | as_json(basis), allow_nan=False))
