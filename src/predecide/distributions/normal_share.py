"""The posterior of the fraction of a normal population that lies in a range.

Limits are in units of the estimated sd s, from the estimated mean. Given the precision ratio R = s/σ, the true mean
is off by a normal error of variance 1/n in units of σ, and the fraction is high enough when that error is within an
interval. That leaves one integral, over R.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import special

from predecide.core.arrays import Array, Pair, Shape, floats, patched, shape_of
from predecide.distributions.ruled_share import RuledShare
from predecide.distributions.shares import LAST_LOGIT
from predecide.numerics.ladder import climbed, log_gamma_rule, normal_rule
from predecide.numerics.quadrature import integrate, peak_edges
from predecide.numerics.roots import Function, newton
from predecide.numerics.special import (
    LOG_ROOT_TWO_PI,
    both_tails,
    gamma_tails,
    log_gamma_kernel,
    normal_score,
)
from predecide.numerics.threads import elementwise

ERROR_ORDERS = (16, 32, 80, 200, 500)


@dataclass(frozen=True, eq=False)
class NormalShare(RuledShare):
    """The fraction below the limit `lead`, or within `half_width` of it. `df` is None if σ is known."""

    n: Array
    df: Array | None
    lead: Array
    half_width: Array | None

    def logit_outline(self) -> Pair:
        if self.half_width is None:
            depth, centre = self.lead, special.log_ndtr(self.lead) - special.log_ndtr(-self.lead)
        else:
            depth, (hit, miss) = self.half_width - np.abs(self.lead), _covered(self.half_width, np.abs(self.lead))
            centre = np.log(hit) - np.log(miss)
        width = np.sqrt(1 / self.n + (0 if self.df is None else (1 + depth**2) / (2 * self.df)))
        return np.clip(centre, -LAST_LOGIT / 2, LAST_LOGIT / 2), (1.6 + np.abs(depth)) * width

    def draws(self, rng: np.random.Generator, shape: Shape) -> Array:
        ratio = 1.0 if self.df is None else np.sqrt(rng.chisquare(self.df, shape) / self.df)
        lead = self.lead * ratio + rng.standard_normal(shape) / np.sqrt(self.n)
        return special.ndtr(lead) if self.half_width is None else _covered(self.half_width * ratio, np.abs(lead))[0]

    def logit_tails(self, w: Array) -> Pair:
        low = w < self.logit_outline()[0]
        root_n, df = np.sqrt(self.n), floats(np.inf) if self.df is None else self.df
        if self.half_width is None:
            z = normal_score(special.expit(w), special.expit(-w))
            return both_tails(_beyond, low, (root_n, df, -self.lead, -z), (root_n, df, self.lead, z))
        common = root_n, df, self.lead, self.half_width, w
        return both_tails(_within, low, (*common, 0.0), (*common, 1.0))

    def rule(self, order: int) -> tuple[Array, Array, Array]:
        if self.df is None:
            (errors, weights), ratio = normal_rule(order), floats(1)
        else:
            # The sd moves the fraction more than the mean does, so it gets more of the nodes.
            (errors, across), (y, along) = normal_rule(order // 2 + 2), log_gamma_rule(self.df / 2, order)
            ratio, weights = np.exp(y / 2)[:, None], along[:, None] * across
        lead = self.lead * ratio + errors / np.sqrt(self.n)
        if self.half_width is None:
            hit, miss = special.ndtr(lead), special.ndtr(-lead)
        else:
            hit, miss = _covered(self.half_width * ratio, np.abs(lead))
        return hit.reshape(-1, hit.shape[-1]), miss.reshape(-1, hit.shape[-1]), weights.reshape(-1, weights.shape[-1])


def _ratio_density(df: Array) -> Function:
    """The density of log R², where df·R² is chi-squared."""
    half = df / 2
    peak = log_gamma_kernel(half, half)
    return lambda y: np.exp(peak - half * (np.expm1(y) - y))


def _ratio_edges(df: Array) -> list[Array]:
    return [np.minimum(edge, 8) for edge in peak_edges(0.0, np.sqrt(2 / df + 4 / df**2))]


def _beyond(root_n: Array, df: Array, lead: Array, z: Array) -> Array:
    """The chance that the limit lies more than z true sds above the true mean."""
    if np.isinf(df).all():
        return floats(special.ndtr(root_n * (lead - z)))
    # SciPy's noncentral t is quick and sound in the body of a modest one, but not elsewhere.
    modest = (df < 2000) & (root_n * np.maximum(np.abs(lead), np.abs(z)) < 60)
    found = patched(np.nan, modest, partial(elementwise, special.nctdtr), df, root_n * z, root_n * lead)
    return patched(found, ~(found > 1e-4) | ~modest, _beyond_by_integral, root_n, df, lead, z)


def _beyond_by_integral(root_n: Array, df: Array, lead: Array, z: Array) -> Array:
    density = _ratio_density(df)
    found = integrate(
        lambda y: density(y) * special.ndtr(root_n * (lead * np.exp(y / 2) - z)),
        _ratio_edges(df),
        shape_of(root_n, lead, z),
    )
    return np.minimum(found, 1)


def _within(root_n: Array, df: Array, middle: Array, half_width: Array, w: Array, upper: Array) -> Array:
    """P(logit τ > w) where `upper` is 1 and its complement where 0, for a range with two ends."""

    def over_errors(subject: tuple[Array, ...], order: int, _: Array) -> Array:
        (root_n, df, middle, half_width, w, upper), (errors, weights) = subject, normal_rule(order)
        too_narrow, enough = gamma_tails(df / 2, df / 2 * least_ratio(middle, half_width, errors / root_n, w) ** 2)
        return floats((weights * np.where(upper > 0, enough, too_narrow)).sum(axis=0))

    # A range that holds the estimated mean only gains as R grows. The rule is for an R that is the wider unknown.
    suits = (np.abs(middle) < half_width) & (df < root_n**2 * (2 * _centred_radius(w)) ** 2)
    subject = tuple(map(floats, (root_n, df, middle, half_width, w, upper)))
    found = climbed(subject, over_errors, ERROR_ORDERS, suits=suits, otherwise=lambda left: _over_ratios(*left))
    return np.minimum(found, 1)


def _centred_radius(w: Array) -> Array:
    """The radius about the mean, in sds, that holds the fraction with logit w."""
    return np.where(w < 0, np.sqrt(2) * special.erfinv(special.expit(w)), -special.ndtri(special.expit(-w) / 2))


def least_ratio(middle: Array, half_width: Array, error: Array, w: Array) -> Array:
    """The R at which a range about the estimated mean reaches the fraction with logit w, given the mean's error."""
    up, down = half_width + middle, half_width - middle

    def excess(ratio: Array) -> Pair:
        inside, outside = _covered(half_width * ratio, np.abs(middle * ratio + error))
        gain = sum(
            speed * np.exp(-((speed * ratio + lead) ** 2) / 2 - LOG_ROOT_TWO_PI)
            for speed, lead in ((up, error), (down, -error))
        )
        return np.log(inside / outside) - w, gain / inside + gain / outside

    radius, z = _centred_radius(w), normal_score(special.expit(w), special.expit(-w))
    low = np.maximum(radius / half_width, np.maximum((z - error) / up, (z + error) / down))
    return newton(excess, low, low, np.maximum((radius - error) / up, (radius + error) / down), within=1e-6 * low)


