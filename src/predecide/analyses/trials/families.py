"""The conjugate families, for which trials have exact methods. A family names its kind in `conjugate`."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from predecide.core import checks
from predecide.core.arrays import Array, floats
from predecide.core.errors import InputError
from predecide.data.summaries.summary import Events, Moments
from predecide.inference.averaging import MixedPopulation
from predecide.inference.conjugate import ConjugatePopulation
from predecide.inference.population import Population
from predecide.models.fit import Choice, Fit
from predecide.models.model import Model
from predecide.models.registry import family_named

RATE_GAP = checks.Rule("strictly between -1 and 1", lambda x: np.abs(x) < 1)


@dataclass(frozen=True, eq=False)
class Kind:
    """How a study of one conjugate family is summarised and spoken of, and which values a user may name."""

    name: str
    summary: type[Events | Moments] = Events
    quantity: str = "rate"
    units: tuple[str, str] = ("value", "values")
    result: str = "events"  # what is seen at a look
    threshold: checks.Rule = checks.positive
    true_value: checks.Rule = checks.non_negative
    margin: checks.Rule = checks.finite  # on the difference of two arms

    def __reduce__(self) -> str:
        """There is one of each, also after pickling."""
        return self.name.upper()


BINOMIAL = Kind(
    "Binomial",
    units=("trial", "trials"),
    result="successes",
    threshold=checks.probability,
    true_value=checks.share,
    margin=RATE_GAP,
)
POISSON = Kind("Poisson", units=("unit of exposure", "units of exposure"))
EXPONENTIAL = Kind("Exponential", units=("failure", "failures"), result="failures")
NORMAL = Kind("Normal", Moments, "mean", result="mean", threshold=checks.finite, true_value=checks.finite)
KINDS = {kind.name.lower(): kind for kind in (BINOMIAL, POISSON, EXPONENTIAL, NORMAL)}


def shares_of(prior: Any) -> Sequence[Array]:
    """The weight of each part of a prior."""
    return getattr(prior, "weights", [floats(1)])


def parts_of(population: Population) -> tuple[Any, ...]:
    return population.parts if isinstance(population, MixedPopulation) else (population,)


def kind_of_model(model: object) -> Kind | None:
    """Of a model under one prior or a mixture."""
    return KINDS.get(model.alternatives[0].conjugate or "") if isinstance(model, Model) else None


def kind_of(*arms: Fit) -> Kind | None:
    """The kind that these fits share, if censoring or pooling has not taken away their closed form."""
    kind = kind_of_model(arms[0].model)
    for arm in arms:
        if kind is None or kind_of_model(arm.model) is not kind or hasattr(arm, "arms"):
            return None
        if not (isinstance(arm._summary, kind.summary) and is_conjugate(arm._populations.middle())):
            return None
    return kind


def is_conjugate(population: Population) -> bool:
    return all(isinstance(part, ConjugatePopulation) for part in parts_of(population))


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
    name = next((name for name in shared[::-1] if name in bests), NORMAL.name)  # the wider, if either needs it
    reason = f"a study must name its final analysis, and {name} fits best"
    is_plain = all(rows.columns.keys() == {"values", "counts"} for rows in each)
    if is_plain and (quantity == "mean" or (quantity is None and name.lower() not in KINDS)):
        name, reason = NORMAL.name, "the mean of many values is near normal whatever their shape"
    model, found = family_named(name)(), []
    for arm, rows in zip(arms, each, strict=True):
        found.append(model.fitted(replace(arm.sample, summary=model.summarise(rows).pooled(rows.pooling))))
        found[-1].choice = Choice(f"automatically, because {reason}", None)
    return found
