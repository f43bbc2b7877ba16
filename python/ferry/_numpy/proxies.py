"""Arrays that stand for something of another array: one element, or the real or imaginary parts."""

import weakref
from typing import Any

import numpy as np

from .. import _deferred
from .._array import Array, Proxy
from .._axes import Step
from .._deferred import places
from .._deferred.nodes import DEFERRED, OWNED, open_context
from .._deferred.views import snapshot
from .._errors import FileError, LostError
from .._types import layout


def _standing_for(proxy: Proxy, like: Array, dtype: np.dtype[Any]) -> Array:
    made = Array._defer(like._context, layout(like.shape, dtype), proxy)
    made = made._slice("[...]", True) if like.readonly else made
    made._geometry = like._geometry
    return made


def _read_only(array: Array) -> Array:
    return array.broadcast_to(array.shape)


class Part(Proxy):
    """`z.real` or `z.imag`. It is computed for each use, so it shows what is written to `z`."""

    def __init__(self, base: Array, function: str) -> None:
        super().__init__(base)
        self.function = function

    def array(self) -> Array:
        return _standing_for(self, self.base, np.finfo(self.base.dtype).dtype)

    def values(self) -> Array:
        dtype = np.finfo(self.base.dtype).dtype
        return _deferred.elementwise(f"{self.function}(x0)", [self.base], dtype)

    def view(self, step: Step) -> Array:
        return Part(self.base._view(step), self.function).array()

    def lasting(self) -> Array:
        return _read_only(self.values())

    def replaced(self, values: Any) -> Array:
        """The complex numbers with these in place of this part."""
        text = "complex(x0, imag(x1))" if self.function == "real" else "complex(real(x1), x0)"
        return _deferred.elementwise(text, [values, self.base], self.base.dtype)


class Element(Proxy):
    """`x[2, 3]`. It is a view, which a kernel may write, until NumPy's notation writes `x`.

    Then it keeps its value, as NumPy's scalar does.
    """

    def __init__(self, view: Array) -> None:
        super().__init__(view)
        self.array: weakref.ReferenceType[Array] | None = None
        self.siblings: _Siblings | None = None  # this keeps them listed

    def keep_value(self) -> None:
        view, context = self.base, open_context(self.base._context)
        try:
            self.base = _read_only(snapshot(view, context))
        except (LostError, FileError):
            return  # it has no value to keep, which must not hinder the write that mends the array
        self.siblings = None
        if (array := self.array and self.array()) is not None and hasattr(array, "_origin"):
            del array._origin


class _Siblings:
    """The elements that are views of one array."""

    def __init__(self, view: Array, readers: object) -> None:
        self.view, self.readers = view, readers
        self.elements = weakref.WeakSet[Element]()


# By the id of the set of readers, which all views of an array share, deferred or not.
_siblings: dict[int, weakref.ReferenceType[_Siblings]] = {}


def _listed(key: int) -> _Siblings | None:
    return None if (listed := _siblings.get(key)) is None else listed()


def _readers_of(array: Array) -> object:
    return array._readers if (node := array._node) is None else node.readers


def as_element(view: Array) -> Array:
    """What stands for NumPy's scalar of an array with no axes."""
    if isinstance(proxy := view._node, Proxy):
        return as_element(proxy.lasting())
    element = Element(view)
    array = _standing_for(element, view, view.dtype)
    if hasattr(view, "_origin"):
        array._origin, element.array = view._origin, weakref.ref(array)
    key = id(readers := _readers_of(view))
    if (siblings := _listed(key)) is None:
        siblings = _Siblings(view, readers)
        _siblings[key] = weakref.ref(siblings, lambda _: _siblings.pop(key, None))
    siblings.elements.add(element)
    element.siblings = siblings
    return array


def is_element(array: Array) -> bool:
    return isinstance(array._node, Element)


def _is_private(array: Array) -> bool:
    """Whether only its own views can reach its memory."""
    return array._custody == DEFERRED or (array._custody == OWNED and not array._place[1])


def _sharing_with(target: Array) -> list[_Siblings]:
    readers = _readers_of(target)
    if _is_private(target):
        return [own] if (own := _listed(id(readers))) else []
    place = places.place_of(target, target._place)
    return [
        own
        for own in filter(None, map(_listed, list(_siblings)))
        if own.readers is readers
        or (not _is_private(own.view) and place.meets(places.place_of(own.view, own.view._place)))
    ]


def before_assignment(target: Array) -> None:
    """Has the elements that were taken from the target, or from another view, keep their values."""
    if not _siblings or isinstance(proxy := target._node, Part):
        return
    for siblings in _sharing_with(proxy.values() if isinstance(proxy, Element) else target):
        for element in [own for own in siblings.elements if own is not proxy]:
            element.keep_value()
            siblings.elements.discard(element)
