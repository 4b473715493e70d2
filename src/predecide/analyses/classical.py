"""Predictive distributions that use no prior: plug-in and the predictive likelihoods (Geisser, sections 2.2, 2.3)."""

from abc import abstractmethod
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from predecide.analyses.arguments import checked_fit, conjugate_family, fit_in_words
from predecide.analyses.stated import Stated
from predecide.core import checks
from predecide.core.arrays import Array, Mask, Pair, Real, floats, ignore_float_errors, shape_of
from predecide.core.choices import ClassicalMethod
from predecide.core.errors import InputError, listed
from predecide.core.ranged import fixed, ranged
from predecide.data.summaries.summary import Events, Moments
from predecide.distributions.distribution import Distribution, Subject
from predecide.distributions.families import continuous, discrete
from predecide.distributions.fractions.rate_share import NEXT_TO_NOTHING
from predecide.distributions.law import Law
from predecide.models.fit import Fit
from predecide.numerics.quadrature import peak_edges, sum_smooth
from predecide.numerics.special import deviance
from predecide.present import words

METHODS: dict[ClassicalMethod, str] = {
    "plugin": "plug-in, which takes the estimates as exact and so is too narrow",
    "mlpd": "maximum likelihood predictive density",
    "kl": "least Kullback-Leibler divergence",
    "butler": "Butler's predictive likelihood",
    "hinkley": "Hinkley's predictive likelihood",
    "fisher": "Fisher's predictive likelihood, a scale of support and not a calibrated probability",
}
DF_LOST = {  # the methods that each family has, with the values or failures that each spends on the estimate
    "normal": {"plugin": 0, "mlpd": 0, "kl": 1, "butler": 2, "hinkley": 3},
    "exponential": {"plugin": 0, "mlpd": 0, "kl": 0, "butler": 1, "hinkley": 1, "fisher": 1},
    **dict.fromkeys(["binomial", "poisson"], dict.fromkeys(["plugin", "mlpd", "butler", "hinkley", "fisher"], 0)),
}
REACH = 80  # widths past a point beyond which the terms of a sum no longer count


@dataclass(frozen=True, eq=False)
class Profiled(discrete.Counting):
    """A future count, weighted by the likelihood of past and future together at their best common rate.

    Fisher's weight is that likelihood over its value at two separate rates. Written as deviances it keeps its digits
    at any size, where powers such as (y + r)^(y + r) do not.
    """

    summary: Events
    m: Array
    fisher: bool

    @abstractmethod
    def log_weight(self, k: Array) -> Array: ...

    @abstractmethod
    def similar(self) -> Law:
        """Butler's law, which has the same support and much the same outline."""

    def support(self) -> tuple[Real, Real]:
        return self.similar().support()

    def rough_location_scale(self) -> Pair:
        return self.similar().rough_location_scale()

    def _weight_between(self, first: Array, last: Real) -> Array:
        centre, width = self.rough_location_scale()
        densest = np.clip(centre, first, last)
        last = np.minimum(last, np.ceil(densest + REACH * (width + 1)))
        marks = peak_edges(densest, width / np.maximum(1, np.abs(centre - densest) / width))
        return sum_smooth(lambda k: np.exp(self.log_weight(k)), first, last, marks, shape_of(densest))

    @cached_property
    def _total(self) -> Array:
        return self._weight_between(floats(0), self.support()[1])

    def log_mass(self, k: Array) -> Array:
        return floats(self.log_weight(k) - np.log(self._total))

    def tails_at(self, k: Array) -> Pair:
        below, above = self._weight_between(floats(0), k), self._weight_between(k + 1, self.support()[1])
        return below / (below + above), above / (below + above)


@dataclass(frozen=True, eq=False)
class ProfiledSuccesses(Profiled):
    def similar(self) -> Law:
        return discrete.BetaBinomial(self.m, self.summary.events + 1, self.summary.exposure - self.summary.events + 1)

    def log_weight(self, k: Array) -> Array:
        y, n, m = self.summary.events, self.summary.exposure, self.m
        p, q = (y + k) / (n + m), ((n - y) + (m - k)) / (n + m)
        past = -_misfit(y, n * p) - _misfit(n - y, n * q)
        if self.fisher:
            return past - _misfit(k, m * p) - _misfit(m - k, m * q)
        return past + discrete.Binomial(m, p, q).log_mass(k)


@dataclass(frozen=True, eq=False)
class ProfiledEvents(Profiled):
    def similar(self) -> Law:
        return discrete.NegativeBinomial(self.summary.events + 1, self.m / self.summary.exposure)

    def log_weight(self, k: Array) -> Array:
        rate = (self.summary.events + k) / (self.summary.exposure + self.m)
        future = -_misfit(k, self.m * rate) if self.fisher else _poisson(self.m * rate).log_mass(k)
        return future - _misfit(self.summary.events, self.summary.exposure * rate)


