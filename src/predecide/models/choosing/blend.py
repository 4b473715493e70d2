"""The law of the next value: an average of families, blended with the sample's own distribution.

Between the least and the greatest value the blend is by weight, and the sample takes over as it grows. Beyond them
the tail has the blend's mass and the families' shape.
"""

from collections import defaultdict

import numpy as np
from scipy import special

from predecide.core.arrays import Array, Index, Mask, Pair, floats
from predecide.data.summaries.distinct import Distinct
from predecide.data.summaries.summary import Pooling
from predecide.distributions.families.sketched import Sketch, SketchBuilder
from predecide.inference.ranks import ranks_of
from predecide.models.choosing.average import FamilyAverage
from predecide.numerics.ragged import RaggedIndex

FAMILY_ROWS = 25.0  # what the families weigh against the sample
REACH = 3.0  # ranges of the sample. From about there, distances grow as their logarithms, so a log t tail becomes a t
INNER = np.array([0.25, 0.5, 0.75])  # of the way across a gap
STRAIGHT = 0.02  # of a gap's chance. If the cdf is so near to a straight line, the gap needs no inner knots
BLOCK = 60_000  # knots that are laid at a time
PROBES = np.geomspace(0.01, 1e4, 16)  # distances past an end of the sample, in sd, at which the families are asked
DEEP, LEAST_INDEX = 3.5, 3.0  # past this fall in its logarithm, a tail goes down at least as this power does
SURE_ROWS = 7.0  # the rows that the families' rate of fall past the sample is worth, at most
DEPTHS = np.cumsum(0.15 * 1.085 ** np.arange(36))  # the knots of a tail, as falls in its logarithm


def _interpolated(x: Array, known_x: Array, known_y: Array) -> Array:
    """Row by row, with rising `known_x`. It is level beyond the ends."""
    cell = np.zeros(x.shape, dtype=np.intp)
    for column in known_x.T[1:-1]:
        cell += column[:, None] <= x
    x0, x1, y0, y1 = (np.take_along_axis(each, cell + step, 1) for each in (known_x, known_y) for step in (0, 1))
    return floats(y0 + (y1 - y0) * np.clip(np.nan_to_num((x - x0) / (x1 - x0)), 0, 1))


def _tail(average: FamilyAverage, edge: Array, span: Array, *, upper: bool) -> Pair:
    """Groups × knots, outward from an edge, and the share of the tail that lies beyond each."""
    way, which = 1 if upper else -1, np.arange(len(edge))
    edge, reach, sd = edge[:, None], REACH * span[:, None], average.body.outline.sd[:, None]
    is_open = average.is_signed[:, None] | upper
    unit = np.where(is_open, np.maximum(sd, average.is_whole), np.minimum(sd / edge, 1))

    def place(distance: Array) -> Array:
        return np.where(is_open, edge + way * distance, edge * np.exp(-np.minimum(distance, 300)))

    distances, reach = unit * PROBES, np.where(is_open, reach, reach / edge)
    probes = place(reach * np.sinh(np.minimum(distances / reach, 200)))
    points = np.hstack([edge, probes]).T.copy()
    heights = (average.log_sf(points, which) if upper else np.log(average.cdf(points, which))).T
    falls = np.clip(np.nan_to_num(heights[:, :1] - heights[:, 1:], nan=np.inf), 1e-9, 1e4)
    # The body fixes the families, but not how well they extend. So the rate of the fall is gamma, as under a Lomax
    # law. Their own doubt of the spread and the shape, about 3/n, counts towards that.
    doubt = np.maximum(1 / SURE_ROWS - 3 / average.rows.n[:, None], 1e-6)
    falls = np.log(np.log1p(doubt * falls) / doubt)
    falls, logs = np.maximum.accumulate(falls, axis=1), np.log(distances)
    falls, logs = (np.hstack([each[:, :1] - 20, each]) for each in (falls, logs))  # a fall starts in proportion
    deep = _interpolated(np.full(edge.shape, np.log(DEEP)), falls, logs)
    falls = np.where(logs > deep, np.fmax(falls, np.log(DEEP + LEAST_INDEX * (logs - deep))), falls)
    depths = np.broadcast_to(DEPTHS, (len(edge), len(DEPTHS)))
    knots = place(np.exp(_interpolated(np.log(depths), falls, logs)))
    if average.is_whole:
        knots = np.ceil(knots - 0.5) + 0.5 if upper else np.floor(knots - 0.5) + 0.5
        distance = knots - edge if upper else np.log(edge / np.maximum(knots, 0))
        depths = np.where(knots > 0, np.exp(_interpolated(np.log(distance), logs, falls)), np.inf)
    return knots, np.where(knots == knots[:, -1:], 0, np.exp(-depths))  # repeats of the last must make no atom


