"""A lone far group keeps what its own data show, and the others still borrow."""

import numpy as np
import pytest
from scipy import stats

import predecide as pre
from predecide.models.pooled.strays import Sites, find_strays

RNG = np.random.default_rng(0)
ALIKE = RNG.binomial(400, 0.1, 1000)


@pytest.mark.parametrize("others", [9, 33, 1000])
def test_a_far_proportion_is_near_its_own_posterior(others):
    fit = pre.Binomial().from_summary([20, *ALIKE[:others]], [40] + [400] * others, pool=True)

    low, high = fit.posterior("rate").interval(0.95)

    own = stats.beta(20, 20).interval(0.95)
    assert (low[0], high[0]) == pytest.approx(own, abs=0.025)
    assert fit[0].posterior("rate").interval(0.95) == pytest.approx((low[0], high[0]), abs=0.005)
    assert fit.predict_total(40).mean()[0] == pytest.approx(20, abs=1)
    assert np.mean((low[1:] < 0.1) & (high[1:] > 0.1)) > 0.85


@pytest.mark.parametrize("others", [12, 600])
def test_a_far_estimate_keeps_its_place_and_its_rank(others):
    alike = np.random.default_rng(1).normal(0, 0.02, others)
    fit = pre.Normal().from_estimate([0.5, *alike], [0.08] + [0.02] * others, pool=True)

    low, high = fit.posterior("mean").interval(0.95)

    assert (low[0], high[0]) == pytest.approx(stats.norm(0.5, 0.08).interval(0.95), abs=0.025)
    assert pre.compare(fit, m=np.inf, better="higher").rank_low[0] == others + 1


@pytest.mark.parametrize("family", [pre.Normal(), pre.Gamma()], ids=repr)
def test_a_far_group_in_a_formula_is_predicted_where_it_lies(family):
    rng, group = np.random.default_rng(2), np.repeat(np.arange(40), [2] + [20] * 39)
    x = rng.normal(size=len(group))
    table = {"y": 50 + x + rng.normal(size=len(x)) + 6 * (group == 0), "x": x, "g": group}

    fit = pre.Regression("y ~ x + (1 | g)", family=family).fit(table)

    own = np.mean((table["y"] - x)[:2])
    assert fit.predict({"x": [0, 0], "g": [0, 1]}).median() == pytest.approx([own, 50], abs=0.4)


def test_studies_fitted_together_keep_their_strays_apart():
    group = np.tile(np.repeat(np.arange(12), [2] + [10] * 11), 2)
    study, noise = np.repeat([0, 1], len(group) // 2), np.tile(np.random.default_rng(3).normal(size=112), 2)
    table = {"y": noise + 6 * (group + study == 0), "g": group, "study": study}
    model = pre.Regression("y ~ (1 | g)", family=pre.Normal())

    both = model.fit(table, by="study").predict({"g": 0}).median()

    alone = [model.fit({key: each[study == k] for key, each in table.items()}) for k in (0, 1)]
    assert both == pytest.approx([each.predict({"g": 0}).median() for each in alone], abs=0.05)
    assert both[0] == pytest.approx(6 + noise[:2].mean(), abs=0.3)


def test_the_chance_of_a_stray_follows_from_normal_densities():
    gaps, shares = np.array([4.5, *np.linspace(-1.5, 1.5, 19)]), np.linspace(0, 0.5, 50001)[:, None]
    ones = np.ones((20, 1))

    found = find_strays(Sites(gaps[:, None], ones, ones / 4, ones), np.zeros(20, dtype=int), np.ones(20))

    ordinary = stats.norm.pdf(gaps, scale=1.25**0.5)
    wide = sum(w / 16 * stats.norm.pdf(gaps, scale=(1.25 * (1 + k**2)) ** 0.5) for w, k in ((12, 3), (3, 12), (1, 48)))
    share = shares[np.argmax(np.prod((1 - shares) * ordinary + shares * wide, axis=1) * (1 - shares[:, 0]) ** 4)]
    assert found.chance == pytest.approx(share * wide / ((1 - share) * ordinary + share * wide), abs=1e-3)


def test_a_far_lift_is_not_shrunk_away():
    rng, sizes = np.random.default_rng(4), np.repeat([3000] + [200_000] * 30, 2)
    table = {"test": np.repeat(np.arange(31), 2), "arm": ["old", "new"] * 31, "n": sizes}
    table["bought"] = [600, 900, *rng.binomial(sizes[2:], 0.2)]
    fit = pre.Binomial().fit("bought", trials="n", data=table, by=["test", "arm"])

    found = pre.experiments(fit, control="old", better="higher", shrink=True)

    assert np.nanmax(found.shrunk_lift) == pytest.approx(0.5, abs=0.04)
    assert np.sort(np.abs(np.nan_to_num(found.shrunk_lift)))[-2] < 0.03
