"""From a grid of values over the unit box down to the least value, for many figures of many entries at once.

Smooth dips are finished by Newton's method in a few evaluations, and so are the kinks between declared branches. Other
kinks, jumps and plateaus, on which that does not prove itself, are closed in on with a shrinking mesh.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from typing import TypeAlias

import numpy as np

from predecide.core.arrays import (
    Array,
    Index,
    Mask,
    Pair,
    Shape,
    floats,
    ignore_float_errors,
    map_arrays,
    ranks_among_equals,
)
from predecide.numerics.low_discrepancy import unit_points
from predecide.numerics.minimax import minimax_step, parabolas

Evaluate: TypeAlias = Callable[[Array], Array]  # points (axis, point, entry or 1) to figures (figure, point, entry)
# Figures to the goals that are to be made least. Each is the greatest of its smooth branches, on its first axis.
Goals: TypeAlias = Callable[[Array], Sequence[Array]]

COARSE_NODES = (17, 17, 9, 5)  # by the number of free axes
SPARSE_NODES = (17, 7, 5, 3)
CHECKS = 6  # points off the sparse grid, at which it must foresee each figure
FORESEEN = 0.05  # the error allowed there, as a share of the figure's span
MOST_STARTS = 4  # for one figure of one entry
MOST_NEWTON_ROUNDS = 32
MOST_STALLS = 7  # rounds of those that gain nothing; twice as many on a ridge
MOST_MESH_ROUNDS = 60
FINE_ENOUGH = 1e-4  # of an axis; at a smooth extreme the figure is then right to its square
FINEST = 1e-5  # spacing of a difference quotient
SETTLED = 1e-8
NO_GAIN = 1e-10  # relative


def mesh(lines: Sequence[Array]) -> Array:
    """Every combination of a value from each line, as (axis, point)."""
    return floats(np.meshgrid(*lines, indexing="ij")).reshape(len(lines), -1)


@ignore_float_errors
def lowest(
    evaluate: Evaluate, goals: Goals, sides: Shape, free: Mask, *, rounded: bool, draft: Evaluate | None = None
) -> Array:
    """The least value of each goal, as (goal, entry).

    The grid has up to `sides` nodes on each axis, and only `free` axes are searched between them. If the answers will
    be `rounded` to whole numbers, the search ends once that whole number is certain. A `draft` of the figures may
    stand in on the grid, where it only says from which points to descend.
    """
    used, grid, figures = _on_grid(draft or evaluate, sides, free)
    values = heights(goals(figures))
    if not free.any() or not values.size:
        return floats(values.min(axis=1))
    search = _Search(evaluate, goals, free, 1 / (max(used) - 1), values.min(axis=1), values.max(axis=1))
    starts = _dips(values, grid, used)
    if draft is not None:
        if (exact := search.made_exact(starts)) is None:
            return lowest(evaluate, goals, sides, free, rounded=rounded)
        starts = exact
    starts = search.unfinished(starts)
    if not rounded:
        starts = starts.only(~_settled_by_newton(search, starts))
    _close_in(search, starts, rounded=rounded)
    return search.least


def heights(goals: Sequence[Array]) -> Array:
    """The value of each goal, which is that of its greatest branch."""
    return np.stack([branches.max(axis=0) for branches in goals])


def _on_grid(evaluate: Evaluate, sides: Shape, free: Mask) -> tuple[Shape, Array, Array]:
    """The figures on a grid. A sparse one serves if they are nearly polynomials, and a coarse one if they turn once."""
    sparse = tuple(min(side, SPARSE_NODES[min(int(free.sum()), 3)]) for side in sides)
    coarse = tuple(min(side, COARSE_NODES[min(int(free.sum()), 3)]) for side in sides)
    if sparse != coarse:
        grid = mesh([np.linspace(0, 1, side) for side in sparse])
        checks = np.where(free[:, None], (shifted := unit_points(CHECKS, len(sides))), np.round(shifted))
        values, at_checks = np.split(evaluate(np.hstack([grid, checks])[..., None]), [grid.shape[1]], axis=1)
        if _are_foreseen(values, sparse, checks, at_checks):
            return sparse, grid, values
    grid = mesh([np.linspace(0, 1, side) for side in coarse])
    values = evaluate(grid[..., None])
    if coarse == sides:
        return coarse, grid, values
    constant = np.ptp(values, axis=1) < NO_GAIN * np.abs(values[:, 0])
    varying = values.transpose(1, 0, 2)[:, ~constant & ~np.isnan(values[:, 0])]
    cube = varying.reshape(*coarse, varying.shape[-1])
    if all(_turns_once_at_most(cube, int(axis)) for axis in np.flatnonzero(free)):
        return coarse, grid, values
    grid = mesh([np.linspace(0, 1, side) for side in sides])
    return sides, grid, evaluate(grid[..., None])


def _are_foreseen(values: Array, sides: Shape, points: Array, at_points: Array) -> bool:
    """Whether the polynomial through the values on a grid, or their logarithms, comes near those at other points."""
    weights = np.ones((points.shape[1], 1))
    for side, along in zip(sides, points, strict=True):
        lagrange = np.vander(along, side) @ np.linalg.inv(np.vander(np.linspace(0, 1, side)))
        weights = (weights[:, :, None] * lagrange[:, None]).reshape(len(weights), -1)

    def comes_near(values: Array, at_points: Array) -> Mask:
        miss = np.abs(weights @ values - at_points).max(axis=1)
        return np.asarray(miss <= FORESEEN * np.ptp(values, axis=1) + NO_GAIN * np.abs(values[:, 0]))

    near = comes_near(values, at_points) | comes_near(np.log(values), np.log(at_points))
    return bool(np.all(near | np.isnan(values).all(axis=1) | (values == values[:, :1]).all(axis=1)))


def _turns_once_at_most(values: Array, axis: int) -> bool:
    """Whether the values have at most one turning point along an axis, and no level stretch that could hide one.

    A stretch at exactly 0 does not count. It is mostly a limit that rests on the end of its support.
    """
    values = np.moveaxis(values, axis, 0)
    way = np.sign(np.diff(values, axis=0))
    return not np.any((way == 0) & (values[1:] != 0)) and not np.any((np.diff(way, axis=0) != 0).sum(axis=0) > 1)


@dataclass(frozen=True, eq=False)
class _Starts:
    """Points from which to descend, on the last axis. Each follows one goal of one entry."""

    point: Array
    value: Array
    goal: Index
    entry: Index
    loose: Mask  # the free axes along which it is known to fall from a wall of the box

    def only(self, which: Mask | Index) -> "_Starts":
        return map_arrays(self, lambda array: array[..., which])


def _dips(values: Array, grid: Array, sides: Shape) -> _Starts:
    """The lowest few local minima of each goal on the grid."""
    cube = values.reshape(len(values), *sides, -1)
    is_dip = np.isfinite(cube)
    for axis in range(1, len(sides) + 1):
        along, dips = np.moveaxis(cube, axis, 0), np.moveaxis(is_dip, axis, 0)
        dips[1:] &= along[1:] < along[:-1]
        dips[:-1] &= along[:-1] <= along[1:]
    goal, node, entry = np.nonzero(is_dip.reshape(values.shape))
    starts = _Starts(
        grid[:, node], values[goal, node, entry], goal, entry, np.zeros((len(grid), len(node)), dtype=bool)
    )
    starts = starts.only(np.argsort(starts.value, kind="stable"))
    return starts.only(ranks_among_equals(starts.goal * values.shape[-1] + starts.entry) < MOST_STARTS)


@dataclass(eq=False)
class _Search:
    """Evaluates the goals, and keeps the least value of each that it has seen. `most` is the greatest on the grid."""

    evaluate: Evaluate
    goals: Goals
    free: Mask
    cell: float
    least: Array
    most: Array

    def branches(self, points: Array) -> Sequence[Array]:
        found = self.goals(self.evaluate(points))
        least = np.fmin.reduce(heights(found), axis=1)
        self.least = np.where(least < self.least, least, self.least)
        return found

    def at(self, starts: _Starts, trials: Array) -> Array:
        """The goal that each start follows, at `trials` (free axis, trial, start), as (branch, trial, start).

        Every call evaluates every entry, so its cost is set by the entry with the most starts.
        """
        turn = ranks_among_equals(starts.entry)
        points = np.full((len(self.free), trials.shape[1], turn.max() + 1, self.least.shape[1]), 0.5)
        own = np.repeat(starts.point[:, None], trials.shape[1], axis=1)
        own[self.free] = trials
        points[:, :, turn, starts.entry] = own
        found = self.branches(points.reshape(len(points), -1, points.shape[-1]))
        counts = np.array([len(branches) for branches in found])
        firsts, own_counts = (np.cumsum(counts) - counts)[starts.goal], counts[starts.goal]
        rows = firsts + np.arange(own_counts.max())[:, None] % own_counts  # a goal with fewer branches repeats them
        return floats(np.concatenate(found).reshape(-1, *points.shape[1:])[rows, :, turn, starts.entry].swapaxes(1, 2))

    def span(self, starts: _Starts) -> Pair:
        """The least and greatest value of each start's goal."""
        return self.least[starts.goal, starts.entry], self.most[starts.goal, starts.entry]

    def made_exact(self, drafts: _Starts) -> _Starts | None:
        """Forget the values of a draft, and work out the starts again. None if they belie the draft."""
        span = self.most - self.least
        if not len(drafts.value) or np.any(np.isinf(self.least) | np.isinf(self.most)):
            return None
        self.least = np.where(np.isnan(span), np.nan, np.inf)
        starts = replace(drafts, value=self.at(drafts, drafts.point[self.free, None]).max(axis=0)[0])
        self.most = self.least + span
        allowed = (FORESEEN * span + NO_GAIN * np.fmax.reduce(np.abs(self.least)))[starts.goal, starts.entry]
        return starts if np.all(np.abs(starts.value - drafts.value) <= allowed) else None

    def unfinished(self, starts: _Starts) -> _Starts:
        """The starts that still need a descent: not those at a corner from which the goal rises along every axis."""
        least, most = self.span(starts)
        starts = starts.only(most - least > NO_GAIN * np.abs(starts.value))
        cornered = (starts.point % 1 == 0).all(axis=0)
        if not cornered.any():
            return starts
        tested = starts.only(cornered)
        codes = 2 ** np.arange(len(self.free)) @ tested.point
        _, first, which = np.unique(codes, return_index=True, return_inverse=True)
        corners = tested.point[:, None, first]
        probes = corners + FINE_ENOUGH * np.eye(len(self.free))[:, self.free, None] * np.sign(0.5 - corners)
        found = heights(self.branches(probes.reshape(len(probes), -1, 1)))
        beside = found.reshape(len(found), *probes.shape[1:], -1)[tested.goal, :, which, tested.entry].T
        starts.loose[np.ix_(self.free, cornered)] = ~(beside > tested.value)
        return starts.only(~cornered | starts.loose.any(axis=0))


