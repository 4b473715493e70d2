"""Bad input raises InputError, and names its cause."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import predecide as pre
from examples import LINES, VALUES, normal
from predecide import losses


@pytest.mark.parametrize(
    "call, names",
    [
        (lambda: pre.Normal().fit([]), None),
        (lambda: pre.Normal().fit([3.0]), None),
        (lambda: pre.Normal().fit([3.0, 3.0, 3.0]), None),
        (lambda: pre.Normal().fit([1.0, 2.0, np.inf]), None),
        (lambda: pre.Normal().fit("width", data=pd.DataFrame(LINES)), "width"),
        (lambda: pre.Normal().from_summary(n=5, mean=0, sd=-1), "sd"),
        (lambda: pre.Normal().fit(VALUES).posterior("rate"), "rate"),
        (lambda: pre.Normal().fit(VALUES).predict().interval(95), "level"),
        (lambda: pre.Normal().fit(VALUES).predict_count(10), "above"),
        (lambda: pre.Binomial().fit([3, 1], trials=[2, 5]), "trials"),
        (lambda: pre.Binomial(pre.Prior(mean=1.5, n=10)).fit([0, 1]), "mean"),
        (lambda: pre.Binomial(pre.Prior.beta(0, 0)).fit([0, 0, 0]), None),
        (lambda: pre.Poisson().fit("faults", data=pd.DataFrame({"faults": [1, -2]})), "faults"),
        (lambda: pre.Poisson().fit([1, 2.5]), None),
        (lambda: pre.Exponential().fit([5.0, 6.0], censored=[True, True]), None),
        (lambda: pre.between(3, 1), "low"),
        (lambda: losses.Linear(under=-1), "under"),
        (lambda: losses.Linex(0), None),
        (lambda: pre.Mixture([normal(), normal(1)], [0.5, 0.6]), "weights"),
        (lambda: pre.estimate(normal(), losses.Constant(over=5)), "Constant"),  # 2.4
        (lambda: pre.estimate(normal(), losses.Linear(relative=True)), "relative"),
        (lambda: pre.decide(normal(), np.nan, losses.Linear()), "threshold"),
        (lambda: pre.Draws([1.0, np.nan, 2.0]), None),
        (lambda: pre.decide(VALUES, 10, losses.Linear()), "Draws"),
        (lambda: pre.Normal(0), None),
        (lambda: pre.decide(stats.norm(), 1, losses.Linear()).equilibrium("mean", n=5), None),
        (lambda: pre.choose({"A": 0.5, "B": 0.6}, {"x": {"A": 0, "B": 1}, "y": {"A": 1, "B": 0}}), None),
    ],
)
def test_bad_input_raises(call, names):
    with pytest.raises(pre.InputError, match=names):
        call()
    assert issubclass(pre.InputError, ValueError)
