"""The inputs of each row, which Ferry and its peers share."""

import math
import statistics
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import numpy.typing as npt

Array = npt.NDArray[Any]

HEAT_STEPS = 128
WAVE_STEPS = 64
SOLVER_ROUNDS = 100
DECONVOLUTION_STEPS = 5
# Short calls are timed so many at once, with one wait.
CALLS = 20
ENOUGH_SECONDS, LONG_SECONDS = 0.1, 4
MOST_SAMPLES = 1 << 23

SUMS = ("along rows", "along columns", "of one line")
TRANSFORMS = ("lines of 1024", "1-D", "2-D", "3-D")


@dataclass(frozen=True)
class Setting:
    device: str
    scale_down: int


# A job first yields samples of its results, by name, having compiled all that it needs. It is
# resumed when it has the machine to itself, and then yields its figures. Times are seconds.
Steps = Iterator[dict[str, Any]]
Job = Callable[[Setting], Steps]


def median_seconds(run: Callable[[], object]) -> float:
    """Of three runs; more if they are short, fewer if long. A job's first call was the warm-up."""
    times: list[float] = []
    while sum(times) < (LONG_SECONDS if len(times) < 3 else ENOUGH_SECONDS):
        start = time.perf_counter()
        run()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def sample(result: Any) -> Any:
    """The step is odd, so that it meets every column of a grid whose side is a power of two."""
    return result.reshape(-1)[:: math.prod(result.shape) // MOST_SAMPLES | 1]


def noise(shape: tuple[int, ...]) -> Array:
    """Its period is a prime, so no two planes are alike."""
    return np.resize(np.random.default_rng(1).random(1_000_003, np.float32), shape)


def heat_grid(setting: Setting) -> Array:
    side = round(1024 / setting.scale_down**0.5)
    return noise((1024, side, side))


def heat_step(u: Any) -> Any:
    """Of a grid that has its border around it."""
    around = u[:-2, 1:-1, 1:-1] + u[2:, 1:-1, 1:-1] + u[1:-1, :-2, 1:-1] + u[1:-1, 2:, 1:-1]
    return 0.4 * u[1:-1, 1:-1, 1:-1] + 0.1 * (around + u[1:-1, 1:-1, :-2] + u[1:-1, 1:-1, 2:])


def wave_speeds(setting: Setting) -> Array:
    side = max(round(512 / setting.scale_down**0.5), 32)
    return noise((1024, side, side)) / 16 + 0.05


def right_side(setting: Setting) -> Array:
    return noise((round(256 / setting.scale_down ** (1 / 3)),) * 3)


def summands(setting: Setting) -> dict[str, tuple[Array, int]]:
    """Each array, and the axis to add along."""
    image = noise((12001 // setting.scale_down, 14003))
    return dict(zip(SUMS, ((image, 1), (image, 0), (image.reshape(-1), 0)), strict=True))


def blurred_volume(setting: Setting) -> tuple[Array, Array]:
    """An image, and a point's image of 31^3. That is symmetric along its last axis alone, since
    cuCIM mirrors only the first two."""
    shape = tuple(round(extent / setting.scale_down ** (1 / 3)) for extent in (300, 700, 900))
    z, y, x = np.ogrid[-15:16, -15:16, -15:16]
    psf = np.exp(-((z - 1) ** 2 / 72 + (y + 2 - z / 4) ** 2 / 32 + x**2 / 32))
    return noise(shape) + 0.5, (psf / psf.sum()).astype(np.float32)


def signals(setting: Setting) -> dict[str, tuple[Array, tuple[int, ...]]]:
    """Each array, and the axes to transform. They have 2^24 complex numbers at full size."""
    bits = 25 - setting.scale_down.bit_length()
    values = (noise((2 << bits,)) - 0.5).view(np.complex64)
    arrays = (
        (values.reshape(-1, 1024), (1,)),
        (values, (0,)),
        (values.reshape(-1, 1 << bits // 2), (0, 1)),
        (values.reshape(-1, 1 << bits // 3, 1 << bits // 3), (0, 1, 2)),
    )
    return dict(zip(TRANSFORMS, arrays, strict=True))
