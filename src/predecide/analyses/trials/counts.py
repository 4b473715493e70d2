"""One arm of successes in trials, or of events in an exposure."""

from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np

from predecide.analyses.trials.claim import Claim
from predecide.analyses.trials.outlook import Outlook
from predecide.core.arrays import Array, Mask, Real, floats
from predecide.data.summaries.summary import Events
from predecide.distributions.families.atoms import Known
from predecide.distributions.families.continuous import Beta, Gamma
from predecide.distributions.law import Law
from predecide.models.families.binomial import BinomialPopulation
from predecide.models.families.poisson import PoissonPopulation
from predecide.numerics.roots import first_whole

CountPopulation: TypeAlias = BinomialPopulation | PoissonPopulation

LEAST_SHAPE = 1e-100  # stands in for 0, where a total leaves an improper prior improper


@dataclass(frozen=True, eq=False)
class Counts:
    """An arm as it stands, and the trials or exposure still to come."""

    posterior: CountPopulation
    summary: Events
    future: Array

    @classmethod
    def unopened(cls, prior: CountPopulation, size: Real) -> "Counts":
        """A study that has seen nothing yet."""
        return cls(prior, Events(floats(0), floats(0), floats(0)), floats(size))

    @property
    def is_binomial(self) -> bool:
        return isinstance(self.posterior, BinomialPopulation)

    @property
    def final_size(self) -> Array:
        return self.summary.exposure + self.future

    @property
    def final_most(self) -> Real:
        """The greatest total that a study of this size could have."""
        return self.final_size if self.is_binomial else np.inf

    def ahead(self) -> Law:
        """The events still to come."""
        return self.posterior.total(self.future)

    def total_if(self, rate: Real) -> Law:
        """The final total of a fresh study of this size, if this were the true rate."""
        return replace(self.posterior, rate=Known(floats(rate))).total(self.final_size)

    def after(self, more: Real) -> CountPopulation:
        """The final posterior, if `more` events are still to come."""
        rate = self.posterior.rate
        if isinstance(rate, Beta):
            return BinomialPopulation(Beta(_proper(rate.a + more), _proper(rate.b + (self.future - more))))
        if isinstance(rate, Gamma):
            return PoissonPopulation(Gamma(_proper(rate.alpha + more), rate.rate + self.future))
        return self.posterior


def _proper(shape: Array) -> Array:
    return floats(np.maximum(shape, LEAST_SHAPE))


def succeeds(arm: Counts, claim: Claim, total: Array) -> Mask:
    """Whether the final analysis makes the claim, with this final total."""
    if claim.standard.tested:
        null = arm.total_if(claim.value)
        return claim.standard.allows(null.tails_before(total)[1] if claim.upward else null.cdf(total))
    final = arm.after(total - arm.summary.events)
    return claim.met(final.predictive() if claim.quantity == "next" else final.rate)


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


def one_arm(arm: Counts, claim: Claim) -> Outlook:
    turn = turning_total(arm, claim)
    short, enough = arm.ahead().tails_before(turn - arm.summary.events)
    return Outlook(enough, critical=turn) if claim.upward else Outlook(short, critical=turn - 1)
