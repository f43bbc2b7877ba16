"""The calls of an unrolled pipeline, and kernels that make a few of them (ferry/parts.h)."""

from __future__ import annotations

import bisect
import collections
import functools
import itertools
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ._dask_grid import Box, box_shape
from ._dask_tasks import Whole, overlap
from ._kernel import ROLES, Kernel, Parameter, Source
from ._types import DTYPES, Layout, layout

_CALL, _DECLARE, _COPY, _SWAP = range(1, 5)  # ferry_step_kind


class Region(NamedTuple):
    """An array, or a part of one. Arrays that are swapped exchange their numbers."""

    array: int
    box: Box
    dropped: int  # a bit for each axis that the callee does not see

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(n for at, n in enumerate(box_shape(self.box)) if not self.dropped >> at & 1)

    def meets(self, other: Region) -> bool:
        return self.array == other.array and all(a < b for a, b in overlap(self.box, other.box))


class Operand(NamedTuple):
    region: Region
    name: str
    dtype: np.dtype[Any]
    role: str
    overwrites: bool


class Call(NamedTuple):
    """A kernel's, or else a copy."""

    kind: int
    name: str | None
    code: bytes
    operands: tuple[Operand, ...]

    def writes(self) -> Iterator[Operand]:
        return (each for each in self.operands if each.role != "in")


def _copy(source: Operand, target: Operand) -> Call:
    ends = (
        source._replace(role="in", overwrites=False),
        target._replace(role="out", overwrites=True),
    )
    return Call(_COPY, None, b"", ends)


class Unrolled:
    """The calls of a launch, from its steps and from the shapes and types of its arrays."""

    def __init__(self, steps: Iterable[Any], arrays: Sequence[Whole], outputs: Iterable[int]):
        self.calls: list[Call] = []
        self.wholes = list(arrays)
        self.holders = list(range(len(arrays)))  # the array that has the value of each of C's
        for kind, name, code, operands in steps:
            if kind == _DECLARE:
                _, _, type_number, _, _, _, shape, _ = operands[0]
                self.holders.append(self._add_array(Whole(shape, DTYPES[type_number])))
                continue
            own = tuple(itertools.starmap(self._operand, operands))
            if kind == _SWAP:
                self._swap(own[0], own[1], operands[0][0], operands[1][0])
            else:
                self.calls.append(Call(kind, name, code, own))
        self._results = {self.holders[each] for each in outputs}
        # For each array, the calls that use it, and whether each needs the values that it finds.
        self._uses: dict[int, list[tuple[int, bool]]] = collections.defaultdict(list)
        for number, call in enumerate(self.calls):
            needs: dict[int, bool] = collections.defaultdict(bool)
            for each in call.operands:
                needs[each.region.array] |= not (each.overwrites and self.is_whole(each.region))
            for array, does in needs.items():
                self._uses[array].append((number, does))

    def _add_array(self, whole: Whole) -> int:
        self.wholes.append(whole)
        return len(self.wholes) - 1

    def _operand(self, array: int, name: str, type_number: int, role: int, *rest: Any) -> Operand:
        overwrites, begin, end, dropped = rest
        region = Region(self.holders[array], tuple(zip(begin, end, strict=True)), dropped)
        return Operand(region, name, DTYPES[type_number], ROLES[role - 1], bool(overwrites))

    def _swap(self, a: Operand, b: Operand, first: int, second: int) -> None:
        if self.is_whole(a.region) and self.is_whole(b.region):
            self.holders[first], self.holders[second] = b.region.array, a.region.array
        else:
            held = a._replace(region=self.all_of(self._add_array(Whole(a.region.shape, a.dtype))))
            self.calls += [_copy(a, held), _copy(b, a), _copy(held, b)]

    def all_of(self, array: int) -> Region:
        return Region(array, tuple((0, extent) for extent in self.wholes[array].shape), 0)

    def is_whole(self, region: Region) -> bool:
        return region == self.all_of(region.array)

    def is_needed(self, array: int, start: int) -> bool:
        """Whether its values before the call of this number matter."""
        uses = self._uses[array]
        at = bisect.bisect_left(uses, (start, False))
        return uses[at][1] if at < len(uses) else array in self._results

    def run_from(self, start: int, most: int) -> list[Call]:
        """The calls that one excerpt can make. It takes each region as an array of its own, so it
        ends before a call that uses one which overlaps another that has been written."""
        calls: list[Call] = []
        written: set[Region] = set()
        for call in self.calls[start : start + most]:
            regions = [each.region for each in call.operands]
            if any(a != b and a.meets(b) for a in regions for b in written):
                break
            calls.append(call)
            written.update(each.region for each in call.writes())
        return calls


# Its arrays as (name, role, layout), and its steps as (kind, name, code, numbers of arrays).
_Description = tuple[tuple[tuple[str, int, Layout], ...], tuple[Any, ...]]


class Excerpt(Kernel):
    """Some calls of a pipeline as one kernel."""

    def __init__(self, pipeline: Kernel, description: _Description) -> None:
        self.name, self._options = pipeline.name, pipeline._options
        self._source, self._foreign, self._description = pipeline._source, None, description
        arrays = [each for each in description[0] if each[1]]
        self.parameters = tuple(
            Parameter(name, ROLES[role - 1], None, len(own[2]), False, None)
            for name, role, own in arrays
        )
        signature = tuple((name, role, 0) for name, role, _ in arrays)
        self._make_programs(signature, description, None, pipeline._program)

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickle, (self._source, self._description, self._options and self._options.batch)


