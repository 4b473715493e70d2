"""Costs and thresholds that are given as the name of a column."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from predecide.cli.reading import data_from
from predecide.core import checks
from predecide.core.errors import InputError
from predecide.data.rows import Role, read_rows
from predecide.data.tables import column_names, columns_of, parts_of
from predecide.present import words

AS_WRITTEN = {"success": None, "qualifier": "none", "units": "none"}  # those options are about the values alone


def looked_up(flag: str, given: Any, quantity: Any, options: Mapping[str, Any], rule: checks.Rule) -> Any:
    """A number as it is, or a column's value for each group of the quantity. With --new, for each new row."""
    if not isinstance(given, str):
        return given
    if options["file"] is None:
        raise InputError(f'{flag} "{given}" is not a number. It can name a column only if there is a file.')
    by, groups = list(options["by"]), quantity.subject.basis.grouping
    if options.get("new") is not None:
        new = data_from(options, "new")
        if given in column_names(new) or given not in column_names(data_from(options)):
            values = read_rows({"value": given}, {"value": Role(rule, blank="refuse")}, new)[0]["value"]
            return values if quantity.shape else float(values[0])
        labels = [column.labels() for column in columns_of(new, by).values()] if by else []
        keys = list(zip(*([each.keys[code] for code in each.codes] for each in labels), strict=True))
    else:
        keys = [(key if isinstance(key, tuple) else (key,))[: len(by)] for key in groups.keys] if groups else []
    found = _one_for_each_group(flag, given, rule, data_from({**options, **AS_WRITTEN}), by)
    for key in (key for key in keys or [()] if key not in found):
        raise InputError(f'{flag}: column "{given}" is blank{_where(key)}. Fill it in, or leave it out with --where.')
    return [found[key] for key in keys] if by else found[()]


def _one_for_each_group(flag: str, column: str, rule: checks.Rule, data: Any, by: list[str]) -> dict[Any, float]:
    found: dict[Any, float] = {}
    for part in parts_of(data, [column, *by], by):
        rows, _ = read_rows({"value": column}, {"value": Role(rule)}, part, by or None)
        keys = [key if len(by) > 1 else (key,) for key in rows.groups.keys] if rows.groups else [()]
        codes = np.zeros(rows.size, np.intp) if rows.codes is None else rows.codes
        least, most = np.full(len(keys), np.inf), np.full(len(keys), -np.inf)
        np.minimum.at(least, codes, rows["value"])
        np.maximum.at(most, codes, rows["value"])
        for key, low, high in zip(keys, least.tolist(), most.tolist(), strict=True):
            if low <= high and not found.setdefault(key, low) == low == high:
                low, high = min(low, found[key]), max(high, found[key])
                raise InputError(
                    f'{flag}: column "{column}" must have one value {"in each group" if by else "without --by"}, but '
                    f"it has both {words.stated(low)} and {words.stated(high)}{_where(key)}. "
                    f"Correct it, or add --by {column}."
                )
    return found


def _where(key: tuple[Any, ...]) -> str:
    return f' for "{words.label(key)}"' if key else ""
