"""Ferry's Python package, beside C, Dask and PyTorch. Times are seconds, unless they say."""

import itertools
import queue
import statistics
import time
from collections.abc import Callable
from typing import Any

import ferry
import numpy as np
import numpy.typing as npt

Floats = npt.NDArray[np.float32]

ADD = "kernel add(in u32 src[n], out u32 dst[n], u32 k) for (i < n) { dst[i] = src[i] + k; }"
CALL_ELEMENTS = 1024
CALL_REPEATS = 2001
SIGMA = 2.0
RADIUS = 8
# On the device: itself, the result, and CuPy's temporary.
COPIES_OF_A_CHUNK = 3
# Chunks on the device at once, and threads.
DASK_SETTINGS = ((1, 4), (2, 8))


def seconds_of(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def median_seconds(work: Callable[[], object], runs: int = 3) -> float:
    """After a warm-up."""
    work()
    return statistics.median(seconds_of(work) for _ in range(runs))


def resident(values: npt.NDArray[Any]) -> ferry.Array:
    """By calls that every release has, so that builds can be compared."""
    array = ferry.empty(values.shape, values.dtype)
    ferry.copy(array, values)
    return array


def call_microseconds(device_name: str) -> dict[str, float]:
    """As bench/call.c times them."""
    add, medians = ferry.kernel(ADD), {}
    with ferry.device(device_name) as device:
        for kind in ("resident", "plain"):
            numbers = np.arange(CALL_ELEMENTS, dtype=np.uint32)
            src: Any = numbers
            dst: Any = np.zeros_like(numbers)
            if kind == "resident":
                src, dst = resident(src), resident(dst)
            times = []
            for _ in range(CALL_REPEATS):
                start = time.perf_counter()
                add(src=src, dst=dst, k=7)
                times.append(time.perf_counter() - start)
                device.finish()
            if not np.array_equal(np.asarray(dst), numbers + 7):
                raise RuntimeError("the result is wrong")
            medians[kind] = statistics.median(times) * 1e6
    return medians


def noise(shape: tuple[int, ...]) -> Floats:
    period = np.random.default_rng(1).random(1_000_003, np.float32)  # a prime: no planes are alike
    return np.resize(period, shape)


def touched_like(volume: Floats) -> Floats:
    return np.full_like(volume, -1)


def smooth_with_ferry(device_name: str, volume: Floats, result: Floats, budget: int) -> Any:
    with ferry.device(device_name, memory=budget) as device:
        seconds = median_seconds(
            lambda: ferry.kernels.gaussian(src=volume, dst=result, sigma=SIGMA)
        )
        return {"seconds": seconds, "peak": device.stats()["peak_device_bytes"]}


def gaussian_weights(sigma: float = SIGMA) -> npt.NDArray[np.float64]:
    distances = np.arange(-RADIUS, RADIUS + 1) / sigma
    weights = np.exp(-0.5 * distances**2) * (abs(distances) <= 4)
    return np.asarray(weights / weights.sum())


def smoothed_corner(volume: npt.NDArray[Any], sigma: float = SIGMA) -> npt.NDArray[Any]:
    """With NumPy alone, for a machine that has no peer."""
    size = min(24, min(volume.shape) - RADIUS)
    corner = np.pad(volume[(slice(size + RADIUS),) * 3], (RADIUS, 0), "symmetric")
    for axis in range(3):
        corner = np.apply_along_axis(np.convolve, axis, corner, gaussian_weights(sigma), "valid")
    return corner


def check_corner(volume: Floats, result: Floats) -> None:
    corner = smoothed_corner(volume)
    if not np.allclose(result[tuple(map(slice, corner.shape))], corner, rtol=0, atol=1e-5):
        raise RuntimeError("the Gaussian is wrong")


def dask_chunk(shape: tuple[int, ...], most_elements: int) -> tuple[int, ...] | None:
    """Of the even cuts that fit with their halos, the one with the least work in all."""
    fitting = []
    for cuts in itertools.product(range(1, 17), repeat=3):
        chunk = tuple(-(-extent // cut) for extent, cut in zip(shape, cuts, strict=True))
        padded = np.prod(
            [size + RADIUS * min(cut - 1, 2) for size, cut in zip(chunk, cuts, strict=True)]
        )
        if padded <= most_elements and min(chunk) >= RADIUS:
            fitting.append((padded * np.prod(cuts), cuts[::-1], chunk))
    return min(fitting)[2] if fitting else None


def smooth_with_dask(volume: Floats, result: Floats, budget: int, slots: int, threads: int) -> Any:
    """Chunks are as large as lets `slots` of them be on the device, each with a stream of its own.
    The other threads meanwhile join halos and store results. None if no chunk fits."""
    import cupy
    import dask.array
    from cupyx.scipy import ndimage

    chunk = dask_chunk(volume.shape, budget // (COPIES_OF_A_CHUNK * slots * volume.itemsize))
    if not chunk:
        return None
    source = dask.array.from_array(volume, chunks=chunk, name=False)
    streams = queue.SimpleQueue[Any]()
    for _ in range(slots):
        streams.put(cupy.cuda.Stream(non_blocking=True))

    def smooth(block: Floats) -> Any:
        stream = streams.get()
        try:
            with stream:
                return ndimage.gaussian_filter(cupy.asarray(block), SIGMA).get()
        finally:
            streams.put(stream)

    def run() -> None:
        # With no boundary, Dask pads nothing, and the filter mirrors the outer chunks itself.
        empty = volume[:0, :0, :0]
        smoothed = source.map_overlap(smooth, depth=RADIUS, boundary="none", meta=empty)
        smoothed.store(result, lock=False, scheduler="threads", num_workers=threads)

    seconds = min(seconds_of(run) for _ in range(2))  # the first may compile
    cupy.get_default_memory_pool().free_all_blocks()
    return {"seconds": seconds, "slots": slots, "threads": threads, "chunk": chunk}


def greatest_difference(first: Floats, second: Floats) -> float:
    return float(np.max([np.abs(a - b).max() for a, b in zip(first, second, strict=True)]))


def tensor_copy_rates(device_name: str, view: Floats) -> Any:
    """GB/s between the view and a CUDA tensor."""
    import torch

    original, host = view.copy(), torch.from_numpy(view)
    tensor = torch.empty(view.shape, dtype=torch.float32, device=device_name)
    expected = torch.from_numpy(original).to(device_name)

    def rate(work: Callable[[], object]) -> float:
        return view.nbytes / median_seconds(lambda: (work(), torch.cuda.synchronize())) / 1e9

    def both_ways(up: Callable[[], object], down: Callable[[], object]) -> dict[str, float]:
        tensor.zero_()
        rates = {"up": rate(up)}
        view[...] = 0
        rates["down"] = rate(down)
        if not torch.equal(tensor, expected) or not np.array_equal(view, original):
            raise RuntimeError("the copy is wrong")
        return rates

    with ferry.device(device_name):
        return {
            "PyTorch": both_ways(lambda: tensor.copy_(host), lambda: host.copy_(tensor)),
            "Ferry": both_ways(lambda: ferry.copy(tensor, view), lambda: ferry.copy(view, tensor)),
        }
