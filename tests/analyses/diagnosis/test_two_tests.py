"""Two tests: Geisser 8.5 to 8.7."""

import numpy as np
import pytest
from compare import close, ends
from pytest import approx
from scipy import special

import predecide as pre
from predecide import losses

# Geisser Table 8.6 (Burkhardt et al. 1987): rows are test D, columns test A.

CASES, CONTROLS = [[92, 0], [1, 0]], [[8, 9], [23, 370]]
PRIOR = ([[3.9, 0.5], [0.5, 0.1]], [[0.1, 0.5], [0.5, 3.9]])
RULES = [
    "D",
    "A",
    "D and A",
    "D or A",
    "D then A if positive",
    "A then D if positive",
    "D then A if negative",
    "A then D if negative",
]


def elisa(over=25, cost=0, prevalence=0.000148):
    return pre.two_tests(
        CASES,
        CONTROLS,
        prevalence=prevalence,
        prior=PRIOR,
        names=("D", "A"),
        loss=losses.Constant(over=over, under=1e6),
        cost=(cost, cost),
    )


def pick(table, rules):
    return [table[rule] for rule in rules]


def test_elisa_accuracy_and_predictive_values():
    result, four = elisa(), RULES[:4]
    assert pick(result.sensitivity, four) == approx(np.array([96.4, 97.4, 95.9, 97.9]) / 98, rel=1e-12)
    # Table 8.7 prints 0.981 for the third.
    assert pick(result.specificity, four) == approx(np.array([397.4, 383.4, 406.9, 373.9]) / 415, rel=1e-12)
    # Table 8.8 prints 0.0035, 0.0019, 0.0076, 0.0015 and 2.4, 0.8, 3.1, 0.2 per million.
    assert pick(result.ppv, four) == approx([0.003421557724, 0.001928331159, 0.007366657256, 0.001490873946], rel=1e-8)
    assert pick(result.risk_if_negative, four) == approx(
        [2.523707629e-06, 9.809496862e-07, 3.235029287e-06, 1.676457233e-07], rel=1e-8, abs=0
    )
    assert result.npv["D then A if positive"] == approx(1 - result.risk_if_negative["D and A"], rel=1e-12)


def test_elisa_with_cheap_tests():
    assert elisa(over=25).action == "D or A"
    result = elisa(over=25, cost=1)
    assert result.action == "A"
    assert pick(result.test_cost, RULES[4:]) == approx([1.042548946, 1.076280403, 1.957451054, 1.923719597], rel=1e-8)
    # Printed: 4.42, 3.79, 5.58, 4.62, 4.46, 3.87, 5.54, 4.54.
    assert pick(result.expected_loss, RULES) == approx(
        [4.476410579, 3.809455172, 5.659308162, 4.626557589, 4.701857107, 4.735588565, 4.584008643, 4.550277186],
        rel=1e-8,
    )


def test_elisa_with_dear_tests():
    assert elisa(over=50).action == "D and A"
    result = elisa(over=50, cost=5)
    assert result.action == "D then A if positive"
    # Printed: 11.57, 13.49, 15.01, 20.05, 10.22, 10.39, 19.84, 19.67.
    assert pick(result.expected_loss, RULES) == approx(
        [9.536494627, 9.712787895, 14.14718775, 15.10209477, 9.35993248, 9.528589766, 14.88935004, 14.72069276],
        rel=1e-8,
    )


def test_elisa_regions():
    rules, lows, highs = zip(*elisa().regions(vary="over"), strict=True)
    assert rules == ("all positive", "D or A", "A", "D and A", "all negative")
    # The middle two are the book's $33 and $40.
    assert highs[:-1] == approx([0.1676457514, 32.99091918, 40.01026368, 7421.327633], rel=1e-8)
    assert (lows[0], highs[-1]) == (0, np.inf) and lows[1:] == approx(highs[:-1])
    rules, lows, highs = zip(*elisa().regions(), strict=True)
    assert rules == ("all negative", "D and A", "A", "D or A", "all positive")
    assert highs == approx([4.986366347e-07, 9.248140624e-05, 0.0001121560943, 0.02159689297, 1], rel=1e-8, abs=0)


