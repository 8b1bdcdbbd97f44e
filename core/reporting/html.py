"""Rendering of blocks as HTML for the dashboard, the report and notebooks. All text is escaped."""

import math
from collections.abc import Callable, Iterable
from html import escape
from pathlib import Path

import pandas as pd

from ..diagnostics.findings import Finding
from ..utils.result import Result
from .blocks import (
    Actions,
    Block,
    Bullets,
    Card,
    Cards,
    Chart,
    Code,
    ComparisonRow,
    ComparisonTable,
    Details,
    Heading,
    Interval,
    IntervalPlot,
    SideBySide,
    Text,
    TextStyle,
)
from .charts.bars import CRITERION_COLORS
from .formatting import escape_with_breaks, estimate_text_width, format_interval, format_signed
from .layouts import build_layout

STYLESHEET = "".join(
    (Path(__file__).parent / name).read_text(encoding="utf-8")
    for name in ("blocks.css", "drawings.css")
)
# Unlike `navigator.clipboard`, `execCommand` also works over plain HTTP.
COPY_SCRIPT = """window.splitlabCopyListener ??= (event) => {
  if (!event.target.matches(".sl-code button")) return;
  getSelection().selectAllChildren(event.target.previousSibling);
  document.execCommand("copy");
};
window.addEventListener("click", window.splitlabCopyListener);
"""
# A wider cell may break at any character, so that it cannot push other columns out of view.
_MAX_UNBROKEN_WIDTH = 14


def render_paragraph(text: str, style: TextStyle = "text", badge: str = "") -> str:
    prefix = f'<span class="sl-badge">{escape_with_breaks(badge)}</span>' if badge else ""
    return f'<p class="sl-{style}">{prefix}{escape_with_breaks(text)}</p>'


def _render_card(card: Card) -> str:
    title, value, explanation = map(escape_with_breaks, card)
    return f'<div class="sl-card">{title}<b>{value}</b><small>{explanation}</small></div>'


def _estimate_min_column_width(title: str, cells: Iterable[str]) -> float:
    """Estimate the width in characters of a fully wrapped table column, including padding."""
    cell_width = min(max(map(estimate_text_width, cells), default=0), _MAX_UNBROKEN_WIDTH)
    return max([cell_width, *map(estimate_text_width, title.split())]) + 2


def _render_cell(title: str, text: str) -> str:
    css_class = ' class="sl-long"' * (estimate_text_width(text) > _MAX_UNBROKEN_WIDTH)
    return f'<td{css_class} data-title="{escape(title)}">{escape_with_breaks(text)}</td>'


def _render_table(frame: pd.DataFrame) -> str:
    """Render `frame` as a table whose rows become labeled cells in a narrow container."""
    titles = [str(title) for title in frame.columns]
    rows = [
        ["" if pd.isna(value) else str(value) for value in row] for row in frame.to_numpy(object)
    ]
    head = "".join(f"<th>{escape_with_breaks(title)}</th>" for title in titles)
    body = "".join(f"<tr>{''.join(map(_render_cell, titles, row))}</tr>" for row in rows)
    table = f'<table class="sl-table"><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>'
    min_width = sum(map(_estimate_min_column_width, titles, zip(*rows, strict=True)))
    # A container query can compare a width only with the font size, so that encodes `min_width`.
    return f'<div class="sl-scroll" style="font-size:{min_width / 20:.2f}rem">{table}</div>'


def render_comparison_table(table: ComparisonTable, link_query: str | None = None) -> str:
    """Render a table with fixed columns. With a URL's `link_query`, titles link to screens."""

    def render_row(row: ComparisonRow) -> str:
        title = escape_with_breaks(row.title)
        if row.screen and link_query is not None:
            url = escape(f"{row.screen.lower()}?{link_query}")
            title = f'<a href="{url}" data-screen="{row.screen}">{title}</a>'
        cells = "".join(
            f"<td><span>{escape(value)}</span> <small>{escape(remark)}</small></td>"
            for value, remark in zip(row.values, row.remarks, strict=True)
        )
        return f'<tr class="{"sl-main" * row.is_main}"><th scope="row">{title}</th>{cells}</tr>'

    colors = (*CRITERION_COLORS.values(), "currentColor")
    head = "".join(
        f'<th style="border-color:{color}">{title}</th>'
        for title, color in zip(table.titles, colors, strict=True)
    )
    return (
        f'<div class="sl-comparison"><table><thead><tr><td></td>{head}</tr></thead>'
        f"<tbody>{''.join(map(render_row, table.rows))}</tbody></table>"
        f"{render_paragraph(table.caption, 'note')}</div>"
    )


