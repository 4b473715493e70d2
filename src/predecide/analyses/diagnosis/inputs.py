"""What the analyses of diagnosis share at the door: uncertain rates, prices, and saying them back."""

import reprlib
from typing import NamedTuple

from predecide.analyses.arguments import fit_in_words, refuse_groups
from predecide.core import checks
from predecide.core.arrays import floats
from predecide.core.errors import InputError
from predecide.core.ranged import Axis, Ranged, fixed
from predecide.core.ranges import Range
from predecide.data.rows import is_single
from predecide.decisions.losses import Constant
from predecide.decisions.stakes import checked_loss
from predecide.distributions.families.atoms import Known
from predecide.distributions.law import Law
from predecide.models.fit import Fit
from predecide.models.priors.prior import Prior
from predecide.models.registry import family_named
from predecide.present import words
from predecide.present.report import Basis

FLAT = Constant()  # the default loss


class StatedRate(NamedTuple):
    """A chance as the user gave it. Its laws are `Known` or `Beta`."""

    laws: Ranged[Law]
    source: str
    basis: Basis = Basis()


def rate_from(name: str, value: object, rule: checks.Rule = checks.share) -> StatedRate:
    """Read a number, a range, a Binomial fit or a prior."""
    if isinstance(value, Prior):
        try:
            fit = family_named("binomial")(value).from_summary(successes=0, trials=0)
        except InputError as error:
            raise InputError(f"{name} needs a proper prior, with both successes and failures. {error}") from None
        return StatedRate(fit.posterior("rate").laws, fit.model.describe_prior())
    if isinstance(value, Fit):
        if value.model.conjugate != "binomial":
            raise InputError(f"{name} must be a Binomial fit under one prior, not {fit_in_words(value)}.")
        facts = {**value.facts(), "Model": value.model.describe_prior()}
        return StatedRate(value.posterior("rate").laws, "; ".join(facts.values()), value)
    if not isinstance(value, Range) and not is_single(value):
        raise InputError(
            f"{name} must be a number, a range, a Binomial fit or a Prior, but it is {reprlib.repr(value)}."
        )
    stated = rule.plausible(name, value)
    if isinstance(stated, Range):
        axis = Axis(float(stated.low), float(stated.high), monotone=True)
        return StatedRate(Ranged((axis,), lambda point: Known(point[0])), f"anywhere from {words.stated(stated)}")
    return StatedRate(fixed(Known(floats(stated))), f"{words.stated(stated)}, taken as known")


def one_prevalence(value: object) -> StatedRate:
    rate = rate_from("prevalence", value, checks.probability)
    refuse_groups("prevalence", rate.laws.middle().shape)
    return rate


def prevalence_prior(value: object) -> object:
    """What is believed before an unverified sample."""
    return Prior.beta(0.5, 0.5) if value is None else value


def constant_loss(asker: str, loss: object) -> Constant:
    if not isinstance(checked := checked_loss(loss), Constant):
        raise InputError(f"{asker} takes only a Constant loss, such as losses.Constant(over=1, under=5).")
    return checked


def checked_sample(positives: object, screened: object) -> tuple[int, int]:
    found, size = checks.count.one("positives", positives), checks.count.one("screened", screened)
    if found > size:
        raise InputError(f"positives must be at most screened, but they are {found:g} and {size:g}.")
    return int(found), int(size)


def checked_draws(draws: object) -> int:
    return int(_DRAWS.one("draws", draws))


_DRAWS = checks.Rule("a whole number from 100 to 10,000,000", lambda x: (x >= 100) & (x <= 1e7) & (x % 1 == 0))
