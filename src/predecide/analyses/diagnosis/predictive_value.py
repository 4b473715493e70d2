"""The posterior of a long-run predictive value, when prevalence, sensitivity and specificity are independent.

Its logit is a sum of three terms, such as logit π + log η − log(1 − θ). The widest has closed tails. Each of the others
is integrated in, and the result is tabulated, so that later questions cost no more than they do for a closed form.
"""

from dataclasses import dataclass

import numpy as np
from scipy import special

from predecide.analyses.diagnosis.population import Split
from predecide.core.arrays import Array, Pair, floats, with_fields
from predecide.distributions.families.atoms import Known
from predecide.distributions.fractions.shares import Share
from predecide.distributions.law import Law
from predecide.distributions.numerical.score_tables import ScoreTable
from predecide.numerics.quadrature import integrate, peak_edges
from predecide.numerics.special import beta_tails, log_beta_kernel, normal_tails, score_of_tail

TOLERANCE = 1e-8  # of a tabulated probability
VAGUEST = 25.0  # the width of a term whose beta has a shape of 0.04
FIRST_EDGES = floats([-75, -20, -6, 0, 6, 20, 75])  # in widths from the centre


class Term:
    """The logit of a beta variable, or with a `sign` of ±1 that times its logarithm."""

    def __init__(self, chance: Split, sign: int) -> None:
        (self.a, self.b), self.sign = chance.values, sign
        logs, spreads = special.digamma(chance.values), special.polygamma(1, chance.values)
        self.logit_location_scale = logs[0] - logs[1], np.sqrt(spreads.sum())
        self.centre, self.width = self.logit_location_scale
        if sign:
            self.centre = sign * (logs[0] - special.digamma(self.a + self.b))
            self.width = np.sqrt(
                max(spreads[0] - special.polygamma(1, self.a + self.b), self.b / (self.a + self.b) ** 2)
            )

    def at_logit(self, u: Array) -> Array:
        return floats(self.sign * special.log_expit(u)) if self.sign else u

    def logit_density(self, u: Array) -> Array:
        return np.exp(log_beta_kernel(self.a, self.b, special.expit(u), special.expit(-u)))

    def tails(self, x: Array) -> Pair:
        if not self.sign:
            return beta_tails(self.a, self.b, special.expit(x), special.expit(-x))
        log = np.minimum(self.sign * x, 0)
        below, above = beta_tails(self.a, self.b, np.exp(log), -np.expm1(log))
        return (below, above) if self.sign > 0 else (above, below)


class TabulatedSum:
    """The sum of two independent parts, as a table of its normal score."""

    def __init__(self, wide: "Term | TabulatedSum", narrow: Term) -> None:
        self.wide, self.narrow = wide, narrow
        self.centre: float = wide.centre + narrow.centre
        self.width: float = np.hypot(wide.width, narrow.width)
        edges = self.centre + self.width * FIRST_EDGES
        self.table = ScoreTable.of(self._scores, list(edges), (), lambda z: TOLERANCE * np.exp(z * z / 2))

    def _scores(self, x: Array) -> Array:
        upper = x > self.centre

        def integrand(u: Array) -> Array:
            below, above = self.wide.tails(x - self.narrow.at_logit(u))
            # The floor spares the work of relative accuracy in tails too small to matter.
            return floats(self.narrow.logit_density(u) * (np.where(upper, above, below) + 1e-40))

        tail = integrate(integrand, peak_edges(*self.narrow.logit_location_scale), x.shape, tolerance=1e-9)
        return score_of_tail(np.minimum(tail, 1), upper)

    def tails(self, x: Array) -> Pair:
        return normal_tails(self.table(x))


@dataclass(frozen=True, eq=False)
class PredictiveValue(Share):
    """A fraction whose logit is `offset` plus `uncertain`."""

    offset: Array
    uncertain: Term | TabulatedSum

    def logit_tails(self, w: Array) -> Pair:
        return self.uncertain.tails(w - self.offset)

    def logit_location_scale(self) -> Pair:
        return self.offset + self.uncertain.centre, floats(self.uncertain.width)


def predictive_value(status: Split, right: Split, wrong: Split) -> Law | None:
    """The law of the share who have a status, among those with the result that points to it.

    The first chance of each split is that of the status, of the result for those with it, and for those without. It
    is None if two terms are so vague that their chances underflow together, which only draws can handle.
    """
    signed = ((status, 0), (right, 1), (wrong, -1))
    logs = [(np.log(split.values), sign) for split, sign in signed if split.known]
    offset = floats(sum(sign * log[0] if sign else log[0] - log[1] for log, sign in logs))
    terms = sorted((Term(*pair) for pair in signed if not pair[0].known), key=lambda term: -term.width)
    if not terms or np.isinf(offset):
        return Known(floats(special.expit(offset)))
    if len(terms) > 1 and terms[1].width > VAGUEST:
        return None
    total: Term | TabulatedSum = terms[0]
    for term in terms[1:]:
        total = TabulatedSum(total, term)
    law = PredictiveValue(floats(np.nan), offset, total)
    return with_fields(law, average=np.minimum(law.side_moment(1, floats(0), upper=True), 1))
