"""The verdicts of experiments in words and in a picture."""

from typing import TYPE_CHECKING

import numpy as np

from predecide.core.arrays import Array, floats
from predecide.core.errors import listed
from predecide.decisions.stakes import IMPASSE, SKIPPED, cost_cells
from predecide.present import words
from predecide.present.charts import Mark, Ranked
from predecide.present.report import Cells, Report, Table

if TYPE_CHECKING:
    from predecide.analyses.comparison.experiments import Experiments

SHIP, DROP, GO_ON, CONTROL = "ship", "drop", "go on", "control"
BETTER, WORSE, UNCLEAR = "better", "worse", "unclear"
PEEKING = "Looking every day and stopping at the first lead raises the share of false winners."


def report(result: "Experiments") -> Report:
    layout, arms = result.layout, result.layout.contenders
    name, _, unit = arms.units
    rivals = layout.rivals[0][arms.metric_of[layout.rivals[0]] == 0]
    notes = [
        f'Lift is the change in the {name} from the control, "{words.label(result.control)}". Expected loss is how '
        f"much worse than the best arm a choice is expected to be, in {unit}.",
        *[f"The {name} may be huge, so a loss is taken as a share of it, and scaled by the control's."]
        * layout.on_logs,
        *["The verdicts rest on the shrunk lifts."] * result.shrink,
        PEEKING,
    ]
    direction = f"A {result.better} long-run {name} is better."
    if arms.metrics:
        first, *others = arms.metrics
        direction = f"The verdict rests on {first}" + (
            f"; {listed(others)} must not be clearly worse." if others else "."
        )
    if layout.number_of_tests > 1 or not len(rivals):
        return Report([_tally(result), direction], [_table(result)], notes, basis=result.basis)
    rank = np.select([result.verdict[rivals] == each for each in (SHIP, IMPASSE, GO_ON)], [0, 1, 2], 3)
    leader = int(rivals[np.lexsort((result.expected_loss[rivals], rank))[0]])
    answer = [_headline(result, leader, len(rivals)), *_worth(result, leader), direction]
    return Report(answer, [_table(result), _actions(result, leader)], notes, basis=result.basis)


def _headline(result: "Experiments", place: int, rivals: int) -> str:
    layout, verdict = result.layout, result.verdict[place]
    arm, control = (f'"{words.label(label)}"' for label in (layout.arms[place], result.control))
    metrics = list(layout.contenders.metrics or ())
    own = np.flatnonzero((layout.contenders.arm_of == place) & (result._effects == WORSE))
    harmed = f" in {listed(metrics[at] for at in layout.contenders.metric_of[own])}" if metrics else ""
    first = f" in {metrics[0]}" if metrics else ""
    beats = f"beats {control}{first} with a chance of {words.percent(float(result.probability_beats_control[place]))}"
    if verdict == SHIP:
        return f"Ship {arm}: it {beats}."
    if verdict == DROP:
        dropped, subject = (arm, "it") if rivals == 1 else ("the other arms", f"even {arm}")
        return f"Drop {dropped} and keep {control}: {subject} is clearly worse{harmed}."
    if verdict == IMPASSE:
        return f"Impasse: {arm} is clearly better{first} but clearly worse{harmed}. Weigh one against the other."
    now = arm if result.loss_if_shipped[place] < result.loss_if_dropped[place] else control
    return f"Go on: it is still unclear. {arm} {beats}. If you must choose now: {now}."


def _worth(result: "Experiments", place: int) -> list[str]:
    """While a test goes on, half its units get the worse arm. That is repaid by better choices for the later ones."""
    if result.verdict[place] != GO_ON:
        return []
    saved, units = float(result.value_of_more_data[place]), result.layout.contenders.units
    meanwhile = abs(result.loss_if_shipped[place] - result.loss_if_dropped[place]) / 2
    times = f"over {words.stated(float(f'{meanwhile / saved:.2g}'))} times" if meanwhile > saved else "at least"
    return [
        f"As much data again is expected to save {words.number(saved * units.factor)} (in {units.words}). That makes "
        f"up for running the worse arm meanwhile if the choice will reach {times} as many as the test has so far."
    ]


