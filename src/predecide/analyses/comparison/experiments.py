"""A/B and A/B/n tests, one or thousands at once."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from scipy import special

from predecide.analyses.arguments import checked_fit, fit_in_words
from predecide.analyses.comparison.contrasts import Contrast
from predecide.analyses.comparison.layout import Layout
from predecide.analyses.comparison.lifts import lift_quantiles, shrunk
from predecide.core import checks
from predecide.core.arrays import Array, Index, floats, ignore_float_errors, leading, map_arrays
from predecide.core.errors import InputError
from predecide.decisions.stakes import SKIPPED
from predecide.distributions.contrasts.lineup import Lineup
from predecide.distributions.contrasts.ranking import chance_and_shortfall, chance_largest
from predecide.distributions.law import Law
from predecide.models.fit import Fit
from predecide.present import words
from predecide.present.charts import Chart, Mark, Ranked
from predecide.present.export import NOT_EXPORTED, as_columns
from predecide.present.report import Cells, Report, Table
from predecide.present.result import Result

METRICS = {"Binomial": "rate", "Poisson": "rate", "Normal": "mean"}
FEWEST_TO_SHRINK = 5
PER_ARM = (
    *("probability_best", "probability_beats_control", "expected_loss"),
    *("lift", "lift_low", "lift_high", "shrunk_lift", "shrunk_low", "shrunk_high"),
)


@dataclass(frozen=True, eq=False, repr=False)
class Experiments(Result):
    """The verdict on each test. Arrays have an entry for each of `groups`, or where noted for each of `tests`.

    Attributes:
        probability_best: Each arm's chance of having the best long-run rate or mean in its test.
        expected_loss: What choosing the arm is expected to give up against the best one, in the metric's units.
        best: For each test, the arm with the least expected loss, or "skipped".
        split_p_value: For each test, Pearson's test of the arms' sizes against the planned split, if there is one.
    """

    control: Any
    better: str
    level: float
    shrink: bool
    probability_best: Array
    expected_loss: Array
    best: list[Any]
    split_p_value: Array | None
    layout: Layout = field(metadata=NOT_EXPORTED)
    law: Law = field(metadata=NOT_EXPORTED)

    @property
    def groups(self) -> list[Any]:
        """The key of every arm of every test."""
        return list(self.layout.groups.keys)

    @property
    def tests(self) -> list[Any]:
        """The sorted keys of the tests. If the fit names only arms, there is one: None."""
        return list(self.layout.tests.keys)

    @property
    def skipped(self) -> Mapping[Any, str]:
        """Why each test or arm that was left out has no answer, by key."""
        return self.layout.skipped

    @property
    def warnings(self) -> Mapping[str, str]:
        """The fit's warnings, with "split" for arms of unplanned sizes and "thin" for an arm with very little data."""
        return self.layout.warnings

    def _by_arm(self, of_rivals: Array) -> Array:
        """Figures of the arms that are not controls, among 0 for each control and nan for each skipped arm."""
        found = np.where(self.layout.usable, 0.0, np.nan) + np.zeros((*of_rivals.shape[:-1], 1))
        found[..., self.layout.rivals[0]] = of_rivals
        return floats(found)

    @cached_property
    @ignore_float_errors
    def probability_beats_control(self) -> Array:
        """Each arm's chance of being better than its control."""
        pairs = _taken(self.law, np.stack(self.layout.rivals, axis=1))
        return self._by_arm(chance_largest(Lineup((pairs,), mirrored=self.better == "lower"))[0])

    def _lift_quantiles(self, ps: Array) -> Array:
        arm, control = (_taken(self.law, places) for places in self.layout.rivals)
        return lift_quantiles(arm, control, ps)

    @property
    def _median_and_ends(self) -> Array:
        return floats([0.5, (1 - self.level) / 2, (1 + self.level) / 2])

    @cached_property
    @ignore_float_errors
    def _lifts(self) -> Array:
        return self._by_arm(self._lift_quantiles(self._median_and_ends))

    @cached_property
    @ignore_float_errors
    def _shrunk(self) -> Array | list[None]:
        if not self.shrink:
            return [None] * 3
        low, high = self._lift_quantiles(special.ndtr(floats([-1, 1])))
        law = shrunk(self.lift[self.layout.rivals[0]], (high - low) / 2)
        return self._by_arm(law.ppf(leading(self._median_and_ends, law.shape)))

    @property
    def lift(self) -> Array:
        """The median of each arm's rise over its control, as a share of the control's size."""
        return floats(self._lifts[0])

    @property
    def lift_low(self) -> Array:
        """The low end of the lift's central interval."""
        return floats(self._lifts[1])

    @property
    def lift_high(self) -> Array:
        """Its high end."""
        return floats(self._lifts[2])

    @property
    def shrunk_lift(self) -> Array | None:
        """With `shrink`, the lift drawn towards 0 by as much as the tests together suggest."""
        return self._shrunk[0]

    @property
    def shrunk_low(self) -> Array | None:
        """The low end of the shrunk lift's central interval."""
        return self._shrunk[1]

    @property
    def shrunk_high(self) -> Array | None:
        """Its high end."""
        return self._shrunk[2]

    def figures(self) -> dict[str, Any]:
        return {"tests": self.tests} | super().figures() | {name: getattr(self, name) for name in PER_ARM}

    def columns(self) -> dict[str, Any]:
        figures = {name: getattr(self, name) for name in PER_ARM} | {"is_best": self._is_best()}
        if self.split_p_value is not None:
            figures["split_p_value"] = self.split_p_value[self.layout.test_of]
        return as_columns(figures, self.layout.groups)

    def _is_best(self) -> Any:
        return np.isin(np.arange(len(self.expected_loss)), _least(self.layout, self.expected_loss)) & self.layout.usable

    def report(self) -> Report:
        name, interval = self.layout.fit.model_name, f"{words.stated_percent(self.level)} interval"
        per, unit = (
            (1000, " per 1,000 trials") if name == "Binomial" else (1, " per unit of exposure" * (name == "Poisson"))
        )
        columns = {
            "chance best": Cells(self.probability_best, words.percent),
            "beats control": Cells(self._of_rivals(self.probability_beats_control), words.percent),
            "lift": Cells(self._of_rivals(self.lift), _signed),
            interval: Cells(self._of_rivals(self.lift_low), _between, [self.lift_high]),
        }
        if self.shrunk_lift is not None:
            columns["shrunk lift"] = Cells(self._of_rivals(self.shrunk_lift), _signed)
        columns["expected loss"] = Cells(self.expected_loss * per, _loss, [per * self.law.rough_location_scale()[1]])
        metric = {"Binomial": "successes", "Poisson": "events"}.get(name, "the units of the mean")
        notes = [
            f'Lift is the change in the {METRICS[name]} from the control, "{words.label(self.control)}". Expected loss '
            f"is how much worse than the best arm a choice is expected to be, in {metric}{unit}.",
            "Looking every day and stopping at the first lead raises the share of false winners.",
        ]
        direction = f"A {self.better} long-run {METRICS[name]} is better."
        return Report([self._verdict(), direction], [Table(columns, self.layout.groups)], notes, basis=self.basis)

    def _of_rivals(self, figures: Array) -> Array:
        return np.where(self.layout.is_control, np.nan, figures)

    def _verdict(self) -> str:
        is_best = self._is_best()
        if len(self.best) == 1:
            chance = words.percent(float(self.probability_best[is_best][0]))
            arm = words.label(self.best[0])
            return f'Choose "{arm}": it has the least expected loss, and is best with a chance of {chance}.'
        ahead = is_best & ~self.layout.is_control
        clear = int(np.sum(ahead & (self.probability_beats_control >= self.level)))
        return (
            f"In {int(ahead.sum()):,} of {words.counted(is_best.sum(), 'test')} another arm has a lower expected loss "
            f"than the control; in {clear:,} of those it beats the control with a chance of "
            f"{words.stated_percent(self.level)} or more."
        )

    def chart(self) -> Chart:
        places = self.layout.rivals[0]
        lifts = np.asarray(self._shrunk if self.shrink else self._lifts)[:, places]
        gains = lifts if self.better == "higher" else -lifts[[0, 2, 1]]
        kinds = np.select([gains[1] > 0, gains[2] < 0], ["better", "worse"], "unclear").tolist()
        what = f"{'shrunk ' * self.shrink}lift"
        return Ranked(
            f"Each arm's {what} and its {words.stated_percent(self.level)} interval ({self.better} is better)",
            f"change in the {METRICS[self.layout.fit.model_name]} from the control",
            [self.layout.groups.keys[place] for place in places],
            value=lifts[0],
            low=lifts[1],
            high=lifts[2],
            marks=[Mark("no change", x=0.0)],
            kinds=kinds,
            x_scale="percent",
        )


