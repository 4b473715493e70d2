"""Signs that a model does not suit its data. Each is set to fire on about one clean sample in two hundred."""

from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import special

from predecide.core.arrays import Array, floats
from predecide.core.errors import first_few
from predecide.core.ranges import ends
from predecide.data.rows import WRITTEN_ABOVE, WRITTEN_BELOW, Rows
from predecide.data.summaries.distinct import censoring_of
from predecide.data.summaries.summary import Events, Moments
from predecide.data.summaries.thinning import all_rows, thinned
from predecide.inference.family import Observed, outer_tails
from predecide.inference.goodness_of_fit import misfit_p
from predecide.models.blocks import is_bulky, part_of
from predecide.models.choosing.order import order_in
from predecide.models.choosing.spread import spread_of
from predecide.numerics.box import figures_over
from predecide.present import words

if TYPE_CHECKING:
    from predecide.models.fit import Fit

SPREAD_TAIL = 0.0005
SKEW_SCORE = 3.3
ORDER_SCORE = 2.7
PRIOR_TAIL = 0.0025
FEWEST = 8  # values whose shape can be judged
MOST_NAMED = 3
MISFIT_TAIL = 0.001
MOST_SCORED = 2_000  # rows


def warnings_of(fit: "Fit") -> dict[str, str]:
    signs = Diagnostics(fit)
    checks = (signs.dispersion, signs.skew, signs.impossible, signs.misfit, signs.order, signs.prior)
    return {check.__name__: text for check in checks if (text := check())}