def _misfit(count: Array, expected: Array) -> Array:
    return np.where(count == 0, expected, deviance(count, expected))


def _poisson(expected: Array) -> discrete.Poisson:
    return discrete.Poisson(np.maximum(expected, NEXT_TO_NOTHING))


def _problems(family: str, summary: Any, lost: int, *, is_sd_known: bool) -> dict[str, Mask]:
    """Why groups have no answer."""
    if is_sd_known:
        return {"there are no values": summary.n == 0}
    if family == "normal":
        least = max(lost + 1, 2)
        return {f"it needs at least {least} values": summary.n < least, "all values are equal": summary.scatter == 0}
    if family == "exponential":
        too_few = f"it needs at least {words.counted(lost + 1, 'failure')}"
        return {too_few: summary.events <= lost, "there is no time": summary.exposure == 0}
    return {"there are no trials" if family == "binomial" else "there is no exposure": summary.exposure == 0}


def _normal_total(summary: Moments, method: ClassicalMethod, m: Array, lost: int, sd: Any) -> Law:
    scale = np.sqrt(summary.scatter / (summary.n - lost)) if sd is None else floats(sd)
    if method == "plugin":
        return continuous.Normal(m * summary.mean, scale * np.sqrt(m))
    centre, width = m * summary.mean, scale * np.sqrt(m + m * m / summary.n)
    return continuous.StudentT(summary.n - lost, centre, width) if sd is None else continuous.Normal(centre, width)


def _total_of_rate(family: str, summary: Events, method: ClassicalMethod, m: Array, lost: int) -> Law:
    y, n = summary.events, summary.exposure
    if family == "exponential":
        if method == "plugin":
            return continuous.Gamma(m, y / n)
        return continuous.BetaPrime(m + (method == "fisher"), y - lost, n)
    if method == "plugin":
        return discrete.Binomial(m, y / n, (n - y) / n) if family == "binomial" else _poisson(m * y / n)
    profiled = (ProfiledSuccesses if family == "binomial" else ProfiledEvents)(summary, m, method == "fisher")
    return profiled if method in ("mlpd", "fisher") else profiled.similar()


@ignore_float_errors
def classical_predictive(fit: Fit, method: ClassicalMethod, m: ArrayLike = 1) -> Distribution:
    """The distribution of the total of the next `m` observations by a method that uses no prior.

    The methods are estimated predictive densities and predictive likelihoods (Geisser, sections 2.2 and 2.3).

    Args:
        fit: Of `Normal`, `Binomial`, `Poisson` or `Exponential`. Its data are used and its prior is not.
        method: "plugin", "mlpd" (maximum likelihood predictive density), "kl" (Kullback-Leibler), "butler",
            "hinkley" or "fisher". `Normal` has no "fisher", and counts have no "kl".
        m: How many observations; for `Poisson`, an exposure.

    Returns:
        A `Distribution`.

    Examples:
        >>> fit = pre.Exponential().from_summary(events=8, exposure=8.903)
        >>> [round(pre.classical_predictive(fit, method).sf(3), 3) for method in ("plugin", "mlpd", "hinkley")]
        [0.067, 0.098, 0.131]
    """
    model = checked_fit(fit).model
    checks.word("method", method, ClassicalMethod)
    if (family := conjugate_family(model, fit.sample.summary)) is None:
        raise InputError(
            "classical_predictive takes a Binomial or Poisson fit, a Normal fit to exact values, or an Exponential fit "
            f"with at most right censoring. For {fit_in_words(fit)}, use fit.predict()."
        )
    size = fit._checked("m", m, model.total_size)
    sd, offered = getattr(model, "sd", None), DF_LOST[family]
    if sd is None and method not in offered:
        who = "Normal with an unknown sd" if family == "normal" else fit.model_name
        raise InputError(f'{who} has no method "{method}". Use one of {listed(map(repr, offered))}.')
    lost = offered.get(method, 0)
    problems = _problems(family, fit.sample.summary, lost, is_sd_known=sd is not None)
    lines = {"Data": fit.facts()["Data"], "Model": f"{fit.model_name}; no prior; {METHODS[method]}"}

    def warnings() -> dict[str, str]:
        return {kind: text for kind, text in fit.warnings.items() if kind != "prior"}

    basis = Stated([], problems, lines, groups=fit.grouping, cautions=warnings)
    if not np.any(basis.usable):
        reason = next(reason for reason, found in problems.items() if np.any(found))
        raise InputError(f'Method "{method}" has no answer for these data: {reason}.')
    name = f"the total of {model.describe_span('m' if size.ndim else words.stated(size))}"
    subject = Subject(f"the next {model.value_noun}" if np.all(size == 1) else name, basis)
    summary = fit.sample.summary.blanked(np.asarray(basis.usable))
    if family == "normal":
        return Distribution(ranged(sd).map(partial(_normal_total, summary, method, size, lost)), subject)
    return Distribution(fixed(_total_of_rate(family, summary, method, size, lost)), subject)
