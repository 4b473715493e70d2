"""Families that are normal on some scale, fitted to each group in closed form, or by a few Newton steps if censored."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple, TypeAlias

import numpy as np
from scipy import special

from predecide.core.arrays import Array, Index, Mask, Pair, floats
from predecide.data.summaries.distinct import Distinct
from predecide.numerics.special import LOG_ROOT_TWO_PI

FEWEST = 3  # values above 0, under which the spread leans on a prior
PRIOR_DF = 2.0  # of that prior, whose sd is 1 on the log scale
MOST_STEPS = 50


class Outline(NamedTuple):
    """Of the detected values of each group, which fix its scales."""

    least: Array
    median: Array
    most: Array
    sd: Array

    def at(self, which: Index) -> "Outline":
        return Outline(*(each[which] for each in self))


Transform: TypeAlias = Callable[[Array, Outline], Pair]
"""Gives the values on a scale, and the log of its slope there."""


def _plain(x: Array, of: Outline) -> Pair:
    return (x - of.median) / of.sd, -np.log(of.sd) + 0 * x


def _box_cox(power: float, x: Array, of: Outline) -> Pair:
    logs = np.log(x / of.most)
    return np.expm1(power * logs) / power if power else logs, (power - 1) * logs - np.log(of.most)


def _johnson(pivot: str, x: Array, of: Outline) -> Pair:
    """Straight near the pivot, and logarithmic from one sd away."""
    z = (x - getattr(of, pivot)) / of.sd
    return np.arcsinh(z), -np.log(np.sqrt(1 + z * z) * of.sd)


def _johnson_of_log(x: Array, of: Outline) -> Pair:
    """The logarithm, drawn in from about one and a half of its sds either side of the median."""
    width = 1.5 * np.log1p(of.sd / of.median)
    z = np.log(x / of.median) / width
    return np.arcsinh(z), -np.log(np.sqrt(1 + z * z) * width * x)


def _short_tailed(inner: Transform, x: Array, of: Outline) -> Pair:
    """Another scale, stretched ever faster towards both ends of the sample and beyond."""
    (y, log_slope), low, high = inner(x, of), inner(of.least, of)[0], inner(of.most, of)[0]
    width = 0.35 * np.where(high > low, high - low, 1)
    z = np.clip((y - (low + high) / 2) / width, -200, 200)
    return np.sinh(z), log_slope + np.log(np.cosh(z) / width)


class Scale(NamedTuple):
    apply: Transform
    prior: float
    takes_negatives: bool
    rows: float = 0  # under which it soon loses its prior weight, since the sample itself places the scale


_log, _cube_root = partial(_box_cox, 0), partial(_box_cox, 1 / 3)
SCALES = {
    "Normal": Scale(_plain, 1.3, True),
    "LogNormal": Scale(_log, 1.2, False),
    "Gamma": Scale(_cube_root, 0.9, False),  # the cube root of a gamma value is nearly normal
    "HeavyTailed": Scale(partial(_johnson, "median"), 0.6, True, 5),
    # An average errs towards its middle, so a common shape such as the lognormal must not be its heaviest.
    "HeavyTailedLog": Scale(_johnson_of_log, 0.4, False, 5),
    "RightSkewed": Scale(partial(_johnson, "least"), 0.4, True, 5),
    "LeftSkewed": Scale(partial(_johnson, "most"), 0.5, True, 5),
    "ShortTailed": Scale(partial(_short_tailed, _plain), 0.4, True, 20),
    "ShortTailedRoot": Scale(partial(_short_tailed, _cube_root), 0.4, False, 20),
    "ShortTailedLog": Scale(partial(_short_tailed, _log), 0.25, False, 20),
}


@dataclass(frozen=True, eq=False)
class Body:
    """The rows that the scales are fitted to: all but the zeros of a group that has nothing below 0."""

    detected: Distinct
    limits: Distinct
    is_signed: Mask
    is_sparse: Mask  # whether the values stand for limits
    rounding: float  # the variance that rounding hides

    @cached_property
    def is_scant(self) -> Mask:
        return (self.detected.n < FEWEST) | (self.detected.lengths < 2) | self.is_sparse

    @cached_property
    def outline(self) -> Outline:
        rows = self.detected
        least, most = (np.where(rows.n > 0, end, 1) for end in (rows.smallest(rows.low), rows.largest(rows.low)))
        passed = np.cumsum(rows.count) - rows.spread(np.cumsum(rows.n) - rows.n)
        middle = (
            rows.smallest(np.where(passed >= rows.spread(rows.n) / 2 + step, rows.low, np.inf)) for step in (0, 0.25)
        )
        median = np.where(rows.n > 0, sum(each / 2 for each in middle), 1)
        sd = rows.centre_and_scatter()[1]
        return Outline(least, floats(median), most, np.where(most > least, sd, np.abs(most) + (most == 0)))


@dataclass(frozen=True, eq=False)
class NormalOnScale:
    """The posterior of each group. With y on the scale, h·y − γ is standard normal, and h is a scaled χ."""

    scale: Scale
    outline: Outline
    pivot: Array  # the y at which the doubts about h and γ are independent
    slope: Array
    offset: Array
    df: Array
    log_likelihood: Array  # near its peak, or -inf for a group that the scale cannot take

    def score(self, x: Array, which: Index) -> Array:
        """The normal score of the next value's cdf. That is a noncentral t, here by its signed root deviance."""
        y = np.clip(self.scale.apply(x, self.outline.at(which))[0], -1e100, 1e100)
        u, offset, df = self.slope[which] * (y - self.pivot[which]), self.offset[which], self.df[which]
        factor = (8 * df + 1) / (8 * df + 3)
        if not self.offset.any():  # as without non-detects
            return floats(np.copysign(np.sqrt(np.log1p(u * u / df) * (df * factor**2)), u))
        pull, size = u * offset, u * u + df
        root = np.sqrt(pull * pull + 4 * df * size)
        h = np.where(pull > 0, (pull + root) / (2 * size), 2 * df / (root - pull))
        deviance = (h * u - offset) ** 2 + df * (h * h - 1 - 2 * np.log(h))
        return floats(np.copysign(np.sqrt(np.maximum(deviance, 0)), u - offset) * factor)


