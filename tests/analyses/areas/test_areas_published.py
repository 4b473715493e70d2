"""Small-area estimates and the decisions built on them (Longford, chapter 7)."""

import json
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pytest
from compare import close

import predecide as pre
from predecide import losses

# Spending on fresh milk in 43 areas: Arora and Lahiri (1997), Statistica Sinica 7, 1053-1063.
SPEND = [
    1.099, 1.075, 1.105, 0.628, 0.753, 0.981, 1.257, 1.095, 1.405, 1.356, 0.615, 1.46, 1.338, 0.854, 1.176,
    1.111, 1.257, 1.43, 1.278, 1.292, 1.002, 1.183, 1.044, 1.267, 1.193, 0.791, 0.795, 0.759, 0.796, 0.565,
    0.886, 0.952, 0.807, 0.582, 0.684, 0.787, 0.44, 0.759, 0.77, 0.8, 0.756, 0.865, 0.64,
]  # fmt: skip
SPEND_SE = [
    0.163, 0.08, 0.083, 0.109, 0.119, 0.141, 0.202, 0.127, 0.168, 0.178, 0.1, 0.201, 0.148, 0.143, 0.149,
    0.145, 0.135, 0.172, 0.137, 0.163, 0.125, 0.247, 0.14, 0.171, 0.106, 0.121, 0.121, 0.259, 0.106, 0.089,
    0.225, 0.205, 0.119, 0.067, 0.106, 0.126, 0.092, 0.132, 0.1, 0.113, 0.083, 0.121, 0.129,
]  # fmt: skip
# A made-up country with the margins of section 7.3; the population is in millions.
RATES = [
    0.277, 0.286, 0.293, 0.265, 0.275, 0.259, 0.252, 0.292, 0.266, 0.283, 0.27, 0.275, 0.273, 0.263, 0.273,
    0.278, 0.265, 0.285, 0.252, 0.258, 0.263, 0.283, 0.279, 0.258, 0.167, 0.215, 0.208, 0.148, 0.23, 0.05,
    0.214, 0.079, 0.078, 0.191, 0.217, 0.201, 0.065, 0.15, 0.043, 0.029, 0.035, 0.167, 0.243, 0.063, 0.039,
    0.061, 0.108, 0.115, 0.19, 0.102, 0.071, 0.166, 0.168, 0.169, 0.161, 0.217, 0.092, 0.102, 0.093, 0.065,
    0.231, 0.119, 0.078, 0.132, 0.212, 0.09, 0.051, 0.211, 0.08, 0.198, 0.072, 0.158,
]  # fmt: skip
SAMPLE = [
    252, 333, 113, 197, 55, 127, 123, 116, 205, 282, 286, 195, 376, 482, 106, 258, 44, 101, 112, 100, 115,
    106, 385, 739, 123, 258, 164, 178, 221, 443, 69, 421, 126, 80, 103, 195, 413, 328, 296, 191, 388, 373,
    220, 332, 408, 354, 870, 364, 35, 91, 840, 174, 173, 164, 239, 94, 84, 351, 127, 217, 269, 81, 208, 124,
    125, 159, 140, 202, 679, 103, 274, 341,
]  # fmt: skip
PEOPLE = [
    0.6, 0.83, 0.19, 0.37, 0.09, 0.28, 0.21, 0.23, 0.43, 0.53, 0.7, 0.42, 0.72, 1.15, 0.19, 0.48, 0.08,
    0.19, 0.22, 0.19, 0.2, 0.21, 0.82, 1.98, 0.2, 0.6, 0.36, 0.39, 0.39, 0.95, 0.15, 1.08, 0.22, 0.14, 0.18,
    0.45, 1.06, 0.74, 0.64, 0.34, 0.79, 0.8, 0.54, 0.7, 1.07, 0.85, 1.98, 0.79, 0.05, 0.2, 1.98, 0.35, 0.37,
    0.29, 0.45, 0.19, 0.15, 0.91, 0.24, 0.46, 0.58, 0.16, 0.41, 0.21, 0.26, 0.34, 0.27, 0.36, 1.45, 0.19,
    0.59, 0.64,
]  # fmt: skip
MILK = {"spend": SPEND, "se": SPEND_SE, "region": ["a"] * 7 + ["b"] * 7 + ["c"] * 11 + ["d"] * 18}
SOME = [0, 3, 11, 27, 42]
Y = [0.31, 0.12, 0.22, 0.27, 0.08, 0.19, 0.35, 0.16]
SE = [0.05, 0.02, 0.04, 0.03, 0.03, 0.015, 0.08, 0.025]
SIZE = [1.0, 6.0, 2.0, 3.0, 2.5, 9.0, 0.5, 4.0]

by_reml = partial(pre.small_areas, method="fay-herriot")


