"""Structuring elements."""

from typing import Any

import numpy as np
from numpy.typing import NDArray


def generate_binary_structure(rank: int, connectivity: int) -> NDArray[Any]:
    """The centre of a 3 by 3... box, and the neighbours that differ on at most so many axes."""
    if rank < 1:
        return np.array(True)
    steps = np.abs(np.indices((3,) * rank) - 1).sum(axis=0)
    return np.asarray(steps <= max(connectivity, 1))
