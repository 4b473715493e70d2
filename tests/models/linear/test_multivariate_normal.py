"""The multivariate normal: Geisser 9.1 and 9.4.1."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from biometry import AGES, BOYS, DENTAL, FEMALES, GIRLS, MALES, NEW_MALES
from numpy.testing import assert_allclose
from pytest import approx
from scipy import integrate, special, stats

import predecide as pre
from predecide.distributions.families.wilks import wilks_tail


def males():
    return pre.MultivariateNormal().fit(MALES)


def test_kangaroo_summaries():
    male, female = males(), pre.MultivariateNormal().fit(FEMALES)
    assert male.n == 10 and male.columns == [0, 1]
    assert_allclose([male.sample_mean, female.sample_mean], [[1558.8, 885.9], [1413.2, 833.2]], rtol=1e-12)
    assert_allclose(male.sample_cov, [[33353.29, 13394.64], [13394.64, 5733.43]], atol=0.005)
    assert_allclose(female.sample_cov, [[18344.84, 8171.51], [8171.51, 3799.73]], atol=0.005)


def test_next_skull():
    next_one = males().predict()
    assert next_one.df == 8
    assert_allclose(next_one.logpdf(NEW_MALES[:3]), [-11.06725416, -12.0656244, -11.22138195], rtol=1e-9)
    assert_allclose(next_one.cov(), np.cov(np.transpose(MALES)) * 99 / 60, rtol=1e-10)


def test_ellipsoid():
    next_one = males().predict()
    region = next_one.region(0.95)
    bound = 2 * 99 / 80 * stats.f.ppf(0.95, 2, 8)  # on the squared distance measured with the sample covariance
    assert region.radius == approx(np.sqrt(2 * stats.f.ppf(0.95, 2, 8)), rel=1e-9)
    assert region.volume == approx(np.pi * bound * np.linalg.det(np.cov(np.transpose(MALES))) ** 0.5, rel=1e-9)
    # The second point is ordinary on each measurement alone.
    assert list(region.contains([[1846, 1013], [1400, 950]])) == [True, False]
    assert_allclose(next_one.tail_probability([[1846, 1013], [1400, 950]]), [0.3619514245, 0.0009211506129], rtol=1e-8)


def test_one_column_and_a_contrast():
    next_one, values = males().predict(), np.array(MALES)
    for distribution, column in [(next_one[1], values[:, 1]), (next_one.combination([1, -2]), values @ [1, -2])]:
        expected = stats.t(8, column.mean(), column.std(ddof=1) * np.sqrt(99 / 80))
        assert distribution.interval(0.9) == approx(expected.interval(0.9), rel=1e-9)
    alone = pre.MultivariateNormal().fit(values[:, :1]).predict()[0]
    assert alone.interval(0.9) == approx(pre.Normal().fit(values[:, 0]).predict().interval(0.9), rel=1e-9)


def test_width_given_length():
    rest = males().predict().given({0: 1846})
    assert rest.df == 9 and list(rest.columns) == [1]
    assert rest[1].interval(0.95) == approx([951.3233406, 1051.155073], rel=1e-8)


def test_mean_of_the_next_few_and_of_the_population():
    fit, cov = males(), np.cov(np.transpose(MALES))
    assert_allclose(fit.predict_mean(5).cov(), cov * 9 / 6 * (1 / 5 + 1 / 10), rtol=1e-10)
    gap = np.array([1558.8 - 1500, 885.9 - 880])
    hotelling = stats.f.sf(10 * gap @ np.linalg.solve(cov, gap) * 8 / 18, 2, 8)
    assert fit.posterior("mean").tail_probability([1500, 880]) == approx(hotelling, rel=1e-8)


def test_three_skulls_jointly():
    joint = males().predict_joint(3)
    assert joint.logpdf(NEW_MALES[:3]) == approx(-34.34167963, rel=1e-9)  # (9.7) as printed: -34.960
    assert joint.tail_probability(NEW_MALES[:3]) == approx(0.4072334318, rel=1e-7)


def test_joint_tail_with_no_f_form():
    joint = pre.MultivariateNormal().fit(GIRLS).predict_joint(3)
    assert joint.tail_probability(BOYS[:3]) == approx(0.211061137, rel=1e-5)
    assert joint.tail_probability(BOYS[7:10]) == approx(0.001257612527, rel=1e-5)


def test_draws():
    next_one = males().predict()
    draws = next_one.rvs(40_000, rng=np.random.default_rng(1))
    assert np.mean(next_one.region(0.9).contains(draws)) == approx(0.9, abs=0.007)
    pairs = males().predict_joint(2).rvs(40_000, rng=np.random.default_rng(2))
    assert pairs.shape == (40_000, 2, 2)
    assert np.corrcoef(pairs[:, 0, 0], pairs[:, 1, 0])[0, 1] == approx(1 / 11, abs=0.03)


def test_every_way_in_gives_the_same_fit():
    length, width = ([float(row[j]) for row in MALES] for j in (0, 1))
    columns = {"length": [*length, 1500.0], "width": [*width, None]}
    model, names = pre.MultivariateNormal(), ["length", "width"]
    tables = [model.fit(names, data=table) for table in (pd.DataFrame(columns), pl.DataFrame(columns))]
    assert [(fit.n, fit.missing, fit.columns) for fit in tables] == [(10, 1, names)] * 2
    others = [
        model.fit(MALES[:4]).update(MALES[4:]),
        model.from_summary(n=10, mean=np.mean(MALES, axis=0), cov=np.cov(np.transpose(MALES))),
    ]
    for fit in tables + others:
        assert fit.predict().logpdf(NEW_MALES[0]) == approx(-11.06725416, rel=1e-9)


def test_large_offsets_and_unlike_units():
    def move(values):
        return np.array(values) * [1, 1e-8] + [1e9, 0]

    density = pre.MultivariateNormal().fit(move(MALES)).predict().logpdf(move(NEW_MALES[0]))
    assert density == approx(-11.06725416 + np.log(1e8), abs=1e-6)


@pytest.mark.parametrize(
    "call",
    [
        lambda: pre.MultivariateNormal().fit(MALES[:2]),
        lambda: pre.MultivariateNormal().fit([[a, b, a + b] for a, b in MALES]),
        lambda: pre.MultivariateNormal().fit([[a, 7] for a, _ in MALES]),
        lambda: pre.MultivariateNormal().fit([*MALES, [np.inf, 900]]),
        lambda: pre.MultivariateNormal().fit(["d8", "d9"], data=DENTAL),
        lambda: males().predict().given({5: 1.0}),
        lambda: males().predict().logpdf([1.0, 2.0, 3.0]),
        lambda: males().predict().region(95),
    ],
)
def test_bad_multivariate_input(call):
    with pytest.raises(pre.InputError):
        call()


def test_wilks_tail_matches_a_product_of_two_betas():
    # With p = 4 the factors pair off: Λ is (B₁B₂)², for Beta(df − 1, m) and Beta(df − 3, m).
    for m, df, depth in [(5, 9, 0.3), (5, 9, 3.0), (5, 9, 60.0), (400, 4, 25.0), (6, 10**6, 4e-5)]:
        half = depth / 2
        expected = special.betainc(df - 1, m, np.exp(-half))

        def rest(x, df=df, m=m, half=half):
            log_density = -(df - 1) * x + (m - 1) * np.log(-np.expm1(-x)) - special.betaln(df - 1, m)
            return np.exp(log_density) * special.betainc(df - 3, m, np.exp(x - half))

        expected += integrate.quad(rest, 0, half, epsabs=0, epsrel=1e-10)[0]
        assert wilks_tail(np.array(depth), 4, m, df) == approx(expected, rel=1e-7, abs=0)
    assert wilks_tail(np.array([0.0, 1e-9, 1e9]), 3, 3, 7).tolist() == approx([1, 1, 0])


def test_joint_draws_have_uniform_tail_probabilities():
    joint = pre.MultivariateNormal().fit(GIRLS).predict_joint(3)
    assert stats.kstest(joint.tail_probability(joint.rvs(1000, rng=5)), "uniform").pvalue > 0.01


def test_points_and_updates_are_matched_by_name():
    fit = pre.MultivariateNormal().fit(DENTAL[AGES][:15]).update(DENTAL[15:].iloc[:, ::-1])
    assert_allclose(fit.sample_cov, DENTAL[AGES].cov(), rtol=1e-10)
    ahead = fit.predict()
    expected = stats.multivariate_t(ahead.loc, ahead.shape, 23).logpdf(DENTAL[AGES])
    assert_allclose(ahead.logpdf(DENTAL.iloc[:, ::-1]), expected, rtol=1e-10)
    assert ahead.logpdf(DENTAL.iloc[0].to_dict()) == approx(expected[0])


def test_everything_prints_and_plots():
    fit = males()
    for shown in (fit, fit.predict().region(), fit.predict_joint(2), fit.predict().given({0: [1400, 1500]})):
        assert "10 rows" in str(shown) and shown.chart().title
