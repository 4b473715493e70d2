"""A table of a fraction's costly tails, with only the digits that a grid has. Finer tables are read from it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from predecide.core.arrays import Array, Pair, Shape, floats
from predecide.distributions.families.on_logs import log_one_less
from predecide.distributions.fractions.shares import LAST_LOGIT, LAST_PROBIT, Share, logit_of_probit, probit_of_logit
from predecide.distributions.numerical.score_tables import ScoreTable
from predecide.numerics.density_grid import Precision
from predecide.numerics.special import normal_score

NEAREST = 5.6  # the probit of how near a fraction may come to its cap before rounding blurs the two


@dataclass(frozen=True, eq=False)
class Sketch(Share):
    """The table is against the probit of τ as a share of its greatest value, whose logit is `cap`."""

    table: ScoreTable
    cap: Array
    rough: Pair

    @classmethod
    def of(cls, share: Share, cap: Array, noise: Array, precision: Precision) -> "Sketch":
        """`noise` is the error of the share's own tails. Following it, or tails past the grid, is dear."""
        centre, width = share.logit_location_scale()
        middle = _probit(np.clip(centre, -LAST_LOGIT, np.minimum(cap - width / 4, LAST_LOGIT)), cap)
        noise = np.broadcast_to(noise + 1e-11 * np.isfinite(cap), share.shape).reshape(-1)

        def score(probit: Array) -> Array:
            clear = np.where(np.isfinite(cap), np.minimum(probit, NEAREST), probit)
            logit = -np.logaddexp(-logit_of_probit(clear) - special.log_expit(cap), -cap)
            return floats(normal_score(*share.logit_tails(np.maximum(logit, -LAST_LOGIT))) + probit - clear)

        def allowed(z: Array) -> Array:
            smooth = precision.tolerance / 50 * np.exp(z * z / 16)
            return floats(smooth + noise * np.exp(z * z / 2.5) + 25 * precision.faintest * np.exp(z * z / 2))

        table = ScoreTable.of_body(score, LAST_PROBIT, (middle, width / np.hypot(1.6, middle)), share.shape, allowed)
        return cls(share.average, table, cap, (centre, width))

    @cached_property
    def shape(self) -> Shape:
        return self.table.scores.shape

    def logit_location_scale(self) -> Pair:
        return self.rough

    def logit_tails(self, w: Array) -> Pair:
        score = np.where(w >= self.cap, np.inf, self.table(_probit(w, self.cap)))
        return special.ndtr(score), special.ndtr(-score)


def _probit(logit: Array, cap: Array) -> Array:
    return probit_of_logit(logit - special.log_expit(cap) - log_one_less(np.minimum(logit - cap, -1e-300)))
