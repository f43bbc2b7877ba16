"""The NumPy functions that Ferry has kernels for."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

import numpy as np

from .operands import Lacking

Function = TypeVar("Function", bound=Callable[..., Any])

# For each, Ferry's function, how many arguments that takes by position, and the names of all.
_FUNCTIONS: dict[Any, tuple[Callable[..., Any], int, frozenset[str]]] = {}
_TAKES_ANY_COUNT = 0x04  # among a code object's flags


def implements(*originals: Any) -> Callable[[Function], Function]:
    """The function has NumPy's parameters, as far as they go. NumPy takes a call with others."""

    def register(function: Function) -> Function:
        code = function.__code__
        names = frozenset(code.co_varnames[: code.co_argcount + code.co_kwonlyargcount])
        count = 1 << 62 if code.co_flags & _TAKES_ANY_COUNT else code.co_argcount
        _FUNCTIONS.update(dict.fromkeys(originals, (function, count, names)))
        return function

    return register


def call(original: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
    if original not in _FUNCTIONS:
        raise Lacking
    function, count, names = _FUNCTIONS[original]
    given = {name: own for name, own in kwargs.items() if own is not np._NoValue}
    if len(args) > count or not given.keys() <= names:
        raise Lacking
    return function(*args, **given)
