"""The weighted average of the families that suit a column of measurements or of plain counts."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, reduce

import numpy as np
from scipy import special

from predecide.core.arrays import Array, Index, Mask, floats
from predecide.data.summaries.counted import Counted
from predecide.data.summaries.distinct import Distinct
from predecide.distributions.families.discrete import NegativeBinomial
from predecide.models.choosing.scales import SCALES, Body, NormalOnScale, fitted_on

TEMPER = 0.7  # the power of each likelihood. No family is true, so none should win as fast as a true one would
# Values that are all above 0 and vary little look alike on the plain, root and log scales, so light tails count three
# times. A test must hold its level under heavy tails too, and gives them this prior, without and with negative values.
WARY_PRIORS = 2.8, 1.1
WARY_ROWS = 12  # under which the doubt about the spread makes the tails heavy enough


@dataclass(frozen=True, eq=False)
class FamilyAverage:
    """Of a list of groups, none of them skipped. A group that is not signed has nothing below 0."""

    rows: Distinct
    is_signed: Mask
    is_sparse: Mask
    is_whole: bool
    only: str | None = None  # the one family to heed
    is_wary: bool = False  # whether heavy tails are about as likely beforehand as light ones

    @cached_property
    def body(self) -> Body:
        rows, exact = self.rows, self.rows.kinds["exact"]
        is_zero = (rows.high == 0) & ~self.is_signed[rows.owner]
        return Body(
            rows.where(exact & ~is_zero), rows.where(~exact), self.is_signed, self.is_sparse, self.is_whole / 12
        )

    @cached_property
    def zeros(self) -> Array:
        return self.rows.n - self.body.detected.n - self.body.limits.n

    @cached_property
    def _scaled(self) -> dict[str, NormalOnScale]:
        return {name: fitted_on(scale, self.body) for name, scale in SCALES.items()}

    @cached_property
    def _counting(self) -> dict[str, tuple[NegativeBinomial, Array]]:
        """The next count under each family of counts, and the family's score."""
        if not self.is_whole:
            return {}
        from predecide.models.choosing.rates import ladder, merged_rungs, next_count, rung_at

        rows, one = self.rows, floats(1)
        counted = Counted(rows.low, np.ones(len(rows.low)), rows.count, rows.owner, rows.n)
        plain, (rungs, heights) = rung_at(counted, 0 * rows.n, of_trials=False), ladder(counted, of_trials=False)
        wider = merged_rungs(rungs, special.softmax(heights, axis=0))
        offset = np.log(rows.n) / 2
        return {
            "Poisson": (next_count(plain.dispersion, plain.events, plain.size, one), plain.log_mass + offset),
            "NegativeBinomial": (next_count(*wider, one), special.logsumexp(heights, axis=0) + offset),
        }

    @cached_property
    def weights(self) -> dict[str, Array]:
        """By likelihood. Each parameter past the first costs half the log of the number of rows."""
        n, zeros, body = self.rows.n, self.zeros, self.body
        shared = special.xlogy(zeros, zeros / n) + special.xlogy(n - zeros, 1 - zeros / n)
        shared = shared - np.log(n) / 2 * (1 + (zeros > 0))
        scores = {}
        for name, fitted in self._scaled.items():
            # Scant values cannot choose a scale, so they get the usual one. Scant counts need none.
            is_usual = np.where(self.is_signed, name == "Normal", name == "LogNormal" and not self.is_whole)
            score = np.where(body.is_scant & ~is_usual, -np.inf, fitted.log_likelihood + shared)
            prior, rows = floats(fitted.scale.prior), fitted.scale.rows
            if self.is_wary and name == "HeavyTailed":
                prior, rows = np.where(self.is_signed, WARY_PRIORS[1], WARY_PRIORS[0]), WARY_ROWS
            scores[name] = score * TEMPER + np.log(prior) - np.maximum((rows / n) ** 2 - 0.25, 0)
        scores |= {name: score * TEMPER for name, (_, score) in self._counting.items()}
        table = np.stack(list(scores.values()))
        if self.only:
            is_chosen = np.array([name == self.only for name in scores])[:, None]
            table = np.where(np.isfinite(scores[self.only]) & ~is_chosen, -np.inf, table)
        return dict(zip(scores, special.softmax(table, axis=0), strict=True))

    @cached_property
    def _floors(self) -> dict[str, Array]:
        """For each scale, the score under which it would give impossible values. Its law is cut off there."""
        every, floor = np.arange(len(self.rows.n)), floats(self.is_whole / 2) + 0 * self.rows.n
        return {
            name: np.where(self.is_signed, -np.inf, each.score(floor, every)) for name, each in self._scaled.items()
        }

    @cached_property
    def _of_zero(self) -> Array:
        """The chance that the next value is exactly 0."""
        return np.where(self.zeros > 0, self.zeros + 0.5, 0) / (self.rows.n + 1)

    def _scores(self, x: Array, which: Index) -> Iterator[tuple[Array, Array, Array]]:
        """For each scale: the scores of x, its weight over the mass that it keeps, and the mass under its floor."""
        # What a family puts below 0 was fitted as non-detects, so it is not cut off and spread over all.
        is_cut = self.body.limits.n == 0
        for name, fitted in self._scaled.items():
            weight, floor = self.weights[name], self._floors[name]
            if np.any(has_weight := weight > 0):
                score = np.maximum(fitted.score(x, which), floor[which])
                score = score if has_weight.all() else np.where(has_weight[which], score, 0)
                share = np.where(has_weight, weight / np.where(is_cut, special.ndtr(-floor), 1), 0)
                yield score, share[which], np.where(has_weight, special.ndtr(floor), 0)[which]

    def _count_tails(self, x: Array, which: Index, *, upper: bool) -> Iterator[Array]:
        """The weighted tail of each family of counts, which are spread ±½."""
        for name, (law, _) in self._counting.items():
            odds, size, k = law.odds[which], law.size[which], np.clip(x + 0.5, 1e-300, 1e15)
            tail = special.betainc(k, size, odds / (1 + odds)) if upper else special.betainc(size, k, 1 / (1 + odds))
            yield self.weights[name][which] * tail

    def cdf(self, x: Array, which: Index) -> Array:
        """The chance that the next value is at most x, whose last axis runs over the groups `which`."""
        limits, inside, hidden = self.body.limits, floats(0), floats(0)
        for score, share, lost in self._scores(x, which):
            inside, hidden = inside + share * (special.ndtr(score) - lost), hidden + share * lost
        inside = inside + hidden * np.minimum(x / limits.smallest(limits.high)[which], 1)  # under the least limit
        at_zero = self._of_zero * sum(self.weights[name] for name in self._scaled)
        return floats(
            at_zero[which] + (1 - self._of_zero[which]) * inside + sum(self._count_tails(x, which, upper=False))
        )

    def log_sf(self, x: Array, which: Index) -> Array:
        """The log chance that it is above x."""
        nonzero = 1 - self._of_zero[which]
        terms = [np.log(share * nonzero) + special.log_ndtr(-score) for score, share, _ in self._scores(x, which)]
        terms += map(np.log, self._count_tails(x, which, upper=True))
        top = reduce(np.maximum, terms, floats(-1e300))  # several times quicker than logaddexp or logsumexp
        return floats(top + np.log(sum(np.exp(term - top) for term in terms)))
