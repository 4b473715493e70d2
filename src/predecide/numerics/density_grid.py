"""Many densities on the real line, each tabulated on evenly spaced nodes of its own.

A density is known only through its logarithm, up to a constant. Its table reaches as far as the mass does, however
slowly a tail falls, and is fine enough to interpolate. Sums over it are trapezoid rules, which converge geometrically.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import special

from predecide.core.arrays import Array, Index, Mask, Pair, Real, floats
from predecide.numerics.legendre import gauss_rule
from predecide.numerics.ragged import NEIGHBOURS, RaggedIndex, Stencil
from predecide.numerics.threads import blocks

LogDensity: TypeAlias = Callable[[Index, Array], Array]
"""Gets the numbers of some densities and a row of points for each."""

FLOOR = 1000.0  # a log density that has fallen further is taken as this, which keeps sums of them finite
SIZES = np.round(32 * 1.25 ** np.arange(-5, 26)).astype(np.intp) + 1
SCOUTS = 17
MOST_ROUNDS = 60
WIDEST_STEP = 0.9  # in sd
BLOCK = 2**16
CELLS = 2**13  # that are integrated at a time


class Precision(NamedTuple):
    """How deep and how fine tables are. The default gives six digits, down to chances of about 1e-10."""

    drop: float = 40.0  # a table ends where its log density has fallen by this
    stride: float = 1.0  # times each longest step
    roughness: float = 5e-5  # the mean eighth difference of the log density allowed: a thousand times the error
    outer_roughness: float = 5e-5  # the same across the slices of a grid
    tolerance: float = 1e-6  # the change between two estimates at which the second is taken, being far closer
    swing: float = 3e-5  # the most that odd and even nodes may disagree in a sum, whose error is far less
    slight: float = 1e-11  # times the heaviest, the weight of a node that no posterior mean needs
    scouts: int = SCOUTS  # points that search for the mass
    fewest: int = 33  # nodes that a table is first tried with

    @property
    def faintest(self) -> float:
        """About the least chance that a table reaches."""
        return math.exp(-self.drop)

    @property
    def reach(self) -> float:
        """The sds on each side at which to start a search: a third past where a normal density has dropped."""
        return math.sqrt(3.6 * self.drop)


FINE = Precision()
# Chances to about 0.00002, from a third of the nodes.
MEDIUM = Precision(drop=30, stride=1.1, roughness=0.002, outer_roughness=0.005, scouts=9, fewest=17)
# Chances to about 0.0005, from a tenth of the nodes. Only the skewed slices of a few failures come near its roughness.
COARSE = Precision(
    drop=15,
    stride=1.45,
    roughness=0.004,
    outer_roughness=0.05,
    tolerance=3e-3,
    swing=0.25,
    slight=2e-4,
    scouts=9,
    fewest=11,
)


class Extent(NamedTuple):
    """Where the mass of each density lies, with a rough log integral and mean."""

    low: Array
    high: Array
    log_mass: Array
    mean: Array


def _scan(log_density: LogDensity, which: Index, low: Array, high: Array, size: int) -> tuple[Array, Array, Array]:
    """Evenly spaced points, the log density there less its greatest, and that greatest."""
    points = low[:, None] + (high - low)[:, None] * np.linspace(0, 1, size)
    values = np.concatenate([log_density(which[some], points[some]) for some in blocks(len(which), BLOCK // size)])
    top = np.fmax.reduce(values, axis=1, initial=-np.inf)
    return points, np.fmax(values - top[:, None], -np.inf), top


def _bulk(values: Array, top: Array, drop: float) -> tuple[Index, Index]:
    """The first and last point of each row that has not fallen by `drop`, beyond what rounding could explain."""
    kept = ~(values < -(drop + 1e-9 * np.abs(top))[:, None])
    return kept.argmax(axis=1), values.shape[1] - 1 - kept[:, ::-1].argmax(axis=1)


def locate(log_density: LogDensity, low: Array, high: Array, precision: Precision = FINE) -> Extent:
    """Widen and narrow a guess of each range until it just holds the mass."""
    found = Extent(*(np.array(low + 0 * high) for _ in Extent._fields))
    found.high[:], pending = high, np.arange(len(found.low))
    scouts = precision.scouts
    for _ in range(MOST_ROUNDS):
        points, values, top = _scan(log_density, pending, found.low[pending], found.high[pending], scouts)
        first, last = _bulk(values, top, precision.drop)
        start, step, weights = points[:, 0], points[:, 1] - points[:, 0], np.exp(values)
        found.low[pending] = start + step * np.where(first == 0, -scouts, first - 1)
        found.high[pending] = start + step * np.where(last == scouts - 1, 2 * scouts, last + 1)
        found.log_mass[pending] = top + np.log(weights.sum(axis=1) * step)
        found.mean[pending] = (weights * points).sum(axis=1) / weights.sum(axis=1)
        pending = pending[(first == 0) | (last == scouts - 1) | (last - first <= scouts // 3)]
        if not len(pending):
            break
    return found


def find_mode(log_density: LogDensity, low: Array, high: Array) -> Pair:
    """The mode of each density and its log density there, from a guess of its range."""
    low, high, *_ = locate(log_density, low, high)
    mode, height, pending = np.empty(len(low)), np.empty(len(low)), np.arange(len(low))
    for _ in range(MOST_ROUNDS):
        points, values, top = _scan(log_density, pending, low[pending], high[pending], SCOUTS)
        around = np.clip(values.argmax(axis=1), 1, SCOUTS - 2)[:, None] + np.arange(-1, 2)
        low[pending], middle, high[pending] = np.take_along_axis(points, around, axis=1).T
        before, at, after = np.take_along_axis(values, around, axis=1).T
        bend = 2 * at - before - after
        shift = np.clip(np.nan_to_num((after - before) / (2 * bend)), -1, 1)  # the top of the parabola
        mode[pending] = middle + shift * (high[pending] - middle)
        height[pending] = top + np.fmax(at + shift * (after - before) / 4, 0)
        pending = pending[bend > 1e-6 + 1e-13 * np.abs(top)]
        if not len(pending):
            break
    return mode, height


@dataclass(frozen=True, eq=False)
class DensityGrid:
    """The tables. Each one's weights sum to 1, and `log_mass` is the log of its density's integral."""

    runs: RaggedIndex
    low: Array
    step: Array
    log_weights: Array
    log_mass: Array

    @classmethod
    def of(cls, runs: RaggedIndex, low: Array, step: Array, log_density: Array) -> "DensityGrid":
        top = runs.largest(log_density)
        relative = log_density - runs.each(top)
        log_total = np.log(runs.totals(np.exp(relative)))
        return cls(runs, low, step, relative - runs.each(log_total), top + log_total + np.log(step))

    @classmethod
    def points(cls, values: Array) -> "DensityGrid":
        """Quantities that are known: tables of one node."""
        return cls.of(
            RaggedIndex(np.ones(len(values), dtype=np.intp)), values, np.ones(len(values)), np.zeros(len(values))
        )

    @classmethod
    def joined(cls, parts: Sequence["DensityGrid"]) -> "DensityGrid":
        figures = [(part.runs.lengths, part.low, part.step, part.log_weights, part.log_mass) for part in parts]
        lengths, *rest = map(np.concatenate, zip(*figures, strict=True))
        return cls(RaggedIndex(lengths), *rest)

    def take(self, which: Index) -> "DensityGrid":
        runs, places = self.runs.gathered(which)
        log_weights = self.log_weights[places]
        return DensityGrid(runs, self.low[which], self.step[which], log_weights, self.log_mass[which])

    @cached_property
    def nodes(self) -> Array:
        return self.runs.each(self.low) + self.runs.each(self.step) * self.runs.rank

    @cached_property
    def weights(self) -> Array:
        return np.exp(self.log_weights)

    @cached_property
    def mean_and_sd(self) -> Pair:
        weights, ranks = np.exp(self.log_weights), self.runs.rank
        mean = self.runs.totals(weights * ranks)
        variance = self.runs.totals(weights * (ranks - self.runs.each(mean)) ** 2)
        return self.low + self.step * mean, self.step * np.sqrt(variance)

    def position(self, which: Index, x: Array) -> Array:
        """How many steps x lies past the first node."""
        return floats((x - self.low[which]) / self.step[which])

    def at(self, which: Index, position: Array) -> Array:
        return floats(self.low[which] + self.step[which] * position)

    def _read(self, values: Array, which: Index, position: Array, overshoot: float) -> tuple[Stencil, Array]:
        """Interpolate, keeping near the two nearest values, and go on in a straight line beyond the table."""
        last = self.runs.lengths[which] - 1
        inside = np.fmin(np.fmax(position, 0), last)
        cell = self.runs.starts[which] + np.minimum(inside.astype(np.intp), last - 1)
        before, after, place = values[cell], values[cell + 1], self.runs.stencil(which, inside)
        found = np.clip(place.of(values), np.minimum(before, after) - overshoot, np.maximum(before, after) + overshoot)
        return place, floats(found + (position - inside) * (after - before))

    def between(self, which: Index, position: Array) -> tuple[Stencil, Array]:
        """How to interpolate at these positions, and there the log of the density times the step."""
        return self._read(self.log_weights, which, position, 1)

    def score(self, which: Index, x: Array) -> Array:
        """The standard normal value that has the same tails as x."""
        return self._read(self._scores, which, self.position(which, x), 0)[1]

    @cached_property
    def _scores(self) -> Array:
        scores = np.empty(len(self.log_weights))
        pieces = (
            whole[some] for whole in self.runs.tables() for some in blocks(len(whole), 1 + CELLS // whole.shape[1])
        )
        for table in pieces:
            within = _cell_masses(self.log_weights[table])
            ends, next_in = self.log_weights[table[:, [0, -1]]], self.log_weights[table[:, [1, -2]]]
            beyond = np.exp(ends) / np.maximum(next_in - ends, 1e-3)
            masses = np.maximum(np.hstack([beyond[:, :1], within, beyond[:, 1:]]), 1e-300)
            below, above = np.cumsum(masses, axis=1)[:, :-1], np.cumsum(masses[:, ::-1], axis=1)[:, -2::-1]
            scores[table] = np.copysign(special.ndtri(np.minimum(below, above) / (below + above)), below - above)
        return scores

    def thinned(self, where: Mask) -> "DensityGrid":
        """A coarser trapezoid rule: in these tables every second node takes all the weight. It cannot interpolate."""
        dropped = where[self.runs.owner] & (self.runs.rank % 2 == 1)
        return DensityGrid.of(self.runs, self.low, self.step, np.where(dropped, -np.inf, self.log_weights))

    def finer(self, factors: Real) -> "DensityGrid":
        """The same densities, interpolated with each table's step divided by its factor, or by a little more."""
        cells = self.runs.lengths - 1
        runs = RaggedIndex(np.ceil(cells * factors).astype(np.intp) + 1)
        shrink = cells / (runs.lengths - 1)
        log_density = self.log_weights[self.runs.starts[runs.owner] + np.minimum(runs.rank, cells[runs.owner])]
        moved = np.flatnonzero((shrink != 1)[runs.owner])
        for some in (moved[block] for block in blocks(len(moved), CELLS)):
            which = runs.owner[some]
            log_density[some] = self.between(which, (some - runs.starts[which]) * shrink[which])[1]
        return DensityGrid.of(runs, self.low, self.step * shrink, log_density)


