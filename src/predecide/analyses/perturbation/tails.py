"""Rivals to the normal with other tails. Each keeps the prior 1/σ."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import ClassVar, cast

import numpy as np
from numpy.polynomial import Chebyshev
from scipy import special

from predecide.analyses.perturbation.change import Change
from predecide.core import checks
from predecide.core.arrays import Array, Mask, Real, floats
from predecide.data.sample import Sample
from predecide.data.summaries.distinct import Distinct
from predecide.data.summaries.summary import Moments, Pooling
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
from predecide.models.families.normal import Normal
from predecide.models.families.student_t import StudentT
from predecide.numerics.legendre import gauss_rule
from predecide.numerics.roots import root_between
from predecide.numerics.threads import blocks

BATCH = 2**18
MOST_KINKS = 150  # with more values than this near the centre, their kinks are too slight to need a panel each
PANEL = 0.25  # in asinh of the distance from the mode
DROP = 160  # the fall in the log posterior past which no centre has weight
GAUSS_NODES = 8
CHEBYSHEV_DEGREE = 20


@dataclass(frozen=True, eq=False)
class OtherTails(Change):
    suits: ClassVar[str] = "a Normal() fit with no prior, known sd or censoring"

    def is_suited(self) -> bool:
        return self.fit.model == Normal() and isinstance(self.fit._summary, Moments)

    @cached_property
    def summary(self) -> Distinct:
        """The values less their mean, so that an offset costs no digits."""
        gaps = self.cases.column("values", 0) - self.fit._summary.mean
        return Distinct.of(gaps, gaps, self.cases.copies).pooled(Pooling(len(gaps), None, 1))

    @abstractmethod
    def centred_law(self, value: float) -> Shifted: ...

    def law(self, value: float) -> Law:
        centred = self.centred_law(value)
        return OneHump(centred.base, centred.shift + self.fit._summary.mean)

    def over_residuals(self, term: Callable[[Array], Array], z: Array) -> Array:
        """With z added to the data: the sum of a function of each squared residual's share of their total."""
        moments = self.fit._summary
        summary, n = condensed(self.summary, np.sqrt(moments.scatter / moments.n)), moments.n
        farthest = 1e12 * np.sqrt(moments.scatter)
        gap = np.clip(z - moments.mean, -farthest, farthest).reshape(-1, 1)
        shift, scatter = gap / (n + 1), moments.scatter + gap**2 * n / (n + 1)
        sums = [
            term((summary.low - shift[block]) ** 2 / scatter[block]) @ summary.count
            for block in blocks(z.size, 1 + BATCH // len(summary.low))
        ]
        return floats(np.concatenate(sums) + term((gap - shift) ** 2 / scatter)[:, 0]).reshape(z.shape)


@dataclass(frozen=True, eq=False)
class Student(OtherTails):
    name: ClassVar[str] = "student"
    index: ClassVar[str] = "degrees of freedom"
    origin: ClassVar[float] = np.inf
    rule: ClassVar[checks.Rule] = checks.Rule("positive", lambda x: x > 0)

    def centred_law(self, value: float) -> Shifted:
        return cast(Shifted, StudentT(value).fitted(Sample(self.summary, None, floats(0))).predict().laws.middle())

    def score(self, z: Array) -> Array:
        """The score in 1/df. A value's own is (u⁴ − 2u² − 1)/4, and only the fourth power moves with z."""
        n = self.fit._summary.n
        return floats(n * (n + 2) / 4 * self.over_residuals(np.square, z))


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


@dataclass(frozen=True, eq=False)
class Contamination(OtherTails):
    scale: float = 3

    name: ClassVar[str] = "contamination"
    index: ClassVar[str] = "share of wild values"
    origin: ClassVar[float] = 0
    reach: ClassVar[int] = 37
    rule: ClassVar[checks.Rule] = checks.Rule("at least 0 and below 1", lambda x: (x >= 0) & (x < 1))

    def __post_init__(self) -> None:
        super().__post_init__()
        allowed = checks.Rule("from 0.01 to 100", lambda x: (x >= 0.01) & (x <= 100))
        object.__setattr__(self, "scale", allowed.one("scale", self.scale))

    def centred_law(self, value: float) -> Shifted:
        return cast(Shifted, GridPopulation(ContaminatedLikelihood(self.summary, value, self.scale)).predictive())

    def score(self, z: Array) -> Array:
        """The posterior mean of each value's ratio of wild to ordinary density, which is closed."""
        n, growth = self.fit._summary.n, 1 - self.scale**-2
        room = 1 - growth / (n + 1)
        ratios = self.over_residuals(lambda share: np.expm1(-n / 2 * np.log1p(-growth * share / room)), z)
        return floats(ratios / (self.scale * np.sqrt(room)))


@dataclass(frozen=True, eq=False)
class PowerExponential(OtherTails):
    """Power-exponential errors. The scale integrates out, which leaves a mixture over the centre alone."""

    name: ClassVar[str] = "power"
    index: ClassVar[str] = "kurtosis index"
    origin: ClassVar[float] = 0
    rule: ClassVar[checks.Rule] = checks.Rule("above -1 and at most 1", lambda x: (x > -1) & (x <= 1))

    def _log_norm(self, centres: Array, power: float) -> Array:
        """The log of (Σ|x − centre|^power)^(1/power), at rising centres."""
        return _log_sum_of_powers(self.summary.low, self.summary.count, centres, power) / power

    def _mode(self, power: float) -> float:
        summary = self.summary

        def slope(centre: Array) -> Array:
            gaps = centre - summary.low
            return floats(summary.count @ (np.sign(gaps) * (np.abs(gaps) / np.abs(gaps).max()) ** (power - 1)))

        ends = floats(summary.low[0]), floats(summary.low[-1])
        return float(root_between(slope, *ends, tolerance=1e-12 * float(ends[1] - ends[0])))

    def _nodes(self, mode: float, spread: float, power: float) -> tuple[Array, Array]:
        """Gauss panels that widen away from the mode, split at the values, where the posterior has kinks."""
        values, n = self.summary.low, float(self.summary.n)
        width, body = spread / n, np.arcsinh(20 * n)
        steps = np.append(np.arange(0, body, PANEL), body + np.arange(0, 40 / max(n - 3, 1), 4 * PANEL))
        probes = np.union1d(-steps[::4], steps[::4])
        log_norms = self._log_norm(mode + width * np.sinh(probes), power)
        spent = probes[n * (log_norms - log_norms.min()) > DROP]
        first, last = spent[spent < 0].max(initial=-steps[-1]), spent[spent > 0].min(initial=steps[-1])
        kinks = np.arcsinh((values[np.argsort(np.abs(values - mode))[:MOST_KINKS]] - mode) / width)
        edges = np.unique(np.clip(np.concatenate([-steps, steps, kinks]), first, last))
        far, weights = (each.T.ravel() for each in gauss_rule(GAUSS_NODES).composite(edges))
        return mode + width * np.sinh(far), np.log(weights * np.cosh(far))

    def centred_law(self, value: float) -> Shifted:
        power, n = 2 / (1 + value), self.summary.n
        mode = self._mode(power)
        spread = float(np.exp(self._log_norm(floats([mode]), power)[0]) * n ** (-1 / power))
        centres, log_lengths = self._nodes(mode, spread, power)
        log_norms = self._log_norm(centres, power)
        weights = special.softmax(log_lengths - n * log_norms)
        kept = weights > 1e-40
        parts = PowerT(n, floats(power), centres[kept], np.exp(log_norms[kept]))
        components = WeightedComponents.of_one(weights[kept], parts)
        return Shifted(Averaged(floats(0), floats(mode), floats(spread), n - 1, components), floats(0))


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
