"""Claims about times to failure at a constant rate.

With k failures in all, the final analysis turns at one total time. A unit that is still running counts as new.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.polynomial import legendre
from scipy import special

from predecide.analyses.comparison.contrasts import Contrast
from predecide.analyses.trials.claim import Claim, narrowed_real
from predecide.analyses.trials.families import EXPONENTIAL, parts_of
from predecide.analyses.trials.interim.study import (
    STUDIES,
    ConjugateStudy,
    Outlook,
    is_mixed,
    one_by_one,
    refuse_known_rates,
    share_of,
)
from predecide.core import checks
from predecide.core.arrays import Array, Pair, Real, Shape, floats
from predecide.data.summaries.summary import Events
from predecide.distributions.contrasts.kinds import ratio_of
from predecide.distributions.families.atoms import Known
from predecide.distributions.families.continuous import BetaPrime, Gamma
from predecide.distributions.families.discrete import Binomial
from predecide.distributions.law import Law
from predecide.inference.population import Population
from predecide.models.fit import Fit
from predecide.numerics.box import Figures, grid_extremes
from predecide.numerics.legendre import gauss_rule
from predecide.numerics.special import log_rising, mass_between

NODES = 16  # of the Gauss rule in each panel
MOST_EXACT_WORK = 4 * 10**6  # units squared times panels; past this a follow-up limit is simulated
NEVER_BINDS = 1e-12
NO_MARGIN = checks.Rule("0 for this difference (for a margin, claim a value of the ratio)", lambda x: x == 0)


@dataclass(frozen=True, eq=False)
class Lifetimes:
    """An arm as it stands, and the units that are yet to fail."""

    posterior: Any
    summary: Events
    future: Array

    @property
    def rate(self) -> Gamma:
        rate: Gamma = self.posterior.rate
        return rate

    def judged(self, claim: Claim) -> Pair:
        """The failures and the time that the final analysis has so far. A test sees the data alone."""
        return (
            (self.summary.events, self.summary.exposure) if claim.standard.tested else (self.rate.alpha, self.rate.rate)
        )

    def time_ahead(self) -> Law:
        """The total time until all have failed. Where none is left it stands for one, to be discarded."""
        law: Law = self.posterior.total(np.maximum(self.future, 1))
        return law

    def tails_ahead(self, time: Array) -> Pair:
        """The chances that less time than this is still to come, and that more is."""
        short, enough = self.time_ahead().tails(time)
        return np.where(self.future == 0, time >= 0, short), np.where(self.future == 0, time <= 0, enough)


class ExponentialStudy(ConjugateStudy):
    @classmethod
    def serves(cls, fit: Fit, *, tested: bool) -> bool:
        return tested or not is_mixed(fit)

    @classmethod
    def claimable(cls, fit: Fit, side: str) -> Mapping[str, checks.Rule]:
        if isinstance(fit, Contrast):
            return dict.fromkeys(("rate", "mean"), checks.positive if fit.is_ratio else NO_MARGIN)
        return dict.fromkeys(("rate", "mean", "next"), checks.positive)

    def ahead(self, beliefs: Sequence[Any], sizes: tuple[Array, ...]) -> Outlook:
        if any(len(parts_of(belief)) > 1 for belief in beliefs):
            return self.part_by_part(beliefs, sizes)
        arm, *control = map(Lifetimes, beliefs, self.summaries, self.going_on(sizes))
        if control:
            refuse_known_rates(beliefs)
            return two_arms(arm, control[0], self.claim)
        if isinstance(arm.posterior.rate, Known) and not self.claim.standard.tested:
            return Outlook(self.limit(arm.posterior))
        if self.follow_up is None:
            return one_arm(arm, self.claim)
        return followed_up(arm, self.claim, self.follow_up, self.seed)

    def search(self, figures: Figures[Population], shape: Shape) -> list[Pair]:
        if self.follow_up is None:
            return super().search(figures, shape)
        return grid_extremes(self.fit._populations, figures, shape, 33)

    def analysis(self) -> str:
        return "F test" if self.has_two_arms else "chi-square test"

    def units(self) -> tuple[str, str]:
        return EXPONENTIAL.units if self.follow_up is None else ("unit", "units")


def claims_long_lives(claim: Claim) -> bool:
    return claim.upward != (claim.quantity == "rate")


def turning_time(failures: Real, claim: Claim) -> Array:
    standard, long = claim.standard, claims_long_lives(claim)
    if claim.quantity == "next":
        return floats(claim.value / np.expm1(-math.log(standard.level if long else standard.doubt) / failures))
    rate = claim.value if claim.quantity == "rate" else 1 / claim.value
    return standard.quantile(Gamma(np.where(failures > 0, failures, np.nan), floats(rate)), upper=long)


def turning_times(arm: Lifetimes, failures: Array, claim: Claim) -> list[Array]:
    """The one total time at which the final analysis turns, or the two between which it shows an interval."""
    if not claim.is_interval:
        return [turning_time(failures, claim)]

    def doubt(time: Array) -> Array:
        final = replace(arm.posterior, rate=Gamma(failures, time))
        return claim.chances(final.predictive() if claim.quantity == "next" else final.parameter(claim.quantity))[1]

    longer, shorter = (
        turning_time(failures, side) for side in sorted(claim.sides, key=claims_long_lives, reverse=True)
    )
    return list(narrowed_real(doubt, claim.standard, longer, shorter))


def _won(claim: Claim, tails: list[Pair]) -> Array:
    """From the chances of less and of more time than each turn."""
    return mass_between(*tails) if claim.is_interval else tails[0][claims_long_lives(claim)]


def one_arm(arm: Lifetimes, claim: Claim) -> Outlook:
    failures, time = arm.judged(claim)
    chance = _won(claim, [arm.tails_ahead(turn - time) for turn in turning_times(arm, failures + arm.future, claim)])
    return Outlook(np.where(failures + arm.future == 0, 0, chance))


def two_arms(treated: Lifetimes, control: Lifetimes, claim: Claim) -> Outlook:
    """The final ratio of the rates is a ratio of two gamma variables, over that of the total times."""
    counts = [arm.judged(claim)[0] + arm.future for arm in (treated, control)]
    first, second = (np.where(count > 0, count, np.nan) for count in counts)
    gammas = ratio_of(Gamma(first, floats(1)), Gamma(second, floats(1)))

    def turn(side: Claim) -> Array:
        """In the treated arm's time over the control's."""
        times = side.value ** (1 if side.quantity == "mean" else -1) if side.of_ratio else 1
        return floats(times * side.standard.quantile(gammas, upper=claims_long_lives(side)))

    def doubt(times: Array) -> Array:
        rates = Gamma(first, times), Gamma(second, floats(1))
        return claim.chances(ratio_of(*rates[:: 1 if claim.quantity == "rate" else -1]))[1]

    if claim.is_interval:
        ends = narrowed_real(
            doubt, claim.standard, *map(turn, sorted(claim.sides, key=claims_long_lives, reverse=True))
        )
        chance = _outlives(treated, control, claim, ends[0]) - _outlives(treated, control, claim, ends[1])
    elif claims_long_lives(claim):
        chance = _outlives(treated, control, claim, turn(claim))
    else:
        chance = _outlives(control, treated, claim, 1 / turn(claim))
    return Outlook(np.where(np.isnan(first + second), 0, chance))


def _outlives(longer: Lifetimes, shorter: Lifetimes, claim: Claim, ratio: Array) -> Array:
    """The chance that one arm's final time is at least `ratio` times the other's."""
    long_time, short_time = longer.judged(claim)[1], shorter.judged(claim)[1]

    def needed(short_ahead: Real) -> Array:
        return ratio * (short_time + short_ahead) - long_time

    # Up to `sure`, the time that the longer-lived arm already has is enough.
    sure, ahead = long_time / ratio - short_time, shorter.time_ahead()
    beyond = (longer.future > 0) * ahead.expect(lambda time: longer.time_ahead().sf(needed(time)), above=sure)
    return np.where(shorter.future == 0, longer.tails_ahead(needed(0.0))[1], ahead.cdf(sure) + beyond)


def followed_up(arm: Lifetimes, claim: Claim, limit: float, seed: int) -> Outlook:
    """Each unit is watched for at most `limit` more."""
    binds = arm.future * BetaPrime(floats(1), arm.rate.alpha, arm.rate.rate).sf(limit) >= NEVER_BINDS
    limited = one_by_one(partial(_with_limit, claim, limit, seed), arm, binds)
    return Outlook(np.where(binds, limited.chance, one_arm(arm, claim).chance), np.where(binds, limited.std_error, 0))


def _with_limit(claim: Claim, limit: float, seed: int, arm: Lifetimes) -> Outlook:
    """Time is measured in limits here, so that r failures take between 0 and r."""
    units, rate = int(arm.future), Gamma(arm.rate.alpha, arm.rate.rate / limit)

    def turning_sums(r: Array) -> list[Array]:
        """The sums of r failure times at which the final analysis turns."""
        return [turn / limit - rate.rate - (units - r) for turn in turning_times(arm, rate.alpha + r, claim)]

    panels = math.ceil(np.maximum(rate.alpha, 1) / (2 * rate.rate))
    if units**2 * panels > MOST_EXACT_WORK or panels > MOST_EXACT_WORK // 100:
        r, total = _simulated_failures(units, rate, np.random.default_rng(seed))
        counts, inverse = np.unique(r, return_inverse=True)
        passed = [floats(total >= turn[inverse]) for turn in turning_sums(counts)]
        return share_of(_won(claim, [(1 - each, each) for each in passed]) > 0)
    sides = [floats(_either_side(turns, rate, panels)) for turns in turning_sums(floats(np.arange(units + 1)))]
    return Outlook(floats(_won(claim, [(each[0] / each.sum(), each[1] / each.sum()) for each in sides])))


def _either_side(turns: Array, rate: Gamma, panels: int) -> tuple[float, float]:
    """The chances that the sum of the failure times falls short of the turn for their number, and that it does not.

    The density of a sum of r uniforms comes from that of r − 1, in logs. Its alternating sum would lose every digit.
    """
    rule = gauss_rule(NODES)
    nodes, weights, antiderivative = rule.nodes, rule.weights, rule.antiderivative
    units, within_cell = len(turns) - 1, ((np.arange(panels)[:, None] + nodes) / panels).ravel()
    no_failure = math.exp(-rate.alpha * math.log1p(units / rate.rate))
    short, enough = (no_failure, 0.0) if turns[0] > 0 else (0.0, no_failure)
    counts = floats(np.arange(units + 1))
    ways = special.gammaln(units + 1) - special.gammaln(counts + 1) - special.gammaln(units - counts + 1)
    log_factors = ways + log_rising(rate.alpha, counts) - counts * np.log(rate.rate)
    log_uniforms, edge = np.zeros((1, within_cell.size)), np.full((1, within_cell.size), -np.inf)
    for r in range(1, units + 1):
        x = np.arange(r)[:, None] + within_cell
        if r > 1:
            rising = np.concatenate([log_uniforms, edge]) + np.log(x / (r - 1))
            log_uniforms = np.logaddexp(rising, np.concatenate([edge, log_uniforms]) + np.log((r - x) / (r - 1)))
        log_density = log_factors[r] + log_uniforms - (rate.alpha + r) * np.log1p((units - r + x) / rate.rate)
        density = np.exp(log_density).reshape(-1, NODES) / panels
        masses, turn = density @ weights, float(np.clip(turns[r], 0, r)) * panels
        cut = int(turn)
        part = 0.0
        if turn > cut:
            part = np.clip(legendre.legval(2 * (turn - cut) - 1, antiderivative @ density[cut]), 0, masses[cut])
        short, enough = short + masses[:cut].sum() + part, enough + masses[cut:].sum() - part
    return short, enough


def _simulated_failures(units: int, belief: Gamma, rng: np.random.Generator) -> Pair:
    """How many fail by time 1, and the sum of their times: a beta with the exact mean and variance of that sum."""
    rate = belief.draws(rng, (STUDIES,))
    r = Binomial(floats(units), -np.expm1(-rate), np.exp(-rate)).draws(rng, (STUDIES,))
    rate = np.maximum(rate, 1e-4)  # the times are then as good as uniform, and the moments would cancel
    mean, variance = 1 / rate - 1 / np.expm1(rate), 1 / rate**2 - 1 / (2 * np.sinh(rate / 2)) ** 2
    size = np.maximum(r, 1) * mean * (1 - mean) / variance - 1
    return r, r * rng.beta(size * mean, size * (1 - mean))
