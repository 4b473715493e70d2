"""A model under a mixture of priors. Each part is updated alone, and gains weight as it predicted the data well."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from operator import methodcaller
from typing import Any

import numpy as np
from scipy import special

from predecide.core.arrays import Array, Mask, floats, ignore_float_errors
from predecide.core.errors import InputError
from predecide.data.rows import Rows
from predecide.data.sample import Sample
from predecide.data.summaries.summary import Events, Moments
from predecide.inference.averaging import MixedPopulation
from predecide.inference.evidence import is_proper, log_evidence
from predecide.models.censored_fit import ExponentialFit
from predecide.models.fit import Fit
from predecide.models.model import Model, Parametric
from predecide.present import words


@dataclass(frozen=True)
class UnderMixture(Model[Any]):
    """One family under several priors. Whatever does not depend on the prior comes from the first."""

    parts: tuple[Model[Any], ...]
    weights: tuple[float, ...]

    def __post_init__(self) -> None:
        for part in self.parts:
            part.variants().single("A model with a mixture prior")
        for name in ("roles", "total_size", "value_noun", "of_lifetimes", "is_counted"):
            object.__setattr__(self, name, getattr(self.parts[0], name))

    @property
    def is_estimate(self) -> bool:
        return self.parts[0].is_estimate

    @property
    def alternatives(self) -> tuple[Model[Any], ...]:
        return self.parts

    @property
    def family(self) -> Parametric | None:
        return self.parts[0].family

    def from_summary(self, *arguments: Any, **options: Any) -> Fit:
        """As the family's own `from_summary`."""
        return self._refitted(methodcaller("from_summary", *arguments, **options))

    def from_estimate(self, *arguments: Any, **options: Any) -> Fit:
        """As `Normal.from_estimate`."""
        return self._refitted(methodcaller("from_estimate", *arguments, **options))

    def _refitted(self, fit: Callable[[Model[Any]], Fit]) -> Fit:
        fits = [fit(part) for part in self.parts]
        return UnderMixture(tuple(each.model for each in fits), self.weights).fitted(fits[0].sample)

    def observe(self, values: Any, data: Any, by: Any, columns: Mapping[str, Any]) -> Sample[Any]:
        return self.parts[0].observe(values, data, by, columns)

    def summarise(self, rows: Rows) -> Any:
        return self.parts[0].summarise(rows)

    @ignore_float_errors
    def fitted(self, sample: Sample[Any]) -> Fit:
        first = self.parts[0].fitted(sample)
        sample = first.sample
        if not isinstance(sample.summary, Moments | Events):
            raise InputError("A mixture prior cannot be used with data that are censored in this way. Use one prior.")
        if not all(np.any(is_proper(part, sample.summary)) for part in self.parts):
            raise InputError(
                "Each part of a mixture must be a proper prior: worth more than no data, and for Normal with an "
                "unknown sd also with data_sd and data_df."
            )
        return (LifetimesUnderMixture if isinstance(first, ExponentialFit) else FitUnderMixture)(self, sample)

    def problems(self, summary: Any) -> Mapping[str, Mask]:
        return self.parts[0].problems(summary)

    def population(self, summary: Any) -> MixedPopulation:
        scores = [
            np.log(weight) + log_evidence(part, summary) for part, weight in zip(self.parts, self.weights, strict=True)
        ]
        weights = special.softmax(np.array(np.broadcast_arrays(*scores)), axis=0)
        return MixedPopulation(tuple(part.population(summary) for part in self.parts), tuple(map(floats, weights)))

    def describe_family(self) -> str:
        return self.parts[0].describe_family()

    def describe_prior(self) -> str:
        shares = zip(map(words.stated_percent, self.weights), self.parts, strict=True)
        return "a mixture of priors: " + ", or ".join(f"{share} {part.describe_prior()}" for share, part in shares)

    def describe_data(self, summary: Any) -> str:
        return self.parts[0].describe_data(summary)

    def describe_next(self, m: str) -> str:
        return self.parts[0].describe_next(m)

    def describe_span(self, m: str) -> str:
        return self.parts[0].describe_span(m)


class FitUnderMixture(Fit):
    """A fit under `Prior.mixture`."""

    model: UnderMixture

    def _first(self) -> Fit:
        return self.model.parts[0].fitted(self.sample)

    @property
    def model_name(self) -> str:
        return self._first().model_name

    @property
    @ignore_float_errors
    def mixture_weights(self) -> Array:
        """The probability of each part of the prior after the data; with groups, a row for each part."""
        return floats(self.model.population(self._summary).weights)

    def confidence_bound(self, *arguments: Any, **options: Any) -> Any:
        """The classical bound, in which no prior plays a part."""
        if not hasattr(first := self._first(), "confidence_bound"):
            raise InputError("confidence_bound is for Binomial, Poisson and Exponential fits.")
        return first.confidence_bound(*arguments, **options)

    def facts(self) -> Mapping[str, str]:
        after = "" if self.shape else f"; after the data, {', '.join(map(words.percent, self.mixture_weights))}"
        return {**self._first().facts(), "Model": self.model.describe() + after}


class LifetimesUnderMixture(FitUnderMixture, ExponentialFit):
    """It also answers for units that are in service."""

    model: UnderMixture
