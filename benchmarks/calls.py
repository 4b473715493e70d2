"""The public calls that `sweep` times: each at three sizes, for one group and many, with and without ranges."""

import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd
import scipy.optimize.elementwise  # noqa: F401  (so that no call is charged for the import)
from scipy import stats

import predecide as pre
from predecide import losses

SIZES = (10, 1000, 10_000)  # values in a textbook's sample, a usual one, and ten times that
MANY_GROUPS = 10_000
MOST_ROWS = 10**7

# Each model, the parameter to ask about, and how its values are made from positive ones near 10.
MODELS: dict[str, tuple[str, Callable[[Any], Any]]] = {
    "Auto": ("mean", np.asarray),
    "Normal": ("mean", np.asarray),
    "LogNormal": ("median", np.asarray),
    "Exponential": ("mean", np.asarray),
    "Poisson": ("rate", np.round),
    "Binomial": ("rate", lambda x: x > 10),
    "Weibull": ("shape", np.asarray),
    "Gamma": ("shape", np.asarray),
    "StudentT": ("location", np.asarray),
    "ShiftedExponential": ("shift", np.asarray),
    "DistributionFree": ("median", np.asarray),
    "NegativeBinomial": ("rate", np.round),
}
WITH_PRIORS = ("Normal", "Exponential", "Poisson", "Binomial")


@dataclass
class Case:
    """A model and its data. Limits are given on the scale of the values near 10, and `at` carries them over."""

    name: str
    n: int
    groups: int
    ranged: bool

    def __str__(self) -> str:
        return f"{self.name} n={self.n} groups={self.groups} {'ranged' if self.ranged else 'plain'}"

    @cached_property
    def values(self) -> Any:
        return MODELS[self.name][1](np.random.default_rng(0).gamma(9, 10 / 9, self.n * self.groups))

    def at(self, x: float) -> float:
        return x / 20 if self.name == "Binomial" else x

    def model(self) -> Any:
        kind = getattr(pre, self.name)
        if not self.ranged:
            return kind(df=4) if self.name == "StudentT" else kind()
        return kind(pre.Prior(mean=pre.between(self.at(8), self.at(12)), n=pre.between(2, 8)))

    def fit(self, groups: int = 1) -> Any:
        """With one group, `groups` splits it into that many arms."""
        groups = max(groups, self.groups)
        return self.model().fit(self.values, by=np.arange(len(self.values)) % groups if groups > 1 else None)

    def parameter(self, fit: Any) -> Any:
        return fit.posterior(MODELS[self.name][0])

    def table(self) -> pd.DataFrame:
        x = np.random.default_rng(1).normal(size=(len(self.values), 3))
        table = pd.DataFrame(x, columns=["a", "b", "c"])
        return table.assign(y=self.values + x[:, 0], z=x.sum(axis=1) + self.values[::-1], kind=table.index % 2)

    def price(self, ratio: float) -> Any:
        return pre.between(ratio, 2 * ratio) if self.ranged else ratio


QUESTIONS: dict[str, Callable[[Case], Any]] = {
    "posterior": lambda c: c.parameter(c.fit()),
    "predict": lambda c: c.fit().predict(),
    "predict_total": lambda c: c.fit().predict_total(1000),
    "predict_mean": lambda c: c.fit().predict_mean(20),
    "predict_count": lambda c: c.fit().predict_count(20, above=c.at(12)),
    "predict_count_1000": lambda c: c.fit().predict_count(1000, above=c.at(12)),
    "predict_count_between": lambda c: c.fit().predict_count(1000, above=c.at(7), below=c.at(12)),
    "predict_fraction": lambda c: c.fit().predict_fraction(above=c.at(12)),
    "predict_order": lambda c: c.fit().predict_order(10, 9),
    "posterior_quantile": lambda c: c.fit().posterior_quantile(0.9),
    "difference": lambda c: c.parameter(pre.difference(c.fit(), c.fit())),
    "difference_next": lambda c: pre.difference(c.fit(), c.fit()).predict(),
    "ratio": lambda c: c.parameter(pre.ratio(c.fit(), c.fit())),
}


@np.errstate(all="ignore")
def _centre(distribution: Any) -> Any:
    return np.nan_to_num(distribution.laws.middle().rough_location_scale()[0])


FIGURES: dict[str, Callable[[Any], Any]] = {
    "cdf": lambda d: d.cdf(_centre(d)),
    "interval": lambda d: d.interval(),
    "hdi": lambda d: d.hdi(),
    "mean": lambda d: d.mean(),
    "var": lambda d: d.var(),
    "rvs": lambda d: d.rvs(100, rng=0),
    "decide": lambda d: pre.decide(d, _centre(d), losses.Linear(under=4)),
    "decide_linex": lambda d: pre.decide(d, _centre(d), losses.Linex(0.01)),
    "estimate": lambda d: pre.estimate(d, losses.Quadratic(under=4)),
    "estimate_custom": lambda d: pre.estimate(d, losses.Custom(lambda guess, truth: np.abs(guess - truth) ** 1.5)),
    "choose": lambda d: pre.choose(d, {"a": lambda x: 3 * x, "b": lambda x: 10 + 2 * x, "c": 31}),
}

