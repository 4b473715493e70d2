"""The posterior of the fraction of a normal population that lies in a range.

Limits are in units of the estimated sd s, from the estimated mean. Given the precision ratio R = s/σ, the true mean
is off by a normal error of variance 1/n in units of σ, and the fraction is high enough when that error is within an
interval. That leaves one integral, over R.
"""

import math
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import special

from predecide.core.arrays import Array, Pair, Shape, floats, patched, shape_of
from predecide.distributions.families.unrolled import log_gamma_hump
from predecide.distributions.fractions.binomial_rules import Rule
from predecide.distributions.fractions.ruled_share import RuledShare, log_gamma_bulk
from predecide.distributions.fractions.shares import LAST_LOGIT, probit_of_logit
from predecide.numerics.ladder import climbed, log_gamma_rule, normal_rule
from predecide.numerics.legendre import gauss_rule
from predecide.numerics.quadrature import integrate, peak_edges
from predecide.numerics.roots import newton
from predecide.numerics.special import LOG_ROOT_TWO_PI, both_tails, gamma_tails
from predecide.numerics.threads import BLOCK, blocks

FAINTEST_RULED = 1e-8  # the rules stop where the density of R has fallen to about 1e-18
MOST_RATIO_ORDER = 1500
CONTOUR_ORDERS = (28, 36, 48, 64, 100, 160)
SLIVER = 1e-3  # a range so narrow that the difference of its ends' tails loses digits
WIDEST_CONTOUR = 300.0  # sds; the points of a wider one lose digits


@dataclass(frozen=True, eq=False)
class NormalShare(RuledShare):
    """The fraction below the limit `lead`, or within `half_width` of it. `df` is None if σ is known."""

    n: Array
    df: Array | None
    lead: Array
    half_width: Array | None

    def logit_location_scale(self) -> Pair:
        if self.half_width is None:
            depth, centre = self.lead, special.log_ndtr(self.lead) - special.log_ndtr(-self.lead)
        else:
            depth, (hit, miss) = self.half_width - np.abs(self.lead), _covered(self.half_width, np.abs(self.lead))
            centre = np.log(hit) - np.log(miss)
        width = np.sqrt(1 / self.n + (0 if self.df is None else (1 + depth**2) / (2 * self.df)))
        return np.clip(centre, -LAST_LOGIT / 2, LAST_LOGIT / 2), (1.6 + np.abs(depth)) * width

    def chances_at(self, ratio: Array, error: Array) -> Pair:
        """τ and 1 − τ, given R and the error of the mean as a standard normal value."""
        lead = self.lead * ratio + error / np.sqrt(self.n)
        if self.half_width is None:
            return special.ndtr(lead), special.ndtr(-lead)
        return _covered(self.half_width * ratio, np.abs(lead))

    def draws(self, rng: np.random.Generator, shape: Shape) -> Array:
        ratio = floats(1) if self.df is None else np.sqrt(rng.chisquare(self.df, shape) / self.df)
        return self.chances_at(ratio, rng.standard_normal(shape))[0]

    def logit_tails(self, w: Array) -> Pair:
        return self._tails(w, FAINTEST_RULED)

    def body_tails(self, w: Array) -> Pair:
        return self._tails(w, 0)

    def _tails(self, w: Array, faintest: float) -> Pair:
        """The tails of logit τ, by fixed rules over the body of R. Those under `faintest` are integrated adaptively."""
        root_n, df = np.sqrt(self.n), floats(np.inf) if self.df is None else self.df
        if self.half_width is not None:
            common, low = (root_n, df, np.abs(self.lead), self.half_width, w), w < self.logit_location_scale()[0]
            return both_tails(partial(_within, faintest), low, (*common, 0.0), (*common, 1.0))
        z = probit_of_logit(w)
        if self.df is None:
            return special.ndtr(root_n * (z - self.lead)), special.ndtr(root_n * (self.lead - z))
        way = np.where(z < self.lead, -1.0, 1.0)  # towards the smaller tail, or one that is at most 0.7
        small = _beyond_by_rule(root_n, df, self.lead, z, way)
        small = patched(small, ~(small >= faintest) & ~np.isnan(z), _beyond, root_n, df, way * self.lead, way * z)
        return np.where(way < 0, small, 1 - small), np.where(way < 0, 1 - small, small)

    def rule(self, order: int) -> Rule:
        ratios, errors, weights = parameter_rule(self.df, order, folded=False)
        hit, miss = self.chances_at(ratios, errors)
        return hit.reshape(-1, hit.shape[-1]), miss.reshape(-1, hit.shape[-1]), weights.reshape(-1, weights.shape[-1])


