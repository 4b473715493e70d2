"""Small areas against dense-matrix versions of the same formulas, at awkward inputs."""

import json
from functools import partial

import numpy as np
import pytest
from compare import close
from scipy import optimize, stats

import predecide as pre
from predecide import losses

Y = np.array([0.31, 0.12, 0.22, 0.27, 0.08, 0.19, 0.35, 0.16])
SE = np.array([0.05, 0.02, 0.04, 0.03, 0.03, 0.015, 0.08, 0.025])
X = np.array([3.0, 1.5, 1.0, 4.0, 2.0, 3.5, 2.5, 0.5])
LAST = np.array([0.26, 0.15, 0.25, 0.22, 0.09, 0.17, 0.29, 0.21])

by_reml = partial(pre.small_areas, method="fay-herriot")


def restricted_likelihood(between, y, se, design):
    inverse = np.diag(1 / (between + se**2))
    information = design.T @ inverse @ design
    projection = inverse - inverse @ design @ np.linalg.solve(information, design.T @ inverse)
    return np.linalg.slogdet(inverse)[1] - np.linalg.slogdet(information)[1] - y @ projection @ y


def test_the_higher_of_two_peaks_is_found():
    rng, grid, with_two = np.random.default_rng(0), np.append(0, np.geomspace(1e-5, 1e4, 150)), 0
    for _ in range(25):
        se = np.repeat([0.02, 2], 5) * rng.uniform(0.5, 2, 10)
        y = rng.normal(size=10) * np.repeat([0.04, rng.uniform(3, 12)], 5)
        heights = np.array([restricted_likelihood(each, y, se, np.ones((10, 1))) for each in grid])
        with_two += np.sum(np.diff(np.sign(np.diff(heights, prepend=-np.inf))) < 0) > 1
        found = by_reml(y, se=se).between_variance
        assert restricted_likelihood(found, y, se, np.ones((10, 1))) >= heights.max() - 1e-9
    assert with_two > 5


@pytest.mark.parametrize("method", ["fay-herriot", "composite"])
@pytest.mark.parametrize(("offset", "unit"), [(1e6, 1), (0, 1e-100), (0, 1e100), (3, -1)])
def test_units_and_offsets_do_not_matter(method, offset, unit):
    def fitted(offset, unit):
        extra = 1000 * offset + X / unit
        more = {"auxiliary": [(extra, 0)]} if method == "composite" else {"covariates": {"x": extra}}
        return by_reml(offset + unit * Y, se=abs(unit) * SE, method=method, **more)

    plain, moved = fitted(0, 1), fitted(offset, unit)
    assert (moved.estimate - offset) / unit == close(plain.estimate, 1e-7)
    assert moved.se / abs(unit) == close(plain.se, 1e-7)


def test_an_area_that_is_all_but_exact_spoils_no_other():
    se, design = np.append(1e-12, SE[1:]), np.column_stack([np.ones(8), X])
    best = optimize.minimize_scalar(
        lambda between: -restricted_likelihood(between, Y, se, design), bounds=(1e-4, 0.1), options={"xatol": 1e-12}
    )
    found = by_reml(Y, se=se, covariates=X)
    assert found.between_variance == close(best.x, 1e-6)
    assert (found.estimate[0], found.se[0]) == close((Y[0], 1e-12))


def composite_by_loop(values, errors, correlation, people):
    shares = people / people.sum()
    sampling = [np.outer(se, se) * correlation for se in errors]
    gaps, national = values - shares @ values, sum(w * w * v for w, v in zip(shares, sampling, strict=True))
    gap_errors = [(1 - 2 * w) * v + national for w, v in zip(shares, sampling, strict=True)]
    scatter = gaps.T @ gaps / len(gaps)
    scale = np.sqrt(np.outer(np.diag(scatter), np.diag(scatter)))
    eigenvalues, vectors = np.linalg.eigh((scatter - np.mean(gap_errors, axis=0)) / scale)
    between = vectors @ np.diag(eigenvalues.clip(0)) @ vectors.T * scale
    for y, w, v, g, gap in zip(values, shares, sampling, gap_errors, gaps, strict=True):
        weights = np.linalg.pinv(g + between) @ ((1 - w) * v[0])
        yield y[0] - weights @ gap, np.sqrt(v[0, 0] - weights @ ((1 - w) * v[0]))


