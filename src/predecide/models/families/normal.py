"""Measurements that scatter symmetrically about a mean."""

from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import TYPE_CHECKING, Any, ClassVar, NoReturn

import numpy as np

from predecide.core import checks
from predecide.core.arrays import Array, Mask, floats, with_fields
from predecide.core.errors import InputError
from predecide.core.ranged import Ranged, settled
from predecide.core.ranges import Plausible
from predecide.data.censoring import distinct_rows, is_marked
from predecide.data.rows import Role, Rows
from predecide.data.sample import Sample
from predecide.data.summaries.distinct import Distinct, as_distinct, exact_moments
from predecide.data.summaries.summary import Moments
from predecide.distributions.families import continuous
from predecide.distributions.law import Law
from predecide.inference.family import Kernel, Observed, Theta
from predecide.inference.population import Population
from predecide.models.censored import CensoredModel, MaxLikelihood
from predecide.models.censored_rows import censored_roles, unplaced, unspread
from predecide.models.families.estimates import Study, sample_of_estimates
from predecide.models.families.normal_population import NormalPopulation
from predecide.models.fit import Fit
from predecide.models.model import Model, Span, checked_prior, sample_of_summaries
from predecide.models.priors.from_interval import normal_settings
from predecide.models.priors.prior import IntervalPrior, Prior
from predecide.numerics.special import LOG_ROOT_TWO_PI
from predecide.present import words

if TYPE_CHECKING:
    from predecide.inference.grid.likelihood import Likelihood
    from predecide.inference.leave_out.base import LeftOut
    from predecide.inference.leave_out.cases import Cases