def _settled_by_newton(search: _Search, starts: _Starts) -> Mask:
    """Descend by Newton's method on ever finer differences, and say which starts came to a minimum."""
    count = len(starts.value)
    settled, going = np.zeros(count, dtype=bool), np.arange(count)
    base, at_base = starts.point[search.free], starts.value.copy()  # the best point so far
    step, spacing, loose = np.zeros_like(base), np.full(count, search.cell / 4), starts.loose[search.free]
    reach, last_bend, stalls = np.full(count, search.cell), np.zeros(count), np.zeros(count)
    for _ in range(MOST_NEWTON_ROUNDS):
        if not len(going):
            break
        some, point = starts.only(going), np.clip(base[:, going] + step[:, going], 0, 1)
        at_wall = point % 1 == 0
        values, slope, bend, varies = _local_shape(search, some, point, spacing[going], at_wall & ~loose[:, going])
        value = values.max(axis=0)
        slack = NO_GAIN * np.abs(value)
        move, gain, on_ridge = _step(point, np.where(varies, values, 0), slope, bend, reach[going])
        loose[:, going] |= at_wall & (move != 0)

        # At a kink the bend changes with the spacing, so no two rounds in a row have the same spacing.
        sharpest = np.abs(bend).max(axis=(0, 1, 2))
        lesser, greater = np.sort([sharpest, last_bend[going]], axis=0)
        smooth = (greater - 2 * lesser) * spacing[going] ** 2 <= slack
        better, gained = value <= at_base[going] + slack, value < at_base[going] - slack
        # Along a curved, level ridge the parabolas keep promising gains that are only their own error.
        is_spent = gain <= np.where(on_ridge & (stalls[going] > 1), SETTLED * np.abs(value), slack)
        settled[going] = varies & better & smooth & is_spent & (spacing[going] <= 10 * FINE_ENOUGH)

        base[:, going], at_base[going] = np.where(better, point, base[:, going]), np.fmin(value, at_base[going])
        step[:, going] = np.where(better & (gain > slack), move, 0)  # after a setback, look again more closely
        finer = np.clip(np.abs(step[:, going]).max(axis=0) / 16, spacing[going] / 64, spacing[going] / 4)
        spacing[going] = np.where(spacing[going] < 4 * FINEST, FINE_ENOUGH, np.maximum(finer, FINEST))
        reach[going] = np.minimum(reach[going] * np.select([gained, better], [1.5, 1], 0.25), 2 * search.cell)
        last_bend[going], stalls[going] = sharpest, stalls[going] + ~gained / (1 + on_ridge)
        going = going[varies & ~settled[going] & (stalls[going] <= MOST_STALLS)]
    return settled


