"""Which of several groups is the largest, which the smallest, and in what order they come."""

import itertools
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from operator import methodcaller
from typing import Any

import numpy as np

from predecide.analyses.arguments import refuse_unused
from predecide.analyses.comparison.arms import long_run
from predecide.analyses.comparison.by_ranks import with_long_run
from predecide.analyses.comparison.candidates import Candidates, figures_by_row, highest
from predecide.analyses.comparison.pooled_ranks import joint_draws, rank_intervals
from predecide.core import checks
from predecide.core.arrays import Array, Index, floats, ignore_float_errors
from predecide.core.choices import Better
from predecide.core.errors import InputError, first_few, listed
from predecide.core.ranged import Ranged, fixed
from predecide.core.ranges import Figure, Range, ends
from predecide.decisions.stakes import IMPASSE
from predecide.distributions.contrasts.lineup import Lineup
from predecide.distributions.contrasts.ranking import Orders, chance_largest
from predecide.distributions.draws import Draws, several
from predecide.distributions.families.continuous import InverseGamma, Normal, StudentT
from predecide.distributions.law import Law
from predecide.distributions.numerical.tabulated import quick_form
from predecide.inference.population import Population
from predecide.models.fit import Fit
from predecide.present import words
from predecide.present.charts import Chart, Ranked
from predecide.present.export import NOT_EXPORTED, as_columns
from predecide.present.report import Basis, Cells, Report, Table, entry
from predecide.present.result import Result

MOST_ORDERED = 7
TIE = "tie"
SAME_CHANCE = 1e-8  # the error of the integrals is well under this
HORIZON = checks.Rule("1 or more, or math.inf for the long run", lambda m: m >= 1)


@dataclass(frozen=True, eq=False)
class Contest:
    """A lineup. If its groups share an unknown sd, it has a row for each value of that, and `weights` for the rows."""

    lineup: Lineup
    weights: Array | None = None

    @property
    def has_ties(self) -> bool:
        return self.lineup.is_counted

    def averaged(self, figures: Array) -> Array:
        return figures if self.weights is None else np.minimum(figures @ self.weights[:, None], 1)

    def largest(self) -> Array:
        return self.averaged(chance_largest(self.lineup))

    def smallest(self) -> Array:
        return self.averaged(chance_largest(self.lineup.mirror()))

    def rising(self, places: Index) -> Array:
        return self.averaged(Orders(self.lineup.only(places)).rising()[None])

    def every_order(self) -> Array:
        return self.averaged(Orders(self.lineup).every())


