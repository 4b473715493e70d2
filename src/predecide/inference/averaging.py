"""The average of several populations, such as those of different families or priors."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from operator import methodcaller

import numpy as np

from predecide.core.arrays import Array, Index, Pair, floats
from predecide.distributions.fractions.requirements import Content, CoverageRequirement
from predecide.distributions.law import Law
from predecide.distributions.mixed import Mixed
from predecide.inference.population import Population


@dataclass(frozen=True, eq=False)
class MixedPopulation(Population):
    """The weights may differ by group. Where one is 0, its part may be nan."""

    parts: tuple[Population, ...]
    weights: tuple[Array, ...]

    @staticmethod
    def of(weighted: Sequence[tuple[Population, Array]]) -> Population:
        """From pairs of a part and its weight. A single part stands for itself."""
        return weighted[0][0] if len(weighted) == 1 else MixedPopulation(*zip(*weighted, strict=True))

    def _mixed(self, question: Callable[[Population], Law]) -> Law:
        return Mixed(tuple(map(question, self.parts)), self.weights)

    def predictive(self) -> Law:
        return self._mixed(methodcaller("predictive"))

    def total(self, m: Array) -> Law:
        return self._mixed(methodcaller("total", m))

    def rows(self, groups: Index | None, size: Array | None) -> Law:
        weights = tuple(each[..., groups] if groups is not None and each.ndim else each for each in self.weights)
        return Mixed(tuple(part.rows(groups, size) for part in self.parts), weights)

    def fraction(self, above: Array | None, below: Array | None) -> Law:
        return self._mixed(methodcaller("fraction", above, below))

    def count(self, m: Array, above: Array | None, below: Array | None) -> Law:
        return self._mixed(methodcaller("count", m, above, below))

    def percentile(self, requirement: CoverageRequirement) -> Law:
        if not isinstance(requirement, Content) or self.predictive().discrete:
            return super().percentile(requirement)
        return self._mixed(methodcaller("percentile", requirement))

    def interval(self, requirement: CoverageRequirement, level: Array, side: str) -> Pair:
        if not isinstance(requirement, Content) or side == "both" or self.predictive().discrete:
            return super().interval(requirement, level, side)
        return self.percentile(Content(requirement.share if side == "upper" else 1 - requirement.share)).interval(
            level, side
        )

    def law_of(self, figure: Callable[..., Array], link: str, *arguments: Array) -> Law:
        return self._mixed(methodcaller("law_of", figure, link, *arguments))

    def mean_of(self, figures: Callable[..., Array], *arguments: Array, size: int) -> Array:
        means = (part.mean_of(figures, *arguments, size=size) for part in self.parts)
        return floats(sum(np.where(w == 0, 0, w * mean) for w, mean in zip(self.weights, means, strict=True)))

    def parameters(self) -> Mapping[str, Callable[[], Law]]:
        first, *others = (part.parameters() for part in self.parts)
        shared = (name for name in first if all(name in each for each in others))
        return {name: partial(self._mixed, methodcaller("parameter", name)) for name in shared}
