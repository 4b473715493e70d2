"""Studies of the conjugate families: which claims each allows, and which calculation answers them."""

import math
from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np

from predecide.analyses.comparison.contrast_models import ArmsPopulation, Paired, PooledMoments
from predecide.analyses.comparison.contrasts import Contrast
from predecide.analyses.trials import counts, lifetimes, normal, sums, two_counts
from predecide.analyses.trials.families import Kind, kind_of, parts_of, shares_of
from predecide.analyses.trials.outlook import Outlook
from predecide.analyses.trials.planned import RATE_GAP
from predecide.analyses.trials.study import FitStudy, arms_in
from predecide.core import checks
from predecide.core.arrays import Array, Pair, Shape, floats, shape_of
from predecide.core.errors import InputError
from predecide.distributions.families.atoms import Known
from predecide.inference.population import Population
from predecide.models.fit import Fit
from predecide.numerics.box import Figures, extremes, grid_extremes, jagged_extremes

NO_MARGIN = checks.Rule("0 for this difference (for a margin, claim a value of the ratio)", lambda x: x == 0)
SEPARATES = {  # an outcome of 0 from one of 1
    "above": checks.Rule("0 or more and under 1", lambda x: (x >= 0) & (x < 1)),
    "below": checks.Rule("over 0 and at most 1", lambda x: (x > 0) & (x <= 1)),
}


class ConjugateStudy(FitStudy):
    @classmethod
    def serves(cls, fit: Fit, *, tested: bool) -> bool:
        """Whether it has a method for this fit, whose arms are of its family."""
        return True

    @abstractmethod
    def ahead(self, posterior: Population, sizes: tuple[Array, ...]) -> Outlook:
        """The outlook at one point of the box, for finite sizes."""

    def search(self, figures: Figures[Population], shape: Shape) -> list[Pair]:
        return extremes(self.fit._populations, figures)

    def part_by_part(self, posterior: Population, sizes: tuple[Array, ...]) -> Outlook:
        """A test does not see the prior, so under a mixture its chance is the average of those under the parts."""
        arms = [belief for belief, _ in self.arms_of(posterior)]
        each = (zip(shares_of(arm), parts_of(arm), strict=True) for arm in arms)
        chance = error = floats(0)
        for weights, parts in (zip(*both, strict=True) for both in product(*each)):
            own = (
                replace(posterior, first=parts[0], second=parts[1])
                if isinstance(posterior, ArmsPopulation)
                else parts[0]
            )
            found = self.ahead(own, sizes)
            chance, error = chance + math.prod(weights) * found.chance, error + math.prod(weights) * found.std_error
        return Outlook(chance, error)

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


class CountStudy(ConjugateStudy):
    @classmethod
    def default_quantity(cls, fit: Fit) -> str | None:
        return "rate"

    @property
    def has_boundary(self) -> bool:
        return True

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
        if self.has_two_arms or self.claim.quantity == "next" or self.claim.is_interval:
            return None
        most = counts.Counts(*self.arms_of(self.fit._populations.middle())[0], sizes[0]).final_most
        return np.where((found >= 0) & (found <= most) & np.isfinite(found + sizes[0]), found, np.nan)


class BinomialStudy(CountStudy):
    unit = ("trial", "trials")
    total_noun = "successes"

    @classmethod
    def claimable(cls, fit: Fit, side: str, *, tested: bool) -> Mapping[str, checks.Rule]:
        if isinstance(fit, Contrast):
            return {"rate": checks.positive if fit.is_ratio else RATE_GAP}
        return {"rate": checks.probability, "next": SEPARATES[side]}

    def analysis(self) -> str:
        if self.has_two_arms:
            return (
                "Farrington-Manning score test"
                if self.claim.is_interval or self.claim.value != self.claim.of_ratio
                else "pooled z test"
            )
        return "exact binomial test"


class PoissonStudy(CountStudy):
    unit = ("unit of exposure", "units of exposure")

    def size_rule(self) -> checks.Rule:
        return checks.non_negative

    @classmethod
    def claimable(cls, fit: Fit, side: str, *, tested: bool) -> Mapping[str, checks.Rule]:
        if isinstance(fit, Contrast):
            return {"rate": checks.positive if fit.is_ratio else checks.finite}
        return {"rate": checks.positive, "next": checks.non_negative if side == "above" else checks.positive}

    def analysis(self) -> str:
        if self.has_two_arms and not self.claim.of_ratio and any(side.value for side in self.claim.sides):
            return "score test" if all(side.value for side in self.claim.sides) else "score test, or at 0 exact"
        return "exact binomial test, given the total" if self.has_two_arms else "exact Poisson test"


