"""Acceptance sampling by attributes: the smallest single plan that meets two risks."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from predecide.core import checks
from predecide.core.arrays import Array, Pair, Real, floats, ignore_float_errors, unwrapped
from predecide.core.errors import InputError
from predecide.distributions.families.discrete import BetaBinomial, Binomial
from predecide.numerics.roots import first_whole
from predecide.present import words
from predecide.present.charts import Chart, Line, Plane, Points
from predecide.present.report import Cells, Report, Table
from predecide.present.result import Result

MOST_DEFECTIVES = 2_000  # to accept
MOST_UNITS = 1e15
ROUNDING = 1 + 1e-12  # a risk that equals its limit meets it


def _chances(n: Real, c: Real, fraction: Real, lot_size: float | None) -> Pair:
    """Of accepting a lot, and of rejecting it."""
    n, c, fraction = floats(n), floats(c), floats(fraction)
    if lot_size is None:
        return Binomial(n, fraction, 1 - fraction).tails(c)
    # The lot passes if its (c + 1)th defective comes after the nth unit. The sound ones before it are beta-binomial.
    defectives = np.round(fraction * lot_size)
    early, late = BetaBinomial(lot_size - defectives, c + 1, np.maximum(defectives - c, 1)).tails(n - c - 1)
    return np.where(defectives > c, late, 1), np.where(defectives > c, early, 0)


def _least_sample(c: Array, bad: float, risk: float, lot_size: int | None) -> Array:
    """That keeps to the consumer's risk, or one more than the most that is possible."""
    most, guess = lot_size or MOST_UNITS, floats(special.gammainccinv(c + 1, risk) / bad)
    return first_whole(
        lambda n: _chances(np.minimum(n, most), c, bad, lot_size)[0] <= risk * ROUNDING, guess, 1, most + 1
    )


@dataclass(frozen=True, eq=False, repr=False)
class AcceptancePlan(Result):
    """Inspect `n` units at random, and accept the lot if at most `c` are defective.

    Attributes:
        producer_risk: The chance that the plan rejects a lot whose fraction defective is `good`.
        consumer_risk: The chance that it accepts one whose fraction is `bad`.
    """

    n: int
    c: int
    producer_risk: float
    consumer_risk: float
    good: float
    bad: float
    lot_size: int | None

    @ignore_float_errors
    def operating(self, fraction: ArrayLike) -> Any:
        """Give the operating characteristic: the chance of accepting a lot with this fraction defective.

        Returns:
            A float, or an array for an array.
        """
        return unwrapped(_chances(self.n, self.c, checks.share("fraction", fraction), self.lot_size)[0])

    def report(self) -> Report:
        allowed = "none is" if not self.c else f"at most {self.c:,} {'is' if self.c == 1 else 'are'}"
        answer = [
            f"Inspect {words.counted(self.n, 'unit')} at random, and accept the lot if {allowed} defective.",
            f"A good lot ({words.stated_percent(self.good)} defective) is rejected with a chance of "
            f"{self._risk(self.producer_risk)}, and a bad one ({words.stated_percent(self.bad)}) is accepted with a "
            f"chance of {self._risk(self.consumer_risk)}. No smaller sample meets both risks.",
        ]
        fractions = np.unique(np.append(np.interp([1, 3, 4, 6], [0, 2, 5, 8], self._marks), [self.good, self.bad]))
        table = {"defective": Cells(fractions, self._risk), "accepted": Cells(self.operating(fractions), self._risk)}
        model = "Binomial: the lot is far larger than the sample"
        if self.lot_size:
            good, bad = (round(fraction * self.lot_size) for fraction in (self.good, self.bad))
            model = f"Hypergeometric: a lot of {self.lot_size:,}, with {good:,} defective if good and {bad:,} if bad"
        return Report(answer, [Table(table)], facts={"Model": model})

    @property
    def _marks(self) -> list[float]:
        return [0, self.good, self.bad, min(2 * self.bad, 1)]

    @staticmethod
    def _risk(chance: float) -> str:
        return words.stated_percent(chance) if chance in (0, 1) else words.percent(chance)

    def chart(self) -> Chart:
        fractions = np.linspace(0, self._marks[-1], 201)
        if self.lot_size:
            fractions = np.unique(np.round(fractions * self.lot_size)) / self.lot_size
        aims = floats([self.good, self.bad])
        aims = np.round(aims * self.lot_size) / self.lot_size if self.lot_size else aims
        layers = (
            Line(fractions, self.operating(fractions)),
            Points(aims, self.operating(aims), names={0: "good", 1: "bad"}),
        )
        title = f"Inspect {self.n:,}, and accept with at most {self.c:,} defective"
        return Plane(title, "fraction defective in the lot", "chance of acceptance", layers, "percent", "percent")


@ignore_float_errors
def acceptance_plan(
    *, good: float, bad: float, producer_risk: float = 0.05, consumer_risk: float = 0.1, lot_size: int | None = None
) -> AcceptancePlan:
    """Find the smallest single sampling plan that meets both risks, by exact binomial or hypergeometric chances.

    Args:
        good: The fraction defective of a lot that should pass (the AQL).
        bad: That of a lot that should not (the LTPD).
        producer_risk: The most that the chance of rejecting a good lot may be.
        consumer_risk: The most that the chance of accepting a bad lot may be.
        lot_size: The units in a lot, if the sample is a fair share of them. A lot then has
            `round(fraction × lot_size)` defectives.

    Returns:
        An `AcceptancePlan`, with the sample size `n` and the most defectives to accept, `c`.

    Raises:
        InputError: If `good` is not less than `bad`, or they are too close for any plan to tell apart.

    Examples:
        >>> plan = pre.acceptance_plan(good=0.01, bad=0.06)
        >>> plan.n, plan.c, round(plan.operating(0.03), 3)
        (110, 3, 0.579)
    """
    low, high = checks.share.one("good", good), checks.share.one("bad", bad)
    alpha = checks.probability.one("producer_risk", producer_risk)
    beta = checks.probability.one("consumer_risk", consumer_risk)
    lot = None if lot_size is None else int(checks.positive_count.one("lot_size", lot_size))
    if low >= high:
        raise InputError(
            f"good must be less than bad, as both are fractions defective, but they are {low:g} and {high:g}."
        )
    if lot and round(low * lot) == round(high * lot):
        raise InputError(
            f"In a lot of {lot:,}, good and bad are both {round(low * lot):,} defectives. Set them further apart."
        )
    most, first = lot or MOST_UNITS, 0
    # For each c, the least n that guards the consumer is also the best for the producer, and it rises with c.
    while first <= MOST_DEFECTIVES:
        c = floats(np.arange(first, min(4 * first + 16, MOST_DEFECTIVES + 1)))
        n = _least_sample(c, high, beta, lot)
        rejected: Array = _chances(np.minimum(n, most), c, low, lot)[1]
        if np.any(is_met := (n <= most) & (rejected <= alpha * ROUNDING)):
            best = int(is_met.argmax())
            risks = float(rejected[best]), float(_chances(n[best], c[best], high, lot)[0])
            return AcceptancePlan(int(n[best]), int(c[best]), *risks, low, high, lot)
        first += len(c)
    raise InputError(
        f"No plan of up to {MOST_UNITS:.0e} units that accepts up to {MOST_DEFECTIVES:,} defectives tells these apart. "
        "Set good and bad further apart, or allow larger risks."
    )
