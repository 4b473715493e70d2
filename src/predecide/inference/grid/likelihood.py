"""The likelihood of censored rows, for a family that is a location family once its spread is given.

Values are taken as they are or on logs, and measured from an origin near the data. The outer parameter is the log of
the spread: of σ, or of one over the shape. The default priors are flat in it and in the location.
"""

from abc import abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cached_property
from typing import ClassVar, Protocol, TypeAlias

import numpy as np

from predecide.core.arrays import Array, Index, Mask, Pair, Real, floats, patched
from predecide.data.summaries.distinct import Distinct
from predecide.distributions.families.on_logs import log_one_less
from predecide.distributions.law import Law
from predecide.inference.grid.condensing import FEWEST, condensed, least_scatter
from predecide.inference.grid.density import GridDensity
from predecide.numerics.density_grid import Extent, LogDensity, find_mode

Parameters: TypeAlias = Mapping[str, Callable[[], Law]]


class Marginals(Protocol):
    """The laws from which a family builds those of its parameters. `GridPopulation` supplies them."""

    def location(
        self, *, offset: Callable[[Array], Array] = ..., sign: float = 1, highest_order: Real = ...
    ) -> Law: ...

    def log_spread(self, name: str, sign: float = 1) -> Law: ...

    def exp(self, law: Law, lowest_order: Real, highest_order: Real) -> Law: ...


WIDEST = 250.0  # how far the log spread may stray from that of the data before doubles overflow


def _centre_and_scatter(rows: Distinct) -> Pair:
    """Only the gap that no one value could span forces a spread. However narrow it is, the mass gathers there."""
    centre, scatter = rows.centre_and_scatter()
    start, stop = rows.smallest(rows.high), rows.largest(rows.low)
    forced = start < stop
    centre = np.where(forced, np.clip(centre, start, stop), centre)
    return centre, np.where(forced, np.minimum(scatter, stop - start), scatter)


