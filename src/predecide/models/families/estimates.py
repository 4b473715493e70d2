"""A published estimate with its standard error, taken as one normal observation."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar, NoReturn, Self

import numpy as np

from predecide.core import checks
from predecide.core.arrays import Array, Mask, arrays_in, floats, with_fields
from predecide.core.errors import InputError
from predecide.data.rows import Role, Rows
from predecide.data.sample import Sample
from predecide.data.summaries.summary import Moments, Pooling
from predecide.inference.population import Population
from predecide.models.families.normal import Normal
from predecide.models.fit import Fit
from predecide.models.model import Span
from predecide.models.priors.from_interval import normal_settings
from predecide.models.priors.prior import IntervalPrior, Prior
from predecide.present import words


@dataclass(frozen=True, eq=False)
class Study(Moments):
    """At most one estimate for each group, with its standard error on `df` degrees of freedom (0 if it is exact)."""

    se: Array
    df: Array

    def pooled(self, into: Pooling) -> Self:
        study = type(self)(*into.totals(lambda block: list(arrays_in(self.take(block)))))
        if np.any(study.n > 1):
            raise InputError(
                "A group has more than one estimate, and estimates do not merge. Give each a group of its own with "
                "by=, or combine them with from_summary if you know their sizes."
            )
        return study


class EstimateFit(Fit):
    @property
    def model_name(self) -> str:
        return Normal.__name__


@dataclass(frozen=True)
class Estimated(Normal):
    """The normal model whose sd is each group's standard error. The next value is a repeat of the study."""

    se_is_exact: bool = field(default=True, kw_only=True)

    is_estimate: ClassVar[bool] = True
    value_noun: ClassVar[str] = "estimate"

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.sd is not None or (self.prior and self.prior.data_sd is not None):
            raise InputError("from_estimate takes the spread from se, so leave sd and data_sd out of the model.")
        if not self.se_is_exact:
            self.require_usable_prior()

    def fit_estimates(
        self, estimate: Any, se: Any, df: Any, data: Any, by: Any, pool: bool, between_sd: float | None
    ) -> Fit:
        def summarise(rows: Rows) -> Study:
            return Study(floats(1), rows["estimate"], floats(0), rows["se"], rows.get("df", 0))

        spread = Role(checks.positive, blank="refuse")
        sources = {"estimate": (estimate, Role(checks.finite)), "se": (se, spread), "df": (df, spread)}
        return self._from_summary(
            summarise,
            data,
            by,
            pool,
            between_sd,
            **{name: each for name, each in sources.items() if each[0] is not None or name != "df"},
        )

    def observe(self, values: Any, data: Any, by: Any, columns: Mapping[str, Any]) -> NoReturn:
        raise InputError(
            "A fit to an estimate cannot be updated, since estimates do not merge. Put the earlier one in the prior: "
            "Normal(Prior.from_interval(low, high)).from_estimate(...)."
        )

    def fitted(self, sample: Sample[Any]) -> Fit:
        return EstimateFit(self, sample)

    def _plain(self, summary: Study) -> Normal:
        """The ordinary model, with arrays for settings, that gives the same posterior."""
        prior = self.prior
        settings: Mapping[str, object] = (
            normal_settings(prior, summary.se)
            if isinstance(prior, IntervalPrior)
            else prior.settings()
            if prior
            else {}
        )
        spread = {} if self.se_is_exact else {"data_sd": summary.se, "data_df": summary.df}
        prior = with_fields(Prior(mean=0, n=0), **settings, **spread)
        return with_fields(Normal(), prior=prior, sd=summary.se if self.se_is_exact else None)

    def problems(self, summary: Any) -> Mapping[str, Mask]:
        return {"there is no estimate": (summary.se == 0) | ((summary.n == 0) & (self.prior is None))}

    def population(self, summary: Any) -> Population:
        return self._plain(summary).population(summary)

    def prior_span(self, setting: str, summary: Any) -> Span:
        return self._plain(summary).prior_span(setting, summary)

    def describe(self) -> str:
        return super().describe().replace("Normal;", "Normal, with the standard error as its sd;")

    def describe_data(self, summary: Any) -> str:
        if summary.n.ndim:
            return words.counted(summary.n.sum(), "estimate")
        on = "" if self.se_is_exact else f" on {words.stated(summary.df)} degrees of freedom"
        return f"an estimate of {words.stated(summary.mean)} with standard error {words.stated(summary.se)}{on}"
