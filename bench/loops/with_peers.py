"""The peers' jobs, and NumPy's, which give only results to check others by."""

import functools
import importlib
import os
from collections.abc import Callable
from typing import Any

import numpy as np

from . import work
from .work import CALLS, HEAT_STEPS, Setting, Steps, heat_step, median_seconds, sample


def numpy_sums(setting: Setting) -> Steps:
    arrays = work.summands(setting).items()
    yield {name: sample(np.cumsum(values, axis, "f8")) for name, (values, axis) in arrays}
    yield {}


def numpy_transforms(setting: Setting) -> Steps:
    arrays = work.signals(setting).items()
    yield {name: sample(np.fft.fftn(values, axes=axes)) for name, (values, axes) in arrays}
    yield {}


def torch_heat(setting: Setting) -> Steps:
    """The best of three ways to keep the border."""
    os.environ["TORCHINDUCTOR_COMPILE_THREADS"] = "1"  # other jobs have the other cores
    import torch

    def padded(u: Any) -> Any:
        return torch.nn.functional.pad(u[None], (1,) * 6, "replicate")[0]

    def fill_inside(u: Any, to: Any) -> None:
        to[1:-1, 1:-1, 1:-1] = heat_step(u)

    compiled = functools.partial(torch.compile, fullgraph=True, dynamic=False)
    pad_first = compiled(lambda u: heat_step(padded(u)))
    pad_last = compiled(lambda u: padded(heat_step(u)))
    fill = compiled(fill_inside)

    def padding_first(u: Any) -> Any:
        u = u[1:-1, 1:-1, 1:-1].contiguous()
        for _ in range(HEAT_STEPS):
            u = pad_first(u)
        return u

    def padding_last(u: Any) -> Any:
        for _ in range(HEAT_STEPS):
            u = pad_last(u)
        return u[1:-1, 1:-1, 1:-1]

    def with_ghost_cells(u: Any) -> Any:
        u, to = u.clone(), torch.empty_like(u)
        for _ in range(HEAT_STEPS):
            fill(u, to)
            for axis in range(3):
                to.select(axis, 0).copy_(to.select(axis, 1))
                to.select(axis, -1).copy_(to.select(axis, -2))
            u, to = to, u
        return u[1:-1, 1:-1, 1:-1]

    def seconds_of(form: Callable[[Any], Any]) -> float:
        return median_seconds(lambda: float(form(start)[0, 0, 0]))

    start = torch.from_numpy(np.pad(work.heat_grid(setting), 1, "edge")).cuda()
    forms = padding_first, padding_last, with_ghost_cells
    samples = [sample(form(start)).cpu().numpy() for form in forms]
    for other in samples[1:]:
        np.testing.assert_allclose(other, samples[0], rtol=1e-4)
    torch.cuda.empty_cache()
    yield {"grid": samples[0]}
    times = {form.__name__: seconds_of(form) for form in forms}
    yield {"seconds": min(times.values()), **times}


def cupy_seconds(call: Callable[[], object], calls: int = 1) -> float:
    import cupy

    def run() -> None:
        for _ in range(calls):
            call()
        cupy.cuda.get_current_stream().synchronize()

    return median_seconds(run) / calls


def cupy_solver(setting: Setting) -> Steps:
    """The same rounds and tests, with each line of arithmetic fused, and products by cuBLAS. Every
    vector has a border of zeros."""
    import cupy

    dot = importlib.import_module("cupy.cublas").dot
    laplace = cupy.ElementwiseKernel(
        "T p, T a, T b, T c, T d, T e, T f", "T q", "q = 6 * p - (a + b + c + d + e + f)", "laplace"
    )
    add_scaled = cupy.ElementwiseKernel("T x, T a, T y", "T z", "z = x + a * y", "add_scaled")
    padded = cupy.asarray(np.pad(work.right_side(setting), 1))
    b = padded.ravel()
    x, r, p, q = (cupy.zeros_like(b) for _ in range(4))
    grid, inside = p.reshape(padded.shape), np.s_[1:-1, 1:-1, 1:-1]
    views = [grid[inside]] + [
        grid[(*inside[:axis], side, *inside[axis + 1 :])]
        for axis in range(3)
        for side in (np.s_[:-2], np.s_[2:])
    ]
    q_inside = q.reshape(padded.shape)[inside]

    def run() -> None:
        x[...], r[...], p[...] = 0, b, b
        rr = dot(r, r)
        for _ in range(work.SOLVER_ROUNDS):
            if float(rr) <= 0:
                break
            laplace(*views, q_inside)
            alpha = rr / dot(p, q)
            add_scaled(x, alpha, p, x)
            add_scaled(r, -alpha, q, r)
            rr, before = dot(r, r), rr
            add_scaled(r, rr / before, p, p)

    run()
    yield {"x": sample(x.reshape(padded.shape)[inside].get())}
    yield {"seconds": cupy_seconds(run)}


def cucim_deconvolution(setting: Setting) -> Steps:
    import cupy
    from cucim.skimage.restoration import richardson_lucy

    image, psf = map(cupy.asarray, work.blurred_volume(setting))
    run = functools.partial(richardson_lucy, image, psf, work.DECONVOLUTION_STEPS, clip=False)
    estimate = run().get()
    cupy.get_default_memory_pool().free_all_blocks()
    yield {"estimate": sample(estimate)}
    yield {"seconds": cupy_seconds(run)}


def cupy_transforms(setting: Setting) -> Steps:
    """CuPy keeps cuFFT's plans."""
    import cupy

    runs = {
        name: functools.partial(cupy.fft.fftn, cupy.asarray(values), axes=axes)
        for name, (values, axes) in work.signals(setting).items()
    }
    yield {name: sample(run().get()) for name, run in runs.items()}
    yield {name: cupy_seconds(run, CALLS) for name, run in runs.items()}
