"""Two limits on a marker, outside which units are flagged as exceptional."""

from dataclasses import dataclass, field
from functools import cache, cached_property, partial
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from predecide.analyses.diagnosis.classes import (
    Marker,
    MarkerClasses,
    atoms,
    comparison,
    marker_from,
    masses_at,
    middle_of_flat,
)
from predecide.analyses.diagnosis.cutoff import marker_basis, no_help
from predecide.analyses.diagnosis.inputs import FLAT, constant_loss, one_prevalence
from predecide.analyses.diagnosis.prevalences import prevalences, worst_loss
from predecide.core import checks
from predecide.core.arrays import Pair, floats, ignore_float_errors, unwrapped
from predecide.core.ranged import ranged
from predecide.core.ranges import Figure, ends
from predecide.decisions.losses import Constant
from predecide.decisions.stakes import IMPASSE
from predecide.distributions.law import Law
from predecide.numerics.box import as_figure, extremes_by_point
from predecide.numerics.special import mass_between
from predecide.present import words
from predecide.present.charts import Chart, Layer, Mark, Plane
from predecide.present.export import NOT_EXPORTED
from predecide.present.report import Report
from predecide.present.result import Result

ROUNDING = 1e-14  # of a difference between two weighted distribution functions
SCAN = 9  # odds tried across a range
FINEST_JUMP = 1e-7  # in the log odds


class PassLimits(NamedTuple):
    """Values above `low` and at most `high` pass. If the two are equal, nothing does."""

    low: float
    high: float

    def split(self, law: Law) -> Pair:
        """The shares that pass and that are flagged."""
        low, high = law.tails(floats(self.low)), law.tails(floats(self.high))
        return mass_between(low, high), np.minimum(low[0] + high[1], 1)


class Search:
    """The best limits, by the log odds: the cost of passing every exceptional unit over that of flagging all others.

    The lower class is the ordinary one.
    """

    def __init__(self, classes: MarkerClasses) -> None:
        self.classes, self.limits = classes, cache(self._limits)

    def _limits(self, log_odds: float) -> PassLimits:
        """The pair of points between which the gain from passing units rises most."""
        classes = self.classes
        turns = [classes.crossings(log_odds, sign) for sign in (1, -1)]
        points = np.unique(np.concatenate([[-np.inf, np.inf], *turns, classes.steps() if classes.stepped else []]))
        ordinary, exceptional = classes.lower.cdf(points), np.exp(log_odds) * classes.upper.cdf(points)
        gain, slack = ordinary - exceptional, ROUNDING * (ordinary + exceptional)
        rise = gain - np.minimum.accumulate(gain)
        if not np.any(rise > slack):
            return PassLimits(self.last_stand[0], self.last_stand[0])
        last = int(np.argmax(rise >= rise.max() - slack[rise.argmax()]))
        first = int(gain[:last].argmin())
        if classes.stepped:
            return PassLimits(*(middle_of_flat(points, gain, place, slack[place]) for place in (first, last)))
        return PassLimits(float(points[first]), float(points[last]))

    def across(self, low: float, high: float) -> list[PassLimits]:
        """The limits over a range of log odds. Where they jump to another hump, both sides of the jump are found."""
        nodes = np.unique(np.linspace(low, high, SCAN)).tolist()
        gaps = list(pairwise(nodes))
        while gaps:
            start, stop = gaps.pop()
            wide, narrow = self.limits(start), self.limits(stop)
            if not wide.low <= narrow.low <= narrow.high <= wide.high and stop - start > FINEST_JUMP:
                nodes.append(middle := (start + stop) / 2)
                gaps += [(start, middle), (middle, stop)]
        return [self.limits(node) for node in sorted(nodes)]

    @cached_property
    def last_stand(self) -> tuple[float, float]:
        """The value that most favours the ordinary class, and the log of the ratio by which it does."""
        classes = self.classes
        x, ratios = (np.empty(0), np.empty(0)) if classes.stepped and classes.only_atoms else self._densities()
        if classes.stepped:
            values = atoms(classes.lower)
            masses = masses_at(classes.lower, values), masses_at(classes.upper, values)
            x, ratios = np.append(x, values), np.append(ratios, np.log(masses[0] / masses[1]))
        best = np.where(np.isnan(ratios), -np.inf, ratios).argmax()
        return float(x[best]), float(ratios[best])

    def _densities(self) -> Pair:
        """The profile, with its limits at both ends of the ordinary class: inf unless the ratio is levelling off."""
        x, ratios = self.classes.profile
        centre, width = self.classes.lower.rough_location_scale()
        for end, way in zip(self.classes.lower.support(), (-1, 1), strict=True):
            nearing = end - way * width * floats([1e-4, 1e-7, 1e-10])
            far = centre + way * width * floats([1e3, 1e4, 1e5]) if np.isinf(end) else nearing
            found = self.classes.log_ratio(far)
            first, second = np.diff(found)
            rising = second > max(first / 2, 1e-4)
            x, ratios = np.append(x, far[-1]), np.append(ratios, np.inf if rising else found[-1])
        return x, ratios


