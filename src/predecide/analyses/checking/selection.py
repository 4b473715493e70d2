"""Which model predicts best? (Geisser 4.1 to 4.4)"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
from scipy import special

from predecide.analyses.arguments import left_out, refuse_unused
from predecide.analyses.checking.prequential import prequential_scores
from predecide.analyses.checking.wording import skipped_rows
from predecide.core import checks
from predecide.core.arrays import Array, Mask, Real, any_of, floats, ignore_float_errors
from predecide.core.choices import Criterion
from predecide.core.errors import InputError, listed, unknown_name
from predecide.core.groups import Groups
from predecide.core.ranges import Figure
from predecide.decisions.loss import Loss
from predecide.decisions.losses import Quadratic
from predecide.decisions.stakes import one_loss
from predecide.distributions.distribution import Distribution
from predecide.distributions.given import Mixture
from predecide.inference.leave_out.base import LeftOut
from predecide.inference.leave_out.cases import Cases
from predecide.models.fit import Fit
from predecide.present import words
from predecide.present.charts import Chart, Ranked
from predecide.present.export import NOT_EXPORTED
from predecide.present.report import Cells, Report, Table
from predecide.present.result import Result

ByName: TypeAlias = dict[Any, Figure]

BY_NAME = (
    "weight",
    "loo",
    "loo_se",
    "loo_plugin",
    "prequential",
    "evidence",
    "discrepancy",
    "aic",
    "bic",
    "log_likelihood",
    "parameters",
)
CLEAR_LEAD = 2  # standard errors


@dataclass(frozen=True)
class Score:
    title: str
    to_score: float  # the factor that puts it on the scale of a log density, where more is better
    needs: str


A_MAXIMUM = "a likelihood that has a maximum in every group"
CRITERIA: dict[Criterion, Score] = {
    "loo": Score("leave-one-out log score", 1, "a row that every candidate can predict from the others"),
    "loo_plugin": Score("plug-in leave-one-out log score", 1, "closed-form estimates without each row"),
    "prequential": Score("prequential log score", 1, "a row that every candidate can predict from earlier ones"),
    "evidence": Score("log marginal likelihood", 1, "a conjugate fit with a proper prior"),
    "aic": Score("AIC", -0.5, A_MAXIMUM),
    "bic": Score("BIC", -0.5, A_MAXIMUM),
    "discrepancy": Score("mean leave-one-out loss", -1, "one uncensored response and other rows in each group"),
}


@dataclass(frozen=True, eq=False, repr=False)
class Selection(Result):
    """Candidates compared on the same data. Each figure is a dict by name, with None where it does not exist.

    A figure is worked out on first use.

    Attributes:
        skipped: The positions of rows that some candidate cannot predict from the others, with the reason. They are
            left out of every candidate's `loo`, `loo_plugin` and `discrepancy`.
    """

    criterion: Criterion
    skipped: dict[int, str]
    fits: Mapping[Any, Any] = field(metadata=NOT_EXPORTED)
    candidates: list[LeftOut] = field(metadata=NOT_EXPORTED)
    kept: Mask = field(metadata=NOT_EXPORTED)  # the rows that are not skipped
    log_prior: Array = field(metadata=NOT_EXPORTED)
    loss: Loss = field(metadata=NOT_EXPORTED)

    @property
    def cases(self) -> Cases:
        return self.candidates[0].cases

    @property
    def _score(self) -> Array:
        values = _required(self.criterion, getattr(self, self.criterion))
        return CRITERIA[self.criterion].to_score * values + self.log_prior

    @property
    def best(self) -> Any:
        """The name with the largest weight, or the least discrepancy."""
        return list(self.fits)[int(self._score.argmax())]

    @property
    def weight(self) -> ByName:
        """The prior times the exponential of the criterion's score, normalised.

        Under "evidence" these are the posterior probabilities of the models.
        """
        if self.criterion == "discrepancy":
            return dict.fromkeys(self.fits)
        return self._named(special.softmax(self._score))

    @cached_property
    def loo(self) -> ByName:
        """The sum of each row's log density from the others."""
        return self._of_each(lambda each: self._total(each.log_density[self.kept]))

    @cached_property
    def loo_se(self) -> ByName:
        """The standard error of its difference from the best `loo`."""
        leader, n = self.candidates[_array(self.loo).argmax()], self._total(floats(1))

        def error(each: LeftOut) -> Array:
            gaps = (each.log_density - leader.log_density)[self.kept]
            return np.sqrt(n / (n - 1) * self._total((gaps - self._total(gaps) / n) ** 2))

        return self._of_each(error)

    @cached_property
    def loo_plugin(self) -> ByName:
        """The same sum as `loo`, under the others' maximum-likelihood estimates."""
        return self._of_each(lambda each: self._total(each.plugin_log_density()[self.kept]))

    @cached_property
    @ignore_float_errors
    def prequential(self) -> ByName:
        """The sum of each row's log density from earlier rows."""
        return self._named(prequential_scores(self.candidates))

    @cached_property
    def evidence(self) -> ByName:
        """The log marginal likelihood, under a proper prior."""
        return self._of_each(lambda each: each.log_evidence())

    @cached_property
    def discrepancy(self) -> ByName:
        """The mean loss when the others' mean, rate or least-squares line forecasts each row."""

        def mean_cost(each: LeftOut) -> Real:
            if np.isnan(forecasts := each.forecasts()[self.kept]).any():
                return np.nan
            return self._total(self.loss.cost(forecasts, each.values[self.kept])) / self._total(floats(1))

        return self._of_each(mean_cost)

    @property
    def aic(self) -> ByName:
        """Akaike's information criterion."""
        return self._named(2 * (_array(self.parameters) - _array(self.log_likelihood)))

    @property
    def bic(self) -> ByName:
        """Schwarz's Bayesian information criterion."""
        return self._named(_array(self.parameters) * np.log(self.cases.copies.sum()) - 2 * _array(self.log_likelihood))

    @cached_property
    def log_likelihood(self) -> ByName:
        """At its maximum."""
        return self._of_each(lambda each: each.log_likelihood())

    @cached_property
    def parameters(self) -> dict[Any, int]:
        """How many the likelihood has, in all groups together."""
        counts = (each.parameters * int(np.count_nonzero(each.cases.runs.lengths)) for each in self.candidates)
        return dict(zip(self.fits, counts, strict=True))

    def _total(self, by_row: Array) -> Array:
        """Over every copy of the rows that are kept; nan if there are none."""
        return floats(np.sum(by_row * self.cases.copies[self.kept]) if self.kept.any() else np.nan)

    @ignore_float_errors
    def _of_each(self, figure: Callable[[LeftOut], Real]) -> ByName:
        return self._named(map(figure, self.candidates))

    def _named(self, values: Iterable[Real]) -> ByName:
        return {name: None if np.isnan(value) else float(value) for name, value in zip(self.fits, values, strict=True)}

    def figures(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("best", "criterion", *BY_NAME, "skipped")}

    @ignore_float_errors
    def bayes_factor(self, a: Any, b: Any) -> float:
        """How many times more probable the data are under candidate `a` than under `b`.

        It is the ratio of their marginal likelihoods (Geisser, section 4.1).

        Returns:
            The Bayes factor.
        """
        for name in (a, b):
            if name not in list(self.fits):
                raise unknown_name("candidate", name, self.fits)
        first, second = _required("evidence", {a: self.evidence[a], b: self.evidence[b]})[[0, -1]]
        return float(np.exp(first - second))

    def predict(self, new: Any = None, *, group: Any = None) -> Distribution:
        """The next value, averaged over the candidates by `weight`.

        Args:
            new: The predictors, for the candidates that are regressions.
            group: The group, for the candidates fitted with `by=`.

        Returns:
            A `Distribution`, the mixture of the candidates' own.
        """
        if self.criterion == "discrepancy":
            raise InputError('The discrepancy gives no weights to average by. Select with criterion="loo".')
        fits = list(self.fits.values())
        if not all(isinstance(fit, Fit) for fit in fits):
            raise InputError("Predictions of several responses cannot be averaged. Ask the best fit itself.")
        if not any(fit.has_predictors for fit in fits):
            refuse_unused({"new": new}, "unless a candidate is a regression")
        if not any(fit.grouping for fit in fits):
            refuse_unused({"group": group}, "unless a candidate was fitted with by=")
        own = [fit[group] if fit.grouping and group is not None else fit for fit in fits]
        parts = [fit.at(new).predict() if fit.has_predictors else fit.predict() for fit in own]
        return Mixture(parts, _array(self.weight))

    def ranked(self) -> list[Any]:
        """The names, from the best down."""
        scores = CRITERIA[self.criterion].to_score * _array(getattr(self, self.criterion))
        names = list(self.fits)
        return [names[place] for place in np.lexsort((-scores, -np.nan_to_num(_array(self.weight))))]

    def columns(self) -> dict[str, Any]:
        about = {"model": list(map(words.label, self.fits)), "best": [name == self.best for name in self.fits]}
        return about | {name: np.array(list(map(_or_nan, getattr(self, name).values()))) for name in BY_NAME}

    def report(self) -> Report:
        criterion, names = CRITERIA[self.criterion], list(self.fits)
        values = _array(getattr(self, self.criterion))
        order = [names.index(name) for name in self.ranked()]
        columns = (
            {} if self.criterion == "discrepancy" else {"weight": Cells(_array(self.weight)[order], words.percent)}
        )
        columns[criterion.title] = Cells(values[order], context=[np.inf if self.criterion == "discrepancy" else 1])
        if self.criterion == "loo":
            columns["behind by"] = Cells((values.max() - values)[order])
            columns["standard error"] = Cells(_array(self.loo_se)[order])
        columns["parameters"] = Cells([self.parameters[names[place]] for place in order])
        better = "higher" if criterion.to_score > 0 else "lower"
        answer = f'"{words.label(self.best)}" is the best of the {len(names)} models, by the {criterion.title}'
        facts = {"Data": next(iter(self.fits.values())).facts()["Data"]}
        facts["Best"] = _described(self.fits[self.best])
        return Report(
            [f"{answer} ({better} is better).", *self._rivals()],
            [Table(columns, Groups(("model",), [names[place] for place in order]))],
            ["This ranks the models. It does not show that any of them fits well."],
            facts | skipped_rows(self.cases, self.skipped),
        )

    def _rivals(self) -> list[str]:
        loo, se = _array(self.loo), _array(self.loo_se)
        if self.criterion != "loo" or np.isnan(se).any():
            return []
        near = ~(loo.max() - loo > CLEAR_LEAD * se)
        rivals = [
            f'"{words.label(name)}"'
            for name, is_near in zip(self.fits, near, strict=True)
            if is_near and name != self.best
        ]
        if rivals:
            return [f"Whatever the weights, chance alone could explain its lead over {listed(rivals)}."]
        return ["Its lead over each of the others is more than two standard errors."]

    def chart(self) -> Chart:
        criterion, names = CRITERIA[self.criterion], list(map(words.label, self.fits))
        values, title = _array(getattr(self, self.criterion)), f"The best model is {words.label(self.best)}"
        if self.criterion != "loo":
            return Ranked(
                title, f"{criterion.title} ({'higher' if criterion.to_score > 0 else 'lower'} is better)", names, values
            )
        gap, reach = values - values.max(), CLEAR_LEAD * _array(self.loo_se)
        return Ranked(title, "log score less the best, with two standard errors", names, gap, gap - reach, gap + reach)