@dataclass(frozen=True)
class Normal(CensoredModel):
    """Measurements from a normal distribution. `posterior` takes "mean", "sd" and "variance".

    `fit` also takes `censored`, `failed`, `below_limit`, `upper` and `counts`, and non-detects written as "<0.5". With
    the default prior, the next value has a Student distribution (Geisser, section 2.1.1).

    Args:
        prior: By default 1/σ², under which every interval is also the exact frequentist one.
        sd: The sd of single values, if it is known. It may be a range.

    Examples:
        >>> fit = pre.Normal().fit([9.8, 10.4, 10.1, 9.5, 10.9, 10.2, 9.7, 10.6])
        >>> [round(end, 2) for end in fit.predict().interval(0.95)]
        [8.96, 11.34]
    """

    # Its summary is `Moments` unless a row is censored. Then it is `Distinct`, and the posterior is a grid.

    prior: Prior | None = None
    _: KW_ONLY
    sd: Plausible | None = None

    roles: ClassVar[Mapping[str, Role]] = censored_roles(checks.finite)
    conjugate: ClassVar[str | None] = "normal"
    normal_on: ClassVar[str | None] = "identity"

    def __post_init__(self) -> None:
        if self.sd is not None:
            object.__setattr__(self, "sd", checks.positive.plausible("sd", self.sd))
        if (prior := checked_prior(self, self.prior)) and not isinstance(prior, IntervalPrior):
            allowed = Prior.rules if self.sd is None else {name: Prior.rules[name] for name in ("mean", "n")}
            prior.require("Normal" if self.sd is None else "Normal with a known sd", **allowed)

    @property
    def links(self) -> Mapping[str, str]:
        return {"mean": "identity"} | ({"sd": "log"} if self.sd is None else {})

    def kernel(self, rows: Observed, entry: Array | None) -> Kernel | None:
        from predecide.models.regression.kernels import NormalKernel

        return NormalKernel.of(self, rows, entry) if self.sd is None else None

    def derived(self) -> Mapping[str, tuple[str, Callable[[Theta], Array]]]:
        return {"variance": ("log", lambda theta: 2 * theta[1])} if self.sd is None else {}

    def law(self, theta: Theta, size: Array) -> Law:
        return self.total(theta, floats(1))

    def total(self, theta: Theta, m: Array) -> Law:
        return continuous.Normal(m * theta[0], np.sqrt(m) * (np.exp(theta[1]) if self.sd is None else settled(self.sd)))

    def left_out(self, fit: Any, cases: "Cases") -> "LeftOut":
        from predecide.models.families.normal_left_out import NormalLeftOut

        return super().left_out(fit, cases) if isinstance(fit._summary, Distinct) else NormalLeftOut(fit, cases, self)

    def own_prior(self, interval: IntervalPrior) -> Prior:
        if not isinstance(self.sd, float):
            return interval  # `from_estimate` may yet supply the sd
        return Prior(**{name: float(value) for name, value in normal_settings(interval, floats(self.sd)).items()})

    def require_usable_prior(self) -> None:
        if isinstance(self.prior, IntervalPrior):
            raise InputError(
                "An interval for the mean says how many values the prior is worth only if the sd is one known number. "
                "Give that as sd=, or use Prior(mean=, n=)."
            )

    def from_estimate(
        self,
        estimate: Any,
        se: Any,
        df: Any = None,
        *,
        data: Any = None,
        by: Any = None,
        pool: bool = False,
        between_sd: float | None = None,
    ) -> Fit:
        """Fit to an estimate with its standard error, which is exact unless `df` gives its degrees of freedom.

        The estimate counts as one observation: `predict()` is a repeat of the study, and a prior's `n` counts studies.
        Arrays give a group for each entry. With `data` these are column names.

        Returns:
            A `Fit`.

        Examples:
            >>> round(pre.Normal().from_estimate(1.8, 0.6).posterior("mean").probability(above=0), 4)
            0.9987
        """
        model = Estimated(self.prior, sd=self.sd, se_is_exact=df is None)
        return model._fit_summaries(sample_of_estimates(estimate, se, df, data, by), pool, between_sd)

    def from_summary(
        self,
        n: Any,
        mean: Any,
        sd: Any = None,
        *,
        data: Any = None,
        by: Any = None,
        pool: bool = False,
        between_sd: float | None = None,
    ) -> Fit:
        """Fit to the number of values, their mean and their sd (divisor n − 1; not needed if the model knows it).

        Arrays give a group for each entry. With `data` these are column names, and the rows of a group merge.

        Returns:
            A `Fit`.
        """
        if sd is None and self.sd is None:
            raise InputError("from_summary needs sd, the sd of the values, unless the model knows it: Normal(sd=...).")

        def summarise(rows: Rows) -> Moments:
            size, spread = rows.columns["n"], rows.columns["sd"]
            rows.refuse((size > 1) & np.isnan(spread), "sd", "it is blank, but n is {n}")
            return Moments(size, rows["mean"], np.where(size > 1, (size - 1) * spread**2, 0))

        spread = 0 if sd is None else sd, Role(checks.non_negative, blank="keep")
        sources = {"n": (n, Role(checks.count)), "mean": (mean, Role(checks.finite)), "sd": spread}
        return self._fit_summaries(sample_of_summaries(summarise, data, by, sources), pool, between_sd)

    def _with_free_spread(self) -> "Normal":
        return Normal()

    def summarise(self, rows: Rows) -> Moments | Distinct:
        if is_marked(rows) and not (entries := distinct_rows(rows)).kinds["exact"].all():
            return entries
        return Moments(rows.get("counts", 1), rows["values"], floats(0))

    def fitted(self, sample: Sample[Any]) -> Fit:
        self.require_usable_prior()
        if isinstance(sample.summary, Distinct) and sample.summary.kinds["exact"].all():
            sample = replace(sample, summary=_exact(sample.summary))
        return super().fitted(sample)

    def variants(self) -> Ranged[Model[Any]]:
        # With σ unknown, a prior mean far from the data also widens the posterior.
        return super().variants().unordered() if self.sd is None else super().variants()

    def _updated(self, summary: Moments) -> tuple[Array, Array, Array, Array]:
        """The posterior's mean, effective size, sum of squares and degrees of freedom."""
        mean, n, scatter, df = summary.mean, summary.n, summary.scatter, summary.residual_df()
        if self.prior and self.prior.n is not None:
            prior_mean, prior_n = settled(self.prior.mean), settled(self.prior.n)
            pull = np.where(prior_n > 0, 1 / (1 + summary.n / prior_n), 0)
            mean = np.where(pull == 1, prior_mean, summary.mean + pull * (prior_mean - summary.mean))
            scatter = scatter + summary.n * pull * (summary.mean - prior_mean) ** 2
            n, df = n + prior_n, df + (prior_n > 0)
        if self.prior and self.prior.data_df is not None:
            prior_df = settled(self.prior.data_df)
            scatter, df = scatter + prior_df * settled(self.prior.data_sd) ** 2, df + prior_df
        return mean, n, scatter, df

    def problems(self, summary: Any) -> Mapping[str, Mask]:
        if isinstance(summary, Distinct):
            return self._censored_problems(summary)
        _, n, scatter, df = self._updated(summary)
        found = {"there are no values": n == 0}
        if self.sd is None:
            found["one value says nothing about the spread; give two or more, a known sd or a prior"] = df <= 0
            found["all values are equal, so the spread is unknown; give a known sd or a prior"] = scatter == 0
            found = out_of_range(summary.mean, scatter) | found
        return found

    def _censored_problems(self, summary: Distinct) -> Mapping[str, Mask]:
        mean, n, scatter, df = self._updated(_exact(summary))
        found = {reason: mask & (n == 0) for reason, mask in unplaced(summary, "every unit is still running").items()}
        if self.sd is not None:
            return found
        spread = unspread(summary, "give more data, a known sd or a prior")
        if self.prior is not None:
            few, agreeing = spread
            pulled_out = (n > 0) & ((mean < summary.largest(summary.low)) | (mean > summary.smallest(summary.high)))
            spread[few] = df + summary.censoring()["within"] <= 0
            spread[agreeing] = spread[agreeing] & (scatter == 0) & ~pulled_out
        return out_of_range(mean, scatter) | found | spread

    def likelihood(self, summary: Moments | Distinct) -> "Likelihood":
        from predecide.models.families.normal_likelihood import NormalLikelihood

        sd = None if self.sd is None else settled(self.sd)
        return NormalLikelihood(as_distinct(summary), sd, self._updated(_exact(summary)))

    def max_likelihood(self, summary: Moments | Distinct) -> MaxLikelihood:
        if isinstance(summary, Distinct):
            return super().max_likelihood(summary)
        sd = np.sqrt(summary.scatter / summary.n) if self.sd is None else settled(self.sd) + 0 * summary.n
        return MaxLikelihood(-summary.n * (np.log(sd) + LOG_ROOT_TWO_PI) - summary.scatter / (2 * sd**2), sd)

    def population(self, summary: Any) -> Population:
        if isinstance(summary, Distinct):
            return super().population(summary)
        mean, n, scatter, df = self._updated(summary)
        if self.sd is not None:
            return NormalPopulation(mean, n, settled(self.sd), None)
        return NormalPopulation(mean, n, np.sqrt(scatter / df), df)

    def prior_span(self, setting: str, summary: Any) -> Span:
        assert self.prior is not None
        if isinstance(summary, Distinct):
            centre, scatter = summary.centre_and_scatter()
            summary = Moments(summary.n, centre, summary.n * scatter**2)
        leverage = 1 / summary.n + 1 / settled(self.prior.n)
        if self.sd is not None:
            return Span(summary.mean, settled(self.sd) * np.sqrt(leverage), -np.inf, np.inf)
        agreeing = with_fields(self, prior=with_fields(self.prior, mean=summary.mean))
        return Span(summary.mean, np.sqrt(agreeing._updated(summary)[2] * leverage), -np.inf, np.inf, turns=True)

    def describe_family(self) -> str:
        return "Normal" if self.sd is None else f"Normal with known sd {words.stated(self.sd)}"

    def describe_prior(self) -> str:
        parts, prior = [], self.prior
        if isinstance(prior, IntervalPrior):
            limits = f"{words.stated(prior.low)} and {words.stated(prior.high)}"
            parts.append(f"with {words.stated_percent(prior.level)} probability between {limits}")
        elif prior and prior.mean is not None and prior.n is not None:
            size = words.counted(prior.shown("n"), "value")
            worth = "certain of a mean of" if prior.is_certain else f"worth {size} averaging"
            parts.append(f"{worth} {words.stated(prior.mean)}")
        if prior and prior.data_sd is not None and prior.data_df is not None:
            parts.append(
                f"with an sd of {words.stated(prior.data_sd)} on {words.stated(prior.data_df)} degrees of freedom"
            )
        return f"prior {', '.join(parts)}" if parts else super().describe_prior()

    def describe_data(self, summary: Any) -> str:
        if isinstance(summary, Distinct):
            return super().describe_data(summary)
        text = words.counted(summary.n.sum(), "value")
        if summary.n.ndim or summary.n < 2 or summary.scatter == 0:
            return text
        sd = float(np.sqrt(summary.scatter / summary.residual_df()))
        return f"{text} with mean {words.number(summary.mean, sd)} and sd {words.number(sd)}"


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

    def describe_family(self) -> str:
        return "Normal, with the standard error as its sd"

    def describe_data(self, summary: Any) -> str:
        if summary.n.ndim:
            return words.counted(summary.n.sum(), "estimate")
        on = "" if self.se_is_exact else f" on {words.stated(summary.df)} degrees of freedom"
        return f"an estimate of {words.stated(summary.mean)} with standard error {words.stated(summary.se)}{on}"


def out_of_range(mean: Array, scatter: Array) -> dict[str, Mask]:
    tiny = (np.abs(mean) < 1e-140) & (mean != 0) & (scatter < 1e-280)
    return {
        "the values are too large to square; use larger units": ~np.isfinite(scatter),
        "the values are too small to square; use smaller units": tiny,
    }


def _exact(summary: Moments | Distinct) -> Moments:
    return exact_moments(summary, Moments) if isinstance(summary, Distinct) else summary
