"""How rules perform over many data sets, by simulation."""

import reprlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from predecide.core import checks
from predecide.core.arrays import Array, floats, ignore_float_errors, unwrapped
from predecide.core.errors import InputError
from predecide.core.progress import clocked, tracked
from predecide.decisions.decide import SIDES, Decision
from predecide.decisions.estimate import Estimate
from predecide.decisions.loss import Loss
from predecide.decisions.losses import Quadratic
from predecide.decisions.stakes import IMPASSE, one_loss
from predecide.present import words
from predecide.present.charts import Chart, Line, Plane, Ranked
from predecide.present.report import Cells, Report, Table
from predecide.present.result import Result

VERDICTS = (*SIDES, IMPASSE)
MOST_REPLICATIONS = 10**7
ByRule = dict[str, float | Array]


@dataclass(frozen=True, eq=False, repr=False)
class Assessment(Result):
    """The long-run performance of each rule. Each field is a dict that holds the rules it applies to.

    Attributes:
        bias: Of a rule that gives an estimate.
        rmse: The root mean squared error of such a rule.
        coverage: How often an interval holds the truth.
        actions: How often a decision rule says "above", "below" and "impasse".
        expected_loss: The mean loss of an estimate or a decision.
        standard_error: The simulation error of `expected_loss`, or of `coverage`.
    """

    truth: float | Array
    replications: int
    bias: ByRule
    rmse: ByRule
    coverage: ByRule
    actions: dict[str, ByRule]
    expected_loss: ByRule
    standard_error: ByRule

    def columns(self) -> dict[str, Any]:
        """A row for each rule at each truth."""
        rules, truths = list(self.standard_error), np.atleast_1d(self.truth)
        shares = {verdict: {rule: found[verdict] for rule, found in self.actions.items()} for verdict in VERDICTS}
        figures = {"expected_loss": self.expected_loss, "bias": self.bias, "rmse": self.rmse, "coverage": self.coverage}
        return {"rule": np.repeat(rules, len(truths)), "truth": np.tile(truths, len(rules))} | {
            name: np.concatenate([np.broadcast_to(by_rule.get(rule, np.nan), truths.shape) for rule in rules])
            for name, by_rule in (figures | shares | {"standard_error": self.standard_error}).items()
            if by_rule
        }

    def report(self) -> Report:
        answer = f"How each rule did on {self.replications:,} simulated data sets"
        if len(self.expected_loss) > 1 and np.ndim(self.truth) == 0:
            answer += f'; "{min(self.expected_loss, key=lambda rule: float(self.expected_loss[rule]))}" lost least'
        styles = dict.fromkeys(("coverage", *VERDICTS), words.percent)
        columns = {
            name.replace("_", " "): Cells(values, styles.get(name, words.number))
            for name, values in self.columns().items()
        }
        return Report([answer + "."], [Table(columns)])

    def chart(self) -> Chart:
        name, scores = ("expected loss", self.expected_loss) if self.expected_loss else ("coverage", self.coverage)
        if np.size(self.truth) > 1:
            order = np.argsort(self.truth)
            lines = [Line(floats(self.truth)[order], floats(score)[order], str(rule)) for rule, score in scores.items()]
            return Plane(f"The {name} of each rule", "true value", name, lines)
        value, error = (np.ravel([figures[rule] for rule in scores]) for figures in (scores, self.standard_error))
        title = f"The {name} of each rule, give or take two standard errors"
        return Ranked(title, name, list(scores), value, value - 2 * error, value + 2 * error)


