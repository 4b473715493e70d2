"""Units with several correlated measurements."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from predecide.core import checks
from predecide.core.arrays import Array, floats, ignore_float_errors
from predecide.core.errors import InputError, listed
from predecide.data.files import File
from predecide.data.formulas.design import Design
from predecide.data.formulas.design_samples import design_sample
from predecide.data.formulas.formula import Formula
from predecide.data.sample import Sample
from predecide.data.summaries.scatter import Scatter
from predecide.data.tables import column_names
from predecide.distributions.joint.matrix_t import MatrixT
from predecide.distributions.joint.multivariate_t import MultivariateT
from predecide.models.linear.observations import observe_more
from predecide.models.linear.vector_fit import VectorFit, refuse_groups
from predecide.present import words
from predecide.present.charts import Chart
from predecide.present.report import Report

MOST_ENTRIES = 10**8


@dataclass(frozen=True)
class MultivariateNormal:
    """Rows of measurements from a multivariate normal distribution whose means and covariances are unknown.

    The next unit has a multivariate Student distribution (Geisser, section 9.1).

    Examples:
        >>> table = {"length": [10.1, 11.9, 9.2, 12.6, 10.8, 11.3], "width": [4.9, 6.1, 4.7, 6.2, 5.2, 5.8]}
        >>> ahead = pre.MultivariateNormal().fit(table).predict()
        >>> [round(end, 2) for end in ahead.given({"length": 12})["width"].interval(0.95)]
        [5.53, 6.46]
    """

    @ignore_float_errors
    def fit(self, values: Any, *, data: Any = None, by: None = None) -> "MultivariateNormalFit":
        """Fit to an array with a row for each unit, to all columns of a table, or to the named columns of `data`.

        A row with any blank is left out and counted. `by` is not offered.

        Returns:
            A `MultivariateNormalFit`.
        """
        refuse_groups(self, by)
        columns, table = _as_table(values, data)
        return MultivariateNormalFit(*design_sample(_formula(columns), table), columns)

    @ignore_float_errors
    def from_summary(self, n: int, mean: ArrayLike, cov: ArrayLike, *, columns: Any = None) -> "MultivariateNormalFit":
        """Fit to the number of units, their means and their covariance matrix (divisor n − 1).

        A pandas series or frame is read by its labels, which also name the columns unless `columns` does.

        Returns:
            A `MultivariateNormalFit`.
        """
        columns, mean, cov = _aligned(columns, mean, cov)
        size, means = floats(checks.positive_count.one("n", n)), checks.finite("mean", mean)
        covariance = checks.finite("cov", cov)
        if means.ndim != 1 or not means.size or covariance.shape != 2 * means.shape:
            shapes = f"{means.shape} and {covariance.shape}"
            raise InputError(f"mean must list p values and cov be a p×p matrix, but their shapes are {shapes}.")
        names = list(range(len(means))) if columns is None else _names("columns", columns)
        if len(names) != len(means):
            raise InputError(f"columns has {len(names)} names for {len(means)} means. Give one for each.")
        sds = np.sqrt(np.diag(covariance))
        correlation = covariance / sds / sds[:, None]
        if not (np.all(np.abs(correlation - correlation.T) < 1e-9) and np.linalg.eigvalsh(correlation)[0] > 0):
            raise InputError(
                "cov must be symmetric and positive definite. Check that it holds variances and covariances, not "
                "sds, and that every correlation lies between -1 and 1."
            )
        summary = Scatter.of_products(size, np.append(1, means), np.pad(covariance * (size - 1), (1, 0)))
        return MultivariateNormalFit(Design(_formula(names)), Sample(summary, None, floats(0)), names)


class MultivariateNormalFit(VectorFit):
    """A fitted multivariate normal. Its `columns` keep their names; those of a bare array are 0, 1, …."""

    model_name = "MultivariateNormal"

    @property
    def sample_mean(self) -> Array:
        return self.solution.level.copy()

    @property
    def sample_cov(self) -> Array:
        """With divisor n − 1."""
        return self._residual_cov()

    @ignore_float_errors
    def update(self, values: Any, *, data: Any = None) -> "MultivariateNormalFit":
        """A new fit that also knows these rows. A table's columns are matched by name, and an array's by place.

        Returns:
            A `MultivariateNormalFit`. This one is unchanged.
        """
        by_name = isinstance(self.columns[0], str) and data is None and _is_table(values)
        names, table = (self.columns, values) if by_name else _as_table(values, data)
        if (data is not None or _is_table(values)) and isinstance(names[0], str):
            if set(names) != set(self.columns):
                raise InputError(f"The fit has the columns {listed(self.columns)}, but these are {listed(names)}.")
        elif len(names) == len(self.columns):
            table = dict(zip(self.design.response_names, table.values(), strict=True))
        else:
            raise InputError(f"The fit has {len(self.columns)} columns, but these rows have {len(names)}.")
        return MultivariateNormalFit(*observe_more(self.design, self.sample, table), self.columns)

    def predict(self) -> MultivariateT:
        """The distribution of the next unit.

        Returns:
            A `MultivariateT`.
        """
        return self._unit(self.sample_mean, floats(1 + 1 / self.n), "the next unit")

    def predict_mean(self, m: int) -> MultivariateT:
        """The distribution of the mean of the next `m` units.

        Returns:
            A `MultivariateT`.
        """
        size = checks.positive_count.one("m", m)
        name = f"the mean of the next {words.counted(size, 'unit')}"
        return self._unit(self.sample_mean, floats(1 / size + 1 / self.n), name)

    def posterior(self, name: str) -> MultivariateT:
        """The distribution of the population's "mean". Its region is Hotelling's.

        Returns:
            A `MultivariateT`.
        """
        checks.one_of("name", name, ["mean"])
        return self._unit(self.sample_mean, floats(1 / self.n), "the mean")

    @ignore_float_errors
    def predict_joint(self, m: int) -> MatrixT:
        """The joint distribution of the next `m` units.

        Returns:
            A `MatrixT`, whose point has a row for each unit.
        """
        size = int(checks.positive_count.one("m", m))
        if size * len(self.columns) > MOST_ENTRIES:
            raise InputError(f"m is too large: the units may have at most {MOST_ENTRIES:,} measurements in all.")
        return self._units(np.ones((size, 1)), f"the next {words.counted(size, 'unit')}")

    def describe(self) -> str:
        return "Multivariate normal"

    def report(self) -> Report:
        return self.predict().report()

    def chart(self) -> Chart:
        return self.predict().chart()


def _formula(columns: list[Any]) -> Formula:
    return Formula.of_columns([str(name) for name in columns])


def _is_table(values: Any) -> bool:
    return isinstance(values, Mapping | File | str | os.PathLike) or hasattr(values, "columns")


def _names(argument: str, names: Any) -> list[Any]:
    found = [names] if isinstance(names, str) else list(names) if np.iterable(names) else []
    if not found or not all(isinstance(name, str) for name in found) or len(set(found)) < len(found):
        raise InputError(f"{argument} must be a list of different column names.")
    return found


def _aligned(columns: Any, mean: Any, cov: Any) -> tuple[Any, Any, Any]:
    """The names of the columns, and the means and covariances in their order."""
    mean = checks.by_label(mean, ())
    labelled = {"mean": list(mean)} if isinstance(mean, Mapping) else {}
    if hasattr(cov, "loc") and cov.ndim == 2 and all(isinstance(name, str) for name in cov.columns):
        labelled["cov"] = list(cov.columns)
    if not labelled:
        return columns, mean, cov
    names = next(iter(labelled.values())) if columns is None else _names("columns", columns)
    for argument, labels in labelled.items():
        if set(labels) != set(names):
            raise InputError(f"{argument} has the labels {listed(labels)}, but the columns are {listed(names)}.")
    if "cov" in labelled:
        cov = (cov if set(cov.index) == set(names) else cov.set_axis(cov.columns)).loc[names, names]
    return names, [mean[name] for name in names] if "mean" in labelled else mean, cov


def _as_table(values: Any, data: Any) -> tuple[list[Any], Any]:
    """The columns that `fit` was given, and a table that has each under the text of its name."""
    if data is not None:
        return _names("With data=, values", values), data
    if _is_table(values):
        names = column_names(values)
        if not names:
            raise InputError("There is nothing to fit: the table has no columns.")
        return names, values if all(isinstance(name, str) for name in names) else {str(n): values[n] for n in names}
    array = values if isinstance(values, np.ndarray) else np.array(values, dtype=object)
    if array.ndim != 2 or not array.shape[1]:
        raise InputError(
            "values must be a table, or equally long rows with a value for each measurement, "
            f"but its shape is {array.shape}. Column names need data=."
        )
    return list(range(array.shape[1])), {str(place): column for place, column in enumerate(array.T)}
