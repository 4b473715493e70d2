"""The posterior chance that the location lies past a curve, or between two, as the spread varies.

On each slice that chance is read from the location's own tails: an indicator summed over nodes would be a staircase.
Across slices it can change faster than the posterior does, and then slices are interpolated between the nodes.
"""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np
from scipy import special

from predecide.core.arrays import Array, Index, Mask, floats
from predecide.inference.grid.slices import Slices
from predecide.numerics.density_grid import DensityGrid
from predecide.numerics.panels import integrate_each
from predecide.numerics.ragged import RaggedIndex, Stencil
from predecide.numerics.roots import Function, secant
from predecide.numerics.special import mass_between, normal_tails
from predecide.numerics.threads import blocks, in_threads

Curve: TypeAlias = Callable[[Index, Array], Array]
"""Gets the numbers of some questions and a point for each."""

SHARPEST = 5  # past this many slices to a cell, it is cheaper to search for the sharp places
QUESTIONS = 1024  # answered at a time
SCAN = np.append(np.linspace(0, 1, 9), 2)  # in lengths of the outer table


def either_side(slices: Slices, which: Index, boundary: Curve) -> Array:
    """A row for each question about density `which`: the chances that the location is below and above a boundary."""

    def answered(some: slice) -> Array:
        return _Crossing(slices, which[some], lambda asked, spread: boundary(some.start + asked, spread)).tails()

    if not len(which):
        return np.empty((0, 2))
    return np.concatenate(in_threads(answered, blocks(len(which), QUESTIONS)))


class _Crossing:
    """Boundaries that cross the slices. Each is smooth, so its values at the outer nodes are all that is needed."""

    def __init__(self, slices: Slices, which: Index, boundary: Curve) -> None:
        self.slices, self.outer, self.which = slices, slices.outer, which
        self.runs = RaggedIndex(self.outer.runs.lengths[which])
        self.offset = self.runs.starts - self.outer.runs.starts[which]
        node = np.arange(len(self.runs.owner)) - self.offset[self.runs.owner]
        spread, self.weights = self.outer.nodes[node], self.outer.weights[node]
        self.boundary = boundary(self.runs.owner, spread)
        self.score = np.clip(slices.score(Stencil(node), spread, self.boundary), -40, 40)
        self.precision = precision = slices.family.precision
        self.rough, self.uneven = self._trapezoid(self.runs, self.weights[:, None] * _tails_at(self.score))
        allowed = np.maximum(precision.tolerance / 100 * self.rough.min(axis=1), precision.faintest / 4)
        self.allowed = allowed[self.runs.owner]

    def tails(self) -> Array:
        found, uneven, sharpness = self.rough.copy(), self.uneven.copy(), self._sharpness()
        if len(mild := np.flatnonzero((sharpness > 1) & (sharpness <= SHARPEST))):
            found[mild], uneven[mild] = self._on_closer_slices(mild, sharpness[mild])
        if len(sharp := np.flatnonzero((sharpness > SHARPEST) | uneven)):
            edges = _edges(self.outer, self.which[sharp])
            found[sharp] = _integrals(
                self.slices, lambda asked, position: self._weighted(sharp[asked], position), edges
            )
        return floats(found / found.sum(axis=1, keepdims=True))

    def _sharpness(self) -> Array:
        """How many times closer the slices must be. A step errs by its height times exp(−2π²/(change in score)²)."""
        score, before = self.score, np.where(self.runs.rank == 0, self.score, np.roll(self.score, 1))
        nearest = np.where(before * score < 0, 0, np.minimum(np.abs(before), np.abs(score)))
        excess = np.log(np.maximum(self.weights, np.roll(self.weights, 1)) / self.allowed) - nearest**2 / 2
        return self.runs.largest(
            np.abs(score - before) * np.sqrt(np.maximum(excess, 0)) / (2.5 * self.precision.stride**2)
        )

    def _on_closer_slices(self, asked: Index, factors: Array) -> tuple[Array, Mask]:
        """The trapezoid rule again, but for a constant factor, over the cells whose weight matters."""
        heavy = np.where(self.weights > self.allowed / 100, self.runs.rank, np.nan)
        first, last = (end.reduceat(heavy, self.runs.starts)[asked] for end in (np.fmin, np.fmax))
        closer = RaggedIndex(np.ceil((last - first) * factors).astype(np.intp) + 1)
        position = first[closer.owner] + closer.rank * ((last - first) / (closer.lengths - 1))[closer.owner]
        return self._trapezoid(closer, self._weighted(asked[closer.owner], position))

    def _weighted(self, asked: Index, position: Array) -> Array:
        place, spread, weight = _between_nodes(self.outer, self.which[asked], position)
        boundary = Stencil(place.first + self.offset[asked], place.weights).of(self.boundary)
        return weight[:, None] * _tails_at(self.slices.score(place, spread, boundary))

    def _trapezoid(self, runs: RaggedIndex, terms: Array) -> tuple[Array, Mask]:
        """The sums of each run's rows, and whether odd and even rows disagree, as where slices have several humps."""
        total, swing = (np.add.reduceat(x, runs.starts) for x in (terms, terms * (1 - 2 * (runs.rank % 2))[:, None]))
        allowed = self.precision.swing * total + 2000 * self.precision.faintest
        return total, np.any(np.abs(swing) > allowed, axis=1) & (runs.lengths > 1)


