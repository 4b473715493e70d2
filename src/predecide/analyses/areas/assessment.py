"""How four rules would do if the survey were run again and again (Longford, section 7.3)."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from predecide.analyses.areas.basis import AreaBasis
from predecide.analyses.areas.policy import margin
from predecide.analyses.areas.survey import pooled_errors
from predecide.core import checks
from predecide.core.arrays import Array, Mask, Pair, floats
from predecide.core.errors import InputError
from predecide.core.progress import tracked
from predecide.decisions.loss import Loss, lean
from predecide.distributions.families.continuous import Normal
from predecide.distributions.families.discrete import binomial_draws
from predecide.distributions.law import Cut
from predecide.numerics.threads import blocks
from predecide.present.charts import Chart, Ranked
from predecide.present.export import NOT_EXPORTED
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
        truth_given: False if each truth was drawn from the posterior.
    """

    expected_loss: dict[str, float]
    standard_error: dict[str, float]
    false_negatives: dict[str, float]
    false_negative_population: dict[str, float]
    false_positives: dict[str, float]
    false_positive_population: dict[str, float]
    replications: int
    truth_given: bool
    areas: AreaBasis = field(metadata=NOT_EXPORTED)

    def columns(self) -> dict[str, Any]:
        """A row for each rule."""
        return {"rule": list(RULES)} | {name: floats(list(getattr(self, name).values())) for name in TALLIES}

    def report(self) -> Report:
        best = min(RULES, key=self.expected_loss.__getitem__)
        answer = [*self.areas.banner(), f'Over {self.replications:,} simulated surveys, the rule "{best}" lost least.']
        if not self.truth_given:
            answer.append("The true values were drawn from the fitted model, which favours it. Try truth= as well.")
        table = Table({TALLIES.get(name, name): Cells(values) for name, values in self.columns().items()})
        notes = [f'"{rule}" chooses an area if {meaning}.' for rule, meaning in RULES.items()]
        return Report(answer, [table], notes, self.areas.facts())

    def chart(self) -> Chart:
        columns = self.columns()
        loss, reach = columns["expected_loss"], 2 * columns["standard_error"]
        title = "The average loss of each rule, ± 2 simulation errors"
        return Ranked(title, "loss, summed over the population", list(RULES), loss, loss - reach, loss + reach)


def assess(
    basis: AreaBasis, threshold: Array, loss: Loss, truth: object, replications: object, rng: object
) -> AreaAssessment:
    sampled, generator, z = basis.survey.sampled, checks.generator(rng), margin(loss)
    count = int(checks.count.one("replications", replications))
    most = MOST_WORK // (len(sampled) * (basis.method.width + (z is None) * INTEGRAL_WORK))
    if not 2 <= count <= most:
        raise InputError(
            f"For these areas and this loss, replications must be from 2 to {most:,}, but it is {count:,}."
        )
    given = None if truth is None else _checked_truth(truth, basis)
    threshold = np.broadcast_to(threshold, sampled.shape)[sampled]

    def is_above(mean: Array, sd: Array) -> Mask:
        return mean + z * sd > threshold if z is not None else lean(*loss.sides(Cut(Normal(mean, sd), threshold))) > 0

    batches = blocks(count, max(1, BATCH // (len(sampled) * basis.method.width)))
    tallies = []
    for batch in tracked(batches, "Simulating surveys"):
        truths = _truths(basis, given, len(range(count)[batch]), generator)
        chosen = _choices(basis, *_survey(basis, truths, generator), threshold, is_above)
        tallies.append(_tallies(chosen, truths, threshold, loss, basis.survey.population[sampled]))
    each = np.concatenate(tallies, axis=-1)
    if not np.isfinite(each).all():
        raise InputError("The loss is not finite in some surveys. Use one that grows more slowly.")
    losses, *errors = each.mean(axis=-1)
    figures = zip(TALLIES, [losses, each[0].std(axis=-1, ddof=1) / np.sqrt(count), *errors], strict=True)
    by_rule: dict[str, Any] = {name: dict(zip(RULES, values.tolist(), strict=True)) for name, values in figures}
    return AreaAssessment(**by_rule, replications=count, truth_given=given is not None, areas=basis)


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


def _choices(
    basis: AreaBasis, direct: Array, se: Array, threshold: Array, is_above: Callable[[Array, Array], Mask]
) -> Mask:
    """Whether each rule, in each survey, says that each area is above the threshold."""
    found, sampled = basis.method.fit(direct, se), basis.survey.sampled
    estimate = found.estimate[:, sampled]
    return np.stack(
        [direct > threshold, estimate > threshold, is_above(direct, se), is_above(estimate, found.se[:, sampled])]
    )


def _tallies(chosen: Mask, truths: Array, threshold: Array, loss: Loss, population: Array) -> Array:
    """For each rule and survey: the loss, then the number and population of the areas missed and wrongly chosen."""
    missed, wrong = ~chosen & (truths > threshold), chosen & (truths <= threshold)
    total = np.where(missed | wrong, loss.cost_of_wrong_side(threshold, truths), 0) @ population
    return np.stack([total, missed.sum(axis=-1), missed @ population, wrong.sum(axis=-1), wrong @ population])
