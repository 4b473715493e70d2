"""Predictive sample reuse: choose a predictor by how well it predicts values left out (Geisser, section 2.4).

Examples:
    >>> round(pre.reuse.shrink_to_guess([9.8, 10.4, 10.1, 9.5, 10.9, 10.2], guess=9.5).prediction, 2)
    10.08
"""

from predecide.analyses.reuse.intervals import ReuseInterval, interval
from predecide.analyses.reuse.shrinking import (
    Flattened,
    ShrunkGroups,
    ShrunkMean,
    flatten,
    shrink_groups,
    shrink_to_guess,
)
from predecide.analyses.reuse.tuning import Tuning, tune

__all__ = [
    "Flattened",
    "ReuseInterval",
    "ShrunkGroups",
    "ShrunkMean",
    "Tuning",
    "flatten",
    "interval",
    "shrink_groups",
    "shrink_to_guess",
    "tune",
]
