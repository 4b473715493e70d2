import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from run_command import answer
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
    assert fit.predict().sf(20) == close(0.75, 0.03)  # 75 of the 100 units are still running


@pytest.mark.parametrize(
    ("values", "options", "name"),
    [
        (STEADY, {}, "Poisson"),
        ([95, 108, 101, 88, 112, 97, 104, 91], {}, "Poisson"),
        (BURSTY, {}, "NegativeBinomial"),
        (GRAMS, {}, "Normal"),
        ([-1.2, 0.4, 3.5, 0.1, 9.0], {}, "Normal"),
        ([True, False, False, True, False], {}, "Binomial"),
        ([5, 7, 6, 4], {"trials": [50, 60, 55, 45]}, "Binomial"),
        (WARD_CASES, {"trials": WARD_SIZES}, "BetaBinomial"),
    ],
)
def test_the_heaviest_family(values, options, name):
    fit = pre.Auto().fit(values, **options)
    assert fit.model_name == name
    assert sum(fit.weights.values()) == close(1)
    assert fit.runner_up is None or np.isfinite(fit.runner_up.predict().median())


def test_auto_on_real_files(real_data):
    views = pd.read_csv(real_data / "daily_pageviews.csv", thousands=",", encoding="utf-8-sig")["Pageviews"]
    for values in (views.dropna().to_numpy(), river(real_data)):
        low, high = pre.Auto().fit(values).prediction_interval(0.9)
        assert np.mean((values >= low) & (values <= high)) == close(0.9, 0.04)
    assert airlines(real_data, pre.Auto()).model_name == "NegativeBinomial"
    assert pre.Auto().fit("Survival", censored="Censoring", data=tires(real_data)).weights["Weibull"] > 0.2


def test_every_well_gets_a_sensible_limit_or_says_what_it_needs(real_data):
    options = "Result --by WellName --by Constituent --units Units --side upper"
    found = answer("predict {} " + options, real_data / "groundwater_wells.csv")
    assert all("needs at least" in why or "equal" in why for why in found["skipped"].values())
    assert all(high is None or 0 < high < 10_000 for high in found["high"])  # the largest value is 1,649


def test_each_group_of_counts_has_its_own_weights():
    table = {"shop": list("aaaaabbbbb"), "sold": [4, 6, 5, 3, 7, 10, 32, 17, 2, 55]}
    fit = pre.Auto().fit("sold", data=table, by="shop")
    assert fit.weights["Poisson"][0] > 0.1 > 1e-6 > fit.weights["Poisson"][1]
    assert fit["a"].weights["Poisson"] == close(fit.weights["Poisson"][0])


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


@pytest.mark.parametrize(
    ("model", "values", "kind", "advised"),
    [
        (pre.Normal(), np.random.default_rng(3).lognormal(0, 1, 90), "skew", pre.Auto()),
        (pre.Normal(), np.random.default_rng(3).exponential(1, 40), "impossible", pre.Auto()),
        (pre.Exponential(), np.random.default_rng(3).normal(50, 2, 60), "misfit", pre.Auto()),
        (pre.Poisson(), BURSTY, "dispersion", pre.NegativeBinomial()),
    ],
)
def test_the_advice_of_a_warning_works(model, values, kind, advised):
    assert f"use {type(advised).__name__}" in model.fit(values).warnings[kind]
    assert model.fit(values).warnings[kind] in str(pre.forecast(model.fit(values)))
    mended = advised.fit(values)
    low, high = mended.prediction_interval(0.9)
    assert not mended.warnings and low >= 0
    assert np.mean((np.array(values) >= low) & (np.array(values) <= high)) >= 0.85


