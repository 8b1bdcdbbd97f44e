"""Apply the training table's converters, categories and encoding to new rows."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..io.cells import ALL_MISSING_MARKERS
from ..io.converters import CategoryConverter, Converter, normalize_column_name
from ..io.frames import get_index_columns, to_dataframe
from ..io.notes import Notes
from ..io.schema import make_unique_names, match_name_case
from ..io.table import Table
from ..utils.arrays import BoolArray, IntArray
from ..utils.text import format_count, format_list, quote, quote_names
from ..utils.validation import SplitlabError
from .encoding import FeatureEncoding, count_labels

_MAX_LISTED_COLUMNS = 20


@dataclass(frozen=True, eq=False)
class FeatureSchema:
    """The fitted state of preprocessing. It holds no rows and needs no scikit-learn.

    `categories` holds every label that each categorical column had in training.
    """

    schema: Mapping[str, Converter]
    categories: Mapping[str, tuple[str, ...]]
    encoding: FeatureEncoding

    @classmethod
    def from_table(
        cls, table: Table, frame: pd.DataFrame, features: Iterable[str]
    ) -> "FeatureSchema":
        """Fit on `frame`, the rows of `table` that are in use."""
        return cls.from_frame({name: table.schema[name] for name in features}, frame)

    @classmethod
    def from_frame(cls, schema: Mapping[str, Converter], frame: pd.DataFrame) -> "FeatureSchema":
        """Learn the categories and the encoding from `frame`, which is already converted."""
        categories = {
            name: converter.order or tuple(count_labels(frame[name]))
            for name, converter in schema.items()
            if isinstance(converter, CategoryConverter)
        }
        return cls(schema, categories, FeatureEncoding.from_frame(frame, schema))

    def convert(self, rows: object) -> pd.DataFrame:
        """Convert the feature columns of raw rows to the training table's types."""
        return convert_rows(rows, self.schema, self.categories)

    def check_cells(
        self, rows: object, converted: pd.DataFrame, source_name: str = "the new rows"
    ) -> dict[str, str]:
        """Return warnings, by finding kind, on the cells of `rows` that the model cannot use.

        They give row numbers and no cell values, since the report and the JSON include them.
        """
        raw_frame, row_indices = None, None
        if isinstance(rows, Table):
            raw_frame, row_indices = rows.raw_frame, rows.row_indices
        raw_frame = _select_columns(rows if raw_frame is None else raw_frame, self.schema)
        unreadable, unseen = {}, {}
        for name, converter in self.schema.items():
            cells, values = raw_frame[name], converted[name]
            if isinstance(converter, CategoryConverter):
                # A label outside an ordered column's categories has become a missing value.
                is_lost = _find_lost_cells(cells, values, {*converter.missing_markers, "NA"})
                unseen[name] = is_lost | (values.notna() & ~values.isin(self.categories[name]))
            else:
                unreadable[name] = _find_lost_cells(cells, values, ALL_MISSING_MARKERS)
        problems = {}
        if columns := describe_cells(unreadable, row_indices):
            problems["unreadable_cells"] = (
                f"Unreadable cells in {source_name} are treated as missing values: {columns}. "
                "Write numbers and dates as in the training table."
            )
        if columns := describe_cells(unseen, row_indices):
            problems["unseen_labels"] = (
                f"Labels in {source_name} were not seen in training: {columns}. Check their "
                "spelling, or add such rows to the training table."
            )
        return problems


def _find_lost_cells(cells: pd.Series, values: pd.Series, markers: Iterable[str]) -> BoolArray:
    """Return the mask of the `cells` that held more than a marker, and whose value is missing."""
    is_lost = np.array(values.isna() & cells.notna())
    if is_lost.any():
        is_lost[is_lost.copy()] = ~cells[is_lost].astype("str").str.strip().isin(markers)
    return is_lost


def describe_cells(masks: Mapping[str, BoolArray | pd.Series], row_indices: IntArray | None) -> str:
    """List each column's count of marked cells and its first row number, largest count first."""
    marked = {name: np.flatnonzero(mask) for name, mask in masks.items() if mask.any()}
    items = []
    for name, indices in sorted(marked.items(), key=lambda item: -len(item[1])):
        row = 1 + (indices[0] if row_indices is None else row_indices[indices[0]])
        location = f"{'first ' if len(indices) > 1 else ''}in row {row:,}"
        items.append(f"{quote(name)} ({format_count(len(indices), 'cell')}, {location})")
    return format_list(items, _MAX_LISTED_COLUMNS)


def convert_rows(
    rows: object, schema: Mapping[str, Converter], categories: Mapping[str, Collection[str]]
) -> pd.DataFrame:
    """Convert the columns of `schema` in raw rows, matching spellings to known `categories`.

    Every row is kept. Raise SplitlabError if a column is missing.
    """
    frame, columns = _select_columns(rows, schema), {}
    for name, converter in schema.items():
        if isinstance(converter, CategoryConverter):
            columns[name] = converter.convert(frame[name], categories.get(name, ()))
        else:
            columns[name] = converter.convert(frame[name])
    return pd.DataFrame(columns, copy=False)


def _select_columns(rows: object, required: Collection[str]) -> pd.DataFrame:
    """Return raw rows with the `required` column names, which an index level may also supply."""
    frame = _to_frame(rows)
    names = make_unique_names(list(map(normalize_column_name, frame.columns)), Notes())
    index_columns = get_index_columns(frame) if {*required} - {*names} else {}
    frame = frame.set_axis(names, axis=1).reset_index(drop=True)
    frame = pd.concat([frame, pd.DataFrame(index_columns)], axis=1) if index_columns else frame
    frame = frame.set_axis(match_name_case(list(frame.columns), required), axis=1)
    if missing := [name for name in required if name not in frame]:
        raise SplitlabError(
            f"The new rows lack {quote_names(missing)}, which the model was trained on. "
            "Add every training column, with missing values where the values are unknown."
        )
    return frame


def _to_frame(rows: object) -> pd.DataFrame:
    """Convert a table, a mapping of columns, one record or a list of records to a DataFrame."""
    if isinstance(rows, Table):
        return rows.frame
    if isinstance(rows, Mapping) and any(map(pd.api.types.is_list_like, rows.values())):
        return pd.DataFrame(dict(rows))
    if isinstance(rows, Mapping | pd.Series):
        return pd.DataFrame([dict(rows.items())])
    return pd.DataFrame(rows) if isinstance(rows, list) else to_dataframe(rows)
