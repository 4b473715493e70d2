"""Rivals to the normal with other tails. Each keeps the prior 1/σ."""

from functools import partial
from typing import cast

import numpy as np
from numpy.polynomial import Chebyshev
from scipy import special

from predecide.analyses.arguments import conjugate_family
from predecide.analyses.perturbation.change import Rivals, Standard, by_differences
from predecide.core import checks
from predecide.core.arrays import Array, Mask, Pair, Real, floats
from predecide.data.sample import Sample
from predecide.data.summaries.distinct import Distinct
from predecide.data.summaries.summary import Pooling
from predecide.distributions.families import continuous
from predecide.distributions.families.power_t import PowerT
from predecide.distributions.law import Law
from predecide.distributions.mixed import Mixed
from predecide.distributions.numerical.averaged import Averaged, WeightedComponents
from predecide.distributions.numerical.one_hump import OneHump
from predecide.distributions.transformed import Shifted
from predecide.inference.grid.condensing import condensed
from predecide.inference.grid.likelihood import Likelihood, Marginals, Parameters
from predecide.inference.grid.population import GridPopulation
from predecide.models.registry import family_named
from predecide.numerics.legendre import gauss_rule
from predecide.numerics.roots import Function, root_between
from predecide.numerics.threads import blocks

BATCH = 2**18
MOST_KINKS = 150  # with more values than this near the centre, their kinks are too slight to need a panel each
PANEL = 0.25  # in asinh of the distance from the mode
DROP = 160  # the fall in the log posterior past which no centre has weight
GAUSS_NODES = 8
CHEBYSHEV_DEGREE = 20
WILD_SCALE = checks.Rule("from 0.01 to 100", lambda x: (x >= 0.01) & (x <= 100))


