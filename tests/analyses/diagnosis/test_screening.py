"""One screening test: Geisser 8.1 to 8.4."""

import json

import numpy as np
import pytest
from compare import close, ends
from pytest import approx
from scipy import integrate, special, stats

import predecide as pre

SIMULATED = 0.005  # over four standard errors of a probability from 200,000 draws


def rate(successes, trials):
    return pre.Binomial().from_summary(successes=successes, trials=trials)


def clinic():
    return pre.screening(rate(45, 50), rate(188, 200), rate(12, 300))


def survey():
    # Antibody survey of Bendavid et al. (2020, first preprint), with its kit validation counts.
    return pre.screening(rate(103, 122), rate(399, 401), positives=50, screened=3330)


def test_known_accuracy_is_bayes_theorem():
    result = pre.screening(0.9, 0.95, 0.01)
    assert result.positive_rate == approx(0.0585, rel=1e-12)
    assert result.ppv == approx(2 / 13, rel=1e-12)
    assert result.npv == approx(0.9405 / 0.9415, rel=1e-12)
    assert result.predict_true_positives(20).pmf(3) == approx(stats.binom.pmf(3, 20, 2 / 13), rel=1e-9)
    assert json.loads(json.dumps(result.to_dict()))["ppv"] == approx(2 / 13)
    # 1 - npv would keep only a digit or two of this.
    assert pre.screening(0.999, 0.5, 1e-12).risk_if_negative == approx(2e-15, rel=1e-9, abs=0)


def test_plausible_ranges_give_ranges():
    result = pre.screening(pre.between(0.8, 0.9), pre.between(0.95, 0.99), pre.between(0.01, 0.05))
    assert ends(result.ppv) == approx([0.008 / 0.0575, 0.045 / 0.0545], rel=1e-10)
    assert ends(result.npv) == approx([0.9025 / 0.9125, 0.9801 / 0.9811], rel=1e-10)
    assert ends(result.positive_rate) == approx([0.0179, 0.0925], rel=1e-10)
    with pytest.raises(pre.InputError):
        result.posterior("ppv")


def test_predictive_values_from_three_samples():
    result = clinic()
    assert [result.ppv, result.npv, result.positive_rate] == approx(
        [0.3833144725, 0.9950422692, 0.09665615639], rel=1e-8
    )
    assert result.sensitivity == approx(45.5 / 51, rel=1e-12)


def test_posterior_of_predictive_values():
    result = clinic()
    ppv = result.posterior("ppv")
    assert ppv.mean() == approx(0.3871608585, abs=2e-6)  # not result.ppv
    assert ppv.cdf([0.2, 0.35, 0.6]) == approx([0.01368670787, 0.3633264094, 0.9841063656], abs=2e-6)
    assert result.posterior("npv").sf(0.995) == approx(0.5809744191, abs=2e-6)


def test_only_prevalence_uncertain():
    low, high = stats.beta(2, 98).interval(0.9)
    ppv = pre.screening(0.9, 0.95, pre.Prior.beta(2, 98)).posterior("ppv")
    assert ppv.interval(0.9) == approx([0.9 * p / (0.9 * p + 0.05 * (1 - p)) for p in (low, high)], rel=1e-5)


def test_prevalence_from_an_unverified_sample():
    result = survey()
    assert [result.ppv, result.npv, result.positive_rate] == approx(
        [0.5421148896, 0.9984136248, 0.01507358314], rel=1e-7
    )
    assert result.prevalence == approx(0.009734076693, rel=1e-7)
    assert result.specificity == approx(0.9930476645, rel=1e-8)
    assert result.posterior("prevalence").cdf([0.001, 0.01, 0.02]) == approx(
        [0.06474824543, 0.48863682, 0.9870130545], abs=1e-7
    )


def test_simulated_posterior_is_right_and_repeatable():
    first = survey().posterior("ppv").cdf(0.5)
    assert first == approx(0.40117, abs=SIMULATED)
    assert survey().posterior("ppv").cdf(0.5) == first


def test_fewer_positives_than_false_alarms_expected():
    result = pre.screening(0.9, 0.95, positives=30, screened=1000)  # the moment estimate is negative
    assert result.prevalence == approx(0.001284129789, rel=1e-7)


def test_perfect_test_gives_the_binomial_posterior():
    result = pre.screening(1.0, 1.0, positives=7, screened=40)
    assert result.ppv == approx(1.0, abs=1e-12)
    assert result.posterior("prevalence").cdf(0.2) == approx(stats.beta.cdf(0.2, 7.5, 33.5), rel=1e-8)