def milk(frame=pd.DataFrame):
    return by_reml("spend", se="se", covariates=["region"], data=frame(MILK))


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_fay_herriot_on_the_milk_data(frame):
    # R's sae package stops iterating early: 0.01855022, intercept 0.9681890, first MSE 0.01346022.
    areas = milk(frame)
    assert areas.between_variance == close(0.0185503347628)
    assert list(areas.coefficients.values()) == close([0.968188986975, 0.132780305457, 0.226946224521, -0.241301039945])
    assert areas.estimate[SOME] == close([1.02197054415, 0.760816565089, 1.21394620538, 0.733844388083, 0.681086885061])
    assert areas.se[SOME] ** 2 == close(
        [0.0134602564596, 0.00854175201865, 0.0163365204573, 0.0164769844397, 0.00990364779689]
    )
    assert areas.shrinkage[SOME] == close(
        [0.588860632359, 0.390419943542, 0.685327994058, 0.783369781469, 0.472872089456]
    )


def test_rows_keep_their_order_and_names():
    table = pd.DataFrame({"district": list("hgfedcba"), "rate": Y, "se": SE})
    areas = by_reml("rate", se="se", area="district", data=table)
    assert list(areas.areas) == list("hgfedcba")
    assert areas.direct == close(Y)
    assert areas.estimate == close(
        [
            0.27678324549,
            0.125175592575,
            0.215658916834,
            0.260566656344,
            0.0961620686012,
            0.190373671755,
            0.271174515935,
            0.163900159264,
        ]
    )
    assert len(areas.to_frame()) == 8
    json.dumps(areas.to_dict(), allow_nan=False)


def test_an_area_without_a_sample_gets_the_regression_estimate():
    table = pd.DataFrame(MILK)
    table.loc[3, ["spend", "se"]] = np.nan
    areas = by_reml("spend", se="se", covariates=["region"], data=table)
    assert (areas.estimate[3], areas.se[3], areas.shrinkage[3]) == close((1.03179616188, 0.142155005619, 1))
    assert areas.decide(1.0, losses.Linear(), rule="policy").action[3] == "skipped"


def test_areas_no_more_varied_than_their_errors():
    areas = by_reml([0.20, 0.21, 0.19, 0.20], se=[0.05] * 4)
    assert areas.between_variance == 0
    assert areas.estimate == close([0.2] * 4)
    assert areas.se == close([0.05 * 1.25**0.5] * 4)


def test_proportions_with_sample_sizes_and_a_zero():
    n = np.array([20, 150, 60, 400, 35, 90])
    areas = by_reml(np.array([0, 30, 18, 60, 14, 9]) / n, n=n)
    assert areas.direct_se == close(np.sqrt(131 * 624 / 755**2 / n))
    assert areas.estimate == close(
        [0.0659644779601, 0.199613690219, 0.284461770003, 0.151104826107, 0.353141917189, 0.109656146259]
    )


def test_composite_estimates():  # (7.2) with the moment estimate of 7.5
    areas = by_reml(Y, se=SE, population=SIZE, method="composite")
    assert areas.between_variance == close(0.00718928571429)
    assert areas.estimate == close(
        [
            0.277027215632,
            0.122460879395,
            0.212911653844,
            0.260813244589,
            0.0900999944293,
            0.18976646434,
            0.269944221256,
            0.161300954033,
        ]
    )
    assert areas.se == close(
        [
            0.0435244463488,
            0.0196681320215,
            0.0366701076691,
            0.0286199060585,
            0.0285686579985,
            0.0148939782285,
            0.0588350284409,
            0.0242452033354,
        ]
    )


def test_multivariate_composite_borrows_from_last_year():  # (7.8)
    last = [0.26, 0.15, 0.25, 0.22, 0.09, 0.17, 0.29, 0.21]
    last_se = [0.02, 0.01, 0.02, 0.02, 0.01, 0.01, 0.03, 0.01]
    for unit in (1, 1000):
        auxiliary = [(unit * np.array(last), unit * np.array(last_se))]
        areas = by_reml(Y, se=SE, population=SIZE, method="composite", auxiliary=auxiliary)
        assert areas.estimate == close(
            [
                0.282813895326,
                0.132662427988,
                0.251622434748,
                0.244672407498,
                0.0641750736337,
                0.175810333224,
                0.307701245284,
                0.203607244772,
            ]
        )
        assert areas.se == close(
            [
                0.0244408858793,
                0.0135820129653,
                0.0230065654485,
                0.0205684877216,
                0.0153621937374,
                0.0118161356135,
                0.0343776570936,
                0.0146762291568,
            ]
        )


def test_the_default_rule_minimises_posterior_expected_loss():
    areas, loss = milk(), losses.Linear(under=15)
    decision = areas.decide(1.1, loss)
    assert np.flatnonzero(decision.action == "above").tolist() == [
        0,
        1,
        2,
        6,
        7,
        8,
        9,
        11,
        12,
        14,
        15,
        16,
        17,
        18,
        19,
        20,
        21,
        22,
        23,
        24,
    ]
    assert decision.expected_loss["below"][SOME] == close(
        [0.260409251611, 4.07006560658e-05, 1.90476016752, 0.00122711470928, 4.13086941674e-06], rel=1e-5
    )
    assert list(pre.decide(areas.posterior(), 1.1, loss).action) == list(decision.action)