def test_the_advice_about_order_works():
    rng = np.random.default_rng(4)
    table = {"day": np.arange(60), "lot": np.arange(60) // 10}
    table["y"] = 50 + np.repeat(rng.normal(0, 3, 6), 10) + rng.normal(size=60)
    fit = pre.Auto().fit("y", data=table)
    assert "widened" in fit.warnings["order"]
    for advice in ({"time": "day"}, {"batch": "lot"}):
        assert "order" not in pre.Auto().fit("y", data=table, **advice).warnings
    shuffled = pre.Auto().fit(rng.permutation(table["y"]))
    for question in (
        lambda f: f.predict_total(20),
        lambda f: f.predict_fraction(above=50),
        lambda f: f.posterior("mean"),
    ):
        assert question(fit).std() > 1.5 * question(shuffled).std()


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


@pytest.mark.parametrize("later", [[60, 0, 45], [4.5, 2.25]])
def test_an_update_is_a_fit_to_all_the_rows(later):
    fit, whole = pre.Auto().fit(STEADY).update(later), pre.Auto().fit(STEADY + later)
    assert fit.weights == close(whole.weights)
    assert pickle.loads(pickle.dumps(fit)).prediction_interval() == close(whole.prediction_interval())
    assert pre.Poisson().fit(STEADY).runner_up is None


def test_a_lazy_frame_gives_the_same_answer():
    table = pl.DataFrame({"x": np.random.default_rng(1).gamma(2, 3, 200).round(1), "g": np.arange(200) % 2})
    lazy, eager = (pre.Auto().fit("x", data=data, by="g") for data in (table.lazy(), table))
    assert lazy.predict().ppf(0.9) == close(eager.predict().ppf(0.9))


def test_merged_neighbours_keep_the_mean_and_the_quantiles():
    values = np.random.default_rng(1).lognormal(0, 1, 60_000)
    fit = pre.Auto().fit(values[:30_000]).update(values[30_000:])
    levels = [0.001, 0.5, 0.999]
    assert len(fit.sample.summary.low) < 20_000
    assert fit.predict().ppf(levels) == close(np.quantile(values, levels), 0.01)
    low, high = fit.posterior("mean").interval(0.95)
    assert [(low + high) / 2, high - low] == close([values.mean(), 3.92 * stats.sem(values)], 0.05)
    assert fit.predict().mean() == close(values.mean(), 1e-3)


@pytest.mark.parametrize("values", [BURSTY, [0.4, 7.9, 3.1, 0, 2.2, 2.2, 5.6, 1.3]], ids=["counts", "measurements"])
def test_moments_equal_their_definitions(values):
    ahead = pre.Auto().fit(values).predict()
    quantiles = ahead.ppf((np.arange(100_000) + 0.5) / 100_000)
    assert ahead.mean() == close(quantiles.mean(), 1e-3)
    assert ahead.partial_moment(1, above=3.3) == close(np.maximum(quantiles - 3.3, 0).mean(), 3e-3)
    assert ahead.partial_moment(2, below=3.3) == close((np.maximum(3.3 - quantiles, 0) ** 2).mean(), 1e-3)


def test_non_detects_are_calibrated():
    values = np.random.default_rng(7).lognormal(0, 1, (300, 20))
    fit = pre.Auto().fit(np.maximum(values, 1).ravel(), below_limit=values.ravel() < 1, by=np.arange(6000) // 20)
    assert stats.lognorm.cdf(fit.prediction_interval(side="upper")[1], 1).mean() == close(0.95, 0.02)
    assert fit.predict().cdf(1).mean() == close(0.5, 0.1)


@pytest.mark.parametrize("size", ["trials", "exposure"])
def test_rates_are_near_those_of_the_named_family(size):
    sizes, name = np.array(WARD_SIZES * 3), {"trials": "BetaBinomial", "exposure": "NegativeBinomial"}[size]
    fit, named = (model.fit(WARD_CASES * 3, **{size: sizes}) for model in (pre.Auto(), getattr(pre, name)()))
    assert fit.predict_total(50).cdf([2, 8, 20]) == close(named.predict_total(50).cdf([2, 8, 20]), abs=0.025)
    assert fit.posterior("rate").interval() == close(named.posterior("rate").interval(), 0.08)


def test_lifetimes_are_weighted_by_marginal_likelihood():
    """By a plain sum over the location, the log spread and the share that can fail."""
    failures, longest, running = np.array([3.0, 8, 11, 19, 26, 41]), 60, 9
    location, spread = np.linspace(-1, 14, 200)[:, None], np.exp(np.linspace(-2, 2, 60))

    def mass(law, share=1.0):
        each = [law.pdf((np.log(x) - location) / spread) * share / spread for x in failures]
        return np.sum(np.prod(each, axis=0) * (1 - share * law.cdf((np.log(longest) - location) / spread)) ** running)

    shares = ((np.arange(30) + 0.5) / 30) ** 2
    masses = np.array([mass(stats.gumbel_l), mass(stats.norm), np.mean([mass(stats.gumbel_l, p) for p in shares])])
    fit = pre.Auto().fit([*failures, longest], failed=[1] * 6 + [0], counts=[1] * 6 + [running])
    assert list(fit.weights.values()) == close(masses / masses.sum(), abs=0.01)
    assert fit.posterior("mean").sf(1e100) == close(fit.weights["LimitedFailure"], 0.01)
    assert "may be infinite" in str(pre.life(fit))


def test_a_lone_zero_or_negative_value_is_no_outlier_but_a_slip_is():
    values = [2.1, 3.4, 1.2, 0.6, 2.9, 1.8, 4.1, 2.4, 0.9, 1.5, 3.0, 2.2]
    assert [pre.outliers(pre.Auto().fit([*values, odd])).p_value < 0.05 for odd in (0, -0.2, 34)] == [0, 0, 1]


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
