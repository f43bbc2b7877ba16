"""Runs each job in a process of its own, so that a crash or a hang loses no other. They all compile
at once, and are then timed in turn."""

import multiprocessing
import re
import time
from contextlib import ExitStack
from functools import partial
from multiprocessing.connection import Connection
from typing import Any

import ferry
import numpy as np
from figures import Figures
from programs import Absent, Bench

from . import with_ferry, with_peers
from .work import Job, Setting

JOBS: dict[str, Job] = {
    "heat": partial(with_ferry.heat, is_streamed=False),
    "heat, streamed": partial(with_ferry.heat, is_streamed=True),
    "wave": partial(with_ferry.wave, is_streamed=False),
    "wave, streamed": partial(with_ferry.wave, is_streamed=True),
    "solver": with_ferry.solver,
    "sums": with_ferry.running_sums,
    "sums, NumPy": with_peers.numpy_sums,
    "deconvolution": partial(with_ferry.deconvolution, is_streamed=False),
    "deconvolution, streamed": partial(with_ferry.deconvolution, is_streamed=True),
    "fft": with_ferry.transforms,
    "fft, by cuFFT": partial(with_ferry.transforms, is_portable=False),
    "fft, opencl": partial(with_ferry.transforms, api="opencl"),
    "fft, vulkan": partial(with_ferry.transforms, api="vulkan"),
    "fft, NumPy": with_peers.numpy_transforms,
}
PEERS: dict[str, Job] = {
    "heat, torch.compile": with_peers.torch_heat,
    "solver, CuPy": with_peers.cupy_solver,
    "deconvolution, cuCIM": with_peers.cucim_deconvolution,
    "fft, CuPy": with_peers.cupy_transforms,
}
# Their first calls may be long, which would hold up all the others.
LAST = ("deconvolution, streamed",)
# How far results may differ, as a share of the greatest; the job that gives them; and the others.
ROWS = {
    "Stencil, streamed": (0, "heat", ["heat, streamed"]),
    "Stencil, resident": (1e-4, "heat", ["heat, torch.compile"]),
    "Wave solver": (0, "wave", ["wave, streamed"]),
    "Conjugate gradients": (1e-2, "solver", ["solver, CuPy"]),
    "Running sum": (1e-4, "sums, NumPy", ["sums"]),
    "Richardson-Lucy, resident": (1e-3, "deconvolution", ["deconvolution, cuCIM"]),
    "Richardson-Lucy, streamed": (1e-4, "deconvolution", ["deconvolution, streamed"]),
    "FFT": (1e-5, "fft, NumPy", ["fft", "fft, by cuFFT", "fft, CuPy"]),
    "FFT on opencl": (1e-5, "fft, NumPy", ["fft, opencl", "fft, CuPy"]),
    "FFT on vulkan": (1e-5, "fft, NumPy", ["fft, vulkan", "fft, CuPy"]),
}


def serve(pipe: Connection, job: Job, setting: Setting) -> None:
    """It sends each thing that the job yields, with the seconds that it took."""
    try:
        start = time.monotonic()
        for answer in job(setting):
            pipe.send((answer, time.monotonic() - start))
            pipe.recv()
            start = time.monotonic()
    except (Absent, ModuleNotFoundError, ferry.NoDeviceError) as error:
        pipe.send(Absent(str(error)))
    except Exception as error:
        pipe.send(RuntimeError(f"{type(error).__name__}: {' '.join(str(error).split())[:400]}"))


class Process:
    def __init__(self, job: Job, setting: Setting) -> None:
        context = multiprocessing.get_context("spawn")
        self.pipe, other = context.Pipe()
        self.process = context.Process(target=serve, args=(other, job, setting))
        self.process.start()
        other.close()

    def answer(self, timeout: float) -> Any:
        """What serve() sends next. A process that fails or is late is killed."""
        try:
            is_ready = self.pipe.poll(max(timeout, 0))
            answer = self.pipe.recv() if is_ready else RuntimeError("it ran out of time")
        except (EOFError, OSError):
            self.process.join()
            answer = RuntimeError(f"the process ended with {self.process.exitcode}")
        if isinstance(answer, Exception):
            self.close()
            raise answer
        return answer

    def close(self) -> None:
        self.process.kill()
        self.process.join()


def difference(got: Figures, wanted: Figures) -> float:
    """It is NaN if either has one, or if what is wanted is all zeros."""
    shares = [np.abs(got[name] - one).max() / np.abs(one).max() for name, one in wanted.items()]
    return float(np.max(shares))


def chosen_jobs(bench: Bench, rows: list[str]) -> dict[str, Job]:
    jobs = dict(JOBS)
    with bench.attempt("The peers"):
        bench.need_peer(None)
        if not bench.device.startswith("cuda"):
            raise Absent("PyTorch, CuPy and cuCIM are compared on `cuda` alone")
        jobs |= PEERS
    names = (name for row in rows for name in (ROWS[row][1], *ROWS[row][2]))
    return {name: jobs[name] for name in names if name in jobs}


def run_jobs(bench: Bench, jobs: dict[str, Job], samples: Figures, figures: Figures) -> None:
    """Each has the timeout to compile in, and again to be timed in."""
    setting = Setting(bench.device, bench.scale_down)
    with ExitStack() as stack:
        processes, ready, deadline = {}, {}, time.monotonic() + bench.timeout
        for name, job in jobs.items():
            processes[name] = Process(job, setting)
            stack.callback(processes[name].close)
        for name, process in processes.items():
            with bench.attempt(name):
                samples[name], ready[name] = process.answer(deadline - time.monotonic())
        for name, first_seconds in ready.items():
            with bench.attempt(name):
                processes[name].pipe.send(None)
                figures[name], seconds = processes[name].answer(bench.timeout)
                processes[name].close()
                spent = f"ready in {first_seconds:.1f} s, timed in {seconds:.1f} s"
                print(f"{name} ({spent}): {figures[name]}", flush=True)


def measure(bench: Bench, figures: Figures) -> None:
    rows = [row for row in ROWS if any(re.search(own, row) for own in bench.rows or [""])]
    jobs = chosen_jobs(bench, rows)
    last = {name: jobs.pop(name) for name in LAST if name in jobs}
    samples: Figures = {}
    for some in (jobs, last):
        run_jobs(bench, some, samples, figures)
    for row in rows:
        tolerance, first, others = ROWS[row]
        checked = [name for name in others if name in figures and first in samples]
        if not checked and any(name in figures for name in (first, *others) if "NumPy" not in name):
            bench.note(f"{row}: there was no second result to check by.")
        for name in checked:
            found = figures[name]["difference"] = difference(samples[name], samples[first])
            if not found <= tolerance:
                bench.failures.append(f"{row}: `{name}` and `{first}` differ by {found:.1e}")
