"""Prediction from ranks alone: the next value is as likely to fall in one gap between the data as in any other."""

import math
from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass, replace
from functools import cached_property
from typing import ClassVar

import numpy as np
from scipy import special

from predecide.core import checks
from predecide.core.arrays import Array, Index, Mask, Pair, Real, arrays_in, floats, per_distinct, shape_of
from predecide.core.errors import InputError
from predecide.data.censoring import FLAGS, distinct_rows
from predecide.data.rows import Role, Rows
from predecide.data.sample import Sample
from predecide.data.summaries.distinct import Distinct
from predecide.data.summaries.summary import Pooling
from predecide.distributions.families.atoms import Known
from predecide.distributions.families.continuous import Beta
from predecide.distributions.families.gaps import Gaps, KnotTable
from predecide.distributions.fractions.counts import meets
from predecide.distributions.fractions.percentiles import Percentile, reaches_level
from predecide.distributions.fractions.rate_share import NEXT_TO_NOTHING
from predecide.distributions.fractions.requirements import CoverageRequirement, is_next_value
from predecide.distributions.law import Law
from predecide.inference.population import Population
from predecide.inference.ranks import ranks_of
from predecide.models.censored_fit import FitWithCensoring
from predecide.models.censored_rows import describe_censored
from predecide.models.families.shifted_exponential import failed_and_running
from predecide.models.model import REPEATS, Model
from predecide.numerics.roots import first_whole
from predecide.numerics.special import normal_score
from predecide.present import words

MOST_NEEDED = 1e15  # values


def _fraction_of(n: Array, hit: Array, miss: Array) -> Beta:
    """The long-run fraction in a range that the next value falls in with chance `hit`."""
    return Beta(*(np.maximum((n + 1) * chance, NEXT_TO_NOTHING) for chance in (hit, miss)))


def _enough(n: Array, gaps_out: Array, requirement: CoverageRequirement, level: Array) -> Mask:
    """Whether all but `gaps_out` of the gaps between n values meet the requirement with probability `level`."""
    kept = n + 1 - gaps_out
    return (kept > 0) & reaches_level(meets(Beta(np.maximum(kept, 1), gaps_out), requirement), level)


def _deepest_rank(n: Array, ends: int, requirement: CoverageRequirement, level: Array) -> Array:
    """The largest j for which the j-th values from the ends are enough, or 0."""
    share = special.expit(requirement.logit_location_scale()[0])
    guess = (n + 1) * (1 - share) / ends + 0 * level
    return first_whole(lambda j: ~_enough(n, ends * j, requirement, level), guess, 1, np.floor(n / ends) + 1) - 1


@dataclass(frozen=True, eq=False)
class RankPercentile(Percentile):
    """It jumps where the predictive does, so it is searched on the predictive's chances and not on its values."""

    n: Array

    def score_at(self, score: Array) -> Array:
        failed, met = meets(_fraction_of(self.n, special.ndtr(score), special.ndtr(-score)), self.coverage.requirement)
        return normal_score(met, failed)


