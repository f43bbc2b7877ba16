"""An array as text. Only the elements that are printed are read."""

import itertools
import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._array import Array
from .._errors import Error
from .._types import BFLOAT16
from .operands import on_host, scalar_type

_PREFIX = "ferry.Array("


def _corners(array: Array, edge: int) -> NDArray[Any]:
    """The ends of each long axis, with one element between them, which NumPy prints as dots."""
    is_long = [extent > 2 * edge for extent in array.shape]
    shape = [
        2 * edge + 1 if cut else extent for cut, extent in zip(is_long, array.shape, strict=True)
    ]
    corners = np.zeros(shape, scalar_type(array.dtype))
    ends = [slice(edge), slice(-edge, None)] if edge else [slice(-1, None)]
    for key in itertools.product(*(ends if cut else [slice(None)] for cut in is_long)):
        corners[key] = on_host(array[key])
    return corners


def _values(array: Array, **style: Any) -> str:
    options = np.get_printoptions()
    if array.size <= options["threshold"]:
        return np.array2string(on_host(array), threshold=sys.maxsize, **style)
    return np.array2string(_corners(array, options["edgeitems"]), threshold=0, **style)


def represent(array: Array) -> str:
    dtype = "bfloat16" if array.dtype == BFLOAT16 else array.dtype
    try:
        where = "the host" if array._context.closed else array.device.info.id
        values = _values(array, separator=", ", prefix=_PREFIX)
    except Error as error:
        return f"<ferry.Array {array.shape} {dtype}, which cannot be read: {error}>"
    gap = "\n" + " " * len(_PREFIX) if "\n" in values else " "
    return f"{_PREFIX}{values},{gap}shape={array.shape}, dtype={dtype}, device={where!r})"


def to_text(array: Array) -> str:
    try:
        return _values(array) if array.ndim else str(on_host(array))
    except Error:
        return represent(array)
