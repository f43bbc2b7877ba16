"""Where to cut a launch on Dask arrays, and which block of each output a part makes."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

Span = tuple[int, int]
Box = tuple[Span, ...]
Cover = tuple[tuple[Span, ...], ...]  # every combination of its axes' spans
Chunks = tuple[tuple[int, ...], ...]


class Footprint(NamedTuple):
    touched: Cover | None
    written: Cover | None
    follows: tuple[int, ...]
    reduction: str | None


Survey = Callable[[Box], Mapping[str, Footprint]]


class Band(NamedTuple):
    """The axis of an output that the slabs along one index variable share out."""

    axis: int
    spans: tuple[Span, ...]  # one for each slab; they fill the axis, and some may be empty


@dataclass
class Grid:
    slabs: list[tuple[Span, ...]]  # of each index variable
    bands: dict[str, dict[int, Band]]  # by output, then by index variable
    obstacles: list[str]  # why variables that Dask's chunks ask to cut were left whole
    # The outputs that parts with the same block take in turn, each from the one before.
    in_turn: Collection[str] = ()

    def places(self) -> Iterator[tuple[int, ...]]:
        return itertools.product(*(range(len(slabs)) for slabs in self.slabs))

    def part(self, place: Sequence[int]) -> Box:
        return tuple(slabs[i] for slabs, i in zip(self.slabs, place, strict=True))

    def block(self, name: str, shape: Sequence[int], place: Sequence[int]) -> Box:
        spans = [(0, extent) for extent in shape]
        for variable, band in self.bands[name].items():
            spans[band.axis] = band.spans[place[variable]]
        return tuple(spans)

    def edges(self, name: str, shape: Sequence[int]) -> list[list[Span]]:
        """The spans of an output's chunks, along each axis."""
        axes = [[(0, extent)] for extent in shape]
        for band in self.bands[name].values():
            axes[band.axis] = sorted(span for span in band.spans if span[0] < span[1])
        return axes


def box_shape(box: Box) -> tuple[int, ...]:
    return tuple(end - begin for begin, end in box)


def cover_size(cover: Cover) -> int:
    return math.prod(sum(box_shape(spans)) for spans in cover)


def _cut_like(sizes: Sequence[int], extent: int, granule: int) -> tuple[Span, ...]:
    total = sum(sizes)
    cuts = {end * extent // total // granule * granule for end in itertools.accumulate(sizes)}
    cuts.discard(extent // granule * granule)
    return tuple(itertools.pairwise(sorted(cuts | {0, extent})))


def _share_out(hulls: Sequence[Span | None], extent: int) -> tuple[Span, ...] | None:
    """Grows the spans to fill an axis, unless some overlap."""
    order = sorted((hull, i) for i, hull in enumerate(hulls) if hull)
    if len(order) < 2 or any(a[1] > b[0] for (a, _), (b, _) in itertools.pairwise(order)):
        return None
    edges = [0, *(hull[0] for hull, _ in order[1:]), extent]
    spans = {i: span for (_, i), span in zip(order, itertools.pairwise(edges), strict=True)}
    return tuple(spans.get(i, (0, 0)) for i in range(len(hulls)))


def _find_band(
    written: Sequence[Cover | None], shape: Sequence[int], taken: set[int]
) -> Band | None:
    for axis in sorted(set(range(len(shape))) - taken):
        hulls = [(cover[axis][0][0], cover[axis][-1][1]) if cover else None for cover in written]
        if spans := _share_out(hulls, shape[axis]):
            return Band(axis, spans)
    return None


def _try_cut(
    grid: Grid,
    variable: int,
    slabs: tuple[Span, ...],
    survey: Survey,
    outputs: Mapping[str, Sequence[int]],
) -> None:
    whole = [(own[0][0], own[-1][1]) for own in grid.slabs]
    prints = [survey((*whole[:variable], slab, *whole[variable + 1 :])) for slab in slabs]
    bands = {}
    for name, shape in outputs.items():
        taken = {band.axis for band in grid.bands[name].values()}
        if band := _find_band([each[name].written for each in prints], shape, taken):
            bands[name] = band
        elif name not in grid.in_turn and not any(each[name].reduction for each in prints):
            grid.obstacles.append(f"separate parts may write the same elements of '{name}'")
            return
    grid.slabs[variable] = slabs
    for name, band in bands.items():
        grid.bands[name][variable] = band


def _uncut(space: Sequence[tuple[int, int]], outputs: Mapping[str, Sequence[int]]) -> Grid:
    return Grid([((0, extent),) for extent, _ in space], {name: {} for name in outputs}, [])


def halve_until(
    suits: Callable[[Box], bool],
    variable: tuple[int, int],
    survey: Survey,
    outputs: Mapping[str, Sequence[int]],
) -> tuple[Grid, bool]:
    """Cuts the only index variable, given as its extent and granule, until each part suits. It
    also tells whether they all do."""
    extent, granule = variable
    slabs, unjudged, all_suit = [], [(0, extent)], True
    while unjudged:
        begin, end = slab = unjudged.pop()
        middle = begin + (end - begin) // granule // 2 * granule
        does_suit = suits((slab,))
        if does_suit or middle == begin:
            slabs.append(slab)
            all_suit &= does_suit
        else:
            unjudged += [(middle, end), (begin, middle)]
    grid = _uncut([variable], outputs)
    if len(slabs) > 1:
        _try_cut(grid, 0, tuple(slabs), survey, outputs)
    return grid, all_suit and not grid.obstacles


def _spread(follows: Sequence[int], rank: int) -> list[int]:
    """Axes that follow one variable, as in a rotation, move with the others too."""
    spread = list(follows)
    for axis, variable in enumerate(follows[:rank]):
        if variable >= 0 and spread.count(variable) > 1 and axis not in spread:
            spread[axis] = axis
    return spread


def choose_grid(
    space: Sequence[tuple[int, int]],
    survey: Survey,
    chunked: Mapping[str, Chunks],
    outputs: Mapping[str, Sequence[int]],
    in_turn: Collection[str],
) -> Grid:
    """Cuts each index variable, given as its extent and granule, like the Dask axis that follows it
    and has the most chunks, if no two parts then store to one element."""
    grid = _uncut(space, outputs)
    grid.in_turn = in_turn
    whole = survey(grid.part([0] * len(space)))
    for variable, (extent, granule) in enumerate(space):
        followers = [
            sizes
            for name, chunks in chunked.items()
            for sizes, followed in zip(
                chunks, _spread(whole[name].follows, len(space)), strict=False
            )
            if followed == variable and len(sizes) > 1 and sum(sizes) > 0
        ]
        if not followers or extent == 1:
            continue
        slabs = _cut_like(max(followers, key=len), extent, granule)
        if len(slabs) > 1:
            _try_cut(grid, variable, slabs, survey, outputs)
        elif granule == extent:
            grid.obstacles.append(
                "it has atomics, or does not say which elements each of its threads touches"
            )
    return grid