class _Centred:
    """The values less their mean, so that an offset costs no digits."""

    def __init__(self, standard: Standard) -> None:
        model, self.moments = standard.fit.model, standard.fit._summary
        is_suited = conjugate_family(model, self.moments) == "normal" and model.prior is None and model.sd is None
        standard.require(is_suited, "a Normal() fit with no prior, known sd or censoring")
        gaps = standard.cases.column("values", 0) - self.moments.mean
        self.summary = Distinct.of(gaps, gaps, standard.cases.copies).pooled(Pooling(len(gaps), None, 1))

    def moved_back(self, law: Law) -> Law:
        centred = cast(Shifted, law)
        return OneHump(centred.base, centred.shift + self.moments.mean)

    def over_residuals(self, term: Function, z: Array) -> Array:
        """With z added to the data: the sum of a function of each squared residual's share of their total."""
        moments = self.moments
        summary, n = condensed(self.summary, np.sqrt(moments.scatter / moments.n)), moments.n
        farthest = 1e12 * np.sqrt(moments.scatter)
        gap = np.clip(z - moments.mean, -farthest, farthest).reshape(-1, 1)
        shift, scatter = gap / (n + 1), moments.scatter + gap**2 * n / (n + 1)
        sums = [
            term((summary.low - shift[block]) ** 2 / scatter[block]) @ summary.count
            for block in blocks(z.size, 1 + BATCH // len(summary.low))
        ]
        return floats(np.concatenate(sums) + term((gap - shift) ** 2 / scatter)[:, 0]).reshape(z.shape)


def student(standard: Standard) -> Rivals:
    values = _Centred(standard)
    n, sample = values.moments.n, Sample(values.summary, None, floats(0))

    def law(df: float) -> Law:
        return values.moved_back(family_named("student-t")(df).fitted(sample).predict().laws.middle())

    # A value's own score in 1/df is (u⁴ − 2u² − 1)/4, and only the fourth power moves with the next value.
    return Rivals(law, standard.information(lambda z: n * (n + 2) / 4 * values.over_residuals(np.square, z)))


class ContaminatedLikelihood(Likelihood):
    on_logs = False
    bend = 2.0

    def __init__(self, summary: Distinct, share: float, scale: float) -> None:
        super().__init__(summary, None)
        self.shares, self.scale = (floats(1 - share), floats(share)), scale

    def law(self, spread: Array, location: Array) -> Law:
        return Mixed(tuple(continuous.Normal(location, np.exp(spread) * k) for k in (1, self.scale)), self.shares)

    def stretch(self, spread: Array) -> Array:
        return floats(np.exp(spread) * min(self.scale, 1))

    def detail(self) -> Array:
        return super().detail() * min(self.scale, 1 / self.scale)

    def log_tail(self, spread: Array, gap: Array, upper: Mask) -> Array:
        return np.log(self.law(spread, floats(0)).cdf(np.where(upper, -gap, gap)))

    def orders(self) -> tuple[Real, Real]:
        return 0, self.bounded - 1

    def parameters(self, posterior: Marginals) -> Parameters:
        return {"location": lambda: posterior.location(highest_order=self.bounded - 1)}


def contamination(standard: Standard, scale: float = 3) -> Rivals:
    values, scale = _Centred(standard), WILD_SCALE.one("scale", scale)

    def law(share: float) -> Law:
        return values.moved_back(GridPopulation(ContaminatedLikelihood(values.summary, share, scale)).predictive())

    def score(z: Array) -> Array:
        """The posterior mean of each value's ratio of wild to ordinary density, which is closed."""
        n, growth = values.moments.n, 1 - scale**-2
        room = 1 - growth / (n + 1)
        ratios = values.over_residuals(lambda share: np.expm1(-n / 2 * np.log1p(-growth * share / room)), z)
        return floats(ratios / (scale * np.sqrt(room)))

    return Rivals(law, standard.information(score, reach=37))


def power_exponential(standard: Standard) -> Rivals:
    """The scale integrates out, which leaves a mixture over the centre alone."""
    values = _Centred(standard)
    summary, n = values.summary, values.summary.n

    def law(kurtosis: float) -> Law:
        power = 2 / (1 + kurtosis)
        mode = _mode(summary, power)
        spread = float(np.exp(_log_norm(summary, floats([mode]), power)[0]) * n ** (-1 / power))
        centres, log_lengths = _nodes(summary, mode, spread, power)
        log_norms = _log_norm(summary, centres, power)
        weights = special.softmax(log_lengths - n * log_norms)
        kept = weights > 1e-40
        parts = PowerT(n, floats(power), centres[kept], np.exp(log_norms[kept]))
        components = WeightedComponents.of_one(weights[kept], parts)
        return OneHump(Averaged(floats(0), floats(mode), floats(spread), n - 1, components), values.moments.mean)

    return by_differences(standard, law, origin=0)


def _log_norm(summary: Distinct, centres: Array, power: float) -> Array:
    """The log of (Σ|x − centre|^power)^(1/power), at rising centres."""
    return _log_sum_of_powers(summary.low, summary.count, centres, power) / power


def _mode(summary: Distinct, power: float) -> float:
    def slope(centre: Array) -> Array:
        gaps = centre - summary.low
        return floats(summary.count @ (np.sign(gaps) * (np.abs(gaps) / np.abs(gaps).max()) ** (power - 1)))

    ends = floats(summary.low[0]), floats(summary.low[-1])
    return float(root_between(slope, *ends, tolerance=1e-12 * float(ends[1] - ends[0])))


def _nodes(summary: Distinct, mode: float, spread: float, power: float) -> Pair:
    """Gauss panels that widen away from the mode, split at the values, where the posterior has kinks."""
    values, n = summary.low, float(summary.n)
    width, body = spread / n, np.arcsinh(20 * n)
    steps = np.append(np.arange(0, body, PANEL), body + np.arange(0, 40 / max(n - 3, 1), 4 * PANEL))
    probes = np.union1d(-steps[::4], steps[::4])
    log_norms = _log_norm(summary, mode + width * np.sinh(probes), power)
    spent = probes[n * (log_norms - log_norms.min()) > DROP]
    first, last = spent[spent < 0].max(initial=-steps[-1]), spent[spent > 0].min(initial=steps[-1])
    kinks = np.arcsinh((values[np.argsort(np.abs(values - mode))[:MOST_KINKS]] - mode) / width)
    edges = np.unique(np.clip(np.concatenate([-steps, steps, kinks]), first, last))
    far, weights = (each.T.ravel() for each in gauss_rule(GAUSS_NODES).composite(edges))
    return mode + width * np.sinh(far), np.log(weights * np.cosh(far))


def _log_sum_of_powers(values: Array, counts: Array, centres: Array, power: float) -> Array:
    """log Σ count·|value − centre|^power, for rising values and centres.

    What the values well to one side of all the centres add is smooth, and is interpolated. For the rest, the centres
    are halved, which sets more of them to one side.
    """

    def summed(some: slice, at: Array) -> Array:
        gaps = np.abs(values[some] - at[:, None])
        widest = np.maximum(gaps[:, [0, -1]].max(axis=1), 1e-300)
        return floats(np.log((gaps / widest[:, None]) ** power @ counts[some]) + power * np.log(widest))

    low, high = centres[0], centres[-1]
    if len(centres) * len(values) <= BATCH // 4 or len(centres) <= 2 or low == high:
        return summed(slice(None), centres) if len(values) else np.full(len(centres), -np.inf)
    first, last = np.searchsorted(values, [2 * low - high, 2 * high - low])
    halves = (
        _log_sum_of_powers(values[first:last], counts[first:last], half, power) for half in np.array_split(centres, 2)
    )
    total = np.concatenate(list(halves))
    for side in (slice(first), slice(last, None)):
        if len(values[side]):
            smooth = Chebyshev.interpolate(partial(summed, side), CHEBYSHEV_DEGREE, [low, high])
            total = np.logaddexp(total, smooth(centres))
    return total
