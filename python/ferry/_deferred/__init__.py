"""Results of kernels and of elementwise expressions."""

import functools
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import DTypeLike

from .._types import BFLOAT16, checked_dtype

if TYPE_CHECKING:
    from .._array import Array
    from .._kernel import Kernel


def _type_name(dtype: np.dtype[Any]) -> str:
    if dtype == BFLOAT16:
        return "bf16"
    return "bool" if dtype.kind == "b" else f"{dtype.kind}{8 * dtype.itemsize}"


def call(
    kernel: "Kernel",
    arguments: Mapping[str, Any],
    output: str,
    shape: Sequence[int],
    dtype: DTypeLike,
) -> "Array":
    """The array `output` of a kernel or pipeline whose other array arguments are only read."""
    from .. import _array, _arrays, _filters

    first = next((own for own in arguments.values() if isinstance(own, _array.Array)), None)
    device = _arrays.Device(_arrays.context_for(first, None))
    result = _arrays.empty(shape, dtype, device=device)
    plain = {name: _filters._without_geometry(own) for name, own in arguments.items()}
    kernel.with_options(device=device)(**plain, **{output: result})
    return result


@functools.cache
def _kernel(source: str) -> "Kernel":
    from .._kernel import kernel

    return kernel(source, "elementwise")


def elementwise(
    expression: str, operands: Sequence[Any], dtype: DTypeLike, helpers: str = ""
) -> "Array":
    """`expression` over x0, x1 and so on, which are arrays or NumPy's scalars, cast to `dtype`.

    `helpers` is source that defines the functions which the expression calls.
    """
    from .._arrays import asarray

    dtype = checked_dtype(dtype, "dtype")
    given = [own if isinstance(own, np.generic) else asarray(own) for own in operands]
    shape = np.broadcast_shapes(*(own.shape for own in given))
    parameters, loads, arguments = [], [], {}
    for number, own in enumerate(given):
        name = _type_name(own.dtype)
        if isinstance(own, np.generic):
            parameters.append(f"{name} x{number}")
            arguments[f"x{number}"] = own
        else:
            parameters.append(f"in {name} a{number}[n...]")
            loads.append(f"{name} x{number} = a{number}[i...];")
            arguments[f"a{number}"] = own.broadcast_to(shape)
    name = _type_name(dtype)
    source = f"""{helpers}
kernel elementwise(out {name} dst[n...], {", ".join(parameters)}) for (i < n...) {{
    {" ".join(loads)}
    dst[i...] = ({name})({expression});
}}"""
    return call(_kernel(source), arguments, "dst", shape, dtype)
