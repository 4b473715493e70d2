"""The posterior of two tests after unverified samples in which not everyone had both.

If each test had its own sample, the larger is taken exactly, as for one test. Independent draws from that posterior
are then weighted by the likelihood of the other sample.
"""

from collections.abc import Sequence

import numpy as np
from scipy import special

from predecide.analyses.diagnosis.population import LatentClassPrior, Rates, Split
from predecide.analyses.diagnosis.rules import FIRST, SECOND, as_one_test
from predecide.analyses.diagnosis.unverified import Unverified
from predecide.core.arrays import Array, Index, floats
from predecide.core.errors import InputError

MOST_BATCHES = 10
ENOUGH = 0.5  # of the draws in one batch, as an effective number
LEAST_EFFECTIVE = 50


def after_separate_samples(
    prior: LatentClassPrior, samples: Sequence[tuple[int, int]], draws: int, rng: np.random.Generator
) -> tuple[Rates, float, float]:
    """The posterior means, the standard error of the prevalence, and the effective number of draws (0 if exact)."""
    tests = [
        (calls, floats([found, size - found])) for calls, (found, size) in zip((FIRST, SECOND), samples, strict=True)
    ]
    (calls, totals), (other_calls, other_totals) = sorted(tests, key=lambda test: -test[1].sum())
    result = (1 - calls).astype(np.intp)  # of the first-taken test, in each joint result
    if not other_totals.any():
        return after_partial_results(prior, result, totals), 0.0, 0.0
    summary = _coarsened(prior, result, totals)

    def batch() -> Rates:
        """One test's results say nothing of how the other's divide them, so those shares keep their prior."""
        drawn, nothing = summary.draws(rng, draws), np.zeros((4, draws))
        tables = [
            margin[result] * _within(split.draws(rng, nothing), result)
            for margin, split in zip(drawn[1:3], prior[1:], strict=True)
        ]
        return Rates.independent(drawn.status, *tables)

    logs, prevalences, sums = [], [], []
    for _ in range(MOST_BATCHES):
        drawn = batch()
        logs.append(special.xlogy(other_totals[:, None], as_one_test(drawn, other_calls).results()).sum(axis=0))
        prevalences.append(drawn.status[0])
        sums.append([np.nan_to_num(part @ special.softmax(logs[-1])) for part in drawn])
        weights = special.softmax(logs)
        effective = float(np.nan_to_num(1 / np.sum(weights**2)))
        if effective >= max(ENOUGH * draws, LEAST_EFFECTIVE):
            break
    if effective < LEAST_EFFECTIVE:
        raise InputError(
            f"The two unverified samples conflict, given the tables: the draws are worth only {effective:.0f} "
            "independent ones. Check that both samples come from one population, or raise draws."
        )
    means = Rates(*(weights.sum(axis=1) @ floats(parts) for parts in zip(*sums, strict=True)))
    return means, float(np.linalg.norm(weights * (floats(prevalences) - means.status[0]))), effective


def after_partial_results(prior: LatentClassPrior, result: Index, totals: Array) -> Rates:
    """The exact posterior means if a sample showed only `totals` of some coarser results, `result` for each joint one.

    By Dirichlet aggregation, how the joint results divide a coarser one keeps its prior.
    """
    means, within = _coarsened(prior, result, totals).means(), [_within(split.values, result) for split in prior[1:]]
    return Rates(means.status, *(part[result] * shares for part, shares in zip(means[1:], within * 2, strict=True)))


def _coarsened(prior: LatentClassPrior, result: Index, totals: Array) -> Unverified:
    margins = (Split(floats(np.bincount(result, split.values)), split.known) for split in prior[1:])
    return Unverified(LatentClassPrior(prior.status, *margins), totals)


def _within(values: Array, result: Index) -> Array:
    """Each joint result's share of those with the same coarser result."""
    return floats(np.nan_to_num(values / np.stack([values[result == each].sum(axis=0) for each in result])))