def _actions(result: "Experiments", place: int) -> Table:
    arm, arms = words.label(result.layout.arms[place]), result.layout.contenders
    ship, drop = result.loss_if_shipped[place], result.loss_if_dropped[place]
    costs = {
        f'{SHIP} "{arm}"': ship,
        f'{DROP} "{arm}"': drop,
        f"{GO_ON} for as long again, then choose": min(ship, drop) - result.value_of_more_data[place],
    }
    values, heading = floats(list(costs.values())) * arms.units.factor, "expected loss"
    if arms.metrics:
        heading += f" in {next(iter(arms.metrics))}"
    [gap] = cost_cells(values.tolist()).context
    return Table(
        {
            "action": Cells(list(costs)),
            heading: Cells(values, _loss, [_widths(result)[place], np.where(values < values.max(), gap, np.inf)]),
        }
    )


def _tally(result: "Experiments") -> str:
    layout = result.layout
    first = (layout.contenders.metric_of == 0) & ~layout.is_control
    counts = {name: int(np.sum(result.verdict[first] == name)) for name in (SHIP, DROP, GO_ON, IMPASSE, SKIPPED)}
    verdicts = ", ".join(f"{name}: {count:,}" for name, count in counts.items() if count)
    return (
        f"Verdicts on the other arms ({verdicts}). In {int(np.sum(result._is_best & first)):,} of "
        f"{words.counted(layout.number_of_tests, 'test')} another arm has a lower expected loss than the control."
    )


def _widths(result: "Experiments") -> Array:
    arms = result.layout.contenders
    return np.broadcast_to(arms.units.factor * arms.law.rough_location_scale()[1], arms.law.shape)


def _table(result: "Experiments") -> Table:
    layout, units = result.layout, result.layout.contenders.units

    def of_rivals(figures: Array) -> Array:
        return np.where(layout.is_control, np.nan, figures)

    columns = {
        units.name: Cells(result.estimate, context=[_widths(result) / units.factor * 10]),
        "chance best": Cells(result.probability_best, words.percent),
        "beats control": Cells(of_rivals(result.probability_beats_control), words.percent),
        "lift": Cells(of_rivals(result.lift), _signed),
        f"{words.stated_percent(result.level)} interval": Cells(
            of_rivals(result.lift_low), _between, [result.lift_high]
        ),
    }
    if result.shrunk_lift is not None:
        columns["shrunk lift"] = Cells(of_rivals(result.shrunk_lift), _signed)
        _, low, high = result._judged_lifts
        columns["its interval"] = Cells(of_rivals(low), _between, [high])
    columns["expected loss"] = Cells(result.expected_loss * units.factor, _loss, [_widths(result)])
    said = np.where(
        layout.contenders.metric_of == 0, result.verdict, np.where(result._effects == UNCLEAR, "", result._effects)
    )
    columns["verdict"] = Cells(np.where(layout.is_control | (said == ""), "-", said))
    return Table(columns, layout.groups)


def chart(result: "Experiments") -> Ranked:
    layout, places = result.layout, result.layout.rivals[0]
    lift, low, high = result._judged_lifts[:, places]
    way = f" ({result.better} is better)" if result.better else ""
    return Ranked(
        f"Each arm's {'shrunk ' * result.shrink}lift and its {words.stated_percent(result.level)} interval{way}",
        f"change in the {layout.contenders.units.name} from the control",
        [layout.groups.keys[place] for place in places],
        value=lift,
        low=low,
        high=high,
        marks=[Mark("no change", x=0.0)],
        kinds=result._effects[places].tolist(),
        x_scale="percent",
    )


def _signed(share: float) -> str:
    return "-" if np.isnan(share) else f"{'+' * bool(share > 0)}{words.number(round(100 * share, 4))}%"


def _between(low: float, high: float) -> str:
    return "-" if np.isnan(low) else f"{_signed(low)} to {_signed(high)}"


def _loss(loss: float, width: float, gap: float = np.inf) -> str:
    """A loss that is tiny beside the arm's own spread is known only to be tiny."""
    return "about 0" if loss < 1e-7 * width else words.number(loss, gap)
