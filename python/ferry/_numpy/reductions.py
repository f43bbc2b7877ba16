"""NumPy's reductions and scans.

Until it is finished, a reduction along every axis is a NumPy scalar, and any other keeps its axes.
"""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from .. import _arrays, _deferred, kernels
from .._array import Array
from .._types import BFLOAT16
from .elementwise import apply, astype, deliver, evaluate
from .formulas import DType, is_short_float, kind_of
from .operands import (
    SINGLE,
    Empty,
    Lacking,
    as_array,
    device_of,
    element_type,
    on_host,
    scalar_type,
)
from .registry import call, implements
from .shapes import checked_axes, checked_axis, reshape

Axes = tuple[int, ...]

_BOOL, _INDEX, _DOUBLE = np.dtype("?"), np.dtype("i8"), np.dtype("f8")
_TAKE_ALL_AXES = ("sum", "minimum", "maximum", "argmin", "argmax")


def taken(a: Any, axis: Any, out: Any = None) -> tuple[Array, Axes]:
    """The array of a reduction, and the axes to reduce."""
    array = as_array(a, [out])
    if not array.size or not array.ndim:
        raise Empty
    if not (axes := checked_axes(axis, array.ndim)):
        raise Empty
    return array, axes


def along(axes: Axes) -> dict[str, bool]:
    """The arguments by which a standard kernel is told them."""
    return {f"along{axis}": True for axis in axes}


def kept_shape(array: Array, axes: Axes) -> tuple[int, ...]:
    return tuple(1 if axis in axes else extent for axis, extent in enumerate(array.shape))


def _reduce(name: str, array: Array, axes: Axes, dtype: DType, skip_nan: bool = False) -> Any:
    is_whole = len(axes) == array.ndim
    skips = skip_nan and kind_of(array.dtype) in "fc"
    if is_whole and not skips and name in _TAKE_ALL_AXES:
        result = _deferred.call(getattr(kernels, name), {"src": array}, "dst", (), dtype)
    else:
        kernel, shape = getattr(kernels, f"{name}_along"), kept_shape(array, axes)
        arguments = {"src": array, "skip_nan": skips, **along(axes)}
        result = _deferred.call(kernel, arguments, "dst", shape, dtype)
    return on_host(result).flat[0] if is_whole else result


def _as(result: Any, dtype: DType) -> Any:
    return astype(result, dtype) if isinstance(result, Array) else result.astype(scalar_type(dtype))


def _finished(result: Any, array: Array, axes: Axes, keepdims: bool, out: Any) -> Any:
    if keepdims and not isinstance(result, Array):
        result = _arrays.array(np.full((1,) * array.ndim, result), device=device_of(array))
    elif not keepdims and isinstance(result, Array):
        result = result[tuple(0 if axis in axes else slice(None) for axis in range(array.ndim))]
    return deliver(result, out, "unsafe", exactly=True)


def _sum_type(array: Array, dtype: DTypeLike | None, out: Any) -> DType:
    if dtype is not None:
        return element_type(dtype)
    if out is not None and element_type(out.dtype) != _sum_type(array, None, None):
        raise Lacking  # NumPy has rules of its own for the type that it then adds in
    return {"b": _INDEX, "i": _INDEX, "u": np.dtype("u8")}.get(array.dtype.kind, array.dtype)


def _terms(array: Array, dtype: DType, skip_nan: bool, neutral: int) -> Array:
    """What a kernel can add or multiply in `dtype`, with the conversion that NumPy would make."""
    if skip_nan and kind_of(array.dtype) in "fc":
        array = evaluate(f"isnan(x0) ? {neutral} : x0", [array], array.dtype)
    is_exact = BFLOAT16 not in (array.dtype, dtype) and np.can_cast(array.dtype, dtype)
    return array if is_exact else astype(array, dtype)


def _total(name: str, array: Array, axes: Axes, dtype: DType, skip_nan: bool) -> Any:
    """A sum or a product. That of short floats is left as an f32."""
    terms = _terms(array, dtype, skip_nan, int(name == "product"))
    if dtype == _BOOL:
        return _reduce("maximum" if name == "sum" else "minimum", terms, axes, dtype)
    if name == "product" and dtype.kind == "c":
        raise Lacking
    return _reduce(name, terms, axes, SINGLE if is_short_float(dtype) else dtype)


