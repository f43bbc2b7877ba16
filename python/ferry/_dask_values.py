"""The values of a pipeline's arrays between its excerpts, as Dask arrays."""

from __future__ import annotations

import collections
import itertools
import uuid
from collections.abc import Mapping
from typing import Any

import dask.array as da
from dask.highlevelgraph import HighLevelGraph
from dask.task_spec import Alias, Task, TaskRef

from ._dask_grid import Box, Chunks
from ._dask_launch import Source
from ._dask_tasks import patched
from ._excerpts import Region, Unrolled

# A read looks through no more patches than this for one that it overlaps.
_MOST_SEARCHED = 256


def _chunks_in_place(region: Region, patch: da.Array) -> list[list[tuple[int, int]]]:
    """The spans of the whole array that a patch's chunks fill, along each of that's axes."""
    sizes, axes = iter(patch.chunks), []
    for axis, (begin, _) in enumerate(region.box):
        own = (1,) if region.dropped >> axis & 1 else next(sizes)
        axes.append(list(itertools.pairwise(itertools.accumulate(own, initial=begin))))
    return axes


class Values:
    """Dask copies a graph's list of layers for each array that is made from it, which would take
    time in the square of the excerpts. So the layers are gathered here, the arrays between have
    only names, and a result is given the whole graph at the end."""

    def __init__(self, unrolled: Unrolled, given: Mapping[int, Any]) -> None:
        self._unrolled = unrolled
        self._layers: dict[str, Any] = {}
        self._dependencies: dict[str, set[str]] = {}
        self._wholes = {array: self._gathered(own) for array, own in given.items()}
        # What has been written to parts of each array since then, oldest first.
        self._patches: dict[int, list[tuple[Region, da.Array]]] = {}
        self._models = {own.shape: own.chunks for own in given.values() if self._is_lazy(own)}

    @staticmethod
    def _is_lazy(value: Any) -> bool:
        return isinstance(value, da.Array)

    def _gathered(self, value: Any) -> Any:
        if not self._is_lazy(value):
            return value
        for name, layer in value.dask.layers.items():
            self._layers.setdefault(name, layer)
            self._dependencies.setdefault(name, value.dask.dependencies[name])
        return self._named(value.name, value)

    @staticmethod
    def _named(name: str, like: da.Array) -> da.Array:
        return da.Array(HighLevelGraph({name: {}}, {name: set()}), name, like.chunks, meta=like)

    def is_zeros(self, array: int) -> bool:
        return array not in self._wholes and array not in self._patches

    def chunks(self, array: int) -> Chunks:
        """Those that it has, or else those of an argument of its shape, or else Dask's choice."""
        shape, dtype = self._unrolled.wholes[array]
        if self._is_lazy(own := self._wholes.get(array)):
            return tuple(own.chunks)  # type: ignore[union-attr]
        found = self._models.get(shape) or da.core.normalize_chunks("auto", shape, dtype=dtype)
        return tuple(found)

    def _whole(self, array: int) -> Any:
        if array not in self._wholes:
            shape, dtype = self._unrolled.wholes[array]
            zeros = da.zeros(shape, dtype=dtype, chunks=self.chunks(array))
            self._wholes[array] = self._gathered(zeros)
        return self._wholes[array]

    def _apply_patches(self, array: int) -> None:
        old, patches = self._whole(array), self._patches.pop(array)
        source, name = Source(old), f"patched-{uuid.uuid4().hex}"
        found: dict[tuple[int, ...], list[tuple[Box, TaskRef]]] = collections.defaultdict(list)
        for region, patch in patches:
            places = itertools.product(*_chunks_in_place(region, patch))
            for place, own in zip(
                places, itertools.product(*map(range, patch.numblocks)), strict=True
            ):
                crossed = (source.cross(axis, [span]) for axis, span in enumerate(place))
                for chunk in itertools.product(*crossed):
                    found[tuple(i for i, _, _ in chunk)].append(
                        (place, TaskRef((patch.name, *own)))
                    )
        tasks = {}
        boxes = itertools.product(*_chunks_in_place(self._unrolled.all_of(array), old))
        for box, index in zip(boxes, itertools.product(*map(range, old.numblocks)), strict=True):
            key, chunk = (name, *index), TaskRef((old.name, *index))
            tasks[key] = Alias(key, chunk.key)
            if index in found:
                where, refs = zip(*found[index], strict=True)
                tasks[key] = Task(key, patched, chunk, box, where, *refs)
        self._layers[name] = tasks
        self._dependencies[name] = {old.name, *(patch.name for _, patch in patches)}
        self._wholes[array] = self._named(name, old)

    def read(self, region: Region) -> Any:
        """A Dask array, or a NumPy one if it is from a constant."""
        patches = self._patches.get(region.array, [])
        latest = next((each for each in reversed(patches) if each[0].meets(region)), None)
        if latest and latest[0] == region:
            return latest[1]
        if latest or len(patches) > _MOST_SEARCHED:
            self._apply_patches(region.array)
        whole = self._whole(region.array)
        if self._unrolled.is_whole(region):
            return whole
        key = tuple(
            begin if region.dropped >> axis & 1 else slice(begin, end)
            for axis, (begin, end) in enumerate(region.box)
        )
        return self._gathered(whole[(*key, ...)])

    def write(self, region: Region, value: da.Array) -> None:
        if self._unrolled.is_whole(region):
            self._wholes[region.array] = self._gathered(value)
            self._patches.pop(region.array, None)
        else:
            self._patches.setdefault(region.array, []).append((region, self._gathered(value)))

    def results(self, arrays: Mapping[str, int]) -> dict[str, da.Array]:
        found = {name: self.read(self._unrolled.all_of(array)) for name, array in arrays.items()}
        graph = HighLevelGraph(self._layers, self._dependencies)
        return {
            name: da.Array(graph.cull_layers([own.name]), own.name, own.chunks, meta=own)
            for name, own in found.items()
        }
