"""A sound call of every analysis, and what a careless user might put in place of each argument."""

import inspect
import json
import math
from functools import cache, partial

import numpy as np
from scipy import stats

import predecide as pre
from examples import LINES, VALUES
from predecide import losses

X = [1.0, 2, 3, 4, 5, 6, 7, 8]
ARMS = list("aaaabbbb")
TABLE = {"x": X, "y": VALUES, "z": [3.1, 2.2, 5.9, 3.8, 6.6, 4.4, 6.2, 7.9], "g": ARMS}
COUNTS = [3, 5, 2, 8, 4, 6, 1, 7]
RATES, ERRORS = [0.31, 0.12, 0.22, 0.27, 0.08, 0.19, 0.35, 0.16], [0.05, 0.02, 0.04, 0.03, 0.03, 0.015, 0.08, 0.025]
RUNNING = [0, 1, 0, 0, 1, 0, 0, 1]
MIXTURE = pre.Prior.mixture([pre.Prior.beta(6, 14), pre.Prior.beta(1, 1)], [0.8, 0.2])
RANGED = pre.Prior(mean=pre.between(3, 6), n=2)

SLIPS = {
    "None": None,
    "nan": math.nan,
    "inf": math.inf,
    "-inf": -math.inf,
    "zero": 0,
    "negative": -3,
    "fraction": 0.5,
    "percent": 95,
    "tiny": 1e-300,
    "huge": 10**12,
    "vast": 1e300,
    "beyond doubles": 10**400,
    "True": True,
    "text": "ten",
    "empty": [],
    "pair": [1, 2],
    "array": np.array([0.2, 0.4, 0.6]),
    "blanks": [math.nan, None],
    "words": ["a", "b"],
    "ragged": [[1], [2, 3]],
    "square": [[1, 2], [3, 4]],
    "dict": {"x": 1},
    "dict of text": {"x": "ten"},
    "range": pre.between(0.2, 0.4),
    "class": pre.Normal,
    "model": pre.Normal(),
}

MODELS = {
    "normal": pre.Normal(),
    "known sd": pre.Normal(sd=2),
    "ranged sd": pre.Normal(pre.Prior(mean=pre.between(0, 1), n=2), sd=pre.between(1, 2)),
    "binomial": pre.Binomial(),
    "poisson": pre.Poisson(),
    "ranged": pre.Poisson(RANGED),
    "mixture": pre.Binomial(MIXTURE),
    "interval": pre.Normal(pre.Prior.from_interval(-1, 1), sd=2),
    "exponential": pre.Exponential(),
    "weibull": pre.Weibull(),
    "lognormal": pre.LogNormal(),
    "automatic": pre.Auto(),
    "overdispersed": pre.NegativeBinomial(),
    "free": pre.DistributionFree(),
    "regression": pre.Regression("y ~ x"),
    "vector": pre.MultivariateNormal(),
}

