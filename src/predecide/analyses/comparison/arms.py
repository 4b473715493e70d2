"""What every comparison asks of the fits that it compares."""

from collections.abc import Callable, Mapping, Sequence
from operator import methodcaller
from typing import Any

import numpy as np

from predecide.analyses.arguments import fit_in_words
from predecide.core.arrays import floats
from predecide.core.errors import InputError, listed
from predecide.core.groups import Groups
from predecide.core.ranges import Plausible
from predecide.data.sample import Sample
from predecide.data.summaries.summary import Moments, Pooling
from predecide.distributions.contrasts.rough import MOST_ENDLESS, endless_share, is_rough
from predecide.distributions.law import Law
from predecide.inference.population import Population
from predecide.models.fit import Fit
from predecide.present import words

MOST_DESCRIBED = 6
CENTRES = ("mean", "median", "location")


def require_one_family(fits: Sequence[Fit]) -> None:
    """Of those that the user named. `Auto` may favour a different one in each fit."""
    families = dict.fromkeys(fit.model_name for fit in fits if fit.choice is None)
    if len(families) > 1:
        raise InputError(f"Only fits of one family can be compared, but these are mixed: {listed(families)}.")


def tests_and_arms(groups: Groups) -> tuple[Groups, list[Any], Sequence[Any]]:
    """From keys whose last part is the arm: the tests, and each key's test and arm. A lone column is one test, None."""
    if len(groups.columns) == 1:
        return Groups(("test",), [None]), [None] * len(groups), groups.keys
    tests = [key[0] if len(key) == 2 else key[:-1] for key in groups.keys]
    return Groups(groups.columns[:-1], list(dict.fromkeys(tests))), tests, [key[-1] for key in groups.keys]


def one_arm(fit: Fit, label: Any) -> Fit:
    """From a fit by test and arm, the fit of one arm by test. In a test that lacks it, the arm has no data."""
    assert fit.grouping is not None
    fit.sample.require_one_unit()
    if len(fit.grouping.columns) == 1:
        return fit[label]
    tests, test_keys, arms = tests_and_arms(fit.grouping)
    places = np.flatnonzero([arm == label for arm in arms])
    into = Pooling(len(places), codes := tests.places(test_keys)[places], len(tests))
    missing = floats(np.bincount(codes, fit.sample.missing[places], len(tests)))
    return fit.model.fitted(Sample(fit.sample.summary.take(places).pooled(into), tests, missing))


def poolable(fit: Fit) -> tuple[Plausible | None, Moments]:
    """The known sd, if any, and the summary of a fit that may share its variance with others."""
    model, summary = fit.model, fit._summary
    is_plain = model.normal_on == "identity" and not model.is_estimate and not hasattr(fit, "arms")
    if not is_plain or not isinstance(summary, Moments):
        raise InputError(
            "pooled=True means one common variance, which needs Normal fits (--model normal) to plain values or their "
            f"summaries; {fit_in_words(fit)} is not one. Leave pooled out."
        )
    if getattr(model, "prior", None) is not None:
        raise InputError("pooled=True needs fits without priors of their own. Leave out those priors, or pooled.")
    return getattr(model, "sd", None), summary


def long_run_name(posterior: Population) -> str | None:
    """The parameter that the mean of ever more values tends to, if the family has one."""
    known = posterior.parameters()
    if "rate" in known and not known.keys() >= {"mean", "sd"} and posterior.predictive().whole:
        return "rate"
    return "mean" if "mean" in known else None


def long_run(*posteriors: Population) -> tuple[str, Callable[[Population], Law]]:
    """The name and the law of what sets groups apart in the long run: the mean, or for want of one the median."""
    for name in (long_run_name(posteriors[0]), *CENTRES):
        if name and all(name in each.parameters() for each in posteriors):
            if name == "mean" and any(map(_may_have_no_mean, posteriors)):
                return "median", methodcaller("parameter", "median")
            return name, methodcaller("parameter", name)
    if all(map(long_run_name, posteriors)):
        return "mean", _own_long_run
    raise InputError("These fits have no long-run mean in common. Compare their next values, with m=1 (--next 1).")


def _may_have_no_mean(posterior: Population) -> bool:
    """As lives may, if some units never fail."""
    if "median" not in posterior.parameters() or not is_rough(mean := posterior.parameter("mean")):
        return False
    return bool(np.any(endless_share(mean) > MOST_ENDLESS))


def _own_long_run(posterior: Population) -> Law:
    return long_run(posterior)[1](posterior)


def facts_by_arm(fit: Fit) -> Mapping[str, str]:
    """The fit's facts, with each group's own data if there are only a few."""
    facts = dict(fit.facts())
    if fit.grouping and len(fit.grouping) <= MOST_DESCRIBED:
        each = (f"{words.label(key)}: {fit.model.describe_sample(fit.sample.group(key))}" for key in fit.grouping.keys)
        facts["Data"] += f" ({' | '.join(each)})"
    return facts
