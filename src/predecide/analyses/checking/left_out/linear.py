"""Regressions of one response or several. Leverages give each row's figures with no refit (Geisser 4.6 and 9.6)."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from predecide.analyses.checking.cases import Cases, Picks
from predecide.analyses.checking.left_out.base import FRAGILE, LeftOut, Stretches, gains
from predecide.core.arrays import Array, Index, Mask, Pair, any_of, floats
from predecide.data.summaries.scatter import Scatter
from predecide.models.linear.least_squares import LeastSquares, rank_problems
from predecide.models.linear.observations import problems_of, solved
from predecide.numerics.special import log_rising
from predecide.numerics.triangular import inverted, log_determinant, squared_lengths

OTHERS_FIT_EXACTLY = "the other rows fit exactly"


class Deleted(NamedTuple):
    """Each row against the regression on the others, whose residual cross-products are S′."""

    error: Array  # (n, k) the responses less their forecast; nan if the others leave a coefficient unknown
    stretch: Array  # the error's variance in units of σ²: 1/(1 − leverage)
    gain: Array  # error·S′⁻¹·error / stretch, which is also |S|/|S′| − 1; inf if the others fit exactly
    log_volume: Array  # log |S′|


class Refit(NamedTuple):
    solution: LeastSquares  # nan where a coefficient is unknown
    exact: Mask


class LinearLeftOut(LeftOut):
    matrix: Array
    responses: Array
    residuals: Array
    leverages: Array

    def __init__(self, fit: Any, cases: Cases) -> None:
        super().__init__(fit, cases)
        self.design = fit.design
        self.solution: LeastSquares = fit.solution
        self.terms, self.k = self.solution.width, self.solution.level.shape[-1]
        self.width = self.fewest = self.terms + self.k
        if cases.groups is None:  # the fit keeps these, for all the checks to share
            self.matrix, self.responses = fit.rows.matrix, fit.rows.responses
            self.residuals, self.leverages = fit.rows.residuals, fit.rows.leverages
        else:
            table = cases.joined(lambda rows: self.design.matrix(rows, responses=True))
            self.matrix, self.responses = np.hsplit(table, [self.terms])
            fitted, self.leverages = self.solution.at(self.matrix, cases.codes)
            self.residuals = self.responses - fitted

    @cached_property
    def ends(self) -> Pair:
        values = self.responses[:, 0] if self.k == 1 else self.responses
        return values, values

    def by_row(self, by_group: Array) -> Array:
        return by_group if self.cases.groups is None else by_group[self.cases.codes]

    @cached_property
    def df(self) -> Array:
        """Of the residuals of the whole group."""
        return self.by_row(self.solution.df)

    def summary(self, picks: Picks) -> Scatter:
        return Scatter.of_rows(np.hstack([self.matrix[picks.rows], self.responses[picks.rows]])).pooled(picks.pooling)

    def improper(self, seen: Scatter) -> Mask:
        return any_of(problems_of(self.design, seen).values())

    def refitted(self, rest: Picks) -> Refit:
        seen = self.summary(rest)
        lost = any_of(rank_problems(seen, self.design.names, intercept=self.design.formula.intercept).values())
        return Refit(solved(self.design, seen.blanked(~lost)), self.improper(seen) & ~lost)

    @cached_property
    def deleted(self) -> Deleted:
        residuals, stretch, root = self.residuals, 1 / (1 - self.leverages), self.solution.residual_factor
        share = _squared_distance(residuals, self.by_row(inverted(root))) * stretch
        log_volume = self.by_row(log_determinant(root)) + np.log1p(-share)
        found = Deleted(residuals * stretch[:, None], stretch, share / (1 - share), log_volume)
        if (fragile := (self.leverages > 1 - FRAGILE) | ((share > 1 - FRAGILE) & (self.df > self.k))).any():
            alone = self._alone_in_a_column()
            found.error[alone] = np.nan
            for index, rest in self.rests(Picks.singly(np.arange(len(self.cases))), fragile & ~alone):
                for whole, part in zip(found, self._afresh(index, rest), strict=True):
                    whole[index] = part
        return found

    def _alone_in_a_column(self) -> Mask:
        """The only rows of their categories. They can be many, and it takes no refit to see that they are needed."""
        present = self.matrix != 0
        return np.asarray(present[:, present.sum(axis=0) == 1].any(axis=1))

    def _afresh(self, index: Index, rest: Picks) -> Deleted:
        solution, exact = self.refitted(rest)
        fitted, leverage = solution.at(self.matrix[index], np.arange(len(index)))
        error, root = self.responses[index] - fitted, np.where(exact[:, None, None], np.nan, solution.residual_factor)
        gain = _squared_distance(error, inverted(root)) / (1 + leverage)
        return Deleted(error, 1 + leverage, np.where(exact, np.inf, gain), log_determinant(root))

    @cached_property
    def problems(self) -> Mapping[str, Mask]:
        return self.in_skipped_groups() | {
            "too few other rows are left": np.broadcast_to(self.df <= self.k, len(self.cases)),
            "it alone determines a coefficient": np.isnan(self.deleted.error[:, 0]),
            OTHERS_FIT_EXACTLY: self.deleted.gain == np.inf,
        }

    @cached_property
    def log_density(self) -> Array:
        _, stretch, gain, log_volume = self.deleted
        peak = log_rising((self.df - self.k) / 2, self.k / 2) - (self.k * np.log(np.pi * stretch) + log_volume) / 2
        return floats(peak - self.df / 2 * np.log1p(gain))

    def plugin_log_density(self) -> Array:
        _, stretch, gain, log_volume = self.deleted
        others = self.by_row(self.solution.n) - 1
        return floats(-(self.k * np.log(2 * np.pi / others) + log_volume + others * gain * stretch) / 2)

    def forecasts(self) -> Array:
        return self.values - self.deleted.error[:, 0] if self.k == 1 else np.full(len(self.cases), np.nan)

    @property
    def parameters(self) -> int:
        return int(self.k * self.terms + self.k * (self.k + 1) // 2)

    def log_likelihood(self) -> float:
        n, log_volume = self.solution.n, log_determinant(self.solution.residual_factor)
        each = -n / 2 * (self.k * (1 + np.log(2 * np.pi / n)) + log_volume)
        return float(np.sum(each, where=self.fit.sample.summary.n > 0))

    def stretch_scores(self, stretches: Stretches) -> Array:
        solution = solved(self.design, stretches.so_far.blanked(~self.improper(stretches.so_far)))
        df, k = solution.df, self.k
        log_gamma = special.gammaln((df[:, None] - np.arange(k)) / 2).sum(axis=1)
        log_spread = df * (k * np.log(np.pi) + log_determinant(solution.residual_factor))
        return gains(log_gamma - (log_spread + k * solution.log_determinant) / 2, stretches)


def _squared_distance(vectors: Array, whitener: Array) -> Array:
    return squared_lengths(np.einsum("...i,...ij->...j", vectors, whitener))