OF_ANY_MODEL: dict[str, Callable[[Case], Any]] = {
    "fit": lambda c: str(c.fit()),
    "prediction_interval": lambda c: c.fit().prediction_interval(m=5, k=4),
    "tolerance_interval": lambda c: c.fit().tolerance_interval(0.9),
    "forecast": lambda c: str(pre.forecast(c.fit(), above=c.at(12), m=20, k=3)),
    "life": lambda c: str(pre.life(c.fit())),
    "compare": lambda c: pre.compare(c.fit(3)),
    "allocate": lambda c: pre.allocate(c.fit(3), above=c.at(9)),
    "experiments": lambda c: pre.experiments(c.fit(3), control=0, better="higher"),
    "outliers": lambda c: pre.outliers(c.fit()),
    "influence": lambda c: pre.influence(c.fit()),
    "criticize": lambda c: pre.criticize(c.fit()),
    "select": lambda c: pre.select({"one": c.fit(), "other": c.fit()}),
    "interim": lambda c: pre.interim(c.fit(), future=c.n, above=c.at(9), probability=0.9),
    "boundaries": lambda c: pre.boundaries(c.model(), [c.n, 2 * c.n], above=c.at(9), probability=0.9, futility=0.1),
    "control": lambda c: pre.control(c.fit(), 12),
    "classical_predictive": lambda c: pre.classical_predictive(c.fit(), "plugin").interval(),
    "estimate_prior": lambda c: pre.estimate_prior(c.model(), c.values, by=np.arange(len(c.values)) % (c.n // 2)),
    "perturb": lambda c: pre.perturb(c.fit(), "weibull" if c.name == "Exponential" else "student", [2, 5]),
    "sample_size": lambda c: pre.sample_size(
        c.model(), arms=1, loss=losses.Linear(), cost=0.1 / c.n, threshold=c.at(9)
    ),
    "sample_size_for_test": lambda c: pre.sample_size_for_test(c.model(), arms=2, effect=c.n**-0.5, sd=1),
    "cutoff": lambda c: pre.cutoff(
        c.fit().predict(), stats.norm(18, 3), prevalence=0.1, loss=losses.Linear(under=c.price(4))
    ),
}

ONCE: dict[str, Callable[[Case], Any]] = {
    "Regression": lambda c: pre.Regression("y ~ a + b").fit(c.table()).predict(c.table()).interval(),
    "MultivariateNormal": lambda c: str(pre.MultivariateNormal().fit(c.table()[["a", "y"]]).predict()),
    "MultivariateRegression": lambda c: str(pre.MultivariateRegression("y + z ~ a").fit(c.table())),
    "GrowthCurve": lambda c: str(pre.GrowthCurve("a + b + c ~ 1", times=[1, 2, 3]).fit(c.table()).predict()),
    "NormalMixture": lambda c: pre.NormalMixture(2).fit(c.values).predict().interval(),
    "Auto": lambda c: str(pre.Auto().fit(c.values)),
    "PredictiveClassifier": lambda c: (
        pre.PredictiveClassifier().fit(c.table()[["a", "y"]], c.table().kind).error_rates()
    ),
    "calibrate": lambda c: pre.calibrate("a", "y", data=c.table()).predict(10).interval(),
    "control_regression": lambda c: pre.control(pre.Regression("y ~ a + b").fit(c.table()), 11),
    "small_areas": lambda c: pre.small_areas(c.values, se=c.values / 10).decide(11, losses.Linear(under=c.price(4))),
    "Draws": lambda c: pre.estimate(pre.Draws(c.values), losses.Quadratic(under=c.price(4))),
    "Mixture": lambda c: pre.Mixture([stats.norm(0, 1), stats.gamma(4)], [0.7, 0.3]).hdi(),
    "cutoff_raw": lambda c: pre.cutoff(c.values, c.values + 5, prevalence=0.1, loss=losses.Linear(under=c.price(4))),
    "cutoff_scipy": lambda c: pre.cutoff(
        stats.beta(2, 8), stats.beta(6, 3), prevalence=0.1, loss=losses.Quadratic(under=c.price(4))
    ),
    "ordinary_range": lambda c: pre.ordinary_range(c.fit().predict(), stats.norm(10, 15), prevalence=0.1),
    "screening": lambda c: pre.screening(0.9, 0.95, positives=c.n // 5, screened=c.n),
    "two_tests": lambda c: pre.two_tests(
        [[c.n, 3], [2, 1]], [[1, 2], [3, c.n]], prevalence=0.1, loss=losses.Constant(under=c.price(4))
    ),
    "assess": lambda c: pre.assess({"mean": np.mean}, lambda rng, truth: rng.normal(truth, 1, c.n), 0),
    "inspect": lambda c: pre.inspect(c.table()),
}


def _figure(question: Callable[[Case], Any], figure: Callable[[Any], Any], case: Case) -> Any:
    return figure(question(case))


def every_call() -> Iterator[tuple[str, Callable[[], Any]]]:
    calls = {f"{q} {f}": partial(_figure, QUESTIONS[q], FIGURES[f]) for q in QUESTIONS for f in FIGURES} | OF_ANY_MODEL
    for groups, n, ranged, name in itertools.product((1, MANY_GROUPS), SIZES, (False, True), MODELS):
        if n * groups <= MOST_ROWS and (name in WITH_PRIORS or not ranged):
            case = Case(name, n, groups, ranged)
            for label, call in (calls | (ONCE if name == "Normal" and groups == 1 else {})).items():
                yield f"{case} {label}", partial(call, case)
