"""The difference and the ratio of two fits, which act like fits themselves."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from operator import methodcaller
from typing import Any, overload

import numpy as np
from numpy.typing import ArrayLike

from predecide.analyses.arguments import checked_fit, plain, refuse_unused
from predecide.analyses.comparison.arms import long_run, long_run_name, one_arm, poolable, require_one_family
from predecide.analyses.comparison.by_ranks import with_long_run
from predecide.analyses.comparison.contrast_models import Paired, PooledMoments, TwoArms, refuse_new_data
from predecide.core import checks
from predecide.core.arrays import Array, Mask, ignore_float_errors, unwrapped
from predecide.core.errors import InputError, listed
from predecide.core.groups import Groups
from predecide.core.ranges import ends
from predecide.data.sample import Sample
from predecide.data.summaries.summary import Summary
from predecide.distributions.contrasts.rough import Capped
from predecide.distributions.distribution import Distribution
from predecide.distributions.draws import Draws
from predecide.distributions.law import Law
from predecide.inference.population import Population
from predecide.models.fit import Fit, mean_of_next
from predecide.models.model import Model
from predecide.models.normal_arms import PooledNormal
from predecide.models.priors.prior import Prior
from predecide.models.regression.pairs import BetweenRows, shared_parameters
from predecide.present import words
from predecide.present.charts import Chart, Mark
from predecide.present.report import Derived, Report

COMMON_TO_BOTH = ("sd", "variance")  # the parameters that pooled arms share


class Contrast(Fit):
    """Two fits set against each other. Each answer is the first arm's less the second's, or for a ratio over it.

    Attributes:
        arms: The two fits.
        pooled: Whether they share one variance. Then `model.prior` is the prior on the difference, if any.
        is_ratio: Whether this is their ratio.
    """

    def __init__(self, model: Model[Any], summary: Summary, arms: tuple[Fit, Fit]) -> None:
        self.arms, self.labels = arms, ("first", "second")
        self.pooled = isinstance(model, PooledNormal)
        self.is_ratio = isinstance(model, TwoArms | BetweenRows) and model.is_ratio
        groups = _shared_groups(*arms)
        super().__init__(model, Sample(summary, groups, arms[0].sample.missing + arms[1].sample.missing))

    def _problems(self) -> dict[str, Mask]:
        return {
            f"in the {place} fit, {reason}": np.broadcast_to(found, self.shape)
            for place, arm in zip(("first", "second"), self.arms, strict=True)
            for reason, found in arm.problems.items()
        }

    @property
    def model_name(self) -> str:
        return self.arms[0].model_name

    @property
    def n(self) -> Any:
        """The size of both arms together."""
        return unwrapped(np.add(self.arms[0].n, self.arms[1].n))

    @property
    def warnings(self) -> Mapping[str, str]:
        return Derived(self.arms).warnings

    def facts(self) -> Mapping[str, str]:
        data = (f"{label}: {arm.facts()['Data']}" for label, arm in zip(self.labels, self.arms, strict=True))
        chosen = {"Chosen": self.choice.reason} if self.choice else {}
        return {"Data": " | ".join(data), "Model": self.model.describe(), **chosen}

    def __getitem__(self, key: Any) -> Fit:
        first, second = (arm[key] if arm.grouping or not self.grouping else arm for arm in self.arms)
        if isinstance(self.model, PooledNormal):
            return difference(first, second, pooled=True, prior=self.model.prior)
        return _independent(first, second, is_ratio=self.is_ratio)

    def update(self, values: Any, *, data: Any = None, by: Any = None, **columns: Any) -> Fit:
        refuse_new_data()

    def _ask(self, name: str, question: Callable[[Population], Law], *, ordered: bool = True) -> Distribution:
        return super()._ask(f"the {'ratio of' if self.is_ratio else 'difference in'} {name}", question, ordered=ordered)

    def posterior(self, name: str) -> Distribution:
        """The contrast of a parameter; or for pooled arms, the sd or the variance that they share."""
        if self.pooled and name in COMMON_TO_BOTH:
            return super()._ask(f"the common {name}", methodcaller("parameter", name))
        return super().posterior(name)

    def _future(self, kind: str, m: ArrayLike) -> tuple[str, Array]:
        size = self._checked("m", m, self.arms[0].model.total_size)
        return f"the {kind} of {self.arms[0].model.describe_span('m' if size.ndim else f'{size:,.12g}')}", size

    def predict(self) -> Distribution:
        """The contrast of the next observation from each arm."""
        return self._ask(f"the next {self.arms[0].model.value_noun}", methodcaller("predictive"))

    def predict_total(self, m: ArrayLike) -> Distribution:
        """The contrast of the totals of the next `m` observations from each arm."""
        name, size = self._future("total", m)
        return self._ask(name, methodcaller("total", size))

    def predict_mean(self, m: ArrayLike) -> Distribution:
        """The contrast of the means of the next `m` observations from each arm."""
        name, size = self._future("mean", m)
        return self._ask(name, methodcaller("total", size) if self.is_ratio else partial(mean_of_next, size))

    def headline(self) -> Distribution:
        """The contrast that says most: of the long-run means or rates if it exists, else of the next values."""
        name = long_run_name(self.arms[0]._populations.middle())
        return self.posterior(name) if name else self.predict()

    def report(self) -> Report:
        return self.headline().report()

    def chart(self) -> Chart:
        return self.headline().chart(Mark("no difference", x=float(self.is_ratio)))


@overload
def difference(a: Fit, b: Fit, *, pooled: bool = False, prior: Prior | None = None) -> Contrast: ...
@overload
def difference(a: Draws, b: Draws) -> Distribution: ...
@ignore_float_errors
def difference(a: Any, b: Any, *, pooled: bool = False, prior: Prior | None = None) -> Contrast | Distribution:
    """The difference a − b between two fits of one family. It answers as a fit does, exactly.

    Fits with `by=` pair up group by group, and a fit without groups is set against each group of the other.
    Two `Draws` pair up draw by draw. See Geisser, section 5.1, and for `prior` Longford, sections 4.2 and 4.3.

    Args:
        a: The first fit, such as the treated arm.
        b: The second, such as the control.
        pooled: Whether two Normal fits share one variance, unknown or known.
        prior: With `pooled`, a prior on the difference of the means and on the common sd.

    Returns:
        A fit whose every answer is the difference of the two fits' own. For `Draws`, a distribution.

    Raises:
        InputError: If the families or the groups differ.

    Examples:
        >>> new = pre.Binomial().from_summary(successes=18, trials=40)
        >>> old = pre.Binomial().from_summary(successes=11, trials=42)
        >>> round(pre.difference(new, old).posterior("rate").probability(above=0.1), 3)
        0.795
    """
    if isinstance(a, Draws) and isinstance(b, Draws):
        refuse_unused({"pooled": pooled or None, "prior": prior}, "on Draws")
        return a - b
    if not checks.one_of("pooled", pooled, (True, False)):
        if prior is not None:
            raise InputError("A prior on the difference needs pooled=True. Otherwise give each fit its own prior.")
        return _independent(a, b, is_ratio=False)
    if prior is not None:
        checks.instance("prior", prior, Prior, "a prior on the difference, such as pre.Prior(mean=0, n=2)")
    arms = _checked_arms(plain(a), plain(b))
    (sd_a, seen_a), (sd_b, seen_b) = map(poolable, arms)
    if (sd_a and ends(sd_a)) != (sd_b and ends(sd_b)):
        raise InputError("pooled=True means one sd for both fits: give both the same known sd, or neither any.")
    return Contrast(PooledNormal(prior, sd=sd_a), PooledMoments.of(seen_a, seen_b), arms)


@overload
def ratio(a: Fit, b: Fit) -> Contrast: ...
@overload
def ratio(a: Draws, b: Draws) -> Distribution: ...
@ignore_float_errors
def ratio(a: Any, b: Any) -> Contrast | Distribution:
    """The ratio a / b of two fits of one family, or draw by draw of two `Draws`.

    The arms are independent (Geisser, section 5.1; for variances, Longford, section 3.4).

    Returns:
        A fit that answers for any parameter, and for future values that must be positive. A ratio of Normal means
        has quantiles and probabilities, but no mean. For `Draws`, a distribution.

    Raises:
        InputError: If the families or the groups differ.

    Examples:
        >>> first = pre.Normal().from_summary(n=10, mean=0, sd=3)
        >>> second = pre.Normal().from_summary(n=12, mean=5, sd=2)
        >>> round(pre.ratio(first, second).posterior("variance").probability(above=1), 3)
        0.897
    """
    return a / b if isinstance(a, Draws) and isinstance(b, Draws) else _independent(a, b, is_ratio=True)


def gain(
    fit: Fit, ahead: Any, behind: Any, *, pooled: bool = False, about: str | None = None, m: float | None = None
) -> Distribution:
    """By how much one arm of a fit by arm, or by test and arm, exceeds another: in the long run, or over the next m."""
    fit = with_long_run(fit) if m is None and not about else fit
    contrast = difference(one_arm(fit, ahead), one_arm(fit, behind), pooled=pooled)
    contrast.labels, contrast.choice = (words.label(ahead), words.label(behind)), fit.choice
    if pooled and about in COMMON_TO_BOTH:
        raise InputError(f"Pooled arms have the same {about}, so it cannot tell them apart.")
    if m is not None:
        found = contrast.predict() if m == 1 else contrast.predict_mean(m)
    elif about or pooled:
        found = contrast.posterior(about or "mean")
    else:
        name, question = long_run(fit._populations.middle())
        found = contrast._ask(f"the {name}", partial(_contrast_of, question))
    name = f"{found.subject.name} ({' less '.join(contrast.labels)})"
    return Distribution(found.laws, replace(found.subject, name=name))


def _contrast_of(question: Callable[[Population], Law], arms: Any) -> Law:
    law: Law = arms.contrast(lambda arm: Capped.if_endless(question(arm)))
    return law


def _independent(a: Fit, b: Fit, *, is_ratio: bool) -> Contrast:
    a, b = arms = _checked_arms(getattr(a, "_as_arm", a), getattr(b, "_as_arm", b))
    if shared := shared_parameters(*arms, is_ratio=is_ratio):
        return Contrast(*shared, arms)
    return Contrast(TwoArms(a.model, b.model, is_ratio), Paired(a._summary, b._summary), arms)


def _checked_arms(a: object, b: object) -> tuple[Fit, Fit]:
    arms = checked_fit(a, "a"), checked_fit(b, "b")
    if any(isinstance(arm, Contrast) for arm in arms):
        raise InputError("a and b must be fits to data, not differences or ratios themselves.")
    require_one_family(arms)
    _shared_groups(*arms)
    return arms


def _shared_groups(a: Fit, b: Fit) -> Groups | None:
    if a.grouping and b.grouping and a.grouping.keys != b.grouping.keys:
        lone = sorted(map(repr, set(a.grouping.keys) ^ set(b.grouping.keys)))
        raise InputError(f"The two fits must have the same groups to pair up, but only one has: {listed(lone)}.")
    return a.grouping or b.grouping
