"""A pipeline with loops or with several phases, as a series of launches on Dask arrays. Each is an
excerpt of as many calls as make one phase with a modest halo, so chunks exchange halos once for all
of those."""

from __future__ import annotations

import collections
import math
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import dask.array as da
import numpy as np

from ._dask_launch import Launch, is_one_chunk
from ._dask_tasks import Whole
from ._dask_values import Values
from ._errors import UnsupportedError
from ._excerpts import Call, Draft, Region, Unrolled

_MOST_CALLS = 32  # which one phase takes
_MOST_PROBES = 1 << 12


class _Piece(NamedTuple):
    """A launch that has been cut, and the regions that its outputs are."""

    launch: Launch
    outputs: dict[str, Region]


def _is_probe(launch: Launch) -> bool:
    """Whether it reads a grid at a few points that a constant may list, as receivers do."""
    grids = {own.shape for own in launch.arrays.values() if not is_one_chunk(own)}
    return (
        len(launch.space) == 1
        and launch.space[0][0] <= _MOST_PROBES
        and bool(launch.job.constants and grids)
        and all(len(shape) < 3 and shape not in grids for shape in launch.shapes.values())
        and all(math.prod(shape) <= 16 * _MOST_PROBES for shape in launch.shapes.values())
    )


class _Series:
    def __init__(self, launch: Launch, steps: Sequence[Any], given: Collection[str]) -> None:
        self._job = job = launch.job
        names = [each.name for each in job.kernel.parameters if each.is_array]
        arguments = {**launch.survey.constants(), **launch.arrays}
        wholes = [
            job.wholes.get(name) or Whole(arguments[name].shape, arguments[name].dtype)
            for name in names
        ]
        self._outputs = {name: names.index(name) for name in launch.shapes}
        self._unrolled = Unrolled(steps, wholes, self._outputs.values())
        self._values = Values(
            self._unrolled,
            {at: arguments[name] for at, name in enumerate(names) if name in arguments},
        )
        # Any part may have all of these, which were not passed as Dask arrays.
        self._shared = {names.index(name) for name in launch.arrays if name not in given}
        # How many calls an excerpt last took from each place in the source.
        self._lengths: dict[str | None, int] = {}

    def _wanted(self, calls: Sequence[Call], start: int) -> list[Region]:
        """What they write that matters afterwards, in order."""
        written = dict.fromkeys(each.region for call in calls for each in call.writes())
        end = start + len(calls)
        return [each for each in written if self._unrolled.is_needed(each.array, end)]

    def _draft(
        self, calls: Sequence[Call], wanted: Sequence[Region], in_place: bool = False
    ) -> tuple[Launch, Draft]:
        arrays = {each.region.array for call in calls for each in call.writes()}
        draft = Draft(calls, wanted, set(filter(self._values.is_zeros, arrays)), in_place)
        inputs = {name: self._values.read(region) for name, region in draft.inputs.items()}
        lazy = {name: own for name, own in inputs.items() if isinstance(own, da.Array)}
        constants = {name: np.array(own) for name, own in inputs.items() if name not in lazy}
        return Launch(draft.excerpt(self._job.kernel), self._job.recipe, lazy, constants), draft

    def _cut(self, launch: Launch, draft: Draft) -> None:
        """Where no input has chunks to follow, the outputs keep their own."""
        follows_inputs = not all(map(is_one_chunk, launch.arrays.values()))
        launch.cut(
            {
                name: self._values.chunks(region.array)
                for name, region in draft.outputs.items()
                if not follows_inputs and self._unrolled.is_whole(region)
            }
        )

    def _local_piece(self, calls: Sequence[Call], wanted: Sequence[Region]) -> _Piece | None:
        """None unless the calls are one phase, whose parts each need a chunk and a halo."""
        try:
            launch, draft = self._draft(calls, wanted)
            self._cut(launch, draft)
        except UnsupportedError:
            return None
        if _is_probe(launch):
            is_local = launch.cut_by_need()
        else:
            is_local = not launch.grid.obstacles and launch.are_samples_local()
        return _Piece(launch, draft.outputs) if is_local else None

    def _local_pieces(self, calls: Sequence[Call], start: int) -> list[_Piece] | None:
        """One launch gives the largest results, and all that can be made beside them. Each other is
        a probe, which computes again the little that lies around its points."""
        by_shape = collections.defaultdict(list)
        for region in self._wanted(calls, start):
            by_shape[region.shape].append(region)
        if not by_shape:
            return []
        wanted, *others = (by_shape[own] for own in sorted(by_shape, key=math.prod, reverse=True))
        main, probes = self._local_piece(calls, wanted), []
        if not main:
            return None
        for regions in others:
            if joined := self._local_piece(calls, wanted + regions):
                main, wanted = joined, wanted + regions
                continue
            probe = self._local_piece(calls, regions)
            if not probe or (probe.launch.space and not _is_probe(probe.launch)):
                return None
            probes.append(probe)
        return [main, *probes]

    def _longest(self, start: int) -> tuple[int, list[_Piece]]:
        """How many calls can go together from here, which may be none, and their launches."""
        calls = self._unrolled.run_from(start, _MOST_CALLS)
        length = min(self._lengths.get(calls[0].name, len(calls)), len(calls))
        if (pieces := self._local_pieces(calls[:length], start)) is not None:
            return length, pieces
        most, length, best = length - 1, 0, []
        while length < most:
            tried = (length + most + 1) // 2
            if (pieces := self._local_pieces(calls[:tried], start)) is None:
                most = tried - 1
            else:
                length, best = tried, pieces
        if length > 1:
            self._lengths[calls[0].name] = length
        return length, best

    def _run_alone(self, start: int) -> dict[Region, da.Array]:
        """Takes a call as a kernel on Dask arrays is taken, whatever each part needs."""
        calls = self._unrolled.calls[start : start + 1]
        launch, draft = self._draft(calls, self._wanted(calls, start), in_place=True)
        try:
            self._cut(launch, draft)
        except UnsupportedError as refusal:
            made = launch.joined_if_small(refusal)
        else:
            launch.suit_chunks(
                [name for name, own in draft.inputs.items() if own.array not in self._shared]
            )
            made = launch.as_parts()
        return {region: made[name] for name, region in draft.outputs.items()}

    def _take(self, start: int) -> int:
        """Runs the next excerpt, and tells how many calls that makes."""
        length, pieces = self._longest(start)
        made: dict[Region, da.Array] = {}
        try:
            for launch, outputs in pieces:
                results = launch.as_parts()
                made.update((region, results[name]) for name, region in outputs.items())
            made = made if length else self._run_alone(start)
        except UnsupportedError as refusal:
            name = self._unrolled.calls[start].name
            raise UnsupportedError(f"{name}: {refusal}" if name else str(refusal)) from None
        for region, value in made.items():
            self._values.write(region, value)
        return max(length, 1)

    def run(self) -> dict[str, da.Array]:
        start = 0
        while start < len(self._unrolled.calls):
            start += self._take(start)
        holders = self._unrolled.holders
        return self._values.results({name: holders[at] for name, at in self._outputs.items()})


def run_in_excerpts(
    launch: Launch, given: Collection[str], refusal: UnsupportedError
) -> dict[str, da.Array]:
    """Every output of a launch that cannot be split as a whole. If it is not a pipeline's, then
    `refusal` stands."""
    try:
        steps = launch.survey.unroll()
    except UnsupportedError as reason:
        return launch.joined_if_small(reason)
    if steps is None:
        raise refusal from None
    return _Series(launch, steps, given).run()
