"""The next unit's growth curve, exactly a product of two t densities, and what is left of a partly seen one."""

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import special

from predecide.core import checks
from predecide.core.arrays import Array, Pair, Shape, floats, ignore_float_errors
from predecide.core.errors import InputError
from predecide.core.ranged import fixed
from predecide.distributions.distribution import Distribution, Subject
from predecide.distributions.families.atoms import Empirical
from predecide.distributions.families.continuous import StudentT
from predecide.distributions.joint.multivariate_t import MultivariateT
from predecide.distributions.joint.vectors import Joint
from predecide.distributions.law import Law
from predecide.distributions.numerical.averaged import FiniteMixture, WeightedComponents
from predecide.distributions.reweighted import SmoothlyReweighted, Weight
from predecide.numerics.triangular import column_lengths, qr_factor, squared_lengths

DRAWS = 200_000
MOST_NUMBERS = 10**8
PILOT_ROUNDS, PILOT_DRAWS = 4, 5_000
HEAVY_DF = 5.0
SOBOL_POWER = 13


@dataclass(frozen=True, eq=False)
class CurveLaw:
    """A curve z, less its mean, in two parts: `off` = U′z, which the mean curve cannot follow, and Q′z given that.

    Given `off`, Q′z is `on` moved by off·`slopes` and stretched by √(1 + |lever + off·`tilt`|²).
    """

    mean: Array
    q: Array
    u: Array
    off: MultivariateT
    on: MultivariateT
    slopes: Array
    lever: Array
    tilt: Array

    def on_given(self, off: Array) -> MultivariateT:
        stretch = np.sqrt((1 + squared_lengths(self.lever + off @ self.tilt)) / self.on.df)
        return replace(self.on, loc=off @ self.slopes, stretch=stretch)

    def log_density(self, points: Array) -> Array:
        gaps = points - self.mean
        off = gaps @ self.u
        return self.off.log_density(off) + self.on_given(off).log_density(gaps @ self.q)

    def draws(self, rng: np.random.Generator, size: Shape) -> Array:
        off = self.off.draws(rng, size)
        return floats(self.mean + off @ self.u.T + self.on_given(off).draws(rng, ()) @ self.q.T)

    @property
    def carried(self) -> Array:
        """How the curve moves with `off`."""
        return floats(self.u.T + self.slopes @ self.q.T)

    def spread(self, lost: int) -> Array:
        """A matrix whose cross-products are the covariance if 2 degrees of freedom are `lost`; a shape if none is."""
        off = self.off.factor / np.sqrt(self.off.df - lost)
        variance = (1 + np.sum(self.lever**2) + np.sum((off @ self.tilt) ** 2)) / (self.on.df - lost)
        return np.concatenate([off @ self.carried, np.sqrt(variance) * self.on.factor @ self.q.T])

    @property
    def df(self) -> float:
        """The degrees of freedom of the part with the heavier tail."""
        return min(self.off.df, self.on.df)

    def column(self, place: int) -> "CurvePoint":
        """One point of the curve: its t given `off`, averaged over evenly spread values of `off`."""
        from scipy.stats import qmc

        width = len(self.slopes)
        cells = qmc.Sobol(width + 1, seed=checks.DEFAULT_SEED).random_base2(SOBOL_POWER) + 2.0**-31
        # The first coordinates are spread best, so they get the direction that moves this point, and the mixing.
        axes = np.linalg.qr(self.off.factor @ self.carried[:, [place]], mode="complete")[0]
        scores = special.ndtri(cells[:, 1:]) @ axes.T / np.sqrt(special.chdtri(self.off.df, cells[:, :1]))
        off = np.concatenate([scores, -scores]) @ self.off.factor
        size = column_lengths(self.spread(0))[place]
        scale = self.on_given(off).stretch * max(np.linalg.norm(self.on.factor @ self.q[place]), 1e-9 * size)
        members = StudentT(floats(self.on.df), self.mean[place] + off @ self.carried[:, place], scale)
        variance = np.sum(self.spread(2)[:, place] ** 2) if self.df > 2 else np.inf
        parts = WeightedComponents.of_one(np.full(len(off), 1 / len(off)), members)
        return CurvePoint(floats(0), floats(self.mean[place]), floats(size), floats(self.df), parts, floats(variance))


