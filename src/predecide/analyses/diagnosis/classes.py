"""Two classes on one marker: reading them, and finding where one takes over from the other."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from predecide.analyses.arguments import refuse_groups
from predecide.core import checks
from predecide.core.arrays import Array, Pair, Shape, floats, leading
from predecide.core.errors import InputError
from predecide.core.ranged import fixed
from predecide.data.rows import Role, is_single, read_rows
from predecide.decisions.stakes import TIE
from predecide.distributions.distribution import Distribution, Subject
from predecide.distributions.families.atoms import Empirical, Known, RawValues
from predecide.distributions.families.gaps import Gaps
from predecide.distributions.foreign import from_scipy
from predecide.distributions.law import Law
from predecide.distributions.mixed import Mixed
from predecide.models.fit import Fit
from predecide.numerics.roots import Function, first_float, minimum_between, root_between
from predecide.numerics.special import mass_between
from predecide.present import words

SCORES = np.linspace(-8, 8, 65)
MOST_COUNTS = 2 * 10**6
LEVEL = 1e-13  # a logarithm of a ratio that is this near 0 is 0
ROUNDING = 1e-10  # a mass that is less than this share of a tail is none
STEEP = 1e3  # stands in for an infinite one


class Marker(NamedTuple):
    """The marker in one class, and where it came from."""

    distribution: Distribution
    source: str
    column: str | None


def marker_from(name: str, value: object) -> Marker:
    """Read a distribution, a fit or raw values."""
    value = value.predict() if isinstance(value, Fit) else value
    if isinstance(value, Distribution):
        laws, basis = value.laws, value.subject.basis
        source = "; ".join(basis.facts().values())
    else:
        law, source = (given, "") if (given := from_scipy(value)) else _observed(name, value)
        laws, basis = fixed(law), Subject().basis
    refuse_groups(name, laws.middle().shape)
    subject = Subject(f"the marker in the {name} class", basis)
    column = basis.variable or (title if isinstance(title := getattr(value, "name", None), str) else None)
    return Marker(Distribution(laws, subject), source or "a distribution, taken as known", column or None)


def _observed(name: str, values: object) -> tuple[Law, str]:
    if is_single(values):
        raise InputError(f"{name} must be a distribution, a fit or a list of values, but it is one number.")
    rows, missing = read_rows({name: values}, {name: Role(checks.finite)})
    if not rows.size:
        raise InputError(f"{name} has no values. Each class needs at least one.")
    blanks = f"; {words.counted(missing, 'blank')} left out" if missing else ""
    return RawValues.of(rows[name]), f"{words.counted(rows.size, 'value')}, taken as they are{blanks}"


def pieces(law: Law) -> Iterator[Law]:
    if isinstance(law, Mixed):
        for part in law.parts:
            yield from pieces(part)
    else:
        yield law


def atoms(law: Law, low: float = -np.inf, high: float = np.inf) -> Array:
    """The values from `low` to `high` at which the cdf jumps or has a corner, in order, perhaps with repeats."""
    found = [_atoms_of_piece(piece) for piece in pieces(law)]
    values = found[0] if len(found) == 1 else np.sort(np.concatenate(found))
    return values[np.searchsorted(values, low) : np.searchsorted(values, high, side="right")]


def _atoms_of_piece(law: Law) -> Array:
    if isinstance(law, Empirical):
        return law.values
    if isinstance(law, Known):
        return law.value.reshape(1)
    if isinstance(law, Gaps):
        knots = law.knots[law.first : law.last + 1]
        return knots[np.isfinite(knots)]
    if not law.discrete:
        return np.empty(0)
    first, last = law.at_score(SCORES[[0, -1]])
    if not law.whole:  # such as the mean of some counts
        return np.unique(law.at_score(np.linspace(SCORES[0], SCORES[-1], 2**14)))
    if last - first > MOST_COUNTS:
        raise InputError(f"A count spreads over more than {MOST_COUNTS:,} values. Use a continuous model for it.")
    return np.arange(first, last + 1)


def masses_at(law: Law, values: Array) -> Array:
    """A law that is continuous in part has none at most of its `atoms`."""
    if not len(values):
        return values
    masses = mass_between(law.tails_before(values), tails := law.tails(values))
    return np.where(masses > ROUNDING * np.minimum(*tails), masses, 0)


def just_below(x: Array | float) -> Array:
    return floats(np.nextafter(x, -np.inf))


@dataclass(frozen=True, eq=False)
class MarkerClasses:
    """The class that belongs below a limit, and the one that belongs above it."""

    lower: Law
    upper: Law

    @property
    def discrete(self) -> bool:
        return self.lower.discrete or self.upper.discrete

    @cached_property
    def _pieces(self) -> list[Law]:
        return [*pieces(self.lower), *pieces(self.upper)]

    @cached_property
    def counts(self) -> bool:
        """Whether both are families on the whole numbers, whose masses serve as densities."""
        return all(piece.whole and not isinstance(piece, Empirical) for piece in self._pieces)

    @property
    def stepped(self) -> bool:
        """Whether there are atoms or corners that a smooth ratio of densities would not show."""
        return (self.discrete and not self.counts) or any(isinstance(piece, Gaps) for piece in self._pieces)

    @cached_property
    def only_atoms(self) -> bool:
        return all(piece.discrete and not isinstance(piece, Gaps) for piece in self._pieces)

    @cached_property
    def width(self) -> float:
        """The spread of the narrowest piece."""
        widths = [float(piece.rough_location_scale()[1]) for piece in self._pieces]
        return min((width for width in widths if width > 0), default=float(np.ptp(self.quantiles)) or 1.0)

    @cached_property
    def quantiles(self) -> Array:
        """The quantiles of every mixture component of both classes, far into the tails."""
        found = np.concatenate([piece.at_score(SCORES) for piece in self._pieces])
        return np.unique(found[np.isfinite(found)])

    def landmarks(self, shape: Shape) -> Array:
        """A few quantiles of both classes, in order on a new first axis. The laws may hold many points of a box."""
        found = [piece.at_score(leading(SCORES[::8], shape)) + np.zeros(shape) for piece in self._pieces]
        return np.sort(np.concatenate(found), axis=0)

    def log_ratio(self, x: Array) -> Array:
        """The log of the lower class's density over the upper's; nan where both are 0."""
        x = np.floor(x + 0.5) if self.counts else x
        return self.lower.logpdf(x) - self.upper.logpdf(x)

    @cached_property
    def profile(self) -> Pair:
        """Points between which `log_ratio` is monotone, so that no two crossings hide together, and its values."""
        x = self.quantiles
        if self.stepped:  # step off the atoms, to see the continuous parts alone
            x = np.unique([just_below(x), np.nextafter(x, np.inf)])
        x = np.union1d(x, (x[:-1] + x[1:]) / 2)
        if self.counts and x[-1] - x[0] < 10_000:
            x = np.arange(x[0], x[-1] + 1)
        ratio = self.log_ratio(x)
        rises = np.diff(ratio)
        turns = np.flatnonzero((rises[:-1] * rises[1:] < 0) & (np.abs(rises[:-1] - rises[1:]) > 100 * LEVEL))
        if len(turns):
            sign, middle, unit = np.sign(rises[turns + 1]), x[turns + 1], x[turns + 2] - x[turns]
            low, high = ((x[turns + side] - middle) / unit for side in (0, 2))
            steps = minimum_between(
                lambda step: sign * self.log_ratio(middle + step * unit), low, 0 * low, high, tolerance=1e-9
            )
            x = np.union1d(x, middle + steps * unit)
        return x, self.log_ratio(x)

    def crossings(self, log_odds: float, sign: int = 1) -> Array:
        """Where `log_ratio` falls through `log_odds`, or with a `sign` of −1 rises through it."""
        if self.stepped and self.only_atoms:
            return np.empty(0)
        x, ratio = self.profile
        return falls(lambda x: sign * (self.log_ratio(x) - log_odds), x, sign * (ratio - log_odds), jumps=self.counts)

    def steps(self, low: float = -np.inf, high: float = np.inf) -> Array:
        """Both sides of every atom from `low` to `high`."""
        values = np.concatenate([atoms(self.lower, low, high), atoms(self.upper, low, high)])
        return np.concatenate([just_below(values), values])


def falls(function: Function, nodes: Array, values: Array, *, jumps: bool) -> Array:
    """Where a function turns from positive to negative. If it rests at 0 or nan on the way, the middle of that."""
    signed = np.flatnonzero(np.abs(values) > LEVEL)
    turning = (values[signed[:-1]] > 0) & (values[signed[1:]] < 0)
    if not turning.any():
        return np.empty(0)
    return fall_between(function, nodes[signed[:-1][turning]], nodes[signed[1:][turning]], jumps=jumps)


def fall_between(function: Function, start: Array, stop: Array, *, jumps: bool) -> Array:
    """The point in each bracket at which a function turns from positive to negative."""
    low, high = np.stack([start, start]), np.stack([stop, stop])

    def excess(x: Array) -> Array:
        """A row for where the rest begins, and one for where it ends."""
        return floats(np.clip(np.nan_to_num(function(x)), -STEEP, STEEP) - leading([LEVEL, -LEVEL], start.shape))

    if jumps:
        found = first_float(lambda x: excess(x) < 0, low, high)
    else:
        found = root_between(excess, low, high, tolerance=1e-12 * float((high - low).min()))
    # Rounding can undo a change of sign that lay at a node.
    if np.isnan(found).any():
        found = np.where(np.isnan(found), np.where(np.abs(excess(low)) < np.abs(excess(high)), low, high), found)
    return floats(found[0] / 2 + found[1] / 2)


def least(losses: Array) -> np.ndarray:
    """The places of the least loss, and of those that tie with it."""
    best = losses.min()
    return np.flatnonzero(losses <= best + TIE * abs(best))


def middle_of_flat(points: Array, values: Array, place: int, slack: float) -> float:
    """The middle of the stretch round `place` on which a step function keeps its value. It is inf if that is all."""
    others = np.flatnonzero(np.abs(values - values[place]) > slack)
    first, last = others[others < place].max(initial=-1) + 1, others[others > place].min(initial=len(points)) - 1
    low, high = points[first], points[last]
    if np.isinf(low) or np.isinf(high):
        return float(high if np.isinf(high) else low)
    return float(np.clip(low / 2 + np.nextafter(high, np.inf) / 2, low, high))


def comparison(column: str | None, sign: str, limit: float, classes: MarkerClasses) -> str:
    """A rule such as "marker > 1.41", with enough digits to split the data as the limit itself does."""

    def any_atom(low: float, high: float) -> bool:
        laws = (classes.lower, classes.upper) if classes.discrete else ()
        return any(masses_at(law, atoms(law, low, high)).any() for law in laws)

    neighbour = float(np.nextafter(limit, np.inf if sign in (">", "<=") else -np.inf))
    if any_atom(neighbour, neighbour):  # "> 1.9999999999999998" is ">= 2"
        sign, limit = {">": ">=", ">=": ">", "<": "<=", "<=": "<"}[sign], neighbour
    for spread in classes.width * 0.1 ** np.arange(17):
        shown = words.rounded(limit, spread)
        if shown == limit or not any_atom(min(shown, limit), max(shown, limit)):
            return f"{column or 'marker'} {sign} {words.number(limit, spread)}"
    return f"{column or 'marker'} {sign} {limit!r}"