@functools.lru_cache(maxsize=8)
def _pipeline(source: Source) -> Kernel:
    """The excerpts that a worker is sent share their pipeline, and so its compiled code."""
    return Kernel(source)


def _unpickle(source: Source, description: _Description, batch: int | None) -> Kernel:
    return Excerpt(_pipeline(source), description).with_options(batch=batch)


@dataclass(eq=False)
class _Value:
    """What a region holds: an input, or all from one write up to the next that replaces it."""

    operand: Operand
    call: Call | None = None  # the first to write it; None for an input
    start: _Value | None = None  # which it is a copy of, before that call
    replaces: _Value | None = None  # whose temporary it can take over
    uses: int = 0
    number: int = -1  # of its array in the excerpt
    is_temporary: bool = False


def _needed_calls(calls: Sequence[Call], wanted: Collection[Region]) -> list[Call]:
    needed, kept = set(wanted), []
    for call in reversed(calls):
        if any(each.region in needed for each in call.writes()):
            kept.append(call)
            needed -= {each.region for each in call.operands if each.overwrites}
            needed |= {each.region for each in call.operands if not each.overwrites}
    return kept[::-1]


class Draft:
    """An excerpt that gives the last values of the `wanted` regions, and changes no input. What a
    call updates is first copied to a temporary, so that a part can make its own halo of it. With
    `in_place`, what just one call writes is that call's own argument instead. `zeros` has the
    arrays that nothing has written yet."""

    def __init__(
        self,
        calls: Sequence[Call],
        wanted: Collection[Region],
        zeros: Collection[int],
        in_place: bool,
    ) -> None:
        self.inputs: dict[str, Region] = {}  # by parameter, whose first values they are
        self.outputs: dict[str, Region] = {}  # the same for the wanted ones' last values
        self._arrays: list[tuple[str, int, Layout]] = []
        self._steps: list[Any] = []
        self._zeros, self._in_place = zeros, in_place
        self._latest: dict[Region, _Value] = {}
        traced = [(call, self._trace(call)) for call in _needed_calls(calls, wanted)]
        self._results = {self._latest[region]: region for region in wanted}
        for call, values in traced:
            numbers = tuple(self._place(value, values) for value in values)
            self._steps.append((call.kind, call.name, call.code, numbers))
        for value, region in self._results.items():
            if value.is_temporary:
                self._add_copy(value.number, self._add_array(value.operand, "out"))
                self.outputs[self._arrays[-1][0]] = region

    def excerpt(self, pipeline: Kernel) -> Excerpt:
        return Excerpt(pipeline, (tuple(self._arrays), tuple(self._steps)))

    def _trace(self, call: Call) -> list[_Value]:
        """The value that each of its operands is."""
        read = {
            each.region: self._latest.setdefault(each.region, _Value(each))
            for each in call.operands
            if each.role == "in"
        }
        values = []
        for each in call.operands:
            value = read[each.region] if each.role == "in" else self._write(each, call, read)
            value.uses += 1
            values.append(value)
        return values

    def _write(self, operand: Operand, call: Call, read: Collection[Region]) -> _Value:
        region = operand.region
        old = self._latest.get(region)
        own = old if old and old.call and region not in read else None
        if operand.overwrites:
            value = _Value(operand, call, replaces=own)
        elif own:
            value = own
        elif not old and operand.role == "out" and region.array in self._zeros:
            value = _Value(operand, call)
        else:
            value = _Value(operand, call, start=old or _Value(operand))
        if value is not own and value.start:
            value.start.uses += 1
        self._latest[region] = value
        return value

    def _add_array(self, operand: Operand, role: str | None) -> int:
        taken = {name for name, own_role, _ in self._arrays if own_role} if role else set()
        names = itertools.chain([operand.name], map(f"{operand.name}_{{}}".format, range(2, 99)))
        name = next(each for each in names if each not in taken)
        described = layout(operand.region.shape, operand.dtype)
        self._arrays.append((name, ROLES.index(role) + 1 if role else 0, described))
        return len(self._arrays) - 1

    def _add_copy(self, source: int, target: int) -> None:
        self._steps.append((_COPY, None, b"", (source, target)))

    def _needs_no_temporary(self, value: _Value, beside: Sequence[_Value]) -> bool:
        """A call that reduces, or that stores a result, runs on each part's own points alone. So
        its other outputs need no halo."""
        if value.uses > 1 or (value.start and value.start.call):
            return False
        outputs = [each for each in beside if each.call is value.call]
        return self._in_place or any(
            each.operand.role == "reduce"
            or (each.operand.overwrites and each.uses == 1 and each in self._results)
            for each in outputs
        )

    def _place(self, value: _Value, beside: Sequence[_Value]) -> int:
        """Gives the value an array at its first use, beside those of the same call."""
        if value.number >= 0:
            return value.number
        if not value.call or self._needs_no_temporary(value, beside):
            role = "in" if not value.call else "inout" if value.start else "out"
            value.number = self._add_array(value.operand, role)
            name = self._arrays[-1][0]
            if role != "out":
                self.inputs[name] = value.operand.region
            if value in self._results:
                self.outputs[name] = value.operand.region
            return value.number
        old, value.is_temporary = value.replaces, True
        source = self._place(value.start, ()) if value.start else None
        value.number = (
            old.number if old and old.is_temporary else self._add_array(value.operand, None)
        )
        if source is not None:
            self._add_copy(source, value.number)
        return value.number
