"""What was known before the data."""

from dataclasses import dataclass, field, fields
from typing import ClassVar

import numpy as np

from predecide.core import checks
from predecide.core.errors import InputError, listed
from predecide.core.ranged import GEOMETRIC, MONOTONE
from predecide.core.ranges import Plausible, Range, ends

prior_size = checks.Rule("0 or more", lambda x: x >= 0)


@dataclass(frozen=True, kw_only=True, repr=False)
class Prior:
    """A prior, stated as earlier data: it is worth `n` observations that averaged `mean`.

    For `Poisson`, `n` is an exposure. `n=math.inf` says that the mean is known. For `Normal`, `data_sd` and `data_df`
    say that single values had this sd, on this many degrees of freedom; either pair may be left out. Any of the four
    may be a range.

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

    def __repr__(self) -> str:
        def spelled(value: Plausible) -> str:
            return f"between({value.low:.12g}, {value.high:.12g})" if isinstance(value, Range) else f"{value:.12g}"

        return f"{self.spelling}({', '.join(f'{name}={spelled(value)}' for name, value in self.settings().items())})"

    @staticmethod
    def beta(a: Plausible, b: Plausible) -> "Prior":
        """The Beta(a, b) prior for a `Binomial` rate. Zeros are allowed if the posterior is proper."""
        return BetaPrior(a=a, b=b)

    @staticmethod
    def gamma(shape: Plausible, rate: Plausible) -> "Prior":
        """The gamma prior for a `Poisson` or `Exponential` rate. Zeros are allowed if the posterior is proper."""
        return GammaPrior(shape=shape, rate=rate)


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
