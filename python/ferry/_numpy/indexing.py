"""Indexing by arrays of integers and by masks, to read and to write."""

import functools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from .. import _arrays, _deferred, kernels
from .._array import Array, is_basic_index
from .._kernel import Kernel
from .._types import MAX_RANK
from . import formulas
from .elementwise import as_values, assign, astype, broadcast_for, compiled, deliver, evaluate
from .operands import Lacking, allocated, as_array, device_of
from .proxies import Part, before_assignment
from .reductions import count_nonzero, extreme
from .registry import implements
from .shapes import checked_axis, reshape, stack

_INDEX, _BOOL = np.dtype("i8"), np.dtype("?")

_LAST_USES = """
kernel find_last(in i64 at[n...], reduce(max) i64 last[places]) for (i < n...) {
    last[at[i...]] = max(last[at[i...]], i);
}

kernel compare(in i64 at[n...], in i64 last[places], out bool dst[n...]) for (i < n...) {
    dst[i...] = last[at[i...]] == i;
}

pipeline is_last(in i64 at[n...], out bool dst[n...], i64 places) {
    i64 last[places];
    find_last(at, last);
    compare(at, last, dst);
}"""


@implements(np.flatnonzero)
def flatnonzero(a: Any) -> Array:
    array = as_array(a)
    result = allocated((int(count_nonzero(array)),), _INDEX, array)
    if result.size:
        kernels.nonzero(array if array.ndim else array[None], result)
    return result


@implements(np.nonzero)
def nonzero(a: Any) -> tuple[Array, ...]:
    if not (shape := as_array(a).shape):
        raise ValueError("an array with no axes has no indices; give it one with a[None]")
    flat = flatnonzero(a)
    if len(shape) == 1:
        return (flat,)
    steps = [np.int64(math.prod(shape[at + 1 :])) for at in range(len(shape))]
    return tuple(
        evaluate("x0 / x1 % x2", [flat, step, np.int64(extent)], _INDEX)
        for step, extent in zip(steps, shape, strict=True)
    )


@implements(np.argwhere)
def argwhere(a: Array) -> Any:
    if not a.ndim:
        raise Lacking
    return stack(nonzero(a), 1)


class _Selection(NamedTuple):
    view: Array
    """The axes that `indices` index lie together in it, from `start`."""
    start: int
    indices: list[Array]
    """They have one shape, and none is negative or out of range."""
    may_repeat: bool

    @property
    def extents(self) -> tuple[int, ...]:
        return self.view.shape[self.start : self.start + len(self.indices)]

    @property
    def shape(self) -> tuple[int, ...]:
        after = self.view.shape[self.start + len(self.indices) :]
        return (*self.view.shape[: self.start], *self.indices[0].shape, *after)

    def kernel(self, kind: str) -> Kernel:
        count = len(self.indices)
        after = self.view.ndim - self.start - count
        return _indexing_kernel(kind, self.start, count, self.indices[0].ndim, after)

    @property
    def arguments(self) -> dict[str, Array]:
        return {f"at{number}": own for number, own in enumerate(self.indices)}


@functools.lru_cache(maxsize=256)
def _indexing_kernel(kind: str, before: int, count: int, rank: int, after: int) -> Kernel:
    """`kind` is "gather", "scatter", or "scatter_some", which takes a mask of the indices."""

    def brackets(names: Sequence[str]) -> str:
        return "".join(f"[{name}]" for name in names)

    extents = [f"n{at}" for at in range(before + rank + after)]
    point = [f"i{at}" for at in range(len(extents))]
    listed, here = (brackets(own[before : before + rank]) for own in (extents, point))
    sizes, places = ([f"{name}{at}" for at in range(count)] for name in ("m", "at"))
    whole = brackets([*extents[:before], *sizes, *extents[before + rank :]])
    there = brackets([*point[:before], *(own + here for own in places), *point[before + rank :]])
    parameters = [f"in {'ABCDEFGH'[at]} {own}{listed}" for at, own in enumerate(places)]
    if kind == "gather":
        parameters += [f"in T src{whole}", f"out T dst{brackets(extents)}"]
        body = f"dst{brackets(point)} = src{there};"
    else:
        parameters += [f"in T src{brackets(extents)}", f"out T dst{whole}"]
        body = f"dst{there} = src{brackets(point)};"
    if kind == "scatter_some":
        parameters.append(f"in bool counts{listed}")
        body = f"if (counts{here}) {body}"
    bounds = ", ".join(f"{index} < {extent}" for index, extent in zip(point, extents, strict=True))
    return compiled(f"kernel {kind}({', '.join(parameters)}) for ({bounds}) {{ {body} }}")


