"""Classification: Geisser 9.3. For the kangaroos, classes_ is F, M."""

from importlib.metadata import version

import numpy as np
import pandas as pd
import pytest
from biometry import FEMALES, MALES, NEW_FEMALES, NEW_MALES, SEX, SKULLS
from numpy.testing import assert_allclose
from packaging.version import Version
from pytest import approx
from scipy import special, stats
from sklearn.base import clone, is_classifier
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import predecide as pre


def classifier(covariance="pooled", priors="equal", **options):
    return pre.PredictiveClassifier(covariance=covariance, priors=priors, **options).fit(SKULLS, SEX)


@pytest.mark.parametrize(
    "covariance, labels, correct",
    [
        ("pooled", ["MFFMFMFMMM", "FFFFMFFFMF", "FMFFFFFMMMMMMMM", "FFFFMFFFFFFMMF"], 20),
        ("separate", ["MFFFFMFMMM", "FFFFFFFFMF", "FMFFFFFFMFMMMMM", "FFFFFFFFMFFMFF"], 19),
    ],
)
def test_kangaroo_tables(covariance, labels, correct):
    model = classifier(covariance)
    assert ["".join(model.predict(rows)) for rows in (MALES, FEMALES, NEW_MALES, NEW_FEMALES)] == labels
    assert model.score(NEW_MALES + NEW_FEMALES, ["M"] * 15 + ["F"] * 14) == approx(correct / 29)


@pytest.mark.parametrize(
    "covariance, expected",
    [
        ("pooled", [0.3227855902, 0.5894163015, 0.2360627595, 0.5000125297]),
        ("separate", [0.2340563386, 0.7071353344, 0.2532098568, 0.9854232643]),
    ],
)
def test_class_probabilities_near_and_far(covariance, expected):
    model, rows = classifier(covariance), [*NEW_MALES[:3], [10000000.0, 0]]
    assert_allclose(model.predict_proba(rows)[:, 1], expected, rtol=1e-7)
    assert_allclose(np.exp(model.predict_log_proba(rows)).sum(axis=1), 1, rtol=1e-12)


def test_kangaroo_error_rates():
    pooled = classifier().error_rates()
    assert pooled.error == approx(0.3196518251, rel=1e-7)  # printed 0.32
    assert pooled.standard_error == 0
    separate = classifier("separate").error_rates()
    # The book's 2500 draws gave errors of 0.19 and 0.38, and 0.72 correct.
    assert_allclose(separate.confusion, [[0.8013, 0.1987], [0.3881, 0.6119]], atol=0.005)
    assert 1 - separate.error == approx(0.7066, abs=0.004)
    assert separate.standard_error < 0.002
    assert classifier("separate").error_rates().error == separate.error


def test_learnt_shares_and_a_loss_matrix():
    loss = [[0, 1], [3, 0]]  # taking a male for a female costs 3
    model = pre.PredictiveClassifier(loss=loss).fit(SKULLS[4:], SEX[4:])
    assert_allclose(model.priors_, [11 / 18, 7 / 18], rtol=1e-12)
    assert_allclose(model.predict_proba(NEW_MALES[:3])[:, 1], [0.1806215879, 0.6900144797, 0.0743285658], rtol=1e-8)
    assert "".join(model.predict(NEW_MALES)) == "FMFFFMFMMMMMMMM"
    rates = model.error_rates()
    assert_allclose(rates.confusion, [[0.610006, 0.389994], [0.136442, 0.863558]], atol=5e-5)
    assert rates.expected_loss == approx(0.397512, abs=1e-4)


@pytest.mark.parametrize(
    "covariance, priors, expected",
    [
        ("pooled", "equal", ["FMFFFFFM", 0.02833321436, [0.3404999081, 0.577975517]]),
        ("separate", [0.3, 0.7], ["FMFMFMFM", 0.0211821296, [0.4828402859, 0.6323903862]]),
        ("pooled", None, ["FFFFFFFM", 0.03709491332, [0.3209221058, 0.5528030159]]),
    ],
)
def test_joint_classification(covariance, priors, expected):
    result = classifier(covariance, priors).predict_joint(NEW_MALES[:8])
    labels, probability, first_and_last_male = expected
    assert "".join(result.labels) == labels
    assert result.probability == approx(probability, rel=1e-8)
    assert_allclose(result.probabilities[[0, 7], 1], first_and_last_male, rtol=1e-8)


def test_sequential_classification():
    model, rows = classifier("separate"), NEW_MALES[:5]
    result = model.predict_sequential(rows)
    assert_allclose(
        result.probabilities[:, 1], [0.2340563386, 0.7283460167, 0.2430916189, 0.3667532104, 0.2694528803], rtol=1e-8
    )
    assert "".join(result.labels) == "FMFFF"
    assert_allclose(result.probabilities[0], model.predict_proba(rows)[0], rtol=1e-9)
    assert_allclose(result.probabilities[-1], model.predict_joint(rows).probabilities[-1], rtol=1e-9)


def test_it_is_a_scikit_learn_classifier():
    model = pre.PredictiveClassifier(covariance="separate")
    assert is_classifier(model)
    assert clone(model).get_params() == {"covariance": "separate", "priors": None, "prior_counts": 1.0, "loss": None}
    with pytest.raises(NotFittedError):
        model.predict(SKULLS)
    scaled = make_pipeline(StandardScaler(), clone(model))
    assert_allclose(
        cross_val_score(scaled, SKULLS, SEX, cv=5, scoring="neg_log_loss", error_score="raise"),
        cross_val_score(model, SKULLS, SEX, cv=5, scoring="neg_log_loss", error_score="raise"),
        rtol=1e-8,
    )