@dataclass(frozen=True, eq=False)
class DrawnContest:
    """Joint draws, which are ranked one draw at a time."""

    draws: Draws

    @property
    def has_ties(self) -> bool:
        return bool(np.any(np.diff(np.sort(self.draws.values, axis=1), axis=1) == 0))

    def largest(self) -> Array:
        return self.draws.shares_of_largest()[:, None]

    def smallest(self) -> Array:
        return self.draws.shares_of_largest(mirrored=True)[:, None]

    def rising(self, places: Index) -> Array:
        """A run of k equal values is in the wanted order once in k! times."""
        chances, run = self.draws.weights, floats(1)
        for step in np.diff(self.draws.values[:, places], axis=1).T:
            run = np.where(step == 0, run + 1, 1)
            chances = chances * (step >= 0) / run
        return floats([[chances.sum()]])

    def every_order(self) -> Array:
        return np.vstack([self.rising(np.array(order)) for order in itertools.permutations(range(*self.draws.shape))])


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(Result):
    """How the groups rank. Tied counts share the win equally.

    Attributes:
        groups: The sorted keys of the groups that were compared.
        quantity: What was compared, in words.
        probability_largest: Each group's chance of being the largest. They sum to 1.
        probability_smallest: Likewise.
        largest: The group most likely to be the largest; "tie" if two are equally likely, and "impasse" if it changes
            within the ranges of a prior.
        smallest: Likewise.
        best: Whichever of those two `better` asks for, if it was given.
        rank_low: For a pooled fit, the low end of each group's 95% interval for its rank; 1 is the smallest.
        rank_high: Likewise.
    """

    groups: list[Any] = field(metadata=NOT_EXPORTED)
    quantity: str
    probability_largest: Figure
    probability_smallest: Figure
    largest: Any
    smallest: Any
    better: Better | None
    best: Any
    contests: Ranged[Contest | DrawnContest] = field(metadata=NOT_EXPORTED)
    is_future: bool = field(metadata=NOT_EXPORTED)
    rank_low: Figure = None
    rank_high: Figure = None

    @property
    def skipped(self) -> Mapping[Any, str]:
        """Why each group that was left out has no answer, by key."""
        return self.basis.skipped

    @ignore_float_errors
    def probability_order(self, keys: Sequence[Any]) -> Figure:
        """The chance that these groups come in this rising order: the first is below the second, and so on.

        Returns:
            The probability, as a `Figure`.
        """
        if isinstance(keys, str | Mapping | set) or not np.iterable(keys) or len(keys := list(keys)) < 2:
            raise InputError("probability_order needs a list of two or more groups, from the smallest to the largest.")
        for key in (key for key in self.skipped if key in keys):
            raise InputError(f'The group "{words.label(key)}" was left out of the comparison: {self.skipped[key]}.')
        assert self.basis.grouping is not None
        places = np.array([self.basis.grouping.place(key) for key in keys])
        if len(set(places)) < len(places):
            raise InputError(f"A group can have only one place in an order, but this repeats one: {listed(keys)}.")
        return _single(figures_by_row(self.contests, methodcaller("rising", places)), 0)

    @ignore_float_errors
    def orderings(self) -> dict[tuple[Any, ...], Figure]:
        """The chance of every order of all the groups, each from the smallest to the largest.

        Returns:
            A dict from each tuple of keys to its probability.
        """
        most = 4 if self.contests.axes else MOST_ORDERED
        if len(self.groups) > most:
            raise InputError(
                f"orderings lists the orders of at most {most} groups{' under ranges' if self.contests.axes else ''}, "
                f"and there are {len(self.groups):,}. Ask probability_order for the ones that matter."
            )
        chances = figures_by_row(self.contests, methodcaller("every_order"))
        return {order: _single(chances, row) for row, order in enumerate(itertools.permutations(self.groups))}

    def columns(self) -> dict[str, Any]:
        chances = {name: figure for name, figure in self.figures().items() if name.startswith("probability")}
        chances |= {} if self.rank_low is None else {"rank_low": self.rank_low, "rank_high": self.rank_high}
        return as_columns(chances, self.basis.grouping)

    def _verdict(self, end: str, key: Any, chances: Figure) -> str:
        if self.contests.axes and key == IMPASSE:
            return f"Impasse: which group is most likely the {end} depends on the prior, within your ranges."
        if len(tied := _tied(chances)) > 1:
            names = first_few([self.groups[place] for place in tied], lambda key: f'"{words.label(key)}"', ", ", 5)
            return f"A tie for the {end}: {names}, each with a chance of {words.percent(entry(chances, tied[0]))}."
        chance = words.percent(entry(chances, self.groups.index(key)))
        return f'Most likely the {end}: "{words.label(key)}", with a chance of {chance}.'

    def report(self) -> Report:
        verdicts = [
            self._verdict("largest", self.largest, self.probability_largest),
            self._verdict("smallest", self.smallest, self.probability_smallest),
        ]
        way = f", and {self.better} is better" if self.better else ""
        answer = [
            *verdicts[:: -1 if self.better == "lower" else 1],
            f"This compares {self.quantity} of each group{way}.",
        ]
        columns = {
            "chance largest": Cells(self.probability_largest, words.percent),
            "chance smallest": Cells(self.probability_smallest, words.percent),
        }
        if self.rank_low is not None:
            columns |= {"rank from": Cells(self.rank_low, words.stated), "to": Cells(self.rank_high, words.stated)}
        notes = ["Future values vary, so a group can lead far more surely in the long run."] if self.is_future else []
        notes += ["Each rank has a 95% interval, and 1 is the smallest."] if self.rank_low is not None else []
        notes += ["Tied groups share the win equally."] if self.contests.middle().has_ties else []
        urgency = np.maximum(ends(self.probability_largest)[1], ends(self.probability_smallest)[1])
        return Report(answer, [Table(columns, self.basis.grouping, urgency)], notes, basis=self.basis)

    def chart(self) -> Chart:
        end = "smallest" if self.better == "lower" else "largest"
        title, chances = f"Which group is {end} in {self.quantity}", getattr(self, f"probability_{end}")
        return Ranked(title, f"chance of being the {end}", self.groups, chances, x_scale="percent")


