"""How four rules would do if the survey were run again and again (Longford, section 7.3)."""

import itertools
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from predecide.analyses.areas.basis import AreaBasis
from predecide.analyses.areas.method import as_normal
from predecide.analyses.areas.policy import margin
from predecide.analyses.areas.survey import pooled_errors
from predecide.core import checks
from predecide.core.arrays import Array, Mask, Pair, floats, map_arrays
from predecide.core.errors import InputError
from predecide.core.progress import tracked
from predecide.core.ranged import ranged
from predecide.core.ranges import Figure, Range, ends
from predecide.decisions.loss import Loss, lean
from predecide.decisions.stakes import IMPASSE
from predecide.distributions.families.continuous import Normal
from predecide.distributions.families.discrete import binomial_draws
from predecide.distributions.law import Cut
from predecide.numerics.threads import blocks
from predecide.present.charts import Chart, Ranked
from predecide.present.export import NOT_EXPORTED, as_columns
from predecide.present.report import Cells, Report, Table
from predecide.present.result import Result

RULES = {
    "direct": "the direct estimate is above the threshold",
    "estimate": "the improved estimate is above it",
    "policy": "choosing it has the lower expected loss, judged by its direct estimate alone",
    "posterior": "choosing it has the lower expected loss, judged by its improved estimate",
}
TALLIES = {
    "expected_loss": "loss",
    "standard_error": "its error",
    "false_negatives": "areas missed",
    "false_negative_population": "their population",
    "false_positives": "areas wrongly chosen",
    "false_positive_population": "their population ",
}
BATCH = 2**18  # numbers held at once
POINTS = 9  # costs that are tried along one range; several ranges share them out
MOST_WORK = 3 * 10**8
INTEGRAL_WORK = 200  # for each decision under a loss that has no closed form


@dataclass(frozen=True, eq=False, repr=False)
class AreaAssessment(Result):
    """Averages over simulated surveys. Each is a dict by rule: "direct", "estimate", "policy" and "posterior".

    Attributes:
        expected_loss: The sum over areas of the population times the loss.
        standard_error: The simulation error of `expected_loss`.
        false_negatives: How many areas are above the threshold but not chosen.
        false_positives: How many are chosen but not above it.
        best: The rule that lost least, or "impasse" if that changes within the ranges of the costs.
        truth_given: False if each truth was drawn from the posterior.
    """

    expected_loss: dict[str, Figure]
    standard_error: dict[str, Figure]
    false_negatives: dict[str, Figure]
    false_negative_population: dict[str, Figure]
    false_positives: dict[str, Figure]
    false_positive_population: dict[str, Figure]
    best: str
    replications: int
    truth_given: bool
    areas: AreaBasis = field(metadata=NOT_EXPORTED)

    def columns(self) -> dict[str, Any]:
        """A row for each rule."""
        return {"rule": list(RULES)} | as_columns({name: self._by_rule(name) for name in TALLIES}, None)

    def _by_rule(self, name: str) -> Figure:
        figures = list(getattr(self, name).values())
        return Range(*np.array(list(map(ends, figures))).T) if isinstance(figures[0], Range) else floats(figures)

    def report(self) -> Report:
        verdict = (
            "which rule lost least depends on the costs"
            if self.best == IMPASSE
            else f'the rule "{self.best}" lost least'
        )
        answer = [*self.areas.banner(), f"Over {self.replications:,} simulated surveys, {verdict}."]
        if not self.truth_given:
            answer.append("The true values were drawn from the fitted model, which favours it. Try truth= as well.")
        table = Table(
            {"rule": Cells(list(RULES))} | {said: Cells(self._by_rule(name)) for name, said in TALLIES.items()}
        )
        notes = [f'"{rule}" chooses an area if {meaning}.' for rule, meaning in RULES.items()]
        return Report(answer, [table], notes, self.areas.facts())

    def chart(self) -> Chart:
        (low, high), reach = (
            map(floats, ends(self._by_rule("expected_loss"))),
            2 * floats(ends(self._by_rule("standard_error"))[1]),
        )
        title = "The average loss of each rule, ± 2 simulation errors"
        return Ranked(
            title, "loss, summed over the population", list(RULES), (low + high) / 2, low - reach, high + reach
        )


