"""A study of several measurements at once."""

from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from predecide.analyses.trials.interim.study import Outlook, Study, one_by_one
from predecide.core import checks
from predecide.core.arrays import Array, Pair, floats
from predecide.core.errors import InputError, listed, unknown_name

if TYPE_CHECKING:
    from predecide.models.linear.multivariate_normal import MultivariateNormalFit


@dataclass(frozen=True, eq=False, kw_only=True)
class VectorStudy(Study):
    """The mean so far lies `gap` from a reference. `root` is a Cholesky factor of their covariance."""

    fit: Any
    gap: Array
    root: Array
    is_known: bool  # whether the covariance is the true one, and not the sample's

    arms = ()
    is_ranged = False

    @property
    @abstractmethod
    def today(self) -> Array: ...

    @abstractmethod
    def ahead(self, future: float) -> Outlook: ...

    def now(self) -> float:
        return float(self.today)

    def outlook(self, sizes: tuple[Array, ...]) -> list[Pair]:
        def at(future: Array) -> Outlook:
            if future == 0:
                return Outlook(floats(self.claim.standard.allows(1 - self.today)))
            return Outlook(self.today) if np.isinf(future) else self.ahead(float(future))

        return [(floats(figure), floats(figure)) for figure in one_by_one(at, sizes[0])]

    def units(self) -> tuple[str, str]:
        return "unit", "units"

    def size_rule(self) -> checks.Rule:
        return checks.count

    def conditions(self) -> list[str]:
        return ["The covariance is taken as known, and as given."] if self.is_known else []


def by_column(name: str, value: Any, columns: list[Any], absent: float) -> Array:
    """A number for each measurement, from a list in their order or a dict by their names."""
    value = checks.by_label(value, columns)
    if isinstance(value, Mapping):
        for column in value.keys() - set(columns):
            raise unknown_name("column", column, columns)
        value = [value.get(column, absent) for column in columns]
    array = checks.numbers(name, value)
    if array.shape != (len(columns),):
        raise InputError(f"{name} needs one number for each of the {len(columns)} columns ({listed(columns)}).")
    return array


def covariance_root(fit: "MultivariateNormalFit", cov: Any) -> Array:
    """Of the covariance that the user knows, or else of the sample's."""
    if cov is not None:
        from predecide.models.linear.multivariate_normal import MultivariateNormal

        names = fit.columns if isinstance(fit.columns[0], str) else None
        fit = MultivariateNormal().from_summary(fit.n, fit.sample_mean, cov, columns=names)
    return floats(np.linalg.cholesky(fit.sample_cov))
