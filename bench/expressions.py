"""Operators and deferred expressions, beside CuPy. Times are seconds."""

import statistics
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import ferry
import numpy as np
from ferry import ndimage
from from_python import CALL_REPEATS, median_seconds, noise, smoothed_corner

SIGMAS, THRESHOLD = (1, 2), 8


def _operator(a: Any, b: Any) -> Any:
    return a + b


def _scalar(a: Any, b: Any) -> Any:
    return a * 2.5


def _chain(a: Any, b: Any) -> Any:
    return (a * b + a) * 0.5 - b / 3


# Each is a function of two arrays of f32, and their length.
OPERATORS: dict[str, tuple[Callable[[Any, Any], Any], int]] = {
    "`a + b`, 4 KiB": (_operator, 1 << 10),
    "`a * 2.5`, 4 KiB": (_scalar, 1 << 10),
    "`a + b`, 4 MiB": (_operator, 1 << 20),
    "`(a * b + a) * 0.5 - b / 3`, 256 MiB": (_chain, 1 << 26),
}


def _time_operator(
    name: str,
    scale_down: int,
    make: Callable[[Any], Any],
    read: Callable[[Any], Any],
    compute: Callable[[Any], object],
    finish: Callable[[], object],
) -> float:
    """The time of one of many in a row, the last of which is awaited."""
    function, length = OPERATORS[name]
    first = noise((max(length // scale_down, min(length, 1 << 20)),))
    second = first[::-1].copy()
    a, b = make(first), make(second)
    count = max(min(CALL_REPEATS, (1 << 28) // (length * scale_down)), 3)
    times = []
    for _ in range(6):
        start = time.perf_counter()
        for _ in range(count):
            result = function(a, b)
            compute(result)
        finish()
        times.append((time.perf_counter() - start) / count)
    if not np.allclose(read(result), function(first, second), rtol=0, atol=1e-6):
        raise RuntimeError("the result is wrong")
    return statistics.median(times[1:])


def operator_with_ferry(device_name: str, name: str, scale_down: int) -> float:
    def compute(result: ferry.Array) -> None:
        if result._node:  # a small result has been computed already
            result.upload()

    with ferry.device(device_name) as device:
        return _time_operator(name, scale_down, ferry.array, np.asarray, compute, device.finish)


def operator_with_cupy(name: str, scale_down: int) -> float:
    import cupy

    finish = cupy.cuda.Device().synchronize
    return _time_operator(name, scale_down, cupy.asarray, cupy.asnumpy, lambda _: None, finish)


def _bytes_read() -> int:
    return int(Path("/proc/self/io").read_text().split()[1])


def make_scan(folder: Path, scale_down: int) -> None:
    shape = max(256 // scale_down, 32), 1024 // min(scale_down, 4), 1024 // min(scale_down, 4)
    ferry.save(folder / "scan.zarr", (noise(shape) * 256).astype("u2"), chunks=(32, 128, 128))


def _check_corner(folder: Path, result: str) -> None:
    """Elements that are within rounding of the threshold may fall on either side."""
    scan = np.asarray(ferry.open(folder / "scan.zarr")[:32, :32, :32], "f4")
    narrow, wide = (smoothed_corner(scan, sigma) for sigma in SIGMAS)
    got = np.asarray(ferry.open(folder / result)[tuple(map(slice, wide.shape))])
    margin = narrow - wide - THRESHOLD
    if not got.any() or not np.all((got == (margin > 0)) | (abs(margin) < 1e-3)):
        raise RuntimeError("the difference of Gaussians is wrong")


def gaussians_with_ferry(device_name: str, folder: Path) -> dict[str, float]:
    """Within a budget of a quarter of one temporary. Bytes are over the least that can move."""

    def run() -> None:
        scan = ferry.open(folder / "scan.zarr").astype("f4")
        narrow, wide = (ndimage.gaussian_filter(scan, sigma) for sigma in SIGMAS)
        ferry.save(folder / "ferry.zarr", narrow - wide > THRESHOLD)

    size = ferry.open(folder / "scan.zarr").size
    with ferry.device(device_name, memory=size) as device:
        seconds = median_seconds(run)
        read, down = _bytes_read(), device.stats()["bytes_down"]
        run()
        read, down = _bytes_read() - read, device.stats()["bytes_down"] - down
    _check_corner(folder, "ferry.zarr")
    stored = sum(own.stat().st_size for own in (folder / "scan.zarr").rglob("*") if own.is_file())
    return {"seconds": seconds, "bytes": 2 * size, "read": read / stored, "down": down / size}


def gaussians_with_cupy(folder: Path) -> float:
    """With no budget: it holds the whole volume and its temporaries."""
    import cupy
    import zarr
    from cupyx.scipy.ndimage import gaussian_filter

    def run() -> None:
        stored = zarr.open_array(folder / "scan.zarr", mode="r")
        scan = cupy.asarray(stored[...]).astype("f4")
        narrow, wide = (gaussian_filter(scan, sigma) for sigma in SIGMAS)
        mask = (narrow - wide > THRESHOLD).get()
        zarr.create_array(folder / "cupy.zarr", data=mask, chunks=stored.chunks, overwrite=True)

    seconds = median_seconds(run)
    cupy.get_default_memory_pool().free_all_blocks()
    _check_corner(folder, "cupy.zarr")
    return seconds
