"""Medians, quantiles and percentiles, by the standard kernel that selects them."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import _arrays, _deferred, _native
from .._array import Array
from .._kernel import Kernel
from .._types import BFLOAT16, MAX_RANK
from .elementwise import deliver
from .formulas import DType
from .operands import HALF, Lacking, device_of, on_host
from .reductions import Axes, along, kept_shape, taken
from .registry import implements

# In the order of their numbers in quantile.fy. NumPy has no name for the last, which is a median's.
_METHODS = ("linear", "lower", "higher", "nearest", "midpoint", "mean")


@functools.cache
def _kernel() -> Kernel:
    text, file, *_ = _native.standard_sources()["quantile"]
    return Kernel((text, file, "select_quantiles"))


def _select(
    array: Array, axes: Axes, fractions: NDArray[Any], method: str, skip_nan: bool, dtype: DType
) -> Array:
    """Its first axis is that of the fractions, and those of `array` follow."""
    if array.dtype.kind == "c" or array.ndim + max(fractions.ndim, 1) > MAX_RANK:
        raise Lacking
    arguments = {
        "src": array,
        "q": _arrays.array(fractions.astype(np.float64).ravel(), device=device_of(array)),
        "skip_nan": skip_nan,
        "method": _METHODS.index(method),
        **along(axes),
    }
    shape = (fractions.size, *kept_shape(array, axes))
    return _deferred.call(_kernel(), arguments, "dst", shape, dtype)


def _finished(result: Array, leading: tuple[int, ...], axes: Axes, keepdims: bool, out: Any) -> Any:
    kept = (slice(None) if keepdims or at not in axes else 0 for at in range(result.ndim - 1))
    result = result[slice(None) if leading else 0, *kept]
    if len(leading) > 1:
        result = result.reshape(*leading, *result.shape[1:])
    return deliver(result if result.ndim else on_host(result)[()], out, "unsafe", exactly=True)


def _tried(function: Callable[..., Any], array: Array, *args: Any, **kwargs: Any) -> DType:
    """The type that NumPy gives for such an array. It raises NumPy's errors too."""
    is_bfloat = array.dtype == BFLOAT16
    dtype: DType = function(np.ones(1, HALF if is_bfloat else array.dtype), *args, **kwargs).dtype
    return BFLOAT16 if is_bfloat and dtype == HALF else dtype


def _make_median(skip_nan: bool) -> Callable[..., Any]:
    def median(
        a: Any,
        axis: Any = None,
        out: Any = None,
        overwrite_input: bool = False,
        keepdims: bool = False,
    ) -> Any:
        array, axes = taken(a, axis, out)
        result = _select(array, axes, np.array(0.5), "mean", skip_nan, _tried(np.median, array))
        return _finished(result, (), axes, keepdims, out)

    return median


def _make_quantile(original: Any, whole: int, skip_nan: bool) -> Callable[..., Any]:
    def quantile(
        a: Any,
        q: Any,
        axis: Any = None,
        out: Any = None,
        overwrite_input: bool = False,
        method: str = "linear",
        keepdims: bool = False,
    ) -> Any:
        array, axes = taken(a, axis, out)
        q = on_host(q) if isinstance(q, Array) else q
        dtype = _tried(original, array, q, method=method)
        fractions = np.asarray(q if whole == 1 else np.true_divide(q, whole))
        if method not in _METHODS or not fractions.size:
            raise Lacking
        if method == "linear" and fractions.dtype.kind != "f":  # NumPy then only selects
            method = "lower"
        result = _select(array, axes, fractions, method, skip_nan, dtype)
        return _finished(result, fractions.shape, axes, keepdims, out)

    return quantile


implements(np.median)(_make_median(False))
implements(np.nanmedian)(_make_median(True))
implements(np.quantile)(_make_quantile(np.quantile, 1, False))
implements(np.nanquantile)(_make_quantile(np.nanquantile, 1, True))
implements(np.percentile)(_make_quantile(np.percentile, 100, False))
implements(np.nanpercentile)(_make_quantile(np.nanpercentile, 100, True))