def error_rule(order: int, *, folded: bool) -> Pair:
    """A Gauss-Hermite rule for the error of the mean. A `folded` one, of even order, is for even functions."""
    errors, weights = normal_rule(order)
    return (errors[len(errors) // 2 :], 2 * weights[len(errors) // 2 :]) if folded else (errors, weights)


def parameter_rule(df: Array | None, order: int, *, folded: bool) -> tuple[Array, Array, Array]:
    """R down the first axis, the error of the mean down the second, and their weights."""
    if df is None:
        errors, weights = error_rule(order, folded=folded)
        return np.ones((1, 1, 1)), errors, weights[None]
    # The sd moves the fraction more than the mean does, so it gets more of the nodes.
    (errors, across), (y, along) = error_rule(order // 2 + 2, folded=folded), log_gamma_rule(df / 2, order)
    return np.exp(y / 2)[:, None], errors, along[:, None] * across


def _ratio_density(df: Array, y: Array) -> Array:
    """The density of y = log R², where df·R² is chi-squared."""
    return np.exp(log_gamma_hump(df / 2, y))


def _ratio_edges(df: Array) -> list[Array]:
    return [np.minimum(edge, 8) for edge in peak_edges(0.0, np.sqrt(2 / df + 4 / df**2))]


def _beyond_by_rule(root_n: Array, df: Array, lead: Array, z: Array, way: Array) -> Array:
    """`_beyond`, or its complement where `way` is −1. It is nan where R moves the limit too fast for a rule."""
    # The order follows the steepness of Φ in R, and a small df makes R's own density harder. It gives 11 digits.
    needed = 24 + 100 / df + 16 * (root_n * lead) ** 2 / df
    suits, (distinct, places) = needed < MOST_RATIO_ORDER, np.unique(df, return_inverse=True)
    y, weights = log_gamma_rule(distinct / 2, 8 * math.ceil(np.max(needed, where=suits, initial=1) / 8))
    ratios, total = np.exp(y / 2), np.zeros(shape_of(root_n, df, lead, z))
    places = places.reshape((1,) * (total.ndim - df.ndim) + df.shape)
    slope, start = way * root_n * lead, way * root_n * z
    for some in blocks(len(y), max(1, BLOCK // max(1, total.size))):
        total += (weights[some][:, places] * special.ndtr(slope * ratios[some][:, places] - start)).sum(axis=0)
    return np.where(suits, total, np.nan)


def _beyond(root_n: Array, df: Array, lead: Array, z: Array) -> Array:
    """The chance that the limit lies more than z true sds above the true mean."""
    found = integrate(
        lambda y: _ratio_density(df, y) * special.ndtr(root_n * (lead * np.exp(y / 2) - z)),
        _ratio_edges(df),
        shape_of(root_n, lead, z),
    )
    return np.minimum(found, 1)


def _within(
    faintest: float, root_n: Array, df: Array, middle: Array, half_width: Array, w: Array, upper: Array
) -> Array:
    """P(logit τ > w) where `upper` is 1 and its complement where 0, for a range with two ends."""
    subject = root_n, df, middle, half_width, w, floats(upper)
    if np.isinf(df).all():
        return _over_ratios(*subject)
    least = _centred_radius(w)
    radii = np.stack([np.maximum(half_width * np.exp(y / 2), least) for y in log_gamma_bulk(df / 2)])
    log_far = special.log_ndtr(-radii - _largest_offset(radii, least, w)) - special.log_expit(-w)
    start, stop = np.where(radii == least, 0, np.arcsinh(-special.ndtri_exp(log_far) / 3))
    # A mean far better known than the sd, or a far contour under a vague sd, has a step that every rule may miss.
    smooth = (root_n**2 < 1000 * df) & (np.abs(w) < 20 * df**2)
    found = climbed(
        (subject, start, stop),
        lambda some, order, _: _along_contour(*some, order) + 1e-30,  # so that two rules can agree on nothing
        CONTOUR_ORDERS,
        suits=smooth & (half_width < WIDEST_CONTOUR),
        otherwise=lambda _: floats(np.nan),
        slack=0 if faintest else 1e-9,
    )
    found = found + (1 - upper) * gamma_tails(df / 2, df / 2 * (least / half_width) ** 2)[0]
    return np.minimum(patched(found, ~(found >= faintest), _over_ratios, *subject), 1)


def _along_contour(subject: tuple[Array, ...], start: Array, stop: Array, order: int) -> Array:
    """The integral over R, along the ranges that hold just the fraction with logit w.

    They need no search: each leaves the share Φ(v) of what it misses beyond its nearer end, and the rest beyond the
    farther. The rule runs from `start` to `stop` in t, where v = 3·sinh t.
    """
    (root_n, df, middle, half_width, w, upper), rule = subject, gauss_rule(order)
    v, log_miss = 3 * np.sinh(start + (stop - start) * rule.nodes[:, None]), special.log_expit(-w)
    log_far = special.log_ndtr(-v)
    near, far = (-special.ndtri_exp(log_miss + log_share) for log_share in (np.log1p(-np.exp(log_far)), log_far))
    radius, offset = (far + near) / 2, (far - near) / 2
    radius = patched(radius, radius * (1 + offset) < SLIVER, _sliver_radius, radius, offset, w)
    ratio, way = radius / half_width, 2 * upper - 1
    pace = -np.expm1(-2 * radius * offset) / radius * np.exp(log_miss + (far - v) * (far + v) / 2) * np.sqrt(9 + v * v)
    nearer, farther = root_n * (offset - middle * ratio), root_n * (offset + middle * ratio)
    chance = special.ndtr(way * nearer) - way * special.ndtr(-farther)
    return floats((stop - start) * (rule.weights @ (pace * _ratio_density(df, 2 * np.log(ratio)) * chance)))


def _centred_radius(w: Array) -> Array:
    """The radius about the mean, in sds, that holds the fraction with logit w."""
    return np.where(w < 0, np.sqrt(2) * special.erfinv(special.expit(w)), -special.ndtri(special.expit(-w) / 2))


def least_radius(offset: Array, w: Array) -> Array:
    """The radius about a point `offset` ≥ 0 sds from the mean that holds the fraction with logit w."""

    def excess(radius: Array) -> Pair:
        inside, outside = _covered(radius, offset)
        gain = sum(np.exp(-(end**2) / 2 - LOG_ROOT_TWO_PI) for end in (radius - offset, radius + offset))
        return np.log(inside / outside) - w, gain / inside + gain / outside

    centred = _centred_radius(w)
    low = np.maximum(centred, probit_of_logit(w) + offset)
    return newton(excess, low, low, centred + offset, within=1e-6 * low)


def _over_ratios(root_n: Array, df: Array, middle: Array, half_width: Array, w: Array, upper: Array) -> Array:
    """`_within`, by an adaptive integral over R."""
    least = _centred_radius(w)

    def given(ratio: Array) -> Array:
        slack = _largest_offset(half_width * ratio, least, w)
        inside, outside = _covered(root_n * slack, root_n * middle * ratio)
        return np.where(upper > 0, inside, outside)

    if np.isinf(df).all():
        return given(floats(1))
    # Below this log R² the range is too narrow even when centred; above it the slack grows like a square root.
    start = 2 * np.log(least / half_width)
    edges = [np.sqrt(np.maximum(edge - start, 0)) for edge in _ratio_edges(df)]
    found = integrate(
        lambda v: 2 * v * _ratio_density(df, start + v * v) * given(np.exp((start + v * v) / 2)),
        edges,
        shape_of(root_n, middle, upper),
    )
    too_narrow = gamma_tails(df / 2, df / 2 * np.exp(start))[0]
    return floats(np.minimum(found + (1 - upper) * too_narrow, 1))


def _covered(radius: Array, offset: Array) -> Pair:
    """The standard normal mass within `radius` of a point `offset` ≥ 0 from the centre, and the mass outside."""
    beyond = special.ndtr(-radius - offset)
    inside = patched(special.ndtr(radius - offset) - beyond, radius * (1 + offset) < SLIVER, _sliver, radius, offset)
    return inside, special.ndtr(offset - radius) + beyond


def _sliver(radius: Array, offset: Array) -> Array:
    return floats(2 * radius * np.exp(-(offset**2) / 2 - LOG_ROOT_TWO_PI) * (1 + radius**2 * (offset**2 - 1) / 6))


def _sliver_radius(rough: Array, offset: Array, w: Array) -> Array:
    rough = np.maximum(rough, 1e-16)
    return floats(rough * special.expit(w) / _sliver(rough, offset))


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
    high = np.maximum((radius - probit_of_logit(w)) ** 2, low)
    start = np.where(radius**2 * low < 1, low, high)
    return np.where(radius == least, 0, np.sqrt(newton(shortfall, start, low, high, within=1e-7 * start + 1e-14)))
