"""SciPy's functions that Ferry does not have. Each raises an error that says why."""

from typing import Any, NoReturn

from .._errors import UnsupportedError

_CALLS_BACK = "a device cannot call a Python function. Write a kernel, or use SciPy's"


def _refuse(name: str, reason: str = _CALLS_BACK) -> NoReturn:
    raise UnsupportedError(f"ferry.ndimage leaves out {name}, since {reason}")


def distance_transform_bf(*args: Any, **kwargs: Any) -> NoReturn:
    """Left out: it raises ferry.UnsupportedError."""
    _refuse("distance_transform_bf", "distance_transform_edt and _cdt give its distances faster")


def generic_filter(*args: Any, **kwargs: Any) -> NoReturn:
    """Left out: it raises ferry.UnsupportedError."""
    _refuse("generic_filter")


def generic_filter1d(*args: Any, **kwargs: Any) -> NoReturn:
    """Left out: it raises ferry.UnsupportedError."""
    _refuse("generic_filter1d")


def generic_gradient_magnitude(*args: Any, **kwargs: Any) -> NoReturn:
    """Left out: it raises ferry.UnsupportedError."""
    _refuse("generic_gradient_magnitude")


def generic_laplace(*args: Any, **kwargs: Any) -> NoReturn:
    """Left out: it raises ferry.UnsupportedError."""
    _refuse("generic_laplace")


def geometric_transform(*args: Any, **kwargs: Any) -> NoReturn:
    """Left out: it raises ferry.UnsupportedError."""
    _refuse("geometric_transform")


def labeled_comprehension(*args: Any, **kwargs: Any) -> NoReturn:
    """Left out: it raises ferry.UnsupportedError."""
    _refuse("labeled_comprehension")


def vectorized_filter(*args: Any, **kwargs: Any) -> NoReturn:
    """Left out: it raises ferry.UnsupportedError."""
    _refuse("vectorized_filter")


def watershed_ift(*args: Any, **kwargs: Any) -> NoReturn:
    """Left out: it raises ferry.UnsupportedError."""
    _refuse("watershed_ift", "it visits elements in order. Use SciPy's")
