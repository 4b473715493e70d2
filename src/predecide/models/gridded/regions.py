"""The posterior chance that the location lies past a curve, or between two, as the spread varies.

On each slice that chance is read from the location's own tails: an indicator summed over nodes would be a staircase.
Across slices it can change faster than the posterior does, and then slices are interpolated between the nodes.
"""

from collections.abc import Callable, Sequence
from typing import TypeAlias

import numpy as np
from numpy.polynomial import legendre
from scipy import special

from predecide.core.arrays import Array, Index, Pair, floats, patched
from predecide.distributions.on_logs import log_one_less
from predecide.models.gridded.likelihood import Likelihood
from predecide.models.gridded.slices import Slices, tails_at
from predecide.numerics.quadrature import integrate
from predecide.numerics.ragged import Runs, Stencil
from predecide.numerics.roots import Function, secant
from predecide.numerics.special import mass_between
from predecide.numerics.threads import blocks

Curve: TypeAlias = Callable[[Index, Array], Array]
"""Gets the numbers of some questions and a point for each."""

GAUSS_POINTS, GAUSS_WEIGHTS = legendre.leggauss(16)
CELLS_IN_A_PANEL = 10
SHARPEST = 8  # past this many slices to a cell, it is cheaper to search for the sharp places
QUESTIONS = 1024  # answered at a time


def either_side(slices: Slices, which: Index, boundary: Curve) -> Array:
    """A row for each question about density `which`: the chances that the location is below and above a boundary."""
    tails, sharpness = _at_nodes(slices, which, boundary)
    again = np.flatnonzero(sharpness > 1)
    if len(again):
        outer, chosen = slices.outer, which[again]

        def integrand(asked: Index, position: Array) -> Array:
            place, spread, weight = _between_nodes(slices, chosen[asked], position)
            return weight[:, None] * tails_at(slices.score(place, spread, boundary(again[asked], spread)))

        cells = floats(outer.runs.lengths[chosen] - 1)
        tails[again] = _integral(integrand, 0 * cells, cells, cells, sharpness[again])
    return floats(tails / tails.sum(axis=1, keepdims=True))


def _at_nodes(slices: Slices, which: Index, boundary: Curve) -> Pair:
    """Those chances from the outer nodes alone, and how many times closer the nodes would have to be."""
    outer, tails, sharpness = slices.outer, np.zeros((len(which), 2)), np.zeros(len(which))
    for block in blocks(len(which), QUESTIONS) if len(which) else ():
        runs = Runs(outer.runs.lengths[which[block]])
        node = outer.runs.starts[which[block]][runs.owner] + runs.rank
        spread, weights = outer.nodes[node], outer.weights[node]
        score = np.clip(slices.score(Stencil(node), spread, boundary(block.start + runs.owner, spread)), -40, 40)
        tails[block] = np.add.reduceat(weights[:, None] * tails_at(score), runs.starts)
        # The error of a step between two nodes is its height times about exp(−2π²/(change in score)²).
        before = np.where(runs.rank == 0, score, np.roll(score, 1))
        nearest = np.where(before * score < 0, 0, np.minimum(np.abs(before), np.abs(score)))
        allowed = 1e-8 * np.maximum(tails[block].min(axis=1), 1e-10)
        excess = np.log(np.maximum(weights, np.roll(weights, 1)) / allowed[runs.owner]) - nearest**2 / 2
        sharpness[block] = runs.largest(np.abs(score - before) * np.sqrt(np.maximum(excess, 0)) / 2.5)
    return tails, sharpness


def _between_nodes(slices: Slices, which: Index, position: Array) -> tuple[Stencil, Array, Array]:
    outer = slices.outer
    spread = outer.low[which] + outer.step[which] * position
    return outer.runs.stencil(which, position), spread, np.exp(outer.log_weight(which, position))


