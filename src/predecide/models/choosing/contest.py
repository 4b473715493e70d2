"""Families of two parameters, ranked by their greatest likelihood. That is the order of AIC."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Any, NamedTuple

import numpy as np

from predecide.core.arrays import Array, Mask, any_of, floats
from predecide.data.rows import Rows
from predecide.data.summaries.summary import Moments
from predecide.data.summaries.thinning import pooling_of
from predecide.models.registry import family_named
from predecide.numerics.digamma import digamma_error
from predecide.numerics.special import exp_remainder, log_gamma_kernel
from predecide.present import words

HEAD_START = 2.0  # in log likelihood, of the first entrant
FEWEST_ROWS = 3  # of a group that votes
NEAREST_ZERO = 2.5  # a normal mean must lie this many sd above 0, if the values are positive


def model_named(name: str) -> Any:
    return family_named(name)()


class Pick(NamedTuple):
    """Families, the best first, and why."""

    names: Sequence[str]
    reason: str


@dataclass(frozen=True, eq=False)
class Entrant:
    name: str
    rows: Rows
    censored: bool

    @cached_property
    def _model(self) -> Any:
        """Uncensored, a gamma fit needs only what a lognormal one does."""
        return model_named("LogNormal" if self.name == "Gamma" and not self.censored else self.name)

    @cached_property
    def summary(self) -> Any:
        return self._model.summarise(self.rows).pooled(pooling_of(self.rows))

    @cached_property
    def usable(self) -> Mask:
        return ~any_of(self._model.problems(self.summary).values())

    def score(self, voting: Mask) -> float:
        summary = self.summary.blanked(voting)
        if self.name == "NegativeBinomial":
            from predecide.models.families.negative_binomial import greatest_log_likelihood

            each = greatest_log_likelihood(summary)
        elif self.name == "Gamma" and not self.censored:
            each = _gamma_log_likelihood(self.rows, summary)
        else:
            each = self._model.max_likelihood(summary).log_likelihood
        return float(np.nan_to_num(np.sum(each, where=voting), nan=-np.inf))


def _gamma_log_likelihood(rows: Rows, logs: Moments) -> Array:
    """At the likeliest shape, which depends only on the log of the mean less the mean of the logs."""
    into = pooling_of(rows)
    gaps = np.log(rows["values"]) - into.spread(logs.mean, slice(None))
    terms = rows.get("counts", 1) * exp_remainder(gaps)
    skew = np.log1p(into.totals(lambda block: [terms[block]])[0] / logs.n)
    shape = (3 - skew + np.sqrt((skew - 3) ** 2 + 24 * skew)) / (12 * skew)
    for _ in range(4):  # the equation is nearly a proportion, so each step gains a digit
        shape = shape * -digamma_error(shape) / skew
    return floats(logs.n * (log_gamma_kernel(shape, shape) - shape * skew - logs.mean))


def contest(names: Sequence[str], rows: Rows, *, censored: bool) -> Pick:
    """Rank these families on positive values. The first is the usual choice, and another must clearly beat it."""
    entrants = [each for name in names if (each := Entrant(name, rows, censored)).usable.any()]
    if not entrants:
        return Pick(names[:1], "no family could be judged")
    voting = reduce(np.logical_and, (each.usable for each in entrants)) & (entrants[0].summary.n >= FEWEST_ROWS)
    if not voting.any():
        return Pick([each.name for each in entrants], "there are too few values to tell the families apart")
    barred = ""
    if len(entrants) > 1 and entrants[0].name == "Normal" and not censored:
        summary = entrants[0].summary
        if (
            np.sum(voting & (summary.mean < NEAREST_ZERO * np.sqrt(summary.scatter / (summary.n - 1))))
            > voting.sum() / 2
        ):
            entrants, barred = entrants[1:], "Normal would predict values below 0, and "
    scores = {each.name: each.score(voting) for each in entrants}
    usual = entrants[0].name
    ranked = sorted(scores, key=lambda name: -scores[name] - HEAD_START * (name == usual))
    lead = scores[ranked[0]] - max((scores[name] for name in ranked[1:]), default=-np.inf)
    if lead <= HEAD_START and ranked[0] == usual:
        return Pick(ranked, f"{barred}no other family fits clearly better")
    return Pick(ranked, f"{barred}it fits best" + f", by {words.number(lead)} in log likelihood" * (len(ranked) > 1))
