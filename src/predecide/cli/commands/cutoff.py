"""`predecide cutoff`."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import click
import numpy as np

import predecide as pre
from predecide.cli.diagnosis import RATE, error_cost_options, error_costs
from predecide.cli.fitting import MODELS
from predecide.cli.options import refuse_unused, words_of
from predecide.cli.output import output_options, show
from predecide.cli.reading import data_from, reading_options
from predecide.cli.stakes import LOSSES, loss_from, loss_option
from predecide.core import checks
from predecide.core.choices import Direction
from predecide.core.errors import InputError, listed
from predecide.present import words

RAW = "raw"


@click.command("cutoff")
@click.argument("file")
@click.argument("column")
@click.option("--class", "status", required=True, metavar="COL", help="The column with each unit's true class.")
@click.option("--positive", required=True, metavar="VALUE", help="Which of its two values is the positive class.")
@click.option(
    "--prevalence",
    type=RATE,
    required=True,
    help="The share of positives where the cut-off will be used, which is seldom their share in the file.",
)
@error_cost_options
@loss_option("the distance from the cut-off")
@click.option("--direction", type=words_of(Direction), help="The positive side, if not as the data show.")
@click.option("--two-sided", is_flag=True, help="Positives lie on both sides: find a lower and an upper limit.")
@click.option(
    "--model",
    type=click.Choice([RAW, *MODELS], case_sensitive=False),
    default=RAW,
    show_default=True,
    help="Take the values as they are, or fit this model to each class.",
)
@reading_options
@output_options
def command(prevalence: Any, loss: str | None, direction: Direction | None, two_sided: bool, **options: Any) -> None:
    """Where should a marker be cut?

    \b
    Example:
      predecide cutoff examples/markers.csv level --class status --positive ill --prevalence 0.1 \\
          --false-positive-cost 1 --false-negative-cost 5
    """
    from predecide.analyses.stated import noted

    stakes: dict[str, Any] = {"prevalence": prevalence, "loss": loss_from(loss or LOSSES[0], **error_costs(options))}
    classes, left_out = _classes(options)
    result: pre.Result
    if two_sided:
        refuse_unused({"direction": direction}, "with --two-sided")
        result = pre.ordinary_range(*classes, **stakes)
    else:
        result = pre.cutoff(*classes, **stakes, direction=direction)
    lines = {
        "Classes": f'{"exceptional" if two_sided else "positive"} where {options["status"]} is "{options["positive"]}"'
    }
    if left_out:
        lines["Left out"] = f"{words.counted(left_out, 'row')} with no class"
    show(replace(result, basis=noted(result.basis, lines, options["column"])), options)


def _classes(options: Mapping[str, Any]) -> tuple[list[Any], int]:
    """The negative and the positive class, and the number of rows that are in neither."""
    from predecide.data.rows import Role, read_rows

    roles = {"values": Role(checks.finite, blank="keep")}
    rows, _ = read_rows({"values": options["column"]}, roles, data_from(options), options["status"])
    assert rows.groups is not None and rows.codes is not None
    labels = [str(key) for key in rows.groups.keys if key is not None]  # a blank key comes last
    if len(labels) != 2:
        raise InputError(
            f'Column "{options["status"]}" must hold two classes, but it has {len(labels)}: {listed(labels)}. '
            "Use --where to leave out the others."
        )
    rows.remarks.require_one_unit(list(rows.remarks.units.values()))
    positive = labels.index(checks.one_of("--positive", options["positive"].strip(), labels))
    classes: list[Any] = [rows["values"][rows.codes == code] for code in (1 - positive, positive)]
    if options["model"] != RAW:
        model = getattr(pre, MODELS[options["model"]])()
        classes = [model.fit(values) for values in classes]
    return classes, int(np.sum(rows.codes == 2))
