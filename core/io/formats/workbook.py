"""Read Excel and ODS workbooks."""

import io
import zipfile
from dataclasses import dataclass, replace
from datetime import date, datetime
from typing import Any

import pyarrow as pa

from ...utils.text import format_count, quote, quote_names
from ...utils.validation import SplitlabError, match_name
from .. import limits
from ..grid import Grid, ReadContext
from ..non_data_rows import TOTAL_LABEL
from ..notes import UNCOMPUTED_REMEDY
from ..table import Reading
from .errors import read_in_subprocess, translate_errors
from .header import find_table_start
from .workbook_scan import CellRange, SheetStats, scan_workbook


@dataclass(frozen=True)
class _Sheet:
    name: str
    rows: list[list[Any]]
    merged_ranges: list[CellRange]
    stats: SheetStats


def read_workbook(data: bytes, reading: Reading, context: ReadContext) -> Grid:
    """Read one sheet into string columns, filling merged cells and detecting the header."""
    # In a zip of several tables, the `sheet` option has already selected the file.
    is_one_of_several = len(reading.sheets) > 1
    sheet_name = None if is_one_of_several else context.options.sheet
    if data.startswith(b"PK"):
        with translate_errors("workbook"):
            names, sheet = _load_sheet(data, sheet_name)
    else:  # an .xls file has no checksums, and is not scanned first
        names, sheet = read_in_subprocess("workbook", _load_sheet, data, sheet_name)
    if len(names) > 1 and sheet_name is None:
        others = quote_names(name for name in names if name != sheet.name)
        remedy = "Unpack the zip" if is_one_of_several else "Set the sheet"
        example = f"{quote(sheet.name)}, not {others}"
        context.notes.add_note(
            "Read the largest sheet", f"{remedy} to read another.", example=example
        )
    rows, merged_ranges = sheet.rows, sheet.merged_ranges
    _fill_merged_rows(rows, merged_ranges)
    records = enumerate((list(map(_format_cell, row)) for row in rows), start=1)
    start = find_table_start(records, context)
    skip_rows = start.skipped_record_count
    if skip_rows == len(rows):
        raise _make_no_data_error(sheet.name, "has no rows below its header", sheet.stats)
    if merge_count := sum(bottom >= skip_rows for _, (bottom, _) in merged_ranges):
        _fill_merged_columns(rows, merged_ranges, skip_rows)
        context.notes.add_note(
            f"Filled {format_count(merge_count, 'merged cell')} with the value of the range"
        )
    columns = list(zip(*rows[skip_rows:], strict=True))
    if not is_one_of_several:
        reading = replace(reading, sheets=names, sheet=sheet.name)
    return Grid(
        start.header,
        [
            pa.array([_format_cell(cell) or None for cell in cells], pa.string())
            for cells in columns
        ],
        replace(reading, header_row=start.header_row),
        uncomputed_counts=sheet.stats.uncomputed_counts,
        numeric_indices={
            index for index, cells in enumerate(columns) if any(map(_is_fraction, cells))
        },
    )


def _load_sheet(data: bytes, sheet_name: str | None) -> tuple[tuple[str, ...], _Sheet]:
    """Return all worksheet names, and the named sheet or else the largest visible one."""
    from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    is_zipped = data.startswith(b"PK")  # the sheets of an .xls file are small enough to load
    is_excel = not is_zipped or "content.xml" not in zipfile.ZipFile(io.BytesIO(data)).namelist()
    stats_by_name = scan_workbook(data, sheet_name) if is_zipped else {}
    with CalamineWorkbook.from_filelike(io.BytesIO(data)) as book:
        entries = [entry for entry in book.sheets_metadata if entry.typ == SheetTypeEnum.WorkSheet]
        names = tuple(entry.name for entry in entries)
        candidates = [entry.name for entry in entries if entry.visible == SheetVisibleEnum.Visible]
        if sheet_name is not None:
            candidates = [match_name(sheet_name, names, "sheet", parameter="sheet")]
        sheet = max(
            (
                book.get_sheet_by_name(name, load_merged_cells=is_excel)
                for name in candidates or names
            ),
            key=lambda candidate: (candidate.width > 1, candidate.height * candidate.width),
        )
        stats = stats_by_name.get(sheet.name, SheetStats())
        if sheet.end is None:
            raise _make_no_data_error(sheet.name, "is empty", stats)
        limits.check_shape(sheet.height - 1, sheet.width - 1)
        limits.check_sheet_area(sheet.end[0] + 1, sheet.end[1] + 1)
        merged = sheet.merged_cell_ranges if is_excel else stats.merged_ranges
        return names, _Sheet(sheet.name, sheet.to_python(skip_empty_area=False), merged, stats)


def _make_no_data_error(sheet_name: str, problem: str, stats: SheetStats) -> SplitlabError:
    if stats.uncomputed_counts:
        return SplitlabError(
            f"The sheet {quote(sheet_name)} has formulas with no stored value. {UNCOMPUTED_REMEDY}"
        )
    return SplitlabError(f"The sheet {quote(sheet_name)} {problem}. Set another sheet.")


def _is_fraction(cell: object) -> bool:
    """Return whether `cell` is a stored number that `_format_cell` writes with a decimal point."""
    return isinstance(cell, float) and not cell.is_integer()


def _format_cell(cell: object) -> str:
    """Convert a workbook cell to a string: 3.0 becomes "3", and a date gets the time 00:00:00."""
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    if isinstance(cell, date) and not isinstance(cell, datetime):
        return f"{cell} 00:00:00"
    return str(cell)


def _fill_merged_rows(rows: list[list[Any]], merged_ranges: list[CellRange]) -> None:
    """Copy each merged value down into the non-empty rows of its range, in place."""
    for (top, left), (bottom, _) in merged_ranges:
        for row in rows[top + 1 : bottom + 1]:
            if left < len(row) and row.count("") < len(row):
                row[left] = rows[top][left]


def _fill_merged_columns(rows: list[list[Any]], merged_ranges: list[CellRange], start: int) -> None:
    """Copy each merged value across the non-empty columns of its range, from row `start` on.

    A value alone in its row is a heading and is not copied; nor is the label of a total.
    """
    body = rows[start:]
    nonempty = {index for index in range(len(rows[0])) if any(row[index] != "" for row in body)}
    for (top, left), (bottom, right) in merged_ranges:
        indices = [index for index in nonempty if left < index <= right]
        for row in rows[max(top, start) : bottom + 1] if indices else ():
            if row.count("") < len(row) - 1 and not TOTAL_LABEL.fullmatch(str(row[left]).strip()):
                for index in indices:
                    row[index] = row[left]