class Likelihood(GridDensity):
    """Times the prior. `log_spread` is None unless it is known."""

    on_logs: ClassVar[bool] = True
    spread_sign: ClassVar[int] = 1  # -1 if the family's second parameter is a shape, which falls as the spread grows
    in_one_sum: ClassVar[tuple[str, ...]] = ()  # the kinds of row that `summed` accounts for

    def __init__(self, summary: Distinct, log_spread: Array | None, *settings: Array) -> None:
        if self.on_logs and (is_new := (summary.low == 0) & (summary.high == np.inf)).any():
            summary = summary.where(~is_new)  # surviving to age 0 says nothing
        super().__init__(summary.n, 0 if log_spread is None else log_spread, *settings)
        self.known_outer = None if log_spread is None else self.each(log_spread)
        self.rows = replace(summary, low=self.scaled(summary.low), high=self.scaled(summary.high))
        self.counts = {kind: self.each(count) for kind, count in summary.censoring().items()}
        self.bounded = self.counts["exact"] + self.counts["within"]
        self.origin, self.scatter = map(self.each, _centre_and_scatter(self.rows))

    def theta(self, which: Index, spread: Array, location: Array) -> tuple[Array, ...]:
        return (self.origin[which] + location, self.spread_sign * spread)[: 2 if self.known_outer is None else 1]

    def scaled(self, x: Array) -> Array:
        """Values on the scale on which the family has a location."""
        return np.log(np.maximum(x, 0)) if self.on_logs else x

    @abstractmethod
    def law(self, spread: Array, location: Array) -> Law:
        """Of a scaled value, given the parameters."""

    @abstractmethod
    def log_tail(self, spread: Array, gap: Array, upper: Mask) -> Array:
        """The log chance of a value above, or below, one that lies `gap` past the location. Near 0 it may be rough."""

    def log_tails(self, spread: Array, gap: Array) -> Pair:
        """Both of them, below and above, at the price of one wherever that keeps the digits."""
        upper = gap > 0
        near = self.log_tail(spread, gap, upper)
        far = patched(log_one_less(near), near > -1e-3, self._log_inner_tail, spread, gap)
        return np.where(upper, far, near), np.where(upper, near, far)

    def _log_inner_tail(self, spread: Array, gap: Array) -> Array:
        return self.log_tail(spread, gap, gap <= 0)

    @abstractmethod
    def orders(self) -> tuple[Real, Real]:
        """The orders strictly between which the moments of the next value are finite, for each density."""

    @abstractmethod
    def parameters(self, posterior: Marginals) -> Parameters:
        """How to get the law of each parameter, by the name that users ask for."""

    def best_gap(self, spread: Array, length: Array) -> Array:
        """Where a range of this length starts, past the location, if it holds as much as it can."""
        return -length / 2 + 0 * spread

    def summed(self, which: Index, spread: Array) -> LogDensity:
        """The log prior, plus the terms of the rows `in_one_sum`, as a function of the location on these slices."""
        return lambda _, location: np.zeros(location.shape)

    def stretch(self, spread: Array) -> Array:
        return np.exp(spread)

    def slight(self) -> Array:
        """Where most rows are censored, light nodes may have far shorter lives than the rest."""
        return floats(super().slight() * np.fmin(self.bounded / self.each(self.rows.n), 1))

    def log_between(self, spread: Array, low: Array, high: Array) -> Array:
        """The log chance of a value between two gaps, subtracting in the tail that keeps the digits."""
        upper = low > 0
        near, far = (self.log_tail(spread, np.where(upper, *ends), upper) for ends in ((low, high), (high, low)))
        found = np.where(near == -np.inf, near, near + np.log(-np.expm1(far - near)))
        narrow = (near - far < 1e-4) & (high - low < 1e-3 * self.stretch(spread))
        return patched(found, narrow, self._log_sliver, spread, low, high)

    def _log_sliver(self, spread: Array, low: Array, high: Array) -> Array:
        return self.law(spread, floats(0)).logpdf((low + high) / 2) + np.log(high - low)

    @cached_property
    def kinds(self) -> dict[str, Distinct]:
        """The rows of each kind that occurs."""
        detail, kinds = self.detail(), self.rows.kinds
        return {name: condensed(self.rows.where(chosen), detail) for name, chosen in kinds.items() if chosen.any()}

    def detail(self) -> Array:
        """For each group, a distance over which no plausible member of the family changes much."""
        exact = self.rows.where(self.rows.kinds["exact"])
        least = np.full(self.rows.n.size, np.inf)
        if self.known_outer is not None:
            np.minimum.at(least, self.group, self.stretch(self.known_outer))
            return least.reshape(self.rows.n.shape)
        within = self.rows.where(self.rows.kinds["within"])
        otherwise = np.where(within.n >= FEWEST, least_scatter(within), 0)
        return np.where(exact.n >= 5, exact.centre_and_scatter()[1], otherwise)

    def _row_terms(self, name: str, spread: Array, low: Array, high: Array) -> Array:
        if name == "exact":
            return self.law(spread, floats(0)).logpdf(low)
        if name == "within":
            return self.log_between(spread, low, high)
        return self.log_tail(spread, low if name == "running" else high, np.asarray(name == "running"))

    def _over_rows(self, name: str, which: Index, spread: Array, location: Array) -> Array:
        kind, origin = self.kinds[name], self.origin[which]

        def terms(point: Index, row: Index) -> Array:
            low, high = ((end[row] - origin[point])[:, None] - location[point] for end in (kind.low, kind.high))
            return self._row_terms(name, spread[point, None], low, high)

        return self.row_sums(kind, which, terms, location.shape[1:])

    def log_likelihood(self, which: Index, spread: Array) -> LogDensity:
        """Along slices, in their own coordinate."""
        summed = self.summed(which, spread)
        too_wide = np.abs(spread - self.spread_guess[which]) > WIDEST

        def along(chosen: Index, inner: Array) -> Array:
            location = self.location(spread[chosen, None], inner)
            total = summed(chosen, location)
            for name in (name for name in self.kinds if name not in self.in_one_sum):
                total = total + self._over_rows(name, which[chosen], spread[chosen], location)
            return np.where(too_wide[chosen, None], -np.inf, total)

        return along

    def slices(self, which: Index, outer: Array) -> LogDensity:
        along = self.log_likelihood(which, outer)
        return lambda chosen, inner: along(chosen, inner) + self.log_slope(outer[chosen, None], inner)

    @cached_property
    def spread_guess(self) -> Array:
        if self.known_outer is not None:
            return self.known_outer
        return self.spread_for(np.where(self.scatter > 0, self.scatter, 1))

    def spread_for(self, scatter: Array) -> Array:
        """About the log spread at which scaled values have this sd."""
        return np.log(scatter)

    def outer_guess(self) -> Pair:
        reach = np.minimum(np.sqrt(1.6 * self.precision.drop / self.bounded), 3)
        return self.spread_guess - reach, self.spread_guess + 2 * reach

    def inner_guess(self, which: Index, outer: Array) -> Pair:
        reach = self.precision.reach / np.sqrt(np.maximum(self.bounded[which], 1))
        return -reach, reach

    def outer_step(self, extent: Extent) -> Array:
        """Short enough that the next value's law moves little between slices, as it would not under heavy censoring."""
        step = np.minimum((extent.high - extent.low) / 40, 0.3)
        which = np.arange(len(step))
        before, after = (self.middle(which, at) for at in (extent.mean - step, extent.mean + step))
        drift = np.abs(after - before) / (2 * step * self.law(extent.mean, floats(0)).rough_location_scale()[1])
        return floats(0.6 / (3 + drift))

    def middle(self, which: Index, spread: Array) -> Array:
        """A typical location on each slice."""
        return self.location(spread, self.scout(which, spread).mean)

    def ridge(self, which: Index, outer: Array) -> Pair:
        """The likeliest location on each slice, and the log likelihood of the scaled values there."""
        inner, height = find_mode(self.log_likelihood(which, outer), *self.inner_guess(which, outer))
        return self.location(outer, inner), height
