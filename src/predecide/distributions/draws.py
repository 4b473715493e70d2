"""Draws from a sampler or a bootstrap: of one quantity, or jointly of several."""

import itertools
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from predecide.core import checks
from predecide.core.arrays import Array, floats, ignore_float_errors
from predecide.core.errors import InputError, listed
from predecide.core.groups import Groups
from predecide.core.ranged import fixed
from predecide.distributions.distribution import Distribution, Subject
from predecide.distributions.families.atoms import Empirical
from predecide.distributions.families.sampled import Sampled, SortedDraws
from predecide.present import words
from predecide.present.report import Basis

POOLED = ("chain", "draw")
MOST_CHAINS = 64
FEW_EFFECTIVE = 100
APART = "Give several quantities as a dict or a data frame, with a column for each, or as an xarray array"


@dataclass(frozen=True, eq=False)
class Drawn(Basis):
    """The names of the quantities, if there are several, and the weight of each draw."""

    keys: Groups | None
    weights: Array

    @property
    def grouping(self) -> Groups | None:
        return self.keys

    @property
    def effective_size(self) -> float:
        """Kish's effective number of draws."""
        return float(1 / np.sum(self.weights**2))

    @property
    def warnings(self) -> Mapping[str, str]:
        if self.effective_size >= min(FEW_EFFECTIVE, len(self.weights) / 10):
            return {}
        return {"weights": "A few draws have nearly all the weight. Take more draws, or draw nearer to the target."}

    def facts(self) -> Mapping[str, str]:
        worth = f", weighted and worth {self.effective_size:,.0f}" if np.ptp(self.weights) else ""
        each = f" of each of {words.counted(len(self.keys), 'quantity', 'quantities')}" if self.keys else ""
        return {"Data": f"{words.counted(len(self.weights), 'draw')}{each}{worth}"}


class Draws(Distribution):
    """Draws from a sampler or a bootstrap, taken as they are: their empirical distribution.

    Several quantities are groups, in the order given, and `draws[key]` is one of them. They stay joint, so `compare`,
    `choose`, `difference`, `ratio` and arithmetic between them work draw by draw.

    Args:
        draws: For one quantity, a list, or a 2-D array with a row for each chain. For several, a dict or a data frame
            with a column for each; or an xarray array or data set, whose `chain` and `draw` dimensions are pooled.
        weights: An importance weight for each draw, on any scale.

    Raises:
        InputError: If a draw is not finite, columns differ in length, or a bare array might hold several quantities.

    Examples:
        >>> pre.Draws([7.0, 1.0, 4.0, 2.0, 11.0]).probability(above=4)
        0.4
        >>> draws = pre.Draws({"a": [1, 2, 3, 4], "b": [2, 3, 4, 1]})
        >>> pre.difference(draws["b"], draws["a"]).probability(above=0)
        0.75
    """

    @ignore_float_errors
    def __init__(self, draws: Any, *, weights: ArrayLike | None = None) -> None:
        keys, self.values = _table(draws)
        if self.values.size == 0:
            raise InputError("Draws needs at least one draw.")
        self.weights = _weights(weights, len(self.values))
        values, masses = self.values[self.weights > 0], self.weights[self.weights > 0]
        if keys is None:
            distinct, places = np.unique(values, return_inverse=True)
            law = Empirical(distinct, floats(np.bincount(places, masses))) if np.ptp(masses) else Empirical.of(values)
        laws = fixed(law if keys is None else Sampled(SortedDraws(values, masses), np.arange(len(keys))))
        super().__init__(laws, Subject(basis=Drawn(keys, self.weights)))

    __iter__ = None  # else Python would try the keys 0, 1, 2 and so on

    @property
    def groups(self) -> list[Any] | None:
        """The keys of the quantities, if there are several."""
        keys = self.subject.basis.grouping
        return list(keys.keys) if keys else None

    def __getitem__(self, key: Any) -> "Draws":
        """The draws of one quantity."""
        if (keys := self.subject.basis.grouping) is None:
            raise InputError(f"These draws are of one quantity. {APART}.")
        return self._like(self.values[:, keys.place(key)], f'"{words.label(key)}"', None)

    def _like(self, values: Array, name: str, keys: Groups | None, *, is_sum: bool = False) -> "Draws":
        found = Draws(values if keys is None else _Labelled(keys, values), weights=self.weights)
        found.subject = replace(found.subject, name=name, is_sum=is_sum)
        return found

    def _affine(self, scale: Array, shift: Array, name: str, *, is_sum: bool = False) -> "Draws":
        if not self.shape and (scale.ndim or shift.ndim):
            raise InputError("These draws are of one quantity, so combine them with one number.")
        return self._like(scale * self.values + shift, name, self.subject.basis.grouping, is_sum=is_sum)

    @ignore_float_errors
    def _joint(self, other: Distribution, operation: Callable[[Array, Array], Array], sign: str) -> "Draws":
        if not isinstance(other, Draws):
            raise InputError("Draws pair off only with other Draws. Take draws of the other with its rvs method.")
        if self.weights.shape != other.weights.shape or not np.allclose(self.weights, other.weights, 1e-9, 0):
            raise InputError(
                f"Draws pair off one by one, so both need the same number ({len(self.values):,} and "
                f"{len(other.values):,} here) and the same weights. Take both from one Draws, as draws[key]."
            )
        if self.shape and other.shape and self.groups != other.groups:
            raise InputError("Both Draws must have the same quantities in the same order, or one must have only one.")
        values = operation(self.values.T, other.values.T).T
        if not np.isfinite(values).all():
            raise InputError("The result is not finite for some draws. A ratio needs a divisor that is never 0.")
        keys = self.subject.basis.grouping or other.subject.basis.grouping
        name = f"{self.subject.term} {sign} {other.subject.term}"
        return self._like(values, name, keys, is_sum=operation in (np.add, np.subtract))

    def shares_of_largest(self, *, mirrored: bool = False) -> Array:
        """Each quantity's chance of being the largest, or the smallest. Those that tie in a draw share it."""
        leads = self.values == (np.min if mirrored else np.max)(self.values, axis=1, keepdims=True)
        return floats(np.minimum((self.weights / leads.sum(axis=1)) @ leads, 1))


