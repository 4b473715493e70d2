"""Assessing rules by simulation. Section numbers refer to Longford, Statistical Decision Theory."""

import pytest
from compare import close

import predecide as pre
from predecide import losses


def test_assess_estimators_and_intervals():  # 1.3 to 1.5 and 3.1
    def run(rules, truth):
        return pre.assess(rules, lambda rng, truth: rng.normal(0, 2, 10), truth, replications=10_000, rng=1)

    result = run({"unbiased": lambda x: x.var(ddof=1), "efficient": lambda x: x.var(ddof=-1)}, 4)
    for name, bias, mse in [("unbiased", 0, 32 / 9), ("efficient", -8 / 11, 32 / 11)]:
        assert result.bias[name] == pytest.approx(bias, abs=0.09)
        assert result.expected_loss[name] == pytest.approx(mse, abs=4.5 * result.standard_error[name])
        assert result.rmse[name] ** 2 == close(result.expected_loss[name])
        assert 0.02 < result.standard_error[name] < 0.1
    result = run(
        {
            "z": lambda x: (
                x.mean() - 1.96 * x.std(ddof=1) / 10**0.5,
                x.mean() + 1.96 * x.std(ddof=1) / 10**0.5,
            )
        },
        0,
    )
    assert result.coverage["z"] == pytest.approx(0.9184, abs=0.012)


def test_assess_a_decision_rule():  # 8.2
    def run():
        return pre.assess(
            {"rule": lambda x: "above" if x > 1 else "below" if x < 0 else "impasse"},
            lambda rng, truth: rng.normal(truth),
            0.5,
            threshold=0,
            loss=losses.Linear(under=4),
            impasse_cost=0.25,
            replications=10_000,
        )

    result = run()
    assert result.actions["rule"] == pytest.approx({"above": 0.3085, "below": 0.3085, "impasse": 0.3829}, abs=0.022)
    assert result.expected_loss["rule"] == pytest.approx(0.3085 * 2 + 0.3829 * 0.25, abs=0.04)
    assert result.expected_loss == run().expected_loss
