"""ferry.fuse."""

import contextlib
import functools
from collections.abc import Callable, Iterator, Mapping
from typing import Any, TypeVar

import numpy as np

from .. import _native
from .._array import Array, Proxy
from .._arrays import borrow, context_for
from .._devices import Device
from .._libraries import is_dask
from .building import promised
from .evaluation import NEED_VALUES, compute, evaluate
from .nodes import SHARED, Node, node_of

_Result = TypeVar("_Result")


def _is_borrowed(value: Any) -> bool:
    if isinstance(value, np.ndarray):
        is_numeric = value.dtype.kind in "biufc" or value.dtype.name == "bfloat16"
        return is_numeric and not hasattr(value, "_mask")
    return (
        not isinstance(value, Array | np.generic)
        and hasattr(value, "__dlpack__")
        and not is_dask(value)
    )


def _arrays_in(value: Any) -> Iterator[Array]:
    if isinstance(value, Array):
        yield from _arrays_in(proxy.base) if isinstance(proxy := value._node, Proxy) else [value]
    elif isinstance(value, tuple | list | Mapping):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from _arrays_in(item)


def _compute_all(results: Any) -> None:
    """Results of one device share a job, and so whatever they have in common."""
    arrays = list(_arrays_in(results))
    together: dict[_native.Context, list[Node]] = {}
    for array in arrays:
        if (node := node_of(array)) and node.size <= 2 * array.size:
            together.setdefault(node.context, []).append(node)
    for nodes in together.values():
        compute(*nodes)
    for array in arrays:
        if (node := node_of(array)) is not None:
            evaluate(array, NEED_VALUES)


def fuse(function: Callable[..., _Result]) -> Callable[..., _Result]:
    """Makes a function's array operations one pipeline, whatever arrays it is given.

    It borrows those for the call, so the function sees each as a ferry.Array. The arrays that it
    returns, bare or in tuples, lists and dicts, are computed before the call returns.
    """

    @functools.wraps(function)
    def fused(*args: Any, **kwargs: Any) -> _Result:
        values = [*args, *kwargs.values()]
        first = next((own for own in values if isinstance(own, Array)), None)
        device = Device(context_for(first, None))
        with contextlib.ExitStack() as ending:
            borrowed = {}
            for own in values:
                if id(own) not in borrowed and _is_borrowed(own):
                    borrowed[id(own)] = borrow(own, device=device)
                    ending.callback(borrowed[id(own)]._end_borrow)
            taken = [borrowed.get(id(own), own) for own in values]
            shared = [own for own in taken if isinstance(own, Array) and own._custody == SHARED]
            for own in (*borrowed.values(), *shared):
                ending.callback(own._warn_readers)
            spans = (*(promised.get() or ()), *(own._place for own in shared))
            ending.callback(promised.reset, promised.set(spans))
            results = function(
                *taken[: len(args)], **dict(zip(kwargs, taken[len(args) :], strict=True))
            )
            _compute_all(results)
            return results

    return fused
