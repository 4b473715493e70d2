"""What was known before the data."""

from collections.abc import Iterable
from dataclasses import dataclass, field, fields
from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike

from predecide.core import checks
from predecide.core.arrays import Array, floats
from predecide.core.errors import InputError, listed
from predecide.core.ranged import GEOMETRIC, MONOTONE, ranged, settled
from predecide.core.ranges import Plausible, Range, ends

prior_size = checks.Rule("0 or more", lambda x: x >= 0)


@dataclass(frozen=True, kw_only=True, repr=False)
class Prior:
    """A prior, stated as earlier data: it is worth `n` observations that averaged `mean`.

    For `Poisson`, `n` is an exposure. `n=math.inf` says that the mean is known. For `Normal`, `data_sd` and `data_df`
    say that single values had this sd, on this many degrees of freedom; either pair may be left out. Any of the four
    may be a range. These are conjugate priors (Geisser, section 3.8).

    Examples:
        >>> pre.Prior(mean=pre.between(6, 11), n=8)
        Prior(mean=between(6, 11), n=8)
        >>> pre.Prior.beta(2, 198)
        Prior.beta(a=2, b=198)
    """

    mean: Plausible | None = field(default=None, metadata=MONOTONE)
    n: Plausible | None = field(default=None, metadata=GEOMETRIC)
    data_sd: Plausible | None = None
    data_df: Plausible | None = field(default=None, metadata=GEOMETRIC)

    spelling: ClassVar[str] = "Prior"
    pairs: ClassVar[tuple[tuple[str, str], ...]] = (("mean", "n"), ("data_sd", "data_df"))
    rules: ClassVar[dict[str, checks.Rule]] = {
        "mean": checks.finite,
        "n": prior_size,
        "data_sd": checks.positive,
        "data_df": checks.non_negative,
    }

    def __post_init__(self) -> None:
        settings = self.settings()
        for name, value in settings.items():
            object.__setattr__(self, name, self.rules[name].plausible(name, value))
        self.require_pairs(settings)

    @classmethod
    def require_pairs(cls, given: dict[str, Plausible]) -> None:
        if not given:
            raise InputError(f"{cls.spelling} needs {' and '.join(cls.pairs[0])}. For the default prior, pass none.")
        for first, second in cls.pairs:
            if (first in given) != (second in given):
                lacking = second if first in given else first
                raise InputError(f"The prior needs both {first} and {second}, but {lacking} is missing.")

    def settings(self) -> dict[str, Plausible]:
        """The arguments that were given."""
        return {each.name: value for each in fields(self) if (value := getattr(self, each.name)) is not None}

    def __getitem__(self, name: str) -> Plausible:
        return self.settings()[name]

    def shown(self, name: str) -> Plausible:
        """A setting for print, where one that was worked out from an interval needs few of its digits."""
        low, high = (float(f"{end:.5g}") for end in ends(self[name]))
        return Range(low, high)

    def require(self, model: str, **rules: checks.Rule) -> None:
        """Refuse a setting that the model has no use for, or that breaks the model's own rule."""
        for name, value in self.settings().items():
            if name not in rules:
                raise InputError(f"The prior of {model} takes no {name}. It takes: {listed(rules)}.")
            rules[name](f"For {model}, the prior's {name}", ends(value) if isinstance(value, Range) else value)

    @property
    def is_certain(self) -> bool:
        """Whether it says that the mean is known."""
        return self.n is not None and bool(np.all(ends(self.n)[0] == np.inf))

    @property
    def effective_n(self) -> float:
        """What it is worth: trials, exposure or values.

        For a mixture of betas or normals this is the size of the single prior with the same mean and variance. Rates
        may have no moments, so for gammas it is 1 / (median × variance of the logarithm).

        Raises:
            InputError: If the prior has ranges, or its worth depends on the model that takes it.

        Examples:
            >>> round(pre.Prior.mixture([pre.Prior.beta(10, 40), pre.Prior.beta(1, 1)], [0.8, 0.2]).effective_n, 1)
            4.7
        """
        return _effective_n(self)

    def __repr__(self) -> str:
        def spelled(value: Plausible) -> str:
            return f"between({value.low:.12g}, {value.high:.12g})" if isinstance(value, Range) else f"{value:.12g}"

        return f"{self.spelling}({', '.join(f'{name}={spelled(value)}' for name, value in self.settings().items())})"

    @staticmethod
    def beta(a: Plausible, b: Plausible) -> "Prior":
        """The Beta(a, b) prior for a `Binomial` rate. Zeros are allowed if the posterior is proper.

        Returns:
            A `Prior` for `Binomial`.
        """
        return BetaPrior(a=a, b=b)

    @staticmethod
    def gamma(shape: Plausible, rate: Plausible) -> "Prior":
        """The gamma prior for a `Poisson` or `Exponential` rate. Zeros are allowed if the posterior is proper.

        Returns:
            A `Prior` for `Poisson` or `Exponential`.
        """
        return GammaPrior(shape=shape, rate=rate)

    @staticmethod
    def shifted(n: Plausible, mean: Plausible, minimum: Plausible, events: Plausible | None = None) -> "Prior":
        """The conjugate prior of `ShiftedExponential` (Geisser, example 3.7).

        It is worth `n` times with this `mean` and `minimum`, of which `events`, or all, were failures.

        Returns:
            A `Prior` for `ShiftedExponential`.
        """
        return ShiftedPrior(n=n, mean=mean, minimum=minimum, events=events)

    @staticmethod
    def from_interval(low: float, high: float, level: float = 0.95) -> "Prior":
        """The prior with this probability between two values, and equal tails. A printed fit says what it is worth.

        The interval is for the rate (`Binomial`, `Poisson`) or the mean (`Exponential`; `Normal` with a known sd).

        Returns:
            A `Prior`, which takes the conjugate form of the model that it is given to.

        Examples:
            >>> pre.Poisson(pre.Prior.from_interval(2, 8)).prior
            Prior.gamma(shape=8.47..., rate=1.88...)
        """
        return IntervalPrior(low=low, high=high, level=level)

    @staticmethod
    def mixture(priors: Iterable["Prior"], weights: ArrayLike) -> "Prior":
        """One of several proper priors, with these probabilities. A vague part lets the data overrule a firm one.

        Returns:
            A `Prior`. The fit under it has `mixture_weights`.

        Examples:
            >>> prior = pre.Prior.mixture([pre.Prior.beta(10, 40), pre.Prior.beta(1, 1)], [0.8, 0.2])
            >>> pre.Binomial(prior).from_summary(successes=14, trials=20).mixture_weights.round(3)
            array([0.005, 0.995])
        """
        parts = tuple(priors) if isinstance(priors, Iterable) and not isinstance(priors, Prior) else ()
        shares = checks.weights("weights", checks.positive("weights", weights))
        if len(parts) != len(shares) or not all(isinstance(part, Prior) for part in parts):
            raise InputError("Prior.mixture needs a list of priors, and a weight for each.")
        if any(isinstance(part, MixturePrior) or ranged(part).axes for part in parts):
            raise InputError("The parts of a mixture must be single priors, with no between(...) and no mixture.")
        return MixturePrior(parts=parts, weights=tuple(shares.tolist()))


