"""The weight of every way to label a few new rows, each of which informs the classes for those after it."""

from dataclasses import dataclass

import numpy as np

from predecide.analyses.classification.classes import Classes
from predecide.core.arrays import Array, Index, floats, map_arrays
from predecide.core.errors import InputError
from predecide.numerics.special import log_rising
from predecide.numerics.threads import blocks
from predecide.numerics.triangular import log_determinant, qr_factor, squared_lengths

MOST_LABELLINGS = 2**20
MOST_WORK = 2**27  # labellings times dimensions
CACHED_CELLS = 2**17


@dataclass(frozen=True, eq=False)
class Labellings:
    """Labellings of the rows so far, along the first axis, and what each has made of the k classes."""

    log_weight: Array
    added: Array  # (k) rows put in each class
    log_scatter: Array  # (k) the log determinant of each class's scatter
    gaps: Array  # (k, rows left, d) from each class's mean, in units that make its scatter the identity


def labelling_weights(classes: Classes, rows: Array) -> list[Array]:
    """For j = 1…n, the log weights of the kʲ labellings of the first j rows. The last row's label varies fastest."""
    (n, width), k = rows.shape, len(classes.laws)
    size = min(width, n + k if classes.pooled else n)
    if n > 20 or k**n > MOST_LABELLINGS or k**n * size > MOST_WORK:
        raise InputError(
            f"{n:,} rows in {k} classes have {k}^{n} labellings, and the limit is 2^20 (fewer with hundreds of "
            "columns). Take fewer rows together, or use predict, which takes each row by itself."
        )
    gaps = np.stack([(rows - law.loc) @ law.whitener for law in classes.laws])
    if size < width:  # only lengths and angles count, so work in the span of the gaps
        if classes.pooled:
            gaps = gaps @ np.linalg.qr(np.concatenate([gaps[0], gaps[:, 0]]).T)[0]
        else:
            gaps = qr_factor(gaps.mT).mT
    log_scatter = floats([[log_determinant(law.factor) for law in classes.laws]])
    return _grown(classes, Labellings(np.zeros(1), np.zeros((1, k)), log_scatter, gaps[None]))


def _grown(classes: Classes, nodes: Labellings) -> list[Array]:
    """The weights at every level below these nodes. Going depth first, in blocks, bounds the memory."""
    count, k, left, size = nodes.gaps.shape
    if count > (most := max(1, CACHED_CELLS // (k * size * (1 + k * (left - 1))))):
        parts = [_grown(classes, _taken(nodes, block)) for block in blocks(count, most)]
        return [np.concatenate(level) for level in zip(*parts, strict=True)]
    sizes = classes.sizes + nodes.added
    growth = squared_lengths(nodes.gaps[:, :, 0]) * sizes / (sizes + 1)
    weights = (nodes.log_weight[:, None] + _log_chance(classes, nodes, np.log1p(growth))).ravel()
    return [weights, *(_grown(classes, _children(classes, nodes, weights, growth)) if left > 1 else ())]


def _taken(nodes: Labellings, block: slice) -> Labellings:
    return map_arrays(nodes, lambda values: values[block])


def _log_chance(classes: Classes, nodes: Labellings, log_growth: Array) -> Array:
    """The log of share × density of the next row in each class, up to a constant."""
    k, half = len(classes.laws), classes.means.shape[1] / 2
    added: Index = nodes.added.astype(np.intp)
    so_far, steps = int(added[0].sum()), np.arange(added[0].sum() + 1)[:, None]
    # All else depends only on how many rows a class has gained, so it is worked out once for each number.
    df = floats([law.df for law in classes.laws]) + (so_far + 0 * steps if classes.pooled else steps)
    shares = classes.shares if classes.counts is None else classes.counts + steps
    fixed = np.log(shares) + log_rising(df / 2, half) - half * np.log1p(1 / (classes.sizes + steps))
    place = added * k + np.arange(k)
    return floats(fixed.take(place) - nodes.log_scatter / 2 - (df / 2 + half).take(place) * log_growth)


def _children(classes: Classes, nodes: Labellings, weights: Array, growth: Array) -> Labellings:
    """Put the next row in each class in turn: that moves the class's mean, and stretches a scatter along one line."""
    k, sizes = len(classes.laws), classes.sizes + nodes.added
    own, step = np.eye(k), nodes.gaps[:, :, 0]
    affected = np.ones((k, k)) if classes.pooled else own
    gaps = np.repeat(nodes.gaps[:, None, :, 1:], k, axis=1)
    gaps[:, range(k), range(k)] -= (step / (sizes + 1)[..., None])[:, :, None]
    root = np.sqrt(1 + growth)
    squeeze = (sizes / (sizes + 1) / (root * (1 + root)))[..., None] * affected
    along = np.einsum("nacrd,nad->nacr", gaps, step) * squeeze[..., None]
    gaps -= along[..., None] * step[:, :, None, None]
    log_scatter = nodes.log_scatter[:, None] + np.log1p(growth)[..., None] * affected
    added = nodes.added[:, None] + own
    return Labellings(weights, added.reshape(-1, k), log_scatter.reshape(-1, k), gaps.reshape(-1, *gaps.shape[2:]))
