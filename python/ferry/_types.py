"""Element types, shapes, sizes and choices, as the extension takes them."""

import difflib
import operator
from collections.abc import Iterable, Sequence
from typing import Any, NoReturn, SupportsIndex

import numpy as np
from numpy.typing import DTypeLike, NDArray

from . import _native
from ._errors import ArgumentError

MAX_RANK = 8

Shape = SupportsIndex | Sequence[SupportsIndex]
Size = int | str | None
Layout = tuple[str, int, tuple[int, ...]]


def _dtype_of_row(format: str, numpy_name: str) -> np.dtype[Any]:
    """A type that NumPy lacks is a record of its bits, with a format such as T{H:bfloat16:}."""
    if not format.startswith("T{"):
        return np.dtype(numpy_name)
    code, field, _ = format.removeprefix("T{").split(":")
    return np.dtype([(field, code)])


_ROWS = _native.element_types()
# By ferry_type.
DTYPES = {number: _dtype_of_row(format, name) for number, format, name in _ROWS if number}
DTYPES_OF_FORMATS = {format: _dtype_of_row(format, name) for _, format, name in _ROWS}
_FORMATS = {dtype: format for format, dtype in DTYPES_OF_FORMATS.items()}
BFLOAT16 = next(dtype for dtype in DTYPES.values() if dtype.names)


def is_bfloat16(dtype: np.dtype[Any]) -> bool:
    """Whether it is the type of ml_dtypes, which has no format in the buffer protocol."""
    return dtype.type.__name__ == "bfloat16" and dtype.isnative


def with_own_dtype(array: Any) -> Any:
    """A NumPy or Dask array, with Ferry's record in place of the bfloat16 of ml_dtypes."""
    return array.view(BFLOAT16) if is_bfloat16(array.dtype) else array


def as_numbers(array: NDArray[Any]) -> NDArray[Any]:
    """Records of bfloat16 become the float32 of the same values."""
    if array.dtype != BFLOAT16:
        return array
    wide = array.view(np.uint16).astype(np.uint32)
    wide <<= 16
    return wide.view(np.float32)


def as_dtype(numbers: NDArray[Any], dtype: np.dtype[Any]) -> NDArray[Any]:
    """As astype(). If that is Ferry's record, the values must be ones that bfloat16 has."""
    if dtype != BFLOAT16:
        return numbers.astype(dtype, copy=False)
    return np.asarray(numbers.astype(np.float32).view(np.uint32) >> 16, np.uint16).view(dtype)


def checked_dtype(given: DTypeLike, name: str) -> np.dtype[Any]:
    """In the host's byte order."""
    if isinstance(given, np.dtype) and given.isbuiltin == 1 and given.kind in "biufc":
        return given
    try:
        dtype = BFLOAT16 if isinstance(given, str) and given == "bfloat16" else np.dtype(given)
    except (TypeError, ValueError) as cause:
        hint = _hint(given, (dtype.name for dtype in DTYPES.values()))
        raise ArgumentError(f"'{name}' has no NumPy type: {cause}{hint}") from None
    if dtype == BFLOAT16 or is_bfloat16(dtype):
        return BFLOAT16
    if dtype.kind not in "biufc":
        raise ArgumentError(f"'{name}' has the type {dtype}, but Ferry takes only numbers")
    return dtype if dtype.isnative else np.dtype(dtype.char)


def checked_shape(given: Any, name: str) -> tuple[int, ...]:
    try:
        is_one = type(given) is not tuple and (
            not isinstance(given, Iterable) or getattr(given, "ndim", 1) == 0
        )
        shape = tuple(map(operator.index, [given] if is_one else given))
    except TypeError:
        raise ArgumentError(f"'{name}' needs a shape of integers, not {given!r}") from None
    if len(shape) > MAX_RANK:
        raise ArgumentError(f"'{name}' has {len(shape)} axes, but Ferry takes at most {MAX_RANK}")
    if shape and max(map(abs, shape)) >= 2**63:
        raise ArgumentError(f"'{name}' has an extent beyond 64 bits: {shape}")
    return shape


def layout(shape: tuple[int, ...], dtype: np.dtype[Any]) -> Layout:
    return _FORMATS.get(dtype, dtype.char), dtype.itemsize, shape


def checked_count(given: Any, name: str, bits: int = 64) -> int:
    if not isinstance(given, SupportsIndex) or not 0 <= operator.index(given) < 2**bits:
        raise ArgumentError(f"'{name}' must be a whole number below 2**{bits}, not {given!r}")
    return operator.index(given)


def checked_size(given: Size, name: str) -> int:
    """Bytes, from a number or text such as "64M". None is 0, the default."""
    if not isinstance(given, str):
        return 0 if given is None else checked_count(given, name)
    try:
        return _native.parse_size(given)
    except ValueError as cause:
        raise ArgumentError(f"'{name}': {cause}") from None


def checked_choice(given: object, choices: Sequence[str], name: str) -> int:
    if not isinstance(given, str) or given not in choices:
        raise ArgumentError(
            f"'{name}' must be one of {', '.join(choices)}, not {given!r}{_hint(given, choices)}"
        )
    return choices.index(given)


def _hint(name: object, known: Iterable[str]) -> str:
    word = str(name).lower()
    likeness = {each: difflib.SequenceMatcher(None, each.lower(), word).ratio() for each in known}
    best = max(likeness, key=likeness.__getitem__, default="")  # the first of equals
    return f"; did you mean '{best}'?" if likeness.get(best, 0) >= 0.6 else ""


def suggestion(name: object, known: Iterable[str]) -> str:
    names = list(known)
    return _hint(name, names) or f"; it has {', '.join(names) or 'none'}"


def refuse_name(owner: str, name: object, known: Iterable[str]) -> NoReturn:
    raise ArgumentError(f"{owner} has no parameter {name!r}{suggestion(name, known)}")
