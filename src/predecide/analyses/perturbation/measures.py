"""How much a rival predictive differs from the standard one, and what acting on the standard would then cost."""

from typing import Any

import numpy as np

from predecide.core.arrays import Array, floats
from predecide.core.progress import tracked
from predecide.decisions.decide import decide
from predecide.decisions.estimate import estimate
from predecide.decisions.loss import Loss
from predecide.decisions.losses import Linear
from predecide.distributions.distribution import Distribution
from predecide.distributions.divergences import hellinger, kullback_leibler
from predecide.distributions.law import Law
from predecide.distributions.numerical.averaged import Averaged
from predecide.distributions.numerical.one_hump import OneHump
from predecide.distributions.transformed import Shifted
from predecide.numerics.quadrature import integrate


def distances(standard: Distribution, rivals: list[Distribution], level: float) -> dict[str, Array]:
    own, interval = standard.laws.middle(), np.array(standard.hdi(level))

    def figures(rival: Distribution) -> list[Any]:
        law, coverage = rival.laws.middle(), rival.probability(at_least=interval[0], at_most=interval[1])
        if law is own:
            return [0, 0, 0, coverage, 1]
        if isinstance(law, Shifted) and isinstance(law.base, Averaged):
            law = OneHump(law.base, law.shift).sketched()
        variation = min(max(_surplus(law, own), _surplus(own, law)), 1)
        overlap = _overlap(interval, np.array(law.shortest_interval(floats(level))), whole=own.whole)
        return [kullback_leibler(law, own), hellinger(law, own), variation, coverage, overlap]

    names = ("kl", "hellinger", "total_variation", "coverage", "overlap")
    rows = [figures(rival) for rival in tracked(rivals, "Comparing the rivals")]
    return dict(zip(names, floats(rows).T, strict=True))


def _surplus(law: Law, other: Law) -> float:
    """∫(law − other)₊. It is the same both ways round, but one way can step over a much narrower law."""
    return float(law.expect(lambda x: np.fmax(-np.expm1(other.logpdf(x) - law.logpdf(x)), 0)))


def _overlap(one: Array, other: Array, *, whole: bool) -> float:
    common, longer = min(one[1], other[1]) - max(one[0], other[0]) + whole, max(np.ptp(one), np.ptp(other)) + whole
    return float(max(common, 0) / longer if longer else common == 0)


def decisions(standard: Distribution, rivals: list[Distribution], threshold: float, loss: Loss) -> dict[str, Any]:
    own, *each = (decide(distribution, threshold, loss) for distribution in [standard, *rivals])
    return {
        "probability_above": np.array([decision.probability_above for decision in each]),
        "actions": np.array([decision.action for decision in each]),
        "stable": all(decision.action == own.action for decision in each),
        "extra_loss": np.array([decision.regret[own.safest] for decision in each]),
        "standard_choice": own.action,
    }


def estimates(standard: Distribution, rivals: list[Distribution], loss: Loss) -> dict[str, Any]:
    own, *each = np.array([estimate(distribution, loss).value for distribution in [standard, *rivals]])
    extra = [_extra_loss(rival.laws.middle(), loss, own, best) for rival, best in zip(rivals, each, strict=True)]
    return {"estimates": floats(each), "extra_loss": floats(extra), "standard_choice": float(own)}


def _extra_loss(law: Law, loss: Loss, used: Array, best: Array) -> float:
    least = loss.expected(law, best)
    if np.isinf(least) and isinstance(loss, Linear):  # with no mean both costs are infinite, but not their difference

        def slope(at: Array) -> Array:
            below, above = loss.priced(law.tails(at))
            return below - above

        return abs(float(integrate(slope, [used, best])))
    return max(float(loss.expected(law, used) - least), 0)