@clocked
def assess(
    rules: Mapping[str, Callable[[Any], Any]],
    simulate: Callable[[np.random.Generator, float], Any],
    truth: Any,
    *,
    loss: Loss | None = None,
    threshold: float | None = None,
    impasse_cost: float = 0,
    replications: int = 2000,
    rng: object = None,
) -> Assessment:
    """Try rules on the same simulated data sets.

    This is a Monte Carlo estimate of each rule's long-run performance (Longford, sections 1.4 to 1.7).

    Args:
        rules: A dict of name to a function of the data. It returns a number or an `Estimate`; an interval
            `(low, high)`; or "above", "below", "impasse" or a `Decision`.
        simulate: `simulate(rng, truth)` returns one data set.
        truth: The true value, or a list of them.
        loss: By default `Quadratic()`.
        threshold: What decisions are about.
        impasse_cost: The loss of an impasse.
        replications: Data sets for each truth.
        rng: A seed or a generator. The default is a fixed seed.

    Returns:
        An `Assessment`, with the bias, coverage or expected loss of each rule.

    Examples:
        >>> rules = {"mean": np.mean, "median": np.median}
        >>> found = pre.assess(rules, lambda rng, truth: rng.normal(truth, 1, 25), 0)
        >>> found.expected_loss["mean"] < found.expected_loss["median"]
        True
    """
    if not (isinstance(rules, Mapping) and rules and all(map(callable, [simulate, *rules.values()]))):
        raise InputError("rules must be a dict of name to function, and simulate a function of (rng, truth).")
    truths, generator = checks.finite("truth", truth), checks.generator(rng)
    scorer = _Scorer(
        one_loss("assess", Quadratic() if loss is None else loss),
        truths,
        None if threshold is None else checks.finite.one("threshold", threshold),
        checks.non_negative.one("impasse_cost", impasse_cost),
    )
    count = int(checks.count.one("replications", replications))
    if truths.ndim > 1 or not 2 <= count <= count * truths.size <= MOST_REPLICATIONS:
        raise InputError(f"Give one truth or a list, and from 2 replications up to {MOST_REPLICATIONS:,} in all.")

    answers: dict[str, list[Any]] = {name: [] for name in rules}
    for replication in tracked(range(1, count + 1), "Simulating"):
        for value in np.atleast_1d(truth).tolist():
            data = simulate(generator, value)
            for name, rule in rules.items():
                answers[name].append(_plain(rule(data), f'Rule "{name}", replication {replication}'))

    found: dict[str, Any] = {
        name: {} for name in ("bias", "rmse", "coverage", "actions", "expected_loss", "standard_error")
    }
    for name, given in answers.items():
        for figure, value in scorer.figures(name, given).items():
            found[figure][name] = value
    return Assessment(truth=unwrapped(truths), replications=count, **found)


def _plain(answer: Any, where: str) -> Any:
    """A verdict, a number or a pair of numbers."""
    if isinstance(answer, Decision) and isinstance(answer.action, str):
        return dict(zip(answer.expected_loss, SIDES, strict=True)).get(answer.action, answer.action)
    if isinstance(answer, str):
        return checks.one_of(f"{where}: the action", answer, VERDICTS)
    values = checks.number(f"{where}: the answer", answer.value if isinstance(answer, Estimate) else answer)
    if values.shape not in ((), (2,)) or (values.ndim == 0 and np.isinf(values)):
        raise InputError(f"{where}: return a finite number, (low, high) or an action, not {reprlib.repr(answer)}.")
    return values.tolist()


@dataclass(frozen=True, eq=False)
class _Scorer:
    loss: Loss
    truths: Array
    threshold: float | None
    impasse_cost: float

    @ignore_float_errors
    def figures(self, name: str, answers: Sequence[Any]) -> dict[str, Any]:
        if len({str if isinstance(answer, str) else type(answer) for answer in answers}) > 1:
            raise InputError(f'Rule "{name}" must always return the same kind of answer.')
        given = np.reshape(answers, (-1, *self.truths.shape, *np.shape(answers[0])))
        if isinstance(answers[0], list):
            return _mean_as("coverage", floats((given[..., 0] <= self.truths) & (self.truths <= given[..., 1])))
        if isinstance(answers[0], str):
            shares = {verdict: unwrapped(np.mean(given == verdict, axis=0)) for verdict in VERDICTS}
            return {"actions": shares} | _mean_as("expected_loss", self._cost_of_verdicts(name, given))
        errors = given - self.truths
        accuracy = {"bias": unwrapped(errors.mean(axis=0)), "rmse": unwrapped(np.sqrt(np.mean(errors**2, axis=0)))}
        return accuracy | _mean_as("expected_loss", self.loss.cost(given, self.truths))

    def _cost_of_verdicts(self, name: str, verdicts: Any) -> Array:
        if self.threshold is None:
            raise InputError(f'Rule "{name}" returns an action, so assess needs the threshold that it is about.')
        wrong = verdicts == np.where(self.truths > self.threshold, "below", "above")
        costs = self.loss.cost_of_wrong_side(self.threshold, self.truths)
        return np.where(verdicts == IMPASSE, self.impasse_cost, np.where(wrong, costs, 0))


def _mean_as(name: str, scores: Array) -> dict[str, Any]:
    if not np.isfinite(scores).all():
        raise InputError("The loss is not finite for some answers. A relative loss needs positive values.")
    error = scores.std(axis=0, ddof=1) / np.sqrt(len(scores))
    return {name: unwrapped(scores.mean(axis=0)), "standard_error": unwrapped(error)}
