"""Results that are computed when they are needed, as one graph. docs/architecture.md has more."""

from .building import call, elementwise, lend, recall
from .fusing import fuse

__all__ = ["call", "elementwise", "fuse", "lend", "recall"]