def _make_total(name: str, skip_nan: bool) -> Callable[..., Any]:
    def total(
        a: Any, axis: Any = None, dtype: Any = None, out: Any = None, keepdims: bool = False
    ) -> Any:
        array, axes = taken(a, axis, out)
        wanted = _sum_type(array, dtype, out)
        result = _as(_total(name, array, axes, wanted, skip_nan), wanted)
        return _finished(result, array, axes, keepdims, out)

    return total


def _ordered(array: Array) -> Array:
    if array.dtype.kind == "c":
        raise Lacking
    return array


def extreme(name: str, array: Array) -> Any:
    """The "minimum" or the "maximum" of all elements."""
    return _reduce(name, array, tuple(range(array.ndim)), array.dtype)


def _make_extreme(name: str, skip_nan: bool) -> Callable[..., Any]:
    def find(a: Any, axis: Any = None, out: Any = None, keepdims: bool = False) -> Any:
        array, axes = taken(a, axis, out)
        result = _reduce(name, _ordered(array), axes, array.dtype, skip_nan)
        return _finished(result, array, axes, keepdims, out)

    return find


def _make_position(name: str, skip_nan: bool) -> Callable[..., Any]:
    def find(a: Any, axis: Any = None, out: Any = None, *, keepdims: bool = False) -> Any:
        array, axes = taken(a, axis if axis is None else [axis], out)
        result = _reduce(name, _ordered(array), axes, _INDEX, skip_nan)
        if skip_nan and kind_of(array.dtype) == "f" and result.min() < 0:
            raise ValueError("All-NaN slice encountered")
        return _finished(result, array, axes, keepdims, out)

    return find


def _make_test(name: str) -> Callable[..., Any]:
    def test(a: Any, axis: Any = None, out: Any = None, keepdims: bool = False) -> Any:
        array, axes = taken(a, axis, out)
        result = _reduce(name, astype(array, _BOOL), axes, _BOOL)
        return _finished(result, array, axes, keepdims, out)

    return test


@implements(np.ptp)
def ptp(a: Any, axis: Any = None, out: Any = None, keepdims: bool = False) -> Any:
    array, axes = taken(a, axis, out)
    ends = (_reduce(name, _ordered(array), axes, array.dtype) for name in ("maximum", "minimum"))
    return _finished(np.subtract(*ends), array, axes, keepdims, out)


