"""The dataset behind an array of ferry.open() or ferry.create()."""

import contextlib
import os
import time
from collections.abc import Callable, Hashable
from typing import Any, ClassVar, NamedTuple

import numpy as np

from . import _native
from ._axes import Axes, from_fields
from ._errors import FileError

# A file system's clock is coarse, so a change may not show in a time that is this recent.
_SETTLING_NS = 50_000_000
# A folder does not show that its files have changed, and an open HDF5 file locks writers out.
_NEVER_KEPT_OPEN = ("zarr", "hdf5")


class Info(NamedTuple):
    """Part of a ferry_file_info."""

    format: str
    location: str
    member: str
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    chunks: tuple[int, ...]
    shards: tuple[int, ...]
    axes: Axes | None
    has_metadata: bool


def info_of(handle: _native.File) -> Info:
    format, location, member, shape, descr, chunks, shards, axes, has_metadata = handle.info()
    place, dtype = (os.fsdecode(location), os.fsdecode(member)), np.dtype(np.dtype(descr).name)
    named = from_fields(axes, format)
    return Info(format, *place, shape, dtype, chunks, shards, named, has_metadata)


def _stamp(location: str) -> Hashable:
    """Equal only while the file, and the process, are the same."""
    try:
        facts = os.stat(location)
    except OSError:
        return object()
    if time.time_ns() - facts.st_ctime_ns < _SETTLING_NS:
        return object()
    return os.getpid(), facts.st_dev, facts.st_ino, facts.st_size, facts.st_ctime_ns


class File:
    """An array at a path. Each call opens it anew, and so sees what the file holds then."""

    # Deferred expressions set this, to save what they need of the file that a new one replaces.
    around_commit: ClassVar[Callable[["File"], contextlib.AbstractContextManager[None]]]

    def __init__(self, path: bytes, handle: _native.File, readonly: bool, is_new: bool) -> None:
        self.path, self.readonly, self.info = path, readonly, info_of(handle)
        self.shape, self.dtype, self.chunks = self.info.shape, self.info.dtype, self.info.chunks
        self.new = handle if is_new else None  # until it is committed or discarded
        self.blocks = 0  # the `with` blocks that it is in
        self._is_discarded = False
        self._kept: tuple[Hashable, _native.File] | None = None

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_kept": None}

    def _refuse_discarded(self) -> None:
        if self._is_discarded:
            raise FileError(f"{os.fsdecode(self.path)} was not created, because of a failure")

    def open(self, edits: bool) -> _native.File:
        self._refuse_discarded()
        if (new := self.new) is not None:
            return new
        stamp, kept = _stamp(self.info.location), self._kept
        if kept and kept[0] == stamp and not edits:
            return kept[1]
        self._kept = None
        handle = _native.open_file(self.path, edits)
        now = info_of(handle)
        if (now.shape, now.dtype) != (self.shape, self.dtype):
            raise FileError(
                f"{os.fsdecode(self.path)} held {self.dtype} of shape {self.shape} when it was "
                f"opened, but now holds {now.dtype} of shape {now.shape}"
            )
        if not edits and now.format not in _NEVER_KEPT_OPEN and now.location == self.info.location:
            self._kept = stamp, handle
        return handle

    def settle(self, has_succeeded: bool) -> None:
        """Ends a job that wrote a new file, or a `with` block."""
        if self.new is not None and not has_succeeded:
            self.new, self._is_discarded = None, True
        elif has_succeeded and not self.blocks:
            self._refuse_discarded()
            self._commit()

    def _commit(self) -> None:
        if (new := self.new) is None:
            return
        try:
            with self.around_commit():
                new.commit()
                self.new = None
        except BaseException:
            self._is_discarded = True
            raise
        finally:
            self.new = None
