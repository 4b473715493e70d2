"""The rows of a regression in blocks of groups of like length, with the terms on the scale of their prior."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from predecide.core.arrays import Array, Index, Mask, any_of, floats
from predecide.data.formulas.design import Design
from predecide.data.formulas.records import Records
from predecide.data.summaries.scatter import Scatter
from predecide.data.summaries.summary import Pooling
from predecide.inference.laplace import MANY_ROWS
from predecide.models.linear.least_squares import rank_problems
from predecide.numerics.ragged import RaggedIndex
from predecide.numerics.threads import blocks

CELLS, MOST_GROUPS = 2**13, 256  # rows and groups in a block
CLEARLY_INDEPENDENT = 1e-7  # the least eigenvalue of the terms' correlations


class Block(NamedTuple):
    groups: Index
    rows: Index | None  # (groups, length), padded with each group's first row; None for all rows in order
    copies: Array  # (groups, 1, length), and 0 for the padding
    units: Array  # the same, times the trials
    terms: Array  # (groups, terms, length): (design − origin) @ transform
    origin: Array
    transform: Array

    def column(self, values: Array) -> Array:
        return values[None, None] if self.rows is None else values[self.rows][:, None]

    def mean_of(self, values: Array) -> Array:
        return floats(values @ self.units.mT / self.units.sum(axis=-1, keepdims=True))

    def sd_of(self, centred: Array) -> Array:
        """Over units, with n − 1."""
        squares = np.einsum("gim,gim,gm->gi", centred, centred, self.units[:, 0])[..., None]
        return floats(np.sqrt(squares / np.maximum(self.units.sum(axis=-1, keepdims=True) - 1, 1)))

    def only(self, wanted: Mask) -> "Block":
        return self if wanted.all() else Block._make(np.asarray(each)[wanted] for each in self)


@dataclass(frozen=True, eq=False)
class Layout:
    """`records` has only the rows that say something."""

    design: Design
    records: Records
    has_trials: bool

    def matrix(self) -> Array:
        return self.design.matrix(self.records.inputs)

    @property
    def pooling(self) -> Pooling:
        records = self.records
        return Pooling(len(records.owner), records.owner if records.n.ndim else None, records.n.size)

    @cached_property
    def lengths(self) -> Index:
        return np.bincount(self.records.owner, minlength=self.records.n.size)

    def scatter(self, weights: Array, *responses: Array) -> Scatter:
        columns = np.vstack([self.matrix().T, *responses])
        return Scatter(weights, columns, np.empty((0, *columns.shape))).pooled(self.pooling)

    @cached_property
    def problems(self) -> dict[str, Mask]:
        """Terms that are constant or collinear. The careful test is needed only where a quick one is in doubt."""
        if self.lengths.all() and all(np.all(_least_eigenvalue(each) > CLEARLY_INDEPENDENT) for each in self.blocks):
            return {}
        found = rank_problems(
            self.scatter(self.records["count"]), self.design.names, intercept=self.design.formula.intercept
        )
        return {reason: mask.reshape(-1) for reason, mask in found.items()}

    @cached_property
    def is_usable(self) -> Mask:
        return ~any_of([self.lengths == 0, *self.problems.values()])

    @cached_property
    def _units(self) -> Array:
        return self.records["count"] * self.records["size"] if self.has_trials else self.records["count"]

    def _indices(self) -> Iterator[tuple[Index, Index | None, Array]]:
        if len(self.lengths) == 1:
            yield from [(np.zeros(1, dtype=np.intp), None, floats(1))] * bool(self.lengths[0])
            return
        order, runs = np.argsort(self.records.owner, kind="stable"), RaggedIndex(self.lengths)
        kinds = np.where(self.lengths < MANY_ROWS, np.ceil(4 * np.log(self.lengths)), MANY_ROWS + np.arange(len(runs)))
        for kind in np.unique(kinds[self.lengths > 0]):
            alike = np.flatnonzero(kinds == kind)
            ranks = np.arange(self.lengths[alike].max())
            for some in blocks(len(alike), int(np.clip(CELLS // len(ranks), 1, MOST_GROUPS))):
                is_real = ranks < self.lengths[alike[some], None]
                yield alike[some], order[runs.starts[alike[some], None] + ranks * is_real], floats(is_real[:, None])

    def _centred(self, values: Array) -> Array:
        owner, size = self.records.owner, len(self.lengths)
        return floats(
            values - (np.bincount(owner, self._units * values, size) / np.bincount(owner, self._units, size))[owner]
        )

    @cached_property
    def blocks(self) -> list[Block]:
        design, plain = self.design, self.matrix().T
        has_products = design.has_products and design.formula.intercept
        ideal = design.centred_matrix(self.records.inputs, self._centred).T if has_products else None
        found = []
        for groups, rows, is_real in self._indices():
            bare = Block(groups, rows, *[floats(0)] * 5)
            count, units = (bare.column(each) * is_real for each in (self.records["count"], self._units))
            block = _standardised(bare._replace(copies=count, units=units), plain, design.formula.intercept)
            found.append(block if ideal is None else _turned(block, _standardised(block, ideal, True).terms))
        return found


def _standardised(block: Block, columns: Array, intercept: bool) -> Block:
    """It may overwrite the columns."""
    terms = columns[None] if block.rows is None else columns[:, block.rows].swapaxes(0, 1).copy()
    origin = block.mean_of(terms)
    if intercept:
        origin[:, 0] = 0
        terms -= origin
    sd = block.sd_of(terms if intercept else terms - origin)
    is_constant = sd <= 1e-13 * np.abs(origin)
    is_constant[:, 0] |= intercept
    sd = np.where(is_constant, np.abs(origin) + (origin == 0), sd)
    terms *= 1 / sd
    return block._replace(terms=terms, origin=origin[..., 0] * intercept, transform=np.eye(len(columns)) / sd)


def _turned(block: Block, ideal: Array) -> Block:
    """With the ideal terms, in the groups where they are only another way to write the same model."""
    turn = np.linalg.pinv(block.terms.mT, 1e-14) @ ideal.mT
    is_same = (np.abs(turn.mT @ block.terms - ideal).max(axis=(1, 2)) < 1e-3)[:, None, None]
    turn = np.where(is_same, turn, np.eye(turn.shape[1]))
    return block._replace(terms=turn.mT @ block.terms, transform=block.transform @ turn)


def _least_eigenvalue(block: Block) -> Array:
    some = block.terms[..., :: max(1, block.terms.shape[-1] // (200 * block.terms.shape[1]))]
    return floats(np.linalg.eigvalsh(np.nan_to_num(some @ some.mT) / some.shape[-1])[:, 0])
