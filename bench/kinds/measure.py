"""Takes the figures of the tables of kernels."""

import importlib.util
import math
import os
import re
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from figures import APIS, Figures, number
from programs import Absent, Bench

from . import cases, sweep
from .case import Case
from .contest import Team, prepared
from .library import Place
from .tables import kernel_row, milliseconds
from .worker import WorkerFailed

CORES = len(os.sched_getaffinity(0))
# The module that each needs, its Library, and how many workers it has for 16 cores.
PEERS = {
    "CuPy": ("cupy", "with_cupy.CuPy", 4),
    "cuCIM": ("cucim", "with_cupy.CuCim", 4),
    "pyclesperanto": ("pyclesperanto", "with_clesperanto.Clesperanto", 1),
    "PyTorch": ("torch", "with_torch.PyTorch", 1),
    "torch.compile": ("torch", "with_torch.Compiled", 4),
    "JAX": ("jax", "with_jax.Jax", 2),
    "OpenCV": ("cv2", "with_host.OpenCv", 1),
    "NumPy": ("numpy", "with_host.NumPy", 1),
}
GPU_PEERS = ("CuPy", "cuCIM", "pyclesperanto", "PyTorch", "torch.compile", "JAX")
CPU_PEERS = ("OpenCV", *GPU_PEERS[2:])


def team(maker: str, size: int) -> Team:
    return Team(maker, math.ceil(size * min(CORES, 16) / 16))


def chosen(bench: Bench, every: Sequence[Case], rows: Figures) -> list[Case]:
    """Every case gets a row, so that a target knows when some of its rows are missing."""
    bench.find_package()
    rows.update({case.name: {"operation": case.operation} for case in every})
    patterns = bench.rows or [""]
    if found := [case for case in every if any(re.search(own, case.name) for own in patterns)]:
        return found
    raise Absent("--row matches no row")


@contextmanager
def temporary_place(device: str) -> Iterator[Place]:
    with tempfile.TemporaryDirectory() as folder:
        yield Place(device, Path(folder))


@contextmanager
def compiled(
    bench: Bench, teams: Sequence[Team], work: Sequence[Case], place: Place
) -> Iterator[None]:
    start = time.perf_counter()
    with prepared(teams, work, place, bench.timeout):
        print(f"Compiled for `{place.device}` in {time.perf_counter() - start:.1f} s", flush=True)
        yield


def moved_bytes(case: Case, own: Figures) -> float:
    return math.prod(case.shape) * np.dtype(case.dtype).itemsize + number(own, "result_bytes")


class Floor:
    """The longest of three times: the bytes', the multiply-adds', and that of any call."""

    def __init__(self, own: Team, ceilings: Sequence[Case]) -> None:
        _, arithmetic, copy, _ = ceilings
        called, computed, *copies = map(own.measure, ceilings)
        self.call_seconds = called["seconds"]
        self.step_seconds = computed["seconds"] / arithmetic.multiply_adds
        copying = min(one["seconds"] for one in copies) - self.call_seconds
        self.byte_seconds = copying / moved_bytes(copy, copies[0])

    def of(self, case: Case, own: Figures) -> float:
        times = moved_bytes(case, own) * self.byte_seconds, case.multiply_adds * self.step_seconds
        return float(max(*times, self.call_seconds))


def add_ferry(
    bench: Bench,
    rows: Figures,
    work: Sequence[Case],
    device: str,
    own: Team,
    ceilings: Sequence[Case] = (),
) -> None:
    """It prints each row as it is done. Without ceilings, rows have no floor."""
    floor = None
    with temporary_place(device) as place, compiled(bench, [own], [*work, *ceilings], place):
        if ceilings:
            with bench.attempt(f"The ceilings of `{device}`"):
                floor = Floor(own, ceilings)
        for case in work:
            row = rows[case.name]
            try:
                row["Ferry"] = own.measure(case)
                row["floor"] = floor and floor.of(case, row["Ferry"])
                print(f"| {' | '.join(kernel_row(case.name, row))} |", flush=True)
                if bench.rows:
                    print(own.ask("explain", case), flush=True)
            except WorkerFailed as error:
                bench.failures.append(f"{case.name}, on `{device}`: {error}")
                print(f"FAILED: {bench.failures[-1]}", flush=True)


