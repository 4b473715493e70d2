"""What `decide`, `estimate` and `choose` share: checking that a loss suits a quantity, and naming a verdict."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from predecide.core import checks
from predecide.core.arrays import Array, Mask, floats, unwrapped
from predecide.core.errors import InputError
from predecide.core.ranged import Ranged, ranged
from predecide.core.ranges import Figure
from predecide.decisions.loss import Loss
from predecide.decisions.losses import TwoSided
from predecide.decisions.prices import differs_by_group, paired
from predecide.distributions.distribution import Distribution
from predecide.distributions.law import Law
from predecide.present import words
from predecide.present.report import Basis, Cells, Derived

IMPASSE, SKIPPED = "impasse", "skipped"
TIE = 1e-12  # expected losses that agree to this, relatively, are equal


def checked_loss(loss: object) -> Loss:
    """For a caller that takes the same costs throughout."""
    if differs_by_group(found := _any_loss(loss)):
        raise InputError(
            "Costs may differ by group only in decide, estimate and choose. Here, give one number for each."
        )
    return found


def loss_for(distribution: Distribution, loss: object) -> Loss:
    """The loss, with any costs by group in the order of the distribution's groups."""
    return paired(_any_loss(loss), distribution.subject.basis.grouping, distribution.shape)


def _any_loss(loss: object) -> Loss:
    return checks.instance("loss", loss, Loss, "a loss such as losses.Linear(over=1, under=5)")  # type: ignore[type-abstract]


def one_loss(asker: str, loss: object) -> Loss:
    """For a caller that takes no ranges."""
    return ranged(checked_loss(loss)).single(asker)


def require_suited(distribution: Distribution, loss: Loss) -> None:
    if loss.needs_positive and _can_be_nothing(distribution.laws.middle()):
        raise InputError(
            f"A relative or Multiplicative loss needs a positive quantity, but {distribution.subject.name} can be 0 or "
            "less. Use a loss on the plain error, such as Linear or Quadratic without relative=True."
        )


def stakes(distribution: Distribution, loss: Loss) -> Ranged[tuple[Law, Loss]]:
    """The law and the loss together, over the box of both."""
    require_suited(distribution, loss)
    box = distribution.laws.join(ranged(loss))
    return box if loss.grows_with_error else box.unordered()


def _can_be_nothing(law: Law) -> bool:
    return bool(np.any((floats(law.support()[0]) < 0) | (law.discrete & (law.cdf(0) > 0))))


def finite_basis(distribution: Distribution, finite: Mask, loss_name: str) -> Basis:
    """The basis of an answer that skips the groups whose expected loss is not finite. With none left, it raises."""
    basis = distribution.subject.basis
    lost = np.asarray(~finite & basis.usable)
    if not lost.any():
        return basis
    reason = f"the expected loss is infinite under {loss_name}"
    if not np.any(finite & basis.usable) or basis.grouping is None or lost.ndim != 1:
        if not distribution.laws.middle().has_moment(1e-6).any():  # as for an unknown Weibull shape or lognormal sd
            raise InputError(
                f"For {distribution.subject.name}, {reason}: under this model it has no finite mean. Estimate under "
                "Linear, decide under Constant, or fit Normal or a model whose shape is known, such as "
                "Weibull(shape=2)."
            )
        raise InputError(
            f"For {distribution.subject.name}, {reason}: the distribution's tail is too heavy for that loss. "
            "Use more data, a prior, or a loss that grows more slowly."
        )
    return Derived([basis], {reason: lost})


def named(names: Sequence[str], index: Array | Any, usable: Mask | bool) -> Any:
    """The action of each group, by its place in `names`. The place after the last is an impasse."""
    return unwrapped(np.array([*names, IMPASSE, SKIPPED])[np.where(usable, index, len(names) + 1)])


def checked_actions(names: Sequence[object]) -> list[str]:
    texts = [checks.instance("An action's name", name, str, "text") for name in names]
    if len(set(texts)) < max(2, len(texts)) or {"", IMPASSE, SKIPPED} & set(texts):
        raise InputError(
            f'Give two or more actions with different names, none of them empty, "{IMPASSE}" or "{SKIPPED}".'
        )
    return texts


def tally(actions: Any, names: Sequence[str]) -> str:
    """How many groups got each verdict."""
    counts = {name: int(np.sum(actions == name)) for name in [*names, IMPASSE, SKIPPED]}
    return ", ".join(f"{name}: {count:,}" for name, count in counts.items() if count)


def cost_cells(costs: Sequence[Figure]) -> Cells:
    """One column of costs, with as many digits as it takes to tell them apart."""
    return Cells(list(costs), context=[words.gap(costs)])


def cost_columns(costs: Mapping[str, Figure]) -> dict[str, Cells]:
    """A column for each action, with as many digits as it takes to tell apart the costs in a row."""
    gap = words.gap(costs.values())
    return {f'expected cost of "{name}"': Cells(cost, context=[gap]) for name, cost in costs.items()}


def price_columns(loss: Loss, headings: Sequence[str]) -> dict[str, Cells]:
    """The prices of erring high and low, if they differ by group."""
    prices = zip(headings, (loss.over, loss.under), strict=True) if isinstance(loss, TwoSided) else ()
    return {heading: Cells(cost, words.stated) for heading, cost in prices if isinstance(cost, np.ndarray)}


def way_out(safest: str, regret: Mapping[str, Any]) -> str:
    """The next step after an impasse."""
    gap = float(words.gap(regret.values()))
    others = "; ".join(
        f'"{name}", up to {words.number(floats(most), gap)}' for name, most in regret.items() if name != safest
    )
    return (
        f"If you must choose now: {safest}. It costs at most {words.number(floats(regret[safest]), gap)} more than "
        f"the best action; {others}."
    )
