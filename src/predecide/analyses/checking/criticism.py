"""Could these data have come from this model and prior? (Geisser 4.5)"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from predecide.analyses.arguments import checked_fit, left_out
from predecide.analyses.checking.wording import SURPRISING
from predecide.core.arrays import Array, floats, ignore_float_errors, unwrapped
from predecide.core.errors import InputError
from predecide.core.groups import Groups
from predecide.core.ranges import Figure, ends
from predecide.data.summaries.distinct import censoring_of
from predecide.data.summaries.summary import Events, Moments
from predecide.inference.evidence import before_data, is_conjugate, is_proper, total_tails
from predecide.inference.goodness_of_fit import misfit_p
from predecide.models.fit import Fit
from predecide.models.model import Model
from predecide.numerics.box import corners, figures_over
from predecide.present import words
from predecide.present.charts import Chart, Mark, Ranked
from predecide.present.export import NOT_EXPORTED
from predecide.present.report import Cells, Report, Table
from predecide.present.result import Result

MEANINGS = {
    "p_value": "data no more probable than these",
    "p_above": "a total at least this high",
    "p_below": "a total at least this low",
    "p_spread": "a spread at least this wide",
}


@dataclass(frozen=True, eq=False, repr=False)
class Criticism(Result):
    """How surprising the data are, by what the model and its prior expected before seeing them.

    Attributes:
        p_value: Box's check: the chance of data no more probable than those seen. Under a mixture of priors, whose
            predictive may have several humps, it is the two-sided test of the total, joined to that of the spread.
            With no proper conjugate prior it is Neyman's smooth test of the family, and the other figures are None.
        p_above: The chance of a total at least the one seen.
        p_below: The chance of a total at most the one seen.
        p_spread: For `Normal` values, the chance of a sum of squares at least the one seen. Otherwise None.
    """

    p_value: Figure
    p_above: Figure
    p_below: Figure
    p_spread: Figure
    meanings: Mapping[str, str] = field(metadata=NOT_EXPORTED)

    def _chances(self) -> dict[str, Any]:
        return {meaning: p for name, meaning in self.meanings.items() if (p := getattr(self, name)) is not None}

    def _least(self, end: int) -> Array:
        """Box's check or the two-sided one of the total, whichever is less, at one end of the ranges."""
        if self.p_above is None or self.p_below is None:
            return floats(ends(self.p_value)[end])
        value, above, below = (ends(p)[end] for p in (self.p_value, self.p_above, self.p_below))
        return floats(np.minimum(value, 2 * np.minimum(above, below)))

    def report(self) -> Report:
        if self.p_above is None and not self.basis.grouping:
            verdict = "do not suit" if self._least(0) < SURPRISING else "are in line with"
            chance = f"The chance of {self.meanings['p_value']} is {words.percent(self.p_value)}."
            return Report([f"The data {verdict} the shape of this family.", chance], basis=self.basis)
        if groups := self.basis.grouping:
            odd = np.count_nonzero(self._least(0) < SURPRISING)
            columns = {meaning: Cells(p, words.percent) for meaning, p in self._chances().items()}
            judged = words.counted(len(groups) - len(self.basis.skipped), "group")
            answer = (
                f"The data conflict with the model and its prior in {odd:,} of {judged}; "
                "chance alone does that to about one group in twenty. Beforehand, these were the chances of:"
            )
            return Report([answer], [Table(columns, groups, urgency=-self._least(0))], basis=self.basis)
        if self._least(1) < SURPRISING:
            verdict = "The data conflict with the model and its prior. Look at both before relying on the fit."
        elif self._least(0) < SURPRISING:
            verdict = "The data conflict with some of the plausible priors."
        else:
            verdict = "The data are in line with what the model and its prior expected."
        chances = self._chances()
        table = Table({"chance": Cells(list(chances.values()), words.percent)}, Groups(("of",), list(chances)))
        return Report([verdict, "Before the data were seen, these were the chances:"], [table], basis=self.basis)

    def chart(self) -> Chart:
        title, marks = "How well the prior expected the data", [Mark("surprising", x=SURPRISING)]
        if groups := self.basis.grouping:
            return Ranked(
                title,
                f"chance of {self.meanings['p_value']}",
                groups.keys,
                self.p_value,
                marks=marks,
                x_scale="percent",
            )
        low, high = np.array([ends(p) for p in self._chances().values()]).T
        return Ranked(
            title, "chance beforehand", list(self._chances()), (low + high) / 2, low, high, marks, x_scale="percent"
        )


@ignore_float_errors
def criticize(fit: Fit) -> Criticism:
    """Check the data against what a model with a proper prior expected of them.

    That is Box's check (Geisser 4.5), for uncensored `Normal`, `Exponential`, `Poisson` and `Binomial` fits, with
    groups, ranges or a mixture of priors. An improper prior expects nothing, so for any other fit the family is
    checked, by Neyman's smooth test of where each row falls in what the others predict.

    Returns:
        A `Criticism`, with the `p_value`.

    Examples:
        >>> fit = pre.Poisson(pre.Prior(mean=8, n=4)).from_summary(events=66, exposure=13.5)
        >>> round(pre.criticize(fit).p_value, 4)
        0.0457
    """
    model, summary = checked_fit(fit).model, fit._summary
    variants, is_mixture = model.variants().unordered(), len(model.alternatives) > 1
    first = variants.at(corners(variants.axes, fit.shape)).alternatives[0]
    is_censored = not model.is_counted and isinstance(summary, Events) and np.any(censoring_of(summary)["running"] > 0)
    if is_censored or not (is_conjugate(first, summary) and np.all(is_proper(first, summary))):
        return _of_the_family(fit)
    chances = partial(_chances_under_mixture if is_mixture else _chances, summary)
    p_value, p_above, p_below, *spread_or_not = figures_over(variants, chances, fit.usable)
    meanings = MEANINGS | ({"p_value": "data at least this extreme"} if is_mixture else {})
    if model.is_estimate:
        meanings |= {"p_above": "an estimate at least this high", "p_below": "an estimate at least this low"}
    return Criticism(p_value, p_above, p_below, next(iter(spread_or_not), None), meanings, basis=fit)


def _of_the_family(fit: Fit) -> Criticism:
    if not (fit.sample.batches or hasattr(fit, "arms")):
        example = "Prior.from_interval(low, high)" if fit.model.is_estimate else "a Prior worth more than no data"
        raise InputError(
            f"criticize needs the rows themselves, or a proper prior, since only that expects anything of a summary. "
            f"Give the model {example}; for Normal with an unknown sd, with data_sd and data_df."
        )
    source = left_out(fit, "criticize")
    cases = source.cases
    p_value = misfit_p(source.tails, cases.copies, cases.codes, len(cases.runs)).reshape(fit.shape)
    return Criticism(unwrapped(p_value), None, None, None, {"p_value": "ranks at least this uneven"}, basis=fit)


def _chances(summary: Moments | Events, model: Model[Any]) -> list[Array]:
    box, *spread = before_data(model, summary).box_checks(summary)
    return [box, *total_tails(model, summary), *([] if model.is_estimate else spread)]


def _chances_under_mixture(summary: Moments | Events, model: Any) -> list[Array]:
    """Each tail is that of the parts, weighted as before the data. Box's check is no such average."""
    by_part = floats([np.broadcast_arrays(*_chances(summary, part)) for part in model.parts])
    _, above, below, *spread = np.minimum(np.tensordot(model.weights, by_part, 1), 1)
    tests = [2 * np.minimum(above, below), *spread]
    return [np.minimum(1, len(tests) * np.min(tests, axis=0)), above, below, *spread]
