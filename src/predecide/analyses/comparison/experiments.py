"""A/B and A/B/n tests, one or thousands at once."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import special

from predecide.analyses.arguments import refuse_unused
from predecide.analyses.comparison import experiment_report
from predecide.analyses.comparison.by_ranks import with_long_run
from predecide.analyses.comparison.contenders import Contenders, of_fit, of_units
from predecide.analyses.comparison.experiment_report import BETTER, CONTROL, DROP, GO_ON, SHIP, UNCLEAR, WORSE
from predecide.analyses.comparison.layout import Layout
from predecide.analyses.comparison.lifts import lift_quantiles
from predecide.analyses.comparison.metrics import Metric
from predecide.analyses.comparison.shortfalls import chances_and_losses, share_saved_by_doubling, taken
from predecide.core import checks
from predecide.core.arrays import Array, Index, Mask, floats, ignore_float_errors, leading
from predecide.core.choices import Better
from predecide.core.errors import InputError
from predecide.decisions.stakes import IMPASSE, SKIPPED
from predecide.models.fit import Fit
from predecide.models.pooled.area_level import shrunk_to_zero
from predecide.present.charts import Chart
from predecide.present.export import NOT_EXPORTED, as_columns
from predecide.present.report import Report
from predecide.present.result import Result

FEWEST_TO_SHRINK = 5
PER_ARM = (
    *("probability_best", "probability_beats_control", "expected_loss"),
    *("lift", "lift_low", "lift_high", "shrunk_lift", "shrunk_low", "shrunk_high"),
    *("estimate", "verdict", "loss_if_shipped", "loss_if_dropped", "value_of_more_data"),
)


@dataclass(frozen=True, eq=False, repr=False)
class Experiments(Result):
    """The verdict on each test. Arrays have an entry for each of `groups`, or where noted for each of `tests`.

    With metrics, the metric's name comes last in the key of a test, and just before the arm in that of a group.

    Attributes:
        probability_best: Each arm's chance of having the best long-run rate or mean in its test.
        expected_loss: What choosing the arm is expected to give up against the best one, in the metric's units.
        best: For each test, the arm with the least expected loss, or "skipped".
        split_p_value: For each test, Pearson's test of the arms' sizes against the planned split, if there is one.
    """

    control: Any
    better: Better | None
    level: float
    shrink: bool
    probability_best: Array
    expected_loss: Array
    best: list[Any]
    split_p_value: Array | None
    layout: Layout = field(metadata=NOT_EXPORTED)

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
    def estimate(self) -> Array:
        """Each arm's long-run rate or mean: the posterior median, or for a metric the adjusted mean."""
        arms = self.layout.contenders
        return np.where(self.layout.usable, arms.law.ppf(0.5) if arms.estimates is None else arms.estimates, np.nan)

    @cached_property
    @ignore_float_errors
    def _against_control(self) -> Array:
        """Each arm's chance of beating its control, the expected loss of taking it, and that of the control."""
        chances, losses = _contested(self.layout, np.stack(self.layout.rivals, axis=1))
        return self._by_arm(np.vstack([chances[:, 0], losses.T]))

    @property
    def probability_beats_control(self) -> Array:
        """Each arm's chance of being better than its control."""
        return floats(self._against_control[0])

    @property
    def loss_if_shipped(self) -> Array:
        """What putting the arm in the place of its control is expected to give up, in the metric's units."""
        return floats(self._against_control[1])

    @property
    def loss_if_dropped(self) -> Array:
        """What keeping the control in place of the arm is expected to give up."""
        return floats(self._against_control[2])

    @property
    @ignore_float_errors
    def value_of_more_data(self) -> Array:
        """How much as much data again is expected to take off the lesser of those two, by a normal approximation."""
        least = np.minimum(self.loss_if_shipped, self.loss_if_dropped)
        return floats(least * share_saved_by_doubling(self.probability_beats_control))

    @cached_property
    def verdict(self) -> NDArray[np.str_]:
        """For each arm: "ship" or "drop" if its lift's interval leaves out 0, else "go on"; or "control", "skipped".

        With metrics it rests on the first. An arm that is clearly worse in another is dropped, or if it is clearly
        better in the first gets "impasse".
        """
        layout, arm_of = self.layout, self.layout.contenders.arm_of
        gains, harms = (self._effects == BETTER)[arm_of], (np.bincount(arm_of, self._effects == WORSE) > 0)[arm_of]
        cases = [~layout.usable[arm_of], layout.is_control, gains & harms, gains, harms]
        return np.select(cases, [SKIPPED, CONTROL, IMPASSE, SHIP, DROP], GO_ON)

    @property
    def _judged_lifts(self) -> Array:
        return np.asarray(self._shrunk if self.shrink else self._lifts)

    @cached_property
    def _effects(self) -> NDArray[np.str_]:
        _, low, high = self._judged_lifts
        rises = np.where(self.layout.contenders.lower_is_better, [high < 0, low > 0], [low > 0, high < 0])
        return np.select(list(rises), [BETTER, WORSE], UNCLEAR)

    def _lift_quantiles(self, ps: Array) -> Array:
        arm, control = (taken(self.layout.contenders.law, places) for places in self.layout.rivals)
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
        places, found = self.layout.rivals[0], np.full((3, len(low)), np.nan)
        for metric in np.unique(metric_of := self.layout.contenders.metric_of[places]):
            own = metric_of == metric
            law = shrunk_to_zero(self.lift[places][own], (high - low)[own] / 2)
            found[:, own] = law.ppf(leading(self._median_and_ends, law.shape))
        return self._by_arm(found)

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
        figures = {name: getattr(self, name) for name in PER_ARM} | {"is_best": self._is_best}
        if self.split_p_value is not None:
            figures["split_p_value"] = self.split_p_value[self.layout.test_of]
        return as_columns(figures, self.layout.groups)

    @property
    def _is_best(self) -> Mask:
        return np.isin(np.arange(len(self.expected_loss)), _least(self.layout, self.expected_loss)) & self.layout.usable

    def report(self) -> Report:
        return experiment_report.report(self)

    def chart(self) -> Chart:
        return experiment_report.chart(self)


