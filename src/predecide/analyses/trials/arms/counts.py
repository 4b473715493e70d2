"""One arm of successes in trials, or of events in an exposure."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy import special

from predecide.analyses.trials.arms.arm import Arm
from predecide.analyses.trials.claim import Claim
from predecide.analyses.trials.families import parts_of
from predecide.core.arrays import Array, Mask, Real, floats
from predecide.data.summaries.summary import Events
from predecide.distributions.families.atoms import Known
from predecide.distributions.families.continuous import Beta, Gamma
from predecide.distributions.law import Law
from predecide.numerics.roots import first_whole
from predecide.numerics.special import log_rising

LEAST_SHAPE = 1e-100  # stands in for 0, where a total leaves an improper prior improper


@dataclass(frozen=True, eq=False)
class Counts(Arm):
    summary: Events
    is_binomial: bool

    @property
    def final_size(self) -> Array:
        return self.summary.exposure + self.future

    @property
    def final_most(self) -> Real:
        """The greatest total that a study of this size could have."""
        return self.final_size if self.is_binomial else np.inf

    def total_if(self, rate: Real) -> Law:
        """The final total of a fresh study of this size, if this were the true rate."""
        law: Law = replace(parts_of(self.posterior)[0], rate=Known(floats(rate))).total(self.final_size)
        return law

    def rate_after(self, more: Real) -> Law:
        """The final posterior of the rate."""
        law: Law = self.after(more).parameter("rate") if len(parts_of(self.posterior)) > 1 else self.updated(more).rate
        return law

    def updated(self, more: Real) -> Any:
        rate = self.posterior.rate
        if isinstance(rate, Beta):
            return replace(self.posterior, rate=Beta(_proper(rate.a + more), _proper(rate.b + (self.future - more))))
        if isinstance(rate, Gamma):
            return replace(self.posterior, rate=Gamma(_proper(rate.alpha + more), rate.rate + self.future))
        return self.posterior

    def log_evidence(self, more: Real, first: Self) -> Array:
        """The chance of any one sequence that has this total."""
        rate, events, size = self.posterior.rate, floats(more), self.future
        if isinstance(rate, Beta):
            return log_rising(rate.a, events) + log_rising(rate.b, size - events) - log_rising(rate.a + rate.b, size)
        if isinstance(rate, Gamma):
            dilution = np.where(rate.rate > 0, rate.alpha * np.log1p(size / rate.rate), 0)  # a constant, if improper
            return floats(log_rising(rate.alpha, events) - dilution - events * np.log(rate.rate + size))
        rest = special.xlog1py(size - events, -rate.value) if self.is_binomial else -size * rate.value
        return floats(special.xlogy(events, rate.value) + rest)


def _proper(shape: Array) -> Array:
    return floats(np.maximum(shape, LEAST_SHAPE))


def succeeds(arm: Counts, claim: Claim, total: Array) -> Mask:
    """Whether the final analysis makes the claim, with this final total."""
    if claim.standard.tested:
        null = arm.total_if(claim.value)
        return claim.standard.allows(null.tails_before(total)[1] if claim.upward else null.cdf(total))
    return claim.standard.allows(final_doubt(arm, claim, total))


def final_doubt(arm: Counts, claim: Claim, total: Array) -> Array:
    """The probability that the claim is false, after this final total."""
    more = np.minimum(total, arm.final_most) - arm.summary.events
    return claim.chances(arm.after(more).predictive() if claim.quantity == "next" else arm.rate_after(more))[1]


def turning_total(arm: Counts, claim: Claim) -> Array:
    """The least final total that succeeds, or for a claim of "below" that fails. Past the greatest, if none does."""
    most = arm.final_most
    centre, width = arm.total_if(claim.value).rough_location_scale()
    guess = centre + claim.sign * claim.standard.score * np.nan_to_num(width) + 0.5
    return first_whole(
        lambda total: (total > most) | (succeeds(arm, claim, np.minimum(total, most)) == claim.upward),
        guess,
        0,
        most + 1,
    )