class Diagnostics:
    """Each check gives a sentence that says what to do, or None. One that lacks its rows is left out."""

    order_score, order_effect = ORDER_SCORE, "the answer is too sure"

    def __init__(self, fit: "Fit") -> None:
        self.fit, self.summary = fit, fit.sample.summary
        self.family = fit.model.family or fit.model
        self.groups = len(fit.grouping) if fit.grouping else 1

    @cached_property
    def rows(self) -> Rows | None:
        """None also for a regression, whose values are not alike."""
        batches = self.fit.sample.batches
        takes = {
            *getattr(self.fit.model, "roles", ()),
            WRITTEN_BELOW,
            WRITTEN_ABOVE,
            "censored",
            "failed",
            "upper",
            "below_limit",
        }
        plain = all("values" in rows.columns and rows.columns.keys() <= takes for rows in batches)
        return all_rows(self.fit.sample) if plain and not self.fit.has_predictors else None

    @cached_property
    def some_rows(self) -> Rows | None:
        return None if self.rows is None else thinned(self.rows)

    def _worst(self, tails: Array, allowed: float) -> tuple[int, str] | None:
        """The group with the smallest tail, and a phrase that names the worst, if any is too small for so many."""
        tails = np.where(self.fit.usable, tails, np.nan).reshape(-1)
        found = np.flatnonzero(tails < allowed / self.groups)
        if not len(found):
            return None
        found = found[np.argsort(tails[found], kind="stable")]
        if not self.fit.grouping:
            return 0, ""
        keys = self.fit.grouping.keys
        names = first_few(found.tolist(), lambda place: words.label(keys[place]), "; ", MOST_NAMED)
        return int(found[0]), f"in {'groups' if len(found) > 1 else 'group'} {names}, "

    def dispersion(self) -> str | None:
        of_trials = "trials" in getattr(self.family, "roles", ())
        if not self.family.wider or self.rows is None or (of_trials and "trials" not in self.rows.columns):
            return None
        spread = spread_of(self.rows, of_trials=of_trials)
        found = words.sentence(spread.in_words(self.fit.model_name))
        if spread.p_above < SPREAD_TAIL:
            return f"{found}, so the answer is too sure: use {self.family.wider}."
        if spread.p_below < SPREAD_TAIL:
            advice = "check that the trials are independent" if of_trials else "if these are measurements, use Normal"
            return f"{found}, so the intervals are too wide: {advice}."
        return None

    def skew(self) -> str | None:
        if not self.family.normal_on or not isinstance(self.summary, Moments):
            return None
        if (rows := self.some_rows) is None:
            return None
        on_logs, into = self.family.normal_on == "log", rows.pooling
        values, weights = np.log(rows["values"]) if on_logs else rows["values"], rows.get("counts", 1)
        summary = Moments(weights, values, floats(0)).pooled(into)
        gaps = (values - into.spread(summary.mean, slice(None))) / into.spread(
            np.sqrt(summary.scatter / summary.n), slice(None)
        )
        cubes, n = weights * gaps * gaps * gaps, summary.n
        skewness = into.totals(lambda block: [cubes[block]])[0] / n
        score = np.where(n >= FEWEST, skewness / np.sqrt(6 * (n - 2) / ((n + 1) * (n + 3))), np.nan)
        if not (worst := self._worst(special.ndtr(-np.abs(score)), special.ndtr(-SKEW_SCORE))):
            return None
        lean, scale = skewness.flat[worst[0]], " on a log scale" if on_logs else ""
        return words.sentence(
            f"{worst[1]}the values{scale} are skewed to the {'right' if lean > 0 else 'left'} "
            f"(skewness {lean:.2g}), so chances in the tails are off: look for outliers, or use Auto."
        )

    def impossible(self) -> str | None:
        summary = self.summary
        if self.family.normal_on != "identity" or not isinstance(summary, Moments) or (rows := self.rows) is None:
            return None
        found = (summary.n >= FEWEST) & (summary.mean < 2 * np.sqrt(summary.scatter / (summary.n - 1)))
        if found.sum() > self.groups / 2:
            negative = rows.get("counts", 1) * (rows["values"] < 0)
            found = found & (rows.pooling.totals(lambda block: [negative[block]])[0] == 0)
        if found.sum() <= self.groups / 2:
            return None
        return "No value is negative, yet this model predicts some: if values cannot be negative, use Auto."

    def misfit(self) -> str | None:
        """For the families, and the censored rows, that have no test of their own."""
        has_own = self.family.wider or (self.family.normal_on and isinstance(self.summary, Moments))
        if has_own or self.fit.model.family is None or self.fit.model.variants().axes:
            return None
        return self.about_shape(f"{self.fit.model_name}, so its chances are off: use Auto.")

    def about_shape(self, ending: str) -> str | None:
        if self.rows is None:
            return None
        rows = thinned(self.rows, MOST_SCORED)
        fit, codes, own = self.fit, rows.group_of, rows
        if is_bulky(fit):  # the groups that are not scored need no posterior
            some, places = np.unique(codes, return_inverse=True)
            if not np.any(np.asarray(fit.usable)[some]):
                return None
            fit, own = part_of(fit, some), replace(rows, codes=places)
        tails = outer_tails(fit._row_laws(own), Observed.of_rows(rows))
        p_values = misfit_p(tails, np.broadcast_to(rows.get("counts", 1), rows.size), codes, self.groups)
        if not (worst := self._worst(p_values.reshape(self.fit.shape), MISFIT_TAIL)):
            return None
        return words.sentence(f"{worst[1]}the values do not have the shape of {ending}")

    def order(self) -> str | None:
        return self.about_order(*order_in(self.rows, self.groups))

    def about_order(self, correlation: Array, score: Array) -> str | None:
        if not (worst := self._worst(special.ndtr(-score), special.ndtr(-self.order_score))):
            return None
        return words.sentence(
            f"{worst[1]}each row resembles the one before it (rank correlation {correlation[worst[0]]:.2f}), so "
            f"{self.order_effect}. To follow a trend or a season, give Auto the dates as time= (--time); if the rows "
            "came in batches, give batch= (--batch)."
        )

    def prior(self) -> str | None:
        model: Any = self.fit.model
        parts, weights = model.alternatives, getattr(model, "weights", [1])
        if getattr(parts[0], "prior", None) is None or not isinstance(self.summary, Moments | Events):
            return None
        above, below = (
            sum(weight * tail for weight, tail in zip(weights, tails, strict=True))
            for tails in zip(*map(self._prior_tails, parts), strict=True)
        )
        running = censoring_of(self.summary)["running"] > 0 if not model.is_counted else False
        if not (worst := self._worst(np.where(running, np.nan, np.minimum(above, below)), PRIOR_TAIL)):
            return None
        above, below = (floats(tail).flat[worst[0]] for tail in (above, below))
        return words.sentence(
            f"{worst[1]}the data conflict with the prior, which gave {words.percent(min(above, below))} to a total so "
            f"{'high' if above < below else 'low'}: check both, or use a weaker prior or Prior.mixture."
        )

    def _prior_tails(self, model: Any) -> list[Array]:
        """The chances of a total so high and so low, each under the plausible prior that is kindest to it."""
        from predecide.inference.evidence import total_tails

        tails = figures_over(model.variants(), lambda each: total_tails(each, self.fit._summary), self.fit.usable)
        return [floats(ends(tail)[1]) for tail in tails]
