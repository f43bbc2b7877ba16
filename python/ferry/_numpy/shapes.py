"""NumPy's functions that rearrange or join arrays, or only look at their shapes and types."""

import itertools
import math
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.exceptions import AxisError
from numpy.typing import DTypeLike

from .. import _arrays, _deferred
from .._array import Array
from .._errors import ArgumentError
from .._kernel import Kernel
from .._types import MAX_RANK, checked_shape
from .elementwise import assign, astype, check_cast, compiled, converted, deliver
from .operands import Lacking, allocated, as_array, common_type, element_type
from .registry import implements

# A kernel of WebGPU may have as few as 8 buffers.
_MOST_JOINED = 6

_ROLL = """
kernel roll(in T src[n...] wrap, out T dst[n...], i64 shift... = 0) for (i < n...) {
    dst[i...] = src[i - shift...];
}"""


def checked_axis(axis: Any, rank: int) -> int:
    if not -rank <= operator.index(axis) < rank:
        raise AxisError(axis, rank)
    return operator.index(axis) % rank


def checked_axes(axis: Any, rank: int) -> tuple[int, ...]:
    """None means all of them."""
    if axis is None:
        return tuple(range(rank))
    axes = tuple(checked_axis(own, rank) for own in (axis if np.iterable(axis) else [axis]))
    if len(set(axes)) < len(axes):
        raise ValueError("repeated axis")
    return axes


def stand_in(value: Any) -> Any:
    """For a ferry.Array, a NumPy array of its shape and type that takes no memory."""
    if not isinstance(value, Array):
        return value
    return np.broadcast_to(np.zeros((), value.dtype), value.shape)


def _without_values(function: Any) -> None:
    @implements(function)
    def look(*args: Any) -> Any:
        return function(*map(stand_in, args))


for _name in ("shape", "ndim", "size", "result_type", "can_cast", "iscomplexobj", "isrealobj"):
    _without_values(getattr(np, _name))


@implements(np.transpose)
def transpose(a: Array, axes: Any = None) -> Array:
    return a.transpose(None if axes is None else checked_axes(axes, a.ndim))


@implements(np.moveaxis)
def moveaxis(a: Array, source: Any, destination: Any) -> Array:
    moved, places = checked_axes(source, a.ndim), checked_axes(destination, a.ndim)
    if len(moved) != len(places):
        raise ValueError("`source` and `destination` must have the same number of elements")
    order = [axis for axis in range(a.ndim) if axis not in moved]
    for place, axis in sorted(zip(places, moved, strict=True)):
        order.insert(place, axis)
    return a.transpose(order)


@implements(np.swapaxes)
def swapaxes(a: Array, axis1: int, axis2: int) -> Array:
    order, first, second = (
        [*range(a.ndim)],
        checked_axis(axis1, a.ndim),
        checked_axis(axis2, a.ndim),
    )
    order[first], order[second] = second, first
    return a.transpose(order)


@implements(np.expand_dims)
def expand_dims(a: Array, axis: Any) -> Array:
    if (rank := a.ndim + np.size(axis)) > MAX_RANK:
        raise Lacking
    added = checked_axes(axis, rank)
    return a[tuple(None if at in added else slice(None) for at in range(rank))]


@implements(np.squeeze)
def squeeze(a: Array, axis: Any = None) -> Array:
    axes = checked_axes(axis, a.ndim)
    if axis is not None and any(a.shape[at] != 1 for at in axes):
        raise ValueError("cannot select an axis to squeeze out which has size not equal to one")
    kept = (0 if at in axes and n == 1 else slice(None) for at, n in enumerate(a.shape))
    return a._view_at(tuple(kept))


@implements(np.flip)
def flip(m: Array, axis: Any = None) -> Array:
    axes = checked_axes(axis, m.ndim)
    return m[tuple(slice(None, None, -1 if at in axes else 1) for at in range(m.ndim))]


@implements(np.broadcast_to)
def broadcast_to(array: Array, shape: Any) -> Array:
    return array.broadcast_to(shape)


def copied(array: Array) -> Array:
    try:
        return converted(array, element_type(array.dtype))
    except Lacking:
        return _arrays.array(array)


@implements(np.reshape)
def reshape(a: Array, /, shape: Any, order: str = "C", *, copy: bool | None = None) -> Array:
    if order != "C" or np.size(shape) > MAX_RANK:
        raise Lacking
    wanted = stand_in(a).reshape(checked_shape(shape, "shape")).shape
    if not copy:
        try:
            return a.reshape(wanted)
        except ArgumentError:
            if copy is not None:
                raise
    return copied(a).reshape(wanted)


@implements(np.ravel)
def ravel(a: Array, order: str = "C") -> Array:
    if order != "C":
        raise Lacking
    flat = reshape(a, -1)
    return flat if flat.size < 2 or flat.strides == (a.itemsize,) else copied(flat)


