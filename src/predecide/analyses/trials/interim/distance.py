"""Claims about the Mahalanobis distance of the mean of several measurements from a target."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, Self

import numpy as np
from scipy import special

from predecide.analyses.trials.claim import Claim, Standard, direction
from predecide.analyses.trials.interim.study import STUDIES, Outlook, share_of
from predecide.analyses.trials.interim.vectors import VectorStudy, by_column, covariance_root
from predecide.core import checks
from predecide.core.arrays import Array, Real, floats
from predecide.core.errors import InputError, listed
from predecide.distributions.families.continuous import Gamma
from predecide.numerics.roots import solve_rising
from predecide.present import words


@dataclass(frozen=True, eq=False, kw_only=True)
class DistanceStudy(VectorStudy):
    target: Array

    @classmethod
    def of(
        cls, fit: Any, limits: Mapping[str, object], standard: Standard, target: object, cov: object, seed: int
    ) -> Self:
        root = covariance_root(fit, cov)
        if target is None:
            raise InputError('about="distance" needs target: the point from which the distance is measured.')
        side, value = direction(limits.get("above"), limits.get("below"))
        point = checks.finite("target", by_column("target", target, fit.columns, np.nan))
        claim = Claim("distance", checks.positive.one(side, value), side == "above", standard)
        return cls(claim, seed, fit=fit, gap=fit.sample_mean - point, root=root, is_known=cov is not None, target=point)

    @property
    def aim(self) -> str:
        target = listed(map(words.stated, self.target))
        return f"the Mahalanobis distance of the mean from ({target}) is {self.claim.in_words()}"

    @property
    def distance(self) -> float:
        return float(np.linalg.norm(np.linalg.solve(self.root, self.gap)))

    def _within(self, n: float, statistic: Array) -> Array:
        """The posterior chance that the distance is under the limit, after n units. `statistic` is n·distance²."""
        below = partial(_noncentral_below, n * self.claim.value**2, len(self.gap))
        if self.is_known:
            return below(statistic)
        return Gamma(floats((n - 1) / 2), floats((n - 1) / 2)).expect(lambda precision: below(statistic * precision))

    @cached_property
    def today(self) -> Array:
        within = np.clip(self._within(self.fit.n, floats(self.fit.n * self.distance**2)), 0, 1)
        return 1 - within if self.claim.upward else within

    def ahead(self, future: float) -> Outlook:
        """The final probability falls as the final statistic grows, so the claim turns at one value of it."""
        claim, seen, n = self.claim, self.fit.n, self.fit.n + future
        wanted, start = claim.standard.doubt if claim.upward else claim.standard.level, n * claim.value**2
        turn = solve_rising(lambda statistic: wanted - self._within(n, statistic), start, start / 4, 0)
        if not turn > 0:  # even a mean right on the target is not shown to be near it
            return Outlook(floats(claim.upward))
        if not self.is_known:
            return share_of((self._final_statistics(future) > turn) == claim.upward)
        near = _noncentral_below(turn * seen / future, len(self.gap), self.distance**2 * seen * n / future)
        return Outlook(1 - near if claim.upward else near)

    def _final_statistics(self, future: float) -> Array:
        """Hotelling's T² at the end of simulated studies.

        Turned so that the true covariance is the identity and today's gap lies along the first axis, all the other
        axes enter through one ratio of χ² variables. So no matrix is drawn.
        """
        rng, seen, size = np.random.default_rng(self.seed), self.fit.n, len(self.gap)

        def chi_square(df: float) -> Array:
            return 2 * rng.standard_gamma(df / 2, STUDIES)

        n, step = seen + future, np.sqrt(1 / seen - 1 / (seen + future))
        along_today = chi_square(seen - 1)
        along = along_today + chi_square(future - 1)
        across = chi_square(size - 1) / chi_square(max(n - 1 - size, 1))
        surprise = rng.standard_normal(STUDIES) * np.sqrt(1 + across)
        gap = self.distance * np.sqrt(along_today / (seen - 1)) + step * surprise
        gap_size, shared = step**2 * across + gap**2 / along, step * across + gap * surprise / along
        return floats(n * (n - 1) * (gap_size - shared**2 / (1 + across + surprise**2 / along)))


def _noncentral_below(x: Real, df: int, shift: Real) -> Array:
    """The noncentral χ² distribution function. SciPy's is slow or nan where it is as good as 0 or 1."""
    lead = np.sqrt(x) - np.sqrt(shift)
    settled = (lead < -38) | (lead > 38 + np.sqrt(df))
    return np.where(settled, lead > 0, special.chndtr(np.where(settled, 1, x), df, np.where(settled, 1, shift)))