def test_elisa_over_plausible_ranges():
    assert elisa(over=pre.between(34, 39)).action == "A"
    assert elisa(over=pre.between(50, 500)).action == "D and A"  # its sequential twins only tie with it
    result = elisa(over=pre.between(30, 39))
    assert result.action == "impasse"
    assert ends(result.expected_loss["A"]) == approx([3.190121716, 3.875321497], rel=1e-8)


def test_elisa_prevalence_from_donors_and_when_no_test_pays():
    donors = pre.Binomial(pre.Prior.beta(0, 1)).from_summary(successes=14, trials=94496)  # printed as B(1, 0)
    assert elisa(prevalence=donors).ppv["A"] == approx(0.001930319151, rel=1e-8)
    rare = elisa(cost=1, prevalence=1e-7)
    assert rare.action == "all negative"
    assert rare.expected_loss["all negative"] == approx(0.1, rel=1e-10)


def test_known_probabilities_and_a_dearer_second_visit():
    result = pre.two_tests(
        [[0.8, 0.1], [0.06, 0.04]],
        [[0.01, 0.04], [0.09, 0.86]],
        prevalence=0.1,
        loss=losses.Constant(over=300, under=400),
        cost=(1, 4),
        cost_together=4.5,
        cost_in_sequence=(7, 6),
    )
    assert result.action == "A then B if positive"
    assert pick(result.expected_loss, ["A and B", "A then B if positive", "B then A if negative"]) == approx(
        [15.2, 12.51, 45.048], rel=1e-10
    )


@pytest.mark.parametrize(
    "change",
    [
        {"cases": [[92, 0, 1], [1, 0, 1]]},
        {"cases": [[92, -1], [1, 0]]},
        {"cases": [[0.5, 0.2], [0.1, 0.1]]},
        {"prevalence": 1.5},
        {"cost": (-1, 1)},
        {"loss": losses.Linear()},
    ],
)
def test_bad_two_test_input(change):
    with pytest.raises(pre.InputError):
        pre.two_tests(**{"cases": CASES, "controls": CONTROLS, "prevalence": 0.01, **change})


# ---- unverified samples, Geisser's S1 and S2

ILL, WELL = np.array([[30, 6], [4, 2]]), np.array([[2, 5], [7, 60]])
A, B = np.array([True, True, False, False]), np.array([True, False, True, False])


def gibbs(groups, chains=1500, rounds=400, burn=100):
    """Posterior means by data augmentation. Each group is the joint results that it could hide, and its size."""
    rng, kept = np.random.default_rng(3), []

    def dirichlet(shapes):
        gammas = rng.standard_gamma(shapes)
        return gammas / gammas.sum(axis=1, keepdims=True)

    hidden = np.zeros((chains, 8))
    for _ in range(rounds):
        prevalence = rng.beta(0.5 + hidden[:, :4].sum(axis=1), 0.5 + hidden[:, 4:].sum(axis=1))[:, None]
        ill, well = dirichlet(ILL.ravel() + 0.5 + hidden[:, :4]), dirichlet(WELL.ravel() + 0.5 + hidden[:, 4:])
        joint = np.hstack([prevalence * ill, (1 - prevalence) * well])
        hidden = 0
        for cells, size in groups:
            chances = joint * np.tile(cells, 2)
            hidden = hidden + rng.multinomial(size, chances / chances.sum(axis=1, keepdims=True))
        kept.append(np.hstack([joint, ill, well]).mean(axis=0))
    return np.mean(kept[burn:], axis=0).reshape(4, 4)


@pytest.mark.parametrize(
    "sample, groups",
    [
        ({"screened_with_both": [[25, 9], [14, 102]]}, list(zip(np.eye(4), [25, 9, 14, 102], strict=True))),
        ({"screened_with_both": [[40, 0], [12, 9]]}, list(zip(np.eye(4), [40, 0, 12, 9], strict=True))),
        ({"positives": (30, 52), "screened": (120, 160)}, [(A, 30), (~A, 90), (B, 52), (~B, 108)]),
        ({"positives": (0, 52), "screened": (0, 160)}, [(B, 52), (~B, 108)]),
    ],
    ids=["both tests", "mostly cases", "a sample each", "one sample"],
)
def test_unverified_samples_against_a_slow_sampler(sample, groups):
    with_case, with_control, ill, well = gibbs(groups)
    result = pre.two_tests(ILL, WELL, loss=losses.Constant(under=3), **sample)
    assert result.prevalence == approx(with_case.sum(), abs=1e-3)
    assert (result.standard_error > 0) == (0 not in sample.get("screened", [0]))
    for rule, calls in {"A": A, "B": B, "A and B": A & B, "A or B": A | B}.items():
        assert result.sensitivity[rule] == approx(ill[calls].sum(), abs=1.5e-3)
        assert result.specificity[rule] == approx(well[~calls].sum(), abs=1e-3)
        assert result.ppv[rule] == approx(with_case[calls].sum() / (with_case + with_control)[calls].sum(), abs=2e-3)
        assert result.expected_loss[rule] == approx(with_control[calls].sum() + 3 * with_case[~calls].sum(), abs=1e-3)


