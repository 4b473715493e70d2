"""Positive values that are skewed to the right."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np

from predecide.core.arrays import Array, Index, Pair, Real, floats, ignore_float_errors
from predecide.data.summaries.distinct import Distinct
from predecide.distributions.families import continuous
from predecide.distributions.families.continuous import BetaPrime
from predecide.distributions.families.on_logs import LogBetaPrime, LogGamma
from predecide.distributions.law import Law
from predecide.inference.family import Kernel, Observed, Theta
from predecide.inference.grid.likelihood import Likelihood, Marginals, Parameters
from predecide.inference.grid.population import GridPopulation
from predecide.inference.grid.rates import Conjugate, RateLikelihood
from predecide.inference.population import Population
from predecide.models.families.weibull import ShapeModel
from predecide.numerics.density_grid import LogDensity
from predecide.numerics.special import exp_remainder, log_gamma_kernel, softplus


class GammaLikelihood(RateLikelihood):
    """The location is the log of the mean. Exact rows enter through their mean and the mean of their logs."""

    in_one_sum = ("exact",)
    bend = 3.0  # at a small shape a slice has a sharp edge on one side and a very long tail on the other

    def __init__(self, summary: Distinct, shape: Array | None) -> None:
        super().__init__(summary, None if shape is None else -np.log(shape))
        exact = self.rows.where(self.rows.kinds["exact"])
        mean_log = exact.total(exact.low) / exact.n
        skew = np.log1p(exact.total(exp_remainder(exact.low - exact.spread(mean_log))) / exact.n)
        self.skew = np.nan_to_num(self.each(skew))  # the log of the mean less the mean of the logs
        self.origin = np.where(self.counts["exact"] > 0, self.each(mean_log + skew), self.origin)

    def law(self, spread: Array, location: Array) -> LogGamma:
        return LogGamma(np.exp(-spread), location, floats(1))

    def spread_for(self, scatter: Array) -> Array:
        return floats(np.log(2 * scatter**2 / (1 + np.hypot(1, 2 * scatter))))

    def stretch(self, spread: Array) -> Array:
        return floats(1 / np.sqrt(1 + np.exp(-spread)))

    def location(self, spread: Array, inner: Array) -> Array:
        return floats(super().location(spread, inner) - softplus(spread))

    def coordinate(self, spread: Array, location: Array) -> Array:
        return super().coordinate(spread, location + softplus(spread))

    def outer_guess(self) -> Pair:
        """The log of the shape moves up to twice as far as that of an sd."""
        low, high = (end - self.spread_guess for end in super().outer_guess())
        return self.spread_guess + 1.4 * low, self.spread_guess + 1.9 * high

    def inner_guess(self, which: Index, outer: Array) -> Pair:
        """Somewhat past where `summed` has fallen too far, if a censored row counts as exact on its closed side."""
        falls = (
            1.6 * self.precision.drop * np.exp(outer) / np.maximum(self.bounded[which] + self.counts[kind][which], 1)
            for kind in ("running", "below")
        )
        down, up = (fall + np.sqrt(2 * fall) for fall in falls)
        return self.coordinate(outer, -np.log1p(down)), self.coordinate(outer, up)

    def detail(self) -> Array:
        return np.minimum(super().detail(), 1)

    def conjugate(self, which: Index, spread: Array) -> Conjugate:
        shape, n = np.exp(-spread), self.counts["exact"][which]
        return Conjugate(n * (log_gamma_kernel(shape, shape) - shape * self.skew[which]), n * shape, 0 * shape)

    def summed(self, which: Index, spread: Array) -> LogDensity:
        top, alpha, _ = self.conjugate(which, spread)
        return lambda chosen, mean: top[chosen, None] - alpha[chosen, None] * exp_remainder(np.minimum(-mean, 600))

    def next_value(self, spread: Array, slices: Conjugate) -> Law:
        return LogBetaPrime(np.exp(-spread), slices.alpha, np.log(slices.alpha) + spread, floats(1))

    def orders(self) -> tuple[Real, Real]:
        return self.orders_given(0)

    def parameters(self, posterior: Marginals) -> Parameters:
        highest = self.orders()[1]
        return {
            "shape": partial(self.shape_law, posterior),
            "rate": lambda: posterior.exp(posterior.location(offset=np.positive, sign=-1), -highest, np.inf),
            "mean": lambda: posterior.exp(posterior.location(), -np.inf, highest),
        }


class KnownShapePopulation(GridPopulation):
    """The rate has a gamma posterior, from `n` values with this total, so totals of future values have a law."""

    def __init__(self, family: Likelihood, of_rows: "Gamma", shape: Array, n: Array, total: Array) -> None:
        super().__init__(family, of_rows)
        self.shape, self.n, self.sum = shape, n, total

    def predictive(self) -> Law:
        return self.total(floats(1))

    def total(self, m: Array) -> Law:
        return BetaPrime(m * self.shape, self.n * self.shape, self.sum)


@dataclass(frozen=True)
class Gamma(ShapeModel):
    """Positive, skewed values such as waiting times and rainfall. `posterior` takes "shape", "rate" and "mean".

    `fit` also takes `censored`, `failed`, `below_limit`, `upper` and `counts`. The prior is 1/(shape·rate).

    Args:
        shape: The shape, if it is known. It may be a range. Only then has the next value a finite mean, and only then,
            on uncensored data, do `predict_mean` and `predict_total` answer.

    Examples:
        >>> fit = pre.Gamma().fit([12, 30, 7, 50, 21, 16, 44, 9])
        >>> [round(end, 1) for end in fit.prediction_interval(0.9)]
        [3.1, 65.0]
    """

    @property
    def links(self) -> Mapping[str, str]:
        return {"mean": "log"} | ({"shape": "log"} if self.shape is None else {})

    def kernel(self, rows: Observed, entry: Array | None) -> Kernel | None:
        from predecide.models.regression.kernels import GammaKernel

        return GammaKernel(self, rows, entry) if self.shape is None and entry is None else None

    def derived(self) -> Mapping[str, tuple[str, Callable[[Theta], Array]]]:
        return {"rate": ("log", lambda theta: np.log(self._shape(theta)) - theta[0])}

    def law(self, theta: Theta, size: Array) -> Law:
        return self.total(theta, floats(1))

    def total(self, theta: Theta, m: Array) -> Law:
        shape = self._shape(theta)
        return continuous.Gamma(m * shape, shape * np.exp(-theta[0]))

    def likelihood(self, summary: Distinct) -> Likelihood:
        return GammaLikelihood(summary, self.known_shape)

    @ignore_float_errors
    def population(self, summary: Distinct) -> Population:
        shape, kinds = self.known_shape, summary.kinds
        if shape is None or not np.all(kinds["exact"] | (kinds["running"] & np.all(shape == 1))):
            return super().population(summary)
        return KnownShapePopulation(
            self.likelihood(summary), self, shape, summary.total(kinds["exact"]), summary.total(summary.low)
        )
