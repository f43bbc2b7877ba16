"""The streamed kernels of stream.c, by hand with CuPy and PyTorch. Rates are GB/s each way."""

import math
from collections.abc import Callable, Iterator
from typing import Any

import cupy
import numpy as np
import numpy.typing as npt
import torch
from peers import pageable, rate

# Planes, rows and columns.
Planes = npt.NDArray[np.float32]
Band = tuple[slice, slice]

SIDE = 32768
YEARS, RATE, SIGMA = 2, 0.02, 0.3

SOURCE = """
extern "C" __global__ void blur(const float *src, float *dst, int src_rows, int skip, int w) {
    int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y;
    float sum = 0;
    for (int dy = -2; dy <= 2; dy++)
        for (int dx = -2; dx <= 2; dx++)
            sum += src[min(max(y + skip + dy, 0), src_rows - 1) * w + min(max(x + dx, 0), w - 1)];
    dst[y * w + x] = sum * 0.04f;
}

extern "C" __global__ void black_scholes(const float *src, float *dst, int rows, int skip, int w) {
    int i = blockIdx.y * w + blockIdx.x * blockDim.x + threadIdx.x, plane = rows * w;
    float s = src[i], k = src[plane + i] * expf(-0.02f * 2), v = 0.3f * sqrtf(2.0f);
    float d = logf(s / k) / v + 0.5f * v;
    float price = 0.5f * (s * erfcf(-0.70710678f * d) - k * erfcf(-0.70710678f * (d - v)));
    dst[i] = price;
    dst[plane + i] = price - s + k;
}
"""


def is_blurred(src: Planes, dst: Planes, y: int) -> bool:
    near = src[0, np.clip(np.arange(y - 2, y + 3), 0, src.shape[1] - 1)]
    columns = np.pad(near.sum(axis=0), 2, "edge")
    total = sum(columns[shift : shift + SIDE] for shift in range(5))
    return np.array_equal(dst[0, y], total * np.float32(0.04))


def is_priced(src: Planes, dst: Planes, y: int) -> bool:
    some = slice(y % 61, None, 61)
    spot, strike = src[:, y, some].astype(np.float64) * [[1], [math.exp(-RATE * YEARS)]]
    v = SIGMA * math.sqrt(YEARS)
    d = np.log(spot / strike) / v + v / 2
    normal = np.vectorize(lambda x: math.erfc(-x / math.sqrt(2)) / 2)
    call = spot * normal(d) - strike * normal(d - v)
    return bool(np.abs(dst[:, y, some] - [call, call - spot + strike]).max() < 1e-3)


class Workload:
    """A kernel that takes a band of every plane, with `halo` more rows on each side."""

    def __init__(self, name: str, planes: int, halo: int, images: tuple[Planes, Planes]) -> None:
        self.name, self.planes, self.halo = name, planes, halo
        self.src, self.dst = (image.reshape(planes, -1, SIDE) for image in images)
        self.height = self.src.shape[1]
        self.kernel = cupy.RawKernel(SOURCE, name)
        self.kernel.compile()

    def bands(self, rows: int) -> Iterator[Band]:
        """Each band's rows of the output, and of the input. `rows` counts those of all planes."""
        rows //= self.planes
        for top in range(0, self.height, rows):
            end = min(top + rows, self.height)
            yield slice(top, end), slice(max(top - self.halo, 0), min(end + self.halo, self.height))

    def launch(self, src: int, dst: int, band: Band) -> None:
        inner, outer = band
        sizes = (outer.stop - outer.start, inner.start - outer.start, SIDE)
        arguments = (np.uintp(src), np.uintp(dst), *map(np.int32, sizes))
        self.kernel((SIDE // 256, inner.stop - inner.start), (256,), arguments)

    def measure(self, work: Callable[[], None], row_is_right: Callable[..., bool]) -> float:
        """Checks the last row and some of every band, which it wipes first."""
        rows = [*range(0, self.height, 127 // self.planes), self.height - 1]
        self.dst[:, rows] = np.nan
        result = rate(self.src.nbytes, work, patience=1)
        if not all(row_is_right(self.src, self.dst, y) for y in rows):
            raise RuntimeError(f"a peer's {self.name} is wrong")
        return result


def cupy_loop(load: Workload, rows: int) -> Callable[[], None]:
    """For one plane."""
    result = cupy.empty((rows, SIDE), np.float32)

    def work() -> None:
        for inner, outer in load.bands(rows):
            band = cupy.asarray(load.src[0, outer])
            load.launch(band.data.ptr, result.data.ptr, (inner, outer))
            result[: inner.stop - inner.start].get(out=load.dst[0, inner])

    return work


def shaped_like(buffer: Any, tensor: Any) -> Any:
    return buffer[: tensor.numel()].view(tensor.shape)


class Lane:
    """A stream with its own pinned and device buffers, all reused."""

    def __init__(self, rows: int) -> None:
        size = (rows + 4) * SIDE
        self.stream = torch.cuda.Stream()
        self.cupy_stream = cupy.cuda.ExternalStream(self.stream.cuda_stream)
        self.up, self.down = (torch.empty(size, pin_memory=True) for _ in range(2))
        self.src, self.dst = (torch.empty(size, device="cuda") for _ in range(2))
        self.target: Any = None

    def start(self, load: Workload, band: Band) -> None:
        source = torch.from_numpy(load.src[:, band[1]])
        self.target = torch.from_numpy(load.dst[:, band[0]])
        staged = shaped_like(self.up, source).copy_(source)
        with torch.cuda.stream(self.stream), self.cupy_stream:
            shaped_like(self.src, source).copy_(staged, non_blocking=True)
            load.launch(self.src.data_ptr(), self.dst.data_ptr(), band)
            count = self.target.numel()
            self.down[:count].copy_(self.dst[:count], non_blocking=True)

    def finish(self) -> None:
        if self.target is not None:
            self.stream.synchronize()
            self.target.copy_(shaped_like(self.down, self.target))
            self.target = None


def three_streams(load: Workload, rows: int) -> Callable[[], None]:
    lanes = [Lane(rows) for _ in range(3)]

    def work() -> None:
        for number, band in enumerate(load.bands(rows)):
            lanes[number % 3].finish()
            lanes[number % 3].start(load, band)
        for lane in lanes:
            lane.finish()

    return work


def make_images(rows: int) -> tuple[Planes, Planes]:
    """PyTorch's threads touch both. Inputs are multiples of 1/256, so sums of 25 are exact."""
    src, dst = (pageable(rows * SIDE * 4).view(np.float32).reshape(rows, SIDE) for _ in range(2))
    steps = np.random.default_rng(1).integers(256, 65792, (101, SIDE))
    period = torch.from_numpy((steps / 256).astype(np.float32))
    for band in torch.from_numpy(src).split(len(period)):
        band.copy_(period[: len(band)])
    torch.from_numpy(dst).zero_()
    return src, dst


def measure(scale_down: int) -> Iterator[tuple[str, str, float]]:
    """Kernel, peer and rate. The streams get the better of two band sizes within 512 MiB."""
    images = make_images(SIDE // 2 // scale_down * 2)
    blur, pricing = Workload("blur", 1, 2, images), Workload("black_scholes", 2, 0, images)
    for load, check in ((blur, is_blurred), (pricing, is_priced)):
        rates = (load.measure(three_streams(load, rows), check) for rows in (128, 512))
        yield load.name, "three streams", max(rates)
    yield blur.name, "CuPy loop", blur.measure(cupy_loop(blur, 128), is_blurred)
