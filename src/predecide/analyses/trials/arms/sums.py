"""Normal values with a known sd, by their sum. The final analysis is found by search, so mixtures serve."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from predecide.analyses.trials.arms.arm import Arm
from predecide.analyses.trials.claim import Claim, narrowed_real
from predecide.analyses.trials.families import parts_of
from predecide.core.arrays import Array, Pair, Real, floats
from predecide.data.summaries.summary import Moments
from predecide.distributions.families.continuous import Normal
from predecide.distributions.law import Law
from predecide.distributions.mixed import Mixed
from predecide.numerics.roots import secant
from predecide.numerics.special import mass_between, normal_score

CERTAIN = 1e30  # the values that a certain prior on a mean is worth
PRECISION = 1e-9  # of a root, in sds


class Sums(Arm):
    summary: Moments

    @property
    def sd(self) -> Array:
        return floats(parts_of(self.posterior)[0].scale)

    @property
    def final_size(self) -> Array:
        return self.summary.n + self.future

    @property
    def _worth(self) -> Array:
        return floats(np.minimum(self.posterior.n, CERTAIN))

    def updated(self, more: Real) -> Any:
        mean, size = self.posterior.mean, self._worth + self.future
        return replace(self.posterior, mean=mean + (more - self.future * mean) / size, n=size)

    def log_evidence(self, more: Real, first: Self) -> Array:
        n, m, origin = self._worth, self.future, first.posterior.mean
        lead, total = self.posterior.mean - origin, more - m * origin
        squares = (2 * n * lead * total + total**2 - n * m * lead**2) / (n + m)
        return floats(squares / self.sd**2 - np.log1p(m / n)) / 2

    def judged(self, more: Real, claim: Claim) -> list[tuple[Array, Array, Array]]:
        """The weight, centre and variance of each part of the final analysis. A test sees the data alone."""
        if claim.standard.tested:
            size = self.final_size
            return [(floats(1), (self.summary.n * self.summary.mean + more) / size, self.sd**2 / size)]
        finals = (part.updated(more) for part in self.parts)
        return [
            (weight, final.mean, self.sd**2 * (1 / final.n + (claim.quantity == "next")))
            for weight, final in zip(self.weights(more), finals, strict=True)
        ]


@dataclass(frozen=True, eq=False)
class Final:
    """The final analysis of the treated arm, or the only one, given what the control arm will have shown."""

    treated: Sums
    control: list[tuple[Array, Array, Array]]

    @classmethod
    def of(cls, treated: Sums, control: Sums | None, more: Real, claim: Claim) -> Self:
        return cls(treated, [(floats(1), floats(0), floats(0))] if control is None else control.judged(more, claim))

    def law(self, more: Real, claim: Claim) -> Law:
        pairs = [(one, other) for one in self.treated.judged(more, claim) for other in self.control]
        return Mixed.of(
            [(Normal(one[1] - other[1], np.sqrt(one[2] + other[2])), one[0] * other[0]) for one, other in pairs]
        )

    def turn(self, claim: Claim) -> Array:
        """The treated sum to come at which a one-sided claim is just shown."""
        arm = self.treated
        worths = (np.where(part._worth < CERTAIN, part._worth, np.inf) for part in arm.parts)
        size = arm.final_size if claim.standard.tested else arm.future + np.min(np.broadcast_arrays(*worths), axis=0)
        start = arm.future * (claim.value + sum(weight * centre for weight, centre, _ in self.control))
        centre, width = self.law(start, claim).rough_location_scale()
        start = start + size * (claim.value + claim.sign * claim.standard.score * width - centre)

        def lead(steps: Array) -> Array:
            tails = self.law(start + size * width * steps, claim).tails(floats(claim.value))
            return -normal_score(*tails) - claim.sign * claim.standard.score

        return floats(start + size * width * secant(lead, 0 * start, 1.0, -np.inf, np.inf, within=PRECISION))

    def chance(self, claim: Claim) -> Array:
        ahead, turns = self.treated.ahead(), [self.turn(side) for side in claim.sides]
        if not claim.is_interval:
            return ahead.tails(turns[0])[claim.upward]
        ends: Pair = narrowed_real(lambda more: claim.chances(self.law(more, claim))[1], claim.standard, *turns)
        return mass_between(*map(ahead.tails, ends))
