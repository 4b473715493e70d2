"""Whether counts vary between rows as much as a Poisson or binomial model says."""

from typing import NamedTuple

import numpy as np

from predecide.core.arrays import Array
from predecide.data.rows import Rows
from predecide.data.summaries.counted import exposure_of
from predecide.numerics.special import gamma_tails
from predecide.present import words


class Spread(NamedTuple):
    """The variance within groups over the model's, and the model's chances of one so small and of one so large."""

    ratio: float
    p_below: float
    p_above: float

    def in_words(self, model: str) -> str:
        return f"the variance between rows is {words.number(self.ratio)} times what {model} expects"


def spread_of(rows: Rows, *, of_trials: bool) -> Spread:
    """Pearson's statistic, pooled over groups, against a scaled χ² whose variance suits small and unequal rows."""
    into, values, exposure = rows.pooling, rows["values"], exposure_of(rows)
    weights = rows.get("counts", 1) * (exposure > 0)
    exposure = np.where(exposure > 0, exposure, 1)

    def part(block: slice) -> list[Array]:
        return [each[block] if each.ndim else each for each in (weights, values, exposure)]

    def sums(block: slice) -> list[Array]:
        weight, y, e = part(block)
        return [weight, weight * y, weight * e, weight / e]

    n, events, size, inverse = into.totals(sums)
    rate = events / size

    def squares(block: slice) -> list[Array]:
        weight, y, e = part(block)
        return [weight / e * (y - into.spread(rate, block) * e) ** 2]

    variance = rate * (1 - rate) if of_trials else rate
    even, uneven = (1 - inverse / n, (1 - 2 * rate) ** 2) if of_trials else (1, 1)
    scatters = 2 * (n - 1) * even + uneven * np.maximum(inverse - n**2 / size, 0) / variance
    told = (n >= 2) & (variance > 0)
    statistic, df, scatter = (
        np.sum(each, where=told) for each in (into.totals(squares)[0] / variance, n - 1, scatters)
    )
    if not scatter > 0:
        return Spread(1, 1, 1)
    below, above = gamma_tails(df**2 / scatter, statistic * df / scatter)
    return Spread(float(statistic / df), float(below), float(above))
