"""The continuous conjugate families."""

from abc import abstractmethod
from dataclasses import dataclass

import numpy as np
from scipy import special

from predecide.core.arrays import Array, Mask, Pair, Real, Shape, floats, patched, per_distinct, picked, with_fields
from predecide.distributions.families.pearson import Pearson
from predecide.distributions.families.unrolled import Positive, Unrolled, log_beta_hump, log_gamma_hump
from predecide.distributions.law import Cut, Law, Tilt
from predecide.numerics.special import (
    LOG_ROOT_TWO_PI,
    beta_tails,
    deviance,
    gamma_tails,
    log_beta_kernel,
    log_gamma_kernel,
    log_rising,
    normal_tails,
    score_of_tail,
    t_above,
)
from predecide.numerics.threads import elementwise


class Checked(Unrolled):
    """A family whose quantiles come from SciPy, which now and then returns a wrong one without a word."""

    @abstractmethod
    def proposed_quantile(self, tail: Array, upper: Mask) -> Array: ...

    def inner_quantile(self, tail: Array, upper: Mask) -> Array:
        x = np.array(self.proposed_quantile(tail, upper))
        below, above = self.tails(x)
        miss = np.abs(np.where(upper, above, below) - tail)
        wrong = np.array(~(miss <= 1e-10 * tail + 1e-305) & ~np.isnan(tail + self.rough_location_scale()[0]))
        if wrong.any():
            # No double does better if the miss is within one step of x, or if the true quantile underflows.
            underflows = (x >= 0) & (x < 1e-300) & (below >= tail) & (self.support()[0] == 0)
            wrong &= ~(miss <= 4 * np.exp(self.logpdf(x)) * np.spacing(np.abs(x))) & ~underflows
        if wrong.any():
            x[wrong] = Law.inner_quantile(
                self.entries(wrong), picked(tail, wrong), np.broadcast_to(upper, x.shape)[wrong]
            )
        return x


def _by_side(lower: np.ufunc, higher: np.ufunc, upper: Mask, *arguments: Array) -> Array:
    """SciPy's inverse of whichever tail each entry asks for."""
    found = patched(np.nan, ~upper, lambda *chosen: elementwise(lower, *chosen), *arguments)
    return patched(found, upper, lambda *chosen: elementwise(higher, *chosen), *arguments)


def _positive(shape: Array) -> Array:
    """A tilted shape, or nan where the tilt leaves no distribution."""
    return np.where(shape > 0, shape, np.nan)


def _finite_if(shape: Array, value: Array) -> Array:
    return np.where(shape <= 0, np.inf, value)


def _from_zero(x: Array, log_density: Array, power: Array, at_zero: Array) -> Array:
    """A log density on [0, inf) that starts like x^(power − 1), and at `at_zero` if that is flat."""
    return np.where(
        (x < 0) | (x == np.inf), -np.inf, np.where(x == 0, special.xlogy(power - 1, 0) + at_zero, log_density)
    )


class Symmetric(Pearson):
    """A family with one hump at `loc`, stretched by `scale`."""

    loc: Array
    scale: Array

    def interval(self, level: Array, side: str = "both") -> Pair:
        if side != "both":
            return super().interval(level, side)
        half = with_fields(self, loc=floats(0)).inner_quantile((1 - level) / 2, np.asarray(True))
        return self.loc - half, self.loc + half

    def shortest_interval(self, level: Array) -> Pair:
        return self.interval(level)

    def partial_moments(self, order: int, cut: Cut) -> Pair:
        # In standard units, a centre that is large beside the scale costs no digits.
        standard = with_fields(self, loc=floats(0), scale=floats(1))
        below, above = standard.by_recursion(order, (cut.at - self.loc) / self.scale, cut.tails)
        return below * self.scale**order, above * self.scale**order


@dataclass(frozen=True, eq=False)
class Normal(Symmetric):
    loc: Array
    scale: Array

    def tails(self, x: Array) -> Pair:
        return normal_tails(self.score_of(x))

    def score_of(self, x: Array) -> Array:
        return (x - self.loc) / self.scale

    def logpdf(self, x: Array) -> Array:
        return floats(-0.5 * ((x - self.loc) / self.scale) ** 2 - np.log(self.scale) - LOG_ROOT_TWO_PI)

    def inner_quantile(self, tail: Array, upper: Mask) -> Array:
        return self.at_score(score_of_tail(tail, upper))

    def at_score(self, z: Real) -> Array:
        return self.loc + self.scale * z

    def mean(self) -> Array:
        return self.loc + 0 * self.scale

    def kernel(self, x: Array) -> tuple[Real, Real, Real]:
        return self.scale**2, 0, 0

    def cumulant(self, a: Array) -> Array:
        return (a * self.scale) ** 2 / 2 + 0 * self.loc


