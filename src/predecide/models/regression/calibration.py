"""Weights under which a sample has the likelihood of all rows, near the mode of each family.

A pass over the rows adds up each family's log likelihood and score at the sample's mode. The weights are then raked, as
in a survey, until the sample has the same totals. Only the curvature is left to chance, and it needs few rows.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np

from predecide.core.arrays import Array, Index, floats
from predecide.core.errors import InputError
from predecide.data.formulas.records import Records
from predecide.inference.family import Kernel, Observed
from predecide.inference.row_nodes import Cloud, Located
from predecide.models.regression.layout import Layout
from predecide.models.regression.parts import Part
from predecide.models.regression.solving import NodeSolver
from predecide.models.regression.structure import FamilyRegression
from predecide.numerics.threads import blocks
from predecide.numerics.triangular import inverted, qr_factor, qr_factors_by_group

MOST_PASSES, MOST_STEPS = 6, 50
MOST_ERROR = 0.01  # in the mode, in posterior sds
FAR_BEHIND = 100  # in the log likelihood of as many rows as were sampled: such a family has no chance of any weight
CELLS = 2**17
PLAIN = 6  # figures that belong to no family
UNMATCHED = (
    "These rows are too many to hold, and no sample of them stands for the rest: some must be extreme. Leave those "
    "out, take logs of long-tailed predictors, or name another family."
)


def calibrated(model: FamilyRegression, records: Records, every_row: Callable[[], Iterable[Records]]) -> Records:
    """`records` is the sample. `every_row` reads the data afresh, with the sample's groups."""
    groups = records.n.size
    for _ in range(MOST_PASSES):
        modes, wanted = _modes(layout := model.layout(records), model.parts), floats(0)
        for some in every_row():
            for block, figures in _figures(model, some, modes, records.n):
                wanted = wanted + _totals(figures, some.owner[block], some["count"][block], groups)
        own = np.hstack([figures for _, figures in _figures(model, records, modes, records.n)])
        gaps = np.abs(wanted - _totals(own, records.owner, records["count"], groups))
        count = _raked(own, records.owner, records["count"], wanted)
        records = Records({**records.columns, "count": count}, records.owner, wanted[:, 0].reshape(records.n.shape))
        # The mode now moves by the gap in the scores, and the sample's curvature misjudges a part of that.
        moves = gaps[:, PLAIN + len(modes) :].max(axis=1, initial=0)
        if np.all(moves * np.sqrt(2 / np.maximum(layout.lengths, 1)) < MOST_ERROR):
            return records
    raise InputError(UNMATCHED)


def _modes(layout: Layout, parts: Sequence[Part]) -> list[tuple[Part, Cloud]]:
    """The normal approximation of each family that may carry weight."""
    solvers = [NodeSolver(part, layout) for part in parts]
    heights = floats([each.log_likelihood for each in solvers]) * layout.lengths / layout.records.n.reshape(-1)
    is_near = np.any(heights > np.fmax.reduce(heights) - FAR_BEHIND, axis=1)
    return [(each.part, each.at_modes()) for each, is_it in zip(solvers, is_near, strict=True) if is_it]


def _figures(
    model: FamilyRegression, records: Records, modes: Sequence[tuple[Part, Cloud]], n: Array
) -> Iterator[tuple[slice, Array]]:
    """Figures × rows: what the printout counts, each family's log likelihood, and its scores in posterior sds."""
    offset = np.log(records["variance"]) / 2 if "variance" in records.columns else None
    located = Located(model.design.matrix(records.inputs).T, records.owner, offset)
    for block in blocks(len(records.owner), max(256, CELLS // len(located.terms) ** (1 + (n.size > 1)))):
        low, high, size = (records[name][block] for name in ("low", "high", "size"))
        rows = Observed(low, high, size).at((None, None))
        entry = records["entry"][None, None, block] if "entry" in records.columns else None
        plain = np.ones(len(low)), low == high, np.isinf(low), np.isinf(high), low if model.is_counted else size, size
        heights, scores, root = [], [], np.sqrt(n.take(records.owner[block]))
        for part, cloud in modes:
            kernel = part.family.kernel(rows, entry) or Kernel(part.family, rows, entry)
            centres, loadings = zip(*cloud.linear(located, block), strict=True)
            theta, loadings = [np.broadcast_to(each, rows.low.shape) for each in centres], loadings[: len(part.links)]
            # The posterior sd of one row alone is a change that matters to it.
            widest = (np.inf if link == "identity" else 1 for link in part.links)
            steps = [np.minimum(root * np.sqrt(np.mean(each**2, axis=1)), next(widest)) for each in loadings]
            slopes = kernel.derivatives(theta, steps).gradient
            heights.append(kernel.log_likelihood(theta)[0, 0])
            scores.append(sum(slope[0] * each.T for slope, each in zip(slopes, loadings, strict=True)))
        found = np.vstack([*plain, *heights, *scores])
        yield block, np.where(np.isnan(found), 0, found)  # in a group that is skipped


def _totals(figures: Array, owner: Index, count: Array, groups: int) -> Array:
    """Groups × figures."""
    if groups == 1:
        return floats(figures @ count)[None]
    return floats([np.bincount(owner, each * count, groups) for each in figures]).T


def _raked(figures: Array, owner: Index, count: Array, wanted: Array) -> Array:
    """The weights nearest to `count`, in relative entropy, that give each group the totals wanted (Newton's method).

    Many figures say nearly the same. A ridge lets each total be off by about `MOST_ERROR`, so that noise is not chased.
    """
    groups, slack = len(wanted), MOST_ERROR + 1e-10 * np.abs(wanted)
    ridge = slack / np.sqrt(np.maximum(wanted[:, :1] / np.maximum(np.bincount(owner, minlength=groups), 1)[:, None], 1))
    multipliers = np.zeros(wanted.shape)
    for _ in range(MOST_STEPS if np.isfinite(wanted).all() else 0):
        gaps = wanted - _totals(figures, owner, count, groups)
        if np.all(np.abs(due := gaps - ridge**2 * multipliers) < slack / 100):
            if np.all(np.abs(gaps) < 10 * slack):
                return count
            break
        others = np.maximum(count - 1, 0)  # a row that stands only for itself keeps its weight
        factor = qr_factors_by_group((figures * np.sqrt(others)).T, owner, groups)
        inverse = inverted(qr_factor(np.hstack([factor, ridge[:, None] * np.eye(len(figures))])))
        step = (inverse @ (inverse.mT @ due[..., None]))[..., 0]
        tilt, most = sum(each * by[owner] for each, by in zip(figures, step.T, strict=True)), np.ones(groups)
        np.maximum.at(most, owner, tilt * (others > 0))
        multipliers += step / most[:, None]
        count = count + others * np.expm1(np.minimum(tilt / most[owner], 1))
    raise InputError(UNMATCHED)
