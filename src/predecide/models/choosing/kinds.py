"""The kind of a column, which is all that `Auto` settles for every group at once, and the families that suit it."""

from collections.abc import Collection
from enum import Enum

import numpy as np

from predecide.core.arrays import Array, any_of
from predecide.core.groups import Groups
from predecide.data.censoring import are_lifetimes, ends_of, not_positive
from predecide.data.rows import Rows
from predecide.data.summaries.distinct import Distinct
from predecide.models.choosing.spread import spread_of
from predecide.models.registry import family_named

OVERDISPERSED = 0.05  # the upper tail of the spread test under which one rate will not do
HEAD_START = 2.0  # in log likelihood, of the plainest family
TOO_TIGHT = 0.001  # the lower tail of the spread test under which whole numbers are measurements
TOO_WIDE = 50.0  # and the variance over the mean above which they are, such as amounts in cents
LARGE = 30  # counts from here up may as well be measurements


class Kind(Enum):
    OUTCOMES = "yes or no"
    TRIALS = "successes in trials"
    EXPOSURES = "events in an exposure"
    COUNTS = "counts"
    MEASUREMENTS = "measurements"  # some may be non-detects
    LIFETIMES = "lifetimes"  # some are known only to pass a limit, or to lie between two


def kind_of_roles(roles: Collection[str]) -> Kind | None:
    """The kind that the columns given to `fit` settle, whatever the values."""
    return Kind.TRIALS if "trials" in roles else Kind.EXPOSURES if "exposure" in roles else None


def kind_of(rows: Rows) -> Kind:
    """Of the values in rows that `Normal`, `Binomial` or `Poisson` has read."""
    if kind := kind_of_roles(rows.columns):
        return kind
    low, high = ends_of(rows)
    if are_lifetimes(low, high):
        return Kind.LIFETIMES
    if not are_counts(low):
        return Kind.MEASUREMENTS
    if low.max() <= 1:
        return Kind.OUTCOMES
    least, spread = low.min(), spread_of(rows, of_trials=False)
    too_tight = (least > 0 and spread.p_below < TOO_TIGHT) or (least >= LARGE and spread.ratio < 0.1)
    return Kind.MEASUREMENTS if too_tight or spread.ratio > TOO_WIDE else Kind.COUNTS


def rows_of(summary: Distinct, roles: Collection[str], groups: Groups | None) -> Rows:
    """The distinct rows with their counts, in the columns that any family of their kind reads."""
    columns = {"values": summary.low, "counts": summary.count}
    if size := next((role for role in ("trials", "exposure") if role in roles), None):
        columns[size] = summary.high
    elif not summary.kinds["exact"].all():
        columns["upper"] = summary.high
    return Rows(columns, len(summary.low), {}, groups, summary.owner if groups else None)


def are_counts(values: Array) -> bool:
    """Whether they are whole numbers from 0 up. Past 2⁵³ every double is whole."""
    if not values.size or not all(np.all(some == np.floor(some)) for some in (values[:100], values)):
        return False
    return bool(values.min() >= 0 and values.max() < 2**53)


def best_family(rows: Rows) -> str:
    """One family, for a structure that cannot average. It is judged within the groups of the rows."""
    names = families_for(rows)
    if family_named(names[0]).is_counted:
        is_wider = spread_of(rows, of_trials="trials" in rows.columns).p_above < OVERDISPERSED
        return names[-1] if is_wider else names[0]
    models = [family_named(name)() for name in names[:2]]
    summaries = [model.summarise(rows).pooled(rows.pooling) for model in models]
    voting = ~any_of(
        mask for model, each in zip(models, summaries, strict=True) for mask in model.problems(each).values()
    )
    if len(models) == 1 or not voting.any():
        return names[0]
    first, second = (
        np.sum(model.max_log_likelihood(each.blanked(voting)), where=voting)
        for model, each in zip(models, summaries, strict=True)
    )
    return names[1] if second > first + HEAD_START else names[0]


def families_for(rows: Rows) -> tuple[str, ...]:
    """The names in the registry of the families that suit these rows and can take them all, the plainest first."""
    kind, (low, high) = kind_of(rows), ends_of(rows)
    if kind is Kind.OUTCOMES:
        return ("Binomial",)
    if kind is Kind.TRIALS:
        return ("Binomial", "BetaBinomial")
    if kind in (Kind.COUNTS, Kind.EXPOSURES):
        return ("Poisson", "NegativeBinomial")
    if not_positive(low, high).any():
        return ("Normal",)
    if kind is Kind.LIFETIMES:
        return ("Weibull", "LogNormal")
    # A normal law would explain non-detects as values below 0.
    return ("LogNormal", "Gamma") if np.any(low < high) else ("Normal", "LogNormal", "Gamma")
