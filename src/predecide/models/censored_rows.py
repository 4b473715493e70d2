"""Censored rows: their columns, their description, and when they leave no posterior."""

import copy
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np

from predecide.core import checks
from predecide.core.arrays import Mask
from predecide.data.censoring import CENSORING_ROLES
from predecide.data.rows import Role
from predecide.data.summaries.distinct import Distinct, censoring_of
from predecide.data.zeros import FailedBefore
from predecide.models.model import REPEATS, Model
from predecide.present import words

M = TypeVar("M", bound=Model[Any])

MOST_LIMITS = 100  # different detection limits that get a message of their own


def censored_roles(rule: checks.Rule) -> dict[str, Role]:
    return {"values": Role(rule, takes_limits=True), **CENSORING_ROLES, "counts": REPEATS}


def taking_zeros(model: M, zeros: FailedBefore | None) -> M:
    """If there are `zeros`: a copy of the model that reads all its rows through them."""
    if zeros is None:
        return model
    found = copy.copy(model)
    values = replace(model.roles["values"], rule=checks.non_negative, amend=zeros)
    object.__setattr__(found, "roles", {**model.roles, "values": values})
    return found


def describe_censored(summary: Any, *, of_lifetimes: bool) -> str:
    counts = {kind: count.sum() for kind, count in censoring_of(summary).items()}
    lifetimes, inspected = of_lifetimes or counts["running"] > 0, of_lifetimes and counts["within"] > 0
    names = {
        "exact": "failed" if lifetimes else "detected" if counts["below"] else "exact",
        "below": "failed before the first inspection" if counts["running"] or inspected else "below a limit",
        "within": "failed between inspections" if lifetimes else "between two limits",
        "running": "still running",
    }
    always = {"exact": not inspected, "running": lifetimes}
    shown = [kind for kind in names if counts[kind] or always.get(kind)]
    if shown == ["exact"]:
        return words.counted(counts["exact"], "value")
    return ", ".join(f"{words.stated(counts[kind])} {names[kind]}" for kind in shown)


def undetected(summary: Distinct) -> dict[str, Mask]:
    """The problem of groups in which every value is below a limit."""
    none = (summary.censoring()["below"] == summary.n) & (summary.n > 0)
    largest = np.where(none, summary.largest(summary.high), np.nan)
    limits = np.unique(largest[none])[:MOST_LIMITS]
    named = {f"nothing was detected; the largest limit is {words.stated(limit)}": largest == limit for limit in limits}
    return named | {"nothing was detected": none}


def unplaced(summary: Distinct, no_failures: str) -> dict[str, Mask]:
    """The problems of groups whose rows all allow the values to be as low, or as high, as one likes."""
    return {
        "there are no values": summary.n == 0,
        **undetected(summary),
        no_failures: summary.censoring()["running"] == summary.n,
    }


def unspread(summary: Distinct, remedy: str) -> dict[str, Mask]:
    """The problems of groups whose rows do not bound the spread, under a default prior."""
    bounded = summary.where(summary.kinds["exact"] | summary.kinds["within"])
    return {
        f"the spread needs two different values that are exact or between two limits; {remedy}": (
            bounded.lengths.reshape(summary.n.shape) < 2
        ),
        f"one value could explain every row, so the spread is unknown; {remedy}": (
            summary.largest(summary.low) <= summary.smallest(summary.high)
        ),
    }
