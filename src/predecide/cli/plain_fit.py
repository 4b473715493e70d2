"""An automatic choice of model, for the analyses that take only Normal, Binomial and Poisson."""

from collections.abc import Mapping
from typing import Any

import predecide as pre
from predecide.cli.fitting import AUTO, COLUMNS, fit_from
from predecide.cli.options import chosen
from predecide.core.errors import InputError

PLAIN = ("Normal", "Binomial", "Poisson")
SIMPLER = {"BetaBinomial": "binomial", "NegativeBinomial": "poisson"}


def is_automatic(options: Mapping[str, Any]) -> bool:
    return options["model"] in (None, AUTO)


def plain_fit(options: Mapping[str, Any]) -> "pre.Fit":
    """The fit to the file. In place of another pick, plain values get Normal: it suits a mean whatever their shape.

    Counts out of trials or an exposure keep their pick, and so do censored values.
    """
    from predecide.models.fit import Choice

    pick = fit_from(options, needs=None)
    if not is_automatic(options) or pick.model_name in PLAIN or chosen(options, set(COLUMNS) - {"counts"}):
        return pick
    fit = fit_from({**options, "model": "normal"})
    reason = (
        f"automatically, because this question cannot be answered under the best fit, {pick.model_name}, "
        "and the mean of many values is near normal whatever their shape"
    )
    fit.choice = Choice(reason, lambda: pick)
    return fit


def not_plain(pick: "pre.Fit", question: str) -> InputError:
    """The refusal for a pick that `plain_fit` had to keep."""
    simpler = SIMPLER.get(pick.model_name)
    way_out = (
        f"--model {simpler} gives an answer, but one that is too sure, since the rows vary more than it expects"
        if simpler
        else "Name a family that it takes with --model, if that is near enough"
    )
    return InputError(f"These data call for {pick.model_name}, under which there is no {question}. {way_out}.")
