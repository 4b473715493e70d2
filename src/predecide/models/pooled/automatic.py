"""The one family that `Auto` takes for groups that share their parameters."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import special

from predecide.core.arrays import Array, Index, floats
from predecide.data.censoring import LIFETIME_ROLES, are_lifetimes
from predecide.data.sample import Sample
from predecide.data.summaries.distinct import Distinct
from predecide.data.summaries.summary import Moments
from predecide.data.zeros import FailedBefore
from predecide.models.censored_rows import taking_zeros
from predecide.models.choosing.kinds import HEAD_START, best_family, rows_of
from predecide.models.families.gamma import Gamma
from predecide.models.families.lognormal import LogNormal
from predecide.models.families.normal import Normal
from predecide.models.fit import Choice, Fit
from predecide.models.model import Model
from predecide.models.one_sample import OneSample
from predecide.models.pooled.cells import merged_sample, sample_by_batch, studies_of
from predecide.models.pooled.hierarchy import Layout
from predecide.models.pooled.linear import LinearHierarchy
from predecide.models.registry import family_named
from predecide.models.regression.objections import MOST_WORSE
from predecide.models.regression.roots import BELOW_ZERO, ExactRoots, RootNormal, has_exact_zeros

STRUCTURES = ("pool", "batch", "between_sd")


def fit_automatic(auto: Model[Distinct], values: Any, data: Any, by: Any, columns: Mapping[str, Any]) -> Fit:
    """`Auto.fit` with `pool` or `batch`."""
    own, batch = {role: each for role, each in columns.items() if role not in STRUCTURES}, columns.get("batch")
    cells = (
        auto.observe(values, data, by, own) if batch is None else sample_by_batch(auto, values, data, by, batch, own)
    )
    family = family_to_pool(cells)
    has_batch_only = not columns.get("pool") and columns.get("between_sd") is None
    if has_batch_only and not family.is_counted and cells.summary.lengths.max() == 1:
        return _one_value_a_batch(auto, cells)
    fit: Fit = family.fit(values, data=data, by=by, **columns)
    fit.choice = Choice(
        f"automatically, because {fit.model_name} fits best, and groups that are pooled share a family", None
    )
    return fit


def _one_value_a_batch(auto: Model[Distinct], cells: Sample[Distinct]) -> Fit:
    """Where nothing varies within a batch, the batches are the independent values."""
    rows, batches = cells.summary, cells.groups
    assert batches is not None
    if rows.n.max() > 1:
        once = Distinct(rows.low, rows.high, np.ones_like(rows.count), rows.owner, np.minimum(rows.n, 1))
        cells = replace(cells.without_rows(), summary=once, length=None)
    fit = auto.fitted(merged_sample(cells, *studies_of(batches, len(batches.columns) - 1)))
    fit.choice = Choice("automatically; no batch has two different values, so each counts as one value", None)
    return fit


def family_to_pool(cells: Sample[Distinct]) -> OneSample:
    rows, low, high = rows_of(cells.summary, cells.roles, cells.groups), cells.summary.low, cells.summary.high
    if cells.roles & LIFETIME_ROLES and are_lifetimes(low, high) and (zeros := FailedBefore.of(rows, by_group=False)):
        lives: OneSample = family_named(best_family(zeros(rows)))()
        return taking_zeros(lives, zeros)
    name = best_family(rows)
    if name in ("Normal", "LogNormal") and "upper" not in rows.columns and rows.size and np.all(rows["values"] > 0):
        return best_scale(rows["values"], rows["counts"], cells.summary.owner)
    return RootNormal() if name == "Normal" and has_exact_zeros(rows) else family_named(name)()


def best_scale(values: Array, counts: Array, group: Index, x: Array | None = None) -> OneSample:
    """For values above 0: normal as they are, in their roots, in their logs, or between those last two, a gamma.

    It goes by the likelihood of Box and Cox's powers, with the terms `x`, normal effects and one sd within groups.
    A group with an sd of its own could not show that the sd grows with the mean.
    """
    logs = np.log(values)
    logs -= np.average(logs, weights=counts)  # with a geometric mean of 1, no power needs a Jacobian

    def log_likelihood(power: float) -> float:
        entries = Moments(counts, np.exp(power * logs) / power if power else logs, floats(0))
        layout = Layout(entries, np.zeros_like(group), 1, group[None], x)
        return LinearHierarchy(Normal(), layout, None).max_log_likelihood()

    plain, roots, fourth_roots, logged = map(log_likelihood, (1, 0.5, 0.25, 0))
    # Logs that go too far put upper limits out by multiples, so they must hold their own against a milder power.
    if logged > plain + HEAD_START and logged > fourth_roots - HEAD_START:
        return LogNormal()
    # Here the upper tail of roots is too light. With slopes that is the lesser harm: a gamma's mean grows as logs do.
    if fourth_roots > max(plain, roots) + HEAD_START and (x is None or x.shape[1] == 1):
        return Gamma()
    if roots > plain + HEAD_START:
        return ExactRoots()
    fit_as_well = roots > plain - counts.sum() * np.log(MOST_WORSE) / 2
    return ExactRoots() if fit_as_well and _share_below_zero(values, counts, x) > BELOW_ZERO else Normal()


def _share_below_zero(values: Array, counts: Array, x: Array | None) -> float:
    """Of a normal model's predictions for new groups."""
    x, root = np.ones((len(values), 1)) if x is None else x, np.sqrt(counts)
    fitted = x @ np.linalg.lstsq(x * root[:, None], values * root)[0]
    sd = np.sqrt(np.average((values - fitted) ** 2, weights=counts))
    return float(np.average(special.ndtr(-fitted / sd), weights=counts))
