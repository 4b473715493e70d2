"""Claims about the mean of several measurements: its distance from a target, or that each passes its own mark."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy import special

from predecide.analyses.trials.claim import Claim, Standard
from predecide.analyses.trials.outlook import STUDIES, Outlook, share_of
from predecide.core.arrays import Array, Mask, Real, floats
from predecide.core.progress import tracked
from predecide.distributions.families.continuous import Gamma, Normal, StudentT
from predecide.distributions.law import Law
from predecide.numerics.roots import Function, solve_rising
from predecide.numerics.special import normal_score
from predecide.numerics.threads import blocks

MARK_STUDIES = 2**16  # each needs matrices of its own; the standard error stays under 0.002
BATCH = 2**20  # numbers held at once
POINTS = (8, 64)  # for a simulated study's final probability, each tried only where the last left doubt
POINTS_TODAY = 2**16
TABLE_STEPS, LAST_SCORE = 4096, 9.0


@dataclass(frozen=True, eq=False)
class Vectors:
    """`n` units whose mean lies `gap` from a reference. `root` is a Cholesky factor of their covariance."""

    n: float
    gap: Array
    root: Array
    known: bool  # whether the covariance is the true one, and not the sample's

    @property
    def size(self) -> int:
        return len(self.gap)

    @property
    def distance(self) -> float:
        return float(np.linalg.norm(np.linalg.solve(self.root, self.gap)))


def _within(limit: float, n: float, statistic: Array, data: Vectors) -> Array:
    """The posterior chance that the distance is under `limit`, after n units. `statistic` is n·(their distance)²."""
    if data.known:
        return _noncentral_below(n * limit**2, data.size, statistic)
    precision = Gamma(floats((n - 1) / 2), floats((n - 1) / 2))
    return precision.expect(lambda factor: _noncentral_below(n * limit**2, data.size, statistic * factor))


def _noncentral_below(x: Real, df: int, shift: Real) -> Array:
    """The noncentral χ² distribution function. SciPy's is slow or nan where it is as good as 0 or 1."""
    lead = np.sqrt(x) - np.sqrt(shift)
    settled = (lead < -38) | (lead > 38 + np.sqrt(df))
    return np.where(settled, lead > 0, special.chndtr(np.where(settled, 1, x), df, np.where(settled, 1, shift)))


def distance_now(data: Vectors, claim: Claim) -> Array:
    within = np.clip(_within(claim.value, data.n, floats(data.n * data.distance**2), data), 0, 1)
    return 1 - within if claim.upward else within


def distance(data: Vectors, claim: Claim, future: float, seed: int) -> Outlook:
    """The final probability falls as the final statistic grows, so the claim turns at one value of it."""
    n, standard = data.n + future, claim.standard
    wanted, start = standard.doubt if claim.upward else standard.level, n * claim.value**2
    turn = solve_rising(lambda statistic: wanted - _within(claim.value, n, statistic, data), start, start / 4, 0)
    if not turn > 0:  # even a mean right on the target is not shown to be near it
        return Outlook(floats(claim.upward))
    if not data.known:
        return share_of((_final_statistics(data, future, np.random.default_rng(seed)) > turn) == claim.upward)
    near = _noncentral_below(turn * data.n / future, data.size, data.distance**2 * data.n * n / future)
    return Outlook(1 - near if claim.upward else near)


def _final_statistics(data: Vectors, future: float, rng: np.random.Generator) -> Array:
    """Hotelling's T² at the end of simulated studies.

    Turned so that the true covariance is the identity and today's gap lies along the first axis, all the other axes
    enter through one ratio of χ² variables. So no matrix is drawn.
    """

    def chi_square(df: float) -> Array:
        return 2 * rng.standard_gamma(df / 2, STUDIES)

    n, step = data.n + future, np.sqrt(1 / data.n - 1 / (data.n + future))
    along_today = chi_square(data.n - 1)
    along = along_today + chi_square(future - 1)
    across = chi_square(data.size - 1) / chi_square(max(n - 1 - data.size, 1))
    surprise = rng.standard_normal(STUDIES) * np.sqrt(1 + across)
    gap = data.distance * np.sqrt(along_today / (data.n - 1)) + step * surprise
    gap_size, shared = step**2 * across + gap**2 / along, step * across + gap * surprise / along
    return floats(n * (n - 1) * (gap_size - shared**2 / (1 + across + surprise**2 / along)))


def marks_now(data: Vectors, marked: Mask) -> Array:
    """The posterior chance that the gap is positive in every marked measurement."""
    scores, correlation, df = _posterior(data, data.n, data.gap[None], (data.root @ data.root.T)[None], marked)
    return floats(_orthant(scores, correlation, df, POINTS_TODAY)[0])


