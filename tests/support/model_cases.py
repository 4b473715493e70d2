"""Every model of one column, with data for it in any units. A new model adds a row to MODELS."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

import predecide as pre

ROWS = 24
# How a parameter follows the data's units: the power of the unit, and whether the offset is added.
LOCATION, SCALE, SQUARE, RATE, PURE = (1, True), (1, False), (2, False), (-1, False), (0, False)
IN_UNITS = ("values", "upper")


def _exact(values):
    """Multiples of 2⁻¹⁶, to which an offset of 1e9 can be added without rounding."""
    return np.ceil(values * 2**16) / 2**16


def measured(rng, n):
    return {"values": _exact(rng.gamma(4, size=n))}


def two_humps(rng, n):
    return {"values": _exact(rng.normal(3 + 5 * (np.arange(n) % 2), 0.7))}


def running(rng, n):
    return measured(rng, n) | {"censored": np.arange(n) % 4 == 3}


def stopped(rng, n):
    values = measured(rng, n)["values"]
    return {"values": np.minimum(values, 5), "censored": values > 5}


def undetected(rng, n):
    return measured(rng, n) | {"below_limit": np.arange(n) % 4 == 3}


def inspected(rng, n):
    values = measured(rng, n)["values"]
    return {"values": values, "upper": values + np.arange(n) % 3}


def counted(rng, n):
    return {"values": rng.negative_binomial(3, 0.45, n)}


def exposed(rng, n):
    return counted(rng, n) | {"exposure": rng.uniform(0.5, 2, n)}


def tried(rng, n):
    trials = rng.integers(5, 40, n)
    return {"values": rng.binomial(trials, rng.beta(3, 6, n)), "trials": trials}


@dataclass(frozen=True)
class Case:
    """`build` makes the model, or takes the unit and the offset if its settings depend on them."""

    build: Callable
    draw: Callable
    parameters: dict = field(default_factory=dict)
    shifts: bool = False
    scales: bool = True
    accuracy: float = 1e-9

    def model(self, unit=1.0, offset=0.0):
        return self.build() if isinstance(self.build, type) else self.build(unit, offset)

    def columns(self, n=ROWS, seed=0):
        return self.draw(np.random.default_rng(seed), n)

    def fit(self, columns, unit=1.0, offset=0.0, **options):
        moved = {name: columns[name] * unit + offset for name in IN_UNITS if name in columns}
        return self.model(unit, offset).fit(**(columns | moved), **options)


def _normal_prior(unit, offset, mean=3):
    return pre.Prior(mean=mean * unit + offset, n=4, data_sd=1.5 * unit, data_df=5)


def _normal_mixture(unit, offset):
    return pre.Normal(pre.Prior.mixture([_normal_prior(unit, offset), _normal_prior(unit, offset, 6)], [0.3, 0.7]))


def _normal_interval(unit, offset):
    return pre.Normal(pre.Prior.from_interval(2 * unit + offset, 5 * unit + offset), sd=2 * unit)


def _two_rates(model, low, high):
    return model(pre.Prior.mixture([pre.Prior(mean=low, n=8), pre.Prior(mean=high, n=2)], [0.6, 0.4]))


GRID = 1e-6
NORMAL = {"mean": LOCATION, "sd": SCALE, "variance": SQUARE}
TIMES, LIFE, SKEWED = {"rate": RATE, "mean": SCALE}, {"shape": PURE, "scale": SCALE}, {"shape": PURE, "rate": RATE}
LOGS, COUNTS = {"median": SCALE, "log_sd": PURE}, {"rate": PURE}
DISPERSED = COUNTS | {"dispersion": PURE}
MODELS = {
    "normal": Case(pre.Normal, measured, NORMAL, shifts=True),
    "normal, known sd": Case(lambda u, _: pre.Normal(sd=2 * u), measured, {"mean": LOCATION}, shifts=True),
    "normal, prior": Case(lambda u, o: pre.Normal(_normal_prior(u, o)), measured, NORMAL, shifts=True),
    "normal, interval prior": Case(_normal_interval, measured, {"mean": LOCATION}, shifts=True),
    "normal, two priors": Case(_normal_mixture, measured, NORMAL, shifts=True),
    "normal, non-detects": Case(pre.Normal, undetected, NORMAL, shifts=True, accuracy=GRID),
    "normal, prior, running": Case(lambda u, o: pre.Normal(_normal_prior(u, o)), running, NORMAL, True, accuracy=GRID),
    "lognormal": Case(pre.LogNormal, measured, LOGS),
    "lognormal, non-detects": Case(pre.LogNormal, undetected, LOGS, accuracy=GRID),
    "exponential": Case(pre.Exponential, running, TIMES),
    "exponential, interval prior": Case(
        lambda u, _: pre.Exponential(pre.Prior.from_interval(u, 9 * u)), running, TIMES
    ),
    "exponential, two priors": Case(lambda u, _: _two_rates(pre.Exponential, 2 * u, 6 * u), running, TIMES),
    "exponential, inspected": Case(pre.Exponential, inspected, TIMES, accuracy=GRID),
    "shifted exponential": Case(pre.ShiftedExponential, stopped, {"shift": LOCATION, "rate": RATE}, shifts=True),
    "weibull": Case(pre.Weibull, running, LIFE, accuracy=GRID),
    "weibull, inspected": Case(pre.Weibull, inspected, LIFE, accuracy=GRID),
    "weibull, known shape": Case(lambda *_: pre.Weibull(shape=2), running, {"mean": SCALE}, accuracy=GRID),
    "gamma": Case(pre.Gamma, measured, SKEWED, accuracy=GRID),
    "gamma, known shape": Case(lambda *_: pre.Gamma(shape=3), measured, TIMES, accuracy=GRID),
    "student": Case(pre.StudentT, measured, {"location": LOCATION, "scale": SCALE}, shifts=True, accuracy=GRID),
    "normal mixture": Case(pre.NormalMixture, two_humps, shifts=True, accuracy=GRID),
    "distribution-free": Case(lambda u, o: pre.DistributionFree(low=o, high=30 * u + o), measured, shifts=True),
    "distribution-free, running": Case(pre.DistributionFree, running, shifts=True),
    "binomial": Case(pre.Binomial, tried, COUNTS, scales=False),
    "binomial, two priors": Case(lambda *_: _two_rates(pre.Binomial, 0.2, 0.5), tried, COUNTS, scales=False),
    "beta-binomial": Case(pre.BetaBinomial, tried, DISPERSED, scales=False, accuracy=GRID),
    "negative binomial": Case(pre.NegativeBinomial, exposed, DISPERSED, scales=False, accuracy=GRID),
    "poisson": Case(pre.Poisson, exposed, COUNTS, scales=False),
    "poisson, two priors": Case(lambda *_: _two_rates(pre.Poisson, 2, 5), exposed, COUNTS, scales=False),
}


def rows_of(columns, which):
    return {name: values[which] for name, values in columns.items()}