def _over_ratios(root_n: Array, df: Array, middle: Array, half_width: Array, w: Array, upper: Array) -> Array:
    """`_within`, by an adaptive integral over R."""
    least = _centred_radius(w)

    def given(ratio: Array) -> Array:
        slack = _largest_offset(half_width * ratio, least, w)
        inside, outside = _covered(root_n * slack, root_n * np.abs(middle) * ratio)
        return np.where(upper > 0, inside, outside)

    if np.isinf(df).all():
        return given(floats(1))
    # Below this log R² the range is too narrow even when centred; above it the slack grows like a square root.
    start, density = 2 * np.log(least / half_width), _ratio_density(df)
    edges = [np.sqrt(np.maximum(edge - start, 0)) for edge in _ratio_edges(df)]
    found = integrate(
        lambda v: 2 * v * density(start + v * v) * given(np.exp((start + v * v) / 2)),
        edges,
        shape_of(root_n, middle, upper),
    )
    too_narrow = gamma_tails(df / 2, df / 2 * np.exp(start))[0]
    return floats(np.minimum(found + (1 - upper) * too_narrow, 1))


def _covered(radius: Array, offset: Array) -> Pair:
    """The standard normal mass within `radius` of a point `offset` ≥ 0 from the centre, and the mass outside."""
    beyond = special.ndtr(-radius - offset)
    inside = patched(special.ndtr(radius - offset) - beyond, radius * (1 + offset) < 1e-3, _sliver, radius, offset)
    return inside, special.ndtr(offset - radius) + beyond


def _sliver(radius: Array, offset: Array) -> Array:
    return floats(2 * radius * np.exp(-(offset**2) / 2 - LOG_ROOT_TWO_PI) * (1 + radius**2 * (offset**2 - 1) / 6))


def _largest_offset(radius: Array, least: Array, w: Array) -> Array:
    """How far off centre a range of this radius may lie and still hold the fraction with logit w."""
    radius = np.maximum(radius, least)

    def shortfall(square: Array) -> Pair:
        offset = np.sqrt(square)
        inside, outside = _covered(radius, offset)
        loss = np.exp(-((radius - offset) ** 2) / 2 - LOG_ROOT_TWO_PI) * radius * special.exprel(-2 * radius * offset)
        return w - np.log(inside / outside), loss / inside + loss / outside

    # The mass is even in the offset, so it is smooth in its square. Each bound is tight at one end.
    low = 2 * np.log(radius / least)
    high = np.maximum((radius - normal_score(special.expit(w), special.expit(-w))) ** 2, low)
    start = np.where(radius**2 * low < 1, low, high)
    return np.where(radius == least, 0, np.sqrt(newton(shortfall, start, low, high, within=1e-7 * start + 1e-14)))
