"""Where operators, and calls of NumPy, are given to Ferry's kernels or left to NumPy."""

import operator
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from .. import _arrays
from .._array import Array, is_basic_key
from .._libraries import is_from, is_labelled
from .._types import BFLOAT16
from . import elementwise, fallback, indexing, reductions, registry
from .operands import Empty, Lacking, device_of, element_type, on_host
from .proxies import as_element, is_element

_TAKE_NO_VALUES = (np.empty_like, np.zeros_like, np.ones_like, np.full_like)


def _as_result(made: Any) -> Any:
    """NumPy gives a scalar where there are no axes, which a later `+=` leaves as it is."""
    return as_element(made) if type(made) is Array and not made.shape else made


def operate(ufunc: np.ufunc, *inputs: Any) -> Any:
    try:
        return _as_result(elementwise.apply(ufunc, *inputs))
    except Lacking:
        pass
    return NotImplemented if any(map(_has_priority, inputs)) else ufunc(*inputs)


def _has_priority(value: object) -> bool:
    """Whether NumPy's arrays would leave an operator to it."""
    if hasattr(value, "__array_ufunc__"):
        return value.__array_ufunc__ is None
    return getattr(value, "__array_priority__", 0) > 0


def update(ufunc: np.ufunc, array: Array, other: Any) -> Any:
    """As operate(), in place."""
    if is_element(array):
        return operate(ufunc, array, other)
    try:
        result = elementwise.apply(ufunc, array, other, into=array)
        return array if result is array else elementwise.deliver(result, array)
    except Lacking:
        pass
    return ufunc(array, other, out=(array,))


def compare(ufunc: np.ufunc, array: Array, other: Any) -> Any:
    """As operate(), for == and !=, which take objects of any kind."""
    try:
        return _as_result(elementwise.apply(ufunc, array, other))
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
            made = elementwise.call_ufunc(ufunc, inputs, **kwargs)
            return made if "out" in kwargs else _as_result(made)
        if method in ("reduce", "accumulate"):
            return reductions.call_ufunc_method(ufunc, method, *inputs, **kwargs)
    except Lacking:
        pass
    written = (0,) if method == "at" else ("out",)
    return fallback.run(getattr(ufunc, method), inputs, kwargs, written)


def astype(array: Array, dtype: DTypeLike, casting: Any, copy: bool) -> Any:
    try:
        target = element_type(dtype)
        if target != BFLOAT16 and not np.dtype(dtype).isnative:
            raise Lacking  # Ferry's results are in the host's byte order
        elementwise.check_cast(array.dtype, target, casting)
        made = elementwise.converted(array, target) if copy else elementwise.astype(array, target)
        return as_element(made) if is_element(array) else made
    except Lacking:
        pass
    return on_host(array).astype(dtype, casting=casting)


def call_function(
    array: Array, function: Callable[..., Any], args: Sequence[Any], kwargs: Mapping[str, Any]
) -> Any:
    try:
        return registry.call(function, args, kwargs)
    except Lacking as reason:
        keeps = isinstance(reason, Empty) and kwargs.get("out") is None
    if function in _TAKE_NO_VALUES and args and args[0] is array:
        return function(np.empty(array.shape, array.dtype), *args[1:], **kwargs)
    result = fallback.run_function(function, args, kwargs)
    is_new = type(result) is np.ndarray and not any(result is own for own in args)
    return _arrays.array(result, device=device_of(array)) if keeps and is_new else result


def get_items(array: Array, key: Any) -> Any:
    """For a key that is not basic."""
    try:
        return indexing.gather(array, key)
    except Lacking:
        pass
    return fallback.run(operator.getitem, (array, key), {})


def set_items(array: Array, key: Any, value: Any) -> None:
    try:
        if is_basic_key(key):
            return elementwise.assign(array._view_at(key), value)
        return indexing.scatter(array, key, value)
    except Lacking:
        pass
    arguments = (array._view_at(key), ..., value) if is_basic_key(key) else (array, key, value)
    fallback.run(operator.setitem, arguments, {}, written=(0,))
