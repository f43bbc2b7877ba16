"""The kernels that the engine writes: one for an operator, and one that takes a view."""

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from .._errors import UnsupportedError
from .._kernel import Kernel
from .._types import BFLOAT16, DTYPES
from .views import Region

# How an operand is passed: as a number, as an array of rank 0, or with the result's shape.
SCALAR, ELEMENT, FULL = "scalar", "element", "full"

_TYPE_NAMES = {
    dtype: "bool" if dtype.kind == "b" else f"{dtype.kind}{8 * dtype.itemsize}"
    for dtype in DTYPES.values()
} | {BFLOAT16: "bf16"}


def _type_name(dtype: np.dtype[Any]) -> str:
    if dtype not in _TYPE_NAMES:
        raise UnsupportedError(f"kernels cannot compute with {dtype}")
    return _TYPE_NAMES[dtype]


def _axes(name: str, rank: int) -> str:
    return "".join(f"[{name}{axis}]" for axis in range(rank))


def _kernel(head: str, rank: int, body: Sequence[str], helpers: str = "") -> Kernel:
    """Its index variables are i0, i1 and so on, and run up to n0, n1 and so on."""
    loop = f"for ({', '.join(f'i{axis} < n{axis}' for axis in range(rank))}) " if rank else ""
    text = "\n".join([helpers, f"kernel {head} {loop}{{", *(f"    {line};" for line in body), "}"])
    return Kernel((text, None, head.partition("(")[0]))


class Formula(NamedTuple):
    """All of an elementwise operation that is compiled in, but for its rank."""

    expression: str
    helpers: str
    dtype: np.dtype[Any]
    operands: tuple[tuple[np.dtype[Any], str], ...]
    """The type of each, and how it is passed. They are the parameters a0, a1 and so on."""


def identity(dtype: np.dtype[Any]) -> Formula:
    return Formula("x0", "", dtype, ((dtype, FULL),))


@functools.lru_cache(maxsize=1024)
def elementwise_kernel(formula: Formula, rank: int) -> Kernel:
    parameters, body, result = [], [], _type_name(formula.dtype)
    for number, (dtype, form) in enumerate(formula.operands):
        name, own_rank = _type_name(dtype), rank if form == FULL else 0
        parameters.append(
            f"{'' if form == SCALAR else 'in '}{name} a{number}{_axes('n', own_rank)}"
        )
        body.append(f"{name} x{number} = a{number}{_axes('i', own_rank)}")
    parameters.append(f"out {result} dst{_axes('n', rank)}")
    body.append(f"dst{_axes('i', rank)} = ({result})({formula.expression})")
    return _kernel(f"elementwise({', '.join(parameters)})", rank, body, formula.helpers)


@functools.lru_cache(maxsize=256)
def _view_kernel(indices: tuple[str, ...], rank: int, scalars: tuple[str, ...]) -> Kernel:
    arrays = f"in T src{_axes('m', len(indices))}", f"out T dst{_axes('n', rank)}"
    parameters = ", ".join([*arrays, *(f"i64 {name}" for name in scalars)])
    element = "".join(f"[{index}]" for index in indices)
    return _kernel(f"view({parameters})", rank, [f"dst{_axes('i', rank)} = src{element}"])


def _unravel(position: int, shape: tuple[int, ...]) -> list[int]:
    indices = []
    for extent in reversed(shape):
        position, index = divmod(position, extent)
        indices.append(index)
    return indices[::-1]


def follows(
    region: Region, shape: tuple[int, ...], itemsize: int
) -> dict[int, tuple[int, int]] | None:
    """For each axis of the result along which the view moves, the view's axis and its step.

    It is None if the view has been reshaped, so that its axes are not the result's.
    """
    first, found = _unravel(region.offset // itemsize, shape), {}
    for own, (extent, stride) in enumerate(zip(region.shape, region.strides, strict=True)):
        if not stride:
            continue
        second = _unravel((region.offset + stride) // itemsize, shape)
        moved = [axis for axis in range(len(shape)) if first[axis] != second[axis]]
        axis, step = moved[0], second[moved[0]] - first[moved[0]]
        if moved[1:] or axis in found or not 0 <= first[axis] + step * (extent - 1) < shape[axis]:
            return None
        found[axis] = own, step
    return found


def extremes(region: Region, shape: tuple[int, ...], itemsize: int) -> list[tuple[int, int]]:
    """For each axis of the result, two indices between which the region lies."""
    if (moves := follows(region, shape, itemsize)) is None:
        return [(0, extent - 1) for extent in shape]
    ends = [(index, index) for index in _unravel(region.offset // itemsize, shape)]
    for axis, (own, step) in moves.items():
        first = ends[axis][0]
        last = first + step * (region.shape[own] - 1)
        ends[axis] = min(first, last), max(first, last)
    return ends


def view_kernel(
    region: Region, shape: tuple[int, ...], itemsize: int
) -> tuple[Kernel, dict[str, int]]:
    """It copies that region of `src` to `dst`, with these scalars. No crop is compiled in."""
    if (moves := follows(region, shape, itemsize)) is None:
        scalars = {f"step{own}": stride // itemsize for own, stride in enumerate(region.strides)}
        position = " + ".join(["first", *(f"step{own} * i{own}" for own in range(len(scalars)))])
        scalars["first"] = region.offset // itemsize
        indices = [
            "".join([f"({position})", *(f" / m{inner}" for inner in range(axis + 1, len(shape)))])
            + (f" % m{axis}" if axis else "")
            for axis in range(len(shape))
        ]
    else:
        first = _unravel(region.offset // itemsize, shape)
        scalars = {f"first{axis}": index for axis, index in enumerate(first)}
        indices = list(scalars)
        for axis, (own, step) in moves.items():
            if step != 1:
                scalars[f"step{axis}"] = step
            indices[axis] += f" + i{own}" if step == 1 else f" + step{axis} * i{own}"
    return _view_kernel(tuple(indices), len(region.shape), tuple(scalars)), scalars
