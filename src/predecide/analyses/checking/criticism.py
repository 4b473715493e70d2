"""Could these data have come from this model and prior? (Geisser 4.5)"""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from predecide.analyses.checking.left_out import checked_fit
from predecide.analyses.checking.wording import SURPRISING
from predecide.core import checks
from predecide.core.arrays import Array, floats, quietly
from predecide.core.errors import InputError
from predecide.core.groups import Groups
from predecide.core.ranges import Figure, ends
from predecide.data.summaries import Events, Moments
from predecide.distributions.continuous import BetaPrime, Gamma
from predecide.distributions.law import Law
from predecide.models.binomial import Binomial
from predecide.models.evidence import distance_from, expected_total, is_proper, normal_prior, total_tails
from predecide.models.exponential import Exponential
from predecide.models.fit import Fit
from predecide.models.model import Model
from predecide.models.normal import Normal
from predecide.models.poisson import Poisson
from predecide.numerics.box import corners, figures_over
from predecide.numerics.roots import first_whole
from predecide.present import words
from predecide.present.charts import Chart, Mark, Ranked
from predecide.present.report import Cells, Report, Table
from predecide.present.result import Result

TIE_SLACK = 1e-7  # totals whose probabilities differ by less than this share count as equally probable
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
        p_value: Box's check: the chance of data no more probable than those seen.
        p_above: The chance of a total at least the one seen.
        p_below: The chance of a total at most the one seen.
        p_spread: For `Normal`, the chance of a sum of squares at least the one seen. Otherwise None.
    """

    p_value: Figure
    p_above: Figure
    p_below: Figure
    p_spread: Figure | None

    def _chances(self) -> dict[str, Any]:
        return {meaning: p for name, meaning in MEANINGS.items() if (p := getattr(self, name)) is not None}

    def _least(self, end: int) -> Array:
        """Box's check or the two-sided one of the total, whichever is less, at one end of the ranges."""
        value, above, below = (ends(p)[end] for p in (self.p_value, self.p_above, self.p_below))
        return floats(np.minimum(value, 2 * np.minimum(above, below)))

    def report(self) -> Report:
        if groups := self.basis.grouping:
            odd = np.count_nonzero(self._least(0) < SURPRISING)
            columns = {meaning: Cells(p, words.percent) for meaning, p in self._chances().items()}
            answer = (
                f"The data conflict with the model and its prior in {odd:,} of {words.counted(len(groups), 'group')}; "
                "chance alone does that to about one group in twenty. Beforehand, these were the chances of:"
            )
            return Report([answer], [Table(columns, groups)], basis=self.basis)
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
                title, f"chance of {MEANINGS['p_value']}", groups.keys, self.p_value, marks=marks, x_scale="percent"
            )
        low, high = np.array([ends(p) for p in self._chances().values()]).T
        return Ranked(
            title, "chance beforehand", list(self._chances()), (low + high) / 2, low, high, marks, x_scale="percent"
        )


@quietly
def criticize(fit: Fit) -> Criticism:
    """Check the data against what a model with a proper prior expected of them.

    It takes uncensored `Normal`, `Exponential`, `Poisson` and `Binomial` fits, with groups and ranges.

    Examples:
        >>> fit = pre.Poisson(pre.Prior(mean=8, n=4)).from_summary(events=66, exposure=13.5)
        >>> round(pre.criticize(fit).p_value, 4)
        0.0457
    """
    if not isinstance(getattr(fit, "model", None), Normal | Exponential | Poisson | Binomial):
        kind = checked_fit(fit).model_name
        raise InputError(f"criticize needs a proper prior, and {kind} takes none. Try outliers or select.")
    seen, variants = fit.seen, fit.model.variants().unordered()
    if not isinstance(seen, Moments | Events) or (isinstance(fit.model, Exponential) and np.any(seen.n > seen.events)):  # type: ignore[union-attr]
        raise InputError(
            "criticize takes no censored values: what to expect of them depends on why they were censored."
        )
    if not np.all(is_proper(variants.at(corners(variants.axes, fit.shape)), seen)):
        spread = ", data_sd=..., data_df=..." * (isinstance(fit.model, Normal) and fit.model.sd is None)
        raise InputError(
            "criticize needs a proper prior, since only that expects anything of the data. "
            f"Give the model Prior(mean=..., n=...{spread}), worth more than no data."
        )
    p_value, p_above, p_below, *spread_or_not = figures_over(variants, partial(_chances, seen), fit.usable)
    return Criticism(p_value, p_above, p_below, next(iter(spread_or_not), None), basis=fit)


def _chances(seen: Moments | Events, model: Model[Any]) -> list[Array]:
    above, below = total_tails(model, seen)
    if isinstance(seen, Moments):
        prior = normal_prior(model, seen)
        spread = _squares_above(seen.scatter / prior.scale**2, seen.n - 1, prior.df)
        return [_squares_above(distance_from(prior, seen), seen.n, prior.df), above, below, spread]
    if isinstance(model, Exponential):
        return [above, above, below]
    return [np.where(seen.n == 0, 1, _no_more_probable(*expected_total(model, seen))), above, below]


def _squares_above(squares: Array, terms: Array, df: Array | None) -> Array:
    """The upper tail of a sum of squares, in units of a variance that is known or has `df` degrees of freedom."""
    law = Gamma(terms / 2, floats(0.5)) if df is None else BetaPrime(terms / 2, df / 2, df)
    return np.where(terms <= 0, 1, law.sf(squares))


def _no_more_probable(law: Law, total: Array) -> Array:
    """The mass of the counts that are no more probable than `total`, under a law with one hump or one dip."""
    bar = law.logpdf(total) + TIE_SLACK
    last, start = floats(np.minimum(law.support()[1], checks.LARGEST_WHOLE)), np.zeros(bar.shape)

    def rises(k: Array) -> Any:
        return law.logpdf(k + 1) > law.logpdf(k)

    dips = ~rises(start) & (last < checks.LARGEST_WHOLE) & rises(last - 1)

    def within(k: Array) -> Any:
        """Whether k lies in the run about the turn: of more probable counts for a hump, and of the rest for a dip."""
        return (law.logpdf(k) > bar) != dips

    turn = first_whole(lambda k: rises(k) == dips, law.mean() + start, 0, last)
    first = first_whole(within, total + start, 0, turn)
    beyond = first_whole(lambda k: ~within(k), total + start, turn, last + 1)
    inside, outside = law.inside(first - 1, beyond)
    return np.where(dips, inside, np.where(within(turn), outside, 1))
