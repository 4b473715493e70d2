"""What small-area answers rest on, and the signs that the standard errors are not what they should be."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from predecide.analyses.areas.bounds import Clipped
from predecide.analyses.areas.method import Borrowed, Method
from predecide.analyses.areas.survey import Survey
from predecide.core.arrays import Mask, floats, ignore_float_errors
from predecide.core.errors import first_few
from predecide.core.groups import Groups
from predecide.distributions.law import Law
from predecide.present import words
from predecide.present.report import Basis

COLLAPSED = 0.85  # a median shrinkage from which the areas' own data hardly count
UNMOVED = 0.02
TOO_ALIKE = 1e-3  # the chance of estimates so close together, even if all true values were equal
TOO_FAR = 0.01  # the chance that any area would lie so far out
CHECK_ERRORS = "Check that se holds standard errors, not variances or percentages, in the units of the estimates."


@dataclass(frozen=True, eq=False)
class AreaBasis(Basis):
    survey: Survey
    method: Method
    found: Borrowed
    total: float | str | None = None

    @cached_property
    @ignore_float_errors
    def law(self) -> Law:
        """Of each area's true value."""
        law = self.method.law(self.found)
        return law if self.survey.n is None or np.all(floats(law.support()[0]) == 0) else Clipped(law)

    @property
    def grouping(self) -> Groups:
        return self.survey.labels

    @property
    def variable(self) -> str | None:
        return self.survey.column

    @cached_property
    def typical_shrinkage(self) -> float:
        return float(np.median(self.found.shrinkage[self.survey.se > 0]))

    @cached_property
    def alarm(self) -> tuple[str, str] | None:
        """The kind of trouble with the shrinkage, if any, and a sentence on it."""
        share, target = f"{self.typical_shrinkage:.1%}", self.method.target
        if self.found.between_variance == 0:
            return "no_variance", f"The variance between areas is ZERO, so every estimate collapses onto {target}."
        if self.typical_shrinkage >= COLLAPSED:
            return "collapsed", f"The estimates have NEARLY COLLAPSED onto {target}: typical shrinkage is {share}."
        if self.typical_shrinkage <= UNMOVED:
            return "unmoved", f"The direct estimates have hardly moved: typical shrinkage is {share}."
        if self._are_too_alike():
            return "too_alike", "The direct estimates differ FAR LESS than their standard errors allow."
        return None

    def _are_too_alike(self) -> bool:
        """By Cochran's Q. With few areas the prior keeps the shrinkage moderate, however wrong the errors are."""
        direct, se = (each[self.survey.se > 0] for each in (self.survey.direct, self.survey.se))
        if self.survey.n is not None or len(direct) < 3:
            return False
        scores = (direct - np.average(direct, weights=se**-2.0)) / se
        return bool(special.chdtr(len(direct) - 1, scores @ scores) < TOO_ALIKE)

    @ignore_float_errors
    def _strays(self) -> dict[str, str]:
        """A method that does not allow for strays pulls in an area that is far out as firmly as any other."""
        survey, found = self.survey, self.found
        if found.stray_chance is not None or survey.n is not None:  # a normal score overstates how rare a count is
            return {}
        scores = np.abs(survey.direct - found.centre) / np.sqrt(survey.se**2 + found.between_variance)
        is_far = 2 * special.ndtr(-scores) * survey.sampled.sum() < TOO_FAR
        if not np.any(strays := is_far & (np.abs(survey.direct - found.estimate) > 2 * survey.se)):
            return {}
        return {
            "strays": f"The direct estimate of {self._named(strays)} lies too far from {self.method.target} for this "
            'method, which pulls it in too far. The default, method="hierarchical", allows for such areas.'
        }

    def _named(self, areas: Mask) -> str:
        return first_few(self.grouping.where(areas), lambda key: f'"{words.label(key)}"', ", ", 5)

    def banner(self) -> list[str]:
        """The lines that go above any answer."""
        return [f"WARNING: {self.alarm[1]}", f"WARNING: {self._advice()}", ""] if self.alarm else []

    def _advice(self) -> str:
        if self.survey.n is None:
            return CHECK_ERRORS
        return "Check that n holds the sizes of the samples, not the cases or the populations."

    @property
    def warnings(self) -> Mapping[str, str]:
        alarms = {self.alarm[0]: f"{self.alarm[1]} {self._advice()}"} if self.alarm else {}
        return alarms | self._strays() | dict(self.method.warnings())

    def facts(self) -> Mapping[str, str]:
        data = words.counted(len(self.grouping), "area")
        if unsampled := int(np.sum(~self.survey.sampled)):
            data += f", {unsampled:,} of them without a sample"
        if self.survey.n is not None:
            data += f"; proportions of {words.counted(self.survey.n[self.survey.sampled].sum(), 'respondent')}"
        total = (
            "the total of the direct estimates"
            if isinstance(self.total, str)
            else f"a total of {words.stated(self.total or 0)}"
        )
        facts = {"Data": data, "Model": self.method.describe() + f"; benchmarked to {total}" * (self.total is not None)}
        if self.found.stray_chance is not None and np.any(strays := self.found.stray_chance > 0.5):
            facts["Strays"] = f"{self._named(strays)}: probably unlike the other areas, and so pulled in less"
        return facts
