"""What a simulation found, against what was stated."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats

import predecide as pre
from predecide.core.arrays import Array

FALSE_ALARM = 1e-4  # for each figure; there are some hundreds


@dataclass(frozen=True)
class Figure:
    """`excess` is how far the figure strays from its stated value beyond what chance explains."""

    text: str
    excess: float

    def beside(self, stated: str) -> "Figure":
        return Figure(f"{self.text} (stated {stated})", self.excess)

    def __str__(self) -> str:
        return self.text + " †" * (not self.excess <= 0)


@dataclass(frozen=True)
class Row:
    """An exact method has no `slack`. An approximate one may stray that far."""

    name: str
    runs: int
    figures: Mapping[str, Figure]
    slack: float = 0.0

    @property
    def holds(self) -> bool:
        return all(figure.excess <= self.slack for figure in self.figures.values())

    def cells(self) -> dict[str, str]:
        verdict = "FAILS" if not self.holds else "approximate" if self.slack else "holds"
        figures = {heading: str(figure) for heading, figure in self.figures.items()}
        return {"case": self.name, "runs": f"{self.runs:,}", "verdict": verdict} | figures


def uniformity(*chances: ArrayLike) -> Figure:
    """The largest gap between a stated probability and how often it came true, over all these samples."""
    samples = [np.asarray(each) for each in chances]
    gap = float(np.max([stats.kstest(each, "uniform").statistic for each in samples]))
    return Figure(f"{gap:.1%}", gap - stats.kstwo.isf(FALSE_ALARM, len(samples[0])))


def average(outcomes: ArrayLike, stated: float, *, may_be: str | None = None, style: str = ".1%") -> Figure:
    """The mean outcome, which should be `stated`, unless a bound lets it be "higher" or "lower"."""
    values = np.asarray(outcomes)
    runs, mean = len(values), values.mean()
    if values.dtype == bool:
        low, high = np.array(stats.binom.interval(1 - FALSE_ALARM, runs, stated)) / runs
    else:
        reach = stats.t.isf(FALSE_ALARM / 2, runs - 1) * stats.sem(values)
        low, high = stated - reach, stated + reach
    excess = {None: max(low - mean, mean - high), "higher": low - mean, "lower": mean - high}[may_be]
    return Figure(format(mean, style), excess)


def chance_of_less(distribution: pre.Distribution, truth: ArrayLike, rng: np.random.Generator) -> Array:
    """The stated chance of a value below the truth, with a random share of a tie. It should be uniform."""
    at_most = distribution.cdf(truth)
    below = distribution.probability(below=truth) if distribution.laws.middle().discrete else at_most
    return below + rng.uniform(size=np.shape(below)) * (at_most - below)


def markdown(rows: Sequence[Row]) -> str:
    cells = [row.cells() for row in rows]
    headings = list(dict.fromkeys(heading for each in cells for heading in each))
    lines = [headings, ["---"] * len(headings), *([each.get(heading, "") for heading in headings] for each in cells)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)
