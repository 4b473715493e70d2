"""A model under a mixture of priors. Each part is updated alone, and gains weight as it predicted the data well."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from predecide.core.arrays import Array, Mask, floats
from predecide.core.errors import InputError
from predecide.data.rows import Rows
from predecide.data.sample import Sample
from predecide.data.summaries.summary import Events, Moments
from predecide.inference.averaging import MixedPopulation
from predecide.inference.evidence import is_proper, log_evidence
from predecide.models.fit import Fit
from predecide.models.model import Model, Parametric
from predecide.present import words


@dataclass(frozen=True)
class UnderMixture(Model[Any]):
    """One family under several priors. Whatever does not depend on the prior comes from the first."""

    stated: Model[Any]  # the family with the mixture as its prior
    parts: tuple[Model[Any], ...]
    weights: tuple[float, ...]

    def __post_init__(self) -> None:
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

    def observe(self, values: Any, data: Any, by: Any, columns: Mapping[str, Any]) -> Sample[Any]:
        return self.parts[0].observe(values, data, by, columns)

    def summarise(self, rows: Rows) -> Any:
        return self.parts[0].summarise(rows)

    def fitted(self, sample: Sample[Any]) -> Fit:
        return self.stated.fitted(sample)

    def for_summary(self, summary: Any) -> Model[Any]:
        if not isinstance(summary, Moments | Events):
            raise InputError("A mixture prior cannot be used with data that are censored in this way. Use one prior.")
        if not all(np.any(is_proper(part, summary)) for part in self.parts):
            raise InputError(
                "Each part of a mixture must be a proper prior: worth more than no data, and for Normal with an "
                "unknown sd also with data_sd and data_df."
            )
        return self

    def problems(self, summary: Any) -> Mapping[str, Mask]:
        return self.parts[0].problems(summary)

    def prior_weights(self, summary: Any) -> Array:
        scores = [
            np.log(weight) + log_evidence(part, summary) for part, weight in zip(self.parts, self.weights, strict=True)
        ]
        return floats(special.softmax(np.array(np.broadcast_arrays(*scores)), axis=0))

    def population(self, summary: Any) -> MixedPopulation:
        parts = tuple(part.population(summary) for part in self.parts)
        return MixedPopulation(parts, tuple(map(floats, self.prior_weights(summary))))

    def describe_family(self) -> str:
        return self.parts[0].describe_family()

    def describe_prior(self) -> str:
        shares = zip(map(words.stated_percent, self.weights), self.parts, strict=True)
        return "a mixture of priors: " + ", or ".join(f"{share} {part.describe_prior()}" for share, part in shares)

    def describe_data(self, summary: Any) -> str:
        return self.parts[0].describe_data(summary)

    def describe_sample(self, sample: Sample[Any]) -> str:
        return self.parts[0].describe_sample(sample)

    def describe_next(self, m: str) -> str:
        return self.parts[0].describe_next(m)

    def describe_span(self, m: str) -> str:
        return self.parts[0].describe_span(m)
