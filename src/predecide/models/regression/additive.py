"""A mean or an sd that grows in step with the terms, where a log link would grow exponentially."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from operator import itemgetter

import numpy as np

from predecide.core.arrays import Array, Pair, floats
from predecide.distributions.law import Law
from predecide.inference.family import Family, Kernel, Observed, Theta
from predecide.numerics.differences import Derivatives

MEAN, SD = 0, 1  # places among a family's parameters
KNEE = 0.2  # as a share of the parameter's typical value


@dataclass(frozen=True)
class Additive(Family):
    """`inner`, in which one parameter is a line, bent to stay above 0: (line + √(line² + 4·knee²)) / 2.

    The parameter's typical value in the group ends each `theta`. For a mean, the line is the linear predictor η. For an
    sd it is the tangent to exp(η) at the typical value, so that η takes the same prior as with a log link.
    """

    inner: Family
    place: int

    @property
    def is_counted(self) -> bool:  # type: ignore[override]
        return self.inner.is_counted

    @property
    def links(self) -> Mapping[str, str]:
        """Those of η. The bent parameter itself is among the `derived` ones, under the same name."""
        links = dict(self.inner.links)
        return links | {next(iter(links)): "identity"} if self.place == MEAN else links

    def gap_and_width(self, theta: Theta) -> Pair:
        """The log of the parameter is that of the knee, plus asinh(gap / width)."""
        eta, typical = theta[self.place], theta[-1]
        return (eta, 2 * KNEE * typical) if self.place == MEAN else (1 + eta - np.log(typical), floats(2 * KNEE))

    def on_logs(self, theta: Theta) -> Theta:
        """The parameters of `inner`."""
        found = list(theta[:-1])
        found[self.place] = np.log(KNEE * theta[-1]) + np.arcsinh(np.divide(*self.gap_and_width(theta)))
        return found

    def law(self, theta: Theta, size: Array) -> Law:
        return self.inner.law(self.on_logs(theta), size)

    def total(self, theta: Theta, m: Array) -> Law | None:
        return self.inner.total(self.on_logs(theta), m)

    def kernel(self, rows: Observed, entry: Array | None) -> Kernel:
        inner = self.inner.kernel(rows, entry) or Kernel(self.inner, rows, entry)
        return _AdditiveKernel(self, rows, entry, inner)

    def derived(self) -> Mapping[str, tuple[str, Callable[[Theta], Array]]]:
        bent: dict[str, tuple[str, Callable[[Theta], Array]]]
        bent = {list(self.inner.links)[self.place]: ("log", itemgetter(self.place))}
        figures = {**bent, **self.inner.derived()}
        return {name: (link, partial(self._of_inner, figure)) for name, (link, figure) in figures.items()}

    def _of_inner(self, figure: Callable[[Theta], Array], theta: Theta) -> Array:
        return figure(self.on_logs(theta))

    def log_prior_of_rest(self, theta: Theta) -> Array:
        return self.inner.log_prior_of_rest(theta)

    def moment_order(self) -> float:
        return self.inner.moment_order()


@dataclass(frozen=True, eq=False)
class _AdditiveKernel(Kernel):
    family: Additive
    inner: Kernel

    def log_likelihood(self, theta: Theta) -> Array:
        return self.inner.log_likelihood(self.family.on_logs(theta))

    def values(self, theta: Theta) -> Array:
        return self.inner.values(self.family.on_logs(theta))

    def derivatives(self, theta: Theta, scales: Theta) -> Derivatives:
        """By the chain rule."""
        place, (gap, width) = self.family.place, self.family.gap_and_width(theta)
        own_scales = [*scales[:place], floats(1), *scales[place + 1 :]]
        gradient, hessian = self.inner.derivatives(self.family.on_logs(theta), own_scales)
        slope = 1 / np.hypot(gap, width)
        bent = {pair: each * slope ** pair.count(place) for pair, each in hessian.items()}
        bent[place, place] = bent[place, place] - gradient[place] * gap * slope**3
        return Derivatives([each * slope if j == place else each for j, each in enumerate(gradient)], bent)
