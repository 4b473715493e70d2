"""The fits of groups that borrow from each other, and of values that come in batches."""

from collections.abc import Mapping
from copy import copy
from dataclasses import replace
from functools import cached_property
from operator import methodcaller
from typing import Any, NamedTuple

import numpy as np

from predecide.core import checks
from predecide.core.arrays import Array, Index, Mask, floats, ignore_float_errors
from predecide.core.errors import InputError
from predecide.data.rows import Rows
from predecide.data.sample import Sample
from predecide.data.summaries.distinct import Distinct
from predecide.distributions.distribution import Distribution
from predecide.inference.family import Theta
from predecide.inference.leave_out.cases import Cases
from predecide.models.censored_fit import CensoredFit
from predecide.models.fit import Fit
from predecide.models.pooled.cells import merged_sample, sample_by_batch, studies_of
from predecide.models.pooled.hierarchy import NEW, NO_GROUP, Hierarchy, Layout, Targets
from predecide.models.pooled.population import BatchPopulation, GroupPopulation
from predecide.models.pooled.structure import Hierarchical
from predecide.models.priors.prior import Prior
from predecide.present import words
from predecide.present.charts import Chart
from predecide.present.report import Report

WITHIN_GROUPS = ("dispersion", "skew")  # the warnings that mean the same whatever the groups' effects are


class RowLayout(NamedTuple):
    """The rows of a fit, with codes for their studies, and the group of each in each term."""

    cases: Cases
    groups: Index
    x: Array | None = None
    has_intercept: bool = True
    by_batch: bool = False  # whether a whole group is left out at a time


