"""A/B and A/B/n tests, one or thousands at once."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np

from predecide.analyses.arguments import refuse_unused
from predecide.analyses.comparison.by_ranks import with_long_run
from predecide.analyses.comparison.contenders import Contenders, of_fit, of_units
from predecide.analyses.comparison.layout import Layout
from predecide.analyses.comparison.metrics import Metric
from predecide.analyses.comparison.verdicts import Experiments
from predecide.core import checks
from predecide.core.arrays import ignore_float_errors
from predecide.core.choices import Better
from predecide.core.errors import InputError
from predecide.decisions.stakes import SKIPPED
from predecide.models.fit import Fit

FEWEST_TO_SHRINK = 5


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
    tests = np.count_nonzero(layout.per_test(layout.usable & (contenders.metric_of == 0)))
    if shrink and tests < FEWEST_TO_SHRINK:
        raise InputError(
            f"shrink learns from the tests how large real lifts are, which takes {FEWEST_TO_SHRINK} or more; "
            f"there are {tests}."
        )
    chance, loss = np.full((2, len(layout.groups)), np.nan)
    for places in layout.batches():
        chance[places], loss[places] = layout.contested(places)
    winners = zip(layout.least(loss).tolist(), layout.answered.tolist(), strict=True)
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