def _local_shape(
    search: _Search, starts: _Starts, point: Array, spacing: Array, held: Mask
) -> tuple[Array, Array, Array, Mask]:
    """Each branch's value, gradient and Hessian by differences that stay in the box; and where they are of use.

    A `held` axis gets only a slope. Its other trials repeat a point, which costs nothing where points are remembered.
    """
    axes, pairs = len(point), list(combinations(range(len(point)), 2))
    spacing = np.where(held, FINE_ENOUGH, spacing)
    near = np.where(point + spacing > 1, -spacing, spacing)
    other = np.where((point - near < 0) | (point - near > 1), 2 * near, -near)
    unit = np.eye(axes)[..., None]
    diagonals = [(unit[first] + unit[second]) * near * ~held for first, second in pairs]
    trials = np.stack([0 * near, *unit * near, *unit * other * ~held, *diagonals], axis=1)
    found = search.at(starts, point[:, None] + trials)
    # A goal of one sign, such as a far tail, is much nearer a parabola in its logarithm.
    (least, most), value = search.span(starts), found[:, 0].max(axis=0)
    found = np.where((least > 0) | (most < 0), value * np.log(found / value), found - value)
    rises = found[:, 1:] - found[:, :1]
    varies = np.isfinite(rises).all(axis=(0, 1)) & (rises != 0).any(axis=(0, 1))
    at_near, at_other, at_diagonals = np.split(np.where(varies, rises, 0), [axes, 2 * axes], axis=1)
    curvature = 2 * (at_near / near - at_other / other) / (near - other) * ~held
    bend = unit * curvature[:, None]
    for (first, second), rise in zip(pairs, at_diagonals.swapaxes(0, 1), strict=True):
        twist = (rise - at_near[:, first] - at_near[:, second]) / (near[first] * near[second])
        bend[:, first, second] = bend[:, second, first] = twist * ~held[first] * ~held[second]
    return value + np.where(varies, found[:, 0], 0), at_near / near - curvature * near / 2, bend, varies


