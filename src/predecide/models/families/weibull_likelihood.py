"""The Weibull likelihood of censored times, and its case of a constant rate."""

from functools import partial

import numpy as np
from scipy import special

from predecide.core.arrays import Array, Index, Pair, Real, floats
from predecide.data.summaries.distinct import Distinct
from predecide.distributions.families.on_logs import LogExponential, LogGamma, LogLomax, log_failed
from predecide.distributions.law import Law
from predecide.inference.grid.likelihood import Marginals, Parameters
from predecide.inference.grid.rates import Conjugate, RateLikelihood
from predecide.numerics.density_grid import LogDensity

NO_EARLIER_DATA = (floats(0), floats(0))


class WeibullLikelihood(RateLikelihood):
    """With a known shape it also takes `earlier` failures and time, which are a gamma prior on scale^−shape."""

    in_one_sum = ("exact", "running")

    def __init__(self, summary: Distinct, shape: Array | None, earlier: Pair = NO_EARLIER_DATA) -> None:
        super().__init__(summary, None if shape is None else -np.log(shape), *earlier)
        self.earlier_failures, self.earlier_time = map(self.each, earlier)
        exact, known = self.rows.kinds["exact"], self.rows.kinds["exact"] | self.rows.kinds["running"]
        self.longest = np.nan_to_num(self.each(self.rows.largest(np.where(known, self.rows.low, -np.inf))), neginf=0)
        total = self.each(self.rows.total(np.where(exact, self.rows.low, 0)))
        self.total_of_failures = total - self.counts["exact"] * self.origin

    def law(self, spread: Array, location: Array) -> LogGamma:
        return LogExponential(floats(1), location, np.exp(spread))

    def log_between(self, spread: Array, low: Array, high: Array) -> Array:
        """The chance of lasting until `low`, times that of failing under the hazard that then builds up."""
        shape = np.exp(-spread)
        log_hazard = shape * high + np.log(-np.expm1(shape * (low - high)))
        return np.where(high <= low, -np.inf, log_failed(log_hazard) - np.exp(shape * low))

    def _totals(self, which: Index, spread: Array) -> tuple[Array, Array, Array]:
        """The terms free of the location, the failures, and the log of the total of times to the power of the shape."""
        shape, longest, powers = np.exp(-spread), self.longest[which], np.zeros(len(which))
        for kind in (self.kinds[name] for name in self.in_one_sum if name in self.kinds):

            def terms(point: Index, row: Index, kind: Distinct = kind) -> Array:
                return np.exp(shape[point] * (kind.low[row] - longest[point]))

            powers += self.row_sums(kind, which, terms)
        origin, failures, earlier = self.origin[which], self.counts["exact"][which], self.earlier_failures[which]
        log_total = np.logaddexp(
            np.log(powers) + shape * (longest - origin), np.log(self.earlier_time[which]) - shape * origin
        )
        constant = shape * (self.total_of_failures[which] - earlier * origin) - failures * spread
        return constant, failures + earlier, log_total

    def summed(self, which: Index, spread: Array) -> LogDensity:
        totals = np.stack([*self._totals(which, spread), np.exp(-spread)])[..., None]

        def along(chosen: Index, location: Array) -> Array:
            constant, failures, log_total, shape = totals[:, chosen]
            return floats(constant - failures * shape * location - np.exp(log_total - shape * location))

        return along

    def conjugate(self, which: Index, spread: Array) -> Conjugate:
        constant, failures, log_total = self._totals(which, spread)
        mode = log_total - np.log(failures)
        return Conjugate(constant - failures * (mode + 1), failures, mode)

    def next_value(self, spread: Array, slices: Conjugate) -> Law:
        return LogLomax(floats(1), slices.alpha, np.exp(spread) * (slices.mode + np.log(slices.alpha)), np.exp(spread))

    def orders(self) -> tuple[Real, Real]:
        return self.orders_given(self.earlier_failures)

    def scale_law(self, posterior: Marginals, *, mean: bool = False) -> Law:
        """Of the scale, or of the mean life."""
        lowest, highest = self.orders()
        log_scale = posterior.location(offset=_log_mean_factor) if mean else posterior.location()
        return posterior.exp(log_scale, np.where(lowest < 0, -np.inf, 0), highest)

    def parameters(self, posterior: Marginals) -> Parameters:
        laws = {"shape": partial(self.shape_law, posterior), "scale": partial(self.scale_law, posterior)}
        return laws | {"mean": partial(self.scale_law, posterior, mean=True)}


class ExponentialLikelihood(WeibullLikelihood):
    def parameters(self, posterior: Marginals) -> Parameters:
        return {
            "rate": lambda: posterior.exp(posterior.location(sign=-1), -self.orders()[1], np.inf),
            "mean": lambda: self.scale_law(posterior),
        }


def _log_mean_factor(spread: Array) -> Array:
    return special.gammaln(1 + np.exp(spread))
