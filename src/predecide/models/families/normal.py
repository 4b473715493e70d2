"""Measurements that scatter symmetrically about a mean."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, replace
from typing import TYPE_CHECKING, Any, ClassVar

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
from predecide.models.censored import CensoredModel, Likeliest, censored_roles, unplaced, unspread
from predecide.models.families.normal_posterior import NormalPosterior
from predecide.models.fit import Fit
from predecide.models.model import Model, Span, checked_prior
from predecide.models.posterior import Posterior
from predecide.models.priors.from_interval import normal_settings
from predecide.models.priors.prior import IntervalPrior, Prior
from predecide.numerics.special import LOG_ROOT_TWO_PI
from predecide.present import words

if TYPE_CHECKING:
    from predecide.models.gridded.likelihood import Likelihood


@dataclass(frozen=True)
class Normal(CensoredModel):
    """Measurements from a normal distribution. `posterior` takes "mean", "sd" and "variance".

    `fit` also takes `censored`, `failed`, `below_limit`, `upper` and `counts`, and non-detects written as "<0.5".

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

    def __post_init__(self) -> None:
        if self.sd is not None:
            object.__setattr__(self, "sd", checks.positive.plausible("sd", self.sd))
        if (prior := checked_prior(self, self.prior)) and not isinstance(prior, IntervalPrior):
            allowed = Prior.rules if self.sd is None else {name: Prior.rules[name] for name in ("mean", "n")}
            prior.require("Normal" if self.sd is None else "Normal with a known sd", **allowed)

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

    def from_estimate(self, estimate: Any, se: Any, df: Any = None, *, data: Any = None, by: Any = None) -> Fit:
        """Fit to an estimate with its standard error, which is exact unless `df` gives its degrees of freedom.

        The estimate counts as one observation: `predict()` is a repeat of the study, and a prior's `n` counts studies.
        Arrays give a group for each entry. With `data` these are column names.

        Examples:
            >>> round(pre.Normal().from_estimate(1.8, 0.6).posterior("mean").probability(above=0), 4)
            0.9987
        """
        from predecide.models.families.estimates import Estimated

        return Estimated(self.prior, sd=self.sd, se_is_exact=df is None).fit_estimates(estimate, se, df, data, by)

    def from_summary(self, n: Any, mean: Any, sd: Any = None, *, data: Any = None, by: Any = None) -> Fit:
        """Fit to the number of values, their mean and their sd (divisor n − 1; not needed if the model knows it).

        Arrays give a group for each entry. With `data` these are column names, and the rows of a group merge.
        """
        if sd is None and self.sd is None:
            raise InputError("from_summary needs sd, the sd of the values, unless the model knows it: Normal(sd=...).")

        def summarise(rows: Rows) -> Moments:
            size, spread = rows.columns["n"], rows.columns["sd"]
            rows.refuse((size > 1) & np.isnan(spread), "sd", "it is blank, but n is {n}")
            return Moments(size, rows["mean"], np.where(size > 1, (size - 1) * spread**2, 0))

        spread = 0 if sd is None else sd, Role(checks.non_negative, blank="keep")
        return self._from_summary(
            summarise, data, by, n=(n, Role(checks.count)), mean=(mean, Role(checks.finite)), sd=spread
        )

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

    def _updated(self, seen: Moments) -> tuple[Array, Array, Array, Array]:
        """The posterior's mean, effective size, sum of squares and degrees of freedom."""
        mean, n, scatter, df = seen.mean, seen.n, seen.scatter, seen.residual_df()
        if self.prior and self.prior.n is not None:
            prior_mean, prior_n = settled(self.prior.mean), settled(self.prior.n)
            pull = np.where(prior_n > 0, 1 / (1 + seen.n / prior_n), 0)
            mean = np.where(pull == 1, prior_mean, seen.mean + pull * (prior_mean - seen.mean))
            scatter = scatter + seen.n * pull * (seen.mean - prior_mean) ** 2
            n, df = n + prior_n, df + (prior_n > 0)
        if self.prior and self.prior.data_df is not None:
            prior_df = settled(self.prior.data_df)
            scatter, df = scatter + prior_df * settled(self.prior.data_sd) ** 2, df + prior_df
        return mean, n, scatter, df

    def problems(self, seen: Any) -> Mapping[str, Mask]:
        if isinstance(seen, Distinct):
            return self._censored_problems(seen)
        _, n, scatter, df = self._updated(seen)
        found = {"there are no values": n == 0}
        if self.sd is None:
            found["one value says nothing about the spread; give two or more, a known sd or a prior"] = df <= 0
            found["all values are equal, so the spread is unknown; give a known sd or a prior"] = scatter == 0
            found = _out_of_range(seen.mean, scatter) | found
        return found

    def _censored_problems(self, seen: Distinct) -> Mapping[str, Mask]:
        mean, n, scatter, df = self._updated(_exact(seen))
        found = {reason: mask & (n == 0) for reason, mask in unplaced(seen, "every unit is still running").items()}
        if self.sd is not None:
            return found
        spread = unspread(seen, "give more data, a known sd or a prior")
        if self.prior is not None:
            few, agreeing = spread
            pulled_out = (n > 0) & ((mean < seen.largest(seen.low)) | (mean > seen.smallest(seen.high)))
            spread[few] = df + seen.censoring()["within"] <= 0
            spread[agreeing] = spread[agreeing] & (scatter == 0) & ~pulled_out
        return _out_of_range(mean, scatter) | found | spread

    def likelihood(self, seen: Moments | Distinct) -> "Likelihood":
        from predecide.models.families.normal_likelihood import NormalLikelihood

        sd = None if self.sd is None else settled(self.sd)
        return NormalLikelihood(as_distinct(seen), sd, self._updated(_exact(seen)))

    def likeliest(self, seen: Moments | Distinct) -> Likeliest:
        if isinstance(seen, Distinct):
            return super().likeliest(seen)
        sd = np.sqrt(seen.scatter / seen.n) if self.sd is None else settled(self.sd) + 0 * seen.n
        return Likeliest(-seen.n * (np.log(sd) + LOG_ROOT_TWO_PI) - seen.scatter / (2 * sd**2), sd)

    def posterior(self, seen: Any) -> Posterior:
        if isinstance(seen, Distinct):
            return super().posterior(seen)
        mean, n, scatter, df = self._updated(seen)
        if self.sd is not None:
            return NormalPosterior(mean, n, settled(self.sd), None)
        return NormalPosterior(mean, n, np.sqrt(scatter / df), df)

    def prior_span(self, setting: str, seen: Any) -> Span:
        assert self.prior is not None
        if isinstance(seen, Distinct):
            centre, scatter = seen.centre_and_scatter()
            seen = Moments(seen.n, centre, seen.n * scatter**2)
        leverage = 1 / seen.n + 1 / settled(self.prior.n)
        if self.sd is not None:
            return Span(seen.mean, settled(self.sd) * np.sqrt(leverage), -np.inf, np.inf)
        agreeing = with_fields(self, prior=with_fields(self.prior, mean=seen.mean))
        return Span(seen.mean, np.sqrt(agreeing._updated(seen)[2] * leverage), -np.inf, np.inf, turns=True)

    def describe(self) -> str:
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
        family = "Normal" if self.sd is None else f"Normal with known sd {words.stated(self.sd)}"
        return f"{family}; prior {', '.join(parts)}" if parts else f"{family}; default prior, worth no data"

    def describe_data(self, seen: Any) -> str:
        if isinstance(seen, Distinct):
            return super().describe_data(seen)
        text = words.counted(seen.n.sum(), "value")
        if seen.n.ndim or seen.n < 2 or seen.scatter == 0:
            return text
        sd = float(np.sqrt(seen.scatter / seen.residual_df()))
        return f"{text} with mean {words.number(seen.mean, sd)} and sd {words.number(sd)}"


def _out_of_range(mean: Array, scatter: Array) -> dict[str, Mask]:
    tiny = (np.abs(mean) < 1e-140) & (mean != 0) & (scatter < 1e-280)
    return {
        "the values are too large to square; use larger units": ~np.isfinite(scatter),
        "the values are too small to square; use smaller units": tiny,
    }


def _exact(seen: Moments | Distinct) -> Moments:
    return exact_moments(seen, Moments) if isinstance(seen, Distinct) else seen
