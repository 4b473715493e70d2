"""What the default model must do.

Its answers are held only to the sample's own figures, to the law that made the
sample, or to each other. Values for named families come from two independent quadratures.
"""

import math
import re

import numpy as np
import pandas as pd
from pytest import approx
from run_command import answer, run
from scipy import signal, stats

import predecide as pre
from predecide import losses

# Abernethy and others (1983), Weibull Analysis Handbook; also in Meeker and Escobar (1998), Statistical Methods for
# Reliability Data. Bearing cages: the hours of six failures, and the units still running at each age.
CAGE_FAILURES = [230, 334, 423, 990, 1009, 1510]
CAGE_RUNNING = dict(
    zip(
        [*range(50, 1651, 100), 1850, 2050],
        [288, 148, 124, 111, 106, 99, 110, 114, 119, 127, 123, 93, 47, 41, 27, 11, 6, 1, 2],
        strict=True,
    )
)
# Meeker (1987), Technometrics 29, 51-65. Of 4,156 integrated circuits tested for 1,370 hours, these 28 failed.
CIRCUIT_FAILURES = [0.1, 0.1, 0.15, 0.6, 0.8, 0.8, 1.2, 2.5, 3, 4, 4, 6, 10, 10, 12.5, 20, 20, 43, 43, 48, 48, 54]
CIRCUIT_FAILURES += [74, 84, 94, 168, 263, 593]


def fleet(failures, running):
    ones = [1] * len(failures)
    columns = [*failures, *running], ones + [0] * len(running), [*ones, *running.values()]
    return pd.DataFrame(dict(zip(["hours", "failed", "count"], columns, strict=True)))


def stacked(groups):
    groups = groups if isinstance(groups, dict) else dict(enumerate(groups))
    return {"group": [key for key in groups for _ in groups[key]], "x": [x for key in groups for x in groups[key]]}


def by_group(groups):
    return pre.Auto().fit("x", data=stacked(groups), by="group")


def figures(distribution):
    return np.array([distribution.median(), *distribution.interval(0.95)])


def mean_widths(fit):
    low, high = fit.posterior("mean").interval(0.95)
    return high - low


def t_width(values):
    return 2 * stats.t.ppf(0.975, np.shape(values)[-1] - 1) * stats.sem(values, axis=-1)


def skewed(seed, n):
    return np.random.default_rng(seed).lognormal(3, 0.8, n).round(2)


def test_families_are_averaged():
    fit = pre.Auto().fit([9.8, 10.4, 10.1, 9.5, 10.9, 10.2, 9.7, 10.6])
    heaviest = sorted(fit.weights.values(), reverse=True)
    assert sum(heaviest) == approx(1) and heaviest[0] < 0.95  # eight such values cannot tell families apart
    assert [fit.weights[fit.model_name], fit.weights[fit.runner_up.model_name]] == approx(heaviest[:2])


def test_two_humps_in_two_thousand_rows():
    rng = np.random.default_rng(1)
    values = np.where(rng.random(2000) < 0.35, rng.normal(20, 2, 2000), rng.normal(45, 4, 2000)).round(2)
    fit, levels = pre.Auto().fit(values), [0.025, 0.1, 0.25, 0.5, 0.75, 0.9, 0.975]
    assert fit.predict().cdf(np.quantile(values, levels)) == approx(levels, abs=0.015)
    assert fit.predict().probability(above=27, below=33) < 0.015  # the valley holds 0.1% of the rows
    assert fit.predict_fraction(above=50).median() == approx(np.mean(values > 50), abs=0.01)
    assert fit.predict().mean() == approx(values.mean(), rel=0.01)
    assert fit.tolerance_interval(0.95, 0.95, side="upper")[1] == approx(np.quantile(values, 0.958), abs=1)


def test_zeros_with_a_long_tail():
    rng = np.random.default_rng(2)
    spent = np.where(rng.random(3000) < 0.9, 0, rng.lognormal(3.5, 1.1, 3000)).round(2)
    fit = pre.Auto().fit(spent)
    assert [fit.predict().ppf(0.025), fit.predict().median()] == [0, 0]
    assert fit.predict().sf(0) == approx(np.mean(spent > 0), abs=0.005)
    assert fit.predict().sf([20, 100]) == approx([np.mean(spent > 20), np.mean(spent > 100)], rel=0.2)
    low, high = fit.posterior("mean").interval(0.95)
    assert low < spent.mean() < high and 0.7 < (high - low) / t_width(spent) < 1.8


