"""Claims about successes in trials, or events in an exposure."""

import math
from collections.abc import Mapping, Sequence
from functools import cached_property, partial
from operator import itemgetter
from typing import Any

import numpy as np

from predecide.analyses.comparison.contrasts import Contrast
from predecide.analyses.trials.arms.counts import Counts, final_doubt, turning_total
from predecide.analyses.trials.arms.two_counts import FEW_ROWS, Race, needs_quadrature, window
from predecide.analyses.trials.claim import Claim, narrowed
from predecide.analyses.trials.families import BINOMIAL, POISSON, kind_of_model
from predecide.analyses.trials.interim.study import ConjugateStudy, Outlook, answerable, arms_in, refuse_known_rates
from predecide.analyses.trials.planned import Planned
from predecide.core import checks
from predecide.core.arrays import Array, Pair, Shape, map_arrays, picked
from predecide.core.errors import InputError
from predecide.core.progress import tracked
from predecide.core.ranges import Figure, Range, ends
from predecide.inference.population import Population
from predecide.models.fit import Fit
from predecide.numerics.box import Figures, grid_extremes, jagged_extremes
from predecide.numerics.special import mass_between
from predecide.numerics.threads import blocks
from predecide.present import words

MOST_TOTALS = 5 * 10**6  # in one study of two arms
MOST_WORK = 3 * 10**8  # totals in all studies together
MOST_INTEGRALS = 10**5  # with a margin, studies times the final analyses in each
BATCH = 2**17
SEPARATES = {  # an outcome of 0 from one of 1
    "above": checks.Rule("0 or more and under 1", lambda x: (x >= 0) & (x < 1)),
    "below": checks.Rule("over 0 and at most 1", lambda x: (x > 0) & (x <= 1)),
}


class CountStudy(ConjugateStudy):
    has_boundary = True

    @cached_property
    def is_binomial(self) -> bool:
        return kind_of_model(self.arms[0].model) is BINOMIAL

    @classmethod
    def claimable(cls, fit: Fit, side: str) -> Mapping[str, checks.Rule]:
        kind = Planned(arms_in(fit)[0].model).kind
        if isinstance(fit, Contrast):
            return {"rate": checks.positive if fit.is_ratio else kind.margin}
        count = checks.non_negative if side == "above" else checks.positive
        return {"rate": kind.threshold, "next": SEPARATES[side] if kind is BINOMIAL else count}

    def analysis(self) -> str:
        claim = self.claim
        if not self.has_two_arms:
            return "exact binomial test" if self.is_binomial else "exact Poisson test"
        if self.is_binomial:
            has_margin = claim.is_interval or claim.value != claim.of_ratio
            return "Farrington-Manning score test" if has_margin else "pooled z test"
        if claim.of_ratio or not any(side.value for side in claim.sides):
            return "exact binomial test, given the total"
        return "score test" if all(side.value for side in claim.sides) else "score test, or at 0 exact"

    def ahead(self, beliefs: Sequence[Any], sizes: tuple[Array, ...]) -> Outlook:
        arms = [Counts(*arm, self.is_binomial) for arm in zip(beliefs, self.summaries, sizes, strict=True)]
        if not self.has_two_arms:
            return _one_arm(arms[0], self.claim)
        refuse_known_rates(beliefs)
        return _two_arms(arms[0], arms[1], self.claim)

    def search(self, figures: Figures[Population], shape: Shape) -> list[Pair]:
        if self.has_two_arms:
            return grid_extremes(self.fit._populations, figures, shape, 49)
        return jagged_extremes(self.fit._populations, figures, shape)

    def outlook(self, sizes: tuple[Array, ...]) -> list[Pair]:
        """A critical total that no study of this size can have becomes nan."""
        chance, error, critical = super().outlook(sizes)
        most = self.summaries[0].exposure + sizes[0] if self.is_binomial else np.inf
        low, high = (np.where((end >= 0) & (end <= most), end, np.nan) for end in critical)
        return [chance, error, (low, high)]

    @property
    def settled_by(self) -> str | None:
        return None if self.has_two_arms or self.claim.quantity == "next" or self.claim.is_interval else "total"

    def needed(self, critical: Figure | None, future: float) -> list[str]:
        if critical is None:
            return ["No result of a study of this size could show it."]
        [summary], kind = self.summaries, BINOMIAL if self.is_binomial else POISSON
        reached = [end for end in ends(critical) if not np.isnan(end)]
        limit = f"{'at least' if self.claim.upward else 'at most'} {words.number(Range(reached[0], reached[-1]))}"
        said = f"That takes {limit} {kind.result} in {words.counted(summary.exposure + future, *kind.units)} in all"
        if len(reached) == 1:
            said += " under the most favourable prior, and under some no result will do"
        found = [f"{said}; the count so far is {words.stated(summary.events)}."]
        if isinstance(critical, int) and future:
            totals = summary.events, summary.events + future if self.is_binomial else math.inf
            at_least, at_most = (self.claim.sign * (total - critical) >= 0 for total in totals)
            if at_least == at_most:
                found.append(f"Whatever comes, it will {'succeed' if at_least else 'fail'}.")
        return found


def _one_arm(arm: Counts, claim: Claim) -> Outlook:
    if claim.is_interval:
        low, high = (turning_total(arm, side) for side in claim.sides)
        ends = narrowed(lambda total: final_doubt(arm, claim, total), claim.standard, low, high)
        return Outlook(mass_between(*(arm.ahead().tails_before(end - arm.summary.events) for end in ends)))
    turn = turning_total(arm, claim)
    short, enough = arm.ahead().tails_before(turn - arm.summary.events)
    return Outlook(enough, critical=turn) if claim.upward else Outlook(short, critical=turn - 1)


def _two_arms(treated: Counts, control: Counts, claim: Claim) -> Outlook:
    usable = answerable((treated, control))
    arms = map_arrays((treated, control), partial(picked, where=usable))
    windows = window(arms[0]), window(arms[1])
    widest, studies = int(max(np.max(last - first) for first, last in windows)) + 1, int(usable.sum())
    analyses = 2 * widest if claim.is_interval else FEW_ROWS
    integrals = needs_quadrature(treated, claim) * analyses * studies
    if widest > MOST_TOTALS or widest * studies > MOST_WORK or integrals > MOST_INTEGRALS:
        raise InputError(
            f"future is too large for an exact sum: {widest:,} totals are plausible, in each of {studies:,} studies. "
            "Ask about fewer groups or sizes at a time, or use future=math.inf for the limit."
        )
    parts = [
        Race(*map_arrays((*arms, *windows), itemgetter(block)), claim).chance()
        for block in tracked(blocks(studies, max(1, BATCH // widest)), "Looking ahead")
    ]
    chance = np.full(usable.shape, np.nan)
    chance[usable] = np.concatenate(parts)
    return Outlook(chance)