@dataclass(frozen=True, eq=False, repr=False)
class OrdinaryRange(Result):
    """The limits that cost least.

    Attributes:
        low: Values above it and at most `high` pass as ordinary. A limit may be infinite, and under ranges each is a
            gray zone. Both are None if `empty`.
        empty: Whether it is best to flag every unit.
        expected_loss: For one unit.
        sensitivity: The share of exceptional units that are flagged.
        specificity: The share of ordinary units that pass.
        break_even: The ratio under / over past which it is best to flag every unit.
    """

    low: Figure
    high: Figure
    empty: bool
    expected_loss: Figure
    sensitivity: Figure
    specificity: Figure
    break_even: Figure
    markers: dict[str, Marker] = field(metadata=NOT_EXPORTED)
    classes: MarkerClasses = field(metadata=NOT_EXPORTED)
    loss: Constant = field(metadata=NOT_EXPORTED)

    def _spans(self) -> tuple[PassLimits, PassLimits]:
        """What passes under some plausible prevalence and costs, and what passes under all."""
        if self.low is None or self.high is None:
            return PassLimits(0, 0), PassLimits(0, 0)
        low, high = (list(map(float, ends(limit))) for limit in (self.low, self.high))
        return PassLimits(low[0], high[1]), PassLimits(low[1], high[0])

    def classify(self, values: ArrayLike) -> Any:
        """Call each value "ordinary" or "exceptional", or in a gray zone "impasse".

        Returns:
            A word for each value.
        """
        markers = checks.number("values", values)
        maybe, surely = ((markers > span.low) & (markers <= span.high) for span in self._spans())
        return unwrapped(np.select([surely, maybe], ["ordinary", IMPASSE], "exceptional"))

    def _said(self, span: PassLimits) -> str:
        limits = [(">", span.low), ("<=", span.high)]
        column = self.basis.variable
        said = [comparison(column, sign, limit, self.classes) for sign, limit in limits if np.isfinite(limit)]
        return " and ".join(said) or f"{column or 'the marker'} has any value"

    def report(self) -> Report:
        maybe, surely = self._spans()
        rule = f"Pass a unit as ordinary if {self._said(surely)}"
        answer = [f"{rule}; flag any other."]
        if self.empty:
            answer = [no_help(self.basis, "flag every unit")]
        elif maybe != surely:
            sure = f"{rule}." if surely.low < surely.high else "No unit surely passes."
            gray = "For the rest, the call depends on where in your ranges the truth lies."
            answer = [sure, f"Flag it unless {self._said(maybe)}.", gray]
        passes_all = (surely.low, surely.high) == (-np.inf, np.inf)
        style = words.share if self.empty or passes_all or self.classes.only_atoms else words.percent
        answer.append(
            f"That flags {style(self.sensitivity)} of exceptional units and passes "
            f"{style(self.specificity)} of ordinary ones."
        )
        answer.append(f"Its expected cost is {words.number(self.expected_loss)} a unit.")
        over, under = words.stated(self.loss.over), words.stated(self.loss.under)
        notes = [f"Flagging an ordinary unit costs {over}, and passing an exceptional one {under}."]
        if np.isfinite(ends(self.break_even)[1]):
            notes.append(
                f"Flagging every unit is best once the second is over {words.number(self.break_even)} times the first."
            )
        return Report(answer, notes=notes, basis=self.basis)

    @ignore_float_errors
    def chart(self) -> Chart:
        limits = {} if self.empty else {"lower limit": self.low, "upper limit": self.high}
        layers: list[Layer] = [marker.distribution.curve(name) for name, marker in self.markers.items()]
        layers += [Mark(name, x=limit) for name, limit in limits.items() if np.isfinite(np.array(ends(limit))).all()]
        height = "probability" if self.classes.discrete else "probability density"
        title = "The two classes, and the limits that cost least"
        return Plane(title, self.basis.variable or "marker", f"{height} in each class", layers)


