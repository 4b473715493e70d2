"""A model under a mixture of priors. Each part is updated alone, and gains weight as it predicted the data well."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from operator import methodcaller
from typing import Any

import numpy as np
from scipy import special

from predecide.core.arrays import Array, Mask, floats, quietly
from predecide.core.errors import InputError
from predecide.data.rows import Rows
from predecide.data.sample import Sample
from predecide.data.summaries.summary import Events, Moments
from predecide.distributions.law import Law
from predecide.distributions.mixed import Mixed
from predecide.models.families.exponential import ExponentialFit
from predecide.models.fit import Fit
from predecide.models.model import Model
from predecide.models.posterior import Posterior
from predecide.models.priors.evidence import is_proper, log_evidence
from predecide.present import words


@dataclass(frozen=True, eq=False)
class MixedPosterior(Posterior):
    parts: tuple[Posterior, ...]
    weights: tuple[Array, ...]

    def _mixed(self, question: Callable[[Posterior], Law]) -> Law:
        return Mixed(tuple(map(question, self.parts)), self.weights)

    def predictive(self) -> Law:
        return self._mixed(methodcaller("predictive"))

    def total(self, m: Array) -> Law:
        return self._mixed(methodcaller("total", m))

    def fraction(self, above: Array | None, below: Array | None) -> Law:
        return self._mixed(methodcaller("fraction", above, below))

    def count(self, m: Array, above: Array | None, below: Array | None) -> Law:
        return self._mixed(methodcaller("count", m, above, below))

    def parameters(self) -> Mapping[str, Callable[[], Law]]:
        return {name: partial(self._mixed, methodcaller("parameter", name)) for name in self.parts[0].parameters()}


@dataclass(frozen=True)
class UnderMixture(Model[Any]):
    """One family under several priors. Whatever does not depend on the prior comes from the first."""

    parts: tuple[Model[Any], ...]
    weights: tuple[float, ...]

    def __post_init__(self) -> None:
        for part in self.parts:
            part.variants().single("A model with a mixture prior")
        for name in ("roles", "total_size", "value_noun", "of_lifetimes", "is_counted"):
            object.__setattr__(self, name, getattr(self.parts[0], name, False))

    @property
    def is_estimate(self) -> bool:
        return getattr(self.parts[0], "is_estimate", False)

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

    @quietly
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

    def problems(self, seen: Any) -> Mapping[str, Mask]:
        return self.parts[0].problems(seen)

    def posterior(self, seen: Any) -> MixedPosterior:
        scores = [
            np.log(weight) + log_evidence(part, seen) for part, weight in zip(self.parts, self.weights, strict=True)
        ]
        weights = special.softmax(np.array(np.broadcast_arrays(*scores)), axis=0)
        return MixedPosterior(tuple(part.posterior(seen) for part in self.parts), tuple(map(floats, weights)))

    def describe(self) -> str:
        priors = [part.describe().partition("; ")[2] for part in self.parts]
        shares = ", or ".join(
            f"{words.stated_percent(share)} {prior}" for share, prior in zip(self.weights, priors, strict=True)
        )
        return f"{self.parts[0].describe().partition('; ')[0]}; a mixture of priors: {shares}"

    def describe_data(self, seen: Any) -> str:
        return self.parts[0].describe_data(seen)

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
    @quietly
    def mixture_weights(self) -> Array:
        """The probability of each part of the prior after the data; with groups, a row for each part."""
        return floats(self.model.posterior(self.seen).weights)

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

    model: UnderMixture  # type: ignore[assignment]
