"""The shape of a distribution, as a layer of a chart."""

from collections.abc import Sequence

import numpy as np

from predecide.core.arrays import Array, floats
from predecide.core.ranged import Ranged
from predecide.core.ranges import Figure, ends
from predecide.distributions.law import Law
from predecide.numerics.box import extremes, figures_over
from predecide.numerics.special import mass_between
from predecide.present.charts import Bars, Line

POINTS = 120
MOST_BARS = 60


def window(laws: Ranged[Law], reach: Sequence[float] = ()) -> tuple[float, float]:
    """The stretch worth drawing: the bulk without a heavy tail's far reaches, and the values in `reach` if near."""
    [(least, most)] = extremes(laws, lambda law: [law.ppf(floats([0.002, 0.025, 0.1, 0.9, 0.975, 0.998]))])
    bulk = most[3] - least[2]
    lows, highs = np.append(least[:3], most[3]), np.append(least[2], most[3:])
    low, high = lows[np.isfinite(lows)].min(initial=np.inf), highs[np.isfinite(highs)].max(initial=-np.inf)
    if 0 < bulk < np.inf:
        low, high = max(low, least[1] - bulk / 2), min(high, most[4] + bulk / 2)
    near = [value for value in reach if abs(value - (low + high) / 2) < 4 * (high - low)]
    return float(min([low, *near])), float(max([high, *near]))


def curve(laws: Ranged[Law], label: str, reach: Sequence[float]) -> Line | Bars:
    law, (low, high) = laws.middle(), window(laws, reach)
    if law.whole:
        x = np.unique(np.round(np.linspace(low, high, POINTS)))
        [mass] = _band(laws, x)
        return (
            Line(x, mass, label, steps=True) if laws.axes or len(x) > MOST_BARS else Bars(x, ends(mass)[0], label=label)
        )
    if law.discrete:
        return _histogram(law, low, high, label)
    x = np.linspace(low, high, POINTS)
    x[[0, -1]] += (high - low) / POINTS / 4 * floats([1, -1])  # a density may have a pole at the end of its support
    return Line(x, _band(laws, x)[0], label)


def _band(laws: Ranged[Law], x: Array) -> list[Figure]:
    return figures_over(laws.unordered(), lambda law: [np.exp(law.logpdf(x))])


def _histogram(law: Law, low: float, high: float, label: str) -> Bars:
    """Atoms that are not whole numbers: each by itself if they are few, else in bins."""
    atoms = np.unique(law.ppf(np.linspace(0.001, 0.999, 400)))
    atoms = atoms[np.isfinite(atoms)]
    if len(atoms) <= MOST_BARS:
        gap = np.diff(atoms).min() if len(atoms) > 1 else (abs(low) or 1) / 100
        return Bars(atoms, np.exp(law.logpdf(atoms)), max(0.8 * gap, (high - low) / 150), label)
    edges = np.linspace(low, high, MOST_BARS // 2)
    masses = mass_between(law.tails(edges[:-1]), law.tails(edges[1:]))
    return Bars((edges[:-1] + edges[1:]) / 2, masses, edges[1] - edges[0], label)