FITS = {
    "normal": lambda: pre.Normal().fit(VALUES),
    "two values": lambda: pre.Normal().fit([1.0, 2.0]),
    "summary": lambda: pre.Normal().from_summary(n=10**12, mean=10, sd=1),
    "prior alone": lambda: pre.Poisson(pre.Prior(mean=4, n=2)).from_summary(events=0, exposure=0),
    "grouped": lambda: pre.Normal().fit(VALUES, by=ARMS),
    "skipped group": lambda: pre.Normal().fit([*VALUES, 3.0], by=[*ARMS, "c"]),
    "binomial": lambda: pre.Binomial().fit(RUNNING),
    "no successes": lambda: pre.Binomial().fit([0] * 8, by=ARMS),
    "poisson": lambda: pre.Poisson().fit(COUNTS),
    "ranged": lambda: pre.Poisson(RANGED).fit(COUNTS),
    "ranged groups": lambda: pre.Poisson(RANGED).fit(COUNTS, by=ARMS),
    "mixture": lambda: pre.Binomial(MIXTURE).fit(RUNNING),
    "mixture groups": lambda: pre.Binomial(MIXTURE).fit(RUNNING, by=ARMS),
    "estimate": lambda: pre.Normal(pre.Prior.from_interval(5, 15)).from_estimate(10, 2),
    "estimates": lambda: pre.Normal().from_estimate([10, 11], [2, 1], by=["a", "b"]),
    "running": lambda: pre.Exponential().fit(X, censored=RUNNING),
    "censored": lambda: pre.Normal().fit(VALUES, censored=RUNNING),
    "lognormal": lambda: pre.LogNormal().fit(X, by=ARMS),
    "weibull": lambda: pre.Weibull().fit(X),
    "automatic": lambda: pre.Auto().fit(VALUES),
    "overdispersed": lambda: pre.NegativeBinomial().fit([0, 7, 2, 15, 1, 4, 3, 12] * 5),
    "beta-binomial": lambda: pre.BetaBinomial().fit(COUNTS, trials=10),
    "shifted": lambda: pre.ShiftedExponential().fit(VALUES),
    "free": lambda: pre.DistributionFree().fit(VALUES),
    "free groups": lambda: pre.DistributionFree().fit(VALUES, by=ARMS),
    "regression": lambda: pre.Regression("y ~ x").fit(TABLE),
    "regression groups": lambda: pre.Regression("y ~ x").fit(TABLE, by="g"),
    "vector": lambda: pre.MultivariateNormal().fit(np.column_stack([X, VALUES])),
    "two responses": lambda: pre.MultivariateRegression("y + z ~ x").fit(TABLE),
    "difference": lambda: pre.difference(fit("normal"), fit("two values")),
    "ratio": lambda: pre.ratio(fit("poisson"), fit("poisson")),
    "distribution": lambda: fit("normal").predict(),
}
TAKE_FITS = {"fit", "a", "b", "negative", "ordinary", "sensitivity", "prevalence"}


@cache
def fit(name):
    return FITS[name]()


def select_among(fit):
    return pre.select({"one": fit, "other": fit})


def compare_named(fit):
    return pre.compare({"one": fit, "other": fit})


def difference_from_itself(fit):
    return pre.difference(fit, fit)


def mean_or_zero(setting, y, x, x_out):
    return np.mean(y) * np.ravel(setting == 1)[0]


