"""The fits that `Auto` gives."""

import copy
from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from operator import methodcaller
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from predecide.core.arrays import Array, Pair, floats, ignore_float_errors, unwrapped
from predecide.core.choices import OneSide
from predecide.core.errors import InputError
from predecide.data.sample import Sample
from predecide.data.summaries.distinct import Distinct
from predecide.data.summaries.summary import Events
from predecide.data.summaries.thinning import all_rows
from predecide.distributions.distribution import Distribution
from predecide.distributions.fractions.requirements import CoverageRequirement
from predecide.distributions.law import Law
from predecide.inference.population import Population
from predecide.models.blocks import Figures
from predecide.models.censored_fit import CensoredFit
from predecide.models.choosing.diagnostics import Diagnostics
from predecide.models.choosing.kinds import rows_of
from predecide.models.choosing.order import CLEAR_SCORE, allowed_correlation, order_in
from predecide.models.confidence_bound import BinomialFit
from predecide.models.fit import Choice, Fit, whole_if_possible
from predecide.models.model import Model
from predecide.models.registry import FAMILIES, family_named
from predecide.present import words
from predecide.present.charts import Chart

MOST_NAMED = 3  # families, in the printout
MOST_CHECKED = 100  # groups of lifetimes. With more, a misfit must be gross to stand out


@dataclass(frozen=True)
class Averaging(Model[Distinct]):
    """The average for one kind of column."""

    correlation: Array = field(default_factory=lambda: floats(0), compare=False, repr=False)  # of a row with the next

    @abstractmethod
    def weights(self, population: Any) -> Mapping[str, Array]:
        """Of each family, in each group."""

    @abstractmethod
    def _for_any_kind(self) -> Model[Distinct]:
        """The model that settles the kind afresh."""

    @abstractmethod
    def _for_lifetimes(self) -> Model[Distinct]:
        """The average for values that are known to be lifetimes."""

    def alone(self, name: str) -> Model[Any]:
        """The model of one of the families, where the registry has none that can take the rows."""
        raise InputError(f"{name} cannot be fitted to these rows by itself.")


class _Signs(Diagnostics):
    order_score = CLEAR_SCORE
    order_effect = "intervals for a mean, a total, a fraction or a tolerance limit were widened to match"


class AutomaticFit(Fit):
    """The fit of `Auto`. It has a weight for each family, and allows for rows that resemble their neighbours."""

    @ignore_float_errors
    def __init__(self, model: Model[Any], sample: Sample[Any]) -> None:
        super().__init__(model, sample)
        self._order: Pair = order_in(all_rows(sample) if sample.batches else None, self.shape[0] if self.shape else 1)

    @property
    def _correlation(self) -> Array:
        return allowed_correlation(*self._order).reshape(self.shape)

    @cached_property
    def _weights(self) -> Mapping[str, Array]:
        return {"Binomial": np.where(self.usable, 1.0, np.nan)}

    @property
    def weights(self) -> dict[str, Any]:
        """The weight of each family. With groups each is an array, with nan for those that are skipped."""
        return {name: unwrapped(weight) for name, weight in self._weights.items()}

    @cached_property
    def _ranking(self) -> list[tuple[str, float]]:
        """The families that have any weight, with their mean over the groups, the heaviest first."""
        means = ((name, float(np.nanmean(weight))) for name, weight in self._weights.items())
        return sorted((pair for pair in means if pair[1] > 0), key=lambda pair: -pair[1])

    @property
    def model_name(self) -> str:
        return self._ranking[0][0] if hasattr(self, "_order") else "Auto"

    def _model_names(self) -> list[str] | str:
        if not self.shape:
            return self.model_name
        names = list(self._weights)
        return [names[place] for place in np.nan_to_num(list(self._weights.values())).argmax(axis=0)]

    @cached_property
    @ignore_float_errors
    def warnings(self) -> Mapping[str, str]:
        """Only "order", for rows that resemble their neighbours. The average has mended the rest."""
        return {"order": text} if (text := _Signs(self).about_order(*self._order)) else {}

    def posterior(self, name: str) -> Distribution:
        """The distribution of "mean", "sd" or "variance"; for counts also of "rate", which is their mean."""
        known = self._populations.middle().parameters()
        if name == "mean" and name not in known:
            return super().posterior("rate")
        if name in ("sd", "variance") and name not in known:
            return self._ask(f"the {name}", methodcaller("law_of", partial(_spread, name), "log"))
        return super().posterior(name)


