"""The checks on published examples. Section and example numbers are Geisser's."""

import json

import numpy as np
import pandas as pd
import polars as pl
import pytest
from published import CEMENT, CLERK_1, HOURS, STILL_RUNNING

import predecide as pre
from predecide import losses
from tests.support.biometry import FEMALES, MALES, NEW_FEMALES, NEW_MALES

# A second clerk from the table of CLERK_1.
CLERK_3 = [
    726, 883, 142, 196, 14, 1905, 456, 2565, 610, 1263, 347, 881, 1214, 248, 195, 548, 234, 1096, 530, 338, 356,
    217, 195, 77, 392, 3114,
]  # fmt: skip
CLERKS = pd.DataFrame({"entries": CLERK_1 + CLERK_3, "clerk": ["one"] * 26 + ["three"] * 26})
# Age at first word and Gesell score (Mickey, Dunn and Clark 1967). Case 19 is position 18.
AGE = [15, 26, 10, 9, 15, 20, 18, 11, 8, 20, 7, 9, 10, 11, 11, 10, 12, 42, 17, 11, 10]
SCORE = [95, 71, 83, 91, 102, 87, 93, 100, 104, 94, 113, 96, 83, 84, 102, 100, 105, 57, 121, 86, 100]
GESELL = pd.DataFrame({"age": AGE, "score": SCORE})
# Made-up counts.
FAULTS = pd.DataFrame(
    {"faults": [3, 7, 2, 9, 4, 14, 6, 21], "km": [1, 2, 1, 2.5, 1, 2, 1, 3], "line": list("aaaabbbb")}
)


def close(actual, expected, rel=1e-8):
    assert np.size(actual)  # an empty answer would match anything
    np.testing.assert_allclose(np.asarray(actual, dtype=float), expected, rtol=rel, atol=0)


def clerk_models(prior=None):
    model = pre.Exponential(prior)
    return {"same": model.fit("entries", data=CLERKS), "separate": model.fit("entries", data=CLERKS, by="clerk")}


def both(figures):
    return [figures["same"], figures["separate"]]


def gesell():
    return pre.Regression("score ~ age").fit(GESELL)


# ---- select ----


def test_information_criteria_for_the_clerks():
    result = pre.select(clerk_models(), criterion="bic")
    close(both(result.log_likelihood), [-387.93537194, -387.50826811])
    assert both(result.parameters) == [1, 2]
    close(both(result.aic), [777.87074387, 779.01653622])  # -2 x the printed -388.94, -389.51
    close(both(result.bic), [779.82198759, 782.91902366])  # -2 x the printed -389.91, -391.46
    close(result.weight["same"], 0.82469958689)
    assert result.best == "same"


def test_leave_one_out_prefers_one_model_for_the_clerks():
    result = pre.select(clerk_models())
    assert (result.criterion, result.best) == ("loo", "same")  # the book says "separate"
    close(both(result.loo), [-388.96215201, -389.53492173])  # printed -392.84, -392.41
    close(both(result.loo_plugin), [-389.0005901, -389.59971428])  # printed -389.02, -389.60
    close(both(result.loo_se), [0, 0.89581534294])
    close(result.weight["same"], 0.63940202775)
    assert both(result.evidence) == [None, None]


def test_discrepancy_for_the_clerks():
    result = pre.select(clerk_models(), criterion="discrepancy")
    close(both(result.discrepancy), [422363.94733, 432226.2312])  # printed 426579, 432318
    assert result.best == "same"
    lopsided = pre.select(clerk_models(), loss=losses.Linear(over=3))
    close(both(lopsided.discrepancy), [938.25490196, 979.83076923])


@pytest.mark.parametrize(("f_ratio", "best"), [(2.124, "same"), (2.126, "separate")])
def test_discrepancy_switches_at_the_known_f_ratio(f_ratio, best):
    # Example 4.3 with five per group: the switch is at 2 + 1/8. Here F is the squared gap.
    base = np.array([-2.0, -1, 0, 1, 2])
    table = pd.DataFrame({"y": np.r_[base, base + f_ratio**0.5], "g": list("aaaaabbbbb")})
    fits = {"same": pre.Normal().fit("y", data=table), "separate": pre.Normal().fit("y", data=table, by="g")}
    assert pre.select(fits, criterion="discrepancy").best == best


