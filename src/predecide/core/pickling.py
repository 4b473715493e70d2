"""Fits, distributions and results as pickles, for process pools. They need not open in another version."""

import io
import pickle
from typing import Any, Self


class Picklable:
    def __reduce__(self) -> tuple[Any, ...]:
        return pickle.loads, (_pickled(self),)

    def __copy__(self) -> Self:
        copied = object.__new__(type(self))
        vars(copied).update(vars(self))
        return copied


def _pickled(thing: Picklable) -> bytes:
    """The standard pickler refuses the local functions that laws and users' losses hold."""
    import cloudpickle

    class Pickler(cloudpickle.Pickler):  # type: ignore[misc]
        def reducer_override(self, part: Any) -> Any:
            if isinstance(part, Picklable):
                return object.__new__, (type(part),), vars(part)
            return super().reducer_override(part)

    Pickler(stream := io.BytesIO()).dump(thing)
    return stream.getvalue()
