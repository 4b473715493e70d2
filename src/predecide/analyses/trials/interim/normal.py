"""Claims about a normal mean, a difference of two, a variance or the next value."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache, partial
from typing import Any

import numpy as np
from numpy.polynomial import Chebyshev, chebyshev
from scipy import special

from predecide.analyses.comparison.contrast_models import Paired, PooledMoments
from predecide.analyses.comparison.contrasts import Contrast
from predecide.analyses.trials.arms.sums import CERTAIN, Final, Sums
from predecide.analyses.trials.claim import ROUNDING, Claim, Standard, narrowed_real
from predecide.analyses.trials.families import NORMAL, parts_of
from predecide.analyses.trials.interim.study import (
    STUDIES,
    ConjugateStudy,
    Outlook,
    arms_in,
    is_mixed,
    one_by_one,
    share_of,
)
from predecide.core import checks
from predecide.core.arrays import Array, Mask, Pair, Real, Shape, floats, picked
from predecide.core.ranged import settled
from predecide.core.ranges import Figure
from predecide.data.summaries.summary import Moments
from predecide.distributions.contrasts.kinds import difference_of
from predecide.distributions.families.continuous import Beta, BetaPrime, Gamma, Normal, StudentT
from predecide.distributions.law import Law
from predecide.inference.population import Population
from predecide.models.fit import Fit
from predecide.numerics.box import Figures, grid_extremes
from predecide.numerics.special import mass_between, normal_score

FAR = 15.0  # standard errors, past which a tail no longer counts
NEXT_TO_NONE = 1e-24  # values to come, in place of none, so that their sum still has a law
SIGNS = (1, -1)  # of the treated arm and the control


@dataclass(frozen=True, eq=False)
class Measurements:
    """One arm, or the contrast of two that share a variance, with `future` values to come.

    They tell as much about the mean as `gain` values of a single arm would.
    """

    posterior: Any  # with a mean, the n that it is worth, a scale, and its df or None
    summary: Moments
    future: Array
    gain: Array

    @property
    def n(self) -> Array:
        return floats(np.minimum(self.posterior.n, CERTAIN))

    def judged(self, standard: Standard) -> Any:
        """What the final analysis knows so far. A test sees the data alone."""
        known, summary = self.posterior, self.summary
        if not standard.tested:
            return replace(known, n=self.n)
        if known.df is None:
            return replace(known, mean=summary.mean, n=summary.n)
        df = summary.residual_df()
        return replace(
            known, mean=summary.mean, n=summary.n, scale=np.where(df > 0, np.sqrt(summary.scatter / df), 0), df=df
        )

    def final_mean(self, standard: Standard) -> Normal:
        """The estimate that the final analysis will use, if the sd is known."""
        now = self.judged(standard)
        size = now.n + self.gain
        centre = now.mean + self.gain / size * (self.posterior.mean - now.mean)
        return Normal(centre, now.scale * np.sqrt(self.gain + self.gain**2 / self.n) / size)


class NormalStudy(ConjugateStudy):
    @classmethod
    def serves(cls, fit: Fit, *, tested: bool) -> bool:
        return not getattr(fit, "is_ratio", False) and (tested or not is_mixed(fit) or _sds_are_known(fit))

    @classmethod
    def claimable(cls, fit: Fit, side: str) -> Mapping[str, checks.Rule]:
        offered = {"mean": checks.finite}
        if not _sds_are_known(fit) and not isinstance(fit._summary, Paired):
            offered |= {"sd": checks.positive, "variance": checks.positive}
        return offered if isinstance(fit, Contrast) else offered | {"next": checks.finite}

    @property
    def has_boundary(self) -> bool:
        return self.sd_is_known and not self.is_of_estimates and self.is_unpooled == self.has_two_arms

    @property
    def is_of_estimates(self) -> bool:
        return all(arm.model.is_estimate for arm in self.arms)

    def units(self) -> tuple[str, str]:
        return ("study like the first", "studies like the first") if self.is_of_estimates else NORMAL.units

    def size_rule(self) -> checks.Rule:
        """Half a study is half as much information."""
        return checks.non_negative if self.is_of_estimates and self.sd_is_known else checks.count

    @cached_property
    def sd_is_known(self) -> bool:
        return _sds_are_known(self.fit)

    @property
    def is_unpooled(self) -> bool:
        return isinstance(self.fit._summary, Paired)

    @property
    def is_simulated(self) -> bool:
        """For two arms with sds of their own, an interval, and a test whose prediction rests on a prior."""
        prior = getattr(self.fit.model.alternatives[0], "prior", None)
        prior_matters = prior is not None and (self.claim.quantity == "mean" or prior.n is not None)
        return not self.sd_is_known and (
            self.is_unpooled or self.claim.is_interval or (self.claim.standard.tested and prior_matters)
        )

    @property
    def summaries(self) -> list[Any]:
        """A test uses an estimate's standard error as it would the scatter of a sample."""
        return [
            PooledMoments(each.n, each.mean, each.df * each.se**2, df=each.df) if hasattr(each, "se") else each
            for each in super().summaries
        ]

    def ahead(self, beliefs: Sequence[Any], sizes: tuple[Array, ...]) -> Outlook:
        if any(len(parts_of(belief)) > 1 for belief in beliefs):
            if not self.sd_is_known:
                return self.part_by_part(beliefs, sizes)
            futures = (np.maximum(size, NEXT_TO_NONE) for size in sizes)
            return _under_mixtures(list(map(Sums, beliefs, self.summaries, futures)), self.claim)
        gains = sizes
        if self.has_two_arms and not self.is_unpooled:
            (n, m), (more, more_control) = (arm._summary.n for arm in self.arms), sizes
            gain = (more / n / (n + more) + more_control / m / (m + more_control)) / (1 / n + 1 / m)
            sizes, gains = (more + more_control,), (gain / (1 / (n + more) + 1 / (m + more_control)),)
        arms = tuple(map(Measurements, beliefs, self.summaries, sizes, gains))
        if self.sd_is_known:
            return _known_sd(arms, self.claim)
        if self.is_simulated:
            return one_by_one(partial(_simulate, self.claim, self.seed), arms)
        return (_spread if self.claim.quantity in ("sd", "variance") else _unknown_sd)(arms[0], self.claim)

    def search(self, figures: Figures[Population], shape: Shape) -> list[Pair]:
        if self.is_simulated:
            return grid_extremes(self.fit._populations, figures, shape, 9)
        return super().search(figures, shape)

    def analysis(self) -> str:
        if self.claim.quantity != "mean":
            return "chi-square test"
        return "z test" if self.sd_is_known else "Welch's t test" if self.is_unpooled else "t test"

    @property
    def settled_by(self) -> str | None:
        is_plain = self.sd_is_known and self.claim.quantity == "mean" and not self.claim.is_interval
        return "mean" if is_plain and not self.has_two_arms else None

    def needed(self, critical: Figure | None, future: float) -> list[str]:
        if critical is None:
            return []
        limit = "at least" if self.claim.upward else "at most"
        return [f"That takes a final mean, of all the values, of {limit} {self.result_text(critical)}."]


