"""A study of several measurements at once."""

from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from predecide.analyses.trials import multivariate
from predecide.analyses.trials.claim import Claim, Standard, direction
from predecide.analyses.trials.multivariate import Vectors
from predecide.analyses.trials.outlook import Outlook, one_by_one
from predecide.analyses.trials.study import Study
from predecide.core import checks
from predecide.core.arrays import Array, Mask, Pair, floats
from predecide.core.errors import InputError, listed, unknown_name
from predecide.present import words

if TYPE_CHECKING:
    from predecide.models.linear.multivariate_normal import MultivariateNormalFit

MOST_MARKED = 30  # measurements; each simulated study draws a covariance matrix


@dataclass(frozen=True, eq=False)
class VectorStudy(Study):
    data: Vectors
    standard: Standard
    seed: int

    unit = ("unit", "units")

    @property
    @abstractmethod
    def today(self) -> Array: ...

    @abstractmethod
    def ahead(self, future: float) -> Outlook: ...

    @property
    def is_ranged(self) -> bool:
        return False

    def now(self) -> float:
        return float(self.today)

    def outlook(self, sizes: tuple[Array, ...]) -> list[Pair]:
        def at(future: Array) -> Outlook:
            if future == 0:
                return Outlook(floats(self.standard.allows(1 - self.today)))
            return Outlook(self.today) if np.isinf(future) else self.ahead(float(future))

        return [(floats(figure), floats(figure)) for figure in one_by_one(at, sizes[0])]

    def conditions(self) -> list[str]:
        return ["The covariance is taken as known, and as given."] * self.data.known


@dataclass(frozen=True, eq=False)
class DistanceStudy(VectorStudy):
    claim: Claim
    target: Array

    @property
    def aim(self) -> str:
        target, side = listed(map(words.stated, self.target)), "above" if self.claim.upward else "below"
        return f"the Mahalanobis distance of the mean from ({target}) is {side} {words.stated(self.claim.value)}"

    @cached_property
    def today(self) -> Array:
        return multivariate.distance_now(self.data, self.claim)

    def ahead(self, future: float) -> Outlook:
        return multivariate.distance(self.data, self.claim, future, self.seed)


@dataclass(frozen=True, eq=False)
class MarksStudy(VectorStudy):
    marked: Mask
    demands: list[str]

    @property
    def aim(self) -> str:
        return f"every mean passes its mark ({listed(self.demands)})"

    @cached_property
    def today(self) -> Array:
        return multivariate.marks_now(self.data, self.marked)

    def ahead(self, future: float) -> Outlook:
        return multivariate.marks(self.data, self.marked, self.standard, future, self.seed)


def vector_study(
    fit: "MultivariateNormalFit",
    quantity: object,
    limits: Mapping[str, object],
    standard: Standard,
    *,
    target: object,
    cov: object,
    seed: int,
) -> VectorStudy:
    if standard.tested:
        raise InputError("No test (alpha) is offered for MultivariateNormal. Judge the claim by probability=.")
    if quantity not in ("distance", "mean"):
        raise InputError(
            'For MultivariateNormal, about must be "distance" (of the mean from target=) or "mean" (every '
            f"measurement's mean passes its own mark), but it is {quantity!r}."
        )
    root, known = _covariance_root(fit, cov), cov is not None
    if quantity == "distance":
        if target is None:
            raise InputError('about="distance" needs target: the point from which the distance is measured.')
        side, value = direction(limits.get("above"), limits.get("below"))
        point = checks.finite("target", _by_column("target", target, fit.columns, np.nan))
        claim = Claim("distance", checks.positive.one(side, value), side == "above", standard)
        return DistanceStudy(Vectors(fit.n, fit.sample_mean - point, root, known), standard, seed, claim, point)

    if target is not None:
        raise InputError('target goes with about="distance". For "mean", put the marks in above= or below=.')
    gaps, demands = np.zeros(len(fit.columns)), {}
    signs = np.ones(len(gaps))
    for side, value in limits.items():
        sign = 1 if side == "above" else -1
        marks = checks.number(side, _by_column(side, value, fit.columns, -sign * np.inf))
        if not np.isfinite(marks).any() or np.any(sign * marks == np.inf) or len(marks) > MOST_MARKED:
            raise InputError(f"{side} needs a finite mark for one or more of at most {MOST_MARKED} measurements.")
        for place in np.flatnonzero(np.isfinite(marks)).tolist():
            label = _labels(fit)[place]
            if place in demands:
                raise InputError(
                    f"Each measurement takes one side, but {label} has both. Name the columns of each side in a dict. "
                    "For an interval, fit that measurement alone."
                )
            gaps[place], signs[place] = sign * (fit.sample_mean[place] - marks[place]), sign
            demands[place] = f"{label} {side} {words.stated(marks[place])}"
    # Turning a measurement round also turns its correlations with the others.
    data = Vectors(fit.n, gaps, signs[:, None] * root * signs, known)
    return MarksStudy(
        data,
        standard,
        seed,
        np.isin(np.arange(len(gaps)), list(demands)),
        [demands[place] for place in sorted(demands)],
    )


def _labels(fit: "MultivariateNormalFit") -> list[str]:
    return [name if isinstance(name, str) else f"column {name}" for name in fit.columns]


def _by_column(name: str, value: Any, columns: list[Any], absent: float) -> Array:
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


def _covariance_root(fit: "MultivariateNormalFit", cov: Any) -> Array:
    if cov is not None:
        from predecide.models.linear.multivariate_normal import MultivariateNormal

        names = fit.columns if isinstance(fit.columns[0], str) else None
        fit = MultivariateNormal().from_summary(fit.n, fit.sample_mean, cov, columns=names)
    return floats(np.linalg.cholesky(fit.sample_cov))
