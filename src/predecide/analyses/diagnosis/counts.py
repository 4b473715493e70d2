"""Laws of the counts that a screening programme will see."""

import numpy as np
from scipy import special

from predecide.analyses.diagnosis.population import LatentClassPrior
from predecide.analyses.diagnosis.unverified import Unverified
from predecide.core.arrays import Array, floats
from predecide.core.errors import InputError
from predecide.distributions.families.atoms import Known
from predecide.distributions.families.discrete import Binomial
from predecide.distributions.families.listed import Listed
from predecide.distributions.law import Law
from predecide.distributions.numerical.averaged_counts import FiniteCountMixture
from predecide.numerics.threads import blocks

MOST_PAIRS = 2 * 10**8
BATCH = 2**17


def _tally(masses: Array) -> Law:
    return Listed(masses / masses.sum(), floats(len(masses) - 1)) if len(masses) > 1 else Known(floats(0))


def positives_among(population: LatentClassPrior, size: int) -> Law:
    """The positives in a sample: for each number of cases, the true ones plus the false ones."""
    counts = np.arange(size + 1.0)
    status, cases, controls = ([split.log_weight(result, counts) for result in (0, 1)] for split in population)

    def masses(weights: list[Array], trials: int) -> Array:
        found = special.softmax(weights[0][: trials + 1] + weights[1][trials::-1])
        return np.where(found > 1e-100, found, 0)  # products of smaller ones would be subnormal, and slow

    total, chances = np.zeros(size + 1), masses(status, size)
    for ill in np.flatnonzero(chances).tolist():
        total += chances[ill] * np.convolve(masses(cases, ill), masses(controls, size - ill))
    return _tally(total)


def cases_among_positives(summary: Unverified, positives: int, screened: int) -> Law:
    """Pool the new sample with the old; the new positives are then a random choice from all the positives."""
    earlier = int(summary.totals[0])
    pooled = Unverified(summary.prior, summary.totals + floats([positives, screened - positives]), every_first=True)
    cases, chances = pooled.by_row()
    total = np.zeros(positives + 1)
    if not earlier:
        total[cases] = chances
        return _tally(total)
    if len(cases) * (positives + 1) > MOST_PAIRS:
        raise InputError(f"{positives:,} positives are too many to take with screened=. Leave screened out.")
    # Padding gives no weight to a number of earlier cases that is impossible.
    ways_new, ways_old = _log_ways(positives), np.pad(_log_ways(earlier), positives, constant_values=-np.inf)
    for block in blocks(len(cases), max(1, BATCH // len(total))):
        logs = ways_new + ways_old[cases[block, None] + positives - np.arange(len(total))]
        total += chances[block] @ special.softmax(logs, axis=1)
    return _tally(total)


def _log_ways(size: int) -> Array:
    """The log binomial coefficients, less a constant."""
    factorials = special.gammaln(np.arange(1.0, size + 2))
    return floats(-factorials - factorials[::-1])


def successes_over_draws(trials: int, chances: Array) -> Law:
    """Binomials mixed over draws. Draws that differ by a small part of the binomial spread are merged."""
    step = min(0.05 / np.sqrt(max(trials, 1)), 0.002)
    _, bins, counts = np.unique(np.round(np.arcsin(np.sqrt(chances)) / step), return_inverse=True, return_counts=True)
    means = np.minimum(np.bincount(bins, chances) / counts, 1)
    return FiniteCountMixture.of(Binomial(floats(trials), means, 1 - means), counts / counts.sum(), most=floats(trials))