def _within_ends(fitted: Array, before: Array, after: Array, runs: RaggedIndex) -> Array:
    """The families' cdf, stretched so that no more lies past the sample's ends than the ranks allow."""
    firsts, lasts = runs.starts, runs.starts + runs.lengths - 1
    low, high = fitted[firsts, 0], fitted[lasts, -1]
    new_low, new_high = np.minimum(low, before[firsts]), np.maximum(high, after[lasts])
    start, stop, old, span = (each[runs.owner, None] for each in (new_low, new_high, low, high - low))
    ends = np.where(np.arange(fitted.shape[1]) == 0, start, stop)  # for a group of one value
    return floats(np.where(span > 0, start + (fitted - old) * (stop - start) / span, ends))


def _around(x: Array, lasts: Index, *, is_whole: bool) -> Array:
    """For each value a row of knots: its two sides, then some towards the next, so that a wide gap has a shape."""
    start, stop = (x + is_whole / 2)[:, None], np.append(x[1:] - is_whole / 2, 0)[:, None]
    stop[lasts] = start[lasts]
    inner = np.where(start > 0, start * (stop / start) ** INNER, start + (stop - start) * INNER)
    return np.column_stack(
        [x - is_whole / 2, start, np.clip(np.floor(inner) + 0.5 if is_whole else inner, start, stop)]
    )


