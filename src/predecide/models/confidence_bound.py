"""The classical one-sided bound on a rate, which standards ask for and which few events make worth knowing."""

from abc import abstractmethod
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from predecide.core import checks
from predecide.core.arrays import Array, Mask, floats, ignore_float_errors, unwrapped
from predecide.core.choices import OneSide
from predecide.core.errors import InputError
from predecide.data.summaries.summary import Events
from predecide.distributions.families.continuous import Beta, Gamma
from predecide.models.fit import Fit
from predecide.present import words

FEW = 10  # with fewer events than this, the bound is printed


class FitWithBound(Fit):
    """The fit of a model with a rate."""

    @abstractmethod
    def _bound(self, summary: Events, level: Array, *, upper: bool) -> Array: ...

    @ignore_float_errors
    def confidence_bound(self, level: ArrayLike = 0.95, *, side: OneSide = "upper") -> Any:
        """The classical "upper" or "lower" bound on the rate. It rests on the data alone and ignores the prior.

        For `Binomial` it is Clopper and Pearson's. For `Poisson` and `Exponential` it is the chi-squared bound of a
        test that ends at a set time. A group that is skipped for having no events still gets one.

        Returns:
            A float, or an array with an entry for each group.

        Examples:
            >>> round(pre.Binomial().from_summary(successes=0, trials=59).confidence_bound(), 4)
            0.0495
        """
        wanted = self._checked("level", level, checks.probability)
        upper = checks.word("side", side, OneSide) == "upper"
        if not isinstance(self.sample.summary, Events):
            raise InputError(
                'Non-detects and inspection intervals have no classical bound. Use fit.posterior("rate").ppf(level).'
            )
        return unwrapped(self._bound(self.sample.summary, wanted, upper=upper))

    def _sides_to_print(self, summary: Events) -> dict[OneSide, Mask]:
        return {"upper": summary.events < FEW}

    @ignore_float_errors
    def facts(self) -> Mapping[str, str]:
        summary = self.sample.summary
        if not isinstance(summary, Events):
            return super().facts()
        sides = {side: few & (summary.exposure > 0) for side, few in self._sides_to_print(summary).items()}
        said = [self._bound_in_words(side, few) for side, few in sides.items() if few.any()]
        bound = f"the classical 95% confidence bound on the rate, from the data alone: {'; '.join(said)}"
        if self.shape:
            bound += " (see confidence_bound)"
        return {**super().facts(), "Bound": bound} if said else super().facts()

    def _bound_in_words(self, side: OneSide, few: Mask) -> str:
        summary = self.sample.summary.take(np.flatnonzero(few)) if self.shape else self.sample.summary
        bounds = self._bound(summary, floats(0.95), upper=side == "upper")
        text = f"at {'most' if side == 'upper' else 'least'} {_spanned(bounds)}"
        groups = f"{words.counted(few.sum(), 'group')} with few {'events' if side == 'upper' else 'non-events'}"
        return f"{text} in {groups}" if self.shape else text


def _spanned(bounds: Array) -> str:
    """Near 1, a bound needs the digits that tell it from 1."""
    return " to ".join(
        dict.fromkeys(
            words.number(end, abs(1 - end) / 10 if 0.9 < end < 1 else np.inf) for end in (bounds.min(), bounds.max())
        )
    )


class RateFit(FitWithBound):
    def _bound(self, summary: Events, level: Array, *, upper: bool) -> Array:
        if upper:
            return Gamma(summary.events + 1, summary.exposure).ppf(level)
        return np.where(summary.events > 0, Gamma(np.maximum(summary.events, 1), summary.exposure).isf(level), 0)


class BinomialFit(FitWithBound):
    def _bound(self, summary: Events, level: Array, *, upper: bool) -> Array:
        hits, misses = summary.events, summary.exposure - summary.events
        if upper:
            return np.where(misses > 0, Beta(hits + 1, np.maximum(misses, 1)).ppf(level), 1)
        return np.where(hits > 0, Beta(np.maximum(hits, 1), misses + 1).isf(level), 0)

    def _sides_to_print(self, summary: Events) -> dict[OneSide, Mask]:
        return {"lower": summary.exposure - summary.events < FEW, "upper": summary.events < FEW}
