"""The outlook under any family: draw the rest of the study many times, and refit each ending as a group."""

from dataclasses import dataclass, replace
from itertools import compress
from typing import Any

import numpy as np
from scipy import special

from predecide.analyses.comparison.contrasts import Contrast
from predecide.analyses.trials.families import parts_of, shares_of
from predecide.analyses.trials.interim.study import Outlook, Study, arms_in
from predecide.core.arrays import Array, Mask, Pair, floats
from predecide.core.errors import InputError
from predecide.core.progress import tracked
from predecide.data.sample import Sample
from predecide.inference.family import LINKS
from predecide.inference.grid.population import GridBacked
from predecide.models.fit import Fit
from predecide.models.one_sample import OneSample
from predecide.numerics.density_grid import COARSE
from predecide.numerics.ladder import normal_rule
from predecide.numerics.low_discrepancy import unit_points
from predecide.present import words

POINTS, SHIFTS = 128, 8  # quasi-random endings, and the random shifts of them whose spread gives the standard error
GAP_NODES, COARSE_GAP_NODES = 16, 8
LEAST_COARSE_DOUBT = 0.005  # from which coarse grids misjudge far fewer endings than the standard error
MOST_ROWS = 2_000  # of an arm at the end
MOST_STUDIES = 50  # groups times sizes


def can_refit(fit: Fit) -> bool:
    """Whether every arm is one sample of a parametric family."""
    models = [model for arm in arms_in(fit) for model in arm.model.alternatives]
    is_plain = all(isinstance(model, OneSample) and not model.is_estimate for model in models)
    return is_plain and not (isinstance(fit, Contrast) and fit.pooled)


@dataclass(frozen=True, eq=False)
class RefittedStudy(Study):
    vouched_places = 0
    chart_shares = (0, 0.5, 1, 2)

    def conditions(self) -> list[str]:
        arm = self.arms[0]
        if arm.typical_size() is not None:
            return ["The rows to come are taken to be as large as the average row so far."]
        if self.follow_up is None and arm.sample.roles - {"values", "counts"}:
            return ["The values to come are taken to be seen in full, with no censoring."]
        return super().conditions()

    def outlook(self, sizes: tuple[Array, ...]) -> list[Pair]:
        each = np.broadcast_arrays(*self.going_on(sizes), self.fit.usable)
        places = list(map(tuple, np.argwhere(each[-1])))
        if len(places) > MOST_STUDIES:
            raise InputError(
                f"Under {self.fit.model_name} each group and size is simulated, and the limit is {MOST_STUDIES}, but "
                f"there are {len(places):,}. Ask about fewer at a time, or fit Normal, Binomial or Poisson."
            )
        found = np.full((3, *each[-1].shape), np.nan)
        for place in tracked(places, "Looking ahead"):
            fit = self.fit[self.fit.groups[place[-1] % len(self.fit.groups)]] if self.fit.groups else self.fit
            found[(slice(None), *place)] = self._simulated(fit, [float(size[place]) for size in each[:-1]])
        return [(figure, figure) for figure in map(floats, found)]

    def _simulated(self, fit: Fit, futures: list[float]) -> Outlook:
        if np.isinf(futures[0]):
            return Outlook(self.limit(fit._populations.middle()))
        if not any(futures):
            return Outlook(floats(self._is_shown(fit)))
        rng, arms = np.random.default_rng(self.seed), arms_in(fit)
        shifted = unit_points(POINTS, 2 * len(arms))[:, None] + rng.random((2 * len(arms), SHIFTS, 1))
        points = np.clip(np.abs(2 * (shifted % 1) - 1), 1e-9, 1 - 1e-9).reshape(len(arms), 2, -1)
        finals = [_endings(*each, self.follow_up, rng) for each in zip(arms, futures, points, strict=True)]
        if self._is_coarse:
            for final in compress(finals, futures):
                _coarsen(final)
        is_shown = self._is_shown(finals[0]) if len(finals) == 1 else self._is_gap_shown(finals)
        shares = is_shown.reshape(SHIFTS, POINTS).mean(axis=1)
        return Outlook(floats(shares.mean()), max(float(shares.std(ddof=1)) / SHIFTS**0.5, 1 / (POINTS * SHIFTS)))

    @property
    def _is_coarse(self) -> bool:
        return bool(min(self.claim.standard.level, self.claim.standard.doubt) >= LEAST_COARSE_DOUBT)

    def _is_shown(self, fit: Fit) -> Mask:
        posterior, quantity = fit._populations.middle(), self.claim.quantity
        return self.claim.met(posterior.predictive() if quantity == "next" else posterior.parameter(quantity))

    def _is_gap_shown(self, finals: list[Fit]) -> Mask:
        """By a fixed rule over the narrower arm, which is many times quicker than the contrast's own integral."""
        claim, (scores, weights) = self.claim, normal_rule(COARSE_GAP_NODES if self._is_coarse else GAP_NODES)
        laws = [final._populations.middle().parameter(claim.quantity) for final in finals]
        widths = [np.nanmedian(law.rough_location_scale()[1]) for law in laws]
        over = int(widths[1] * (claim.value if claim.of_ratio else 1) < widths[0])
        values, sign = laws[over].at_score(scores), 1 if over else -1
        moved = (values * side.value**sign if claim.of_ratio else values + sign * side.value for side in claim.sides)
        doubts = (laws[1 - over].tails(at)[side.upward != over] for side, at in zip(claim.sides, moved, strict=True))
        return claim.standard.allows(floats(weights[:, 0] @ floats(sum(doubts))))