def _make_ticks(low: float, high: float) -> list[float]:
    """Return at most six multiples of a round step between `low` and `high`."""
    min_step = (high - low or 1) / 5
    power = 10 ** math.floor(math.log10(min_step))
    step = next(factor * power for factor in (1, 2, 5, 10) if factor * power >= min_step)
    return [index * step for index in range(math.ceil(low / step), math.floor(high / step) + 1)]


def _render_interval_plot(plot: IntervalPlot) -> str:
    """Render estimates and their intervals as responsive HTML that needs no JavaScript."""
    bounds = [-plot.band, plot.band, *(bound for row in plot.rows for bound in row.interval)]
    low, high = min(bounds), max(bounds)

    def render_mark(css_class: str, start: float, stop: float, text: str = "") -> str:
        left, right = (5 + 90 * (value - low) / (high - low or 1) for value in (start, stop))
        style = f"left:{left:.2f}%;width:{right - left:.2f}%"
        return f'<i class="sl-{css_class}" style="{style}">{text}</i>'

    def render_row(row: Interval) -> str:
        remark = f' <span class="sl-tag">{escape(row.remark)}</span>' if row.remark else ""
        marks = (
            render_mark("band", -plot.band, plot.band)
            + render_mark("zero", 0, 0)
            + render_mark("interval", *row.interval)
            + render_mark("dot", row.value, row.value)
        )
        return (
            f'<div class="sl-range{" sl-main" * row.is_main}">'
            f"<div>{escape(row.title)}{remark}</div>"
            f'<div class="sl-figure"><b>{format_signed(row.value, plot.unit)}</b> '
            f"<small>{format_interval(row.interval, plot.unit)}</small></div>"
            f'<div class="sl-track">{marks}</div></div>'
        )

    ticks = "".join(
        render_mark("tick", tick, tick, f"{tick * plot.unit.scale:g}".replace("-", "−"))
        for tick in _make_ticks(low, high)
    )
    axis = f'<div class="sl-range"><div class="sl-track sl-ticks">{ticks}</div></div>'
    return f'<div class="sl-ranges">{"".join(map(render_row, plot.rows))}{axis}</div>'


def _render_block(block: Block, render_chart: Callable[[Chart], str]) -> str:
    match block:
        case Text():
            return render_paragraph(
                f"{block.text} {block.legend}".rstrip(), block.style, block.badge
            )
        case Finding():
            return render_paragraph(block.text, "note", "Check")
        case Heading():
            return f"<h2>{escape(block.title)}</h2>"
        case Bullets():
            items = "".join(f"<li>{escape_with_breaks(line)}</li>" for line in block.lines)
            return f'<ul class="sl-list">{items}</ul>'
        case Code():
            # `COPY_SCRIPT` handles the button: `client.disableDataExport` removes that of st.code.
            return (
                f'<div class="sl-code"><pre>{escape(block.text)}</pre><button>Copy</button></div>'
            )
        case Cards():
            return f'<div class="sl-cards">{"".join(map(_render_card, block.items))}</div>'
        case Chart():
            chart, caption = render_chart(block), render_paragraph(block.caption, "note")
            return chart + caption if chart and block.caption else chart
        case IntervalPlot():
            return _render_interval_plot(block)
        case ComparisonTable():
            return render_comparison_table(block)
        case Details():
            summary = f"<summary>{escape_with_breaks(block.title)}</summary>"
            return f'<details class="sl-details">{summary}{render_blocks(block.blocks)}</details>'
        case Actions():
            return ""
        case SideBySide():
            sides = (render_blocks(side, render_chart) for side in block.sides)
            columns = "".join(f"<div>{side}</div>" for side in sides if side)
            return f'<div class="sl-pair">{columns}</div>'
    return _render_table(block)


def render_blocks(
    blocks: Iterable[Block], render_chart: Callable[[Chart], str] = lambda _: ""
) -> str:
    """Render a layout. A chart for which `render_chart` returns "" loses its caption too."""
    return "".join(_render_block(block, render_chart) for block in blocks)


def render_notebook_html(result: Result) -> str:
    """Render a result without its charts: plotly would add 5 MB of JavaScript to every cell."""
    body = render_blocks(build_layout(result))
    css_classes = "sl-page sl-notebook tex2jax_ignore"
    return f"<style>{STYLESHEET}</style><div class='{css_classes}'>{body}</div>"
