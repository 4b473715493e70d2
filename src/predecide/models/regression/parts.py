"""One family in a regression, on the scale on which the formula acts."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from predecide.core import checks
from predecide.core.arrays import Array, floats
from predecide.core.errors import InputError, listed
from predecide.data.formulas.records import ENTRY, VARIANCE
from predecide.data.rows import Role
from predecide.distributions.law import Law
from predecide.distributions.transformed import Exp, PositivePower
from predecide.inference.family import LINKS, Family, Link, Theta
from predecide.models.model import Parametric
from predecide.models.regression.additive import Additive, Relinked

SCALES = LINKS | {"sqrt": Link(np.sqrt, lambda root: np.maximum(root, 0) ** 2)}


def in_own_units(law: Law, scale: str | None, *, highest_order: float = 0) -> Law:
    """The law of a value, from that of its log or its root."""
    if scale == "log":
        return Exp(law, floats(-highest_order), floats(highest_order))
    return PositivePower(law, 2) if scale == "sqrt" else law


@dataclass(frozen=True)
class OnScale(Family):
    """Values whose log or root follows another family."""

    inner: Parametric
    scale: str

    is_counted = False

    @property
    def links(self) -> Mapping[str, str]:
        return {f"{self.scale}_{name}": link for name, link in self.inner.links.items()}

    def law(self, theta: Theta, size: Array) -> Law:
        order = np.inf if self.inner.normal_on else 0
        return in_own_units(self.inner.law(theta, size), self.scale, highest_order=order)

    def log_prior_of_rest(self, theta: Theta) -> Array:
        return self.inner.log_prior_of_rest(theta)

    def moment_order(self) -> float:
        return 0 if self.scale == "log" and len(self.links) > 1 else np.inf


@dataclass(frozen=True)
class Part:
    """`model` is of the response, or of its log or root if there is a `scale`."""

    model: Parametric
    scale: str | None = None
    moved: int = 1  # with 2, the log of the spread is linear in the terms too
    has_moments: bool = False  # whether the spread's farthest nodes are dropped, which gives a new value a mean
    relink: type[Relinked] | None = None  # in place of the log link of the last parameter that is moved
    rival: "Part | None" = None  # the usual form of the same family, which it must clearly beat to count

    @cached_property
    def family(self) -> Family:
        if self.relink:
            return self.relink(self.model, self.moved - 1)
        return self.model if self.scale is None else OnScale(self.model, self.scale)

    @property
    def has_linear_mean(self) -> bool:
        """Whether the formula gives the mean of a family that has a log link."""
        return self.relink is Additive and self.moved == 1

    @property
    def links(self) -> list[str]:
        return list((self.model if self.scale else self.family).links.values())

    @property
    def link(self) -> str:
        """From a typical value to the linear predictor."""
        return self.scale or self.model.normal_on or self.links[0]

    @property
    def power(self) -> int | None:
        """Where a value is a power of a root, and 0 if that is negative."""
        return 2 if self.scale == "sqrt" else getattr(self.model, "power", None)

    @property
    def has_sd(self) -> bool:
        """Whether the second parameter is the log of an sd, on the scale of the formula."""
        return bool(self.model.normal_on) or list(self.model.links.values()) == ["identity", "log"]

    @property
    def name(self) -> str:
        if self.has_linear_mean:
            return f"{type(self.model).__name__} with a mean that is linear in the terms"
        spread = " with a spread that follows the terms" + (" exponentially" if self.rival else "")
        return type(self.model).__name__ + (spread if self.moved > 1 else "")

    @property
    def meaning(self) -> str:
        """What the formula gives."""
        if self.model.normal_on == "sqrt":
            return "the mean of the root"
        first = next(iter(self.model.links))
        said = {"log": f"the log of the {first}", "logit": "the log odds"}.get(self.links[0], f"the {first}")
        return f"{said} of the {'root' if self.scale == 'sqrt' else 'log'}" if self.scale else said


def roles_of(part: Part) -> dict[str, Role]:
    """The columns that a regression in this family takes."""
    roles = dict(part.model.roles)
    if part.scale:
        rule = checks.positive if part.scale == "log" else checks.non_negative
        roles["values"] = Role(rule, takes_limits=roles["values"].takes_limits)
    return roles | ({"entry": ENTRY} if "failed" in roles else {}) | ({"variance": VARIANCE} if part.has_sd else {})


def require_roles(part: Part, columns: Mapping[str, Any]) -> None:
    roles = roles_of(part)
    for role in columns.keys() - roles.keys():
        advice = "For each row's variance give variance=, and for repeated rows counts=. " * (role == "weights")
        raise InputError(f"A {part.name} regression takes no {role}=. {advice}It takes: {listed(list(roles)[1:])}.")
