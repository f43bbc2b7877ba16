"""What CuPy and PyTorch do with the benchmark's work. Rates are GB/s of payload each way."""

import statistics
import time
from collections.abc import Callable
from typing import Any

import cupy
import numpy as np
import numpy.typing as npt
import torch

Image = npt.NDArray[np.float32]

SIDE = 32768
HALO = 2
RUNS = 5

BLUR = cupy.RawKernel(
    """
    extern "C" __global__ void blur(const float *src, float *dst, int src_rows, int skip, int w) {
        int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y;
        float sum = 0;
        for (int dy = -2; dy <= 2; dy++)
            for (int dx = -2; dx <= 2; dx++)
                sum += src[min(max(y + skip + dy, 0), src_rows - 1) * w
                           + min(max(x + dx, 0), w - 1)];
        dst[y * w + x] = sum * 0.04f;
    }""",
    "blur",
)


def rate(size: int, work: Callable[[], object], runs: int = RUNS) -> float:
    """The median of `runs`, after a warm-up."""
    seconds = []
    for _ in range(runs + 1):
        start = time.perf_counter()
        work()
        torch.cuda.synchronize()
        seconds.append(time.perf_counter() - start)
    return size / statistics.median(seconds[1:]) / 1e9


def noise(rows: int) -> Image:
    """Whole numbers, so that sums of them are exact in any order."""
    image = np.empty((rows, SIDE), np.float32)
    for band in torch.from_numpy(image).split(1024):
        band.copy_(torch.randint(65536, band.shape, device="cuda", dtype=torch.float32))
    return image


def copy_rates(host: Any) -> tuple[float, float]:
    device = torch.empty_like(host, device="cuda")
    up = rate(host.nbytes, lambda: device.copy_(host, non_blocking=True))
    device += 1
    down = rate(host.nbytes, lambda: host.copy_(device, non_blocking=True))
    if not torch.equal(host.cuda(), device):
        raise RuntimeError("PyTorch's copy is wrong")
    return up, down


def dense() -> dict[str, tuple[float, float]]:
    """Up and down, for one gibibyte."""
    pageable = torch.from_numpy(noise(8192))
    return {
        "pinned link": copy_rates(pageable.pin_memory()),
        "PyTorch, pageable": copy_rates(pageable),
    }


def bands(rows: int) -> list[tuple[slice, slice]]:
    """Each band's rows of the output, and of the input with its halo."""
    return [
        (slice(top, top + rows), slice(max(top - HALO, 0), min(top + rows + HALO, SIDE)))
        for top in range(0, SIDE, rows)
    ]


def launch_blur(src: int, dst: int, inner: slice, outer: slice) -> None:
    sizes = (outer.stop - outer.start, inner.start - outer.start, SIDE)
    arguments = (np.uintp(src), np.uintp(dst), *map(np.int32, sizes))
    BLUR((SIDE // 256, inner.stop - inner.start), (256,), arguments)


def cupy_loop(src: Image, dst: Image, rows: int) -> Callable[[], None]:
    result = cupy.empty((rows, SIDE), np.float32)

    def work() -> None:
        for inner, outer in bands(rows):
            band = cupy.asarray(src[outer])
            launch_blur(band.data.ptr, result.data.ptr, inner, outer)
            result.get(out=dst[inner])

    return work


class Lane:
    """A stream with its own pinned and device buffers, all reused."""

    def __init__(self, rows: int) -> None:
        shape = (rows + 2 * HALO, SIDE)
        self.stream = torch.cuda.Stream()
        self.cupy_stream = cupy.cuda.ExternalStream(self.stream.cuda_stream)
        self.up, self.down = (torch.empty(shape, pin_memory=True) for _ in range(2))
        self.src, self.dst = (torch.empty(shape, device="cuda") for _ in range(2))
        self.target: Any = None

    def start(self, src: Any, dst: Any, inner: slice, outer: slice) -> None:
        count = outer.stop - outer.start
        self.up[:count].copy_(src[outer])
        self.target = dst[inner]
        with torch.cuda.stream(self.stream), self.cupy_stream:
            self.src[:count].copy_(self.up[:count], non_blocking=True)
            launch_blur(self.src.data_ptr(), self.dst.data_ptr(), inner, outer)
            self.down.copy_(self.dst, non_blocking=True)

    def finish(self) -> None:
        if self.target is not None:
            self.stream.synchronize()
            self.target.copy_(self.down[: len(self.target)])
            self.target = None


def three_streams(src: Image, dst: Image, rows: int) -> Callable[[], None]:
    lanes = [Lane(rows) for _ in range(3)]

    def work() -> None:
        for number, (inner, outer) in enumerate(bands(rows)):
            lane = lanes[number % 3]
            lane.finish()
            lane.start(torch.from_numpy(src), torch.from_numpy(dst), inner, outer)
        for lane in lanes:
            lane.finish()

    return work


def check_blur(src: Image, dst: Image) -> None:
    """Checks the edges and a spread of rows, and clears them for the next peer."""
    for y in [*range(0, SIDE, 127), 127, 128, 511, 512, SIDE - 1]:
        near = src[np.clip(np.arange(y - HALO, y + HALO + 1), 0, SIDE - 1)]
        columns = np.pad(near.sum(axis=0), HALO, "edge")
        total = sum(columns[shift : shift + SIDE] for shift in range(5))
        if not np.array_equal(dst[y], total * np.float32(0.04)):
            raise RuntimeError(f"a peer's blur is wrong in row {y}")
    dst[::127] = 0


def blur() -> dict[str, float]:
    """Each peer at the better of two band sizes, both within 512 MiB of device memory."""
    src, dst = noise(SIDE), np.zeros((SIDE, SIDE), np.float32)
    best: dict[str, float] = {}
    for name, peer in (("CuPy loop", cupy_loop), ("three streams", three_streams)):
        for rows in (128, 512):
            best[name] = max(best.get(name, 0), rate(src.nbytes, peer(src, dst, rows), runs=3))
            check_blur(src, dst)
    return best
