"""Each model of one column, in a world where the truth is known: drawn from its prior, or fixed if it has none."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy import stats

import predecide as pre
from predecide.core.arrays import Array

Rng = np.random.Generator
MANY, SOME, FEW = 40_000, 10_000, 1_000  # runs, as the model's speed allows
TRIALS = 20


class Truth(NamedTuple):
    population: Any  # a frozen SciPy distribution, whose parameters may have an entry for each run
    parameters: Mapping[str, Any]


def complete(values: Array) -> dict[str, Any]:
    return {"values": values}


@dataclass(frozen=True)
class World:
    """`record` turns `n` values, a column for each run, into the arguments of `fit`."""

    name: str
    model: Any
    truth: Callable[[Rng, int], Truth]
    n: int
    runs: int = MANY
    record: Callable[[Array], dict[str, Any]] = complete
    slack: float = 0.0

    def simulate(self, rng: Rng, runs: int) -> tuple[pre.Fit, Truth]:
        truth = self.truth(rng, runs)
        values = truth.population.rvs((self.n, runs), random_state=rng)
        columns = self.record(values) | {"by": np.arange(runs)}
        return self.model.fit(
            **{role: np.broadcast_to(each, values.shape).ravel() for role, each in columns.items()}
        ), truth


def stopped_at(limit: float) -> Callable[[Array], dict[str, Any]]:
    return lambda values: {"values": np.minimum(values, limit), "censored": values > limit}


def stopped_after(failures: int) -> Callable[[Array], dict[str, Any]]:
    return lambda values: stopped_at(np.sort(values, axis=0)[failures - 1])(values)


def detected_from(limit: float) -> Callable[[Array], dict[str, Any]]:
    return lambda values: {"values": np.maximum(values, limit), "below_limit": values < limit}


def inspected(values: Array) -> dict[str, Any]:
    return {"values": np.floor(values), "upper": np.floor(values) + 1}


def of_trials(values: Array) -> dict[str, Any]:
    return {"values": values, "trials": TRIALS}


def fixed(population: Any, **parameters: float) -> Callable[[Rng, int], Truth]:
    return lambda *_: Truth(population, parameters)


def normal_from(means: list[float], weights: list[float]) -> Callable[[Rng, int], Truth]:
    def draw(rng: Rng, runs: int) -> Truth:
        sd = 2 * np.sqrt(5 / rng.chisquare(5, runs))
        mean = rng.normal(rng.choice(means, runs, p=weights), sd / np.sqrt(3))
        return Truth(stats.norm(mean, sd), {"mean": mean, "sd": sd})

    return draw


def normal_prior(mean: float) -> pre.Prior:
    return pre.Prior(mean=mean, n=3, data_sd=2, data_df=5)


def mean_between_8_and_12(rng: Rng, runs: int) -> Truth:
    mean = rng.normal(10, 2 / stats.norm.ppf(0.975), runs)
    return Truth(stats.norm(mean, 2), {"mean": mean})


def rate_from(population: Callable[[Array], Any], *priors: Any) -> Callable[[Rng, int], Truth]:
    """The rate comes from any one of the priors, with equal chances."""

    def draw(rng: Rng, runs: int) -> Truth:
        rate = np.choose(rng.integers(len(priors), size=runs), [prior.rvs(runs, random_state=rng) for prior in priors])
        return Truth(population(rate), {"rate": rate})

    return draw


def times(rate: Array) -> Any:
    return stats.expon(scale=1 / rate)


def successes(rate: Array) -> Any:
    return stats.binom(TRIALS, rate)


def either(*priors: pre.Prior) -> pre.Prior:
    return pre.Prior.mixture(priors, [0.5, 0.5])


NORMAL, NORMAL_PRIOR = fixed(stats.norm(10, 2), mean=10, sd=2), normal_from([10], [1])
LOGNORMAL = fixed(stats.lognorm(0.8, scale=3), median=3, log_sd=0.8)
WEIBULL = fixed(stats.weibull_min(1.7, scale=5), shape=1.7, scale=5)
GAMMA = fixed(stats.gamma(2.5, scale=2), shape=2.5, rate=0.5, mean=5)
LOW_RATE, HIGH_RATE = stats.gamma(3, scale=1 / 6), stats.gamma(8, scale=1 / 2)
LOW_PRIOR, HIGH_PRIOR = pre.Prior.gamma(3, 6), pre.Prior.gamma(8, 2)
TWO_HUMPS = stats.rv_histogram(
    (stats.norm.pdf(np.linspace(-6, 10, 1600)[:, None], [0, 4]) @ [2, 1], np.linspace(-6, 10, 1601))
)

FROM_THE_PRIOR = [
    World("Normal", pre.Normal(normal_prior(10)), NORMAL_PRIOR, 4),
    World(
        "Normal, known sd, prior from an interval",
        pre.Normal(pre.Prior.from_interval(8, 12), sd=2),
        mean_between_8_and_12,
        2,
    ),
    World(
        "Normal, two priors",
        pre.Normal(either(normal_prior(10), normal_prior(15))),
        normal_from([10, 15], [0.5, 0.5]),
        4,
        SOME,
    ),
    World("Normal, non-detects", pre.Normal(normal_prior(10)), NORMAL_PRIOR, 8, FEW, detected_from(9)),
    World(
        "Exponential, stopped at a set time",
        pre.Exponential(LOW_PRIOR),
        rate_from(times, LOW_RATE),
        4,
        SOME,
        stopped_at(2),
    ),
    World("Exponential, inspected", pre.Exponential(LOW_PRIOR), rate_from(times, LOW_RATE), 4, FEW, inspected),
    World(
        "Exponential, two priors",
        pre.Exponential(either(LOW_PRIOR, HIGH_PRIOR)),
        rate_from(times, LOW_RATE, HIGH_RATE),
        2,
        SOME,
    ),
    World("Binomial, default prior", pre.Binomial(), rate_from(successes, stats.beta(0.5, 0.5)), 1, SOME, of_trials),
    World(
        "Binomial, two priors",
        pre.Binomial(either(pre.Prior.beta(2, 18), pre.Prior.beta(1, 1))),
        rate_from(successes, stats.beta(2, 18), stats.beta(1, 1)),
        1,
        SOME,
        of_trials,
    ),
    World("Poisson", pre.Poisson(HIGH_PRIOR), rate_from(stats.poisson, HIGH_RATE), 3, SOME),
    World(
        "Poisson, two priors",
        pre.Poisson(either(LOW_PRIOR, HIGH_PRIOR)),
        rate_from(stats.poisson, LOW_RATE, HIGH_RATE),
        2,
        FEW,
    ),
]
EXACT_BY_DEFAULT = [
    World("Normal", pre.Normal(), NORMAL, 3),
    World("Normal, known sd", pre.Normal(sd=2), fixed(stats.norm(10, 2), mean=10), 1),
    World("Normal, stopped at the 4th failure", pre.Normal(), NORMAL, 10, FEW, stopped_after(4)),
    World("LogNormal", pre.LogNormal(), LOGNORMAL, 4),
    World("LogNormal, stopped at the 4th failure", pre.LogNormal(), LOGNORMAL, 10, FEW, stopped_after(4)),
    World("Exponential", pre.Exponential(), fixed(times(0.2), rate=0.2, mean=5), 2, SOME),
    World(
        "ShiftedExponential, stopped at the 4th failure",
        pre.ShiftedExponential(),
        fixed(stats.expon(7, 2), shift=7, rate=0.5),
        6,
        FEW,
        stopped_after(4),
    ),
    World("Weibull", pre.Weibull(), WEIBULL, 4, FEW),
    World("Weibull, stopped at the 3rd failure", pre.Weibull(), WEIBULL, 20, FEW, stopped_after(3)),
    World("Weibull, known shape", pre.Weibull(shape=1.7), fixed(stats.weibull_min(1.7, scale=5), scale=5), 2, FEW),
    World("Gamma, known shape", pre.Gamma(shape=2.5), fixed(stats.gamma(2.5, scale=2), rate=0.5), 2, FEW),
    World("StudentT", pre.StudentT(df=4), fixed(stats.t(4, 10, 2), location=10, scale=2), 5, FEW),
]
APPROXIMATE = [
    World("LogNormal, 30% non-detects", pre.LogNormal(), LOGNORMAL, 15, FEW, detected_from(2), 0.05),
    World(
        "Exponential, stopped at a set time",
        pre.Exponential(),
        fixed(times(0.2), rate=0.2),
        15,
        SOME,
        stopped_at(4),
        0.05,
    ),
    World("Weibull, stopped at a set time", pre.Weibull(), WEIBULL, 20, FEW, stopped_at(4), 0.05),
    World("Gamma", pre.Gamma(), GAMMA, 10, FEW, slack=0.05),
    World("Binomial, rate 0.2", pre.Binomial(), fixed(successes(0.2), rate=0.2), 3, SOME, of_trials, 0.08),
    World("Poisson, rate 3", pre.Poisson(), fixed(stats.poisson(3), rate=3), 5, SOME, slack=0.08),
    World("NormalMixture", pre.NormalMixture(2), fixed(TWO_HUMPS()), 100, FEW, slack=0.05),
    World("DistributionFree", pre.DistributionFree(low=0), fixed(stats.lognorm(1)), 79, SOME, slack=0.01),
]
OVERDISPERSED = [
    World(
        "NegativeBinomial",
        pre.NegativeBinomial(),
        fixed(stats.nbinom(2, 1 / 3), rate=4, dispersion=0.5),
        20,
        FEW,
        slack=0.03,
    ),
    World(
        "BetaBinomial",
        pre.BetaBinomial(),
        fixed(stats.betabinom(TRIALS, 3, 6), rate=1 / 3, dispersion=0.1),
        20,
        FEW,
        of_trials,
        0.05,
    ),
]
