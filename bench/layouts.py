"""The views that are copied: eight named ones, and seeded random ones."""

import math
import random
from collections.abc import Iterator
from dataclasses import dataclass

MIB = 1 << 20
ALL = slice(None)


def slice_text(item: slice | int) -> str:
    if isinstance(item, int):
        return str(item)
    start, stop, step = (
        "" if part is None else part for part in (item.start, item.stop, item.step)
    )
    return f"{start}:{stop}:{step}" if step else f"{start}:{stop}"


@dataclass(frozen=True)
class Layout:
    """A C-ordered array of `shape`, indexed and then permuted."""

    name: str
    element_size: int
    shape: tuple[int, ...]
    index: tuple[slice | int, ...]
    axes: tuple[int, ...]

    @property
    def base_bytes(self) -> int:
        return self.element_size * math.prod(self.shape)

    @property
    def index_text(self) -> str:
        return f"[{', '.join(map(slice_text, self.index))}]"

    @property
    def argument(self) -> str:
        """As bench_transfer takes it."""
        shape, axes = (",".join(map(str, numbers)) for numbers in (self.shape, self.axes))
        return f"{self.element_size}/{shape}/{axes}/{self.index_text}"

    def __str__(self) -> str:
        index = "" if all(item == ALL for item in self.index) else self.index_text
        order = "" if list(self.axes) == sorted(self.axes) else f".transpose{self.axes}"
        return f"{self.element_size} B {self.shape}{index}{order}"


def named_layouts(scale_down: int) -> dict[str, Layout]:
    rows = 8192 // scale_down
    planes = max(500 // scale_down, 1)
    box = (slice(3, 3 + planes), slice(5, 505), slice(7, 507))
    layouts = (
        Layout("dense", 4, (2 * rows, 16384), (ALL, ALL), (0, 1)),
        Layout("crop", 1, (4 * rows, 32768), (slice(1, 2 * rows + 1), slice(1, 16384)), (0, 1)),
        Layout("channel", 1, (2 * rows, 16384, 3), (ALL, ALL, 1), (0, 1)),
        Layout("planar", 1, (rows, 8192, 3), (ALL, ALL, ALL), (2, 0, 1)),
        Layout("transpose", 4, (2 * rows, 16384), (slice(rows), slice(8192)), (1, 0)),
        Layout("box", 2, (planes + 12, 1024, 1024), box, (0, 1, 2)),
        Layout("step", 4, (2 * rows, 16384), (slice(None, None, 2),) * 2, (0, 1)),
        Layout("flip", 4, (2 * rows, 16384), (slice(rows), slice(None, None, -1)), (0, 1)),
    )
    return {layout.name: layout for layout in layouts}


def grown_layouts(factor: int, scale_down: int) -> list[Layout]:
    """Views of `factor` times 320 MiB, which is more than a processor's cache holds."""
    rows = factor * (10240 // scale_down)
    return [
        Layout("crop", 1, (rows + 2, 33000), (slice(1, -1), slice(1, 32768)), (0, 1)),
        Layout("transpose", 4, (rows, 8200), (ALL, slice(8192)), (1, 0)),
    ]


def odd_extents(dice: random.Random, rank: int, elements: float) -> list[int]:
    """Their product is at least `elements`. Some are as short as 3."""
    extents = []
    for left in range(rank, 1, -1):
        share = dice.uniform(0, 1.6 / left)
        extents.append(max(int(elements**share), 2) | 1)
        elements /= extents[-1]
    extents.append(max(math.ceil(elements), 2) | 1)
    dice.shuffle(extents)
    return extents


def random_axis(dice: random.Random, extent: int) -> tuple[int, slice]:
    """The length of an axis, and a slice that takes `extent` of its elements."""
    step = dice.choice((1, 1, 1, 1, 2, 3, -1, -1, -2))
    before, after = (dice.choice((0, 0, 1, 2, 5)) for _ in range(2))
    last = before + (extent - 1) * abs(step)
    if step > 0:
        item = slice(before or None, last + 1 if after else None, step if step > 1 else None)
    else:
        item = slice(last if after else None, before - 1 if before else None, step)
    return last + 1 + after, item


def random_layout(dice: random.Random, name: str, rank: int, size: int, least_bytes: int) -> Layout:
    while True:
        extents = odd_extents(dice, rank, least_bytes / size)
        shape, index = zip(*(random_axis(dice, extent) for extent in extents), strict=True)
        layout = Layout(name, size, shape, index, tuple(dice.sample(range(rank), rank)))
        if size * math.prod(extents) <= 1.5 * least_bytes and layout.base_bytes <= 16 * least_bytes:
            return layout


def element_sizes(dice: random.Random) -> Iterator[int]:
    """Each dozen has every power of two, and four other sizes."""
    while True:
        others = dice.sample([size for size in range(1, 17) if size & (size - 1)], 4)
        yield from dice.sample([1, 1, 2, 2, 4, 4, 8, 16, *others], 12)


def random_layouts(seed: int, count: int, scale_down: int) -> list[Layout]:
    """Of ranks 1 to 6 in turn, and 64 to 96 MiB."""
    dice = random.Random(seed)
    return [
        random_layout(dice, f"random {number + 1}", number % 6 + 1, size, 64 * MIB // scale_down)
        for number, size in zip(range(count), element_sizes(dice), strict=False)
    ]
