"""Where studies end under a stopping rule, exactly: those still running are carried from look to look."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np

from predecide.analyses.trials.rules.schedule import NO_CONTROL, Rule, Schedule
from predecide.analyses.trials.rules.tracks import NODES, SPAN, CountTrack, SumTrack, Track, steadied, unsteadied
from predecide.core.arrays import Array, Index, Pair, floats
from predecide.core.errors import InputError
from predecide.core.progress import tracked
from predecide.distributions.law import Law
from predecide.numerics.legendre import gauss_rule
from predecide.numerics.special import normal_score
from predecide.numerics.threads import blocks

MOST_WORK = 10**11  # multiplications
MOST_STATES = 5 * 10**6  # totals, or pairs of them, at one look
PER_STATE = 100  # multiplications that take as long as keeping the books of one
MOST_TRUTHS = 512  # in one pass
CUT_PANEL, SMOOTH_PANEL = 2.0, 4.0  # sds, on the axis that boundaries cut and on the other
LAST_SCORE = 5.5  # of a distribution of true values
ATOMS = 2**16  # quantiles that stand for a discrete one


@dataclass(frozen=True, eq=False)
class Pass:
    """One carrying forward. With `shares`, each arm's truths are averaged; without, they pair off."""

    tracks: tuple[Track, ...]
    shares: tuple[Array, ...] | None = None

    def load(self) -> tuple[float, float]:
        """The most states at a look, and the work."""
        loads = [track.load() for track in self.tracks]
        states = np.prod([totals for totals, _, _ in loads], axis=0)
        steps = sum((states + price * totals) * band for totals, band, price in loads)
        return float(states.max()), float(np.sum(steps + PER_STATE * states))

    def _ratios(self, arm: int, look: int, totals: Array) -> Array:
        ratios = np.exp(self.tracks[arm].log_ratios(look, totals))
        return ratios if self.shares is None else floats(ratios @ self.shares[arm][:, None])

    def exits(self, rule: Rule) -> Array:
        """The chances of stopping low and high: (side, look, truth)."""
        treated, *others = self.tracks
        looks = range(len(treated.looks))
        controls = [others[0].totals(look) if others else NO_CONTROL for look in looks]
        exits = np.zeros((2, len(looks), len(treated.truths) if self.shares is None else 1))
        totals, running, weighing = np.zeros(1), np.ones((1, 1)), np.ones((1, 1))
        half = 0.0 if treated.plan.is_normal else 0.5
        for look, (low, high) in enumerate(rule(controls)):
            if others:
                running = others[0].moved(look, controls[look - 1] if look else NO_CONTROL, running.T)[1]
                running = (running * others[0].weights(look, slice(0, len(running)))).T
                weighing = self._ratios(1, look, controls[look])
            totals, running = treated.moved(look, totals, running)
            low, high, blur = low + half, high - half, treated.blur(look)
            ends = [low.max() + blur, high.min() - blur, low.min() - blur, high.max() + blur]
            lows_end, highs_start, start, stop = totals.searchsorted(ends).tolist()
            for side, rows in enumerate((slice(0, lows_end), slice(highs_start, len(totals)))):
                if rows.stop > rows.start:
                    below = treated.weights_below(look, totals, rows, high if side else low)
                    leaving = running[rows] * (treated.weights(look, rows) - below if side else below)
                    exits[side, look] = (leaving @ weighing * self._ratios(0, look, totals[rows])).sum(axis=0)
            if stop <= start or look == looks[-1]:
                break
            rows = slice(start, stop)
            going = treated.weights_below(look, totals, rows, high) - treated.weights_below(look, totals, rows, low)
            totals, running = totals[rows], running[rows] * going
        return np.maximum(exits, 0)


def _track(schedule: Schedule, arm: int, truths: Array) -> Track:
    plan, looks = schedule.plans[arm], schedule.sizes[arm]
    if not plan.is_normal:
        return CountTrack(plan, looks, truths, has_partner=schedule.has_two_arms)
    return SumTrack(plan, looks, truths, SMOOTH_PANEL / steepness(schedule) if arm else CUT_PANEL)


