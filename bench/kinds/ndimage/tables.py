"""The tables of ferry.ndimage, and their targets, from the figures alone."""

from figures import Figures, geometric_mean, least, show
from table import TIMES, Table

from ..tables import gain, kernel_table


def with_means(table: Table, rows: Figures, peer: str, goal: float) -> Table:
    """Each family weighs the same, however many rows it has."""
    families: dict[str, list[float]] = {}
    for row in rows.values():
        families.setdefault(row["family"], []).append(gain(row))
    means = {family: geometric_mean(gains) for family, gains in families.items()}
    listed = ", ".join(f"{family} {show(mean, TIMES)}" for family, mean in means.items())
    table.caption += f" Geometric means: {listed}."
    table.aim(f"{table.title}, geometric mean", peer, geometric_mean(means.values()), goal)
    return table


def compared(figures: Figures) -> Figures:
    """Without the rows that no peer can do. One that failed, or was not run, stays."""
    return {name: row for name, row in figures.items() if row.get("peers") or "Ferry" not in row}


def add_worst(table: Table, rows: Figures, peer: str, goal: float) -> Table:
    gains = {name: gain(row) for name, row in rows.items()}
    worst = min(gains, key=gains.__getitem__, default="none")
    table.aim(f"{table.title}, the worst ({worst})", peer, least(gains.values()), goal)
    return table


def ndimage(figures: Figures) -> Table:
    table = kernel_table("`ferry.ndimage`", "Milliseconds, on resident arrays.", figures)
    rows, peer = compared(figures), "the better of CuPy and cuCIM"
    return add_worst(with_means(table, rows, peer, 4), rows, peer, 0.9)


def ndimage_cpu(figures: Figures) -> Table:
    caption = "Milliseconds, between NumPy arrays. The means leave out the rows of 1 MiB."
    table, rows = kernel_table("`ferry.ndimage` on `cpu`", caption, figures), compared(figures)
    large = {name: row for name, row in rows.items() if "is_large" in row}
    return add_worst(with_means(table, large, "SciPy", 8), rows, "SciPy", 1)