def test_large_unverified_sample():
    # The donor counts of Geisser 8.7, with an illustrative validation of the test.
    result = pre.screening(rate(92, 93), rate(3985, 4000), positives=405, screened=94496)
    assert result.prevalence == approx(0.0006479892689, rel=1e-6)
    assert result.ppv == approx(0.1482503323, rel=1e-6)


def test_true_cases_among_positives():
    cases = clinic().predict_true_positives(20)  # (8.4)
    assert cases.pmf([0, 7, 15]) == approx([0.000885512286, 0.1352200051, 0.006861742983], abs=2e-6)
    assert cases.probability(at_least=10) == approx(0.2655438514, abs=2e-6)


def test_true_cases_when_the_number_screened_is_known():
    result = clinic()
    assert result.predict_true_positives(20, screened=100).pmf([0, 7, 15]) == approx(
        [0.001537905736, 0.1403945958, 0.003722777532], rel=1e-7
    )  # (8.5)
    assert result.predict_true_positives(1, screened=1).mean() == approx(result.ppv, rel=1e-8)


def test_number_of_positives_and_of_cases():
    result = clinic()
    assert result.predict_positives(100).pmf([0, 9, 20]) == approx(
        [0.0002097830415, 0.1150374659, 0.003093636258], abs=1e-8
    )
    assert result.predict_cases(100).cdf(5) == approx(stats.betabinom.cdf(5, 100, 12.5, 288.5), rel=1e-9)


def test_how_many_treatments_to_prepare():
    plan = clinic().prepare(20, cost=2, benefit=5, waste=1, shortage=10)
    assert plan.value == 10
    assert plan.expected_loss == approx(-10.63427849, abs=1e-4)
    none = clinic().prepare(20, cost=20, benefit=5, waste=1, shortage=10)
    assert none.value == 0
    assert none.expected_loss == approx(77.43217171, abs=1e-4)


def test_is_the_test_useful():
    chances = clinic().exceeds(ppv=0.35, npv=0.995)
    assert [chances.ppv, chances.npv, chances.both] == approx([0.6367, 0.581, 0.3245], abs=SIMULATED)
    assert 0 <= chances.standard_error < 0.002


def test_which_test_is_better():
    chances = clinic().beats(pre.screening(rate(68, 80), rate(138, 150), rate(12, 300)))
    assert [chances.ppv, chances.npv, chances.both] == approx([0.8048, 0.806, 0.6684], abs=SIMULATED)
    assert clinic().beats(clinic()).ppv == approx(0.5, abs=SIMULATED)


@pytest.mark.parametrize(
    "call",
    [
        lambda: pre.screening(90, 0.95, 0.01),
        lambda: pre.screening(0.9, float("nan"), 0.01),
        lambda: pre.screening(0.9, 0.95),
        lambda: pre.screening(0.9, 0.95, positives=5),
        lambda: pre.screening(0.9, 0.95, positives=50, screened=40),
        lambda: pre.screening(0.9, 1.0, 0.0),
        lambda: pre.screening(pre.between(0.8, 0.9), 0.95, positives=5, screened=40),
        lambda: pre.screening(0.9, 0.95, 0.01).posterior("accuracy"),
        lambda: pre.screening(0.9, 0.95, 0.01).predict_true_positives(10, screened=5),
    ],
)
def test_bad_screening_input(call):
    with pytest.raises(pre.InputError):
        call()


# ---- against sums, integrals and draws made here


def every_term(shapes, positives, screened):
    """The mixture's weights and members, with nothing left out."""
    x, y = np.arange(positives + 1.0)[:, None], np.arange(screened - positives + 1.0)
    counts = [(x, y), (screened - positives - y, positives - x), (x + y, screened - x - y)]
    members = [(a + hits, b + misses) for (a, b), (hits, misses) in zip(shapes, counts, strict=True)]
    logs = sum(special.betaln(*member) for member in members)
    logs = logs + stats.binom.logpmf(x, positives, 0.5) + stats.binom.logpmf(y, screened - positives, 0.5)
    return special.softmax(logs), members


