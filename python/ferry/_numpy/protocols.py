"""Where operators, and calls of NumPy, are given to Ferry's kernels or left to NumPy."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from .._array import Array
from .._libraries import is_from, is_labelled
from . import elementwise, fallback
from .operands import Lacking, element_type, on_host


def operate(ufunc: np.ufunc, *inputs: Any) -> Any:
    try:
        return elementwise.apply(ufunc, *inputs)
    except Lacking:
        pass
    if any(getattr(own, "__array_ufunc__", True) is None for own in inputs):
        return NotImplemented
    return ufunc(*inputs)


def compare(ufunc: np.ufunc, array: Array, other: Any) -> Any:
    """As operate(), for == and !=, which take objects of any kind."""
    try:
        return elementwise.apply(ufunc, array, other)
    except Lacking:
        pass
    if _wraps_arrays(other):
        return NotImplemented
    other = on_host(other) if isinstance(other, Array) else other
    return on_host(array) == other if ufunc is np.equal else on_host(array) != other


def _wraps_arrays(value: object) -> bool:
    return is_labelled(value) or is_from("xarray", "Dataset", value)


def call_ufunc(
    ufunc: np.ufunc, method: str, inputs: Sequence[Any], kwargs: Mapping[str, Any]
) -> Any:
    if any(map(_wraps_arrays, inputs)):
        return NotImplemented
    try:
        if method == "__call__":
            return elementwise.call_ufunc(ufunc, inputs, **kwargs)
    except Lacking:
        pass
    written = (0,) if method == "at" else ("out",)
    return fallback.run(getattr(ufunc, method), inputs, kwargs, written)


def astype(array: Array, dtype: DTypeLike, casting: Any, copy: bool) -> Any:
    try:
        target = element_type(dtype)
        elementwise.check_cast(array.dtype, target, casting)
        return elementwise.converted(array, target) if copy else elementwise.astype(array, target)
    except Lacking:
        pass
    return on_host(array).astype(dtype, casting=casting)
