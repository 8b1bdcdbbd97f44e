"""Guess the target column, and encode it as classes."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Literal

import numpy as np
import pandas as pd

from ..io.converters import normalize_column_name
from ..io.table import Table, get_column_type
from ..utils.arrays import AnyArray, FloatArray, IntArray
from ..utils.validation import SplitlabError
from .values import format_value, is_integer_valued, round_within, to_floats

MAX_CLASSES = 200
DEFAULT_BINS = 3
Bins = Literal["auto", "values"] | int | tuple[float, ...]
# The class names, each row's index into them, and any bin edges.
_Assignment = tuple[tuple[str, ...], IntArray, tuple[float, ...]]

_TARGET_NAME = re.compile(
    r"(^|[\W_])(target|class|label|y|outcome|survived|churn|species|diagnosis|failure|quality)$",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class EncodedTarget:
    """The class names, each row's index into them, and the bin edges of a binned target.

    `labels` are the classes as a model predicts them. They are sorted, as `classes_` is in
    scikit-learn, whose ties go to the first class.
    """

    classes: tuple[str, ...]
    labels: AnyArray
    y: IntArray
    edges: tuple[float, ...]


def guess_target(frame: pd.DataFrame) -> str:
    """Return a valid target with a typical name, else the last valid one, else the first column."""
    names = [str(name) for name in frame.columns]
    matches = [name for name in reversed(names) if _TARGET_NAME.search(name)]
    for name in [*matches, *reversed(names)]:
        unique_count = frame[name].nunique()
        has_few_values = unique_count <= min(MAX_CLASSES, max(len(frame) / 2, 2))
        if unique_count > 1 and (has_few_values or get_column_type(frame[name]) == "number"):
            return name
    return names[0]


def encode_target(table: Table, column: pd.Series, bins: Bins) -> EncodedTarget:
    """Encode the non-missing rows of a table's column as classes, binning a continuous one."""
    classes, y, edges = _assign_classes(column, bins)
    labels = np.array(classes, dtype=object)
    if not edges:
        typed_labels = pd.Series(_find_typed_labels(table, column, classes, y))
        if _are_valid_labels(typed_labels):
            labels = typed_labels.to_numpy()
    order = labels.argsort()
    return EncodedTarget(
        tuple(classes[index] for index in order), labels[order], order.argsort()[y], edges
    )


def needs_label_codes(labels: AnyArray) -> bool:
    """Return whether the labels are dates or finite fractions, which a classifier cannot take."""
    is_float = labels.dtype.kind == "f" and np.isfinite(labels).all()
    return bool(labels.dtype.kind == "M" or (is_float and (labels % 1).any()))


def get_model_labels(labels: AnyArray) -> list[Any]:
    """Return the sorted `labels` as the pipeline's classifier gets them."""
    return list(range(len(labels))) if needs_label_codes(labels) else list(labels.tolist())


def key_weights_by_label(labels: AnyArray, weights: Sequence[float]) -> dict[Any, float]:
    """Return the classifier's `class_weight` dictionary, given one weight for each label."""
    by_label = dict(zip(get_model_labels(labels), weights, strict=True))
    # scikit-learn 1.9 looks up the label "1" under the key 1.
    for label in list(by_label):
        with suppress(ValueError):
            by_label.setdefault(int(label), by_label[label])
    return by_label


def _find_typed_labels(
    table: Table, column: pd.Series, classes: tuple[str, ...], y: IntArray
) -> list[Any]:
    """Return each class's most frequent value in the user's frame, or else parse its name."""
    if isinstance(source := table.source, pd.DataFrame):
        names = list(map(normalize_column_name, source.columns))
        if column.name in names and len(source) == len(table.frame):
            values = source.iloc[:, names.index(str(column.name))].array[column.index.to_numpy()]
            with suppress(TypeError):  # cells such as lists are not hashable
                counts = pd.DataFrame({"y": y, "value": values}).groupby("y")["value"]
                return [rows.value_counts().index[0] for _, rows in counts]
    if column.name in table.string_columns:
        return list(classes)
    if classes == ("False", "True"):
        return [False, True]
    if get_column_type(column) != "number":
        return list(classes)
    numbers = [float(name) for name in classes]
    return list(map(int, numbers)) if all(map(float.is_integer, numbers)) else numbers


def _are_valid_labels(labels: pd.Series) -> bool:
    """Return whether the labels are all strings, booleans, finite numbers or naive dates."""
    if isinstance(labels.dtype, np.dtype) and labels.dtype.kind in "biufM":
        return bool(np.isfinite(labels.to_numpy()).all()) and labels.is_unique
    return labels.dtype == "str" and labels.is_unique