def test_a_group_is_judged_by_its_own_rows():
    rng = np.random.default_rng(3)
    groups = {"even": rng.normal(20, 5, 15).round(2), "long-tailed": rng.lognormal(0, 1.5, 200).round(3)}
    groups["short-tailed"] = (100 - rng.gamma(2, 6, 25)).round(1)
    together = by_group(groups)
    for position, values in enumerate(groups.values()):
        alone = pre.Auto().fit(values)
        assert figures(together.predict())[:, position] == approx(figures(alone.predict()), rel=1e-3)
        assert mean_widths(together)[position] == approx(mean_widths(alone), rel=1e-3)
        assert {name: together.weights[name][position] for name in alone.weights} == approx(alone.weights, abs=1e-3)


def test_tiny_groups_give_no_absurd_limit():
    """A group is skipped, with the rows that it needs, or its limit is within 100 times its largest value."""
    groups = {"a": [2.1, 39.8], "b": [0.03, 0.9, 12.5], "c": [4.4], "d": np.random.default_rng(4).lognormal(0, 1, 80)}
    found = pre.forecast(by_group(groups), side="upper").to_dict()
    for key, high in zip(found["groups"], found["high"], strict=True):
        if key in found["skipped"]:
            assert high is None and re.search(r"\d|two|three|four|five", found["skipped"][key])
        else:
            assert high < 100 * max(groups[key])
    assert "c" in found["skipped"] and "d" not in found["skipped"]


def test_what_is_possible():
    waits = np.random.default_rng(5).gamma(1.5, 4, 12).round(2)
    for values in (waits, [0.4, 7.9, 3.1]):
        try:
            ahead = pre.Auto().fit(values).predict()
        except pre.InputError:
            assert len(values) == 3
        else:
            assert ahead.probability(below=0) == 0 and ahead.cdf(0) < 0.005
    try:
        low, high = pre.Auto().fit([4200]).prediction_interval()
    except pre.InputError:
        return
    assert high - low > 2000  # Poisson gives 360


def test_dollars_whole_dollars_and_cents():
    rng = np.random.default_rng(6)
    dollars = np.where(rng.random(400) < 0.7, 0, rng.lognormal(4, 0.9, 400)).round(2)
    threshold, found = 1.2 * dollars.mean(), []
    for values, unit in [(dollars, 1), (dollars.round().astype(int), 1), ((100 * dollars).round().astype(int), 100)]:
        fit = pre.Auto().fit(values)
        decision = pre.decide(fit.posterior("mean"), threshold * unit, losses.Constant(under=2))
        sizes = [fit.predict().ppf(0.95), *figures(fit.posterior("mean"))]
        found.append((decision.action, decision.probability_above, np.divide(sizes, unit)))
    for action, chance, sizes in found[1:]:
        assert (action, chance, sizes) == (found[0][0], approx(found[0][1], abs=0.03), approx(found[0][2], rel=0.04))


def test_every_question_has_an_answer_near_the_samples_own():
    values = skewed(7, 60)
    fit, mean, sd = pre.Auto().fit(values), values.mean(), values.std(ddof=1)
    assert fit.predict().mean() == approx(mean, rel=0.2) and 0.8 * sd < fit.predict().std() < 3 * sd
    assert fit.posterior("mean").median() == approx(mean, rel=0.15)
    assert 0.8 * sd < fit.posterior("sd").median() < 1.6 * sd
    assert fit.predict_total(10).mean() == approx(10 * fit.predict().mean(), rel=0.01)
    assert figures(fit.predict_total(10)) == approx(10 * figures(fit.predict_mean(10)), rel=0.005)
    totals = np.random.default_rng(0).choice(values, (20_000, 10)).sum(axis=1)
    assert figures(fit.predict_total(10)) == approx(np.quantile(totals, [0.5, 0.025, 0.975]), rel=0.35)
    assert pre.estimate(fit.predict(), losses.Quadratic()).value == approx(fit.predict().mean(), rel=1e-3)


def test_python_and_the_command_line_agree(tmp_path):
    pd.DataFrame({"cost": skewed(7, 60)}).to_csv(tmp_path / "costs.csv", index=False)
    fit = pre.Auto().fit("cost", data=tmp_path / "costs.csv")
    questions = {
        "next": fit.predict,
        "next --next 6": lambda: fit.predict_total(6),
        "mean": lambda: fit.posterior("mean"),
    }
    for about, question in questions.items():
        best = pre.estimate(question(), losses.Linear(over=1, under=9))
        assert best.value == approx(question().ppf(0.9), rel=1e-4)
        found = answer("estimate {} cost --too-high 1 --too-low 9 --about " + about, tmp_path / "costs.csv")
        assert [found["value"], found["expected_loss"]] == approx([best.value, best.expected_loss])


