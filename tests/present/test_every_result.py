"""Every kind of result, fit and distribution can be printed, drawn and saved."""

import json
import pickle
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy import stats

import predecide as pre
from predecide import losses

EXAMPLES = Path(__file__).parents[2] / "examples"
VALUES = [9.8, 10.4, 10.1, 9.5, 10.9, 10.2, 9.7, 10.6, 12.4, 8.1]
LOSS = losses.Linear(under=9)
RANGED = pre.Prior(mean=pre.between(6, 11), n=pre.between(6, 10))
counts = pre.Binomial().from_summary


def normal():
    return pre.Normal().fit(VALUES)


def lines():
    return pre.Normal().fit("grams", data=EXAMPLES / "fills.csv", by="line")


def faults(prior=None):
    return pre.Poisson(prior).from_summary(events=172, exposure=20)


def glue(**options):
    return pre.Regression("strength ~ hours", **options).fit(EXAMPLES / "glue.csv")


def seals():
    return pre.Weibull().fit("hours", failed="failed", data=EXAMPLES / "pump_seals.csv")


def parts():
    return pre.MultivariateNormal().fit(["hardness", "shrinkage"], data=EXAMPLES / "curing.csv")


def cured():
    return pre.MultivariateRegression("hardness + shrinkage ~ heat").fit(EXAMPLES / "curing.csv")


def growth():
    return pre.GrowthCurve("week2 + week4 + week6 + week8 ~ feed", times=[2, 4, 6, 8]).fit(EXAMPLES / "seedlings.csv")


def areas():
    return pre.small_areas("rate", se="se", area="district", population="people", data=EXAMPLES / "districts.csv")


def clinic():
    return pre.screening(counts(45, 50), counts(188, 200), counts(12, 300))


def line():
    return pre.calibrate("concentration", "signal", data=EXAMPLES / "standards.csv")


def classifier():
    seeds = pd.read_csv(EXAMPLES / "seeds.csv")
    return pre.PredictiveClassifier().fit(seeds[["length", "width"]], seeds["variety"])


def stopping():
    return pre.boundaries(pre.Binomial(), [15, 30, 47], above=0.2, alpha=0.05, futility=0.05)


def study():
    model = pre.Normal(pre.Prior(mean=1, n=4), sd=10)
    return pre.sample_size(model, threshold=0, loss=losses.Linear(over=1000, under=1000), cost=2, arms=1)


def signups():
    return pre.Binomial().fit("signups", trials="visitors", data=EXAMPLES / "signups.csv", by=["test", "page"])


