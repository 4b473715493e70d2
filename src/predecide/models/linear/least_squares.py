"""The one engine of the linear models: Y (n×p) = X (n×q)·B + error."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from predecide.core.arrays import Array, Index, Mask, Pair, floats, map_arrays
from predecide.core.errors import InputError
from predecide.data.summaries.scatter import Scatter
from predecide.numerics.threads import blocks, in_threads, product_in_thread
from predecide.numerics.triangular import (
    column_lengths,
    first_dependent,
    inverted,
    log_determinant,
    qr_factor,
    squared_lengths,
)

ARITHMETIC_NOISE = 1e-12  # of a column's spread
STORAGE_NOISE = 4 * np.finfo(float).eps  # of its distance from 0
CACHED_CELLS, FEWEST_ROWS = 2**17, 64


@dataclass(frozen=True, eq=False)
class LeastSquares:
    """A solved regression, in coordinates centred on the data so that offsets cost no digits.

    Its methods take design rows along the last axis, with the intercept's entry first if there is one. They are linear
    in the row, so they serve for contrasts too. Unlike elsewhere, groups are on the first axis.
    """

    n: Array
    centre: Array  # (q) the means of X; 0 for the intercept itself, and all 0 without one
    level: Array  # (p) the means of Y, or 0 without an intercept
    factor: Array  # (q, q) R of the centred X
    inverse: Array  # (q, q) R⁻¹
    slopes: Array  # (q, p) of the centred Y on the centred X
    residual_factor: Array  # (p, p) the triangle of the residuals
    rows: Array | None = None  # how many there are, if `n` is the sum of their weights
    sd: Array | None = None  # of the first response, if it is known

    @classmethod
    def of(cls, summary: Scatter, width: int, *, intercept: bool) -> Self:
        """From the summary of [X, Y], X being `width` columns of full rank: see `rank_problems`."""
        mean, whole = _factored(summary, intercept)
        factor, inverse = whole[..., :width, :width], inverted(whole[..., :width, :width])
        slopes, residual_factor = inverse @ whole[..., :width, width:], whole[..., width:, width:]
        return cls(summary.n, mean[..., :width], mean[..., width:], factor, inverse, slopes, residual_factor)

    @property
    def width(self) -> int:
        return int(self.centre.shape[-1])

    @property
    def df(self) -> Array:
        df = (self.n if self.rows is None else self.rows) - self.width
        return df if self.sd is None else df + np.inf

    @property
    def scale(self) -> Array:
        """The residual sd of the first response."""
        return floats(self.residual_factor[..., 0, 0] / np.sqrt(self.df)) if self.sd is None else self.sd

    @property
    def log_determinant(self) -> Array:
        """log |X′X|."""
        return log_determinant(self.factor)

    @property
    def coefficients(self) -> Array:
        """B, (q, p)."""
        coefficients = self.slopes.copy()
        coefficients[..., 0, :] += self.level - _times(self.centre, self.slopes)
        return coefficients

    def take(self, groups: Index | int) -> Self:
        return map_arrays(self, lambda values: values[groups])

    def centred(self, rows: Array) -> Array:
        return rows - rows[..., :1] * self.centre

    def whitened(self, rows: Array) -> Array:
        """Rows in the basis in which X′X is the identity. Those of X itself give the thin Q."""
        return _times(self.centred(rows), self.inverse)

    def fitted(self, rows: Array) -> Array:
        return rows[..., :1] * self.level + _times(self.centred(rows), self.slopes)

    def at(self, rows: Array, groups: Index | None = None) -> Pair:
        """The fitted values (m, p) and the leverages (m) of a matrix of rows, each in its own group, if any."""
        fitted, leverage = np.empty((len(rows), self.level.shape[-1])), np.empty(len(rows))
        both = np.concatenate([self.inverse, self.slopes], axis=-1)  # one product serves for the two
        has_unit_weights = bool(np.all(rows[:, 0] == 1))

        def fill(block: slice) -> None:
            own = ... if groups is None else groups[block]
            # As `centred`, but keeping each column in one piece, which is how designs are stored.
            first = floats(1) if has_unit_weights else rows[block, :1]
            centred = rows[block].T - np.atleast_2d(self.centre[own]).T * first.T
            product = _times(centred.T, both[own])
            fitted[block] = first * self.level[own] + product[:, self.width :]
            leverage[block] = squared_lengths(product[:, : self.width])

        length = max(CACHED_CELLS // self.width ** (1 if groups is None else 2), FEWEST_ROWS)
        in_threads(fill, blocks(len(rows), length))
        if np.isinf(leverage).any():
            raise InputError("The new rows are too far from the data to work with. Check their units.")
        return fitted, leverage


def _times(rows: Array, matrices: Array) -> Array:
    if matrices.ndim > 2:
        return floats(np.einsum("...i,...ij->...j", rows, matrices))
    return product_in_thread(matrices.T, rows.T).T if rows.ndim == 2 else rows @ matrices  # columns stay in one piece


def _factored(summary: Scatter, intercept: bool) -> Pair:
    """The origin of the columns and their triangle about it, with groups first."""
    mean, factor = summary.mean.T.copy(), np.moveaxis(summary.factor, (0, 1), (-2, -1))
    first = np.sqrt(summary.n)[..., None] * mean
    if intercept:
        mean[..., 0], first[..., 1:] = 0, 0
    return mean * intercept, qr_factor(np.concatenate([first[..., None, :], factor], axis=-2))


def rank_problems(
    summary: Scatter, terms: Sequence[str], responses: Sequence[object] = (), *, intercept: bool
) -> dict[str, Mask]:
    """Why groups have no proper posterior, naming the column. `summary` summarises the terms, then the responses."""
    needed = len(terms) + len(responses)
    mean, factor = _factored(summary, intercept)
    lengths = column_lengths(factor)
    noise = ARITHMETIC_NOISE * lengths + STORAGE_NOISE * np.sqrt(summary.n)[..., None] * np.abs(mean)
    first = first_dependent(factor, noise)
    found = {
        f"there are too few complete rows; it takes at least {needed}": summary.n < needed,
        "the values are too large; use larger units": np.asarray(~np.isfinite(lengths).all(axis=-1)),
    }
    for place in np.unique(first[first < needed]):
        name, at_fault = [*terms, *responses][place], first == place
        is_only_response = place == len(terms) and len(responses) == 1
        constant = at_fault & (lengths[..., place] <= noise[..., place])
        found[f'"{name}" does not vary' + "; leave it out" * (not is_only_response)] = constant
        if is_only_response:
            found[f'the terms fit "{name}" exactly, so its spread is unknown'] = at_fault
        else:
            found[f'"{name}" is collinear with the columns before it; leave one of them out'] = at_fault
    return found


def require_full_rank(
    summary: Scatter, terms: Sequence[str], responses: Sequence[object] = (), *, intercept: bool, model: str
) -> None:
    """Raise the first of `rank_problems`, for data with no groups."""
    for reason, found in rank_problems(summary, terms, responses, intercept=intercept).items():
        if found:
            raise InputError(f"Cannot fit {model}: {reason}.")
