"""The results that one arm of a study may give, as nodes that serve every plausible prior."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any, Self

import numpy as np
from scipy import special

from predecide.analyses.trials.families import parts_of, shares_of
from predecide.analyses.trials.planned import Planned
from predecide.core.arrays import Array, floats
from predecide.distributions.families.continuous import BetaPrime
from predecide.distributions.law import Law
from predecide.distributions.mixed import Mixed
from predecide.numerics.ladder import normal_rule

REACH = 5.4  # normal scores


def scores(count: int) -> Array:
    return np.linspace(-REACH, REACH, count)


@dataclass(frozen=True, eq=False)
class Totals:
    """Totals of counts, down the first axis: every one, or if there are many, each for a `width` of them."""

    plan: Planned
    size: float
    totals: Array
    width: Array

    @classmethod
    def of(cls, plan: Planned, priors: Sequence[Any], size: float, count: int) -> Self:
        z, found = scores(count), []
        for part in (part for prior in priors for part in parts_of(prior)):
            study = plan.unopened(size, part)
            centre, spread = study.total_if(part.rate.at_score(z)).rough_location_scale()
            reached = np.round(centre + z * (spread + 0.5))
            found.append(np.clip(reached, 0, study.final_most))
        totals = np.unique(np.concatenate(found))
        if totals[-1] - totals[0] < count:
            totals = np.arange(totals[0], totals[-1] + 1)
        width = np.diff(np.concatenate([[totals[0] - 0.5], (totals[1:] + totals[:-1]) / 2, [totals[-1] + 0.5]]))
        return cls(plan, size, totals[:, None], width[:, None])

    def under(self, prior: Any) -> tuple[Array, Law]:
        """The chance of each result, and the posterior after it."""
        study = self.plan.unopened(self.size, prior)
        masses = np.exp(study.ahead().logpdf(self.totals)) * self.width
        return masses / masses.sum(), study.rate_after(self.totals)


@dataclass(frozen=True, eq=False)
class Means:
    """Sample means worth `n` values, each with sums of squares on `df` if the sd is unknown, down the first axis."""

    n: float
    df: float
    mean: Array
    scatter: Array
    log_width: Array

    @classmethod
    def of(cls, priors: Sequence[Any], n: float, df: float, count: int, scatters: int) -> Self:
        parts = [part for prior in priors for part in parts_of(prior)]
        laws = [part.around(part.mean, 1 / part.n + 1 / n) for part in parts]
        z = scores(max(count // len(parts), count // 3))
        mean = np.concatenate([law.at_score(z) for law in laws])[:, None]
        log_width = -reduce(np.logaddexp, (law.logpdf(mean) for law in laws)) - np.tile(z**2 / 2, len(laws))[:, None]
        unknown = [part for part in parts if part.df is not None]
        if not unknown or df <= 0:
            return cls(n, 0, mean, 0 * mean, log_width)
        nodes, weights = map(np.ravel, normal_rule(scatters))
        law = cls(n, df, mean, mean, mean)._scatter_law(unknown[len(unknown) // 2])
        scatter = law.at_score(nodes)
        log_width = log_width + np.log(weights) - law.logpdf(scatter)
        return cls(n, df, *(each.reshape(-1, 1) for each in np.broadcast_arrays(mean, scatter, log_width)))

    def _squares(self, part: Any) -> Array:
        """The prior's sum of squares, once the sample mean is known."""
        return floats(part.df * part.scale**2 + (self.mean - part.mean) ** 2 / (1 / part.n + 1 / self.n))

    def _scatter_law(self, part: Any) -> Law:
        return BetaPrime(floats(self.df / 2), (part.df + 1) / 2, self._squares(part))

    def _log_density(self, part: Any) -> Array:
        found: Array = part.around(part.mean, 1 / part.n + 1 / self.n).logpdf(self.mean)
        return found + self._scatter_law(part).logpdf(self.scatter) if self.df and part.df is not None else found

    def _after(self, part: Any) -> Law:
        n = part.n + self.n
        later = replace(part, mean=part.mean + self.n / n * (self.mean - part.mean), n=n)
        if part.df is not None:
            df = part.df + 1 + self.df
            later = replace(later, scale=np.sqrt((self._squares(part) + self.scatter) / df), df=df)
        law: Law = later.parameter("mean")
        return law

    def under(self, prior: Any) -> tuple[Array, Law]:
        """The chance of each result, and the posterior after it."""
        parts = parts_of(prior)
        joint = floats(
            [np.log(share) + self._log_density(part) for share, part in zip(shares_of(prior), parts, strict=True)]
        )
        laws = tuple(map(self._after, parts))
        masses = special.softmax(special.logsumexp(joint, axis=0) + self.log_width)
        return masses, laws[0] if len(laws) == 1 else Mixed(laws, tuple(special.softmax(joint, axis=0)))