def test_prequential_scores_count_the_same_rows():
    # Neither candidate is scored on rows 0 and 26, the first of each clerk.
    close(both(pre.select(clerk_models()).prequential), [-374.7490087, -375.7360186])


def test_evidence_under_a_vanishing_prior_gives_the_books_p_tilde():
    tiny = 1e-10
    result = pre.select(clerk_models(pre.Prior.gamma(tiny, tiny)))
    close(np.array(both(result.evidence)) - np.log(tiny) * np.array([1, 2]), [-388.99045272, -388.92207764])


def test_bayes_factor_and_averaged_prediction():
    fits = clerk_models(pre.Prior.gamma(3, 1500))
    result = pre.select(fits, criterion="evidence", prior={"same": 7, "separate": 3})
    close(both(result.evidence), [-389.49554411, -390.00558229])
    close(result.bayes_factor("same", "separate"), 1.6653547791)
    close(both(result.weight), [0.79532639355, 0.20467360645])
    close(result.predict(group="three").sf(1000), 0.21754799854)


def test_families_are_compared_on_the_scale_of_the_data():
    models = {"exponential": pre.Exponential(), "normal": pre.Normal(), "lognormal": pre.LogNormal()}
    result = pre.select({name: model.fit(CLERK_3) for name, model in models.items()})
    close([result.loo[name] for name in models], [-198.20298648, -212.28530621, -200.28365138])
    close([result.aic[name] for name in models], [396.18213825, 422.21222968, 399.18870607])
    close([result.discrepancy[name] for name in models], [612711.8976] * 3)
    assert result.best == "exponential"


def test_a_free_shape_does_not_pay_for_itself():
    models = {"exponential": pre.Exponential(), "weibull": pre.Weibull(), "gamma": pre.Gamma()}
    result = pre.select({name: model.fit(CLERK_3) for name, model in models.items()})
    close([result.loo["weibull"], result.loo["gamma"]], [-199.17044089, -199.21568977], rel=1e-7)
    close([result.aic["weibull"], result.aic["gamma"]], [398.15337743, 398.03823319], rel=1e-7)
    assert result.best == "exponential"


def test_regression_formulas():
    table = GESELL.assign(age2=GESELL["age"] ** 2)
    fits = {
        "flat": pre.Normal().fit(SCORE),
        "line": pre.Regression("score ~ age").fit(table),
        "curve": pre.Regression("score ~ age + age2").fit(table),
    }
    result = pre.select(fits)
    close([result.loo[name] for name in fits], [-87.22488627, -82.954766284, -84.559031381])
    close([result.bic[name] for name in fits], [175.46095516, 167.42621289, 168.81126056])
    close([result.prequential[name] for name in fits], [-71.630785935, -68.347837878, -70.514317901])  # from position 4
    close([result.discrepancy[name] for name in fits], [205.415, 135.73933661, 370.98962547])
    assert result.best == "line"
    close(result.predict(pd.DataFrame({"age": [30], "age2": [900]})).cdf(70), 0.29892107236)


def test_counts_with_exposure_and_trials():
    groupings = {"same": None, "separate": "line"}
    fits = {name: pre.Poisson().fit("faults", data=FAULTS, exposure="km", by=by) for name, by in groupings.items()}
    close(both(pre.select(fits).loo), [-20.914228763, -17.340734483])
    table = pl.DataFrame({"bad": [2, 5, 1, 9, 12, 7], "made": [20, 40, 15, 30, 35, 25], "line": list("aaabbb")})
    fits = {name: pre.Binomial().fit("bad", data=table, trials="made", by=by) for name, by in groupings.items()}
    result = pre.select(fits, criterion="evidence")
    close(both(result.loo), [-16.812165513, -11.244476489])
    close(both(result.evidence), [-17.885669932, -14.677136182])
    close(both(result.prequential), both(result.evidence))


def test_a_row_with_leverage_one_is_set_aside():
    flagged = pre.Regression("score ~ age + flag").fit(GESELL.assign(flag=(np.arange(21) == 4) * 1.0))
    result = pre.select({"plain": gesell(), "flagged": flagged})
    assert list(result.skipped) == [4]
    close([result.loo["plain"], result.loo["flagged"]], [-79.230067903, -79.373957832])
    odd = pre.outliers(flagged)
    assert list(odd.skipped) == [4] and 4 not in list(odd.rows) and odd.most_extreme == 18
    close(odd.p_value, 0.033155241467)
    assert pre.influence(flagged).divergence[4] == np.inf


