"""Regressions with `(1 | group)` terms."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property, partial
from operator import methodcaller
from typing import Any, NamedTuple, NoReturn

import numpy as np

from predecide.core.arrays import Array, arrays_in, floats, ignore_float_errors, unwrapped
from predecide.core.choices import Side
from predecide.core.errors import InputError, listed, unknown_name
from predecide.core.ranged import fixed
from predecide.data import limits
from predecide.data.formulas.design import Design
from predecide.data.formulas.design_samples import design_sample
from predecide.data.formulas.expressions import FUNCTIONS, Factor
from predecide.data.formulas.formula import Formula
from predecide.data.formulas.levels import places_among
from predecide.data.formulas.records import Source, first_part, inputs_of, table_for
from predecide.data.labels import Coded, crossed
from predecide.data.limits import TooManyRows
from predecide.data.rows import Rows, group_names
from predecide.data.sample import Sample
from predecide.data.summaries.scatter import Scatter
from predecide.data.summaries.summary import LogMoments, Moments, Pooling
from predecide.distributions.distribution import Distribution, Subject
from predecide.inference.family import Observed
from predecide.inference.leave_out.cases import Cases
from predecide.inference.row_forecasts import RowForecasts
from predecide.models.choosing.auto import Auto
from predecide.models.choosing.kinds import are_counts
from predecide.models.families.lognormal import LogNormal
from predecide.models.families.normal import Normal
from predecide.models.linear.least_squares import rank_problems, require_full_rank
from predecide.models.linear.observations import solved
from predecide.models.model import Model
from predecide.models.new_rows import read_new_rows
from predecide.models.pooled.automatic import best_scale, family_to_pool
from predecide.models.pooled.cells import part_of_keys, studies_of
from predecide.models.pooled.fits import HierarchicalFit, RowLayout
from predecide.models.pooled.grouping import GroupedFormula
from predecide.models.pooled.hierarchy import NEW, NO_GROUP, Layout, Targets
from predecide.models.pooled.linear import LinearHierarchy
from predecide.models.pooled.population import GroupPopulation
from predecide.models.pooled.structure import Hierarchical
from predecide.models.regression.at_rows import PlacedRows
from predecide.models.regression.formula_fit import SIZES
from predecide.models.regression.objections import (
    COUNTS,
    FROM_ZERO,
    POSITIVE,
    WITH_ZEROS,
    first_table,
    has_words,
    objection_in,
)
from predecide.models.regression.roots import ExactRoots, RootNormal, Tobit
from predecide.models.regression.term_table import table_of_terms
from predecide.present import words
from predecide.present.charts import Chart, Ranked
from predecide.present.report import Cells, Report, Table

FAR_FROM_ZERO = 4  # sds


def fit_mixed(text: str, family: Any, data: Any, by: Any, columns: Mapping[str, Any]) -> "MixedFit":
    """`Regression.fit` for a formula with grouping terms. `columns` has the family's own, and `between_sd`."""
    formula, by_names = GroupedFormula.parse(text), group_names(by, data)
    columns = {role: source for role, source in columns.items() if source is not None}
    between_sd = columns.pop("between_sd", None)
    formula, family = _with_family(formula, family, data, columns)
    model = Hierarchical(family, f"{text.strip()}, with the spread between groups averaged over", between_sd)
    if clash := set(by_names) & set(formula.columns):
        raise InputError(f'"{clash.pop()}" is both in by and in a (1 | group) term. Leave it out of one.')
    for role in columns.keys() - model.roles.keys():
        raise InputError(f"{type(family).__name__} takes no {role}=. It takes: {listed(list(model.roles)[1:])}.")
    cells = _read_cells(model, formula.fixed, data, [*by_names, *formula.columns], columns)
    return MixedFit(replace(model, base=family._for_roles(columns)), formula, cells, len(by_names), columns)


class _Cells(NamedTuple):
    """Entries of data, each a row or the summary of a cell. The groups of `rows` are the cells."""

    design: Design
    rows: Rows
    missing: Array
    entries: Any
    x: Array
    factor: Array | None
    length: float  # the number of rows


