"""Expected values come from SciPy, or a quadrature over the posterior that a second method confirmed."""

import math

import numpy as np
import pandas as pd
import pytest
from run_command import answer, run
from scipy import integrate, stats

import predecide as pre

# Cano, Moguerza and Redchuk (2012), Six Sigma with R, ss.data.ca: bottles, in ml
VOLUMES = [755.81, 750.54, 751.05, 749.52, 749.21, 748.38, 748.11, 753.07, 749.56, 750.08]
VOLUMES += [747.16, 747.53, 749.22, 746.76, 747.64, 750.46, 749.27, 750.33, 750.26, 751.29]
# Davies and Goldsmith (1972), Statistical Methods in Research and Production, 6.4: five yields from each of six batches
YIELDS = [1545, 1440, 1440, 1520, 1580, 1540, 1555, 1490, 1560, 1495, 1595, 1550, 1605, 1510, 1560]
YIELDS += [1445, 1440, 1595, 1465, 1545, 1595, 1630, 1515, 1635, 1625, 1520, 1455, 1450, 1480, 1445]


def close(expected, rel=1e-5, abs=0.0):
    return pytest.approx(expected, rel=rel, abs=abs)


def figures(result):
    return [result.fraction_out, result.fraction_out_high, result.ppk, result.ppk_low]


def test_capability_between_two_limits():
    """Student's t for the next value; the rest by quadrature over the sd, of the means that keep within a bound."""
    result = pre.capability(pre.Normal().fit(VOLUMES), lower=744, upper=756)
    assert figures(result) == close([0.012188, 0.043749, 0.86786, 0.61565], 2e-3)
    assert result.plot().has_data()


def test_capability_with_one_limit_for_each_group():
    """Ppk times 3 root n is the noncentrality of a t: the classical exact bound. By SciPy's noncentral t."""
    fit = pre.Normal().from_summary(n=[10, 50], mean=[5.0, 5.2], sd=[0.2, 0.1], by=["a", "b"])
    result = pre.capability(fit, upper=5.6, level=0.9)
    assert np.array(figures(result)) == close(
        np.array([[0.0093843, 0.00012096], [0.025469, 0.00029515], [0.96446, 1.3245], [0.65067, 1.1453]]), 2e-3
    )


def test_capability_of_another_family_is_a_normal_score():
    """The tail is exp(-12 rate), and the rate is gamma; by SciPy."""
    result = pre.capability(pre.Exponential().from_summary(events=25, exposure=50), upper=12)
    tails = np.exp(-12 * stats.gamma(25, scale=1 / 50).ppf([0.5, 0.05]))
    assert figures(result) == close([(50 / 62) ** 25, tails[1], *stats.norm.isf(tails) / 3], 2e-3)


def test_capability_for_a_new_batch():
    """By a grid over both sds, with the default priors. Ignoring the batches gives 0.028 and 0.069."""
    fit = pre.Normal().fit("yield", data={"yield": YIELDS, "batch": np.repeat(list("ABCDEF"), 5)}, batch="batch")
    result = pre.capability(fit, lower=1400)
    assert [result.fraction_out, result.fraction_out_high] == close([0.0484, 0.15], 0.08)


def test_capability_and_a_decision_on_the_command_line(tmp_path):
    """By the same quadrature as in Python."""
    pd.DataFrame({"ml": VOLUMES}).to_csv(path := tmp_path / "bottles.csv", index=False)
    found = answer("capability {} ml --model normal --lower 744 --upper 756", path)
    assert [found[key] for key in ("fraction_out", "fraction_out_high", "ppk", "ppk_low")] == close(
        [0.012188, 0.043749, 0.86786, 0.61565], 2e-3
    )
    costs = "--if-above sort --if-below ship --cost-if-wrong sort=1 --cost-if-wrong ship=10"
    found = answer(
        f"decide {{}} ml --model normal --about fraction --lower 744 --upper 756 --threshold 0.02 {costs}", path
    )
    assert (found["action"], found["probability_above"]) == ("sort", close(0.18247, 1e-3))


@pytest.mark.parametrize("model", [pre.LogNormal(), pre.Gamma(), pre.Gamma(shape=1.28e5)])
def test_values_far_from_zero_are_as_good_as_normal(model):
    """With an sd of 0.3% of the mean, these families differ from the normal by under a hundredth of an sd."""
    normal = pre.Normal(sd=np.mean(VOLUMES) / math.sqrt(1.28e5)) if getattr(model, "shape", None) else pre.Normal()
    found, expected = (pre.capability(each.fit(VOLUMES), lower=744, upper=756) for each in (model, normal))
    assert figures(found) == close(figures(expected), 0.03)


def test_a_count_on_a_limit_conforms():
    """The rate is Gamma(44.5, 8); by SciPy, on a fine grid of its quantiles."""
    result = pre.capability(pre.Poisson().fit([3, 5, 8, 2, 6, 7, 4, 9]), lower=1, upper=12)
    counts = stats.poisson(stats.gamma(44.5, scale=1 / 8).ppf((np.arange(20_000) + 0.5) / 20_000))
    out, ppk = counts.cdf(0) + counts.sf(12), stats.norm.isf(np.maximum(counts.cdf(0), counts.sf(12))) / 3
    assert figures(result) == close([out.mean(), np.quantile(out, 0.95), *np.quantile(ppk, [0.5, 0.05])], 2e-3)


def test_the_fraction_outside_is_what_the_fraction_inside_leaves():
    fit = pre.Normal().fit(VOLUMES)
    out, inside = fit.predict_fraction_out(lower=744, upper=756), fit.predict_fraction(above=744, below=756)
    assert out.partial_moment(1, above=0.02) == close(integrate.quad(lambda x: inside.cdf(1 - x), 0.02, 1)[0])
    assert out.interval(0.9) == close([1 - end for end in inside.interval(0.9)[::-1]])


def test_limits_from_columns_and_a_skipped_group(tmp_path):
    table = {"ml": [*VOLUMES, 750], "line": list("ab" * 10 + "c"), "most": [756, 758] * 10 + [760]}
    pd.DataFrame(table).to_csv(path := tmp_path / "bottles.csv", index=False)
    found = answer("capability {} ml --by line --model normal --upper most", path)
    tails = [
        stats.t.sf((most - np.mean(x)) / np.std(x, ddof=1) / math.sqrt(1.1), 9)
        for x, most in [(VOLUMES[::2], 756), (VOLUMES[1::2], 758)]
    ]
    assert (found["fraction_out"], list(found["skipped"])) == ([*map(close, tails), None], ["c"])
    assert "--lower" in run("capability {} ml", path).stderr


@pytest.mark.parametrize(("limits", "message"), [({}, "lower=, upper= or both"), ({"lower": 2, "upper": 1}, "Swap")])
def test_bad_limits(limits, message):
    with pytest.raises(pre.InputError, match=message):
        pre.capability(pre.Normal().fit(VOLUMES), **limits)


def test_groups_of_any_size_get_the_two_sided_index_of_a_simulation():
    n, rng = np.array([2, 5, 40, 3000]), np.random.default_rng(0)
    found = pre.capability(pre.Normal().from_summary(n=n, mean=10, sd=1), lower=6, upper=13)
    sd = np.sqrt((n - 1) / rng.chisquare(n - 1, (400_000, 4)))
    mean = rng.normal(10, sd / np.sqrt(n))
    expected = np.quantile(np.minimum(mean - 6, 13 - mean) / (3 * sd), [0.5, 0.05], axis=0)
    np.testing.assert_allclose([found.ppk, found.ppk_low], expected, atol=0.008)
