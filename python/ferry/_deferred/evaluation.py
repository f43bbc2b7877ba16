"""Computing nodes: when their values are needed, and before their operands change."""

import contextlib
import copy
import itertools
import weakref
from collections.abc import Hashable, Iterator, Sequence
from typing import Any

from .. import _native
from .._adapt import adapt
from .._array import Array, Proxy, resolved
from .._errors import Error, FileError, LostError
from .._file import File
from .._filters import _without_geometry
from .._graph import recover
from .._options import Options, on
from . import limits, places, sources
from .jobs import Job
from .nodes import (
    BORROWED,
    OWNED,
    Node,
    Operand,
    Recipe,
    listed,
    lock_of,
    node_of,
    nodes_under,
    open_context,
    shared_readers,
    taking_if_free,
)
from .stamps import stamp_of
from .views import allocate, region_of, replayed, snapshot, stand_in, without_repeats

# By fp_need.
NEED_LAYOUT, NEED_VALUES, NEED_WHOLE = range(3)


def _job(node: Node, view: Array) -> Job | None:
    """For a job that does not store the node. None if that has been stored after all."""
    while not node.is_done:
        job = Job([node], view)
        if job.stored_first is None:
            return job
        compute(job.stored_first)
    return None


def _storage_for(node: Node, context: _native.Context) -> Array:
    """Views of it may be in use already, which must see what is written to the node later."""
    return allocate(context, node.shape, node.dtype) if node.storage is None else node.storage


def _run_into_storage(
    job: Job, nodes: Sequence[Node], targets: Sequence[Array], options: Options
) -> None:
    try:
        job.run(targets, options, are_blank=True)
    except BaseException:
        for node in nodes:
            node.parts.clear()
        recover(node.storage for node in nodes if node.storage is not None)
        raise


def compute(*nodes: Node, options: Options | None = None) -> None:
    """Stores all of these, which are of one context, in one job."""
    with lock_of(nodes[0].context):
        for node in nodes:
            if len(nodes) > 1 and node.is_summary:
                compute(node)
        while left := [node for node in dict.fromkeys(nodes) if not node.is_done]:
            job = Job(left)
            if job.stored_first is not None:
                compute(job.stored_first)
                continue
            context = open_context(left[0].context)
            storages = [_storage_for(node, context) for node in left]
            _run_into_storage(job, left, storages, on(context, options))
            for node, storage in zip(left, storages, strict=True):
                node.finish(storage)


def _compute_part(node: Node, array: Array) -> Array | None:
    """The values of a view, or None if all of the node has been computed instead.

    They go to their place in the node's storage, unless that would be on disk.
    """
    context, is_in_ram = open_context(node.context), node.nbytes <= limits.most_bytes_in_ram()
    first = tuple(itertools.takewhile(lambda step: step[0] != "_broadcast", array._steps))
    whole = Array._defer(node.context, (array._format, array.itemsize, node.shape), node)
    part = replayed(whole, first)
    region = region_of(part)
    if region.size == node.size:
        compute(node)
        return None
    if region not in node.parts:
        if not (job := _job(node, part)):
            return None
        if is_in_ram:
            storage = _storage_for(node, context)
            target = replayed(storage, first)
        else:
            storage, target = None, allocate(context, part.shape, part.dtype)
        _run_into_storage(job, [node], [target], Options(context))
        if not is_in_ram or len(node.parts) >= limits.MOST_NODES:
            node.parts.clear()
        node.storage, node.parts[region] = storage, target
    return replayed(node.parts[region], array._steps[len(first) :])


def evaluate(array: Array, need: int) -> Array:
    """As fp_evaluate()."""
    if isinstance(proxy := array._node, Proxy):
        if need != NEED_WHOLE:
            return evaluate(proxy.values(), need)
        array._become(evaluate(proxy.lasting(), need))
    if (node := node_of(array)) is None:
        return array
    if need == NEED_LAYOUT:
        return stand_in(open_context(node.context), array.shape, array.dtype)
    if need == NEED_VALUES and array._steps and 0 in array.shape:
        return allocate(open_context(node.context), array.shape, array.dtype)
    if need == NEED_WHOLE or not array._steps:
        compute(node)
    else:
        with lock_of(node.context):
            if not node.is_done and (values := _compute_part(node, array)) is not None:
                return values
    node_of(array)
    return array


# ---- Before an array changes ----


def watch(operand: Operand) -> None:
    """Keeps the operand's values from changing. Its array must be in Ferry's custody."""
    if operand.array._custody == BORROWED:
        operand.array, lender = operand.array._twin()
        if id(lender) not in _lenders:
            _lenders.add(id(lender))
            weakref.finalize(lender, _end_borrow, id(lender), lender._place).atexit = False
    operand.watch()


_lenders: set[int] = set()  # the id of each borrow whose end is awaited


def _end_borrow(lender: int, span: places.Span) -> None:
    """Where the device cannot be used now, the borrow lasts until its readers have gone."""
    _lenders.discard(lender)
    readers = _readers_at(places.Place(span[0], span[1]))
    for context in {operand.context for operand in readers}:
        with contextlib.suppress(Error, RuntimeError), taking_if_free(context, 1) as is_taken:
            if is_taken:
                _protect([operand for operand in readers if operand.context is context])


def _readers_at(place: places.Place) -> list[Operand]:
    return [own for own in listed(shared_readers) if own.place and place.meets(own.place)]


def _readers_of(array: Array | None, span: places.Span) -> list[Operand]:
    own = [] if array is None else listed(array._readers)
    return own + _readers_at(places.place_of(array, span)) if shared_readers else own


def before_write(array: Array | None, span: places.Span) -> None:
    """The array, or else plain memory, is about to change."""
    _protect(_readers_of(array, span))


