"""Exponential times without some of them, in closed form (Geisser 4.6 and 6.3)."""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.polynomial import laguerre
from scipy import special

from predecide.core.arrays import Array, Index, Mask, floats
from predecide.data.summaries.summary import Events
from predecide.distributions.families.continuous import Gamma
from predecide.inference.evidence import before_data, is_proper
from predecide.inference.leave_out.cases import Picks
from predecide.inference.leave_out.conjugate import EventsInfluence, EventsLeftOut
from predecide.inference.leave_out.discordancy import Discordancy, any_of_n
from predecide.inference.leave_out.influence import CaseInfluence

GENTLE = 0.2  # the share of the time on test up to which a fixed rule is exact


class TimesLeftOut(EventsLeftOut):
    @cached_property
    def each(self) -> Events:
        return Events(floats(np.equal(*self.ends)), self.values, np.ones(len(self.cases)))

    def plugin(self, index: Index, summary: Events) -> Array:
        rate, row = summary.events / summary.exposure, self.each.take(index)
        return floats(special.xlogy(row.events, rate) - rate * row.exposure)

    def discordancy(self) -> Discordancy:
        return Discordancy("value", self.values, _log_outlasting(self.known, self.values), self.values)

    def log_p_of_rival(self, found: Discordancy, oddest: Index, second: Index) -> Array:
        return _log_outlasting(self.model.population(self.others.take(oddest)), self.values[second])

    def influence(self) -> CaseInfluence:
        return TimesInfluence(self)

    def unconditional_p(self) -> Array | None:
        if not (np.all(is_proper(self.model, self.whole)) and np.array_equal(*self.ends)):
            return None
        longest, rate = self.greatest(self.values), before_data(self.model, self.whole).parameter("rate")
        return floats(np.minimum(rate.expect(lambda rate: any_of_n(self.whole.n, np.exp(-rate * longest))), 1))


def _log_outlasting(known: Any, time: Array) -> Array:
    """The log chance that the next unit lasts this long."""
    return floats(known.log_predictive(Events(floats(0), time, floats(1))))


class TimesInfluence(EventsInfluence):
    def quickly(self, removed: Picks, measure: str) -> Array:
        found, rate = super().quickly(removed, measure), self.full.rate
        if isinstance(rate, Gamma):
            taken = self.rows.summary(removed)
            gentle: Mask = (taken.exposure < GENTLE * rate.rate) & (rate.alpha >= 1 + 2 * taken.events)
            found[gentle] = _between_lomax(rate, taken.take(np.flatnonzero(gentle)), measure)
        return found


def _between_lomax(rate: Gamma, taken: Events, measure: str) -> Array:
    """By Gauss-Laguerre in the cumulative hazard without the sample, in which the log ratio is nearly a line."""
    left, share, total = rate.alpha - taken.events, taken.exposure / rate.rate, floats(0)
    start = np.log1p(-taken.events / rate.alpha) - np.log1p(-share)
    for hazard, weight in zip(*laguerre.laggauss(32), strict=True):
        log_ratio = start + taken.events * hazard / left + (rate.alpha + 1) * np.log1p(share * np.expm1(-hazard / left))
        total = total + weight * (log_ratio if measure == "kl" else -np.expm1(-log_ratio / 2))
    return floats(np.maximum(total, 0) ** (1 if measure == "kl" else 0.5))
