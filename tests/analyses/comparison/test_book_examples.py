"""Comparison and allocation. Example numbers are Geisser's."""

import itertools
import json
import math
from functools import partial

import compare
import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import stats

import predecide as pre
from predecide import losses

# Table 5.1: size, mean, variance
BRANDS = {1: (8, 12.5395, 0.2667), 2: (10, 13.3277, 0.9959), 3: (13, 14.4082, 0.8546)}
# Tables 4.1 and 5.2
CLERKS = {
    1: [
        734,
        121,
        404,
        646,
        1072,
        148,
        312,
        773,
        43,
        1102,
        111,
        641,
        754,
        598,
        86,
        2138,
        150,
        1047,
        907,
        165,
        166,
        6,
        94,
        1023,
        903,
        355,
    ],
    3: [
        726,
        883,
        142,
        196,
        14,
        1905,
        456,
        2565,
        610,
        1263,
        347,
        881,
        1214,
        248,
        195,
        548,
        234,
        1096,
        530,
        338,
        356,
        217,
        195,
        77,
        392,
        3114,
    ],
    5: [
        149,
        74,
        170,
        2,
        129,
        3,
        65,
        44,
        204,
        333,
        60,
        11,
        60,
        20,
        608,
        19,
        64,
        113,
        413,
        75,
        22,
        403,
        299,
        396,
        6,
        156,
    ],
}


close = partial(compare.close, rel=1e-6)


def normal(n, mean, variance):
    return pre.Normal().from_summary(n=n, mean=mean, sd=math.sqrt(variance))


def brands():
    """A grouped fit to made-up values with exactly the summaries of Table 5.1."""
    parts = [
        pd.DataFrame({"brand": brand, "mpg": mean + math.sqrt(variance) * stats.zscore(np.arange(n), ddof=1)})
        for brand, (n, mean, variance) in BRANDS.items()
    ]
    return pre.Normal().fit("mpg", data=pd.concat(parts, ignore_index=True), by="brand")


def clerks():
    table = pl.DataFrame({"clerk": np.repeat(list(CLERKS), 26), "entries": np.ravel(list(CLERKS.values()))})
    return pre.Exponential().fit("entries", data=table, by="clerk")


def makers():
    return {"A": normal(10, 997.38, 1.462), "B": normal(15, 1001.5, 8.76)}


def arms():
    return pre.Binomial().from_summary(successes=18, trials=40), pre.Binomial().from_summary(successes=11, trials=42)


def test_known_variance_example_5_1():
    contrast = pre.difference(pre.Normal(sd=1).fit([1.0, 2.0, 1.5, 1.5]), pre.Normal(sd=1).fit([0.0, 1.0]))
    assert contrast.predict().cdf(0) == close(stats.norm.cdf(-1 / math.sqrt(2.75)), rel=1e-9)
    assert contrast.predict_mean(8).var() == close(1.0, rel=1e-9)
    assert contrast.predict_total(8).mean() == close(8.0, rel=1e-9)
    assert contrast.posterior("mean").var() == close(0.75, rel=1e-9)


def test_pooled_variance_example_5_2():
    contrast = pre.difference(normal(*BRANDS[3]), normal(*BRANDS[2]), pooled=True)
    variance = (12 * 0.8546 + 9 * 0.9959) / 21

    def expected(m):
        return close(stats.t.interval(0.9, 21, 1.0805, math.sqrt(variance * (2 / m + 1 / 13 + 1 / 10))), rel=1e-8)

    assert contrast.prediction_interval(0.9) == expected(1)
    assert contrast.predict_mean(5).interval(0.9) == expected(5)
    assert contrast.posterior("mean").interval(0.9) == expected(math.inf)


def test_unequal_variances_are_exact():
    fit = brands()
    contrast = pre.difference(fit[3], fit[2])
    assert contrast.predict().sf(0) == close(0.7613932813)
    assert contrast.posterior("mean").interval(0.95) == close([0.179418139, 1.981581861])
    assert contrast.posterior("mean").var() == close(0.8546 / 13 * 12 / 10 + 0.9959 / 10 * 9 / 7)


def test_two_proportions():
    assert pre.difference(*arms()).posterior("rate").sf(0.1) == close(0.7948676354)
    assert pre.ratio(*arms()).posterior("rate").sf(2) == close(0.3027898477)
    lead = pre.difference(*arms()).predict_total(10)
    assert [lead.pmf(0), lead.probability(above=0)] == close([0.1225353402, 0.7207178304], rel=1e-8)


def test_ratio_of_clerks_example_5_5():
    fit = clerks()
    contrast = pre.ratio(fit[3], fit[5])
    assert contrast.predict().sf([1, 2]) == close([0.8242144631, 0.7029729661])
    assert contrast.predict().median() == close(4.808106721)
    assert contrast.predict().mean() == math.inf
    assert contrast.posterior("mean").interval(0.95) == close([2.775145172, 8.330335463])


