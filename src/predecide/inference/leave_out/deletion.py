"""How far a joint Student predictive moves when rows are deleted (Geisser 6.5).

Once the full predictive is whitened, the one without the rows differs from it in a few directions only, and in scale.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from predecide.core.arrays import Array, Index, Mask, Pair, floats
from predecide.core.progress import tracked
from predecide.distributions import divergences
from predecide.distributions.families.continuous import StudentT
from predecide.numerics.quadrature import integrate
from predecide.numerics.special import exp_remainder, log_rising
from predecide.numerics.threads import blocks

CELLS = 2**17  # values of an integrand worked on at a time
LOG_STEP = 0.25  # of the trapezoid rule for the Kullback-Leibler integral, whose error is then below rounding
DROP = 40.0  # a rule ends where its log weight has fallen by this
WIDE = 1.0  # a widening past which the Hellinger integrand is too sharp for the shared rule


@dataclass(frozen=True, eq=False)
class Deletion:
    """Samples of `removed` rows each, taken from a fit on `df` degrees of freedom, with `joint` values predicted.

    Squares are in units of the sum of squares that is left, or of σ² if that is known and `df` is None.
    """

    widening: Array  # (samples, directions) the ratio of variances, less 1
    shift: Array  # (samples, directions) the squared move of the centre
    gain: Array  # (samples) what the sample adds to the sum of squares
    removed: int
    df: float | None
    joint: int

    def __len__(self) -> int:
        return len(self.gain)

    def take(self, chosen: slice | Index | Mask) -> "Deletion":
        return replace(self, widening=self.widening[chosen], shift=self.shift[chosen], gain=self.gain[chosen])

    @property
    def left(self) -> float:
        """The degrees of freedom without the sample."""
        return np.inf if self.df is None else self.df - self.removed

    @property
    def log_constant(self) -> float:
        """The log ratio of the two densities' normalising constants."""
        return float(
            log_rising(self.left / 2, self.removed / 2) - log_rising((self.left + self.joint) / 2, self.removed / 2)
        )


def normal_kl(moved: Deletion) -> Array:
    """Johnson and Geisser's measure: the divergence between normal laws that have the predictives' moments."""
    log_ratio, precision = np.zeros(len(moved)), floats(1)
    if moved.df is not None:
        log_ratio = np.log1p(moved.removed / floats(moved.left - 2)) - np.log1p(moved.gain)
        precision = (moved.df - 2) / (1 + moved.gain)
    widened = exp_remainder(log_ratio[:, None] + np.log1p(moved.widening)).sum(axis=1)
    rescaled = (moved.joint - moved.widening.shape[1]) * exp_remainder(log_ratio)
    return floats(precision * moved.shift.sum(axis=1) + widened + rescaled) / 2


