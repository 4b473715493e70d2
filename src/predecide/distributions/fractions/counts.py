"""From the law of a long-run fraction to the law of a future count, and to the chance of meeting a requirement."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from predecide.core.arrays import Array, Pair
from predecide.distributions.families.atoms import Known
from predecide.distributions.families.continuous import Beta
from predecide.distributions.families.discrete import BetaBinomial, Binomial
from predecide.distributions.fractions.mixed_binomial import MixedBinomial
from predecide.distributions.fractions.requirements import Content, CoverageRequirement, KOfM
from predecide.distributions.fractions.shares import Share, SummedShare, clipped_logit
from predecide.distributions.law import Law
from predecide.distributions.mixed import Mixed
from predecide.numerics.special import beta_tails


@dataclass(frozen=True, eq=False)
class BetaShare(Share):
    """A beta law, for the questions that have no closed form."""

    law: Beta

    def logit_tails(self, w: Array) -> Pair:
        return beta_tails(self.law.a, self.law.b, special.expit(w), special.expit(-w))

    def logit_location_scale(self) -> Pair:
        return np.log(self.law.a / self.law.b), np.sqrt(1 / self.law.a + 1 / self.law.b)


def meets(fraction: Law, requirement: CoverageRequirement) -> Pair:
    """The chances that a fraction with this law fails the requirement, and that it meets it."""
    if isinstance(fraction, Mixed):
        return fraction.weighted_pairs(lambda part: meets(part, requirement))
    if isinstance(requirement, Content):
        if requirement.slack and isinstance(fraction, Share):
            return fraction.body_tails(clipped_logit(requirement.share))
        return fraction.tails_before(requirement.share)
    assert isinstance(requirement, KOfM)
    if isinstance(fraction, Share | SummedShare):
        return fraction.passes(requirement)
    if requirement.once:
        return successes(requirement.m, fraction).tails(requirement.k - 1)
    if isinstance(fraction, Beta):
        return BetaShare(fraction.mean(), fraction).passes(requirement)
    return (
        fraction.expect(lambda hit: requirement.given(hit, 1 - hit)[0]),
        fraction.expect(lambda hit: requirement.given(hit, 1 - hit)[1]),
    )


def successes(trials: Array, chance: Law) -> Law:
    """The law of the successes in `trials` that share one uncertain chance."""
    if isinstance(chance, Known):
        return Binomial(trials, chance.value, 1 - chance.value)
    if isinstance(chance, Beta):
        return BetaBinomial(trials, chance.a, chance.b)
    if isinstance(chance, SummedShare):
        return chance.successes(trials)
    assert isinstance(chance, Share)
    return MixedBinomial(trials, chance)
