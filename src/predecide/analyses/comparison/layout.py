"""Which groups of a fit are the arms of which test, which is each test's control, and what cannot be answered."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import special

from predecide.analyses.comparison.arms import tests_and_arms
from predecide.core import checks
from predecide.core.arrays import Array, Index, Mask, floats
from predecide.core.errors import InputError, first_few, listed
from predecide.core.groups import Groups
from predecide.models.fit import Fit
from predecide.present import words
from predecide.present.report import Basis, reasons_by_key

SUSPECT_SPLIT = 0.001
THIN = 0.01
NO_MEAN = "its posterior has no mean, so no expected loss; it needs three or more values"


@dataclass(frozen=True, eq=False)
class Layout(Basis):
    """The fit's groups are sorted, so the arms of each test are next to each other."""

    fit: Fit
    groups: Groups
    control: Any
    has_mean: Mask
    split: Mapping[Any, float] | None

    def __post_init__(self) -> None:
        if not self.is_control.any():
            arms = listed(map(repr, dict.fromkeys(self.arms)))
            raise InputError(f"The control {self.control!r} is in no test. Use one of: {arms}.")
        if not self.answered.any():
            reasons = listed(dict.fromkeys(self.skipped.values()))
            raise InputError(f"No test can be answered: {reasons}.")

    @cached_property
    def _keys(self) -> tuple[Groups, list[Any], list[Any]]:
        return tests_and_arms(self.groups)

    @property
    def tests(self) -> Groups:
        return self._keys[0]

    @property
    def arms(self) -> list[Any]:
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
        return self.fit.usable & self.has_mean & ~self._blank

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

    @cached_property
    def _sizes(self) -> Array:
        return np.where(self._blank, 0, floats(self.fit.n))

    @cached_property
    def split_p_value(self) -> Array | None:
        """Pearson's test of the arms' sizes against the planned shares."""
        if getattr(self.fit.model, "is_estimate", False) or (self.split is None and self.fit.model_name == "Poisson"):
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
        problems = {"these rows have a blank for the arm": self._blank, NO_MEAN: self.fit.usable & ~self.has_mean}
        arms = dict(self.fit.skipped) | reasons_by_key(self.groups, problems)
        return reasons_by_key(self.tests, self._test_problems) | arms

    @cached_property
    def warnings(self) -> Mapping[str, str]:
        found = dict(self.fit.warnings)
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
        return f" in {first_few(self.tests.where(tests), words.label, '; ', 5)}" * (len(self.groups.columns) > 1)

    def facts(self) -> Mapping[str, str]:
        return self.fit.facts()
