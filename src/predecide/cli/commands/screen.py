"""`predecide screen`."""

from collections.abc import Mapping
from typing import Any

import click

import predecide as pre
from predecide.cli.diagnosis import RATE, error_cost_options, error_costs
from predecide.cli.options import PLAUSIBLE, chosen, flag_name, refuse_options
from predecide.cli.output import output_options, show
from predecide.core.errors import InputError

ONE_TEST = ("sensitivity", "specificity")
TWO_TESTS = ("names", "cost", "cost_together", "cost_in_sequence", "screened_with_both")
TABLE: dict[str, Any] = {"type": float, "nargs": 4, "metavar": "++ +- -+ --"}
EACH: dict[str, Any] = {"type": PLAUSIBLE, "nargs": 2}


@click.command("screen")
@click.option("--sensitivity", type=RATE, help="One test: the share of cases who test positive.")
@click.option("--specificity", type=RATE, help="One test: the share of the others who test negative.")
@click.option("--prevalence", type=RATE, help="The share who are cases. With an unverified sample, its prior.")
@click.option("--positives", type=int, multiple=True, help="Positives in an unverified sample. Once for each test.")
@click.option("--screened", type=int, multiple=True, help="The size of that sample. Once for each test.")
@click.option("--cases", help="Two tests: known cases, by their results on A and on B.", **TABLE)
@click.option("--controls", help="Two tests: the same for people known to be clear.", **TABLE)
@click.option("--screened-with-both", help="Two tests: the same for an unverified sample.", **TABLE)
@click.option("--names", nargs=2, metavar="A B", help="Two tests: their names.")
@click.option("--cost", metavar="A B", help="Two tests: the price of each alone.", **EACH)
@click.option("--cost-together", type=PLAUSIBLE, help="Of both at once; by default the sum.")
@click.option("--cost-in-sequence", metavar="AB BA", help="Of both in each order; by default the sum.", **EACH)
@error_cost_options
@output_options
def command(**options: Any) -> None:
    """What does a test result mean, and which of two tests pays?

    A share is a number (0.9), a range (0.8..0.9), or the counts that it was estimated from (45/50).

    \b
    Examples:
      predecide screen --sensitivity 45/50 --specificity 188/200 --prevalence 0.04
      predecide screen --sensitivity 103/122 --specificity 399/401 --positives 50 --screened 3330
      predecide screen --cases 80 10 6 4 --controls 1 4 9 86 --prevalence 0.1 --cost 1 4 \\
          --false-positive-cost 300 --false-negative-cost 400
    """
    two = options["cases"] or options["controls"]
    show(_two_tests(options) if two else _one_test(options), options)


def _one_test(options: Mapping[str, Any]) -> "pre.Result":
    unused = (*TWO_TESTS, "false_positive_cost", "false_negative_cost")
    refuse_options(options, unused, "without --cases and --controls")
    if any(options[name] is None for name in ONE_TEST):
        raise InputError("Give --sensitivity and --specificity for one test, or --cases and --controls for two.")
    sample = {name: values[0] for name, values in _samples(options, 1).items()}
    return pre.screening(options["sensitivity"], options["specificity"], options["prevalence"], **sample)


def _two_tests(options: Mapping[str, Any]) -> "pre.Result":
    refuse_options(options, ONE_TEST, "with --cases and --controls")
    if not (options["cases"] and options["controls"]):
        raise InputError("Two tests need both --cases and --controls.")
    settings = chosen(options, ("cases", "controls", "prevalence", *TWO_TESTS))
    for name in settings.keys() & {"cases", "controls", "screened_with_both"}:
        settings[name] = [settings[name][:2], settings[name][2:]]
    return pre.two_tests(**settings, **_samples(options, 2), loss=pre.losses.Constant(**error_costs(options)))


def _samples(options: Mapping[str, Any], tests: int) -> dict[str, Any]:
    samples = chosen(options, ("positives", "screened"))
    for name, values in samples.items():
        if len(values) != tests:
            raise InputError(f"Give {flag_name(name)} {'once' if tests == 1 else 'twice: once for each test'}.")
    return samples
