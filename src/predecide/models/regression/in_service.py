"""Units that have already run for a while, under a posterior that is held as nodes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from predecide.core import checks
from predecide.core.arrays import Array, Index, floats, ignore_float_errors, with_fields
from predecide.core.errors import InputError
from predecide.core.ranged import fixed
from predecide.distributions.distribution import Distribution, Subject
from predecide.distributions.families.discrete import Binomial
from predecide.distributions.families.listed import Listed
from predecide.distributions.law import Law
from predecide.distributions.mixed import Mixed
from predecide.distributions.remaining import Remaining
from predecide.inference.family import Family, Theta
from predecide.inference.nodes import Nodes
from predecide.models.fit import Fit, said
from predecide.models.regression.at_rows import FitAtRows
from predecide.models.regression.posteriors import Coefficients, OfOneFamily, Settings
from predecide.numerics.threads import blocks
from predecide.present import words

FEW_UNITS = 100  # whose failures are added up exactly
MOST_FLEETS = 200


def _mixed(weighted: Sequence[tuple[Law, Array]]) -> Law:
    return weighted[0][0] if len(weighted) == 1 else Mixed(*zip(*weighted, strict=True))


def _life_left(family: Family, theta: Theta, age: Array) -> Law:
    return Remaining(family.law(theta, floats(1)), age, age)


def life_left(fit: Fit, posterior: Coefficients, rows: Settings, age: Array) -> Distribution:
    """The unit's survival so far is taken to be among the data already, so the weights stay as they are."""

    def of_one(own: OfOneFamily) -> Law:
        family = own.part.family
        return own.nodes_at(rows).mixture(partial(_life_left, family), age, highest_order=family.moment_order())

    law = _mixed([(of_one(own), weight) for own, weight in posterior.families_at(rows)])
    return Distribution(fixed(law), Subject(f"the life left at age {said(age, 'as given')}", fit))


@dataclass(frozen=True, eq=False)
class Fleet:
    """Units of one group: each kind's settings, age and number."""

    rows: Settings
    ages: Array
    counts: Array

    def chances(self, own: OfOneFamily, within: float) -> Iterator[tuple[Array, Array, Array]]:
        """For some kinds at a time: their numbers, their chances to fail at each node, and the nodes' weights."""
        for block in blocks(len(self.ages), 32):
            theta, weights = own.shared_table(self.rows.take(block))
            chances = _life_left(own.part.family, theta, self.ages[block, None]).cdf(within)
            yield self.counts[block], np.nan_to_num(chances), weights

    def failures(self, own: OfOneFamily, within: float) -> Law:
        """Given the parameters this is a sum of binomials. A large one is the binomial with its mean and variance."""
        units, mean, squares, weights = int(self.counts.sum()), floats(0), floats(0), np.ones(1)
        is_few = units <= FEW_UNITS
        masses = floats(np.eye(units + 1 if is_few else 1, 1))
        for counts, chances, weights in self.chances(own, within):  # noqa: B007
            mean, squares = mean + counts @ chances, squares + counts @ chances**2
            for chance in np.repeat(chances, counts.astype(int) * is_few, axis=0):
                masses = masses + chance * (np.roll(masses, 1, axis=0) - masses)
        if is_few:
            return Listed(masses @ weights, floats(units))
        trials = np.clip(np.ceil(np.nan_to_num(mean**2 / squares, nan=units) - 1e-9), 1, units)
        nodes = Nodes.of_table(floats(0), [trials[:, None], np.minimum(mean / trials, 1)[:, None]], weights[:, None])
        return with_fields(nodes.mixture(lambda at: Binomial(at[0], at[1], 1 - at[1])), most=floats(units))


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
        laws[place] = _mixed([(fleet.failures(own, period[place]), weight) for own, weight in families if weight > 0])
    law = one_for_each(laws, len(fleets)) if fit.shape else laws[0]
    return Distribution(
        fixed(law), Subject(f"the number of failures in the next {said(floats(within), 'period')} among {name}", fit)
    )


def one_for_each(laws: dict[int, Law], size: int) -> Law:
    """Laws that have no groups, as the entries of one that has. The first stands in for those that are missing."""
    weights = [floats(np.arange(size) == place) for place in laws]
    weights[0] += 1 - sum(weights)
    return Mixed(tuple(laws.values()), tuple(weights))


@ignore_float_errors
def own_failures(fit: Any, posterior: Coefficients, within: ArrayLike) -> Distribution:
    """Among the running units of a fit to records."""
    running = fit.sample.summary.where(fit.sample.summary["high"] == np.inf)
    if not len(running.owner):
        raise InputError("No unit in these data is still running. Give ages, one for each unit in service.")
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
        return super().predict() if ages.ndim == 0 and ages == 0 else life_left(self, *self._at_rows(), ages)

    @ignore_float_errors
    def predict_failures(
        self, within: ArrayLike, ages: ArrayLike | None = None, *, counts: ArrayLike | None = None
    ) -> Distribution:
        """The distribution of how many units of these `ages`, `counts` of each, fail in the next `within`."""
        from predecide.models.censored import _units_aged

        if ages is None:
            raise InputError("Give ages, one for each unit in service; or ask the regression about its own units.")
        (posterior, rows), units = self._at_rows(), _units_aged(ages, counts)
        fleets: list[Fleet | None] = [
            Fleet(rows.take(np.full(len(units.low), place)), units.low, units.count)
            for place in range(min(len(rows.codes), MOST_FLEETS + 1))
        ]
        return failures(self, posterior, fleets, within, words.counted(float(units.n), "unit") + " in service")


class LivesAtRows(InService, FitAtRows):
    """A regression of lifetimes at new rows."""

    @property
    def censoring(self) -> dict[str, Any]:
        """Of the data that were fitted."""
        return self.model.regression.censoring  # type: ignore[attr-defined, no-any-return]
