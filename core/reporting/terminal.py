"""Rendering of results as terminal text."""

import io
import re
import sys
from collections.abc import Iterable, Iterator

import pandas as pd
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text as RichText

from ..diagnostics.findings import Finding
from ..utils.result import Result
from .blocks import (
    Block,
    Bullets,
    Cards,
    Code,
    ComparisonTable,
    Details,
    Heading,
    IntervalPlot,
    SideBySide,
    Text,
)
from .formatting import format_interval, format_signed
from .layouts import build_layout

# Control characters could inject escape sequences; bidirectional overrides could reorder a line.
_CONTROL_CHARACTERS = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def escape_control_characters(value: object) -> str:
    """Convert `value` to a string in which control characters are backslash escapes."""
    return _CONTROL_CHARACTERS.sub(lambda match: ascii(match[0])[1:-1], str(value))


def _tabulate_intervals(plot: IntervalPlot) -> pd.DataFrame:
    unit = plot.unit
    rows = [
        (row.title, format_signed(row.value, unit), format_interval(row.interval, unit), row.remark)
        for row in plot.rows
    ]
    return pd.DataFrame(rows, columns=["", "Gain", "95% interval", " "])


def _tabulate_comparison(table: ComparisonTable) -> pd.DataFrame:
    def format_cell(value: str, remark: str) -> str:
        return f"{value} ({remark})" if value and remark else value or remark

    rows = [(row.title, *map(format_cell, row.values, row.remarks)) for row in table.rows]
    return pd.DataFrame(rows, columns=["", *table.titles])


def _flatten_blocks(blocks: Iterable[Block]) -> Iterator[str | pd.DataFrame]:
    """Yield the lines and tables of a layout, omitting charts and buttons."""
    for block in blocks:
        match block:
            case Text() if block.text:
                yield f"{block.badge}: {block.text}" if block.badge else block.text
            case Finding():
                yield f"Check: {block.text}"
            case Heading():
                yield from ("", f"{block.title}:")
            case Bullets():
                yield from block.lines
            case Cards():
                for title, value, explanation in block.items:
                    yield f"{title}: {value}. {explanation}"
            case IntervalPlot():
                yield _tabulate_intervals(block)
            case ComparisonTable():
                yield from (_tabulate_comparison(block), block.caption)
            case Details():
                yield f"{block.title}."
                yield from _flatten_blocks(block.blocks)
            case Code():
                yield from block.text.splitlines()
            case SideBySide():
                for side in block.sides:
                    yield from _flatten_blocks(side)
            case pd.DataFrame() if not block.empty:
                yield block


def _print_result(result: Result, console: Console) -> None:
    for index, item in enumerate(_flatten_blocks(build_layout(result))):
        if isinstance(item, str):
            line = RichText(escape_control_characters(item), style="" if index else "bold")
            console.print(line, soft_wrap=True)
            continue
        table = Table(box=box.SIMPLE_HEAD, collapse_padding=True, pad_edge=False)
        for title in item.columns:
            table.add_column(RichText(escape_control_characters(title)), overflow="fold")
        for row in item.itertuples(index=False):
            table.add_row(*(RichText(escape_control_characters(cell)) for cell in row))
        console.print(table)


def render_for_stdout(result: Result) -> str:
    """Render a result with the width, styles and box characters that stdout supports."""
    console = Console(width=None if sys.stdout.isatty() else 160)
    with console.capture() as capture:
        _print_result(result, console)
    return capture.get().removesuffix("\n")


def render_plain_text(result: Result) -> str:
    """Render a result as unstyled text, for `repr`."""
    buffer = io.StringIO()
    console = Console(file=buffer, width=160, force_jupyter=False, force_terminal=False)
    _print_result(result, console)
    return buffer.getvalue().rstrip()
