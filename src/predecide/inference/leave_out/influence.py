"""How far the predictive moves without each of some samples of rows (Geisser 6.3 to 6.6)."""

from abc import ABC, abstractmethod
from collections.abc import Callable

import numpy as np
from scipy import special

from predecide.core.arrays import Array, floats
from predecide.core.errors import InputError
from predecide.distributions.law import Law
from predecide.inference.leave_out import deletion
from predecide.inference.leave_out.cases import Picks
from predecide.inference.leave_out.curvature import Sensitivity
from predecide.inference.leave_out.deletion import Deletion

BINS = np.linspace(-5.5, 5.5, 221)  # normal scores of the full predictive, between which chances are compared


class CaseInfluence(ABC):
    joint = 1  # how many values are predicted together

    @abstractmethod
    def divergence(self, removed: Picks, measure: str) -> Array:
        """For samples of equal size, each listed in one piece. It is nan if the rest cannot do without one."""

    def sensitivity(self) -> Sensitivity | None:
        """What the curvature in the rows' weights rests on, if the family has one."""
        return None


class StudentInfluence(CaseInfluence):
    @abstractmethod
    def deletion(self, removed: Picks) -> Deletion:
        """With a gain that is not finite for the samples that the rest cannot do without."""

    def divergence(self, removed: Picks, measure: str) -> Array:
        if measure == "hellinger" and self.joint > 1 and len(removed.rows) > removed.size:
            raise InputError('For a set of several rows, measure="hellinger" needs at= with one row. Or use "kl".')
        moved, found = self.deletion(removed), np.full(removed.size, np.nan)
        if measure == "kl_normal" and moved.left <= 2:
            raise InputError('measure="kl_normal" needs 3 or more residual degrees of freedom left over. Use "kl".')
        if moved.left > 0 and (sound := np.isfinite(moved.gain)).any():
            compute = {"kl": deletion.exact_kl, "hellinger": deletion.hellinger, "kl_normal": deletion.normal_kl}
            found[sound] = compute[measure](moved.take(sound))
        return found


class BinnedInfluence(CaseInfluence):
    """For any model: the divergence over narrow bins, which is within about 0.1% of that between the densities."""

    def __init__(self, full: Law, cdf_without: Callable[[Picks, Array], Array]) -> None:
        self.edges, self.cdf_without = np.unique(full.at_score(BINS)), cdf_without
        self.chances = np.maximum(np.diff(full.cdf(self.edges), prepend=0, append=1), 1e-300)

    def divergence(self, removed: Picks, measure: str) -> Array:
        refuse_normal_measure(measure)
        without = np.maximum(np.diff(self.cdf_without(removed, self.edges), prepend=0, append=1), 0)
        if measure == "kl":
            return floats(special.kl_div(without, self.chances).sum(axis=1))
        return floats(np.sqrt(np.sum((np.sqrt(without) - np.sqrt(self.chances)) ** 2, axis=1) / 2))


def refuse_normal_measure(measure: str) -> None:
    if measure == "kl_normal":
        raise InputError('measure="kl_normal" is for normal models. Use "kl" or "hellinger".')