def between_curves(slices: Slices, which: Index, ends: Curve, shortfall: Function) -> Array:
    """A row for each question: the chances that the location lies outside and inside two `ends`.

    The ends meet at the spread where `shortfall` rises through 0, and near it the chance grows like a square root.
    """
    outer = slices.outer
    if slices.family.known_outer is not None:
        spread = outer.nodes[which]
        return _out_and_in(slices, Stencil(which), spread, ends(np.arange(len(which)), spread))
    widest = _root(outer, which, shortfall)

    def integrand(asked: Index, root: Array) -> Array:
        place, spread, weight = _between_nodes(outer, which[asked], np.maximum(widest[asked] - root**2, 0))
        return floats((2 * root * weight)[:, None] * _out_and_in(slices, place, spread, ends(asked, spread)))

    tails = _integrals(slices, integrand, np.sqrt(np.maximum(widest[:, None] - _edges(outer, which)[:, ::-1], 0)))
    tails[:, 0] += special.ndtr(-outer.score(which, outer.at(which, widest)))
    return floats(tails / tails.sum(axis=1, keepdims=True))


def _root(outer: DensityGrid, which: Index, rising: Function) -> Array:
    """The position at which a function of the spread is 0. It may be all but level, so a scan comes first."""
    marks = SCAN[:, None] * (outer.runs.lengths[which] - 1)
    values = rising(outer.at(which, marks))
    past = np.sum(values < 0, axis=0)
    around = np.clip([past - 1, past], 0, len(SCAN) - 1)
    (low, high), (before, after) = (np.take_along_axis(rows, around, axis=0) for rows in (marks, values))
    step = np.nan_to_num((high - low) / (after - before))
    return secant(lambda position: rising(outer.at(which, position)), low - step * before, step, low, high, within=1e-6)


def _out_and_in(slices: Slices, place: Stencil, spread: Array, ends: Array) -> Array:
    first, last = (_tails_at(slices.score(place, spread, end)).T for end in ends)
    return np.column_stack([np.minimum(first[0] + last[1], 1), mass_between(tuple(first), tuple(last))])


def _between_nodes(outer: DensityGrid, which: Index, position: Array) -> tuple[Stencil, Array, Array]:
    place, log_weight = outer.between(which, position)
    return place, outer.at(which, position), np.exp(log_weight)


def _edges(outer: DensityGrid, which: Index) -> Array:
    """A row of positions for each density, which set the bulk of the spread's law apart from its tails."""
    mean, sd = (figure[which, None] for figure in outer.mean_and_sd)
    positions = outer.position(which[:, None], mean + sd * [-np.inf, -2, 2, np.inf])
    return floats(np.clip(positions, 0, outer.runs.lengths[which, None] - 1))


def _integrals(slices: Slices, integrand: Curve, edges: Array) -> Array:
    precision = slices.family.precision
    return integrate_each(integrand, edges, within=max(precision.tolerance, 1e-5), least=precision.faintest / 4)


def _tails_at(score: Array) -> Array:
    """Both tails of a normal score, on a new last axis."""
    return np.stack(normal_tails(score), axis=-1)
