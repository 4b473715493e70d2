"""The base of every model: a family and a prior, which turn data into a fit."""

import reprlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, ClassVar, Generic, NamedTuple, Self, TypeVar

import numpy as np

from predecide.core import checks
from predecide.core.arrays import Array, Index, Mask, Real, floats, ignore_float_errors
from predecide.core.errors import InputError, listed
from predecide.core.groups import Groups
from predecide.core.ranged import Ranged, ranged
from predecide.data.censoring import with_censoring
from predecide.data.observing import observed
from predecide.data.rows import Role, Rows, is_single, read_rows
from predecide.data.sample import Sample
from predecide.data.summaries.summary import Summary
from predecide.distributions.law import Law
from predecide.inference.family import Family
from predecide.inference.population import Population
from predecide.models.fit import Fit
from predecide.models.priors.prior import IntervalPrior, MixturePrior, Prior

if TYPE_CHECKING:
    from predecide.inference.leave_out.base import LeftOut
    from predecide.inference.leave_out.cases import Cases

S = TypeVar("S", bound=Summary)

REPEATS = Role(checks.count)


class Span(NamedTuple):
    """The values that one setting of a prior can take, with a typical one and a typical step."""

    start: Real
    step: Real
    low: Real
    high: Real
    turns: bool = False  # whether a decision can turn back as the setting goes on rising


@dataclass(frozen=True)
class Model(ABC, Generic[S]):
    """A family of distributions with a prior. A subclass says how to summarise rows and what follows from a summary.

    Its fields may hold ranges. `posterior` and `problems` are called on copies with an array in place of each.
    """

    roles: ClassVar[Mapping[str, Role]]  # the columns that `fit` takes, "values" first
    total_size: ClassVar[checks.Rule] = checks.positive_count  # what m may be in a total of the next m
    value_noun: ClassVar[str] = "value"
    is_counted: ClassVar[bool] = False  # whether a value counts events in some trials or exposure

    of_lifetimes: ClassVar[bool] = False  # whether an exact value is always spoken of as a failure
    follows_time: ClassVar[bool] = False  # whether its `fit` takes `time`
    wider: ClassVar[str | None] = None  # the family to use if counts vary more than this one expects
    conjugate: ClassVar[str | None] = None  # which conjugate family it is, for methods that exist only for those
    normal_on: ClassVar[str | None] = None  # the link on whose scale values are normal, if there is one

    def __post_init__(self) -> None:
        """Check the settings."""

    @property
    def family(self) -> "Parametric | None":
        """The law of a row given its parameters, if the model has one."""
        return None

    @property
    def alternatives(self) -> "tuple[Model[S], ...]":
        """The models that it averages over; for most, only itself."""
        return (self,)

    @property
    def is_estimate(self) -> bool:
        """Whether its data are estimates with standard errors."""
        return False

    def own_prior(self, interval: IntervalPrior) -> Prior:
        """The prior of this family's kind that has this interval."""
        raise InputError(f"{type(self).__name__} takes no prior from an interval. Use Prior(mean=, n=).")

    @abstractmethod
    def summarise(self, rows: Rows) -> S:
        """A summary of each row by itself. If it takes only arithmetic and `rows.refuse`, an engine can work it out."""

    @abstractmethod
    def problems(self, summary: S) -> Mapping[str, Mask]:
        """Reasons for which groups have no proper posterior. Without groups they are raised."""

    @abstractmethod
    def population(self, summary: S) -> Population:
        """The posterior of every group. Those with a problem come with nan in their summary."""

    def parameter_count(self) -> int:
        """How many parameters the likelihood of one group has."""
        return 0 if self.family is None else len(self.family.links)

    def improper(self, summary: S) -> Mapping[str, Mask]:
        """As `problems`, but only those that leave no distribution. A fit may ask for more."""
        return self.problems(summary)

    def row_laws(self, population: Population, groups: Index | None, size: Array) -> Law:
        """The law of each of some rows, from their groups and their trials or exposure. It scores new rows."""
        return population.rows(groups, size if self.is_counted else None)

    def max_log_likelihood(self, summary: S) -> Array:
        """For each group; nan if the model has no likelihood."""
        return np.nan * summary.size()

    def left_out(self, fit: Any, cases: "Cases") -> "LeftOut":
        """Each row of a fit as the others predict it. By default they are fitted afresh."""
        from predecide.inference.leave_out.base import LeftOut

        return LeftOut(fit, cases)

    def describe(self) -> str:
        """The family and the prior, in the user's terms."""
        return f"{self.describe_family()}; {self.describe_prior()}"

    def describe_family(self) -> str:
        return type(self).__name__

    def describe_prior(self) -> str:
        return "default prior, worth no data"

    @abstractmethod
    def describe_data(self, summary: S) -> str:
        """How much data there is, in all groups together."""

    def describe_sample(self, sample: Sample[S]) -> str:
        """As `describe_data`, for a model whose words depend on the columns that were given."""
        return self.describe_data(sample.summary)

    def exposure_in(self, summary: S) -> Array:
        """For counts: each group's trials or exposure."""
        return summary.size()

    def describe_next(self, m: str) -> str:
        """The next m observations, each by itself."""
        return f"the next {m} {self.value_noun}s"

    def describe_span(self, m: str) -> str:
        """What a total of m covers."""
        return self.describe_next(m)

    def variants(self) -> "Ranged[Model[S]]":
        """This model at each point in the box of its ranges."""
        return ranged(self)

    def for_summary(self, summary: S) -> "Model[S]":
        """The model that a fit to these data holds."""
        return self

    def prior_weights(self, summary: S) -> Array:
        """The posterior probability of each of its `alternatives`, on a first axis."""
        return np.ones((1, *np.shape(summary.size())))

    def prior_span(self, setting: str, summary: S) -> Span:
        """Where to look for the value of a prior's setting at which two actions tie."""
        raise InputError(f'For {type(self).__name__}, equilibrium can only solve for "threshold".')

    def groups_at_once(self, summary: S) -> int | None:
        """If each group has a bulky posterior, and needs no other group: how many fit in about 100 MB."""
        return None

    def fitted(self, sample: Sample[S]) -> Fit:
        """The fit to a sample. A model whose fit offers more returns its own subclass."""
        return Fit(self, sample)

    @ignore_float_errors
    def fit(
        self,
        values: Any,
        *,
        data: Any = None,
        by: Any = None,
        pool: bool = False,
        batch: Any = None,
        between_sd: float | None = None,
        **columns: Any,
    ) -> Fit:
        """Fit the model to data. The arguments are those of `Normal.fit`, but only a parametric family can pool.

        Returns:
            A `Fit`, with groups if `by` is given.
        """
        if checks.one_of("pool", pool, (True, False)) or batch is not None:
            raise InputError(
                "Pooling needs a parameter that groups can share, and learns its prior from them. Name another family "
                "with no prior, such as Normal()."
            )
        refuse_unpooled(between_sd)
        sample = self.observe(values, data, by, columns)
        return self.fitted(sample if sample.batches else sample.without_rows())  # lets go of a file or an engine

    def observe(self, values: Any, data: Any, by: Any, columns: Mapping[str, Any]) -> Sample[S]:
        """Read, check and summarise the arguments of `fit` or `update`."""
        sources = {"values": values} | {role: source for role, source in columns.items() if source is not None}
        sources, roles = with_censoring(sources, self.roles)
        for role in sources.keys() - self.roles.keys():
            raise InputError(f"{type(self).__name__} takes no {role}=. It takes: {listed(list(self.roles)[1:])}.")
        if is_single(values):
            raise InputError(f"values must be a list, an array or a column name. For one value, write [{values}].")
        return observed(self.summarise, sources, roles, data, by)


