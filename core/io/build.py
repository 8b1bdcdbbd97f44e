"""Build a Table from a Grid: select the data rows and columns, and convert each column."""

import re
from collections.abc import Collection
from dataclasses import replace
from itertools import compress
from typing import cast, get_args

import numpy as np
import pandas as pd

from ..utils.arrays import AnyArray, IntArray
from ..utils.parallel import run_tasks
from ..utils.text import format_count
from ..utils.validation import match_name
from .cells import (
    CellArray,
    decode_dictionary,
    is_empty,
    is_label,
    is_missing_marker,
    is_number_or_date,
    strip_whitespace,
    to_strings,
)
from .converters import ColumnType, Converter, normalize_column_name
from .grid import Grid, ReadContext
from .labels import AMBIGUOUS_MARKERS, MarkerEvidence
from .limits import check_shape
from .non_data_rows import drop_rows
from .notes import UNCOMPUTED_REMEDY, Notes
from .schema import apply_converter, make_unique_names, match_name_case
from .table import ReadOptions, Table
from .type_inference import ColumnParser, Locale
from .value_parsing import infer_decimal, is_multiple_choice

_MIN_PARALLEL_ROWS = 50_000
_MARKER_SAMPLE_ROWS = 2_000


def build_table(grid: Grid, context: ReadContext) -> Table:
    """Convert `grid` to a Table, consuming its cells. Columns of `like` reuse their converters."""
    options, like, notes = context.options, context.like, context.notes
    # An in-memory table read with `like` keeps every row, so that predictions align with it.
    keeps_rows = like is not None and grid.reading is None
    row_indices, non_data_count = (None, 0) if keeps_rows else drop_rows(grid, context)
    like_schema = context.like_schema
    header = grid.header or [""] * len(grid.columns)
    names = match_name_case(make_unique_names(header, notes), like_schema)
    requested_types = _resolve_types(options, names)
    required_names = {*requested_types, *like_schema}
    indices = _select_columns(grid, names, required_names, options.tidy, notes)
    for name in names[: grid.index_count]:
        notes.add_column_note(name, "The index is read as {}.")
    uncomputed = _find_uncomputed_columns(grid, {index: names[index] for index in indices}, notes)
    row_count = len(grid.columns[0])
    check_shape(row_count, len(indices))
    raw_frame = _make_raw_frame(grid, names, indices, row_indices) if like else None
    locale, numeric_markers = _infer_locale(grid, options), _find_numeric_markers(grid)
    has_nulls = bool(grid.frame_columns)
    shared_columns = grid.frame_columns if row_indices is None else ()

    def convert_column(
        _: None, index: int
    ) -> tuple[AnyArray | pd.Categorical | pd.Series, Converter, Notes]:
        # Release each column's text as soon as it is converted.
        cells, grid.columns[index] = grid.columns[index], None
        name, converter = names[index], like_schema.get(names[index])
        column_type, column_options, column_locale = requested_types.get(name), options, locale
        if index in grid.numeric_indices:
            column_options = replace(options, decimal="." if converter else None)
            column_locale = replace(locale, decimal=".", is_decimal_certain=True)
        if converter and converter.column_type == "date" and options.day_first is not None:
            column_type, converter = column_type or "date", None
        parser = ColumnParser(
            name,
            column_type or grid.declared_types.get(index),
            column_options,
            column_locale,
            MarkerEvidence(numeric_markers, grid.is_na_unquoted.get(index), has_nulls),
            grid.category_orders.get(index, ()),
            grid.date_formats.get(index, ""),
        )
        if like and converter and column_type in (None, converter.column_type):
            values, converter = apply_converter(converter, cells, like.frame[name], parser)
        else:
            values, converter = parser.parse_cells(cells)
        if shared_columns and values is cells and shared_columns[index].dtype == values.dtype:
            return shared_columns[index], converter, parser.notes  # pandas copies on write
        if isinstance(values, np.ndarray) and not values.flags.writeable:
            values = values.copy()
        return values, converter, parser.notes

    serial = row_count < _MIN_PARALLEL_ROWS
    results = run_tasks(
        "Reading columns", convert_column, None, indices, rows_per_task=row_count, serial=serial
    )
    columns, schema = {}, {}
    for index, (values, converter, column_notes) in zip(indices, results, strict=True):
        columns[names[index]], schema[names[index]] = values, converter
        notes.add_notes(column_notes)
    keywords, defaults = vars(replace(options, kinds=requested_types)), vars(ReadOptions())
    return Table(
        frame=pd.DataFrame(columns, copy=False),
        notes=notes.format_sentences(with_examples=True),
        shareable_notes=notes.format_sentences(with_examples=False),
        reading=grid.reading and replace(grid.reading, decimal=locale.decimal),
        overrides={key: value for key, value in keywords.items() if value != defaults[key]},
        schema=schema,
        index_columns=tuple(names[: grid.index_count]),
        string_columns=frozenset(compress(names, map(_holds_strings, grid.frame_columns))),
        uncomputed_columns=uncomputed,
        row_indices=row_indices,
        non_data_row_count=non_data_count,
        raw_frame=raw_frame,
    )


def _holds_strings(column: pd.Series) -> bool:
    dtype = column.dtype
    value_dtype = dtype.categories.dtype if isinstance(dtype, pd.CategoricalDtype) else dtype
    return isinstance(value_dtype, pd.StringDtype)


