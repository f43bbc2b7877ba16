"""NumPy's elementwise functions that are not ufuncs."""

import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from .._array import Array
from . import formulas
from .elementwise import apply, as_element, assign, astype, check_cast, converted, deliver, evaluate
from .formulas import DType, kind_of
from .indexing import nonzero
from .operands import (
    WEAK,
    Lacking,
    Operand,
    as_array,
    as_operands,
    common_type,
    scalar_type,
)
from .proxies import Part
from .registry import implements

_BOOL = np.dtype("?")


def _combined(
    template: str, operands: Sequence[Operand], types: Sequence[DType], dtype: DType
) -> Array:
    """The template has a field for each operand, which first takes its one of `types`."""
    typed = [
        as_element(own, wanted) if type(own) in WEAK else own
        for own, wanted in zip(operands, types, strict=True)
    ]
    texts = [formulas.argument(at, own.dtype, types[at]) for at, own in enumerate(typed)]  # type: ignore[union-attr]
    return evaluate(template.format(*texts), typed, dtype)


@implements(np.where)
def where(condition: Any, /, *choices: Any) -> Any:
    if not choices:
        return nonzero(condition)
    if len(choices) != 2:
        raise ValueError("either both or neither of x and y should be given")
    condition, *given = as_operands([condition, *choices])
    dtype = common_type(given)
    # Unlike a ufunc, np.where() wraps an integer that is beyond the type.
    typed: list[Any] = [
        np.array(own).astype(scalar_type(dtype))[()] if type(own) is int else own for own in given
    ]
    return _combined("{0} ? {1} : {2}", [condition, *typed], [_BOOL, dtype, dtype], dtype)


@implements(np.clip)
def clip(
    a: Any,
    a_min: Any = None,
    a_max: Any = None,
    out: Any = None,
    *,
    min: Any = None,
    max: Any = None,
) -> Any:
    low, high = a_min if min is None else min, a_max if max is None else max
    array = as_array(a, [low, high, out])
    if array.dtype.kind in "iu":
        limits = np.iinfo(array.dtype)
        low = None if type(low) is int and low <= limits.min else low
        high = None if type(high) is int and high >= limits.max else high
    template, bounds = "{0}", []
    for function, bound in (("max", low), ("min", high)):
        if bound is not None:
            bounds.append(bound)
            template = f"{function}({template}, {{{len(bounds)}}})"
    operands = as_operands([array, *bounds])
    if (dtype := common_type(operands)).kind == "c":
        raise Lacking
    return deliver(_combined(template, operands, [dtype] * len(operands), dtype), out)


@implements(np.real)
def real(val: Any) -> Array:
    array = as_array(val)
    return Part(array, "real").array() if array.dtype.kind == "c" else array


@implements(np.imag)
def imag(val: Any) -> Array:
    if (array := as_array(val)).dtype.kind == "c":
        return Part(array, "imag").array()
    return evaluate("0", [array], array.dtype).broadcast_to(array.shape)  # which is read-only


@implements(np.angle)
def angle(z: Any, deg: bool = False) -> Any:
    array = as_array(z)
    radians = apply(np.arctan2, imag(array) if array.dtype.kind == "c" else 0, real(array))
    return radians * (180 / np.pi) if deg else radians


@implements(np.round, np.around)
def round(a: Any, decimals: int = 0, out: Any = None) -> Any:
    array, decimals = as_array(a, [out]), operator.index(decimals)
    if array.dtype.kind in "iu" and decimals >= 0:
        return deliver(converted(array, array.dtype), out)
    if decimals == 0:
        return deliver(apply(np.rint, array), out)
    if kind_of(array.dtype) not in "iuf" or abs(decimals) > 22:  # the last exact power of ten
        raise Lacking
    scale = float(10 ** abs(decimals))
    if decimals > 0:
        return deliver(apply(np.rint, array * scale) / scale, out)
    return deliver(astype(apply(np.rint, array / scale) * scale, array.dtype), out)


@implements(np.nan_to_num)
def nan_to_num(
    x: Any, copy: bool = True, nan: Any = 0.0, posinf: Any = None, neginf: Any = None
) -> Array:
    array = as_array(x)
    if array.dtype.kind != "f":
        raise Lacking
    limits = np.finfo(array.dtype)
    high, low = limits.max if posinf is None else posinf, limits.min if neginf is None else neginf
    template = "isnan({0}) ? {1} : isinf({0}) ? ({0} > 0 ? {2} : {3}) : {0}"
    operands = as_operands([array, nan, high, low])
    result = _combined(template, operands, [array.dtype] * 4, array.dtype)
    return result if copy else deliver(result, array)


@implements(np.diff)
def diff(a: Any, n: int = 1, axis: int = -1) -> Array:
    array = as_array(a)
    if n < 0 or not -array.ndim <= axis < array.ndim:
        raise Lacking
    before = (slice(None),) * (axis % array.ndim)
    ufunc = np.not_equal if array.dtype.kind == "b" else np.subtract
    for _ in range(n):
        array = apply(ufunc, array[*before, 1:], array[*before, :-1])
    return array


@implements(np.copyto)
def copyto(dst: Any, src: Any, casting: str = "same_kind") -> None:
    if not isinstance(dst, Array | np.ndarray):
        raise Lacking
    target, values = as_operands([as_array(dst, [src]), src])
    source = common_type([target, values] if type(values) in WEAK else [values])
    check_cast(source, common_type([target]), casting)
    assign(as_array(target), values)