def _integral(integrand: Curve, start: Array, stop: Array, cells: Array, sharpness: Array) -> Array:
    """For each question the two integrals of a pair of chances, over a range that crosses so many outer cells."""
    panels = np.where(sharpness > SHARPEST, 0, 2 + cells * np.maximum(sharpness, 1) // CELLS_IN_A_PANEL)
    runs, width = Runs(panels.astype(np.intp) * len(GAUSS_POINTS)), (stop - start) / panels

    def terms(asked: Index, place: Index) -> Array:
        panel, point = np.divmod(place - runs.starts[asked], len(GAUSS_POINTS))
        values = integrand(asked, start[asked] + width[asked] * (panel + (1 + GAUSS_POINTS[point]) / 2))
        return floats(values * (width[asked] * GAUSS_WEIGHTS[point] / 2)[:, None])

    found, sharp = runs.sums(np.arange(len(start)), terms, (2,)), np.flatnonzero(panels == 0)

    def one_of_each(points: Array) -> Array:
        asked = np.broadcast_to(sharp[:, None], points.shape)
        values = integrand(asked.reshape(-1), points.reshape(-1)).reshape(*points.shape, 2)
        return floats(np.diagonal(values, axis1=-2, axis2=-1)) + 1e-20 / (stop - start + 1e-9)[sharp, None]

    if len(sharp):
        edges = np.linspace(start[sharp], stop[sharp], 5)[..., None] + np.zeros(2)
        found[sharp] = integrate(one_of_each, list(edges), tolerance=1e-6)
    return found


def logit_inside(family: Likelihood, spread: Array, low: Array, high: Array) -> Array:
    """The logit of the chance of a value between two gaps past the location."""
    log_miss = np.logaddexp(
        family.log_tail(spread, low, np.asarray(False)), family.log_tail(spread, high, np.asarray(True))
    )
    return patched(log_one_less(log_miss), log_miss > -0.01, family.log_between, spread, low, high) - log_miss


def gap_at(family: Likelihood, spread: Array, logit: Array) -> Array:
    """How far past the location lies the value that has this logit of chance below it."""
    return family.law(spread, floats(0)).quantile(special.expit(logit), special.expit(-logit))


def holding(slices: Slices, which: Index, low: Array, high: Array, logit: Array) -> Array:
    """A row for each question: the chances that a range holds less of the population than this, and more."""
    family, length = slices.family, high - low

    def ends(asked: Index, spread: Array) -> Array:
        return floats(low[asked] - _gaps_that_hold(family, spread, length[asked], logit[asked]))

    if family.log_spread is not None:
        spread = slices.outer.nodes[which]
        return _out_and_in(slices, Stencil(which), spread, ends(np.arange(len(which)), spread))
    guides: list[Curve] = [
        lambda asked, spread: low[asked] - gap_at(family, spread, -logit[asked]),
        lambda asked, spread: high[asked] - gap_at(family, spread, logit[asked]),
    ]
    return between_curves(slices, which, ends, lambda spread: _best_logit(family, spread, length), logit, guides)


def _out_and_in(slices: Slices, place: Stencil, spread: Array, ends: Array) -> Array:
    first, last = (tails_at(slices.score(place, spread, end)).T for end in ends)
    return np.column_stack([np.minimum(first[0] + last[1], 1), mass_between(tuple(first), tuple(last))])


def between_curves(
    slices: Slices, which: Index, ends: Curve, best: Function, logit: Array, guides: Sequence[Curve]
) -> Array:
    """The chances that the location lies outside and inside two `ends`, between which a range holds this `logit`.

    The ends meet where `best`, the most that it can hold at a spread, has fallen so far. `guides` run near them.
    """
    outer = slices.outer

    def too_wide(position: Array) -> Array:
        return floats(np.arcsinh(logit) - np.arcsinh(best(outer.low[which] + outer.step[which] * position)))

    # The range holds enough only below some spread, near which the chance grows like a square root.
    cells = floats(outer.runs.lengths[which] - 1)
    widest = secant(too_wide, cells / 2, 1 / outer.step[which], 0, 2 * cells, within=1e-9)

    def integrand(asked: Index, root: Array) -> Array:
        place, spread, weight = _between_nodes(slices, which[asked], np.maximum(widest[asked] - root**2, 0))
        return floats((2 * root * weight)[:, None] * _out_and_in(slices, place, spread, ends(asked, spread)))

    sharpness = np.max([_at_nodes(slices, which, guide)[1] for guide in guides], axis=0)
    start = np.sqrt(np.maximum(widest - cells, 0))
    tails = _integral(integrand, start, np.sqrt(widest), np.minimum(widest, cells), sharpness)
    tails[:, 0] += special.ndtr(-outer.score(which, outer.low[which] + outer.step[which] * widest))
    return floats(tails / tails.sum(axis=1, keepdims=True))


def _best_logit(family: Likelihood, spread: Array, length: Array) -> Array:
    gap = family.best_gap(spread, length)
    return np.minimum(logit_inside(family, spread, gap, gap + length), 1e4)


def _gaps_that_hold(family: Likelihood, spread: Array, length: Array, logit: Array) -> Array:
    """The greatest and the least start, past the location, of a range that holds this much. Equal if none does."""
    best, top = family.best_gap(spread, length), _best_logit(family, spread, length)
    one_sided = np.stack([gap_at(family, spread, -logit), gap_at(family, spread, logit) - length])
    room = np.where(top > logit, top - logit, np.nan)

    def shortfall(share: Array) -> Array:
        """Nearly straight in the share of the way from the best start to where one tail alone is too much."""
        gap = best + share * (one_sided - best)
        return floats(np.sqrt(np.maximum(top - logit_inside(family, spread, gap, gap + length), 0) / room) - 1)

    share = secant(shortfall, np.ones(one_sided.shape), 1, 0, 1, within=1e-8)
    return floats(best + np.where(np.isnan(share), 0, share * (one_sided - best)))
