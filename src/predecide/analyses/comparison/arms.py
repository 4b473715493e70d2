"""What every comparison asks of the fits that it compares."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from predecide.analyses.arguments import fit_in_words
from predecide.core.arrays import floats
from predecide.core.errors import InputError, listed
from predecide.core.groups import Groups
from predecide.data.sample import Sample
from predecide.data.summaries.summary import Moments, Pooling
from predecide.inference.population import Population
from predecide.models.families.normal import Normal
from predecide.models.fit import Fit


def require_one_family(fits: Sequence[Fit]) -> None:
    families = dict.fromkeys(fit.model_name for fit in fits)
    if len(families) > 1:
        raise InputError(f"Only fits of one family can be compared, but these are mixed: {listed(families)}.")


def tests_and_arms(groups: Groups) -> tuple[Groups, list[Any], list[Any]]:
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


def poolable(fit: Fit) -> tuple[Normal, Moments]:
    """The model and the summary of a fit that may share its variance with others."""
    model, summary = fit.model, fit._summary
    if type(model) is not Normal or not isinstance(summary, Moments) or getattr(model, "is_estimate", False):
        raise InputError(
            "pooled=True means one common variance, which needs Normal fits to plain values or their summaries; "
            f"{fit_in_words(fit)} is not one. Leave pooled out."
        )
    if model.prior is not None:
        raise InputError("pooled=True needs fits without priors of their own. Leave out those priors, or pooled.")
    return model, summary


def long_run_name(posterior: Population) -> str | None:
    """The parameter that the mean of ever more values tends to, if the family has one."""
    known = posterior.parameters()
    if "mean" in known:
        return "mean"
    return "rate" if "rate" in known and posterior.predictive().whole else None


def long_run_or_refusal(family: str, posterior: Population) -> str:
    if name := long_run_name(posterior):
        return name
    raise InputError(
        f"{family} has no long-run mean to compare. Compare the next values with m=1 (--next 1), or name a "
        f"parameter with about= (--about): {listed(posterior.parameters())}."
    )
