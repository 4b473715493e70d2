"""The area-level model with the variance between areas averaged over, for estimates and for proportions."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from predecide.analyses.areas.fay_herriot import EXACT, FayHerriot
from predecide.analyses.areas.method import Borrowed, as_normal
from predecide.core.arrays import Array, Pair, floats, leading
from predecide.data.summaries.summary import Events
from predecide.distributions.families.continuous import Beta
from predecide.distributions.law import Law
from predecide.distributions.numerical.quantile_table import SCORES, Knots, QuantileTable
from predecide.inference.family import LINKS
from predecide.models.families.binomial import Binomial
from predecide.models.pooled.area_level import Spreads, WeightedLine, normal_mixture
from predecide.models.pooled.general import MOST_COEFFICIENTS, GeneralHierarchy
from predecide.models.pooled.hierarchy import Layout, Targets, estimate_scale
from predecide.models.pooled.population import GroupPopulation
from predecide.models.pooled.shared import SpreadPrior
from predecide.numerics.ladder import normal_rule
from predecide.numerics.roots import solve_rising

NODES = 24  # about how many values of the variance a fit works through at once
KNOWN = 1e-4  # the variance, in typical ones, that a known area has in the regression: equal ones must not rule it
ROUNDS, DAMPING, LEAST_PRECISION = 8, 0.85, 1e-4
MOST_INTEGRATED = 2000  # areas
RULE = tuple(map(np.ravel, normal_rule(21)))
SCORE_WEIGHTS = floats(special.softmax(-(SCORES**2) / 2))


@dataclass(frozen=True, eq=False)
class Hierarchical(FayHerriot):
    def prior(self, direct: Array, se: Array, unit: Array) -> SpreadPrior:
        return SpreadPrior(estimate_scale((direct - direct[..., :1]) / unit, (se / unit) ** 2), is_cauchy=True)

    def plugged_in(self, direct: Array, se: Array) -> Borrowed:
        return FayHerriot.fit(self, direct, se)

    def fit(self, direct: Array, se: Array) -> Borrowed:
        data, regressors = self.standard(direct, se), self.fitted_regressors
        floored = np.where(se > 0, np.maximum(data.variances, EXACT), KNOWN)
        spreads = Spreads.of(regressors, data.rest, floored, self.prior(direct, se, data.unit))
        each = [
            self.given(data, between, WeightedLine(regressors, data.rest, between + floored))
            for between in spreads.variances[..., None]
        ]

        def averaged(figures: list[Array]) -> Array:
            return floats(np.tensordot(spreads.weights, figures, 1))

        means, sds = floats([one.estimate for one in each]), floats([one.se for one in each])
        is_known = self.everywhere(se + 0 * direct, 1) == 0
        estimate = np.where(is_known, self.everywhere(direct, 0), averaged(list(means)))
        levels, slopes = (averaged([one.line[place] for one in each]) for place in (0, 1))
        return Borrowed(
            estimate=estimate,
            se=np.where(is_known, 0, np.sqrt(averaged(list(sds**2 + (means - estimate) ** 2)))),
            shrinkage=averaged([one.shrinkage for one in each]),
            centre=averaged([one.centre for one in each]),
            between_variance=spreads.median * data.unit[..., 0] ** 2,
            line=(levels, slopes),
            parts=(spreads.weights, means - estimate, sds),
        )

    def law(self, found: Borrowed) -> Law:
        weights, gaps, sds = found.parts
        parts = as_normal(found.estimate + gaps * (found.se > 0), sds)
        return normal_mixture(weights, parts.loc, parts.scale)

    @property
    def width(self) -> int:
        return NODES * super().width

    def describe(self) -> str:
        return f"Fay-Herriot, with the variance between areas averaged over; {self.covariates.describe()}"


@dataclass(frozen=True, eq=False)
class HierarchicalProportions(Hierarchical):
    """Binomial samples, with the regression on the log odds.

    Expectation propagation (Minka) finds for each sample the normal estimate of the log odds that has the same effect
    on the area's posterior mean and variance. Those estimates then go through the normal model, which
    serves for simulated surveys and for very many areas or regions.
    """

    sizes: Array  # of the sampled areas

    def prior(self, direct: Array, se: Array, unit: Array) -> SpreadPrior:
        return SpreadPrior(1 / unit[..., 0], is_cauchy=False)

    def fit(self, direct: Array, se: Array) -> Borrowed:
        events, sizes = self.everywhere(direct * self.sizes, 0), self.everywhere(self.sizes, 0)
        pooled = (events.sum(axis=-1, keepdims=True) + 0.5) / (sizes.sum() + 1)
        start = (events + 2 * pooled) / (sizes + 2)
        precision = sizes * start * (1 - start)
        pull = precision * special.logit(start) + events - sizes * start
        for _ in range(ROUNDS):
            own = np.maximum(precision[..., self.sampled], LEAST_PRECISION)
            found = super().fit(pull[..., self.sampled] / own, own**-0.5)
            nodes = found.estimate + found.se * leading(RULE[0], events.shape)
            ratio = (events - pull + precision * nodes / 2) * nodes - sizes * np.logaddexp(0, nodes)
            weights = floats(special.softmax(ratio + np.log(leading(RULE[1], events.shape)), axis=0))
            mean, variance = _moments(nodes, weights)
            if np.max(np.abs(mean - found.estimate) + np.abs(np.sqrt(variance) - found.se) - 0.01 * found.se) < 0:
                break
            sharper = np.maximum(precision + DAMPING * (1 / variance - found.se**-2), LEAST_PRECISION * self.sampled)
            pull = pull + (found.se**-2 + sharper - precision) * (found.estimate + DAMPING * (mean - found.estimate))
            pull, precision = pull - found.estimate / found.se**2, sharper
        estimate, variance = _moments(special.expit(nodes), weights)
        centre = special.expit(found.centre)
        between = found.between_variance * np.mean((centre * (1 - centre)) ** 2, axis=-1)
        found = found._replace(
            estimate=estimate, se=np.sqrt(variance), centre=centre, between_variance=between, parts=()
        )
        is_small = len(sizes) <= MOST_INTEGRATED and len(self.covariates.names) <= MOST_COEFFICIENTS
        return self._integrated(found, events, sizes) if direct.ndim == 1 and is_small else found

    def _integrated(self, found: Borrowed, events: Array, sizes: Array) -> Borrowed:
        """With each area's posterior from the binomial likelihood itself. Normal estimates miss the skew of a few."""
        study, groups = np.zeros(len(sizes), dtype=np.intp), np.arange(len(sizes))[None]
        x = np.column_stack([np.ones(len(sizes)), self.covariates.regressors.terms.T])
        hierarchy = GeneralHierarchy(
            Binomial(), Layout(Events(events, sizes, sizes), study, 1, groups, x), None
        ).solved()
        if hierarchy.place[0] < 0:
            return found
        rate = GroupPopulation(hierarchy, Targets(study, groups, x), study.shape).predictor().at_score(SCORES[:, None])
        estimate, variance = _moments(special.expit(rate), SCORE_WEIGHTS[:, None])
        return found._replace(estimate=estimate, se=np.sqrt(variance), parts=(rate,))

    def law(self, found: Borrowed) -> Law:
        """From the quantiles of the log odds, or else the beta law with the posterior's mean and variance."""
        if found.parts:
            [log_odds] = found.parts

            def excess(shift: Array) -> Array:
                """Of the mean over the estimate, which a `total` may have moved."""
                return floats(SCORE_WEIGHTS @ special.expit(log_odds + shift) / found.estimate - 1)

            knots = Knots((log_odds + solve_rising(excess, 0 * found.se, floats(0.1))).T, *LINKS["logit"])
            return QuantileTable(floats(np.arange(len(found.se))), floats(np.inf), knots)
        size = np.maximum(found.estimate * (1 - found.estimate) / found.se**2 - 1, 1e-3)
        return Beta(size * found.estimate, size * (1 - found.estimate))

    @property
    def width(self) -> int:
        return 4 * super().width

    def describe(self) -> str:
        spread = "with the variance between areas averaged over"
        return f"binomial samples and a regression on the log odds, {spread}; {self.covariates.describe()}"


def _moments(values: Array, weights: Array) -> Pair:
    mean = np.sum(weights * values, axis=0)
    return mean, np.sum(weights * (values - mean) ** 2, axis=0)
