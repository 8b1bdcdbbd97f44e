"""Read a file, a DataFrame or an array into a Table."""

import hashlib
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import IO, Any

from ..utils.validation import SplitlabError
from . import limits
from .build import build_table
from .formats.arff import read_arff
from .formats.delimited import SEPARATOR_NAMES, read_delimited
from .formats.detection import detect_format, read_up_to_limit
from .formats.json import read_json
from .formats.typed import read_feather, read_parquet, read_statistical_file
from .formats.workbook import read_workbook
from .frames import InMemoryTable, is_in_memory, make_typed_grid, to_dataframe
from .grid import Grid, ReadContext
from .table import FileFormat, Reading, ReadOptions, Table

TableSource = str | Path | bytes | IO[bytes] | InMemoryTable

_MAX_HEADER_ROW = 10_000
_READERS: dict[FileFormat, Callable[[bytes, Reading, ReadContext], Grid]] = {
    "text": read_delimited,
    "workbook": read_workbook,
    "arff": read_arff,
    "json": read_json,
    "parquet": read_parquet,
    "feather": read_feather,
    "stata": read_statistical_file,
    "spss": read_statistical_file,
    "sas": read_statistical_file,
}


def read_table(
    source: TableSource,
    *,
    name: str | None = None,
    like: Table | None = None,
    sheet: str | None = None,
    separator: str | None = None,
    encoding: str | None = None,
    header_row: int | None = None,
    decimal: str | None = None,
    day_first: bool | None = None,
    kinds: Mapping[Any, str] | None = None,
    tidy: bool = True,
) -> Table:
    """Read a table from a file or from memory, and infer the type of each column.

    The content decides the format, not the extension: delimited text, Excel, ODS, ARFF, JSON,
    JSON Lines, Parquet, Feather, Stata, SPSS or SAS, optionally inside gzip or zip. The table's
    `notes` list what was inferred, and the keywords override it.

    Parameters
    ----------
    source : str, Path, bytes, binary file, DataFrame or ndarray
        A path, a file's content, a file opened in binary mode, a pandas, polars or Arrow table,
        or a 2-D or structured array. It is never modified.
    name : str, optional
        The table's name in reports. By default the file's name, or "table".
    like : Table, optional
        A table read earlier, such as the training set. Columns that it also has get its types,
        date order, decimal mark, units and label spellings. A file gets its encoding, unless
        it is valid UTF-8.
    sheet : str, optional
        A sheet of a workbook, or a file in a zip. By default the largest visible sheet, and in a
        zip the training file or else the largest table.
    separator : str, optional
        One character, or "comma", "semicolon", "tab", "bar" or "space". Detected by default.
    encoding : str, optional
        A Python codec name, such as "cp1252". Detected by default.
    header_row : int, optional
        The line or row of the header, from 1 to 10,000, or 0 for no header. Detected by default.
    decimal : {".", ","}, optional
        The decimal mark. Detected by default.
    day_first : bool, optional
        Whether 01/02/2024 is 1 February. Detected by default.
    kinds : mapping of column name to {"number", "category", "date"}, optional
        Column types that replace the inferred ones. Cells that do not fit become missing values.
    tidy : bool, default=True
        If False, keep rows of units, totals and remarks, a repeated header, a saved index, "?"
        labels and labels that differ only in case. Typed sources (tables in memory, Parquet,
        Feather, Stata, SPSS, SAS) are never searched for such rows.

    Returns
    -------
    Table
        `frame` holds the data, `notes` the decisions, `reading` the detected file options and
        `overrides` the keywords that were set.

    Raises
    ------
    SplitlabError
        If an option is invalid, or the source is unreadable, malformed or above a size limit.

    Examples
    --------
    >>> import splitlab
    >>> table = splitlab.read_table(b"size;grade\\n1,5;1\\n2,5;2\\n", kinds={"grade": "category"})
    >>> table.frame.to_dict("list")
    {'size': [1.5, 2.5], 'grade': ['1', '2']}
    >>> table.reading.separator, table.reading.decimal
    (';', ',')
    """
    separator = _parse_separator(separator)
    if decimal not in (None, ".", ","):
        raise SplitlabError(f"decimal={decimal!r} is invalid: use '.' or ','.")
    if header_row is not None and header_row not in range(_MAX_HEADER_ROW + 1):
        raise SplitlabError(
            f"header_row={header_row!r} is invalid: use an integer from 1 to "
            f"{_MAX_HEADER_ROW:,}, or 0 for no header."
        )
    for parameter, value, allowed_type, allowed in (
        ("encoding", encoding, str, "a codec name such as 'cp1252'"),
        ("day_first", day_first, bool, "True or False"),
        ("kinds", kinds, Mapping, "a mapping such as {'zip': 'category'}"),
    ):
        if value is not None and not isinstance(value, allowed_type):
            raise SplitlabError(f"{parameter}={value!r} is invalid: use {allowed}.")
    if like is not None:
        if not isinstance(like, Table):
            raise SplitlabError(
                f"like of type {type(like).__name__} is invalid: use a Table from read_table."
            )
        tidy = tidy and like.overrides.get("tidy", True)
    options = ReadOptions(
        sheet, separator, encoding, header_row, decimal, day_first, kinds or {}, tidy
    )
    context = ReadContext(options, like)
    if is_in_memory(source):
        frame = to_dataframe(source)
        table = build_table(make_typed_grid(frame), context)
        return replace(table, name=name or table.name, source=frame.copy(deep=False))
    data = load_bytes(source)
    with ThreadPoolExecutor(1) as executor:
        digest = executor.submit(hashlib.sha256, data)
        content, reading = detect_format(data, context)
        grid = _READERS[reading.format](content, reading, context)
    path = Path(source).expanduser() if isinstance(source, str | Path) else None
    kept_source = path.resolve() if path and path.is_file() else data
    del data, content  # as large as the table
    file_name = path or getattr(source, "name", None)
    return replace(
        build_table(grid, context),
        name=name or (Path(file_name).name if isinstance(file_name, str | Path) else "table"),
        source=kept_source,
        digest=digest.result().hexdigest(),
    )


def load_bytes(source: Any) -> bytes:
    """Return the content of a path, a binary file or bytes, checked against the size limit."""
    if isinstance(source, str | Path):
        path = Path(source).expanduser()
        try:
            limits.check_size(path.stat().st_size)
            with path.open("rb") as file:
                source = file.read() if path.is_file() else load_bytes(file)
        except OSError as error:
            raise SplitlabError(
                f"The file “{path}” cannot be opened: {error.strerror}. Check the path."
            ) from error
    data: object = source
    if not isinstance(source, bytes) and hasattr(source, "read"):
        if source.seekable():
            source.seek(0)
        data = read_up_to_limit(source)
    if not isinstance(data, bytes | bytearray):
        raise SplitlabError(
            f"source of type {type(source).__name__} is invalid: "
            "use a path, bytes, a file opened in binary mode, a DataFrame or an array."
        )
    limits.check_size(len(data))
    return bytes(data)


def _parse_separator(separator: str | None) -> str | None:
    """Validate the `separator` option, and translate a name such as "tab" to its character."""
    if separator is None:
        return None
    by_name = {name: character for character, name in SEPARATOR_NAMES.items()} | {"\\t": "\t"}
    character = by_name.get(separator.lower(), separator) if isinstance(separator, str) else ""
    if len(character) != 1 or not character.isascii() or character in '"\r\n\0':
        raise SplitlabError(
            f"separator={separator!r} is invalid: use comma, semicolon, tab, bar, space, or one "
            "ASCII character other than a double quote or a line break."
        )
    return character
