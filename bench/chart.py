"""The eight layouts as an SVG bar chart. Its colours suit both light and dark pages."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from html import escape

from figures import Figures, best_rates, find, rates, show

INK, ACCENT, SECOND, THIRD = "#767f89", "#2f81f7", "#d4922a", "#9099a3"
WIDTH, LEFT, PANEL, GAP, TOP, BAR = 760, 84, 300, 42, 84, 11


@dataclass
class Series:
    name: str
    colour: str
    rates: dict[str, list[float]]  # up and down, for each layout

    @property
    def known(self) -> list[float]:
        return [rate for pair in self.rates.values() for rate in pair if not math.isnan(rate)]


@dataclass
class Chart:
    title: str
    panels: tuple[str, str]
    link: list[float]
    series: list[Series]

    @property
    def row_height(self) -> int:
        return BAR * len(self.series) + 9

    @property
    def bottom(self) -> int:
        return TOP + self.row_height * len(self.series[0].rates)


def series(name: str, colour: str, rows: Figures, *keys: str) -> Series:
    return Series(name, colour, {layout: best_rates(row, *keys) for layout, row in rows.items()})


def choose(results: Figures) -> Chart | None:
    """Transfers if there are any, and else copies on the host."""
    figures = find(results, "layouts", "figures") or {}
    rows = figures.get("rows", {})
    transfers = Chart(
        f"GB/s between a view of pageable memory and {find(figures, 'link', 'device')}",
        ("Up", "Down"),
        rates(figures, "link"),
        [
            series("Ferry", ACCENT, rows, "Ferry"),
            series("PyTorch, reusing a pinned buffer", SECOND, rows, "PyTorch, pinned"),
            series("The better of PyTorch and CuPy", THIRD, rows, "PyTorch", "CuPy"),
        ],
    )
    rows = find(results, "host", "figures", "rows") or {}
    rows = {name: row for name, row in rows.items() if not name.startswith("random")}
    copies = Chart(
        "GB/s between a view and a C-ordered array on the host",
        ("Gather", "Scatter"),
        [math.nan] * 2,
        [series("Ferry", ACCENT, rows, "Ferry"), series("np.copyto", THIRD, rows, "np.copyto")],
    )
    for chart in (transfers, copies):
        if chart.series[0].known:
            chart.series = [one for one in chart.series if one.known]
            return chart
    return None


def text(x: float, y: float, words: str, style: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}"{" " * bool(style)}{style}>{escape(words)}</text>'


def bar(x: float, y: float, width: float, colour: str) -> str:
    return f'<rect x="{x:.0f}" y="{y}" width="{width:.1f}" height="{BAR - 2}" fill="{colour}"/>'


def heading(chart: Chart) -> Iterator[str]:
    yield text(LEFT, 18, chart.title, 'font-size="15" font-weight="600"')
    x = float(LEFT)
    for one in chart.series:
        yield bar(x, 33, 14, one.colour)
        yield text(x + 20, 42, one.name)
        x += 44 + 6.6 * len(one.name)
    for row, name in enumerate(chart.series[0].rates):
        yield text(LEFT - 8, TOP + (row + 0.5) * chart.row_height - 1, name, 'text-anchor="end"')


def panel(chart: Chart, side: int, scale: float) -> Iterator[str]:
    left, link = LEFT + side * (PANEL + GAP), chart.link[side]
    yield text(left, TOP - 12, chart.panels[side], 'font-weight="600"')
    if not math.isnan(link):
        x = left + link * scale
        style = f'stroke="{INK}" stroke-dasharray="3 3" opacity=".7"'
        yield f'<path d="M{x:.0f} {TOP - 7}V{chart.bottom - 6}" {style}/>'
        yield text(x, TOP - 12, f"pinned link, {link:.0f}", 'text-anchor="end" font-size="11"')
    for place, one in enumerate(chart.series):
        for row, pair in enumerate(one.rates.values()):
            y, rate = TOP + row * chart.row_height + place * BAR, pair[side]
            if math.isnan(rate):
                continue
            width = rate * scale
            yield bar(left, y, width, one.colour)
            # A long bar holds its own label, which the link's line would otherwise cross.
            if width > PANEL / 2:
                style = 'font-size="9" font-weight="600" text-anchor="end" fill="#fff"'
                yield text(left + width - 3, y + 8, show(rate), style)
            else:
                yield text(left + width + 4, y + 8, show(rate), 'font-size="10"')


def draw(results: Figures) -> str | None:
    chart = choose(results)
    if not chart:
        return None
    known = [rate for one in chart.series for rate in one.known]
    scale = PANEL / max(*known, *(rate for rate in chart.link if not math.isnan(rate)))
    lines = (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {chart.bottom}" '
        f'width="{WIDTH}" height="{chart.bottom}" role="img" fill="{INK}" font-size="12" '
        'font-family="Helvetica, Arial, sans-serif">',
        f"<title>{escape(chart.title)}</title>",
        *heading(chart),
        *panel(chart, 0, scale),
        *panel(chart, 1, scale),
        "</svg>\n",
    )
    return "\n".join(lines)
