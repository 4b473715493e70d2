"""How a stopping rule behaves at a given truth, exactly: the studies still running are carried from look to look."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache

import numpy as np

from predecide.analyses.trials.counts import Counts
from predecide.analyses.trials.families import CountPopulation
from predecide.analyses.trials.gauss import NODES, gauss_rule
from predecide.core.arrays import Array, Pair, Real, floats
from predecide.core.errors import InputError
from predecide.core.progress import tracked
from predecide.distributions.families.continuous import Normal
from predecide.numerics.threads import blocks
from predecide.present import words
from predecide.present.charts import Chart, Line, Mark, Plane
from predecide.present.export import NOT_EXPORTED
from predecide.present.report import Cells, Report, Table
from predecide.present.result import Result

MOST_WORK = 2 * 10**9  # states, over all looks and truths
MOST_STATES = 10**7
BATCH = 2**20
SHORT_STEP = 64  # a longer step is added by Fourier transform
REACH = 8.5  # sds, beyond which a normal density is left out
PANEL = 5.0  # sds of one step, for NODES Gauss nodes


@dataclass(frozen=True, eq=False, repr=False)
class Operating(Result):
    """What a stopping rule does if `truth` is the true value.

    Attributes:
        probability_of_success: The chance of making the claim, at any look.
        probability_early_stop: The chance of stopping before the last look, for either reason.
        expected_n: The size of the study, on average.
        stops: The chance of ending at each look, with looks on the last axis.
    """

    truth: float | Array
    probability_of_success: float | Array
    probability_early_stop: float | Array
    expected_n: float | Array
    stops: Array
    quantity: str = field(metadata=NOT_EXPORTED)
    claimed: float = field(metadata=NOT_EXPORTED)

    def columns(self) -> dict[str, Array]:
        each = {f"stops_{look + 1}": chance for look, chance in enumerate(np.moveaxis(self.stops, -1, 0))}
        flat = {name: values for name, values in self.figures().items() if name != "stops"}
        return {name: np.ravel(values) for name, values in (flat | each).items()}

    def table(self) -> Table:
        return Table(
            {
                f"true {self.quantity}": Cells(self.truth, words.stated),
                "chance of success": Cells(self.probability_of_success, words.percent),
                "chance of an early stop": Cells(self.probability_early_stop, words.percent),
                "average size": Cells(self.expected_n),
            }
        )

    def report(self) -> Report:
        return Report([f"What the rule does at each true {self.quantity}."], [self.table()], basis=self.basis)

    def chart(self) -> Chart:
        chances = {"the claim is made": self.probability_of_success, "it stops early": self.probability_early_stop}
        mark = Mark(f"claimed value: {words.stated(self.claimed)}", x=self.claimed)
        return chances_by_truth("What the rule does", f"true {self.quantity}", self.truth, chances, mark)


def chances_by_truth(title: str, x_label: str, truth: Real, chances: Mapping[str, Real], mark: Mark) -> Plane:
    order = np.argsort(np.ravel(truth))
    lines = [Line(np.ravel(truth)[order], np.ravel(chance)[order], label) for label, chance in chances.items()]
    return Plane(title, x_label, "chance", [*lines, mark], y_scale="percent")


def _refuse_if_long(states: float, repeats: float) -> None:
    if states > MOST_STATES or states * repeats > MOST_WORK:
        raise InputError(
            f"The exact characteristics would take {states * repeats:.2g} steps, which is too many. "
            "Use fewer looks, looks that are not so close together, or fewer true values at a time."
        )


def count_exits(prior: CountPopulation, looks: Array, rule: Pair, truths: Array) -> Array:
    """The chances of stopping low and high: (side, look, truth). Totals past every boundary are one state."""
    low, high = rule
    top = int(max(low.max() + 1, np.max(high, where=np.isfinite(high), initial=0)))
    _refuse_if_long(top, len(looks) * len(truths))
    parts = [
        _carry_counts(prior, looks, rule, top, truths[part]) for part in blocks(len(truths), 1 + BATCH // (top + 1))
    ]
    return np.concatenate(parts, axis=-1)


def _carry_counts(prior: CountPopulation, looks: Array, rule: Pair, top: int, truths: Array) -> Array:
    @cache
    def step(size: float) -> Array:
        stretch = Counts.unopened(prior, size)
        law, last = stretch.total_if(truths), int(min(top, float(stretch.final_most)))
        masses = np.exp(law.logpdf(floats(np.arange(last + 1))[:, None]))
        masses[-1] = law.sf(last - 1)
        return masses

    exits = np.zeros((2, len(looks), len(truths)))
    running, least = np.ones((1, len(truths))), 0
    gaps, lows, highs = np.diff(looks, prepend=0).tolist(), *(np.clip(side, -1, top + 1).tolist() for side in rule)
    for look, (gap, low, high) in enumerate(zip(gaps, lows, highs, strict=True)):
        running = _convolved(running, step(gap))
        if len(running) > top - least + 1:
            running[top - least] = running[top - least :].sum(axis=0)
            running = running[: top - least + 1]
        start, stop = max(int(low) + 1 - least, 0), max(int(high) - least, 0)
        exits[0, look], exits[1, look] = running[:start].sum(axis=0), running[stop:].sum(axis=0)
        running, least = running[start:stop], least + start
        if not len(running):
            break
    return exits


def _convolved(first: Array, second: Array) -> Array:
    """Along the first axis."""
    length = len(first) + len(second) - 1
    long, short = (first, second) if len(first) > len(second) else (second, first)
    if len(short) > SHORT_STEP:
        size = 1 << length.bit_length()
        spectrum = np.fft.rfft(first, size, axis=0) * np.fft.rfft(second, size, axis=0)
        total = np.fft.irfft(spectrum, size, axis=0)[:length]
        return np.where(total > 1e-15 * total.max(axis=0), total, 0)
    total = np.zeros((length, first.shape[1]))
    for shift, mass in enumerate(short):
        total[shift : shift + len(long)] += mass * long
    return total


def normal_exits(sd: float, looks: Array, rule: Pair, truths: Array) -> Array:
    """The same for running means, by Armitage's recursion on the standardised sum."""
    steps = np.sqrt(np.diff(looks, prepend=0))
    widths = PANEL * np.minimum(steps[:-1], steps[1:])
    nodes = NODES * np.ceil(2 * REACH * np.sqrt(looks[:-1]) / widths)
    band = np.minimum(nodes, NODES * (2 + 2 * REACH * steps[1:] / widths))
    _refuse_if_long(nodes.max(initial=1), len(truths) * (nodes[1:] * band[:-1]).sum() / nodes.max(initial=1))
    exits = [
        _carry_sums(looks, steps, widths, (floats(rule) - truth) * looks / sd)
        for truth in tracked(truths.tolist(), "Carrying the studies forward")
    ]
    return np.stack(exits, axis=-1)


