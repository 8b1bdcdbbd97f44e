"""What the reader of every format gets and returns: a ReadContext, and a Grid of raw cells."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from ..utils.arrays import IntArray
from .cells import CellArray
from .converters import ColumnType, Converter
from .notes import Notes
from .table import Reading, ReadOptions, Table


@dataclass(frozen=True)
class ReadContext:
    """The keywords of one `read_table` call, and the notes that it collects."""

    options: ReadOptions
    like: Table | None
    notes: Notes = field(default_factory=Notes)

    @property
    def like_schema(self) -> Mapping[str, Converter]:
        return self.like.schema if self.like else {}

    @property
    def like_reading(self) -> Reading:
        return (self.like.reading if self.like else None) or Reading()


@dataclass
class Grid:
    """The cells below the header, by column. Mappings and collections hold column indices."""

    header: list[str] | None
    columns: list[CellArray]
    reading: Reading | None = None
    is_typed: bool = False  # a typed source has no unit rows, footnotes or totals
    frame_columns: Sequence[pd.Series] = ()  # the exact values, if the source became a DataFrame
    index_count: int = 0  # the leading columns that were a DataFrame's index
    # For each empty line, which the reader has dropped, the number of rows above it.
    empty_line_positions: IntArray = field(default_factory=lambda: np.empty(0, np.intp))
    numeric_indices: Collection[int] = ()  # stored as numbers, so the decimal mark is "."
    declared_types: Mapping[int, ColumnType] = field(default_factory=dict)
    date_formats: Mapping[int, str] = field(default_factory=dict)
    category_orders: Mapping[int, tuple[str, ...]] = field(default_factory=dict)
    uncomputed_counts: Mapping[int, int] = field(default_factory=dict)  # formulas with no value
    is_na_unquoted: Mapping[int, bool] = field(default_factory=dict)  # where labels are quoted