def test_next_vehicle_example_5_3():
    result = pre.compare(brands(), m=1, pooled=True)
    # printed 0.2060, 0.1868, 0.1872, 0.1420, 0.1460, 0.1320
    expected = [0.5391317171, 0.1599188111, 0.2220317694, 0.03589893017, 0.0272068314, 0.01581194088]
    assert result.orderings() == close(dict(zip(itertools.permutations([1, 2, 3]), expected, strict=True)), abs=1e-7)
    # printed 0.274, 0.333, 0.393
    assert result.probability_largest == close([0.05171087105, 0.1871256425, 0.7611634865], abs=1e-7)
    assert result.probability_smallest == close([0.6990505282, 0.2579306995, 0.04301877228], abs=1e-7)
    assert (list(result.groups), result.smallest, result.largest) == ([1, 2, 3], 1, 3)


def test_long_run_example_5_3():
    result = pre.compare({brand: normal(*row) for brand, row in BRANDS.items()}, m=math.inf, pooled=True)
    assert result.probability_order([1, 2, 3]) == close(0.9640141408)  # printed 0.3404
    assert result.probability_order([2, 1, 3]) == close(0.03286899588, abs=1e-7)  # printed 0.2304
    # printed 0.170, 0.259, 0.571
    assert result.probability_largest == close([2.038627583e-05, 0.003096477048, 0.9968831367], abs=1e-7)
    assert json.loads(json.dumps(result.to_dict()))["largest"] == 3


def test_each_group_with_its_own_variance():
    result = pre.compare(brands(), m=1)
    assert result.probability_largest == close([0.02864980371, 0.2286804484, 0.7426697479], abs=1e-7)
    assert result.probability_order([1, 2, 3]) == close(0.5038476261)
    assert result.probability_order([2, 3]) == close(0.7613932813)


def test_best_clerk_example_5_4():
    assert pre.compare(clerks(), m=1).probability_largest == close(
        [0.4061133829, 0.5296815968, 0.06420502029], abs=1e-7
    )
    long_run = pre.compare(clerks(), m=math.inf)
    assert long_run.probability_largest == close([0.17883677, 0.82116323, 7.2941868e-09], abs=1e-7)


def test_tied_counts_share_the_win():
    new, old = arms()
    tie, win = [0.1225353402, 0.7207178304]
    result = pre.compare({"new": new, "old": old}, m=10)
    assert result.probability_largest == close([win + tie / 2, 1 - win - tie / 2])
    same = pre.compare(dict.fromkeys("abcd", new), m=1)
    assert list(same.orderings().values()) == close([1 / 24] * 24)


def test_a_group_too_small_is_left_out():
    table = pd.DataFrame({"x": [1.0, 2.0, 4.0, 4.0, 2.0, 1.0, 9.0], "g": list("aaabbbc")})
    result = pre.compare(pre.Normal().fit("x", data=table, by="g"), m=1)
    assert list(result.groups) == ["a", "b"]
    assert "c" in result.skipped
    assert result.probability_largest == close([0.5, 0.5])


def test_closest_to_target_example_5_6():
    result = pre.allocate(makers(), target=1000)
    assert result.expected_loss == close([8.932085714, 13.15133333], rel=1e-8)  # printed 8.556 for A
    assert (result.choice, result.probability) == ("A", None)


def test_most_likely_in_range_example_5_6():
    result = pre.allocate(makers(), above=998, below=1002)
    assert result.probability == close([0.3156145771, 0.4280908094], rel=1e-8)  # printed 0.311, 0.418
    assert (result.choice, result.expected_loss) == ("B", None)


def test_short_parts_cost_more():
    result = pre.allocate(makers(), target=1000, loss=losses.Linear(over=1, under=5))
    assert result.expected_loss == close([13.2623131, 5.587692787])
    assert result.choice == "B"


def test_allocate_among_groups_with_one_variance():
    result = pre.allocate(brands(), target=13, pooled=True)
    expected = [21.0852 / 26 * (1 + 1 / n) + (mean - 13) ** 2 for n, mean, _ in BRANDS.values()]
    assert result.expected_loss == close(expected, rel=1e-8)
    assert result.choice == 2


BAD = {
    "mixed families": lambda: pre.difference(makers()["A"], arms()[0]).predict(),
    "pooled proportions": lambda: pre.difference(*arms(), pooled=True),
    "ratio of normal values": lambda: pre.ratio(*makers().values()).predict(),
    "ratio of counts": lambda: pre.ratio(*arms()).predict_total(10),
    "no groups": lambda: pre.compare(makers()["A"]),
    "m of zero": lambda: pre.compare(makers(), m=0),
    "pooled lifetimes": lambda: pre.compare(clerks(), pooled=True),
    "unknown key": lambda: pre.compare(makers()).probability_order(["A", "C"]),
    "no goal": lambda: pre.allocate(makers()),
    "two goals": lambda: pre.allocate(makers(), target=1000, above=998),
    "no variance": lambda: pre.allocate({**makers(), "C": normal(3, 1000, 1)}, target=1000),
}


@pytest.mark.parametrize("case", BAD)
def test_bad_input(case):
    with pytest.raises(pre.InputError):
        BAD[case]()
