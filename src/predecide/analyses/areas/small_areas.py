"""`small_areas`: from a survey's rows to a method, and to its estimates."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from predecide.analyses.areas.basis import AreaBasis
from predecide.analyses.areas.bounds import benchmarked, checked_total
from predecide.analyses.areas.composite import Composite, auxiliary_pairs
from predecide.analyses.areas.covariates import Covariates
from predecide.analyses.areas.estimates import SmallAreas
from predecide.analyses.areas.fay_herriot import FayHerriot
from predecide.analyses.areas.hierarchical import Hierarchical, HierarchicalProportions
from predecide.analyses.areas.method import Method
from predecide.analyses.areas.survey import Reader, Survey, named_sources
from predecide.core import checks
from predecide.core.arrays import Array, ignore_float_errors
from predecide.core.choices import AreaMethod
from predecide.core.errors import InputError


@ignore_float_errors
def small_areas(
    estimate: Any,
    *,
    se: Any = None,
    n: Any = None,
    data: Any = None,
    area: Any = None,
    population: Any = None,
    covariates: Sequence[str] | Mapping[str, Any] | Array | None = None,
    categorical: Sequence[str] | None = None,
    auxiliary: Sequence[tuple[Any, Any]] | None = None,
    error_correlation: ArrayLike | None = None,
    method: AreaMethod = "hierarchical",
    total: float | str | None = None,
) -> SmallAreas:
    """Improve the survey estimates of many areas by borrowing strength from the other areas and from other data.

    There is one row for each area. Arguments are arrays, or with `data` the names of columns. The estimates are
    hierarchical Bayes, empirical Bayes or composite (Longford, section 7.1).

    Args:
        estimate: The direct estimates. A blank is an area without a sample.
        se: Their standard errors, not their variances. An area with 0 is known.
        n: In place of `se`, the sample sizes of estimates that are proportions.
        data: A data frame, a dict of columns, or the path of a file.
        area: The labels.
        population: Weights the awards, `total`, `assess` and the composite's overall mean. By default 1 each.
        covariates: Unless "composite": names of columns, or a dict of name to array. Text is taken as categories.
        categorical: Covariates that are categories though written as numbers. They need not be listed twice.
        auxiliary: For "composite": (estimate, se) pairs, such as last year's survey, or a register with an se of 0.
        error_correlation: Between the sampling errors of `estimate` and each auxiliary, as a matrix. By default none.
        method: "hierarchical" fits a regression with normal area effects, on the log odds if `n` is given, and averages
            over their variance; an area that clearly conflicts with the rest keeps most of its own estimate.
            "fay-herriot" plugs in the REML variance, with normal effects only. "composite" uses moments (Longford 7.1).
        total: What the sum of population × estimate must be; "direct" for that of the direct estimates.

    Returns:
        A `SmallAreas`, in the order of the rows.

    Raises:
        InputError: If fewer than three areas have an estimate, or the covariates are collinear.

    Examples:
        >>> rates = [0.31, 0.12, 0.22, 0.27, 0.08, 0.19, 0.35, 0.16]
        >>> areas = pre.small_areas(rates, se=[0.05, 0.02, 0.04, 0.03, 0.03, 0.015, 0.08, 0.025])
        >>> areas.estimate.round(2).tolist()
        [0.28, 0.13, 0.22, 0.26, 0.1, 0.19, 0.27, 0.16]
        >>> areas.decide(0.25, losses.Linear(under=15)).action.tolist()[:3]
        ['above', 'below', 'above']
    """
    categories, pairs = named_sources("categorical", categorical), auxiliary_pairs(auxiliary)
    sources = named_sources("covariates", covariates)
    sources |= {name: source for name, source in categories.items() if name not in sources}
    if checks.word("method", method, AreaMethod) == "composite" and sources:
        raise InputError('method="composite" takes no covariates. Give them as auxiliary, each with an se of 0.')
    if method != "composite" and (pairs or error_correlation is not None):
        raise InputError('auxiliary and error_correlation need method="composite". Fay-Herriot takes covariates.')
    reader = Reader(
        data, estimate, area, se, n, population, *sources.values(), *(each for pair in pairs for each in pair)
    )
    survey = Survey.read(reader, se, n, area, population)
    if method == "composite":
        chosen: Method = Composite.on(reader, survey, pairs, error_correlation)
    else:
        columns = {name: reader.column(f'Covariate "{name}"', source) for name, source in sources.items()}
        chosen = _by_regression(method, survey, Covariates.of(columns, categories, survey.sampled))
    target = checked_total(total, survey, has_population=population is not None)
    found = chosen.fit(survey.direct[survey.sampled], survey.se[survey.sampled])
    found = found if target is None else benchmarked(found, survey, target)
    return SmallAreas(
        areas=np.arange(reader.size) if area is None else np.fromiter(survey.labels.keys, dtype=object),
        direct=survey.direct,
        direct_se=survey.se,
        estimate=found.estimate if n is None else np.clip(found.estimate, 0, 1),
        se=found.se,
        shrinkage=found.shrinkage,
        between_variance=float(found.between_variance),
        coefficients=chosen.coefficients(found),
        method=method,
        basis=AreaBasis(survey, chosen, found, target),
    )


def _by_regression(method: AreaMethod, survey: Survey, covariates: Covariates) -> Method:
    if method == "fay-herriot":
        return FayHerriot(survey.sampled, covariates)
    if survey.n is None:
        return Hierarchical(survey.sampled, covariates)
    return HierarchicalProportions(survey.sampled, covariates, survey.n[survey.sampled])
