"""A study under way: a claim, and the data so far."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import product
from typing import Any, ClassVar, NamedTuple, TypeVar

import numpy as np

from predecide.analyses.comparison.contrast_models import ArmsPopulation, Paired
from predecide.analyses.comparison.contrasts import Contrast
from predecide.analyses.simulation import share_error
from predecide.analyses.trials.claim import Claim
from predecide.analyses.trials.families import BINOMIAL, NORMAL, POISSON, parts_of, shares_of
from predecide.core import checks
from predecide.core.arrays import Array, Mask, Pair, Real, Shape, arrays_in, floats, map_arrays, shape_of
from predecide.core.errors import InputError
from predecide.core.progress import tracked
from predecide.core.ranges import Figure
from predecide.distributions.distribution import Distribution
from predecide.distributions.families.atoms import Known
from predecide.inference.population import Population
from predecide.models.fit import Fit
from predecide.numerics.box import Figures, extremes
from predecide.present import words

T = TypeVar("T")

STUDIES = 2**17  # simulated, which keeps the standard error under 0.0014
MOST_ENTRIES = 10_000
CHART_SHARES = (0, 0.05, 0.125, 0.25, 0.5, 0.75, 1, 1.25, 1.5, 2, 2.5, 3)  # of the planned size


class Outlook(NamedTuple):
    """The chance of success, its standard error, and the final result that just succeeds (nan if there is none)."""

    chance: Array
    std_error: Real = 0.0
    critical: Real = math.nan


def arms_in(fit: Fit) -> tuple[Fit, ...]:
    return fit.arms if isinstance(fit, Contrast) else (fit,)


@dataclass(frozen=True, eq=False)
class Study(ABC):
    """Of one arm, or of the difference or ratio of two. Sizes are tuples with an entry for each arm."""

    fit: Fit
    claim: Claim
    seed: int
    names: tuple[str, ...] = ()
    at_risk: tuple[Array, ...] = ()  # for each arm, units with no memory that are still running
    follow_up: float | None = None

    vouched_places: ClassVar[int] = 2  # of a percentage near 0 or 100, if it is simulated
    chart_shares: ClassVar[tuple[float, ...]] = CHART_SHARES

    @abstractmethod
    def outlook(self, sizes: tuple[Array, ...]) -> list[Pair]:
        """The least and the greatest of each figure of an `Outlook`, over the plausible priors."""

    @classmethod
    def claimable(cls, fit: Fit, side: str) -> Mapping[str, checks.Rule]:
        """The quantities on offer, and the values that a claim about each may name."""
        names = [*fit._populations.single(f"interim with {fit.model_name}").parameters()]
        return dict.fromkeys(names if isinstance(fit, Contrast) else [*names, "next"], checks.finite)

    @property
    def arms(self) -> tuple[Fit, ...]:
        return arms_in(self.fit)

    @property
    def has_two_arms(self) -> bool:
        return isinstance(self.fit, Contrast)

    @property
    def has_boundary(self) -> bool:
        """Whether `boundaries` has a rule for such arms."""
        return False

    @property
    def is_ranged(self) -> bool:
        return bool(self.fit._populations.axes)

    @cached_property
    def distribution(self) -> Distribution:
        return self.fit.predict() if self.claim.quantity == "next" else self.fit.posterior(self.claim.quantity)

    @property
    def aim(self) -> str:
        """The claim, in words."""
        name, claim = self.distribution.subject.name, self.claim
        if isinstance(self.fit, Contrast) and (claim.quantity == "mean" or not self.fit.pooled):
            contrast, word = ("ratio of", " over ") if claim.of_ratio else ("difference in", " less ")
            name = f"the {contrast} {claim.quantity.replace('_', ' ')}s ({word.join(self.names)})"
        elif claim.quantity == "next":
            name = f"one more {self.fit.model.value_noun}, after the study,"
        return f"{name} is {claim.in_words()}"

    def now(self) -> Figure:
        """The claim's probability today."""
        return self.distribution.figures(lambda law: self.claim.chances(law)[:1])[0]

    def analysis(self) -> str:
        """The name of the final test, if the study has one."""
        return ""

    def units(self) -> tuple[str, str]:
        roles = self.arms[0].model.roles
        return (POISSON if "exposure" in roles else BINOMIAL if "trials" in roles else NORMAL).units

    def size_rule(self) -> checks.Rule:
        return checks.non_negative if "exposure" in self.arms[0].model.roles else checks.count

    def going_on(self, sizes: tuple[Array, ...]) -> tuple[Array, ...]:
        """The units to come in each arm, with those that are still running."""
        return tuple(map(np.add, sizes, self.at_risk)) if self.at_risk else sizes

    def conditions(self) -> list[str]:
        """What else the answer assumes."""
        said = []
        if any(map(np.any, self.at_risk)):
            total = floats(sum(self.at_risk))
            running = "units" if total.ndim else words.counted(total, "unit")
            said.append(f"The study also goes on with the {running} still running.")
        if self.follow_up is not None:
            said.append(f"Each unit is watched until it fails, or for {words.stated(self.follow_up)} more.")
        return said

    def limit(self, posterior: Population) -> Array:
        """With endless data the truth is found out, so the study succeeds if the truth bears the claim out."""
        claim = self.claim
        if claim.quantity != "next":
            return claim.chances(posterior.parameter(claim.quantity))[0]
        return posterior.fraction(*claim.limits).tails_before(floats(claim.standard.level))[1]

    @property
    def settled_by(self) -> str | None:
        """The final "total" or "mean", if success comes down to that one figure."""
        return None

    def needed(self, critical: Figure | None, future: float) -> list[str]:
        """What it takes to succeed, if the study is `settled_by` a figure."""
        return []

    def result_text(self, result: Figure) -> str:
        return words.number(result, float(np.nanmin(self.distribution.width())))


