"""The exact posterior after screening people whose true status is unknown.

Given how many of those with each result are cases, the posterior is again a `LatentClassPrior`. So it is a finite
mixture, and a member's log weight is a term for each result plus one for the number of cases in all. The commonest
result makes the columns of a table of weights, and the others together make its rows.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import special

from predecide.analyses.diagnosis.population import LatentClassPrior, Rates
from predecide.core.arrays import Array, Index, Mask, Pair, floats
from predecide.core.errors import InputError
from predecide.numerics.threads import blocks

MOST_SCREENED = 2 * 10**7
MOST_TERMS = 10**9
BATCH = 2**17
NEGLIGIBLE = 40.0  # in the logarithm, below the greatest weight
STRIDE = 8  # of the first look at the table; the peak is at most another NEGLIGIBLE above what that look sees


class CaseCounts(NamedTuple):
    """Numbers of cases among those with some of the results."""

    cases: Index
    log_weights: Array
    by_result: Array  # how many of them are expected to have each of those results, a row for each

    def part(self, wanted: Mask | slice) -> "CaseCounts":
        return CaseCounts(self.cases[wanted], self.log_weights[wanted], self.by_result[:, wanted])


def lattice(size: int) -> tuple[Index, Array]:
    """Whole numbers from 0 to `size`, and weights with which they stand for all in a sum, to about 1e-10.

    The terms must be smooth on the scale of the square root of the distance to the nearer end, as binomial terms are.
    The step doubles away from the ends, and each step hands over to the next through a smooth window.
    """

    def start(step: int) -> int:
        return 4 * step * step

    def window(step: int, k: Index) -> Array:
        centre, width = start(step) + 14 * step, 2 * step
        return floats(special.ndtr((k - centre) / width) * special.ndtr((size - k - centre) / width))

    nodes, weights = [], []
    for step in (2**level for level in range(max(1, math.isqrt(size // 16).bit_length()))):
        k = np.arange(0, size + 1, step)
        share = (window(step, k) if step > 1 else 1) - (window(2 * step, k) if 4 * start(2 * step) <= size else 0 * k)
        nodes.append(k[share > 1e-13])
        weights.append(step * share[share > 1e-13])
    kept, places = np.unique(np.concatenate(nodes), return_inverse=True)
    return kept, floats(np.bincount(places, np.concatenate(weights)))


def _merged(first: CaseCounts, second: CaseCounts) -> CaseCounts:
    """Convolve two sides that have every number of cases. The weights span too many magnitudes for an FFT."""
    width, size = len(first.cases), len(first.cases) + len(second.cases) - 1

    def facing(values: Array, blank: float) -> Array:
        """For each total and each number from the first side, the entry of the second."""
        return sliding_window_view(np.pad(values, width - 1, constant_values=blank), width)[:, ::-1]

    logs, shares = facing(second.log_weights, -np.inf), [facing(row, 0) for row in second.by_result]
    log_weights, by_result = np.empty(size), np.empty((1 + len(shares), size))
    for block in blocks(size, max(1, BATCH // width)):
        terms = logs[block] + first.log_weights
        peak = np.nan_to_num(terms.max(axis=1), neginf=0)
        terms = np.exp(terms - peak[:, None])
        total = terms.sum(axis=1)
        log_weights[block] = peak + np.log(total)
        sums = [terms @ first.by_result[0], *(np.einsum("ij,ij->i", terms, share[block]) for share in shares)]
        by_result[:, block] = np.nan_to_num(sums / total)
    return CaseCounts(np.arange(size), log_weights, by_result[[*range(1, len(by_result)), 0]])


def _check_size(terms: float) -> None:
    if terms > MOST_TERMS:
        raise InputError(
            f"The unverified sample needs a sum of {terms:.2g} terms, and the limit is {MOST_TERMS:.0g}. Use a random "
            "part of it: at this size the uncertainty about the accuracy of the tests is what matters."
        )


@dataclass(frozen=True, eq=False)
class Unverified:
    """The posterior after a sample with `totals` of each result, which may all be 0.

    With `every_first`, the rows are every possible number of cases with the first result, and not a lattice.
    """

    prior: LatentClassPrior
    totals: Array
    every_first: bool = False

    def __post_init__(self) -> None:
        if self.totals.sum() > MOST_SCREENED:
            raise InputError(f"screened must be at most {MOST_SCREENED:,} in all, but it is {self.totals.sum():,.0f}.")

    @cached_property
    def _order(self) -> Index:
        return np.arange(2) if len(self.totals) == 2 else np.argsort(self.totals, kind="stable")

    def _side(self, result: int, *, every: bool) -> CaseCounts:
        size = int(self.totals[result])
        cases, weights = (np.arange(size + 1), floats(1)) if every else lattice(size)
        logs = self.prior.cases.log_weight(result, floats(cases))
        logs += self.prior.controls.log_weight(result, floats(size - cases))
        return CaseCounts(cases, logs + np.log(weights), floats([cases]))

    @cached_property
    def _by_total(self) -> Array:
        """The term for each number of cases in all."""
        status, cases, controls = self.prior
        ill = np.arange(self.totals.sum() + 1)
        well = ill[::-1]
        return status.log_power(0, ill) + status.log_power(1, well) + cases.log_total(ill) + controls.log_total(well)

    def _logs(self, rows: CaseCounts, columns: CaseCounts) -> Iterator[tuple[CaseCounts, Index, Array]]:
        """Some rows at a time, with the number of cases and the log weight of each cell."""
        _check_size(len(rows.cases) * len(columns.cases))
        for block in blocks(len(rows.cases), max(1, BATCH // len(columns.cases))):
            some = rows.part(block)
            ill = some.cases[:, None] + columns.cases
            yield some, ill, self._by_total[ill] + some.log_weights[:, None] + columns.log_weights

    @cached_property
    def _table(self) -> tuple[CaseCounts, CaseCounts]:
        """The rows and columns that matter, scaled so that no weight overflows."""
        *rarer, commonest = self._order
        sizes = self.totals[rarer] + 1
        _check_size(float(sizes[1:] @ np.cumsum(sizes)[1:]))
        singles = [self._side(result, every=self.every_first or len(rarer) > 1) for result in rarer]
        rows = reduce(lambda merged, side: _merged(side, merged), singles)
        columns = self._side(commonest, every=False)
        rows, columns = (side.part(side.log_weights > -np.inf) for side in (rows, columns))
        peak = -np.inf
        if len(rows.cases) and len(columns.cases):
            looked = [_every_few(len(side.cases)) for side in (rows, columns)]
            across, down = [], floats(-np.inf)
            for _, _, logs in self._logs(rows.part(looked[0]), columns.part(looked[1])):
                across.append(logs.max(axis=1))
                down = np.maximum(down, logs.max(axis=0))
            peak = down.max()
        if peak == -np.inf:
            raise InputError("The results of the unverified sample are impossible with this accuracy and prevalence.")
        rows, columns = (
            side.part(_near(summary, best > peak - 2 * NEGLIGIBLE))
            for side, summary, best in zip((rows, columns), looked, (np.concatenate(across), down), strict=True)
        )
        return rows._replace(log_weights=rows.log_weights - peak), columns

    def _weights(self) -> Iterator[tuple[CaseCounts, Index, Array]]:
        for rows, ill, logs in self._logs(*self._table):
            yield rows, ill, np.exp(np.maximum(logs, -700))  # clear of subnormal numbers, which are slow

    @cached_property
    def by_cases(self) -> Pair:
        """For each number of cases in the sample that is not negligible: its chance, and how many had each result."""
        rows, columns = self._table
        least = rows.cases[0] + columns.cases[0]
        ills = np.arange(least, rows.cases[-1] + columns.cases[-1] + 1)
        sums = np.zeros((len(self.totals), len(ills)))
        for some, ill, weights in self._weights():
            places, start = (ill - ill[0, 0]).ravel(), ill[0, 0] - least
            for total, factor in zip(sums, [floats([1]), *some.by_result], strict=True):
                found = np.bincount(places, (weights * factor[:, None]).ravel())
                total[start : start + len(found)] += found
        kept = sums[0] > sums[0].max() * np.exp(-NEGLIGIBLE)
        chances, in_rows = sums[0, kept], sums[1:, kept] / sums[0, kept]
        by_result = np.vstack([in_rows, np.maximum(ills[kept] - in_rows.sum(axis=0), 0)])
        return chances / chances.sum(), by_result[np.argsort(self._order)]

    def means(self) -> Rates:
        """The posterior means. Given the number of cases, the parameters are independent and linear in the counts."""
        chances, cases = self.by_cases
        counts = self.prior.counts(cases, self.totals)
        given = Rates.independent(*(split.means(summary) for split, summary in zip(self.prior, counts, strict=True)))
        return Rates(*(np.minimum(part @ chances, 1) for part in given))

    def by_row(self) -> tuple[Index, Array]:
        """For two results: numbers of cases with the first, and their chances."""
        chances = np.concatenate([weights.sum(axis=1) for _, _, weights in self._weights()])
        kept = chances > chances.max() * np.exp(-NEGLIGIBLE)
        return self._table[0].cases[kept], chances[kept] / chances.sum()

    @cached_property
    def _block_chances(self) -> Array:
        sums = floats([weights.sum() for _, _, weights in self._weights()])
        return floats(sums / sums.sum())

    def draw_cases(self, rng: np.random.Generator, size: int) -> Array:
        """For two results: independent draws of the numbers of cases with each."""
        columns, found = self._table[1], []
        for (rows, _, weights), count in zip(self._weights(), rng.multinomial(size, self._block_chances), strict=True):
            if count:
                cells = rng.choice(weights.size, count, p=weights.ravel() / weights.sum())
                row, column = np.divmod(cells, len(columns.cases))
                found.append([rows.cases[row], columns.cases[column]])
        return floats(np.concatenate(found, axis=1)[:, rng.permutation(size)])

    def draws(self, rng: np.random.Generator, size: int) -> Rates:
        """For two results: independent draws of the parameters."""
        counts = self.prior.counts(self.draw_cases(rng, size), self.totals)
        return Rates.independent(
            *(split.draws(rng, summary) for split, summary in zip(self.prior, counts, strict=True))
        )


def _every_few(size: int) -> Mask:
    places = np.arange(size)
    return np.asarray((places % STRIDE == 0) | (places == size - 1))


def _near(looked: Mask, heavy: Mask) -> Mask:
    """The places next to one that was looked at and found heavy."""
    return np.interp(np.arange(len(looked)), np.flatnonzero(looked), heavy) > 0
