"""Regressions in every family. Each run is a group, so that all are fitted at once."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from scipy import special

import predecide as pre
from calibration.scoring import Row, chance_of_less, uniformity
from calibration.worlds import Rng

RUNS, N, NEW_X, SLOPE = 1_000, 40, 1.0, 0.7
X = np.linspace(-1.5, 1.5, N)
Draw = Callable[[Rng, Any], Any]  # values, from their linear predictor


def _binary(rng: Rng, line: Any) -> Any:
    return rng.binomial(1, special.expit(line))


def _weibull(rng: Rng, line: Any) -> Any:
    return np.exp(line) * rng.weibull(2, line.shape)


def _lognormal(rng: Rng, line: Any) -> Any:
    return rng.lognormal(line, 0.8)


def _dispersed(rng: Rng, line: Any) -> Any:
    return rng.poisson(np.exp(line) * rng.gamma(2, 2, line.shape))


# The family, the truth, and which values are hidden behind a limit.
WORLDS: dict[str, tuple[Any, Draw, str | None]] = {
    "Yes or no": (pre.Binomial(), _binary, None),
    "Poisson counts": (pre.Poisson(), lambda rng, line: rng.poisson(np.exp(line)), None),
    "Negative binomial counts": (pre.NegativeBinomial(), _dispersed, None),
    "Gamma values": (pre.Gamma(), lambda rng, line: rng.gamma(3, np.exp(line) / 3), None),
    "Weibull lives, half still running": (pre.Weibull(), _weibull, "censored"),
    "Lognormal values, half non-detects": (pre.LogNormal(), _lognormal, "below_limit"),
    "By default: overdispersed counts": (None, _dispersed, None),
    "By default: lognormal lives, half still running": (None, _lognormal, "censored"),
    "By default: an sd that grows fourfold": (None, lambda rng, line: rng.normal(line, np.exp(line * 2 / 3)), None),
}


def rows(rng: Rng, effort: float) -> Iterator[Row]:
    runs = round(RUNS * effort)
    for name, (family, draw, mark) in WORLDS.items():
        x = np.tile(X, runs)
        y = draw(rng, SLOPE * x)
        table = {"run": np.repeat(np.arange(runs), N), "x": x, "y": y}
        if mark:
            limit = np.median(y)
            hidden = y > limit if mark == "censored" else y < limit
            table |= {"y": np.where(hidden, limit, y), mark: hidden}
        fit = pre.Regression("y ~ x", family=family).fit(table, by="run", **({mark: mark} if mark else {}))
        yield _row(name, fit, draw(rng, np.full(runs, SLOPE * NEW_X)), rng)
    yield _late_entry(rng, runs)


def _late_entry(rng: Rng, runs: int) -> Row:
    x, entry = np.tile(X, runs), rng.uniform(0, 1, runs * N) * (np.arange(runs * N) % 4 > 0)
    scale = np.exp(SLOPE * x)
    life = scale * np.sqrt((entry / scale) ** 2 + rng.exponential(size=len(x)))
    table = {"run": np.repeat(np.arange(runs), N), "x": x, "y": life, "entry": entry}
    fit = pre.Regression("y ~ x", family=pre.Weibull()).fit(table, by="run", entry="entry")
    return _row("Weibull lives, most seen late", fit, _weibull(rng, np.full(runs, SLOPE * NEW_X)), rng)


def _row(name: str, fit: Any, ahead: Any, rng: Rng) -> Row:
    figures = {
        "next value": uniformity(chance_of_less(fit.predict({"x": NEW_X}), ahead, rng)),
        "slope": uniformity(fit.posterior("x").cdf(SLOPE)),
    }
    return Row(f"{name}; n = {N}", len(ahead), figures, slack=0.05)