def _assign_classes(column: pd.Series, bins: Bins) -> _Assignment:
    column_type = get_column_type(column)
    if column_type != "number" and bins not in ("auto", "values"):
        raise SplitlabError(
            f"bins={bins!r} is invalid: the target “{column.name}” has the type {column_type}, "
            "and only numbers can be binned. Leave bins unset."
        )
    if column_type == "category":
        labels = column.cat.remove_unused_categories()
        labels = labels.cat.reorder_categories(sorted(labels.cat.categories))
        _check_class_count(column, len(labels.cat.categories))
        return tuple(labels.cat.categories), labels.cat.codes.to_numpy(dtype=np.intp), ()
    values, is_date = to_floats(column), column_type == "date"
    unique_values, counts = np.unique(values, return_counts=True)
    if bins == "auto":
        bins = "values" if is_date or _is_class_code(unique_values, counts) else DEFAULT_BINS
    if bins == "values" or len(unique_values) < 2:
        _check_class_count(column, len(unique_values))
        classes = tuple(format_value(value, is_date) for value in unique_values)
        return classes, np.searchsorted(unique_values, values), ()
    edges = _compute_quantile_edges(values, unique_values, bins) if isinstance(bins, int) else bins
    return _bin_values(str(column.name), values, edges)


def get_bin_labels(edges: tuple[float, ...]) -> tuple[str, ...]:
    """Return the class name of each bin: "up to 1", "1 to 5", "over 5"."""
    texts = [format_value(edge) for edge in edges]
    inner_labels = (f"{low} to {high}" for low, high in pairwise(texts))
    return (f"up to {texts[0]}", *inner_labels, f"over {texts[-1]}")


def _check_class_count(column: pd.Series, n_classes: int) -> None:
    """Raise SplitlabError unless the target has from 2 to MAX_CLASSES classes."""
    if n_classes < 2:
        content = f"only one value, “{column.iloc[0]}”" if n_classes else "only missing values"
        raise SplitlabError(
            f"The target “{column.name}” has {content}. Choose a target with at least two classes."
        )
    if n_classes > MAX_CLASSES:
        remedy = "Set bins" if get_column_type(column) == "number" else "Merge classes"
        raise SplitlabError(
            f"The target “{column.name}” has {n_classes:,} classes; the limit is {MAX_CLASSES}. "
            f"{remedy}, or choose another target."
        )


def _is_class_code(unique_values: FloatArray, counts: IntArray) -> bool:
    """Return whether a numeric target holds class codes rather than measurements."""
    unique_count = len(unique_values)
    has_repeats = counts.sum() >= 2 * unique_count
    if unique_count <= DEFAULT_BINS or (unique_count <= 12 and has_repeats):
        return True
    if unique_count > MAX_CLASSES or not has_repeats or not is_integer_valued(unique_values):
        return False
    low, high = unique_values[0], unique_values[-1]
    is_consecutive = bool(low in (0, 1) and high - low == unique_count - 1)
    is_balanced = bool(counts.min() >= max(2, counts.mean() / 5))
    return (is_consecutive or is_balanced) if unique_count <= 30 else is_consecutive and is_balanced


def _compute_quantile_edges(
    values: FloatArray, unique_values: FloatArray, n_bins: int
) -> tuple[float, ...]:
    """Return the edges of at most `n_bins` bins of about equal row count."""
    quantiles = np.quantile(values, np.arange(1, n_bins) / n_bins, method="lower")
    # The maximum cannot be an edge, or the last bin would be empty.
    indices = np.minimum(np.searchsorted(unique_values, quantiles), len(unique_values) - 2)
    return tuple(
        _round_edge(float(unique_values[index]), float(unique_values[index + 1]))
        for index in np.unique(indices)
    )


def _round_edge(low: float, high: float) -> float:
    """Return `low` if it has at most 7 significant digits, else a short value in [low, high)."""
    return low if float(f"{low:.7g}") == low else round_within(low / 2 + high / 2, low, high)


def _bin_values(target: str, values: FloatArray, edges: tuple[float, ...]) -> _Assignment:
    """Assign each value to a right-closed bin. Raise SplitlabError if a bin stays empty."""
    classes = get_bin_labels(edges)
    y = np.searchsorted(edges, values)
    class_sizes = np.bincount(y, minlength=len(classes))
    if not class_sizes.all():
        raise SplitlabError(
            f"bins={list(edges)} is invalid: no value of “{target}” is in the bin "
            f"“{classes[class_sizes.argmin()]}”. Use edges between {format_value(values.min())} "
            f"and {format_value(values.max())} that leave no bin empty."
        )
    return classes, y, edges
