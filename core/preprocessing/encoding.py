"""Encode a frame as the feature matrix, and map each feature back to its column."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import cast

import numpy as np
import pandas as pd

from ..io.table import get_column_type, is_ordered
from ..utils.arrays import AnyArray, FloatArray, IntArray
from .values import to_floats

MAX_CATEGORIES = 64
MAX_MAGNITUDE = 1e30  # sums of larger values could overflow float32
# scikit-learn's trees treat float32 values this close as equal.
_SPLIT_TOLERANCE = np.float32(1e-7)
# Half the default margin: the rows that float32 may force to the wrong side of one split.
_MAX_MISPLACED_FRACTION = 0.005


@dataclass(frozen=True)
class NumericColumn:
    """One feature: the value, its rank among `ranked_values`, or a label's index in `order`."""

    name: str
    ranked_values: FloatArray | None = None
    is_date: bool = False
    order: tuple[str, ...] = ()
    width = 1

    def encode(self, column: pd.Series) -> AnyArray:
        """Return the feature's value for each row."""
        if self.order:
            codes = _recode_labels(column, self.order)
            return np.where(codes < 0, np.nan, codes)
        values = to_floats(column)
        if self.ranked_values is None:
            return values.clip(-MAX_MAGNITUDE, MAX_MAGNITUDE).astype(np.float32)
        # An unseen value gets the rank of the nearest known one.
        ranks = np.interp(values, self.ranked_values, np.arange(1, len(self.ranked_values) + 1))
        return np.where(np.isnan(values), np.nan, np.ceil(ranks - 0.5))

    def covers_values(self, column: pd.Series) -> bool:
        """Return whether this is a rank encoding with a rank for each value of `column`."""
        if self.ranked_values is None or get_column_type(column) == "category":
            return False
        return bool(np.isin(to_floats(column.dropna()), self.ranked_values).all())

    def get_feature_names(self) -> list[str]:
        return [self.name if self.ranked_values is None else f"{self.name} (rank)"]


@dataclass(frozen=True)
class OneHotColumn:
    """One 0/1 feature for each of `categories`, where None stands for missing values.

    `n_infrequent` counts the categories beyond MAX_CATEGORIES, which get no feature.
    """

    name: str
    categories: tuple[str | None, ...]
    n_infrequent: int = 0

    @property
    def width(self) -> int:
        return len(self.categories)

    def encode(self, column: pd.Series) -> AnyArray:
        """Return the one-hot codes, of shape (rows, width). An unseen label is 0 in each."""
        # If training had no missing values, one stands for the label that pandas parses as missing.
        candidates = (None, "None", "NA", "N/A", "n/a", "NULL", "null")
        missing = next((label for label in candidates if label in self.categories), None)
        codes = _recode_labels(column, self.categories, missing)
        return np.equal.outer(np.arange(self.width, dtype=codes.dtype), codes).T

    def covers_values(self, column: pd.Series) -> bool:
        """Return whether all but `n_infrequent` of the column's values have a feature."""
        if get_column_type(column) != "category":
            return False
        has_feature = self.encode(column.drop_duplicates()).any(axis=1)
        return bool((~has_feature).sum() <= self.n_infrequent)

    def get_feature_names(self) -> list[str]:
        special = {None: "missing", "missing": "“missing”"}
        return [f"{self.name} is {special.get(label, label)}" for label in self.categories]


EncodedColumn = NumericColumn | OneHotColumn