def _as_index(item: Any) -> Any:
    """A basic item, or else a NumPy or Ferry array of integers or bools."""
    if is_basic_index(item):
        return item
    index = item if isinstance(item, Array) else np.asarray(item)
    if isinstance(item, list | tuple) and not index.size:
        index = index.astype(_INDEX)
    if index.dtype.kind not in "biu":
        raise IndexError(
            f"an index is an integer, a slice, ..., None, or an array of integers or bools, "
            f"not {type(item).__name__} of {index.dtype}"
        )
    return index


def _is_mask(item: Any) -> bool:
    return not is_basic_index(item) and item.dtype.kind == "b"


def _axes_taken(item: Any) -> int:
    return 0 if item is None or item is Ellipsis else item.ndim if _is_mask(item) else 1


def _in_range(index: Any, axis: int, extent: int, beside: Array) -> Array:
    """The indices as an array of Ferry's, with negative ones counted from the end."""
    low = high = 0
    if not isinstance(index, Array):
        low, high = int(index.min()), int(index.max())
    elif index.dtype.kind == "i" or np.iinfo(index.dtype).max >= extent:
        high = int(extreme("maximum", index))
        low = int(extreme("minimum", index)) if index.dtype.kind == "i" else 0
    if low < -extent or high >= extent:
        raise IndexError(
            f"index {high if high >= extent else low} is outside axis {axis}, of extent {extent}"
        )
    own = index if isinstance(index, Array) else _arrays.array(index, device=device_of(beside))
    return own if low >= 0 else evaluate("x0 < 0 ? x0 + x1 : x0", [own, np.int64(extent)], _INDEX)


def _mask_indices(mask: Any, array: Array, axis: int) -> tuple[Array, ...]:
    extents = array.shape[axis : axis + mask.ndim]
    if mask.shape != extents:
        raise IndexError(f"a mask of shape {mask.shape} cannot index axes of extents {extents}")
    return nonzero(as_array(mask if mask.ndim else mask[None], [array]))


def _select(array: Array, items: list[Any]) -> _Selection:
    if (left := array.ndim - sum(map(_axes_taken, items))) < 0:
        raise IndexError(f"there are too many indices for an array of shape {array.shape}")
    basic: list[Any] = []
    found: list[tuple[Any, int | None]] = []  # indices, and their axis if they need checking
    indexed: list[int] = []  # axes of the view
    starts: dict[int, int] = {}  # by the item's number, for integers too
    axis = view_axis = 0
    for number, item in enumerate(items):
        made = left if item is Ellipsis else int(item is None or isinstance(item, slice))
        if not made and item is not Ellipsis:
            starts[number] = view_axis
        if is_basic_index(item):
            basic.append(item)
        else:
            own = _mask_indices(item, array, axis) if _is_mask(item) else [item]
            found += [(index, None if _is_mask(item) else axis) for index in own]
            basic += [slice(None)] * _axes_taken(item) or [None]
            made = len(own)
            indexed += range(view_axis, view_axis + made)
        axis += left if item is Ellipsis else _axes_taken(item)
        view_axis += made
    view = array._view_at(tuple(basic))
    # Where a slice parts the indices, NumPy puts their axes first.
    start = min(starts.values()) if max(starts) - min(starts) < len(starts) else 0
    others = [at for at in range(view.ndim) if at not in indexed]
    view = view.transpose([*others[:start], *indexed, *others[start:]])
    may_repeat = all(at is not None for _, at in found) or len(starts) > 1
    return _Selection(view, start, _broadcast(found, array), may_repeat)


