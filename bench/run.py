"""Measures Ferry and its peers in one run, and prints the tables of docs/performance.md.

Usage: python3 bench/run.py BUILD_DIR [TABLE]...
It needs an NVIDIA GPU, CuPy, PyTorch, 20 GiB of RAM and 2 GiB for temporary files.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

# The peers take seconds to import, so each table imports its own.
if TYPE_CHECKING:
    from microscopy import Scan


def measure(build: Path, program: str, *arguments: str, folder: str | None = None) -> Any:
    command = [str(build / "bench" / f"bench_{program}"), *arguments]
    return json.loads(
        subprocess.run(command, check=True, stdout=subprocess.PIPE, cwd=folder).stdout
    )


def report_dense(build: Path) -> None:
    import peers

    own = measure(build, "ferry", "cuda", "dense")
    rates = {**peers.dense(), "Ferry, pageable": (own["up"], own["down"])}
    link_up, link_down = rates["pinned link"]
    print(f"{own['device']}\n\n| Dense 1 GiB | Up, GB/s | Down, GB/s | Of the link |")
    print("|---|---|---|---|")
    for name, (up, down) in rates.items():
        print(f"| {name} | {up:.1f} | {down:.1f} | {up / link_up:.0%} / {down / link_down:.0%} |")


def report_apis(build: Path) -> None:
    print("\n| API | Its own, up / down | Ferry, up / down | Of its own | Blur |")
    print("|---|---|---|---|---|")
    for api in ("cuda", "opencl", "vulkan", "webgpu"):
        link, own = measure(build, "link", api), measure(build, "ferry", api, "dense")
        print(
            f"| `{api}` | {link['up']:.1f} / {link['down']:.1f} "
            f"| {own['up']:.1f} / {own['down']:.1f} "
            f"| {own['up'] / link['up']:.0%} / {own['down'] / link['down']:.0%} "
            f"| {measure(build, 'ferry', api, 'blur')['rate']:.1f} |"
        )


def report_blur(build: Path) -> None:
    import peers

    own = measure(build, "ferry", "cuda", "blur")
    print("\n| 5x5 blur, 4 GiB | GB/s each way | Ferry is faster by |\n|---|---|---|")
    for name, rate in peers.blur().items():
        print(f"| {name} | {rate:.1f} | {own['rate'] / rate:.2f}x |")
    print(f"| Ferry ({own['batches']} batches, {own['peak_mib']} MiB) | {own['rate']:.1f} | |")


def run_microscopy(build: Path, scan: "Scan", device: str) -> tuple[Any, Any]:
    """Ferry's figures, and its projection."""
    with tempfile.TemporaryDirectory() as folder:
        for name, array in (("raw", scan.raw), ("flat", scan.flat), ("matrix", scan.matrix)):
            array.tofile(Path(folder, name))
        numbers = (scan.budget, *scan.raw.shape, scan.height, scan.length)
        figures = measure(build, "microscopy", device, *map(str, numbers), folder=folder)
        return figures, np.fromfile(Path(folder, "top"), np.float32).reshape(scan.length, -1)


def report_microscopy(build: Path) -> None:
    import microscopy

    scan = microscopy.make_scan()
    own, top = run_microscopy(build, scan, "cuda")
    size = scan.raw.nbytes
    print(
        f"\n| Microscopy, {size >> 20} MiB within {scan.budget >> 20} "
        "| ms | Batches | Up, of the input | Ferry is faster by |"
    )
    print("|---|---|---|---|---|")
    print(
        f"| Ferry ({own['peak_mib']} MiB) | {own['seconds'] * 1e3:.0f} "
        f"| {own['batches']} | {own['bytes_up'] / size:.2f} | |"
    )
    peer = microscopy.ChunkedCupy(scan)
    seconds, chunking = peer.measure(), peer.chunking
    print(
        f"| CuPy in chunks ({chunking.device_bytes >> 20} MiB) | {seconds * 1e3:.0f} "
        f"| {len(chunking.boxes)} | {chunking.bytes_up / size:.2f} "
        f"| {seconds / own['seconds']:.2f}x |"
    )
    busy = (f"{name} {own[name] * 1e3:.0f}" for name in ("packing", "uploading", "computing"))
    print(f"\nFerry's profile, in ms: {', '.join(busy)}.")
    difference = float(np.abs(top - peer.result).max() / peer.result.max())
    print(f"The results differ by at most {difference:.1e} of the brightest value.")
    # Ferry finds places in f32, which holds those of the last planes to about 5e-4.
    if not difference < 2e-3:
        raise RuntimeError("the two projections differ")


def report_plan(build: Path) -> None:
    print("\n| Three tasks again, microseconds | The first time | Median | With `ferry_finish` |")
    print("|---|---|---|---|")
    for name, times in measure(build, "plan", "cuda").items():
        print(f"| {name} | {times['first']:.1f} | {times['run']:.1f} | {times['finish']:.1f} |")


TABLES = {
    "dense": report_dense,
    "apis": report_apis,
    "blur": report_blur,
    "plan": report_plan,
    "microscopy": report_microscopy,
}

if __name__ == "__main__":
    if len(sys.argv) < 2 or not set(sys.argv[2:]) <= TABLES.keys():
        sys.exit(f"{__doc__}The tables are: {', '.join(TABLES)}.")
    for table in sys.argv[2:] or TABLES:
        TABLES[table](Path(sys.argv[1]).resolve())
        sys.stdout.flush()
