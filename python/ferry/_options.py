"""How a job runs, as opposed to what it is given."""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

from . import _native
from ._devices import Device, context_of
from ._errors import ArgumentError
from ._types import Size, checked_size


class Progress(NamedTuple):
    """How far a job is. The bytes are those of all its arrays, read or written."""

    batches_done: int
    batches: int
    bytes_done: int
    bytes: int


class Bar(Protocol):
    """A progress bar, such as tqdm's."""

    n: Any
    total: Any

    def update(self, n: Any, /) -> object: ...


Reporter = Callable[[Progress], object] | Bar


class Options(NamedTuple):
    """The extension reads these by position."""

    context: _native.Context | None = None
    batch: int = 0
    on_progress: Callable[[int, int, int, int], object] | None = None
    part: tuple[tuple[int, ...], tuple[int, ...]] | None = None  # where it begins, and ends


def on(context: _native.Context, options: Options | None) -> Options:
    """The same options for that device."""
    return Options(context) if options is None else options._replace(context=context)


def _on_progress(progress: Any) -> Callable[[int, int, int, int], object]:
    def move_bar(batches_done: int, batches: int, bytes_done: int, total: int) -> None:
        progress.total = total
        progress.update(bytes_done - progress.n)

    if hasattr(progress, "update") and hasattr(progress, "n"):
        return move_bar
    if callable(progress):
        return lambda *counts: progress(Progress(*counts))
    raise ArgumentError(f"'progress' must be a function or a tqdm bar, not {progress!r}")


def amended(
    options: Options | None, device: Device | None, batch: Size, progress: Reporter | None
) -> Options | None:
    """`options` with whichever of the others is given."""
    if device is None and batch is None and progress is None:
        return options
    old = options or Options()
    return Options(
        old.context if device is None else context_of(device),
        old.batch if batch is None else checked_size(batch, "batch"),
        old.on_progress if progress is None else _on_progress(progress),
        old.part,
    )
