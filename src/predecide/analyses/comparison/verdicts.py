"""What `experiments` returns, and how it reads."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import special

from predecide.analyses.comparison.layout import Layout
from predecide.analyses.comparison.lifts import lift_quantiles, share_saved_by_doubling
from predecide.core.arrays import Array, Mask, floats, ignore_float_errors, leading
from predecide.core.choices import Better
from predecide.core.errors import listed
from predecide.decisions.stakes import IMPASSE, SKIPPED, cost_cells
from predecide.models.pooled.area_level import shrunk_to_zero
from predecide.present import words
from predecide.present.charts import Mark, Ranked
from predecide.present.export import NOT_EXPORTED, as_columns
from predecide.present.report import Cells, Report, Table
from predecide.present.result import Result

SHIP, DROP, GO_ON, CONTROL = "ship", "drop", "go on", "control"
BETTER, WORSE, UNCLEAR = "better", "worse", "unclear"
PEEKING = "Looking every day and stopping at the first lead raises the share of false winners."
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
        chances, losses = self.layout.contested(np.stack(self.layout.rivals, axis=1))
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
        arm, control = (self.layout.contenders.law.take(places) for places in self.layout.rivals)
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
        return np.isin(np.arange(len(self.expected_loss)), self.layout.least(self.expected_loss)) & self.layout.usable

    def report(self) -> Report:
        layout, arms = self.layout, self.layout.contenders
        name, _, unit = arms.units
        rivals = layout.rivals[0][arms.metric_of[layout.rivals[0]] == 0]
        notes = [
            f'Lift is the change in the {name} from the control, "{words.label(self.control)}". Expected loss is how '
            f"much worse than the best arm a choice is expected to be, in {unit}."
        ]
        if layout.on_logs:
            notes.append(f"The {name} may be huge, so a loss is taken as a share of it, and scaled by the control's.")
        if self.shrink:
            notes.append("The verdicts rest on the shrunk lifts.")
        notes.append(PEEKING)
        direction = f"A {self.better} long-run {name} is better."
        if arms.metrics:
            first, *others = arms.metrics
            direction = f"The verdict rests on {first}" + (
                f"; {listed(others)} must not be clearly worse." if others else "."
            )
        if layout.number_of_tests > 1 or not len(rivals):
            return Report([self._tally(), direction], [self._table()], notes, basis=self.basis)
        rank = np.select([self.verdict[rivals] == each for each in (SHIP, IMPASSE, GO_ON)], [0, 1, 2], 3)
        leader = int(rivals[np.lexsort((self.expected_loss[rivals], rank))[0]])
        answer = [self._headline(leader, len(rivals)), *self._worth(leader), direction]
        return Report(answer, [self._table(), self._actions(leader)], notes, basis=self.basis)

    def _headline(self, place: int, rivals: int) -> str:
        layout, verdict = self.layout, self.verdict[place]
        arm, control = (f'"{words.label(label)}"' for label in (layout.arms[place], self.control))
        metrics = list(layout.contenders.metrics or ())
        own = np.flatnonzero((layout.contenders.arm_of == place) & (self._effects == WORSE))
        harmed = f" in {listed(metrics[at] for at in layout.contenders.metric_of[own])}" if metrics else ""
        first = f" in {metrics[0]}" if metrics else ""
        beats = f"beats {control}{first} with a chance of {words.percent(float(self.probability_beats_control[place]))}"
        if verdict == SHIP:
            return f"Ship {arm}: it {beats}."
        if verdict == DROP:
            dropped, subject = (arm, "it") if rivals == 1 else ("the other arms", f"even {arm}")
            return f"Drop {dropped} and keep {control}: {subject} is clearly worse{harmed}."
        if verdict == IMPASSE:
            return f"Impasse: {arm} is clearly better{first} but clearly worse{harmed}. Weigh one against the other."
        now = arm if self.loss_if_shipped[place] < self.loss_if_dropped[place] else control
        return f"Go on: it is still unclear. {arm} {beats}. If you must choose now: {now}."

    def _worth(self, place: int) -> list[str]:
        """While a test goes on, half its units get the worse arm. Better choices for the later ones repay that."""
        if self.verdict[place] != GO_ON:
            return []
        saved, units = float(self.value_of_more_data[place]), self.layout.contenders.units
        meanwhile = abs(self.loss_if_shipped[place] - self.loss_if_dropped[place]) / 2
        times = f"over {words.stated(float(f'{meanwhile / saved:.2g}'))} times" if meanwhile > saved else "at least"
        return [
            f"As much data again is expected to save {words.number(saved * units.factor)} (in {units.words}). That "
            f"makes up for running the worse arm meanwhile if the choice will reach {times} as many as the test has "
            "so far."
        ]

    def _actions(self, place: int) -> Table:
        arm, arms = words.label(self.layout.arms[place]), self.layout.contenders
        ship, drop = self.loss_if_shipped[place], self.loss_if_dropped[place]
        costs = {
            f'{SHIP} "{arm}"': ship,
            f'{DROP} "{arm}"': drop,
            f"{GO_ON} for as long again, then choose": min(ship, drop) - self.value_of_more_data[place],
        }
        values, heading = floats(list(costs.values())) * arms.units.factor, "expected loss"
        if arms.metrics:
            heading += f" in {next(iter(arms.metrics))}"
        [gap] = cost_cells(values.tolist()).context
        context = [self._widths()[place], np.where(values < values.max(), gap, np.inf)]
        return Table({"action": Cells(list(costs)), heading: Cells(values, _loss, context)})

    def _tally(self) -> str:
        layout = self.layout
        first = (layout.contenders.metric_of == 0) & ~layout.is_control
        counts = {name: int(np.sum(self.verdict[first] == name)) for name in (SHIP, DROP, GO_ON, IMPASSE, SKIPPED)}
        verdicts = ", ".join(f"{name}: {count:,}" for name, count in counts.items() if count)
        return (
            f"Verdicts on the other arms ({verdicts}). In {int(np.sum(self._is_best & first)):,} of "
            f"{words.counted(layout.number_of_tests, 'test')} another arm has a lower expected loss than the control."
        )

    def _widths(self) -> Array:
        arms = self.layout.contenders
        return np.broadcast_to(arms.units.factor * arms.law.rough_location_scale()[1], arms.law.shape)

    def _table(self) -> Table:
        layout, units = self.layout, self.layout.contenders.units

        def of_rivals(figures: Array) -> Array:
            return np.where(layout.is_control, np.nan, figures)

        columns = {
            units.name: Cells(self.estimate, context=[self._widths() / units.factor * 10]),
            "chance best": Cells(self.probability_best, words.percent),
            "beats control": Cells(of_rivals(self.probability_beats_control), words.percent),
            "lift": Cells(of_rivals(self.lift), _signed),
            f"{words.stated_percent(self.level)} interval": Cells(of_rivals(self.lift_low), _between, [self.lift_high]),
        }
        if self.shrunk_lift is not None:
            columns["shrunk lift"] = Cells(of_rivals(self.shrunk_lift), _signed)
            _, low, high = self._judged_lifts
            columns["its interval"] = Cells(of_rivals(low), _between, [high])
        columns["expected loss"] = Cells(self.expected_loss * units.factor, _loss, [self._widths()])
        said = np.where(
            layout.contenders.metric_of == 0, self.verdict, np.where(self._effects == UNCLEAR, "", self._effects)
        )
        columns["verdict"] = Cells(np.where(layout.is_control | (said == ""), "-", said))
        return Table(columns, layout.groups)

    def chart(self) -> Ranked:
        layout, places = self.layout, self.layout.rivals[0]
        lift, low, high = self._judged_lifts[:, places]
        way = f" ({self.better} is better)" if self.better else ""
        figure = "shrunk lift" if self.shrink else "lift"
        return Ranked(
            f"Each arm's {figure} and its {words.stated_percent(self.level)} interval{way}",
            f"change in the {layout.contenders.units.name} from the control",
            [layout.groups.keys[place] for place in places],
            value=lift,
            low=low,
            high=high,
            marks=[Mark("no change", x=0.0)],
            kinds=self._effects[places].tolist(),
            x_scale="percent",
        )


def _signed(share: float) -> str:
    return "-" if np.isnan(share) else f"{'+' if share > 0 else ''}{words.number(round(100 * share, 4))}%"


def _between(low: float, high: float) -> str:
    return "-" if np.isnan(low) else f"{_signed(low)} to {_signed(high)}"


def _loss(loss: float, width: float, gap: float = np.inf) -> str:
    """A loss that is tiny beside the arm's own spread is known only to be tiny."""
    return "about 0" if loss < 1e-7 * width else words.number(loss, gap)
