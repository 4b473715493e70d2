"""Estimates with known variances, whose true values scatter normally about a regression (Fay and Herriot's model).

The sd between them is the only unknown that has no closed form, so it gets a grid. Areas lie on the last axis, and
any axes before it hold other surveys or other values of that sd.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import special

from predecide.core.arrays import Array, Index, Mask, Real, floats
from predecide.core.errors import InputError
from predecide.distributions.families.continuous import Normal
from predecide.distributions.law import Law
from predecide.distributions.mixed import Mixed
from predecide.models.pooled.conditional import POINTS, SCORES, EffectTable
from predecide.models.pooled.shared import SpreadPrior
from predecide.models.pooled.strays import Sites, find_strays
from predecide.numerics.ragged import RaggedIndex
from predecide.numerics.threads import blocks
from predecide.numerics.triangular import inverted, log_determinant

CELLS = 2**18
FEW = 10_000  # areas times terms, up to which the sd gets a fine grid
ALONE = 1e-9  # 1 less the leverage of an area that has a coefficient to itself
NARROW = 0.5  # a range of the log sd that a few nodes cover


@dataclass(frozen=True, eq=False)
class Regressors:
    """Numeric terms × areas, and each area's region. The regions' own levels cost next to nothing.

    With one region its level is the intercept, and with None the regression passes through 0.
    """

    terms: Array
    region: Index | None

    def where(self, wanted: Mask) -> "Regressors":
        if wanted.all():
            return self
        return Regressors(self.terms.compress(wanted, axis=1), None if self.region is None else self.region[wanted])

    @cached_property
    def _runs(self) -> tuple[Index, RaggedIndex]:
        assert self.region is not None
        return np.argsort(self.region, kind="stable"), RaggedIndex(np.bincount(self.region))

    def totals(self, values: Array) -> Array:
        """Each region's sum."""
        order, runs = self._runs
        return (
            values.sum(axis=-1, keepdims=True)
            if len(runs) == 1
            else np.add.reduceat(values[..., order], runs.starts, -1)
        )

    def spread(self, by_region: Array) -> Array:
        return by_region if by_region.shape[-1] == 1 else by_region[..., self.region]


class WeightedLine:
    """The regression at given total variances. Nothing in it is larger than terms × areas."""

    def __init__(self, regressors: Regressors, values: Array, variances: Array) -> None:
        self.regressors, self.weights = regressors, 1 / variances
        if regressors.region is None:
            self.region_weights = np.full(1, np.inf)
            self.term_means, self.means = np.zeros((len(regressors.terms), 1)), np.zeros(1)
        else:
            self.region_weights = regressors.totals(self.weights)
            totals = regressors.totals(regressors.terms * self.weights[..., None, :])
            self.term_means = totals / self.region_weights[..., None, :]
            self.means = regressors.totals(values * self.weights) / self.region_weights
        terms, gaps = self._centred(regressors), values - regressors.spread(self.means)
        weighted = terms * self.weights[..., None, :]
        try:
            self.factor = floats(np.linalg.cholesky(weighted @ terms.mT, upper=True))  # R, with R′R = X′WX
        except np.linalg.LinAlgError:
            raise InputError("se spans too many orders of magnitude for these covariates. Check its units.") from None
        self.whitener = inverted(self.factor).mT
        self.slopes = (self.whitener.mT @ (self.whitener @ (weighted @ gaps[..., None])))[..., 0]
        self.residuals = gaps - (self.slopes[..., None, :] @ terms)[..., 0, :] if len(self.factor.T) else gaps

    def _centred(self, regressors: Regressors) -> Array:
        return regressors.terms - regressors.spread(self.term_means)

    @property
    def levels(self) -> Array:
        """Of each region, where the terms are 0."""
        return floats(self.means - (self.slopes[..., None, :] @ self.term_means)[..., 0, :])

    def line(self, regressors: Regressors) -> Array:
        return floats(regressors.spread(self.levels) + self.slopes @ regressors.terms)

    def line_variance(self, regressors: Regressors) -> Array:
        """x′(X′WX)⁻¹x for each area."""
        whitened = self.whitener @ self._centred(regressors)
        return floats(np.einsum("...ij,...ij->...j", whitened, whitened) + regressors.spread(1 / self.region_weights))

    def deleted(self) -> Array:
        """Each area's residual from the regression without it, and that regression's variance there, stacked."""
        variance = self.line_variance(self.regressors)
        return floats(np.stack([self.residuals, variance]) / np.maximum(1 - self.weights * variance, ALONE))

    def restricted_likelihood(self) -> Array:
        """Twice its logarithm, less a constant."""
        volume = 0 if self.regressors.region is None else np.log(self.region_weights).sum(axis=-1)
        misfit = np.vecdot(self.weights, self.residuals**2)
        return floats(np.log(self.weights).sum(axis=-1) - volume - log_determinant(self.factor) - misfit)

    def score(self) -> Array:
        """The derivative of that in the variance between areas."""
        squares = self.residuals**2 + self.line_variance(self.regressors)
        return floats(np.vecdot(self.weights, self.weights * squares - 1))


