"""The Table, the options for reading it, and the record of how it was read."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

import pandas as pd

from ..utils.arrays import AnyArray, IntArray
from ..utils.result import Result, to_records
from .converters import ColumnType, Converter

FileFormat = Literal[
    "text", "arff", "json", "workbook", "parquet", "feather", "stata", "spss", "sas"
]

STANDARD_INPUT = "standard input"  # the name of a table that was read from stdin


def get_column_type(column: pd.Series | AnyArray) -> ColumnType:
    """Return the type of a column of `Table.frame`."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        return "category"
    return "date" if column.dtype.kind == "M" else "number"


def is_ordered(column: pd.Series) -> bool:
    """Return whether `column` is an ordered categorical."""
    return isinstance(column.dtype, pd.CategoricalDtype) and bool(column.dtype.ordered)


@dataclass(frozen=True)
class ReadOptions:
    """The keywords of `read_table`. None means that the value is inferred."""

    sheet: str | None = None
    separator: str | None = None
    encoding: str | None = None
    header_row: int | None = None
    decimal: str | None = None
    day_first: bool | None = None
    kinds: Mapping[str, str] = field(default_factory=dict)
    tidy: bool = True


@dataclass(frozen=True)
class Reading:
    """The settings with which a file was read. A field that does not apply to its format is None.

    `sheets` are a workbook's sheets, or the table files in a zip. The separator " " means any run
    of spaces. `header_row` counts from 1, and is 0 if there is no header.
    """

    format: FileFormat = "text"
    compression: Literal["gzip", "zip"] | None = None
    member: str | None = None
    test_member: str | None = None  # the zip's test file, if `member` is its training file
    sheets: tuple[str, ...] = ()
    sheet: str | None = None
    separator: str | None = None
    encoding: str | None = None
    header_row: int | None = None
    decimal: str = "."


@dataclass(frozen=True, eq=False, repr=False)
class Table(Result):
    """A table with typed columns, and the record of how it was read.

    `read_table` and `bundled_table` return it, and every analysis accepts it.

    Attributes
    ----------
    frame : pandas.DataFrame
        The data, with a RangeIndex and unique string column names. Numbers are int64 or float64,
        and dates are timezone-naive datetime64. Categories are categoricals of strings, sorted
        and all in use; an ordered categorical keeps its categories and their order.
    notes : tuple of str
        The decisions made while reading, with example values.
    shareable_notes : tuple of str
        The `notes` with no content of the source except column names and counts.
    name : str
        The file name, or the `name` passed to `read_table`.
    digest : str
        The SHA-256 hash of the file. Empty for in-memory data.
    reading : Reading or None
        The file's `format`, `sheets`, `sheet`, `separator`, `encoding`, `header_row` and
        `decimal`, as detected or set. None for in-memory data.
    overrides : dict
        The keywords of `read_table` that differ from their defaults.
    schema : mapping of str to Converter
        For each column, the converter that produced it and that is applied to new rows.
    index_columns : tuple of str
        The leading columns that were the index of a DataFrame, or of a Parquet or Feather file.
    source : Path, bytes or DataFrame
        What was read, for the original class labels and for the exported script.
    string_columns : frozenset of str
        The columns that a typed source or JSON stores as strings, whatever they were read as.
    uncomputed_columns : frozenset of str
        The workbook columns that contain only formulas with no stored value.
    row_indices : ndarray of int or None
        The index of each row among the source's rows. None if no row was dropped.
    non_data_row_count : int
        The number of rows excluded as units, totals or remarks.
    raw_frame : pandas.DataFrame or None
        For a table read with `like`, the same rows before conversion: a file's own text.
    test_member : str or None
        The test file of the zip whose training file this table is. Pass it as `sheet` to read it.

    Examples
    --------
    >>> import splitlab
    >>> table = splitlab.read_table(b"size;color\\n1,5;red\\n2,5;blue\\n")
    >>> table.frame["size"].tolist()
    [1.5, 2.5]
    >>> table.reading.separator, table.reading.decimal
    (';', ',')
    """

    frame: pd.DataFrame
    notes: tuple[str, ...] = ()
    shareable_notes: tuple[str, ...] = ()
    name: str = "table"
    digest: str = ""
    reading: Reading | None = None
    overrides: dict[str, Any] = field(default_factory=dict)
    schema: Mapping[str, Converter] = field(default_factory=dict)
    index_columns: tuple[str, ...] = ()
    source: Path | bytes | pd.DataFrame | None = None
    string_columns: frozenset[str] = frozenset()
    uncomputed_columns: frozenset[str] = frozenset()
    row_indices: IntArray | None = None
    non_data_row_count: int = 0
    raw_frame: pd.DataFrame | None = None

    @property
    def test_member(self) -> str | None:
        """The test file of the zip whose training file this table is."""
        return self.reading.test_member if self.reading else None

    def to_frame(self) -> pd.DataFrame:
        """Return each column's name, type, missing value count and unique value count."""
        return pd.DataFrame(
            [
                (name, get_column_type(column), int(column.isna().sum()), column.nunique())
                for name, column in self.frame.items()
            ],
            columns=["name", "kind", "missing", "distinct"],
        )

    def to_dict(self) -> dict[str, Any]:
        """Return the row count, the shareable notes and the rows of `to_frame`."""
        return {
            "rows": len(self.frame),
            "notes": list(self.shareable_notes),
            "columns": to_records(self.to_frame()),
        }