@pytest.mark.parametrize(
    "shapes, positives, screened",
    [
        ([(80, 20), (90, 10), (0.5, 0.5)], 700, 3000),
        ([(0.5, 0.5), (0.5, 0.5), (0.5, 0.5)], 900, 2000),
        ([(9e4, 1e4), (9.5e4, 5e3), (300, 700)], 600, 2500),
        ([(30, 0.5), (200, 0.5), (0.01, 5)], 0, 5000),
        ([(8, 2), (3, 1), (1, 1)], 1200, 1200),
    ],
)
def test_the_lattice_matches_the_whole_sum(shapes, positives, screened):
    weights, members = every_term(shapes, positives, screened)
    sensitivity, specificity, prevalence = (a / (a + b) for a, b in members)
    result = pre.screening(*(pre.Prior.beta(*each) for each in shapes), positives=positives, screened=screened)
    true, false = np.sum(weights * prevalence * sensitivity), np.sum(weights * (1 - prevalence) * (1 - specificity))
    assert result.ppv == close(true / (true + false), rel=1e-9)
    assert result.specificity == close(np.sum(weights * specificity), rel=1e-9)
    mean = np.sum(weights * prevalence)
    assert result.posterior("prevalence").cdf(mean) == close(np.sum(weights * special.betainc(*members[2], mean)))
    assert result.predict_cases(30).pmf(2) == close(np.sum(weights * stats.betabinom.pmf(2, 30, *members[2])))


def test_new_positives_after_an_unverified_sample():
    shapes = [(45.5, 5.5), (188.5, 12.5), (1, 1)]
    result = pre.screening(*(pre.Prior.beta(*each) for each in shapes), positives=30, screened=200)
    by_cases = every_term(shapes, 38, 250)[0].sum(axis=1)
    expected = by_cases @ stats.hypergeom.pmf(np.arange(9), 38, np.arange(39)[:, None], 8)
    assert result.predict_true_positives(8, screened=50).pmf(np.arange(9)) == close(expected)
    assert result.predict_true_positives(1, screened=1).mean() == close(result.ppv)
    assert result.predict_positives(500).mean() == close(500 * result.positive_rate, rel=2e-3)


@pytest.mark.parametrize("at", [0.05, 0.5, 0.9, 0.999])
def test_ppv_of_a_test_that_never_failed(at):
    """Both densities have a pole at 1."""
    sensitivity, alarms = stats.beta(20.5, 0.5), stats.beta(0.5, 300.5)

    def given(u):
        return alarms.sf(0.01 / 0.99 * sensitivity.ppf(u) * (1 - at) / at)

    result = pre.screening(rate(20, 20), rate(300, 300), 0.01)
    assert result.posterior("ppv").cdf(at) == approx(integrate.quad(given, 0, 1)[0], abs=1e-7)


def test_many_positives_are_mixed_over_draws():
    rng = np.random.default_rng(1)
    shapes = [(45.5, 5.5), (188.5, 12.5), (12.5, 288.5)]
    sensitivity, specificity, prevalence = (rng.beta(*each, 400_000) for each in shapes)
    counts = rng.binomial(50_000, prevalence * sensitivity + (1 - prevalence) * (1 - specificity))
    found = clinic().predict_positives(50_000)
    assert found.cdf([4000, 6000]) == approx([np.mean(counts <= 4000), np.mean(counts <= 6000)], abs=SIMULATED)
    assert "standard error" in str(found)


def test_a_prevalence_for_each_group():
    regions = pre.Binomial().fit([1, 30], trials=[99, 199], by=["north", "south"])
    result = pre.screening(0.9, pre.between(0.9, 0.95), regions)
    share = np.array([1.5 / 100, 30.5 / 200])
    assert result.ppv.high == close(0.9 * share / (0.9 * share + 0.05 * (1 - share)))
    assert list(result.to_frame()["group"]) == ["north", "south"]
    with pytest.raises(pre.InputError, match="groups"):
        pre.screening(0.9, 0.95, regions).posterior("ppv")


@pytest.mark.parametrize(
    "call, names",
    [
        (lambda: pre.screening(0.9, 0.95, pre.Prior.beta(0, 1), positives=5, screened=40), "prevalence"),
        (lambda: pre.screening(pre.Poisson().fit([3, 4]), 0.95, 0.1), "Binomial"),
        (lambda: pre.screening(0.9, 0.95, positives=5, screened=10**9), "screened"),
        (lambda: pre.screening(0.9, 0.95, positives=2.5, screened=10), "positives"),
        (lambda: clinic().prepare(10, cost=-1), "cost"),
        (lambda: clinic().beats(0.9), "other"),
    ],
)
def test_refusals_name_the_cause(call, names):
    with pytest.raises(pre.InputError, match=names):
        call()


def test_a_mixture_of_priors_is_never_taken_as_known():
    doubt = pre.Prior.mixture([pre.Prior.beta(9, 1), pre.Prior.beta(1, 1)], [0.5, 0.5])
    found = pre.screening(doubt, 0.9, 0.1)
    assert found.ppv == pytest.approx(0.07 / 0.16) and "43.8%" in str(found)
    for call in (lambda: found.posterior("ppv"), lambda: pre.screening(0.9, 0.9, doubt, positives=5, screened=50)):
        with pytest.raises(pre.InputError, match="mixture"):
            call()
