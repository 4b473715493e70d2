"""A standard t of one or two dimensions that is known to lie in a box, and the laws of quantities tied to it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

import numpy as np
from scipy import special

from predecide.core.arrays import Array, Pair, Real, floats, patched
from predecide.distributions.families.continuous import InverseGamma, StudentT
from predecide.distributions.families.on_logs import log_one_less
from predecide.distributions.numerical.by_density import ByDensity, around

Sides: TypeAlias = tuple[Array, ...]

NORMAL_DF = floats(1e15)
NO_DIGITS = 1e8  # a log density this large is known too roughly to integrate, and counts for nothing


def _standard(df: Array) -> StudentT:
    return StudentT(df, floats(0), floats(1))


def _log_far_tail(df: Array, t: Array) -> Array:
    """The tail's hypergeometric series. Where the tail underflows, each term is under 1% of the last."""
    term = total = np.ones_like(t)
    for k in range(8):
        term = -term * (k + 0.5) / (df / 2 + 1 + k) * df / t**2
        total = total + term
    return floats(_standard(df).logpdf(t) + np.log((1 / t + t / df) * total))


def log_t_above(df: Array, t: Array) -> Array:
    """The log of the upper tail of a standard t, however far out."""
    tail = special.stdtr(df, -t)
    return patched(np.log(tail), (tail < 1e-290) & (t < 1e150), _log_far_tail, df, t)


def _log_sliver(df: Array, middle: Array, length: Array) -> Array:
    """Gauss's rule with two nodes."""
    left, right = (_standard(df).logpdf(middle + way * length / np.sqrt(12)) for way in (-1, 1))
    return floats(np.logaddexp(left, right) + np.log(length / 2))


def log_t_between(df: Array, low: Array, high: Array, length: Array) -> Array:
    """The log of the mass of a standard t between two points, whose distance is passed to keep its digits."""
    upper = low > -high
    near, far = log_t_above(df, np.where(upper, low, -high)), log_t_above(df, np.where(upper, high, -low))
    found = np.where(near == -np.inf, near, near + log_one_less(np.minimum(far - near, 0)))
    narrow = length * (df + 1) * (1 + np.abs(low)) < 0.01 * (df + low**2)
    return patched(found, narrow, _log_sliver, df, low + length / 2, length)


@dataclass(frozen=True, eq=False)
class Box:
    """A range for each of one or two standard t variables. `slack` is √(1 − correlation²), kept for its digits."""

    df: Array
    lows: tuple[Array, ...]
    highs: tuple[Array, ...]
    lengths: tuple[Array, ...]
    correlation: Array
    slack: Array

    def swapped(self) -> "Box":
        return Box(self.df, self.lows[::-1], self.highs[::-1], self.lengths[::-1], self.correlation, self.slack)

    def standardised(self, centres: Sequence[Real], scales: Sequence[Array]) -> tuple[Sides, Sides, Sides]:
        """The lows, highs and lengths, measured from these centres in these scales."""
        each = zip(self.lows, self.highs, self.lengths, centres, scales, strict=True)
        ranges = [((low - at) / scale, (high - at) / scale, length / scale) for low, high, length, at, scale in each]
        lows, highs, lengths = zip(*ranges, strict=True)
        return lows, highs, lengths

    def conditional_scale(self, value: Array) -> Array:
        """How the scale of one t variable grows, given the value of another that is not correlated with it."""
        return floats(np.sqrt((self.df + value**2) / (self.df + 1)))

    def second_given(self, first: Array) -> tuple["Box", Array, Array]:
        """The second variable given the first: its standardised range, its centre and its scale."""
        centre, scale = self.correlation * first, self.slack * self.conditional_scale(first)
        low, high = (self.lows[1] - centre) / scale, (self.highs[1] - centre) / scale
        return Box(self.df + 1, (low,), (high,), (self.lengths[1] / scale,), floats(0), floats(1)), centre, scale

    def log_height(self, first: Array) -> Array:
        """The log density of the first variable, times the chance that any second one is in its range."""
        found = _standard(self.df).logpdf(first)
        return found if len(self.lows) == 1 else found + self.second_given(first)[0].log_mass

    def _excess(self, first: Array) -> Array:
        """How far the second variable's range is from its centre, in its own scale."""
        if len(self.lows) == 1:
            return floats(0)
        centre = self.correlation * first
        return floats((np.clip(centre, self.lows[1], self.highs[1]) - centre) / self.slack)

    @cached_property
    def densest(self) -> tuple[Array, Array, Array]:
        """The first variable at the densest point of the box, its rough width, and the point's squared distance."""
        low, high = self.lows[0], self.highs[0]
        pulls = [np.where(np.isinf(end), 0, self.correlation * end) for end in (*self.lows[1:], *self.highs[1:])]
        first, distance = floats(0), floats(np.inf)
        for trial in (np.clip(pull, low, high) for pull in [floats(0), *pulls]):
            reached = trial**2 + self._excess(trial) ** 2
            first, distance = np.where(reached < distance, trial, first), np.minimum(reached, distance)
        scale = self.conditional_scale(np.sqrt(distance))
        slope = np.abs(first - self._excess(first) * self.correlation / self.slack)
        return first, np.minimum(np.minimum(scale * self.slack, scale**2 / slope), self.lengths[0]), distance

    @cached_property
    def log_mass(self) -> Array:
        low, high, length = self.lows[0], self.highs[0], self.lengths[0]
        if len(self.lows) == 1:
            return log_t_between(self.df, low, high, length)
        centre, width, _ = self.densest
        top = self.log_height(centre)
        before = np.where(centre == low, 0, np.where(centre == high, length, centre - low))
        after = np.where(centre == low, length, high - centre)
        lost = ~(top > -NO_DIGITS)

        def height(offset: Array) -> Array:
            return np.where(lost, 0, np.exp(self.log_height(centre + offset) - top))

        return np.where(lost, top, top + np.log(around(height, floats(0), width, -before, after)))

    @property
    def highest_order(self) -> Array:
        """Moments are finite below this order. Each closed range takes one dimension out of the tails."""
        return floats(self.df + sum(map(np.isfinite, self.lengths)))

    def first(self) -> "Side":
        """The law of the first variable."""
        centre, width, _ = self.densest
        closed = np.isfinite(self.lengths[0])
        return Side(0 * centre, centre, width, np.where(closed, np.inf, self.highest_order), self)

    def sides(self) -> list["Side"]:
        return [self.first()] if len(self.lows) == 1 else [self.first(), self.swapped().first()]

    @cached_property
    def moments(self) -> Pair:
        """The mean vector and covariance matrix, for one box."""
        if len(self.lows) == 2 and np.isinf(self.lengths[0]) and np.isfinite(self.lengths[1]):
            # Given a far value of the first variable, a closed range of the second is narrower than its rounding.
            mean, covariance = self.swapped().moments
            return mean[::-1], covariance[::-1, ::-1]
        sides = self.sides()
        mean = floats([np.where(side.has_moment(1), side.mean(), np.nan) for side in sides])
        covariance = np.diag([float(side.var()) for side in sides])

        def product(first: Array) -> Array:
            box, centre, scale = self.second_given(first)
            return floats((first - mean[0]) * (centre + scale * box.first().mean() - mean[1]))

        if len(sides) == 2 and self.highest_order > 2:
            covariance[0, 1] = covariance[1, 0] = sides[0].expect(product)
        return mean, covariance


