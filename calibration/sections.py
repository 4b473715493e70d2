"""Every table, by its title."""

from collections.abc import Callable, Iterable
from functools import partial

import numpy as np

from calibration import covariates, one_column, other_models, pooled, rules, worlds
from calibration.scoring import Row

QUICK = 0.04  # of the full number of runs

SECTIONS: dict[str, Callable[[worlds.Rng, float], Iterable[Row]]] = {
    "Truth drawn from the prior": partial(one_column.rows, worlds.FROM_THE_PRIOR),
    "Default priors that are exact": partial(one_column.rows, worlds.EXACT_BY_DEFAULT),
    "Defaults that are approximate": partial(one_column.rows, worlds.APPROXIMATE),
    "Overdispersed counts": partial(one_column.rows, worlds.OVERDISPERSED),
    "Auto": other_models.automatic,
    "Other models": other_models.rows,
    "Covariates": covariates.rows,
    "Pooling": pooled.rows,
    "Outlier tests": rules.outlier_tests,
    "Stopping rules": rules.stopping_rules,
    "Decisions": rules.decisions,
}


def run(title: str, *, quick: bool, seed: int = 0) -> list[Row]:
    return list(SECTIONS[title](np.random.default_rng(seed), QUICK if quick else 1.0))
