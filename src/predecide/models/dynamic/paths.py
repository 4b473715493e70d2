"""Questions about several periods together, answered from fixed draws of whole futures.

Each period keeps its own law. A normal copula, with the correlations that the filter gives, ties the periods together.
"""

from collections.abc import Iterator

import numpy as np
from scipy import special

from predecide.core import checks
from predecide.core.arrays import Array, Index, Pair, floats, shape_of
from predecide.core.errors import InputError
from predecide.core.progress import tracked
from predecide.distributions.families.listed import Listed
from predecide.distributions.floored import Floored
from predecide.distributions.fractions.requirements import KOfM
from predecide.distributions.law import Law
from predecide.distributions.numerical.quantile_table import Knots, QuantileTable, weighted_quantiles
from predecide.inference.family import LINKS
from predecide.models.dynamic.laws import SeriesLaws
from predecide.models.dynamic.noise import Snapshot
from predecide.models.dynamic.posterior import Posterior
from predecide.numerics.special import normal_score
from predecide.numerics.threads import blocks

DRAWS = 2**13
MOST_PERIODS = 400
CELLS = 2**21  # numbers drawn at a time
SCORES = np.linspace(-4.5, 4.5, 19)  # between which a period's quantiles are interpolated


def _correlations(posterior: Posterior, known: Snapshot, length: int) -> Array:
    """Series × periods × periods. Each scale has its own, which take in how the nodes disagree."""
    steps, weights = np.arange(1, length + 1), posterior.weights(known)
    means, factor = posterior.noise.forecasts(known, steps)
    shares = weights.sum(axis=-1, keepdims=True)
    own, sd = weights / np.maximum(shares, 1e-300), np.broadcast_to(np.sqrt(factor), means.shape)
    gaps = means - np.sum(own * means, axis=-1, keepdims=True)
    found = np.empty((*shares.shape[:2], length, length))
    for lag in range(length):
        early = np.arange(length - lag)
        within = sd[early] * sd[lag:] * known.covariances(early + 1, lag)
        covariance = np.sum(own * (within + gaps[early] * gaps[lag:]), axis=-1)
        found[..., early, early + lag] = found[..., early + lag, early] = np.moveaxis(covariance, 0, -1)
    sd = np.sqrt(np.diagonal(found, axis1=-2, axis2=-1))
    return floats(np.nansum(shares[..., None] * found / (sd[..., None] * sd[..., None, :]), axis=1))


