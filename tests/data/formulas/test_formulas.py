"""A sum of columns is read without formulaic, and means what formulaic says that it means."""

import pytest

from predecide.data.formulas import formula


@pytest.mark.parametrize("text", ["y~x", " y + z ~ b+a + b ", "y + y ~ y", "_y1 ~ class + in + C + I + log + e1 + inf"])
def test_a_sum_of_columns(text):
    assert formula.Formula.parse(text) == formula._parsed(text)