def _carry_sums(looks: Array, steps: Array, widths: Array, limits: Array) -> Array:
    unit_nodes, unit_weights, _ = gauss_rule()
    exits, sums, masses = np.zeros((2, len(looks))), np.zeros(1), np.ones(1)
    for look, (low, high) in enumerate(limits.T):
        ahead = Normal(sums, steps[look])
        exits[:, look] = ahead.cdf(low) @ masses, ahead.sf(high) @ masses
        low, high = max(low, -REACH * math.sqrt(looks[look])), min(high, REACH * math.sqrt(looks[look]))
        if low >= high or look == len(widths):
            break
        edges = np.linspace(low, high, math.ceil((high - low) / widths[look]) + 1)
        points = (edges[:-1, None] + np.diff(edges)[:, None] * unit_nodes).ravel()
        weights = (np.diff(edges)[:, None] * unit_weights).ravel()
        sums, masses = points, weights * _density(points, sums, masses, steps[look])
    return exits


def _density(points: Array, sums: Array, masses: Array, step: float) -> Array:
    """Of the sum after one more step. Each point draws only on the sums within reach of it."""
    first, last = (np.searchsorted(sums, points + side * REACH * step) for side in (-1, 1))
    band = max(int((last - first).max()), 1)
    parts = []
    for part in blocks(len(points), 1 + BATCH // band):
        near = np.minimum(first[part], len(sums) - band)[:, None] + np.arange(band)
        parts.append((masses[near] * np.exp(Normal(sums[near], floats(step)).logpdf(points[part, None]))).sum(axis=1))
    return np.concatenate(parts)
