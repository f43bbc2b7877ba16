"""The operators and methods that ferry.Array shares with NumPy's arrays."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import DTypeLike

from .. import _numpy

if TYPE_CHECKING:
    import ferry._numpy.protocols  # noqa: F401

    from .._array import Array

Unary = Callable[[Any], "Array"]
Binary = Callable[[Any, Any], "Array"]


def _unary(ufunc: np.ufunc) -> Unary:
    def operator(self: Any) -> Any:
        return _numpy.protocols.operate(ufunc, self)

    return operator


def _forward(ufunc: np.ufunc) -> Binary:
    def operator(self: Any, other: Any) -> Any:
        return _numpy.protocols.operate(ufunc, self, other)

    return operator


def _binary(ufunc: np.ufunc) -> tuple[Binary, Binary, Binary]:
    """The operator, its reflection, and its form that works in place."""

    def reflected(self: Any, other: Any) -> Any:
        return _numpy.protocols.operate(ufunc, other, self)

    def in_place(self: Any, other: Any) -> Any:
        return ufunc(self, other, out=(self,))

    return _forward(ufunc), reflected, in_place


class Methods:
    __slots__ = ()

    __add__, __radd__, __iadd__ = _binary(np.add)
    __sub__, __rsub__, __isub__ = _binary(np.subtract)
    __mul__, __rmul__, __imul__ = _binary(np.multiply)
    __truediv__, __rtruediv__, __itruediv__ = _binary(np.divide)
    __floordiv__, __rfloordiv__, __ifloordiv__ = _binary(np.floor_divide)
    __mod__, __rmod__, __imod__ = _binary(np.remainder)
    __pow__, __rpow__, __ipow__ = _binary(np.power)
    __matmul__, __rmatmul__, __imatmul__ = _binary(np.matmul)
    __lshift__, __rlshift__, __ilshift__ = _binary(np.left_shift)
    __rshift__, __rrshift__, __irshift__ = _binary(np.right_shift)
    __and__, __rand__, __iand__ = _binary(np.bitwise_and)
    __or__, __ror__, __ior__ = _binary(np.bitwise_or)
    __xor__, __rxor__, __ixor__ = _binary(np.bitwise_xor)
    __divmod__, __rdivmod__ = _binary(np.divmod)[:2]
    __lt__, __le__ = _forward(np.less), _forward(np.less_equal)
    __gt__, __ge__ = _forward(np.greater), _forward(np.greater_equal)
    __neg__, __pos__ = _unary(np.negative), _unary(np.positive)
    __abs__, __invert__ = _unary(np.absolute), _unary(np.invert)

    def __eq__(self: Any, other: object) -> Any:
        return _numpy.protocols.compare(np.equal, self, other)

    def __ne__(self: Any, other: object) -> Any:
        return _numpy.protocols.compare(np.not_equal, self, other)

    __hash__ = object.__hash__

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **kwargs: Any) -> Any:
        return _numpy.protocols.call_ufunc(ufunc, method, inputs, kwargs)

    def astype(self: Any, dtype: DTypeLike, *, casting: str = "unsafe", copy: bool = True) -> Any:
        """The values in another type, converted as NumPy converts them."""
        return _numpy.protocols.astype(self, dtype, casting, copy)
