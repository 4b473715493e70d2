"""The expected loss of a cut-off, and its global minimum."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from predecide.analyses.diagnosis.classes import (
    LEVEL,
    MarkerClasses,
    atoms,
    fall_between,
    falls,
    just_below,
    least,
    middle_of_flat,
)
from predecide.analyses.diagnosis.linex_sums import LinexSums
from predecide.core.arrays import Array, Pair, Real, floats, shape_of
from predecide.core.errors import InputError
from predecide.core.ranged import settled
from predecide.decisions.loss import Loss, Scaled, Sum
from predecide.decisions.losses import Constant, Custom, Linex, Power, TwoSided
from predecide.decisions.stakes import TIE
from predecide.distributions.families.atoms import Empirical
from predecide.distributions.law import Cut, Law

STEP = 1e-4  # of the narrowest spread, for a slope by differences
FAR = 1e6  # times the range of the classes: where a loss of unknown form is taken to have levelled off
STRETCH = 128  # atoms that are ruled out together
MOST_PAIRS = 10**8  # of a cut-off and an atom, for a loss that must be summed over the atoms


def _terms(loss: Loss, factor: Real = 1.0) -> Iterator[tuple[Real, Loss]]:
    if isinstance(loss, Sum):
        for term in loss.terms:
            yield from _terms(term, factor)
    elif isinstance(loss, Scaled):
        yield from _terms(loss.loss, factor * settled(loss.factor))
    else:
        yield factor, loss


@dataclass(frozen=True, eq=False)
class Threshold:
    """A choice of cut-off. With `above`, the upper class is the positive one."""

    classes: MarkerClasses
    loss: Loss
    above: bool
    _linex_sums: dict[tuple[float, bool], LinexSums] = field(default_factory=dict)

    @property
    def is_convex(self) -> bool:
        """Whether the loss is a power of the error, for which `best` takes many points of a box at once."""
        [(_, first), *others] = _terms(self.loss)
        return not others and isinstance(first, Power)

    def _edge(self, at: Array) -> Array:
        """The greatest value that goes with the lower class. One at the cut-off itself is called negative."""
        return at if self.above or not self.classes.discrete else just_below(at)

    def _law(self, *, positive: bool) -> Law:
        return self.classes.upper if positive == self.above else self.classes.lower

    def accuracy(self, at: Array) -> Pair:
        """The sensitivity and the specificity."""
        lower, upper = self.classes.lower.cdf(self._edge(at)), self.classes.upper.sf(self._edge(at))
        return (upper, lower) if self.above else (lower, upper)

    def errors(self, at: Array) -> Pair:
        """The expected cost of false positives for a negative unit, and of false negatives for a positive one."""
        alarms, misses = (
            floats(sum(factor * self._error(term, at, positive=positive) for factor, term in _terms(self.loss)))
            for positive in (False, True)
        )
        return alarms, misses

    def expected(self, at: Array, prevalence: Real) -> Array:
        alarms, misses = self.errors(at)
        return (1 - prevalence) * alarms + prevalence * misses

    def _error(self, loss: Loss, at: Array, *, positive: bool) -> Array:
        law, upper = self._law(positive=positive), positive != self.above  # which tail of the class is miscalled
        if isinstance(loss, Constant):
            return settled(loss.under if positive else loss.over) * law.tails(self._edge(at))[upper]
        floor = 0 if loss.needs_positive else -np.inf
        beyond = (at <= floor) | np.isinf(at)
        if isinstance(loss, Custom):
            far = self.classes.quantiles[[0, -1]] + FAR * floats([-1, 1]) * np.ptp(self.classes.quantiles)
            return self._by_definition(loss, np.where(beyond, np.where(at > 0, far[1], far[0]), at), positive=positive)
        inner = np.where(beyond, self._inside, at)
        found = self._by_moments(loss, inner, positive=positive) if isinstance(loss, TwoSided) else None
        if found is None:
            found = self._by_definition(loss, inner, positive=positive)
        return np.where(beyond, np.where((at > 0) == upper, 0, np.inf), found)

    @cached_property
    def _inside(self) -> Array:
        """A cut-off in the midst of the classes."""
        return self.classes.lower.rough_location_scale()[0] / 2 + self.classes.upper.rough_location_scale()[0] / 2

    def _by_moments(self, loss: TwoSided, at: Array, *, positive: bool) -> Array | None:
        """One class's expected cost from partial moments, or None if a relative loss lacks one on either side."""
        unit = loss.unit_sides(Cut(self._law(positive=positive), at))[positive != self.above]
        if loss.needs_positive and not np.isfinite(unit).all():
            return None
        return settled(loss.under if positive else loss.over) * unit

    def _by_definition(self, loss: Loss, at: Array, *, positive: bool) -> Array:
        def cost(truth: Array) -> Array:
            if isinstance(loss, TwoSided):
                return settled(loss.under if positive else loss.over) * loss.unit_cost(at, truth)
            return loss.cost(truth + (-1 if positive else 1) * np.abs(truth - at), truth)

        law, edge = self._law(positive=positive), self._edge(at)
        if isinstance(loss, Linex) and isinstance(law, Empirical) and not np.ndim(a := settled(loss.a)):
            if (key := (float(a), positive)) not in self._linex_sums:
                self._linex_sums[key] = LinexSums(law, -key[0] if positive else key[0], upper=positive != self.above)
            return self._linex_sums[key].beyond(at)
        return loss.average(law, cost, above=edge) if positive != self.above else loss.average(law, cost, at_most=edge)

    def best(self, prevalence: Real) -> Array:
        """The cut-off of least expected loss: the middle of a flat minimum, and the lowest of separate ones.

        Among many points of a box it is nan for one that needs a search of its own.
        """
        [(_, first), *others] = _terms(self.loss)
        if others or not isinstance(first, Constant | Power):
            return floats(self._best_of_any(float(prevalence)))
        weights = (1 - prevalence) * settled(first.over), prevalence * settled(first.under)
        lower, upper = weights if self.above else weights[::-1]
        if isinstance(first, Constant):
            return floats(self._best_of_constant(float(lower), float(upper)))
        self._require_finite()
        found = self._balance_of_power(first, np.log(upper) - np.log(lower))
        return found if found.ndim or not np.isnan(found) else floats(self._best_of_any(float(prevalence)))

    def _best_of_constant(self, lower: float, upper: float) -> float:
        """Ties are settled among cut-offs that keep their own value with the lower class."""
        classes = self.classes

        def loss(at: Array) -> Array:
            return lower * classes.lower.sf(at) + upper * classes.upper.cdf(at)

        points = np.concatenate([[-np.inf], classes.crossings(np.log(upper) - np.log(lower)), [np.inf]])
        if not classes.stepped:
            ties = least(loss(points))
            nothing_to_choose = len(ties) == len(points) == 2
            return (np.inf if self.above else -np.inf) if nothing_to_choose else float(points[ties[0]])
        # The loss jumps up at an atom of the upper class and down at one of the lower.
        dips = [just_below(self._promising(atoms(classes.upper), lower, upper))]
        dips += [] if classes.only_atoms else [self._promising(atoms(classes.lower), lower, upper)]
        points = np.sort(np.concatenate([points, *dips]))
        ties = least(loss(points))
        start, stop = max(np.searchsorted(points, points[ties[0]]) - 1, 0), ties[-1] + 2
        near = points[start:stop]
        points = np.union1d(near, classes.steps(near[0], near[-1]))
        losses = loss(points)
        if len(ties := least(losses)) == len(points) and points[0] == -np.inf and not self.above:
            return -np.inf
        found = middle_of_flat(points, losses, ties[0], TIE * losses.min())
        on_atom = len(atoms(classes.lower, found, found))
        return float(np.nextafter(found, np.inf)) if on_atom and not self.above else found

    def _promising(self, values: Array, lower: float, upper: float) -> Array:
        """Every so many of the values, and all in any stretch between those whose bound on the loss is low enough."""
        if len(values) <= STRETCH:
            return values
        marks = np.append(values[::STRETCH], values[-1])
        falling, rising = lower * self.classes.lower.sf(marks), upper * self.classes.upper.tails_before(marks)[0]
        reached = (falling + upper * self.classes.upper.cdf(marks)).min()
        hopeful = falling[1:] + rising[:-1] <= reached * (1 + 2 * TIE)
        return np.concatenate([marks, values[np.repeat(hopeful, STRETCH)[: len(values)]]])

    def _require_finite(self) -> None:
        for name, error in zip(("negative", "positive"), self.errors(self._inside), strict=True):
            if not np.isfinite(error).all():
                raise InputError(
                    f"The expected loss is infinite under {type(self.loss).__name__}: the {name} class has too heavy "
                    "a tail for it. Use more data, or a loss that grows more slowly."
                )

    def _with_outer_nodes(self, inner: Array) -> Array:
        """Rising nodes, and a point beyond each end."""
        inner = np.where(np.isfinite(inner) & ((inner > 0) | (not self.loss.needs_positive)), inner, self._inside)
        first, last = inner.min(axis=0), inner.max(axis=0)
        reach = np.where(last > first, last - first, 1)
        low = first / 2 if self.loss.needs_positive else first - reach
        return np.sort(np.concatenate([low[None], inner, (last + reach)[None]]), axis=0)

    def _balance_of_power(self, loss: Power, log_odds: Array) -> Array:
        """The loss is convex, and its slope balances the partial moments of one order less. It is nan if they lack."""
        classes = self.classes
        (scale, lower), (other, upper) = (
            law.tilted(loss.order) if loss.relative else (floats(1), law) for law in (classes.lower, classes.upper)
        )
        shape = shape_of(log_odds, self._inside)
        if not np.isfinite(scale + other).all():
            return np.full(shape, np.nan)

        def descent(at: Array) -> Array:
            pull = np.log(scale * Cut(lower, at).moments(loss.order - 1)[1])
            found = pull - np.log(other * Cut(upper, at).moments(loss.order - 1)[0])
            if np.isnan(found).any() and not classes.stepped:  # where both tails underflow, the densities stand in
                found = np.where(np.isnan(found), classes.log_ratio(at), found)
            return floats(found - log_odds)

        nodes = self._with_outer_nodes(classes.landmarks(shape))
        values = descent(nodes)
        start, stop = np.where(values > LEVEL, nodes, -np.inf).max(0), np.where(values < -LEVEL, nodes, np.inf).min(0)
        if not np.isfinite(stop - start).all():
            return np.full(shape, np.nan)
        return fall_between(descent, floats(start), floats(stop), jumps=classes.discrete and loss.order == 1)

    def _best_of_any(self, prevalence: float) -> float:
        self._require_finite()
        classes, nodes = self.classes, self._with_outer_nodes(self.classes.quantiles)

        def descent(at: Array) -> Array:
            step = STEP * (np.minimum(classes.width, at) if self.loss.needs_positive else classes.width)
            before, after = self.expected(np.stack([at - step, at + step]), prevalence)
            return floats((before - after) / (np.abs(before) + np.abs(after)))

        values = descent(nodes)
        slopes = values[np.abs(values) > LEVEL]
        points = falls(descent, nodes, values, jumps=False)
        if not len(slopes):
            return np.inf if self.above else -np.inf
        points = np.concatenate([[-np.inf] * bool(slopes[0] < 0), points, [np.inf] * bool(slopes[-1] > 0)])
        if classes.discrete:  # a kink or a jump at an atom is exact, but wins only if it is strictly lower
            points = np.concatenate([points, self._affordable_steps(points)])
        return float(points[least(self.expected(points, prevalence))[0]])

    def _affordable_steps(self, near: Array) -> Array:
        """Both sides of every atom, or if each needs a long sum, of those closest to the smooth minima."""
        steps = np.sort(self.classes.steps())
        steps = steps if self.above else np.nextafter(steps, np.inf)
        closed = all(isinstance(term, TwoSided) for _, term in _terms(self.loss))
        tabled = all(isinstance(law, Empirical) for law in (self.classes.lower, self.classes.upper))
        most = (
            len(steps) if closed and tabled else int(np.clip(MOST_PAIRS / len(steps) / 4, 4, 2000 if tabled else 400))
        )
        distance = np.abs(steps - np.clip(near, steps[0], steps[-1])[:, None]).min(axis=0)
        return np.sort(steps[np.argsort(distance, kind="stable")[:most]])