def several(name: str, draws: object) -> Draws:
    """Draws of two or more quantities."""
    if not isinstance(draws, Draws) or len(draws.groups or ()) < 2:
        raise InputError(f'{name} must be Draws of two or more quantities, such as pre.Draws({{"a": ..., "b": ...}}).')
    return draws


@dataclass(frozen=True, eq=False)
class _Labelled:
    keys: Groups
    values: Array


def _table(draws: Any) -> tuple[Groups | None, Array]:
    """The keys, and the values with a row for each draw."""
    if isinstance(draws, _Labelled):
        return draws.keys, checks.finite("draws", draws.values)
    names = getattr(draws, "column_names", getattr(draws, "columns", None))
    if not isinstance(draws, Mapping) and names is None:
        return _of_array("draws", draws)
    if not hasattr(draws, "__getitem__") or hasattr(draws, "collect"):
        raise InputError("Draws must be in memory. Collect the lazy frame first.")
    columns: dict[Any, Array] = {}
    if len(set(names := list(draws if names is None else names))) < len(names):
        raise InputError("The columns of the draws must have different names.")
    for name in names:
        keys, values = _of_array(f"The draws of {name!r}", draws[name])
        labels = [f"{name}[{words.label(key)}]" for key in keys.keys] if keys else [name]
        columns |= zip(labels, values.T if keys else [values], strict=True)
    if not columns:
        raise InputError("Draws needs at least one column.")
    if len({len(values) for values in columns.values()} - {1}) > 1:  # a single number is an outcome that is certain
        found = listed(f"{name!r} has {len(values):,}" for name, values in columns.items())
        raise InputError(f"Every quantity needs the same number of draws, but {found}.")
    return Groups(("quantity",), list(columns)), np.column_stack(np.broadcast_arrays(*columns.values()))


def _of_array(name: str, draws: Any) -> tuple[Groups | None, Array]:
    if hasattr(draws, "dims") and hasattr(draws, "coords"):
        return _of_xarray(name, draws)
    values = checks.finite(name, draws)
    if values.ndim > 2 or (
        values.ndim == 2 and len(values) > max(MOST_CHAINS, values.shape[1]) and values.shape[1] > 1
    ):
        raise InputError(
            f"{name} has shape {values.shape}, so it may hold several quantities. For one, give a flat list, or a row "
            f'for each chain. {APART} with dimensions "chain" and "draw".'
        )
    return None, values.flatten()


def _of_xarray(name: str, draws: Any) -> tuple[Groups | None, Array]:
    pooled = [dim for dim in POOLED if dim in draws.dims]
    if "draw" not in pooled:
        if len(draws.dims) > 1:
            raise InputError(
                f'{name} has the dimensions {listed(draws.dims)}, and none is called "draw". Rename the one that '
                'runs over the draws, as in array.rename(sample="draw").'
            )
        pooled = list(draws.dims)
    rest = [dim for dim in draws.dims if dim not in pooled]
    values = checks.finite(name, draws.transpose(*pooled, *rest).values)
    if not rest:
        return None, values.flatten()
    labels = [draws[dim].values.tolist() for dim in rest]
    keys = labels[0] if len(rest) == 1 else list(itertools.product(*labels))
    if len(set(keys)) < len(keys) or not keys:
        raise InputError(f"The labels of {listed(rest)} in {name} must all differ.")
    return Groups(tuple(map(str, rest)), keys), values.reshape(-1, len(keys)).copy()


def _weights(given: Any, size: int) -> Array:
    if given is None:
        return np.full(size, 1 / size)
    weights = checks.non_negative("weights", _of_xarray("weights", given)[1] if hasattr(given, "dims") else given)
    if weights.size != size or not weights.any():
        raise InputError(
            f"weights must have an entry for each of the {size:,} draws, not all 0; it has {weights.size:,}."
        )
    weights = weights.ravel() / weights.max()
    return floats(weights / weights.sum())