def _signed(share: float) -> str:
    return "-" if np.isnan(share) else f"{'+' * bool(share > 0)}{words.number(round(100 * share, 4))}%"


def _between(low: float, high: float) -> str:
    return "-" if np.isnan(low) else f"{_signed(low)} to {_signed(high)}"


def _loss(loss: float, width: float) -> str:
    """A loss that is tiny beside the arm's own spread is known only to be tiny."""
    return "about 0" if loss < 1e-7 * width else words.number(loss)


@ignore_float_errors
def experiments(
    fit: Fit,
    *,
    control: Any,
    better: str,
    level: float = 0.95,
    split: Mapping[Any, float] | None = None,
    shrink: bool = False,
) -> Experiments:
    """Judge the arms of one test or of many: the chance of being best, the lift over the control, the expected loss.

    Args:
        fit: A Binomial, Poisson or Normal fit with `by=[test, arm]`. The arm comes last; alone it means one test.
        control: The label of the control arm.
        better: "higher" or "lower".
        level: The probability of the lifts' intervals.
        split: The share of traffic that was planned for each arm. By default they are equal.
        shrink: Whether also to shrink the lifts across tests, which corrects for the luck of apparent winners.

    Examples:
        >>> table = {"arm": ["old", "new"], "sales": [120, 140], "visits": [1000, 1000]}
        >>> fit = pre.Binomial().fit("sales", trials="visits", data=table, by="arm")
        >>> result = pre.experiments(fit, control="old", better="higher")
        >>> result.best, result.probability_best.round(3)
        (['new'], array([0.908, 0.092]))
    """
    checks.one_of("better", better, ("higher", "lower"))
    level, law = checks.probability.one("level", level), _long_run(checked_fit(fit))
    if split is not None:
        checks.instance("split", split, Mapping, 'a dict of shares, such as {"A": 0.9, "B": 0.1}')  # type: ignore[type-abstract]
    if not isinstance(control, Hashable):
        raise InputError(f"control must be the label of one arm, but it is {control!r}.")
    assert fit.grouping is not None
    fit.sample.require_one_unit()
    layout = Layout(fit, fit.grouping, control, np.isfinite(law.mean()), split)
    if checks.one_of("shrink", shrink, (True, False)) and layout.answered.sum() < FEWEST_TO_SHRINK:
        raise InputError(
            f"shrink learns from the tests how large real lifts are, which takes {FEWEST_TO_SHRINK} or more; "
            f"there are {layout.answered.sum()}."
        )
    chance, loss = np.full((2, *fit.shape), np.nan)
    for places in layout.batches():
        chance[places.T], loss[places.T] = chance_and_shortfall(
            Lineup((_taken(law, places),), mirrored=better == "lower")
        )
    winners = zip(_least(layout, loss).tolist(), layout.answered.tolist(), strict=True)
    return Experiments(
        control=control,
        better=better,
        level=level,
        shrink=shrink,
        probability_best=chance,
        expected_loss=loss,
        best=[layout.arms[place] if answered else SKIPPED for place, answered in winners],
        split_p_value=layout.split_p_value,
        layout=layout,
        law=law,
        basis=layout,
    )


def _long_run(fit: Fit) -> Law:
    """The law of every arm's long-run rate or mean."""
    if fit.model_name not in METRICS or isinstance(fit, Contrast):
        raise InputError(f"experiments takes a Binomial, Poisson or Normal fit. For {fit_in_words(fit)}, use compare.")
    if fit.grouping is None:
        raise InputError("experiments needs a fit with groups: by=[test, arm], or by=arm for one test.")
    law = fit.posterior(METRICS[fit.model_name]).laws.single("experiments")
    if law.discrete:
        raise InputError("The prior is certain, so the arms cannot differ. Give it a finite n.")
    return law


def _taken(law: Law, places: Index) -> Law:
    return map_arrays(law, lambda array: np.broadcast_to(array, law.shape)[places])


def _least(layout: Layout, loss: Array) -> Index:
    """The place of each test's arm of least loss. The control wins a tie, and then the first arm."""
    order = np.lexsort((~layout.is_control, loss, layout.test_of))
    return order[np.searchsorted(layout.test_of, np.arange(len(layout.tests)))]