def _step(point: Array, values: Array, slope: Array, bend: Array, reach: Array) -> tuple[Array, Array, Mask]:
    """Newton's step for the greatest branch, about what it gains, and where it follows a ridge with another branch."""
    top, start = values.argmax(axis=0), np.arange(len(reach))
    move, gain = _newton_step(point, slope[top, :, start].T, np.moveaxis(bend[top, :, :, start], 0, -1), reach)
    after = parabolas(values, slope, bend, move)
    if np.any(kinked := after.max(axis=0) > after[top, start]):
        shape = (values - values.max(axis=0))[:, kinked], slope[..., kinked], bend[..., kinked]
        move[:, kinked] = minimax_step(
            *shape, np.maximum(-point, -reach)[:, kinked], np.minimum(1 - point, reach)[:, kinked]
        )
        gain[kinked] = np.abs(parabolas(*shape, move[:, kinked]).max(axis=0))
    return move, gain, kinked


def _newton_step(point: Array, slope: Array, bend: Array, reach: Array) -> Pair:
    """A step downhill that stays in the box and within `reach`, and about what there is to gain."""

    def step_without(held: Mask) -> Array:
        curvatures, directions = np.linalg.eigh((bend * ~held * ~held[:, None]).T)
        along = np.einsum("sad,as->sd", directions, slope * ~held)
        lengths = np.nan_to_num(-along / np.maximum(curvatures, np.abs(along) / reach[:, None]))
        return floats(np.einsum("sad,sd->as", directions, lengths) * ~held)

    def leaves(move: Array) -> Mask:
        return np.asarray(((point == 0) & (move < 0)) | ((point == 1) & (move > 0)))

    held = leaves(-slope)
    move = step_without(held)
    gain = -(slope * move).sum(axis=0)
    if leaves(move).any():
        move = step_without(held | leaves(move))
    room = np.where(move == 0, 1, ((move > 0) - point) / move).min(axis=0)
    return move * np.minimum(room * (1 + SETTLED), 1), gain  # just past a wall, so that clipping lands on it


