"""The weighted average of the families that suit a column of measurements or of plain counts."""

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

    def log_tail(self, x: Array, which: Index, *, upper: bool) -> Array:
        """The log chance that the next value of these groups is above x, or at most x. Counts are spread ±½."""
        zero = (np.where(self.zeros > 0, self.zeros + 0.5, 0) / (self.rows.n + 1))[which]
        terms, limits = [], self.body.limits
        # What a family puts below 0 was fitted as non-detects, so it is spread under the least limit, not over all.
        is_cut, under_limit = limits.n == 0, np.minimum(x / limits.smallest(limits.high)[which], 1)
        for name, fitted in self._scaled.items():
            floor = self._floors[name]
            score = np.maximum(fitted.score(x, which), floor[which])
            log_kept, lost = (special.log_ndtr(-floor) * is_cut)[which], special.ndtr(floor)[which]
            if upper:
                tail = np.log1p(-zero) + special.log_ndtr(-score) - log_kept
            else:
                inside = (special.ndtr(score) - lost + lost * under_limit) / np.exp(log_kept)
                tail = np.log(zero + (1 - zero) * inside)
            weight = self.weights[name][which]
            terms.append(np.where(weight > 0, np.log(weight) + tail, -np.inf))
        for name, (law, _) in self._counting.items():
            odds, size, k = law.odds[which], law.size[which], np.clip(x + 0.5, 1e-300, 1e15)
            tail = special.betainc(k, size, odds / (1 + odds)) if upper else special.betainc(size, k, 1 / (1 + odds))
            terms.append(np.log(self.weights[name][which] * tail))
        top = reduce(np.maximum, terms, floats(-1e300))  # several times quicker than logaddexp or logsumexp
        return floats(top + np.log(sum(np.exp(term - top) for term in terms)))