def test_known_tables_leave_one_integral():
    ill, well, seen = np.array([0.8, 0.1, 0.06, 0.04]), np.array([0.01, 0.04, 0.09, 0.86]), np.array([95, 40, 88, 777])
    grid = np.linspace(0, 1, 20_001)
    weights = special.softmax(np.log(np.outer(grid, ill) + np.outer(1 - grid, well)) @ seen)
    tables = ill.reshape(2, 2), well.reshape(2, 2)
    result = pre.two_tests(*tables, prevalence=pre.Prior.beta(1, 1), screened_with_both=seen.reshape(2, 2))
    assert result.prevalence == close(weights @ grid)


@pytest.mark.parametrize(
    "sample, names",
    [
        ({}, "prevalence"),
        ({"positives": (3, 4)}, "screened"),
        ({"positives": 3, "screened": 40}, "pair"),
        ({"positives": (3, 4), "screened": (9, 9), "screened_with_both": ILL}, "not both"),
        ({"screened_with_both": ILL, "prevalence": pre.between(0.1, 0.2)}, "range"),
        ({"screened_with_both": [[10**5, 10**5], [10**5, 10**6]]}, "limit"),
        ({"positives": (50, 4900), "screened": (5000, 5000), "draws": 1000}, "conflict"),
    ],
)
def test_bad_unverified_samples(sample, names):
    with pytest.raises(pre.InputError, match=names):
        pre.two_tests(ILL, WELL, **sample)


@pytest.mark.parametrize("vary", ["prevalence", "over", "under"])
def test_each_region_names_the_rule_that_wins_in_it(vary):
    def at(prevalence=0.1, over=300, under=400):
        return pre.two_tests(
            ILL, WELL, prevalence=prevalence, loss=losses.Constant(over=over, under=under), cost=(1, 4)
        )

    regions = at(**{vary: pre.between(0.2, 0.3)}).regions(vary)
    assert len(regions) > 2
    for rule, low, high in regions:
        width = min(high - low, 1e3)
        assert [at(**{vary: low + share * width}).action for share in (1e-6, 1 - 1e-6)] == [rule, rule]


def test_a_frame_has_a_row_for_each_rule():
    frame = elisa(over=pre.between(34, 39)).to_frame()
    assert list(frame["rule"]) == [*RULES, "all negative", "all positive"]
    assert list(frame["rule"][frame["best"]]) == ["A"]


def test_a_sample_in_which_the_second_test_follows_only_a_positive_first():
    """Draws from the prior, weighted by the likelihood of the three results that were seen."""
    cases, controls, seen = np.array([[8, 2], [1, 1]]), np.array([[1, 3], [2, 14]]), [9, 3, 18]
    rng = np.random.default_rng(0)
    share = rng.beta(0.5, 0.5, 400_000)
    ill, well = (rng.dirichlet(table.ravel() + 0.5, len(share)).T for table in (cases, controls))
    both, first, second, neither = share * ill + (1 - share) * well
    weights = special.softmax(np.dot(seen, np.log([both, first, second + neither])))
    result = pre.two_tests(cases, controls, screened_in_sequence=seen)
    assert result.prevalence == close(weights @ share, 4e-3)
    assert result.sensitivity["B"] == close(weights @ (ill[0] + ill[2]), 2e-3)
    assert result.ppv["B"] == close(weights @ (share * (ill[0] + ill[2])) / (weights @ (both + second)), 4e-3)
    assert "30 screened with A then B if positive" in str(result)
    with pytest.raises(pre.InputError, match="three counts"):
        pre.two_tests(cases, controls, screened_in_sequence=[9, 3])
