"""Where the values of borrowed memory and of datasets lie, and whether a file has changed."""

import collections
import os
import stat
import time
from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np

from .._access import Distinct, is_read_only
from .._array import Array
from .._errors import FileError
from .._file import File
from .._identity import Location, locate

# Files take their times from this clock, which moves every few milliseconds.
_CLOCK_REALTIME_COARSE = 5
_TICK_NS = 20_000_000

Span = tuple[int, int, bytes | None]


class Place(NamedTuple):
    begin: int = 0
    end: int = 0
    paths: tuple[str, ...] = ()
    """Files, folders or URLs."""
    draft: File | None = None
    """A new file, which is at no path yet."""
    is_unknown: bool = False

    def meets(self, other: "Place") -> bool:
        return (
            self.is_unknown
            or (self.begin < other.end and other.begin < self.end)
            or (self.draft is not None and self.draft is other.draft)
            or any(_paths_meet(own, theirs) for own in self.paths for theirs in other.paths)
        )


def _paths_meet(first: str, second: str) -> bool:
    if f"{first}/".startswith(f"{second}/") or f"{second}/".startswith(f"{first}/"):
        return True
    try:
        return os.path.samefile(first, second)
    except OSError:
        return False


def dataset_of(array: Array) -> Any:
    dataset = getattr(array, "_origin", (None,))[0]
    return dataset.dataset if isinstance(dataset, Distinct) else dataset


def _location(dataset: Any) -> Location | None:
    if not isinstance(dataset, File):
        found = locate(dataset, lasts=True)
    elif dataset.info.format == "zarr":
        found = Location(os.path.join(dataset.info.location, dataset.info.member))
    else:
        found = Location(dataset.info.location)
    if found is None or "://" in found.path:
        return found
    return found._replace(path=os.path.realpath(found.path))


def place_replaced_by(file: File) -> Place:
    location = _location(file)
    return Place(paths=(os.fsdecode(os.path.realpath(file.path)), *(location or ())[:1]))


def place_of(array: Array | None, span: Span) -> Place:
    """`span` is the array's `_place`, or that of plain memory."""
    dataset = None if array is None else dataset_of(array)
    if dataset is None or isinstance(dataset, np.ndarray):
        return Place(span[0], span[1], (os.fsdecode(span[2]),) if span[2] else ())
    if isinstance(dataset, File) and dataset.new is not None:
        return Place(draft=dataset)
    if location := _location(dataset):
        return Place(paths=(location.path,))
    return Place(is_unknown=array is not None and not isinstance(array._origin[0], Distinct))


def shows_changes(array: Array) -> bool:
    """Whether a dataset is a file that is open to inspection, or else too far away to read now.

    Other libraries hold back what they write to a container, and the rest is in their memory.
    """
    dataset = dataset_of(array)
    if isinstance(dataset, File):
        return dataset.new is None
    location = _location(dataset)
    if location is None or "://" in location.path:
        return location is not None and location.is_remote
    return not location.member or is_read_only(dataset)


class Stamp:
    """The state of a file, or of a folder of chunks, when an expression was written."""

    def __init__(self, path: str) -> None:
        self.path, self.time = path, time.time_ns()
        self.state, facts = self._inspect()
        self._is_folder = facts is not None and stat.S_ISDIR(facts.st_mode)
        # A change must not get the same time as the write before it.
        if self._is_folder or (facts and self.time - facts.st_mtime_ns < _TICK_NS):
            while 0 <= self.time - time.clock_gettime_ns(_CLOCK_REALTIME_COARSE) < _TICK_NS:
                time.sleep(0.0002)

    def _inspect(self) -> tuple[Hashable, os.stat_result | None]:
        try:
            facts = os.stat(self.path)
        except OSError:
            return None, None
        return (facts.st_dev, facts.st_ino, facts.st_size, facts.st_mtime_ns), facts

    def _has_newer_entry(self, most: int) -> bool:
        """It goes level by level, since a folder's own time shows a chunk that was renamed in."""
        folders = collections.deque([self.path])
        while folders and most > 0:
            with os.scandir(folders.popleft()) as entries:
                for entry, _ in zip(entries, range(most), strict=False):
                    facts, most = entry.stat(), most - 1
                    if self.time < facts.st_mtime_ns <= time.time_ns():
                        return True
                    if stat.S_ISDIR(facts.st_mode):
                        folders.append(entry.path)
        return False

    def check(self, most_entries: int) -> None:
        try:
            has_changed = self._inspect()[0] != self.state or (
                self._is_folder and self._has_newer_entry(most_entries)
            )
        except FileNotFoundError:
            has_changed = True
        if has_changed:
            raise FileError(
                f"{self.path} has changed or gone since an expression was written that reads it; "
                "take ferry.array() of the expression before that happens"
            )


def stamp_of(place: Place) -> Stamp | None:
    return Stamp(place.paths[0]) if place.paths and "://" not in place.paths[0] else None