def _close_in(search: _Search, starts: _Starts, *, rounded: bool) -> None:
    """Move each start to the best point of a mesh around it, and shrink the mesh."""
    axes = int(search.free.sum())
    nodes = 9 if axes == 1 and search.least.shape[1] < 100 else 5 if axes <= 2 else 3
    offsets = mesh([np.linspace(-1, 1, nodes)] * axes)
    offsets = offsets[:, np.argsort(np.abs(offsets).sum(axis=0), kind="stable"), None]  # the centre wins ties
    line = floats(sorted(np.linspace(-1, 1, offsets.shape[1]), key=abs))[:, None]
    centre, window = starts.point[search.free], np.full(len(starts.value), search.cell)
    for _ in range(MOST_MESH_ROUNDS):
        if not len(window):
            break
        # Once a fine mesh has stayed on an edge of the box, all its points go along that edge.
        is_inside = centre % 1 > 0
        on_edge = (is_inside.sum(axis=0) == 1) & (window <= 10 * FINE_ENOUGH)
        trials = np.clip(centre[:, None] + np.where(on_edge, is_inside[:, None] * line, offsets) * window, 0, 1)
        found = search.at(starts, trials).max(axis=0)
        moved, least = trials[:, found.argmin(axis=0), np.arange(len(window))], found.min(axis=0)
        spread = found.max(axis=0) - least
        # A kink inside the box needs a finer window than a smooth extreme does.
        rough = (moved % 1 > 0).any(axis=0) & (spread > SETTLED * np.abs(least))
        # A winner on the window's rim may be following a ridge, so its window keeps its size.
        on_rim = np.abs(moved - centre).max(axis=0) > 0.99 * window
        going = (window > np.where(rough, SETTLED, FINE_ENOUGH)) & (spread > NO_GAIN * np.abs(least))
        # Following the edge of a whole step any closer would find no other step.
        going &= rounded | (window > search.cell / 4) | np.any(found % 1 != 0, axis=0)
        hope = least - 2 * spread
        if rounded:
            going &= on_rim | (np.floor(hope) != np.floor(least))
        # A wide mesh may straddle a narrow dip, so only a fine one gives up for being behind another start.
        going &= on_rim | (window > FINE_ENOUGH) | (hope < search.span(starts)[0])
        starts, centre = starts.only(going), moved[:, going]
        window = np.where(on_rim, window, window * np.minimum(0.5, 2 / (np.where(on_edge, len(line), nodes) - 1)))[
            going
        ]
