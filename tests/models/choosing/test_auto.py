import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import stats

import predecide as pre

STEADY = [4, 6, 5, 3, 7, 5, 2, 8, 5, 4, 6, 9, 1, 5, 5]
BURSTY = [0, 7, 2, 15, 1, 4, 0, 9, 3, 22]
GRAMS = [498, 503, 500, 497, 501, 505, 499, 496, 502, 500]
WARD_CASES, WARD_SIZES = [2, 9, 4, 15, 1, 7, 12, 3], [40, 52, 61, 48, 35, 70, 55, 44]


def close(expected, rel=1e-5, abs=0.0):
    return pytest.approx(expected, rel=rel, abs=abs)


def rain(real_data):
    return pd.read_csv(real_data / "rain_ammonium.csv")


def tires(real_data):
    return pd.read_csv(real_data / "tire_survival.csv", encoding="utf-8-sig")


def river(real_data):
    table = pd.read_csv(real_data / "river_discharge.tsv", sep="\t", comment="#", dtype=str)
    return table["01_00060_00003"].iloc[1:].astype(float).to_numpy()


def airlines(real_data, model):
    table = pd.read_csv(real_data / "airline_incidents.csv")
    return model.fit("incidents_85_99", exposure="avail_seat_km_per_week", data=table)


def test_heavily_tied_lifetimes():
    options = {"failed": [1, 1, 1, 1, 0], "counts": [1, 9, 5, 10, 75]}
    fit = pre.Auto().fit([2, 8, 9, 20, 20], **options)
    assert (fit.model_name, fit.runner_up.model_name) == ("Weibull", "LogNormal")
    assert [fit.predict().sf(20), fit.predict().median()] == close([0.75443255, 33.606403])


@pytest.mark.parametrize(
    ("values", "options", "name"),
    [
        (STEADY, {}, "Poisson"),
        ([95, 108, 101, 88, 112, 97, 104, 91], {}, "Poisson"),
        (BURSTY, {}, "NegativeBinomial"),
        (GRAMS, {}, "Normal"),
        ([497, 503, 500], {}, "Normal"),
        ([9.8, 10.4, 10.1, 9.5, 10.0, 10.9, 9.7, 10.2], {}, "Normal"),
        ([-1.2, 0.4, 3.5, 0.1, 9.0], {}, "Normal"),
        ([True, False, False, True, False], {}, "Binomial"),
        ([5, 7, 6, 4], {"trials": [50, 60, 55, 45]}, "Binomial"),
        (WARD_CASES, {"trials": WARD_SIZES}, "BetaBinomial"),
    ],
)
def test_auto_gives_the_chosen_models_own_fit(values, options, name):
    fit = pre.Auto().fit(values, **options)
    assert fit.model_name == name
    assert fit.prediction_interval() == close(getattr(pre, name)().fit(values, **options).prediction_interval(), 1e-9)


def test_auto_on_real_files(real_data):
    views = pd.read_csv(real_data / "daily_pageviews.csv", thousands=",", encoding="utf-8-sig")["Pageviews"]
    fit = pre.Auto().fit(views)
    assert (fit.model_name, fit.runner_up.model_name) == ("NegativeBinomial", "LogNormal")
    assert fit.prediction_interval() == close([413_402, 7_313_152], 1e-4)
    flow = pre.Auto().fit(river(real_data))
    assert flow.model_name == "LogNormal"
    assert flow.prediction_interval() == close([105.17224, 986.78024])
    assert airlines(real_data, pre.Auto()).model_name == "NegativeBinomial"
    assert pre.Auto().fit("NH4.Orig.mg.per.L", data=rain(real_data)).model_name == "LogNormal"
    assert pre.Auto().fit("Survival", censored="Censoring", data=tires(real_data)).model_name == "Weibull"


@pytest.mark.parametrize(
    ("busy", "name"), [([40, 52, 47, 38, 55], "Poisson"), ([10, 92, 47, 8, 155], "NegativeBinomial")]
)
def test_auto_judges_spread_within_groups_and_picks_once(busy, name):
    table = pl.DataFrame({"shop": list("aaaaabbbbbccccc"), "sold": [4, 6, 5, 3, 7, *busy, 0, 1, 0, 2, 1]})
    fit = pre.Auto().fit("sold", data=table, by="shop")
    assert fit.model_name == fit["a"].model_name == name
    assert len(fit.predict().median()) == 3


