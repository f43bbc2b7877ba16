"""Whether another program has changed a file since an expression was written."""

import os
import stat
import time
from collections.abc import Hashable, Sequence

from .._array import Array
from .._errors import ArgumentError, FileError
from .._file import File
from .._libraries import class_name
from .._types import layout
from .places import Place, dataset_of
from .sources import extremes
from .views import region_of, replayed

# Files take their times from this clock, which moves every few milliseconds.
_CLOCK_REALTIME_COARSE = 5
_TICK_NS = 20_000_000

# Along each axis of a Zarr array, the numbers that are in the names of some of its files.
_Keys = Sequence[range]


def _keys_of(view: Array) -> _Keys:
    """Those of the files that hold the view. If that is not known there are none, for any file."""
    dataset = dataset_of(view)
    if isinstance(dataset, File) and dataset.info.format == "zarr":
        unit = dataset.info.shards if any(dataset.info.shards) else dataset.info.chunks
    elif class_name(dataset) == "zarr.Array":
        unit = getattr(dataset, "shards", None) or dataset.chunks
    else:
        return ()
    if not view._origin[1] or not view.size:
        return ()
    whole = Array._defer(view._context, layout(dataset.shape, view.dtype), None)
    try:
        ends = extremes(region_of(replayed(whole, view._origin[1])), dataset.shape, view.itemsize)
    except ArgumentError:  # it was reshaped, and its elements are not in C order
        return ()
    return [range(low // n, high // n + 1) for (low, high), n in zip(ends, unit, strict=False)]


def _covering(views: Sequence[Array]) -> _Keys:
    return [
        range(min(own.start for own in along), max(own.stop for own in along))
        for along in zip(*map(_keys_of, views), strict=False)
    ]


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

    def _has_newer_entry(self, folder: str, keys: _Keys) -> bool:
        """A folder's own time shows a chunk that has gone. No program can set such a time back."""
        with os.scandir(folder) as entries:
            for entry in entries:
                numbers = [int(own) for own in entry.name.split(".") if own.isdecimal()]
                if any(own not in along for own, along in zip(numbers, keys, strict=False)):
                    continue
                facts = entry.stat()
                if self.time < facts.st_ctime_ns <= time.time_ns() or (
                    stat.S_ISDIR(facts.st_mode)
                    and self._has_newer_entry(entry.path, keys[len(numbers) :])
                ):
                    return True
        return False

    def check(self, views: Sequence[Array]) -> None:
        """Raises if what these views of the file show may have changed."""
        try:
            has_changed = self._inspect()[0] != self.state or (
                self._is_folder and self._has_newer_entry(self.path, _covering(views))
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
