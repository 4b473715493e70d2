import numpy as np
from numpy.testing import assert_array_equal

from predecide.data.summaries.distinct import Distinct
from predecide.data.summaries.summary import Pooling, merged

LOW = np.array([3.0, 1, 3, -np.inf, 2, 3, 7])
HIGH = np.array([3.0, 1, 3, 0.5, np.inf, 4, 7])
COUNTS = np.array([1.0, 2, 4, 1, 5, 1, 0])


def grouped() -> Distinct:
    return Distinct.of(LOW, HIGH, COUNTS).pooled(Pooling(7, np.array([0, 0, 0, 2, 2, 2, 1]), 3))


def test_equal_rows_merge_and_empty_ones_vanish() -> None:
    seen = grouped()
    assert_array_equal(seen.size(), [7, 0, 7])
    assert_array_equal(seen.padded(seen.count, 0), [[2, 0, 1], [5, 0, 5], [0, 0, 1]])
    assert [counts[2] for counts in seen.censoring().values()] == [0, 5, 1, 1]


def test_groups_are_taken_in_any_order() -> None:
    assert_array_equal(grouped().take(np.array([2, 0])).high, [0.5, np.inf, 4, 1, 3])
    assert grouped().take(0).n.shape == ()


def test_summaries_merge_like_their_rows() -> None:
    both = merged([grouped(), grouped()], [np.array([0, 1, 2]), np.array([2, 1, 0])], 3)
    assert_array_equal(both.take(0).count, [1, 2, 5, 5, 1])
    assert_array_equal(merged([grouped().take(0)] * 2, None, 1).count, [4, 10])


def test_skipped_groups_have_no_figures() -> None:
    seen = grouped().blanked(np.array([True, False, False]))
    assert_array_equal(seen.largest(seen.low), [3, np.nan, np.nan])