def _broadcast(found: list[tuple[Any, int | None]], array: Array) -> list[Array]:
    try:
        shape = np.broadcast_shapes(*(index.shape for index, _ in found))
    except ValueError:
        shapes = " ".join(str(index.shape) for index, _ in found)
        raise IndexError(f"indices of shapes {shapes} cannot be broadcast together") from None
    if not math.prod(shape):
        return [allocated(shape, _INDEX, array)] * len(found)
    checked = [
        index if axis is None else _in_range(index, axis, array.shape[axis], array)
        for index, axis in found
    ]
    return [own if own.shape == shape else own.broadcast_to(shape) for own in checked]


def _items(key: Any) -> list[Any]:
    return [_as_index(item) for item in (key if isinstance(key, tuple) else (key,))]


def _whole_mask(array: Array, items: list[Any]) -> Array | None:
    is_whole = len(items) == 1 and _is_mask(items[0]) and items[0].shape == array.shape
    return as_array(items[0], [array]) if is_whole and array.ndim else None


def gather(array: Array, key: Any) -> Array:
    """As `array[key]`, for a key that is not basic."""
    items = _items(key)
    if (mask := _whole_mask(as_array(array), items)) is not None:
        result = allocated((int(count_nonzero(mask)),), array.dtype, array)
        if result.size:
            kernels.compress(array, mask, result)
        return result
    chosen = _select(array, items)
    if len(chosen.shape) > MAX_RANK:
        raise Lacking
    if not math.prod(chosen.shape):
        return allocated(chosen.shape, array.dtype, array)
    arguments = {"src": chosen.view, **chosen.arguments}
    return _deferred.call(chosen.kernel("gather"), arguments, "dst", chosen.shape, array.dtype)


def _last_uses(chosen: _Selection) -> Array | None:
    """Which indices no later one repeats, or None if that is known to be all of them."""
    flat = astype(chosen.indices[0], _INDEX)
    for index, extent in zip(chosen.indices[1:], chosen.extents[1:], strict=True):
        flat = evaluate("x0 * x1 + (i64)x2", [flat, np.int64(extent), index], _INDEX)
    places = math.prod(chosen.extents)
    if flat.size > 4096 and places <= 64 * flat.size:  # a table of all places is in proportion
        arguments = {"at": flat, "places": places}
        return _deferred.call(compiled(_LAST_USES), arguments, "dst", flat.shape, _BOOL)
    _, from_end = np.unique(np.asarray(flat).ravel()[::-1], return_index=True)
    if len(from_end) == flat.size:
        return None
    is_last = np.zeros(flat.size, _BOOL)
    is_last[-1 - from_end] = True
    return as_array(is_last.reshape(flat.shape), [flat])


def scatter(array: Array, key: Any, value: Any) -> None:
    """As `array[key] = value`, for a key that is not basic. The last of equal indices wins."""
    items, values = _items(key), as_values(value, array)
    if not values.shape and (mask := _whole_mask(array, items)) is not None:
        text = f"x0 ? {formulas.cast('x1', values.dtype, array.dtype)} : x2"
        assign(array, evaluate(text, [mask, values, array], array.dtype))
        return
    if isinstance(part := array._node, Part):
        scatter(changed := part.values(), key, values)
        assign(array, changed)
        return
    chosen = _select(array, items)
    if len(chosen.shape) > MAX_RANK:
        raise Lacking
    given = astype(as_array(values, [array]), array.dtype)
    arguments = {"src": broadcast_for(given, chosen.shape), "dst": chosen.view, **chosen.arguments}
    if not math.prod(chosen.shape):
        return
    before_assignment(array)
    if chosen.may_repeat and given.size > 1 and (counts := _last_uses(chosen)) is not None:
        chosen.kernel("scatter_some")(**arguments, counts=counts)
    else:
        chosen.kernel("scatter")(**arguments)


@implements(np.take)
def take(a: Any, indices: Any, axis: int | None = None, out: Any = None) -> Any:
    array, index = as_array(a, [out]), _as_index(indices)
    if is_basic_index(index) or _is_mask(index):
        raise Lacking
    if axis is None:
        array, axis = reshape(array, -1), 0
    before = (slice(None),) * checked_axis(axis, array.ndim)
    return deliver(gather(array, (*before, index)), out, exactly=True)
