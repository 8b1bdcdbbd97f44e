"""Impurity and gain from class counts: the only implementation of these formulas.

Counts have the classes on axis 0, and the counts of a split have its branches on axis 1.
Further axes are broadcast, so that one call scores many splits.
"""

from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from .utils.arrays import FloatArray

Criterion = Literal["gini", "entropy"]
CRITERIA: tuple[Criterion, Criterion] = ("gini", "entropy")

# Gains that are closer than this differ only by rounding error.
TOLERANCE = 1e-12
# Lower bound for denominators and for arguments of log2.
_EPSILON = 1e-300


def _compute_x_log_x(values: FloatArray) -> FloatArray:
    return values * np.log2(np.maximum(values, _EPSILON))


def _compute_total_impurity(counts: FloatArray, criterion: Criterion) -> FloatArray:
    """Compute the impurity of a node multiplied by its size."""
    size = counts.sum(axis=0)
    if criterion == "gini":
        return np.asarray(size - np.square(counts).sum(axis=0) / np.maximum(size, _EPSILON))
    return np.asarray(_compute_x_log_x(size) - _compute_x_log_x(counts).sum(axis=0))


def _clip_rounding_error(values: FloatArray) -> FloatArray:
    return np.where(values < TOLERANCE, 0.0, values)


def compute_impurity(counts: ArrayLike, criterion: Criterion) -> FloatArray:
    """Compute the Gini impurity, or the entropy in bits. An empty node has impurity 0."""
    class_counts = np.asarray(counts, dtype=float)
    size = np.maximum(class_counts.sum(axis=0), _EPSILON)
    return _clip_rounding_error(_compute_total_impurity(class_counts, criterion) / size)


def compute_expected_loss(
    counts: ArrayLike, probabilities: ArrayLike, criterion: Criterion
) -> FloatArray:
    """Compute the mean loss of predicting `probabilities` for every row of a node.

    The loss is the Brier score for Gini and the log loss in bits for entropy. Its minimum over
    `probabilities` is the impurity.
    """
    observed, predicted = np.asarray(counts, dtype=float), np.asarray(probabilities, dtype=float)
    observed = observed / observed.sum()
    if criterion == "gini":
        return np.asarray(1 - 2 * observed @ predicted + np.square(predicted).sum(axis=0))
    return np.asarray(-observed @ np.log2(np.maximum(predicted, _EPSILON)))


def compute_max_impurity(n_classes: int, criterion: Criterion) -> float:
    """Compute the impurity of a uniform distribution over `n_classes`."""
    return float(compute_impurity(np.ones(n_classes), criterion))


def compute_child_impurity(split_counts: ArrayLike, criterion: Criterion) -> FloatArray:
    """Compute the mean impurity of a split's branches, weighted by their sizes."""
    counts = np.asarray(split_counts, dtype=float)
    total = _compute_total_impurity(counts, criterion).sum(axis=0)
    return _clip_rounding_error(total / counts.sum(axis=(0, 1)))


def compute_gain(split_counts: ArrayLike, criterion: Criterion) -> FloatArray:
    """Compute the impurity decrease of a split: parent impurity minus child impurity."""
    counts = np.asarray(split_counts, dtype=float)
    parent_impurity = compute_impurity(counts.sum(axis=1), criterion)
    return _clip_rounding_error(parent_impurity - compute_child_impurity(counts, criterion))


def compute_gain_ratio(split_counts: ArrayLike, criterion: Criterion) -> FloatArray:
    """Divide the gain by the impurity of the branch sizes: Quinlan's gain ratio for entropy."""
    counts = np.asarray(split_counts, dtype=float)
    split_information = compute_impurity(counts.sum(axis=0), criterion)
    return compute_gain(counts, criterion) / np.maximum(split_information, _EPSILON)


def compute_chance_gini_gain(parent_impurity: float, branch_count: int, row_count: int) -> float:
    """Compute the expected Gini gain of a multiway split that is independent of the classes."""
    return parent_impurity * (branch_count - 1) / max(row_count - 1, 1)