def _scores(population: SeriesLaws, series: Index, length: int) -> Array:
    """Entries × periods × draws of the normal scores of the next values."""
    distinct, entry = np.unique(series, return_inverse=True)
    correlations = np.empty((len(distinct), length, length))
    for posterior in population.posteriors:
        own = np.flatnonzero(posterior.members[distinct])
        for places, known in posterior.latest(distinct[own]):
            correlations[own[places]] = _correlations(posterior, known, length)
    half = checks.generator(None).standard_normal((length, DRAWS // 2))
    roots = np.linalg.cholesky(correlations + 1e-9 * np.eye(length))
    return floats(roots[entry] @ np.hstack([half, -half]))


def _futures(
    population: SeriesLaws, k_of_m: tuple[Array, ...], *others: Array
) -> Iterator[tuple[Index, list[int], Law, Array]]:
    """For blocks of entries with one k of m: their flat places, its numbers, their periods' laws, and their scores.

    The first number times the last is how many periods it covers.
    """
    shape = shape_of(population.places, *k_of_m, *others)
    series = np.broadcast_to(population.places, shape).ravel()
    plans, kind = np.unique([np.broadcast_to(each, shape).ravel() for each in k_of_m], axis=1, return_inverse=True)
    if np.max(lengths := plans[0] * plans[-1]) > MOST_PERIODS:
        raise InputError(f"That takes {lengths.max():,.0f} periods together, and the limit is {MOST_PERIODS}.")
    jobs = []
    for number, length in enumerate(lengths.astype(int)):
        alike = np.flatnonzero((kind.ravel() == number) & ~np.isnan(series))
        jobs += [(alike[block], number, length) for block in blocks(len(alike), max(1, CELLS // (DRAWS * length)))]
    for places, number, length in tracked([job for job in jobs if len(job[0])], "Drawing futures"):
        law = population.law(series[places], np.arange(1.0, length + 1)[:, None])
        yield (
            places,
            plans[:, number].astype(int).tolist(),
            law,
            _scores(population, series[places].astype(np.intp), length),
        )


def _values(law: Law, scores: Array) -> Array:
    """For counts, values whose whole parts they are."""
    tails = (special.ndtr(sign * SCORES[:, None, None]) for sign in (1, -1))
    if isinstance(law, Floored):
        knots = law.base.quantile(*tails)
    else:
        knots = law.sloped_quantile(*tails) + (1 - 1e-9) if law.whole else law.quantile(*tails)
    place = np.interp(scores, SCORES, np.arange(len(SCORES)))
    cell = np.minimum(place.astype(np.intp), len(SCORES) - 2)
    low, high = (np.take_along_axis(knots.T, cell + step, axis=-1) for step in (0, 1))
    return floats(low + (high - low) * (place - cell))


def _deciding(figures: Array, k_of_m: list[int]) -> Array:
    """For each draw, the least limit that holds k of m of the figures on every occasion."""
    m, k, occasions = k_of_m
    by_occasion = figures.reshape(len(figures), occasions, m, DRAWS)
    return floats(np.partition(by_occasion, k - 1, axis=2)[:, :, k - 1].max(axis=1))


def count_between(population: SeriesLaws, m: Array, above: Array | None, below: Array | None) -> Law:
    limits = floats(-np.inf if above is None else above), floats(np.inf if below is None else below)
    shape = shape_of(population.places, m, *limits)
    masses = np.full((min(int(m.max()), MOST_PERIODS) + 1, int(np.prod(shape))), np.nan)
    low, high = (np.broadcast_to(limit, shape).ravel() for limit in limits)
    for places, _, law, scores in _futures(population, (m, floats(1)), *limits):
        start, stop = (
            normal_score(*tails).T[..., None] for tails in (law.tails(low[places]), law.tails_before(high[places]))
        )
        counts = np.sum((scores > start) & (scores < stop), axis=1) * len(places) + np.arange(len(places))[:, None]
        masses[:, places] = np.bincount(counts.ravel(), minlength=len(masses) * len(places)).reshape(len(masses), -1)
    return Listed(masses.reshape(-1, *shape) / DRAWS, m)


def order_statistic(population: SeriesLaws, k_of_m: KOfM) -> Law:
    numbers = k_of_m.m, k_of_m.k, k_of_m.occasions
    entries = np.full(shape_of(population.places, *numbers), np.nan)
    tables: list[Array] = []
    for places, own, law, scores in _futures(population, numbers):
        found = _deciding(_values(law, scores), own)
        entries.flat[places] = sum(map(len, tables)) + np.arange(len(places))
        tables.append(weighted_quantiles(found, np.ones(found.shape)))
    table = QuantileTable(entries, floats(np.inf), Knots(np.concatenate(tables), *LINKS["identity"]))
    return Floored(table) if population.are_counts else table


def joint_limits(population: SeriesLaws, k_of_m: KOfM, level: Array, side: str) -> Pair:
    """Two limits leave equal shares of all the periods' values outside."""
    numbers = k_of_m.m, k_of_m.k, k_of_m.occasions
    shape = shape_of(population.places, *numbers, level)
    limits, levels = np.full((2, *shape), np.nan).reshape(2, -1), np.broadcast_to(level, shape).ravel()
    if levels.max() > 1 - 8 / DRAWS:
        raise InputError("Limits for several periods of a series rest on draws, so level can be at most 0.999.")
    for places, own, law, scores in _futures(population, numbers, level):
        values = _values(law, scores).reshape(len(places), -1)
        order, ranks, rows = np.argsort(values), np.empty(values.shape), np.arange(len(places))
        np.put_along_axis(ranks, order, np.arange(values.shape[1]), axis=1)
        from_top = values.shape[1] - 1 - ranks
        needed = np.sort(_deciding({"upper": ranks, "lower": from_top}.get(side, np.maximum(ranks, from_top)), own))
        reach = needed[rows, np.ceil(levels[places] * DRAWS).astype(np.intp) - 1].astype(np.intp)
        ends = (np.broadcast_to(end, law.shape)[0] for end in law.support())
        for end, (name, rank, open_end) in enumerate(zip(("upper", "lower"), (-1 - reach, reach), ends, strict=True)):
            limits[end, places] = open_end if side == name else values[rows, order[rows, rank]]
    low, high = (np.floor(limits) if population.are_counts else limits).reshape(2, *shape)
    return floats(low), floats(high)