@dataclass(frozen=True, eq=False)
class CurvePoint(FiniteMixture):
    """A symmetric mixture of t laws whose moments are known exactly."""

    variance: Array

    def mean(self) -> Array:
        return self.centre

    def var(self) -> Array:
        return self.variance

    def shortest_interval(self, level: Array) -> Pair:
        return self.interval(level)


def _checked_draws(draws: object, width: int) -> int:
    size = int(checks.positive_count.one("draws", draws))
    if not 1000 <= size <= MOST_NUMBERS // width:
        raise InputError(f"draws must be from 1,000 to {MOST_NUMBERS // width:,}, but it is {size:,}.")
    return size


@dataclass(frozen=True, eq=False, repr=False)
class CurveDistribution(Joint):
    """The measurements of a new unit along its growth curve. `standard_error` is 0 unless the means are simulated."""

    curve: CurveLaw
    columns: list[Any]
    subject: Subject

    @property
    def extent(self) -> Shape:
        return (len(self.columns),)

    @property
    def standard_error(self) -> float:
        return 0.0

    def mean(self) -> Array:
        """The expected curve.

        Returns:
            An array with an entry for each time.
        """
        return self.curve.mean.copy()

    @ignore_float_errors
    def cov(self) -> Array:
        """The covariance matrix; inf if there are too few units for it to exist.

        Returns:
            A square array.
        """
        spread = self.curve.spread(2)
        return spread.T @ spread if self.curve.df > 2 else np.full(2 * self.extent, np.inf)

    def log_density(self, points: Array) -> Array:
        return self.curve.log_density(points)

    def draws(self, rng: np.random.Generator, size: Shape) -> Array:
        return self.curve.draws(rng, size)

    def marginal(self, place: int) -> Distribution:
        return Distribution(fixed(self.curve.column(place)), self.subject_of(place))

    def _seen(self) -> Array:
        """The whole curve, with nan for what has not been given."""
        return np.full(len(self.curve.mean), np.nan)

    @ignore_float_errors
    def given(self, values: Mapping[Any, float], *, draws: int = DRAWS, rng: object = None) -> "CurveDistribution":
        """The rest of the curve once these points are seen: by quadrature if one is left, else from `draws`.

        Returns:
            A `CurveDistribution` of the other times.
        """
        known, rest, found = self.split(values)
        if found.ndim > 1:
            raise InputError("given takes one number for each column: a growth curve is of one unit.")
        size, generator, seen = _checked_draws(draws, len(self.curve.mean)), checks.generator(rng), self._seen()
        seen[np.flatnonzero(np.isnan(seen))[known]] = found
        part, columns = Slice(self.curve, seen), [self.columns[place] for place in rest]
        proposal = part.proposal(generator)
        if len(rest) == 1:
            law = SmoothlyReweighted(proposal.marginal(0).laws.middle(), ImportanceRatio(part, proposal))
            return LastPoint(self.curve, columns, self.subject_given(known), part, law)
        return RestOfCurve(
            self.curve, columns, self.subject_given(known), part, *part.sample(proposal, generator, size)
        )


