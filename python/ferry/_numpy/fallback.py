"""What Ferry lacks, NumPy does on the host."""

import functools
import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from .. import _arrays
from .._array import Array
from .elementwise import assign
from .formulas import TYPE_NAMES
from .operands import on_host
from .proxies import before_assignment

# These change their first argument, whose name is given.
_IN_PLACE = {
    np.copyto: "dst",
    np.fill_diagonal: "a",
    np.place: "arr",
    np.put: "a",
    np.put_along_axis: "arr",
    np.putmask: "a",
}


class _Transfers:
    """Reads the arrays among a call's arguments, and afterwards stores those that it wrote."""

    def __init__(self) -> None:
        self.written: list[tuple[Any, Array]] = []

    def read(self, value: Any, is_written: bool = False) -> Any:
        if type(value) in (list, tuple):
            return type(value)(self.read(own, is_written) for own in value)
        if not isinstance(value, Array):
            return value
        if not is_written or value.readonly:
            return on_host(value)
        self.written.append((np.array(on_host(value)), value))
        return self.written[-1][0]

    def finish(self, result: Any) -> Any:
        for values, array in self.written:
            if array.dtype in TYPE_NAMES:
                assign(array, values)
            else:
                before_assignment(array)
                _arrays.copy(array, values)
        return self._restored(result)

    def _restored(self, result: Any) -> Any:
        if type(result) is tuple:
            return tuple(map(self._restored, result))
        return next((array for values, array in self.written if values is result), result)


@functools.cache
def _position_of_out(function: Callable[..., Any]) -> int | None:
    try:
        parameters = inspect.signature(function).parameters
    except ValueError:
        return None
    if "out" not in parameters or parameters["out"].kind is inspect.Parameter.KEYWORD_ONLY:
        return None
    return list(parameters).index("out")


def run(
    function: Callable[..., Any],
    args: Sequence[Any],
    kwargs: Mapping[str, Any],
    written: Sequence[int | str | None] = ("out",),
) -> Any:
    """Calls it with NumPy's arrays in place of Ferry's. `written` has positions and names."""
    transfers = _Transfers()
    result = function(
        *(transfers.read(own, at in written) for at, own in enumerate(args)),
        **{name: transfers.read(own, name in written) for name, own in kwargs.items()},
    )
    return transfers.finish(result)


def run_function(
    function: Callable[..., Any], args: Sequence[Any], kwargs: Mapping[str, Any]
) -> Any:
    """As run(), for a function that NumPy has dispatched."""
    written: list[int | str | None] = ["out", _position_of_out(function)]
    if function in _IN_PLACE:
        written += [0, _IN_PLACE[function]]
    if function is np.nan_to_num and not kwargs.get("copy", args[1] if args[1:] else True):
        written += [0, "x"]
    # The function itself would dispatch again, for ever, on an array that is in a deque, say.
    has_hidden = not any(map(_holds_array, (*args, *kwargs.values())))
    plain = getattr(function, "_implementation", function) if has_hidden else function
    return run(plain, args, kwargs, written)


def _holds_array(value: Any) -> bool:
    if type(value) in (list, tuple):
        return any(map(_holds_array, value))
    return isinstance(value, Array)
