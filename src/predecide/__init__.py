"""From data to a decision: exact predictions, and the action that costs least over every plausible prior and cost."""

from importlib.util import find_spec

import lazy_loader

__version__ = "0.2.0"

# The public names are listed in __init__.pyi. Each loads on first use, so that a command pays only for what it needs.
__getattr__, _, __all__ = lazy_loader.attach_stub(__name__, __file__)
if find_spec("sklearn") is None:  # so that help() and import * work without the extra
    __all__.remove("PredictiveClassifier")


def __dir__() -> list[str]:
    return [*__all__]
