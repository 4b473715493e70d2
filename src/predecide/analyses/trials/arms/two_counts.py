"""Two arms of counts.

For each future total j of the control arm, the final analysis turns at one total of the treated arm. So the
chance is one sum over j, and the grid of both totals is never built. Rows are values of j; columns are studies.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import product
from typing import TypeAlias

import numpy as np
from numpy.polynomial import chebyshev

from predecide.analyses.trials.arms.counts import Counts
from predecide.analyses.trials.claim import Claim, narrowed
from predecide.core.arrays import Array, Mask, Pair, floats, leading, map_arrays, picked
from predecide.distributions.contrasts.kinds import difference_of, ratio_of
from predecide.distributions.families.continuous import Beta, Normal
from predecide.distributions.families.discrete import Binomial
from predecide.distributions.law import Law
from predecide.distributions.mixed import Mixed
from predecide.numerics.ragged import RaggedIndex
from predecide.numerics.roots import first_whole, secant
from predecide.numerics.special import log_beta_kernel, mass_between, normal_score
from predecide.numerics.threads import blocks

NEGLIGIBLE = -75.0  # the log of a mass that the sums leave out
NODES = 13
MOST_REMEMBERED = 600  # control totals; for more it is cheaper to interpolate afresh
FEW_ROWS = 32  # cheaper to search one by one than to interpolate

Memo: TypeAlias = dict[tuple[float, float], float]  # the final doubt, by both totals


def needs_quadrature(arm: Counts, claim: Claim) -> bool:
    """Whether each final probability is an integral of its own."""
    has_margin = claim.is_interval or claim.value != claim.of_ratio
    return has_margin and not claim.standard.tested and (arm.is_binomial or not claim.of_ratio)


def contrast_after(contrast: Callable[[Law, Law], Law], treated: Counts, control: Counts, i: Array, j: Array) -> Law:
    """The final law of the difference or ratio of the rates: a mixture over each pair of parts of the priors."""
    pairs = product(
        zip(treated.parts, treated.weights(i), strict=True), zip(control.parts, control.weights(j), strict=True)
    )
    return Mixed.of([(contrast(one.rate_after(i), other.rate_after(j)), v * w) for (one, v), (other, w) in pairs])


def window(arm: Counts) -> Pair:
    """The least and the greatest total to come whose mass is not negligible."""
    firsts, lasts = zip(*(_window(part.ahead()) for part in arm.parts), strict=True)
    return np.min(firsts, axis=0), np.max(lasts, axis=0)


def _window(law: Law) -> Pair:
    centre, width = law.rough_location_scale()
    middle, most = np.floor(centre), floats(law.support()[1])
    first = first_whole(lambda k: law.logpdf(k) > NEGLIGIBLE, centre - 12 * width, 0, middle)
    last = first_whole(lambda k: ~(law.logpdf(k + 1) > NEGLIGIBLE), centre + 12 * width, middle, most)
    return first, last


def masses_in(arm: Counts, window: Pair) -> Pair:
    """The counts in the window and their masses. A window narrower than the widest repeats its end, with no mass."""
    first, last = window
    counts = first + leading(np.arange(np.max(last - first) + 1), first.shape)
    kept = np.minimum(counts, last)
    return kept, np.where(counts > last, 0, np.where(first == last, 1, np.exp(arm.ahead().logpdf(kept))))


@dataclass(frozen=True, eq=False)
class Race:
    """Studies with a claim about the difference or the ratio of two rates."""

    treated: Counts
    control: Counts
    treated_window: Pair
    control_window: Pair
    claim: Claim
    memo: Memo | None = None  # of one study that is judged at many thresholds

    def chance(self) -> Array:
        j, weights = masses_in(self.control, self.control_window)
        masses = masses_in(self.treated, self.treated_window)[1]
        none = np.zeros_like(masses[:1])
        sums = np.concatenate([none, masses.cumsum(axis=0)]), np.concatenate([masses[::-1].cumsum(axis=0)[::-1], none])

        def tails_before(cuts: Array) -> Pair:
            places = (cuts - self.treated_window[0]).astype(np.intp)
            short, enough = (np.take_along_axis(tail, places, axis=0) for tail in sums)
            return short, enough

        if self.claim.is_interval:
            first, beyond = (replace(self, claim=side).cuts(j) for side in self.claim.sides)
            ends = narrowed(
                lambda i: self.doubt(np.minimum(i, self.treated_window[1]), j), self.claim.standard, first, beyond
            )
            (short, _), (_, past) = tails = [tails_before(end) for end in ends]
            each = short + past, mass_between(*tails)
        else:
            short, enough = tails_before(self.cuts(j))
            each = (short, enough) if self.claim.upward else (enough, short)
        lost, won = ((weights * tail).sum(axis=0) for tail in each)
        return floats(won / (won + lost))

    def cuts(self, j: Array) -> Array:
        """The least treated total in the window that succeeds, or for "below" that fails; or the first beyond it."""
        guess = np.clip(np.ceil(self.rough_root(j)), *self.treated_window)
        if self.claim.standard.tested:
            p_value = self.score_test if self.treated.is_binomial or self.null[1] else self.conditional_test
            return self.search(lambda i: p_value(i, j), guess)
        if needs_quadrature(self.treated, self.claim):
            return self.cuts_with_margin(j, guess)
        if not self.treated.is_binomial:
            return self.search(lambda i: self.doubt(i, j), guess)
        paths = [
            Staircase(*pair, guess, j, self.claim.sign) for pair in product(self.treated.parts, self.control.parts)
        ]

        def doubt(i: Array) -> Array:
            weights = product(self.treated.weights(i), self.control.weights(j))
            return floats(sum(one * other * path.doubt(i) for (one, other), path in zip(weights, paths, strict=True)))

        return self.search(doubt, guess)

    def search(self, doubt: Callable[[Array], Array], guess: Array) -> Array:
        (first, last), claim = self.treated_window, self.claim
        return first_whole(
            lambda i: (i > last) | (claim.standard.allows(doubt(np.minimum(i, last))) == claim.upward),
            guess,
            first,
            last + 1,
        )

    def chances(self, i: Array, j: Array) -> Pair:
        """The final probabilities that the claim is true and that it is false."""
        claim = self.claim
        if not claim.is_interval and claim.value == 0 and not self.treated.is_binomial:
            claim = replace(claim, value=1.0, of_ratio=True)  # which has a closed form
        contrast = ratio_of if claim.of_ratio else difference_of
        return claim.chances(contrast_after(contrast, self.treated, self.control, i, j))

    def doubt(self, i: Array, j: Array) -> Array:
        return self.chances(i, j)[1]

    @property
    def null(self) -> tuple[float, float]:
        """On the edge of the claim, the treated rate is the control's times the first, plus the second."""
        return (self.claim.value, 0.0) if self.claim.of_ratio else (1.0, self.claim.value)

    def spread(self, i: Array, j: Array) -> Array:
        return np.sqrt(floats(self.treated.rate_after(i).var() + self.null[0] ** 2 * self.control.rate_after(j).var()))

    def rough_root(self, j: Array) -> Array:
        """Where the final analysis would turn if both posteriors were normal."""
        level = self.null[0] * self.control.rate_after(j).mean() + self.null[1]
        i = np.clip(level * self.treated.future, *self.treated_window)
        for _ in range(3):
            needed = level + self.claim.sign * self.claim.standard.score * self.spread(i, j)
            i = np.clip(i + (needed - self.treated.rate_after(i).mean()) * self.events_per_rate, *self.real_range)
        return floats(i)

    @cached_property
    def events_per_rate(self) -> Array:
        rates = (part.updated(0).rate for part in self.treated.parts)
        return floats(np.min([rate.a + rate.b if isinstance(rate, Beta) else rate.rate for rate in rates], axis=0))

    @cached_property
    def real_range(self) -> Pair:
        """Past the possible totals, as far as the treated arm's posterior stays well behaved."""
        rates = (part.posterior.rate for part in self.treated.parts)
        shapes = [(rate.a, rate.b) if isinstance(rate, Beta) else (rate.alpha, 1e15 + 0 * rate.alpha) for rate in rates]
        a, b = np.min(shapes, axis=0)
        return -np.maximum(a - 0.5, a / 2), self.treated.future + np.maximum(b - 0.5, b / 2)

    def score_test(self, i: Array, j: Array) -> Array:
        """The p-value of the pooled z test, or with a margin of Farrington and Manning's. No variance gives nan."""
        n, m, (times, margin) = self.treated.final_size, self.control.final_size, self.null
        treated, control = (self.treated.summary.events + i) / n, (self.control.summary.events + j) / m
        error = error_under_null(treated, control, n, m, self.null, is_binomial=self.treated.is_binomial)
        return Normal(treated - times * control, error).tails(floats(margin))[not self.claim.upward]

    def conditional_test(self, i: Array, j: Array) -> Array:
        """Given the total of both arms, the treated arm's events are binomial."""
        n, m, events = self.treated.final_size, self.control.final_size, self.treated.summary.events + i
        n = n * self.null[0]
        given = Binomial(events + self.control.summary.events + j, n / (n + m), m / (n + m))
        return given.tails_before(events)[1] if self.claim.upward else given.cdf(events)

    def cuts_with_margin(self, j: Array, guess: Array) -> Array:
        """Each final probability is an integral, so interpolate the cuts and search only where that leaves doubt."""
        if self.memo is not None and len(j) <= MOST_REMEMBERED:
            return self.search(partial(self.remembered, self.memo, j), guess)
        cuts, unsure = self.interpolated(j, guess)
        if unsure.any():
            rest, rows = map_arrays((self, j), partial(picked, where=unsure))
            cuts[unsure] = rest.search(lambda i: rest.doubt(i, rows), cuts[unsure])
        return cuts

    def remembered(self, memo: Memo, j: Array, i: Array) -> Array:
        pairs = list(zip(i.ravel().tolist(), j.ravel().tolist(), strict=True))
        if new := [pair for pair in pairs if pair not in memo]:
            memo.update(zip(new, self.doubt(*floats(new).T).tolist(), strict=True))
        return floats([memo[pair] for pair in pairs]).reshape(j.shape)

    def interpolated(self, j: Array, guess: Array) -> tuple[Array, Mask]:
        """Cuts from the real total at which the final analysis turns, which is smooth in j; and where to check them."""
        if len(j) <= FEW_ROWS:
            return guess.copy(), np.ones(j.shape, dtype=bool)
        nodes = chebyshev.chebpts1(NODES)
        middle, half = (j[-1] + j[0]) / 2, (j[-1] - j[0]) / 2
        series = chebyshev.chebfit(nodes, self.root(middle + half * nodes[:, None]), NODES - 1)
        root = chebyshev.chebval(np.where(half > 0, (j - middle) / half, 0), series, tensor=False)
        error = 10 * np.abs(series[-3:]).sum(axis=0) + 1e-5
        first, last = self.treated_window
        least, cuts, most = (np.clip(np.ceil(root + side * error), first, last + 1) for side in (-1, 0, 1))
        if np.sum(least != most) <= 2 * FEW_ROWS * j.shape[1]:
            return cuts, least != most
        halves = [self.interpolated(j[rows], guess[rows]) for rows in blocks(len(j), (len(j) + 1) // 2)]
        return np.concatenate([part[0] for part in halves]), np.concatenate([part[1] for part in halves])

    def root(self, j: Array) -> Array:
        start = self.rough_root(j)

        def lead(i: Array) -> Array:
            return self.claim.sign * (normal_score(*self.chances(i, j)) - self.claim.standard.score)

        return secant(lead, start, self.spread(start, j) * self.events_per_rate, *self.real_range, within=1e-6)


def error_under_null(
    treated: Array, control: Array, n: Array, m: Array, null: tuple[float, float], *, is_binomial: bool
) -> Array:
    """The standard error that a score test reckons, from the observed rates of arms of sizes n and m."""
    times, margin = null
    if times == 1:
        fitted = _rate_under_margin(treated, control, m / n, margin, is_binomial=is_binomial)
    else:
        fitted = _rate_under_ratio(treated, control, m / n, times)
    other = (fitted - margin) / times
    return np.sqrt(fitted * (1 - fitted * is_binomial) / n + times**2 * other * (1 - other * is_binomial) / m)


def _rate_under_ratio(treated: Array, control: Array, ratio: Array, times: float) -> Array:
    """The likeliest treated rate, if it is `times` the control's: the lesser root of a quadratic."""
    b, c = times * (1 + ratio * control) + ratio + treated, times * (treated + ratio * control)
    return floats(2 * c / (b + np.sqrt(np.maximum(b**2 - 4 * (1 + ratio) * c, 0))))


def _rate_under_margin(treated: Array, control: Array, ratio: Array, margin: float, *, is_binomial: bool) -> Array:
    """The likeliest treated rate, if it is `margin` above the control's: the root of a cubic, or a quadratic."""
    pooled = (treated + ratio * control) / (1 + ratio)
    if margin == 0:
        return pooled
    if not is_binomial:
        middle = (pooled + margin) / 2
        return floats(middle + np.sqrt(np.maximum(middle**2 - treated * margin / (1 + ratio), 0)))
    b = -1 - pooled - margin * (ratio + 2) / (1 + ratio)
    c = pooled + margin * (margin + 2 * treated + ratio + 1) / (1 + ratio)
    d = -treated * margin * (1 + margin) / (1 + ratio)
    v = b**3 / 27 - b * c / 6 + d / 2
    u = np.copysign(np.sqrt(b**2 / 9 - c / 3), v)
    return floats(2 * u * np.cos((np.pi + np.arccos(np.clip(v / u**3, -1, 1))) / 3) - b / 3)


@dataclass(frozen=True, eq=False)
class Staircase:
    """The final chance that the claim is false, near a path of totals (i, j) in which j rises by one.

    One more success in either arm changes that chance by a closed form, so a single integral starts the whole path.
    """

    treated: Counts
    control: Counts
    i: Array
    j: Array
    sign: int  # 1 if the claim is that the treated rate is the higher

    @cached_property
    def on_path(self) -> Array:
        start = difference_of(self.treated.rate_after(self.i[0]), self.control.rate_after(self.j[0])).tails(floats(0))
        i, j, next_i, next_j = self.i[:-1], self.j[:-1], self.i[1:], self.j[1:]
        across = np.where(next_j > j, _step(self.control.updated(j).rate, self.treated.updated(i).rate), 0)
        changes = self.sign * (across - self.gain(i, next_i, next_j))
        return floats(np.concatenate([start[self.sign < 0][None], changes]).cumsum(axis=0))

    def doubt(self, i: Array) -> Array:
        return self.on_path - self.sign * self.gain(self.i, i, self.j)

    def gain(self, start: Array, stop: Array, j: Array) -> Array:
        """How much likelier the treated arm is to be ahead with a total of `stop` than of `start`."""
        runs = RaggedIndex(np.abs(stop - start).astype(np.intp).ravel())
        owner, i = runs.owner, floats(np.minimum(start, stop).ravel()[runs.owner] + runs.rank)
        treated, control = map_arrays((self.treated, self.control), lambda array: array[owner % array.size])
        steps = _step(treated.updated(i).rate, control.updated(j.ravel()[owner]).rate)
        return floats(np.sign(stop - start) * runs.totals(steps).reshape(j.shape))


def _step(own: Beta, other: Beta) -> Array:
    """The rise in the chance that a beta variable exceeds another, when one of its failures becomes a success."""
    a, b, c, d = own.a, own.b - 1, other.a, other.b
    x, y = (a + c) / (a + b + c + d), (b + d) / (a + b + c + d)
    overlap = log_beta_kernel(a, b, x, y) + log_beta_kernel(c, d, x, y) - log_beta_kernel(a + c, b + d, x, y)
    return floats(np.exp(overlap) * (1 / a + 1 / b))
