"""Find the header among the first rows of delimited text or of a sheet."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise

from ...utils.text import format_count, quote
from ...utils.validation import SplitlabError
from .. import limits
from ..cells import ALL_MISSING_MARKERS, is_label, is_number_or_date
from ..converters import normalize_column_name
from ..grid import ReadContext

_LOOKAHEAD_ROWS = 40
_PLACEHOLDER_NAME = re.compile(
    r"(?i)([acfvxy]|var|col|column|field|feature|att|attr|attribute|unnamed:)?[ ._]?\d{1,3}"
)


@dataclass(frozen=True)
class Row:
    line: int  # from 1, as an editor shows it
    record_index: int  # from 0; a record can span several lines
    cells: list[str]

    @property
    def nonempty_cells(self) -> list[str]:
        return [cell for cell in self.cells if cell]


@dataclass(frozen=True)
class TableStart:
    """The header, if there is one, and the first rows of data."""

    first_row: Row
    has_header: bool
    data_rows: list[Row]

    @property
    def header(self) -> list[str] | None:
        return self.first_row.cells if self.has_header else None

    @property
    def header_row(self) -> int:
        """The value of the `header_row` option that gives this start."""
        return self.first_row.line if self.has_header else 0

    @property
    def skipped_record_count(self) -> int:
        return self.first_row.record_index + self.has_header


def _read_first_rows(records: Iterable[tuple[int, list[str]]], header_row: int | None) -> list[Row]:
    """Collect non-empty rows, up to 300 from `header_row` on, or fewer in a wide table."""
    rows: list[Row] = []
    row_count = cell_count = 0
    for record_index, (line, record) in enumerate(records):
        row = Row(line, record_index, [cell.strip() for cell in record])
        if not any(row.cells):
            continue
        limits.check_shape(column_count=len(row.nonempty_cells))
        rows.append(row)
        if line >= (header_row or 0):
            row_count, cell_count = row_count + 1, cell_count + len(row.nonempty_cells)
            if row_count >= 300 or (row_count >= 12 and cell_count > 2_000):
                break
    if not rows:
        raise SplitlabError("The file is empty. Choose one with a header and rows of data.")
    return rows


def find_table_start(records: Iterable[tuple[int, list[str]]], context: ReadContext) -> TableStart:
    """Find the table below any titles, given the line number and the cells of each record."""
    header_row, notes = context.options.header_row, context.notes
    rows = _read_first_rows(records, header_row)
    if header_row is None and context.like:
        header_row = _match_reference_header(rows, context)
    if header_row == 0:
        return TableStart(rows[0], False, rows)
    if header_row is None:
        start, has_header = _infer_table_start(rows)
    elif header_row in (lines := [row.line for row in rows]):
        start, has_header = lines.index(header_row), True
    else:
        raise SplitlabError(
            f"header_row={header_row} is invalid: that row is empty or past the end. "
            "Use the number of a non-empty row, or 0 for no header."
        )
    first_row = rows[start]
    if start:
        notes.add_note(
            f"The table starts in row {first_row.line}. "
            f"Excluded {format_count(start, 'row')} above it",
            "Set the header row if that is wrong.",
            example=f"from {quote(' '.join(rows[0].nonempty_cells))} on",
        )
    if not has_header:
        notes.add_note(
            f"Row {first_row.line} looks like data, so the columns are named by number",
            "Set the header row if it holds the names.",
        )
    return TableStart(first_row, has_header, rows[start + has_header :])


def _match_reference_header(rows: list[Row], context: ReadContext) -> int | None:
    """Return the line with the `like` table's names, 0 for no header, or None if undecided.

    A file of new rows can be too short for inference, but its column names are known.
    """
    names = {name.casefold() for name in context.like_schema}
    match_counts = [
        len(names & {normalize_column_name(cell).casefold() for cell in row.nonempty_cells})
        for row in rows[:_LOOKAHEAD_ROWS]
    ]
    best_row = rows[match_counts.index(max(match_counts))]
    if 2 * max(match_counts) > len(best_row.nonempty_cells):
        return best_row.line
    is_rectangular = len({len(row.cells) for row in rows}) == 1
    return 0 if context.like_reading.header_row == 0 and is_rectangular else None


def _infer_table_start(rows: list[Row]) -> tuple[int, bool]:
    """Return the index of the first row below titles and placeholders, and if it is a header."""
    classifier = _RowClassifier(rows)
    start = next(
        index for index, row in enumerate(rows) if not classifier.is_title(row, rows[index + 1 :])
    )
    first_row, rows_below = rows[start], rows[start + 1 :]
    if classifier.is_header(first_row, rows_below):
        return start + classifier.has_placeholder_names(first_row, rows_below), True
    if start and _is_short_header(row_above := rows[start - 1], first_row):
        raise SplitlabError(
            f"Line {row_above.line} has {len(row_above.cells)} names, but line {first_row.line} "
            f"has {len(first_row.cells)} fields. Set the separator or the header row, or quote "
            "values that contain the separator."
        )
    return start, False


def _is_short_header(row: Row, data_row: Row) -> bool:
    """Return whether `row` holds only names, directly above a data row with more fields."""
    is_adjacent = row.record_index + 1 == data_row.record_index
    return (
        is_adjacent and 1 < len(row.cells) < len(data_row.cells) and all(map(is_label, row.cells))
    )


class _RowClassifier:
    """Classify rows by comparison with the lower half of the first rows, assumed to be data."""

    def __init__(self, rows: list[Row]) -> None:
        sample = rows[len(rows) // 2 :][-30:]
        self.field_count = Counter(len(row.cells) for row in sample).most_common(1)[0][0]
        columns = [
            [row.cells[index] for row in sample if index < len(row.cells) and row.cells[index]]
            for index in range(self.field_count)
        ]
        # The number of non-empty columns, without last ones that only a few long rows reach.
        filled = [index for index, column in enumerate(columns) if 2 * len(column) >= len(sample)]
        self.width = sum(map(bool, columns[: filled[-1] + 1] if filled else columns))
        self.numeric_indices = set()  # columns of mostly numbers or dates
        for index, column in enumerate(columns):
            values = [cell for cell in column if cell not in ALL_MISSING_MARKERS]
            if sum(map(is_number_or_date, values)) > 0.6 * len(values):
                self.numeric_indices.add(index)

    def is_title(self, row: Row, rows_below: list[Row]) -> bool:
        """Return whether `row` precedes the table, as a title, export detail or group name."""
        if not rows_below:
            return False
        if len(row.cells) < min(self.width - 1, 1 + self.width // 2):
            return True
        if self.width > 1 and len(row.cells) == 1:
            return True
        cells, next_row = row.nonempty_cells, rows_below[0]
        distinct_count = len(set(cells))
        is_detached = next_row.record_index > row.record_index + 1 or cells[0].endswith(":")
        if not self.numeric_indices:
            is_narrow = distinct_count < min(self.width, len(set(next_row.nonempty_cells)))
            is_sparse = 2 * distinct_count <= self.width
            return (is_narrow and is_detached) or (is_sparse and bool(row.cells[0]))
        for later_row in rows_below[:_LOOKAHEAD_ROWS]:
            extra_count = len(set(later_row.nonempty_cells)) - distinct_count
            if self._has_names(later_row):
                if extra_count > 0:
                    return True
                if extra_count == 0 and is_detached and not _has_units(later_row):
                    return True
            elif self._is_data(later_row) or (self.width <= 2 and not is_detached):
                break
        return self.width > 2 and len(cells) == 1 and is_detached and is_label(cells[0])

    def is_header(self, row: Row, rows_below: list[Row]) -> bool:
        """Return whether `row` holds column names rather than data."""
        if not rows_below or len(row.cells) == self.field_count - 1:
            return True
        other_rows = [other.cells for other in rows_below if other.cells != row.cells]
        is_repeated = {
            index: any(cells[index : index + 1] == [cell] for cells in other_rows)
            for index, cell in enumerate(row.cells)
            if cell and (index not in self.numeric_indices or is_label(cell))
        }
        if not all(is_repeated.get(index, True) for index in self.numeric_indices):
            return True
        if not self._count_numeric_cells(row):
            return 2 * sum(is_repeated.values()) <= len(is_repeated)
        if any(is_repeated.values()):
            return False
        return _has_numeric_names(row, rows_below[0], has_labels=bool(is_repeated))

    def has_placeholder_names(self, row: Row, rows_below: list[Row]) -> bool:
        """Return whether `row` has names such as X1, X2 and Y, with the real ones below it."""
        placeholder_count = sum(bool(_PLACEHOLDER_NAME.fullmatch(cell)) for cell in row.cells)
        if len(rows_below) < 4 or placeholder_count < max(2, len(row.nonempty_cells) - 1):
            return False
        header, *data_rows = rows_below
        names = header.nonempty_cells
        if len(set(names)) < len(row.nonempty_cells) or _has_units(header):
            return False
        if not all(map(is_label, names)) or max(map(len, names)) <= 3:
            return False
        columns = [
            [data_row.cells[index : index + 1] for data_row in data_rows]
            for index in range(len(header.cells))
        ]
        if any([name] in cells for name, cells in zip(header.cells, columns, strict=True) if name):
            return False
        is_categorical = all(cells.count(cells[0]) > 1 for cells in columns)
        return is_categorical or (self._has_names(header) and not self._has_names(data_rows[0]))

    def _select_numeric_cells(self, row: Row) -> list[str]:
        return [cell for index, cell in enumerate(row.cells) if index in self.numeric_indices]

    def _count_numeric_cells(self, row: Row) -> int:
        return sum(map(is_number_or_date, self._select_numeric_cells(row)))

    def _has_names(self, row: Row) -> bool:
        """Return whether `row` has more labels than numbers and dates in the numeric columns."""
        label_count = sum(map(is_label, self._select_numeric_cells(row)))
        return label_count > self._count_numeric_cells(row)

    def _is_data(self, row: Row) -> bool:
        is_dense = len(row.nonempty_cells) > max(2, self.width // 2)
        return is_dense and self._count_numeric_cells(row) > 0


def _has_units(row: Row) -> bool:
    return any(cell.startswith(("(", "[")) for cell in row.cells)


def _has_numeric_names(row: Row, next_row: Row, has_labels: bool) -> bool:
    """Return whether the numbers in `row` are names, such as years, wavelengths or 0, 1, 2."""
    steps = _compute_steps(row)
    if not steps or min(steps) <= 0:
        return False
    if _has_only_years(row) and not _has_only_years(next_row):
        return True
    next_steps = _compute_steps(next_row)
    if max(steps) - min(steps) < 1e-9 and next_steps != steps:
        return len(steps) > 2 or (steps[0] == 1 and (has_labels or row.nonempty_cells[0] == "0"))
    return len(steps) > 5 and min(next_steps, default=1) <= 0


def _has_only_years(row: Row) -> bool:
    return all(re.fullmatch(r"(19|20)\d\d", cell) for cell in row.cells if is_number_or_date(cell))


def _compute_steps(row: Row) -> list[float]:
    """Return the differences between consecutive unsigned numbers in `row`."""
    numbers = [float(cell) for cell in row.cells if cell.replace(".", "", 1).isdecimal()]
    return [current - previous for previous, current in pairwise(numbers)]