def fitted_on(scale: Scale, body: Body) -> NormalOnScale:
    """Under the prior 1/σ."""
    rows, limits, outline = body.detected, body.limits, body.outline
    y, log_slope = scale.apply(rows.low, outline.at(rows.owner))
    n = np.maximum(rows.n, 1)
    mean = rows.total(y) / n
    scatter = rows.total((y - rows.spread(mean)) ** 2 + (body.rounding and body.rounding * np.exp(2 * log_slope)))
    prior_sd = np.exp(scale.apply(outline.most, outline)[1]) * np.maximum(np.abs(outline.most), outline.sd)
    prior_df = PRIOR_DF * body.is_scant
    scatter, df = scatter + np.where(body.is_scant, prior_df * prior_sd**2, 0), n - 1 + prior_df
    sd = np.sqrt(scatter / df)
    cuts = (scale.apply(limits.high, outline.at(limits.owner))[0] - limits.spread(mean)) / limits.spread(sd)
    h, gamma, (of_gamma, mixed, of_h) = _peak(n, df, limits, cuts)
    pivot, widening = -mixed / of_gamma, np.sqrt(1 + 1 / of_gamma)
    height = rows.total(log_slope) + rows.n * (np.log(h / sd) - LOG_ROOT_TWO_PI) - (h * h * df + n * gamma**2) / 2
    height += limits.total(special.log_ndtr(limits.spread(h) * cuts - limits.spread(gamma)))
    return NormalOnScale(
        scale,
        outline,
        mean + sd * pivot,
        h / (sd * widening),
        (gamma - pivot * h) / widening,
        h * h * (of_h - mixed**2 / of_gamma) / 2,
        np.where(np.isfinite(height) & (scale.takes_negatives | ~body.is_signed), height, -np.inf),
    )


def _peak(n: Array, df: Array, limits: Distinct, cuts: Array) -> tuple[Array, Array, tuple[Array, Array, Array]]:
    """The likeliest h and γ of standardised values, with the curvature. The log density is concave in these two."""
    h, gamma = np.ones(len(n)), np.zeros(len(n))
    for _ in range(MOST_STEPS):
        z = limits.spread(h) * cuts - limits.spread(gamma)
        mills = np.sqrt(2 / np.pi) / special.erfcx(-z / np.sqrt(2))
        bend = np.clip(mills * (mills + z), 0, 1)
        by_gamma, by_h = -n * gamma - limits.total(mills), df / h - h * df + limits.total(mills * cuts)
        of_gamma, mixed = n + limits.total(bend), -limits.total(bend * cuts)
        of_h = df / h**2 + df + limits.total(bend * cuts**2)
        determinant = of_gamma * of_h - mixed**2
        move_gamma, move_h = (of_h * by_gamma - mixed * by_h), (of_gamma * by_h - mixed * by_gamma)
        move_gamma, move_h = move_gamma / determinant, move_h / determinant
        if not np.any((np.abs(move_h) > 1e-7 * h) | (np.abs(move_gamma) > 1e-7)):
            break
        share = np.minimum(1, 0.9 * h / np.abs(np.minimum(move_h, 0)))
        h, gamma = h + share * move_h, gamma + share * move_gamma
    return h, gamma, (of_gamma, mixed, of_h)
