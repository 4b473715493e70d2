"""Where a study stands, for a monitoring committee: each arm's data, and its place against the boundary."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from predecide.analyses.trials.claim import Stops, boundary_labels, failing_first
from predecide.analyses.trials.families import POISSON, kind_of
from predecide.analyses.trials.interim.study import Study
from predecide.analyses.trials.planned import Planned
from predecide.analyses.trials.rules.predictive import predictive_rule
from predecide.analyses.trials.rules.schedule import NO_CONTROL, Schedule
from predecide.core import checks
from predecide.core.arrays import Array, Pair, floats
from predecide.core.ranges import Range, ends
from predecide.present import words
from predecide.present.charts import Chart, Layer, Line, Plane, Points, Scale
from predecide.present.report import Cells, Table

MOST_VARIANCE = 20_000  # of a final count, past which the boundary takes too long to be worth a picture
SIZES = 60  # at which one arm's boundary is drawn
REACH = 3.0  # standard errors of the control arm, on either side of its result


def arms_table(study: Study, futures: tuple[float, ...]) -> Table:
    arms, quantity = study.arms, study.claim.quantity
    columns = {"arm": Cells(list(study.names))} if study.names else {}
    columns["size so far"] = Cells([arm.n for arm in arms])
    if all(np.shape(getattr(arm._summary, "events", [])) == () for arm in arms):
        columns[(kind_of(*arms) or POISSON).result] = Cells([arm._summary.events for arm in arms])
    columns["to come"] = Cells(list(futures))
    beliefs = [arm.predict() if quantity == "next" else arm.posterior(quantity) for arm in arms]
    widths, intervals = [float(np.nanmin(belief.width())) for belief in beliefs], (each.interval() for each in beliefs)
    columns[f"{quantity}, median".replace("_", " ")] = Cells([belief.median() for belief in beliefs], context=[widths])
    columns["95% interval"] = Cells([Range(ends(low)[0], ends(high)[1]) for low, high in intervals], context=[widths])
    return Table(columns)


@dataclass(frozen=True, eq=False)
class Place:
    """A study that `boundaries` could have designed, at today's sizes."""

    study: Study
    futures: tuple[float, ...]
    stops: Stops

    @classmethod
    def of(cls, study: Study, futures: tuple[float, ...], stops: Stops | None) -> "Place | None":
        arms, claim = study.arms, study.claim
        if not study.has_boundary or study.is_ranged or claim.is_interval or claim.of_ratio or claim.quantity == "next":
            return None
        for arm, future in zip(arms, futures, strict=True):
            plan = Planned(arm.model)
            if not (arm.n > 0 and 0 < future < np.inf) or any(prior.is_certain for prior in plan.stated_priors):
                return None
            if not plan.is_normal:
                is_large = (arm._summary.events + 1) * (1 + future / arm.n) > MOST_VARIANCE
                if len(arms) == 2 and (is_large or (plan.stated_priors and not plan.is_informed)):
                    return None
        return cls(study, futures, stops or Stops(0, 1))

    @cached_property
    def _schedule(self) -> Schedule:
        arms = self.study.arms
        sizes = [floats([arm.n, arm.n + future]) for arm, future in zip(arms, self.futures, strict=True)]
        if len(arms) == 1:
            spread = np.linspace(0, sizes[0][-1], SIZES + 1)[:-1]
            spread = np.round(spread) if self.study.size_rule() is checks.count else spread
            sizes = [np.unique(np.append(spread[spread > 0], sizes[0]))]
        return Schedule(tuple(Planned(arm.model) for arm in arms), tuple(sizes))

    @property
    def _totals(self) -> list[float]:
        summaries = (arm._summary for arm in self.study.arms)
        return [float(each.n * each.mean if self._schedule.plan.is_normal else each.events) for each in summaries]

    @cached_property
    def _controls(self) -> list[Array]:
        """Control totals around today's, now and at the end."""
        schedule = self._schedule
        if not schedule.has_two_arms:
            return [NO_CONTROL] * schedule.count
        plan, sizes, total = schedule.plans[1], schedule.sizes[1], self._totals[1]
        if plan.is_normal:
            totals = total + REACH * plan.known_sd("interim") * np.sqrt(sizes[0]) * np.linspace(-1, 1, 41)
            return [totals, totals * sizes[1] / sizes[0]]
        reach, most = REACH * np.sqrt(total + 1), sizes[0] if plan.is_binomial else np.inf
        first, last = max(np.floor(total - reach), 0), min(np.ceil(total + reach), most)
        return [np.arange(first * size // sizes[0], last * size // sizes[0] + 1) for size in sizes]

    @cached_property
    def _limits(self) -> list[Pair]:
        """The treated totals for giving up and for success."""
        rule = predictive_rule(self._schedule, self.study.claim, self.stops)
        return [failing_first(*pair, upward=self.study.claim.upward) for pair in rule(self._controls)]

    def in_words(self) -> list[str]:
        schedule, totals, names = self._schedule, self._totals, self.study.names
        plan, sizes = schedule.plan, [arm.n for arm in self.study.arms]
        look, row = int(schedule.sizes[0].searchsorted(sizes[0])), np.abs(self._controls[0] - totals[-1]).argmin()

        def said(total: float, arm: int) -> str:
            if not plan.is_normal:
                return words.number(total)
            return words.number(total / sizes[arm], plan.known_sd("interim") / np.sqrt(sizes[arm]))

        ways = failing_first("or less", "or more", upward=self.study.claim.upward)
        each = zip(("gives up", "succeeds"), self._limits[look], ways, strict=True)
        parts = [f"{verb} at {said(side[row], 0)} {way}" for verb, side, way in each if np.isfinite(side[row])]
        result, rule = "mean" if plan.is_normal else "count", " and ".join(parts)
        if not parts:
            return []
        if not schedule.has_two_arms:
            so_far = f"The mean so far is {said(totals[0], 0)}. " if plan.is_normal else ""
            return [f"{so_far}At this size the rule {rule}."]
        return [
            f"The {result} so far is {said(totals[0], 0)} for {names[0]}. Against {said(totals[1], 1)} for "
            f"{names[1]}, the rule {rule}."
        ]

    def chart(self) -> Chart:
        schedule, totals, plan = self._schedule, self._totals, self._schedule.plan
        labels = boundary_labels(upward=self.study.claim.upward)
        title, layers = "The study against its boundary", list[Layer]()
        if schedule.has_two_arms:
            (n, final_n), (m, final_m), (now, final) = *schedule.sizes, self._controls
            for label, side in zip(labels, self._limits[0], strict=True):
                layers += [Line(now / m, side / n, f"now: {label}")] * bool(np.isfinite(side).any())
            layers.append(
                Line(final / final_m, self._limits[1][1] / final_n, f"at the end: {labels[1]}", muted=bool(layers))
            )
            layers.append(Points([totals[1] / m], [totals[0] / n], "the study so far"))
            y_label, x_label = (f"observed {plan.kind.quantity}, {name}" for name in self.study.names)
            return Plane(title, x_label, y_label, layers)
        sizes, n = schedule.sizes[0], self.study.fit.n
        for label, side in zip(labels, np.concatenate(self._limits, axis=1), strict=True):
            kind = Line if np.isfinite(side).sum() > 1 else Points
            layers.append(kind(sizes, side / (sizes if plan.is_normal else 1), label))
        layers.append(Points([n], [totals[0] / (n if plan.is_normal else 1)], "the study so far"))
        scale: Scale = "linear" if plan.is_normal else "whole"
        return Plane(title, f"{plan.kind.units[1]} so far", f"{plan.kind.result} so far", layers, y_scale=scale)