def _sds_are_known(fit: Fit) -> bool:
    return all(parts_of(arm._populations.middle())[0].df is None for arm in arms_in(fit))


def _under_mixtures(arms: Sequence[Sums], claim: Claim) -> Outlook:
    """With a known sd. The closed form of `_known_sd` gives way to a search, and with two arms to an integral too."""
    treated, *others = arms
    if others:
        return Outlook(others[0].ahead().expect(lambda more: Final.of(treated, others[0], more, claim).chance(claim)))
    final, summary = Final.of(treated, None, 0, claim), treated.summary
    critical = (summary.n * summary.mean + final.turn(claim.sides[0])) / treated.final_size
    return Outlook(final.chance(claim), critical=critical)


def _known_sd(arms: Sequence[Measurements], claim: Claim) -> Outlook:
    standard, centre, variance, final_variance = claim.standard, floats(0), floats(0), floats(0)
    for sign, arm in zip(SIGNS, arms, strict=False):
        estimate, now = arm.final_mean(standard), arm.judged(standard)
        centre, variance = centre + sign * estimate.loc, variance + estimate.scale**2
        final_variance = final_variance + now.scale**2 * (1 / (now.n + arm.gain) + (claim.quantity == "next"))
    needed = standard.score * np.sqrt(final_variance)
    if claim.is_interval:
        error, (low, high) = np.sqrt(final_variance), map(settled, claim.limits)
        ends = narrowed_real(lambda x: claim.chances(Normal(x, error))[1], standard, low + needed, high - needed)
        is_shown = (ends[0] <= centre) & (centre <= ends[1]) & (ends[0] < ends[1])
        return Outlook(
            np.where(variance > 0, mass_between(*map(Normal(centre, np.sqrt(variance)).tails, ends)), is_shown)
        )
    spare = claim.sign * (centre - claim.value) - needed
    chance = np.where(variance > 0, Normal(spare, np.sqrt(variance)).sf(0), spare >= -ROUNDING * np.abs(needed))
    return Outlook(chance, critical=_sample_mean_at(arms[0], standard, claim.value + claim.sign * needed))


