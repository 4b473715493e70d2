"""A subclass of a built-in family keeps the methods that exist only for that family."""

import numpy as np
import pytest

import predecide as pre

VALUES = np.array([3, 5, 4, 9, 7, 8, 12, 1, 2, 6, 4, 15])
GROUPS = np.arange(12) // 3
CALLS = {
    "classical": lambda model, **more: pre.classical_predictive(model.fit(VALUES, **more), "butler").sf(0.5),
    "prior": lambda model, **more: pre.estimate_prior(model, VALUES, by=GROUPS, method="moments", **more).n,
}


def subclass_of(family):
    return type("Mine", (family,), {})


@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
@pytest.mark.parametrize(
    ("family", "more"), [(pre.Normal, {}), (pre.Poisson, {}), (pre.Exponential, {}), (pre.Binomial, {"trials": 20})]
)
def test_conjugate_methods(call, family, more):
    assert call(subclass_of(family)(), **more) == call(family(), **more)


@pytest.mark.parametrize(("family", "change"), [(pre.Normal, "student"), (pre.Exponential, "weibull")])
def test_named_perturbations(family, change):
    mine, usual = (pre.perturb(each().fit(VALUES), change, [4]) for each in (subclass_of(family), family))
    assert mine.kl == usual.kl > 0


def test_screening():
    assert pre.screening(subclass_of(pre.Binomial)().from_summary(45, 50), 0.9, 0.1).sensitivity == 45.5 / 51