def _make_raw_frame(
    grid: Grid, names: list[str], indices: list[int], row_indices: IntArray | None
) -> pd.DataFrame:
    """Return the unconverted cells of the columns at `indices`, and of a saved index."""
    columns, selected = {}, set(indices)
    for index, cells in enumerate(grid.columns):
        if index not in selected and is_empty(cells).all():
            continue
        if grid.frame_columns:
            column = grid.frame_columns[index]
            column = column if row_indices is None else column.iloc[row_indices]
        elif isinstance(cells, np.ndarray):
            column = pd.Series(cells)
        else:
            column = pd.Series(pd.array(decode_dictionary(cells), dtype="str"))
        if grid.reading and column.dtype == float:  # a missing value has turned 300 into 300.0
            column = column.convert_dtypes()
        elif grid.reading and column.dtype == object:
            column = column.astype("str")
        columns[names[index]] = column.reset_index(drop=True)
    return pd.DataFrame(columns, copy=False)


def _resolve_types(options: ReadOptions, names: list[str]) -> dict[str, ColumnType]:
    """Validate `options.kinds`, and return it with exact column names and type names."""
    types = {}
    for column, type_name in options.kinds.items():
        name = match_name(normalize_column_name(column), names, parameter="kinds")
        column_type = match_name(type_name, get_args(ColumnType), "type", parameter="kinds")
        types[name] = cast(ColumnType, column_type)
    return types


def _select_columns(
    grid: Grid, names: list[str], required_names: Collection[str], tidy: bool, notes: Notes
) -> list[int]:
    """Return the indices of all columns except a saved index and unnamed empty columns.

    With `tidy`, `required_names` are always kept; without it, a saved index is.
    """
    indices: list[int] = []
    empty_count = 0
    for index, cells in enumerate(grid.columns):
        name, raw_name = names[index], grid.header[index] if grid.header else ""
        is_required = tidy and name in required_names
        is_leading = (
            grid.header and len(indices) == grid.index_count and index < len(grid.columns) - 1
        )
        if not is_required and not raw_name and is_empty(cells).all():
            empty_count += 1
        elif not is_required and tidy and is_leading and _is_saved_index(raw_name, cells):
            notes.add_column_note(name, "Excluded a saved index, {}. Turn tidying off to keep it.")
        else:
            indices.append(index)
            if grid.header and not raw_name:
                notes.add_column_note(name, "Columns without a name are named by number: {}.")
    if empty_count:
        notes.add_note(f"Excluded {format_count(empty_count, 'column')} with no name and no values")
    return indices


def _is_saved_index(raw_name: str, cells: CellArray) -> bool:
    """Return whether a column is an index as pandas and R save it: unnamed, with unique values."""
    if not re.fullmatch(r"|Unnamed: 0(\.\d+)?", raw_name) or is_empty(cells).any():
        return False
    if isinstance(cells, np.ndarray):
        return cells.dtype.kind == "i" and len(np.unique(cells)) == len(cells)
    sample = to_strings(cells[:20])
    is_index_like = all(cell.isdecimal() for cell in sample) or all(map(is_label, sample))
    return is_index_like and len(decode_dictionary(cells).unique()) == len(cells)


def _find_uncomputed_columns(grid: Grid, names: dict[int, str], notes: Notes) -> frozenset[str]:
    """Note all formulas with no stored value, and return the columns that contain only those."""
    fact, counts = "Formulas with no stored value are missing", grid.uncomputed_counts
    indices = sorted(counts.keys() & names.keys())
    for index in indices:
        template = f"{fact} in {{}}. {UNCOMPUTED_REMEDY}"
        notes.add_column_note(names[index], template, cell_count=counts[index])
    if len(indices) < len(counts):
        notes.add_note(f"{fact} in columns with no name", UNCOMPUTED_REMEDY)
    return frozenset(names[index] for index in indices if is_empty(grid.columns[index]).all())


def _infer_locale(grid: Grid, options: ReadOptions) -> Locale:
    """Infer the number conventions from the separator and the first rows of the text columns."""
    sample_size = max(10, 2_000 // len(grid.columns))
    samples = [
        to_strings(cells[:sample_size])
        for cells in grid.columns[:200]
        if not isinstance(cells, np.ndarray)
    ]
    separator = grid.reading and grid.reading.separator
    # Cells such as "1,2" indicate a decimal comma only if nothing else contradicts it.
    decimal = options.decimal or infer_decimal(
        cell for sample in samples if not is_multiple_choice(sample) for cell in sample
    )
    has_floats = any(
        isinstance(cells, np.ndarray) and cells.dtype.kind == "f" for cells in grid.columns
    )
    has_comma_lists = decimal == "." or (not decimal and (has_floats or separator == ","))
    if not has_comma_lists:
        decimal = decimal or infer_decimal(cell for sample in samples for cell in sample)
    is_european = decimal == "," or separator == ";"
    return Locale(decimal or ".", decimal is not None, is_european, has_comma_lists)


def _find_numeric_markers(grid: Grid) -> frozenset[str]:
    """Return the AMBIGUOUS_MARKERS that occur in the first rows of columns of numbers or dates."""
    markers: set[str] = set()
    for cells in grid.columns[:200]:
        if isinstance(cells, np.ndarray):
            continue
        uniques = strip_whitespace(cells[:_MARKER_SAMPLE_ROWS]).drop_null().unique()
        is_marker = is_missing_marker(uniques)
        values = uniques.filter(~is_marker)[:40].to_pylist() if is_marker.any() else []
        if values and all(map(is_number_or_date, values)):
            markers.update(uniques.filter(is_marker).to_pylist())
    return frozenset(markers).intersection(AMBIGUOUS_MARKERS)