def installed_teams(bench: Bench, names: Sequence[str]) -> dict[str, Team]:
    teams = {}
    for name in names:
        module, maker, size = PEERS[name]
        if importlib.util.find_spec(module):
            teams[name] = team(maker, size)
        else:
            bench.note(f"Not measured: `{module}` is not installed.")
    return teams


def time_peers(
    bench: Bench, rows: Figures, work: Sequence[Case], place: Place, teams: dict[str, Team]
) -> None:
    if not teams:
        return
    with compiled(bench, list(teams.values()), work, place):
        for case in work:
            peers = rows[case.name].setdefault("peers", {})
            for name in (name for name in teams if case in teams[name].holders):
                with bench.attempt(name):
                    try:
                        peers[name] = teams[name].measure(case)
                    except WorkerFailed as error:
                        bench.note(f"Not counted: {name} on {case.name}: {error}.")
            times = (f"{name} {milliseconds(own['seconds'])}" for name, own in peers.items())
            print(f"{case.name}: {', '.join(times)}", flush=True)


def add_peers(
    bench: Bench, rows: Figures, work: Sequence[Case], device: str, names: Sequence[str]
) -> None:
    """A peer that fails, or whose result is wrong, is noted and does not count."""
    from .with_ferry import write_inputs

    bench.need_peer(None)
    if not (teams := installed_teams(bench, names)):
        return
    with temporary_place(device) as place:
        write_inputs(place, work)
        # JAX never gives memory back, which would leave the others none on a card of 80 GB.
        for together in ([name for name in teams if name != "JAX"], teams.keys() & {"JAX"}):
            time_peers(bench, rows, work, place, {name: teams[name] for name in together})


def add_resident(bench: Bench, rows: Figures, work: Sequence[Case], device: str) -> None:
    own = team("with_ferry.Ferry", 10)
    add_ferry(bench, rows, work, device, own, cases.ceilings(bench.scale_down))


def beside_all_peers(bench: Bench, rows: Figures, work: Sequence[Case]) -> None:
    add_resident(bench, rows, work, bench.device)
    add_peers(bench, rows, work, bench.device, CPU_PEERS if bench.device == "cpu" else GPU_PEERS)


def kernels(bench: Bench, figures: Figures) -> None:
    ordinary = cases.ordinary(bench.scale_down)
    work = chosen(bench, [*ordinary, *cases.others(bench.scale_down)], figures)
    known = bench.known["kernels", bench.device] = {own.name: figures[own.name] for own in ordinary}
    for row in known.values():
        row["is_ordinary"] = True
    beside_all_peers(bench, figures, work)


def random_sweep(bench: Bench, figures: Figures) -> None:
    every = sweep.random_cases(bench.seed, bench.case_count, bench.scale_down)
    beside_all_peers(bench, figures, chosen(bench, every, figures))


def kernel_apis(bench: Bench, figures: Figures) -> None:
    for api in APIS:
        if rows := bench.known.get(("kernels", api)):
            figures[api] = rows
        elif api == APIS[0] or any("Ferry" in row for row in figures[APIS[0]].values()):
            work = chosen(bench, cases.ordinary(bench.scale_down), figures.setdefault(api, {}))
            with bench.attempt(api):
                add_resident(bench, figures[api], work, api)


def host_to_host(bench: Bench, figures: Figures) -> None:
    work = chosen(bench, cases.host_to_host(bench.scale_down), figures)
    add_ferry(bench, figures, work, bench.device, Team("with_ferry.HostToHost", 1))


def opencv(bench: Bench, figures: Figures) -> None:
    work = chosen(bench, cases.shared_with_opencv(bench.scale_down), figures)
    add_ferry(bench, figures, work, "cpu", team("with_ferry.Ferry", 4))
    add_peers(bench, figures, work, "cpu", ["OpenCV"])


def maths(bench: Bench, figures: Figures) -> None:
    work = chosen(bench, cases.maths(), figures)
    add_ferry(bench, figures, work, "cpu", team("with_ferry.OneThread", 4))
    add_peers(bench, figures, work, "cpu", ["NumPy"])


def first_calls(bench: Bench, figures: Figures) -> None:
    work = chosen(bench, cases.standard(4 * bench.scale_down), figures)
    add_ferry(bench, figures, work, bench.device, team("with_ferry.Cold", 4))


MEASUREMENTS = {
    "kernels": kernels,
    "sweep": random_sweep,
    **{own.__name__: own for own in (kernel_apis, host_to_host, opencv, maths, first_calls)},
}
