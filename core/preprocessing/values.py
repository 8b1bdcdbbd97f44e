"""Convert columns to floats, and format floats, thresholds and column names."""

import re

import numpy as np
import pandas as pd

from ..io.table import get_column_type, is_ordered
from ..utils.arrays import FloatArray


def to_floats(column: pd.Series) -> FloatArray:
    """Convert a column to floats: dates to days since 1970, ordered categories to their codes."""
    if is_ordered(column):
        return np.where(column.isna(), np.nan, column.cat.codes)
    if get_column_type(column) == "date":
        column = (column - pd.Timestamp("1970-01-01")) / pd.Timedelta(days=1)
    return column.to_numpy(dtype=float)


def standardize(X: FloatArray) -> FloatArray:
    """Scale each column to mean 0 and variance 1. An infinite or huge value becomes missing."""
    known = np.ma.masked_where(~(np.abs(X) < 1e100), X)
    return np.asarray(((known - known.mean(axis=0)) / known.std(axis=0)).filled(np.nan))


def is_integer_valued(values: FloatArray) -> bool:
    """Return whether every value is a finite integer."""
    # The first 20 values reject nearly every continuous column without a pass over all rows.
    return all(
        np.isfinite(part).all() and (part == np.rint(part)).all() for part in (values[:20], values)
    )


def format_value(value: float, is_date: bool = False) -> str:
    """Format a result of `to_floats` as a number without ".0", or as an ISO date and time."""
    if is_date:
        timestamp = np.datetime64(round(value * 86_400_000), "ms")
        return str(timestamp).removesuffix(".000").removesuffix("T00:00:00").replace("T", " ")
    return repr(float(value) + 0.0).removesuffix(".0")


def round_within(value: float, low: float, high: float) -> float:
    """Round `value` to the fewest significant digits, at least 4, that keep it in [low, high)."""
    for digit_count in range(4, 17):
        rounded = float(f"{value:.{digit_count}g}")
        if low < rounded < high or rounded == low == value:
            return rounded
    return low


def choose_threshold(low: float, high: float, is_date: bool) -> float:
    """Return a threshold with few digits that separates two adjacent values."""
    return low if is_date else round_within(low / 2 + high / 2, low, high)


def normalize_name(name: str) -> str:
    """Split a name into lowercase words: arrivalYear and ARRIVAL_YEAR give "arrival year"."""
    return re.sub(r"[\W_]+|(?<=[a-z])(?=[A-Z])", " ", name).strip().lower()