def _sample_mean_at(arm: Measurements, standard: Standard, estimate: Array) -> Array:
    """The mean of all the values at which the final analysis has this estimate."""
    now, summary = arm.judged(standard), arm.summary
    pull = summary.n * (summary.mean - estimate) - now.n * (now.mean - estimate)
    return floats(estimate + pull / (summary.n + arm.gain))


def _unknown_sd(arm: Measurements, claim: Claim) -> Outlook:
    """The final analysis is the posterior's, which under the default prior is also the t test."""
    df, final_n = settled(arm.posterior.df), arm.n + arm.gain
    bar = claim.standard.quantile(_student(df + arm.future)) / np.sqrt(df + arm.future)
    bar = bar * np.sqrt(1 + final_n * (claim.quantity == "next"))
    lead = claim.sign * (arm.posterior.mean - claim.value) / arm.posterior.scale * np.sqrt(final_n / df)
    # A negative bar is cleared unless the mirrored claim clears its positive one.
    side = 1 if claim.standard.level >= 0.5 else -1
    chance = _chance_to_clear(side * lead, side * bar, np.sqrt(arm.gain / arm.n), df, np.maximum(arm.future, 1))
    chance = np.where(arm.future == 0, lead >= bar - ROUNDING * np.abs(bar), chance if side > 0 else 1 - chance)
    return Outlook(chance)


def _chance_to_clear(lead: Array, bar: Array, reach: Array, df: Array, future: Array) -> Array:
    """Given the share of the final scatter that is already in, the winning future means are an arc of a t variable."""
    t_df = df + future - 1

    def given(share: Real) -> Array:
        ahead = lead * np.sqrt(share)
        heading, half_arc = np.arctan2(reach, ahead), np.arccos(np.minimum(bar / np.hypot(ahead, reach), 1))
        angles = (np.clip(heading + side * half_arc, -np.pi / 2, np.pi / 2) for side in (-1, 1))
        ends = (np.where(np.abs(angle) == np.pi / 2, angle * np.inf, np.tan(angle)) for angle in angles)
        return mass_between(*(_student(t_df).tails(np.sqrt(t_df) * end) for end in ends))

    hopeless = np.where(bar > reach, (bar**2 - reach**2) / lead**2, 0)
    shares = Beta(df / 2, np.maximum(future - 1, 1) / 2)
    return np.where(future == 1, given(1.0), shares.expect(given, above=np.minimum(hopeless, 1)))


def _spread(arm: Measurements, claim: Claim) -> Outlook:
    """The scatter grows by the same amount with a prior as without, unless the prior is about the mean too."""
    now, df = arm.judged(claim.standard), settled(arm.posterior.df)
    needed = _turning_scatter(settled(now.df) + arm.future, claim) - _scatter(now)
    short, enough = BetaPrime(np.maximum(arm.future, 1) / 2, df / 2, _scatter(arm.posterior)).tails(needed)
    chance = np.where(arm.future == 0, claim.sign * needed <= 0, enough if claim.upward else short)
    return Outlook(np.where(np.isnan(needed), 0, chance))  # too few values for a test


def _scatter(known: Any) -> Array:
    return floats(known.df * known.scale**2)


def _turning_scatter(df: Array, claim: Claim) -> Array:
    variance = floats(claim.value) ** (2 if claim.quantity == "sd" else 1)
    return variance * claim.standard.quantile(Gamma(np.where(df > 0, df / 2, np.nan), floats(0.5)), upper=claim.upward)


def _student(df: Array) -> StudentT:
    return StudentT(df, floats(0), floats(1))


def _simulate(claim: Claim, seed: int, arms: tuple[Measurements, ...]) -> Outlook:
    finals = [_final(arm, claim.standard, (seed, place)) for place, arm in enumerate(arms)]
    if claim.is_interval and not claim.standard.tested and len(finals) == 1:
        return share_of(
            claim.met(finals[0].predictive() if claim.quantity == "next" else finals[0].parameter(claim.quantity))
        )
    if claim.quantity == "mean":
        sides = claim.sides if claim.standard.tested else [claim]
        return share_of(np.all([_mean_is_shown(finals, side) for side in sides], axis=0))
    scatter, df = _scatter(finals[0]), settled(finals[0].df)
    return share_of(np.all([side.sign * (scatter - _turning_scatter(df, side)) >= 0 for side in claim.sides], axis=0))