def _knots(average: FamilyAverage) -> tuple[Array, Array, Index]:
    """The knots of all groups, the normal score at each, and how many each group has. Repeats are dropped."""
    rows, sparse = average.rows, average.is_sparse
    values = rows.where(rows.kinds["exact"])
    x, owner, runs = values.low, values.owner, RaggedIndex(values.lengths)
    firsts, lasts = runs.starts, runs.starts + runs.lengths - 1
    before, after = ranks_of(rows)
    before = np.where(sparse[owner], after, before)
    is_floor = (x == 0) & ~average.is_signed[owner]
    if average.is_whole:  # half a step of each gap rounds to the value beside it
        spill = np.append((before[1:] - after[:-1]) / (2 * np.diff(x)), 0)
        spill[lasts] = 0
        before, after = before - np.roll(spill, 1), after + spill
    knots = _around(x, lasts, is_whole=average.is_whole)
    following, ahead = np.append(before[1:], 1), np.append(knots[1:, 0], np.inf)
    way = np.nan_to_num((knots[:, 1:] - knots[:, 1:2]) / (ahead - knots[:, 1])[:, None], posinf=0)
    ranks = np.column_stack([before, after[:, None] + (following - after)[:, None] * way])
    asked = [0, 1, 2, 3, 4] if average.is_whole else [0, 0, 1, 2, 3]  # a measurement's two sides are one point
    fitted = np.nan_to_num(average.cdf(knots.T[-1 - asked[-1] :].copy(), owner))[asked].T
    fitted = _within_ends(fitted, np.where(is_floor, 1, before), after, runs)
    detected = average.body.detected  # ties speak against families that have none
    worth = FAMILY_ROWS * (1 if average.is_whole else detected.lengths / detected.n)
    weight = np.where(sparse, 0, worth / (worth + rows.n))[owner, None]
    below = weight * fitted + (1 - weight) * ranks
    below[is_floor, 0] = 0
    risen, mass = below[:, 1:] - below[:, 1:2], (np.append(below[1:, 0], 1) - below[:, 1])[:, None]
    is_straight = np.all(np.abs(risen - way * mass) <= STRAIGHT * mass, axis=1)
    knots[is_straight, 2:], below[is_straight, 2:] = knots[is_straight, 1:2], below[is_straight, 1:2]

    least, most = knots[firsts, 0], knots[lasts, 1]
    span = np.maximum(most - least, average.body.outline.sd)
    low_knots, low_shares = _tail(average, np.where(is_floor[firsts], 1.5, least), span, upper=False)
    high_knots, high_shares = _tail(average, most, span, upper=True)
    low_knots = np.minimum(low_knots, least[:, None])
    low_knots = np.where(is_floor[firsts, None], least[:, None], low_knots)
    under, over = below[firsts, :1] * low_shares, (1 - below[lasts, -1:]) * high_shares

    depth, width = len(DEPTHS), knots.shape[1]
    laid = RaggedIndex(width * runs.lengths + 2 * depth)
    lower = (laid.starts + depth - 1)[:, None] - np.arange(depth)
    middle = (laid.starts[owner] + depth + width * runs.rank)[:, None] + np.arange(width)
    upper = (laid.starts + laid.lengths - depth)[:, None] + np.arange(depth)

    def laid_out(low: Array, inner: Array, high: Array) -> Array:
        found = np.empty(laid.lengths.sum())
        found[lower], found[middle], found[upper] = low, inner, high
        return found

    places = laid_out(low_knots, knots, high_knots)
    scores = laid_out(special.ndtri(under), special.ndtri(np.clip(below, 0, 1)), -special.ndtri(over))
    is_new = np.append(True, (np.diff(places) != 0) | (scores[1:] != scores[:-1]))
    return places[is_new], scores[is_new], np.add.reduceat(is_new, laid.starts, dtype=np.intp)


def is_sparse(rows: Distinct) -> Mask:
    """The groups that have non-detects, and too few detected values to show a spread."""
    detected = rows.where(rows.kinds["exact"])
    return (detected.n < rows.n) & (detected.lengths.reshape(rows.n.shape) < 2)


def is_signed(rows: Distinct) -> Mask:
    """The groups that are known to have a value below 0."""
    return rows.total((rows.high < 0) | (rows.kinds["below"] & (rows.high == 0))) > 0


def blended(
    summary: Distinct, *, is_whole: bool, only: str | None = None, signed: bool = False, is_wary: bool = False
) -> tuple[Sketch, dict[str, Array]]:
    """The law and the families' weights in each group. `signed` allows values below 0 in all of them.

    The non-detects of a sparse group count at their limits, with their mass spread below. Its families have no weight.
    """
    shape = summary.n.shape
    builder, (entries, floors) = SketchBuilder(), np.full((2, summary.n.size), np.nan)
    weights: dict[str, Array] = defaultdict(lambda: np.full(summary.n.size, np.nan))
    for some, rows in summary.in_blocks(BLOCK, len(DEPTHS)):
        sparse, negative = is_sparse(rows), is_signed(rows) | signed
        if sparse.any():
            low = np.where(sparse[rows.owner], rows.high, rows.low)
            rows = Distinct(low, rows.high, rows.count, rows.owner, rows.n).pooled(
                Pooling(len(some), np.arange(len(some)), len(some))
            )
        average = FamilyAverage(rows, negative, sparse, is_whole, only, is_wary)
        entries[some], floors[some] = builder.add(*_knots(average)), np.where(negative, -np.inf, 0)
        for name, weight in average.weights.items():
            weights[name][some] = weight
    sketch = builder.sketch(entries.reshape(shape), floors.reshape(shape), summary.n)
    return sketch, {name: weight.reshape(shape) for name, weight in weights.items()}
