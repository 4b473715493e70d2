"""How far the true means of groups differ: the estimators behind `estimate_prior` (Geisser, section 3.9).

Each works in the spread 1/k of a prior worth k observations, so that "no spread" is the ordinary end of a search.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import special

from predecide.core.arrays import Array, Pair, floats
from predecide.core.errors import InputError
from predecide.data.summaries.summary import Events, Moments
from predecide.distributions.families import discrete
from predecide.numerics.digamma import rising_shortfall
from predecide.numerics.peaks import highest_peak, nodes_from_zero
from predecide.numerics.roots import newton
from predecide.numerics.special import deviance

WIDEST = 1e6  # the spread of a prior on a rate that is worth next to nothing
NARROWEST = 1e-9  # as a share of the least spread that matters; it stands in for 0 where a law needs a prior


class Found(NamedTuple):
    """A prior's mean, the spread 1/k, and for normal data the variance within groups."""

    mean: float
    spread: float
    variance: float = np.nan


class Profile(NamedTuple):
    """A criterion at one spread, with the prior's mean at its best there. Its height is needed only between peaks."""

    mean: Array
    slope: Array
    height: Callable[[], Array]
    variance: float = np.nan


def _best(profile: Callable[[Array], Profile], nodes: Array) -> Found:
    """Where a criterion is greatest. The nodes run from 0 to a spread beyond any peak."""
    # The search passes arrays of one entry, which the criteria take as one number.
    spread = highest_peak(lambda at: profile(at).height(), lambda at: profile(at.reshape(())).slope, nodes)
    mean, _, _, variance = profile(spread)
    return Found(float(mean), np.inf if spread == nodes[-1] else float(spread), variance)


def _average(means: Array, weights: Array) -> Array:
    """Exact if the means are equal."""
    return floats(means[0] + np.average(means - means[0], weights=weights))


def _nodes_for_means(groups: Moments, variance: float | None, guess: float | None = None) -> Array:
    size, span = groups.n.sum(), np.ptp(groups.mean if guess is None else np.append(groups.mean, guess))
    variance = variance or groups.scatter.sum() / size
    return nodes_from_zero(1 / groups.n.max(), 1 + (4 * size**2 * span**2 / variance if variance else 1e12))


def by_normal_likelihood(groups: Moments, known_variance: float | None) -> Found:
    """That of one-way random effects."""
    n = groups.n

    def profile(spread: Array) -> Profile:
        weights = n / (1 + n * spread)
        gaps = groups.mean - (mean := _average(groups.mean, weights))
        scatter = groups.scatter.sum() + weights @ gaps**2
        variance = known_variance or float(scatter / n.sum())
        slope = weights**2 @ gaps**2 / variance - weights.sum()
        height = -scatter / variance - n.sum() * np.log(variance) - np.log1p(n * spread).sum()
        return Profile(mean, slope, lambda: height, variance)

    return _best(profile, _nodes_for_means(groups, known_variance))


def by_reuse(groups: Moments, guess: float | None) -> Found:
    """The least squared error of predicting each value from the rest of its group and the prior."""
    n, scatter = groups.n, groups.scatter

    def profile(spread: Array) -> Profile:
        pulls = 1 / (1 + (n - 1) * spread)  # the weight on the prior's mean when one value is left out
        mean = _average(groups.mean, n * pulls**2) if guess is None else floats(guess)
        gaps, stretch = groups.mean - mean, 1 + spread * pulls
        slope = pulls**2 @ (n * (n - 1) * pulls * gaps**2 - scatter * stretch)
        return Profile(mean, slope, lambda: -scatter @ stretch**2 - n @ (pulls * gaps) ** 2)

    return _best(profile, _nodes_for_means(groups, None, guess))


def _distinct(groups: Events) -> tuple[Array, Array, Array, Array]:
    """The distinct pairs of events and exposure, how often each occurs, and the rate of all together."""
    pairs, repeats = np.unique(groups.events + 1j * groups.exposure, return_counts=True)
    return pairs.real.copy(), pairs.imag.copy(), floats(repeats), floats(groups.events.sum() / groups.exposure.sum())


