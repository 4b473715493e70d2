"""Predictive distributions that use no prior: plug-in and the predictive likelihoods (Geisser, sections 2.2, 2.3)."""

from abc import abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from predecide.analyses.arguments import checked_fit, fit_in_words
from predecide.core import checks
from predecide.core.arrays import Array, Mask, Pair, Real, floats, ignore_float_errors, shape_of
from predecide.core.choices import ClassicalMethod
from predecide.core.errors import InputError, listed
from predecide.core.groups import Groups
from predecide.core.ranged import Ranged, fixed, ranged, settled
from predecide.data.summaries.summary import Events, Moments
from predecide.distributions.distribution import Distribution, Subject
from predecide.distributions.families import continuous, discrete
from predecide.distributions.fractions.rate_share import NEXT_TO_NOTHING
from predecide.distributions.law import Law
from predecide.models.families.binomial import Binomial
from predecide.models.families.exponential import Exponential
from predecide.models.families.normal import Normal
from predecide.models.families.normal_population import NormalPopulation
from predecide.models.families.poisson import Poisson
from predecide.models.fit import Fit
from predecide.numerics.quadrature import peak_edges, sum_smooth
from predecide.numerics.special import deviance
from predecide.present import words
from predecide.present.report import Basis, Derived

METHODS: dict[ClassicalMethod, str] = {
    "plugin": "plug-in, which takes the estimates as exact and so is too narrow",
    "mlpd": "maximum likelihood predictive density",
    "kl": "least Kullback-Leibler divergence",
    "butler": "Butler's predictive likelihood",
    "hinkley": "Hinkley's predictive likelihood",
    "fisher": "Fisher's predictive likelihood, a scale of support and not a calibrated probability",
}
NORMAL_DF_LOST = {"plugin": 0, "mlpd": 0, "kl": 1, "butler": 2, "hinkley": 3}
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


class Recipe(NamedTuple):
    """Why groups have no answer, and the law of the rest from their summary."""

    problems: Mapping[str, Mask]
    laws: Callable[[Any], Ranged[Law]]


def _for_normal(model: Normal, summary: Moments, method: ClassicalMethod, m: Array) -> Recipe:
    def total(summary: Moments, scale: Array, df: Array) -> Law:
        if method == "plugin":
            return NormalPopulation(summary.mean, floats(np.inf), scale, None).total(m)
        return NormalPopulation(summary.mean, summary.n, scale, df if model.sd is None else None).total(m)

    if model.sd is not None:
        return Recipe(
            {"there are no values": summary.n == 0},
            lambda summary: ranged(model.sd).map(lambda sd: total(summary, settled(sd), summary.n)),
        )
    _require_method(method, "Normal with an unknown sd", *NORMAL_DF_LOST)
    lost = NORMAL_DF_LOST[method]
    least = max(lost + 1, 2)
    return Recipe(
        {f"it needs at least {least} values": summary.n < least, "all values are equal": summary.scatter == 0},
        lambda summary: fixed(total(summary, np.sqrt(summary.scatter / (summary.n - lost)), summary.n - lost)),
    )


def _for_exponential(_: Exponential, summary: Events, method: ClassicalMethod, m: Array) -> Recipe:
    lost = int(method in ("butler", "hinkley", "fisher"))

    def total(summary: Events) -> Law:
        if method == "plugin":
            return continuous.Gamma(m, summary.events / summary.exposure)
        return continuous.BetaPrime(m + (method == "fisher"), summary.events - lost, summary.exposure)

    too_few = f"it needs at least {words.counted(lost + 1, 'failure')}"
    return Recipe(
        {too_few: summary.events <= lost, "there is no time": summary.exposure == 0},
        lambda summary: fixed(total(summary)),
    )


def _for_counts(model: Binomial | Poisson, summary: Events, method: ClassicalMethod, m: Array) -> Recipe:
    _require_method(method, type(model).__name__, *(name for name in METHODS if name != "kl"))
    has_trials = isinstance(model, Binomial)

    def total(summary: Events) -> Law:
        y, n = summary.events, summary.exposure
        if method == "plugin":
            return discrete.Binomial(m, y / n, (n - y) / n) if has_trials else _poisson(m * y / n)
        profiled = (ProfiledSuccesses if has_trials else ProfiledEvents)(summary, m, method == "fisher")
        return profiled if method in ("mlpd", "fisher") else profiled.similar()

    empty = "there are no trials" if has_trials else "there is no exposure"
    return Recipe({empty: summary.exposure == 0}, lambda summary: fixed(total(summary)))


def _require_method(method: ClassicalMethod, model: str, *offered: str) -> None:
    if method not in offered:
        raise InputError(f'{model} has no method "{method}". Use one of {listed(map(repr, offered))}.')


RECIPES: dict[tuple[type, type], Callable[[Any, Any, ClassicalMethod, Array], Recipe]] = {
    (Normal, Moments): _for_normal,
    (Exponential, Events): _for_exponential,
    (Binomial, Events): _for_counts,
    (Poisson, Events): _for_counts,
}


@dataclass(frozen=True, eq=False)
class WithoutPrior(Basis):
    """A fit's data, with a method in place of its prior."""

    fit: Fit
    method: ClassicalMethod

    @property
    def grouping(self) -> Groups | None:
        return self.fit.grouping

    def facts(self) -> Mapping[str, str]:
        return {"Data": self.fit.facts()["Data"], "Model": f"{self.fit.model_name}; no prior; {METHODS[self.method]}"}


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
    summary = fit.sample.summary
    if (recipe := RECIPES.get((type(model), type(summary)))) is None:
        raise InputError(
            "classical_predictive takes a Binomial or Poisson fit, a Normal fit to exact values, or an Exponential fit "
            f"with at most right censoring. For {fit_in_words(fit)}, use fit.predict()."
        )
    size = fit._checked("m", m, model.total_size)
    problems, laws = recipe(model, summary, method, size)
    basis = Derived([WithoutPrior(fit, method)], problems)
    if not np.any(basis.usable):
        reason = next(reason for reason, found in problems.items() if np.any(found))
        raise InputError(f'Method "{method}" has no answer for these data: {reason}.')
    name = f"the total of {model.describe_span('m' if size.ndim else words.stated(size))}"
    subject = Subject(f"the next {model.value_noun}" if np.all(size == 1) else name, basis)
    return Distribution(laws(summary.blanked(np.asarray(basis.usable))), subject)
