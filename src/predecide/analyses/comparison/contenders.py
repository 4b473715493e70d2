"""The arms that `experiments` judges, from a fit or from a row for each unit."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from predecide.analyses.arguments import fit_in_words
from predecide.analyses.comparison.arms import MOST_DESCRIBED, long_run, tests_and_arms
from predecide.analyses.comparison.lifts import OnEitherScale
from predecide.analyses.comparison.metrics import Metric, moments_by_arm
from predecide.analyses.comparison.unit_means import UnitMeans
from predecide.core import checks
from predecide.core.arrays import Array, Index, Mask, floats
from predecide.core.choices import Better
from predecide.core.errors import InputError
from predecide.core.groups import Groups
from predecide.data.rows import group_names
from predecide.data.totals import Totals
from predecide.distributions.contrasts.rough import Capped
from predecide.distributions.families.continuous import Normal
from predecide.distributions.families.positive import LogNormalLaw
from predecide.distributions.law import Law
from predecide.distributions.numerical.tabulated import quick_form
from predecide.models.fit import Fit
from predecide.present import words
from predecide.present.report import Basis, Derived

METRIC = "metric"


class Units(NamedTuple):
    """What is compared, and the units in which a loss of it is printed."""

    name: str
    factor: float
    words: str


@dataclass(frozen=True, eq=False)
class Contenders:
    """An entry for each of `groups`, whose last label is the arm. With `metrics`, the one before it is the metric."""

    basis: Basis
    groups: Groups
    law: Law  # of the long-run value
    lower_is_better: Mask
    sizes: Array | None
    sizes_are_units: bool  # so that an equal split can be expected of them
    units: Units
    arm_of: Index  # the entry of the same arm in its test's first metric
    metric_of: Index
    metrics: Mapping[str, Metric] | None = None
    estimates: Array | None = None


def of_fit(fit: Fit, better: Any) -> Contenders:
    lower = checks.word("better", better, Better) == "lower"
    if hasattr(fit, "arms") or fit.has_predictors:
        raise InputError(f"experiments needs a fit to the values of each arm, and {fit_in_words(fit)} is not one.")
    if fit.grouping is None:
        raise InputError("experiments needs a fit with groups: by=[test, arm], or by=arm for one test.")
    fit.sample.require_one_unit()
    posterior, places = fit._populations.single("experiments"), np.arange(len(fit.grouping))
    name, question = long_run(posterior)
    law = Capped.if_endless(quick_form(question(posterior)))
    if law.discrete and np.all(np.equal(*law.support()) | ~np.asarray(fit.usable)):
        raise InputError("The prior is certain, so the arms cannot differ. Give it a finite n.")
    has_trials = name == "rate" and not np.any(floats(law.support()[1]) > 1)
    has_exposure = "exposure" in fit.sample.roles or (fit.model.is_counted and not has_trials)
    units = Units(name, 1, "events per unit of exposure" if name == "rate" else f"the units of the {name}")
    return Contenders(
        basis=fit,
        groups=fit.grouping,
        law=law,
        lower_is_better=np.full(len(places), lower),
        sizes=None if fit.model.is_estimate else floats(fit.n),
        sizes_are_units=not has_exposure,
        units=Units(name, 1000, "successes per 1,000 trials") if has_trials else units,
        arm_of=places,
        metric_of=0 * places,
    )


@dataclass(frozen=True, eq=False, kw_only=True)
class UnitBasis(Derived):
    groups: Groups
    totals: Totals
    means: Mapping[str, UnitMeans]

    @property
    def grouping(self) -> Groups:
        return self.groups

    @property
    def warnings(self) -> Mapping[str, str]:
        blank = [name for name, each in self.means.items() if each.moments.n.sum() < self.totals.rows.sum() / 2]
        advice = "If a blank means 0, fill it in: else this compares only the units that have a value."
        return {"blanks": f'Most units have a blank for "{blank[0]}". {advice}'} if blank else {}

    def facts(self) -> Mapping[str, str]:
        arms, rows = self.totals.groups, self.totals.rows
        data = words.counted(rows.sum(), "unit")
        if len(arms) <= MOST_DESCRIBED:
            sizes = (f"{words.label(key)}: {size:,.0f}" for key, size in zip(arms.keys, rows, strict=True))
            data += f" ({' | '.join(sizes)})"
        for name, each in self.means.items():
            if blanks := rows.sum() - each.moments.n.sum():
                data += f"; {words.counted(blanks, 'blank')} left out of {name}"
        metrics = (
            f"{name}: {each.metric.describe()} ({each.metric.better} is better)" for name, each in self.means.items()
        )
        return {
            "Data": "; ".join([data, *self.totals.remarks.phrases]),
            "Metrics": "; ".join(metrics),
            "Model": "means over independent units, widened where few are not 0 or a few are very large; no prior",
        }


def of_units(data: Any, arm: Any, metrics: Any, by: Any) -> Contenders:
    if not isinstance(metrics, Mapping) or not metrics or not all(isinstance(name, str) for name in metrics):
        raise InputError('metrics must be a dict by name, such as {"revenue": pre.Metric("spend", better="higher")}.')
    for name, metric in metrics.items():
        checks.instance(
            f'The metric "{name}"', metric, Metric, 'a Metric, such as pre.Metric("spend", better="higher")'
        )
    keys = [*group_names(by, data), checks.instance("arm", arm, str, "the name of the column of arms")]
    if len({*keys, METRIC}) <= len(keys):
        raise InputError(f'arm and by must be different columns, and none may be called "{METRIC}".')
    totals, moments = moments_by_arm(data, list(metrics.values()), keys)
    if not totals.groups:
        raise InputError("There is nothing to compare: the data have no rows.")
    tests, test_keys, arms = tests_and_arms(totals.groups)
    test_of, is_arm = tests.places(test_keys), np.array([arm is not None for arm in arms])
    means = [UnitMeans(*pair, test_of, is_arm) for pair in zip(metrics.values(), moments, strict=True)]

    metric_of, place = np.divmod(np.arange(len(metrics) * len(arms)), len(arms))
    order = np.lexsort((metric_of, test_of[place]))
    metric_of, place, names = metric_of[order], place[order], list(metrics)
    heads = [key[:-1] if len(keys) > 1 else () for key in totals.groups.keys]
    labels = [
        (*heads[at], names[metric], arms[at]) for at, metric in zip(place.tolist(), metric_of.tolist(), strict=True)
    ]
    groups = Groups((*keys[:-1], METRIC, arm), labels)

    found = [each.problems() for each in means]
    problems = {reason: np.concatenate([each[reason] for each in found])[order] for reason in found[0]}
    basis = UnitBasis([], problems, groups=groups, totals=totals, means=dict(zip(names, means, strict=True)))
    location, scale = np.where(basis.usable, np.hstack([each.location_scale for each in means])[:, order], np.nan)
    is_positive = np.concatenate([each.is_positive for each in means])[order] | np.isnan(location)
    return Contenders(
        basis=basis,
        groups=groups,
        law=_law(location, scale, is_positive),
        lower_is_better=np.array([metric.better == "lower" for metric in metrics.values()])[metric_of],
        sizes=totals.rows[place],
        sizes_are_units=True,
        units=Units("mean", 1, "the units of the metric"),
        arm_of=np.flatnonzero(metric_of == 0)[place],
        metric_of=metric_of,
        metrics=dict(metrics),
        estimates=np.concatenate([each.estimate for each in means])[order],
    )


def _law(location: Array, scale: Array, is_positive: Any) -> Law:
    positive = LogNormalLaw.of(np.where(is_positive, location, 0), np.where(is_positive, scale, 1))
    if is_positive.all():
        return positive
    return OnEitherScale((positive, Normal(location, scale)), (floats(is_positive), floats(~is_positive)))
