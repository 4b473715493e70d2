"""How far the predictive moves without each of some samples of rows, family by family (Geisser 6.3 to 6.6)."""

from abc import ABC, abstractmethod
from functools import cached_property
from typing import Any

import numpy as np
from numpy.polynomial import laguerre

from predecide.analyses.checking import deletion
from predecide.analyses.checking.cases import Picks
from predecide.analyses.checking.curvature import Sensitivity
from predecide.analyses.checking.deletion import Deletion
from predecide.analyses.checking.left_out.base import FRAGILE
from predecide.analyses.checking.left_out.conjugate import EventsLeftOut, NormalLeftOut
from predecide.analyses.checking.left_out.linear import LinearLeftOut
from predecide.core.arrays import Array, Mask, floats
from predecide.core.errors import InputError
from predecide.core.progress import tracked
from predecide.data.summaries.summary import Events
from predecide.distributions import divergences
from predecide.distributions.families.continuous import Gamma
from predecide.models.families.exponential import ExponentialPosterior
from predecide.models.priors.evidence import distance_from
from predecide.numerics.threads import blocks
from predecide.numerics.triangular import squared_lengths

BLOCK = 2048  # laws compared at a time
CELLS = 2**22
GENTLE = 0.2  # the share of the time on test up to which a fixed rule is exact


class Pull(ABC):
    joint = 1  # how many values are predicted together

    @abstractmethod
    def divergence(self, removed: Picks, measure: str) -> Array:
        """For samples of equal size, each listed in one piece. It is nan if the rest cannot do without one."""

    def sensitivity(self) -> Sensitivity | None:
        """What the curvature in the rows' weights rests on, if the family has one."""
        return None


class StudentPull(Pull):
    @abstractmethod
    def deletion(self, removed: Picks) -> Deletion:
        """With a gain that is not finite for the samples that the rest cannot do without."""

    def divergence(self, removed: Picks, measure: str) -> Array:
        if measure == "hellinger" and self.joint > 1 and len(removed.rows) > removed.size:
            raise InputError('For a set of several rows, measure="hellinger" needs at= with one row. Or use "kl".')
        moved, found = self.deletion(removed), np.full(removed.size, np.nan)
        if measure == "kl_normal" and moved.left <= 2:
            raise InputError('measure="kl_normal" needs 3 or more residual degrees of freedom left over. Use "kl".')
        if moved.left > 0 and (sound := np.isfinite(moved.gain)).any():
            compute = {"kl": deletion.exact_kl, "hellinger": deletion.hellinger, "kl_normal": deletion.normal_kl}
            found[sound] = compute[measure](moved.take(sound))
        return found


class NormalPull(StudentPull):
    def __init__(self, rows: NormalLeftOut) -> None:
        self.rows, self.full = rows, rows.model.posterior(rows.fit.seen)

    def deletion(self, removed: Picks) -> Deletion:
        rows, full, size = self.rows, self.full, len(removed.rows) // removed.size
        others, taken = rows.without(removed), rows.summary(removed)
        rest = rows.model.posterior(others)
        unit = floats(1) if rest.df is None else rest.df
        shift = ((taken.mean - rest.mean) * size / full.n / rest.scale) ** 2 / (1 + 1 / full.n) / unit
        gain = np.where(rows.improper(others), np.nan, distance_from(rest, taken) / unit)
        widening = size / (rest.n * (full.n + 1))
        return Deletion(widening[:, None], shift[:, None], gain, size, None if full.df is None else float(full.df), 1)

    def sensitivity(self) -> Sensitivity | None:
        full, cases = self.full, self.rows.cases
        if full.df is None:
            return None
        residuals = (self.rows.scaled - full.mean) / (full.scale * np.sqrt(full.df))
        basis = np.full((len(cases), 1), 1 / np.sqrt(full.n * (full.n + 1)))
        return Sensitivity(residuals, basis, cases.copies, float(full.df), 1)


class RegressionPull(StudentPull):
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


class EventsPull(Pull):
    """On the next time, the count in one unit of exposure, or the next trial."""

    def __init__(self, rows: EventsLeftOut) -> None:
        self.rows, self.full = rows, rows.model.posterior(rows.fit.seen)

    def divergence(self, removed: Picks, measure: str) -> Array:
        if measure == "kl_normal":
            raise InputError('measure="kl_normal" is for normal models. Use "kl" or "hellinger".')
        others, found = self.rows.without(removed), np.full(removed.size, np.nan)
        pending = ~np.broadcast_to(self.rows.improper(others), removed.size)
        if isinstance(self.full, ExponentialPosterior) and isinstance(self.full.rate, Gamma):
            taken, rate = self.rows.summary(removed), self.full.rate
            gentle: Mask = (taken.exposure < GENTLE * rate.rate) & (rate.alpha >= 1 + 2 * taken.events)
            found[gentle] = _between_lomax(rate, taken.take(np.flatnonzero(gentle)), measure)
            pending &= ~gentle
        if pending.any():
            found[pending] = self._in_general(others.take(np.flatnonzero(pending)), measure)
        return found

    def _in_general(self, others: Events, measure: str) -> Array:
        _, first, alike = np.unique(others.events + 1j * others.exposure, return_index=True, return_inverse=True)
        compute = divergences.kullback_leibler if measure == "kl" else divergences.hellinger
        parts = [
            compute(self.rows.model.posterior(others.take(first[block])).predictive(), self.full.predictive())
            for block in tracked(blocks(len(first), BLOCK), "Measuring influence")
        ]
        return floats(np.concatenate(parts)[alike])


def _between_lomax(rate: Gamma, taken: Events, measure: str) -> Array:
    """By Gauss-Laguerre in the cumulative hazard without the sample, in which the log ratio is nearly a line."""
    left, share, total = rate.alpha - taken.events, taken.exposure / rate.rate, floats(0)
    start = np.log1p(-taken.events / rate.alpha) - np.log1p(-share)
    for hazard, weight in zip(*laguerre.laggauss(32), strict=True):
        log_ratio = start + taken.events * hazard / left + (rate.alpha + 1) * np.log1p(share * np.expm1(-hazard / left))
        total = total + weight * (log_ratio if measure == "kl" else -np.expm1(-log_ratio / 2))
    return floats(np.maximum(total, 0) ** (1 if measure == "kl" else 0.5))
