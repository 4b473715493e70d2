"""The difference and the ratio of two fits, which act like fits themselves."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from operator import methodcaller
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from predecide.analyses.arguments import checked_fit
from predecide.analyses.comparison.arms import (
    long_run_name,
    long_run_or_refusal,
    one_arm,
    poolable,
    require_one_family,
)
from predecide.analyses.comparison.contrast_models import Paired, PooledMoments, PooledNormal, TwoArms, refuse_new_data
from predecide.core import checks
from predecide.core.arrays import Array, Mask, ignore_float_errors, unwrapped
from predecide.core.errors import InputError, listed
from predecide.core.groups import Groups
from predecide.core.ranges import ends
from predecide.data.sample import Sample
from predecide.data.summaries.summary import Summary
from predecide.distributions.distribution import Distribution
from predecide.distributions.law import Law
from predecide.inference.population import Population
from predecide.models.fit import Fit, mean_of_next
from predecide.models.model import Model
from predecide.models.priors.prior import Prior
from predecide.present import words
from predecide.present.charts import Chart, Mark
from predecide.present.report import Derived, Report

COMMON_TO_BOTH = ("the sd", "the variance")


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
        self.is_ratio = isinstance(model, TwoArms) and model.is_ratio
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
        if self.pooled and name in COMMON_TO_BOTH:
            return super()._ask(name.replace("the ", "the common "), question, ordered=ordered)
        return super()._ask(f"the {'ratio of' if self.is_ratio else 'difference in'} {name}", question, ordered=ordered)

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
        """The contrast that says most: of the long-run means or rates if it exists, else of the next values or sds."""
        name = long_run_name(self.arms[0]._populations.middle())
        if self.is_ratio and name and np.any(self.arms[0].posterior(name).laws.middle().support()[0] == -np.inf):
            name = "sd"
        return self.posterior(name) if name else self.predict()

    def report(self) -> Report:
        return self.headline().report()

    def chart(self) -> Chart:
        return self.headline().chart(Mark("no difference", x=float(self.is_ratio)))


@ignore_float_errors
def difference(a: Fit, b: Fit, *, pooled: bool = False, prior: Prior | None = None) -> Contrast:
    """The difference a − b between two fits of one family. It answers as a fit does, exactly.

    Fits with `by=` pair up group by group, and a fit without groups is set against each group of the other.

    Args:
        a: The first fit, such as the treated arm.
        b: The second, such as the control.
        pooled: Whether two Normal fits share one variance, unknown or known.
        prior: With `pooled`, a prior on the difference of the means and on the common sd.

    Examples:
        >>> new = pre.Binomial().from_summary(successes=18, trials=40)
        >>> old = pre.Binomial().from_summary(successes=11, trials=42)
        >>> round(pre.difference(new, old).posterior("rate").probability(above=0.1), 3)
        0.795
    """
    if not checks.one_of("pooled", pooled, (True, False)):
        if prior is not None:
            raise InputError("A prior on the difference needs pooled=True. Otherwise give each fit its own prior.")
        return _independent(a, b, is_ratio=False)
    if prior is not None:
        checks.instance("prior", prior, Prior, "a prior on the difference, such as pre.Prior(mean=0, n=2)")
    arms = _checked_arms(a, b)
    (model_a, seen_a), (model_b, seen_b) = map(poolable, arms)
    sd_a, sd_b = (None if model.sd is None else ends(model.sd) for model in (model_a, model_b))
    if sd_a != sd_b:
        raise InputError("pooled=True means one sd for both fits: give both the same known sd, or neither any.")
    return Contrast(PooledNormal(prior, sd=model_a.sd), PooledMoments.of(seen_a, seen_b), arms)


@ignore_float_errors
def ratio(a: Fit, b: Fit) -> Contrast:
    """The ratio a / b of two fits of one family. It answers as a fit does, for any quantity that must be positive.

    Examples:
        >>> first = pre.Normal().from_summary(n=10, mean=0, sd=3)
        >>> second = pre.Normal().from_summary(n=12, mean=5, sd=2)
        >>> round(pre.ratio(first, second).posterior("variance").probability(above=1), 3)
        0.897
    """
    contrast = _independent(a, b, is_ratio=True)
    if any(getattr(arm.model, "sd", None) is not None for arm in contrast.arms) and contrast.model_name == "Normal":
        raise InputError("With a known sd there is no ratio to learn: Normal means can be 0 or less. Use difference.")
    return contrast


def gain(
    fit: Fit, ahead: Any, behind: Any, *, pooled: bool = False, about: str | None = None, m: float | None = None
) -> Distribution:
    """By how much one arm of a fit by arm, or by test and arm, exceeds another: in the long run, or over the next m."""
    contrast = difference(one_arm(fit, ahead), one_arm(fit, behind), pooled=pooled)
    contrast.labels, contrast.choice = (words.label(ahead), words.label(behind)), fit.choice
    if m is None:
        found = contrast.posterior(about or long_run_or_refusal(fit.model_name, fit._populations.middle()))
    else:
        found = contrast.predict() if m == 1 else contrast.predict_mean(m)
    if not found.subject.name.startswith("the difference"):
        raise InputError(f"Pooled arms have the same {about}, so it cannot tell them apart.")
    name = f"{found.subject.name} ({' less '.join(contrast.labels)})"
    return Distribution(found.laws, replace(found.subject, name=name))


def _independent(a: Fit, b: Fit, *, is_ratio: bool) -> Contrast:
    arms = _checked_arms(a, b)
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
