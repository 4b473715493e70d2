"""Reading rows that come after a fit, as its own were read, so that they can be set against its predictions."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from predecide.core import checks
from predecide.core.arrays import Index, floats
from predecide.core.errors import InputError, listed
from predecide.core.groups import Groups
from predecide.data.censoring import with_censoring
from predecide.data.formulas.levels import places_among
from predecide.data.labels import Coded, code_numbers, crossed
from predecide.data.observing import with_statuses
from predecide.data.rows import Role, Rows, read_rows
from predecide.data.sample import Sample
from predecide.data.summaries.counted import exposure_of
from predecide.data.zeros import FailedBefore
from predecide.distributions.law import Law
from predecide.inference.family import Observed
from predecide.inference.row_forecasts import RowForecasts


def read_new_rows(
    sample: Sample[Any], roles: Mapping[str, Role], values: Any, data: Any, by: Any, columns: Mapping[str, Any]
) -> Rows:
    """Every row, blank or not, in the fit's units. A value that the family rules out is not an error here."""
    sources = {"values": values} | {role: source for role, source in columns.items() if source is not None}
    for role in sources.keys() - roles.keys():
        raise InputError(f"This fit takes no {role}=. It takes: {listed(list(roles)[1:])}.")
    for role in {"trials", "exposure"} & sample.roles - sources.keys() if "values" in sample.roles else ():
        raise InputError(f"The rows that were fitted had {role}, so give {role}= for the new ones too.")
    sources, own = with_censoring(sources, roles)
    if own["values"].rule is not checks.count and "upper" not in sources:
        own["values"] = replace(own["values"], rule=checks.finite, takes_limits=True)
    if isinstance(zeros := own["values"].amend, FailedBefore):
        own["values"] = replace(own["values"], amend=zeros.for_judging(sample.chosen))
    if by is None and sample.groups:
        if data is None:
            raise InputError(f"The fit has groups, so give data= with {listed(sample.groups.columns)}, or by=.")
        by = sample.groups.columns
    kept = {role: replace(each, blank="keep") for role, each in own.items()}
    rows, _ = read_rows(with_statuses(sources, kept, data), kept, data, by)
    return _in_units_of(sample, rows)


def _in_units_of(sample: Sample[Any], rows: Rows) -> Rows:
    if not (sample.remarks.units and rows.remarks.units):
        return rows
    from predecide.data.files.units import factor_between

    keys = rows.groups.keys if rows.groups else [()]
    factors = floats([factor_between(rows.remarks.unit_of(key), sample.remarks.unit_of(key)) for key in keys])
    factor = factors[0 if rows.codes is None else rows.codes]
    scaled = {role: rows.columns[role] * factor for role in ("values", "upper") if role in rows.columns}
    return replace(rows, columns={**rows.columns, **scaled})


def groups_in_fit(rows: Rows, groups: Groups | None) -> Index:
    """Each row's place among a fit's groups, or -1 if the fit has no such group."""
    if groups is None or rows.groups is None or rows.codes is None:
        return np.zeros(rows.size, dtype=np.intp)
    return np.nan_to_num(places_among(groups.keys, rows.groups.keys), nan=-1).astype(np.intp)[rows.codes]


def forecasts_by_group(rows: Rows, groups: Groups | None, row_laws: Callable[[Rows], Law]) -> RowForecasts:
    """For the rows that lie in a fit's groups. Those with the same group and exposure share a law."""
    observed, places = Observed.of_rows(rows), groups_in_fit(rows, groups)
    placed = np.flatnonzero((places >= 0) & ~np.isnan(observed.size))
    observed = observed if len(placed) == rows.size else observed.at(placed)
    settings = [Coded(places[placed], list(range(len(groups) if groups else 1)))]
    settings += [code_numbers(observed.size.copy())] if exposure_of(rows).ndim else []
    entries, keys = crossed(settings)
    group, *size = floats(keys).reshape(len(keys), len(settings)).T
    sizes = {"exposure": size[0] if size else exposure_of(rows)}
    codes = group.astype(np.intp) if groups else None
    return RowForecasts(placed, observed, row_laws(Rows(sizes, len(keys), {}, None, codes)), entries)