@dataclass(frozen=True, eq=False)
class RankPopulation(Population):
    summary: Distinct
    low: float
    high: float

    has_family: ClassVar[bool] = False

    def _least(self) -> Real:
        return self.low

    def _ranks(self) -> tuple[Distinct, Array]:
        """The exact rows, and how many of the n + 1 gaps lie above the first and the last copy of each."""
        summary, exact = self.summary, self.summary.kinds["exact"]
        size = summary.spread(summary.n) + 1
        at_risk = size - 1 - _before(summary, summary.count)
        # The share of a unit that leaves still running passes to the gaps beyond it.
        growth = np.exp(_before(summary, np.where(exact, 0, -np.log1p(-summary.count / (at_risk + 1)))))
        left = np.column_stack([at_risk * growth, (at_risk - summary.count + 1) * growth])
        return summary.where(exact), left[exact].ravel()

    @cached_property
    def gaps(self) -> Gaps:
        """Each distinct failure is two knots, for its first and its last copy; a group's bounds are two more."""
        summary, (values, left) = self.summary, self._ranks()
        owner = np.repeat(values.owner, 2)
        size = summary.n.reshape(-1)[owner] + 1

        inner = np.bincount(owner, minlength=summary.n.size)
        last = np.cumsum(inner + 2) - 1
        first, places = last - inner - 1, np.arange(len(owner)) + 2 * owner + 1

        def laid_out(start: Real, middle: Array, stop: float) -> Array:
            found = np.empty(last[-1] + 1)
            found[first], found[places], found[last] = start + 0 * summary.n, middle, stop + 0 * summary.n
            return found

        table = KnotTable(
            laid_out(self._least(), np.repeat(values.low, 2), self.high),
            laid_out(0, (size - left) / size, 1),
            laid_out(1, left / size, 0),
        )
        return Gaps(table, floats(first.reshape(summary.n.shape)), floats(last.reshape(summary.n.shape)))

    def predictive(self) -> Law:
        return self.gaps

    def parameters(self) -> Mapping[str, Callable[[], Law]]:
        return {}

    def _require_exact(self) -> None:
        if self.summary.kinds["running"].any():
            raise InputError(
                "With units still running, DistributionFree answers only for the next value: predict() and "
                "prediction_interval(). Weibull and LogNormal answer for several, and for the population."
            )

    def fraction(self, above: Array | None, below: Array | None) -> Law:
        self._require_exact()
        hit, miss = self.gaps.inside(above, below)
        return _fraction_of(self.summary.n, hit, miss) if np.any(hit * miss > 0) else Known(hit)

    def percentile(self, requirement: CoverageRequirement) -> Law:
        self._require_exact()
        return RankPercentile(self.coverage(requirement), self.summary.n)

    def interval(self, requirement: CoverageRequirement, level: Array, side: str) -> Pair:
        """Limits are data, never interpolated. A group whose extremes are not enough has none."""
        gaps, ends = self.gaps, 2 if side == "both" else 1
        tail = self._tail(requirement, level, ends) + np.zeros(shape_of(*arrays_in(requirement)))
        low: Index = gaps.first if side == "upper" else gaps.outer_knot(tail, np.asarray(False))
        high: Index = gaps.last if side == "lower" else gaps.outer_knot(tail, np.asarray(True))
        reached = ((low > gaps.first) | (side == "upper")) & ((high < gaps.last) | (side == "lower"))
        if not reached.any() or not (gaps.shape or reached.all()):
            raise InputError(self._shortfall(requirement, level, ends))
        return np.where(reached, gaps.knots[low], np.nan), np.where(reached, gaps.knots[high], np.nan)

    def _tail(self, requirement: CoverageRequirement, level: Array, ends: int) -> Array:
        """The predictive chance that may lie beyond each limit."""
        if is_next_value(requirement):
            return (1 - level) / ends
        self._require_exact()
        n = np.nan_to_num(self.summary.n, nan=1)
        if shape_of(level, *arrays_in(requirement)):
            return _deepest_rank(n, ends, requirement, level) / (n + 1)
        return per_distinct(lambda n: _deepest_rank(n, ends, requirement, level), n) / (n + 1)

    def _shortfall(self, requirement: CoverageRequirement, level: Array, ends: int) -> str:
        start = np.full(shape_of(level, *arrays_in(requirement)), 100.0)
        needed = np.max(first_whole(lambda n: _enough(n, floats(ends), requirement, level), start, 1, MOST_NEEDED))
        have, advice = np.nanmax(self.summary.n), "Lower the level, or assume a family such as Normal or Weibull."
        if have >= needed:
            return f"Too many units are still running for any failure time to serve as the upper limit. {advice}"
        return (
            f"Without a family, this interval needs at least {words.counted(needed, 'value')}, "
            f"but {'the largest group has' if self.summary.n.ndim else 'there are only'} {words.stated(have)}. {advice}"
        )


