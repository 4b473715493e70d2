"""The families for which trials have exact methods. No other module of this package names one."""

from enum import Enum
from importlib import import_module
from typing import Any, TypeAlias

from predecide.data.sample import Sample
from predecide.data.summaries.summary import Events, Moments
from predecide.data.summaries.thinning import all_rows
from predecide.inference.averaging import MixedPopulation
from predecide.inference.population import Population
from predecide.models.families.binomial import Binomial, BinomialPopulation
from predecide.models.families.exponential import Exponential, ExponentialPopulation
from predecide.models.families.normal import Normal
from predecide.models.families.normal_population import AS_GOOD_AS_KNOWN, NormalPopulation
from predecide.models.families.poisson import Poisson, PoissonPopulation
from predecide.models.fit import Choice, Fit
from predecide.models.registry import FAMILIES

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


def in_one_family(fit: Fit, quantity: str | None) -> Fit:
    """In place of an automatic fit, that of one family, since a study must name its final analysis in advance.

    The mean of plain values gets `Normal`, which suits it whatever their shape. Anything else gets the best family.
    """
    if fit.choice is None or kind_of(fit._populations.middle(), fit._summary) or not fit.sample.batches:
        return fit
    rows, name = all_rows(fit.sample), fit.model_name
    reason = f"automatically, because {name} fits best, and a final analysis must name one family"
    if (
        rows is not None
        and quantity in (None, "mean")
        and name not in Kind.__members__
        and rows.columns.keys() <= {"values", "counts"}
    ):
        name, reason = (
            Kind.Normal.name,
            "automatically, because the mean of many values is near normal whatever their shape",
        )
    if rows is None or name not in FAMILIES.values() or type(fit.model).__name__ == name:
        return fit
    model = getattr(import_module("predecide"), name)()
    found: Fit = model.fitted(Sample.of(model.summarise(rows), rows, fit.sample.missing))
    found.choice = Choice(reason, lambda: fit)
    return found
