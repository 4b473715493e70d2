"""`predecide inspect`."""

from typing import Any

import click

import predecide as pre
from predecide.cli.output import output_options, show
from predecide.cli.reading import data_from, reading_options


@click.command("inspect")
@click.argument("file")
@reading_options
@output_options
def command(**options: Any) -> None:
    """How was my file read?

    Lists the columns with their kinds, blanks and non-detects, and suggests a command.

    \b
    Example:
      predecide inspect examples/export.csv --missing -
    """
    show(pre.inspect(data_from(options)), options)