def _spread(name: str, law: Law) -> Array:
    return law.var() if name == "variance" else np.sqrt(law.var())


class OutcomesFit(AutomaticFit, BinomialFit):
    choice = Choice("automatically, because every value is yes or no (1 or 0)", None)

    @property
    def _worth(self) -> Events:
        """In independent rows."""
        share, seen = (1 - self._correlation) / (1 + self._correlation), self._summary
        return Events(share * seen.events, share * seen.exposure, seen.n)

    def _population_under(self, model: Model[Any]) -> Population:
        return model.population(self._worth)

    @property
    def _as_arm(self) -> Fit:
        arm = copy.copy(self)
        arm._summary = self._worth
        return arm


class AveragedFit(AutomaticFit):
    model: Averaging

    def _population_under(self, model: Any) -> Population:
        return replace(model, correlation=self._correlation).population(self._summary)  # type: ignore[no-any-return]

    @property
    def _as_arm(self) -> Fit:
        """For a contrast, which works from the model and the summary alone."""
        arm = copy.copy(self)
        arm.model = replace(self.model, correlation=self._correlation)
        return arm

    @cached_property
    @ignore_float_errors
    def _weights(self) -> Mapping[str, Array]:
        weights = self.model.weights(self._populations.middle())
        return {name: np.where(self.usable, weight, np.nan) for name, weight in weights.items()}

    @cached_property
    def choice(self) -> Choice:  # type: ignore[override]
        shown = [f"{name} {weight:.0%}" for name, weight in self._ranking[:MOST_NAMED] if weight >= 0.005]
        reason = f"automatically; the heaviest weights{', on average,' if self.shape else ''} are {', '.join(shown)}"
        return Choice(reason, partial(self._alone, self._ranking[1][0]) if len(self._ranking) > 1 else None)

    def _alone(self, name: str) -> Fit:
        """The fit of one of the families; that of the named model, if there is one and it can take the rows."""
        if name in FAMILIES.values():
            try:
                return self._in_family(name)
            except InputError:
                pass
        return self.model.alone(name).fitted(self.sample)

    @ignore_float_errors
    def _in_family(self, name: str) -> Fit:
        """The same rows under a family of the registry."""
        model, sample = family_named(name)(), self.sample
        rows = rows_of(sample.summary, sample.roles, sample.groups)
        floor = -np.inf if model.roles["values"].rule.holds(floats(-1)) else 0
        if not model.is_counted and np.any(sample.summary.high <= floor):
            raise InputError(f"{name} takes only values above 0.")
        return model.fitted(replace(sample, summary=model.summarise(rows).pooled(rows.pooling)))  # type: ignore[no-any-return]

    @cached_property
    def _plain(self) -> Fit:
        """For the methods that exist only in closed form: `Normal`, `Poisson` or `Binomial`, with its own warnings."""
        name = "Binomial" if "trials" in self.sample.roles else "Poisson" if self.model.is_counted else "Normal"
        fit = self._in_family(name)
        fit.choice = Choice(f"automatically, because this question has an answer only under {name}", lambda: self)
        return fit

    @ignore_float_errors
    def update(self, values: Any, *, data: Any = None, by: Any = None, **columns: Any) -> Fit:
        """A new fit that also knows these data, as if they had been there from the start."""
        for role in ({"trials", "exposure"} & self.sample.roles) - {k for k, v in columns.items() if v is not None}:
            columns[role] = 1
        for role in {"trials", "exposure"} - self.sample.roles:
            if columns.get(role) is not None:
                raise InputError(f"The rows that were fitted had no {role}. Fit all the rows again, with {role}=.")
        reader = copy.copy(self)
        reader.model = self.model._for_any_kind()  # type: ignore[assignment]
        return Fit.update(reader, values, data=data, by=by, **columns)


class RatesFit(AveragedFit):
    @property
    def n(self) -> Any:
        """The trials or the exposure."""
        return whole_if_possible(self.model.exposure_in(self.sample.summary))

    def confidence_bound(self, level: ArrayLike = 0.95, *, side: OneSide = "upper") -> Any:
        """The classical "upper" or "lower" bound on the rate, which takes all rows to share it."""
        return self._plain.confidence_bound(level, side=side)

    def posterior(self, name: str) -> Distribution:
        """The distribution of "rate", "mean" or "sd"; or of "dispersion", if the rows have rates of their own."""
        return (
            self._in_family(list(self._weights)[1]).posterior(name) if name == "dispersion" else super().posterior(name)
        )

    def facts(self) -> Mapping[str, str]:
        bound = self._plain.facts().get("Bound")
        return {**super().facts(), "Bound": bound} if bound else super().facts()