@dataclass(frozen=True)
class FeatureEncoding:
    """The encoding of each feature column, in the order of the matrix."""

    columns: tuple[EncodedColumn, ...]

    @classmethod
    def from_frame(cls, frame: pd.DataFrame, names: Iterable[str]) -> "FeatureEncoding":
        """Fit the encodings, sorted by name so that a file's column order has no effect.

        An array's columns, named 0, 1, 2, are sorted as numbers and so keep their order.
        """
        names = sorted(names)
        if all(map(str.isdecimal, names)):
            names.sort(key=len)
        return cls(tuple(_fit_column(name, frame[name]) for name in names))

    def reuse_columns(
        self, earlier_columns: Iterable[EncodedColumn], frame: pd.DataFrame
    ) -> "FeatureEncoding":
        """Replace each encoding by the earlier one, if that covers its values in `frame`."""
        by_name = {column.name: column for column in self.columns}
        for column in earlier_columns:
            if column.name in by_name and column.covers_values(frame[column.name]):
                by_name[column.name] = column
        return FeatureEncoding(tuple(by_name.values()))

    @cached_property
    def features(self) -> list[tuple[EncodedColumn, int]]:
        """For each matrix column, its source column and its offset within that source."""
        return [(column, offset) for column in self.columns for offset in range(column.width)]

    def get_feature_names(self) -> list[str]:
        return [name for column in self.columns for name in column.get_feature_names()]

    def transform(self, frame: pd.DataFrame) -> FloatArray:
        """Encode typed columns as a float32 matrix. Raw rows need `FeatureSchema.convert` first."""
        X = np.empty((len(frame), len(self.features)), dtype=np.float32, order="F")
        start = 0
        for column in self.columns:
            block = X[:, start : start + column.width]
            block[:] = column.encode(frame[column.name]).reshape(block.shape)
            start += column.width
        return X


def count_labels(column: pd.Series) -> dict[str, int]:
    """Return the row count of each label of a categorical column, in order of appearance."""
    values = cast(pd.Categorical, column.array)
    labels, codes = values.categories.tolist(), values.codes[values.codes >= 0]
    counts = np.bincount(codes).tolist()
    return {labels[code]: counts[code] for code in pd.unique(codes).tolist()}


def _recode_labels(
    column: pd.Series, categories: Sequence[str | None], missing_label: str | None = None
) -> IntArray:
    """Return each row's index in `categories`, or -1. A missing value is `missing_label`."""
    values = cast(pd.Categorical, column.array)
    indices = {label: index for index, label in enumerate(categories)}
    codes = [indices.get(label, -1) for label in (*values.categories.tolist(), missing_label)]
    return np.array(codes, np.min_scalar_type(-len(categories) - 1)).take(values.codes)


def _fit_column(name: str, column: pd.Series) -> EncodedColumn:
    """Choose ordinal, one-hot, rank or plain encoding for a column, and learn its state."""
    if is_ordered(column):
        return NumericColumn(name, order=tuple(column.cat.categories))
    if get_column_type(column) == "category":
        counts = count_labels(column)
        labels = sorted(sorted(counts), key=counts.__getitem__, reverse=True)
        has_missing = sum(counts.values()) < len(column)
        categories = (*sorted(labels[:MAX_CATEGORIES]), *[None] * has_missing)
        return OneHotColumn(name, categories, len(labels[MAX_CATEGORIES:]))
    values = to_floats(column)
    sorted_values = np.sort(values[~np.isnan(values)])
    is_ranked = len(sorted_values) and _is_lossy_in_float32(sorted_values)
    ranked_values = np.unique(sorted_values) if is_ranked else None
    return NumericColumn(name, ranked_values, is_date=get_column_type(column) == "date")


def _is_lossy_in_float32(sorted_values: FloatArray) -> bool:
    """Return whether float32 would overflow, or merge enough values to change a model.

    That is most of the distinct values, or so many rows that no threshold comes near some split.
    """
    if max(-sorted_values[0], sorted_values[-1]) > MAX_MAGNITUDE:
        return True
    rounded, magnitudes = sorted_values.astype(np.float32), np.abs(sorted_values[1:])
    is_splittable = rounded[1:] > rounded[:-1] + _SPLIT_TOLERANCE
    # The noise of float64 arithmetic, such as 100.3 - 100 against 0.3, is not a distinct value.
    spread = sorted_values[len(rounded) * 3 // 4] - sorted_values[len(rounded) // 4]
    noise = np.clip(1e-9 * spread, 4e-16 * magnitudes, 1e-9 * magnitudes)
    lost = np.flatnonzero(~is_splittable & (np.diff(sorted_values) > noise))
    if not len(lost):
        return False
    kept = np.concatenate([[-1], np.flatnonzero(is_splittable), [len(is_splittable)]])
    following = kept.searchsorted(lost)
    misplaced_count = np.minimum(kept[following] - lost, lost - kept[following - 1]).max()
    max_misplaced_count = max(2, _MAX_MISPLACED_FRACTION * len(rounded))
    return bool(len(lost) > is_splittable.sum() or misplaced_count > max_misplaced_count)