def exact_kl(moved: Deletion) -> Array:
    if moved.df is None:
        return normal_kl(moved)
    left, total = moved.left, moved.left + moved.joint
    some = blocks(len(moved), max(1, CELLS // (128 * moved.widening.shape[1])))
    expected_log = np.concatenate([_log_moment(moved.take(block)) for block in tracked(some, "Measuring influence")])
    found = (
        moved.log_constant
        + moved.removed / 2 * (special.digamma(total / 2) - special.digamma(left / 2))
        - np.log1p(moved.widening).sum(axis=1) / 2
        + ((moved.df + moved.joint) * expected_log - moved.df * np.log1p(moved.gain)) / 2
    )
    return floats(np.maximum(found, 0))


def _log_moment(moved: Deletion) -> Array:
    """The mean log ratio of the two quadratic forms, as Frullani's integral of their Laplace transforms."""
    total = moved.left + moved.joint
    largest = np.max(1 + moved.gain + (moved.shift + moved.widening).sum(axis=1), initial=1)
    x = np.exp(np.arange(-18 - np.log(total * largest), np.log(np.expm1(2 * DROP / total)) + LOG_STEP, LOG_STEP))
    share, widening = x / (1 + x), moved.widening[..., None]
    squares = moved.gain[:, None] + (moved.shift[..., None] / (1 + x + x * widening)).sum(axis=1)
    exponent = np.log1p(share * widening).sum(axis=1) + moved.left * np.log1p(share * squares)
    weights = LOG_STEP * np.exp(-total / 2 * np.log1p(x))
    weights[0] /= -np.expm1(-LOG_STEP)  # below the first node the integrand is proportional to x
    return floats(-np.expm1(-exponent / 2) @ weights)


def hellinger(moved: Deletion) -> Array:
    """For single rows, or for one value predicted."""
    widening, shift = moved.widening.sum(axis=1), moved.shift.sum(axis=1)
    if moved.df is None:
        log_overlap = np.log1p(-((widening / (2 + widening)) ** 2)) / 4 - shift / (4 * (2 + widening))
        return floats(np.sqrt(-np.expm1(log_overlap)))
    if moved.removed > 1:
        without = StudentT(floats(moved.left), np.sqrt(shift), np.sqrt((1 + widening) / moved.left))
        return divergences.hellinger(
            without, StudentT(floats(moved.df), floats(0), np.sqrt((1 + moved.gain) / moved.df))
        )
    overlap, squared, sharp = _Overlap(moved), np.empty(len(moved)), widening > WIDE
    for rule, chosen, nodes in ((overlap.by_shared_rule, ~sharp, 64), (overlap.adaptively, sharp, 512)):
        places = np.flatnonzero(chosen)
        some = blocks(len(places), max(1, CELLS // (nodes * len(overlap.shares)))) if len(places) else []
        for block in tracked(some, "Measuring influence"):
            squared[places[block]] = rule(moved.gain[places[block]], widening[places[block]])
    return floats(np.sqrt(np.clip(squared, 0, 1)))


class _Overlap:
    """The squared Hellinger distance for one row: a mean over the predictive without it, in two coordinates.

    One is u, the inverse sinh of the value in the direction that moves. The other is a beta variable that stands for
    the length of the vector in all other directions.
    """

    def __init__(self, moved: Deletion) -> None:
        self.left, self.joint, self.log_constant = moved.left, moved.joint, moved.log_constant
        self.reach = float(np.arccosh(np.exp(min(DROP / self.left, 300))))
        self.shares, self.weights = _beta_rule((self.left + 1) / 2, (self.joint - 1) / 2)

    def _integrand(self, u: Array, gain: Array, widening: Array) -> Array:
        log_cosh, df = np.log1p(2 * np.sinh(u / 2) ** 2), self.left + 1
        distance = np.sqrt((1 + widening) * gain) / np.cosh(u) + np.sqrt(widening) * np.tanh(u)
        along = self.log_constant - (np.log1p(widening) + df * np.log1p(gain)) / 2 + log_cosh
        across = (df + self.joint) * np.log1p(distance[..., None] ** 2 * self.shares) - np.log(self.shares)
        log_density = log_rising(self.left / 2, 0.5) - np.log(np.pi) / 2 - self.left * log_cosh
        return floats(-np.expm1(-along[..., None] / 2 - across / 4) @ self.weights * np.exp(log_density))

    def by_shared_rule(self, gain: Array, widening: Array) -> Array:
        step = 0.7 / np.sqrt((self.left + 4) * (1 + widening.max()))
        half = np.ceil(self.reach / step)
        return floats(step * self._integrand(step * np.arange(-half, half + 1)[:, None], gain, widening).sum(axis=0))

    def adaptively(self, gain: Array, widening: Array) -> Array:
        centre = -np.arcsinh(np.sqrt(gain * (1 + 1 / widening)))  # where the full predictive has its mass
        width = 1 / np.sqrt((self.left + 1) * widening)
        near = [
            np.clip(centre + way * width * 30**power, -self.reach, self.reach) for way in (-1, 1) for power in range(4)
        ]
        return integrate(
            lambda u: self._integrand(u, gain, widening), [-self.reach, 0, self.reach, *near], tolerance=1e-9
        )


def _beta_rule(a: float, b: float) -> Pair:
    """Nodes and weights for a beta variable, by the trapezoid rule in its logit."""
    if b == 0:
        return np.ones(1), np.ones(1)
    sd = np.sqrt(1 / a + 1 / b)
    logit = np.log(a / b) + np.arange(-10 * sd - DROP / a, 10 * sd + DROP / b, 0.7 * min(sd, 0.7))
    log_weights = a * special.log_expit(logit) + b * special.log_expit(-logit)
    kept = log_weights > log_weights.max() - DROP
    return special.expit(logit[kept]), special.softmax(log_weights[kept])
