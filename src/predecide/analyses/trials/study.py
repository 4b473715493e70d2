"""A study under way: which claims each kind of fit allows, and which calculation answers them."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from predecide.analyses.comparison.contrast_models import ArmsPopulation, Paired, PooledMoments
from predecide.analyses.comparison.contrasts import Contrast
from predecide.analyses.trials import counts, lifetimes, normal, two_counts
from predecide.analyses.trials.claim import Claim
from predecide.analyses.trials.outlook import Outlook
from predecide.core import checks
from predecide.core.arrays import Array, Pair, Shape, floats, shape_of
from predecide.core.errors import InputError
from predecide.core.ranges import Figure
from predecide.data.summaries.summary import Events, Moments
from predecide.distributions.distribution import Distribution
from predecide.distributions.families.atoms import Known
from predecide.inference.population import Population
from predecide.models.families import estimates
from predecide.models.families.binomial import BinomialPopulation
from predecide.models.families.exponential import ExponentialPopulation
from predecide.models.families.normal_population import NormalPopulation
from predecide.models.families.poisson import PoissonPopulation
from predecide.models.fit import Fit
from predecide.numerics.box import Figures, extremes, grid_extremes, jagged_extremes
from predecide.present import words

RATE_GAP = checks.Rule("strictly between -1 and 1", lambda x: np.abs(x) < 1)
NO_MARGIN = checks.Rule("0 here, where no margin is offered", lambda x: x == 0)
SEPARATES = {  # an outcome of 0 from one of 1
    "above": checks.Rule("0 or more and under 1", lambda x: (x >= 0) & (x < 1)),
    "below": checks.Rule("over 0 and at most 1", lambda x: (x > 0) & (x <= 1)),
}


@dataclass(frozen=True, eq=False)
class Study(ABC):
    """A claim, and the data so far. Sizes are tuples with an entry for each arm."""

    unit: ClassVar[tuple[str, str]] = ("value", "values")

    @property
    @abstractmethod
    def aim(self) -> str:
        """The claim, in words."""

    @property
    @abstractmethod
    def is_ranged(self) -> bool: ...

    @abstractmethod
    def now(self) -> Figure:
        """The claim's probability today."""

    @abstractmethod
    def outlook(self, sizes: tuple[Array, ...]) -> list[Pair]:
        """The least and the greatest of each figure of an `Outlook`, over the plausible priors."""

    def analysis(self) -> str:
        """The name of the final test, or a word on the prior."""
        return ""

    def units(self) -> tuple[str, str]:
        return self.unit

    def size_rule(self) -> checks.Rule:
        return checks.count

    def conditions(self) -> list[str]:
        """What else the answer assumes."""
        return []


@dataclass(frozen=True, eq=False)
class FitStudy(Study):
    """A study of one quantity, in one arm or as the difference of two."""

    fit: Fit
    claim: Claim
    seed: int

    default_quantity: ClassVar[str | None]

    @classmethod
    @abstractmethod
    def claimable(cls, fit: Fit, side: str, *, tested: bool) -> Mapping[str, checks.Rule]:
        """The quantities on offer, and the values that a claim about each may name."""

    @abstractmethod
    def ahead(self, posterior: Population, sizes: tuple[Array, ...]) -> Outlook:
        """The outlook under one prior, for finite sizes."""

    def search(self, figures: Figures[Population], shape: Shape) -> list[Pair]:
        return extremes(self.fit._populations, figures)

    @property
    def has_two_arms(self) -> bool:
        return isinstance(self.fit, Contrast)

    @property
    def is_ranged(self) -> bool:
        return bool(self.fit._populations.axes)

    @cached_property
    def distribution(self) -> Distribution:
        return self.fit.predict() if self.claim.quantity == "next" else self.fit.posterior(self.claim.quantity)

    @property
    def aim(self) -> str:
        name, claim = self.distribution.subject.name, self.claim
        if name.startswith("the difference"):
            name = f"the difference in {claim.quantity}s (treated less control)"
        elif claim.quantity == "next":
            name = f"one more {self.fit.model.value_noun}, after the study,"
        return f"{name} is {'above' if claim.upward else 'below'} {words.stated(claim.value)}"

    def now(self) -> Figure:
        return self.distribution.figures(lambda law: self.claim.chances(law)[:1])[0]

    def arms_of(self, posterior: Population) -> list[tuple[Any, Any]]:
        """The posterior and the data of each arm. A pooled contrast is one."""
        summary = self.fit._summary
        if isinstance(posterior, ArmsPopulation) and isinstance(summary, Paired):
            return [(posterior.first, summary.first), (posterior.second, summary.second)]
        return [(posterior, summary)]

    def outlook(self, sizes: tuple[Array, ...]) -> list[Pair]:
        endless, shape = np.isinf(sizes[0]), np.broadcast_shapes(self.fit.shape, shape_of(*sizes))
        finite = tuple(np.where(endless, 0, size) for size in sizes)

        def figures(posterior: Population) -> list[Array]:
            chance, error, critical = self.ahead(posterior, finite)
            if endless.any():
                chance, error = np.where(endless, self.limit(posterior), chance), np.where(endless, 0, error)
            return [np.clip(chance, 0, 1), floats(error), floats(critical)]

        return self.search(figures, shape)

    def limit(self, posterior: Population) -> Array:
        """With endless data the truth is found out, so the study succeeds if the truth bears the claim out."""
        claim = self.claim
        if claim.quantity != "next":
            return claim.chances(posterior.parameter(claim.quantity))[0]
        limits = (floats(claim.value), None) if claim.upward else (None, floats(claim.value))
        return posterior.fraction(*limits).tails_before(floats(claim.standard.level))[1]

    def critical(self, found: Array, sizes: tuple[Array, ...]) -> Array | None:
        """The final result that just succeeds, with nan where none does. None if no one figure settles the study."""
        return None