class HierarchicalFit(CensoredFit):
    """The answers at some targets of a hierarchical posterior. `origin` is the fit that the data were given to."""

    model: Hierarchical

    def __init__(
        self,
        model: Hierarchical,
        sample: Sample[Any],
        population: GroupPopulation,
        origin: "HierarchicalFit | None" = None,
        place: str = "",
    ) -> None:
        self._population, self._origin, self._place = population, origin, place
        super().__init__(model, sample)

    @property
    def _hierarchy(self) -> Hierarchy:
        return self._population.hierarchy

    @property
    def _terms(self) -> list[str]:
        """The names of the sds between groups, besides "between_sd" for the only one."""
        return self._origin._terms if self._origin else []

    def _problems(self) -> dict[str, Mask]:
        study = self._population.targets.study.reshape(self.shape)
        return {reason: np.asarray(found[study]) for reason, found in self._hierarchy.problems.items()}

    def _population_under(self, model: object) -> GroupPopulation:
        return self._population

    @property
    def model_name(self) -> str:
        base = self.model.base
        return "Normal" if base.is_estimate else "RootNormal" if base.normal_on == "sqrt" else type(base).__name__

    def typical_size(self) -> Array | None:
        return super().typical_size() if self._population.size is None else self._population.size

    @cached_property
    def warnings(self) -> Mapping[str, str]:
        return self._origin.warnings if self._origin else self._own_warnings()

    def _own_warnings(self) -> Mapping[str, str]:
        return {}

    def _view(self, sample: Sample[Any], targets: Targets, place: str = "") -> "HierarchicalFit":
        population = GroupPopulation(self._hierarchy, targets, (len(sample.groups),) if sample.groups else ())
        return HierarchicalFit(replace(self.model, in_one_batch=False), sample, population, self._origin or self, place)

    def __getitem__(self, key: Any) -> "HierarchicalFit":
        """The fit of one group, which still borrows from the others."""
        sample = self.sample.group(key)
        assert self.grouping is not None
        chosen, sizes = np.array([self.grouping.place(key)]), self._population.size
        size = None if sizes is None else sizes[chosen].reshape(())
        population = replace(self._population, targets=self._population.targets.take(chosen), shape=(), size=size)
        place = f"for {words.label(key)}"
        return HierarchicalFit(self.model, sample, population, self._origin or self, place)

    def _studies(self) -> Sample[Any]:
        """The data of each set of groups that were fitted together."""
        return self._origin._studies() if self._origin and self.shape and not self._terms else self.sample

    @ignore_float_errors
    def new_group(self) -> "HierarchicalFit":
        """What to expect of a group that has not been seen. It answers every question of the family.

        Returns:
            A fit without groups.

        Examples:
            >>> past = pre.Binomial().from_summary([23, 12, 19, 9], [107, 44, 51, 39], pool=True)
            >>> round(past.new_group().posterior("rate").median(), 2)
            0.26
        """
        sample, targets = self._studies().without_rows(), self._population.targets
        targets = targets if sample.groups else targets.take(np.zeros(1, dtype=np.intp))
        return self._view(sample, targets._replace(groups=np.full_like(targets.groups, NEW)), "for a new group")

    @ignore_float_errors
    def as_prior(self, robust: float = 0) -> Prior:
        """A new group's distribution as a prior for a new study: the meta-analytic-predictive prior.

        It is the smallest mixture of the family's conjugate priors that matches the quantiles of `new_group()`.

        Args:
            robust: The weight of a further, vague part, which lets the new data overrule the old: Beta(1, 1) for a
                proportion, and otherwise the worth of one event or one value.

        Returns:
            A `Prior` for `Binomial`, `Poisson`, `Exponential` or `Normal`. Its `effective_n` says what it is worth.

        Raises:
            InputError: If the family takes no prior, or `robust` is not from 0 to less than 1.

        Examples:
            >>> past = pre.Binomial().from_summary([23, 12, 19, 9], [107, 44, 51, 39], pool=True)
            >>> round(past.as_prior().effective_n)
            17
        """
        from predecide.models.pooled.as_prior import matching_prior

        new = self.new_group()
        if new.grouping:
            raise InputError("as_prior needs one set of batches. Take one group first: fit[key].as_prior().")
        weight = checks.Rule("from 0 to less than 1", lambda x: (x >= 0) & (x < 1)).one("robust", robust)
        return matching_prior(self.model.base, new._population, weight)

    def posterior(self, name: str) -> Distribution:
        """The distribution of a parameter of the family, or of "between_sd", the sd of the groups' effects.

        Returns:
            A `Distribution`.
        """
        terms = self._terms
        if name == "between_sd" and len(terms) > 1:
            raise InputError(f"This fit has several sds between groups. Ask for one of: {', '.join(terms)}.")
        if name not in ("between_sd", *terms):
            return super().posterior(name)
        fit = self.new_group() if self.shape and len(self._hierarchy.place) == 1 and not terms else self
        term = terms.index(name) if name in terms else 0
        return fit._ask("the sd between groups" if name == "between_sd" else name, methodcaller("between_sd", term))

    @property
    def _as_arm(self) -> "HierarchicalFit":
        """For a difference or a ratio, which takes its two fits as independent."""
        if self._terms or np.any(self._population.targets.groups >= 0):
            raise InputError(
                "Pooled groups share parameters, so they cannot be contrasted as if independent. Use "
                'compare(fit).probability_order, or put what differs in a formula, as in "y ~ arm + (1 | group)".'
            )
        arm = copy(self)
        arm.model = replace(self.model, known=self._population)
        return arm

    def _require_lifetimes(self) -> None:
        if self.model.is_counted or self.model.is_estimate:
            raise InputError(f"{self.model_name} is not a model of lifetimes here, so its units have no age.")

    def _remaining(self, name: str, age: Array) -> Distribution:
        self._require_lifetimes()
        return self._ask(name, methodcaller("remaining", age))

    def _failures(self, name: str, units: Distinct, within: Array) -> Distribution:
        self._require_lifetimes()
        return self._ask(name, methodcaller("failures", units, within))

    def _running_units(self, counts: Any) -> Distinct:
        self._require_lifetimes()
        if np.any(self._population.targets.groups < 0) or self._terms:
            raise InputError("These answers are not for the groups that the running units are in. Give ages.")
        return super()._running_units(counts)

    def predict_count(self, m: Any, *, above: Any = None, below: Any = None) -> Distribution:
        """The distribution of how many of the next `m` observations fall strictly above, below or between limits."""
        return (Fit if self.model.is_counted else CensoredFit).predict_count(self, m, above=above, below=below)

    def chart(self) -> Chart:
        return Fit.chart(self)

    def update(self, values: Any, *, data: Any = None, by: Any = None, **columns: Any) -> "HierarchicalFit":
        raise InputError("This is one part of a pooled fit. Update the whole fit, then take this part again.")

    def _joint_parameters(self, size: int, rng: np.random.Generator) -> Theta | None:
        """Draws of all groups' parameters together, as groups × draws; None if the groups share nothing."""
        return self._population.joint_parameters(size, rng)

    def _row_layout(self, cases: Cases) -> RowLayout:
        raise InputError("This is one part of a pooled fit, whose groups share their data. Check the whole fit.")

    def _spread_in_words(self) -> dict[str, str]:
        if len(self._hierarchy.place) > 1:
            return {}
        link = self.model.base.normal_on or self.model.base.first_link
        scale = {"identity": "", "sqrt": " in square roots", "log": " on the log scale", "logit": " in log odds"}[link]
        said = []
        for name in self._terms or ["between_sd"]:
            low, middle, high = map(words.number, self.posterior(name).laws.middle().ppf(floats([0.025, 0.5, 0.975])))
            said.append(f"{name if self._terms else 'sd between groups'} {middle}{scale} (95%: {low} to {high})")
        return {"Spread": "; ".join(said)}

    def facts(self) -> Mapping[str, str]:
        if self._origin:
            return {**self._origin.facts(), **({"Answer": self._place} if self._place else {})}
        return {**super().facts(), **self._spread_in_words()}


def _warnings_within(model: Hierarchical, cells: Sample[Any]) -> dict[str, str]:
    if isinstance(cells.summary, Distinct) or not cells.batches or model.base.normal_on == "sqrt":
        return {}
    try:
        found = model.base.fitted(cells).warnings
    except InputError:  # no group can be fitted alone
        return {}
    return {kind: found[kind] for kind in WITHIN_GROUPS if kind in found}


