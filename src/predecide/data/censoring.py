"""Every way to say that a value is known only in part, turned into a low and a high end for each row."""

import sys
from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from predecide.core import checks
from predecide.core.arrays import Array, Mask, Pair
from predecide.core.errors import InputError
from predecide.data.rows import WRITTEN_ABOVE, WRITTEN_BELOW, Role, Rows
from predecide.data.summaries.distinct import Distinct

FLAGS = {
    name: Role(checks.flag, takes_flags=True, blank="refuse", option=option)
    for name, option in (("censored", "--running"), ("failed", "--failed"), ("below_limit", "--below-limit"))
}
RUNNING_ROLES = {name: FLAGS[name] for name in ("censored", "failed")}  # for a model of exact and running rows only
CENSORING_ROLES = FLAGS | {"upper": Role(checks.number, blank="keep")}
LIFETIME_ROLES = frozenset([*RUNNING_ROLES, "upper"])  # those which say that the values are lifetimes


def with_censoring(sources: Mapping[str, Any], roles: Mapping[str, Role]) -> tuple[dict[str, Any], dict[str, Role]]:
    """The arguments of `fit` and how to read them, once their ways of marking rows are found to agree."""
    sources, roles = _unpacked(sources, roles), dict(roles)
    if "censored" in sources and "failed" in sources:
        raise InputError("Give censored= or failed=, not both: each is the opposite of the other.")
    if "upper" in sources and "censored" in roles:
        for flag in sources.keys() & FLAGS.keys():
            raise InputError(f"Give upper= or {flag}=, not both. A blank upper end marks a unit that is still running.")
        rule = roles["values"].rule
        lower_end = checks.Rule(rule.demand, lambda x: rule.holds(x) | (x == -np.inf) | (x == 0))
        roles["values"] = replace(roles["values"], rule=lower_end, unless="upper")
    elif sources.keys() & RUNNING_ROLES.keys() and (rule := roles["values"].rule) is checks.positive:
        roles["values"] = replace(roles["values"], rule=checks.Rule(rule.demand, checks.non_negative.holds))
    return sources, roles


def _unpacked(sources: Mapping[str, Any], roles: Mapping[str, Role]) -> dict[str, Any]:
    """SciPy's `CensoredData` as two columns. It has no public accessor, and cannot exist before its module does."""
    packed = sources["values"]
    if "scipy.stats" not in sys.modules or not isinstance(packed, sys.modules["scipy.stats"].CensoredData):
        return dict(sources)
    for role in sources.keys() - {"values"}:
        raise InputError(f"CensoredData keeps no order of rows, so it cannot be paired with {role}=.")
    exact, below, running, within = packed._uncensored, packed._left, packed._right, packed._interval
    low = np.concatenate([exact, running, np.full(len(below), -np.inf), within[:, 0]])
    high = np.concatenate([exact, np.full(len(running), np.inf), below, within[:, 1]])
    if "upper" in roles or len(below) or len(within):
        return {"values": low, "upper": high}
    return {"values": low, "censored": high == np.inf} if len(running) else {"values": low}


def is_marked(rows: Rows, besides: Collection[str] = ()) -> bool:
    """Whether any argument could censor a row. If none does, the values can be used as they are."""
    return not (rows.columns.keys() - besides).isdisjoint([*CENSORING_ROLES, WRITTEN_BELOW, WRITTEN_ABOVE])


def still_running(rows: Rows) -> Mask:
    """The rows that a flag marks as still running: one entry if there is no such flag."""
    return np.asarray((rows.get("censored", 0) == 1) | (rows.get("failed", 1) == 0) | (rows.get(WRITTEN_ABOVE, 0) == 1))


def ends_of(rows: Rows, *, floor: float = -np.inf) -> Pair:
    """Each row's low and high end. `floor` is the least that a value can be: 0 for a family of positive values."""
    values = rows["values"]
    if not is_marked(rows):
        return values, values
    running, written = still_running(rows), rows.get(WRITTEN_BELOW, 0) == 1
    below = written | (rows.get("below_limit", 0) == 1)
    twice = "the row is marked in two ways"
    rows.refuse(below & running, "values", f"{twice}, as below {{values}} and as still running", "Keep one mark.")
    rows.refuse(written & (rows.get("below_limit", 1) == 0), "values", f"{twice}, as <{{values}} and as detected")
    above = rows.get(WRITTEN_ABOVE, 0) == 1
    has_failed = (rows.get("failed", 0) == 1) | (rows.get("censored", 1) == 0) | np.isfinite(rows.get("upper", np.nan))
    rows.refuse(above & has_failed, "values", f"{twice}, as >{{values}} and as having an end", "Keep one mark.")
    low, high = np.where(below, -np.inf, values), np.where(running, np.inf, values)
    if "upper" in rows.columns:
        rows.refuse(written, "values", f"{twice}, as <{{values}} and by upper=", "Leave the low end blank.")
        low, high = _between_inspections(rows, floor)
    limit = "upper" if "upper" in rows.columns else "values"
    rows.refuse((low == -np.inf) & (high <= floor), limit, f"no value can be below {{{limit}}}", "Correct the limit.")
    return low, high


def _between_inspections(rows: Rows, floor: float) -> Pair:
    low, high = rows["values"], np.where(np.isnan(rows["upper"]), np.inf, rows["upper"])
    rows.refuse(high < low, "upper", "{upper} is below the low end, {values}", "Swap them, or correct one.")
    is_open = np.isnan(low) | (low == -np.inf)
    rows.refuse(is_open & (high == np.inf), "upper", "the row has neither a low nor a high end", "Remove it.")
    return np.where(is_open | ((low == floor) & (high > low) & (high < np.inf)), -np.inf, low), high


def middles(low: Array, high: Array) -> Array:
    """A value that stands for each row: the middle of its ends, or its one limit."""
    return np.where(np.isfinite(low), np.where(np.isfinite(high), low / 2 + high / 2, low), high)


def are_lifetimes(low: Array, high: Array) -> bool:
    """Whether some value is known only to pass a limit or to lie between two, as no non-detect is."""
    return bool(np.any((low < high) & (low > -np.inf)))


def not_positive(low: Array, high: Array) -> Mask:
    """The rows that no family of positive values can take."""
    return (high <= 0) | ((low < 0) & (low > -np.inf))


def distinct_rows(rows: Rows, *, floor: float = -np.inf) -> Distinct:
    """The summary of each row by itself, for `Model.summarise`."""
    return Distinct.of(*ends_of(rows, floor=floor), rows.get("counts", 1))
