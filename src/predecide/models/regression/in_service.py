"""Units that have already run for a while, under a posterior that is held as nodes."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from predecide.core import checks
from predecide.core.arrays import Array, Index, floats, ignore_float_errors
from predecide.core.errors import InputError
from predecide.core.ranged import fixed
from predecide.distributions.distribution import Distribution, Subject
from predecide.distributions.law import Law
from predecide.distributions.mixed import Mixed, one_for_each
from predecide.inference.fleets import MOST_FLEETS, fleet_failures
from predecide.inference.node_population import NodePopulation
from predecide.models.fit import Fit, said
from predecide.models.regression.posteriors import Coefficients, OfOneFamily, Settings
from predecide.present import words


def _life_left(fit: Fit, posterior: Coefficients, rows: Settings, age: Array) -> Distribution:

    families = posterior.families_at(rows)
    law = Mixed.of([(NodePopulation(own.part.family, own.nodes_at(rows)).remaining(age), w) for own, w in families])
    return Distribution(fixed(law), Subject(f"the life left at age {said(age, 'as given')}", fit))


@dataclass(frozen=True, eq=False)
class Fleet:
    """Units of one group: each kind's settings, age and number."""

    rows: Settings
    ages: Array
    counts: Array

    def failures(self, own: OfOneFamily, within: float) -> Law:
        return fleet_failures(
            own.part.family, lambda kinds: own.shared_table(self.rows.take(kinds)), self.ages, self.counts, within
        )


def failures(
    fit: Fit, posterior: Coefficients, fleets: list[Fleet | None], within: ArrayLike, name: str
) -> Distribution:
    """With a fleet for each of the fit's groups, or None where it has no answer."""
    period = np.broadcast_to(fit._checked("within", within, checks.positive), len(fleets))
    if len(fleets) > MOST_FLEETS:
        raise InputError(f"Failures can be predicted for at most {MOST_FLEETS} groups or rows at a time.")
    laws: dict[int, Law] = {}
    for place, fleet in enumerate(fleets):
        if fleet is None or not np.broadcast_to(fit.usable, len(fleets))[place]:
            continue
        families = posterior.families_at(fleet.rows.take(0))
        laws[place] = Mixed.of([(fleet.failures(own, period[place]), weight) for own, weight in families if weight > 0])
    law = one_for_each(laws, len(fleets)) if fit.shape else laws[0]
    return Distribution(
        fixed(law), Subject(f"the number of failures in the next {said(floats(within), 'period')} among {name}", fit)
    )


@ignore_float_errors
def own_failures(fit: Any, posterior: Coefficients, within: ArrayLike) -> Distribution:
    """Among the running units of a fit to records."""
    running = fit.sample.summary.where(fit.sample.summary["high"] == np.inf)
    if not len(running.owner):
        raise InputError("No unit in these data is still running. Give ages, one for each unit in service.")
    if np.any(running["count"] % 1):
        raise InputError("This fit keeps only a sample of its units. Ask at(new) about units of given ages.")
    rows = Settings(
        fit.model.design.matrix(running.inputs).T, floats(running.owner), None, running.columns.get("variance")
    )

    def fleet(index: Index, group: int) -> Fleet:
        own = rows.take(index) if len(index) else Settings(rows.terms[:, :1], floats([group]))
        return Fleet(own, *(running[name][index] if len(index) else np.zeros(1) for name in ("low", "count")))

    fleets: list[Fleet | None] = [
        fleet(np.flatnonzero(running.owner == group), group) for group in range(min(running.n.size, MOST_FLEETS + 1))
    ]
    units = words.counted(float(running.n.sum()), "unit") + " in service"
    return failures(fit, posterior, fleets, within, "each group's running units" if fit.shape else units)


class InService(Fit):
    """A fit whose posterior is that of a regression at some rows. It also answers for units that are in service."""

    def _at_rows(self) -> tuple[Coefficients, Settings]:
        return self.model.regression._coefficients, self._summary  # type: ignore[attr-defined]

    @ignore_float_errors
    def predict(self, *, age: ArrayLike = 0) -> Distribution:
        """The distribution of the next observation; with `age`, of the life left in a unit that has run so long."""
        ages = self._checked("age", age, checks.non_negative)
        return super().predict() if ages.ndim == 0 and ages == 0 else _life_left(self, *self._at_rows(), ages)

    @ignore_float_errors
    def predict_failures(
        self, within: ArrayLike, ages: ArrayLike | None = None, *, counts: ArrayLike | None = None
    ) -> Distribution:
        """The distribution of how many units of these `ages`, `counts` of each, fail in the next `within`."""
        from predecide.models.censored_fit import units_aged

        if ages is None:
            raise InputError("Give ages, one for each unit in service; or ask the regression about its own units.")
        (posterior, rows), units = self._at_rows(), units_aged(ages, counts)
        fleets: list[Fleet | None] = [
            Fleet(rows.take(np.full(len(units.low), place)), units.low, units.count)
            for place in range(min(len(rows.codes), MOST_FLEETS + 1))
        ]
        return failures(self, posterior, fleets, within, words.counted(float(units.n), "unit") + " in service")
