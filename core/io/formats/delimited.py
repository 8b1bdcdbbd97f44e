"""Read delimited UTF-8 text, detecting its separator and quote character."""

import re
from collections import Counter, defaultdict
from dataclasses import replace
from itertools import islice

import pyarrow as pa

from ...utils.text import format_count
from ...utils.validation import SplitlabError
from .. import limits
from ..cells import is_empty
from ..grid import Grid, ReadContext
from ..table import Reading
from .header import Row, find_table_start
from .tokenizer import Tokenizer

SEPARATOR_NAMES = {",": "comma", ";": "semicolon", "\t": "tab", "|": "bar", " ": "space"}
_SAMPLE_BYTES = 100_000


def read_delimited(data: bytes, reading: Reading, context: ReadContext) -> Grid:
    """Detect the dialect and the header of delimited text, and split it into string columns."""
    options, notes = context.options, context.notes
    separator = options.separator or _detect_separator(data, options.header_row)
    if not options.separator and separator != ",":
        separator_name = SEPARATOR_NAMES.get(separator, "the stated sign")
        notes.add_note(f"Fields are separated by {separator_name}s")
    quote_char = _detect_quote_char(data, separator)
    if quote_char == "'":
        notes.add_note("Single quotes enclose the values")
    if (unescaped := _replace_backslash_escapes(data, separator)) is not data:
        notes.add_note("Backslashes escape the quotes inside values")
        data = unescaped
    has_space_before_quote = f"{separator} {quote_char}".encode() in data[:_SAMPLE_BYTES]
    tokenizer = Tokenizer(data, separator, quote_char, separator == " " or has_space_before_quote)
    start = find_table_start(tokenizer.iter_records(), context)
    first_row, data_rows = start.first_row, start.data_rows
    if not data_rows:
        raise SplitlabError("The file has no rows below its header. Choose one with data.")
    modal_width = Counter(len(row.cells) for row in data_rows).most_common(1)[0][0]
    width = max(modal_width, *(index + 1 for index, cell in enumerate(first_row.cells) if cell))
    limits.check_shape(column_count=width - 1)  # one more may be an index or a trailing separator

    _, *following = islice(tokenizer.iter_records(first_row.line), 2)
    first_line = following[0][0] if start.has_header else first_row.line
    table, empty_line_positions = tokenizer.read_columns(first_line, width, notes)
    if width == 1:
        notes.add_note("Found only one column", "Set the separator if there are more.")
    return Grid(
        _align_header(first_row, data_rows[0], table) if start.has_header else None,
        table.columns,
        replace(reading, separator=separator, header_row=start.header_row),
        empty_line_positions=empty_line_positions,
        is_na_unquoted=_detect_unquoted_na(data, separator, quote_char, start.skipped_record_count),
    )