@contextlib.contextmanager
def _replacing(file: File) -> Iterator[None]:
    """A new file takes the place of whatever is at its path."""
    if shared_readers:
        _protect(_readers_at(places.place_replaced_by(file)))
    yield
    for operand in _readers_at(places.Place(draft=file)):
        operand.place = places.place_of(operand.array, operand.array._place)
        operand.stamp = stamp_of(operand.place)


File.around_commit = _replacing


def _protect(operands: Sequence[Operand]) -> None:
    """Their nodes are computed, or else given snapshots, whichever takes less memory."""
    for context in {operand.context for operand in operands if not operand.context.forked}:
        with lock_of(context):
            own = [operand for operand in operands if operand.context is context]
            _compute_if_possible(_summaries_above(own))
            views = {_identity(each.array): without_repeats(each.array) for each in _unread(own)}
            results = sum(node.nbytes for node in set(_unread(own).values()))
            if results <= sum(view.nbytes for view in views.values()):
                _compute_if_possible(list(_unread(own).values()))
            _take_snapshots(list(_unread(own)))


def _identity(array: Array) -> Hashable:
    """Equal only for arrays of the same values."""
    dataset, steps = getattr(array, "_origin", (array, ()))
    return id(dataset), steps


def _unread(operands: Sequence[Operand]) -> dict[Operand, Node]:
    return {own: node for own in operands if own.readers is not None and (node := own.node())}


def _compute_if_possible(nodes: list[Node]) -> None:
    """Whatever fails will do so again when the values are needed, which is where to raise it."""
    # The latest go first, which frees those that only they needed.
    left = [weakref.ref(node) for node in sorted(nodes, key=lambda node: -node.number)]
    nodes.clear()
    for each in left:
        if (node := each()) is not None:
            with contextlib.suppress(Error):
                compute(node)


def _summaries_above(operands: Sequence[Operand]) -> list[Node]:
    """Once they are computed, the large nodes that only they need are gone."""
    found = set(_unread(operands).values())
    unvisited = list(found)
    while unvisited:
        above = set(_unread(listed(unvisited.pop().readers)).values()) - found
        found |= above
        unvisited += above
    return [node for node in found if node.is_summary]


def _take_snapshots(operands: Sequence[Operand]) -> None:
    taken: dict[Hashable, Array] = {}
    for operand, array in [(own, own.array) for own in operands]:
        try:
            if operand.stamp:
                operand.stamp.check([array])
            if (key := _identity(array)) not in taken:
                taken[key] = snapshot(array, open_context(operand.context))
            operand.keep(taken[key])
        except (LostError, FileError) as failure:
            operand.failure = copy.copy(failure)  # without its traceback
            operand.keep(stand_in(open_context(operand.context), array.shape, array.dtype))


# ---- Copying ----


def copy_deferred(arrays: tuple[Any, Array], options: Options | None) -> None:
    """As ferry.copy(), which it calls for a deferred source. It computes straight into `dst`."""
    dst, src = arrays[0], resolved(arrays[1])
    if (node := node_of(src)) is None or dst is None or 0 in src.shape:
        _native.copy((dst, evaluate(src, NEED_LAYOUT if dst is None else NEED_VALUES)), options)
        return
    context = (options and options.context) or open_context(node.context)
    options = on(context, options)
    if isinstance(dst, Array):
        evaluate(dst, NEED_WHOLE)
    if not isinstance(dst, Array) or dst._context is not context:
        dst = adapt(dst, "dst", context, writes=True)
    is_read_only = dst.readonly if isinstance(dst, Array) else not dst.flags.writeable
    if (dst.shape, dst.dtype) != (src.shape, src.dtype) or is_read_only:
        _native.copy((dst, stand_in(context, src.shape, src.dtype)), options)  # it raises the error
    target = _without_geometry(dst) if isinstance(dst, Array) else _plain(dst, context)
    with lock_of(node.context):
        if not node.is_done and _can_move_to(node, src, target):
            is_copied = _move(node, src, target, options)
        else:
            target._warn_readers()
            job = _job(node, src)
            if is_copied := job is not None:
                job.run([target], options, are_blank=False)
    if not is_copied:
        _native.copy((dst, evaluate(src, NEED_VALUES)), options)


def _plain(memory: Any, context: _native.Context) -> Array:
    return _native.wrap(context, memory, "dst", True, False)


def _can_move_to(node: Node, src: Array, target: Array) -> bool:
    """Whether the copy spoils what the node reads, and the target can hold its values instead."""
    dataset = places.dataset_of(target)
    if isinstance(dataset, File) and dataset.new is not None:
        spoilt = _readers_at(places.place_replaced_by(dataset)) if shared_readers else []
    elif target._custody in (OWNED, BORROWED) or (
        isinstance(dataset, File) and dataset.info.format != "hdf5"  # which may pack its values
    ):
        spoilt = _readers_of(target, target._place)
    else:
        return False
    is_all = node.storage is None and region_of(src) == node.region
    return is_all and not set(_unread(spoilt).values()).isdisjoint(nodes_under([node]))


def _move(node: Node, src: Array, target: Array, options: Options) -> bool:
    """Computes the node into the target, which it reads from then on.

    So `x += y` needs no copy of `x` for the sake of `x + y`, which is about to be dropped.
    """
    if not (job := _job(node, src)):
        return False
    if not places.place_of(target, target._place).draft:  # which spoils nothing until its commit
        node.take(None)  # the nodes that only it needed go, and so need no protection
    job.run([target], options, are_blank=False)
    operand = Operand(target, node.context)
    watch(operand)
    node.take(Recipe(sources.identity(node.dtype), {"a0": operand}, {}, "dst"))
    node.spent = 0
    return True
