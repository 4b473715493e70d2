"""The built-in families, by the names that the command line uses. Each loads only when it is asked for."""

from importlib import import_module
from typing import Any

FAMILIES = {
    "normal": "Normal",
    "binomial": "Binomial",
    "poisson": "Poisson",
    "negative-binomial": "NegativeBinomial",
    "beta-binomial": "BetaBinomial",
    "exponential": "Exponential",
    "lognormal": "LogNormal",
    "weibull": "Weibull",
    "gamma": "Gamma",
    "student-t": "StudentT",
    "shifted-exponential": "ShiftedExponential",
    "distribution-free": "DistributionFree",
    "normal-mixture": "NormalMixture",
}
_MODULES = {name: option.replace("-", "_") for option, name in FAMILIES.items()}


def family_named(name: str) -> Any:
    """The class of a family, by its name in Python or on the command line."""
    name = FAMILIES.get(name, name)
    return getattr(import_module(f"predecide.models.families.{_MODULES[name]}"), name)
