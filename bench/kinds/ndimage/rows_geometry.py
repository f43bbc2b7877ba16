"""Interpolation, Fourier filters and binary morphology."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from ..case import Array, turning
from .row import Row, blobs

IMAGE, VOLUME = (8192, 8192), (400, 400, 400)
# SciPy makes all of each interpolation to check it, so those are smaller.
SMALL_IMAGE, SMALL_VOLUME = (4096, 4096), (200, 256, 256)

Inputs = Callable[[Array], Sequence[Array]]


def with_matrix(image: Array) -> Sequence[Array]:
    return image, turning(image.shape)


def with_ripples(image: Array) -> Sequence[Array]:
    """The coordinates of a smooth deformation."""
    places = np.indices(image.shape, np.float32)
    return image, places + 3 * np.sin(places[::-1] / 40)


def spectrum(image: Array) -> Sequence[Array]:
    return [(image + 1j * image[::-1]).astype(np.complex64)]


def with_ball(radius: int, power: float = 2) -> Inputs:
    """A mask of blobs, and a structure. An infinite power makes that a box."""

    def inputs(image: Array) -> Sequence[Array]:
        steps = abs(np.indices((2 * radius + 1,) * image.ndim) - radius)
        return blobs(image), np.linalg.norm(steps, power, axis=0) <= radius

    return inputs


def interpolation(title: str, dtype: str, shape: Any, work: Any, inputs: Any = None) -> Row:
    tolerance = 1e-5 if dtype == "f4" else 6e-4  # an integer may round the other way
    return Row(
        title, dtype, shape, family="interpolation", work=work, inputs=inputs, tolerance=tolerance
    )


def morphology(title: str, shape: Any, work: Any, radius: int, power: float, reach: int) -> Row:
    inputs = with_ball(radius, power)
    return Row(
        title, "u1", shape, family="binary morphology", work=work, inputs=inputs, reach=reach
    )


fourier = partial(Row, dtype="f4", shape=SMALL_IMAGE, family="Fourier filters", inputs=spectrum)

ROWS = [
    interpolation(
        "Spline filter", "f4", SMALL_IMAGE, lambda ndi, x: ndi.spline_filter(x, 3, np.float32)
    ),
    interpolation("Zoom by 1.5", "f4", SMALL_IMAGE, lambda ndi, x: ndi.zoom(x, 1.5, mode="mirror")),
    interpolation(
        "Zoom by 0.7", "u2", SMALL_VOLUME, lambda ndi, x: ndi.zoom(x, 0.7, mode="mirror")
    ),
    interpolation(
        "Linear zoom by 2",
        "u2",
        SMALL_IMAGE,
        lambda ndi, x: ndi.zoom(x, 2, order=1, mode="nearest"),
    ),
    interpolation("Shift", "f4", SMALL_VOLUME, lambda ndi, x: ndi.shift(x, (0.3, -1.6, 2.2))),
    interpolation("Rotate", "f4", SMALL_IMAGE, lambda ndi, x: ndi.rotate(x, 17, reshape=False)),
    interpolation(
        "Affine", "f4", SMALL_VOLUME, lambda ndi, x, m: ndi.affine_transform(x, m), with_matrix
    ),
    interpolation(
        "Linear affine",
        "u2",
        SMALL_VOLUME,
        lambda ndi, x, m: ndi.affine_transform(x, m, order=1),
        with_matrix,
    ),
    interpolation(
        "Map coordinates",
        "f4",
        SMALL_IMAGE,
        lambda ndi, x, at: ndi.map_coordinates(x, at),
        with_ripples,
    ),
    fourier("Fourier Gaussian", work=lambda ndi, x: ndi.fourier_gaussian(x, 0.7)),
    fourier("Fourier uniform", work=lambda ndi, x: ndi.fourier_uniform(x, 5)),
    fourier("Fourier ellipsoid", work=lambda ndi, x: ndi.fourier_ellipsoid(x, 5)),
    fourier("Fourier shift", work=lambda ndi, x: ndi.fourier_shift(x, (2.5, -1.3))),
    morphology("Binary erosion, cross", IMAGE, lambda ndi, x, s: ndi.binary_erosion(x, s), 1, 1, 1),
    morphology(
        "Binary dilation, disc of 15", IMAGE, lambda ndi, x, s: ndi.binary_dilation(x, s), 7, 2, 7
    ),
    morphology(
        "Binary opening, ball of 5", VOLUME, lambda ndi, x, s: ndi.binary_opening(x, s), 2, 2, 4
    ),
    morphology(
        "Binary closing, box of 21",
        IMAGE,
        lambda ndi, x, s: ndi.binary_closing(x, s),
        10,
        np.inf,
        20,
    ),
    morphology(
        "Binary dilation, 10 times",
        VOLUME,
        lambda ndi, x, s: ndi.binary_dilation(x, s, 10, brute_force=True),
        1,
        1,
        10,
    ),
    morphology("Hit or miss", IMAGE, lambda ndi, x, s: ndi.binary_hit_or_miss(x, s), 1, 1, 1),
]