def _read_cells(model: Hierarchical, formula: Formula, data: Any, by: list[str], columns: Mapping[str, Any]) -> _Cells:
    """Of normal values that are too many to hold, a summary of each cell will do."""
    response, scale = formula.responses[0], model.base.normal_on
    is_summed = scale and type(model.base) is not RootNormal and not columns
    try:
        source = Source(response, by, columns, table_for(formula, response, data, by, columns))
    except TooManyRows:
        if is_summed and not has_words(formula, first_table(formula, data)):
            return _summed_cells(formula, str(scale), data, by)
        source = Source.of(formula, response, data, by, columns)
    if source.parts is not None:
        raise TooManyRows(
            f"With (1 | group), this needs every different row, and there are more than {limits.MOST_DISTINCT:,}. "
            "Round the predictors, or take fewer rows. Only plain normal and lognormal values have no such limit."
        )
    design, rows, missing = source.read(formula, model.roles)
    length = rows.size if source.times is None else source.times[rows.positions].sum()
    return _Cells(design, rows, missing, model.summarise(rows), design.matrix(inputs_of(rows)), None, length)


def _summed_cells(formula: Formula, scale: str, data: Any, by: list[str]) -> _Cells:
    response = formula.responses[0]
    if scale != "identity":
        response = Factor(f"{scale}({response.name})", (FUNCTIONS[scale], response.calculation), "number")
    design, sample = design_sample(replace(formula, responses=(response,)), data, by)
    n, mean, factor = sample.summary.n, sample.summary.mean, sample.summary.factor
    entries = (LogMoments if scale == "log" else Moments)(n, mean[-1], np.sum(factor[:, -1] ** 2, axis=0))
    rows = Rows({}, len(n), {}, sample.groups, np.arange(len(n)), remarks=sample.remarks)
    return _Cells(replace(design, formula=formula), rows, sample.missing, entries, mean[:-1].T, factor, n.sum())


def _with_family(
    formula: GroupedFormula, family: Any, data: Any, columns: Mapping[str, Any]
) -> tuple[GroupedFormula, Any]:
    """A normal log(y) is a lognormal y. With no family named, the columns and the response say which it is."""
    response = formula.fixed.responses[0]
    if link := response.link:
        if family not in (None, Normal()):
            raise InputError(f"With (1 | group), put {response.name} in a column of its own, and name that.")
        in_own_units = formula._replace(fixed=replace(formula.fixed, responses=(response.in_own_units,)))
        return in_own_units, LogNormal() if link == "log" else ExactRoots()
    if isinstance(family, Model) and not isinstance(family, Auto):
        return formula, family
    if family is not None and not isinstance(family, Auto):
        raise InputError("family must be a model such as pre.Binomial().")
    if family is None and response.kind != "column":
        return formula, Normal()
    is_default = family is None and not columns
    return formula, _default_family(formula, data) if is_default else _picked_by_auto(formula, data, columns)


def _picked_by_auto(formula: GroupedFormula, data: Any, columns: Mapping[str, Any]) -> Any:
    response = formula.fixed.responses[0]
    read = partial(Auto().observe, response.columns[0], by=formula.columns, columns=columns)
    try:
        return family_to_pool(read(data))
    except TooManyRows:
        return family_to_pool(read(first_part(formula.fixed, response, data, formula.columns, columns)))