def _coarsen(final: Fit) -> None:
    for part in parts_of(final._populations.middle()):
        if isinstance(part, GridBacked):
            part.family.precision = COARSE


def _parameters(arm: Fit, shares: Array) -> list[Array]:
    """Values of the family's parameters that cut the posterior at these shares, in the order of the first."""
    population, thetas, weights = arm._populations.middle(), [], []
    each = zip(arm.model.alternatives, parts_of(population), shares_of(population), strict=True)
    for model, part, weight in each:
        theta, masses = _nodes(model, part, arm._summary)
        thetas.append(theta)
        weights.append(weight * masses / masses.sum())
    theta = np.concatenate(thetas, axis=1)
    order = np.argsort(theta[0], kind="stable")
    passed = np.concatenate(weights)[order].cumsum()
    return list(theta[:, order[passed.searchsorted(shares * passed[-1])]])


def _nodes(model: Any, population: Any, summary: Any) -> Pair:
    if len(model.links) == 1:
        [(name, link)], shares = model.links.items(), unit_points(POINTS * SHIFTS, 1)
        return LINKS[link].apply(population.parameter(name).ppf(shares)), np.ones(shares.size)
    nodes = population.nodes or model.gridded(summary).nodes
    places, weights = nodes.padded(np.atleast_1d(nodes.places).astype(np.intp))
    return floats(np.broadcast_arrays(*nodes.components.parts_at(places[0]))), weights[0]


def _endings(arm: Fit, future: float, points: Array, follow_up: float | None, rng: np.random.Generator) -> Fit:
    """The arm's final fit, with a group for each ending. The points set the parameters and the rows' mean score."""
    if not future:
        return arm
    typical, model, count = arm.typical_size(), arm.model, points.shape[1]
    size = 1.0 if typical is None else float(typical)
    whole, rest = divmod(future, size)
    if whole + np.size(getattr(arm._summary, "count", 0)) > MOST_ROWS:
        raise InputError(
            f"Under {arm.model_name} the study is simulated row by row, and the limit is {MOST_ROWS:,} rows in an arm. "
            f"For {words.stated(future)} more, fit Normal, Binomial or Poisson, or use future=math.inf."
        )
    sizes = floats([size] * int(whole) + [rest] * (rest > 1e-9 * size))[:, None]
    scores = rng.standard_normal((len(sizes), count))
    scores += special.ndtri(points[1]) / len(sizes) ** 0.5 - scores.mean(axis=0)
    assert model.family is not None
    values = np.clip(model.family.law(_parameters(arm, points[0]), sizes).at_score(scores), -1e150, 1e150)
    columns: dict[str, Any] = {role: np.repeat(sizes, count) for role in ("trials", "exposure") if role in model.roles}
    if follow_up is not None:
        values, columns["censored"] = np.minimum(values, follow_up), np.ravel(values > follow_up)
    later = model.observe(values.ravel(), None, np.tile(np.arange(count), len(sizes)), columns)
    so_far = type(arm._summary).stacked([arm.sample.summary] * count)
    return model.fitted(Sample(so_far, later.groups, np.zeros(count)).plus(replace(later, batches=())))
