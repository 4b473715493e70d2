"""The families whose posterior lies on a grid: an unknown shape, heavy tails, or censored rows.

A row's density from the others is the harmonic mean of its likelihood over the whole posterior. Where that mean draws
on the edge of the grid, the others get a grid of their own.
"""

from collections.abc import Mapping
from functools import cached_property

import numpy as np
from numpy.polynomial import chebyshev

from predecide.analyses.checking.cases import Cases, Picks
from predecide.analyses.checking.left_out.base import LeftOut, Stretches, gains
from predecide.core.arrays import Array, Index, Mask, any_of, floats, patched, with_fields
from predecide.core.progress import tracked
from predecide.data.summaries.distinct import Distinct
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
POINTS = chebyshev.chebpts1(24)  # that a curve passes through
MOST_ERROR = 1e-11  # of its last terms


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
        found[usable] = self._from_grid(index[usable], nodes)
        doubtful = np.zeros(len(index), dtype=bool)
        doubtful[usable] = ~np.isfinite(found[usable])
        whole = self._log_marginal(self.whole)
        for places, rest in self.rests(Picks.singly(index), doubtful):
            found[places] = whole[codes[index[places]]] - self._log_marginal(self.summary(rest))
        return floats(found[alike])

    def _from_grid(self, index: Index, nodes: Nodes) -> Array:
        """For rows in order of group and value. It is nan where the grid is too narrow to tell."""
        family = self.family
        which = family.entries.reshape(-1)[self.cases.codes[index]].astype(np.intp)
        low, high = family.scaled(self.low[index]), family.scaled(self.high[index])
        found = np.full(len(index), np.nan)
        has_low, has_high = np.isfinite(low), np.isfinite(high)
        for some in (has_low & (low == high), has_low & ~has_high, has_high & ~has_low):
            found[some] = self._interpolated(which[some], low[some], high[some], nodes)
        left = np.flatnonzero(np.isnan(found))
        for block in tracked(blocks(len(left), BLOCK), "Leaving rows out"):
            found[left[block]] = self._harmonic(which[left[block]], low[left[block]], high[left[block]], nodes)
        return found

    def _interpolated(self, which: Index, low: Array, high: Array, nodes: Nodes) -> Array:
        """The log density of rows of one kind is smooth in their value, so a curve serves each long stretch of them.

        A stretch that no curve fits is halved. It is nan for the rows left over.
        """
        x, found = np.where(np.isinf(low), high, low), np.full(len(which), np.nan)
        groups = Runs(np.bincount(which))
        starts, lengths = groups.starts, groups.lengths
        while np.any(long := lengths >= 2 * len(POINTS)):
            starts, lengths = starts[long], lengths[long]
            first, last = x[starts], x[starts + lengths - 1]
            at = (first + last) / 2 + (last - first) / 2 * POINTS[:, None]
            at_low, at_high = (np.where(np.isinf(end[starts]), end[starts], at).ravel() for end in (low, high))
            exact = self._harmonic(np.tile(which[starts], len(POINTS)), at_low, at_high, nodes).reshape(at.shape)
            series = np.linalg.solve(chebyshev.chebvander(POINTS, len(POINTS) - 1), exact)
            fits = np.abs(series[-3:]).max(axis=0) <= MOST_ERROR
            served = Runs(lengths * fits)
            owner = served.owner
            rows = starts[owner] + served.rank
            position = (2 * x[rows] - first[owner] - last[owner]) / (last - first)[owner]
            for block in blocks(len(rows), BLOCK):
                found[rows[block]] = chebyshev.chebval(position[block], series[:, owner[block]], tensor=False)
            starts, lengths, half = starts[~fits], lengths[~fits], lengths[~fits] // 2
            starts, lengths = np.append(starts, starts + half), np.append(half, lengths - half)
        return found

    def _harmonic(self, which: Index, low: Array, high: Array, nodes: Nodes) -> Array:
        """The log density of rows with these scaled ends, each under the posterior `which`."""
        family = self.family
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
