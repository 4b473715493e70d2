"""From the arguments of `fit` or a summary to a pooled fit."""

from collections.abc import Mapping
from typing import Any

from predecide.core.errors import InputError
from predecide.data.sample import Sample
from predecide.models.pooled.cells import sample_by_batch
from predecide.models.pooled.fits import BatchFit, HierarchicalFit, PooledFit
from predecide.models.pooled.structure import Hierarchical

POOLED = "the groups borrow from each other, with the spread between them averaged over"
IN_BATCHES = "values come in batches, and the answers are for new batches"


def fit_pooled(
    model: Any,
    values: Any,
    *,
    data: Any,
    by: Any,
    pool: bool,
    batch: Any,
    between_sd: float | None,
    columns: Mapping[str, Any],
) -> HierarchicalFit:
    """`Model.fit` with `pool` or `batch`."""
    if batch is None:
        Hierarchical(model, POOLED, between_sd)  # refuses an unsuitable model before the data are read
        return pooled_from_sample(model, _kept(model.observe(values, data, by, columns)), between_sd=between_sd)
    if pool:
        raise InputError(
            'Give pool=True or batch=, not both. For batches within pooled groups, write a formula: "y ~ (1 | group) '
            '+ (1 | group:batch)".'
        )
    cells = sample_by_batch(Hierarchical(model, IN_BATCHES, between_sd), values, data, by, batch, columns)
    has_sizes = bool(cells.roles & {"trials", "exposure"})
    return BatchFit(Hierarchical(model._for_roles(cells.roles), IN_BATCHES, between_sd, has_sizes), _kept(cells))


def pooled_from_sample(model: Any, sample: Sample[Any], *, between_sd: float | None) -> PooledFit:
    """The pooled fit to a sample with groups."""
    if sample.groups is None:
        raise InputError("pool=True needs groups that can borrow from each other. Give by=.")
    if not sample.groups:
        raise InputError("There is nothing to fit: the data have no rows.")
    Hierarchical(model, POOLED, between_sd)
    if model.is_estimate and not model.se_is_exact:
        raise InputError("Pooling takes each standard error as exact. Leave df out, or use from_summary.")
    return PooledFit(Hierarchical(model._for_roles(sample.roles), POOLED, between_sd), sample)


def _kept(sample: Sample[Any]) -> Sample[Any]:
    return sample if sample.batches else sample.without_rows()