def test_select_refuses_what_cannot_be_compared():
    one = pre.Exponential().fit(CLERK_1)
    for fits in (
        {"a": one},
        {"a": one, "b": pre.Exponential().fit(CLERK_3)},
        {"a": one, "b": pre.Poisson().fit(CLERK_1)},
        {"a": one, "b": pre.Exponential().from_summary(events=26, exposure=14499)},
    ):
        with pytest.raises(pre.InputError):
            pre.select(fits)
    for options in ({"criterion": "evidence"}, {"criterion": "r2"}, {"prior": {"same": 1}}):
        with pytest.raises(pre.InputError):
            pre.select(clerk_models(), **options)
    result = pre.select(clerk_models())
    with pytest.raises(pre.InputError):
        result.bayes_factor("same", "separate")


# ---- criticize ----


@pytest.mark.parametrize(
    ("shape", "expected"),
    [
        (3, [0.26926988447, 0.16713802942]),
        (30, [0.29511527806, 0.067630208629]),
        (1000, [0.26551235039, 0.021685856005]),
    ],
)
def test_box_check_for_the_clerks(shape, expected):
    # The book says that the two never fall below 0.4 and 0.3.
    fit = pre.Exponential(pre.Prior.gamma(shape, 500 * (shape - 1))).fit("entries", data=CLERKS, by="clerk")
    result = pre.criticize(fit)
    close(result.p_value, expected)
    close(result.p_below, 1 - np.array(expected))


def test_box_check_over_a_range_of_priors():
    p = pre.criticize(pre.Exponential(pre.Prior(mean=500, n=pre.between(2, 50))).fit(CLERK_3)).p_value
    close([p.low, p.high], [0.059523356392, 0.40025251255], rel=1e-6)


def test_box_check_for_counts():
    # Example 4.5: under a uniform prior every total is equally probable.
    flat = pre.criticize(pre.Binomial(pre.Prior.beta(1, 1)).from_summary(successes=3, trials=20))
    close([flat.p_value, flat.p_above, flat.p_below], [1, 18 / 21, 4 / 21])
    assert flat.p_value <= 1
    result = pre.criticize(pre.Poisson(pre.Prior(mean=8, n=4)).fit("faults", data=FAULTS, exposure="km"))
    close([result.p_value, result.p_above, result.p_below], [0.045736707287, 0.98548471402, 0.016927779183])
    assert result.p_spread is None


def test_box_check_for_normal_data():
    known = pre.criticize(pre.Normal(pre.Prior(mean=750, n=4), sd=150).fit(CEMENT))
    close([known.p_value, known.p_above, known.p_spread], [0.097686217989, 0.15524721716, 0.08984308878])
    unknown = pre.criticize(pre.Normal(pre.Prior(mean=750, n=4, data_sd=100, data_df=8)).fit(CEMENT))
    close([unknown.p_value, unknown.p_above, unknown.p_spread], [0.040618719941, 0.083341794745, 0.037810600447])


def test_box_check_needs_a_proper_prior_and_complete_data():
    censored = pre.Exponential(pre.Prior(mean=4000, n=2)).fit(HOURS, censored=STILL_RUNNING)
    for fit in (pre.Normal().fit(CEMENT), pre.Exponential().fit(CLERK_1), censored):
        assert pre.criticize(fit).p_above is None
    with pytest.raises(pre.InputError, match="proper prior"):
        pre.criticize(pre.Normal().from_summary(n=10, mean=0, sd=1))


# ---- outliers ----


def test_cement_outlier():
    result = pre.outliers(pre.Normal().fit(CEMENT))
    assert result.most_extreme == 6
    close(result.statistic[[6, 5]], [3.9840953644, -1.1638413151])  # squares printed as 15.873 and 1.827
    close(result.log_cpo[[0, 6]], [-6.3620298082, -10.702288998])
    close(result.p_each[6], 0.004038503566)
    close(result.p_conditional, 0.01452584078)  # printed 0.02
    close(result.p_value, 0.04038503566)
    assert result.p_unconditional is None
    json.dumps(result.to_dict(), allow_nan=False)
    assert len(result.to_frame()) == 10


