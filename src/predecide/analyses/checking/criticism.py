"""Could these data have come from this model and prior? (Geisser 4.5)"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from predecide.analyses.arguments import checked_fit, fit_in_words
from predecide.analyses.checking.wording import SURPRISING
from predecide.core import checks
from predecide.core.arrays import Array, floats, leading, quietly
from predecide.core.errors import InputError
from predecide.core.groups import Groups
from predecide.core.ranges import Figure, ends
from predecide.data.summaries.summary import Events, Moments
from predecide.distributions.families.continuous import BetaPrime, Gamma
from predecide.distributions.law import Law
from predecide.models.families.binomial import Binomial
from predecide.models.families.estimates import Study
from predecide.models.families.exponential import Exponential
from predecide.models.families.normal import Normal
from predecide.models.families.poisson import Poisson
from predecide.models.fit import Fit
from predecide.models.model import Model
from predecide.models.priors.evidence import distance_from, expected_total, is_proper, normal_prior, total_tails
from predecide.models.priors.mixture import UnderMixture
from predecide.numerics.box import corners, figures_over
from predecide.numerics.roots import first_whole
from predecide.present import words
from predecide.present.charts import Chart, Mark, Ranked
from predecide.present.export import NOT_EXPORTED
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
        p_value: Box's check: the chance of data no more probable than those seen. Under a mixture of priors, whose
            predictive may have several humps, it is the two-sided test of the total, joined to that of the spread.
        p_above: The chance of a total at least the one seen.
        p_below: The chance of a total at most the one seen.
        p_spread: For `Normal` values, the chance of a sum of squares at least the one seen. Otherwise None.
    """

    p_value: Figure
    p_above: Figure
    p_below: Figure
    p_spread: Figure | None
    meanings: Mapping[str, str] = field(metadata=NOT_EXPORTED)

    def _chances(self) -> dict[str, Any]:
        return {meaning: p for name, meaning in self.meanings.items() if (p := getattr(self, name)) is not None}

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


@quietly
def criticize(fit: Fit) -> Criticism:
    """Check the data against what a model with a proper prior expected of them.

    It takes uncensored `Normal`, `Exponential`, `Poisson` and `Binomial` fits, with groups, ranges or a mixture of
    priors.

    Examples:
        >>> fit = pre.Poisson(pre.Prior(mean=8, n=4)).from_summary(events=66, exposure=13.5)
        >>> round(pre.criticize(fit).p_value, 4)
        0.0457
    """
    model = checked_fit(fit).model
    family = model.parts[0] if isinstance(model, UnderMixture) else model
    if not isinstance(family, Normal | Exponential | Poisson | Binomial):
        raise InputError(
            "criticize needs a Normal, Exponential, Poisson or Binomial fit with a proper prior, not "
            f"{fit_in_words(fit)}. Try outliers or select."
        )
    seen, variants = fit.seen, model.variants().unordered()
    if not isinstance(seen, Moments | Events) or (isinstance(family, Exponential) and np.any(seen.n > seen.events)):  # type: ignore[union-attr]
        raise InputError(
            "criticize takes no censored values: what to expect of them depends on why they were censored."
        )
    if isinstance(model, UnderMixture):
        chances = partial(_chances_under_mixture, seen)
    else:
        _require_proper(variants.at(corners(variants.axes, fit.shape)), seen)
        chances = partial(_chances, seen)
    p_value, p_above, p_below, *spread_or_not = figures_over(variants, chances, fit.usable)
    meanings = MEANINGS | ({"p_value": "data at least this extreme"} if family is not model else {})
    if isinstance(seen, Study):
        meanings = {name: meaning.replace("a total", "an estimate") for name, meaning in meanings.items()}
    return Criticism(p_value, p_above, p_below, next(iter(spread_or_not), None), meanings, basis=fit)


def _require_proper(model: Model[Any], seen: Moments | Events) -> None:
    if np.all(is_proper(model, seen)):
        return
    spread = ", data_sd=..., data_df=..." * (isinstance(model, Normal) and model.sd is None)
    example = "Prior.from_interval(low, high)" if isinstance(seen, Study) else f"Prior(mean=..., n=...{spread})"
    raise InputError(
        "criticize needs a proper prior, since only that expects anything of the data. "
        f"Give the model {example}, worth more than no data."
    )


def _chances(seen: Moments | Events, model: Model[Any]) -> list[Array]:
    above, below = total_tails(model, seen)
    if isinstance(seen, Moments):
        prior = normal_prior(model, seen)
        spread = _squares_above(seen.scatter / prior.scale**2, seen.n - 1, prior.df)
        box = _squares_above(distance_from(prior, seen), seen.n, prior.df)
        return [box, above, below] if isinstance(seen, Study) else [box, above, below, spread]
    if isinstance(model, Exponential):
        return [above, above, below]
    return [np.where(seen.n == 0, 1, _no_more_probable(*expected_total(model, seen))), above, below]


def _chances_under_mixture(seen: Moments | Events, model: Any) -> list[Array]:
    """Each tail is that of the parts, weighted as before the data. Box's check is no such average."""
    by_part = floats([np.broadcast_arrays(*_chances(seen, part)) for part in model.parts])
    _, above, below, *spread = np.minimum(np.tensordot(model.weights, by_part, 1), 1)
    tests = [2 * np.minimum(above, below), *spread]
    return [np.minimum(1, len(tests) * np.min(tests, axis=0)), above, below, *spread]


def _squares_above(squares: Array, terms: Array, df: Array | None) -> Array:
    """The upper tail of a sum of squares, in units of a variance that is known or has `df` degrees of freedom."""
    law = Gamma(terms / 2, floats(0.5)) if df is None else BetaPrime(terms / 2, df / 2, df)
    return np.where(terms <= 0, 1, law.sf(squares))


def _no_more_probable(law: Law, total: Array) -> Array:
    """The mass of the counts that are no more probable than `total`, under a law with one hump or one dip."""
    bar = law.logpdf(total) + TIE_SLACK
    start = np.zeros(bar.shape)
    last = start + np.minimum(law.support()[1], checks.LARGEST_WHOLE)

    def rises(k: Array) -> Any:
        here, after = law.logpdf(np.stack([k, k + 1]))
        return after > here

    dips = ~rises(start) & (last < checks.LARGEST_WHOLE) & rises(last - 1)

    def within(k: Array) -> Any:
        """Whether k lies in the run about the turn: of more probable counts for a hump, and of the rest for a dip."""
        return (law.logpdf(k) > bar) != dips

    turn = first_whole(lambda k: rises(k) == dips, law.mean() + start, 0, last)
    # The run starts or ends at the total, and its other end lies about as far on the other side.
    guesses = np.sort([total + start, np.minimum(2 * turn - total, last)], axis=0)
    is_start = leading([1, 0], bar.shape) == 1
    limits = np.stack([start, turn]), np.stack([turn, last + 1])
    first, beyond = first_whole(lambda k: within(k) == is_start, guesses, *limits)
    inside, outside = law.inside(first - 1, beyond)
    return np.where(dips, inside, np.where(within(turn), outside, 1))
