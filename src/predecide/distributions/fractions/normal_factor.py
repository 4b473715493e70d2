"""How many estimated sds from the estimated mean a normal interval must reach.

The factor does not depend on the mean or the sd, so each distinct case is solved once. It is solved on small rules,
each starting from the answer of the one before, and by the general search where no two of them agree.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import special

from predecide.core.arrays import Array, Mask, arrays_in, entries_at, equal_rows, floats, map_arrays, shape_of
from predecide.distributions.fractions.normal_share import NormalShare, error_rule, least_radius, parameter_rule
from predecide.distributions.fractions.requirements import CoverageRequirement, KOfM
from predecide.distributions.fractions.shares import MOST_RULED_TRIALS, probit_of_logit
from predecide.numerics.ladder import climbed, log_gamma_rule
from predecide.numerics.pieces import Curve
from predecide.numerics.roots import Function, remembering, secant
from predecide.numerics.special import gamma_tails

ORDERS = (8, 16, 32, 64, 128, 256, 512)
MOST_SIZES = 500  # beyond this many, as along a regression line, the factor is read from a curve


@dataclass(frozen=True, eq=False)
class Case:
    """The mean is as well known as from `n` values, and the sd is estimated on `df`, or known if that is None."""

    n: Array
    df: Array | None
    requirement: CoverageRequirement
    level: Array


Search = Callable[[Case, bool], Array]
Chance = Callable[[Case, int, bool, Mask], Function]


def normal_factor(case: Case, two_sided: bool, search: Search) -> Array:
    """The factor for each entry. `search` is the general method."""
    shape = shape_of(*arrays_in(case))
    known = ~np.isnan(sum(arrays_in(case), np.zeros(shape)))
    factors = np.full(shape, np.nan)
    if known.any():
        rows = map_arrays(case, lambda array: _collapsed(np.broadcast_to(array, shape)[known]))
        firsts, places = equal_rows([row for row in arrays_in(rows) if row.size > 1] or [np.zeros(1)])
        distinct = entries_at(rows, firsts)
        only_n_varies = sum(array.size > 1 for array in arrays_in(distinct)) == 1
        solve = _along_sizes if distinct.n.size > MOST_SIZES and only_n_varies else _solved
        factors[known] = solve(distinct, two_sided, search)[places]
    return factors


def _collapsed(row: Array) -> Array:
    return row[:1] if np.all(row == row[0]) else row


def _along_sizes(case: Case, two_sided: bool, search: Search) -> Array:
    def factor(error: Array) -> Array:
        return _solved(Case(error**-2, case.df, case.requirement, case.level), two_sided, search)

    error = case.n**-0.5
    return Curve.of(factor, [error.min(), error.max()], (), lambda factor: 1e-8 * (0.1 + np.abs(factor)))(error)


def _solved(case: Case, two_sided: bool, search: Search) -> Array:
    """An average is taken over the narrower of the fraction and the bar, so that the other is smooth between nodes."""

    def on_rules(chance: Chance, suits: Mask, otherwise: Callable[[Case], Array], case: Case) -> Array:
        return climbed(case, partial(_on_rule, chance, two_sided), ORDERS, suits=suits, otherwise=otherwise)

    def over_bar(case: Case) -> Array:
        suits = np.asarray(case.df is not None and case.df < 30 * case.n)
        return on_rules(_over_bar, suits, lambda left: search(left, two_sided), case)

    if not isinstance(case.requirement, KOfM):
        return over_bar(case)
    centre, width = case.requirement.score_location_scale()
    sharp = np.hypot(1 / np.sqrt(case.n), 0 if case.df is None else (np.abs(centre) + 1) / np.sqrt(2 * case.df))
    suits = (sharp < 2 * width) & (case.requirement.m <= MOST_RULED_TRIALS)
    return on_rules(_over_parameters, suits, over_bar, case)


def _on_rule(rule: Chance, two_sided: bool, case: Case, order: int, last: Array) -> Array:
    """Solve for the factor's inverse sinh, which is nearly its log where it is large."""
    met, target = case.level < 0.5, special.ndtri(case.level)
    chance = rule(case, order, two_sided, met)

    @remembering
    def gap(stretched: Array) -> Array:
        return floats(np.where(met, 1, -1) * special.ndtri(np.minimum(chance(np.sinh(stretched)), 1)) - target)

    centre, width = case.requirement.score_location_scale()
    if two_sided:
        centre = -special.ndtri(special.ndtr(-centre) / 2)
    noise = (0 if two_sided else 1 / case.n) + (0 if case.df is None else centre**2 / (2 * case.df))
    spread = np.sqrt(width**2 + noise)
    guess = np.maximum(centre + spread * target, centre / 4 if two_sided else -np.inf)
    start = np.arcsinh(np.where(np.isnan(last), guess, last))
    return np.sinh(secant(gap, start, spread / np.cosh(start), 0 if two_sided else -50, 50, within=1e-7))


def _over_parameters(case: Case, order: int, two_sided: bool, met: Mask) -> Function:
    """The chance that a factor meets a k-of-m rule (or fails it, where not `met`), averaged over the parameters."""
    k_of_m = case.requirement
    assert isinstance(k_of_m, KOfM)
    ratios, errors, weights = parameter_rule(case.df, order, folded=two_sided)

    def chance(factor: Array) -> Array:
        limits = (floats(0), factor) if two_sided else (factor, None)
        hit, miss = NormalShare(floats(np.nan), case.n, case.df, *limits).chances_at(ratios, errors)
        return floats((weights * k_of_m.one_side(hit, miss, met)).sum(axis=(0, 1)))

    return chance


def _over_bar(case: Case, order: int, two_sided: bool, met: Mask) -> Function:
    """The chance that a factor meets any requirement (or fails it), averaged over the bar that τ must pass."""
    assert case.df is not None
    half_df, (bar, across) = case.df / 2, (column[:, None] for column in case.requirement.logit_rule(order))
    if not two_sided:
        y, along = log_gamma_rule(half_df, order)
        ratio, needed, way = np.exp(y / 2), probit_of_logit(bar), np.where(met, 1, -1) * np.sqrt(case.n)
        return lambda factor: (across * along * special.ndtr(way * (factor * ratio - needed))).sum(axis=(0, 1))
    errors, along = error_rule(2 * order, folded=True)
    radius = least_radius(errors / np.sqrt(case.n), bar)

    def chance(factor: Array) -> Array:
        too_narrow, enough = gamma_tails(half_df, half_df * (radius / factor) ** 2)
        return floats((across * along * np.where(met, enough, too_narrow)).sum(axis=(0, 1)))

    return chance
