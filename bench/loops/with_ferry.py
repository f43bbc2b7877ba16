"""Ferry's jobs."""

import functools
import os
from collections.abc import Callable
from pathlib import Path

import ferry
import numpy as np
from from_python import resident
from programs import Absent

from . import work
from .work import CALLS, HEAT_STEPS, WAVE_STEPS, Array, Setting, Steps, median_seconds, sample

EXAMPLES = Path(__file__).parents[2] / "examples"
HEAT = """
kernel step(in f32 u[d][h][w] clamp, out f32 next[d][h][w]) for (z < d, y < h, x < w) {
    next[z][y][x] = 0.4 * u[z][y][x] + 0.1 * (u[z - 1][y][x] + u[z + 1][y][x] + u[z][y - 1][x] +
                                              u[z][y + 1][x] + u[z][y][x - 1] + u[z][y][x + 1]);
}

pipeline heat(inout f32 u[d][h][w], i64 steps) {
    f32 next[d][h][w];
    for (t < steps) {
        step(u, next);
        swap(u, next);
    }
}"""
RECEIVERS = 256
CORNER = 48


def seconds_of(device: ferry.Device, call: Callable[[], object], calls: int = 1) -> float:
    def run() -> None:
        for _ in range(calls):
            call()
        device.finish()

    return median_seconds(run) / calls


def time_loop(device: ferry.Device, loop: Callable[[], object], size: int) -> dict[str, float]:
    """Its time, and how many grids of that size it moves over the link, both ways together."""

    def moved() -> int:
        return int(device.stats()["bytes_up"] + device.stats()["bytes_down"])

    def run() -> None:
        before = moved()
        loop()
        device.finish()
        figures["grids"] = (moved() - before) / size

    figures: dict[str, float] = {}
    figures["seconds"] = median_seconds(run)
    return figures


def heat(setting: Setting, is_streamed: bool) -> Steps:
    """The launches one by one are timed over two steps, and scaled up."""
    loop, step = ferry.kernel(HEAT), ferry.kernel(HEAT, name="step")
    start = work.heat_grid(setting)
    with ferry.device(setting.device, memory=start.nbytes // 8 if is_streamed else None) as device:
        u, other = resident(start), ferry.empty(start.shape, start.dtype)

        def two_launches() -> None:
            step(u, other)
            step(other, u)

        two_launches()
        wanted = work.heat_step(work.heat_step(np.pad(start[:CORNER, :CORNER], 2, "symmetric")))
        inside = np.s_[: CORNER - 2, : CORNER - 2]
        np.testing.assert_allclose(np.array(u[inside]), wanted[inside], rtol=1e-5)
        ferry.copy(u, start)
        loop(u, HEAT_STEPS)
        ferry.copy(start, u)
        yield {"grid": sample(start)}
        figures = time_loop(device, lambda: loop(u, HEAT_STEPS), start.nbytes)
        pairs = 1 if is_streamed else 4
        figures["launches"] = seconds_of(device, two_launches, pairs) * HEAT_STEPS / 2
        if not is_streamed:
            figures["floor"] = seconds_of(device, lambda: ferry.copy(other, u), 8) * HEAT_STEPS
        yield figures


def wave(setting: Setting, is_streamed: bool) -> Steps:
    solve, v = ferry.kernel(EXAMPLES / "wave.fy"), work.wave_speeds(setting)
    middle = np.array(v.shape, np.int32) // 2
    at = middle + np.random.default_rng(2).integers(-12, 12, (RECEIVERS, 3), np.int32) * (0, 1, 1)
    pulse = np.sin(np.arange(WAVE_STEPS, dtype=np.float32) / 2)
    trace = np.zeros((WAVE_STEPS, RECEIVERS), np.float32)
    with ferry.device(setting.device, memory=v.nbytes // 4 if is_streamed else None) as device:
        grids = [resident(each) for each in (v / 8, v / 8, v)]
        run = functools.partial(solve, *grids, middle, pulse, at.astype(np.int32), trace)
        run()
        yield {"trace": sample(trace), "grid": sample(np.array(grids[0]))}
        yield time_loop(device, run, v.nbytes)


def solver(setting: Setting) -> Steps:
    """With no tolerance, it makes every round and every test."""
    solve, b = ferry.kernel(EXAMPLES / "conjugate_gradients.fy"), work.right_side(setting)
    with ferry.device(setting.device) as device:
        x, rounds = ferry.empty(b.shape, b.dtype), ferry.empty((), "i4")
        run = functools.partial(solve, resident(b), x, rounds, 0, work.SOLVER_ROUNDS)
        run()
        yield {"x": sample(np.array(x))}
        yield {"seconds": seconds_of(device, run)}


def time_calls(
    device: ferry.Device, calls: dict[str, tuple[Callable[..., object], Array]]
) -> Steps:
    """Each call reads a resident copy of its array, and writes another. The floor is a copy."""
    runs: dict[str, Callable[[], object]] = {}
    samples = {}
    for name, (call, values) in calls.items():
        src, dst = resident(values), ferry.empty(values.shape, values.dtype)
        runs[name] = functools.partial(call, src, dst)
        runs[name]()
        samples[name] = sample(np.array(dst))
    yield samples
    runs["floor"] = functools.partial(ferry.copy, dst, src)
    yield {name: seconds_of(device, run, CALLS) for name, run in runs.items()}


def running_sums(setting: Setting) -> Steps:
    with ferry.device(setting.device) as device:
        calls: dict[str, tuple[Callable[..., object], Array]] = {
            name: (functools.partial(ferry.kernels.cumsum, axis=axis), values)
            for name, (values, axis) in work.summands(setting).items()
        }
        yield from time_calls(device, calls)


def transforms(setting: Setting, api: str | None = None, is_portable: bool = True) -> Steps:
    if is_portable:
        os.environ["FERRY_DISABLE"] = os.environ.get("FERRY_DISABLE", "") + ",cufft"
    with ferry.device(api or setting.device) as device:
        if not is_portable and "library" not in ferry.kernels.fft.explain(np.ones(8, "c8")):
            raise Absent("Ferry cannot load cuFFT")
        calls: dict[str, tuple[Callable[..., object], Array]] = {
            name: (ferry.kernels.fft if len(axes) == 1 else ferry.kernels.fftn, values)
            for name, (values, axes) in work.signals(setting).items()
        }
        yield from time_calls(device, calls)


def deconvolution(setting: Setting, is_streamed: bool) -> Steps:
    deconvolve = ferry.kernel(EXAMPLES / "deconvolve.fy")
    image, psf = work.blurred_volume(setting)
    # A tile does not shrink with the volume, so neither does the budget.
    budget = image.nbytes * setting.scale_down // 8 if is_streamed else None
    with ferry.device(setting.device, memory=budget) as device:
        arrays = resident(image), resident(psf), ferry.empty(image.shape, image.dtype)
        run = functools.partial(deconvolve, *arrays, work.DECONVOLUTION_STEPS)
        run()
        device.trim()
        yield {"estimate": sample(np.array(arrays[2]))}
        yield {"seconds": seconds_of(device, run)}
