"""Which groups are the arms of which test, which is each test's control, and what cannot be answered."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import special

from predecide.analyses.comparison.arms import facts_by_arm, tests_and_arms
from predecide.analyses.comparison.contenders import Contenders
from predecide.analyses.comparison.lifts import Logged
from predecide.core import checks
from predecide.core.arrays import Array, Index, Mask, floats
from predecide.core.errors import InputError, first_few, listed
from predecide.core.groups import Groups
from predecide.core.progress import tracked
from predecide.distributions.contrasts.lineup import Lineup
from predecide.distributions.contrasts.ranking import chance_and_shortfall
from predecide.distributions.law import Law
from predecide.models.fit import Fit
from predecide.numerics.threads import blocks
from predecide.present import words
from predecide.present.report import Basis, reasons_by_key

SUSPECT_SPLIT = 0.001
THIN = 0.01
CONTESTS = 1024  # at a time
NO_MEAN = "its posterior has no mean, so no expected loss; it needs more values, or a named family"


@dataclass(frozen=True, eq=False)
class Layout(Basis):
    """The groups are sorted, so the arms of each test are next to each other."""

    contenders: Contenders
    control: Any
    split: Mapping[Any, float] | None

    def __post_init__(self) -> None:
        if not self.is_control.any():
            arms = listed(map(repr, dict.fromkeys(self.arms)))
            raise InputError(f"The control {self.control!r} is in no test. Use one of: {arms}.")
        if not self.answered.any():
            reasons = listed(dict.fromkeys(reversed(list(self.skipped.values()))))
            raise InputError(f"No test can be answered: {reasons}.")

    @property
    def groups(self) -> Groups:
        return self.contenders.groups

    @cached_property
    def on_logs(self) -> bool:
        """Whether losses are of logarithms, as they must be for a positive quantity whose posterior has no mean."""
        law, usable = self.contenders.law, self.contenders.basis.usable
        return bool(np.any(~law.has_moment(1) & usable) and not np.any((floats(law.support()[0]) < 0) & usable))

    @cached_property
    def judged(self) -> Law:
        return Logged(self.contenders.law) if self.on_logs else self.contenders.law

    @cached_property
    def has_mean(self) -> Mask:
        return np.asarray(np.isfinite(self.judged.mean()))

    @property
    def number_of_tests(self) -> int:
        """Each metric of a test is among `tests`, but counts once here."""
        return len(self.tests) // len(self.contenders.metrics or [None])

    @cached_property
    def _keys(self) -> tuple[Groups, list[Any], Sequence[Any]]:
        return tests_and_arms(self.groups)

    @property
    def tests(self) -> Groups:
        return self._keys[0]

    @property
    def arms(self) -> Sequence[Any]:
        return self._keys[2]

    @cached_property
    def test_of(self) -> Index:
        return self.tests.places(self._keys[1])

    @cached_property
    def is_control(self) -> Mask:
        return np.fromiter((arm == self.control for arm in self.arms), dtype=bool, count=len(self.arms))

    def per_test(self, values: Array | Mask) -> Array:
        """The sum over the arms of each test."""
        return floats(np.bincount(self.test_of, values, len(self.tests)))

    @cached_property
    def _sound(self) -> Mask:
        """The arms that have a posterior with a mean. Rows with a blank for the arm are no arm."""
        return self.contenders.basis.usable & self.has_mean & ~self._blank

    @cached_property
    def _blank(self) -> Mask:
        return np.array([arm is None for arm in self.arms])

    @cached_property
    def _test_problems(self) -> dict[str, Mask]:
        return {
            f'the control "{words.label(self.control)}" is missing or has too little data': (
                self.per_test(self._sound & self.is_control) == 0
            ),
            "there is no usable arm besides the control": self.per_test(self._sound) < 2,
        }

    @cached_property
    def answered(self) -> Mask:
        return np.asarray(~np.any(list(self._test_problems.values()), axis=0))

    @cached_property
    def usable(self) -> Mask:
        return self._sound & self.answered[self.test_of]

    @cached_property
    def rivals(self) -> tuple[Index, Index]:
        """The place of each usable arm that is not a control, and that of its control."""
        controls = np.zeros(len(self.tests), dtype=np.intp)
        controls[self.test_of[self.is_control]] = np.flatnonzero(self.is_control)
        places = np.flatnonzero(self.usable & ~self.is_control)
        return places, controls[self.test_of[places]]

    def batches(self) -> Iterator[Index]:
        """For each number of arms, the places of the usable arms, with a row for each test that has that many."""
        sizes = self.per_test(self.usable).astype(np.intp)[self.test_of] * self.usable
        for size in np.unique(sizes[sizes > 0]):
            yield np.flatnonzero(sizes == size).reshape(-1, size)

    def contested(self, contests: Index) -> Array:
        """For rows of places, each with a control: every arm's chance of being best, and its expected shortfall."""
        found = np.empty((2, *contests.shape))
        for lower in (False, True):
            every = np.flatnonzero(self.contenders.lower_is_better[contests[:, 0]] == lower)
            for block in tracked(blocks(len(every), CONTESTS), "Ranking the arms") if len(every) else ():
                lineup = Lineup((self.judged.take(contests[every[block]]),), mirrored=lower)
                found[:, every[block]] = np.swapaxes(chance_and_shortfall(lineup), 1, 2)
        if self.on_logs:
            found[1] *= self.contenders.law.take(contests[self.is_control[contests]]).ppf(0.5)[:, None]
        return found

    def least(self, loss: Array) -> Index:
        """The place of each test's arm of least loss. The control wins a tie, and then the first arm."""
        order = np.lexsort((~self.is_control, loss, self.test_of))
        return order[np.searchsorted(self.test_of, np.arange(len(self.tests)))]

    @cached_property
    def _sizes(self) -> Array:
        return np.where(self._blank, 0, 1.0 if self.contenders.sizes is None else self.contenders.sizes)

    @cached_property
    def split_p_value(self) -> Array | None:
        """Pearson's test of the arms' sizes against the planned shares."""
        if self.contenders.sizes is None or (self.split is None and not self.contenders.sizes_are_units):
            return None
        shares = np.where(self._blank, 0, 1 if self.split is None else self._planned(self.split))
        expected = shares * (self.per_test(self._sizes) / self.per_test(shares))[self.test_of]
        statistic = self.per_test(np.where(self._blank, 0, (self._sizes - expected) ** 2 / expected))
        return np.where(self.answered, special.chdtrc(self.per_test(~self._blank) - 1, statistic), np.nan)

    def _planned(self, split: Mapping[Any, float]) -> Array:
        shares = {arm: checks.positive.one(f"The share of {arm!r} in split", share) for arm, share in split.items()}
        if lacking := [repr(arm) for arm in dict.fromkeys(self.arms) if arm not in shares and arm is not None]:
            raise InputError(f"split must give every arm its planned share, but it lacks: {listed(lacking)}.")
        return floats([shares.get(arm, 0) for arm in self.arms])

    @property
    def grouping(self) -> Groups:
        return self.groups

    @cached_property
    def skipped(self) -> Mapping[Any, str]:
        problems = {
            "these rows have a blank for the arm": self._blank,
            NO_MEAN: self.contenders.basis.usable & ~self.has_mean,
        }
        arms = dict(self.contenders.basis.skipped) | reasons_by_key(self.groups, problems)
        return reasons_by_key(self.tests, self._test_problems) | arms

    @cached_property
    def warnings(self) -> Mapping[str, str]:
        found = dict(self.contenders.basis.warnings)
        if self.split_p_value is not None and np.any(suspect := self.split_p_value < SUSPECT_SPLIT):
            plan = "an equal split" if self.split is None else "the planned split"
            found["split"] = (
                f"The arms' sizes do not fit {plan}{self._among(suspect)} (p < {SUSPECT_SPLIT}). "
                "Unless another split was planned, assignment or logging may be broken."
            )
        largest = np.maximum.reduceat(self._sizes, np.searchsorted(self.test_of, np.arange(len(self.tests))))
        if np.any(thin := self.usable & (self._sizes < THIN * largest[self.test_of])):
            found["thin"] = (
                f"An arm has under {words.stated_percent(THIN)} of the data of the largest"
                f"{self._among(self.per_test(thin) > 0)}, so its chances rest on the prior."
            )
        return found

    def _among(self, tests: Mask) -> str:
        keys = self.tests.where(tests)
        if self.contenders.metrics:
            keys = list(dict.fromkeys(key[:-1] for key in keys))
        has_tests = len(self.groups.columns) > 1 + bool(self.contenders.metrics)
        return f" in {first_few(keys, words.label, '; ', 5)}" if has_tests else ""

    def facts(self) -> Mapping[str, str]:
        basis = self.contenders.basis
        return facts_by_arm(basis) if isinstance(basis, Fit) else basis.facts()
