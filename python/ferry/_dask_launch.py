"""One launch on Dask arrays, as tasks that each run one part of it."""

from __future__ import annotations

import bisect
import collections
import itertools
import math
import operator
import uuid
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import dask.array as da
import numpy as np
from dask.highlevelgraph import HighLevelGraph
from dask.task_spec import DataNode, Task, TaskRef
from numpy.typing import NDArray

from . import _native
from ._adapt import adapt
from ._dask_grid import (
    Box,
    Chunks,
    Cover,
    Footprint,
    Grid,
    Span,
    choose_grid,
    cover_size,
    halve_until,
)
from ._dask_tasks import FAN_IN, Job, Whole, Window, combine, cut_out, run_part, run_whole
from ._devices import Device, Recipe, checking_context, follow_recipe
from ._errors import UnsupportedError
from ._kernel import POSITIONS, REDUCTIONS, Kernel
from ._options import Options
from ._types import BFLOAT16, DTYPES

# An array that cannot be split is joined into one chunk if it has no more bytes than this. A part
# that would need more of an array, and several chunks of it, is made smaller.
_LARGEST_GATHERED = 128 << 20
_MOST_CHUNKS_GATHERED = 4


def _cover(axes: Sequence[tuple[Sequence[int], Sequence[int]]] | None) -> Cover | None:
    return None if axes is None else tuple(tuple(zip(*ends, strict=True)) for ends in axes)


class _Surveyor:
    """Asks about a launch on arrays that hold nothing."""

    def __init__(self, job: Job) -> None:
        is_foreign = job.kernel._foreign is not None
        device = follow_recipe(job.recipe) if is_foreign else Device(checking_context())
        self._kernel, self._constants, self._context = job.kernel, job.constants, device._context
        self._options = Options(device._context)
        self._arguments = job.bind({name: Window(own) for name, own in job.wholes.items()}, device)

    def whole(self, name: str) -> Whole:
        return Whole(*self._kernel._infer(self._arguments, name, self._options))

    def space(self) -> list[tuple[int, int]]:
        found = _native.index_space(self._kernel._program, self._arguments, self._options)
        return list(zip(*found, strict=True))

    def constants(self) -> dict[str, NDArray[Any]]:
        """Those that are arrays, as the launch takes them."""
        numbers = {dtype: number for number, dtype in DTYPES.items()}
        found = {}
        for each in self._kernel.parameters:
            if each.is_array and each.name in self._constants:
                declared = 0 if each.dtype is None else numbers[each.dtype]
                given = self._constants[each.name]
                found[each.name] = np.array(adapt(given, each.name, self._context, False, declared))
        return found

    def unroll(self) -> list[Any] | None:
        return _native.unroll(self._kernel._program, self._arguments, self._options)

    def __call__(self, part: Box) -> dict[str, Footprint]:
        corners = tuple(begin for begin, _ in part), tuple(end for _, end in part)
        options = self._options._replace(part=corners)
        found = _native.footprints(self._kernel._program, self._arguments, options)
        return {
            name: Footprint(_cover(touched), _cover(written), follows, (None, *REDUCTIONS)[how])
            for name, (touched, written, follows, how) in found.items()
        }


class Source:
    """The chunks of one Dask array."""

    def __init__(self, array: da.Array) -> None:
        self.array = array
        self._edges = [[0, *itertools.accumulate(sizes)] for sizes in array.chunks]

    def cross(self, axis: int, spans: Sequence[Span]) -> list[tuple[int, Span, slice | None]]:
        """Each chunk's number, what it holds of the spans, and where that is unless it is all."""
        edges, crossed = self._edges[axis], []
        for begin, end in spans:
            for i in range(bisect.bisect_right(edges, begin) - 1, bisect.bisect_left(edges, end)):
                low, high = span = max(edges[i], begin), min(edges[i + 1], end)
                is_all = span == (edges[i], edges[i + 1])
                cut = None if is_all else slice(low - edges[i], high - edges[i])
                crossed += [(i, span, cut)] if low < high else []
        return crossed

    def pieces(self, cover: Cover, tasks: dict[Any, Any]) -> Iterator[tuple[Box, Any]]:
        """Where each piece of the cover lies, and its key. A halo is cut out by a task of its own,
        which can run where its chunk is."""
        name = self.array.name
        halo, everything = f"halo-{name}", slice(None)
        for crossed in itertools.product(*map(self.cross, itertools.count(), cover)):
            index, box, cuts = zip(*crossed, strict=True) if crossed else ((), (), ())
            key: Any = (name, *index)
            if any(cuts):
                key, whole_key = (halo, *itertools.chain(*box)), key
                within = tuple(cut or everything for cut in cuts)
                tasks[key] = Task(key, cut_out, TaskRef(whole_key), within)
            yield box, key


