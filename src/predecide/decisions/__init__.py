"""Losses, and the actions and estimates that make them least."""

from predecide.decisions import losses as losses