FITS = {
    "normal": normal,
    "groups": lines,
    "ranged": lambda: faults(RANGED),
    "binomial": lambda: counts(3, 40),
    "from an estimate": lambda: pre.Normal().from_estimate(1.2, 0.4),
    "mixed prior": lambda: faults(pre.Prior.mixture([pre.Prior(mean=8, n=9), pre.Prior(mean=8, n=1)], [0.8, 0.2])),
    "exponential": lambda: pre.Exponential().fit(VALUES),
    "automatic": lambda: pre.Auto().fit("tickets", data=EXAMPLES / "tickets.csv"),
    "warned": lambda: pre.Poisson().fit("tickets", data=EXAMPLES / "tickets.csv"),
    "beta-binomial": lambda: pre.BetaBinomial().fit([2, 9, 4, 15, 1], trials=[40, 52, 61, 48, 35]),
    "weibull": seals,
    "non-detects": lambda: pre.LogNormal().fit("arsenic", data=EXAMPLES / "wells.csv", by="well"),
    "gamma": lambda: pre.Gamma().fit(VALUES),
    "student": lambda: pre.StudentT().fit(VALUES),
    "shifted": lambda: pre.ShiftedExponential().fit(VALUES),
    "distribution-free": lambda: pre.DistributionFree().fit(VALUES),
    "humps": lambda: pre.NormalMixture(2).fit([4.6, 4.9, 5.0, 5.1, 5.4, 5.0, 8.0, 9.0, 9.0, 10.0]),
    "regression": glue,
    "bounded": lambda: glue(bounds={"hours": (0, 1)}),
    "at rows": lambda: glue().at({"hours": [10, 18]}),
    "difference": lambda: pre.difference(counts(18, 40), counts(11, 42)),
    "ratio": lambda: pre.ratio(pre.Exponential().fit(VALUES), pre.Exponential().fit(VALUES[:4])),
    "multivariate": parts,
    "multivariate regression": cured,
    "growth curve": growth,
}
DISTRIBUTIONS = {
    "next": lambda: normal().predict(),
    "next by group": lambda: lines().predict(),
    "ranged next": lambda: faults(RANGED).predict(),
    "count": lambda: normal().predict_count(20, above=10),
    "fraction": lambda: normal().predict_fraction(above=10),
    "order": lambda: normal().predict_order(5, 1),
    "failures": lambda: seals().predict_failures(1000),
    "draws": lambda: pre.Draws(np.random.default_rng(0).normal(size=2000)),
    "mixture": lambda: pre.Mixture([stats.norm(), stats.norm(4)], [0.7, 0.3]),
    "unit": lambda: parts().predict(),
    "batch of units": lambda: cured().predict({"heat": [160, 170]}),
    "units together": lambda: parts().predict_joint(3),
    "rest of curve": lambda: growth().predict({"feed": "rich"}).given({"week2": 16.0}, draws=5000),
    "last of curve": lambda: growth().predict({"feed": "rich"}).given({"week2": 16, "week4": 22, "week6": 28}),
}
RESULTS = {
    "capability": lambda: pre.capability(normal(), lower=5, upper=15),
    "capability by group": lambda: pre.capability(lines(), lower=490),
    "replacement": lambda: pre.replacement(pre.Weibull().fit([4, 6, 7, 9]), planned=1, failure=pre.between(5, 9)),
    "shelf life": lambda: pre.shelf_life(
        pre.Regression("y ~ t").fit({"t": [0, 3, 6, 9, 12], "y": [100.4, 99.3, 99.1, 97.8, 97.6]}), "t", lower=95
    ),
    "monitoring": lambda: pre.monitor(normal(), [10, 30, None]),
    "backtest": lambda: pre.backtest(pre.Normal(), [5.1, 6.3, 5.8, 7.2, 7.9, 7.4]),
    "outcomes": lambda: pre.choose(pre.Draws({"wait": 0, "build": np.linspace(-1, 2, 60)}), better="higher"),
    "value of information": lambda: pre.value_of_information(
        pre.Draws({"wait": 0, "build": np.linspace(-1, 2, 60)}), better="higher", given={"x": np.arange(60.0)}
    ),
    "forecast": lambda: pre.forecast(lines()),
    "forecast of a series": lambda: pre.forecast(pre.Dynamic().fit([5.1, 6.3, 5.8, 7.2, 7.9, 7.4]), ahead=3),
    "decision": lambda: pre.decide(faults(RANGED).posterior("rate"), 10, losses.Linear(under=pre.between(20, 50))),
    "decisions": lambda: pre.decide(lines().posterior("mean"), 501, LOSS),
    "estimate": lambda: pre.estimate(faults().predict_total(3), LOSS),
    "choice": lambda: pre.choose(counts(7, 100).posterior("rate"), {"ship": lambda p: 1000 * p, "scrap": 75}),
    "choice by table": lambda: pre.choose(
        {"dry": 0.8, "wet": 0.2}, {"stay": {"dry": 0, "wet": 9}, "go": {"dry": 3, "wet": 3}}
    ),
    "assessment": lambda: pre.assess({"mean": np.mean}, lambda rng, truth: rng.normal(truth, 1, 5), truth=4),
    "region": lambda: parts().predict().region(0.95),
    "inspection": lambda: pre.inspect(EXAMPLES / "wells.csv"),
    "reuse interval": lambda: pre.reuse.interval(range(40), 0.9),
    "tuning": lambda: pre.reuse.tune(lambda w, y, x, out: w * y.mean() + 0 * out, VALUES, range(10), bounds=(0, 2)),
    "shrunk to a guess": lambda: pre.reuse.shrink_to_guess(VALUES, 9),
    "shrunk groups": lambda: pre.reuse.shrink_groups("grams", data=EXAMPLES / "fills.csv", by="line"),
    "flattened": lambda: pre.reuse.flatten("strength ~ hours", EXAMPLES / "glue.csv"),
    "calibration": line,
    "converted": lambda: line().convert([5, 31.5]),
    "selection": lambda: pre.select({"normal": normal(), "lognormal": pre.LogNormal().fit(VALUES)}),
    "outliers": lambda: pre.outliers(normal()),
    "outliers by group": lambda: pre.outliers(lines()),
    "influence": lambda: pre.influence(glue()),
    "perturbation": lambda: pre.perturb(normal(), "student", [3, 10]),
    "life": lambda: pre.life(seals()),
    "criticism": lambda: pre.criticize(faults(pre.Prior(mean=8, n=4))),
    "power": lambda: pre.sample_size_for_test(pre.Normal(sd=2), effect=1, arms=2),
    "sample size": study,
    "verdicts": lambda: study().operating([-2, 0, 2]),
    "comparison": lambda: pre.compare(lines()),
    "experiments": lambda: pre.experiments(signups(), control="old", better="higher"),
    "allocation": lambda: pre.allocate(lines(), target=501),
    "control": lambda: pre.control(glue(), 25),
    "estimated prior": lambda: pre.estimate_prior(pre.Normal(), "grams", data=EXAMPLES / "fills.csv", by="line"),
    "cutoff": lambda: pre.cutoff(stats.norm(), stats.norm(2), prevalence=pre.between(0.2, 0.8)),
    "ordinary range": lambda: pre.ordinary_range(stats.norm(), stats.norm(0, 4), prevalence=0.1),
    "screening": clinic,
    "chances": lambda: clinic().exceeds(ppv=0.3, npv=0.99),
    "two tests": lambda: pre.two_tests([[80, 10], [6, 4]], [[1, 4], [9, 86]], prevalence=0.1, loss=losses.Constant()),
    "areas": areas,
    "awards": lambda: areas().awards(0.2, unit_cost=100, budget=100_000),
    "area assessment": lambda: areas().assess(0.2, LOSS),
    "interim": lambda: pre.interim(counts(9, 30), future=17, above=0.2, alpha=0.05),
    "boundaries": stopping,
    "two-arm boundaries": lambda: pre.boundaries((pre.Binomial(),) * 2, [9, 20], above=0, alpha=0.05, futility=0.1),
    "committee": lambda: stopping().interim(counts(9, 30)),
    "acceptance plan": lambda: pre.acceptance_plan(good=0.01, bad=0.06),
    "operating": lambda: stopping().operating([0.2, 0.3, 0.4]),
    "classification": lambda: classifier().classify(pd.read_csv(EXAMPLES / "new_seeds.csv")),
    "error rates": lambda: classifier().error_rates(draws=5000),
}
EVERYTHING = FITS | DISTRIBUTIONS | RESULTS
PYTHON_LEAK = re.compile(r"\bnan\b|np\.float|array\(|object at 0x")


@pytest.mark.parametrize("name", EVERYTHING)
def test_it_prints_draws_and_saves(name):
    thing = EVERYTHING[name]()
    assert not PYTHON_LEAK.search(str(thing) + thing._repr_html_())

    assert str(pickle.loads(pickle.dumps(thing))) == str(thing)

    ax = thing.plot(Figure().add_subplot())
    assert ax.has_data()
    assert ax.get_title(loc="left")
    assert ax.get_xlabel()

    page = thing.to_html()
    assert "<svg" in page
    assert len(page) < 500_000

    if name in RESULTS:
        figures = thing.to_dict()
        assert json.loads(json.dumps(figures, allow_nan=False)) == figures
        assert not thing.to_frame().empty
