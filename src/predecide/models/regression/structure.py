"""A formula over one family, or an average of several, as a model of records."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import special

from predecide.core.arrays import Array, Mask, any_of, floats
from predecide.core.ranged import Ranged, fixed
from predecide.data.formulas.design import Design
from predecide.data.formulas.expressions import Factor
from predecide.data.formulas.records import Records
from predecide.data.rows import Role, Rows
from predecide.inference.population import Population
from predecide.models.censored_rows import describe_censored
from predecide.models.model import Model, Parametric
from predecide.models.regression.layout import Layout
from predecide.models.regression.parts import Part, roles_of
from predecide.models.regression.posteriors import AveragedCoefficients, Coefficients, OfOneFamily
from predecide.models.regression.solving import INACCURATE, ExactSolver, NodeSolver, solver_for
from predecide.present import words

if TYPE_CHECKING:
    from predecide.inference.leave_out.base import LeftOut
    from predecide.inference.leave_out.cases import Cases

CLEAR_LEAD = 2.0  # in the score, that a part needs over its rival
NEGLIGIBLE = 0.005  # the weight of a family that is left out of the average


def _weights(scores: Array) -> Array:
    """Families × groups."""
    weights = floats(np.nan_to_num(special.softmax(scores, axis=0)))
    weights[weights < NEGLIGIBLE] = 0
    first = int(weights.sum(axis=1).argmax())  # every group needs coefficients on its scale
    weights[first] = np.where(np.isfinite(scores[first]), np.maximum(weights[first], 1e-9), 0)
    return weights


def score_of(solver: ExactSolver | NodeSolver) -> Array:
    """Half of AIC with its correction for small samples, negated."""
    size, n = solver.size, solver.layout.records.totals(1)
    return floats(solver.log_likelihood - size * n / np.maximum(n - size - 1, 1))


class Solution:
    """The posterior of every group, averaged over the families by their Akaike weights."""

    def __init__(self, model: "FamilyRegression", records: Records) -> None:
        self.layout = model.layout(records)
        self.solvers = [solver_for(part, self.layout) for part in model.parts]
        shape, count = records.n.shape, records.n.size
        scores = floats(
            [
                np.where(any_of([np.zeros(count, dtype=bool), *each.problems.values()]), -np.inf, 0)
                for each in self.solvers
            ]
        )
        if len(self.solvers) > 1:
            scores += np.nan_to_num(floats([score_of(each) for each in self.solvers]), nan=-np.inf, neginf=-np.inf)
        for place, part in enumerate(model.parts):
            if part.rival:
                scores[place] -= CLEAR_LEAD
                scores[place, scores[place] < scores[model.parts.index(part.rival)]] = -np.inf
        posteriors, left = self._solved(scores)
        self.lost = np.sum(_weights(scores), axis=0, where=left == -np.inf)  # of the families that dropped out
        self.weights = _weights(left)
        self.weights /= self.weights.sum(axis=0)
        unsolved = np.isnan(self.weights[0])
        reasons = {**self.solvers[0].problems, INACCURATE: unsolved}
        self.problems = {reason: (mask & unsolved).reshape(shape) for reason, mask in reasons.items()}
        self.shares = np.nansum(self.weights, axis=1) / max(np.sum(~unsolved), 1)
        self.heaviest = model.parts[int(self.shares.argmax())]
        self._posteriors = {place: each for place, each in posteriors.items() if self.shares[place] > 0}
        self._shape = shape

    def _solved(self, scores: Array) -> tuple[dict[int, OfOneFamily], Array]:
        """The posteriors that carry weight, and the scores. A family that fails drops out, and others take over."""
        posteriors, scores, is_tried = {}, scores.copy(), np.zeros(scores.shape, dtype=bool)
        while (is_due := ((wanted := _weights(scores) > 0) & ~is_tried).any(axis=1)).any():
            # The likeliest to fail goes first, so that the others are solved only once.
            place = max(np.flatnonzero(is_due).tolist(), key=lambda place: self.solvers[place].size)
            posteriors[place], has_failed = self.solvers[place].posterior(wanted[place])
            is_tried[place], scores[place, has_failed] = wanted[place], -np.inf
        return posteriors, scores

    @cached_property
    def posterior(self) -> Coefficients:
        parts = tuple(self._posteriors.values())
        if len(parts) == 1:
            return parts[0]
        weights = tuple(self.weights[place].reshape(self._shape) for place in self._posteriors)
        return AveragedCoefficients(parts, weights, self.heaviest)

    def linear_predictor(self) -> Array:
        """At the posterior means, for each row that says something."""
        matrix, means, owner = self.layout.matrix(), self.posterior.means(), self.layout.records.owner
        return floats(matrix @ means if means.ndim == 1 else np.einsum("ri,ri->r", matrix, means[owner]))


@dataclass(frozen=True, eq=False)
class FamilyRegression(Model[Records]):
    """The model of a fit: the design that was learnt, the families, and the columns that were given."""

    design: Design
    response: Factor
    parts: tuple[Part, ...]
    columns: Mapping[str, Any] = field(default_factory=dict)

    @property
    def family(self) -> Parametric:
        return self.parts[0].model

    @property
    def formula(self) -> str:
        return self.design.formula.text

    @property
    def roles(self) -> Mapping[str, Role]:  # type: ignore[override]
        return roles_of(self.parts[0])

    @property
    def is_counted(self) -> bool:  # type: ignore[override]
        return self.family.is_counted

    @cached_property
    def floor(self) -> float:
        """The least that a value can be."""
        family = self.parts[0].family
        return float(
            np.min(
                family.law([floats(0)] * len(family.links), floats(1)).support()[0] if not self.is_counted else -np.inf
            )
        )

    def variants(self) -> Ranged[Model[Records]]:
        return fixed(self)

    def summarise(self, rows: Rows) -> Records:
        if rows.origins and not self.parts[0].scale:
            self.family.summarise(rows)  # for its checks
        return Records.of(rows, self.floor)

    def layout(self, records: Records) -> Layout:
        """Of the rows that say something: not a unit that is new, nor a row with no trials."""
        is_new = (records["low"] <= records.columns.get("entry", -np.inf)) | (records["low"] == self.floor)
        is_telling = ~(is_new & (records["high"] == np.inf)) & (records["size"] > 0)
        return Layout(self.design, records.where(is_telling), "trials" in self.columns)

    def solution(self, summary: Records) -> Solution:
        """Kept with the summary, since finding the problems takes the same work."""
        kept: dict[FamilyRegression, Solution] = vars(summary).setdefault("_solutions", {})
        if self not in kept:
            kept[self] = Solution(self, summary)
        return kept[self]

    def problems(self, summary: Records) -> Mapping[str, Mask]:
        return self.solution(summary).problems

    def population(self, summary: Records) -> Population:
        return self.solution(summary).posterior

    def left_out(self, fit: Any, cases: "Cases") -> "LeftOut":
        from predecide.models.regression.left_out import RegressionLeftOut

        return RegressionLeftOut(fit, cases)

    def describe(self) -> str:
        return f"{' or '.join(part.name for part in self.parts)} regression {self.formula}"

    def describe_solution(self, solution: Solution) -> str:
        heaviest = solution.heaviest
        used = sorted(np.flatnonzero(solution.shares), key=lambda place: -solution.shares[place])
        shares = ", ".join(f"{self.parts[place].name} ({solution.shares[place]:.0%})" for place in used)
        is_exact = all(isinstance(solution.solvers[place], ExactSolver) for place in used)
        family = heaviest.name if len(used) == 1 else f"An average of {shares}"
        prior = "default prior, worth no data" if is_exact else "weak default prior"
        return f"Regression {self.formula}; {family}; the coefficients are of {heaviest.meaning}; {prior}"

    def describe_data(self, summary: Records) -> str:
        rows = words.counted(summary.n.sum(), "row")
        if self.is_counted:
            events, size = (float(summary.totals(summary[name]).sum()) for name in ("low", "size"))
            events, trials = round(events), round(size)  # the weights of a sample match them only closely
            if self.parts[0].link == "logit":
                successes = words.counted(events, "success", "successes")
                return f"{rows}, with {successes} in {words.counted(trials, 'trial')}"
            exposure = f" in an exposure of {words.stated(size)}" if "exposure" in self.columns else ""
            return f"{rows}, with {words.counted(events, 'event')}{exposure}"
        if np.array_equal(summary["low"], summary["high"]):
            return rows
        return describe_censored(summary.responses, of_lifetimes=self.family.of_lifetimes)
