"""The families for which trials have exact methods. No other module of this package names one."""

from collections.abc import Sequence
from dataclasses import replace
from enum import Enum
from typing import Any, TypeAlias

from predecide.core.arrays import Array, floats
from predecide.core.errors import InputError
from predecide.data.summaries.summary import Events, Moments
from predecide.inference.averaging import MixedPopulation
from predecide.inference.population import Population
from predecide.models.families.binomial import Binomial, BinomialPopulation
from predecide.models.families.exponential import Exponential, ExponentialPopulation
from predecide.models.families.normal import Normal
from predecide.models.families.normal_population import AS_GOOD_AS_KNOWN, NormalPopulation
from predecide.models.families.poisson import Poisson, PoissonPopulation
from predecide.models.fit import Choice, Fit
from predecide.models.registry import family_named

CountPopulation: TypeAlias = BinomialPopulation | PoissonPopulation
MeanPopulation: TypeAlias = NormalPopulation
LifePopulation: TypeAlias = ExponentialPopulation

CERTAIN = AS_GOOD_AS_KNOWN  # the values that a certain prior on a mean is worth


class Kind(Enum):
    """A conjugate family: its model, its posterior, and the summary whose future is known in closed form."""

    Binomial = Binomial, BinomialPopulation, Events
    Poisson = Poisson, PoissonPopulation, Events
    Exponential = Exponential, ExponentialPopulation, Events
    Normal = Normal, NormalPopulation, Moments


def shares_of(prior: Any) -> Sequence[Array]:
    """The weight of each part of a prior."""
    return getattr(prior, "weights", [floats(1)])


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


def plainer_than(name: str) -> Kind | None:
    """The conjugate family of which this one is the overdispersed form."""
    return next((kind for kind in Kind if kind.value[0].wider == name), None)


def in_one_family(arms: Sequence[Fit], quantity: str | None) -> list[Fit]:
    """In place of automatic fits, those of one family, since a study must name its final analysis in advance.

    The mean of plain values gets `Normal`, which suits it whatever their shape. Anything else gets the best family.
    """
    if not any(getattr(arm.model, "is_automatic", False) for arm in arms):
        return list(arms)
    from predecide.models.choosing.kinds import best_family, families_for, rows_of

    if not all(getattr(arm.model, "is_automatic", False) for arm in arms):
        raise InputError("The arms must share one family, but only one is an average of several. Name it for both.")
    each = [rows_of(arm.sample.summary, arm.sample.roles, arm.grouping) for arm in arms]
    bests = set(map(best_family, each))
    shared = [name for name in families_for(each[0]) if name in families_for(each[-1])]
    name = next((name for name in shared[::-1] if name in bests), Kind.Normal.name)  # the wider, if either needs it
    reason = f"a study must name its final analysis, and {name} fits best"
    is_plain = all(rows.columns.keys() == {"values", "counts"} for rows in each)
    if is_plain and (quantity == "mean" or (quantity is None and name not in Kind.__members__)):
        name, reason = Kind.Normal.name, "the mean of many values is near normal whatever their shape"
    model, found = family_named(name)(), []
    for arm, rows in zip(arms, each, strict=True):
        found.append(model.fitted(replace(arm.sample, summary=model.summarise(rows).pooled(rows.pooling))))
        found[-1].choice = Choice(f"automatically, because {reason}", None)
    return found