def _needed_bytes(array: da.Array, footprint: Footprint) -> int:
    return int(cover_size(footprint.touched) * array.itemsize) if footprint.touched else 0


def is_one_chunk(array: da.Array) -> bool:
    return all(sum(map(bool, sizes)) <= 1 for sizes in array.chunks)


def _is_too_large(array: da.Array) -> bool:
    """Whether joining it would make too large a chunk."""
    return array.nbytes > _LARGEST_GATHERED and not is_one_chunk(array)


def _rechunked(array: da.Array, footprint: Footprint, can_cut: Sequence[bool]) -> da.Array:
    """Whole along the axes that a part needs whole, where its chunks would make a part too large,
    and cut along the others instead."""
    if is_one_chunk(array) or not footprint.touched:
        return array
    needed = _needed_bytes(array, footprint)
    is_cut = [v >= 0 and can_cut[v] for v in footprint.follows[: array.ndim]]
    if needed == array.nbytes <= _LARGEST_GATHERED and not any(is_cut):
        return array.rechunk(-1)
    chunk_bytes = math.prod(array.chunksize) * array.itemsize
    is_large = needed > max(_LARGEST_GATHERED, _MOST_CHUNKS_GATHERED * chunk_bytes)
    is_gathered = any(n > 1 and not cut for n, cut in zip(array.numblocks, is_cut, strict=True))
    if not is_large or not is_gathered or not any(is_cut):
        return array
    chunks = tuple("auto" if cut else -1 for cut in is_cut)
    return array.rechunk(chunks, block_size_limit=_LARGEST_GATHERED // 2)


def _refuse_gathering(
    kernel: Kernel, name: str, array: da.Array, footprint: Footprint, grid: Grid
) -> None:
    if is_one_chunk(array) or not _LARGEST_GATHERED < array.nbytes == _needed_bytes(
        array, footprint
    ):
        return
    reason = grid.obstacles[0] if grid.obstacles else f"a part may touch any element of '{name}'"
    raise UnsupportedError(
        f"kernel '{kernel.name}' cannot be split along the chunks of '{name}', since {reason}. "
        f"If '{name}' fits one worker, pass {name}.rechunk(-1)"
    )


def _add_tree(tasks: dict[Any, Any], key: Any, partials: list[Any], job: Job, name: str) -> None:
    how = job.reductions[name]
    dtype = job.wholes[name].dtype
    if dtype in (np.float16, BFLOAT16) and how in ("sum", "product"):
        raise UnsupportedError(
            f"kernel '{job.kernel.name}' cannot be split, since each part would round its share of "
            f"'{name}' to {'bf16' if dtype == BFLOAT16 else 'f16'}; reduce into f32"
        )
    for level in itertools.count():
        if len(partials) <= FAN_IN:
            break
        groups = [partials[at : at + FAN_IN] for at in range(0, len(partials), FAN_IN)]
        partials = []
        for number, group in enumerate(groups):
            inner = (f"combine-{key[0]}", level, number, *key[1:])
            tasks[inner] = Task(inner, combine, how, None, *group)
            partials.append(TaskRef(inner))
    tasks[key] = Task(key, combine, how, dtype, *partials)


def _collect(graph: HighLevelGraph, parts: str, job: Job, grid: Grid, name: str) -> da.Array:
    """One output, from the blocks that the parts make of it."""
    label = f"{name}-{parts}"
    shape, dtype = job.wholes[name]
    makers = collections.defaultdict(list)
    for place in grid.places():
        makers[grid.block(name, shape, place)].append(TaskRef((parts, *place)))
    edges = grid.edges(name, shape)
    tasks: dict[Any, Any] = {}
    for index in itertools.product(*(range(len(spans)) for spans in edges)):
        key = (label, *index)
        refs = makers[tuple(spans[i] for spans, i in zip(edges, index, strict=True))]
        refs = refs[-1:] if name in grid.in_turn else refs
        if len(refs) == 1 and job.reductions[name] not in POSITIONS:
            tasks[key] = Task(key, operator.getitem, refs[0], name)
        else:
            partials = [Task(None, operator.getitem, ref, name) for ref in refs]
            _add_tree(tasks, key, partials, job, name)
    layers = HighLevelGraph({**graph.layers, label: tasks}, {**graph.dependencies, label: {parts}})
    chunks = tuple(tuple(end - begin for begin, end in spans) for spans in edges)
    return da.Array(layers, label, chunks, meta=np.empty((0,) * len(shape), dtype))


def _part_tasks(
    parts: str, job: Job, grid: Grid, survey: _Surveyor, arrays: Mapping[str, da.Array]
) -> dict[Any, Any]:
    tasks: dict[Any, Any] = {f"job-{parts}": DataNode(f"job-{parts}", job)}
    sources = {name: Source(own) for name, own in arrays.items() if not job.reductions.get(name)}
    latest: dict[tuple[str, Box], Any] = {}  # the last part so far to take each block in turn
    for place in grid.places():
        part, key = grid.part(place), (parts, *place)
        footprints = survey(part)
        blocks = {name: grid.block(name, job.wholes[name].shape, place) for name in job.reductions}
        found: dict[tuple[str, Box], Any] = {}
        for name, source in sources.items():
            covers = [footprints[name].touched]
            if name in blocks:
                covers.append(tuple((span,) for span in blocks[name]))
            for cover in (each for each in covers if each is not None):
                found.update(((name, box), own) for box, own in source.pieces(cover, tasks))
        pieces: dict[tuple[str, Box], Any] = {at: TaskRef(own) for at, own in found.items()}
        for name in grid.in_turn:
            if (at := (name, blocks[name])) in latest:
                pieces.pop(at, None)  # so that it comes last, and covers the others
                pieces[at] = Task(None, operator.getitem, TaskRef(latest[at]), name)
            latest[at] = key
        shared = TaskRef(f"job-{parts}")
        tasks[key] = Task(key, run_part, shared, part, blocks, tuple(pieces), *pieces.values())
    return tasks


def _as_one_task(job: Job, arrays: Mapping[str, da.Array]) -> dict[str, da.Array]:
    """Every output of a call that cannot be cut into parts."""
    key = f"{job.kernel.name}-{uuid.uuid4().hex}"
    joined = [own.rechunk(-1) for own in arrays.values()]
    chunks = [TaskRef((own.name, *(0,) * own.ndim)) for own in joined]
    task = Task(key, run_whole, job, tuple(arrays), *chunks)
    graph = HighLevelGraph.from_collections(key, {key: task}, joined)
    results = {}
    for name in job.reductions:
        label, (shape, dtype) = f"{name}-{key}", job.wholes[name]
        block = (label, *(0,) * len(shape))
        layer = {block: Task(block, operator.getitem, TaskRef(key), name)}
        layers = HighLevelGraph(
            {**graph.layers, label: layer}, {**graph.dependencies, label: {key}}
        )
        meta = np.empty((0,) * len(shape), dtype)
        results[name] = da.Array(layers, label, tuple((extent,) for extent in shape), meta=meta)
    return results


class Launch:
    """A kernel with its arguments. It is cut before it can be given as parts."""

    def __init__(
        self,
        kernel: Kernel,
        recipe: Recipe | None,
        arrays: Mapping[str, da.Array],
        constants: Mapping[str, Any],
    ) -> None:
        self.arrays = dict(arrays)
        wholes = {name: Whole(own.shape, own.dtype) for name, own in arrays.items()}
        job = Job(kernel, recipe, constants, wholes, {})
        self.survey = _Surveyor(job)
        outputs = [each.name for each in kernel.parameters if each.is_array and each.role != "in"]
        wholes = {**wholes, **{name: self.survey.whole(name) for name in outputs}}
        self.job = replace(job, wholes=wholes, reductions=dict.fromkeys(outputs))
        self.shapes = {name: wholes[name].shape for name in outputs}
        self._in_turn: list[str] = []
        # The index variable that each axis of each array follows, or -1.
        self.follows = {name: (-1,) * len(own.shape) for name, own in wholes.items()}

    def cut(self, output_chunks: Mapping[str, Chunks] | None = None) -> None:
        """Chooses parts that suit the chunks, unless the launch has no one index space."""
        self.space = self.survey.space()
        whole = self.survey(tuple((0, extent) for extent, _ in self.space))
        declared = {each.name: each.reduction for each in self.job.kernel.parameters}
        reductions = {name: whole[name].reduction or declared[name] for name in self.shapes}
        self.job = replace(self.job, reductions=reductions)
        self.follows = {name: footprint.follows for name, footprint in whole.items()}
        chunks = {name: own.chunks for name, own in self.arrays.items()}
        self.grid = choose_grid(
            self.space, self.survey, {**chunks, **(output_chunks or {})}, self.shapes, self._in_turn
        )

    def _inputs(self) -> list[str]:
        return [name for name in self.arrays if not self.job.reductions.get(name)]

    def _typical_part(self) -> Box:
        return self.grid.part([len(slabs) // 2 for slabs in self.grid.slabs])

    def are_samples_local(self) -> bool:
        """Whether a part in the middle is local, and one at a corner."""
        corner = self.grid.part([0] * len(self.space))
        return all(map(self._is_local, {self._typical_part(), corner}))

    def _is_local(self, part: Box) -> bool:
        """Whether a part needs little more of each array than a chunk holds. A small chunk is
        allowed a wider halo, since its task costs more than its work."""
        footprints = self.survey(part)
        for name in self._inputs():
            array = self.arrays[name]
            chunk = math.prod(array.chunksize) * array.itemsize
            if _needed_bytes(array, footprints[name]) > max(2 * chunk, min(4 * chunk, 4 << 20)):
                return False
        return True

    def cut_by_need(self) -> bool:
        """Cuts a space of one variable into runs that are each local, and tells if they all are."""
        self.grid, are_local = halve_until(self._is_local, self.space[0], self.survey, self.shapes)
        return are_local

    def _take_small_outputs_in_turn(self) -> None:
        """Parts that may store to the same elements can still run one after another."""
        self._in_turn = [
            name
            for name, (shape, dtype) in self.job.wholes.items()
            if name in self.shapes
            and not self.job.reductions[name]
            and math.prod(shape) * dtype.itemsize <= _LARGEST_GATHERED
        ]
        self.cut()

    def suit_chunks(self, given: Collection[str]) -> None:
        """Changes the chunks that would make a part too large. If that is no cure for one of the
        arrays that were `given` as Dask's, it refuses."""
        is_one_part = all(len(slabs) == 1 for slabs in self.grid.slabs)
        if is_one_part and self.grid.obstacles and any(map(_is_too_large, self.arrays.values())):
            self._take_small_outputs_in_turn()
        typical = self.survey(self._typical_part())
        can_cut = [granule < extent for extent, granule in self.space]
        suited = {
            name: _rechunked(self.arrays[name], typical[name], can_cut) for name in self._inputs()
        }
        if any(own is not self.arrays[name] for name, own in suited.items()):
            self.arrays.update(suited)
            self.cut()
            typical = self.survey(self._typical_part())
        for name in suited:
            if name in given:
                _refuse_gathering(
                    self.job.kernel, name, self.arrays[name], typical[name], self.grid
                )

    def as_parts(self) -> dict[str, da.Array]:
        parts = f"{self.job.kernel.name}-{uuid.uuid4().hex}"
        tasks = _part_tasks(parts, self.job, self.grid, self.survey, self.arrays)
        graph = HighLevelGraph.from_collections(parts, tasks, list(self.arrays.values()))
        return {name: _collect(graph, parts, self.job, self.grid, name) for name in self.shapes}

    def as_one_task(self) -> dict[str, da.Array]:
        return _as_one_task(self.job, self.arrays)

    def joined_if_small(self, refusal: UnsupportedError) -> dict[str, da.Array]:
        """Runs what cannot be split as one task, unless it would have to join a large array."""
        for name, own in self.arrays.items():
            if _is_too_large(own):
                raise with_hint(refusal, name) from None
        return self.as_one_task()


def with_hint(refusal: UnsupportedError, name: str) -> UnsupportedError:
    return UnsupportedError(
        f"{refusal}. If the arrays fit one worker, pass each as one chunk: {name}.rechunk(-1)"
    )
