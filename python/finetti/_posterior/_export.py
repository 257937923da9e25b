"""Draws in other libraries' containers."""

from importlib import import_module
from typing import Any

import numpy as np

from finetti._posterior._parts import Layout, Part, text


def optional(module: str, extra: str) -> Any:
    """Imports a library that only some users install."""
    try:
        return import_module(module)
    except ImportError as error:
        raise ImportError(f"this needs {module}; install finetti's [{extra}] extra") from error


def pandas() -> Any:
    return optional("pandas", "pandas")


def index(layout: Layout) -> Any:
    """A label for each number."""
    pd = pandas()
    axes = [pd.Index(axis.labels, name=axis.name, tupleize_cols=False) for axis in layout.axes]
    if len(axes) > 1:
        return pd.MultiIndex.from_product(axes)
    return axes[0] if axes else pd.Index([layout.name])


def to_pandas(part: Part) -> Any:
    frame = pandas().DataFrame(part.flat, columns=index(part.layout), copy=True)
    return frame.rename_axis(index="draw")


def to_arviz(part: Part, chains: int) -> Any:
    arviz, xarray = optional("arviz", "arviz"), optional("xarray", "arviz")
    chains = min(chains, len(part.draws))
    length, variables = len(part.draws) // chains, {}
    for key, layout, place in part.layout.pieces():
        # Variables share a dimension's labels, so each target names its own.
        axes = {f"{text(key)}_{axis.name}": axis for axis in layout.axes}
        labels = {
            name: pandas().Index(axis.labels, tupleize_cols=False) for name, axis in axes.items()
        }
        coords = {"chain": np.arange(chains), "draw": np.arange(length), **labels}
        draws = part.flat[: length * chains, place].reshape(length, chains, *layout.shape)
        variables[text(key)] = xarray.DataArray(draws.swapaxes(0, 1).copy(), coords, list(coords))
    posterior = xarray.Dataset(variables, attrs={"inference_library": "finetti"})
    if arviz.__version__.startswith("0."):
        return arviz.InferenceData(posterior=posterior)
    return xarray.DataTree.from_dict({"posterior": posterior})
