"""The distribution that users hold: a law, or a box of them, that knows what it is of."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from predecide.core import checks
from predecide.core.arrays import Array, Pair, Shape, floats, ignore_float_errors, leading, unwrapped
from predecide.core.errors import InputError
from predecide.core.groups import Groups, in_order_of
from predecide.core.ranged import Ranged
from predecide.core.ranges import Figure, Range, ends
from predecide.distributions.curves import curve
from predecide.distributions.law import Cut, Law
from predecide.numerics.box import as_figure, extremes, figures_over
from predecide.numerics.special import mass_between
from predecide.present import words
from predecide.present.charts import Bars, Chart, Line, Mark, Plane, Ranked
from predecide.present.report import Basis, Cells, Report, Table
from predecide.present.result import Reportable

MOST_DRAWS = 10**9


@dataclass(frozen=True, eq=False)
class Subject:
    """What a distribution is of ("the rate"), what it rests on, and how to get it from another posterior."""

    name: str = "the quantity"
    basis: Basis = field(default_factory=Basis)
    question: Callable[[Any], Law] | None = None
    is_sum: bool = False  # whether the name ends with an addition or a subtraction

    @property
    def term(self) -> str:
        """The name as a part of a formula."""
        return f"({self.name})" if self.is_sum else self.name


class Distribution(Reportable):
    """What is known about one quantity: a future observation or a parameter.

    The methods are spelled as in SciPy and broadcast in the same way, with groups on the last axis. Under a prior with
    ranges each gives a `Range`. A moment that does not exist is `inf` or `nan`. A distribution plus, minus, times or
    divided by a number, or one for each group, is a distribution.

    Examples:
        >>> rate = pre.Poisson().from_summary(events=87, exposure=10).posterior("rate")
        >>> round(rate.probability(above=10), 4)
        0.0946
        >>> round((200 - 20 * rate).probability(below=0), 4)
        0.0946
    """

    __array_ufunc__ = None  # so that an array or a series times a distribution comes here whole
    __pandas_priority__ = 5000

    def __init__(self, laws: Ranged[Law], subject: Subject | None = None) -> None:
        self.laws = laws
        self.subject = subject or Subject()

    @cached_property
    @ignore_float_errors
    def shape(self) -> Shape:
        """() for one quantity, else the number of groups."""
        return self.laws.middle().shape

    def checked(self, name: str, value: object, rule: checks.Rule = checks.number) -> Array:
        """An argument that must pair off with the groups."""
        return checks.fitting(name, rule(name, in_order_of(self.subject.basis.grouping, name, value)), self.shape)

    @ignore_float_errors
    def figures(self, compute: Callable[[Law], Sequence[Array]], *, ordered: bool = True) -> list[Figure]:
        """Figures of the law, as users get them. `ordered` says that they move one way as the law shifts up."""
        return figures_over(self.laws if ordered else self.laws.unordered(), compute, self.subject.basis.usable)

    def _at(self, method: Callable[[Law, Array], Array], argument: Array, *, ordered: bool = True) -> Figure:
        if argument.size == 0:
            return argument + np.zeros(self.shape)
        return self.figures(lambda law: [method(law, argument)], ordered=ordered)[0]

    def pdf(self, x: ArrayLike) -> Figure:
        """The density at x, or for a discrete quantity the probability of x.

        Returns:
            A `Figure`, broadcast over `x` and the groups.
        """
        return self._at(lambda law, x: np.exp(law.logpdf(x)), self.checked("x", x), ordered=False)

    def logpdf(self, x: ArrayLike) -> Figure:
        """The logarithm of `pdf`.

        Returns:
            A `Figure`, which is -inf outside the support.
        """
        return self._at(lambda law, x: law.logpdf(x), self.checked("x", x), ordered=False)

    pmf, logpmf = pdf, logpdf

    def cdf(self, x: ArrayLike) -> Figure:
        """The probability of x or less.

        Returns:
            A `Figure`, broadcast over `x` and the groups.
        """
        return self._at(Law.cdf, self.checked("x", x))

    def sf(self, x: ArrayLike) -> Figure:
        """The probability of more than x.

        Returns:
            A `Figure`, broadcast over `x` and the groups.
        """
        return self._at(Law.sf, self.checked("x", x))

    def ppf(self, p: ArrayLike) -> Figure:
        """The least value whose `cdf` reaches p.

        Returns:
            A `Figure`, broadcast over `p` and the groups.
        """
        share = self.checked("p", p, checks.share)
        return self._quantile(share, 1 - share)

    def isf(self, p: ArrayLike) -> Figure:
        """The least value whose `sf` is at most p.

        Returns:
            A `Figure`, broadcast over `p` and the groups.
        """
        share = self.checked("p", p, checks.share)
        return self._quantile(1 - share, share)

    def quantiles(self, ps: ArrayLike) -> Figure:
        """Every quantile in `ps` for every group, a row for each p.

        Returns:
            A `Figure`, with the quantiles on its first axis and any groups on its last.
        """
        shares = leading(checks.share("ps", ps), self.shape)
        return self._quantile(shares, 1 - shares)

    @cached_property
    @ignore_float_errors
    def _is_staircase(self) -> bool:
        """Whether quantiles move over the ranges in whole steps, which would give a search no slope to follow."""
        return bool(self.laws.axes) and self.laws.middle().whole

    @ignore_float_errors
    def _quantile(self, below: Array, above: Array) -> Figure:
        below, above = floats(below), floats(above)
        if not self._is_staircase or below.size == 0:
            return self._at(lambda law, _: law.quantile(below, above), below)
        return self._stairs([(below, above)])[0]

    @ignore_float_errors
    def _stairs(self, tails: Sequence[Pair]) -> list[Figure]:
        """The whole quantiles that have each pair of tails, over the ranges."""
        sloped = extremes(self.laws, lambda law: [law.sloped_quantile(*pair) for pair in tails], rounded_up=True)
        usable = self.subject.basis.usable
        return [as_figure((np.ceil(low) + 0.0, np.ceil(high) + 0.0), usable, is_range=True) for low, high in sloped]

    def median(self) -> Figure:
        """The middle value.

        Returns:
            A `Figure`.
        """
        return self.ppf(0.5)

    def mean(self) -> Figure:
        """The expected value.

        Returns:
            A `Figure`, which is inf or nan if there is no mean.
        """
        return self.figures(lambda law: [law.mean()])[0]

    def var(self) -> Figure:
        """The variance.

        Returns:
            A `Figure`, which is inf or nan if there is no variance.
        """
        return self.figures(lambda law: [law.var()], ordered=False)[0]

    def std(self) -> Figure:
        """The standard deviation.

        Returns:
            A `Figure`, which is inf or nan if there is no variance.
        """
        return self.figures(lambda law: [np.sqrt(law.var())], ordered=False)[0]

    def interval(self, level: ArrayLike = 0.95) -> tuple[Figure, Figure]:
        """The interval that leaves equal probability on each side.

        Returns:
            Its low and high ends.
        """
        wanted = self.checked("level", level, checks.probability)
        if self._is_staircase and wanted.size:
            tail = (1 - wanted) / 2
            low, high = self._stairs([(tail, 1 - tail), (1 - tail, tail)])
            return low, high
        low, high = self.figures(lambda law: law.interval(wanted))
        return low, high

    def hdi(self, level: ArrayLike = 0.95) -> tuple[Figure, Figure]:
        """The shortest interval that holds this probability.

        Returns:
            Its low and high ends.
        """
        wanted = self.checked("level", level, checks.probability)
        low, high = self.figures(lambda law: law.shortest_interval(wanted), ordered=False)
        return low, high

    @ignore_float_errors
    def hdr(self, level: float = 0.95) -> list[tuple[float, float]]:
        """Find the highest-density region: the smallest set of values that holds this probability (Geisser, 3.4).

        For draws, a kernel estimate stands in for the density.

        Returns:
            Its intervals in rising order, ends included. With one hump there is one, which is `hdi`.

        Raises:
            InputError: If there are groups, or ranges in the prior.

        Examples:
            >>> from scipy import stats
            >>> humps = pre.Mixture([stats.norm(0, 1), stats.norm(8, 2)], [0.6, 0.4])
            >>> [(round(low, 2), round(high, 2)) for low, high in humps.hdr(0.9)]
            [(-1.99, 2.01), (5.34, 10.66)]
        """
        from predecide.distributions.dense_regions import densest

        if self.shape:
            raise InputError("hdr takes one quantity, but this has groups. Take one group at a time, by its key.")
        pieces = densest(self.laws.single("hdr"), checks.probability.one("level", level))
        return [(low, high) for low, high in pieces.tolist()]

    def probability(
        self,
        *,
        above: ArrayLike | None = None,
        below: ArrayLike | None = None,
        at_least: ArrayLike | None = None,
        at_most: ArrayLike | None = None,
    ) -> Figure:
        """The probability of a range. `above` and `below` leave the limit out; `at_least` and `at_most` take it in.

        Returns:
            A `Figure` from 0 to 1.
        """
        low, high = self._limit(above=above, at_least=at_least), self._limit(below=below, at_most=at_most)
        if low is None and high is None:
            raise InputError("probability needs a limit: above, at_least, below or at_most.")
        if low is not None and high is not None and np.any(checks.fitting("the lower limit", low, high.shape) > high):
            raise InputError("The lower limit (above or at_least) is past the upper one (below or at_most). Swap them.")

        def chance(law: Law) -> list[Array]:
            start = (
                (floats(0), floats(1)) if low is None else (law.tails if at_least is None else law.tails_before)(low)
            )
            stop = (floats(1), floats(0)) if high is None else (law.tails if below is None else law.tails_before)(high)
            return [mass_between(start, stop)]

        return self.figures(chance, ordered=low is None or high is None)[0]

    def _limit(self, **spellings: ArrayLike | None) -> Array | None:
        given = [self.checked(name, value) for name, value in spellings.items() if value is not None]
        if len(given) > 1:
            raise InputError(f"Give {' or '.join(spellings)}, not both.")
        return given[0] if given else None

    def partial_moment(self, order: int, *, above: ArrayLike | None = None, below: ArrayLike | None = None) -> Figure:
        """E[(X − above)₊ᵏ] or E[(below − X)₊ᵏ] for an order k of 1 or 2: the expected excess or shortfall.

        Returns:
            A `Figure`, which is inf if the moment does not exist.
        """
        limit = self._limit(above=above, below=below)
        if limit is None or order not in (1, 2) or not np.isfinite(limit).all():
            raise InputError("partial_moment needs an order of 1 or 2, and a finite limit: above or below.")
        return self._at(lambda law, at: Cut(law, at).moments(int(order))[below is None], limit)

    @ignore_float_errors
    def rvs(self, size: int | Shape | None = None, *, rng: object = None) -> float | Array:
        """Random draws, `size` of them for each group. They differ from call to call unless `rng` is a seed.

        Returns:
            The draws, with any groups on the last axis.
        """
        law = self.laws.single("rvs")
        shape = (*(() if size is None else np.atleast_1d(checks.count("size", size)).astype(int)), *law.shape)
        if np.prod(shape, dtype=float) > MOST_DRAWS:
            raise InputError(f"size asks for more than {MOST_DRAWS:,} draws. Draw them in batches.")
        draws = law.draws(checks.generator(rng, default=None), shape)
        found: float | Array = unwrapped(np.where(self.subject.basis.usable, draws, np.nan))
        return found

    def __add__(self, other: Any) -> "Distribution":
        return self._arithmetic(other, np.add, "+")

    def __sub__(self, other: Any) -> "Distribution":
        return self._arithmetic(other, np.subtract, "-")

    def __mul__(self, other: Any) -> "Distribution":
        return self._arithmetic(other, np.multiply, "×")

    def __truediv__(self, other: Any) -> "Distribution":
        return self._arithmetic(other, np.divide, "/")

    def __neg__(self) -> "Distribution":
        return self._affine(floats(-1), floats(0), f"minus {self.subject.term}")

    def __rsub__(self, other: Any) -> "Distribution":
        number, said = self._operand(other)
        return self._affine(floats(-1), number, f"{said} - {self.subject.term}", is_sum=True)

    __radd__, __rmul__ = __add__, __mul__

    @ignore_float_errors
    def _arithmetic(self, other: Any, operation: Callable[[Array, Array], Array], sign: str) -> "Distribution":
        if isinstance(other, Distribution):
            return self._joint(other, operation, sign)
        number, said = self._operand(other)
        if operation in (np.add, np.subtract):
            name = f"{self.subject.name} {sign} {said}"
            return self._affine(floats(1), operation(floats(0), number), name, is_sum=True)
        if not np.isfinite(scale := operation(floats(1), number)).all():
            raise InputError("A distribution cannot be divided by 0.")
        return self._affine(scale, floats(0), f"{self.subject.term} {sign} {said}")

    def _operand(self, other: Any) -> tuple[Array, str]:
        number = self.checked("What a distribution is combined with", other, checks.finite)
        if number.ndim > 1:
            raise InputError(f"Combine a distribution with one number or one for each group, not shape {number.shape}.")
        return number, "each group's number" if number.ndim else words.stated(number)

    def _affine(self, scale: Array, shift: Array, name: str, *, is_sum: bool = False) -> "Distribution":
        from predecide.distributions.affine import affine, affine_answer

        if np.ptp(np.sign(scale)):
            raise InputError("The factors of a distribution's groups must be all positive or all negative.")
        question = self.subject.question and partial(affine_answer, self.subject.question, scale, shift)
        laws = self.laws.map(partial(affine, scale=scale, shift=shift))
        return Distribution(laws, Subject(name, self.subject.basis, question, is_sum))

    def _joint(self, other: "Distribution", operation: Callable[[Array, Array], Array], sign: str) -> "Distribution":
        raise InputError(
            "Two distributions do not say how their quantities vary together. Use pre.difference or pre.ratio on "
            "their fits, or combine columns of one pre.Draws."
        )

    def summary(self, level: float = 0.95) -> str:
        """The median and an interval of an ungrouped distribution, in words."""
        low, high = self.interval(level)
        width, centre = float(self.width()), self.median()
        median, start, stop = (words.number(figure, width, centre) for figure in (centre, ends(low)[0], ends(high)[1]))
        return f"{median}, between {start} and {stop} with {self.level_in_words(level)}"

    def level_in_words(self, level: float) -> str:
        """An interval may hold more than its level: for counts, and across a range of priors."""
        inexact = bool(self.laws.axes) or self.laws.middle().discrete
        return f"{'at least ' if inexact else ''}{words.stated_percent(level)} probability"

    @ignore_float_errors
    def width(self) -> Array:
        """A rough spread, which sets how many digits its values need in print."""
        return np.broadcast_to(self.laws.middle().rough_location_scale()[1], self.shape)

    def report(self) -> Report:
        name, basis = words.sentence(self.subject.name), self.subject.basis
        if not self.shape:
            return Report([f"{name} is about {self.summary()}."], basis=basis)
        table = Table(interval_cells(self.median(), *self.interval(), self.width()), basis.grouping)
        return Report([f"{name}: the median and a 95% interval."], [table], basis=basis)

    @ignore_float_errors
    def curve(self, label: str = "", *, reach: Sequence[float] = ()) -> Line | Bars:
        """The density, or the masses, of an ungrouped distribution, drawn at least as far as the values in `reach`."""
        return curve(self.laws, label, reach)

    def chart(self, *marks: Mark) -> Chart:
        """The density with its 95% interval, or for groups their ranked intervals, and any further marks."""
        name, (low, high) = self.subject.name, self.interval()
        axis = f"{variable}: {name}" if (variable := self.subject.basis.variable) else name
        if self.shape:
            groups = self.subject.basis.grouping or Groups.numbered(self.shape[-1])
            title = f"{words.sentence(name)}: the median and a 95% interval"
            return Ranked(title, axis, groups.labels, self.median(), low, high, marks)
        reach = [float(end) for mark in marks if mark.x is not None for end in ends(mark.x)]
        shown, bulk = self.curve(reach=reach), Mark("95% interval", x=Range(ends(low)[0], ends(high)[1]))
        whole = self.laws.middle().whole
        return Plane(
            f"What is known about {name}",
            axis,
            "probability" if whole or isinstance(shown, Bars) else "probability density",
            [shown, bulk, *marks],
            x_scale="whole" if whole else "linear",
        )


def interval_cells(median: Figure, low: Figure, high: Figure, width: Array) -> dict[str, Cells]:
    figures = {"median": median, "low": low, "high": high}
    return {name: Cells(figure, context=[width, median]) for name, figure in figures.items()}
