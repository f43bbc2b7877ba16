"""Filters and grey morphology."""

from typing import Any

import numpy as np

from ..case import Array, Shape
from .row import Row

IMAGE, VOLUME = (12001, 14003), (300, 700, 900)
# For the windows over which the peers are slowest.
SMALL_IMAGE = (6001, 7003)
# Ferry's integers must still be exact, while a peer's may be truncated the other way.
TOLERANCE = 1e-5


def ball(radius: int, rank: int) -> Array:
    return np.asarray(
        sum(own**2 for own in np.ogrid[(slice(-radius, radius + 1),) * rank]) <= radius**2
    )


def blur(*shape: int) -> Array:
    weights = np.random.default_rng(0).random(shape)
    return np.asarray(weights / weights.sum())


def plain(
    title: str, dtype: str, shape: Shape, family: str, name: str, reach: int, **settings: Any
) -> Row:
    return Row(
        title,
        dtype,
        shape,
        family=family,
        reach=reach,
        tolerance=TOLERANCE,
        work=lambda ndi, x: getattr(ndi, name)(x, **settings),
    )


def windowed(title: str, dtype: str, shape: Shape, family: str, name: str, window: Array) -> Row:
    """Each library gets the weights or the footprint in its own memory."""
    keyword = "footprint" if window.dtype == bool else "weights"
    return Row(
        title,
        dtype,
        shape,
        family=family,
        reach=len(window),
        tolerance=TOLERANCE,
        work=lambda ndi, x, own: getattr(ndi, name)(x, **{keyword: own}),
        inputs=lambda image: (image, window),
    )


SMOOTHING, WEIGHTS, RANKS, GREY = "smoothing", "correlation", "rank filters", "grey morphology"

ROWS = [
    plain("Gaussian 2", "f4", IMAGE, SMOOTHING, "gaussian_filter", 8, sigma=2),
    plain("Gaussian 2", "u2", VOLUME, SMOOTHING, "gaussian_filter", 8, sigma=2),
    Row(
        "Gaussian (0, 1, 2, 2) of 4 times",
        "f4",
        VOLUME,
        family=SMOOTHING,
        work=lambda ndi, x: ndi.gaussian_filter(x, (0, 1, 2, 2)),
        inputs=lambda image: [image[: len(image) // 4 * 4].reshape(4, -1, *image.shape[1:])],
    ),
    plain(
        "Gaussian 8, nearest",
        "f4",
        VOLUME,
        SMOOTHING,
        "gaussian_filter",
        32,
        sigma=8,
        mode="nearest",
    ),
    plain("Gaussian Laplace 2", "f4", VOLUME, SMOOTHING, "gaussian_laplace", 8, sigma=2),
    plain(
        "Gradient magnitude 1.5",
        "f4",
        IMAGE,
        SMOOTHING,
        "gaussian_gradient_magnitude",
        6,
        sigma=1.5,
    ),
    plain("Uniform 25", "f4", IMAGE, SMOOTHING, "uniform_filter", 12, size=25),
    plain("Uniform 7", "u2", VOLUME, SMOOTHING, "uniform_filter", 3, size=7),
    plain("Sobel", "f4", VOLUME, WEIGHTS, "sobel", 1),
    plain("Laplace", "f4", IMAGE, WEIGHTS, "laplace", 1),
    windowed("Convolve1d 21", "f4", IMAGE, WEIGHTS, "convolve1d", blur(21)),
    windowed("Convolve 7", "f4", IMAGE, WEIGHTS, "convolve", blur(7, 7)),
    windowed("Correlate 5", "u2", VOLUME, WEIGHTS, "correlate", blur(5, 5, 5)),
    plain("Median 3", "u2", VOLUME, RANKS, "median_filter", 1, size=3),
    plain("Median 5", "f4", IMAGE, RANKS, "median_filter", 2, size=5),
    plain(
        "Percentile 10 of 15",
        "u1",
        SMALL_IMAGE,
        RANKS,
        "percentile_filter",
        7,
        percentile=10,
        size=15,
    ),
    windowed("Median, disk 5", "u2", SMALL_IMAGE, RANKS, "median_filter", ball(5, 2)),
    plain("Maximum 31", "f4", IMAGE, RANKS, "maximum_filter", 15, size=31),
    plain("Opening 9", "u2", VOLUME, GREY, "grey_opening", 8, size=9),
    windowed("Gradient, cross", "u1", VOLUME, GREY, "morphological_gradient", ball(1, 3)),
    windowed("Erosion, ball 4", "u2", VOLUME, GREY, "grey_erosion", ball(4, 3)),
    windowed("Top-hat, disk 15", "u2", SMALL_IMAGE, GREY, "white_tophat", ball(15, 2)),
]
