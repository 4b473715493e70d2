"""`predecide boundaries`."""

from collections.abc import Sequence
from typing import Any

import click

import predecide as pre
from predecide.cli.options import NUMBER
from predecide.cli.output import output_options, show
from predecide.cli.trials import (
    CLAIM,
    claim_options,
    planned_model,
    planned_model_options,
    verdict_cost_options,
    verdict_loss,
)


@click.command("boundaries")
@click.option("--looks", required=True, metavar="N,N,...|FIRST..LAST", help="The size so far at each look.")
@claim_options
@click.option("--futility", type=NUMBER, help="Give up when the chance of success is below this.")
@click.option("--efficacy", type=NUMBER, help="Declare success when that chance is above this.")
@verdict_cost_options
@click.option(
    "--truth", type=NUMBER, multiple=True, help="Print instead what the rule does at this true value. Repeatable."
)
@planned_model_options
@output_options
def command(looks: str, truth: Sequence[float], **options: Any) -> None:
    """When should a one-arm study stop?

    It prints a stopping table with its type I error. Stop by the chance of success (--futility, --efficacy), or for
    the binomial model by the least expected cost (--cost, --cost-if-wrong).

    \b
    Examples:
      predecide boundaries --model binomial --looks 15,30,45,60 --above 0.3 --probability 0.95 --futility 0.05
      predecide boundaries --model binomial --looks 5..30 --above 0.4 --loss linear \\
          --cost 0.05 --cost-if-wrong above=300 --cost-if-wrong below=100
    """
    rule = {name: options[name] for name in (*CLAIM, "futility", "efficacy", "cost")}
    design = pre.boundaries(planned_model(options), _sizes(looks), loss=verdict_loss(options), **rule)
    show(design.operating(truth) if truth else design, options)


def _sizes(text: str) -> Sequence[float]:
    first, dots, last = text.partition("..")
    try:
        return range(int(first), int(last) + 1) if dots else [float(size) for size in text.split(",")]
    except ValueError:
        raise pre.InputError(
            f'--looks takes sizes such as 20,40,60, or 10..36 for a look after each unit, but it is "{text}".'
        ) from None
