"""Regressions of one response or several. Leverages give each row's figures with no refit (Geisser 4.6 and 9.6)."""

from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from predecide.core.arrays import Array, Index, Mask, Pair, any_of, floats
from predecide.core.errors import InputError, Problem
from predecide.data.summaries.scatter import Scatter
from predecide.distributions.families.continuous import StudentT
from predecide.inference.leave_out.base import FRAGILE, LeftOut, Stretches, gains
from predecide.inference.leave_out.cases import Cases, Picks
from predecide.inference.leave_out.curvature import Sensitivity
from predecide.inference.leave_out.deletion import Deletion
from predecide.inference.leave_out.discordancy import Discordancy, by_t, log_f_tail
from predecide.inference.leave_out.influence import CaseInfluence, StudentInfluence
from predecide.inference.row_forecasts import RowForecasts
from predecide.models.linear.least_squares import LeastSquares, rank_problems
from predecide.models.linear.observations import problems_of, solved
from predecide.models.regression.formula_fit import FormulaFit
from predecide.models.regression.parts import SCALES, in_own_units
from predecide.numerics.special import beta_below, log_rising
from predecide.numerics.threads import blocks
from predecide.numerics.triangular import inverted, log_determinant, squared_lengths
from predecide.present import words

CELLS = 2**22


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
        if self.link:
            values = self.cases.column(self.design.formula.responses[0].columns[0], 0)
        return values, values

    @cached_property
    def link(self) -> str | None:
        """For a response that is predicted in its own units, the scale on which it is normal."""
        return self.design.formula.responses[0].link if isinstance(self.fit, FormulaFit) else None

    @cached_property
    def log_stretch(self) -> Array:
        """What a density on that scale loses in the response's own units. A 0 is taken as one of width 1."""
        if not self.link:
            return floats(0)
        return np.log(self.values if self.link == "log" else np.where(self.values > 0, 2 * np.sqrt(self.values), 1))

    def row_forecasts(self) -> Iterator[RowForecasts]:
        error, stretch, _, log_volume = self.deleted
        law = StudentT(
            self.df - 1, self.responses[:, 0] - error[:, 0], np.sqrt(np.exp(log_volume) * stretch / (self.df - 1))
        )
        yield RowForecasts(self.cases.positions, self.observed, in_own_units(law, self.link), np.arange(len(error)))

    def by_row(self, by_group: Array) -> Array:
        return by_group if self.cases.groups is None else by_group[self.cases.codes]

    @cached_property
    def df(self) -> Array:
        """Of the residuals of the whole group."""
        return self.by_row(self.solution.df)

    def summary(self, picks: Picks) -> Scatter:
        return Scatter.of_rows(np.hstack([self.matrix[picks.rows], self.responses[picks.rows]])).pooled(picks.pooling)

    def improper(self, summary: Scatter) -> Mask:
        return any_of(problems_of(self.design, summary).values())

    def refitted(self, rest: Picks) -> Refit:
        summary = self.summary(rest)
        lost = any_of(rank_problems(summary, self.design.names, intercept=self.design.formula.intercept).values())
        return Refit(solved(self.design, summary.blanked(~lost)), self.improper(summary) & ~lost)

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
            Problem("the other rows fit exactly", is_testable=True): self.deleted.gain == np.inf,
        }

    @cached_property
    def log_density(self) -> Array:
        _, stretch, gain, log_volume = self.deleted
        peak = log_rising((self.df - self.k) / 2, self.k / 2) - (self.k * np.log(np.pi * stretch) + log_volume) / 2
        return floats(peak - self.df / 2 * np.log1p(gain) - self.log_stretch)

    def plugin_log_density(self) -> Array:
        _, stretch, gain, log_volume = self.deleted
        others = self.by_row(self.solution.n) - 1
        return floats(
            -(self.k * np.log(2 * np.pi / others) + log_volume + others * gain * stretch) / 2 - self.log_stretch
        )

    def forecasts(self) -> Array:
        fitted = SCALES[self.link or "identity"].invert(self.responses[:, 0] - self.deleted.error[:, 0])
        return fitted if self.k == 1 else np.full(len(self.cases), np.nan)

    @property
    def parameters(self) -> int:
        return int(self.k * self.terms + self.k * (self.k + 1) // 2)

    def log_likelihood(self) -> float:
        n, log_volume = self.solution.n, log_determinant(self.solution.residual_factor)
        each = -n / 2 * (self.k * (1 + np.log(2 * np.pi / n)) + log_volume)
        return float(np.sum(each, where=self.fit.sample.summary.n > 0) - np.sum(self.log_stretch))

    def discordancy(self) -> Discordancy:
        error, _, gain, _ = self.deleted
        df = self.df - self.k
        if self.k == 1:
            return by_t(np.copysign(np.sqrt(df * gain), error[:, 0]), df)
        log_p = log_f_tail(beta_below(df / 2, self.k / 2, 1 / (1 + gain), 1 / (1 + 1 / gain)), gain, self.k, df)
        return Discordancy("F", gain * df / self.k, log_p, gain)

    @cached_property
    def tails(self) -> Pair:
        error, _, gain, _ = self.deleted
        return StudentT(self.df - 1, floats(0), floats(1)).tails(
            np.copysign(np.sqrt((self.df - 1) * gain), error[:, 0])
        )

    @property
    def is_alike(self) -> dict[str, Mask]:
        return {}

    def value_in_words(self, index: int) -> str:
        if self.k == 1:
            return super().value_in_words(index)
        return f"({', '.join(map('{} {}'.format, self.design.response_names, map(words.stated, self.values[index])))})"

    def influence_at(self, at: Any) -> tuple[CaseInfluence, str]:
        if self.k > 1:
            raise InputError("influence takes one response. Fit each by itself, or use outliers on them together.")
        found = RegressionInfluence(self, at)
        where = "the rows of the data" if at is None else words.counted(found.joint, "new row")
        return found, f"the prediction of {self.design.response_names[0]} at {where}"

    def stretch_scores(self, stretches: Stretches) -> Array:
        solution = solved(self.design, stretches.so_far.blanked(~self.improper(stretches.so_far)))
        df, k = solution.df, self.k
        log_gamma = special.gammaln((df[:, None] - np.arange(k)) / 2).sum(axis=1)
        log_spread = df * (k * np.log(np.pi) + log_determinant(solution.residual_factor))
        picks = stretches.picks
        lost = np.bincount(picks.owner, np.broadcast_to(self.log_stretch, len(self.cases))[picks.rows], picks.size)
        return gains(log_gamma - (log_spread + k * solution.log_determinant) / 2, stretches) - lost[stretches.scored]


def _squared_distance(vectors: Array, whitener: Array) -> Array:
    return squared_lengths(np.einsum("...i,...ij->...j", vectors, whitener))


class RegressionInfluence(StudentInfluence):
    """On the rows of `at` together; by default, on the fit's own design."""

    def __init__(self, rows: LinearLeftOut, at: Any) -> None:
        self.rows, self.solution, self.on_design = rows, rows.solution, at is None
        self.root_squares = float(self.solution.residual_factor[0, 0])
        # With W the predicted rows where X′X is the identity, `reach` times its transpose is I − (I + W′W)⁻¹.
        self.joint, self.reach = len(rows.cases), np.eye(rows.terms) / np.sqrt(2)
        if at is not None:
            whitened = self.solution.whitened(rows.design.read_new(at).matrix)
            if not np.isfinite(squared_lengths(whitened).sum()):
                raise InputError("The rows of at are too far from the data to work with. Check their units.")
            _, lengths, directions = np.linalg.svd(whitened, full_matrices=False)
            self.joint, self.reach = len(whitened), directions.T * lengths / np.hypot(1, lengths)

    @property
    def basis(self) -> Array:
        """Orthonormal columns that span the design."""
        return floats(self.rows.fit.rows.thin_q)

    @cached_property
    def residuals(self) -> Array:
        """With a sum of squares of 1."""
        return self.rows.residuals[:, 0] / self.root_squares

    def sensitivity(self) -> Sensitivity:
        return Sensitivity(
            self.residuals, self.basis @ self.reach, self.rows.cases.copies, float(self.rows.df), self.joint
        )

    def deletion(self, removed: Picks) -> Deletion:
        size = len(removed.rows) // removed.size
        if size > 1:
            some = blocks(removed.size, max(1, CELLS // (self.rows.terms * max(size, self.rows.terms))))
            parts = [self._of_sets(Picks.of_table(removed.rows.reshape(-1, size)[block])) for block in some]
            widening, shift, gain = map(np.concatenate, zip(*parts, strict=True))
        else:
            error, stretch, gain, _ = (values[removed.rows] for values in self.rows.deleted)
            own = self.rows.leverages / 2 if self.on_design else squared_lengths(self.basis @ self.reach)
            widening = (own[removed.rows] * stretch)[:, None]
            shift, gain = widening * gain[:, None], np.where(np.isnan(error[:, 0]), np.nan, gain)
        return Deletion(widening, shift, gain, size, float(self.rows.df), self.joint)

    def _of_sets(self, removed: Picks) -> tuple[Array, Array, Array]:
        index, identity = removed.rows.reshape(removed.size, -1), np.eye(self.rows.terms)
        basis, residuals = self.basis[index], self.residuals[index]
        taken, pull = basis.mT @ basis, np.einsum("sk,skp->sp", residuals, basis)
        fragile = np.linalg.eigvalsh(taken)[:, -1] > 1 - FRAGILE
        inverse = np.linalg.inv(identity - taken * ~fragile[:, None, None])
        growth, move = inverse @ taken, np.einsum("spq,sq->sp", inverse, pull)
        gain = squared_lengths(residuals) + np.einsum("sp,sp->s", pull, move)
        left = 1 - gain
        for places, rest in self.rows.rests(removed, fragile | (left < FRAGILE)):
            growth[places], move[places], left[places] = self._afresh(rest)
            gain[places] = 1 - left[places]
        widening, directions = np.linalg.eigh(self.reach.T @ np.nan_to_num(growth) @ self.reach)
        shift = np.einsum("sp,spq->sq", move @ self.reach, directions) ** 2
        return np.maximum(widening, 0), shift / left[:, None], gain / left

    def _afresh(self, rest: Picks) -> tuple[Array, Array, Array]:
        """In the full fit's basis and units: the growth of (X′X)⁻¹, the coefficients' move, and the squares left."""
        full, (others, exact) = self.solution, self.rows.refitted(rest)
        axes = (full.factor + full.factor[:, :1] * full.centre)[:, None]  # design rows that whiten to the identity
        spread = others.whitened(axes).swapaxes(0, 1)
        move = (full.fitted(axes) - others.fitted(axes))[..., 0].T / self.root_squares
        left = (others.residual_factor[:, 0, 0] / self.root_squares) ** 2
        return spread @ spread.mT - np.eye(full.width), move, np.where(exact, np.nan, left)
