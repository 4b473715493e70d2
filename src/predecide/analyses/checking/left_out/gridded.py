"""The families whose posterior lies on a grid: an unknown shape, heavy tails, or censored rows.

A row's density from the others is the harmonic mean of its likelihood over the whole posterior. Where that mean draws
on the edge of the grid, the others get a grid of their own.
"""

from collections.abc import Iterator, Mapping
from functools import cached_property

import numpy as np
from numpy.polynomial import Chebyshev, chebyshev

from predecide.analyses.checking.cases import Cases, Picks
from predecide.analyses.checking.left_out.base import LeftOut, Stretches, gains
from predecide.core.arrays import Array, Index, Mask, any_of, floats, patched, with_fields
from predecide.core.progress import tracked
from predecide.data.distinct import Distinct
from predecide.models.censored import GridModel
from predecide.models.fit import Fit
from predecide.models.gridded.likelihood import Likelihood
from predecide.models.gridded.posterior import GridPosterior
from predecide.models.gridded.slices import Nodes
from predecide.numerics.ragged import Runs
from predecide.numerics.threads import blocks

EDGE = 1e-15  # the weight below which a node counts as lying at the edge
MOST_AT_EDGE = 1e-7  # of a harmonic mean
BLOCK = 4096  # rows
STRETCH = 256  # the fewest rows that are worth a curve
SAMPLED = (1 + chebyshev.chebpts2(16)) / 2  # of the way along a stretch
DEGREE, MOST_ERROR = 10, 1e-11  # of that curve


class GriddedLeftOut(LeftOut):
    width = 64  # a refit costs far more than its rows

    def __init__(self, fit: Fit, cases: Cases) -> None:
        super().__init__(fit, cases)
        assert isinstance(fit.model, GridModel)
        self.model = fit.model
        self.family: Likelihood = self.model.likelihood(fit.seen)
        low, self.high = self.ends
        self.low = np.where(self.family.on_logs & (low == 0) & (self.high > 0) & (self.high < np.inf), -np.inf, low)

    def summary(self, picks: Picks) -> Distinct:
        return Distinct.of(self.low[picks.rows], self.high[picks.rows], picks.copies).pooled(picks.pooling)

    def improper(self, seen: Distinct) -> Mask:
        return np.asarray(any_of(self.model.problems(seen).values()) | (seen.n == 0))

    def _log_marginal(self, seen: Distinct) -> Array:
        """Up to the constant of the prior."""
        if (improper := self.improper(seen)).all():
            return np.full(seen.n.shape, np.nan)
        family = self.model.likelihood(seen.blanked(~improper))
        if family.known_outer is None:
            log_mass = family.outer_table().log_mass
        else:
            log_mass = family.marginal(np.arange(len(family.group)), family.known_outer[:, None])[:, 0]
        exact = family.rows.where(family.rows.kinds["exact"])
        return floats(family.shaped(log_mass) - family.on_logs * exact.total(exact.low))

    @cached_property
    def log_density(self) -> Array:
        codes = self.cases.codes
        keys = np.column_stack([codes, self.low, self.high])
        _, index, alike = np.unique(keys, axis=0, return_index=True, return_inverse=True)
        usable = np.flatnonzero(self.family.live.reshape(-1)[codes[index]])
        found, nodes = np.full(len(index), np.nan), GridPosterior(self.family).tabulated.nodes
        for stretch in self._long_stretches(index[usable]):
            found[usable[stretch]] = self._interpolated(index[usable[stretch]], nodes)
        left = usable[np.isnan(found[usable])]
        for block in tracked(blocks(len(left), BLOCK), "Leaving rows out"):
            found[left[block]] = self._harmonic(index[left[block]], nodes)
        doubtful = np.zeros(len(index), dtype=bool)
        doubtful[usable] = ~np.isfinite(found[usable])
        whole = self._log_marginal(self.whole)
        for places, rest in self.rests(Picks.singly(index), doubtful):
            found[places] = whole[codes[index[places]]] - self._log_marginal(self.summary(rest))
        return floats(found[alike])

    def _long_stretches(self, index: Index) -> Iterator[Index]:
        """Of rows in order of group and value, the places of long runs that differ in one number only."""
        low, high = self.low[index], self.high[index]
        for kind in (low == high, np.isinf(high), np.isinf(low)):
            places = np.flatnonzero(kind)
            runs = Runs(np.bincount(self.cases.codes[index[places]]))
            for start, length in np.column_stack([runs.starts, runs.lengths])[runs.lengths >= STRETCH]:
                yield from np.array_split(places[start : start + length], max(length // (8 * STRETCH), 1))

    def _interpolated(self, index: Index, nodes: Nodes) -> Array:
        """The log density is smooth in the value, so a few rows give the rest. It is nan where they do not."""
        if len(index) < 2 * len(SAMPLED):
            return np.full(len(index), np.nan)
        x = self.family.scaled(np.where(np.isinf(self.low[index]), self.high[index], self.low[index]))
        near = np.searchsorted(x, x[0] + (x[-1] - x[0]) * SAMPLED)
        sampled = np.unique(np.minimum(near, len(x) - 1))
        exact = self._harmonic(index[sampled], nodes)
        if len(sampled) == len(SAMPLED) and np.isfinite(exact + x[sampled]).all():
            curve = Chebyshev.fit(x[sampled], exact, DEGREE)
            if np.abs(curve(x[sampled]) - exact).max() <= MOST_ERROR:
                return floats(curve(x))
        return np.concatenate([self._interpolated(half, nodes) for half in np.array_split(index, 2)])

    def _harmonic(self, index: Index, nodes: Nodes) -> Array:
        """The log density of these rows, or nan where the grid is too narrow to tell."""
        family = self.family
        which = family.entries.reshape(-1)[self.cases.codes[index]].astype(np.intp)
        low, high = family.scaled(self.low[index]), family.scaled(self.high[index])
        start, end, exact = low - family.origin[which], high - family.origin[which], low == high

        def terms(row: Index, node: Index) -> Array:
            spread, location = nodes.spread[node], nodes.location[node]
            gap = start[row] - location
            at_value = family.law(spread, floats(0)).logpdf(gap)
            log_likelihood = patched(at_value, ~exact[row], family.log_between, spread, gap, end[row] - location)
            term = nodes.weights[node] * np.exp(-log_likelihood)
            return np.column_stack([term, term * (nodes.weights[node] < EDGE)])

        total, at_edge = nodes.runs.sums(which, terms, (2,)).T
        log_slope = np.where(exact & family.on_logs, -low, 0)
        return np.where(at_edge <= MOST_AT_EDGE * total, log_slope - np.log(total), np.nan)

    @cached_property
    def problems(self) -> Mapping[str, Mask]:
        return self.in_skipped_groups() | {"the other values are too few or too alike": np.isnan(self.log_density)}

    @property
    def parameters(self) -> int:
        return 2 if self.family.known_outer is None else 1

    def log_likelihood(self) -> float:
        model = with_fields(self.model, prior=None)  # a likelihood has none
        seen = self.whole
        present = seen.n > 0
        if np.any(any_of(model.problems(seen).values()) & present):
            return np.nan
        return float(np.sum(model.likeliest(seen.blanked(present)).log_likelihood, where=present))

    def stretch_scores(self, stretches: Stretches) -> Array:
        return gains(self._log_marginal(stretches.so_far), stretches)
