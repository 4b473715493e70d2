"""Comparisons that tests share."""

import pytest


def close(expected, rel=1e-8, abs=0.0):
    """Relative by default: pytest's own absolute tolerance passes any tiny tail."""
    return pytest.approx(expected, rel=rel, abs=abs)


def ends(figure):
    return figure.low, figure.high