def _default_family(formula: GroupedFormula, data: Any) -> Any:
    """One that is normal on some scale, unless the response is yes or no, has non-detects or speaks against that."""
    picked = partial(_picked_by_auto, formula, data, {})
    table, name = first_table(formula.fixed, data, formula.columns), formula.fixed.responses[0].name
    if not table[name].is_numeric() or has_words(formula.fixed, table):
        return picked()
    values = table[name].numbers()
    if not any(np.any(np.abs(some * (1 - some)) > 0) for some in (values[:100], values)):
        return picked()
    if np.nanmin(values) < 0 or np.nanmean(values) > FAR_FROM_ZERO * np.nanstd(values):
        return Normal()
    try:
        design, sample = design_sample(formula.fixed, table)
        require_full_rank(sample.summary, design.names, [name], intercept=formula.fixed.intercept, model="")
    except InputError:  # the model with its groups will say what is wrong, if anything is
        return Normal()
    rows, is_single = sample.batches[0], len(formula.terms) == 1  # only least squares takes several
    reason = objection_in(design, solved(design, sample.summary), rows, None)
    if np.nanmin(values) > 0 and formula.fixed.intercept:
        if is_single and reason and are_counts(values[rows.positions]) and (found := picked()).is_counted:
            return found
        terms = (crossed([table[column].labels() for column in term]) for term in formula.terms)
        group = max(terms, key=lambda each: len(each.keys)).codes[rows.positions]
        found = best_scale(values[rows.positions], np.ones(rows.size), group, design.matrix(rows))
        return found if is_single or found.normal_on else ExactRoots()
    if not is_single:
        return ExactRoots() if reason in (WITH_ZEROS, COUNTS, POSITIVE) else Normal()
    if reason == FROM_ZERO:
        return Tobit()
    return RootNormal() if reason == WITH_ZEROS else picked() if reason else Normal()