@dataclass(frozen=True, eq=False)
class NonDetectRanks(RankPopulation):
    """Each non-detect's chance is shared among the gaps below its limit. Limits take it at its worst."""

    @cached_property
    def _floor(self) -> Array:
        """Without a stated bound, non-detects lie between 0 and their limits, unless some value is below 0."""
        is_positive = (self.summary.smallest(self.summary.high) >= 0) & (self.summary.censoring()["below"] > 0)
        return np.where(is_positive & (self.low == -np.inf), 0, self.low)

    def _least(self) -> Real:
        return self._floor

    def _ranks(self) -> tuple[Distinct, Array]:
        rows = self.summary
        is_lowest = rows.kinds["below"] & (rows.high == rows.spread(rows.smallest(rows.high)))
        rows = _with_values(rows, np.where(is_lowest, rows.high, rows.low))
        values = rows.where(rows.kinds["exact"])
        before, after = ranks_of(rows)
        is_limit = values.low == values.spread(self.summary.smallest(np.where(is_lowest, self.summary.high, np.inf)))
        above = 1 - np.column_stack([np.where(is_limit, after, before), after])
        return values, (above * values.spread(rows.n + 1)[:, None]).ravel()

    def interval(self, requirement: CoverageRequirement, level: Array, side: str) -> Pair:
        rows = self.summary
        lowest = np.where(rows.kinds["below"], rows.spread(self._floor), rows.low)
        low, high = (
            RankPopulation(_with_values(replace(rows, high=ends), ends), self.low, self.high).interval(
                requirement, level, side
            )
            for ends in (lowest, rows.high)
        )
        return np.maximum(low[0], self._floor), high[1]


def _with_values(rows: Distinct, low: Array) -> Distinct:
    """The rows with these low ends, in order again."""
    groups = np.arange(rows.n.size)
    found = replace(rows, low=low).pooled(Pooling(len(groups), groups, len(groups)))
    return replace(found, n=rows.n)


def _before(summary: Distinct, values: Array) -> Array:
    """For each row, the total of the values of its group's earlier rows."""
    passed = np.append(0, np.cumsum(values))
    return floats(passed[:-1] - passed[summary.starts[summary.owner]])


@dataclass(frozen=True)
class DistributionFree(Model[Distinct]):
    """No family: each of the n + 1 gaps between the sorted values and the bounds holds the next with equal chance.

    Intervals run from one value to another, so a high level needs many values. `censored=` marks units still running.
    Non-detects, written "<0.5" or marked by `below_limit=`, count at their limits for an upper limit. For a lower one
    they count at `low`, or 0. This is low structure prediction (Geisser, sections 2.1.2 and 3.12).

    Args:
        low: The least that a value can be. Without it the first gap is endless, and there is no mean.
        high: The most that a value can be.

    Examples:
        >>> pre.DistributionFree().fit(range(1, 201)).tolerance_interval(0.9, 0.95)
        (6.0, 195.0)
    """

    _: KW_ONLY
    low: float = -math.inf
    high: float = math.inf

    roles: ClassVar[Mapping[str, Role]] = {"values": Role(checks.finite, takes_limits=True), **FLAGS, "counts": REPEATS}

    def __post_init__(self) -> None:
        if checks.number.one("low", self.low) >= checks.number.one("high", self.high):
            raise InputError(f"low must be less than high, but they are {self.low:g} and {self.high:g}.")

    def summarise(self, rows: Rows) -> Distinct:
        advice = "Correct the value or the bound."
        rows.refuse(rows["values"] < self.low, "values", f"{{values}} is below low={self.low:g}", advice)
        rows.refuse(rows["values"] > self.high, "values", f"{{values}} is above high={self.high:g}", advice)
        return distinct_rows(rows)

    def fitted(self, sample: Sample[Distinct]) -> FitWithCensoring:
        return FitWithCensoring(self, sample)

    def problems(self, summary: Distinct) -> Mapping[str, Mask]:
        counts = summary.censoring()
        return {
            "there are no values": summary.n == 0,
            "no failures were seen": counts["running"] == summary.n,
            "ranks cannot place both non-detects and running units; use Auto": (counts["running"] > 0)
            & (counts["below"].sum() > 0),
        }

    def population(self, summary: Distinct) -> Population:
        kind = NonDetectRanks if summary.kinds["below"].any() else RankPopulation
        return kind(summary, float(self.low), float(self.high))

    def describe(self) -> str:
        bounds = {"at least": self.low, "at most": self.high}
        said = " and ".join(f"{word} {words.stated(bound)}" for word, bound in bounds.items() if math.isfinite(bound))
        return "Distribution-free; assumes only that the order of the values is random" + (
            said and f", and each is {said}"
        )

    def describe_data(self, summary: Distinct) -> str:
        if summary.kinds["below"].any():
            return describe_censored(summary, of_lifetimes=False)
        total, running = summary.n.sum(), summary.censoring()["running"].sum()
        return failed_and_running(total - running, running) if running else words.counted(total, "value")