class PooledFit(HierarchicalFit):
    """Groups that borrow from each other. Every answer is for each group, with the spread between them averaged over.

    Examples:
        >>> fit = pre.Binomial().from_summary([0, 18, 8, 46], [47, 148, 119, 810], by=list("abcd"), pool=True)
        >>> fit.posterior("rate").median().round(3)
        array([0.03 , 0.107, 0.064, 0.057])
    """

    def __init__(self, model: Hierarchical, sample: Sample[Any]) -> None:
        assert sample.groups is not None
        sample.remarks.require_one_unit(sample.units or [])
        study, groups = np.zeros(len(sample.groups), dtype=np.intp), np.arange(len(sample.groups))[None]
        hierarchy = model.hierarchy(Layout(sample.summary, study, 1, groups)).solved()
        super().__init__(model, sample, GroupPopulation(hierarchy, Targets(study, groups), study.shape))

    def _studies(self) -> Sample[Any]:
        sample = self.sample.without_rows()
        if self.model.is_estimate:  # estimates do not merge
            return replace(sample, summary=sample.summary.take(0), groups=None, missing=floats(sample.missing.sum()))
        return merged_sample(sample, self._population.targets.study, None)

    def _own_warnings(self) -> Mapping[str, str]:
        return _warnings_within(self.model, self.sample)

    @ignore_float_errors
    def update(self, values: Any, *, data: Any = None, by: Any = None, **columns: Any) -> "PooledFit":
        """A new fit that also knows these data, which may bring new groups. The arguments are those of `fit`."""
        by = self.grouping.columns if by is None and data is not None and self.grouping else by
        return PooledFit(self.model, self.sample.plus(self.model.observe(values, data, by, columns)))

    def _of_first(self) -> Distribution:
        base = self.model.base
        return self.posterior("mean" if base.normal_on == "sqrt" else next(iter(base.links)))

    def report(self) -> Report:
        return self._of_first().report()

    def chart(self) -> Chart:
        """Each group's own parameter, with its 95% interval."""
        return self._of_first().chart()

    def _row_layout(self, cases: Cases) -> RowLayout:
        return RowLayout(Cases(cases.batches, None), cases.codes[None])


class BatchFit(HierarchicalFit):
    """Values that come in batches. Every answer is about values that each come from a new batch.

    `cells` is the sample with a group for each batch, whose label is the last in its key.

    Examples:
        >>> sizes = [10.1, 10.3, 10.2, 9.6, 9.8, 9.7, 10.6, 10.4, 10.5, 9.9, 10.1, 10.0]
        >>> fit = pre.Normal().fit(sizes, batch=list("aaabbbcccddd"))
        >>> [round(end, 1) for end in fit.prediction_interval(0.95)]
        [9.0, 11.2]
    """

    def __init__(self, model: Hierarchical, cells: Sample[Any]) -> None:
        assert cells.groups is not None
        cells.require_one_unit()
        self.cells, (study, groups) = cells, studies_of(cells.groups, len(cells.groups.columns) - 1)
        count = len(groups) if groups else 1
        hierarchy = model.hierarchy(Layout(cells.summary, study, count, np.arange(len(study))[None])).solved()
        targets = Targets(np.arange(count), np.full((1, count), NO_GROUP))
        population = BatchPopulation(hierarchy, targets, (count,) if groups else (), None, model.in_one_batch)
        super().__init__(model, merged_sample(cells, study, groups), population)

    def _own_warnings(self) -> Mapping[str, str]:
        return _warnings_within(self.model, self.cells)

    @ignore_float_errors
    def update(self, values: Any, *, data: Any = None, by: Any = None, batch: Any = None, **columns: Any) -> "BatchFit":
        """A new fit that also knows these data, which may bring new batches. The arguments are those of `fit`."""
        assert self.cells.groups is not None
        if data is not None:
            *names, last = self.cells.groups.columns
            by, batch = (names or None) if by is None else by, last if batch is None else batch
        if batch is None:
            raise InputError("This fit has batches, so give batch=, the batch of each new value.")
        return BatchFit(self.model, self.cells.plus(sample_by_batch(self.model, values, data, by, batch, columns)))

    def _new_rows(self, values: Any, data: Any, by: Any, columns: Mapping[str, Any]) -> tuple[Rows, Any]:
        return super()._new_rows(values, data, by, {role: each for role, each in columns.items() if role != "batch"})

    @property
    def _for_subgroups(self) -> Fit:
        """Values that are sampled together share a batch, whose effect does not average out."""
        return self.new_group()

    def _row_layout(self, cases: Cases) -> RowLayout:
        return RowLayout(cases, Cases.of(self.cells, "This").codes[None], by_batch=True)

    def facts(self) -> Mapping[str, str]:
        facts = dict(super().facts())
        facts["Data"] += f"; {words.counted(self._hierarchy.group_counts.sum(), 'batch', 'batches')}"
        return facts