@ignore_float_errors
def select(
    fits: Mapping[Any, Any],
    *,
    criterion: Criterion = "loo",
    prior: Mapping[Any, float] | None = None,
    loss: Loss | None = None,
) -> Selection:
    """Compare models of the same values by how well they predict them.

    The criteria are sample reuse, the marginal likelihood and its large-sample forms (Geisser, sections 4.1 to 4.4).

    Args:
        fits: Two or more fits by name. They may differ in family, prior, `by=` or formula.
        criterion: "loo", "loo_plugin", "prequential", "evidence", "aic", "bic" or "discrepancy".
        prior: A weight for every candidate, on any scale. By default they are equal.
        loss: What a forecast's error costs in the discrepancy. By default its square.

    Returns:
        A `Selection`, with the `best` candidate, and each one's `weight` and scores.

    Examples:
        >>> hours = [12, 30, 7, 150, 21, 3, 44, 9, 61, 2]
        >>> found = pre.select({"normal": pre.Normal().fit(hours), "exponential": pre.Exponential().fit(hours)})
        >>> found.best, round(found.loo["exponential"], 2)
        ('exponential', -46.88)
    """
    checks.word("criterion", criterion, Criterion)
    candidates = _comparable(fits)
    log_prior = _log_prior(prior, list(fits), criterion)
    loss = one_loss("select", Quadratic() if loss is None else loss)
    problems = {
        f'under "{words.label(name)}", {why}': found
        for name, each in zip(fits, candidates, strict=True)
        for why, found in each.problems.items()
    }
    kept = np.broadcast_to(~any_of(problems.values()), len(candidates[0].cases))
    skipped = candidates[0].cases.reasons_by_position(problems)
    found = Selection(criterion, skipped, dict(fits), candidates, kept, log_prior, loss)
    if not np.isfinite(found._score.max()):
        raise InputError(f"No candidate has a finite {CRITERIA[criterion].title}. Choose another criterion.")
    return found