def test_largest_ledger_run():
    result = pre.outliers(pre.Exponential().fit(CLERK_1))
    assert result.most_extreme == 15
    close(result.p_conditional, 0.15670934607)
    close(result.p_each[15], 0.018530575793)  # printed 0.03
    close(result.p_value, 0.48179497061)


def test_censored_lifetimes():
    times = [12, 35, 47, 80, 96, 150, 210, 900, 300, 300]
    result = pre.outliers(pre.Exponential().fit(times, censored=[i in (2, 5, 8, 9) for i in range(10)]))
    close([result.p_value, result.p_conditional], [0.64213677122, 0.19123137023])
    close(result.log_cpo[[0, 2, 7]], [-6.082688009, -0.13387690465, -8.799978398])
    result = pre.outliers(pre.Exponential().fit(times, censored=[i in (2, 5, 7, 8, 9) for i in range(10)]))
    close(result.p_conditional, 0.19123137023)
    tied = pre.outliers(pre.Exponential().fit(HOURS, censored=STILL_RUNNING))
    close([tied.p_value, tied.p_conditional], [1, 1])


def test_gesell_outlier():
    result = pre.outliers(gesell())
    assert result.most_extreme == 18
    close(result.statistic[[18, 17, 12]] ** 2, [13.01030271, 0.71421236829, 2.2825526664])  # printed 13.03, 0.75, 2.22
    close(result.p_each[[18, 17, 12]], [0.0020156574201, 0.40914231434, 0.14819267593])
    close([result.p_conditional, result.p_value], [0.013601599454, 0.042328805822])  # printed 0.013


@pytest.mark.parametrize(
    ("skulls", "expected"),
    [
        (
            MALES + NEW_MALES,
            [4.2087248795, -13.758640197, 0.54772877807, 0.70833500463],
        ),  # conditional p printed as 0.36
        (FEMALES + NEW_FEMALES, [7.7519576137, -15.572620309, 0.23857711536, 0.072268599859]),  # and as 0.11
    ],
)
def test_kangaroo_skulls(skulls, expected):
    result = pre.outliers(pre.MultivariateNormal().fit(skulls))
    assert result.most_extreme == 2
    close([result.statistic[2], result.log_cpo[2], result.p_conditional, result.p_value], expected)


def test_unconditional_test_for_exponential_data_of_any_size():
    model = pre.Exponential(pre.Prior(mean=500, n=10))
    result = pre.outliers(model.fit(CLERK_1))
    close([result.p_unconditional, result.p_conditional], [0.39938509759, 0.14796110443], rel=1e-7)
    close(pre.outliers(model.fit(CLERK_1 * 20 + [9000])).p_unconditional, 0.010116160404, rel=1e-7)


def test_normal_outlier_with_known_sd_and_a_prior():
    result = pre.outliers(pre.Normal(pre.Prior(mean=750, n=4), sd=150).fit(CEMENT))  # Example 4.7
    close([result.statistic[6], result.p_value, result.p_conditional], [3.291146966, 0.0099779769877, 0.0049316005428])
    close(result.p_unconditional, 0.012539890767, rel=1e-7)