class CountStudy(FitStudy):
    default_quantity = "rate"

    def ahead(self, posterior: Population, sizes: tuple[Array, ...]) -> Outlook:
        arms = [counts.Counts(*arm, size) for arm, size in zip(self.arms_of(posterior), sizes, strict=True)]
        if not self.has_two_arms:
            return counts.one_arm(arms[0], self.claim)
        _refuse_known_rates(arms)
        return two_counts.two_arms(arms[0], arms[1], self.claim)

    def search(self, figures: Figures[Population], shape: Shape) -> list[Pair]:
        if self.has_two_arms:
            return grid_extremes(self.fit._populations, figures, shape, 49)
        return jagged_extremes(self.fit._populations, figures, shape)

    def critical(self, found: Array, sizes: tuple[Array, ...]) -> Array | None:
        if self.has_two_arms or self.claim.quantity == "next":
            return None
        most = counts.Counts(*self.arms_of(self.fit._populations.middle())[0], sizes[0]).final_most
        return np.where((found >= 0) & (found <= most) & np.isfinite(found + sizes[0]), found, np.nan)


class BinomialStudy(CountStudy):
    unit = ("trial", "trials")

    @classmethod
    def claimable(cls, fit: Fit, side: str, *, tested: bool) -> Mapping[str, checks.Rule]:
        return (
            {"rate": RATE_GAP} if isinstance(fit, Contrast) else {"rate": checks.probability, "next": SEPARATES[side]}
        )

    def analysis(self) -> str:
        if self.has_two_arms:
            return "Farrington-Manning score test" if self.claim.value else "pooled z test"
        return "exact binomial test"


class PoissonStudy(CountStudy):
    unit = ("unit of exposure", "units of exposure")

    def size_rule(self) -> checks.Rule:
        return checks.non_negative

    @classmethod
    def claimable(cls, fit: Fit, side: str, *, tested: bool) -> Mapping[str, checks.Rule]:
        if isinstance(fit, Contrast):
            return {"rate": NO_MARGIN if tested else checks.finite}
        return {"rate": checks.positive, "next": checks.non_negative if side == "above" else checks.positive}

    def analysis(self) -> str:
        return "exact binomial test, given the total" if self.has_two_arms else "exact Poisson test"


class NormalStudy(FitStudy):
    default_quantity = "mean"

    @classmethod
    def claimable(cls, fit: Fit, side: str, *, tested: bool) -> Mapping[str, checks.Rule]:
        posterior, offered = fit._populations.middle(), {"mean": checks.finite}
        if isinstance(posterior, NormalPopulation) and posterior.df is not None:
            offered |= {"sd": checks.positive, "variance": checks.positive}
        return offered if isinstance(fit, Contrast) else offered | {"next": checks.finite}

    def arms_of(self, posterior: Population) -> list[tuple[Any, Any]]:
        return [(belief, _as_moments(summary)) for belief, summary in super().arms_of(posterior)]

    @property
    def is_of_estimates(self) -> bool:
        arms = self.fit.arms if isinstance(self.fit, Contrast) else [self.fit]
        return all(isinstance(arm._summary, estimates.Study) for arm in arms)

    def units(self) -> tuple[str, str]:
        return ("study like the first", "studies like the first") if self.is_of_estimates else self.unit

    def size_rule(self) -> checks.Rule:
        """Half a study is half as much information."""
        return checks.non_negative if self.is_of_estimates and self.sd_is_known else checks.count

    @cached_property
    def sd_is_known(self) -> bool:
        return all(posterior.df is None for posterior, _ in self.arms_of(self.fit._populations.middle()))

    @property
    def is_unpooled(self) -> bool:
        return isinstance(self.fit._summary, Paired)

    @property
    def is_simulated(self) -> bool:
        prior = getattr(self.fit.model, "prior", None)
        prior_matters = prior is not None and (self.claim.quantity == "mean" or prior.n is not None)
        return not self.sd_is_known and (self.is_unpooled or (self.claim.standard.tested and prior_matters))

    def ahead(self, posterior: Population, sizes: tuple[Array, ...]) -> Outlook:
        if isinstance(self.fit, Contrast) and self.fit.pooled:
            (n, m), (more, more_control) = (arm._summary.n for arm in self.fit.arms), sizes
            gain = (more / n / (n + more) + more_control / m / (m + more_control)) / (1 / n + 1 / m)
            gain = gain / (1 / (n + more) + 1 / (m + more_control))
            arms = [normal.Measurements(*self.arms_of(posterior)[0], future=more + more_control, gain=gain)]
        else:
            each = zip(self.arms_of(posterior), sizes, strict=True)
            arms = [normal.Measurements(*arm, future=size, gain=size) for arm, size in each]
        if self.sd_is_known:
            return normal.known_sd(arms, self.claim)
        if self.is_simulated:
            return normal.simulated(arms, self.claim, self.seed)
        return (normal.spread if self.claim.quantity in ("sd", "variance") else normal.unknown_sd)(arms[0], self.claim)

    def search(self, figures: Figures[Population], shape: Shape) -> list[Pair]:
        if self.is_simulated:
            return grid_extremes(self.fit._populations, figures, shape, 9)
        return super().search(figures, shape)

    def critical(self, found: Array, sizes: tuple[Array, ...]) -> Array | None:
        if self.has_two_arms or not self.sd_is_known or self.claim.quantity != "mean":
            return None
        return np.where(np.isinf(sizes[0]), self.claim.value, np.where(np.isfinite(found), found, np.nan))

    def analysis(self) -> str:
        if self.claim.quantity != "mean":
            return "chi-square test"
        return "z test" if self.sd_is_known else "Welch's t test" if self.is_unpooled else "t test"


