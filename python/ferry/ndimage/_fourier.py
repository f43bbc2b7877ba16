"""Filters that multiply a Fourier transform. kernels/spectra.fy has the algorithms."""

import operator
from typing import Any

import numpy as np

from ._adapter import Call, for_each_axis, standard
from ._checks import checked_axis, checked_sequence

_COMPLEX = (np.complex64, np.complex128)
_FLOAT_OR_COMPLEX = (*_COMPLEX, np.float32, np.float64)


def _multiply(
    name: str, call: Call, setting: str, values: Any, n: int, axis: int, output: Any
) -> Any:
    src = call.input
    allowed = _COMPLEX if name == "fourier_shift" else _FLOAT_OR_COMPLEX
    if type(output) is type and output not in allowed:
        raise RuntimeError("output type not supported")
    result = call.output(output, src.dtype if src.dtype.type in allowed else allowed[-1])
    if name == "fourier_ellipsoid" and 0 in src.shape:
        return result.give(src)
    if result.dtype.type not in (_COMPLEX if src.dtype.kind == "c" else allowed):
        raise RuntimeError("data type not supported")
    arguments = {"src": src, "axis": checked_axis(axis, src.ndim), "length": operator.index(n)}
    each = for_each_axis(setting, map(float, checked_sequence(values, src.ndim)))
    return result.run(standard(name), arguments | each)


def fourier_gaussian(
    input: Any, sigma: Any, n: int = -1, axis: int = -1, output: Any = None
) -> Any:
    """A transform times that of a Gaussian. For a real transform, `n` was the extent of `axis`."""
    return _multiply("fourier_gaussian", Call(input), "sigma", sigma, n, axis, output)


def fourier_uniform(input: Any, size: Any, n: int = -1, axis: int = -1, output: Any = None) -> Any:
    """A transform times that of a box. For a real transform, `n` was the extent of `axis`."""
    return _multiply("fourier_uniform", Call(input), "size", size, n, axis, output)


def fourier_ellipsoid(
    input: Any, size: Any, n: int = -1, axis: int = -1, output: Any = None
) -> Any:
    """A transform of up to three axes times that of an ellipsoid. `n` is as for the others."""
    call = Call(input)
    if call.input.ndim > 3:
        raise NotImplementedError("Only 1d, 2d and 3d inputs are supported")
    return _multiply("fourier_ellipsoid", call, "size", size, n, axis, output)


def fourier_shift(input: Any, shift: Any, n: int = -1, axis: int = -1, output: Any = None) -> Any:
    """The transform of the moved array. For a real transform, `n` was the extent of `axis`."""
    return _multiply("fourier_shift", Call(input), "shift", shift, n, axis, output)
