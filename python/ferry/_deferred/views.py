"""Allocating results, and repeating and comparing views of them."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from .. import _native
from .._access import Distinct, Grid
from .._array import Array
from .._axes import Step
from .._types import layout
from . import limits


class Region(NamedTuple):
    """Which elements of a node's result a deferred array shows, in bytes of it in C order."""

    offset: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    """It is 0 for an axis of one element."""

    @property
    def repeats(self) -> bool:
        return any(n > 1 and not step for n, step in zip(self.shape, self.strides, strict=True))

    @property
    def size(self) -> int:
        """How many different elements it shows."""
        count = 1
        for extent, stride in zip(self.shape, self.strides, strict=True):
            count *= extent if stride else 1
        return count


def region_of(array: Array) -> Region:
    shape = array.shape
    strides = (stride * (n > 1) for n, stride in zip(shape, array.strides, strict=True))
    return Region(array._offset, shape, tuple(strides))


def whole_region(shape: tuple[int, ...], itemsize: int) -> Region:
    strides = []
    for extent in reversed(shape):
        strides.append(itemsize * (extent > 1))
        itemsize *= extent
    return Region(0, shape, tuple(reversed(strides)))


def replayed(array: Array, steps: Iterable[Step]) -> Array:
    for step in steps:
        array = array._view(step)
    return array


def without_repeats(array: Array) -> Array:
    """One element of each axis along which it is broadcast."""
    if all(array.strides):
        return array
    return array[tuple(slice(None if stride else 1) for stride in array.strides)]


def allocate(context: _native.Context, shape: tuple[int, ...], dtype: np.dtype[Any]) -> Array:
    return _native.allocate(context, layout(shape, dtype), False, limits.most_bytes_in_ram())


def snapshot(array: Array, context: _native.Context) -> Array:
    """A copy that nothing else can reach."""
    values = without_repeats(array)
    made = allocate(context, values.shape, values.dtype)
    _native.copy((made, values), None)
    return made if values is array else made.broadcast_to(array.shape)


def stand_in(context: _native.Context, shape: tuple[int, ...], dtype: np.dtype[Any]) -> Array:
    """It has the type and the shape, but no memory and no values."""
    described = layout(shape, dtype)
    made = _native.wrap_store(
        context, described, None, Grid((), None, 1), b"", b"", None, True, False
    )
    made._origin = Distinct(None), ()
    return made