class Spreads(NamedTuple):
    """The posterior of the variance between areas. The nodes go on a new first axis, in rising order."""

    variances: Array
    weights: Array

    @classmethod
    def of(
        cls, regressors: Regressors, values: Array, variances: Array, prior: SpreadPrior, kept: Real = 1
    ) -> "Spreads":
        """Each area's likelihood is raised to the power `kept`."""
        surveys, size = values.shape[:-1], values.size * (1 + len(regressors.terms))

        def likelihood(log_sds: Array) -> Array:
            totals = np.exp(2 * log_sds[..., None]) + variances
            if np.all(kept == 1):
                return WeightedLine(regressors, values, totals).restricted_likelihood()
            line = WeightedLine(regressors, values, totals / kept)
            return floats(line.restricted_likelihood() + np.vecdot(np.log(totals), 1 - kept))

        def log_density(log_sds: Array) -> Array:
            logs = log_sds.reshape(-1, *surveys)
            found = np.concatenate([likelihood(logs[at]) for at in blocks(len(logs), max(1, CELLS // size))]) / 2
            return floats(found + prior.log_density(logs, ...)).reshape(log_sds.shape)

        plain = WeightedLine(regressors, values, np.ones(values.shape) / kept).residuals
        start = np.log(np.mean(kept * plain**2 + variances, axis=-1)).reshape(1, -1) / 2 - 4
        logs = (
            EffectTable(log_density, start, np.full(start.shape, 1.7), POINTS if size > FEW else 3 * POINTS)
            .quantiles()[:, 0]
            .T
        )
        used = slice(None, None, 4 if np.ptp(logs, axis=0).max() < NARROW else 2 if surveys else 1)
        return cls(np.exp(2 * logs[used]).reshape(-1, *surveys), floats(special.softmax(-(SCORES[used] ** 2) / 2)))

    @property
    def median(self) -> Array:
        return floats(self.variances[len(self.variances) // 2])


def normal_mixture(weights: Array, means: Array, sds: Array) -> Law:
    """Of the true values, from their normal laws at each node."""
    return Mixed(tuple(map(Normal, means, sds)), tuple(weights))


def shrunk_to_zero(estimates: Array, errors: Array) -> Law:
    """The true values, if all but strays come from N(0, τ²) with a flat prior on τ."""
    nothing, flat = Regressors(np.empty((0, len(estimates))), None), SpreadPrior(floats(np.inf), is_cauchy=True)
    variances, weights = Spreads.of(nothing, estimates, errors**2, flat)

    def given(extra: Real) -> Law:
        kept = 1 / (1 + errors**2 / (variances[:, None] + extra))
        return normal_mixture(weights, kept * estimates, np.sqrt(kept) * errors)

    sites = Sites((estimates / errors**2)[:, None], errors[:, None] ** -2, variances, weights)
    strays = find_strays(sites, np.zeros(len(errors), dtype=np.intp), np.ones(len(errors)))
    return Mixed((given(0), given(strays.extra)), (1 - strays.chance, strays.chance)) if strays else given(0)
