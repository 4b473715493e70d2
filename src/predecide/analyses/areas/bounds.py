"""What the estimates are held to: proportions to [0, 1], and their sum to a published total."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from predecide.analyses.areas.method import Borrowed
from predecide.analyses.areas.survey import Survey
from predecide.core import checks
from predecide.core.arrays import Array, Pair, floats
from predecide.core.errors import InputError
from predecide.distributions.law import Cut
from predecide.distributions.transformed import Transformed
from predecide.numerics.roots import solve_rising


@dataclass(frozen=True, eq=False)
class Clipped(Transformed):
    """X, with what lies below 0 or above 1 moved to there."""

    def forward(self, x: Array) -> Array:
        return np.clip(x, 0, 1)

    def inverse(self, y: Array) -> Array:
        return np.where(y < 0, -np.inf, np.where(y >= 1, np.inf, y))

    def slope(self, x: Array) -> Array:
        return floats(1)

    def partial_moments(self, order: int, cut: Cut) -> Pair:
        at, sides = self.forward(cut.at), []
        for end in (0, 1):
            first, second, first_past, second_past = (
                Cut(self.base, floats(point)).moments(power)[end] for point in (at, end) for power in (1, 2)
            )
            first, outside = first - first_past, np.maximum((at - cut.at) * (2 * end - 1), 0)
            second = second - second_past - 2 * np.abs(end - at) * first_past
            sides.append(np.maximum(first + outside if order == 1 else second + outside * (2 * first + outside), 0))
        return sides[0], sides[1]


def checked_total(total: object, survey: Survey, *, has_population: bool) -> float | str | None:
    if total is None:
        return None
    if not has_population:
        raise InputError("total is the sum of population × estimate, so give population too.")
    if isinstance(total, str):
        return checks.one_of("total", total, ("direct",))
    if np.isnan(survey.population).any():
        raise InputError('total needs a positive population for every area, also without a sample. Or use "direct".')
    return checks.finite.one("total", total)


def benchmarked(found: Borrowed, survey: Survey, total: float | str) -> Borrowed:
    """Every area moves by as many of its standard errors, so none moves far. Proportions move in their log odds."""
    people = np.where(survey.sampled, survey.population, 0) if total == "direct" else survey.population
    wanted = people @ np.nan_to_num(survey.direct) if total == "direct" else float(total)
    shares = (people > 0) * found.se / found.se.max()
    if survey.n is None:
        return found._replace(estimate=found.estimate + shares * (wanted - people @ found.estimate) / (people @ shares))
    if not 0 < wanted < people.sum():
        raise InputError(f"For proportions, total must lie between 0 and the population, {people.sum():,.12g}.")
    inner = np.clip(found.estimate, 1e-9, 1 - 1e-9)
    rates = shares / np.maximum(inner * (1 - inner), found.se)

    def moved(step: Array) -> Array:
        return floats(special.expit(special.logit(inner) + step[..., None] * rates / rates.max()))

    step = solve_rising(lambda step: moved(step) @ people / wanted - 1, floats(0), floats(0.1))
    return found._replace(estimate=moved(floats(step)))
