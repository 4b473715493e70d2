"""Reading a column whose kind is not known yet."""

from collections.abc import Mapping
from typing import Any

from predecide.core.errors import InputError, listed
from predecide.data.censoring import distinct_rows
from predecide.data.files import File
from predecide.data.rows import Role, Rows
from predecide.data.sample import Sample
from predecide.data.summaries.counted import Counted
from predecide.data.summaries.distinct import Distinct
from predecide.data.summaries.values import Values
from predecide.models.choosing.kinds import Kind, kind_of_roles
from predecide.models.families.binomial import Binomial
from predecide.models.families.normal import Normal
from predecide.models.families.poisson import Poisson

ROLES: Mapping[str, Role] = {**Binomial.roles, **Poisson.roles, **Normal.roles}


def read_column(values: Any, data: Any, by: Any, columns: Mapping[str, Any]) -> Sample[Distinct]:
    """With the checks of the plainest family that takes these columns."""
    given = [role for role, source in columns.items() if source is not None]
    for unknown in (role for role in given if role not in ROLES):
        raise InputError(f"Auto takes no {unknown}=. It takes: {listed(list(ROLES)[1:])}.")
    if kind_of_roles(given) and len(own := set(given) - {"counts"}) > 1:
        raise InputError(f"Give only one of {listed(sorted(own))}: they belong to different kinds of column.")
    kind = kind_of_roles(given) or (Kind.OUTCOMES if isinstance(data, File) and data.success is not None else None)
    if kind:
        return (_Events if kind is Kind.EXPOSURES else _Successes)().observe(values, data, by, columns)
    try:
        return _Values().observe(values, data, by, columns)
    except InputError as error:  # the values may be no numbers, but yes and no
        try:
            return _Successes().observe(values, data, by, columns)
        except InputError:
            raise error from None


def distinct_of(rows: Rows) -> Distinct:
    if kind_of_roles(rows.columns):
        return Counted.from_rows(rows)
    entries = distinct_rows(rows)
    return Values(entries.low, entries.high, entries.count, entries.owner, entries.n)


class _Values(Normal):
    def summarise(self, rows: Rows) -> Any:
        return distinct_of(rows)


class _Successes(Binomial):
    def summarise(self, rows: Rows) -> Any:
        super().summarise(rows)  # for its checks
        return distinct_of(rows)


class _Events(Poisson):
    def summarise(self, rows: Rows) -> Any:
        super().summarise(rows)
        return distinct_of(rows)