@pytest.mark.parametrize(
    "call",
    [
        lambda: classifier("diagonal"),
        lambda: classifier(priors=[0.5, 0.6]),
        lambda: classifier(loss=[[0, 1, 1], [1, 0, 1]]),
        lambda: pre.PredictiveClassifier().fit(MALES, ["M"] * 10),
        lambda: pre.PredictiveClassifier(covariance="separate").fit(SKULLS[8:], SEX[8:]),
        lambda: classifier().predict_joint(NEW_MALES + NEW_FEMALES),  # 2 ** 29 labellings
    ],
)
def test_bad_classifier_input(call):
    with pytest.raises(pre.InputError):
        call()


def refused_rightly(estimator):
    if estimator.covariance == "pooled" or Version(version("scikit-learn")) >= Version("1.8"):
        return {}
    reason = "before 1.8, its data have a class with fewer rows than a covariance of its own needs"
    return dict.fromkeys(["check_n_features_in_after_fitting", "check_dtype_object"], reason)


@parametrize_with_checks(
    [pre.PredictiveClassifier(), pre.PredictiveClassifier("separate")], expected_failed_checks=refused_rightly
)
def test_scikit_learns_own_checks(estimator, check):
    check(estimator)


def simulated(sizes, width):
    rng = np.random.default_rng(8)
    labels = np.repeat(range(len(sizes)), sizes)
    return rng.normal(size=(len(labels), width)) + 0.6 * labels[:, None], labels, rng.normal(size=(3, width))


@pytest.mark.parametrize("covariance", ["pooled", "separate"])
def test_joint_classification_matches_marginal_likelihoods(covariance):
    rows, labels, new = simulated([10, 12, 15], 8)

    def log_evidence(labelling):
        every, of = np.vstack([rows, new]), np.append(labels, labelling)
        sizes = np.bincount(of)
        scatters = np.array([np.cov(every[of == place].T) * (size - 1) for place, size in enumerate(sizes)])
        scatters, df = (scatters.sum(axis=0), sizes.sum() - 3) if covariance == "pooled" else (scatters, sizes - 1)
        spread = np.sum(special.multigammaln(df / 2, 8) - df / 2 * np.linalg.slogdet(scatters)[1])
        return spread - 4 * np.log(sizes).sum() + special.gammaln(sizes + 1).sum()

    expected = special.softmax([log_evidence(each) for each in np.ndindex(3, 3, 3)]).reshape(3, 3, 3)
    found = pre.PredictiveClassifier(covariance).fit(rows, labels).predict_joint(new)
    assert_allclose(found.probabilities[1], expected.sum(axis=(0, 2)), rtol=1e-9)
    assert found.probability == approx(expected.max(), rel=1e-9)


def test_the_joint_answer_ignores_the_order_of_many_rows():
    model = classifier()
    forward, backward = model.predict_joint(NEW_MALES), model.predict_joint(NEW_MALES[::-1])
    assert_allclose(forward.probabilities, backward.probabilities[::-1], rtol=1e-9)


@pytest.mark.parametrize(
    ("sizes", "width", "priors"), [([3, 20], 5, None), ([9, 2], 1, [0.3, 0.7]), ([4, 4], 3, [0.02, 0.98])]
)
def test_exact_error_rates_match_the_classifier_on_future_units(sizes, width, priors):
    rows, labels, _ = simulated(sizes, width)
    model, df = pre.PredictiveClassifier(priors=priors).fit(rows, labels), sum(sizes) - 1 - width
    means = np.array([rows[labels == place].mean(axis=0) for place in (0, 1)])
    scatter = (rows - means[labels]).T @ (rows - means[labels])
    for mean, size, expected in zip(means, sizes, model.error_rates().confusion[:, 1], strict=True):
        future = stats.multivariate_t(mean, scatter * (1 + 1 / size) / df, df, seed=1).rvs(100_000)
        assert model.predict(future.reshape(-1, width)).mean() == approx(expected, abs=0.005)


@pytest.mark.parametrize("covariance", ["pooled", "separate"])
def test_units_offsets_and_a_far_class_do_not_matter(covariance):
    rows, labels, new = simulated([10, 12, 15], 2)
    rows[labels == 2] += 1e7
    near = pre.PredictiveClassifier(covariance).fit(rows, labels).predict_proba(new)
    rows[labels == 2] -= 1e7 - 1e3
    moved = pre.PredictiveClassifier(covariance).fit(rows * [1, 1e-8] + [1e6, 0], labels)
    assert_allclose(moved.predict_proba(new * [1, 1e-8] + [1e6, 0]), near, atol=1e-7)


def test_errors_name_the_column_and_row():
    table = pd.DataFrame(SKULLS, columns=["length", "width"])
    with pytest.raises(pre.InputError, match='"total" is collinear'):
        pre.PredictiveClassifier().fit(table.assign(total=table.length + table.width), SEX)
    with pytest.raises(pre.InputError, match='"width", row 2'):
        pre.PredictiveClassifier().fit(table, SEX).predict(table[:2].assign(width=[800, np.nan]))


@pytest.mark.parametrize("cell", [{"a": 1}, 10**400, "long", 1j], ids=["dict", "vast", "text", "complex"])
def test_cells_that_are_not_plain_numbers_are_bad_input(cell):
    rows, labels = [[1.0], [2.0], [4.0], [7.0]], ["a", "a", "b", "b"]
    with pytest.raises(pre.InputError):
        pre.PredictiveClassifier().fit([[cell], *rows[1:]], labels)
    with pytest.raises(pre.InputError):
        pre.PredictiveClassifier().fit(rows, labels).predict([[cell]])
