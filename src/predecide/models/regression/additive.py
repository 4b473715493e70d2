"""A mean or an sd that grows in step with the terms, where a log link would grow exponentially.

Each link here needs a constant of the group, such as its typical value. That follows the parameters in every `theta`.
"""

from abc import abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from operator import itemgetter

import numpy as np

from predecide.core.arrays import Array, Index, Pair, floats
from predecide.distributions.law import Law
from predecide.inference.family import Family, Kernel, Observed, Theta
from predecide.inference.laplace import Target
from predecide.inference.row_nodes import Cloud, Located
from predecide.numerics.differences import Derivatives

MEAN = 0  # its place among a family's parameters
KNEE = 0.2  # as a share of the parameter's typical value


@dataclass(frozen=True)
class Relinked(Family):
    """`inner`, with another link in place of the log for one parameter."""

    inner: Family
    place: int

    @abstractmethod
    def log_of(self, eta: Array, constant: Array) -> Array:
        """The log of the parameter at a linear predictor."""

    @property
    def is_counted(self) -> bool:  # type: ignore[override]
        return self.inner.is_counted

    @property
    def links(self) -> Mapping[str, str]:
        """Those of η. The parameter itself is among the `derived` ones, under the same name."""
        return self.inner.links

    def on_logs(self, theta: Theta) -> Theta:
        """The parameters of `inner`."""
        found = list(theta[:-1])
        found[self.place] = self.log_of(theta[self.place], theta[-1])
        return found

    def law(self, theta: Theta, size: Array) -> Law:
        return self.inner.law(self.on_logs(theta), size)

    def total(self, theta: Theta, m: Array) -> Law | None:
        return self.inner.total(self.on_logs(theta), m)

    def derived(self) -> Mapping[str, tuple[str, Callable[[Theta], Array]]]:
        name, link = list(self.inner.links.items())[self.place]
        figures: dict[str, tuple[str, Callable[[Theta], Array]]]
        figures = {name: (link, itemgetter(self.place)), **self.inner.derived()}
        return {name: (link, partial(self._of_inner, figure)) for name, (link, figure) in figures.items()}

    def _of_inner(self, figure: Callable[[Theta], Array], theta: Theta) -> Array:
        return figure(self.on_logs(theta))

    def log_prior_of_rest(self, theta: Theta) -> Array:
        return self.inner.log_prior_of_rest(theta)

    def moment_order(self) -> float:
        return self.inner.moment_order()


class Additive(Relinked):
    """The parameter is a line, bent to stay above 0: (line + √(line² + 4·knee²)) / 2.

    The constant is its typical value. For a mean, the line is η. For an sd it is the tangent to exp(η) at the typical
    value, so that η takes the same prior as with a log link.
    """

    @property
    def links(self) -> Mapping[str, str]:
        links = dict(self.inner.links)
        return links | {next(iter(links)): "identity"} if self.place == MEAN else links

    def gap_and_width(self, eta: Array, typical: Array) -> Pair:
        return (eta, 2 * KNEE * typical) if self.place == MEAN else (eta + (1 - np.log(typical)), floats(2 * KNEE))

    def log_of(self, eta: Array, constant: Array) -> Array:
        return floats(np.log(KNEE * constant) + np.arcsinh(np.divide(*self.gap_and_width(eta, constant))))

    def kernel(self, rows: Observed, entry: Array | None) -> Kernel:
        inner = self.inner.kernel(rows, entry) or Kernel(self.inner, rows, entry)
        return _AdditiveKernel(self, rows, entry, inner)


class Tapered(Relinked):
    """The parameter is exp(η) until η reaches the constant, and from there follows the tangent."""

    def log_of(self, eta: Array, constant: Array) -> Array:
        return floats(np.minimum(eta, constant) + np.log1p(np.maximum(eta - constant, 0)))

    def kernel(self, rows: Observed, entry: Array | None) -> Kernel:
        """The taper starts beyond the data, so they are fitted without it."""
        return self.inner.kernel(rows, entry) or Kernel(self.inner, rows, entry)


@dataclass(frozen=True, eq=False)
class _AdditiveKernel(Kernel):
    family: Additive
    inner: Kernel

    def log_likelihood(self, theta: Theta) -> Array:
        return self.inner.log_likelihood(self.family.on_logs(theta))

    def values(self, theta: Theta) -> Array:
        return self.inner.values(self.family.on_logs(theta))

    def total(self, theta: Theta, count: Array) -> Array:
        return self.inner.total(self.family.on_logs(theta), count)

    def derivatives(self, theta: Theta, scales: Theta) -> Derivatives:
        """By the chain rule."""
        place = self.family.place
        own_scales = [*scales[:place], floats(1), *scales[place + 1 :]]
        gradient, hessian = self.inner.derivatives(self.family.on_logs(theta), own_scales)
        gap, width = self.family.gap_and_width(theta[place], theta[-1])
        slope = 1 / np.hypot(gap, width)
        bent = {pair: each * slope ** pair.count(place) for pair, each in hessian.items()}
        bent[place, place] = bent[place, place] - gradient[place] * gap * slope**3
        return Derivatives([each * slope if j == place else each for j, each in enumerate(gradient)], bent)


@dataclass(frozen=True, eq=False, kw_only=True)
class RelinkedTarget(Target):
    constant: Array  # of each group

    def groups(self, which: Index) -> Target:
        some = super().groups(which)
        return self if some is self else replace(some, constant=self.constant[which])  # type: ignore[call-arg]

    def theta(self, coefficients: Array) -> list[Array]:
        return [*super().theta(coefficients), self.constant[:, None, None]]


@dataclass(frozen=True, eq=False, kw_only=True)
class RelinkedCloud(Cloud):
    constant: Array  # of each group

    @property
    def width(self) -> int:
        return super().width + 1

    def linear(self, rows: Located, which: Index | slice) -> list[Pair]:
        own = self.constant if len(self.constant) == 1 else self.constant[rows.groups[which]]
        return [*super().linear(rows, which), (own, np.zeros((1, self.centre.shape[1])))]
