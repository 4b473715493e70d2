"""Leaving a row out of a posterior that is held as nodes, by dividing their weights by its likelihood.

Where the new weights would rest on the edge of the nodes, or on a few of them, the others are fitted afresh.
"""

from collections.abc import Callable, Sequence
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.polynomial import chebyshev

from predecide.core.arrays import Array, Index, Mask, Pair, Real, floats
from predecide.core.progress import tracked
from predecide.distributions.law import Law
from predecide.inference.family import LINKS, Family, Observed
from predecide.inference.leave_out.base import LeftOut
from predecide.inference.leave_out.cases import Cases, Picks
from predecide.inference.nodes import Nodes
from predecide.numerics.ragged import RaggedIndex
from predecide.numerics.threads import blocks

EDGE = 1e-15  # the weight below which a node counts as lying at the edge
MOST_AT_EDGE = 1e-7  # of the new weight
MOST_CONCENTRATION = 8  # the factor by which the effective number of nodes may fall
BLOCK = 4096  # rows
CELLS = 2**19
POINTS = chebyshev.chebpts1(24)  # that a curve passes through
MOST_ERROR = 1e-11  # of its last terms

Figure = Callable[[Index, Observed], Array]  # of rows, each under the nodes of some entry


def _is_sound(concentration: Real, total: Array, at_edge: Array, squares: Array) -> Mask:
    return (at_edge <= MOST_AT_EDGE * total) & (squares < MOST_CONCENTRATION * concentration * total**2)


