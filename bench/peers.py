"""What NumPy, PyTorch and CuPy do with the benchmark's views. Rates are GB/s of payload."""

import functools
import importlib
import math
import statistics
import time
from collections.abc import Callable
from typing import Any, Protocol

import numpy as np
import numpy.typing as npt
from layouts import Layout

Array = npt.NDArray[Any]

RUNS = 3
PAGE = 4096
SAMPLES = 20_000
# The peers only move these, so any type of the right size serves.
WORDS: dict[int, Any] = {16: np.complex128, 8: np.int64, 4: np.int32, 2: np.int16, 1: np.uint8}


@functools.cache
def absence(name: str) -> str | None:
    """Why "torch" or "cupy" cannot be used; None if it can."""
    try:
        module = importlib.import_module(name)
        return None if module.cuda.is_available() else f"`{name}` finds no GPU"
    except ImportError:
        return f"`{name}` is not installed"


def rate(size: int, work: Callable[[], object], patience: float = 0.3) -> float:
    """The median of three runs; or the best of fewer, once they have taken `patience` seconds."""
    seconds: list[float] = []
    while len(seconds) < RUNS and sum(seconds) < patience:
        start = time.perf_counter()
        work()
        seconds.append(time.perf_counter() - start)
    return size / statistics.median_low(seconds) / 1e9


class Buffer:
    """Bytes that every layout reuses."""

    def __init__(self, allocate: Callable[[int], Array]) -> None:
        self.allocate = allocate
        self.bytes: Array = np.empty(0, np.uint8)

    def take(self, shape: tuple[int, ...], dtype: np.dtype[Any]) -> Array:
        size = math.prod(shape) * dtype.itemsize
        if size > self.bytes.size:
            self.bytes = self.allocate(size)
        return self.bytes[:size].view(dtype).reshape(shape)


def pageable(size: int) -> Array:
    """It starts on a page, as the memory does that Ferry is given."""
    padded = np.empty(size + PAGE, np.uint8)
    return padded[-padded.ctypes.data % PAGE :][:size]


def noise(size: int) -> Array:
    """No byte is zero, and the period is a prime."""
    period = np.random.default_rng(1).integers(1, 256, 1_000_003, np.uint8)
    made = pageable(size)
    for start in range(0, size, period.size):
        made[start : start + period.size] = period[: size - start]
    return made


def allocate_pinned(size: int) -> Any:
    if absence("torch"):
        import cupyx

        return cupyx.empty_pinned((size,), np.uint8)
    import torch

    return torch.empty(size, dtype=torch.uint8, pin_memory=True).numpy()


BASE, PACKED, PINNED = Buffer(noise), Buffer(noise), Buffer(allocate_pinned)


def view_of(layout: Layout) -> Array:
    dtype = np.dtype(WORDS.get(layout.element_size, f"V{layout.element_size}"))
    view: Array = BASE.take(layout.shape, dtype)[layout.index]
    return view.transpose(layout.axes)


def in_words(array: Array) -> Array:
    """An element of a size that PyTorch and CuPy have no type for becomes a last axis."""
    if array.itemsize in WORDS:
        return array
    words: Array = array[..., np.newaxis].view(WORDS[math.gcd(array.itemsize, 16)])
    return words


class Peer(Protocol):
    """Copies a view to a C-ordered array of its own, and back. Both wait until that is done."""

    def up(self) -> None: ...

    def down(self) -> None: ...


class Refused(Exception):
    pass


class CopyTo:
    def __init__(self, view: Array) -> None:
        self.view, self.packed = view, PACKED.take(view.shape, view.dtype)

    def up(self) -> None:
        np.copyto(self.packed, self.view)

    def down(self) -> None:
        np.copyto(self.view, self.packed)


class Torch:
    def __init__(self, view: Array) -> None:
        import torch

        if min(view.strides) < 0:
            raise Refused
        self.wait = torch.cuda.synchronize
        self.host = torch.from_numpy(in_words(view))
        self.device = torch.empty(self.host.shape, dtype=self.host.dtype, device="cuda")

    def up(self) -> None:
        self.device.copy_(self.host)
        self.wait()

    def down(self) -> None:
        self.host.copy_(self.device)
        self.wait()


class TorchPinned(Torch):
    """Its threads pack a pinned buffer. It has no negative strides, so the device reverses."""

    def __init__(self, view: Array) -> None:
        import torch

        self.reversed = [axis for axis, stride in enumerate(view.strides) if stride < 0]
        super().__init__(np.flip(view, tuple(self.reversed)))
        self.pinned = torch.from_numpy(in_words(PINNED.take(view.shape, view.dtype)))
        self.result = self.turned(self.device)

    def turned(self, tensor: Any) -> Any:
        return tensor.flip(self.reversed) if self.reversed else tensor

    def up(self) -> None:
        self.pinned.copy_(self.host)
        self.device.copy_(self.pinned, non_blocking=True)
        del self.result  # so that its memory is reused
        self.result = self.turned(self.device)
        self.wait()

    def down(self) -> None:
        self.pinned.copy_(self.turned(self.result), non_blocking=True)
        self.wait()
        self.host.copy_(self.pinned)


class Cupy:
    def __init__(self, view: Array) -> None:
        import cupy

        self.cupy, self.view = cupy, in_words(view)
        # Its pools then hold the memory that it will ask for.
        cupy.cuda.alloc_pinned_memory(view.nbytes)
        self.device = cupy.empty(self.view.shape, self.view.dtype)

    def up(self) -> None:
        del self.device
        self.device = self.cupy.asarray(self.view, order="C")
        self.cupy.cuda.get_current_stream().synchronize()

    def down(self) -> None:
        if self.view.flags.c_contiguous:
            self.device.get(out=self.view)
        else:
            np.copyto(self.view, self.device.get())


class CupyPinned:
    """NumPy packs a pinned buffer."""

    def __init__(self, view: Array) -> None:
        import cupy

        self.wait = cupy.cuda.get_current_stream().synchronize
        self.view, self.pinned = view, PINNED.take(view.shape, view.dtype)
        self.bytes = self.pinned.reshape(-1).view(np.uint8)
        self.device = cupy.empty(view.nbytes, np.uint8)

    def up(self) -> None:
        np.copyto(self.pinned, self.view)
        self.device.set(self.bytes)
        self.wait()

    def down(self) -> None:
        self.device.get(out=self.bytes)
        np.copyto(self.view, self.pinned)


# With the module that each needs.
PEERS: dict[str, tuple[Callable[[Array], Peer], str | None]] = {
    "np.copyto": (CopyTo, None),
    "PyTorch": (Torch, "torch"),
    "PyTorch, pinned": (TorchPinned, "torch"),
    "CuPy": (Cupy, "cupy"),
    "CuPy, pinned": (CupyPinned, "cupy"),
}


def measure(name: str, layout: Layout) -> dict[str, Any]:
    """A sample of the elements is wiped between up and down, and must come back."""
    view = view_of(layout)
    try:
        peer = PEERS[name][0](view)
    except Refused:
        return {"refused": True}
    dice = np.random.default_rng(2)
    places = tuple(dice.integers(0, extent, SAMPLES) for extent in view.shape)
    sample = view[places]
    up = rate(view.nbytes, peer.up)
    view[places] = np.zeros_like(sample)
    down = rate(view.nbytes, peer.down)
    if view[places].tobytes() != sample.tobytes():
        raise RuntimeError(f"{name} copied {layout} wrongly")
    return {"up": up, "down": down}