@dataclass(frozen=True, eq=False)
class StudentT(Checked, Symmetric):
    df: Array
    loc: Array
    scale: Array

    def tails(self, x: Array) -> Pair:
        z = (x - self.loc) / self.scale
        near = t_above(floats(self.df), np.abs(floats(z)))
        return np.where(z < 0, near, 1 - near), np.where(z < 0, 1 - near, near)

    def _log_peak(self) -> Array:
        return floats(log_rising(self.df / 2, 0.5) - 0.5 * np.log(np.pi * self.df))

    def logpdf(self, x: Array) -> Array:
        z = (x - self.loc) / self.scale
        log_kernel = np.log1p(z * z / self.df)
        log_kernel = patched(
            log_kernel, np.abs(z) > 1e150, lambda z, df: 2 * np.log(np.abs(z)) - np.log(df), z, self.df
        )
        return floats(self._log_peak() - np.log(self.scale) - (self.df + 1) / 2 * log_kernel)

    def proposed_quantile(self, tail: Array, upper: Mask) -> Array:
        power_law = np.sqrt(self.df) * np.exp((self._log_peak() - np.log(tail * np.sqrt(self.df))) / self.df)
        depth = np.where(power_law > 1e8 * self.df, power_law, -elementwise(special.stdtrit, self.df, tail))
        return floats(self.loc + self.scale * np.where(upper, depth, -depth))

    def inner_quantile(self, tail: Array, upper: Mask) -> Array:
        def standard(df: Array, tail: Array) -> Array:
            if not ((df < 1) | (tail < 1e-50) | ((tail > 0.499) & (tail < 0.5))).any():  # SciPy is sound here
                return -elementwise(special.stdtrit, df, tail)
            return Checked.inner_quantile(StudentT(df, floats(0), floats(1)), tail, np.asarray(True))

        return floats(self.loc + self.scale * np.where(upper, 1, -1) * per_distinct(standard, self.df, tail))

    def unrolled(self, x: Array) -> Array:
        return floats(np.arcsinh((x - self.loc) / (self.scale * np.sqrt(self.df))))

    def rolled(self, u: Array) -> Pair:
        z = np.sinh(u)
        log_density = self._log_peak() + np.log(self.df) / 2 - self.df / 2 * np.log1p(z * z)
        return self.loc + self.scale * np.sqrt(self.df) * z, log_density

    def least_shape(self) -> Array:
        return self.df

    def draws(self, rng: np.random.Generator, shape: Shape) -> Array:
        return self.loc + self.scale * rng.standard_t(self.df, shape)

    def has_moment(self, order: float) -> Mask:
        return self.df > order

    def mean(self) -> Array:
        return np.where(self.df > 1, self.loc + 0 * self.scale, np.nan)

    def rough_location_scale(self) -> Pair:
        return self.loc + 0 * self.df, self.scale

    def kernel(self, x: Array) -> tuple[Real, Real, Real]:
        gap, bend = x - self.loc, 1 / (self.df - 1)
        return (self.df * self.scale**2 + gap**2) * bend, 2 * gap * bend, bend

    def cumulant(self, a: Array) -> Array:
        return np.inf + 0 * a * self.loc * self.scale * self.df


