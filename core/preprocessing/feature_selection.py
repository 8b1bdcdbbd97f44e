"""Detect columns that cannot generalise to new rows: empty, constant, identifiers, free text."""

import re

import numpy as np
import pandas as pd

from ..io.table import get_column_type
from ..utils.arrays import FloatArray
from .values import is_integer_valued, to_floats

EMPTY = "empty: every value is missing"
UNCOMPUTED = "formulas with no stored value: open the workbook and save it"
CONSTANT = "constant: the same value in every row"
IDENTIFIER = "identifier: it names rows rather than describing them"
FREE_TEXT = "free text: long, and different in most rows"
BY_USER = "your choice"
INDEX = "the table's index"
GROUP = "the group column"
TIME = "the time column: the future lies beyond the values that a tree has seen"

# With fewer rows, unique values are no evidence of an identifier.
_MIN_ROWS = 8
_ID_NAME = re.compile(
    r"(?i:(^|[\W_])(id|uid|udi|uuid|guid|rowid|row[\W_]?(no|num|number))$|^id[\W_]|^index$)"
    r"|[a-z](Id|ID)$"
)


def get_exclusion_reason(column: pd.Series) -> str | None:
    """Return why a column is excluded from the features by default, or None if it is not."""
    column_type = get_column_type(column)
    if column_type == "category":
        return _get_categorical_exclusion_reason(column)
    values = to_floats(column)
    is_missing = np.isnan(values)
    values = values[~is_missing] if is_missing.any() else values
    if not len(values):
        return EMPTY
    if values.min() == values.max():
        return None if is_missing.any() else CONSTANT
    if column_type == "number" and len(values) >= _MIN_ROWS and is_integer_valued(values):
        is_id = _has_id_name(column) and _has_id_cardinality(len(np.unique(values)), len(values))
        if is_id or _is_row_counter(values):
            return IDENTIFIER
    return None


def _get_categorical_exclusion_reason(column: pd.Series) -> str | None:
    codes, categories = column.cat.codes.to_numpy(), column.cat.categories
    first_codes = codes[:1000][codes[:1000] >= 0]
    has_repeats = len(first_codes) >= 2 * len(categories)
    if has_repeats and len(np.unique(first_codes)) > 1 and not _has_id_name(column):
        return None  # the remaining rows cannot change this result
    counts = np.bincount(codes.astype(np.intp) + 1)[1:]
    value_count, unique_count = int(counts.sum()), int(np.count_nonzero(counts))
    if not value_count:
        return EMPTY
    if unique_count == 1:
        return None if value_count < len(codes) else CONSTANT
    if value_count < _MIN_ROWS:
        return None
    if unique_count > value_count / 2 and categories[:1000].str.count(" ").to_numpy().mean() >= 4:
        return FREE_TEXT
    is_id = _has_id_name(column) and _has_id_cardinality(unique_count, value_count)
    return IDENTIFIER if is_id or unique_count >= 0.9 * value_count else None


def _has_id_name(column: pd.Series) -> bool:
    return bool(_ID_NAME.search(str(column.name)))


def _has_id_cardinality(unique_count: int, row_count: int) -> bool:
    """Return whether values repeat rarely, as a customer ID does and a category ID does not."""
    return unique_count >= 0.9 * row_count or unique_count > max(20, row_count / 50)


def _is_row_counter(values: FloatArray) -> bool:
    """Return whether integers run from 0 or 1 with few gaps, or increase by 1 on every row."""
    low, high = float(values.min()), float(values.max())
    if not len(values) <= high - low + 1 <= 1.1 * len(values):
        return False
    if low in (0, 1):
        return len(np.unique(values)) == len(values)
    # Epoch seconds also increase by 1, but they are a measurement.
    return bool(1 < low < 1e8 and (np.diff(values) == 1).all())