def test_the_mean_life_with_the_shape_free(tmp_path):
    """With the shape fixed at its estimate, the interval is 7,540 to 17,100 and the chance above 7,000 is 99.3%."""
    cages = fleet(CAGE_FAILURES, CAGE_RUNNING)
    mean = pre.Weibull().fit("hours", failed="failed", counts="count", data=cages).posterior("mean")
    assert figures(mean) == approx([17_402.2, 4_341.35, 1_541_230], rel=2e-3)
    cages.to_csv(tmp_path / "cages.csv", index=False)
    line = "decide {} hours --failed failed --counts count --model weibull --about mean --threshold 7000"
    found = answer(line + " --cost-if-wrong above=20 --cost-if-wrong below=1", tmp_path / "cages.csv")
    assert (found["action"], found["probability_above"]) == ("below", approx(0.852446, abs=1e-4))


def test_the_mean_of_a_lognormal():
    mean = pre.LogNormal().fit([1.3, 0.6, 4.8, 2.2, 0.9, 11.5, 3.1, 1.7, 0.4, 6.4, 2.6, 1.1]).posterior("mean")
    assert mean.ppf([0.05, 0.5, 0.95]) == approx([1.99721, 3.32713, 7.87285], rel=1e-3)
    assert mean.mean() == math.inf


def test_rows_that_resemble_their_neighbours(tmp_path):
    """Autoregression at 0.7. The t interval holds the mean for 57% of these series; the exact posterior, 95.5%."""
    series = 50 + signal.lfilter([1], [1, -0.7], np.random.default_rng(38).normal(0, 2, (200, 170)))[:, 50:]
    low, high = by_group(series).posterior("mean").interval(0.95)
    assert np.mean((low < 50) & (high > 50)) >= 0.88
    assert np.median((high - low) / t_width(series)) < 3.5  # 2.4 with the correlation known
    pd.DataFrame({"x": series[0]}).to_csv(tmp_path / "line.csv", index=False)
    printout = run("predict {} x", tmp_path / "line.csv").stdout
    assert "--time" in printout and "--batch" in printout


def test_independent_rows_and_sorted_rows_cost_little():
    series = np.random.default_rng(9).normal(50, 3, (100, 60))
    as_drawn, rising = by_group(series), by_group(np.sort(series))
    assert mean_widths(rising) / t_width(series) == approx(1.1, abs=0.4)
    assert np.mean(mean_widths(as_drawn) / mean_widths(rising)) < 1.1
    assert not re.search("--batch|batch=", str(pre.forecast(pre.Auto().fit(np.sort(series[0])))))


def test_few_detections():
    """The largest of n values holds the next with chance n / (n + 1)."""
    groups = {"none": ["<0.5"] * 5 + ["<1"] * 3, "one": ["<0.5"] * 6 + ["1.7"] + ["<0.5"] * 4}
    groups["one, under a limit"] = ["<2"] * 4 + ["0.9"] + ["<0.5"] * 19
    found = pre.forecast(by_group(groups), side="upper")
    assert found.high == approx([1, 1.7, 2])
    assert found.achieved_level == approx([8 / 9, 11 / 12, 24 / 25], abs=1e-3)
    alone = pre.forecast(pre.Auto().fit(groups["one"]), side="upper")
    assert re.search(r"\b9[12](\.\d+)?%", str(alone))
    free = pre.DistributionFree().fit(["<0.5"] * 30 + [str(x) for x in range(1, 11)])
    assert free.prediction_interval(side="upper")[1] == 9  # the second largest of 40 reaches 39/41


def test_a_population_of_which_only_part_can_fail(tmp_path):
    """Nothing failed in the last 777 hours, yet Weibull alone expects 5 to 26 failures in the next year.

    Averaged with lognormal and a limited failure population, under six priors, the interval always starts at 0.
    """
    fleet(CIRCUIT_FAILURES, {1370: 4128}).to_csv(tmp_path / "circuits.csv", index=False)
    line = "life {} hours --failed failed --counts count --within 8760"
    found = answer(line, tmp_path / "circuits.csv")
    assert found["failures_low"] <= 1 and found["failures"] < 8
    fit = pre.Auto().fit("hours", failed="failed", counts="count", data=tmp_path / "circuits.csv")
    assert {"Weibull", "LogNormal"} < set(fit.weights)
    assert fit.predict_failures(8760).mean() == approx(found["failures"])
    assert re.search(r"(?i)extrapolat|beyond|past the", run(line, tmp_path / "circuits.csv").stdout)
    assert answer(line + " --model weibull", tmp_path / "circuits.csv")["failures_low"] == 5