@dataclass(frozen=True)
class Parametric(Model[Any], Family):
    """A model that is also a family, so that a structure can move its first parameter."""

    @property
    def family(self) -> Self:
        return self

    def _for_roles(self, roles: Collection[str]) -> Self:
        """The family as it is for rows with these columns. Its totals may depend on whether they have exposures."""
        return self

    def _with_free_spread(self) -> "Parametric":
        """The family in which the spread is a parameter, even if this one knows it."""
        return self


@ignore_float_errors
def sample_of_summaries(
    summarise: Callable[[Rows], S], data: Any, by: Any, sources: Mapping[str, tuple[Any, Role]]
) -> Sample[S]:
    """Arrays give a group for each entry, unless `data` or `by` says how they merge."""
    roles = {name: role for name, (_, role) in sources.items()}
    rows, missing = read_rows({name: source for name, (source, _) in sources.items()}, roles, data, by)
    if data is None and by is None and rows.origins:
        dropped = np.zeros(rows.size) if rows.kept is None else floats(~rows.kept)
        rows, missing = replace(rows, groups=Groups.numbered(len(dropped)), codes=rows.positions), dropped
    return Sample.of(summarise(rows), rows, missing).without_rows()


def refuse_unpooled(between_sd: float | None) -> None:
    if between_sd is not None:
        raise InputError("between_sd has no effect without pool=True or batch=. Leave it out.")


def checked_prior(model: Model[Any], prior: object) -> Prior | None:
    """The model's prior. One given as an interval is first replaced by the model's own kind.

    A mixture gives None, since each part is checked as a model of its own.
    """
    if isinstance(prior, MixturePrior):
        for part in model.alternatives:
            part.variants().single("A model with a mixture prior")
        return None
    if isinstance(prior, IntervalPrior):
        object.__setattr__(model, "prior", prior := model.own_prior(prior))
    if prior is None or isinstance(prior, Prior):
        return prior
    name = type(model).__name__
    raise InputError(
        f"{name} takes a Prior, but it was given {reprlib.repr(prior)}. It is a model to be fitted to data, not a "
        f"distribution: write {name}().fit(values) or {name}().from_summary(...). For a distribution with known "
        "parameters, use one from scipy.stats."
    )


def repeated(rows: Rows, values: Array) -> Array:
    """What each row adds to a total, given how often it is repeated."""
    return values * rows.columns["counts"] if "counts" in rows.columns else values
