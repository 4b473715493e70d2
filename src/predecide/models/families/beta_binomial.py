"""Successes that vary more between rows than binomial ones do."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar

from predecide.core.arrays import quietly
from predecide.data.rows import Role, Rows
from predecide.data.summaries.counted import Counted
from predecide.data.summaries.summary import Events
from predecide.models.families.binomial import Binomial
from predecide.models.families.negative_binomial import DispersedModel
from predecide.models.posterior import Posterior
from predecide.present import words


@dataclass(frozen=True)
class BetaBinomial(DispersedModel):
    """Successes in `trials=`, at a rate that differs from row to row. `posterior` takes "rate" and "dispersion".

    The dispersion is the correlation between two trials of one row, so 0 is `Binomial`. `predict()` is one trial, and
    `predict_total(m)` is one new row of m trials. `fit` also takes `counts`.

    Examples:
        >>> fit = pre.BetaBinomial().fit([2, 9, 4, 15, 1, 7, 12, 3], trials=[40, 52, 61, 48, 35, 70, 55, 44])
        >>> round(fit.predict_total(50).probability(above=15), 3)
        0.089
    """

    roles: ClassVar[Mapping[str, Role]] = Binomial.roles
    value_noun: ClassVar[str] = Binomial.value_noun
    plain: ClassVar[str] = "Binomial"

    def summarise(self, rows: Rows) -> Counted:
        Binomial().summarise(rows)  # for its checks
        return Counted.from_rows(rows)

    @quietly
    def posterior(self, seen: Counted) -> Posterior:
        from predecide.models.gridded.beta_mixed import BetaMixedLikelihood, BetaMixedPosterior

        return BetaMixedPosterior(BetaMixedLikelihood(seen))

    def describe_data(self, seen: Counted) -> str:
        successes, trials = seen.total(seen.events), seen.total(seen.exposure)
        return f"{Binomial().describe_data(Events(successes, trials, trials))}, in {words.counted(seen.n.sum(), 'row')}"

    def describe_next(self, m: str) -> str:
        return f"the next {m} trials (each in a row of its own)"

    def describe_span(self, m: str) -> str:
        return f"the next row of {m} trials"