def steepness(schedule: Schedule) -> float:
    """At least 1, and about the most standard errors by which a normal boundary moves for one in the control arm."""
    treated, control = schedule.whole(0), schedule.whole(1)
    worth = min(float(part.posterior.n) for part in treated.parts)
    drag = 1 + worth / treated.future if np.isfinite(worth) else 1
    slope = control.sd / treated.sd * np.sqrt(treated.future / control.future) * drag
    return max(float(slope), 1) * (2 if len(treated.parts) + len(control.parts) > 2 else 1)


def _runs(schedule: Schedule, truths: Sequence[Array], arms: Sequence[int]) -> list[Index]:
    """The places of the truths that are near enough to share a pass."""
    scores = (
        steadied(schedule.plans[arm], schedule.sizes[arm][-1], each) for arm, each in zip(arms, truths, strict=True)
    )
    cells = np.stack([(score - score.min()) // SPAN for score in scores], axis=1)
    labels = np.unique(cells, axis=0, return_inverse=True)[1].ravel()
    order = np.argsort(labels, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(labels[order])) + 1)


def _refuse_if_long(passes: Sequence[Pass], advice: str) -> None:
    work = 0.0
    for each in passes:
        states, more = each.load()
        work += more
        if not (states <= MOST_STATES and work <= MOST_WORK):
            raise InputError(
                f"The exact sums would have too many terms: {states:,.0f} results at one look and {work:.2g} or more "
                f"steps in all, where the limits are {MOST_STATES:,} and {MOST_WORK:.0e}. {advice}"
            )


def passes_at(schedule: Schedule, truths: Sequence[Array]) -> tuple[list[Pass], Index]:
    """For flat arrays of true values, one for each arm; and the order in which the passes answer them."""
    runs = _runs(schedule, truths, range(len(truths)))
    runs = [run[block] for run in runs for block in blocks(len(run), MOST_TRUTHS)]
    passes = [Pass(tuple(_track(schedule, arm, each[run]) for arm, each in enumerate(truths))) for run in runs]
    narrower = ", a narrower range of control_rates" if schedule.has_two_arms else ""
    normal = "" if schedule.plan.is_normal else " For so many events, Normal(sd=) is a close match."
    _refuse_if_long(passes, f"Use fewer or less close looks{narrower}, or fewer true values at a time.{normal}")
    return passes, np.concatenate(runs)


def exits_at(schedule: Schedule, rule: Rule, truths: Sequence[Array]) -> Array:
    """The chances of stopping low and high: (side, look, truth)."""
    passes, order = passes_at(schedule, truths)
    found = np.concatenate([each.exits(rule) for each in tracked(passes, "Carrying the studies forward")], axis=-1)
    return floats((found / found.sum(axis=(0, 1)))[..., np.argsort(order)])


def exits_over(schedule: Schedule, rule: Rule, laws: Sequence[Law]) -> Array:
    """The same, averaged over independent true values: (side, look)."""
    pieces = []
    for arm, law in enumerate(laws):
        truths, shares = _quadrature(schedule, arm, law)
        pieces.append([(_track(schedule, arm, truths[run]), shares[run]) for run in _runs(schedule, [truths], [arm])])
    passes = [Pass(*zip(*both, strict=True)) for both in product(*pieces)]
    _refuse_if_long(passes, "Use narrower distributions of the true values, or fewer looks.")
    found = floats(sum(each.exits(rule) for each in tracked(passes, "Carrying the studies forward")))[..., 0]
    return floats(found / found.sum())


def _quadrature(schedule: Schedule, arm: int, law: Law) -> Pair:
    """True values and their weights: Gauss panels in the law's normal score, none wider than a few standard errors."""
    plan, size = schedule.plans[arm], float(schedule.sizes[arm][-1])
    if law.discrete:
        truths, counts = np.unique(law.ppf((np.arange(ATOMS) + 0.5) / ATOMS), return_counts=True)
        return truths, floats(counts / ATOMS)
    edges = np.linspace(-LAST_SCORE, LAST_SCORE, 12)
    low, high = steadied(plan, size, law.at_score(edges[[0, -1]]))
    marks = unsteadied(plan, size, np.linspace(low, high, int(min((high - low) / 4, 200)) + 2))
    edges = np.unique(np.clip(np.append(edges, normal_score(*law.tails(marks))), -LAST_SCORE, LAST_SCORE))
    scores, weights = map(np.ravel, gauss_rule(NODES).composite(edges))
    return law.at_score(scores), weights * np.exp(-(scores**2) / 2)
