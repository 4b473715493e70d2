"""A mean, pulled towards a guess."""

from dataclasses import dataclass
from typing import Any

from predecide.analyses.reuse.blend import BlendError, Shrunk, left_out, read_values
from predecide.core import checks
from predecide.core.arrays import ignore_float_errors
from predecide.present import words
from predecide.present.report import Report


@dataclass(frozen=True, eq=False, repr=False)
class ShrunkMean(Shrunk):
    """A `prediction` of the next value, between the `mean` and the `guess`, which gets the weight `shrinkage`."""

    prediction: float
    mean: float
    guess: float

    def report(self) -> Report:
        prediction, mean = (words.number(x, self.discrepancy**0.5) for x in (self.prediction, self.mean))
        answer = f"Predict {prediction}. The mean is {mean} and your guess was {words.stated(self.guess)}."
        return Report([answer, *self.in_words()], basis=self.basis)


@ignore_float_errors
def shrink_to_guess(values: Any, guess: float, *, data: Any = None) -> ShrunkMean:
    """Predict the next value by the blend of the mean and a guess that best predicts each value from the others.

    This is predictive sample reuse (Geisser, section 2.4.4).

    Args:
        values: Two or more; with `data`, a column's name.
        guess: Made without sight of the values.
        data: A data frame, a dict of columns, or the path of a file.

    Returns:
        A `ShrunkMean`, with the `shrinkage` and the `prediction`.

    Examples:
        >>> found = pre.reuse.shrink_to_guess([-0.109, 0.404, -0.92, -1.208, -0.499, 0.064, 0.629], 0.5)
        >>> round(found.shrinkage, 3), round(found.prediction, 3)
        (0.139, -0.132)
    """
    guess = checks.finite.one("guess", guess)
    rows, basis = read_values("values", values, data, least=2)
    mean = float(rows["values"].mean())
    blend = BlendError.of(left_out(rows["values"] - mean, rows.size), rows["values"] - guess)
    prediction = (1 - blend.best) * mean + blend.best * guess
    return ShrunkMean(blend, ("the mean", "the guess"), prediction, mean, guess, basis=basis)