def test_warnings_fire_when_they_should(real_data):
    assert set(pre.Normal().fit(river(real_data)).warnings) == {"skew", "impossible", "order"}
    assert set(pre.LogNormal().fit("NH4.Orig.mg.per.L", data=rain(real_data)).warnings) == {"order"}
    assert "NegativeBinomial" in airlines(real_data, pre.Poisson()).warnings["dispersion"]
    assert "dispersion" in pre.Poisson().fit(GRAMS).warnings
    firm = pre.Binomial(pre.Prior.beta(10, 40))
    assert set(firm.from_summary(successes=14, trials=20).warnings) == {"prior"}
    assert not firm.from_summary(successes=5, trials=20).warnings


def test_warnings_are_rare_on_clean_data():
    rng = np.random.default_rng(11)
    fired = 0
    for _ in range(200):
        fired += bool(pre.Normal().fit(rng.normal(50, 5, 30)).warnings)
        fired += bool(pre.Poisson().fit(rng.poisson(6, 30)).warnings)
    assert fired <= 6


def test_the_contest_scores_are_the_greatest_likelihoods():
    values = np.random.default_rng(3).gamma(1.5, 4, 400)
    gamma, lognormal = (law.logpdf(values, *law.fit(values, floc=0)).sum() for law in (stats.gamma, stats.lognorm))
    fit = pre.Auto().fit(values)
    assert fit.model_name == "Gamma"
    assert f"by {gamma - lognormal:.1f} in log likelihood" in str(fit)


@pytest.mark.parametrize(("scale", "offset"), [(1e-9, 0), (1e9, 0.5), (1, 1e9)])
def test_the_pick_does_not_depend_on_units(scale, offset):
    assert pre.Auto().fit(np.random.default_rng(1).normal(50, 5, 200) * scale + offset).model_name == "Normal"


def test_words_for_yes_and_no_and_words_that_are_neither():
    fit = pre.Auto().fit(["yes", "no", "no", None])
    assert (fit.model_name, fit.n, fit.missing, fit.runner_up) == ("Binomial", 3, 1, None)
    with pytest.raises(pre.InputError, match="limit"):
        pre.Auto().fit(["0.4", "ND", "0.7"])
    with pytest.raises(pre.InputError, match="weights"):
        pre.Auto().fit([1, 2], weights=[1, 1])
    with pytest.raises(pre.InputError, match="no values"):
        pre.Auto().fit([])


def test_update_keeps_the_family_and_is_judged_on_all_rows():
    fit = pre.Auto().fit(STEADY).update([60, 0, 45])
    assert (fit.model_name, list(fit.warnings)) == ("Poisson", ["dispersion"])
    assert pre.Poisson().fit(STEADY).runner_up is None


@pytest.mark.parametrize("groups", [3, 5000])
def test_a_large_sample_is_judged_on_a_part(groups):
    rng = np.random.default_rng(2)
    values, by = rng.lognormal(0, 1, 450_000), rng.integers(0, groups, 450_000)
    fit = pre.Auto().fit(values, by=by)
    assert (fit.model_name, fit.n.sum()) == ("LogNormal", 450_000)
    assert "skew" in pre.Normal().fit(values, by=by).warnings


def test_order_names_the_group_and_passes_over_sorted_rows():
    rng = np.random.default_rng(5)
    values = 100 + np.concatenate([rng.normal(size=60), rng.normal(size=60) + np.arange(60) / 8])
    assert pre.Normal().fit(values, by=["calm"] * 60 + ["drifting"] * 60).warnings["order"].startswith("In group drift")
    ranks = stats.rankdata(values[60:]) - 30.5
    assert f"{ranks[1:] @ ranks[:-1] / (ranks @ ranks):.2f}" in pre.Normal().fit(values[60:]).warnings["order"]
    assert not pre.Normal().fit(np.sort(values[:60])).warnings


def test_a_prior_conflicts_only_if_all_of_it_does():
    def warned(prior):
        return "prior" in pre.Binomial(prior).from_summary(successes=14, trials=20).warnings

    firm = pre.Prior.beta(10, 40)
    assert warned(pre.Prior(mean=pre.between(0.1, 0.2), n=50))
    assert not warned(pre.Prior(mean=pre.between(0.1, 0.6), n=50))
    assert warned(pre.Prior.mixture([firm, pre.Prior.beta(1, 1)], [0.999, 0.001]))
    assert not warned(pre.Prior.mixture([firm, pre.Prior.beta(1, 1)], [0.8, 0.2]))
    assert warned(pre.Prior.from_interval(0.1, 0.2))
    believed = pre.Normal(pre.Prior.from_interval(8, 12))
    assert ["prior" in believed.from_estimate(estimate, 1).warnings for estimate in (13, 20)] == [False, True]
