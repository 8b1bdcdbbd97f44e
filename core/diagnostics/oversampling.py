"""Rows that SMOTE or a similar method has made."""

import numpy as np
import pandas as pd

from ..preprocessing.dataset import Dataset
from ..preprocessing.row_keys import sample_stratified
from ..preprocessing.values import standardize
from ..utils.arrays import BoolArray, IntArray

_MAX_COLUMNS, _MAX_REFERENCE_ROWS, _MAX_NEIGHBORS = 30, 10_000, 40
_MIN_RUNS_PER_CLASS = 20  # the original rows have mixed classes, unlike a file sorted by class


def find_oversampled_rows(dataset: Dataset, indices: IntArray) -> BoolArray:
    """Mark those of the rows `indices` that SMOTE or a similar method has made, if any has."""
    y, n_classes = dataset.y, len(dataset.classes)
    numbers = dataset.frame[list(dataset.features)].select_dtypes("number").iloc[:, :_MAX_COLUMNS]
    # Grouped duplicates stay in one fold, which undoes them; and bins are even by construction.
    if np.ptp(dataset.class_sizes) == 0 and not dataset.edges and dataset.groups is None:
        # Such rows are appended in one block for each minority class, until all classes are even.
        starts = np.flatnonzero(np.diff(y)) + 1
        start, is_mixed = starts[1 - n_classes], len(starts) >= _MIN_RUNS_PER_CLASS * n_classes
        is_appended = (indices >= start) & is_mixed & (start <= 0.85 * len(y))
        # Once shuffled, they are duplicates, or have more decimals than any row of another class.
        is_duplicate = dataset.first_duplicate_indices[indices] != indices
        X = numbers.take(indices).to_numpy(float).clip(-1e9, 1e9)
        decimals = pd.DataFrame(np.sum([abs(X.round(count) - X) > 0 for count in range(4)], axis=0))
        is_finer = (decimals > decimals.groupby(y[indices]).max().min()).mean(axis=1) >= 0.5
        is_finer &= not is_finer.groupby(y[indices]).all().any()  # a class has original rows too
        for is_marked in (is_appended, is_duplicate, is_finer.to_numpy()):
            if _is_class_specific(is_marked, y[indices]):
                return np.asarray(is_marked)
    anchors = indices[sample_stratified(y[indices], np.full(n_classes, 40))]
    if _is_class_specific(_mark_interpolated_rows(numbers, y, anchors), y[anchors]):
        return _mark_interpolated_rows(numbers, y, indices)
    return np.zeros(len(indices), dtype=bool)


def _is_class_specific(is_marked: BoolArray, y: IntArray) -> bool:
    """Chance marks rows in all classes alike, whereas the majority class is never oversampled."""
    rates = np.bincount(y, is_marked) / np.bincount(y).clip(min=1)
    return bool(rates.max() > 0.3 + 3 * rates.min())


def _mark_interpolated_rows(numbers: pd.DataFrame, y: IntArray, indices: IntArray) -> BoolArray:
    """Mark the rows on a line between two neighbours of their class, in 3 or more columns."""
    is_marked = np.zeros(len(indices), dtype=bool)
    for label in np.unique(y[indices]):
        is_own, rows = y[indices] == label, np.flatnonzero(y == label)
        others = np.setdiff1d(rows[:: -(-len(rows) // _MAX_REFERENCE_ROWS)], indices)
        X = np.nan_to_num(standardize(numbers.take(np.r_[indices[is_own], others]).to_numpy(float)))
        points, count = X[: is_own.sum()], min(4 * X.shape[1] + 4, _MAX_NEIGHBORS, len(X))
        distances = np.square(X).sum(axis=1) - 2 * points @ X.T
        offsets = X[np.argpartition(distances, count - 1, axis=1)[:, :count]] - points[:, None]
        offsets *= np.count_nonzero(offsets, axis=2, keepdims=True) >= 3
        offsets /= np.linalg.norm(offsets, axis=2, keepdims=True).clip(min=1e-12)
        is_marked[is_own] = (offsets @ offsets.transpose(0, 2, 1)).min(axis=(1, 2)) < -0.9995
    return is_marked
