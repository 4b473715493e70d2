"""What the result of one test means, when its accuracy and the prevalence may all be uncertain."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from predecide.analyses.diagnosis.counts import cases_among_positives
from predecide.analyses.diagnosis.follow_ups import Chances, Stock, stock
from predecide.analyses.diagnosis.inputs import checked_draws, checked_sample, prevalence_prior, rate_from
from predecide.analyses.diagnosis.one_test import OneTest, figures_of
from predecide.analyses.diagnosis.population import Rates, both_means
from predecide.analyses.simulation import seed_from
from predecide.analyses.stated import Stated, noted
from predecide.core import checks
from predecide.core.arrays import Array, floats, ignore_float_errors
from predecide.core.errors import InputError, unknown_name
from predecide.core.ranged import Ranged, fixed
from predecide.core.ranges import Figure, Range, ends
from predecide.distributions.distribution import Distribution, Subject
from predecide.distributions.families.atoms import Known
from predecide.distributions.law import Law
from predecide.numerics.box import as_figure, corners, extremes, figures_over
from predecide.present import words
from predecide.present.charts import Chart, Line, Mark, Plane, Ranked
from predecide.present.export import NOT_EXPORTED
from predecide.present.report import Basis, Cells, Derived, Report, Table
from predecide.present.result import Result

QUANTITIES = {
    "sensitivity": "the sensitivity",
    "specificity": "the specificity",
    "prevalence": "the prevalence",
    "positive_rate": "the share who test positive",
    "ppv": "the long-run share of cases among positives",
    "npv": "the long-run share of negatives who are clear",
}


@dataclass(frozen=True, eq=False, repr=False)
class Screening(Result):
    """What a result means for the next person, with methods for the counts that a programme will see.

    `ppv` is a ratio of posterior means, so it is not `posterior("ppv").mean()`, which is the mean of a ratio. The first
    is `predict_true_positives(1, screened=1).mean()`: one person is tested, and the positive result is itself evidence
    about the test. The second is `predict_true_positives(1).mean()`: testing goes on until someone is positive.

    Attributes:
        sensitivity: The posterior mean of the share of cases who test positive.
        specificity: Of the share of the others who test negative.
        prevalence: Of the share who are cases.
        positive_rate: Of the share who test positive.
        ppv: The chance that the next person is a case, if the result is positive.
        npv: The chance that the next person is clear, if it is negative.
        risk_if_negative: 1 − `npv`, with all its digits.
    """

    sensitivity: Figure
    specificity: Figure
    prevalence: Figure
    positive_rate: Figure
    ppv: Figure
    npv: Figure
    risk_if_negative: Figure
    test: OneTest = field(metadata=NOT_EXPORTED)

    def _distribution(self, name: str, law: Law, simulated: bool) -> Distribution:
        size = self.test.size
        note = f"{size:,} draws; a probability has a standard error of at most {0.5 / size**0.5:.2g}"
        basis = noted(self.basis, {"Simulated": note}) if simulated else self.basis
        return Distribution(fixed(law), Subject(name, basis))

    @ignore_float_errors
    def posterior(self, name: str) -> Distribution:
        """The distribution of "sensitivity", "specificity", "prevalence", "positive_rate", "ppv" or "npv".

        Returns:
            A `Distribution`.
        """
        if not isinstance(name, str) or name not in QUANTITIES:
            raise unknown_name("figure", name, QUANTITIES)
        return self._distribution(QUANTITIES[name], *self.test.law(name))

    @ignore_float_errors
    def predict_true_positives(self, positives: int, screened: int | None = None) -> Distribution:
        """The distribution of the cases among new positives, found among `screened` people if that is known.

        It is the predictive distribution of Geisser, section 8.3.

        Returns:
            A `Distribution` of a count.
        """
        count, test = int(checks.count.one("positives", positives)), self.test
        name = f"the number of cases among {words.counted(count, 'new positive')}"
        if screened is None:
            return self._distribution(name, *test.count(count, "ppv"))
        return self._distribution(name, cases_among_positives(test.posterior, *checked_sample(count, screened)), False)

    def predict_positives(self, screened: int) -> Distribution:
        """The distribution of how many of the next `screened` people test positive.

        Returns:
            A `Distribution` of a count.
        """
        return self._among(screened, "positives", "positive_rate")

    def predict_cases(self, screened: int) -> Distribution:
        """The distribution of how many of the next `screened` people are cases.

        Returns:
            A `Distribution` of a count.
        """
        return self._among(screened, "cases", "prevalence")

    @ignore_float_errors
    def _among(self, screened: int, kind: str, chance: str) -> Distribution:
        size = int(checks.count.one("screened", screened))
        name = f"the number of {kind} among the next {size:,} screened"
        return self._distribution(name, *self.test.count(size, chance))

    @ignore_float_errors
    def prepare(
        self,
        positives: int,
        *,
        cost: float,
        benefit: float = 0,
        waste: float = 0,
        shortage: float = 0,
        screened: int | None = None,
    ) -> Stock:
        """How many treatments to have ready for the cases among new positives.

        It is the number of least expected loss under `predict_true_positives` (Geisser, section 8.3).

        Args:
            positives: How many have tested positive.
            cost: Of preparing one treatment.
            benefit: Of each that is used.
            waste: The further cost of each that is not.
            shortage: The cost of each case left without one.
            screened: How many were tested, if that is known.

        Returns:
            An `Estimate`, whose `value` is that number.
        """
        need = self.predict_true_positives(positives, screened)
        return stock(need, cost=cost, benefit=benefit, waste=waste, shortage=shortage)

    @ignore_float_errors
    def exceeds(self, ppv: float = 0.5, npv: float = 0.5) -> Chances:
        """The chances that the long-run predictive values are above these marks.

        They are posterior probabilities (Geisser, section 8.4).

        Returns:
            A result with the chances `ppv`, `npv` and `both`.
        """
        drawn = self.test.drawn
        ppv, npv = checks.share.one("ppv", ppv), checks.share.one("npv", npv)
        claims = f"the PPV is above {words.stated_percent(ppv)}", f"the NPV is above {words.stated_percent(npv)}"
        return Chances.of(drawn["ppv"] > ppv, drawn["npv"] > npv, claims, self.basis)

    @ignore_float_errors
    def beats(self, other: "Screening") -> Chances:
        """The chances that this test has higher predictive values than one evaluated apart, at any one prevalence.

        They are posterior probabilities (Geisser, section 8.4).

        Returns:
            A result with the chances `ppv`, `npv` and `both`.
        """
        checks.instance("other", other, Screening, "the result of pre.screening")
        mine = self.test.draws()
        theirs = replace(other.test, size=self.test.size).draws(stream=1)
        for_mine, for_theirs = mine.cases * theirs.controls, theirs.cases * mine.controls
        claims = "this test has the higher PPV", "this test has the higher NPV"
        basis = Derived([self.basis, other.basis])
        return Chances.of(for_mine[0] > for_theirs[0], for_mine[1] < for_theirs[1], claims, basis)

    def report(self) -> Report:
        if self.basis.grouping:
            shown = {
                "prevalence": self.prevalence,
                "case if positive": self.ppv,
                "case if negative": self.risk_if_negative,
            }
            table = Table({name: Cells(figure, words.percent) for name, figure in shown.items()}, self.basis.grouping)
            return Report(["The chance of being a case, before the test and after it:"], [table], basis=self.basis)
        answer = [
            f"After a positive result, the chance of being a case is {words.share(self.ppv)}.",
            f"After a negative result it is {words.share(self.risk_if_negative)}; "
            f"before the test, {words.share(self.prevalence)}.",
        ]
        names = ["sensitivity", "specificity", "prevalence", "positive rate", "PPV", "NPV"]
        columns = {"figure": Cells(names), "value": Cells([getattr(self, name) for name in QUANTITIES], words.share)}
        notes = []
        if self.test.has_laws and not self.test.is_known:
            laws, simulated = zip(*map(self.test.law, QUANTITIES), strict=True)
            intervals = [
                "known" if isinstance(law, Known) else words.percent(Range(*law.interval(floats(0.95)))) for law in laws
            ]
            columns["95% interval, in the long run"] = Cells(intervals)
            if drawn := [name for name, flag in zip(names, simulated, strict=True) if flag]:
                notes = [f"Intervals from {self.test.size:,} draws: {', '.join(drawn)}. All else is exact."]
        return Report(answer, [Table(columns)], notes, basis=self.basis)

    @ignore_float_errors
    def chart(self) -> Chart:
        if groups := self.basis.grouping:
            title = "What a positive result means in each group"
            return Ranked(title, "chance of being a case", groups.keys, self.ppv, x_scale="percent")
        most = float(np.clip(5 * ends(self.prevalence)[1], 1e-12, 1))
        prevalence = np.linspace(0, most, 201)
        accuracy = self.test.box
        if self.test.sample:
            accuracy = fixed([Known(floats(ends(each)[0])) for each in (self.sensitivity, self.specificity)])

        def after_test(laws: Sequence[Law]) -> list[Array]:
            found = _independent_figures([*laws[:2], Known(prevalence)])
            return [found["ppv"], found["risk_if_negative"]]

        positive, negative = figures_over(accuracy, after_test)
        layers = [Line(prevalence, positive, "after a positive result"), Line(prevalence, negative, "after a negative")]
        title, mark = "What a result means depends on the prevalence", Mark("your prevalence", x=self.prevalence)
        return Plane(title, "prevalence", "chance of being a case", [*layers, mark], "percent", "percent")


@ignore_float_errors
def screening(
    sensitivity: object,
    specificity: object,
    prevalence: object = None,
    *,
    positives: int | None = None,
    screened: int | None = None,
    draws: int = 200_000,
    rng: object = None,
) -> Screening:
    """Find what a positive or a negative result means.

    Each of the first three arguments is a number from 0 to 1, a range, a `Binomial` fit or a `Prior`. Ranges, mixtures
    of priors and fits with groups give the figures, but not the methods of the result, and do not go with an
    unverified sample. The predictive values allow for the uncertainty of all three (Geisser, sections 8.1 and 8.2).

    Args:
        sensitivity: The share of cases who test positive.
        specificity: The share of the others who test negative.
        prevalence: The share who are cases. With an unverified sample this is its prior, by default Beta(½, ½).
        positives: How many tested positive in a sample whose true status is unknown.
        screened: The size of that sample.
        draws: How many independent draws the answers that are not exact use. The figures themselves are exact.
        rng: A seed or a generator for those draws.

    Returns:
        A `Screening`, with `ppv` and `npv`.

    Examples:
        >>> round(pre.screening(0.9, 0.95, 0.01).ppv, 3)
        0.154
        >>> kit = [pre.Binomial().from_summary(*counts) for counts in [(103, 122), (399, 401)]]
        >>> round(pre.screening(*kit, positives=50, screened=3330).prevalence, 4)
        0.0097
    """
    if (positives is None) != (screened is None):
        raise InputError("An unverified sample needs both positives and screened.")
    if prevalence is None and screened is None:
        raise InputError("Give the prevalence, or an unverified sample as positives and screened.")
    sample = None if screened is None else checked_sample(positives, screened)
    given = {"sensitivity": sensitivity, "specificity": specificity, "prevalence": prevalence_prior(prevalence)}
    rates = {name: rate_from(name, value) for name, value in given.items()}
    test = OneTest({name: rate.laws for name, rate in rates.items()}, sample, checked_draws(draws), seed_from(rng))
    lines = {words.sentence(name): rate.source for name, rate in rates.items()}
    if sample:
        lines["Sample"] = "{:,} positive of {:,} screened, true status unknown".format(*sample)
    basis, box = Stated([rate.basis for rate in rates.values()], lines=lines), test.box
    if len({tuple(part.grouping.keys) for part in basis.parts if part.grouping}) > 1:
        raise InputError("The fits of sensitivity, specificity and prevalence must have the same groups, or none.")
    _refuse_one_sided(box, basis)
    if sample:
        means = {name: float(mean) for name, mean in figures_of(test.posterior.means()).items()}
        return Screening(**means, test=test, basis=basis)
    names = list(_independent_figures(box.middle()))
    found = extremes(box, lambda laws: list(_independent_figures(laws).values()))
    varies = {name: bool((rates[name].laws if name in rates else box).axes) for name in names}
    figures = {
        name: as_figure(pair, basis.usable, is_range=varies[name]) for name, pair in zip(names, found, strict=True)
    }
    return Screening(**figures, test=test, basis=basis)


def _independent_figures(laws: Sequence[Law]) -> dict[str, Array]:
    sensitivity, specificity, prevalence = map(both_means, laws)
    return figures_of(Rates.independent(prevalence, sensitivity, specificity[::-1]))


def _refuse_one_sided(box: Ranged[Sequence[Law]], basis: Basis) -> None:
    shape = (len(basis.grouping),) if basis.grouping else ()
    found = _independent_figures(box.at(corners(box.axes, shape)))
    for figure, result in (("ppv", "positive"), ("npv", "negative")):
        if np.any(np.isnan(found[figure]) & basis.usable):
            raise InputError(f"With this sensitivity, specificity and prevalence, a {result} result is impossible.")
