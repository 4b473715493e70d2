"""Which areas do not belong to the normal scatter about the regression.

Each area's effect is normal or, rarely, from a wide law with Cauchy tails. The EM algorithm alternates between each
area's chance of being such a stray, judged by what the other areas predict for it, and a fit in which the area counts
as far as it is not one. The share of strays is at its posterior mode, which is exactly 0 unless the data call for some.
"""

from typing import NamedTuple

import numpy as np
from scipy import special

from predecide.core.arrays import Array, floats
from predecide.models.pooled.area_level import CELLS, Regressors, Spreads, WeightedLine
from predecide.models.pooled.shared import SpreadPrior
from predecide.models.pooled.strays import WIDTH, share_of_strays
from predecide.numerics.threads import blocks

LEAST_KEPT = 1e-3  # of the weight that its distance would give a stray: a region of strays alone must have a level
ROUNDS, STEP, SETTLED = 40, 0.7, 0.01


class Strays(NamedTuple):
    """Figures of the sampled areas, in typical standard errors."""

    chance: Array
    share: Array  # the chance for an area without a sample
    kept: Array  # the power of each area's likelihood in the normal model
    gap: Array  # from what the other areas predict
    doubt: Array  # the variance of that prediction, for an ordinary area's true value
    wide: Array  # the least variance that a stray has on top of it

    @classmethod
    def of(
        cls, regressors: Regressors, values: Array, variances: Array, prior: SpreadPrior, plain: Spreads
    ) -> "Strays":
        """Starting from the posterior without strays. Only the surveys that have not settled are fitted again."""
        kept = np.ones(values.shape)
        found, variances = _judged(regressors, values, variances, kept, plain), variances + 0 * values
        for _ in range(ROUNDS):
            moves = np.log(found.kept / kept)
            if not np.any(is_open := np.abs(moves).max(axis=-1) > SETTLED):
                break
            which = is_open if is_open.ndim else ...
            kept *= np.exp(STEP * moves)  # full steps can swing to and fro between two areas that contradict each other
            data = regressors, values[which], variances[which]
            spreads = Spreads.of(*data, prior._replace(scale=floats(prior.scale)[which]), kept[which])
            for figure, new in zip(found, _judged(*data, kept[which], spreads), strict=True):
                figure[which] = new
        return found._replace(kept=np.where(found.share > 0, kept, 1))

    @property
    def variance(self) -> Array:
        """Of the normal law that pulls a stray as the Cauchy tails do: the further out it lies, the less."""
        return self.doubt + self.wide + self.gap**2 / 2


def _judged(regressors: Regressors, values: Array, variances: Array, kept: Array, spreads: Spreads) -> Strays:
    """Each area against the fit without it, which is found by dividing its own factor out at every node."""
    between = spreads.variances[..., None]
    totals, size = between + variances, values.size * (1 + len(regressors.terms))
    gaps, unsure = np.concatenate(
        [
            WeightedLine(regressors, values, totals[at] / kept).deleted()
            for at in blocks(len(totals), CELLS // size + 1)
        ],
        axis=1,
    )
    own = kept * np.log(totals) + np.log1p(unsure * kept / totals) + gaps**2 / (totals / kept + unsure)
    without = special.log_softmax(np.log(spreads.weights).reshape(-1, *[1] * values.ndim) + own / 2, axis=0)
    ordinary = special.logsumexp(without - (np.log(totals + unsure) + gaps**2 / (totals + unsure)) / 2, axis=0)
    middle = len(totals) // 2
    gap, doubt, wide = gaps[middle], between[middle] + unsure[middle], WIDTH**2 * (between[middle] + 1)
    scale = 2 * (variances + doubt + wide)
    log_ratio = np.log(2 * scale / np.pi) / 2 - np.log(scale + gap**2) - ordinary
    excess, survey = np.expm1(np.minimum(log_ratio, 100)).ravel(), np.arange(values.size) // values.shape[-1]
    share = share_of_strays(excess, survey).reshape(*values.shape[:-1], 1)
    chance = special.expit(special.logit(share) + log_ratio)
    least = LEAST_KEPT * totals[middle] / (totals[middle] + gap**2)
    return Strays(chance, share, np.maximum(1 - chance, least), gap, doubt, wide)
