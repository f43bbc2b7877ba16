"""What may stand beside a ferry.Array in an operation, and the type that they have together."""

import functools
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from .. import _arrays
from .._access import is_dataset
from .._array import Array
from .._deferred.views import allocate
from .._devices import Device
from .._errors import ArgumentError
from .._types import BFLOAT16, MAX_RANK, as_numbers, checked_dtype
from .formulas import TYPE_NAMES, DType

# Python's numbers are weak: they take the type of the array beside them.
WEAK = (int, float, complex)
SCALAR_TYPES = frozenset(own.type for own in TYPE_NAMES if own != BFLOAT16)
Operand = Array | np.generic | int | float | complex
# A dtype, or one of WEAK.
Kind = Any

HALF, SINGLE = np.dtype("f2"), np.dtype("f4")


class Lacking(TypeError):
    """Ferry has no kernel for these arguments. Where NumPy made the call, it takes them itself."""

    def __str__(self) -> str:
        return "Ferry has no kernel for an array of this kind, type or rank"


class Empty(Lacking):
    """There is nothing to compute. NumPy gives the result or the error, and Ferry keeps it."""


def device_of(array: Array) -> Device | None:
    """Where arrays are made that go with it."""
    return None if array._context.closed else array.device


def allocated(shape: tuple[int, ...], dtype: DType, beside: Array) -> Array:
    """A new array, which lies on disk if it is too large for RAM."""
    return allocate(_arrays.context_for(beside, None), shape, dtype)


def element_type(given: DTypeLike) -> DType:
    """In the host's byte order, if kernels take it."""
    if isinstance(given, np.dtype) and given in TYPE_NAMES:
        return given
    try:
        dtype = checked_dtype(given, "dtype")
    except ArgumentError:
        raise Lacking from None
    if dtype not in TYPE_NAMES:
        raise Lacking
    return dtype


def is_ordinary(value: object) -> bool:
    """Whether it is not a kind of array with rules of its own, such as a masked one."""
    if isinstance(value, np.ndarray):
        return type(value) in (np.ndarray, np.memmap)
    is_sparse = hasattr(value, "toarray")
    return isinstance(value, Array) or not (hasattr(value, "__array_ufunc__") or is_sparse)


def as_array(value: Any, beside: Iterable[Any] = ()) -> Array:
    """Over the value's own memory, on the device of the first ferry.Array `beside` it."""
    if isinstance(value, Array):
        element_type(value.dtype)
        return value
    if not is_ordinary(value):
        raise Lacking
    if isinstance(value, np.generic) or not is_dataset(value):
        value = np.asarray(value)
    if isinstance(value, np.ndarray):
        element_type(value.dtype)
    if len(value.shape) > MAX_RANK:
        raise Lacking
    first = next((own for own in beside if isinstance(own, Array)), None)
    return _arrays.wrap(value, "array", _arrays.context_for(first, None))


def as_operands(values: Sequence[Any]) -> list[Operand]:
    """At least one of them is an array."""
    found = [_as_operand(own, values) for own in values]
    if not any(isinstance(own, Array) for own in found):
        raise Lacking
    return found


def _as_operand(value: Any, beside: Sequence[Any]) -> Operand:
    if isinstance(value, Array):
        return as_array(value)
    if type(value) in WEAK or type(value) in SCALAR_TYPES:
        return value  # type: ignore[no-any-return]
    if np.isscalar(value) or (type(value) is np.ndarray and not value.shape):
        scalar = np.asarray(value)
        if element_type(scalar.dtype) != BFLOAT16:
            return scalar[()]  # type: ignore[return-value]
    return as_array(value, beside)


def kind_of_operand(operand: Operand) -> Kind:
    return type(operand) if type(operand) in WEAK else operand.dtype  # type: ignore[union-attr]


def without_bfloat16(kinds: Sequence[Kind]) -> tuple[list[Kind], DType]:
    """Types that NumPy can promote, and the one that a float16 then stands for."""
    types = [own for own in kinds if isinstance(own, np.dtype)]
    if BFLOAT16 not in types:
        return list(kinds), HALF
    stand_in, meaning = (SINGLE, HALF) if HALF in types else (HALF, BFLOAT16)
    return [stand_in if own == BFLOAT16 else own for own in kinds], meaning


# NumPy finds a dtype equal to Python's type of the same numbers, so a cache must tell them apart.
@functools.lru_cache(maxsize=1024, typed=True)
def _common_type(*given: Kind) -> DType:
    kinds, half = without_bfloat16(given)
    strong = [own for own in kinds if isinstance(own, np.dtype)]
    weak = [own for own in kinds if isinstance(own, type)]
    common = np.result_type(*(strong or weak))
    for own in weak:
        common = np.add.resolve_dtypes((common, own, None))[-1]
    return half if common == HALF else common


def common_type(operands: Sequence[Operand]) -> DType:
    """As NumPy 2's result_type()."""
    return _common_type(*map(kind_of_operand, operands))


def scalar_type(dtype: DType) -> DType:
    """The type in which a number for a `dtype` array is passed to a kernel."""
    return SINGLE if dtype == BFLOAT16 else dtype


def on_host(array: Array) -> Any:
    return as_numbers(np.asarray(array))