def test_default_p_value_is_calibrated():
    sets = 20_000
    table = pl.DataFrame({"y": np.random.default_rng(1).normal(size=10 * sets), "set": np.repeat(np.arange(sets), 10)})
    result = pre.outliers(pre.Normal().fit("y", data=table, by="set"))
    assert np.mean(result.p_value < 0.05) == pytest.approx(0.05, abs=0.006)
    assert np.mean(result.p_conditional < 0.05) == pytest.approx(0.097, abs=0.009)
    assert np.array_equal(result.most_extreme // 10, np.arange(sets))


def test_a_wild_value_does_not_wipe_out_the_others():
    values = [*CEMENT[:6], 1000000000000.0, *CEMENT[7:]]
    result = pre.outliers(pre.Normal().fit(values))
    close([result.statistic[6], result.p_value], [7968190722.6, 6.8919204811e-76], rel=1e-7)
    lifetimes = pre.outliers(pre.Exponential().fit([0.1, 0.25, 0.3, 0.45, 1e17]))
    close(lifetimes.p_each[4], 1.4641e-68, rel=1e-7)
    lone = pre.outliers(pre.Normal().fit([5, 5, 5, 5, 9]))
    assert (lone.most_extreme, lone.p_value) == (4, 0)


def test_positions_count_blank_rows():
    table = pl.DataFrame({"strength": [*CEMENT[:2], None, *CEMENT[2:]]})
    result = pre.outliers(pre.Normal().fit("strength", data=table))
    assert list(result.rows) == [0, 1, 3, 4, 5, 6, 7, 8, 9, 10]
    assert result.most_extreme == 7
    close(result.p_value, 0.04038503566)


def test_odd_count():
    result = pre.outliers(pre.Poisson().fit([4, 6, 3, 5, 17, 4, 2, 6]))
    assert (result.most_extreme, result.p_conditional) == (4, None)
    close([result.p_value, result.log_cpo[4]], [0.00039321482221, -11.006769006])


def test_outliers_need_enough_rows():
    with pytest.raises(pre.InputError):
        pre.outliers(pre.Normal().from_summary(n=10, mean=840, sd=190))
    two = pre.Normal().fit([1.0, 2.0])
    with pytest.raises(pre.InputError):
        pre.outliers(two)


# ---- influence ----


def test_table_6_1():
    result = pre.influence(gesell(), measure="kl_normal")
    close(2 * result.divergence[[18, 17, 12]], [2.2905598205, 0.9072221005, 0.098311422023])
    assert result.most_influential == 18


def test_exact_influence_on_the_design():
    close(
        pre.influence(gesell()).divergence[[18, 17, 12, 0]], [0.6922684, 0.4266108, 0.04443419, 0.008262188], rel=1e-6
    )
    result = pre.influence(gesell(), measure="hellinger")
    close(result.divergence[[18, 17, 12, 0]], [0.3959005, 0.2781207, 0.1043627, 0.04510814], rel=1e-5)


def test_influence_on_one_prediction():
    at = pd.DataFrame({"age": [30]})
    result = pre.influence(gesell(), at=at)
    assert result.most_influential == 17
    close(result.divergence[[17, 18]], [0.1340142, 0.06467854], rel=1e-6)
    close(pre.influence(gesell(), at=at, measure="hellinger").divergence[17], 0.1715273, rel=1e-5)
    close(pre.influence(gesell(), at=at, measure="kl_normal").divergence[17], 0.14262850635)


def test_two_cases_that_mask_each_other():
    sets = [[2, 12], [1, 17], [17]]
    result = pre.influence(gesell(), sets=sets)
    close(result.divergence, [0.227968, 3.036952, 0.4266108], rel=1e-6)
    assert result.most_influential == 1
    close(pre.influence(gesell(), sets=sets, measure="kl_normal").divergence[1], 3.2337431026)


def test_curvature_in_the_case_weights():
    point = pre.influence(gesell(), at=pd.DataFrame({"age": [30]}))
    close(point.curvature, 0.150265, rel=1e-6)
    close(point.direction[[17, 18]], [-0.4384026, 0.8112697], rel=1e-5)
    whole = pre.influence(gesell())
    close(whole.curvature, 1.048287, rel=1e-6)
    close(whole.direction[[17, 18]], [-0.08169272, 0.9399269], rel=1e-5)


def test_influence_on_the_next_value_of_a_sample():
    close(pre.influence(pre.Normal().fit(CEMENT)).divergence[[6, 0]], [0.1667673, 0.004438946], rel=1e-6)
    result = pre.influence(pre.Exponential().fit(CLERK_1))
    close(result.divergence[[15, 21]], [0.006337436, 0.0007634497], rel=1e-6)
    assert (result.most_influential, result.curvature) == (15, None)


def test_many_rows_need_no_square_matrix():
    i = np.arange(200_000)
    x = i % 101 / 10
    y = 3 + 2 * x + (i * 7919 % 1009) / 1009
    y[12345] += 5
    fit = pre.Regression("y ~ x").fit(pl.DataFrame({"x": x, "y": y}))
    close(pre.outliers(fit).statistic[12345], 15.806303476)
    result = pre.influence(fit)
    assert result.most_influential == 12345
    assert np.all(result.divergence >= 0)
    assert np.argmax(result.direction) == 12345


def test_influence_refuses_bad_requests():
    for options in ({"measure": "cook"}, {"sets": [[3, 21]]}, {"sets": [[1, 17]], "measure": "hellinger"}):
        with pytest.raises(pre.InputError):
            pre.influence(gesell(), **options)
    with pytest.raises(pre.InputError):
        pre.influence(pre.Normal().fit(CEMENT), at=GESELL)