def test_composite_with_correlated_errors_and_a_register():
    correlation = np.array([[1, 0.5, 0], [0.5, 1, 0], [0, 0, 1]])
    expected = composite_by_loop(np.column_stack([Y, LAST, X]), np.outer(SE, [1, 0.5, 0]), correlation, X + 1)
    found = by_reml(
        Y,
        se=SE,
        population=X + 1,
        method="composite",
        auxiliary=[(LAST, SE / 2), (X, 0)],
        error_correlation=correlation,
    )
    assert np.column_stack([found.estimate, found.se]) == close(np.array(list(expected)))


def test_a_constant_or_repeated_register_adds_nothing():
    def fitted(*registers):
        return by_reml(Y, se=SE, method="composite", auxiliary=[(each, 0) for each in registers]).estimate

    assert fitted(X, 3 * X + 1, np.full(8, 0.1)) == close(fitted(X))


def test_composite_gives_an_unsampled_area_the_overall_mean():
    found = by_reml([*Y, None], se=[*SE, 0], population=[*X, None], method="composite")
    shares = X / X.sum()
    assert found.estimate[-1] == close(shares @ Y)
    assert found.se[-1] ** 2 == close(found.between_variance + shares**2 @ SE**2)
    assert np.isnan(found.policy_estimate(0.2, losses.Linear())[-1])
    with pytest.raises(pre.InputError, match="population"):
        found.awards(0.2)


@pytest.mark.parametrize(
    ("factor", "kind", "said"),
    [(10, "no_variance", "ZERO"), (3.2, "collapsed", "COLLAPSED"), (0.03, "unmoved", "hardly")],
)
def test_errors_on_the_wrong_scale_head_every_printout(factor, kind, said):
    areas = by_reml(Y, se=np.full(8, 0.028 * factor))
    loss = losses.Linear(under=5)
    for result in (areas, areas.awards(0.2), areas.sheet(0.2, loss), areas.assess(0.2, loss, replications=5)):
        first = str(result).splitlines()[0]
        assert first.startswith("WARNING") and said in first
    assert list(areas.decide(0.2, loss).basis.warnings) == [kind]
    assert "WARNING" not in str(by_reml(Y, se=SE))


@pytest.mark.parametrize("cut", ["equal", "proportional", "threshold"])
@pytest.mark.parametrize("budget", [1e-12, 1.0, 3e6])
def test_awards_spend_the_budget_and_never_pass_the_need(cut, budget):
    areas = by_reml(Y, se=SE, population=1e6 * X)
    found = areas.awards(0.1, unit_cost=100, budget=budget, cut=cut)
    assert found.award.sum() == close(budget, 1e-12)
    assert np.all((found.award >= 0) & (found.award <= found.need))
    if cut == "threshold":

        def need(threshold):
            z = (areas.estimate - threshold) / areas.se
            return 1e8 * X * areas.se * (stats.norm.pdf(z) + z * stats.norm.cdf(z))

        raised = optimize.brentq(lambda at: np.log(need(at).sum() / budget), 0.1, 1, xtol=1e-14)
        assert found.award == close(need(raised), 1e-6, abs=1e-12 * budget)


