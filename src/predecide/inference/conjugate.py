"""Posteriors in closed form, which can also say what they expect of further data (Geisser 4.1 and 4.5)."""

from typing import Any

import numpy as np

from predecide.core import checks
from predecide.core.arrays import Array, Pair, leading
from predecide.distributions.law import Law
from predecide.inference.population import Population
from predecide.numerics.roots import first_whole

TIE_SLACK = 1e-7  # totals whose probabilities differ by less than this share count as equally probable


class ConjugatePopulation(Population):
    """Each method takes the summary of further data. As they stand, they are for counts."""

    def log_predictive(self, summary: Any) -> Array:
        """The density of the values, or for counts the probability of their total."""
        law, total = self.expected_total(summary)
        return np.where(summary.n == 0, 0, law.logpdf(total))

    def expected_total(self, summary: Any) -> tuple[Law, Array]:
        """The law of the total of this much data, and the total that was seen."""
        return self.total(summary.exposure), summary.events

    def total_tails(self, summary: Any) -> Pair:
        """The chances of a total at least, and at most, the one seen."""
        law, total = self.expected_total(summary)
        return law.tails_before(total)[1], law.cdf(total)

    def box_checks(self, summary: Any) -> list[Array]:
        """The chance of data no more probable than these; then, if there is one, that of so wide a spread."""
        return [np.where(summary.n == 0, 1, _no_more_probable(*self.expected_total(summary)))]


def _no_more_probable(law: Law, total: Array) -> Array:
    """The mass of the counts that are no more probable than `total`, under a law with one hump or one dip."""
    bar = law.logpdf(total) + TIE_SLACK
    start = np.zeros(bar.shape)
    last = start + np.minimum(law.support()[1], checks.LARGEST_WHOLE)

    def rises(k: Array) -> Any:
        here, after = law.logpdf(np.stack([k, k + 1]))
        return after > here

    dips = ~rises(start) & (last < checks.LARGEST_WHOLE) & rises(last - 1)

    def within(k: Array) -> Any:
        """Whether k lies in the run about the turn: of more probable counts for a hump, and of the rest for a dip."""
        return (law.logpdf(k) > bar) != dips

    turn = first_whole(lambda k: rises(k) == dips, law.mean() + start, 0, last)
    # The run starts or ends at the total, and its other end lies about as far on the other side.
    guesses = np.sort([total + start, np.minimum(2 * turn - total, last)], axis=0)
    is_start = leading([1, 0], bar.shape) == 1
    limits = np.stack([start, turn]), np.stack([turn, last + 1])
    first, beyond = first_whole(lambda k: within(k) == is_start, guesses, *limits)
    inside, outside = law.inside(first - 1, beyond)
    return np.where(dips, inside, np.where(within(turn), outside, 1))
