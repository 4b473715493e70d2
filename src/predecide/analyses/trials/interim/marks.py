"""Claims that the mean of each of several measurements passes its own mark."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, Self

import numpy as np
from scipy import special

from predecide.analyses.trials.claim import Claim, Standard
from predecide.analyses.trials.interim.study import Outlook, share_of
from predecide.analyses.trials.interim.vectors import VectorStudy, by_column, covariance_root
from predecide.core import checks
from predecide.core.arrays import Array, Mask, Pair, floats
from predecide.core.errors import InputError, listed
from predecide.core.progress import tracked
from predecide.distributions.families.continuous import Normal, StudentT
from predecide.distributions.law import Law
from predecide.numerics.roots import Function
from predecide.numerics.special import normal_score
from predecide.numerics.threads import blocks
from predecide.present import words

MOST_MARKED = 30  # measurements; each simulated study draws a covariance matrix
MARK_STUDIES = 2**16  # each needs matrices of its own; the standard error stays under 0.002
BATCH = 2**20  # numbers held at once
POINTS = (8, 64)  # for a simulated study's final probability, each tried only where the last left doubt
POINTS_TODAY = 2**16
TABLE_STEPS, LAST_SCORE = 4096, 9.0


@dataclass(frozen=True, eq=False, kw_only=True)
class MarksStudy(VectorStudy):
    """Each measurement is turned so that its claim is that the gap is positive."""

    demands: Mapping[int, str]  # in words, by the place of each marked measurement

    @classmethod
    def of(
        cls, fit: Any, limits: Mapping[str, object], standard: Standard, target: object, cov: object, seed: int
    ) -> Self:
        root = covariance_root(fit, cov)
        if target is not None:
            raise InputError('target goes with about="distance". For "mean", put the marks in above= or below=.')
        gap, signs, demands = np.zeros(len(root)), np.ones(len(root)), dict[int, str]()
        for side, value in limits.items():
            sign = 1 if side == "above" else -1
            marks = checks.number(side, by_column(side, value, fit.columns, -sign * np.inf))
            if not np.isfinite(marks).any() or np.any(sign * marks == np.inf) or len(marks) > MOST_MARKED:
                raise InputError(f"{side} needs a finite mark for one or more of at most {MOST_MARKED} measurements.")
            for place in np.flatnonzero(np.isfinite(marks)).tolist():
                label = name if isinstance(name := fit.columns[place], str) else f"column {name}"
                if place in demands:
                    raise InputError(
                        f"Each measurement takes one side, but {label} has both. Name the columns of each side in a "
                        "dict. For an interval, fit that measurement alone."
                    )
                gap[place], signs[place] = sign * (fit.sample_mean[place] - marks[place]), sign
                demands[place] = f"{label} {side} {words.stated(marks[place])}"
        # Turning a measurement round also turns its correlations with the others.
        claim, root = Claim("mean", 0, True, standard), signs[:, None] * root * signs
        return cls(claim, seed, fit=fit, gap=gap, root=root, is_known=cov is not None, demands=demands)

    @property
    def aim(self) -> str:
        return f"every mean passes its mark ({listed(self.demands[place] for place in sorted(self.demands))})"

    @cached_property
    def today(self) -> Array:
        posterior = self._posterior(self.fit.n, self.gap[None], (self.root @ self.root.T)[None])
        return floats(_orthant(*posterior, POINTS_TODAY)[0])

    def ahead(self, future: float) -> Outlook:
        rng, wins = np.random.default_rng(self.seed), np.empty(MARK_STUDIES, dtype=bool)
        for block in tracked(blocks(MARK_STUDIES, BATCH // self.root.size), "Simulating studies"):
            finals = self._final_data(future, len(wins[block]), rng)
            wins[block] = _all_pass(*self._posterior(self.fit.n + future, *finals), self.claim.standard)
        return share_of(wins)

    def _final_data(self, future: float, studies: int, rng: np.random.Generator) -> Pair:
        """The gap and the covariance at the end of each simulated study."""
        seen, n, size = self.fit.n, self.fit.n + future, len(self.gap)
        step, noise, shape = np.sqrt(1 / seen - 1 / n), rng.standard_normal((studies, size, 1)), (studies, size, size)
        if self.is_known:
            return self.gap + step * (self.root @ noise)[..., 0], np.broadcast_to(self.root @ self.root.T, shape)
        scatter_root = self.root * np.sqrt(seen - 1)
        true_root = scatter_root @ np.linalg.inv(_bartlett(seen - 1, shape, rng))
        surprise = true_root @ noise
        added = np.concatenate([surprise, true_root @ _bartlett(future - 1, shape, rng).mT], axis=-1)
        return self.gap + step * surprise[..., 0], (scatter_root @ scatter_root.T + added @ added.mT) / (n - 1)

    def _posterior(self, n: float, gap: Array, cov: Array) -> tuple[Array, Array, float | None]:
        """Each marked gap in units of its posterior scale, their correlations, and the degrees of freedom."""
        df, marked = None if self.is_known else n - len(self.gap), sorted(self.demands)
        cov = cov[:, marked][..., marked]
        sd = np.sqrt(np.diagonal(cov, axis1=1, axis2=2))
        scores = gap[:, marked] / sd * np.sqrt(n if df is None else n * df / (n - 1))
        return scores, cov / sd[..., None] / sd[:, None], df


def _bartlett(df: float, shape: tuple[int, int, int], rng: np.random.Generator) -> Array:
    """Upper triangles R for which R′R is standard Wishart. With fewer degrees of freedom than rows, the last are 0."""
    left = np.maximum(df - np.arange(shape[-1]), 0)
    diagonal = np.sqrt(2 * rng.standard_gamma(left / 2, shape[:2]))
    return floats(
        np.triu(rng.standard_normal(shape), 1) * (left > 0)[:, None] + diagonal[..., None] * np.eye(shape[-1])
    )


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