@lru_cache(maxsize=len(SIGNS))
def _draws(seed: tuple[int, int], df: float | None, future: float) -> Pair:
    """In units of an arm's scale: the future mean's error and the future scatter. Groups and priors share them."""
    rng = np.random.default_rng(seed)
    normal = rng.standard_normal(STUDIES)
    variance = floats(1) if df is None else df / rng.chisquare(df, STUDIES)
    return np.sqrt(variance) * normal, 2 * variance * rng.standard_gamma(max(future - 1, 0) / 2, STUDIES)


def _final(arm: Measurements, standard: Standard, seed: tuple[int, int]) -> Any:
    """What the final analysis knows in each simulated study, from draws of the sd and of the future summary."""
    belief, now = arm.posterior, arm.judged(standard)
    error, within = _draws(seed, None if belief.df is None else float(belief.df), float(arm.future))
    noise = error * (belief.scale * np.sqrt(1 / arm.n + 1 / arm.gain) if arm.gain > 0 else 0)
    gap, n = belief.mean - now.mean + noise, now.n + arm.gain
    mean = now.mean + arm.gain / n * gap
    if now.df is None:
        return replace(now, mean=mean, n=n)
    scatter, df = _scatter(now) + belief.scale**2 * within + now.n * arm.gain / n * gap**2, now.df + arm.future
    return replace(now, mean=mean, n=n, scale=np.sqrt(scatter / df), df=df)


def _mean_is_shown(finals: Sequence[Any], claim: Claim) -> Mask:
    variances = [final.scale**2 / final.n for final in finals]
    variance = floats(sum(variances))
    estimate = floats(sum(sign * final.mean for sign, final in zip(SIGNS, finals, strict=False)))
    if claim.standard.tested:
        parts = zip(variances, finals, strict=True)
        welch = 1 / floats(sum((part / variance) ** 2 / final.df for part, final in parts if final.df is not None))
        # Only the studies between the bars of the most and the fewest degrees of freedom need a p-value.
        t = claim.sign * (estimate - claim.value) / np.sqrt(variance)
        bars = claim.standard.quantile(_student(floats([welch.min(), welch.max()])))
        shown, close = t > bars.max(), np.abs(t - bars.mean()) <= np.ptp(bars) / 2 + 1e-9
        shown[close] = claim.standard.allows(_student(picked(welch, close)).sf(t[close]))
        return np.asarray(shown)

    # The posterior of the standardised gap depends only on how the variance is shared between the arms.
    angles = np.clip(np.arcsin(np.sqrt(variances[0] / variance)), 1e-5, np.pi / 2 - 1e-5)
    span = [angles.min() - 1e-6, angles.max() + 1e-6]

    def leaving(doubt: float) -> Array:
        bar = Chebyshev.interpolate(lambda angle: _behrens_fisher(finals, angle).isf(doubt), 10, span)
        return floats(bar(angles))

    leads = [side.sign * (estimate - side.value) / np.sqrt(variance) for side in claim.sides]
    shown = np.asarray(np.min(leads, axis=0) >= leaving(claim.standard.doubt))
    if claim.is_interval:  # it bears two doubts: where neither is slight they are added, from a table
        close = shown & (np.min(leads, axis=0) < leaving(claim.standard.doubt / 2))
        if close.any():
            doubts = _tabled_tail(finals, span, angles[close], np.stack(leads)[:, close])
            shown[close] = claim.standard.allows(doubts.sum(axis=0))
    return shown


def _behrens_fisher(finals: Sequence[Any], angle: Array) -> Law:
    each = zip(finals, (np.sin(angle), np.cos(angle)), strict=True)
    return difference_of(
        *(replace(final, mean=floats(0), n=floats(1), scale=scale).parameter("mean") for final, scale in each)
    )


def _tabled_tail(finals: Sequence[Any], span: list[float], angles: Array, leads: Array) -> Array:
    """Its normal score is smooth in the angle and in the asinh of the lead."""
    across, along = chebyshev.chebpts1(8), chebyshev.chebpts1(16)
    spread = np.arcsinh(np.minimum(leads, FAR))
    (angle, turn), (middle, half) = (
        ((low + high) / 2, (high - low) / 2 + 1e-6) for low, high in (span, (spread.min(), spread.max()))
    )
    scores = normal_score(
        *_behrens_fisher(finals, angle + turn * across).tails(np.sinh(middle + half * along)[:, None])
    )
    series = chebyshev.chebfit(
        across, chebyshev.chebfit(along, np.clip(scores, -37, 37), len(along) - 1).T, len(across) - 1
    )
    found = chebyshev.chebval(
        (spread - middle) / half, chebyshev.chebval((angles - angle) / turn, series), tensor=False
    )
    return floats(special.ndtr(-found))
