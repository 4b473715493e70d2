"""The arms that `compare` and `interim` set against each other: labels in a file, or two summaries."""

from collections.abc import Mapping
from typing import Any

import click

import predecide as pre
from predecide.cli.fitting import STATISTICS
from predecide.cli.options import NUMBER, chosen, flag_name, given, option_group, refuse_options
from predecide.core.errors import InputError, listed, unknown_name
from predecide.present import words

CONTROL_STATISTICS = {name: f"control_{name}" for name in STATISTICS}

control_summary_options = option_group(
    *(
        click.option(flag_name(option), type=NUMBER, help=f"Without a file: the control arm's --{name}.")
        for name, option in CONTROL_STATISTICS.items()
    )
)


def options_by_arm(options: Mapping[str, Any]) -> list[Mapping[str, Any]]:
    """Without a file: the options that describe the treated arm, and if there is one, those for the control."""
    refuse_options(options, ("arm", "control"), "without a file")
    control = {name: options[option] for name, option in CONTROL_STATISTICS.items()}
    wanted = chosen(options, STATISTICS)
    if not given(control) or not wanted:
        return [options]
    if given(control).keys() != wanted.keys():
        raise InputError(f"The control arm needs {listed(flag_name(CONTROL_STATISTICS[n]) for n in wanted)}, no more.")
    return [options, {**options, **control}]


def refuse_control_summary(options: Mapping[str, Any]) -> None:
    refuse_options(options, CONTROL_STATISTICS.values(), "with a file; use --arm")


def arm_labels(fit: "pre.Fit") -> dict[str, Any]:
    """The arms of a fit whose last `by` is the arm, by how they are typed."""
    labels = (key[-1] if isinstance(key, tuple) else key for key in fit.groups or ())
    return {words.label(label): label for label in labels if label is not None}


def two_arms(fit: "pre.Fit", control: str) -> tuple[Any, Any]:
    """The label of the treated arm, then that of the control."""
    if control not in (arms := arm_labels(fit)):
        raise unknown_name("arm", control, arms)
    if len(arms) != 2:
        raise InputError(f"This needs two arms, but there are: {listed(arms)}. Pick two with --where.")
    return next(label for name, label in arms.items() if name != control), arms[control]
