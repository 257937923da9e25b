"""Pickles users' objects: lambdas, the classes of a notebook, and SciPy's distributions."""

import io
from functools import partial
from typing import Any, cast

import cloudpickle


def dumps(value: object) -> bytes:
    stream = io.BytesIO()
    _Pickler(stream).dump(value)
    return stream.getvalue()


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def reducer_override(self, obj: Any) -> Any:
        # SciPy 1.17 unpickles any `Normal` as the standard one, also inside a mixture.
        kind = type(obj)
        if kind.__name__ == "Normal" and kind.__module__.startswith("scipy.stats"):
            return partial(cast(Any, kind), mu=obj.mu, sigma=obj.sigma), ()
        return super().reducer_override(obj)