@implements(np.roll)
def roll(a: Array, shift: Any, axis: Any = None) -> Array:
    if axis is None:
        return reshape(roll(reshape(a, -1), shift, 0), a.shape)
    shifts = [0] * as_array(a).ndim
    for by, at in np.broadcast(shift, axis):
        shifts[checked_axis(at, a.ndim)] += int(by)
    arguments = {f"shift{at}": by % max(a.shape[at], 1) for at, by in enumerate(shifts)}
    return _deferred.call(compiled(_ROLL), {"src": a, **arguments}, "dst", a.shape, a.dtype)


def _joining_kernel(count: int, axis: int, rank: int) -> Kernel:
    def brackets(prefix: str, along: str) -> str:
        return "".join(f"[{along if at == axis else f'{prefix}{at}'}]" for at in range(rank))

    lengths = [f"w{number}" for number in range(count)]
    pieces = [f"in T src{at}{brackets('n', own)} zero" for at, own in enumerate(lengths)]
    value = ""
    for at, own in enumerate(lengths):
        index = " - ".join([f"i{axis}", *lengths[:at]])
        load = f"src{at}{brackets('i', index)}"
        value += f"{index} < {own} ? {load} : " if at < count - 1 else load
    return compiled(f"""
kernel concatenate({", ".join(pieces)}, out T dst{brackets("n", f"n{axis}")})
for ({", ".join(f"i{at} < n{at}" for at in range(rank))}) {{
    dst{brackets("i", f"i{axis}")} = {value};
}}""")


def _joined(pieces: Sequence[Array], axis: int, shape: tuple[int, ...]) -> Array:
    if len(pieces) <= _MOST_JOINED:
        kernel = _joining_kernel(len(pieces), axis, len(shape))
        arguments = {f"src{at}": own for at, own in enumerate(pieces)}
        return _deferred.call(kernel, arguments, "dst", shape, pieces[0].dtype)
    result = allocated(shape, pieces[0].dtype, pieces[0])
    for own, end in zip(
        pieces, itertools.accumulate(own.shape[axis] for own in pieces), strict=True
    ):
        assign(result[(slice(None),) * axis + (slice(end - own.shape[axis], end),)], own)
    return result


def _as_arrays(values: Any, out: Any = None) -> list[Array]:
    beside = [next((own for own in values if isinstance(own, Array)), out)]
    if not len(values):
        raise ValueError("need at least one array to join")
    return [as_array(own, beside) for own in values]


@implements(np.concatenate)
def concatenate(
    arrays: Any,
    /,
    axis: int | None = 0,
    out: Any = None,
    *,
    dtype: DTypeLike | None = None,
    casting: str = "same_kind",
) -> Any:
    pieces = _as_arrays(arrays, out)
    if axis is None:
        pieces, axis = [reshape(own, -1) for own in pieces], 0
    if out is not None and dtype is not None:
        raise TypeError("concatenate() only takes `out` or `dtype` as an argument, not both")
    if not pieces[0].ndim:
        raise ValueError("zero-dimensional arrays cannot be concatenated")
    axis = checked_axis(axis, pieces[0].ndim)
    others = {(own.ndim, own.shape[:axis], own.shape[axis + 1 :]) for own in pieces}
    if len(others) > 1:
        shapes = " and ".join(map(str, dict.fromkeys(own.shape for own in pieces)))
        raise ValueError(f"the shapes {shapes} must match, except along axis {axis}")
    _, before, after = others.pop()
    shape = (*before, sum(own.shape[axis] for own in pieces), *after)
    wanted = dtype if out is None else out.dtype
    common = common_type(pieces) if wanted is None else element_type(wanted)
    for own in pieces:
        check_cast(own.dtype, common, casting)
    filled = [astype(own, common) for own in pieces if own.size]
    if not math.prod(shape):
        return deliver(allocated(shape, common, pieces[0]), out, exactly=True)
    return deliver(_joined(filled, axis, shape), out, exactly=True)


@implements(np.stack)
def stack(
    arrays: Any,
    axis: int = 0,
    out: Any = None,
    *,
    dtype: DTypeLike | None = None,
    casting: str = "same_kind",
) -> Any:
    pieces = _as_arrays(arrays, out)
    if len({own.shape for own in pieces}) > 1:
        raise ValueError("all input arrays must have the same shape")
    axis = checked_axis(axis, pieces[0].ndim + 1)
    expanded = [expand_dims(own, axis) for own in pieces]
    return concatenate(expanded, axis, out, dtype=dtype, casting=casting)


def _at_least(values: Any, rank: int) -> list[Array]:
    return [own[(None,) * max(rank - own.ndim, 0)] for own in _as_arrays(values)]


@implements(np.vstack)
def vstack(tup: Any) -> Any:
    return concatenate(_at_least(tup, 2))


@implements(np.hstack)
def hstack(tup: Any) -> Any:
    pieces = _at_least(tup, 1)
    return concatenate(pieces, 0 if pieces[0].ndim == 1 else 1)
