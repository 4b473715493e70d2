"""Times to failure under wear, or under early failures that thin out."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass
from typing import ClassVar

import numpy as np

from predecide.core import checks
from predecide.core.arrays import Array, Mask
from predecide.core.ranged import settled
from predecide.core.ranges import Plausible
from predecide.data.summaries.distinct import Distinct
from predecide.distributions.families.positive import WeibullLaw
from predecide.distributions.law import Law
from predecide.inference.family import Kernel, Observed, Theta
from predecide.inference.grid.likelihood import Likelihood
from predecide.models.censored import CensoredModel
from predecide.models.censored_rows import unplaced, unspread
from predecide.models.families.weibull_likelihood import WeibullLikelihood
from predecide.present import words


@dataclass(frozen=True)
class ShapeModel(CensoredModel):
    """A family of positive values whose shape may be known."""

    _: KW_ONLY
    shape: Plausible | None = None

    no_failures: ClassVar[str] = (
        "no failures were seen; for a bound, assume a Weibull shape k and fit Exponential(Prior.gamma(1, 0)) to the "
        "times to the power k"
    )

    def __post_init__(self) -> None:
        if self.shape is not None:
            object.__setattr__(self, "shape", checks.positive.plausible("shape", self.shape))

    @property
    def known_shape(self) -> Array | None:
        return None if self.shape is None else settled(self.shape)

    def _shape(self, theta: Theta) -> Array:
        return np.exp(theta[1]) if self.shape is None else settled(self.shape)

    def moment_order(self) -> float:
        return 0 if self.shape is None else np.inf

    def problems(self, summary: Distinct) -> Mapping[str, Mask]:
        spread = unspread(summary, "give more data or a known shape") if self.shape is None else {}
        return unplaced(summary, self.no_failures) | spread

    def describe_family(self) -> str:
        known = "" if self.shape is None else f" with known shape {words.stated(self.shape)}"
        return f"{type(self).__name__}{known}"


@dataclass(frozen=True)
class Weibull(ShapeModel):
    """Times to failure whose hazard rises (shape above 1) or falls with age.

    `posterior` takes "shape", "scale" and "mean".
    `fit` also takes `censored`, `failed`, `below_limit`, `upper` and `counts`. The prior is 1/(shape·scale).

    Args:
        shape: The shape, if it is known. It may be a range. With the shape unknown the next value has no finite
            mean, and nor has the posterior of the mean.

    Examples:
        >>> fit = pre.Weibull().fit([1, 2, 3, 4, 5, 6], failed=[1, 1, 1, 1, 1, 0], counts=[1, 1, 1, 1, 1, 100])
        >>> round(fit.predict().probability(above=12), 3)
        0.905
    """

    value_noun: ClassVar[str] = "time"
    of_lifetimes: ClassVar[bool] = True
    shape_shows_wear: ClassVar[bool] = True

    @property
    def links(self) -> Mapping[str, str]:
        return {"scale": "log"} | ({"shape": "log"} if self.shape is None else {})

    def kernel(self, rows: Observed, entry: Array | None) -> Kernel | None:
        from predecide.models.regression.kernels import WeibullKernel

        return WeibullKernel.of(self, rows, entry, self.known_shape)

    def law(self, theta: Theta, size: Array) -> Law:
        return WeibullLaw.of(theta[0], self._shape(theta))

    def likelihood(self, summary: Distinct) -> Likelihood:
        return WeibullLikelihood(summary, self.known_shape)