@cache
def sound_calls():
    """By name: a function, and arguments with which it answers."""
    linear, classes = losses.Linear(over=1000, under=1000), (stats.norm(0, 1), stats.norm(2, 3))
    areas, rows = pre.small_areas(RATES, se=ERRORS), np.column_stack([X, VALUES])
    screen, line = pre.screening(0.9, 0.95, 0.1), pre.calibrate(X, TABLE["z"])
    classifier = pre.PredictiveClassifier().fit(rows, ARMS)
    design = partial(pre.boundaries, pre.Binomial(), [10, 20], above=0.3, probability=0.9, futility=0.1)
    plan = partial(pre.sample_size, pre.Normal(pre.Prior(mean=1, n=4), sd=10), arms=1, loss=linear, cost=2)
    cut = partial(pre.cutoff, *classes, prevalence=0.1)
    limits = partial(pre.ordinary_range, *classes, prevalence=0.1)
    pair = partial(pre.two_tests, [[80, 10], [6, 4]], [[1, 4], [9, 86]], prevalence=0.1, draws=500)
    rivals = partial(pre.select, {"one": fit("normal"), "two": fit("grouped")})
    return {
        "allocate": partial(pre.allocate, fit("grouped"), target=10),
        "areas": partial(pre.small_areas, RATES, se=ERRORS),
        "areas.assess": partial(areas.assess, 0.2, linear, replications=20),
        "areas.awards": partial(areas.awards, 0.2, budget=1),
        "areas.decide": partial(areas.decide, 0.2, linear),
        "areas.policy_estimate": partial(areas.policy_estimate, 0.2, linear),
        "boundaries": design,
        "boundaries by cost": partial(pre.boundaries, pre.Binomial(), [5, 10], above=0.3, loss=linear, cost=1),
        "boundaries.operating": partial(design().operating, 0.4),
        "calibrate": partial(pre.calibrate, X, TABLE["z"]),
        "calibrate.convert": partial(line.convert, 5.0),
        "classical": partial(pre.classical_predictive, fit("poisson"), "plugin"),
        "classifier.classify": partial(classifier.classify, rows),
        "classifier.error_rates": partial(classifier.error_rates, 1000),
        "compare": partial(pre.compare, fit("grouped")),
        "compare named": partial(compare_named, fit("normal")),
        "compare.order": partial(pre.compare(fit("grouped")).probability_order, ["a", "b"]),
        "control counts": partial(pre.control, fit("poisson"), 12),
        "control line": partial(pre.control, fit("regression"), 10.2),
        "criticize": partial(pre.criticize, fit("ranged")),
        "cutoff": cut,
        "cutoff.classify": partial(cut().classify, [1.0]),
        "cutoff.loss_at": partial(cut().loss_at, 1.0),
        "difference": partial(pre.difference, fit("normal"), fit("normal")),
        "difference from itself": partial(difference_from_itself, fit("normal")),
        "estimate_prior": partial(pre.estimate_prior, pre.Poisson(), COUNTS, by=list("abcdefgh")),
        "experiments": partial(pre.experiments, fit("grouped"), control="a", better="higher"),
        "flatten": partial(pre.reuse.flatten, "y ~ x", TABLE),
        "forecast": partial(pre.forecast, fit("normal"), above=10, m=5),
        "influence": partial(pre.influence, fit("normal")),
        "interim counts": partial(pre.interim, fit("binomial"), future=10, above=0.3, probability=0.9),
        "interim means": partial(pre.interim, fit("normal"), future=10, above=10, alpha=0.05),
        "interval": partial(pre.reuse.interval, VALUES, 0.5),
        "life": partial(pre.life, fit("running"), at=3),
        "ordinary_range": limits,
        "ordinary_range.classify": partial(limits().classify, [1.0]),
        "outliers": partial(pre.outliers, fit("normal")),
        "perturb": partial(pre.perturb, fit("normal"), "weight", [0.5], row=1),
        "ratio": partial(pre.ratio, fit("poisson"), fit("poisson")),
        "sample_size": plan,
        "sample_size.operating": partial(plan().operating, 1.0),
        "sample_size_for_test": partial(pre.sample_size_for_test, pre.Normal(), arms=2, effect=0.5, sd=1),
        "test of counts": partial(pre.sample_size_for_test, pre.Binomial(), arms=1, effect=0.2, baseline=0.3),
        "screening": partial(pre.screening, 0.9, 0.95, 0.1, draws=500),
        "screening.beats": partial(screen.beats, screen),
        "screening.exceeds": partial(screen.exceeds, 0.5),
        "screening.predict_cases": partial(screen.predict_cases, 100),
        "screening.predict_true_positives": partial(screen.predict_true_positives, 10),
        "screening.prepare": partial(screen.prepare, 10, cost=1, benefit=3),
        "select": rivals,
        "select among": partial(select_among, fit("normal")),
        "select.predict": partial(rivals().predict, group="a"),
        "shrink_groups": partial(pre.reuse.shrink_groups, LINES["size"], by=LINES["line"]),
        "shrink_to_guess": partial(pre.reuse.shrink_to_guess, VALUES, 10),
        "tune": partial(pre.reuse.tune, mean_or_zero, VALUES, X, candidates=[0, 1]),
        "two_tests": pair,
        "two_tests.regions": partial(pair().regions),
    }


def slips_of(name):
    """Each call that differs from a sound one in one argument, after a label that says how."""
    call = sound_calls()[name]
    signature = inspect.signature(call.func)
    sound = signature.bind(*call.args, **call.keywords).arguments
    for argument, parameter in signature.parameters.items():
        if parameter.kind is parameter.VAR_KEYWORD:
            continue
        values = dict(SLIPS)
        if argument in TAKE_FITS:
            values |= {f"{kind} fit": fit(kind) for kind in FITS}
        if argument == "model":
            values |= {f"{kind} model": model for kind, model in MODELS.items()}
        for label, value in values.items():
            yield f"{name}({argument}={label})", partial(call.func, **sound | {argument: value})


def outcome(call):
    """What a user would read: the answer as text, or the refusal. Any other exception passes through."""
    try:
        found = call()
        if isinstance(found, pre.Result):
            json.dumps(found.to_dict(), allow_nan=False)
        return str(found)
    except pre.InputError as error:
        return f"Refused: {error}"
