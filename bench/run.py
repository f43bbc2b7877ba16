"""Measures Ferry and its peers in one run, and prints the tables of docs/performance.md.

Usage: python3 bench/run.py BUILD_DIR. It needs an NVIDIA GPU, CuPy, PyTorch and 20 GiB of RAM.
"""

import json
import subprocess
import sys
from pathlib import Path
from typing import Any

import peers


def measure(build: Path, program: str, *arguments: str) -> Any:
    command = [str(build / "bench" / f"bench_{program}"), *arguments]
    return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)


def report_dense(build: Path) -> None:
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
    own = measure(build, "ferry", "cuda", "blur")
    print("\n| 5x5 blur, 4 GiB | GB/s each way | Ferry is faster by |\n|---|---|---|")
    for name, rate in peers.blur().items():
        print(f"| {name} | {rate:.1f} | {own['rate'] / rate:.2f}x |")
    print(f"| Ferry ({own['batches']} batches, {own['peak_mib']} MiB) | {own['rate']:.1f} | |")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    report_dense(Path(sys.argv[1]))
    report_apis(Path(sys.argv[1]))
    report_blur(Path(sys.argv[1]))