@dataclass(frozen=True, kw_only=True, repr=False)
class BetaPrior(Prior):
    a: Plausible | None = field(default=None, metadata=MONOTONE)
    b: Plausible | None = field(default=None, metadata=MONOTONE)

    spelling: ClassVar[str] = "Prior.beta"
    pairs: ClassVar[tuple[tuple[str, str], ...]] = (("a", "b"),)
    rules: ClassVar[dict[str, checks.Rule]] = dict.fromkeys(pairs[0], checks.non_negative)


@dataclass(frozen=True, kw_only=True, repr=False)
class GammaPrior(Prior):
    shape: Plausible | None = field(default=None, metadata=MONOTONE)
    rate: Plausible | None = field(default=None, metadata=MONOTONE)

    spelling: ClassVar[str] = "Prior.gamma"
    pairs: ClassVar[tuple[tuple[str, str], ...]] = (("shape", "rate"),)
    rules: ClassVar[dict[str, checks.Rule]] = dict.fromkeys(pairs[0], checks.non_negative)


@dataclass(frozen=True, kw_only=True, repr=False)
class ShiftedPrior(Prior):
    mean: Plausible | None = None
    minimum: Plausible | None = None
    events: Plausible | None = None

    spelling: ClassVar[str] = "Prior.shifted"
    pairs: ClassVar[tuple[tuple[str, str], ...]] = (("n", "mean"), ("n", "minimum"))
    rules: ClassVar[dict[str, checks.Rule]] = {
        **dict.fromkeys(("n", "events"), checks.positive),
        **dict.fromkeys(("mean", "minimum"), checks.finite),
    }

    def __post_init__(self) -> None:
        super().__post_init__()
        if ends(self["minimum"])[1] > ends(self["mean"])[0]:
            raise InputError("The prior's minimum must be at most its mean.")
        if self.events is not None and ends(self.events)[1] > ends(self["n"])[0]:
            raise InputError("The prior's events must be at most its n.")


@dataclass(frozen=True, kw_only=True, repr=False)
class IntervalPrior(Prior):
    """A model turns this into a prior of its own kind."""

    low: float
    high: float
    level: float

    spelling: ClassVar[str] = "Prior.from_interval"

    def __post_init__(self) -> None:
        for name, rule in (("low", checks.finite), ("high", checks.finite), ("level", checks.probability)):
            object.__setattr__(self, name, rule.one(name, getattr(self, name)))
        if self.low >= self.high:
            raise InputError(f"low must be less than high, but they are {self.low:g} and {self.high:g}.")


@dataclass(frozen=True, kw_only=True, repr=False)
class MixturePrior(Prior):
    """A model given this is worked out under each part."""

    parts: tuple[Prior, ...]
    weights: tuple[float, ...]
    worth: float | None = field(default=None, compare=False)  # its size, if the parts cannot say

    def __post_init__(self) -> None:
        """`Prior.mixture` has checked the parts."""

    def __repr__(self) -> str:
        return f"Prior.mixture({list(self.parts)}, {list(self.weights)})"


def _effective_n(prior: Prior) -> float:
    from predecide.models.priors import worth

    if isinstance(prior, MixturePrior) and prior.worth is not None:
        return prior.worth
    ranged(prior).single("effective_n")
    parts, weights = (
        (prior.parts, floats(prior.weights)) if isinstance(prior, MixturePrior) else ((prior,), floats([1]))
    )

    def each(name: str) -> Array:
        return floats([settled(part[name]) for part in parts])

    if all(isinstance(part, BetaPrior) for part in parts):
        return worth.of_betas(weights, each("a"), each("b"))
    if all(isinstance(part, GammaPrior) for part in parts):
        return worth.of_gammas(weights, each("shape"), each("rate"))
    if len(parts) == 1 and prior.n is not None:
        return float(each("n")[0])
    if all(part.n is not None and part.data_sd is not None for part in parts):
        return worth.of_normals(weights, each("mean"), each("data_sd"), each("n"))
    raise InputError("What this prior is worth depends on the model. State it with Prior.beta or Prior.gamma.")