class NormalStudy(ConjugateStudy):
    @classmethod
    def default_quantity(cls, fit: Fit) -> str | None:
        return "mean"

    @classmethod
    def serves(cls, fit: Fit, *, tested: bool) -> bool:
        return not _is_ratio(fit) and (tested or not _is_mixed(fit) or _sds_are_known(fit))

    @property
    def has_boundary(self) -> bool:
        return self.sd_is_known and not self.is_of_estimates and self.is_unpooled == self.has_two_arms

    @classmethod
    def claimable(cls, fit: Fit, side: str, *, tested: bool) -> Mapping[str, checks.Rule]:
        offered = {"mean": checks.finite}
        if not _sds_are_known(fit) and not isinstance(fit._summary, Paired):
            offered |= {"sd": checks.positive, "variance": checks.positive}
        return offered if isinstance(fit, Contrast) else offered | {"next": checks.finite}

    def arms_of(self, posterior: Population) -> list[tuple[Any, Any]]:
        return [(belief, _as_moments(summary)) for belief, summary in super().arms_of(posterior)]

    @property
    def is_of_estimates(self) -> bool:
        return all(arm.model.is_estimate for arm in arms_in(self.fit))

    def units(self) -> tuple[str, str]:
        return ("study like the first", "studies like the first") if self.is_of_estimates else self.unit

    def size_rule(self) -> checks.Rule:
        """Half a study is half as much information."""
        return checks.non_negative if self.is_of_estimates and self.sd_is_known else checks.count

    @cached_property
    def sd_is_known(self) -> bool:
        return _sds_are_known(self.fit)

    @property
    def is_unpooled(self) -> bool:
        return isinstance(self.fit._summary, Paired)

    @property
    def is_simulated(self) -> bool:
        prior = getattr(self.fit.model.alternatives[0], "prior", None)
        prior_matters = prior is not None and (self.claim.quantity == "mean" or prior.n is not None)
        return not self.sd_is_known and (
            self.is_unpooled or self.claim.is_interval or (self.claim.standard.tested and prior_matters)
        )

    def ahead(self, posterior: Population, sizes: tuple[Array, ...]) -> Outlook:
        beliefs = self.arms_of(posterior)
        if any(len(parts_of(belief)) > 1 for belief, _ in beliefs):
            if not self.sd_is_known:
                return self.part_by_part(posterior, sizes)
            return sums.outlook([sums.Sums(*arm, size) for arm, size in zip(beliefs, sizes, strict=True)], self.claim)
        if isinstance(self.fit, Contrast) and self.fit.pooled:
            (n, m), (more, more_control) = (arm._summary.n for arm in self.fit.arms), sizes
            gain = (more / n / (n + more) + more_control / m / (m + more_control)) / (1 / n + 1 / m)
            gain = gain / (1 / (n + more) + 1 / (m + more_control))
            arms = [normal.Measurements(*beliefs[0], future=more + more_control, gain=gain)]
        else:
            each = zip(beliefs, sizes, strict=True)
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
        if self.has_two_arms or not self.sd_is_known or self.claim.quantity != "mean" or self.claim.is_interval:
            return None
        return np.where(np.isinf(sizes[0]), self.claim.value, np.where(np.isfinite(found), found, np.nan))

    def analysis(self) -> str:
        if self.claim.quantity != "mean":
            return "chi-square test"
        return "z test" if self.sd_is_known else "Welch's t test" if self.is_unpooled else "t test"


class ExponentialStudy(ConjugateStudy):
    total_noun = "failures"

    @classmethod
    def default_quantity(cls, fit: Fit) -> str | None:
        return None

    @classmethod
    def serves(cls, fit: Fit, *, tested: bool) -> bool:
        return tested or not _is_mixed(fit)

    @classmethod
    def claimable(cls, fit: Fit, side: str, *, tested: bool) -> Mapping[str, checks.Rule]:
        if isinstance(fit, Contrast):
            return dict.fromkeys(("rate", "mean"), checks.positive if fit.is_ratio else NO_MARGIN)
        return dict.fromkeys(("rate", "mean", "next"), checks.positive)

    def ahead(self, posterior: Population, sizes: tuple[Array, ...]) -> Outlook:
        each = zip(self.arms_of(posterior), self.going_on(sizes), strict=True)
        arms = [lifetimes.Lifetimes(*arm, size) for arm, size in each]
        if any(len(parts_of(arm.posterior)) > 1 for arm in arms):
            return self.part_by_part(posterior, sizes)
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


def _is_ratio(fit: Fit) -> bool:
    return isinstance(fit, Contrast) and fit.is_ratio


def _is_mixed(fit: Fit) -> bool:
    return any(len(arm.model.alternatives) > 1 for arm in arms_in(fit))


def _sds_are_known(fit: Fit) -> bool:
    return all(parts_of(arm._populations.middle())[0].df is None for arm in arms_in(fit))


def _as_moments(summary: Any) -> Any:
    """A test uses an estimate's standard error as it would the scatter of a sample."""
    if hasattr(summary, "se"):
        return PooledMoments(summary.n, summary.mean, summary.df * summary.se**2, df=summary.df)
    return summary


def _refuse_known_rates(arms: list[counts.Counts] | list[lifetimes.Lifetimes]) -> None:
    if any(isinstance(part.rate, Known) for arm in arms for part in parts_of(arm.posterior)):
        raise InputError("One arm's prior says that its rate is known. Pass the other arm alone, and claim that value.")


STUDIES: dict[Kind | None, type[ConjugateStudy]] = {
    Kind.Binomial: BinomialStudy,
    Kind.Poisson: PoissonStudy,
    Kind.Exponential: ExponentialStudy,
    Kind.Normal: NormalStudy,
}


def kind_of_arms(fit: Fit) -> Kind | None:
    first, *others = {kind_of(arm._populations.middle(), arm._summary) for arm in arms_in(fit)}
    return None if others else first
