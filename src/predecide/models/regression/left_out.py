"""Each row of a regression as the others predict it: by reweighting nodes, and by refitting where that is unsound."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from predecide.core.arrays import Array, Index, Mask, Pair, floats
from predecide.core.errors import InputError
from predecide.data.formulas.records import Records
from predecide.data.summaries.summary import Pooling
from predecide.distributions.remaining import Remaining
from predecide.inference.family import Observed, log_chance, outer_tails
from predecide.inference.leave_out.base import FEWEST_FOLDS, LeftOut, Stretches
from predecide.inference.leave_out.cases import Cases, Picks
from predecide.inference.leave_out.influence import CaseInfluence
from predecide.inference.row_forecasts import RowForecasts
from predecide.models.regression.parts import SCALES, in_own_units
from predecide.models.regression.posteriors import NodeCoefficients, OfOneFamily, Settings

MOST_CONCENTRATION = 4  # the factor by which the effective number of nodes may fall
MOST_REFITS = 40  # of one group, past which its rows are left out in folds
THINNED_FROM = 500  # rows in a group


class RegressionLeftOut(LeftOut):
    width = 64  # a refit costs far more than its rows

    def __init__(self, fit: Any, cases: Cases) -> None:
        super().__init__(fit, cases)
        self.records: Records = fit.sample.summary
        self.solution = self.model.solution(self.records)

    @cached_property
    def ends(self) -> Pair:
        return self.records["low"], self.records["high"]

    @cached_property
    def distinct(self) -> tuple[Index, Index]:
        return self.cases.by_group, np.argsort(self.cases.by_group)

    @property
    def is_alike(self) -> dict[str, Mask]:
        return {}

    def settings(self, index: Index, groups: Index) -> Settings:
        columns = self.records.columns
        sizes = columns["size"][index] if self.discrete else None
        return Settings(
            self._terms[:, index], floats(groups), sizes, columns["variance"][index] if "variance" in columns else None
        )

    @cached_property
    def _terms(self) -> Array:
        return floats(self.model.design.matrix(self.records.inputs).T)

    def summary(self, picks: Picks) -> Records:
        columns = {name: values[picks.rows] for name, values in self.records.columns.items()} | {"count": picks.copies}
        return Records(columns, np.arange(len(picks.rows)), picks.copies).pooled(
            Pooling(len(picks.rows), picks.owner, picks.size)
        )

    def populations_without(self, removed: Picks) -> Iterator[tuple[Index, Any]]:
        for places, rest in self.rests(removed, np.ones(removed.size, dtype=bool)):
            if not np.all(self.improper(summary := self.summary(rest))):
                yield places, self.model.solution(summary).posterior

    def forecasts_by(self, population: Any, index: Index, groups: Index) -> RowForecasts:
        law = population.at(self.settings(index, groups)).predictive()
        if "entry" in self.records.columns:
            law = Remaining(law, self.records["entry"][index], floats(0))
        return RowForecasts(self.cases.positions[index], self.observed.at(index), law, np.arange(len(index)))

    def _fold_counts(self, lengths: Index, most: int) -> Index:
        return np.where(lengths > MOST_REFITS, FEWEST_FOLDS // 2, MOST_REFITS)

    def _reweighted(self, posterior: OfOneFamily, rows: Settings) -> Array:
        """For each row, under weights divided by its likelihood: their total, those of its tails, and a doubt."""
        entry = self.records.columns.get("entry", np.full(len(self.cases), -np.inf))
        if not isinstance(posterior, NodeCoefficients):
            return self._by_leverage(posterior, rows)
        cloud = posterior.cloud.thinned(8 if self.cases.runs.lengths.min() > THINNED_FROM else 1)
        nodes, family = cloud.nodes(rows.shape, posterior.located(rows)), posterior.part.family

        def figures(theta: Any, entry: Array, *ends: Array) -> Array:
            own = Observed(*ends)
            law = family.law(theta, own.size)
            law = Remaining(law, entry, floats(0)) if "entry" in self.records.columns else law
            share = np.exp(-log_chance(law, own))
            return np.stack([share, *(share * tail for tail in outer_tails(law, own)), share**2])

        total, below, above, squares = nodes.mean_of(figures, entry, *self.observed, shape=(4,))
        return np.where(squares < MOST_CONCENTRATION * total**2, floats([total, below, above]), np.nan)

    def _by_leverage(self, posterior: Any, rows: Settings) -> Array:
        """The same for least squares, where leaving a row out has a closed form (Geisser 4.6)."""
        normal, values = posterior.on_own_scale(rows), SCALES[posterior.part.link].apply(self.values)
        spare = np.where(normal.n > 1 + 1e-6, 1 - 1 / normal.n, np.nan)
        error = (values - normal.mean) / spare
        others = replace(normal, mean=values - error, n=normal.n - 1)
        if normal.df is not None:
            squares = normal.df * normal.scale**2 - error**2 * spare
            others = replace(others, scale=np.sqrt(squares / (normal.df - 1)), df=normal.df - 1)
        law = in_own_units(others.predictive(), posterior.scale)
        return floats(np.exp(-law.logpdf(self.values)) * floats([1 + 0 * values, *outer_tails(law, self.observed)]))

    @cached_property
    def _figures(self) -> Array:
        codes = self.cases.codes
        rows = self.settings(np.arange(len(codes)), codes)
        families = self.solution.posterior.families_at(rows)
        terms = [np.where(weight == 0, 0, weight * self._reweighted(own, rows)) for own, weight in families]
        total, below, above = np.sum(terms, axis=0)
        found = floats([-np.log(total), np.minimum(below / total, 1), np.minimum(above / total, 1)])
        is_usable = np.broadcast_to(self.fit.usable, len(self.cases.runs))[codes]
        order = self.cases.by_group
        if len(doubtful := order[(~np.isfinite(found).all(axis=0) & is_usable)[order]]):
            found[:, doubtful] = self.refitted_figures(doubtful)
        return found

    @cached_property
    def problems(self) -> Mapping[str, Mask]:
        return self.in_skipped_groups() | {"the other rows cannot predict it": np.isnan(self.log_density)}

    @property
    def _solver(self) -> Any:
        return self.solution.solvers[self.model.parts.index(self.solution.heaviest)]

    @property
    def parameters(self) -> int:
        return int(self._solver.size)

    def log_likelihood(self) -> float:
        """At the posterior mode, which the weak prior keeps close to the maximum."""
        return float(np.sum(self._solver.log_likelihood, where=self.cases.runs.lengths > 0))

    def stretch_scores(self, stretches: Stretches) -> Array:
        return np.full(int(stretches.scored.sum()), np.nan)

    def forecasts(self) -> Array:
        return np.full(len(self.cases), np.nan)

    def influence_at(self, at: Any) -> tuple[CaseInfluence, str]:
        raise InputError("A row's influence can be measured only under normal errors with one sd. Use outliers.")