def by_gamma_likelihood(groups: Events) -> Found:
    """Events at rates that are gamma with shape 1 / spread. Counts and failure times have this same likelihood."""
    events, exposure, repeats, pooled = _distinct(groups)
    finest = float(1 / max(events.max(), pooled * exposure.max()))  # the least spread that matters to any group

    def profile(spread: Array) -> Profile:
        def surplus(rate: Array) -> Pair:
            damping = 1 / (1 + rate * exposure * spread)
            rise = exposure * (1 + events * spread) * damping**2
            return floats(repeats @ ((rate * exposure - events) * damping)), floats(repeats @ rise)

        mean = newton(surplus, pooled, 0, np.max(events / exposure), within=1e-13 * pooled)
        expected, shape = mean * exposure, 1 / np.maximum(spread, NARROWEST * finest)
        if spread == 0:
            slopes = ((events - expected) ** 2 - events) / 2
        else:
            drift = (expected - events) * expected / (shape + expected) - deviance(shape, shape + expected)
            slopes = shape * (rising_shortfall(shape, events) + drift)
        law = discrete.NegativeBinomial(shape, expected / shape)
        return Profile(mean, repeats @ slopes, lambda: repeats @ law.log_mass(events))

    return _best(profile, nodes_from_zero(finest, WIDEST))


def by_beta_likelihood(groups: Events) -> Found:
    """Successes at rates that are beta, worth 1 / spread trials."""
    events, trials, repeats, pooled = _distinct(groups)
    # The score takes successes, failures and trials apart, and each has fewer distinct values than the pairs have.
    columns = groups.events, groups.exposure - groups.events, groups.exposure
    tallies = [np.unique(column, return_counts=True) for column in columns]

    def profile(spread: Array) -> Profile:
        def surplus(rate: Array) -> Pair:
            sides = list(zip((rate / spread, (1 - rate) / spread), tallies[:2], strict=True))
            hits, misses = (times @ (y - rising_shortfall(a, y)) / a for a, (y, times) in sides)
            bend = sum(times @ (special.zeta(2, a) - special.zeta(2, a + y)) for a, (y, times) in sides)
            return floats(misses - hits), floats(bend / spread)

        mean = newton(surplus, pooled, 0, 1, within=1e-13 * min(pooled, 1 - pooled)) if spread else pooled
        hits, misses, both = (
            times @ (rising_shortfall(share / spread, y) / spread if spread else y * (y - 1) / (2 * share))
            for share, (y, times) in zip((mean, 1 - mean, floats(1)), tallies, strict=True)
        )
        worth = 1 / np.maximum(spread, NARROWEST / trials.max())
        law = discrete.BetaBinomial(trials, mean * worth, (1 - mean) * worth)
        return Profile(mean, hits + misses - both, lambda: repeats @ law.log_mass(events))

    return _best(profile, nodes_from_zero(1 / trials.max(), WIDEST))


def by_moments(n: Array, means: Array, within: float, growth: float) -> Found:
    """Match the scatter of the means to its expectation, when single values have variance `within` + `growth`·τ²."""
    mean, df = float(np.average(means, weights=n)), len(n) - 1
    between = (n @ (means - mean) ** 2 - df * within) / (n.sum() - n @ n / n.sum() + df * growth)
    if between <= 0:
        return Found(mean, 0.0)
    variance = within + growth * between
    return Found(mean, float(between / variance) if variance > 0 else np.inf)


def from_one_exponential_sample(summary: Moments) -> Found:
    """Geisser's estimate from how far the sd of the times exceeds their mean."""
    n, mean, scatter = (float(figure.sum()) for figure in (summary.n, summary.mean, summary.scatter))
    if n < 2:
        raise InputError('method="moments" needs at least two values.')
    excess = 1 - n * mean**2 / scatter if scatter else 0
    # The shape 2/excess grows without bound as the excess falls to 0, so with none the rate is taken as known.
    return Found(mean, excess / (2 - excess) if excess > 0 else 0.0)