class LivesFit(AveragedFit, CensoredFit):
    @ignore_float_errors
    def __init__(self, model: Model[Any], sample: Sample[Any]) -> None:
        CensoredFit.__init__(self, model, sample)
        self._order = (np.full(self.shape or 1, np.nan),) * 2

    @cached_property
    @ignore_float_errors
    def warnings(self) -> Mapping[str, str]:
        """Only "misfit". Unlike measurements, lifetimes are not blended with the sample's own distribution."""
        if np.sum(self.usable) > MOST_CHECKED:
            return {}
        ending = "any of these families, so the chances are off. Fit different kinds of unit apart, with by= (--by)."
        if not np.any(self.censoring["below"] + self.censoring["within"]):
            ending += (
                " Give rounded ages as intervals, with upper= (--upper). Up to the last failure, DistributionFree"
                " (predict --model distribution-free) assumes no shape."
            )
        return {"misfit": text} if (text := Diagnostics(self).about_shape(ending)) else {}

    @property
    def _as_arm(self) -> Fit:
        """Two endless lives have no difference or ratio."""
        return self._all_can_fail

    @property
    def _all_can_fail(self) -> Fit:
        """Without the limited population."""
        return replace(self.model, limited_odds=0).fitted(self.sample)  # type: ignore[call-arg]

    def _in_blocks(self, figures: Figures) -> Mapping[str, Any]:
        """It keeps the weights too, which every report names."""
        found = dict(super()._in_blocks(lambda part: {**figures(part), "weights": part._weights}))
        vars(self)["_weights"] = found.pop("weights")
        return found

    def facts(self) -> Mapping[str, str]:
        limited = np.nan_to_num(self._weights.get("LimitedFailure", 0))
        if not limited.any():
            return super().facts()
        chance = (
            f"in {words.counted(int(np.count_nonzero(limited)), 'group')} it may be"
            if self.shape
            else (f"the chance is {words.percent(float(limited))}")
        )
        endless = "so the mean life, and a B life past the part that can fail, may be infinite"
        return {**super().facts(), "Note": f"{chance} that some units never fail, {endless}"}


class ValuesFit(AveragedFit, CensoredFit):
    @cached_property
    def _as_lifetimes(self) -> CensoredFit:
        """Questions about units in service show that the values are lifetimes."""
        return self.model._for_lifetimes().fitted(self.sample)  # type: ignore[return-value]

    def _remaining(self, name: str, age: Array) -> Distribution:
        return self._as_lifetimes._remaining(name, age)

    def _failures(self, name: str, units: Distinct, within: Array) -> Distribution:
        return self._as_lifetimes._failures(name, units, within)

    def predict_joint(self, m: Any) -> Any:
        """The joint distribution of the next `m` observations under `Normal`, unless the values are clearly skewed."""
        return super().predict_joint(m) if "skew" in self._plain.warnings else self._plain.predict_joint(m)

    @property
    def _is_ranked(self) -> Any:
        return ~np.isnan(self._populations.middle().largest)  # type: ignore[attr-defined]

    @ignore_float_errors
    def _achieved_level(self, requirement: CoverageRequirement, level: float, side: str) -> Any:
        if not self._is_ranked.any():
            return None
        return unwrapped(self._populations.middle().achieved_level(requirement, floats(level), side))  # type: ignore[attr-defined]

    def facts(self) -> Mapping[str, str]:
        if not self._is_ranked.any():
            return super().facts()
        where = f"in {words.counted(self._is_ranked.sum(), 'group')} " if self.shape else ""
        note = (
            f"{where}at most one value was detected, so the limit is the largest value or detection limit, whatever "
            "the level. Other figures are rough: they spread the non-detects below their limits"
        )
        return {**super().facts(), "Note": note}

    def chart(self) -> Chart:
        """The next value with its 95% interval, over the data; with non-detects, on probability paper."""
        kinds = self._summary.kinds
        return CensoredFit.chart(self) if kinds["below"].any() and not self._is_ranked.any() else Fit.chart(self)