class ConjugateStudy(Study):
    """A study whose future totals have laws in closed form. Beliefs are lists with a posterior for each arm."""

    @classmethod
    def serves(cls, fit: Fit, *, tested: bool) -> bool:
        """Whether it has a method for this fit, whose arms are of its family."""
        return True

    @abstractmethod
    def ahead(self, beliefs: Sequence[Any], sizes: tuple[Array, ...]) -> Outlook:
        """The outlook at one point of the box, for finite sizes."""

    def search(self, figures: Figures[Population], shape: Shape) -> list[Pair]:
        return extremes(self.fit._populations, figures)

    @property
    def summaries(self) -> list[Any]:
        """Of each arm. A pooled contrast is one."""
        summary = self.fit._summary
        return [summary.first, summary.second] if isinstance(summary, Paired) else [summary]

    def part_by_part(self, beliefs: Sequence[Any], sizes: tuple[Array, ...]) -> Outlook:
        """A test does not see the prior, so under a mixture its chance is the average of those under the parts."""
        chance = error = floats(0)
        for weights, parts in zip(product(*map(shares_of, beliefs)), product(*map(parts_of, beliefs)), strict=True):
            found = self.ahead(parts, sizes)
            chance, error = chance + math.prod(weights) * found.chance, error + math.prod(weights) * found.std_error
        return Outlook(chance, error)

    def outlook(self, sizes: tuple[Array, ...]) -> list[Pair]:
        endless, shape = np.isinf(sizes[0]), np.broadcast_shapes(self.fit.shape, shape_of(*sizes))
        finite = tuple(np.where(endless, 0, size) for size in sizes)

        def figures(posterior: Population) -> list[Array]:
            beliefs = [posterior.first, posterior.second] if isinstance(posterior, ArmsPopulation) else [posterior]
            chance, error, critical = self.ahead(beliefs, finite)
            if endless.any():
                chance, error = np.where(endless, self.limit(posterior), chance), np.where(endless, 0, error)
                critical = np.where(endless, self.claim.value if self.settled_by == "mean" else np.nan, critical)
            return [np.clip(chance, 0, 1), floats(error), floats(critical)]

        return self.search(figures, shape)


def is_mixed(fit: Fit) -> bool:
    return any(len(arm.model.alternatives) > 1 for arm in arms_in(fit))


def refuse_known_rates(beliefs: Sequence[Any]) -> None:
    if any(isinstance(part.rate, Known) for belief in beliefs for part in parts_of(belief)):
        raise InputError("One arm's prior says that its rate is known. Pass the other arm alone, and claim that value.")


def share_of(wins: Mask) -> Outlook:
    """The outlook from simulated studies."""
    chance = floats(wins.mean())
    return Outlook(chance, share_error(chance, wins.size))


def answerable(record: object) -> Mask:
    """For each entry of nested dataclasses, whether it belongs to a group that is not skipped."""
    return np.asarray(~np.isnan(sum(arrays_in(record))))


def one_by_one(outlook: Callable[[T], Outlook], record: T, where: Mask | bool = True) -> Outlook:
    """Run a calculation that fills large arrays by itself, such as a simulation, on each entry in turn."""
    wanted = answerable(record) & where
    if wanted.sum() > MOST_ENTRIES:
        raise InputError(
            f"This question needs {wanted.sum():,} long calculations, one for each group, future size and prior, and "
            f"the limit is {MOST_ENTRIES:,}. Ask about fewer at a time."
        )
    found = np.full((2, *wanted.shape), np.nan)
    shape = shape_of(wanted)
    # The points of a box come one after another, so that they can share their draws.
    for place in tracked(list(map(tuple, np.argwhere(wanted.T)[:, ::-1])), "Looking ahead"):
        found[(slice(None), *place)] = outlook(map_arrays(record, partial(_entry, shape, place)))[:2]
    return Outlook(found[0], found[1])


def _entry(shape: Shape, place: tuple[int, ...], array: Array) -> Array:
    return floats(np.broadcast_to(array, shape)[place])