class MixedFit(HierarchicalFit):
    """A regression with an effect for each group. It predicts `at` new rows, of groups that were seen or are new.

    `posterior` takes a coefficient's name, the family's other parameters such as "sd", and "sd[group]" for each term,
    or "between_sd" if there is one.

    Examples:
        >>> table = {"lot": list("aaabbbcccddd"), "month": [0, 6, 12] * 4}
        >>> table["assay"] = [100.2, 98.9, 97.7, 101.4, 100.3, 98.8, 99.1, 98.0, 96.9, 100.6, 99.2, 98.3]
        >>> fit = pre.Regression("assay ~ month + (1 | lot)").fit(table)
        >>> round(fit.coefficients["month"], 2), round(fit.predict({"month": 18, "lot": "b"}).median(), 1)
        (-0.2, 97.8)
    """

    has_predictors = True

    def __init__(
        self,
        model: Hierarchical,
        formula: GroupedFormula,
        read: _Cells,
        by_count: int,
        sources: Mapping[str, Any],
    ) -> None:
        design, rows, missing, entries, x, factor, self._length = read
        cells, cell = rows.groups, rows.codes
        assert cells is not None and cell is not None
        self.design, self._formula, self._sources = design, formula, sources
        study, groups = studies_of(cells, by_count)
        self._labels = [
            part_of_keys(cells, [*range(by_count), *map(cells.columns.index, term)]) for term in formula.terms
        ]
        codes = np.stack([each.codes[cell] if len(cells.columns) > 1 else cell for each in self._labels])
        count = len(groups) if groups else 1
        row_study = study[cell] if groups else np.broadcast_to(np.intp(0), rows.size)
        self._layout = Layout(entries, row_study, count, codes, x, formula.fixed.intercept, factor)
        hierarchy = model.hierarchy(self._layout)
        into = Pooling(rows.size, row_study if groups else None, count)
        if isinstance(hierarchy, LinearHierarchy):
            scatter, responses = hierarchy.scatter, design.response_names
            owner = hierarchy.study_of[hierarchy.major]
            summary = type(entries)(*arrays_in(hierarchy.by_group)).pooled(Pooling(len(owner), owner, count))
            summary = summary if groups else summary.take(0)
        else:
            scatter = Scatter.of_rows(x).pooled(Pooling(rows.size, row_study, count))
            summary, responses = entries.pooled(into), []
        ranks = rank_problems(scatter, design.names, responses, intercept=formula.fixed.intercept)
        hierarchy.problems = ranks | hierarchy.problems
        left_out = floats(np.bincount(study, missing, count)).reshape((count,) if groups else ())
        kept = (replace(rows, groups=groups, codes=row_study if groups else None),) if factor is None else ()
        sample = Sample(summary, groups, left_out, kept, (), frozenset(rows.columns), rows.remarks)
        targets = Targets(np.arange(count), np.full((len(codes), count), NEW), np.zeros((count, len(design.names))))
        super().__init__(model, sample, GroupPopulation(hierarchy.solved(), targets, left_out.shape))

    @property
    def model_name(self) -> str:
        return "Regression"

    @property
    def response(self) -> str:
        return self.design.response_names[0]

    @property
    def variable(self) -> str:
        return self.response

    @property
    def _terms(self) -> list[str]:
        return [f"sd[{':'.join(term)}]" for term in self._formula.terms]

    def _coefficient(self, place: int) -> GroupPopulation:
        targets = self._population.targets
        x = np.zeros((len(targets.study), len(self.design.names)))
        x[:, place] = 1
        return replace(self._population, targets=Targets(targets.study, np.full_like(targets.groups, NO_GROUP), x))

    @ignore_float_errors
    def posterior(self, name: str) -> Distribution:
        """The distribution of a coefficient, of an sd between groups, or of another parameter of the family.

        Returns:
            A `Distribution`.
        """
        if name in self.design.names:
            law = self._coefficient(self.design.names.index(name)).predictor()
            return Distribution(fixed(law), Subject(f"the coefficient {name}", self))
        known = [*self.design.names, *self._terms, "between_sd", *list(self.model.base.links)[1:]]
        if name not in known:
            raise unknown_name("parameter", name, known)
        return self._anywhere.posterior(name)

    @cached_property
    def _anywhere(self) -> HierarchicalFit:
        """A fit to ask about the parameters that all rows share."""
        return self._view(self.sample, self._population.targets)

    @cached_property
    @ignore_float_errors
    def coefficients(self) -> dict[str, Any]:
        """The posterior means of the coefficients, by name."""
        hierarchy, width = self._hierarchy, len(self.design.names)
        study = np.repeat(live := np.flatnonzero(hierarchy.place >= 0), width)
        targets = Targets(
            study, np.full((len(self._labels), len(study)), NO_GROUP), np.tile(np.eye(width), (len(live), 1))
        )
        shared = hierarchy.shared.condensed(1) if hierarchy.is_settled else hierarchy.nodes_for(len(study))
        effects, means = hierarchy.effects(targets, shared), np.full((len(hierarchy.place), width), np.nan)
        given = effects.first(np.arange(len(shared.weights)), floats(0))
        means[live] = np.sum(effects.weights * given, axis=1).reshape(-1, width)
        return {
            name: unwrapped(each.reshape(self.shape)) for name, each in zip(self.design.names, means.T, strict=True)
        }

    def _targets(self, rows: PlacedRows) -> Targets:
        table, entries, matrix, study, _ = rows
        labels = {name: table[name].labels() for name in self._formula.columns if name in table}
        codes = np.full((len(self._labels), len(study)), NEW)
        for own, term, known in zip(codes, self._formula.terms, self._labels, strict=True):
            if set(term) <= labels.keys():
                parts = [Coded(labels[name].codes[entries], labels[name].keys) for name in term]
                outer = self.grouping.by_column().values() if self.grouping else ()
                found = crossed([*(Coded(study, keys) for keys in outer), *parts])
                own[:] = np.nan_to_num(places_among(known.keys, found.keys), nan=NEW)[found.codes]
        return Targets(study, codes, matrix)

    @ignore_float_errors
    def at(self, new: Any = None) -> HierarchicalFit:
        """The fit at each row of `new`, which answers every question of the family.

        Args:
            new: A table or a dict with the predictors, and with the trials or exposure unless they are 1. A row is in
                the group that it names if that was seen, and in a new group if its label is new or the column is
                absent. A dict of single values gives floats.

        Returns:
            A fit with a group for each row.
        """
        named = {role: name for role in SIZES if isinstance(name := self._sources.get(role), str)}
        rows = PlacedRows.of(self.design, new, self.grouping, [*self._formula.columns, *named.values()])
        targets, groups = self._targets(rows), rows.groups
        whole = self.sample.summary.stacked([self.sample.summary])
        shape = (len(groups),) if groups else ()
        summary = Moments(*np.broadcast_to(whole.size()[targets.study].reshape(shape), (3, *shape)))
        sizes = (rows.column(name, SIZES[role]).reshape(shape) for role, name in named.items() if name in rows.table)
        population = GroupPopulation(self._hierarchy, targets, shape, next(sizes, None))
        return HierarchicalFit(self.model, Sample(summary, groups, np.zeros(shape)), population, self)

    def predict(self, new: Any = None) -> Distribution:  # type: ignore[override]
        """The distribution of the response at each row of `new`: short for `at(new).predict()`.

        Returns:
            A `Distribution`, with a group for each row.
        """
        return self.at(new)._ask(f"the next value of {self.response}", methodcaller("predictive"))

    def _ask(self, name: str, question: Any, *, ordered: bool = True) -> Distribution:
        """A question about values has an answer here only if the formula has no predictors."""
        return self.at()._ask(name, question)

    def new_group(self) -> HierarchicalFit:
        """What to expect of a group that has not been seen, if the formula has no predictors.

        Returns:
            A fit without groups.
        """
        return self.at()

    def _interval(self, requirement: Any, level: Any, side: Side) -> Any:
        return self.at()._interval(requirement, level, side)

    def __getitem__(self, key: Any) -> NoReturn:
        raise InputError("A regression with (1 | group) answers for a group at new rows: fit.at({column: label}).")

    def update(self, values: Any, *, data: Any = None, by: Any = None, **columns: Any) -> NoReturn:
        raise InputError("A regression with (1 | group) cannot be updated. Fit all the rows at once.")

    def _new_rows(self, values: Any, data: Any, by: Any, columns: Mapping[str, Any]) -> tuple[Rows, RowForecasts]:
        table, response = values if data is None else data, self.design.formula.responses[0]
        rows = read_new_rows(
            self.sample, self.model.roles, response.columns[0], table, by, {**self._sources, **columns}
        )
        rows = replace(rows, columns={**rows.columns, "values": response.values({response.columns[0]: rows["values"]})})
        observed, every = Observed.of_rows(rows), np.arange(rows.size)
        targets = self._targets(PlacedRows.of(self.design, table, self.grouping, self._formula.columns))
        law = self.model.row_laws(GroupPopulation(self._hierarchy, targets, targets.study.shape), every, observed.size)
        return rows, RowForecasts(every, observed, law, every)

    def _row_layout(self, cases: Cases) -> RowLayout:
        assert self._layout.x is not None
        kept = self.sample.batches[0].get("counts", 1) + np.zeros(len(self._layout.x)) > 0
        return RowLayout(cases, self._layout.groups[:, kept], self._layout.x[kept], self._layout.has_intercept)

    def _spread_in_words(self) -> dict[str, str]:
        return {}

    def facts(self) -> Mapping[str, str]:
        counts = (
            f"{len(each.keys):,} of {':'.join(term)}"
            for each, term in zip(self._labels, self._formula.terms, strict=True)
        )
        data = f"{words.counted(self._length, 'row')}; groups: {', '.join(counts)}"
        blanks = self.sample.missing.sum()
        return {**super().facts(), "Data": data + f"; {words.counted(blanks, 'blank')} left out" * bool(blanks)}

    @property
    def _spreads(self) -> list[str]:
        return [*self._terms, *list(self.model.base.links)[1:]]

    def report(self) -> Report:
        names = [*self.design.names, *self._spreads]
        if self.grouping:
            cells = {name: Cells(self.posterior(name).median()) for name in names}
            return Report([f"What predicts {self.response} in each group."], [Table(cells, self.grouping)], basis=self)
        table = table_of_terms({name: self.posterior(name) for name in names}, "median")
        answer = f"The coefficients that predict {self.response} and the spreads about them, with 95% intervals:"
        return Report([answer], [table], basis=self)

    def chart(self) -> Chart:
        if self.grouping:
            return self.posterior(self._terms[0]).chart()
        names = self._spreads if self.model.base.normal_on else self._terms
        figures = np.array([(law.median(), *law.interval()) for law in map(self.posterior, names)]).T
        return Ranked("Where the variation comes from, with 95% intervals", "sd", names, *figures)