@implements(np.count_nonzero)
def count_nonzero(a: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
    array = as_array(a)
    if axis is None and not keepdims and not (array.ndim and array.size):
        return np.int64(array.size and bool(array))
    array, axes = taken(array, axis)
    return _finished(
        _reduce("sum", astype(array, _BOOL), axes, _INDEX), array, axes, keepdims, None
    )


def _mean_type(array: Array, dtype: DTypeLike | None, out: Any) -> DType:
    own = array.dtype if kind_of(array.dtype) in "fc" else _DOUBLE
    wanted = own if dtype is None else element_type(dtype)
    if kind_of(wanted) not in "fc" or (out is not None and element_type(out.dtype) != wanted):
        raise Lacking
    return wanted


def _count(array: Array, axes: Axes, skip_nan: bool) -> Any:
    if skip_nan and kind_of(array.dtype) in "fc":
        return _reduce("sum", evaluate("!isnan(x0)", [array], _BOOL), axes, _INDEX)
    return math.prod(array.shape[axis] for axis in axes)


def _divided(total: Any, count: Any) -> Any:
    """In the type of `total`."""
    with np.errstate(all="ignore"):
        return total / (
            count if type(count) in (int, float) else _as(count, np.finfo(total.dtype).dtype)
        )


def _make_mean(skip_nan: bool) -> Callable[..., Any]:
    def mean(
        a: Any, axis: Any = None, dtype: Any = None, out: Any = None, keepdims: bool = False
    ) -> Any:
        array, axes = taken(a, axis, out)
        wanted = _mean_type(array, dtype, out)
        total = _total("sum", array, axes, wanted, skip_nan)
        result = _as(_divided(total, _count(array, axes, skip_nan)), wanted)
        return _finished(result, array, axes, keepdims, out)

    return mean


def _variance(array: Array, axes: Axes, dtype: DType, ddof: Any, skip_nan: bool) -> Any:
    """By two passes, as in NumPy, so that a large mean costs no digits."""
    count = _count(array, axes, skip_nan)
    distances = apply(
        np.subtract, array, _divided(_total("sum", array, axes, dtype, skip_nan), count)
    )
    real_type = np.finfo(distances.dtype).dtype
    square = "x0 * x0" if distances.dtype.kind == "f" else "real(x0 * conj(x0))"
    skips = type(count) is not int
    if skips:
        squares = evaluate(f"isnan(x1) ? 0 : {square}", [distances, array], real_type)
    else:
        squares = evaluate(square, [distances], real_type)
    total, freedom = _reduce("sum", squares, axes, real_type), count - ddof
    if not skips:
        return _divided(total, max(freedom, 0))
    if isinstance(total, Array):
        return evaluate("x1 > 0 ? x0 : NAN", [_divided(total, freedom), freedom], real_type)
    return _divided(total, freedom) if freedom > 0 else real_type.type(np.nan)


def _make_spread(takes_root: bool, skip_nan: bool) -> Callable[..., Any]:
    def spread(
        a: Any,
        axis: Any = None,
        dtype: Any = None,
        out: Any = None,
        ddof: float = 0,
        keepdims: bool = False,
        *,
        correction: float | None = None,
    ) -> Any:
        array, axes = taken(a, axis, out)
        wanted = _mean_type(array, dtype, out)
        if (correction is not None and ddof) or (
            dtype is not None and "c" in wanted.kind + array.dtype.kind
        ):
            raise Lacking
        result = _variance(array, axes, wanted, float(correction or ddof), skip_nan)
        result = np.sqrt(result) if takes_root else result
        return _finished(
            result if wanted.kind == "c" else _as(result, wanted), array, axes, keepdims, out
        )

    return spread


def _scan(name: str, terms: Array, axis: Any, dtype: DType, out: Any) -> Any:
    arguments = {"src": terms, "axis": checked_axis(axis, terms.ndim)}
    result = _deferred.call(getattr(kernels, name), arguments, "dst", terms.shape, dtype)
    return deliver(result, out, "unsafe", exactly=True)


def _make_cumsum(skip_nan: bool) -> Callable[..., Any]:
    def cumsum(a: Any, axis: Any = None, dtype: Any = None, out: Any = None) -> Any:
        array, _ = taken(a, None, out)
        wanted = _sum_type(array, dtype, out)
        terms = _terms(array if axis is not None else reshape(array, -1), wanted, skip_nan, 0)
        return _scan("cummax" if wanted == _BOOL else "cumsum", terms, axis or 0, wanted, out)

    return cumsum


def call_ufunc_method(ufunc: np.ufunc, method: str, a: Any, axis: Any = 0, **options: Any) -> Any:
    """A ufunc's reduce() or accumulate()."""
    (out,) = options.pop("out", (None,))
    if method == "accumulate" and ufunc in _SCANS and not options and out is None:
        array, _ = taken(a, None)
        return _scan(_SCANS[ufunc], _ordered(array), axis, array.dtype, out)
    if (function := _METHODS.get((ufunc, method))) is None or (method != "reduce" and axis is None):
        raise Lacking
    given = {name: own for name, own in options.items() if name != "dtype" or own is not None}
    return call(function, [a], {"axis": axis, "out": out, **given})


_SCANS = {np.minimum: "cummin", np.maximum: "cummax"}
_METHODS: dict[tuple[np.ufunc, str], Any] = {
    (np.add, "reduce"): np.sum,
    (np.multiply, "reduce"): np.prod,
    (np.minimum, "reduce"): np.min,
    (np.maximum, "reduce"): np.max,
    (np.logical_and, "reduce"): np.all,
    (np.logical_or, "reduce"): np.any,
    (np.add, "accumulate"): np.cumsum,
}

for _plain, _skipping, _make in (
    ((np.sum,), np.nansum, functools.partial(_make_total, "sum")),
    ((np.prod,), np.nanprod, functools.partial(_make_total, "product")),
    ((np.min, np.amin), np.nanmin, functools.partial(_make_extreme, "minimum")),
    ((np.max, np.amax), np.nanmax, functools.partial(_make_extreme, "maximum")),
    ((np.argmin,), np.nanargmin, functools.partial(_make_position, "argmin")),
    ((np.argmax,), np.nanargmax, functools.partial(_make_position, "argmax")),
    ((np.mean,), np.nanmean, _make_mean),
    ((np.var,), np.nanvar, functools.partial(_make_spread, False)),
    ((np.std,), np.nanstd, functools.partial(_make_spread, True)),
    ((np.cumsum,), np.nancumsum, _make_cumsum),
):
    implements(*_plain)(_make(False))
    implements(_skipping)(_make(True))
implements(np.all)(_make_test("minimum"))
implements(np.any)(_make_test("maximum"))