def test_a_range_of_costs_leaves_some_areas_undecided():
    decision = by_reml(Y, se=SE).decide(0.25, losses.Linear(under=pre.between(5, 40)))
    assert list(decision.action) == ["above", "below", "impasse", "above", "below", "below", "above", "below"]


@pytest.mark.parametrize(
    "kind, expected",
    [
        (
            losses.Constant,
            [
                0.317590150825,
                0.147750674395,
                0.271775827121,
                0.308966545785,
                0.139275088063,
                0.210833705967,
                0.277337207668,
                0.199752863913,
            ],
        ),
        (
            losses.Linear,
            [
                0.326790850706,
                0.137802933721,
                0.260060652905,
                0.299259144209,
                0.117856167804,
                0.203852509892,
                0.306146395422,
                0.186337968504,
            ],
        ),
        (
            losses.Quadratic,
            [
                0.32555565581,
                0.134333071012,
                0.253086691867,
                0.293483569793,
                0.11062704147,
                0.20101446535,
                0.315982066948,
                0.181133575149,
            ],
        ),
    ],
)
def test_policy_estimates(kind, expected):  # 7.2
    areas = by_reml(Y, se=SE)
    assert areas.policy_estimate(0.25, kind(under=15)) == close(expected)
    action = areas.decide(0.25, kind(under=15), rule="policy").action
    assert list(action == "above") == [value > 0.25 for value in expected]


def test_awards_within_a_budget():  # 7.3.1
    areas = by_reml(Y, se=SE, population=SIZE)
    need = np.array(
        [
            3.46988892458,
            2.97593062235e-10,
            0.763336195088,
            5.32341898292,
            1.05040735686e-07,
            0.000101476312396,
            1.83696392714,
            0.000603390324799,
        ]
    )
    assert areas.awards(0.25, unit_cost=100).award == close(need, rel=1e-5)
    assert areas.awards(0.25, unit_cost=100, budget=1000).award == close(need, rel=1e-5)
    equal = areas.awards(0.25, unit_cost=100, budget=6)
    assert equal.need == close(need, rel=1e-5)
    assert equal.award == pytest.approx(
        [1.9264649797, 0.0, 0.0, 3.77999503804, 0.0, 0.0, 0.293539982263, 0.0], abs=1e-6
    )
    assert areas.awards(0.25, unit_cost=100, budget=6, cut="proportional").award == close(
        6 * need / need.sum(), rel=1e-5
    )
    assert areas.awards(0.25, unit_cost=100, budget=6, cut="threshold").award == pytest.approx(
        [2.187785702, 0.0, 0.264074825, 2.281606133, 2e-09, 1.21e-07, 1.266515147, 1.807e-05], abs=1e-6
    )


def test_simulation_on_a_country_like_the_one_in_the_book():  # Table 7.2
    areas = by_reml(RATES, n=SAMPLE, population=PEOPLE)
    result = areas.assess(0.25, losses.Linear(under=15), truth=RATES, replications=1000, rng=7)
    for rule, expected in {
        "direct": 0.6924,
        "estimate": 0.8567,
        "policy": 0.2086,
        "posterior": 0.2544,
    }.items():
        assert result.expected_loss[rule] == pytest.approx(expected, abs=4.5 * result.standard_error[rule])
        assert 0 < result.standard_error[rule] < 0.05 * expected
    assert result.false_negatives["direct"] == pytest.approx(6.623, abs=0.3)
    assert result.false_positives["direct"] == pytest.approx(2.311, abs=0.25)
    assert result.false_negative_population["direct"] == pytest.approx(2.709, abs=0.2)
    assert result.false_positive_population["direct"] == pytest.approx(0.744, abs=0.12)


def test_the_posterior_rule_wins_when_areas_are_alike():
    truth = 0.18 + 0.04 * np.sin(np.arange(60))
    areas = by_reml(truth, se=np.full(60, 0.04))
    result = areas.assess(0.25, losses.Linear(under=15), truth=truth, replications=300)
    assert result.expected_loss["posterior"] < 0.25 * result.expected_loss["policy"]
    again = areas.assess(0.25, losses.Linear(under=15), truth=truth, replications=300)
    assert again.expected_loss == result.expected_loss


@pytest.mark.parametrize(
    "call, names",
    [
        (lambda: by_reml(Y), r"\bse\b"),
        (lambda: by_reml(Y, se=SE[:-1]), r"\bse\b"),
        (lambda: by_reml(Y, se=[-0.1, *SE[1:]]), r"\bse\b"),
        (lambda: by_reml([0.1, 0.2], se=[0.1, 0.1]), "areas"),
        (lambda: by_reml([31, 12, 22], n=[50, 50, 50]), "estimate"),
        (lambda: by_reml(Y, se=SE, method="bayes"), "method"),
        (
            lambda: by_reml("spend", se="se", covariates=["region"], data=pd.DataFrame(MILK), method="composite"),
            "covariates",
        ),
        (lambda: by_reml(Y, se=SE).awards(0.25, budget=-1), "budget"),
    ],
)
def test_bad_input_raises(call, names):
    with pytest.raises(pre.InputError, match=names):
        call()