@ignore_float_errors
def compare(
    fit: Fit | Mapping[Any, Fit] | Draws,
    m: float = math.inf,
    pooled: bool = False,
    *,
    about: str | None = None,
    better: Better | None = None,
) -> Comparison:
    """Find each group's chance of being the largest and the smallest, and the chance of any order.

    The chances are integrals over the groups' posterior or predictive distributions, or for `Draws` shares of them.
    Future values are compared as in Geisser, section 5.1.

    Args:
        fit: A fit with `by=` groups, a dict of name: fit, or `Draws` of several quantities.
        m: How many future values of each group are averaged. By default the long-run means or rates are compared,
            or the medians if the family has no mean.
        pooled: Whether Normal groups share one unknown variance.
        about: A parameter to compare in place of those, such as "sd" or "median".
        better: "higher" or "lower", to have the result name the `best` group.

    Returns:
        A `Comparison`, with `probability_largest`, `probability_smallest` and, given `better`, the `best` group.

    Raises:
        InputError: If fewer than two groups are usable, or the fits are of different families.

    Examples:
        >>> fit = pre.Normal().from_summary(n=[8, 10, 13], mean=[12.5, 13.3, 14.4], sd=[0.5, 1.0, 0.9])
        >>> pre.compare(fit, m=1).probability_largest.round(3)
        array([0.025, 0.224, 0.751])
    """
    if better is not None:
        checks.word("better", better, Better)
    size = HORIZON.one("m", m)
    if isinstance(fit, Draws):
        refuse_unused({"m": None if size == math.inf else m, "pooled": pooled or None, "about": about}, "on Draws")
        return _ranked(fixed(DrawnContest(several("fit", fit))), fit.subject.basis, "the draws", better)
    candidates = Candidates.of(with_long_run(fit) if size == math.inf and about is None else fit, pooled=pooled)
    for each in candidates.fits:
        each.sample.require_one_unit()
    if about is not None:
        checks.instance("about", about, str, 'the name of a parameter, such as "sd"')
    if about is not None and (size not in (1, math.inf) or (pooled and about != "mean")):
        raise InputError('about names a parameter, so it takes no m; and with pooled=True only "mean" can differ.')
    quantity, question = _question(candidates, size, about)
    if (draws := joint_draws(fit, size, about)) is not None:
        if about is not None:
            fit.posterior(about)  # type: ignore[union-attr]  # refuses a name that the fit lacks
        found = _ranked(
            fixed(DrawnContest(draws)), candidates, quantity, better, is_future=not about and size < math.inf
        )
        low, high = rank_intervals(draws)
        return replace(found, rank_low=low, rank_high=high)
    lineups = candidates.lineups(lambda posterior: quick_form(question(posterior)))
    contests = fixed(_given_the_sd(lineups.middle())) if pooled else lineups.map(Contest)
    return _ranked(contests, candidates, quantity, better, is_future=about is None and size < math.inf)


def _ranked(
    contests: Ranged[Any], basis: Basis, quantity: str, better: Better | None, *, is_future: bool = False
) -> Comparison:
    assert basis.grouping is not None
    top, bottom = (highest(contests, methodcaller(end), basis.grouping) for end in ("largest", "smallest"))
    largest, smallest = (TIE if len(_tied(end.scores)) > 1 else end.winner for end in (top, bottom))
    return Comparison(
        groups=list(basis.grouping.keys),
        quantity=quantity,
        probability_largest=top.scores,
        probability_smallest=bottom.scores,
        largest=largest,
        smallest=smallest,
        better=better,
        best=None if better is None else largest if better == "higher" else smallest,
        contests=contests,
        is_future=is_future,
        basis=basis,
    )


def _tied(chances: Figure) -> list[int]:
    """The places of the groups with the highest chance, at both ends of any ranges."""
    both = np.array(ends(chances))
    return np.flatnonzero(np.all(both >= both.max(axis=1, keepdims=True) - SAME_CHANCE, axis=0)).tolist()


def _question(candidates: Candidates, m: float, about: str | None) -> tuple[str, Callable[[Population], Law]]:
    """What is compared, in words and as a law."""
    first = candidates.fits[0]
    model = getattr(first, "arms", [first])[0].model
    if about is None and m == 1:
        return f"the next {model.value_noun}", methodcaller("predictive")
    if about is None and m < math.inf:
        # Totals rank as means do, and counts stay whole.
        total = methodcaller("total", model.total_size("m", m))
        return f"the mean of {model.describe_span(words.stated(m))}", total
    name, question = (about, methodcaller("parameter", about)) if about else long_run(*candidates.posteriors.middle())
    return f"the long-run {name}".replace("_", " "), question


def _given_the_sd(lineup: Lineup) -> Contest:
    """Values that share an unknown sd are not independent, but given the sd they are: average over its logarithm."""
    (law,) = lineup.laws
    assert isinstance(law, StudentT)
    variance = InverseGamma(law.df / 2, law.df / 2)
    step = min(0.3, 0.6 * math.sqrt(2 / float(law.df)))
    values = np.exp(np.arange(math.log(variance.ppf(1e-13)), math.log(variance.isf(1e-13)) + step, step))
    weights = values * np.exp(variance.logpdf(values))
    given = Normal(law.loc - law.loc.max(), law.scale * np.sqrt(values)[:, None])
    return Contest(Lineup((given,)), floats(weights / weights.sum()))


def _single(figures: Figure, row: int) -> Figure:
    found = entry(figures, row)
    return Range(float(found.low), float(found.high)) if isinstance(found, Range) else float(found)
