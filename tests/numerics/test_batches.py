"""Ragged lists, threads and triangular factors against plain loops and NumPy's own linear algebra."""

import numpy as np
import pytest
from compare import close
from scipy import special

from predecide.numerics import threads, triangular
from predecide.numerics.ragged import RaggedIndex

RNG = np.random.default_rng(0)
ROWS = RNG.normal(size=(40, 4)) * [1, 1e-6, 1e6, 3]


def test_ragged_lists_reduce_as_separate_ones_do():
    runs, values = RaggedIndex(np.array([3, 1, 70_000, 3])), RNG.normal(size=70_007)
    lists, asked = np.split(values, [3, 4, 70_004]), np.array([2, 0, 2, 1])
    assert runs.totals(values) == close([each.sum() for each in lists], 1e-10)
    assert (runs.argmax(values) - runs.starts).tolist() == [each.argmax() for each in lists]
    found = runs.sums(asked, lambda asker, place: (1 + asker) * values[place])
    assert found == close([(1 + asker) * lists[each].sum() for asker, each in enumerate(asked)], 1e-10)


def test_a_stencil_reproduces_a_polynomial_up_to_the_ends():
    runs, position = RaggedIndex(np.array([8, 20])), np.array([0.2, 9.5, 18.9])
    assert runs.stencil(np.ones(3, dtype=np.intp), position).of((runs.rank - 4.0) ** 7) == close((position - 4) ** 7)


def test_threads_change_no_value_and_no_order():
    a, x = RNG.uniform(1, 5, (300, 1)), RNG.uniform(0, 9, 100)
    assert np.array_equal(threads.elementwise(special.gammainc, a, x), special.gammainc(a, x))
    assert list(threads.one_ahead(iter([3, None, 0]))) == [3, None, 0]
    assert list(threads.streamed(abs, range(-30, 0))) == list(range(30, 0, -1))


@pytest.mark.parametrize(
    "factor",
    [triangular.qr_factor, triangular.quick_qr_factor, lambda rows: triangular.qr_factor_of_products(rows.T @ rows)],
)
def test_every_route_gives_the_cholesky_factor(factor):
    assert factor(ROWS) == close(np.linalg.cholesky(ROWS.T @ ROWS).T, 1e-10)
    assert triangular.log_determinant(factor(ROWS)) == close(np.linalg.slogdet(ROWS.T @ ROWS)[1], 1e-10)


def test_factors_of_groups_of_any_size():
    codes = RNG.permutation(np.repeat([0, 1, 3], [30, 2, 8]))
    for code, factor in enumerate(triangular.qr_factors_by_group(ROWS, codes, 4)):
        assert factor.T @ factor == close(ROWS[codes == code].T @ ROWS[codes == code], 1e-10)


def test_the_first_collinear_column_is_named():
    rows = np.insert(ROWS, 2, ROWS[:, 0] - 1e6 * ROWS[:, 1], axis=1)
    for matrix, expected in ((rows, 2), (ROWS, 4)):
        noise = 1e-12 * np.linalg.norm(matrix, axis=0)
        assert triangular.first_dependent(triangular.qr_factor(matrix), noise) == expected


def test_threads_raise_the_error_of_the_first_job_that_fails():
    with pytest.raises(IndexError, match="list index"):
        threads.in_threads(lambda job: [1, 2][job] if job < 5 else 1 / 0, range(9))


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("length", [0, 5, 256, 1000])
def test_a_product_in_pieces_is_the_whole_product(length, order):
    matrix, columns = RNG.integers(9, size=(100, 20)), RNG.integers(9, size=(20, length))
    found = threads.product_in_thread(matrix * 1.0, np.asarray(columns, dtype=float, order=order))
    assert np.array_equal(found, matrix @ columns)


def test_empty_lists_have_no_total_and_no_places():
    index = RaggedIndex(np.array([0, 2, 0, 3, 0]))

    assert index.totals(np.array([1.0, 2, 4, 8, 16])).tolist() == [0, 3, 0, 28, 0]
    assert index.rank.tolist() == [0, 1, 0, 1, 2]
    assert index.gathered(np.array([3, 2, 1]))[1].tolist() == [2, 3, 4, 0, 1]
    assert RaggedIndex(np.zeros(2, dtype=np.intp)).totals(np.zeros(0)).tolist() == [0, 0]


def test_the_first_of_equal_largest_values_is_found():
    index = RaggedIndex(np.array([3, 1, 2]))

    assert index.argmax(np.array([1.0, 5, 5, -2, 0, 7])).tolist() == [1, 3, 5]
