"""The scan on which examples/microscopy.fy is timed, and that pipeline in chunks with CuPy."""

import itertools
import math
import statistics
import time
from dataclasses import dataclass
from typing import Any

import cupy
import cupyx
import cupyx.scipy.ndimage as ndimage
import numpy as np
import numpy.typing as npt

Floats = npt.NDArray[np.float32]

# The pipeline's defaults.
DARK = 100
SIGMA = 1.0
RADIUS = 2

RUNS = 3


@dataclass
class Scan:
    raw: npt.NDArray[np.uint16]
    flat: Floats
    matrix: Floats
    height: int
    length: int

    @property
    def budget(self) -> int:
        return self.raw.nbytes // 8


def make_scan(planes: int = 4096, rows: int = 256, columns: int = 1024) -> Scan:
    """Noise, from a sheet at 31.8 degrees and a stage that moves 2 pixels between planes."""
    random = np.random.default_rng(1)
    period = random.integers(0, 4096, 16_777_213, np.uint16)  # a prime, so no two planes are alike
    raw = np.resize(period, (planes, rows, columns))
    flat = random.uniform(0.8, 1.2, (rows, columns)).astype(np.float32)
    sin, cos = math.sin(math.radians(31.8)), math.cos(math.radians(31.8))
    matrix = np.array(
        [[-cos / sin / 2, 0.5, 0, 0], [1 / sin, 0, 0, 0], [0, 0, 1, 0.25]], np.float32
    )
    return Scan(raw, flat, matrix, math.ceil(rows * sin), math.ceil(2 * planes + rows * cos))


def source_box(scan: Scan, corner: tuple[int, int], chunk: tuple[int, int]) -> tuple[slice, slice]:
    """The planes and rows, with halos, that a chunk of whole upright rows needs. Never empty."""
    box = []
    for row, extent in zip(scan.matrix[:2].tolist(), scan.raw.shape[:2], strict=True):
        ends = itertools.product(
            *((at, at + size - 1) for at, size in zip(corner, chunk, strict=True))
        )
        places = [row[0] * z + row[1] * y + row[3] for z, y in ends]
        start = min(max(math.floor(min(places)) - RADIUS, 0), extent - 1)
        stop = min(max(math.floor(max(places)) + 2 + RADIUS, start + 1), extent)
        box.append(slice(start, stop))
    return box[0], box[1]


class Chunking:
    """A cut of the upright volume into chunks of one shape, since CuPy compiles for each shape."""

    def __init__(self, scan: Scan, layers: int, pieces: int) -> None:
        self.chunk = (math.ceil(scan.height / layers), math.ceil(scan.length / pieces))
        corners = itertools.product(
            range(0, scan.height, self.chunk[0]), range(0, scan.length, self.chunk[1])
        )
        self.boxes = {corner: source_box(scan, corner, self.chunk) for corner in corners}
        columns = scan.raw.shape[2]
        sizes = [scan.raw[box].size for box in self.boxes.values()]
        self.bytes_up = 2 * sum(sizes)
        self.capacity = max(*sizes, self.chunk[0] * self.chunk[1] * columns)
        # One buffer of u16 and two of f32; the flat field, the projection, and a chunk's maxima.
        self.device_bytes = (
            10 * self.capacity + scan.flat.nbytes + 4 * (scan.length + self.chunk[1]) * columns
        )


def best_chunking(scan: Scan) -> Chunking:
    """Of those within the budget, the one that uploads least."""
    options = (Chunking(scan, *cut) for cut in itertools.product(range(2, 9), range(4, 33)))
    return min(
        (one for one in options if one.device_bytes <= scan.budget), key=lambda one: one.bytes_up
    )


def shaped(buffer: Any, shape: tuple[int, ...]) -> Any:
    return buffer[: math.prod(shape)].reshape(shape)


class ChunkedCupy:
    """Buffers are reused, and the host fills a pinned one while the last chunk's kernels run."""

    def __init__(self, scan: Scan) -> None:
        self.scan = scan
        self.chunking = best_chunking(scan)
        capacity = self.chunking.capacity
        self.pinned = cupyx.empty_pinned((capacity,), np.uint16)
        self.raw = cupy.empty(capacity, np.uint16)
        self.buffers = [cupy.empty(capacity, np.float32) for _ in range(2)]
        self.flat = cupy.asarray(scan.flat)
        self.top = cupy.empty((scan.length, scan.raw.shape[2]), np.float32)
        self.result = cupyx.empty_pinned(self.top.shape, np.float32)
        weights = np.exp(-0.5 * (np.arange(-RADIUS, RADIUS + 1) / SIGMA) ** 2)
        self.weights = cupy.asarray((weights / weights.sum()).astype(np.float32))

    def upload(self, box: tuple[slice, slice]) -> Any:
        part = self.scan.raw[box]
        pinned, raw = shaped(self.pinned, part.shape), shaped(self.raw, part.shape)
        np.copyto(pinned, part)
        raw.set(pinned)
        cupy.cuda.get_current_stream().synchronize()
        return raw

    def smooth(self, raw: Any, rows: slice) -> Any:
        """The result is in the second buffer."""
        src, dst = (shaped(buffer, raw.shape) for buffer in self.buffers)
        cupy.subtract(raw, np.float32(DARK), out=src)
        src /= self.flat[rows]
        for axis in (2, 1, 0):
            ndimage.correlate1d(src, self.weights, axis=axis, output=dst, mode="nearest")
            src, dst = dst, src
        return src

    def add_chunk(self, corner: tuple[int, int], box: tuple[slice, slice]) -> None:
        matrix = self.scan.matrix.astype(np.float64)
        matrix[:, 3] += matrix[:, :2] @ np.array(corner) - np.array([box[0].start, box[1].start, 0])
        raw = self.upload(box)
        device_matrix = cupy.asarray(matrix)
        shape = (*self.chunking.chunk, raw.shape[2])
        upright = shaped(self.buffers[0], shape)
        ndimage.affine_transform(
            self.smooth(raw, box[1]),
            device_matrix,
            output_shape=shape,
            output=upright,
            order=1,
            mode="grid-constant",
        )
        z, y = corner
        top = self.top[y : y + shape[1]]
        cupy.maximum(top, upright[: self.scan.height - z].max(axis=0)[: len(top)], out=top)

    def run(self) -> float:
        """Leaves the projection in `result`, and returns the seconds taken."""
        start = time.perf_counter()
        self.top.fill(-math.inf)
        for corner, box in self.chunking.boxes.items():
            self.add_chunk(corner, box)
        self.top.get(out=self.result)
        cupy.cuda.get_current_stream().synchronize()
        return time.perf_counter() - start

    def measure(self) -> float:
        """The median of several runs, after a warm-up."""
        self.run()
        return statistics.median(self.run() for _ in range(RUNS))
