"""A prior estimated from the data themselves: empirical Bayes (Geisser, section 3.9)."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from predecide.analyses.arguments import conjugate_family, refuse_unused
from predecide.analyses.priors import spread
from predecide.analyses.priors.spread import Found
from predecide.analyses.stated import Stated
from predecide.core import checks
from predecide.core.arrays import Array, floats, ignore_float_errors, map_arrays
from predecide.core.choices import PriorMethod
from predecide.core.errors import InputError
from predecide.core.ranged import ranged, settled
from predecide.data.observing import are_names
from predecide.data.sample import Sample
from predecide.data.summaries.summary import Events, Moments
from predecide.models.fit import Fit
from predecide.models.model import Model
from predecide.models.pooled.pooling import pooled_from_sample
from predecide.models.priors.prior import Prior
from predecide.present import words
from predecide.present.charts import Chart, Line, Mark, Plane, Points
from predecide.present.export import NOT_EXPORTED
from predecide.present.report import Cells, Report, Table
from predecide.present.result import Result

METHODS: dict[PriorMethod, str] = {
    "hierarchical": "averaging over the spread between groups",
    "likelihood": "maximum likelihood",
    "moments": "the method of moments",
    "reuse": "sample reuse",
}
# What a prior's size is counted in, what its mean is of, and what a guess of that mean may be.
FAMILIES: dict[str, tuple[str, str, checks.Rule]] = {
    "normal": ("values", "mean", checks.finite),
    "binomial": ("trials", "rate", checks.probability),
    "poisson": ("units of exposure", "rate", checks.positive),
    "exponential": ("failures", "mean time", checks.positive),
}
NO_SPREAD = (
    "The data show no spread between groups beyond chance, so the prior takes the {quantity} as known and the same for "
    "all. Its intervals are too narrow; a plain fit without by= allows for the error in that one figure."
)
ONE_SAMPLE = (
    "One sample says nothing of how the {quantity} varies, so the prior takes it as known. "
    "Its intervals are too narrow; give by=, or use a plain fit."
)


@dataclass(frozen=True, eq=False, repr=False)
class EstimatedPrior(Result):
    """A prior that the groups share, and the fit under it.

    Attributes:
        prior: The prior, which is worth `n` observations that averaged `mean`. Under "hierarchical" it is
            usually a mixture, and `mean` is a new group's median. Otherwise `n` is inf if groups do not differ.
        sd: For `Normal`, the sd within groups; else None.
        fit: The pooled fit; or for the other methods, the model under the prior, for `Normal` with `sd` known.
    """

    mean: float
    n: float
    sd: float | None
    method: PriorMethod
    prior: Prior = field(metadata=NOT_EXPORTED)
    fit: Fit = field(metadata=NOT_EXPORTED)
    family: str = field(metadata=NOT_EXPORTED)

    @ignore_float_errors
    def _by_group(self) -> dict[str, Any]:
        size, own = _sizes_and_means(self.family, self.fit.sample.summary)
        return {"size": size, "own_mean": np.where(size > 0, own, np.nan), "prediction": self.fit.predict().mean()}

    def figures(self) -> dict[str, Any]:
        return super().figures() | self._by_group()

    def report(self) -> Report:
        unit, quantity, _ = FAMILIES[self.family]
        mean = words.number(self.mean, self.sd or np.inf)
        worth = "certain of" if self.n == np.inf else f"worth {words.number(self.n)} {unit} at"
        answer = [f"By {METHODS[self.method]}, the prior is {worth} a {quantity} of {mean}."]
        facts = {"Data": self.fit.facts()["Data"], "Model": self.fit.model_name}
        if self.sd is not None:
            facts["Model"] += f", with an sd of {words.number(self.sd)} within groups"
        tables, sd = [], [self.sd or np.inf]
        if self.fit.grouping:
            answer.append(f"Each group's prediction is pulled towards it, the more so the fewer its {unit}.")
            size, own, prediction = self._by_group().values()
            figures = {f"own {quantity}": Cells(own, context=sd), "prediction": Cells(prediction, context=sd)}
            tables.append(Table({unit: Cells(size)} | figures, self.fit.grouping))
        notes = list(self.basis.warnings.values())
        if not notes and self.method != "hierarchical":
            notes = ["Intervals from the fit leave out the error in the prior itself."]
        return Report(answer, tables, notes, facts)

    def chart(self) -> Chart:
        unit, quantity, _ = FAMILIES[self.family]
        size, own, prediction = map(np.atleast_1d, self._by_group().values())
        title, prior = "How far each group is pulled towards the prior", Mark("prior", y=self.mean)
        if len(np.unique(size[size > 0])) == 1:  # against their one size, the groups would all lie in one column
            span = [np.nanmin(own), np.nanmax(own)]
            layers = Line(span, span, "no pull", muted=True), Points(own, prediction, "groups"), prior
            return Plane(title, f"own {quantity}", "prediction", layers)
        points = Points(size, own, f"own {quantity}", muted=True), Points(size, prediction, "prediction")
        return Plane(title, f"{unit} in the group", quantity, [*points, prior])


@ignore_float_errors
def estimate_prior(
    model: Model[Any],
    values: Any,
    *,
    data: Any = None,
    by: Any = None,
    method: PriorMethod | None = None,
    guess: float | None = None,
    **fit_arguments: Any,
) -> EstimatedPrior:
    """Estimate the prior that groups share from how much they differ, and fit each group under it.

    This is hierarchical or empirical Bayes (Geisser, section 3.9).

    Args:
        model: `Normal()`, `Binomial()`, `Poisson()` or `Exponential()`, with no prior.
        values: As for `fit`, and so are `data` and `by`.
        data: A data frame, a dict of columns, or the path of a file.
        by: The groups. One sample alone says little about a prior.
        method: "hierarchical", the default with groups, averages over the spread between them, as `pool=True` does.
            Geisser's three estimates (section 3.9) take it as known, and so are too sure: "likelihood", the default
            for one sample, maximises the marginal likelihood; "moments" matches the scatter of the groups' means;
            "reuse" minimises the squared error of predicting each value from the others.
        guess: With "reuse", the prior's mean, so that only its weight is estimated.
        **fit_arguments: What else the model's `fit` takes, such as `trials`, `exposure` or `between_sd`.

    Returns:
        An `EstimatedPrior`, with the `prior` and the `fit` of the groups under it.

    Raises:
        InputError: If the model has a prior, or the data say nothing of how groups differ.

    Examples:
        >>> cases, patients = [2, 9, 4, 15, 1, 7, 12, 3], [40, 52, 61, 48, 35, 70, 55, 44]
        >>> found = pre.estimate_prior(pre.Binomial(), cases, trials=patients, by=list("abcdefgh"))
        >>> round(found.mean, 2), round(found.n)
        (0.11, 8)
    """
    between_sd = fit_arguments.pop("between_sd", None)
    method = ("likelihood" if by is None and not are_names(values) else "hierarchical") if method is None else method
    family = _checked_family(model)
    if checks.word("method", method, PriorMethod) != "reuse":
        refuse_unused({"guess": guess}, 'without method="reuse"')
    if method != "hierarchical":
        refuse_unused({"between_sd": between_sd}, 'without method="hierarchical"')
    guess = None if guess is None else FAMILIES[family][2].one("guess", guess)
    sample = model.observe(values, data, by, fit_arguments)
    if conjugate_family(model, sample.summary) is None:
        raise InputError("estimate_prior takes no censored values, except right-censored times under Exponential.")
    summary, sd = _informative(sample.summary), getattr(model, "sd", None)
    if method == "hierarchical":
        return _from_pooled(family, pooled_from_sample(model, sample, between_sd=between_sd), sd)
    if family == "normal":
        found = _for_normal(sd, summary, method, guess)
    else:
        found = _for_rates(family, sample, summary, method, guess)
    prior = _as_prior(family, found, method)
    settings: dict[str, Any] = {"prior": prior} | ({"sd": found.variance**0.5} if family == "normal" else {})
    fit = replace(model, **settings).fitted(sample)
    caution = (NO_SPREAD if len(summary.n) > 1 else ONE_SAMPLE).format(quantity=FAMILIES[family][1])
    basis = Stated([fit], lines=fit.facts(), cautions=lambda: {"no_spread": caution}) if prior.is_certain else fit
    mean, n = float(settled(prior.mean)), float(settled(prior.n))
    return EstimatedPrior(mean, n, settings.get("sd"), method, prior, fit, family, basis=basis)


def _checked_family(model: Any) -> str:
    if not isinstance(model, Model) or model.conjugate is None:
        raise InputError("model must be pre.Normal(), pre.Binomial(), pre.Poisson() or pre.Exponential().")
    if getattr(model, "prior", None) is not None:
        raise InputError(f"model has a prior, which the estimate would replace. Pass pre.{type(model).__name__}().")
    ranged(model).single("estimate_prior")
    return model.conjugate


def _from_pooled(family: str, fit: Any, sd: float | None) -> EstimatedPrior:
    prior, new = fit.as_prior(), fit.new_group()
    mean = float(new.posterior(next(iter(fit.model.family.links))).median())
    n = prior.effective_n / (mean if family == "exponential" else 1)  # its size is a time, and is told in failures
    if family == "normal" and sd is None:
        sd = float(new.posterior("sd").median())
    return EstimatedPrior(mean, n, sd, "hierarchical", prior, fit, family, basis=fit)


def _sizes_and_means(family: str, summary: Any) -> tuple[Array, Array]:
    if family == "normal":
        return summary.n, summary.mean
    size, total = (summary.events, summary.exposure) if family == "exponential" else (summary.exposure, summary.events)
    return size, total / size


def _informative(summary: Any) -> Any:
    """The groups that have data, on one axis."""
    seen = map_arrays(summary, np.atleast_1d)
    seen = seen.take(np.flatnonzero(seen.n if isinstance(seen, Moments) else seen.exposure))
    if not len(seen.n):
        raise InputError("There are no data to estimate a prior from: values is empty, blank or has no exposure.")
    return seen


def _require_groups(count: int) -> None:
    if count < 2:
        raise InputError('method="moments" needs two or more groups to compare. Give by=.')


def _require_repeats(n: Array, unit: str) -> None:
    if n.max() < 2:
        raise InputError(f"No group has two or more {unit}, so chance cannot be told from differences between groups.")


def _for_normal(sd: float | None, summary: Moments, method: PriorMethod, guess: float | None) -> Found:
    known = None if sd is None else sd**2
    if known is None or method == "reuse":
        _require_repeats(summary.n, "values")
    within = known or float(summary.scatter.sum() / summary.residual_df().sum())
    if not 0 < within < np.inf:
        raise InputError("The values within each group are equal, or too large to square. Give Normal a known sd.")
    if method == "likelihood":
        return spread.by_normal_likelihood(summary, known)
    if method == "reuse":
        return spread.by_reuse(summary, guess)._replace(variance=within)
    _require_groups(len(summary.n))
    return spread.by_moments(summary.n, summary.mean, within, 0)._replace(variance=within)


def _for_rates(family: str, sample: Sample[Any], summary: Events, method: PriorMethod, guess: float | None) -> Found:
    has_trials, are_times = family == "binomial", family == "exponential"
    if guess is None and (not summary.events.any() or (has_trials and np.all(summary.events == summary.exposure))):
        raise InputError("Every outcome is the same, or there are no events, so no prior can be estimated. State one.")
    if has_trials:
        _require_repeats(summary.exposure, "trials")
    if method == "likelihood":
        return spread.by_beta_likelihood(summary) if has_trials else spread.by_gamma_likelihood(summary)
    if are_times and np.any(summary.events != summary.n):
        raise InputError(f'method="{method}" takes no censored times. Use method="likelihood".')
    if method == "reuse":
        singles = _single_values(family, sample, summary)
        _require_repeats(singles.n, "values")
        return spread.by_reuse(singles, guess)
    if are_times and len(summary.n) == 1:
        return spread.from_one_exponential_sample(_single_values(family, sample, summary))
    _require_groups(len(summary.n))
    n, means = _sizes_and_means(family, summary)
    mean = float(np.average(means, weights=n))
    within, growth = (mean * (1 - mean), -1) if has_trials else (mean**2, 1) if are_times else (mean, 0)
    return spread.by_moments(n, means, within, growth)


def _single_values(family: str, sample: Sample[Any], summary: Events) -> Moments:
    """The mean and scatter of each group's values, with trials taken as zeros and ones."""
    if family == "binomial":
        rate = summary.events / summary.exposure
        return Moments(summary.exposure, rate, summary.events * (1 - rate))
    (rows,) = sample.batches
    if "exposure" in rows.columns:
        raise InputError('method="reuse" takes no exposure=, as it leaves out like values. Use method="likelihood".')
    entries = Moments(rows.get("counts", 1), rows["values"], floats(0))
    moments: Moments = _informative(Sample.of(entries, rows, sample.missing).summary)
    return moments


def _as_prior(family: str, found: Found, method: PriorMethod) -> Prior:
    if found.spread == np.inf:
        raise InputError(
            f'The groups differ so much more than the values within them that by method="{method}" the prior is worth '
            "nothing. Fit each group by itself, with by= and the default prior."
        )
    mean, worth = found.mean, 1 / found.spread if found.spread else np.inf
    if method == "likelihood" and family in ("poisson", "exponential"):  # a mean rate, and a gamma's shape
        return Prior(mean=mean, n=worth / mean) if family == "poisson" else Prior(mean=1 / mean, n=worth)
    if family == "exponential":  # the predictive mean counts one failure fewer than the prior is worth
        return Prior(mean=mean / (1 + found.spread), n=worth + 1)
    return Prior(mean=mean, n=worth)
