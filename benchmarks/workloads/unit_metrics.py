"""The lifts of five metrics, two adjusted and one a ratio, from 5 million units in two arms."""

from collections.abc import Iterator
from importlib.util import find_spec
from typing import Any

import numpy as np
import polars as pl

import predecide as pre
from benchmarks.harness import Inputs, Race
from benchmarks.yardsticks import LOGISTIC

METRICS = {
    "sessions": {"column": "sessions"},
    "converted": {"column": "converted"},
    "orders": {"column": "orders", "before": "earlier_orders"},
    "revenue": {"column": "revenue", "before": "earlier_revenue"},
    "orders_per_session": {"column": "orders", "per": "sessions"},
}


def races(inputs: Inputs) -> Iterator[Race]:
    rng, size = inputs.rng(20), inputs.size(5_000_000)
    arm, keen = rng.integers(2, size=size), rng.gamma(2, 0.25, size)
    orders, earlier = rng.poisson(keen * (1 + 0.02 * arm)), rng.poisson(keen)
    table = pl.DataFrame(
        {
            "arm": arm,
            "sessions": 1 + rng.poisson(2 * keen),
            "converted": (orders > 0).astype(int),
            "orders": orders,
            "revenue": orders * rng.lognormal(2, 0.5, size),
            "earlier_orders": earlier,
            "earlier_revenue": earlier * rng.lognormal(2, 0.5, size),
        }
    )

    def ours() -> Any:
        metrics = {name: pre.Metric(**columns, better="higher") for name, columns in METRICS.items()}
        result = pre.experiments(table, arm="arm", control=0, metrics=metrics)
        result.probability_beats_control  # noqa: B018  (worked out on first use, and the peer gives a p-value)
        return np.column_stack([result.lift, result.lift_low, result.lift_high])[1::2]

    def tea_tasting() -> Any:
        import tea_tasting as tt

        metrics = {
            name: tt.RatioOfMeans(each["column"], each.get("per"), each.get("before")) for name, each in METRICS.items()
        }
        found = tt.Experiment(metrics, variant="arm").analyze(table, control=0)
        return [
            (each.rel_effect_size, each.rel_effect_size_ci_lower, each.rel_effect_size_ci_upper)
            for each in found.values()
        ]

    peers = {"tea-tasting": tea_tasting} if find_spec("tea_tasting") else {}
    recorded = {} if peers else {"tea-tasting": 0.26 * inputs.scale}
    yield Race(f"5 metrics of {size:,} units", 1.5, ours, peers, recorded, atol=200 / size, yardstick=LOGISTIC)
