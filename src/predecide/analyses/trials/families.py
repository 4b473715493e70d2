"""The families for which trials have exact methods. No other module of this package names one."""

from enum import Enum
from typing import Any, TypeAlias

from predecide.data.summaries.summary import Events, Moments
from predecide.inference.averaging import MixedPopulation
from predecide.inference.population import Population
from predecide.models.families.binomial import Binomial, BinomialPopulation
from predecide.models.families.exponential import Exponential, ExponentialPopulation
from predecide.models.families.normal import Normal
from predecide.models.families.normal_population import NormalPopulation
from predecide.models.families.poisson import Poisson, PoissonPopulation

CountPopulation: TypeAlias = BinomialPopulation | PoissonPopulation
MeanPopulation: TypeAlias = NormalPopulation
LifePopulation: TypeAlias = ExponentialPopulation


class Kind(Enum):
    """A conjugate family: its model, its posterior, and the summary whose future is known in closed form."""

    Binomial = Binomial, BinomialPopulation, Events
    Poisson = Poisson, PoissonPopulation, Events
    Exponential = Exponential, ExponentialPopulation, Events
    Normal = Normal, NormalPopulation, Moments


def parts_of(population: Population) -> tuple[Any, ...]:
    return population.parts if isinstance(population, MixedPopulation) else (population,)


def kind_of(population: Population, summary: object) -> Kind | None:
    """Of a posterior under one prior or a mixture. A subclass may know more, so it has none."""
    found = set(map(type, parts_of(population)))
    return next((kind for kind in Kind if found == {kind.value[1]} and isinstance(summary, kind.value[2])), None)


def kind_of_model(model: object) -> Kind | None:
    parts = getattr(model, "alternatives", None)
    is_list = isinstance(parts, tuple)
    return next(
        (kind for kind in Kind if is_list and all(isinstance(part, kind.value[0]) for part in parts or ())), None
    )
