"""Claims about times to failure at a constant rate.

With k failures in all, the final analysis turns at one total time. A unit that is still running counts as new.
"""

import math
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.polynomial import legendre
from scipy import special

from predecide.analyses.trials.claim import Claim
from predecide.analyses.trials.gauss import NODES, gauss_rule
from predecide.analyses.trials.outlook import STUDIES, Outlook, one_by_one, share_of
from predecide.core.arrays import Array, Pair, Real, floats
from predecide.data.summaries.summary import Events
from predecide.distributions.contrasts.kinds import ratio_of
from predecide.distributions.families.continuous import BetaPrime, Gamma
from predecide.distributions.families.discrete import Binomial
from predecide.distributions.law import Law
from predecide.models.families.exponential import ExponentialPopulation
from predecide.numerics.special import log_rising

MOST_EXACT_WORK = 4 * 10**6  # units squared times panels; past this a follow-up limit is simulated
NEVER_BINDS = 1e-12


@dataclass(frozen=True, eq=False)
class Lifetimes:
    """An arm as it stands, and the units that are yet to fail."""

    posterior: ExponentialPopulation
    summary: Events
    future: Array

    @property
    def rate(self) -> Gamma:
        assert isinstance(self.posterior.rate, Gamma)
        return self.posterior.rate

    def judged(self, claim: Claim) -> Pair:
        """The failures and the time that the final analysis has so far. A test sees the data alone."""
        return (
            (self.summary.events, self.summary.exposure) if claim.standard.tested else (self.rate.alpha, self.rate.rate)
        )

    def time_ahead(self) -> Law:
        """The total time until all have failed. Where none is left it stands for one, to be discarded."""
        return self.posterior.total(np.maximum(self.future, 1))

    def tails_ahead(self, time: Array) -> Pair:
        """The chances that less time than this is still to come, and that more is."""
        short, enough = self.time_ahead().tails(time)
        return np.where(self.future == 0, time >= 0, short), np.where(self.future == 0, time <= 0, enough)


def claims_long_lives(claim: Claim) -> bool:
    return claim.upward != (claim.quantity == "rate")


def turning_time(failures: Real, claim: Claim) -> Array:
    standard, long = claim.standard, claims_long_lives(claim)
    if claim.quantity == "next":
        return floats(claim.value / np.expm1(-math.log(standard.level if long else standard.doubt) / failures))
    rate = claim.value if claim.quantity == "rate" else 1 / claim.value
    return standard.quantile(Gamma(np.where(failures > 0, failures, np.nan), floats(rate)), upper=long)


def one_arm(arm: Lifetimes, claim: Claim) -> Outlook:
    failures, time = arm.judged(claim)
    chance = arm.tails_ahead(turning_time(failures + arm.future, claim) - time)[claims_long_lives(claim)]
    return Outlook(np.where(failures + arm.future == 0, 0, chance))


def two_arms(treated: Lifetimes, control: Lifetimes, claim: Claim) -> Outlook:
    longer, shorter = (treated, control) if claims_long_lives(claim) else (control, treated)
    (long_failures, long_time), (short_failures, short_time) = longer.judged(claim), shorter.judged(claim)
    failures = (
        np.where(count > 0, count, np.nan) for count in (long_failures + longer.future, short_failures + shorter.future)
    )
    ratio = claim.standard.quantile(ratio_of(*(Gamma(count, floats(1)) for count in failures)))

    def needed(short_ahead: Real) -> Array:
        return ratio * (short_time + short_ahead) - long_time

    # Up to `sure`, the time that the longer-lived arm already has is enough.
    sure, ahead = long_time / ratio - short_time, shorter.time_ahead()
    beyond = (longer.future > 0) * ahead.expect(lambda time: longer.time_ahead().sf(needed(time)), above=sure)
    chance = np.where(shorter.future == 0, longer.tails_ahead(needed(0.0))[1], ahead.cdf(sure) + beyond)
    return Outlook(np.where(np.isnan(ratio), 0, chance))


def followed_up(arm: Lifetimes, claim: Claim, limit: float, seed: int) -> Outlook:
    """Each unit is watched for at most `limit` more."""
    binds = arm.future * BetaPrime(floats(1), arm.rate.alpha, arm.rate.rate).sf(limit) >= NEVER_BINDS
    limited = one_by_one(partial(_with_limit, claim, limit, seed), arm, binds)
    return Outlook(np.where(binds, limited.chance, one_arm(arm, claim).chance), np.where(binds, limited.std_error, 0))


def _with_limit(claim: Claim, limit: float, seed: int, arm: Lifetimes) -> Outlook:
    """Time is measured in limits here, so that r failures take between 0 and r."""
    units, rate = int(arm.future), Gamma(arm.rate.alpha, arm.rate.rate / limit)

    def turning_sum(r: Array) -> Array:
        """The sum of r failure times at which the final analysis turns."""
        return turning_time(rate.alpha + r, claim) / limit - rate.rate - (units - r)

    panels = math.ceil(np.maximum(rate.alpha, 1) / (2 * rate.rate))
    if units**2 * panels > MOST_EXACT_WORK or panels > MOST_EXACT_WORK // 100:
        r, total = _simulated_failures(units, rate, np.random.default_rng(seed))
        return share_of((total >= turning_sum(r)) == claims_long_lives(claim))
    short, enough = _either_side(turning_sum(floats(np.arange(units + 1))), rate, panels)
    return Outlook(floats((enough if claims_long_lives(claim) else short) / (short + enough)))


def _either_side(turns: Array, rate: Gamma, panels: int) -> tuple[float, float]:
    """The chances that the sum of the failure times falls short of the turn for their number, and that it does not.

    The density of a sum of r uniforms comes from that of r − 1, in logs. Its alternating sum would lose every digit.
    """
    nodes, weights, antiderivative = gauss_rule()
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
