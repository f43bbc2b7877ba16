"""Where the values of borrowed memory and of datasets lie."""

import os
from typing import Any, NamedTuple

import numpy as np

from .._access import Distinct, is_read_only
from .._array import Array
from .._file import File
from .._identity import Location, locate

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
