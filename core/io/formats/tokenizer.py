"""Split UTF-8 text into records and fields: with Arrow if it is regular, else line by line."""

import csv
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.csv as arrow_csv

from ...utils.arrays import IntArray
from ...utils.text import format_count
from ...utils.validation import SplitlabError
from .. import limits
from ..notes import Notes

_BLOCK_SIZE = 2**23
_NON_DATA_ROW_ALLOWANCE = 100  # the exact row limit is checked after such rows are dropped


# The string columns, and the number of rows above each empty line.
TextColumns = tuple[pa.Table, IntArray]


@dataclass(frozen=True)
class Tokenizer:
    data: bytes
    separator: str
    quote_char: str
    skip_initial_space: bool

    def iter_records(self, first_line: int = 1) -> Iterator[tuple[int, list[str]]]:
        """Yield the 1-based start line and the fields of each record from `first_line` on."""
        buffer = io.BytesIO(self.data)
        buffer.seek(self._find_line_offset(first_line))
        record_lines: list[str] = []

        def iter_lines() -> Iterator[str]:
            for text in io.TextIOWrapper(buffer, encoding="utf-8", newline=""):
                if self.separator == " ":
                    text = text.replace("\t", " ").strip(" \r\n")
                record_lines.append(text if text.endswith(("\n", "\r")) else text + "\n")
                yield record_lines[-1]

        dialect = csv.reader(
            [],
            delimiter=self.separator,
            quotechar=self.quote_char,
            skipinitialspace=self.skip_initial_space,
        ).dialect
        line = first_line
        try:
            for record in csv.reader(iter_lines(), dialect):
                if len(record_lines) > 1 or (record and record[-1].endswith(("\n", "\r"))):
                    # An unclosed quote consumes the following rows; only strict mode reports it.
                    next(csv.reader(record_lines, dialect, strict=True))
                yield line, record
                line += len(record_lines)
                record_lines.clear()
        except csv.Error as error:
            raise SplitlabError(
                f"Line {line:,} opens a quote that is not closed, or has a field that is too long. "
                "Close or remove the quote, or set the separator."
            ) from error

    def read_columns(self, first_line: int, width: int, notes: Notes) -> TextColumns:
        """Read all records from `first_line` on as `width` columns of strings."""
        columns = self._read_regular(first_line, width)
        return columns or self._read_irregular(first_line, width, notes)

    def _find_line_offset(self, line: int) -> int:
        line_ends = islice(re.finditer(rb"\r\n?|\n", self.data), line - 1)
        return max((match.end() for match in line_ends), default=0)

    def _read_regular(self, first_line: int, width: int) -> TextColumns | None:
        """Parse with Arrow, or return None unless each line is one record of `width` fields."""
        data, start = self.data, self._find_line_offset(first_line)
        tail = data[-1000:]
        end = len(data) - len(tail) + len(tail.rstrip(b"\r\n"))
        body = memoryview(data)[start:end]
        line_end = "\n" if data.find(b"\n", start, end) >= 0 else "\r"
        line_count = 1 + _count_character(body, line_end)
        quote_byte = self.quote_char.encode()
        has_quotes = data.find(quote_byte, start) >= 0
        if line_count > limits.MAX_ROWS + _NON_DATA_ROW_ALLOWANCE:
            if has_quotes:
                return None  # only parsing distinguishes rows from line breaks inside cells
            limits.check_shape(line_count - data.count(b"\n\n") - data.count(b"\n\r"))
        if self.separator == " ":
            if any(padding in data for padding in (b"  ", b"\t", b"\n ", b" \n", b"\r ", b" \r")):
                return None
        elif self.skip_initial_space:
            return None
        if tail.rstrip().rpartition(b"\n")[2].count(quote_byte) % 2:
            return None
        try:
            quote_char = self.quote_char if has_quotes else ""
            table = _parse_with_arrow(body, self.separator, width, quote_char, _BLOCK_SIZE)
        except pa.ArrowInvalid:
            return None
        if table.num_rows == line_count:
            return table, np.empty(0, np.intp)
        # An unclosed quote may have consumed rows.
        return None if has_quotes else (table, _locate_empty_lines(body, line_end))

    def _read_irregular(self, first_line: int, width: int, notes: Notes) -> TextColumns:
        """Rewrite the records as CSV with `width` fields each, and parse that with Arrow."""
        buffer = io.BytesIO()
        output = io.TextIOWrapper(buffer, encoding="utf-8", newline="")
        write_row = csv.writer(output).writerow
        empty_line_positions = []
        row_count = short_row_count = first_short_line = 0
        block_size = _BLOCK_SIZE
        for line, record in self.iter_records(first_line):
            if not record:
                empty_line_positions.append(row_count)
                continue
            if (missing_count := width - len(record)) < 0:
                if "".join(record[width:]).strip():
                    raise SplitlabError(
                        f"Line {line:,} has {len(record):,} fields where the table has "
                        f"{width:,}. Quote values that contain the separator, "
                        "or set the separator or the header row."
                    )
                limits.check_shape(column_count=len(record) - 1)
            elif missing_count:
                limits.check_size(row_count * width, "With its short rows padded, the table")
                if "".join(record).strip():
                    short_row_count += 1
                    first_short_line = first_short_line or line
            row_count += 1
            limits.check_shape(row_count - _NON_DATA_ROW_ALLOWANCE)
            length = write_row(record[:width] + [""] * missing_count if missing_count else record)
            block_size = max(block_size, 4 * length)  # Arrow needs each row within one block
        if short_row_count:
            notes.add_note(
                f"Fields are missing from {format_count(short_row_count, 'row')}, "
                f"first in line {first_short_line:,}",
                "The last columns are read as missing there.",
            )
        output.flush()
        table = _parse_with_arrow(buffer.getvalue(), ",", width, '"', block_size)
        return table, np.array(empty_line_positions, np.intp)


def _count_character(body: memoryview, character: str) -> int:
    """Count in chunks that fit the CPU cache, which is several times faster than `bytes.count`."""
    chunks = np.array_split(np.frombuffer(body, np.uint8), len(body) // 2**18 + 1)
    return sum(int(np.count_nonzero(chunk == ord(character))) for chunk in chunks)


def _locate_empty_lines(body: memoryview, line_end: str) -> IntArray:
    """Return the number of rows above each empty line of `body`, which has no final line end."""
    codes = np.frombuffer(body, np.uint8)
    first_codes = codes[np.append(0, np.flatnonzero(codes == ord(line_end)) + 1)]
    is_empty = np.isin(first_codes, list(b"\r\n"))
    return np.asarray((~is_empty).cumsum()[is_empty])


def _parse_with_arrow(
    body: bytes | memoryview, separator: str, width: int, quote_char: str, block_size: int
) -> pa.Table:
    """Parse `width` string columns, with empty fields as null. `quote_char=""` disables quoting."""
    names = [str(index) for index in range(width)]
    return arrow_csv.read_csv(
        pa.BufferReader(pa.py_buffer(body)),
        arrow_csv.ReadOptions(column_names=names, block_size=max(block_size, 4_000 * width)),
        arrow_csv.ParseOptions(
            delimiter=separator, quote_char=quote_char or False, newlines_in_values=bool(quote_char)
        ),
        arrow_csv.ConvertOptions(
            column_types=dict.fromkeys(names, pa.string()),
            null_values=[""],
            strings_can_be_null=True,
            check_utf8=False,
        ),
    )
