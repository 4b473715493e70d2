"""Normal values without some of them, in closed form (Geisser 4.6 and 6.3)."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np
from scipy import special

from predecide.core.arrays import Array, Index, Mask, floats, shape_of
from predecide.core.errors import Problem
from predecide.core.ranged import settled
from predecide.data.summaries.summary import Moments
from predecide.distributions.families import continuous
from predecide.distributions.families.continuous import Normal
from predecide.inference.evidence import before_data, is_proper
from predecide.inference.leave_out.base import FRAGILE
from predecide.inference.leave_out.cases import Cases, Picks
from predecide.inference.leave_out.conjugate import ConjugateLeftOut
from predecide.inference.leave_out.curvature import Sensitivity
from predecide.inference.leave_out.deletion import Deletion
from predecide.inference.leave_out.discordancy import Discordancy, any_of_n, by_t
from predecide.inference.leave_out.influence import CaseInfluence, StudentInfluence
from predecide.numerics.pieces import Curve
from predecide.numerics.quadrature import integrate

SCORES = (0.0, 1.0, 2.0, 4.0, 8.0, 16.0, 37.0)


class NormalLeftOut(ConjugateLeftOut):
    """Of `Normal`, and of `LogNormal` through the logs."""

    def __init__(self, fit: Any, cases: Cases, normal: Any) -> None:
        super().__init__(fit, cases)
        self.on_logs = fit.model.normal_on == "log"
        self.model = normal
        self.scaled = np.log(self.values) if self.on_logs else self.values
        self.log_slope = -self.scaled * self.on_logs

    def entries(self, picks: Picks) -> Moments:
        return Moments(picks.copies, self.scaled[picks.rows], floats(0))

    def without(self, removed: Picks) -> Moments:
        whole, taken = self.whole.take(self.cases.group_of(removed)), self.summary(removed)
        n, gap = whole.n - taken.n, taken.mean - whole.mean
        pull = taken.n / np.maximum(n, 1)
        mean, scatter = whole.mean - pull * gap, whole.scatter - taken.scatter - pull * whole.n * gap**2
        for places, rest in self.rests(removed, scatter < FRAGILE * whole.scatter):
            afresh = self.summary(rest)
            mean[places], scatter[places] = afresh.mean, afresh.scatter
        return Moments(n, mean, scatter)

    @cached_property
    def problems(self) -> Mapping[str, Mask]:
        flat = (self.known.scale == 0) & (self.model.sd is None)
        too_few = self.improper(self.others) & ~(flat & (self.known.df is not None and self.known.df > 0))
        return self.in_skipped_groups() | {
            "too few other values are left": too_few,
            Problem("all the other values are equal", is_testable=True): flat,
        }

    def constant(self, picks: Picks, summary: Moments) -> Array:
        return floats(np.bincount(picks.owner, picks.copies * self.log_slope[picks.rows], picks.size))

    def plugin(self, index: Index, summary: Moments) -> Array:
        sd = np.sqrt(summary.scatter / summary.n) if self.model.sd is None else settled(self.model.sd)
        law = continuous.Normal(np.where(summary.n > 0, summary.mean, np.nan), sd)
        return floats(law.logpdf(self.scaled[index]) + self.log_slope[index])

    def discordancy(self) -> Discordancy:
        known = self.known
        score = (self.scaled - known.mean) / (known.scale * np.sqrt(1 + 1 / known.n))
        if known.df is None:
            return Discordancy("z", score, np.log(2) + special.log_ndtr(-np.abs(score)), np.abs(score))
        return by_t(score, known.df)

    def influence(self) -> CaseInfluence:
        return NormalInfluence(self)

    def unconditional_p(self) -> Array | None:
        if not np.all(is_proper(self.model, self.whole)):
            return None
        n = self.whole.n
        prior = before_data(self.model, self.whole)
        farthest, worth = self.greatest(np.abs(self.values - prior.mean)), float(np.max(prior.n))
        score = farthest / np.sqrt(1 + 1 / worth)
        if prior.df is None:
            return _any_beyond(score / prior.scale, n, worth)
        # Given the variance, the chance depends on a group only through its size and one score.
        sizes, entry = np.unique(np.maximum(n, 1), return_inverse=True)
        by_size = Curve.of(
            lambda z: np.log(_any_beyond(z, sizes, worth)), SCORES, sizes.shape, lambda found: 1e-9 * (1 - found)
        )
        log_chance = Curve(by_size.pieces[..., entry], entry.shape)

        def given(variance: Array) -> Array:
            z = score / np.sqrt(variance)
            return np.where(z < SCORES[-1], np.exp(log_chance(z)), 0)

        return floats(np.minimum(prior.variance().expect(given), 1))


class NormalInfluence(StudentInfluence):
    def __init__(self, rows: NormalLeftOut) -> None:
        self.rows, self.full = rows, rows.model.population(rows.fit._summary)

    def deletion(self, removed: Picks) -> Deletion:
        rows, full, size = self.rows, self.full, len(removed.rows) // removed.size
        others, taken = rows.without(removed), rows.summary(removed)
        rest = rows.model.population(others)
        unit = floats(1) if rest.df is None else rest.df
        shift = ((taken.mean - rest.mean) * size / full.n / rest.scale) ** 2 / (1 + 1 / full.n) / unit
        gain = np.where(rows.improper(others), np.nan, rest.distance(taken) / unit)
        widening = size / (rest.n * (full.n + 1))
        return Deletion(widening[:, None], shift[:, None], gain, size, None if full.df is None else float(full.df), 1)

    def sensitivity(self) -> Sensitivity | None:
        full, cases = self.full, self.rows.cases
        if full.df is None:
            return None
        residuals = (self.rows.scaled - full.mean) / (full.scale * np.sqrt(full.df))
        basis = np.full((len(cases), 1), 1 / np.sqrt(full.n * (full.n + 1)))
        return Sensitivity(residuals, basis, cases.copies, float(full.df), 1)


def _any_beyond(score: Array, n: Array, worth: float) -> Array:
    """The chance that one of n values is this many of their sd from a prior mean that is `worth` so many values."""
    reach, standard = score * np.sqrt(1 + 1 / worth), Normal(floats(0), floats(1))

    def at_mean(z: Array) -> Array:
        shift = z / np.sqrt(worth)
        return any_of_n(n, special.ndtr(shift - reach) + special.ndtr(-shift - reach)) * np.exp(standard.logpdf(z))

    return np.minimum(2 * integrate(at_mean, [0, 4, 8, 16, 38], shape_of(reach, n)), 1)
