"""Losses, and the actions and estimates that make them least."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach(__name__, submodules=["losses"])
