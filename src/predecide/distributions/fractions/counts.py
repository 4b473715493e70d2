"""From the law of a long-run fraction to the law of a future count, and to the chance of meeting a requirement."""

from predecide.distributions.fractions.shares import meets, successes

__all__ = ["meets", "successes"]
