"""Checks of the arguments that many functions share. They raise what SciPy raises."""

import operator
from collections.abc import Iterable
from typing import Any

import numpy as np

MODES = ("nearest", "wrap", "reflect", "mirror", "constant", "grid-wrap", "grid-constant")


def checked_mode(mode: Any, *, is_filter: bool = True) -> str:
    """One of MODES. A filter reads whole elements only, so it gets one of the first five."""
    if not isinstance(mode, str) or mode not in (*MODES, "grid-mirror"):
        raise RuntimeError("boundary mode not supported")
    if mode == "grid-mirror":
        return "reflect"
    return mode.removeprefix("grid-") if is_filter else mode


def checked_sequence(given: Any, count: int) -> list[Any]:
    """A value for each of so many axes, from as many or from one for all."""
    if isinstance(given, str) or not np.iterable(given):
        return [given] * count
    values = list(given)
    if len(values) != count:
        raise RuntimeError("sequence argument must have length equal to input rank")
    return values


def checked_axis(axis: Any, ndim: int) -> int:
    """Counted from the first."""
    number = operator.index(axis)
    if not -ndim <= number < ndim:
        raise np.exceptions.AxisError(number, ndim)
    return number % ndim


def checked_axes(axes: Any, ndim: int) -> tuple[int, ...]:
    """Counted from the first, in the order given. None means all."""
    if axes is None:
        return tuple(range(ndim))
    if np.isscalar(axes):
        axes = (axes,)
    if not isinstance(axes, Iterable):
        raise ValueError("axes must be an integer, iterable of integers, or None")
    numbers = [operator.index(axis) for axis in axes]
    for number in numbers:
        if not -ndim <= number < ndim:
            raise ValueError(f"specified axis: {number} is out of range")
    if len({number % ndim for number in numbers}) != len(numbers):
        raise ValueError("axes must be unique")
    return tuple(number % ndim for number in numbers)


def checked_origin(origin: Any, size: int, message: str = "invalid origin") -> int:
    """The shift of a window of that size, whose centre must stay inside it."""
    number = operator.index(origin)
    if not -(size // 2) <= number <= (size - 1) // 2:
        raise ValueError(message)
    return number


def on_all_axes(values: Iterable[Any], axes: Iterable[int], ndim: int, other: Any) -> list[Any]:
    """Each value at its axis, and `other` at the rest."""
    placed = dict(zip(axes, values, strict=True))
    return [placed.get(axis, other) for axis in range(ndim)]
