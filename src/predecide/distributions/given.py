"""Distributions that users bring: mixtures and SciPy's. Each is converted once, here."""

import reprlib
from collections.abc import Iterable
from functools import partial

from numpy.typing import ArrayLike

from predecide.core import checks
from predecide.core.arrays import ignore_float_errors
from predecide.core.errors import InputError
from predecide.core.ranged import fixed, together
from predecide.distributions.distribution import Distribution, Subject
from predecide.distributions.draws import Draws as Draws
from predecide.distributions.foreign import from_scipy
from predecide.distributions.mixed import Mixed
from predecide.present.report import Basis, Derived


@ignore_float_errors
def as_distribution(candidate: object, name: str = "distribution") -> Distribution:
    """One of ours as it is, or one of SciPy's wrapped. Anything else is refused."""
    if isinstance(candidate, Distribution):
        return candidate
    if (law := from_scipy(candidate)) is not None:
        return Distribution(fixed(law))
    if isinstance(candidate, Basis):
        raise InputError(
            f"{name} is a fit, which knows about several quantities. "
            'Say which: fit.predict() for the next value, or fit.posterior("name") for a parameter.'
        )
    raise InputError(
        f"{name} must be a distribution, but it is {reprlib.repr(candidate)}. If these are data, fit a model first, as "
        "in pre.Normal().fit(values).predict(). If they are draws from a posterior, pass pre.Draws(values)."
    )


class Mixture(Distribution):
    """A quantity that follows one of `parts`, with the probabilities `weights`.

    Examples:
        >>> from scipy import stats
        >>> round(pre.Mixture([stats.norm(0, 1), stats.norm(4, 2)], [0.7, 0.3]).mean(), 6)
        1.2
    """

    def __init__(self, parts: Iterable[object], weights: ArrayLike) -> None:
        if not isinstance(parts, Iterable):
            raise InputError("parts must be a list of distributions.")
        every, shares = [as_distribution(part, "each part") for part in parts], checks.weights("weights", weights)
        if len(every) != len(shares):
            raise InputError(f"weights has {len(shares)} entries for {len(every)} parts. Give one for each.")
        kept = [part for part, share in zip(every, shares, strict=True) if share > 0]
        groupings = [part.subject.basis.grouping for part in kept]
        if len({part.shape for part in kept} - {()}) > 1 or len({tuple(each.keys) for each in groupings if each}) > 1:
            raise InputError("The parts of a mixture must have the same groups.")
        names = {part.subject.name for part in kept}
        super().__init__(
            together([part.laws for part in kept]).map(partial(Mixed, weights=tuple(shares[shares > 0]))),
            Subject(names.pop() if len(names) == 1 else Subject.name, Derived([part.subject.basis for part in kept])),
        )
