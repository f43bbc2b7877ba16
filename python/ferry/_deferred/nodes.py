"""An expression is a graph of nodes, each of which is one kernel with its operands."""

import contextlib
import itertools
import math
import os
import threading
import weakref
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from .. import _native
from .._array import Array
from .._devices import current_context
from .._errors import Error
from .._kernel import Kernel
from . import limits, places
from .sources import Formula, elementwise_kernel
from .stamps import Stamp, stamp_of
from .views import Region, replayed, whole_region

# By fp_custody.
OWNED, BORROWED, SHARED, EXPORTED, STORED, DEFERRED = range(6)

Readers = set[weakref.ReferenceType["Operand"]]

# The operands that are neither Ferry's own memory nor deferred.
shared_readers: Readers = set()


def listed(readers: Readers) -> list["Operand"]:
    return [operand for each in list(readers) if (operand := each()) is not None]


class Operand:
    """An array as a node reads it. `array` is replaced by a snapshot if it is about to change."""

    __slots__ = ("__weakref__", "array", "context", "failure", "owner", "place", "readers", "stamp")

    def __init__(self, array: Array, context: _native.Context) -> None:
        self.array, self.context = array, context
        self.owner: weakref.ReferenceType[Node] | None = None
        self.readers: Readers | None = None  # it is in these, unless nothing can change the array
        self.place: places.Place | None = None  # if those are the shared ones
        self.stamp: Stamp | None = None
        self.failure: Error | None = None  # why the old values could not be kept

    def watch(self) -> None:
        """From now on it is told before the array is written."""
        array = self.array
        node, custody = array._node, array._custody
        if node is not None:
            self.readers = node.readers
        elif custody == OWNED:
            self.readers = array._readers
        else:
            self.place = places.place_of(array, array._place)
            self.stamp = stamp_of(self.place) if custody == STORED else None
            self.readers = shared_readers
        self.readers.add(weakref.ref(self, self.readers.discard))

    def keep(self, snapshot: Array) -> None:
        if self.readers is not None:
            self.readers.discard(weakref.ref(self))
        self.array, self.readers, self.place, self.stamp = snapshot, None, None, None

    def node(self) -> "Node | None":
        """The one that has yet to read it, if any."""
        return None if self.owner is None else self.owner()


class Recipe(NamedTuple):
    how: Kernel | Formula
    operands: Mapping[str, Operand]
    scalars: Mapping[str, Any]
    output: str

    def kernel(self, rank: int) -> Kernel:
        return self.how if isinstance(self.how, Kernel) else elementwise_kernel(self.how, rank)


class Node:
    """A result. It has a recipe until all of it is in its storage, unless it is lost."""

    _numbers = itertools.count()

    def __init__(
        self, recipe: Recipe, shape: tuple[int, ...], dtype: np.dtype[Any], context: _native.Context
    ) -> None:
        self.number = next(self._numbers)  # those of its operands are less
        self.shape, self.dtype, self.context = shape, dtype, context
        self.size = math.prod(shape)
        self.nbytes = self.size * dtype.itemsize
        self.recipe: Recipe | None = None
        self.storage: Array | None = None
        self.is_done = False
        self.parts: dict[Region, Array] = {}  # the views that have been computed
        self.readers: Readers = set()
        self.spent = 0.0  # how many times it has been computed, in parts and not stored
        self.is_summary = False  # any part of it takes as long as all, so it is always stored
        self.most_nodes = 1  # no fewer than it has, with those that it waits for
        for operand in recipe.operands.values():
            if (below := operand.array._node) is not None:
                self.most_nodes += below.most_nodes
        self.take(recipe)

    @property
    def region(self) -> Region:
        return whole_region(self.shape, self.dtype.itemsize)

    def take(self, recipe: Recipe | None) -> None:
        for operand in self.operands():
            operand.owner = None
        self.recipe = recipe
        for operand in self.operands():
            operand.owner = weakref.ref(self)

    def operands(self) -> Iterable[Operand]:
        return recipe.operands.values() if (recipe := self.recipe) else ()

    def finish(self, storage: Array) -> None:
        storage._readers = self.readers
        self.storage, self.is_done = storage, True
        self.parts.clear()
        self.take(None)

    def can_be_kept(self) -> bool:
        return self.nbytes <= limits.most_bytes_kept(self.context)


def node_of(array: Array) -> Node | None:
    """None if it is not deferred. One whose node is done becomes an ordinary array here."""
    steps = array._steps
    node: Node | None = array._node
    if node is not None and node.is_done and node.storage is not None:
        array._become(replayed(node.storage, steps))
        return None
    return node


def nodes_under(tops: Iterable[Node]) -> list[Node]:
    """These and all that they wait for, each before its operands."""
    found = set(tops)
    unvisited = list(found)
    while unvisited:
        for operand in unvisited.pop().operands():
            if (node := node_of(operand.array)) is not None and node not in found:
                found.add(node)
                unvisited.append(node)
    return sorted(found, key=lambda node: -node.number)


def open_context(context: _native.Context) -> _native.Context:
    """What was deferred on a device that has closed runs on the current one."""
    return current_context() if context.closed else context


_locks: weakref.WeakKeyDictionary[_native.Context, threading.RLock] = weakref.WeakKeyDictionary()


def lock_of(context: _native.Context) -> threading.RLock:
    """It keeps other threads from computing or changing the context's nodes."""
    context = open_context(context)
    return _locks.get(context) or _locks.setdefault(context, threading.RLock())


@contextlib.contextmanager
def taking_if_free(context: _native.Context, seconds: float) -> Iterator[bool]:
    """For a finalizer, which may interrupt the holder itself, or a job that the holder awaits."""
    lock = lock_of(context)
    is_taken = not lock._is_owned() and lock.acquire(timeout=seconds)  # type: ignore[attr-defined]
    try:
        yield is_taken
    finally:
        if is_taken:
            lock.release()


os.register_at_fork(after_in_child=_locks.clear)