@dataclass(frozen=True, eq=False)
class Side(ByDensity):
    """The first variable of a box."""

    box: Box

    def support(self) -> tuple[Real, Real]:
        return self.box.lows[0], self.box.highs[0]

    def logpdf(self, x: Array) -> Array:
        low, high = self.support()
        return np.where((x < low) | (x > high) | np.isinf(x), -np.inf, self.box.log_height(x) - self.box.log_mass)

    def mean(self) -> Array:
        return self.centre + self.expect(lambda x: x - self.centre)


@dataclass(frozen=True, eq=False)
class Tied(ByDensity):
    """`loc` + `scale`·T, where T is one more standard t variable, given that the others are in their box.

    `links` are its correlations with them. `rests`, `correlation` and `slack` describe what it leaves of them.
    """

    loc: Array
    scale: Array
    box: Box
    log_mass: Array
    links: tuple[Array, ...]
    rests: tuple[Array, ...]
    correlation: Array
    slack: Array
    average: Array
    variance: Array

    def logpdf(self, x: Array) -> Array:
        t, box = np.clip((x - self.loc) / self.scale, -1e100, 1e100), self.box
        growth = box.conditional_scale(t)
        ranges = box.standardised([link * t for link in self.links], [rest * growth for rest in self.rests])
        inside = Box(box.df + 1, *ranges, self.correlation, self.slack).log_mass
        return floats(StudentT(box.df, self.loc, self.scale).logpdf(x) + inside - self.log_mass)

    def mean(self) -> Array:
        return np.where(self.has_moment(1), self.average, np.nan)

    def var(self) -> Array:
        return np.where(self.has_moment(2), self.variance, np.inf)

    def cumulant(self, a: Array) -> Array:
        return np.inf + 0 * a * self.loc


@dataclass(frozen=True, eq=False)
class LogVariance(ByDensity):
    """The log of the variance that the t variables share, in units of its estimate, given their box."""

    box: Box

    @classmethod
    def of(cls, box: Box) -> "LogVariance":
        centre = np.log(box.conditional_scale(np.sqrt(box.densest[2])) ** 2)
        return cls(floats(0), floats(centre), floats(np.sqrt(2 / box.df)), floats(np.inf), box)

    def logpdf(self, x: Array) -> Array:
        box, sd = self.box, np.exp(np.clip(x, -8, 200) / 2)
        ranges = box.standardised([0] * len(box.lows), [sd] * len(box.lows))
        inside = Box(NORMAL_DF, *ranges, box.correlation, box.slack).log_mass
        free = InverseGamma(box.df / 2, box.df / 2).logpdf(sd**2) + x
        return np.where((x > -8) & (x < 200), free + inside - box.log_mass, -np.inf)