@dataclass(frozen=True, eq=False)
class ExponentialStudy(FitStudy):
    at_risk: Array
    follow_up: float | None

    default_quantity = None

    @classmethod
    def claimable(cls, fit: Fit, side: str, *, tested: bool) -> Mapping[str, checks.Rule]:
        if isinstance(fit, Contrast):
            return dict.fromkeys(("rate", "mean"), NO_MARGIN)
        return dict.fromkeys(("rate", "mean", "next"), checks.positive)

    def ahead(self, posterior: Population, sizes: tuple[Array, ...]) -> Outlook:
        each = zip(self.arms_of(posterior), sizes, strict=True)
        arms = [lifetimes.Lifetimes(*arm, size + self.at_risk) for arm, size in each]
        if self.has_two_arms:
            _refuse_known_rates(arms)
            return lifetimes.two_arms(arms[0], arms[1], self.claim)
        if isinstance(arms[0].posterior.rate, Known) and not self.claim.standard.tested:
            return Outlook(self.limit(posterior))
        if self.follow_up is None:
            return lifetimes.one_arm(arms[0], self.claim)
        return lifetimes.followed_up(arms[0], self.claim, self.follow_up, self.seed)

    def search(self, figures: Figures[Population], shape: Shape) -> list[Pair]:
        if self.follow_up is None:
            return super().search(figures, shape)
        return grid_extremes(self.fit._populations, figures, shape, 33)

    def analysis(self) -> str:
        return "F test" if self.has_two_arms else "chi-square test"

    def units(self) -> tuple[str, str]:
        return ("failure", "failures") if self.follow_up is None else ("unit", "units")

    def conditions(self) -> list[str]:
        said = []
        if np.any(self.at_risk):
            running = "units" if self.at_risk.ndim else words.counted(self.at_risk, "unit")
            said.append(f"The study also goes on with the {running} still running.")
        if self.follow_up is not None:
            said.append(f"Each unit is watched until it fails, or for {words.stated(self.follow_up)} more.")
        return said


def _as_moments(summary: Moments) -> Moments:
    """A test uses an estimate's standard error as it would the scatter of a sample."""
    if isinstance(summary, estimates.Study):
        return PooledMoments(summary.n, summary.mean, summary.df * summary.se**2, df=summary.df)
    return summary


def _refuse_known_rates(arms: list[counts.Counts] | list[lifetimes.Lifetimes]) -> None:
    if any(isinstance(arm.posterior.rate, Known) for arm in arms):
        raise InputError("One arm's prior says that its rate is known. Pass the other arm alone, and claim that value.")


KINDS: dict[tuple[type, type], type[FitStudy]] = {
    (BinomialPopulation, Events): BinomialStudy,
    (PoissonPopulation, Events): PoissonStudy,
    (ExponentialPopulation, Events): ExponentialStudy,
    (NormalPopulation, Moments): NormalStudy,
}


def kind_of(fit: object) -> type[FitStudy]:
    """The kind of study that a fit makes. Only the conjugate families have a summary whose future is known."""
    found = set()
    if isinstance(fit, Fit) and not getattr(fit, "is_ratio", False):
        for arm in fit.arms if isinstance(fit, Contrast) else [fit]:
            posterior = type(arm._populations.middle())
            kinds = (
                kind for (own, summary), kind in KINDS.items() if posterior is own and isinstance(arm._summary, summary)
            )
            found.add(next(kinds, None))
    if len(found) != 1 or (kind := found.pop()) is None:
        raise InputError(
            "interim takes a fit of Binomial, Poisson, Exponential (with units still running, if any) or Normal "
            "(uncensored) under one prior; pre.difference of two such fits; or a fit of MultivariateNormal. "
            "For LogNormal data, fit Normal to the logarithms."
        )
    return kind
