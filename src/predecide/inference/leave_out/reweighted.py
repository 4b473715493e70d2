"""Leaving a row out of a posterior that is held as nodes, by dividing their weights by its likelihood.

Where the new weights would rest on the edge of the nodes, or on a few of them, the others are fitted afresh.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
from numpy.polynomial import chebyshev

from predecide.core.arrays import Array, Index, Mask, Pair, Real, floats
from predecide.core.progress import tracked
from predecide.distributions.law import Law
from predecide.inference.family import LINKS, Family, Observed, log_chance
from predecide.inference.grid.population import FEW_GROUPS, GridBacked, coarsened
from predecide.inference.leave_out.base import LeftOut
from predecide.inference.leave_out.cases import Cases, Picks
from predecide.inference.nodes import Nodes
from predecide.inference.population import Population
from predecide.numerics.ragged import RaggedIndex
from predecide.numerics.threads import blocks

MOST_CONCENTRATION = 8  # the factor by which the effective number of nodes may fall
BLOCK = 4096  # rows
GROUPS_AT_ONCE = 128  # whose fine grids take up to 800 kB each
CELLS = 2**19
POINTS = chebyshev.chebpts1(24)  # that a curve passes through
MOST_ERROR = 1e-11  # of its last terms

Figure = Callable[[Index, Observed], Array]  # of rows, each under the nodes of some entry
Tail = Callable[[Law, Observed], Array]


class _Slack(NamedTuple):
    edge: float  # the weight below which a node counts as lying at the edge
    most_at_edge: float  # of the new weight

    def allows(self, concentration: Real, total: Array, at_edge: Array, squares: Array) -> Mask:
        return (at_edge <= self.most_at_edge * total) & (squares < MOST_CONCENTRATION * concentration * total**2)


TIGHT, LOOSE = _Slack(1e-15, 1e-7), _Slack(1e-6, 2e-3)  # for fine grids, and for coarse ones


def reweighted_cdfs(held: LeftOut, parts: Sequence[tuple[Real, Family, Nodes]], removed: Picks, points: Array) -> Array:
    """`cdf_without` for one group, whose posterior is a weighted average of some families' nodes."""
    if len(removed.rows) > removed.size:
        return LeftOut.cdf_without(held, removed, points)
    laws = [(family, [each[:, None] for each in nodes.components.parts]) for _, family, nodes in parts]
    weights = np.concatenate([share * nodes.components.weights for share, _, nodes in parts])[:, None]
    is_edge = np.concatenate([nodes.components.weights < TIGHT.edge for _, _, nodes in parts])
    at_nodes = np.concatenate([family.law(theta, held.next_size).cdf(points) for family, theta in laws])
    kinds, alike = np.unique(held.distinct[1][removed.rows], return_inverse=True)
    index, found = held.distinct[0][kinds], np.empty((len(kinds), len(points)))
    for block in tracked(blocks(len(index), max(1, CELLS // len(weights))), "Measuring influence"):
        rows = held.observed.at(index[block])
        terms = weights * np.exp(-np.concatenate([family.log_likelihood(theta, rows) for family, theta in laws]))
        total = terms.sum(axis=0)
        is_sound = TIGHT.allows(np.sum(weights**2), total, terms[is_edge].sum(axis=0), np.sum(terms**2, axis=0))
        found[block] = np.where(is_sound[:, None], terms.T @ at_nodes / total[:, None], np.nan)
    if (doubtful := np.isnan(found[:, 0])).any():
        found[doubtful] = LeftOut.cdf_without(held, Picks.singly(index[doubtful]), points)
    return floats(found[alike])


def has_nodes(population: Population) -> bool:
    """It lays no grid to find out."""
    return isinstance(population, GridBacked) or population.nodes is not None


class ReweightedLeftOut(LeftOut):
    """Past `FEW_GROUPS`, grids are laid for some groups at a time, and those behind the log densities are coarse."""

    width = 64  # a refit costs far more than its rows
    overhead = 16_000

    def __init__(self, fit: Any, cases: Cases) -> None:
        super().__init__(fit, cases)
        self.population: Population = fit._populations.middle()
        self.is_many = isinstance(self.population, GridBacked) and np.count_nonzero(fit.usable) > FEW_GROUPS
        self.is_positive = bool(np.all(self.ends[1] > 0) and not np.any((self.values < 0) & np.isfinite(self.values)))

    def _in_blocks(self, *, is_coarse: bool) -> Iterator[tuple[Population, Index, Index]]:
        """The posterior of some groups, the places of their distinct rows, and each one's group in that posterior."""
        codes, usable = self.cases.codes[self.distinct[0]], np.reshape(self.fit.usable, -1)
        places, groups = np.flatnonzero(usable[codes]), np.flatnonzero(usable)
        codes = codes[places]
        if not self.is_many:
            yield self.population, places, codes
            return
        for block in tracked(blocks(len(groups), GROUPS_AT_ONCE * (8 if is_coarse else 1)), "Leaving rows out"):
            some = groups[block]
            own = slice(*np.searchsorted(codes, [some[0], some[-1] + 1]))
            population = self.model.population(self.whole.take(some))
            yield coarsened(population) if is_coarse else population, places[own], np.searchsorted(some, codes[own])

    def _log_mean(self, nodes: Nodes, slack: _Slack, tail: Tail | None, which: Index, rows: Observed) -> Array:
        """The log of the others' mean of a tail, or with none of the row's own likelihood. It is nan if in doubt."""
        components, family = nodes.components, self.model.family

        def terms(row: Index, node: Index) -> Array:
            theta, weight, own = components.parts_at(node), components.weights[node], rows.at(row)
            term = weight * np.exp(-family.log_likelihood(theta, own))
            figure = weight if tail is None else term * tail(family.law(theta, own.size), own)
            return np.stack([figure, term, term * (weight < slack.edge), term**2]).T

        figure, total, *doubts = components.runs.sums(which, terms, (4,)).T
        concentration = components.runs.totals(components.weights**2)[which]
        return np.where(slack.allows(concentration, total, *doubts) & (figure > 0), np.log(figure / total), np.nan)

    def _log_means(
        self, population: Population, index: Index, groups: Index, slack: _Slack, tail: Tail | None
    ) -> Array:
        """`_log_mean` of these distinct rows, which lie in these groups of the population."""
        found, nodes = np.full(len(index), np.nan), population.nodes
        if nodes is None:  # these groups happen to have a closed form
            return found
        figure = partial(self._log_mean, nodes, slack, tail)
        which, rows = nodes.places.reshape(-1)[groups].astype(np.intp), self.observed.at(index)
        has_low, has_high = np.isfinite(rows.low), np.isfinite(rows.high)
        for some in () if self.discrete else (rows.low == rows.high, has_low & ~has_high, has_high & ~has_low):
            found[some] = self._interpolated(figure, which[some], rows.at(some))
        kinds = (np.flatnonzero(np.isnan(found) & kind) for kind in (rows.low == rows.high, rows.low != rows.high))
        batches = [left[block] for left in kinds if len(left) for block in blocks(len(left), BLOCK)]
        for batch in tracked(batches, "Leaving rows out"):
            found[batch] = figure(which[batch], rows.at(batch))
        return found

    @cached_property
    def log_density(self) -> Array:
        (index, alike), slack = self.distinct, LOOSE if self.is_many else TIGHT
        found = np.full(len(index), np.nan)
        for population, places, groups in self._in_blocks(is_coarse=True):
            found[places] = self._log_means(population, index[places], groups, slack, None)
            if (is_doubtful := np.isnan(found[places])).any():
                whole, doubtful = population.log_marginal(), places[is_doubtful]
                found[doubtful] = self._refitted_log_density(index[doubtful], whole, groups[is_doubtful])
        return floats(found[alike])

    def _refitted_log_density(self, index: Index, whole: Array | None, groups: Index) -> Array:
        """The log marginal likelihood of each row's group, which is `whole` if there is one, less that of the rest."""
        found = np.full(len(index), np.nan)
        if whole is None:
            for held, law, rows in self._refitted_laws(index):
                found[held] = log_chance(law, rows)
            return found
        for places, population in self.populations_without(Picks.singly(index)):
            if (rest := (coarsened(population) if self.is_many else population).log_marginal()) is not None:
                found[places] = whole.reshape(-1)[groups[places]] - rest
        return found

    @cached_property
    def tails(self) -> Pair:
        sides: tuple[Tail, Tail] = lambda law, rows: law.cdf(rows.high), lambda law, rows: law.tails_before(rows.low)[1]
        index, alike = self.distinct
        found = np.full((2, len(index)), np.nan)
        for population, places, groups in self._in_blocks(is_coarse=False):
            found[:, places] = np.exp(
                [self._log_means(population, index[places], groups, TIGHT, side) for side in sides]
            )
            if len(doubtful := places[np.isnan(found[:, places].sum(axis=0))]):
                found[:, doubtful] = self.refitted_figures(index[doubtful])[1:]
        return np.minimum(found[0, alike], 1), np.minimum(found[1, alike], 1)

    def cdf_without(self, removed: Picks, points: Array) -> Array:
        assert self.population.nodes is not None
        return reweighted_cdfs(self, [(1, self.model.family, self.population.nodes)], removed, points)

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