@dataclass(frozen=True, eq=False)
class Slice:
    """The density of a curve along the points that are not `seen`, which are nan there."""

    curve: CurveLaw
    seen: Array

    def log_density(self, rest: Array) -> Array:
        points = np.broadcast_to(self.seen, (*rest.shape[:-1], len(self.seen))).copy()
        points[..., np.isnan(self.seen)] = rest
        found = self.curve.log_density(points)
        return np.where(np.isnan(found), -np.inf, found)

    @property
    def df(self) -> float:
        """The degrees of freedom of a t whose tails are at least as heavy as this density's."""
        return self.curve.on.df + len(self.curve.on.columns) - int(np.isnan(self.seen).sum())

    def sample(self, proposal: MultivariateT, rng: np.random.Generator, size: int) -> tuple[Array, Array, float]:
        """Draws, their importance weights, and the log of the integral of the density."""
        points = proposal.draws(rng, (size,))
        ratios = self.log_density(points) - proposal.log_density(points)
        if not np.isfinite(ratios.max()):
            raise InputError("The given values are too far from the data to work with. Check their units.")
        return points, special.softmax(ratios), float(special.logsumexp(ratios) - np.log(size))

    def proposal(self, rng: np.random.Generator) -> MultivariateT:
        """A heavy-tailed t: the conditional of one like the whole curve, moved to where pilot draws find the mass."""
        curve, places = self.curve, list(range(len(self.seen)))
        like = MultivariateT(curve.mean, qr_factor(curve.spread(0)), curve.df, places)
        known = {place: self.seen[place] for place in places if not np.isnan(self.seen[place])}
        proposal = replace(like.given(known), df=min(HEAVY_DF, self.df))
        for _ in range(PILOT_ROUNDS):
            points, weights, _ = self.sample(proposal, rng, PILOT_DRAWS)
            centre = weights @ points
            # The old shape keeps a say, in case a few draws have all the weight.
            old = proposal.factor * proposal.stretch * np.sqrt(min(1, len(centre) * np.sum(weights**2)))
            factor = qr_factor(np.concatenate([(points - centre) * np.sqrt(weights)[:, None], old]))
            proposal = replace(proposal, loc=centre, factor=factor, stretch=floats(1))
        return proposal


class ImportanceRatio(Weight):
    """The density along one point of a curve, over that of a proposal."""

    def __init__(self, part: Slice, proposal: MultivariateT) -> None:
        self.part, self.proposal = part, proposal
        self.decay = max(0, int(part.df - proposal.df))

    def log(self, x: Array) -> Array:
        points = floats(x)[..., None]
        found = self.part.log_density(points) - self.proposal.log_density(points)
        return np.where(np.isnan(found), -np.inf, found)


@dataclass(frozen=True, eq=False, repr=False)
class LastPoint(CurveDistribution):
    """The one point of a curve that has not been seen."""

    part: Slice
    law: Law

    def _seen(self) -> Array:
        return self.part.seen.copy()

    @ignore_float_errors
    def mean(self) -> Array:
        return self.law.mean().reshape(1)

    @ignore_float_errors
    def cov(self) -> Array:
        return self.law.var().reshape(1, 1)

    def log_density(self, points: Array) -> Array:
        return self.law.logpdf(points[..., 0])

    def draws(self, rng: np.random.Generator, size: Shape) -> Array:
        return self.law.draws(rng, size)[..., None]

    def marginal(self, place: int) -> Distribution:
        return Distribution(fixed(self.law), self.subject_of(place))


@dataclass(frozen=True, eq=False, repr=False)
class RestOfCurve(CurveDistribution):
    """Several points of a curve that have not been seen, as weighted draws."""

    part: Slice
    sample: Array
    weights: Array
    log_total: float

    def _seen(self) -> Array:
        return self.part.seen.copy()

    @cached_property
    def standard_error(self) -> float:
        return float(column_lengths((self.sample - self.mean()) * self.weights[:, None]).max())

    def mean(self) -> Array:
        return floats(self.weights @ self.sample)

    def cov(self) -> Array:
        found = np.cov(self.sample.T, aweights=self.weights, ddof=0)
        return floats(found if self.part.df > 2 else np.full_like(found, np.inf))

    def log_density(self, points: Array) -> Array:
        return self.part.log_density(points) - self.log_total

    def draws(self, rng: np.random.Generator, size: Shape) -> Array:
        return floats(self.sample[rng.choice(len(self.weights), size, p=self.weights)])

    def marginal(self, place: int) -> Distribution:
        values, codes = np.unique(self.sample[:, place], return_inverse=True)
        return Distribution(fixed(Empirical(values, floats(np.bincount(codes, self.weights)))), self.subject_of(place))


class FreeCurve(MultivariateT):
    """A curve with as many coefficients as points, which is a plain multivariate t."""

    standard_error = 0.0

    @classmethod
    def of(cls, law: MultivariateT) -> "FreeCurve":
        return cls(*(getattr(law, each.name) for each in fields(law)))

    def given(self, values: Mapping[Any, Any], *, draws: int = DRAWS, rng: object = None) -> "FreeCurve":
        """The rest of the curve, exactly: it takes no draws."""
        return self.of(super().given(values))