@dataclass(frozen=True, eq=False)
class Beta(Checked, Positive):
    a: Array
    b: Array

    def support(self) -> tuple[Real, Real]:
        return 0, 1

    def tails(self, x: Array) -> Pair:
        x = np.clip(x, 0, 1)
        return beta_tails(self.a, self.b, x, 1 - x)

    def logpdf(self, x: Array) -> Array:
        inner = elementwise(log_beta_kernel, self.a, self.b, x, 1 - x) - np.log(x * (1 - x))
        if np.all((x > 0) & (x < 1)):
            return floats(inner)
        return _from_zero(1 - x, _from_zero(x, inner, self.a, np.log(self.b)), self.b, np.log(self.a))

    def proposed_quantile(self, tail: Array, upper: Mask) -> Array:
        return _by_side(special.betaincinv, special.betainccinv, upper, self.a, self.b, tail)

    def unrolled(self, x: Array) -> Array:
        return floats(np.log(x / (1 - x) * self.b / self.a))

    def rolled(self, u: Array) -> Pair:
        return 1 / (1 + self.b / self.a * np.exp(-u)), log_beta_hump(self.a, self.b, u)

    def least_shape(self) -> Array:
        return np.minimum(self.a, self.b)

    def draws(self, rng: np.random.Generator, shape: Shape) -> Array:
        return rng.beta(self.a, self.b, shape)

    def mean(self) -> Array:
        return self.a / (self.a + self.b)

    def kernel(self, x: Array) -> tuple[Real, Real, Real]:
        size = self.a + self.b
        return x * (1 - x) / size, (1 - 2 * x) / size, -1 / size

    def side_moment(self, order: int, at: Array, *, upper: bool) -> Array:
        high = upper & (at >= 0.5)  # doubles are dense near 0, not near 1
        found = Positive.side_moment(self, order, np.where(high, np.nan, at), upper=upper)
        return patched(
            found, high, lambda a, b, at: Beta(b, a).side_moment(order, 1 - at, upper=False), self.a, self.b, at
        )

    def tilted(self, power: float) -> Tilt:
        a = self.a - power
        return _finite_if(a, np.exp(log_rising(a + self.b, power) - log_rising(a, power))), Beta(_positive(a), self.b)


@dataclass(frozen=True, eq=False)
class Gamma(Checked, Positive):
    alpha: Array
    rate: Array

    def support(self) -> tuple[Real, Real]:
        return 0, np.inf

    def tails(self, x: Array) -> Pair:
        return gamma_tails(self.alpha, np.maximum(x, 0) * self.rate)

    def logpdf(self, x: Array) -> Array:
        inner = elementwise(log_gamma_kernel, self.alpha, x * self.rate) - np.log(x)
        return _from_zero(x, inner, self.alpha, np.log(self.rate))

    def proposed_quantile(self, tail: Array, upper: Mask) -> Array:
        return _by_side(special.gammaincinv, special.gammainccinv, upper, self.alpha, tail) / self.rate

    def inner_quantile(self, tail: Array, upper: Mask) -> Array:
        def standard(alpha: Array, tail: Array, upper: Array) -> Array:
            return Checked.inner_quantile(Gamma(alpha, floats(1)), tail, upper > 0)

        return per_distinct(standard, self.alpha, tail, floats(upper)) / self.rate

    def unrolled(self, x: Array) -> Array:
        return floats(np.log(x / self.mean()))

    def rolled(self, u: Array) -> Pair:
        return self.mean() * np.exp(u), log_gamma_hump(self.alpha, u)

    def least_shape(self) -> Array:
        return self.alpha

    def draws(self, rng: np.random.Generator, shape: Shape) -> Array:
        return rng.standard_gamma(self.alpha, shape) / self.rate

    def mean(self) -> Array:
        return self.alpha / self.rate

    def kernel(self, x: Array) -> tuple[Real, Real, Real]:
        return x / self.rate, 1 / self.rate, 0

    def tilted(self, power: float) -> Tilt:
        alpha = self.alpha - power
        return _finite_if(alpha, self.rate**power * np.exp(-log_rising(alpha, power))), Gamma(
            _positive(alpha), self.rate
        )

    def cumulant(self, a: Array) -> Array:
        step = a / self.rate
        series = step**2 * (1 / 2 + step / 3 + step**2 / 4)
        return _finite_if(1 - step, self.alpha * np.where(np.abs(step) < 1e-4, series, deviance(1, 1 - step)))