def _comparable(fits: Mapping[Any, Any]) -> list[LeftOut]:
    if not isinstance(fits, Mapping) or len(fits) < 2:
        raise InputError('select needs two or more fits by name, as in {"same": one_fit, "separate": another}.')
    candidates = [left_out(fit, "select") for fit in fits.values()]
    first, *later = fits
    for name, each in zip(later, candidates[1:], strict=True):
        pair = f'"{words.label(first)}" and "{words.label(name)}"'
        if each.discrete != candidates[0].discrete:
            raise InputError(
                f"Of {pair}, one gives probabilities of counts and the other densities, which cannot be compared. "
                "Give only models of counts, or only models of measurements."
            )
        mine, theirs = ((*one.ends, one.cases.copies) for one in (candidates[0], each))
        if not all(map(np.array_equal, mine, theirs)):
            sizes = f"{len(candidates[0].cases):,} and {len(each.cases):,} rows"
            raise InputError(
                f"{pair} were fitted to different data ({sizes}). Fit every candidate to the same values, in the same "
                "order and on the same scale, and first drop the rows that have a blank in any column used."
            )
    return candidates


def _log_prior(prior: Mapping[Any, float] | None, names: list[Any], criterion: Criterion) -> Array:
    if prior is None:
        return np.zeros(len(names))
    if criterion == "discrepancy":
        refuse_unused({"prior": prior}, "on the discrepancy, which gives no weights")
    if not isinstance(prior, Mapping) or set(prior) != set(names):
        raise InputError(f"prior must give a weight for each candidate and no other: {listed(names)}.")
    weights = floats([checks.non_negative.one(f'The prior of "{name}"', prior[name]) for name in names])
    if not weights.any():
        raise InputError("prior must give some candidate a weight above 0.")
    return np.log(weights)


def _or_nan(value: float | None) -> float:
    return np.nan if value is None else value


def _array(by_name: Mapping[Any, Any]) -> Array:
    return floats(list(map(_or_nan, by_name.values())))


def _required(figure: Criterion, by_name: ByName) -> Array:
    if lacking := [f'"{words.label(name)}"' for name, value in by_name.items() if value is None]:
        criterion = CRITERIA[figure]
        raise InputError(
            f"There is no {criterion.title} for {listed(lacking)}: it needs {criterion.needs}. "
            "Change the candidates, or compare them by another criterion."
        )
    return _array(by_name)


def _described(fit: Any) -> str:
    return str(fit.facts()["Model"]) + (f"; apart for each {listed(fit.grouping.columns)}" if fit.grouping else "")