@ignore_float_errors
def experiments(
    data: Any = None,
    *,
    control: Any,
    better: Better | None = None,
    arm: str | None = None,
    metrics: Mapping[str, Metric] | None = None,
    by: str | Sequence[str] | None = None,
    level: float = 0.95,
    split: Mapping[Any, float] | None = None,
    shrink: bool = False,
    fit: Fit | None = None,
) -> Experiments:
    """Judge the arms of one test or of many: ship, drop or go on, with each arm's lift and expected loss.

    From a fit, the figures are integrals over the arms' posteriors. From a row for each unit, they rest on the delta
    method, widened for sparse and skewed values; the data are asked only for sums, in one query.

    Args:
        data: A row for each unit, in a file, a dict or any data frame. Or a fit of any family with `by=[test, arm]`,
            in which the arm comes last, and alone means one test.
        control: The label of the control arm.
        better: With a fit: "higher" or "lower".
        arm: With rows: the column that says which arm a unit is in.
        metrics: With rows: a `Metric` for each name. The verdict rests on the first, and the others guard it.
        by: With rows: the column or columns that tell the tests apart.
        level: The probability of the lifts' intervals.
        split: The share of traffic that was planned for each arm. By default they are equal.
        shrink: Whether also to shrink the lifts across tests, which corrects for the luck of apparent winners.
        fit: The fit, if it is given by name.

    Returns:
        An `Experiments`, whose `to_frame()` has a row for each test, metric and arm.

    Raises:
        InputError: If no test has both its control and another usable arm, or a prior has ranges.

    Examples:
        >>> table = {"arm": ["old", "new"], "sales": [120, 140], "visits": [1000, 1000]}
        >>> fit = pre.Binomial().fit("sales", trials="visits", data=table, by="arm")
        >>> result = pre.experiments(fit, control="old", better="higher")
        >>> result.best, result.probability_best.round(3)
        (['new'], array([0.908, 0.092]))
    """
    if (data is None) == (fit is None):
        raise InputError("experiments takes one fit, or one table with a row for each unit.")
    source = fit if data is None else data
    if split is not None:
        checks.instance("split", split, Mapping, 'a dict of shares, such as {"A": 0.9, "B": 0.1}')  # type: ignore[type-abstract]
    if not isinstance(control, Hashable):
        raise InputError(f"control must be the label of one arm, but it is {control!r}.")
    checks.one_of("shrink", shrink, (True, False))
    if isinstance(source, Fit):
        refuse_unused({"arm": arm, "metrics": metrics, "by": by}, "with a fit, whose groups are the arms")
        source = getattr(source, "_all_can_fail", source)  # endless lives have no lift
        return judged(of_fit(with_long_run(source), better), control, better, level, split, shrink)
    if metrics is None:
        raise InputError("experiments takes a fit, such as pre.Binomial().fit(...); or rows with arm= and metrics=.")
    refuse_unused({"better": better}, "with metrics, each of which has its own")
    return judged(of_units(source, arm, metrics, by), control, None, level, split, shrink)


@ignore_float_errors
def judged(
    contenders: Contenders,
    control: Any,
    better: Better | None,
    level: float = 0.95,
    split: Mapping[Any, float] | None = None,
    shrink: bool = False,
) -> Experiments:
    layout = Layout(contenders, control, split)
    if (
        shrink
        and (tests := int(layout.per_test(layout.usable & (contenders.metric_of == 0)).astype(bool).sum()))
        < FEWEST_TO_SHRINK
    ):
        raise InputError(
            f"shrink learns from the tests how large real lifts are, which takes {FEWEST_TO_SHRINK} or more; "
            f"there are {tests}."
        )
    chance, loss = np.full((2, len(layout.groups)), np.nan)
    for places in layout.batches():
        chance[places], loss[places] = _contested(layout, places)
    winners = zip(_least(layout, loss).tolist(), layout.answered.tolist(), strict=True)
    return Experiments(
        control=control,
        better=better,
        level=checks.probability.one("level", level),
        shrink=shrink,
        probability_best=chance,
        expected_loss=loss,
        best=[layout.arms[place] if answered else SKIPPED for place, answered in winners],
        split_p_value=layout.split_p_value,
        layout=layout,
        basis=layout,
    )


def _contested(layout: Layout, places: Index) -> Array:
    """The chance of being best and the expected loss of the arms in each row, one of which is a control."""
    found = chances_and_losses(layout.judged, places, layout.contenders.lower_is_better)
    if layout.on_logs:
        found[1] *= taken(layout.contenders.law, places[layout.is_control[places]]).ppf(0.5)[:, None]
    return found


def _least(layout: Layout, loss: Array) -> Index:
    """The place of each test's arm of least loss. The control wins a tie, and then the first arm."""
    order = np.lexsort((~layout.is_control, loss, layout.test_of))
    return order[np.searchsorted(layout.test_of, np.arange(len(layout.tests)))]