def assess(
    basis: AreaBasis, threshold: Array, loss: Loss, truth: object, replications: object, rng: object
) -> AreaAssessment:
    sampled, generator = basis.survey.sampled, checks.generator(rng)
    box = ranged(map_arrays(loss, lambda costs: costs[sampled] if costs.ndim else costs))
    shares = np.linspace(0, 1, max(2, POINTS // max(len(box.axes), 1)))
    losses = [box.at(point) for point in itertools.product(*(axis.at(shares) for axis in box.axes))]
    count = int(checks.count.one("replications", replications))
    deciding = len(losses) * (1 + (margin(losses[0]) is None) * INTEGRAL_WORK) - 1
    most = MOST_WORK // (len(sampled) * (basis.method.width + deciding))
    if not 2 <= count <= most:
        raise InputError(
            f"For these areas and this loss, replications must be from 2 to {most:,}, but it is {count:,}."
        )
    given = None if truth is None else _checked_truth(truth, basis)
    threshold, people = np.broadcast_to(threshold, sampled.shape)[sampled], basis.survey.population[sampled]
    tallies = []
    for batch in tracked(blocks(count, max(1, BATCH // (len(sampled) * basis.method.width))), "Simulating surveys"):
        truths = _truths(basis, given, len(range(count)[batch]), generator)
        direct, se = _survey(basis, truths, generator)
        found = basis.method.fit(direct, se)
        beliefs = as_normal(direct, se), as_normal(found.estimate[:, sampled], found.se[:, sampled])
        tallies.append([_tallies(_choices(beliefs, threshold, one), truths, threshold, one, people) for one in losses])
    each = np.concatenate(tallies, axis=-1)
    if not np.isfinite(each).all():
        raise InputError("The loss is not finite in some surveys. Use one that grows more slowly.")
    figures = np.insert(each.mean(axis=-1), 1, each[:, 0].std(axis=-1, ddof=1) / np.sqrt(count), axis=1)
    by_rule: dict[str, Any] = {
        name: {rule: Range(low, high) if box.axes else low for rule, low, high in zip(RULES, lows, highs, strict=True)}
        for name, lows, highs in zip(TALLIES, figures.min(axis=0).tolist(), figures.max(axis=0).tolist(), strict=True)
    }
    winners = [list(RULES)[place] for place in np.unique(figures[:, 0].argmin(axis=-1))]
    best = winners[0] if len(winners) == 1 else IMPASSE
    return AreaAssessment(**by_rule, best=best, replications=count, truth_given=given is not None, areas=basis)


def _checked_truth(truth: object, basis: AreaBasis) -> Array:
    values, sampled = checks.numbers("truth", truth), basis.survey.sampled
    if values.shape != sampled.shape:
        raise InputError(f"truth needs a value for each of the {len(sampled):,} areas, but has shape {values.shape}.")
    rule = checks.finite if basis.survey.n is None else checks.share
    return rule("truth", np.where(sampled, values, 0))[sampled]


def _truths(basis: AreaBasis, given: Array | None, count: int, rng: np.random.Generator) -> Array:
    sampled = basis.survey.sampled
    shape = count, int(sampled.sum())
    if given is not None:
        return np.broadcast_to(given, shape)
    drawn = rng.normal(basis.found.estimate[sampled], basis.found.se[sampled], shape)
    return drawn if basis.survey.n is None else np.clip(drawn, 0, 1)


def _survey(basis: AreaBasis, truths: Array, rng: np.random.Generator) -> Pair:
    """Direct estimates and their standard errors."""
    survey = basis.survey
    if survey.n is None:
        se = np.broadcast_to(survey.se[survey.sampled], truths.shape)
        return rng.normal(truths, se), se
    n = np.maximum(np.round(survey.n[survey.sampled]), 1)  # an effective sample size need not be whole
    direct = binomial_draws(rng, n, truths) / n
    return direct, pooled_errors(direct, n)


def _choices(beliefs: tuple[Normal, Normal], threshold: Array, loss: Loss) -> Mask:
    """Whether each rule, in each survey, says that each area is above the threshold."""
    z = margin(loss)
    by_loss = (
        lean(*loss.sides(Cut(law, threshold))) > 0 if z is None else law.loc + z * law.scale > threshold
        for law in beliefs
    )
    return np.stack([*(law.loc > threshold for law in beliefs), *by_loss])


def _tallies(chosen: Mask, truths: Array, threshold: Array, loss: Loss, population: Array) -> Array:
    """For each rule and survey: the loss, then the number and population of the areas missed and wrongly chosen."""
    missed, wrong = ~chosen & (truths > threshold), chosen & (truths <= threshold)
    total = np.where(missed | wrong, loss.cost_of_wrong_side(threshold, truths), 0) @ population
    return np.stack([total, missed.sum(axis=-1), missed @ population, wrong.sum(axis=-1), wrong @ population])
