"""What is known of each class, and the chances of the classes for rows taken one at a time."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from predecide.core.arrays import Array, Index, floats
from predecide.core.errors import InputError, listed, row_name
from predecide.data.summaries.scatter import Scatter
from predecide.data.summaries.summary import Pooling
from predecide.distributions.distribution import Subject
from predecide.distributions.joint.multivariate_t import MultivariateT
from predecide.models.linear.least_squares import LeastSquares, require_full_rank
from predecide.models.linear.vector_fit import next_unit
from predecide.numerics.threads import CORES, blocks, in_threads, product_in_thread
from predecide.numerics.triangular import qr_factor, squared_lengths
from predecide.present import words
from predecide.present.report import Basis

CACHED_CELLS = 2**17
NEAR = 1e4  # squared sds between class means, up to which expanding a square loses nothing that counts


def class_laws(
    rows: Array, codes: Index, labels: Sequence[Any], columns: list[Any], *, pooled: bool
) -> list[MultivariateT]:
    """The distribution of the next unit of each class."""
    summary = Scatter.of_rows(np.column_stack([np.ones(len(rows)), rows])).pooled(
        Pooling(len(rows), codes, len(labels))
    )

    def solved(within: Scatter, model: str) -> LeastSquares:
        require_full_rank(within, ["Intercept"], columns, intercept=True, model=model)
        return LeastSquares.of(within, 1, intercept=True)

    if pooled:
        if len(rows) < (needed := len(labels) + len(columns)):
            raise InputError(f"There are too few rows: these classes and columns take at least {needed}.")
        # Each class beyond the first costs the pooled scatter what one row fewer would.
        factor = qr_factor(np.concatenate([*summary.factor.mT]))
        within = Scatter(floats(len(rows) - len(labels) + 1), np.abs(summary.mean).max(axis=1), factor)
        solutions = [solved(within, "the covariance within classes")] * len(labels)
    else:
        solutions = [
            solved(summary.take(place), f'the class "{label}" by itself') for place, label in enumerate(labels)
        ]
    return [
        next_unit(solution, mean, 1 + 1 / size, columns, Subject())
        for solution, mean, size in zip(solutions, summary.mean[1:].T, summary.n, strict=True)
    ]


@dataclass(frozen=True, eq=False)
class Classes(Basis):
    """The fitted classes. `counts` is what their shares are worth in units, or None if the shares are known."""

    labels: NDArray[Any]
    laws: list[MultivariateT]
    sizes: Array
    pooled: bool
    shares: Array
    counts: Array | None
    loss: Array | None
    missing: int = 0

    @cached_property
    def means(self) -> Array:
        return np.stack([law.loc for law in self.laws])

    @cached_property
    def _scorer(self) -> "Scorer":
        return Scorer(self)

    def probabilities(self, rows: Array, *, log: bool = False) -> Array:
        """A column for each class. The work goes in blocks that stay in cache."""
        found = np.empty((len(rows), len(self.laws)))
        scorer = self._scorer
        every = blocks(len(rows), max(64, CACHED_CELLS // min(len(scorer.matrix), 2 * sum(self.means.shape))))

        def fill(share: Sequence[slice]) -> None:
            for block in share:
                weights = scorer.log_weights(rows[block])
                chances = np.exp(weights)
                total = chances.sum(axis=0)
                if np.isnan(total.sum()):
                    self._refuse(rows, block.start + int(np.isnan(total).argmax()))
                found[block] = (weights - np.log(total) if log else np.divide(chances, total, out=chances)).T

        threads = min(CORES, 1 + len(every) // 8)
        in_threads(fill, [every[start::threads] for start in range(threads)])
        return found

    def _refuse(self, rows: Array, row: int) -> None:
        require_finite(rows, self.laws[0].columns)
        raise InputError(f"X, {row_name(row)} is too far from every class to work with. Check its units.")

    def assigned(self, probabilities: Array) -> Index:
        """The class of least expected loss for each row."""
        best = probabilities.argmax(axis=1) if self.loss is None else (probabilities @ self.loss).argmin(axis=1)
        return np.asarray(best)

    def facts(self) -> Mapping[str, str]:
        left_out = f"; {words.counted(self.missing, 'row')} with a blank left out" if self.missing else ""
        data = f"{words.counted(self.sizes.sum(), 'row')} in {len(self.laws):,} classes{left_out}"
        covariance = "one covariance for all classes" if self.pooled else "a covariance for each class"
        shares = "given" if self.counts is None else "learnt from the data"
        return {"Data": data, "Model": f"Normal in {listed(self.laws[0].columns)}; {covariance}; class shares {shares}"}


class Scorer:
    """The log of share × density, in few passes over the rows.

    For each class it is a constant less a power times log(1 + 1/size + D), D being the squared distance of a row from
    the mean once the scatter is whitened. One product whitens the rows for every class.
    """

    def __init__(self, classes: Classes) -> None:
        laws, self.spreads = classes.laws, 1 + 1 / classes.sizes[:, None]
        self.powers = floats([[(law.df + len(law.columns)) / 2] for law in laws])
        peaks = np.log(classes.shares) + [law.log_peak() for law in laws]
        self.constants = peaks[:, None] + self.powers * np.log(self.spreads)
        # Data that already lie near 0 need not be moved there.
        for origin in (np.zeros(classes.means.shape[1]), classes.means.mean(axis=0)):
            self.centres = np.stack([(law.loc - origin) @ law.whitener for law in laws])
            if near := np.max(squared_lengths(self.centres) * [law.df for law in laws]) < NEAR:
                break
        self.origin, self.moved, self.expanded = origin, origin.any(), classes.pooled and near
        if self.expanded:  # D = |z|² − 2·z·centre + |centre|², with one z for all classes
            self.matrix = np.concatenate([laws[0].whitener.T, -2 * self.centres @ laws[0].whitener.T])
            self.spreads += squared_lengths(self.centres)[:, None]
        else:
            self.matrix = np.concatenate([law.whitener.T for law in laws])

    def log_weights(self, rows: Array) -> Array:
        """A row for each class, less the greatest in each column."""
        scores = product_in_thread(self.matrix, (rows - self.origin if self.moved else rows).T)
        if self.expanded:
            whitened, weights = scores[: len(self.origin)], scores[len(self.origin) :]
            weights += np.einsum("ji,ji->i", whitened, whitened)
        else:
            scores = scores.reshape(*self.centres.shape, -1)
            scores -= self.centres[..., None]
            weights = np.einsum("kji,kji->ki", scores, scores)
        weights += self.spreads
        np.log(weights, out=weights)
        weights *= -self.powers
        weights += self.constants
        weights -= weights.max(axis=0)
        return floats(weights)


def require_finite(rows: Array, columns: Sequence[Any]) -> None:
    if (broken := ~np.isfinite(rows)).any():
        row, column = np.argwhere(broken)[0]
        found = "blank (NaN)" if np.isnan(rows[row, column]) else "infinite"
        raise InputError(f'X, column "{columns[column]}", {row_name(row)} is {found}. Fill it in or drop it.')