@pytest.mark.parametrize(
    "more", [{"covariates": np.append(X, 1)}, {"method": "composite", "auxiliary": [([*LAST, None], 0.01)]}]
)
def test_batched_simulation_matches_one_survey_at_a_time(more):
    loss, truth = losses.Quadratic(under=9), np.append(LAST, np.nan)
    found = by_reml([*Y, None], se=[*SE, None], **more).assess(0.2, loss, truth=truth, replications=30, rng=4)
    totals = []
    for direct in np.random.default_rng(4).normal(LAST, SE, (30, 8)):
        chosen = by_reml([*direct, None], se=[*SE, None], **more).decide(0.2, loss).action[:8] == "above"
        totals.append(np.sum(loss(0.2, LAST) * (chosen != (LAST > 0.2))))
    assert found.expected_loss["posterior"] == close(np.mean(totals))
    assert found.standard_error["posterior"] == close(stats.sem(totals))


def test_any_loss_can_be_assessed():
    areas = by_reml(Y, n=200)
    plain = areas.assess(0.2, losses.Linear(over=2, under=8), replications=50)
    scaled = areas.assess(0.2, 2 * losses.Linear(under=4), replications=50)
    assert scaled.expected_loss == close(plain.expected_loss)
    assert "favours" in str(plain)


def test_results_export_and_draw():
    areas = by_reml([*Y, None], se=[*SE, None], area=list("ihgfedcba"))
    loss = losses.Linear(under=pre.between(2, 30))
    assessed = areas.assess(0.2, losses.Linear(), replications=5)
    for result, rows in [(areas, 9), (areas.awards(0.2), 9), (areas.sheet(0.2, loss, budget=0.1), 9), (assessed, 4)]:
        json.dumps(result.to_dict(), allow_nan=False)
        assert len(result.to_frame()) == rows
        assert "<svg" in result.to_html()


@pytest.mark.parametrize(
    ("options", "names"),
    [
        ({"area": list("abcdefga")}, 'row 8.*"a" is repeated'),
        ({"area": [*"abcdefg", None]}, "no label"),
        ({"se": [None, *SE[1:]]}, "se, row 1.*blank"),
        ({"n": 100}, "one of se"),
        ({"se": None, "n": [0] * 8}, "n, row 1"),
        ({"se": 1e-200}, "units"),
        ({"population": -X}, "population"),
        ({"covariates": {"x": X, "z": 2 * X + 1}}, '"z" is collinear'),
        ({"covariates": {"x": [None, *X[1:]]}}, "blank"),
        ({"covariates": {"g": [None, *"aaabbbb"]}}, "blank"),
        ({"covariates": {"g": list("abcdefgg")}}, "at least 9 areas"),
        ({"covariates": ["x"]}, "data="),
        ({"auxiliary": [(X, 0)]}, "composite"),
        ({"method": "composite", "auxiliary": [X]}, "pairs"),
        ({"method": "composite", "auxiliary": [(X, 1)], "error_correlation": [[1, 2], [2, 1]]}, "eigenvalue"),
        ({"method": "composite", "auxiliary": [(X, 1)], "error_correlation": 0.5}, "2 by 2"),
    ],
)
def test_bad_tables(options, names):
    with pytest.raises(pre.InputError, match=names):
        by_reml(Y, **({"se": SE} | options))


@pytest.mark.parametrize(
    ("call", "names"),
    [
        (lambda areas: areas.decide(0.2, losses.Linear(), rule="best"), "rule"),
        (lambda areas: areas.decide([0.1, 0.2], losses.Linear()), "threshold"),
        (lambda areas: areas.policy_estimate(0.2, losses.Linex(1)), "Constant, Linear or Quadratic"),
        (lambda areas: areas.awards(0.2, cut="fair"), "cut"),
        (lambda areas: areas.assess(0.2, losses.Linear(), replications=10**9), "replications"),
        (lambda areas: areas.assess(0.2, losses.Linear(), truth=Y[1:]), "truth"),
        (lambda areas: areas.assess(0.2, losses.Linear(relative=True)), "positive"),
    ],
)
def test_bad_questions(call, names):
    with pytest.raises(pre.InputError, match=names):
        call(by_reml(Y, se=SE))
