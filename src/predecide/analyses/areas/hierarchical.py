"""The area-level model with the variance between areas averaged over, for estimates and for proportions."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from predecide.analyses.areas.fay_herriot import EXACT, FayHerriot, Standard
from predecide.analyses.areas.method import Borrowed, as_normal
from predecide.analyses.areas.strays import Strays
from predecide.core.arrays import Array, Pair, Real, floats, leading
from predecide.core.progress import tracked
from predecide.data.summaries.summary import Events
from predecide.distributions.families.continuous import Beta
from predecide.distributions.law import Law
from predecide.distributions.mixed import Mixed
from predecide.distributions.numerical.quantile_table import SCORES, Knots, QuantileTable
from predecide.inference.family import LINKS
from predecide.models.families.binomial import Binomial
from predecide.models.pooled.area_level import Regressors, Spreads, WeightedLine, normal_mixture
from predecide.models.pooled.general import MOST_COEFFICIENTS, GeneralHierarchy
from predecide.models.pooled.hierarchy import Layout, Targets, estimate_scale
from predecide.models.pooled.population import GroupPopulation
from predecide.models.pooled.shared import SpreadPrior
from predecide.numerics.ladder import normal_rule
from predecide.numerics.roots import solve_rising
from predecide.numerics.special import softplus
from predecide.numerics.threads import blocks

NODES = 24  # about how many values of the variance a fit works through at once
KNOWN = 1e-4  # the variance, in typical ones, that a known area has in the regression: equal ones must not rule it
ROUNDS, DAMPING, SETTLED, LEAST_PRECISION = 16, 0.85, 0.002, 1e-4
WIDEST_LOG_ODDS = 30.0  # of the regression: further out, a proportion rounds to 1
FAR = 4.0  # a deviance from the regression past which an estimate made near it misjudges how rare the count is
BLOCK = 4096  # areas that are tabulated at a time
RULE = tuple(map(np.ravel, normal_rule(21)))
SCORE_WEIGHTS = floats(special.softmax(-(SCORES**2) / 2))


@dataclass(frozen=True, eq=False)
class Hierarchical(FayHerriot):
    def prior(self, direct: Array, se: Array, unit: Array) -> SpreadPrior:
        return SpreadPrior(estimate_scale((direct - direct[..., :1]) / unit, (se / unit) ** 2), is_cauchy=True)

    def plugged_in(self, direct: Array, se: Array) -> Borrowed:
        return FayHerriot.fit(self, direct, se)

    def fit(self, direct: Array, se: Array) -> Borrowed:
        data, model = self._model(direct, se)
        spreads = Spreads.of(*model)
        strays = Strays.of(*model, spreads)
        if not strays.share.any():
            return self._averaged(direct, se, spreads)
        found = self._averaged(direct, se, Spreads.of(*model, strays.kept), strays.kept)
        pull = data.variances / (data.variances + strays.variance)
        mean = np.where(self.sampled, self.everywhere(direct - data.unit * pull * strays.gap, 0), found.estimate)
        sd = self.everywhere(se * np.sqrt(1 - pull), np.sqrt(found.se**2 + strays.wide * data.unit**2))
        return self._with_strays(found, strays, mean, sd, self.everywhere(pull, 1))

    def _model(self, direct: Array, se: Array) -> tuple[Standard, tuple[Regressors, Array, Array, SpreadPrior]]:
        """The data in standard units, and what the posterior of the variance between areas rests on."""
        data = self.standard(direct, se)
        floored = np.where(se > 0, np.maximum(data.variances, EXACT), KNOWN)
        return data, (self.fitted_regressors, data.rest, floored, self.prior(direct, se, data.unit))

    def _with_strays(self, found: Borrowed, strays: Strays, mean: Array, sd: Array, pull: Array) -> Borrowed:
        """The normal model's figures, mixed with those that each area would have as a stray."""
        chance, apart = self.everywhere(strays.chance, strays.share), mean - found.estimate
        return found._replace(
            estimate=found.estimate + chance * apart,
            se=np.sqrt((1 - chance) * (found.se**2 + chance * apart**2) + chance * sd**2),
            shrinkage=found.shrinkage + chance * (pull - found.shrinkage),
            stray_chance=chance,
            stray_part=(np.stack([found.estimate, mean]), np.stack([found.se, sd])),
        )

    def _averaged(self, direct: Array, se: Array, spreads: Spreads, kept: Real = 1) -> Borrowed:
        """The figures of the normal model."""
        data, (regressors, rest, floored, _) = self._model(direct, se)
        each = [
            self.given(data, between, WeightedLine(regressors, rest, (between + floored) / kept))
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
            stray_chance=np.zeros(estimate.shape),
        )

    def law(self, found: Borrowed) -> Law:
        if found.stray_chance is None or not found.stray_part:
            return self._ordinary_law(found)
        chance, (means, (sd, stray_sd)) = found.stray_chance, found.stray_part
        mean, stray_mean = self._moved(means, np.stack([1 - chance, chance]), found.estimate)
        laws = self._ordinary_law(found._replace(estimate=mean, se=sd)), self._by_moments(stray_mean, stray_sd)
        return Mixed(laws, (1 - chance, chance))

    def _moved(self, values: Array, weights: Array, mean: Array) -> Array:
        """The values, shifted to this weighted mean: a `total` may have moved the estimates."""
        return floats(values + (mean - np.sum(weights * values, axis=0)))

    def _ordinary_law(self, found: Borrowed) -> Law:
        weights, gaps, sds = found.parts
        parts = as_normal(found.estimate + gaps * (found.se > 0), sds)
        return normal_mixture(weights, parts.loc, parts.scale)

    def _by_moments(self, mean: Array, sd: Array) -> Law:
        return as_normal(mean, sd)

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
    serves for simulated surveys and for very many regions.
    """

    sizes: Array  # of the sampled areas

    def prior(self, direct: Array, se: Array, unit: Array) -> SpreadPrior:
        return SpreadPrior(1 / unit[..., 0], is_cauchy=False)

    def fit(self, direct: Array, se: Array) -> Borrowed:
        events, sizes = self.everywhere(direct * self.sizes, 0), self.everywhere(self.sizes, 0)
        found, sites = self._propagated(events, sizes)
        data, model = self._model(*self._true_to_the_tails(direct, found.centre[..., self.sampled], sites))
        strays = Strays.of(*model, Spreads.of(*model))
        if not strays.share.any():
            return self._integrated(found, events, sizes)
        kept = self.everywhere(strays.kept, 1)
        found = self._integrated(self._propagated(kept * events, kept * sizes)[0], kept * events, kept * sizes)
        # A stray's prior is the beta law about the regression that pulls it as hard as the wide law of log odds does.
        centre, wide = found.centre, self.everywhere(strays.variance, strays.wide) * data.unit**2
        rise = sizes * (self.everywhere(direct, 0) - centre) / (sizes + 1)
        run = np.log1p(rise / centre) - np.log1p(-rise / (1 - centre))  # the same step, in log odds
        worth = np.where(rise == 0, 1 / (centre * (1 - centre)), run / rise) / wide
        mean = (events + worth * centre) / (sizes + worth)
        sd = np.sqrt(mean * (1 - mean) / (sizes + worth + 1))
        return self._with_strays(found, strays, mean, sd, worth / (sizes + worth))

    def _true_to_the_tails(self, direct: Array, centre: Array, sites: Pair) -> Pair:
        """Normal estimates of the log odds. Those far from the regression get the score that their deviance gives."""
        deviance = 2 * self.sizes * (special.rel_entr(direct, centre) + special.rel_entr(1 - direct, 1 - centre))
        own = special.logit((direct * self.sizes + 0.5) / (self.sizes + 1))
        matched = own, np.abs(own - special.logit(centre)) / np.sqrt(deviance)
        log_odds, se = np.where((deviance > FAR) & (matched[1] > 0), matched, sites)
        return log_odds, se

    def _propagated(self, events: Array, sizes: Array) -> tuple[Borrowed, Pair]:
        """The figures without strays, and the normal estimates and errors that stand for the samples."""
        pooled = (events.sum(axis=-1, keepdims=True) + 0.5) / (sizes.sum(axis=-1, keepdims=True) + 1)
        start = (events + 2 * pooled) / (sizes + 2)
        precision = sizes * start * (1 - start)
        pull = precision * special.logit(start) + events - sizes * start
        for _ in range(ROUNDS):
            own = np.maximum(precision[..., self.sampled], LEAST_PRECISION)
            sites = pull[..., self.sampled] / own, own**-0.5
            found = self._averaged(*sites, Spreads.of(*self._model(*sites)[1]))
            nodes = found.estimate + found.se * leading(RULE[0], events.shape)
            ratio = (events - pull + precision * nodes / 2) * nodes - sizes * softplus(nodes)
            weights = floats(special.softmax(ratio + np.log(leading(RULE[1], events.shape)), axis=0))
            mean, variance = _moments(nodes, weights)
            variance = np.maximum(variance, found.se**2 / 100)  # the rule cannot resolve less, and may give 0
            sharper = np.maximum(precision + DAMPING * (1 / variance - found.se**-2), LEAST_PRECISION * self.sampled)
            # Where areas are pooled hard, a poor estimate hardly moves its own area, but all of them set the variance.
            moves = np.abs(mean - found.estimate) + np.abs(np.sqrt(variance) - found.se)
            if np.all(moves < SETTLED * found.se) and np.abs(sharper - precision).sum() < SETTLED * precision.sum():
                break
            pull = pull + (found.se**-2 + sharper - precision) * (found.estimate + DAMPING * (mean - found.estimate))
            pull, precision = pull - found.estimate / found.se**2, sharper
        estimate, variance = _moments(special.expit(nodes), weights)
        centre = special.expit(np.clip(found.centre, -WIDEST_LOG_ODDS, WIDEST_LOG_ODDS))
        between = found.between_variance * np.mean((centre * (1 - centre)) ** 2, axis=-1)
        found = found._replace(
            estimate=estimate, se=np.sqrt(variance), centre=centre, between_variance=between, parts=()
        )
        return found, sites

    def _integrated(self, found: Borrowed, events: Array, sizes: Array) -> Borrowed:
        """With each area's posterior from the binomial likelihood itself. Normal estimates miss the skew of a few."""
        if events.ndim > 1 or len(self.covariates.names) > MOST_COEFFICIENTS:
            return found
        study, groups = np.zeros(len(sizes), dtype=np.intp), np.arange(len(sizes))[None]
        x = np.column_stack([np.ones(len(sizes)), self.covariates.regressors.terms.T])
        hierarchy = GeneralHierarchy(
            Binomial(), Layout(Events(events, sizes, sizes), study, 1, groups, x), None
        ).solved()
        if hierarchy.place[0] < 0:
            return found
        hierarchy.strays = None  # they have been weighed down already
        every = (Targets(study, groups, x).take(groups[0, block]) for block in tracked(blocks(len(x), BLOCK), "Areas"))
        laws = (GroupPopulation(hierarchy, some, some.study.shape).predictor() for some in every)
        rate = np.hstack([law.at_score(SCORES[:, None]) for law in laws])
        estimate, variance = _moments(special.expit(rate), SCORE_WEIGHTS[:, None])
        return found._replace(estimate=estimate, se=np.sqrt(variance), parts=(rate,))

    def _moved(self, values: Array, weights: Array, mean: Array) -> Array:
        return floats(special.expit(_shifted(special.logit(values), weights, mean)))

    def _ordinary_law(self, found: Borrowed) -> Law:
        """From the quantiles of the log odds, or else the beta law with the posterior's mean and variance."""
        if found.parts:
            knots = Knots(_shifted(found.parts[0], SCORE_WEIGHTS[:, None], found.estimate).T, *LINKS["logit"])
            return QuantileTable(floats(np.arange(len(found.se))), floats(np.inf), knots)
        return self._by_moments(found.estimate, found.se)

    def _by_moments(self, mean: Array, sd: Array) -> Law:
        size = np.maximum(mean * (1 - mean) / sd**2 - 1, 1e-3)
        return Beta(size * mean, size * (1 - mean))

    @property
    def width(self) -> int:
        return 4 * super().width

    def describe(self) -> str:
        spread = "with the variance between areas averaged over"
        return f"binomial samples and a regression on the log odds, {spread}; {self.covariates.describe()}"


def _shifted(log_odds: Array, weights: Array, mean: Array) -> Array:
    """The log odds, shifted so that their proportions have this weighted mean."""

    def excess(shift: Array) -> Array:
        return floats(np.sum(weights * special.expit(log_odds + shift), axis=0) / mean - 1)

    return floats(log_odds + solve_rising(excess, 0 * mean, floats(0.1)))


def _moments(values: Array, weights: Array) -> Pair:
    mean = np.sum(weights * values, axis=0)
    return mean, np.sum(weights * (values - mean) ** 2, axis=0)