def reweighted_cdfs(held: LeftOut, parts: Sequence[tuple[Real, Family, Nodes]], removed: Picks, points: Array) -> Array:
    """`cdf_without` for one group, whose posterior is a weighted average of some families' nodes."""
    if len(removed.rows) > removed.size:
        return LeftOut.cdf_without(held, removed, points)
    laws = [(family, [each[:, None] for each in nodes.components.parts]) for _, family, nodes in parts]
    weights = np.concatenate([share * nodes.components.weights for share, _, nodes in parts])[:, None]
    is_edge = np.concatenate([nodes.components.weights < EDGE for _, _, nodes in parts])
    at_nodes = np.concatenate([family.law(theta, held.next_size).cdf(points) for family, theta in laws])
    kinds, alike = np.unique(held.distinct[1][removed.rows], return_inverse=True)
    index, found = held.distinct[0][kinds], np.empty((len(kinds), len(points)))
    for block in tracked(blocks(len(index), max(1, CELLS // len(weights))), "Measuring influence"):
        rows = held.observed.at(index[block])
        terms = weights * np.exp(-np.concatenate([family.log_likelihood(theta, rows) for family, theta in laws]))
        total = terms.sum(axis=0)
        is_sound = _is_sound(np.sum(weights**2), total, terms[is_edge].sum(axis=0), np.sum(terms**2, axis=0))
        found[block] = np.where(is_sound[:, None], terms.T @ at_nodes / total[:, None], np.nan)
    if (doubtful := np.isnan(found[:, 0])).any():
        found[doubtful] = LeftOut.cdf_without(held, Picks.singly(index[doubtful]), points)
    return floats(found[alike])


class ReweightedLeftOut(LeftOut):
    width = 64  # a refit costs far more than its rows

    def __init__(self, fit: Any, cases: Cases) -> None:
        super().__init__(fit, cases)
        self.nodes: Nodes = fit._populations.middle().nodes
        self.is_positive = bool(np.all(self.ends[1] > 0) and not np.any((self.values < 0) & np.isfinite(self.values)))

    def _entries(self, index: Index) -> Array:
        return floats(self.nodes.places.reshape(-1)[self.cases.codes[index]])

    @cached_property
    def _concentration(self) -> Array:
        components = self.nodes.components
        return components.runs.totals(components.weights**2)

    def _log_mean(self, which: Index, rows: Observed, tail: Callable[[Law, Observed], Array] | None = None) -> Array:
        """The log of the others' mean of a tail, or by default of the row's own likelihood. It is nan if in doubt."""
        components, family = self.nodes.components, self.model.family

        def terms(row: Index, node: Index) -> Array:
            theta, weight, own = components.parts_at(node), components.weights[node], rows.at(row)
            term = weight * np.exp(-family.log_likelihood(theta, own))
            figure = weight if tail is None else term * tail(family.law(theta, own.size), own)
            return np.column_stack([figure, term, term * (weight < EDGE), term**2])

        figure, total, *doubts = components.runs.sums(which, terms, (4,)).T
        return np.where(
            _is_sound(self._concentration[which], total, *doubts) & (figure > 0), np.log(figure / total), np.nan
        )

    def _of_distinct(self, figure: Figure) -> Array:
        index, found = self.distinct[0], np.full(len(self.distinct[0]), np.nan)
        live = np.flatnonzero(~np.isnan(entries := self._entries(index)))
        which, rows = entries[live].astype(np.intp), self.observed.at(index[live])
        has_low, has_high = np.isfinite(rows.low), np.isfinite(rows.high)
        for some in () if self.discrete else (rows.low == rows.high, has_low & ~has_high, has_high & ~has_low):
            found[live[some]] = self._interpolated(figure, which[some], rows.at(some))
        left = np.flatnonzero(np.isnan(found[live]))
        for block in tracked(blocks(len(left), BLOCK), "Leaving rows out"):
            found[live[left[block]]] = figure(which[left[block]], rows.at(left[block]))
        return found

    def _doubtful(self, found: Array) -> Index:
        return np.flatnonzero(np.isnan(found) & ~np.isnan(self._entries(self.distinct[0])))

    @cached_property
    def log_density(self) -> Array:
        (index, alike), found = self.distinct, self._of_distinct(self._log_mean)
        if len(doubtful := self._doubtful(found)):
            whole = self.log_marginal(self.whole)[self.cases.codes[index[doubtful]]]
            for places, rest in self.rests(Picks.singly(index[doubtful]), ~np.isnan(whole)):
                found[doubtful[places]] = whole[places] - self.log_marginal(self.summary(rest))
            if len(unknown := doubtful[np.isnan(whole)]):
                found[unknown] = self.refitted_figures(index[unknown])[0]
        return floats(found[alike])

    @cached_property
    def tails(self) -> Pair:
        sides = (lambda law, rows: law.cdf(rows.high), lambda law, rows: law.tails_before(rows.low)[1])
        found = np.exp([self._of_distinct(partial(self._log_mean, tail=side)) for side in sides])
        index, alike = self.distinct
        if len(doubtful := self._doubtful(found.sum(axis=0))):
            found[:, doubtful] = self.refitted_figures(index[doubtful])[1:]
        return np.minimum(found[0, alike], 1), np.minimum(found[1, alike], 1)

    def cdf_without(self, removed: Picks, points: Array) -> Array:
        return reweighted_cdfs(self, [(1, self.model.family, self.nodes)], removed, points)

    def _interpolated(self, figure: Figure, which: Index, rows: Observed) -> Array:
        """A figure of rows of one kind is smooth in their value, so a curve serves each long stretch of them.

        A stretch that no curve fits is halved. It is nan for the rows left over.
        """
        link = LINKS["log" if self.is_positive else "identity"]
        low, high, _ = rows
        x, found = link.apply(np.where(np.isinf(low), high, low)), np.full(len(which), np.nan)
        groups = RaggedIndex(np.bincount(which))
        starts, lengths = groups.starts, groups.lengths
        while np.any(long := lengths >= 2 * len(POINTS)):
            starts, lengths = starts[long], lengths[long]
            first, last = x[starts], x[starts + lengths - 1]
            at = (first + last) / 2 + (last - first) / 2 * POINTS[:, None]
            at_low, at_high = (
                np.where(np.isinf(end[starts]), end[starts], link.invert(at)).ravel() for end in (low, high)
            )
            exact = figure(np.tile(which[starts], len(POINTS)), Observed(at_low, at_high, np.ones(at.size))).reshape(
                at.shape
            )
            series = np.linalg.solve(chebyshev.chebvander(POINTS, len(POINTS) - 1), exact)
            fits = np.abs(series[-3:]).max(axis=0) <= MOST_ERROR
            served = RaggedIndex(lengths * fits)
            owner = served.owner
            places = starts[owner] + served.rank
            position = (2 * x[places] - first[owner] - last[owner]) / (last - first)[owner]
            for block in blocks(len(places), BLOCK):
                found[places[block]] = chebyshev.chebval(position[block], series[:, owner[block]], tensor=False)
            starts, lengths, half = starts[~fits], lengths[~fits], lengths[~fits] // 2
            starts, lengths = np.append(starts, starts + half), np.append(half, lengths - half)
        return found