@dataclass(frozen=True, eq=False)
class InverseGamma(Positive):
    alpha: Array
    scale: Array

    def support(self) -> tuple[Real, Real]:
        return 0, np.inf

    def tails(self, x: Array) -> Pair:
        above, below = gamma_tails(self.alpha, self.scale / np.abs(np.maximum(x, 0)))
        return below, above

    def logpdf(self, x: Array) -> Array:
        inner = elementwise(log_gamma_kernel, self.alpha, self.scale / x) - np.log(x)
        return np.where(x <= 0, -np.inf, inner)

    def inner_quantile(self, tail: Array, upper: Mask) -> Array:
        return 1 / Gamma(self.alpha, self.scale).inner_quantile(tail, ~upper)

    def unrolled(self, x: Array) -> Array:
        return floats(np.log(x * self.alpha / self.scale))

    def rolled(self, u: Array) -> Pair:
        return self.scale / self.alpha * np.exp(u), log_gamma_hump(self.alpha, -u)

    def least_shape(self) -> Array:
        return self.alpha

    def draws(self, rng: np.random.Generator, shape: Shape) -> Array:
        return self.scale / rng.standard_gamma(self.alpha, shape)

    def has_moment(self, order: float) -> Mask:
        return self.alpha > order

    def mean(self) -> Array:
        return _finite_if(self.alpha - 1, self.scale / (self.alpha - 1))

    def rough_location_scale(self) -> Pair:
        return self.scale / self.alpha, self.scale / self.alpha**1.5

    def kernel(self, x: Array) -> tuple[Real, Real, Real]:
        bend = 1 / (self.alpha - 1)
        return x * x * bend, 2 * x * bend, bend

    def tilted(self, power: float) -> Tilt:
        alpha = self.alpha + power
        factor = np.exp(log_rising(self.alpha, power)) / self.scale**power
        return _finite_if(alpha, factor), InverseGamma(_positive(alpha), self.scale)


@dataclass(frozen=True, eq=False)
class BetaPrime(Positive):
    """`scale` times the odds of a Beta(a, b) variable: the F distribution, and with a = 1 the Lomax."""

    a: Array
    b: Array
    scale: Array

    def support(self) -> tuple[Real, Real]:
        return 0, np.inf

    def _shares(self, x: Array) -> Pair:
        odds = np.abs(np.maximum(x, 0)) / self.scale
        return 1 / (1 + 1 / odds), 1 / (1 + odds)

    def tails(self, x: Array) -> Pair:
        if np.all(self.a == 1):
            log_above = -self.a * self.b * np.log1p(np.maximum(x, 0) / self.scale)
            return -np.expm1(log_above) + 0.0, np.exp(log_above)
        return beta_tails(self.a, self.b, *self._shares(x))

    def logpdf(self, x: Array) -> Array:
        inner = elementwise(log_beta_kernel, self.a, self.b, *self._shares(x)) - np.log(x)
        return _from_zero(x, inner, self.a, np.log(self.b / self.scale))

    def inner_quantile(self, tail: Array, upper: Mask) -> Array:
        def odds(a: Array, b: Array, tail: Array, upper: Array) -> Array:
            share = Beta(a, b).inner_quantile(tail, upper > 0)
            rest = patched(
                1 - share, share > 0.9, lambda a, b, p, up: Beta(b, a).inner_quantile(p, up == 0), a, b, tail, upper
            )
            return share / rest

        if np.all(self.a == 1):
            return floats(self.scale * np.expm1(-np.where(upper, np.log(tail), np.log1p(-tail)) / (self.a * self.b)))
        return self.scale * per_distinct(odds, self.a, self.b, tail, floats(upper))

    def unrolled(self, x: Array) -> Array:
        return floats(np.log(x / self.rough_location_scale()[0]))

    def rolled(self, u: Array) -> Pair:
        return self.rough_location_scale()[0] * np.exp(u), log_beta_hump(self.a, self.b, u)

    def least_shape(self) -> Array:
        return np.minimum(self.a, self.b)

    def draws(self, rng: np.random.Generator, shape: Shape) -> Array:
        return self.scale * rng.standard_gamma(self.a, shape) / rng.standard_gamma(self.b, shape)

    def has_moment(self, order: float) -> Mask:
        return self.b > order

    def mean(self) -> Array:
        return _finite_if(self.b - 1, self.scale * self.a / (self.b - 1))

    def rough_location_scale(self) -> Pair:
        centre = self.scale * self.a / self.b
        return centre, centre * np.sqrt(1 / self.a + 1 / self.b)

    def kernel(self, x: Array) -> tuple[Real, Real, Real]:
        bend = 1 / (self.b - 1)
        return x * (self.scale + x) * bend, (self.scale + 2 * x) * bend, bend

    def tilted(self, power: float) -> Tilt:
        a, b = self.a - power, self.b + power
        factor = np.exp(log_rising(self.b, power) - log_rising(a, power)) / self.scale**power
        return _finite_if(np.minimum(a, b), factor), BetaPrime(_positive(a), _positive(b), self.scale)
