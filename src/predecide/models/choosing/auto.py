"""The family that the data call for."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar

import numpy as np

from predecide.core.arrays import Array, ignore_float_errors
from predecide.core.errors import InputError, listed
from predecide.data.files import File
from predecide.data.rows import Rows
from predecide.data.sample import Sample
from predecide.data.summaries.distinct import Distinct
from predecide.data.summaries.thinning import all_rows, thinned
from predecide.models.choosing.contest import Pick, contest, model_named
from predecide.models.choosing.spread import Spread, spread_of
from predecide.models.families.normal import Normal
from predecide.models.fit import Choice, Fit

OVERDISPERSED = 0.05  # the tail of the spread test under which rows get rates of their own
TOO_TIGHT = 0.001  # and the other tail, under which whole numbers are measurements
LARGE = 30  # counts from here up may as well be measurements
MEASURED = ("Normal", "LogNormal", "Gamma")
COUNTED = {"trials": ("Binomial", "BetaBinomial"), "exposure": ("Poisson", "NegativeBinomial")}


@dataclass(frozen=True)
class Auto:
    """Picks a family from the kind of data, their spread and their shape, and gives that model's ordinary fit.

    All groups get the same family, and `update` keeps it. `fit.model_name` is the pick, `fit.runner_up` is the fit of
    the second choice, and the printout says why.

    Examples:
        >>> fit = pre.Auto().fit([0, 7, 2, 15, 1, 4, 0, 9, 3, 22])
        >>> fit.model_name, fit.runner_up.model_name
        ('NegativeBinomial', 'Poisson')
    """

    roles: ClassVar[tuple[str, ...]] = (*Normal.roles, *COUNTED)
    follows_time: ClassVar[bool] = True

    @ignore_float_errors
    def fit(self, values: Any, *, data: Any = None, by: Any = None, **columns: Any) -> Any:
        """Fit the model that suits the data. It takes every argument that the `fit` of any of them does."""
        if columns.get("time") is not None:
            from predecide.models.dynamic.model import Dynamic

            return Dynamic().fit(values, data=data, by=by, **columns)
        given = [role for role, source in columns.items() if source is not None]
        for unknown in set(given) - set(self.roles):
            raise InputError(f"Auto takes no {unknown}=. It takes: {listed(self.roles[1:])}.")
        role = next((role for role in COUNTED if role in given), None)
        plain = "Binomial" if isinstance(data, File) and data.success is not None else "Normal"
        reader, sample = _read(COUNTED[role][0] if role else plain, values, data, by, columns)
        rows = sample.batches[0] if len(sample.batches) < 2 else all_rows(sample)
        assert rows is not None
        if role:
            pick = _by_spread(COUNTED[role], spread_of(rows, of_trials=role == "trials"))
        elif isinstance(sample.summary, Distinct):
            pick = _for_censored(sample.summary, rows)
        else:
            pick = _for_values(rows)

        def fitted(name: str) -> Fit:
            model = model_named(name)
            fit: Fit = model.fitted(
                sample if name == reader else Sample.of(model.summarise(rows), rows, sample.missing)
            )
            return fit

        fit, second = fitted(pick.names[0]), next(iter(pick.names[1:]), None)
        reason = f"automatically, because {pick.reason}" + f"; the runner-up is {second}" * bool(second)
        fit.choice = Choice(reason, partial(fitted, second) if second else None)
        return fit


def _read(name: str, values: Any, data: Any, by: Any, columns: Mapping[str, Any]) -> tuple[str, Sample[Any]]:
    """The sample as this family reads it, or as `Binomial` does if the values are no numbers but yes and no."""
    try:
        return name, model_named(name).observe(values, data, by, columns)
    except InputError as error:
        try:
            return "Binomial", model_named("Binomial").observe(values, data, by, columns)
        except InputError:
            raise error from None


def _by_spread(families: tuple[str, str], spread: Spread) -> Pick:
    if spread.p_above < OVERDISPERSED:
        return Pick(families[::-1], spread.in_words(families[0]))
    return Pick(families, f"these are counts, and nothing shows that they vary more than {families[0]} expects")


def _for_censored(summary: Distinct, rows: Rows) -> Pick:
    kinds = summary.kinds
    if np.any((summary.high <= 0) | (~kinds["below"] & (summary.low < 0))):
        return Pick(["Normal"], "some values are 0 or less")
    timed = np.any(kinds["running"] | kinds["within"])
    return contest(
        ("Weibull", "LogNormal") if timed else ("LogNormal", "Gamma", "Normal"), thinned(rows), censored=True
    )


def _for_values(rows: Rows) -> Pick:
    values = rows["values"]
    least = values.min(initial=np.inf)
    entrants = MEASURED
    if least >= 0 and rows.size and _are_whole(values):
        if values.max() <= 1:
            return Pick(["Binomial"], "every value is yes or no (1 or 0)")
        spread = spread_of(rows, of_trials=False)
        if not ((least > 0 and spread.p_below < TOO_TIGHT) or (least >= LARGE and spread.ratio < 0.1)):
            if spread.p_above >= OVERDISPERSED or least < LARGE:
                return _by_spread(COUNTED["exposure"], spread)
            entrants = ("Normal", "LogNormal", "NegativeBinomial")
    if least <= 0:
        return Pick(["Normal"], "some values are 0 or less")
    return contest(entrants, thinned(rows), censored=False)


def _are_whole(values: Array) -> bool:
    """Measurements are found out in the first few rows. Past 2⁵³ every double is whole."""
    return all(np.all(some == np.floor(some)) for some in (values[:100], values)) and bool(values.max() < 2**53)
