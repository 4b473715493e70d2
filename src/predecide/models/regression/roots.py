"""Amounts that can be exactly 0, such as rainfall. It is a default of structures, and has no public name."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from scipy import special

from predecide.core import checks
from predecide.core.arrays import Array, Mask, floats
from predecide.data.censoring import distinct_rows, ends_of, middles
from predecide.data.rows import Role, Rows
from predecide.data.summaries.distinct import Distinct
from predecide.data.summaries.summary import Moments, Pooling
from predecide.distributions.families.continuous import Normal
from predecide.distributions.law import Law
from predecide.inference.family import Kernel, Observed, Theta
from predecide.models.censored_rows import censored_roles, describe_censored, undetected
from predecide.models.model import REPEATS
from predecide.models.one_sample import OneSample
from predecide.models.regression.kernels import NormalKernel
from predecide.models.regression.squares import NormalPower

BELOW_ZERO = 0.02  # the share of predictions below 0 from which it matters that no value is
UNLIKELY = 0.01


def stops_at_zero(values: Array, counts: Array, below: Array) -> bool:
    """Whether values keep from going below 0, though a normal model gives them the chances `below` of that."""
    if values.min() < 0 or not np.mean(below) > BELOW_ZERO:
        return False
    is_piled_up = np.sum(counts * (values == 0)) > 1
    return bool(is_piled_up or np.prod((1 - below) ** counts) < UNLIKELY)


def has_exact_zeros(rows: Rows) -> bool:
    """Whether these measurements, taken as one sample, call for `RootNormal`."""
    low, high = ends_of(rows)
    values, counts = middles(low, high), np.broadcast_to(rows.get("counts", 1), rows.size)
    if not np.any(high == 0) or np.any(high[low < high] <= 0) or np.any(low[np.isfinite(low)] < 0):
        return False
    whole = Moments(counts, values, floats(0)).pooled(Pooling(rows.size))
    return stops_at_zero(values, counts, floats(special.ndtr(-whole.mean / np.sqrt(whole.scatter / whole.n))))


@dataclass(frozen=True)
class Tobit(OneSample):
    """Tobin's model: a value is normal, but any below 0 is exactly 0."""

    roles: ClassVar[Mapping[str, Role]] = censored_roles(checks.non_negative)
    power: ClassVar[int] = 1  # of the normal value

    @property
    def links(self) -> Mapping[str, str]:
        return {"location": "identity", "scale": "log"}

    def law(self, theta: Theta, size: Array) -> Law:
        return NormalPower(Normal(theta[0], np.exp(theta[1])), self.power)

    def kernel(self, rows: Observed, entry: Array | None) -> Kernel | None:
        low, high = (end ** (1 / self.power) for end in rows[:2])
        roots = Observed(np.where(rows.low > 0, low, -np.inf), high, rows.size)
        normal = NormalKernel.of(self, roots, entry)
        return normal and NormalKernel(self, rows, entry, roots[:2])

    def summarise(self, rows: Rows) -> Any:
        return distinct_rows(rows)

    def problems(self, summary: Distinct) -> Mapping[str, Mask]:
        return {
            "there are no values": summary.n == 0,
            **undetected(summary),
            "the spread needs two values above 0; give more data": summary.total(summary.low > 0) < 2,
        }

    def describe_family(self) -> str:
        return "Normal, with 0 for a value below 0"

    def describe_data(self, summary: Any) -> str:
        return describe_censored(summary, of_lifetimes=False)


@dataclass(frozen=True)
class RootNormal(Tobit):
    """The same, on the square roots."""

    normal_on: ClassVar[str | None] = "sqrt"
    power: ClassVar[int] = 2

    @property
    def links(self) -> Mapping[str, str]:
        return {"sqrt_mean": "identity", "sqrt_sd": "log"}

    def describe_family(self) -> str:
        return "Normal square roots, with 0 for a root below 0"


@dataclass(frozen=True)
class ExactRoots(RootNormal):
    """The same law, fitted by least squares: a 0 counts as a root of exactly 0. Several grouping terms need that."""

    roles: ClassVar[Mapping[str, Role]] = {"values": Role(checks.non_negative), "counts": REPEATS}

    def summarise(self, rows: Rows) -> Moments:
        return Moments(rows.get("counts", 1), np.sqrt(rows["values"]), floats(0))
