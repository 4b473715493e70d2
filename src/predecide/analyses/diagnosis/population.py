"""Who is a case, and how cases and controls fall among the results of testing.

Arrays here have a first axis for the result. For one test the results are (positive, negative).
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import special

from predecide.core.arrays import Array, Real, floats, patched
from predecide.core.errors import InputError
from predecide.distributions.families.atoms import Known
from predecide.distributions.families.continuous import Beta
from predecide.distributions.law import Law
from predecide.numerics.special import log_rising

LEAST_CHANCE = 1e-150  # keeps products of two drawn chances from vanishing


class Rates(NamedTuple):
    """Values of the parameters, or their posterior means."""

    status: Array  # the shares of cases and of controls
    cases: Array  # the chance of each result for a case
    controls: Array
    with_case: Array  # the chance of being a case and getting each result
    with_control: Array

    @classmethod
    def independent(cls, status: Array, cases: Array, controls: Array) -> "Rates":
        """Rates whose joint chances are products, as for single values or the means of independent parameters."""
        products = [
            share * chance for share, chances in zip(status, (cases, controls), strict=True) for chance in chances
        ]
        with_case, with_control = np.split(floats(np.broadcast_arrays(*products)), 2)
        return cls(status, cases, controls, with_case, with_control)

    def results(self) -> Array:
        """The chance of each result."""
        return self.with_case + self.with_control


def both_means(rate: Law) -> Array:
    """The mean of a chance and of its complement, each with all its digits."""
    if isinstance(rate, Beta):
        return floats(np.stack(np.broadcast_arrays(rate.a, rate.b)) / (rate.a + rate.b))
    return np.stack([rate.mean(), 1 - rate.mean()])


@dataclass(frozen=True, eq=False)
class Split:
    """Chances that sum to 1: Dirichlet with the shapes `values`, or if `known` just those values.

    A shape of 0 is a result that never occurs.
    """

    values: Array
    known: bool

    @classmethod
    def of(cls, rate: Law) -> "Split":
        if not isinstance(rate, Beta | Known):
            raise InputError("A mixture of priors gives only the figures, without an unverified sample. Use one Prior.")
        return cls(floats([rate.a, rate.b]), False) if isinstance(rate, Beta) else cls(both_means(rate), True)

    def flipped(self) -> "Split":
        return Split(self.values[::-1], self.known)

    def _after(self, counts: Array) -> Array:
        return floats(self.values[:, None] + (0 if self.known else 1) * counts)

    def means(self, counts: Array | None = None) -> Array:
        """The expected chances, after each column of `counts` if there are any."""
        values = self.values if counts is None else self._after(counts)
        return floats(values / values.sum(axis=0))

    def draws(self, rng: np.random.Generator, counts: Array) -> Array:
        """One draw after each column of `counts`."""
        if self.known:
            return self.means(counts)
        shapes = self._after(counts)
        # A gamma variate of small shape underflows, but its logarithm can be drawn.
        logs = np.log(rng.standard_gamma(shapes + 1)) - rng.standard_exponential(shapes.shape) / shapes
        return np.where(shapes > 0, np.maximum(special.softmax(logs, axis=0), LEAST_CHANCE), 0)

    def log_power(self, result: int, count: Array) -> Array:
        """One result's term in the log Dirichlet moment E Π chanceᶜᵒᵘⁿᵗ. `log_total` is the remaining term."""
        value = self.values[result]
        return floats(special.xlogy(count, value)) if self.known or value == 0 else _log_rising(value, count)

    def log_total(self, count: Array) -> Array:
        return 0 * count if self.known else -_log_rising(self.values.sum(), count)

    def log_weight(self, result: int, count: Array) -> Array:
        """`log_power` with its part of the multinomial coefficient."""
        return floats(self.log_power(result, count) - special.gammaln(count + 1))


def _log_rising(shape: Real, count: Array) -> Array:
    quick = special.gammaln(shape + count) - special.gammaln(shape)
    return patched(quick, np.asarray(shape > 1e5), log_rising, shape, count)


class LatentClassPrior(NamedTuple):
    """Independent beliefs about the prevalence and about the results of cases and of controls."""

    status: Split
    cases: Split
    controls: Split

    def counts(self, cases: Array, totals: Array) -> tuple[Array, Array, Array]:
        """What each belief learns if, of `totals` with each result, each column of `cases` were the cases."""
        controls = np.maximum(totals[:, None] - cases, 0)
        return np.stack([cases.sum(axis=0), controls.sum(axis=0)]), cases, controls
