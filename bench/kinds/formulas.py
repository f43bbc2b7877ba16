"""The arithmetic of user.fy in whole-array operations, for the references and for the peers.

`xp` is NumPy, or a module like it. `padded` has the border around it already.
"""

import itertools
from collections.abc import Callable
from typing import Any

import numpy as np

from .case import Array, Case, Form

STAR = (0.3, 0.06, 0.03, 0.02, 0.01, 0.008, 0.006, 0.004, 0.002)
CUBE = (0.2, 0.06, 0.03, 0.01)
# Of each direction of the lattice: y, x, and its share at rest.
LATTICE = (
    (0, 0, 4 / 9),
    *((y, x, 1 / 9) for y, x in ((0, 1), (1, 0), (0, -1), (-1, 0))),
    *((y, x, 1 / 36) for y, x in ((1, 1), (1, -1), (-1, -1), (-1, 1))),
)
LINEAR_STENCILS = ("heat", "star", "cube", "convolve", "convolve_any")
STENCILS = (*LINEAR_STENCILS, "sobel", "bilateral")
NUMPY_BORDERS = {
    "clamp": "edge",
    "wrap": "wrap",
    "zero": "constant",
    "mirror": "symmetric",
    "reflect": "reflect",
}

Taps = dict[tuple[int, ...], Any]


def radius_of(case: Case) -> int:
    """Of a stencil."""
    if case.setting is None:
        return 1
    return int(case.setting if case.operation == "star" else case.setting // 2)


def offsets(radius: int, rank: int) -> list[tuple[int, ...]]:
    return list(itertools.product(range(-radius, radius + 1), repeat=rank))


def shifter(padded: Any, radius: int) -> Callable[..., Any]:
    """Gives the view of each point's neighbour at an offset."""

    def at(*offset: int) -> Any:
        pairs = zip(offset, padded.shape, strict=True)
        return padded[tuple(slice(radius + k, extent - radius + k) for k, extent in pairs)]

    return at


def taps(case: Case, arguments: dict[str, Any]) -> Taps:
    """The weights of a linear stencil, by their offsets."""
    radius = radius_of(case)
    every = offsets(radius, len(case.shape))
    if "weights" in arguments:
        return {(y, x): arguments["weights"][y + radius, x + radius] for y, x in every}
    weights = {"heat": (0.4, 0.1), "star": STAR, "cube": CUBE}[case.operation]
    kept = (own for own in every if case.operation == "cube" or own.count(0) >= 2)
    return {offset: weights[sum(map(abs, offset))] for offset in kept}


def weights_of(case: Case) -> Array:
    """Those of a linear stencil, in a whole square or cube."""
    radius = radius_of(case)
    weights = np.zeros((2 * radius + 1,) * len(case.shape), np.float32)
    for offset, weight in taps(case, case.arguments()).items():
        weights[tuple(np.add(offset, radius))] = weight
    return weights


def stencil(xp: Any, case: Case, padded: Any, arguments: dict[str, Any]) -> Any:
    at = shifter(padded, radius_of(case))
    if case.operation == "sobel":
        gx = at(-1, 1) + 2 * at(0, 1) + at(1, 1) - at(-1, -1) - 2 * at(0, -1) - at(1, -1)
        gy = at(1, -1) + 2 * at(1, 0) + at(1, 1) - at(-1, -1) - 2 * at(-1, 0) - at(-1, 1)
        return xp.sqrt(gx * gx + gy * gy)
    if case.operation == "bilateral":
        space, spread = (2 * arguments[name] ** 2 for name in ("space", "range"))
        total = weights = 0
        for y, x in offsets(radius_of(case), 2):
            weight = xp.exp(-(y * y + x * x) / space - (at(y, x) - at(0, 0)) ** 2 / spread)
            total, weights = total + weight * at(y, x), weights + weight
        return total / weights
    return sum(weight * at(*offset) for offset, weight in taps(case, arguments).items())


def stages(xp: Any, values: Any, dark: float, gain: float) -> Any:
    return xp.sqrt(xp.clip((values - dark) * gain, 0.01, 1.0))


def boltzmann(xp: Any, padded: Any, omega: float) -> Any:
    """`padded` has a plane for each direction."""
    moved = [
        (shifter(padded[q], 1)(-y, -x), y, x, share) for q, (y, x, share) in enumerate(LATTICE)
    ]
    density = sum(f for f, _, _, _ in moved)
    uy = sum(y * f for f, y, _, _ in moved if y) / density
    ux = sum(x * f for f, _, x, _ in moved if x) / density
    relaxed = []
    for f, y, x, share in moved:
        along = x * ux + y * uy
        shape = 1 + 3 * along + 4.5 * along * along - 1.5 * (ux * ux + uy * uy)
        relaxed.append(f + omega * (share * density * shape - f))
    return xp.stack(relaxed)


def nbody(xp: Any, pulled: Any, bodies: Any, softening: float) -> Any:
    apart = [bodies[None, :, axis] - pulled[:, None, axis] for axis in range(3)]
    inverse = (sum(own * own for own in apart) + softening) ** -0.5
    pull = bodies[None, :, 3] * inverse * inverse * inverse
    return xp.stack([(pull * own).sum(1) for own in apart], 1)


def whole_array_form(xp: Any, floats: Form, case: Case, arguments: dict[str, Any]) -> Form | None:
    """What a library does well in a call or a few. `floats` converts to f32."""
    match case.operation:
        case "convert":
            return floats
        case "scale":
            return lambda x: floats(x) * arguments["gain"] + arguments["offset"]
        case "stages":
            return lambda x: stages(xp, floats(x), **arguments)
        case "sum" | "minimum" | "maximum" | "argmin" | "argmax":
            reduce: Form = getattr(xp, case.operation.removesuffix("imum"))
            return lambda x: reduce(x)
        case "sum_along":
            return lambda x: x.sum(case.setting, dtype=xp.float32)
        case "max_along":
            return lambda x: xp.amax(x, case.setting)
        case "running_sum":
            return lambda x: xp.cumsum(x, 1, dtype=xp.float32)
        case "matmul" | "matmul_loop":
            return lambda x: x @ arguments["other"]
    return None


def has_ghost_cells(case: Case) -> bool:
    """Whether a compiling peer is given its input with the border around it already. Padding as
    they go makes them several times slower."""
    return case.operation in STENCILS and case.layout == "dense"


def fused_form(
    xp: Any, floats: Form, pad: Callable[[Any, int, str], Any], case: Case, given: dict[str, Any]
) -> Form | None:
    """What a library does well only if it compiles the operations into one."""
    if has_ghost_cells(case):
        return lambda x: stencil(xp, case, floats(x), given)
    if case.operation in STENCILS:
        return lambda x: stencil(xp, case, pad(floats(x), radius_of(case), case.border), given)
    if case.operation == "boltzmann":
        return lambda x: boltzmann(xp, [pad(plane, 1, "wrap") for plane in x], **given)
    if case.operation == "nbody":
        return lambda x: nbody(xp, x, x, **given)
    return None