def _detect_separator(data: bytes, header_row: int | None) -> str:
    """Take the separator from Excel's `sep=` line, or else infer it from the first 200 lines."""
    if declaration := re.match(rb'"?sep=([!#-~\t])"?[\r\n]', data):
        return declaration[1].decode()
    text = data[:400_000].decode(errors="ignore")
    lines = re.split(r"\r\n?|\n", text, maxsplit=200)[max((header_row or 1) - 1, 0) : 200]
    unquoted_lines = re.sub(r'"[^"]*"', "x", "\n".join(lines)).split("\n")
    candidates = _find_separator_candidates([line for line in unquoted_lines if line.strip()])
    if len(candidates) < 2:
        return candidates[0] if candidates else ","
    import clevercsv

    sample = "\n".join(lines[: max(4, min(40, 8_000 // max(map(len, lines))))])
    dialect = clevercsv.Detector().detect(sample[:20_000].replace("\0", ""), delimiters=candidates)
    return dialect.delimiter if dialect and dialect.delimiter in candidates else candidates[0]


def _find_separator_candidates(lines: list[str]) -> list[str]:
    """Return the plausible separators of `lines`, from which quoted text has been removed."""
    if not lines:
        return []
    line_counts = {char: sum(char in line for line in lines) for char in SEPARATOR_NAMES}
    candidates = [char for char in ",;\t|" if 2 * line_counts[char] >= len(lines)]
    has_spaces = 2 * line_counts[" "] >= len(lines)
    has_alternative = len(candidates) > 1 or (has_spaces and "," not in lines[0])
    if "," in candidates and has_alternative and not re.search(r"\D,|,\D", "\n".join(lines)):
        candidates.remove(",")  # it occurs only between digits
    if "\t" in candidates and line_counts["\t"] >= max(line_counts[char] for char in candidates):
        return ["\t"]  # values rarely contain a tab
    is_single_text_column = len(lines[0].split()) == 1 and len(lines[-1].split()) < 3
    return candidates or ([" "] if has_spaces and not is_single_text_column else [])


def _detect_quote_char(data: bytes, separator: str) -> str:
    """Return ' if it closes every field that it opens and " opens none; otherwise return "."""
    escaped = re.escape(separator.encode())
    start, end = rb"(?:^|(?<=[\r\n%b])) *" % escaped, rb"(?= *(?:[\r\n%b]|\Z))" % escaped
    quoted_field = start + rb"'(?:[^'\r\n]|'')*'" + end
    sample = data[:_SAMPLE_BYTES]
    if b"'" not in sample or not re.search(quoted_field, sample):
        return '"'
    return '"' if re.search(start + rb"['\"]", re.sub(quoted_field, b"x", data)) else "'"


def _detect_unquoted_na(
    data: bytes, separator: str, quote_char: str, skip_rows: int
) -> dict[int, bool]:
    """Map column indices to whether NA is unquoted (missing) or quoted (a label).

    Only columns whose labels are quoted without need, as R writes them, give this evidence.
    """
    sample = data[:_SAMPLE_BYTES].decode(errors="ignore")
    if quote_char not in sample or b"NA" not in data:
        return {}
    quoted_na, optional_quotes, required_quotes = (quote_char + code for code in "Qqx")
    plain_text = rf"[^{re.escape(separator)}{quote_char}\r\n]+"

    def get_placeholder(match: re.Match[str]) -> str:
        if match[1] == "NA":
            return quoted_na
        return optional_quotes if re.fullmatch(plain_text, match[1]) else required_quotes

    quoted_field = rf"{quote_char}((?:[^{quote_char}]|{quote_char}{quote_char})*){quote_char}"
    columns = defaultdict(set)
    for line in re.sub(quoted_field, get_placeholder, sample).splitlines()[skip_rows:]:
        for index, cell in enumerate(line.split(separator.strip() or None)):
            columns[index].add(cell.strip())
    is_quoting_selective = any(
        cell[:1] not in quote_char for cells in columns.values() for cell in cells
    )
    has_quoted_na = f"{quote_char}NA{quote_char}".encode() in data
    is_unquoted = {}
    for index, cells in columns.items():
        if quoted_na in cells and is_quoting_selective:
            is_unquoted[index] = False
        elif optional_quotes in cells and ("NA" in cells or not has_quoted_na):
            is_unquoted[index] = True
    return is_unquoted


def _replace_backslash_escapes(data: bytes, separator: str) -> bytes:
    """Double the quotes that are written as \\", or return `data` itself if it has none.

    In standard CSV a quote is followed by a separator, a line end or another quote.
    """
    escaped = re.escape(separator.encode())
    if b'\\"' not in data or not re.search(rb'\\"[^"\r\n%b]' % escaped, data):
        return data
    field = rb'(?<![^\r\n%b])"((?:[^"\\]|\\.)*+)"(?![^\r\n%b])' % (escaped, escaped)

    def unescape_field(match: re.Match[bytes]) -> bytes:
        return b'"%b"' % re.sub(rb'\\(["\\])', rb"\1", match[1]).replace(b'"', b'""')

    unescaped = re.sub(field, unescape_field, data, flags=re.DOTALL)
    return data if unescaped == data else unescaped


def _align_header(header: Row, first_data_row: Row, table: pa.Table) -> list[str]:
    """Pad the header to one name per column.

    A trailing separator adds an empty last column, and R omits the name of its leading index.
    """
    names = header.cells[: table.num_columns]
    unnamed_columns = table.columns[len(names) :]
    padding = [""] * len(unnamed_columns)
    if all(is_empty(column).all() for column in unnamed_columns):
        return names + padding
    if len(unnamed_columns) == 1 and len(table.column(0).unique()) == table.num_rows:
        return padding + names
    raise SplitlabError(
        f"Line {header.line} has {format_count(len(names), 'name')}, but line "
        f"{first_data_row.line} has {table.num_columns} fields. "
        "Add the missing names, or set the separator or the header row."
    )