def marks(data: Vectors, marked: Mask, standard: Standard, future: float, seed: int) -> Outlook:
    rng, studies = np.random.default_rng(seed), range(MARK_STUDIES)
    wins = [
        _all_pass(
            *_posterior(data, data.n + future, *_final_data(data, future, len(studies[block]), rng), marked), standard
        )
        for block in tracked(blocks(MARK_STUDIES, BATCH // data.size**2), "Simulating studies")
    ]
    return share_of(np.concatenate(wins))


def _final_data(data: Vectors, future: float, studies: int, rng: np.random.Generator) -> tuple[Array, Array]:
    """The gap and the covariance at the end of each simulated study."""
    n, shape = data.n + future, (studies, data.size, data.size)
    step, noise = np.sqrt(1 / data.n - 1 / n), rng.standard_normal((studies, data.size, 1))
    if data.known:
        return data.gap + step * (data.root @ noise)[..., 0], np.broadcast_to(data.root @ data.root.T, shape)
    scatter_root = data.root * np.sqrt(data.n - 1)
    true_root = scatter_root @ np.linalg.inv(_bartlett(data.n - 1, shape, rng))
    surprise = true_root @ noise
    added = np.concatenate([surprise, true_root @ _bartlett(future - 1, shape, rng).mT], axis=-1)
    return data.gap + step * surprise[..., 0], (scatter_root @ scatter_root.T + added @ added.mT) / (n - 1)


def _bartlett(df: float, shape: tuple[int, int, int], rng: np.random.Generator) -> Array:
    """Upper triangles R for which R′R is standard Wishart. With fewer degrees of freedom than rows, the last are 0."""
    left = np.maximum(df - np.arange(shape[-1]), 0)
    diagonal = np.sqrt(2 * rng.standard_gamma(left / 2, shape[:2]))
    return floats(
        np.triu(rng.standard_normal(shape), 1) * (left > 0)[:, None] + diagonal[..., None] * np.eye(shape[-1])
    )


def _posterior(data: Vectors, n: float, gap: Array, cov: Array, marked: Mask) -> tuple[Array, Array, float | None]:
    """Each marked gap in units of its posterior scale, their correlations, and the degrees of freedom."""
    df = None if data.known else n - data.size
    cov = cov[:, marked][..., marked]
    sd = np.sqrt(np.diagonal(cov, axis1=1, axis2=2))
    scores = gap[:, marked] / sd * np.sqrt(n if df is None else n * df / (n - 1))
    return scores, cov / sd[..., None] / sd[:, None], df


def _standard(df: float | None) -> Law:
    return Normal(floats(0), floats(1)) if df is None else StudentT(floats(df), floats(0), floats(1))


def _all_pass(scores: Array, correlation: Array, df: float | None, standard: Standard) -> Mask:
    """The chance that some measurement fails lies between the greatest of their own chances and the sum."""
    each = _standard(df).sf(scores)
    passes = standard.allows(each.sum(axis=1))
    unsure = np.flatnonzero(standard.allows(each.max(axis=1)) & ~passes)
    for points in POINTS:
        doubt = 1 - _orthant(scores[unsure], correlation[unsure], df, points)
        passes[unsure] = standard.allows(doubt)
        unsure = unsure[np.abs(doubt - standard.doubt) < 2 / points * min(standard.doubt, standard.level)]
    return passes


def _orthant(scores: Array, correlation: Array, df: float | None, points: int) -> Array:
    """The chance that correlated t or normal variables are all below their scores, by Genz's conditioning."""
    from scipy.stats import qmc

    size = scores.shape[1]
    uniforms = qmc.Sobol(size, rng=0).random(points).T
    shifts = np.random.default_rng(0).random((len(scores), size, 1))  # so that the studies' errors cancel
    order = np.argsort(scores, axis=1)  # the tightest limit first leaves least to chance
    scores, rows = np.take_along_axis(scores, order, axis=1), np.arange(len(order))[:, None, None]
    roots = floats(np.linalg.cholesky(correlation[rows, order[..., None], order[:, None]]))
    chances = [
        _conditioned(scores[block], roots[block], df, (uniforms + shifts[block]) % 1, tabled=points < POINTS_TODAY)
        for block in blocks(len(scores), max(1, BATCH // 4 // (points * size)))
    ]
    return np.concatenate(chances)


def _cdf_and_quantile(df: float | None, *, tabled: bool) -> tuple[Function, Function]:
    """Of a standard t. A table of its normal scores is several times quicker, and errs far less than a simulation."""
    if df is None:
        return special.ndtr, special.ndtri
    if not tabled:
        return lambda t: floats(special.stdtr(df, t)), lambda p: floats(special.stdtrit(df, p))
    reach, scores, values = _score_tables(df)
    return (
        lambda t: special.ndtr(_looked_up(scores, np.arcsinh(t) / reach)),
        lambda p: np.sinh(_looked_up(values, special.ndtri(p) / LAST_SCORE)),
    )


@lru_cache(maxsize=64)
def _score_tables(df: float) -> tuple[float, Array, Array]:
    """The asinh of t at the last score; scores at even steps of that asinh; and the asinh at even steps of score."""
    law, steps = _standard(df), np.linspace(-1, 1, TABLE_STEPS + 1)
    values = np.arcsinh(law.at_score(LAST_SCORE * steps))
    return values[-1], normal_score(*law.tails(np.sinh(values[-1] * steps))), values


def _looked_up(table: Array, x: Array) -> Array:
    """Linear interpolation at even steps from -1 to 1, which unlike `np.interp` needs no search."""
    position = np.clip((x + 1) * (TABLE_STEPS / 2), 0, TABLE_STEPS - 1e-9)
    place = position.astype(np.intp)
    return floats(table.take(place) + np.diff(table).take(place) * (position - place))


def _conditioned(scores: Array, roots: Array, df: float | None, uniforms: Array, *, tabled: bool) -> Array:
    """Given those before it, each uncorrelated part is again a t variable, with one more degree of freedom."""
    size = scores.shape[1]
    parts, chance, squares = np.zeros(uniforms.shape), floats(1), floats(0)
    for k in range(size):
        cdf, quantile = _cdf_and_quantile(None if df is None else df + k, tabled=tabled)
        scale = 1.0 if df is None else np.sqrt((df + squares) / (df + k))
        room = scores[:, k, None] - (roots[:, k, None, :k] @ parts[:, :k])[:, 0] if k else scores[:, :1]
        inside = cdf(room / roots[:, k, k, None] / scale)
        chance = chance * inside
        if k < size - 1:
            parts[:, k] = scale * quantile(np.clip(inside * uniforms[:, k], 1e-30, 1 - 1e-16))
            squares = squares + parts[:, k] ** 2
    return floats(chance.mean(axis=1))
