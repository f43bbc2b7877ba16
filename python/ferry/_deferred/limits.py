"""The sizes by which the engine chooses between deferring a result and storing it."""

import functools

from .. import _native
from .._devices import budget_of, checking_context

# A smaller result is computed at once, as a launch then costs less than planning a graph would.
LEAST_DEFERRED_BYTES = 1 << 20
# An expression is computed when it has so many nodes; one that is too large to keep, at the second.
MOST_NODES, MOST_LARGE_NODES = 32, 256


@functools.cache
def most_bytes_in_ram() -> int:
    """A larger result is kept on disk."""
    return budget_of(checking_context()) // 4


def most_bytes_kept(context: _native.Context) -> int:
    """A larger result is computed again for each use, rather than stored."""
    return min(budget_of(context) // 4, most_bytes_in_ram())
