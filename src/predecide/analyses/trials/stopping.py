"""Where a one-arm study stops.

Whichever way the claim points, a rule is two numbers at each look: stop at `low` or less, and at `high` or more.
They are infinite where no result stops.
"""

from dataclasses import replace

import numpy as np

from predecide.analyses.trials import normal
from predecide.analyses.trials.claim import ROUNDING, Claim
from predecide.analyses.trials.counts import Counts, turning_total
from predecide.analyses.trials.families import CountPopulation
from predecide.core.arrays import Array, Mask, Pair, floats
from predecide.core.errors import InputError
from predecide.core.progress import tracked
from predecide.data.summaries.summary import Moments
from predecide.decisions.loss import Loss, lean
from predecide.decisions.stakes import TIE
from predecide.distributions.families.continuous import Beta, Normal
from predecide.distributions.law import Cut
from predecide.models.families.normal_population import NormalPopulation
from predecide.models.model import Model
from predecide.numerics.roots import first_whole

MOST_INDUCTION = 30_000  # trials; the work grows with their square
BEYOND_DOUBT = 1e-30
SIDES = np.array([[False], [True]])  # the low boundary and the high one, worked out together


def slim_chances(claim: Claim, futility: float, efficacy: float) -> Array:
    """Stop low if the chance of ending high is under the first, and high if that of ending low is under the second."""
    return floats([futility, 1 - efficacy][:: claim.sign])[:, None]


def count_rule(prior: CountPopulation, looks: Array, claim: Claim, slim: Array) -> Pair:
    whole = Counts.unopened(prior, looks[-1])
    turn, so_far, to_come = turning_total(whole, claim), Counts.unopened(prior, looks[:-1]), looks[-1] - looks[:-1]
    most = so_far.final_most

    def is_past(total: Array) -> Mask:
        """Whether a total is above the low boundary, or at or above the high one."""
        possible = np.minimum(total, most)
        ends_low, ends_high = so_far.after(possible).total(to_come).tails_before(turn - possible)
        stops = np.where(SIDES, ends_low, ends_high) < slim * (1 - ROUNDING)
        return np.asarray((total > most) | (stops == SIDES) | (slim == 0))

    share = looks[:-1] / looks[-1]
    centre, width = turn * share, np.sqrt((turn + 1) * share * (1 - share) * (1 - turn / (whole.final_most + 2)))
    guess = Normal(centre, np.where(SIDES, -width, width)).ppf(np.clip(slim, 1e-300, 1))
    first_going, first_high = first_whole(is_past, np.where(slim == 0, 0, np.nan_to_num(guess)), 0, most + 1)
    low, high = np.append(first_going, turn) - 1, np.append(np.where(slim[1] == 0, np.inf, first_high), turn)
    return _attainable(low, high, Counts.unopened(prior, looks).final_most)


def _attainable(low: Array, high: Array, most: Array | float) -> Pair:
    return np.where(low < 0, -np.inf, low), np.where(high > most, np.inf, high)


def normal_rule(model: Model[Moments], looks: Array, claim: Claim, slim: Array) -> Pair:
    """In running means. The final mean is normal, about a straight line in today's."""

    def at(mean: Array) -> normal.Measurements:
        summary = Moments(looks, mean + 0 * looks, floats(0))
        posterior = model.population(summary)
        assert isinstance(posterior, NormalPopulation)
        return normal.Measurements(posterior, summary, looks[-1] - looks, looks[-1] - looks)

    turn = floats(normal.known_sd([at(floats(claim.value))], claim).critical)[-1]
    arm = at(turn)
    final = arm.final_mean(replace(claim.standard, tested=True))
    slope = looks * (1 + arm.future / arm.n) / looks[-1]
    offsets = Normal(floats(0), final.scale).ppf(slim) * np.where(SIDES, -1, 1)
    low, high = np.where(looks == looks[-1], turn, turn + (offsets + (turn - final.loc)) / slope)
    return low, high


def optimal_rule(prior: CountPopulation, looks: Array, threshold: float, loss: Loss, cost: float) -> tuple[Pair, float]:
    """The rule of least expected loss, sampling included, by backward induction; and that loss."""
    if looks[-1] > MOST_INDUCTION:
        raise InputError(
            f"With loss=, the last of the looks can be at most {MOST_INDUCTION:,}. For a larger study use the "
            "predictive rule: probability= or alpha=, with futility= and efficacy=."
        )
    assert isinstance(prior.rate, Beta)
    a, b, totals = float(prior.rate.a), float(prior.rate.b), floats(np.arange(looks[-1] + 1))
    low, high, going_on = np.empty(len(looks)), np.empty(len(looks)), floats(np.inf)
    for look in tracked(range(len(looks))[::-1], "Working backwards"):
        size, before = int(looks[look]), int(looks[look - 1]) if look else 0
        posterior = Counts.unopened(prior, size).after(totals[: size + 1]).rate
        stopping, is_above = _verdicts(Cut(posterior, floats(threshold)), loss)
        stops = stopping <= going_on * (1 + TIE)
        low[look], high[look] = _run(stops & ~is_above) - 1, size + 1 - _run((stops & is_above)[::-1])
        going_on = np.minimum(stopping, going_on)
        for n in range(size - 1, before - 1, -1):
            going_on = cost + going_on[:-1] + (a + totals[: n + 1]) / (a + b + n) * np.diff(going_on)
    return _attainable(low, high, looks), float(going_on[0])


def _verdicts(cut: Cut, loss: Loss) -> tuple[Array, Mask]:
    """What stopping costs, and whether it finds for "above". Most totals leave no doubt, and so cost nothing."""
    cost, is_above = np.zeros(cut.law.shape), cut.tails[1] > cut.tails[0]
    if np.any(doubtful := np.minimum(*cut.tails) > BEYOND_DOUBT):
        above, below = loss.sides(Cut(cut.law.entries(doubtful), cut.at))
        cost[doubtful], is_above[doubtful] = np.minimum(above, below), lean(above, below) > TIE / 2
    return cost, is_above


def _run(holds: Mask) -> int:
    """How many entries hold before the first that does not."""
    return int(np.argmin(np.append(holds, False)))
