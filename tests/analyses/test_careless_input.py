"""Whatever is put in place of one argument, an analysis answers or raises InputError. It never prints nan."""

import random
import re

import pytest
from careless import TABLE, X, fit, outcome, slips_of, sound_calls
from scipy import stats

import predecide as pre

ANSWERS = 12  # for each call; refusals are quick, but some answers take a second
# An error inside the user's own function passes through, and any object may be one of its settings.
USERS_OWN = ("tune(predictor=class)", "tune(candidates=blanks)")
# scikit-learn's own checks demand a TypeError for objects that are not numbers.
AS_SKLEARN = tuple(
    f"classifier.classify(X={slip})" for slip in ("beyond doubles", "dict", "dict of text", "range", "class", "model")
)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", sound_calls())
def test_one_bad_argument(name):
    assert not outcome(sound_calls()[name]).startswith("Refused")
    calls, answers = dict(slips_of(name)), 0
    for label in random.Random(name).sample(list(calls), len(calls)):
        if label in USERS_OWN + AS_SKLEARN:
            continue
        try:
            text = outcome(calls[label])
        except Exception as error:
            error.add_note(label)
            raise
        assert text.startswith("Refused") or not re.search(r"\bnan\b", text), label
        assert "UnderMixture" not in text, label
        if (answers := answers + (not text.startswith("Refused"))) == ANSWERS:
            break


@pytest.mark.parametrize(
    "analysis, kind, words",
    [
        (pre.life, "mixture", "Binomial fit under a mixture of priors"),
        (pre.influence, "estimate", "a fit to an estimate"),
        (pre.criticize, "difference", "a difference or ratio"),
        (pre.life, "poisson", "this Poisson fit is of counts"),
    ],
)
def test_a_refusal_says_what_sets_the_fit_apart(analysis, kind, words):
    with pytest.raises(pre.InputError, match=words):
        analysis(fit(kind))


def test_a_reading_whose_square_overflows_is_refused():
    with pytest.raises(pre.InputError, match="rules out"):
        pre.calibrate(X, TABLE["z"], prior=stats.uniform(0, 25)).convert(1e300)


def test_a_limit_on_the_sd_whose_square_overflows_is_met():
    assert pre.interim(fit("normal"), future=30, about="sd", below=1e300, alpha=0.05).probability_of_success == 1


def test_holding_no_stock_costs_nothing_however_dear_it_is():
    assert pre.screening(0.9, 0.95, 0.1).prepare(10, cost=1e300, benefit=3).expected_loss == 0


@pytest.mark.parametrize("age, bound", [(1e-12, "at most 0.0001% of units"), (1e12, "at most 100% of units")])
def test_an_extreme_bound_on_failures_reads_as_one(age, bound):
    assert bound in str(pre.life(fit("running"), at=age))