def _cell_masses(log_weights: Array) -> Array:
    """The integral between each two nodes of a row, by Gauss's rule on what `DensityGrid.between` would give."""
    positions = np.arange(NEIGHBOURS - 1)[:, None] + gauss_rule(6).nodes
    stencil = RaggedIndex(np.array([NEIGHBOURS])).stencil(np.zeros(1, dtype=np.intp), positions)
    rules, middle = np.stack(stencil.weights, axis=1), NEIGHBOURS // 2 - 1  # with axes (cell, neighbour, point)
    windows = sliding_window_view(log_weights, NEIGHBOURS, axis=1)
    parts = [
        np.tensordot(windows[:, 0], rules[:middle], (1, 1)),
        np.tensordot(windows, rules[middle], 1),
        np.tensordot(windows[:, -1], rules[middle + 1 :], (1, 1)),
    ]
    before, after = log_weights[:, :-1, None], log_weights[:, 1:, None]
    found = np.clip(np.hstack(parts), np.minimum(before, after) - 1, np.maximum(before, after) + 1)
    return floats(np.exp(found) @ gauss_rule(6).weights)


def tabulate(
    log_density: LogDensity,
    low: Array,
    high: Array,
    *,
    longest_step: Real,
    most: Real = np.inf,
    precision: Precision = FINE,
) -> DensityGrid:
    """Tables over ranges that hold the mass. `most` bounds their nodes, even if that leaves them rough."""
    low, high, most = np.array(low), np.array(high), np.broadcast_to(np.minimum(most, SIZES[-1]), len(low))
    drop, stride = precision.drop, precision.stride
    wanted = np.fmin((high - low) / (stride * longest_step) + 1, most)
    lengths, steps, finished = np.zeros(len(low), dtype=np.intp), np.empty(len(low)), []
    for size in SIZES[precision.fewest <= SIZES]:
        which = np.flatnonzero((wanted <= size) & (lengths == 0))
        if not len(which):
            continue
        points, values, top = _scan(log_density, which, low[which], high[which], size)
        values = np.maximum(values, -FLOOR)
        first, last = _bulk(values, top, drop)
        first = np.clip(first - 1, 0, size - NEIGHBOURS)
        last = np.clip(last + 1, first + NEIGHBOURS - 1, size - 1)
        steps[which] = (high[which] - low[which]) / (size - 1)
        low[which], high[which] = (points[np.arange(len(which)), end] for end in (first, last))
        # Under 1, even a normal density is too coarse.
        crowding = stride * WIDEST_STEP * (last - first) / np.sqrt(8 * drop)
        allowed = precision.roughness + 1e-13 * np.abs(top)
        excess = np.maximum(_roughness(values) / allowed, crowding**-NEIGHBOURS)
        wanted[which] = np.fmin((last - first) * np.minimum(1.1 * excess ** (1 / NEIGHBOURS), 3), most[which])
        done = ~(excess > 1) | (size >= most[which])
        lengths[which[done]] = (last - first + 1)[done]
        kept = done[:, None] & (np.arange(size) >= first[:, None]) & (np.arange(size) <= last[:, None])
        finished.append((np.repeat(which, kept.sum(axis=1)), (values + np.maximum(top, -1e300)[:, None])[kept]))
    owner, values = map(np.concatenate, zip(*finished, strict=True))
    return DensityGrid.of(RaggedIndex(lengths), low, steps, values[np.argsort(owner, kind="stable")])


def _roughness(values: Array) -> Array:
    weights = np.exp(values)
    differences = np.abs(np.diff(values, NEIGHBOURS, axis=1))
    return floats((weights[:, NEIGHBOURS // 2 : -NEIGHBOURS // 2] * differences).sum(axis=1) / weights.sum(axis=1))
