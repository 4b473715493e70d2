"""The groups that `compare` and `allocate` choose among, from a fit with groups or from a dict of fits."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple, Self, TypeVar

import numpy as np

from predecide.analyses.arguments import checked_fit, plain
from predecide.analyses.comparison.arms import MOST_DESCRIBED, facts_by_arm, poolable, require_one_family
from predecide.core import checks
from predecide.core.arrays import Array, Index, Mask, floats
from predecide.core.errors import InputError, first_few, listed
from predecide.core.groups import Groups, sorted_keys
from predecide.core.ranged import Point, Ranged, fixed, together
from predecide.core.ranges import Figure, Range
from predecide.data.summaries.summary import Moments
from predecide.decisions.stakes import IMPASSE
from predecide.distributions.contrasts.lineup import Lineup, side_by_side
from predecide.distributions.law import Law
from predecide.inference.population import Population
from predecide.models.fit import Fit
from predecide.models.normal_arms import with_one_variance
from predecide.numerics.box import extremes
from predecide.present import words
from predecide.present.report import Basis, Derived

T = TypeVar("T")

MOST_WITH_RANGES = 12
TIE = 1e-9  # scores that agree to this, relatively, are equal


@dataclass(frozen=True, eq=False)
class Candidates(Basis):
    """The usable groups. `chosen` has their places among those of the posteriors, one posterior after another."""

    fits: Sequence[Fit]
    keys: Groups
    chosen: Index
    left_out: Mapping[Any, str]
    posteriors: Ranged[tuple[Population, ...]]
    pooled: bool = False

    @classmethod
    def of(cls, fit: object, *, pooled: bool) -> "Candidates":
        fit = plain(fit) if pooled is True else fit
        found = cls._of_dict(fit) if isinstance(fit, Mapping) else cls._of_groups(checked_fit(fit))
        found._require_two()
        return found._pooled() if checks.one_of("pooled", pooled, (True, False)) else found

    @classmethod
    def _of_dict(cls, named: Mapping[Any, Any]) -> Self:
        keys = sorted_keys(named)
        fits = [checked_fit(named[key], f"The entry {key!r}") for key in keys]
        require_one_family(fits)
        for key in (key for key, fit in zip(keys, fits, strict=True) if fit.grouping):
            raise InputError(f"The entry {key!r} has groups of its own. Give one fit with by=, or fits without it.")
        posteriors = together([fit._populations for fit in fits])
        return cls(fits, Groups(("group",), keys), np.arange(len(keys)), {}, posteriors)

    @classmethod
    def _of_groups(cls, fit: Fit) -> Self:
        if fit.grouping is None:
            raise InputError("This fit has no groups to choose among. Fit with by=, or give a dict of name: fit.")
        usable = np.asarray(fit.usable)
        keys = Groups(fit.grouping.columns, fit.grouping.where(usable))
        return cls([fit], keys, np.flatnonzero(usable), fit.skipped, together([fit._populations]))

    def _require_two(self) -> None:
        if len(self.keys) < 2:
            reasons = listed(f"{words.label(key)} ({reason})" for key, reason in self.left_out.items())
            raise InputError(
                f"Choosing needs two or more usable groups, but there {'is 1' if self.keys else 'are 0'}."
                + (f" Left out: {reasons}." if reasons else "")
            )

    def _pooled(self) -> Self:
        sds, summaries = zip(*map(poolable, self.fits), strict=True)
        if any(sd is not None for sd in sds):
            raise InputError("pooled=True estimates one common sd, but these fits know theirs. Leave pooled out.")
        posterior = with_one_variance(Moments.stacked(summaries).take(self.chosen))
        return replace(self, chosen=np.arange(len(self.keys)), posteriors=fixed((posterior,)), pooled=True)

    def without(self, unfit: Mask, reason: str) -> Self:
        """Skip these groups. In a dict each was asked for by name, so there it is an error."""
        if not unfit.any():
            return self
        if self.fits[0].grouping is None:
            raise InputError(f"For {listed(map(repr, self.keys.where(unfit)))}, {reason}.")
        left_out = dict(self.left_out) | dict.fromkeys(self.keys.where(unfit), reason)
        keys = Groups(self.keys.columns, self.keys.where(~unfit))
        rest = replace(self, keys=keys, chosen=self.chosen[~unfit], left_out=left_out)
        rest._require_two()
        return rest

    def lineups(self, question: Callable[[Population], Law]) -> Ranged[Lineup]:
        """The groups' answers to a question. Many points of the box at once give a contest for each."""
        return in_rows(self.posteriors).map(partial(_lineup, question, self.chosen))

    @property
    def grouping(self) -> Groups:
        return self.keys

    @property
    def skipped(self) -> Mapping[Any, str]:
        return self.left_out

    @property
    def warnings(self) -> Mapping[str, str]:
        return Derived(self.fits).warnings

    def facts(self) -> Mapping[str, str]:
        facts = dict(Derived(self.fits).facts() if len(self.fits) > 1 else facts_by_arm(self.fits[0]))
        if len(self.fits) > 1:
            facts["Data"] = first_few(range(len(self.fits)), self._data_of, " | ", MOST_DESCRIBED)
        if self.pooled:
            facts["Model"] += "; one variance for all groups"
        return facts

    def _data_of(self, place: int) -> str:
        return f"{words.label(self.keys.keys[place])}: {self.fits[place].facts()['Data']}"


def _lineup(question: Callable[[Population], Law], chosen: Index, posteriors: Sequence[Population]) -> Lineup:
    laws = [question(posterior) for posterior in posteriors]
    return Lineup(side_by_side(laws) if len(laws) > 1 else tuple(laws), chosen)


def in_rows(box: Ranged[T]) -> Ranged[T]:
    """The box with its points down the first of two axes, so that all groups see each point together."""
    return Ranged(box.axes, partial(_at_rows, box)).unordered() if box.axes else box


def _at_rows(box: Ranged[T], point: Point) -> T:
    return box.at([np.reshape(values, (-1, 1)) for values in point])


def figures_by_row(box: Ranged[T], figures: Callable[[T], Array]) -> Figure:
    """Figures that come as (figure, point), as users get them: an array, or across ranges a `Range` of two."""
    if not box.axes:
        return figures(box.middle())[:, 0]
    pairs = extremes(box, lambda value: list(found[:, 0] if (found := figures(value)).shape[1] == 1 else found))
    return Range(*floats(pairs).T)


class Verdict(NamedTuple):
    scores: Figure
    winner: Any  # the key that scores highest everywhere in the box, else "impasse"
    safest: Any  # the key that is never far behind


def highest(box: Ranged[T], scores: Callable[[T], Array], keys: Groups) -> Verdict:
    """Which group scores highest. The first wins a tie."""
    if box.axes and len(keys) > MOST_WITH_RANGES:
        raise InputError(
            f"Ranges can be searched for at most {MOST_WITH_RANGES} groups, and there are {len(keys):,}. "
            "Put one number in place of each between(...), or take fewer groups."
        )

    def with_regrets(value: T) -> Array:
        found = scores(value)
        best = found.max(axis=0)
        return np.vstack([found, np.maximum(best - found - TIE * np.abs(best), 0)])

    found, size = figures_by_row(box, with_regrets), len(keys)
    low, high = (floats(found.low), floats(found.high)) if isinstance(found, Range) else (floats(found),) * 2
    safest = keys.keys[int(high[size:].argmin())]
    figure = Range(low[:size], high[:size]) if box.axes else low[:size]
    return Verdict(figure, IMPASSE if high[size:].min() > 0 else safest, safest)
