"""The table and its targets, from its figures alone."""

from figures import Figures, number, ratio, show
from table import SHARE, TIMES, Table

from .work import HEAT_STEPS, SUMS, TRANSFORMS, WAVE_STEPS


def loops(figures: Figures) -> Table:
    def seconds(job: str, key: str = "seconds") -> float:
        return number(figures, job, key)

    def add(work: str, peer: str, time: float, own: float, goal: float | None = None) -> None:
        form = SHARE if goal and goal < 1 else TIMES
        times = (show(value * 1e3, "{:.2f} ms") for value in (time, own))
        target = form.format(goal) if goal else ""
        table.add(work, peer, *times, show(ratio(time, own), form), target)
        if goal:
            table.aim(work, f"of {peer}" if goal < 1 else peer, ratio(time, own), goal, form)

    heat_grids = number(figures, "heat, streamed", "grids") / HEAT_STEPS
    wave_grids = number(figures, "wave, streamed", "grids") / WAVE_STEPS
    table = Table(
        "Loops",
        "Each is one launch of a pipeline. A floor is one read and one write at a copy's speed. "
        f"Streamed, the stencil / the wave solver move {show([heat_grids, wave_grids], '{:.2f}')} "
        "grids in a step, both ways together.",
        ("", "Beside", "It takes", "Ferry takes", "Ferry's speed", "Target"),
    )
    work, own = "128 steps of a 7-point stencil, at 8 times the budget", seconds("heat, streamed")
    add(work, "a Python loop of launches", seconds("heat, streamed", "launches"), own, 20)
    work, own = "128 steps of a 7-point stencil, resident", seconds("heat")
    add(work, "a Python loop of launches", seconds("heat", "launches"), own)
    add(work, "the floor of one step at a time", seconds("heat", "floor"), own, 1.2)
    add(work, "`torch.compile`", seconds("heat, torch.compile"), own, 2)

    work = "The wave solver, at 4 times the budget"
    add(work, "the same, resident", seconds("wave"), seconds("wave, streamed"))
    table.limit(work, "grids over the link in a step", wave_grids, 1, "{:.2f}")

    add("Conjugate gradients on 256^3", "CuPy", seconds("solver, CuPy"), seconds("solver"), 2)
    for name in SUMS:
        add(
            f"A running sum {name}",
            "the floor",
            seconds("sums", "floor"),
            seconds("sums", name),
            0.7,
        )

    work, own = "Richardson-Lucy with a 31^3 kernel", seconds("deconvolution")
    add(f"{work}, resident", "cuCIM", seconds("deconvolution, cuCIM"), own, 1.5)
    work, job = f"{work}, at 8 times the budget", "deconvolution, streamed"
    add(work, "the same, resident", own, seconds(job))
    table.limit(
        work, "from the resident result", number(figures, job, "difference"), 1e-4, "{:.0e}"
    )

    for job, work, goal in (
        ("fft, by cuFFT", "FFT by cuFFT", None),
        ("fft", "The portable FFT", None),
        ("fft, opencl", "The portable FFT on OpenCL", 0.4),
        ("fft, vulkan", "The portable FFT on Vulkan", 0.4),
    ):
        for name in TRANSFORMS:
            add(
                f"{work}, {name}",
                "cuFFT in CuPy",
                seconds("fft, CuPy", name),
                seconds(job, name),
                goal,
            )
    return table
