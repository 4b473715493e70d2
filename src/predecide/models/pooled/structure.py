"""A family with groups' effects, as a model: it picks the inference, and speaks in the family's words."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NoReturn

from predecide.core import checks
from predecide.core.arrays import Mask
from predecide.core.errors import InputError
from predecide.core.ranged import Ranged, fixed
from predecide.data.rows import Rows
from predecide.data.sample import Sample
from predecide.data.summaries.summary import Moments
from predecide.inference.population import Population
from predecide.models.model import Model, Parametric
from predecide.models.pooled.general import GeneralHierarchy
from predecide.models.pooled.hierarchy import Layout
from predecide.models.pooled.linear import LinearHierarchy

if TYPE_CHECKING:
    from predecide.inference.leave_out.base import LeftOut
    from predecide.inference.leave_out.cases import Cases


@dataclass(frozen=True)
class Hierarchical(Model[Any]):
    """`structure` says in words how the rows are grouped."""

    base: Parametric
    structure: str
    between_sd: float | None = None
    in_one_batch: bool = False  # whether a total of trials or exposure is one new row
    known: Population | None = field(default=None, compare=False)  # the posterior, for the model of a contrast's arm

    def __post_init__(self) -> None:
        base: Any = self.base
        if base.family is None:
            raise InputError(f"{type(base).__name__} has no parameter that groups could share. Name another family.")
        if base.family is not base or getattr(base, "prior", None) is not None:
            raise InputError("Pooling learns the prior from the groups, so the model must have none. Leave it out.")
        base.variants().single("Pooling")
        if self.between_sd is not None:
            object.__setattr__(self, "between_sd", checks.positive.one("between_sd", self.between_sd))
        for name in ("roles", "total_size", "value_noun", "of_lifetimes", "is_counted"):
            object.__setattr__(self, name, getattr(base, name))

    def hierarchy(self, layout: Layout) -> LinearHierarchy | GeneralHierarchy:
        """With its problems found, but not yet solved."""
        base: Any = self.base
        if base.normal_on and isinstance(layout.summary, Moments):
            errors = getattr(layout.summary, "se", None)
            family = base._with_free_spread()
            return LinearHierarchy(family, layout, self.between_sd, getattr(base, "sd", None), errors)
        if len(layout.groups) > 1:
            raise InputError(
                "Only Normal and LogNormal, with no censored values, take several (1 | group) terms. Keep one."
            )
        return GeneralHierarchy(base, layout, self.between_sd)

    @property
    def family(self) -> Parametric:
        return self.base

    @property
    def is_estimate(self) -> bool:
        return self.base.is_estimate

    def variants(self) -> Ranged[Model[Any]]:
        return fixed(self)

    def observe(self, values: Any, data: Any, by: Any, columns: Mapping[str, Any]) -> Sample[Any]:
        return self.base.observe(values, data, by, columns)

    def summarise(self, rows: Rows) -> Any:
        return self.base.summarise(rows)

    def problems(self, summary: Any) -> Mapping[str, Mask]:
        return self.base.problems(summary)

    def population(self, summary: Any) -> Population:
        return self.fitted(summary) if self.known is None else self.known

    def fitted(self, sample: Sample[Any]) -> NoReturn:
        raise InputError("This would fit each group alone, and so undo the pooling. Give it a fit without pooling.")

    def left_out(self, fit: Any, cases: "Cases") -> "LeftOut":
        from predecide.models.pooled.left_out import PooledLeftOut

        return PooledLeftOut(fit, cases)

    def exposure_in(self, summary: Any) -> Any:
        return self.base.exposure_in(summary)

    def describe(self) -> str:
        return f"{self.base.describe_family()}; {self.structure}"

    def describe_data(self, summary: Any) -> str:
        return self.base.describe_data(summary)

    def describe_sample(self, sample: Sample[Any]) -> str:
        return self.base.describe_sample(sample)

    def describe_next(self, m: str) -> str:
        return self.base.describe_next(m)

    def describe_span(self, m: str) -> str:
        return self.base.describe_span(m) + ", in one new batch" * self.in_one_batch
