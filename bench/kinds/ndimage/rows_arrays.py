"""Arithmetic, reductions and masks, as a script writes them for NumPy."""

import importlib
from collections.abc import Callable
from typing import Any

import numpy as np

from .row import Row

VOLUME = (128, 1024, 1024)


def row(family: str, title: str, dtype: str, script: Callable[[Any], Any], **checks: Any) -> Row:
    def work(ndimage: Any, image: Any) -> Any:
        if ndimage.__name__ != "ferry.ndimage" or not isinstance(image, np.ndarray):
            return script(image)
        return importlib.import_module("ferry").fuse(script)(image)

    return Row(title, dtype, VOLUME, family=family, work=work, **checks)


def stretch(x: Any) -> Any:
    return np.clip((x.astype(np.float32) - 100) * 0.0625, 0, 255).astype(np.uint8)


def slope(x: Any) -> Any:
    down, across = x[:, 1:, 1:] - x[:, :-1, 1:], x[:, 1:, 1:] - x[:, 1:, :-1]
    return np.sqrt(down * down + across * across)


ROWS = [
    row("Arithmetic", "One multiplication", "f4", lambda x: x * 2, reach=0),
    row("Arithmetic", "Stretch to bytes", "u2", stretch, reach=0),
    row("Arithmetic", "Slope from four views", "f4", slope, reach=0),
    row(
        "Arithmetic",
        "Subtract each plane's mean",
        "f4",
        lambda x: x - x.mean(axis=(1, 2), keepdims=True),
        reach=0,
        tolerance=1e-4,
    ),
    row("Reductions", "Standard deviation", "f4", lambda x: x.std(), tolerance=1e-4),
    row("Reductions", "Maximum along the first axis", "u2", lambda x: x.max(axis=0)),
    row("Reductions", "Count above a threshold", "u2", lambda x: (x > 1000).sum()),
    row("Reductions", "Two percentiles", "f4", lambda x: np.percentile(x, [1, 99])),
    row("Reductions", "Median along the first axis", "u2", lambda x: np.median(x, axis=0)),
]