@ignore_float_errors
def ordinary_range(
    ordinary: object, exceptional: object, *, prevalence: object, loss: Constant = FLAT
) -> OrdinaryRange:
    """Find the two limits that best separate ordinary units from exceptional ones, which may lie on either side.

    The limits have the least expected loss (Longford, section 6.4).

    Args:
        ordinary: The marker in ordinary units: a distribution, a fit or raw values.
        exceptional: The same for exceptional units; often a `Mixture`.
        prevalence: The share of units that are exceptional: a number, a range or a `Binomial` fit.
        loss: `over` prices flagging an ordinary unit and `under` passing an exceptional one.

    Returns:
        An `OrdinaryRange`, with the limits `low` and `high`.

    Examples:
        >>> from scipy import stats
        >>> limits = pre.ordinary_range(stats.norm(0, 1), stats.norm(0, 5), prevalence=0.1)
        >>> round(limits.low, 2), round(limits.high, 2)
        (-2.82, 2.82)
    """
    loss, rate = constant_loss("ordinary_range", loss), one_prevalence(prevalence)
    markers = {"ordinary": marker_from("ordinary", ordinary), "exceptional": marker_from("exceptional", exceptional)}
    lower, upper = (marker.distribution.laws.unordered() for marker in markers.values())
    box = lower.join(upper).map(lambda laws: MarkerClasses(*laws))
    found = extremes_by_point(box, partial(_spans_over_stakes, prevalences(rate.laws), loss))
    spans = [(least[0], most[1]) for least, most in zip(found[::2], found[1::2], strict=True)]
    is_range = bool(box.axes or rate.laws.axes)
    low, high, cost, sensitivity, specificity = (
        as_figure(span, True, is_range=is_range or bool(ranged(loss).axes)) for span in spans[:5]
    )
    empty = not spans[4][1] > 0  # no ordinary unit passes anywhere in the ranges
    low, high = (None, None) if empty else (low, high)
    answer = low, high, empty, cost, sensitivity, specificity, as_figure(spans[5], True, is_range=is_range)
    return OrdinaryRange(*answer, markers, box.middle(), loss, basis=marker_basis(markers, rate))


def _spans_over_stakes(shares: list[float], loss: Constant, classes: MarkerClasses) -> list[float]:
    """The least and then the greatest value of each figure of `OrdinaryRange`, over the prevalences and the prices."""
    search = Search(classes)
    overs, unders = (list(map(float, ends(price))) for price in (loss.over, loss.under))

    def log_odds(share: float, over: float, under: float) -> float:
        return float(np.log(share) - np.log1p(-share) + np.log(under) - np.log(over))

    @cache
    def errors(share: float, end: int) -> tuple[float, float]:
        limits = search.limits(log_odds(share, overs[end], unders[end]))
        return overs[end] * float(limits.split(classes.lower)[1]), unders[end] * float(limits.split(classes.upper)[0])

    found = search.across(log_odds(shares[0], overs[1], unders[0]), log_odds(shares[-1], overs[0], unders[1]))
    costs = [np.dot(errors(share, 0), [1 - share, share]) for share in shares]
    figures: list[ArrayLike] = [
        [limits.low for limits in found],
        [limits.high for limits in found],
        [*costs, worst_loss(lambda share: errors(float(share), -1), shares[0], shares[-1])],
        [limits.split(classes.upper)[1] for limits in found],
        [limits.split(classes.lower)[0] for limits in found],
        [np.exp(search.last_stand[1] - log_odds(share, 1, 1)) for share in shares],
    ]
    return [float(end(values)) for values in figures for end in (np.min, np.max)]
