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


def frequency(outcomes: Array, stated: float, *, may_be: str | None = None) -> Figure:
    """How often an event happened. Outcomes may also be its chances, which vary less than the event does."""
    low, high = np.array(stats.binom.interval(1 - FALSE_ALARM, len(outcomes), stated)) / len(outcomes)
    return Figure(f"{outcomes.mean():.1%}", _excess(outcomes.mean(), low, high, may_be))


def average(outcomes: Array, stated: float, *, style: str, may_be: str | None = None) -> Figure:
    """The mean of many outcomes, which should be `stated`."""
    reach = stats.norm.isf(FALSE_ALARM / 2) * stats.sem(outcomes)
    return Figure(format(outcomes.mean(), style), _excess(outcomes.mean(), stated - reach, stated + reach, may_be))


def _excess(found: float, low: float, high: float, may_be: str | None) -> float:
    """A figure that is only a bound may be "higher" or "lower" than stated."""
    return {None: max(low - found, found - high), "higher": low - found, "lower": found - high}[may_be]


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
