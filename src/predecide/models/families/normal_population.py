"""What is known of a normal population."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from scipy import special

from predecide.core.arrays import Array, Pair, arrays_in, equal_rows, floats, shape_of
from predecide.core.errors import InputError
from predecide.core.ranged import settled
from predecide.data.summaries.summary import Moments
from predecide.distributions.distribution import Subject
from predecide.distributions.families import continuous
from predecide.distributions.families.atoms import Known
from predecide.distributions.fractions.requirements import CoverageRequirement, is_next_value
from predecide.distributions.law import Law
from predecide.distributions.transformed import Divided, Root, Shifted
from predecide.inference.conjugate import ConjugatePopulation
from predecide.inference.population import at_many_ranks
from predecide.numerics.special import LOG_ROOT_TWO_PI, log_rising

if TYPE_CHECKING:
    from predecide.distributions.fractions.normal_factor import Case
    from predecide.distributions.joint.multivariate_t import MultivariateT

AS_GOOD_AS_KNOWN = 1e30  # observations


@dataclass(frozen=True, eq=False)
class NormalPopulation(ConjugatePopulation):
    """The mean is as well known as from `n` values, and `scale` estimates σ on `df`, or is σ if `df` is None.

    A prior, a regression at a point and a pooled contrast all reduce to these four.
    """

    mean: Array
    n: Array
    scale: Array
    df: Array | None

    def around(self, centre: Array, variance: Array) -> Law:
        """A quantity that is normal given σ, with this variance in units of σ²."""
        scale = self.scale * np.sqrt(variance)
        return continuous.Normal(centre, scale) if self.df is None else continuous.StudentT(self.df, centre, scale)

    def predictive(self) -> Law:
        return self.total(floats(1))

    def total(self, m: Array) -> Law:
        return self.around(m * self.mean, m + m * m / self.n)

    def joint(self, m: int, subject: Subject) -> "MultivariateT":
        from predecide.models.linear.joint import check_joint_size, joint_t

        check_joint_size(m)
        df = floats(np.inf) if self.df is None else self.df
        return joint_t(np.full(m, self.mean), np.full((m, 1), self.n**-0.5), self.scale, df, subject)

    def at_ranks(self, first: Array, second: Array) -> Law:
        sd = self.scale if self.df is None else np.sqrt(at_many_ranks(self.variance(), first))
        return continuous.Normal(self.mean + sd / np.sqrt(self.n) * special.ndtri(second), sd)

    def distance(self, summary: Moments) -> Array:
        """The squared distance of further values from the mean, in this population's metric and units of its scale."""
        return (summary.scatter + (summary.mean - self.mean) ** 2 / (1 / summary.n + 1 / self.n)) / self.scale**2

    def log_predictive(self, summary: Moments) -> Array:
        n, df, distance = summary.n, self.df, self.distance(summary)
        volume = n * (np.log(self.scale) + LOG_ROOT_TWO_PI) + np.log1p(n / self.n) / 2
        if df is None:
            return np.where(n == 0, 0, -distance / 2 - volume)
        kernel = log_rising(df / 2, n / 2) - n / 2 * np.log(df / 2) - (df + n) / 2 * np.log1p(distance / df)
        return np.where(n == 0, 0, kernel - volume)

    def expected_total(self, summary: Moments) -> tuple[Law, Array]:
        return self.total(summary.n), summary.n * summary.mean

    def box_checks(self, summary: Moments) -> list[Array]:
        spread = self._squares_above(summary.scatter / self.scale**2, summary.n - 1)
        return [self._squares_above(self.distance(summary), summary.n), spread]

    def _squares_above(self, squares: Array, terms: Array) -> Array:
        """The upper tail of a sum of squares in units of the squared scale."""
        df = self.df
        law = continuous.Gamma(terms / 2, floats(0.5)) if df is None else continuous.BetaPrime(terms / 2, df / 2, df)
        return np.where(terms <= 0, 1, law.sf(squares))

    def variance(self) -> Law:
        if self.df is None:
            raise InputError("The sd was given as known, so it has no posterior. Leave sd= out of the model.")
        return continuous.InverseGamma(self.df / 2, self.df * self.scale**2 / 2)

    def parameters(self) -> Mapping[str, Callable[[], Law]]:
        return {
            "mean": lambda: Known(self.mean) if np.isinf(self.n).any() else self.around(self.mean, 1 / self.n),
            "sd": lambda: Root(self.variance()),
            "variance": self.variance,
        }

    def fraction(self, above: Array | None, below: Array | None) -> Law:
        from predecide.distributions.fractions.normal_share import NormalShare

        average = self.predictive().inside(above, below)[0]
        if self.df is None and np.isinf(self.n).any():
            return Known(average)
        n = np.minimum(self.n, AS_GOOD_AS_KNOWN)
        if above is not None and below is not None:
            middle = ((above - self.mean) + (below - self.mean)) / 2
            return NormalShare(average, n, self.df, middle / self.scale, (below - above) / (2 * self.scale))
        lead = settled(below) - self.mean if above is None else self.mean - above
        return NormalShare(average, n, self.df, lead / self.scale, None)

    def percentile(self, requirement: CoverageRequirement) -> Law:
        """Groups of one size share a standard law, and so its tables."""
        from predecide.distributions.fractions.percentiles import AlikePercentiles, Percentile

        if not self.mean.ndim:
            return super().percentile(requirement)
        n, df, _ = np.broadcast_arrays(self.n, 0.0 if self.df is None else self.df, self.mean)
        if not (is_live := ~np.isnan(n + df)).any():
            return super().percentile(requirement)
        first, alike = equal_rows([n[is_live], df[is_live]])
        n, df = (size[is_live][first].squeeze() for size in (n, df))
        standard = NormalPopulation(floats(0), n, floats(1), None if self.df is None else df)
        if len(first) == 1:
            return Shifted(Divided(standard.percentile(requirement), 1 / self.scale), self.mean)
        own = super().percentile(requirement)
        if shape_of(*arrays_in(requirement)) or not isinstance(own, Percentile):
            return own
        entry = np.zeros(is_live.shape, dtype=np.intp)
        entry[is_live] = alike
        return AlikePercentiles(own.coverage, Percentile(standard.coverage(requirement)), entry)

    def interval(self, requirement: CoverageRequirement, level: Array, side: str) -> Pair:
        if is_next_value(requirement) or (self.df is None and np.isinf(self.n).any()):
            return super().interval(requirement, level, side)
        from predecide.distributions.fractions.normal_factor import Case, normal_factor

        n = np.minimum(self.n, AS_GOOD_AS_KNOWN)
        reach = self.scale * normal_factor(Case(n, self.df, requirement, level), side == "both", _searched_factor)
        low, high = self.mean - reach, self.mean + reach
        return (
            np.full_like(low, -np.inf) if side == "upper" else low,
            np.full_like(high, np.inf) if side == "lower" else high,
        )


def _searched_factor(case: "Case", two_sided: bool) -> Array:
    standard = NormalPopulation(floats(0), case.n, floats(1), case.df)
    return standard.coverage(case.requirement).interval(case.level, "both" if two_sided else "upper")[1]
