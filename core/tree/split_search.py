"""The best split of one column under both criteria, from a single sort."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from ..impurity import CRITERIA, TOLERANCE, Criterion, compute_child_impurity
from ..io.table import get_column_type
from ..preprocessing.values import choose_threshold, format_value, to_floats
from ..utils.arrays import FloatArray, IntArray
from .conditions import SplitCondition, is_nominal

# Counts are scored in blocks that fit in the CPU cache.
_BLOCK_CELL_COUNT = 32_768
# The counts of the true branch, of shape (class, labeling, candidate), and a function from a
# candidate's index to its condition.
Candidates = tuple[IntArray, Callable[[int], SplitCondition]]


@dataclass(frozen=True)
class NodeSamples:
    """The rows in a node, and the tree parameters that affect its split.

    `labelings` has the shape (labeling, row): first the true classes, then any permutations of
    them that estimate the gain expected by chance.
    """

    labelings: IntArray
    class_sizes: IntArray
    class_weights: FloatArray
    min_samples_leaf: int = 1


@dataclass(frozen=True)
class ColumnSplit:
    """The best split of a column; without a `condition` it is multiway, or there is no split.

    `counts` has the shape (class, branch), and `child_impurities` has one value per labeling.
    `tie_count` is the number of other conditions on the column with the same gain.
    """

    counts: IntArray
    child_impurities: FloatArray
    condition: SplitCondition | None = None
    tie_count: int = 0


def find_binary_splits(column: pd.Series, node: NodeSamples) -> dict[Criterion, ColumnSplit]:
    """Find the binary split of `column` with the lowest child impurity under each criterion."""
    weighted_sizes = (node.class_sizes * node.class_weights)[:, None, None]
    unsplit_counts = np.repeat(weighted_sizes, len(node.labelings), axis=2)
    minima = {
        criterion: compute_child_impurity(unsplit_counts, criterion) for criterion in CRITERIA
    }
    best: dict[Criterion, tuple[float, IntArray, SplitCondition]] = {}
    tie_counts = dict.fromkeys(CRITERIA, 0)
    for true_counts, get_condition in _iter_candidates(column, node):
        for criterion, impurities in _score_candidates(true_counts, node).items():
            block_minima = impurities.min(axis=1)
            minima[criterion] = np.minimum(minima[criterion], block_minima)
            if block_minima[0] < (best[criterion][0] - TOLERANCE if criterion in best else np.inf):
                index = int(np.argmax(impurities[0] <= block_minima[0] + TOLERANCE))
                best[criterion] = block_minima[0], true_counts[:, 0, index], get_condition(index)
                tie_counts[criterion] = -1
            if criterion in best:
                is_best = impurities[0] <= best[criterion][0] + TOLERANCE
                tie_counts[criterion] += int(is_best.sum())
    splits = {
        criterion: ColumnSplit(node.class_sizes[:, None], minima[criterion])
        for criterion in CRITERIA
    }
    for criterion, (_, true_counts, condition) in best.items():
        counts = np.stack([true_counts, node.class_sizes - true_counts], axis=1)
        splits[criterion] = ColumnSplit(counts, minima[criterion], condition, tie_counts[criterion])
    return splits


def score_multiway_split(column: pd.Series, node: NodeSamples) -> dict[Criterion, ColumnSplit]:
    """Score the split with one branch per value of `column` under each criterion."""
    counts, _ = count_by_value(column, node)
    weighted = counts.transpose(0, 2, 1) * node.class_weights[:, None, None]
    return {
        criterion: ColumnSplit(counts[:, 0], compute_child_impurity(weighted, criterion))
        for criterion in CRITERIA
    }


def count_by_value(column: pd.Series, node: NodeSamples) -> Candidates:
    """Count the classes for each value that occurs in `column`, with missing values last."""
    name, is_category = str(column.name), get_column_type(column) == "category"
    if is_category:
        codes, values = column.cat.codes.to_numpy(), column.cat.categories
    else:
        codes, values = pd.factorize(column, sort=True)
    # Missing values have the code -1, so they are counted first and then rolled to the end.
    counts = _count_by_bin(node.labelings, codes, node, len(values) + 1, first_bin=-1)
    counts = np.roll(counts, -1, axis=2)
    observed_codes = np.flatnonzero(counts[:, 0].any(axis=0))

    def get_condition(index: int) -> SplitCondition:
        if observed_codes[index] == len(values):
            return SplitCondition(name, "missing")
        value = values[observed_codes[index]]
        return SplitCondition(name, "is", value if is_category else format_value(value))

    return counts[:, :, observed_codes], get_condition


def _count_by_bin(
    labelings: IntArray, bins: IntArray | int, node: NodeSamples, n_bins: int, first_bin: int = 0
) -> IntArray:
    """Count rows by class, labeling and bin. The values of `bins` start at `first_bin`."""
    shape = len(node.class_sizes), len(labelings), n_bins
    cell_count = shape[0] * shape[1] * n_bins
    cells = labelings.astype(np.min_scalar_type(-cell_count - 1))  # A narrow dtype is much faster.
    cells *= shape[1] * n_bins
    np.add(cells, bins, out=cells, casting="unsafe")
    cells += (np.arange(shape[1])[:, None] * n_bins - first_bin).astype(cells.dtype)
    return np.bincount(cells.ravel(), minlength=cell_count).reshape(shape)


def _score_candidates(true_counts: IntArray, node: NodeSamples) -> dict[Criterion, FloatArray]:
    """Compute each candidate's child impurity; infinity if it violates `min_samples_leaf`."""
    counts = np.empty((len(true_counts), 2, *true_counts.shape[1:]))
    counts[:, 0] = true_counts
    np.subtract(node.class_sizes[:, None, None], counts[:, 0], out=counts[:, 1])
    is_too_small = counts.sum(axis=0).min(axis=0) < node.min_samples_leaf
    counts *= node.class_weights[:, None, None, None]
    return {
        criterion: np.where(is_too_small, np.inf, compute_child_impurity(counts, criterion))
        for criterion in CRITERIA
    }


def _iter_candidates(column: pd.Series, node: NodeSamples) -> Iterator[Candidates]:
    """Yield one-vs-rest splits, or blocks of thresholds with missing values on either side."""
    if is_nominal(column):
        counts, get_category_condition = count_by_value(column, node)
        # With two values, the test for either gives the same partition.
        yield counts[:, :, :1] if counts.shape[2] == 2 else counts, get_category_condition
        return
    name, is_date, values = str(column.name), get_column_type(column) == "date", to_floats(column)
    is_missing = np.isnan(values)
    labelings, missing_counts = node.labelings, None
    if is_missing.any():
        missing_counts = _count_by_bin(labelings[:, is_missing], 0, node, 1)
        values, labelings = values[~is_missing], labelings[:, ~is_missing]
        yield missing_counts, lambda _: SplitCondition(name, "missing")
    order = np.argsort(values)
    values, labelings = values.take(order), labelings.take(order, axis=1)
    boundaries = _find_boundaries(values, labelings, node)

    def get_condition(stops: IntArray, missing_outcome: bool | None, index: int) -> SplitCondition:
        low, high = values[stops[index] - 1 : stops[index] + 1].tolist()
        threshold = choose_threshold(low, high, is_date)
        return SplitCondition.from_threshold(column, threshold, missing_outcome)

    block_size = max(_BLOCK_CELL_COUNT // (len(node.class_sizes) * len(labelings)), 64)
    start, cumulative = 0, np.zeros((1, 1, 1), dtype=np.intp)
    for offset in range(0, len(boundaries), block_size):
        stops = boundaries[offset : offset + block_size]
        bins = np.repeat(np.arange(len(stops)), np.diff(stops, prepend=start))
        counts = _count_by_bin(labelings[:, start : stops[-1]], bins, node, len(stops))
        start, cumulative = stops[-1], counts.cumsum(axis=2) + cumulative[:, :, -1:]
        yield cumulative, partial(get_condition, stops, None if missing_counts is None else False)
        if missing_counts is not None:
            yield cumulative + missing_counts, partial(get_condition, stops, True)


def _find_boundaries(sorted_values: FloatArray, labelings: IntArray, node: NodeSamples) -> IntArray:
    """Return the number of rows below each threshold that can be optimal."""
    is_boundary = sorted_values[1:] > sorted_values[:-1]
    if len(labelings) == 1 and node.min_samples_leaf == 1 and len(is_boundary) > 2:
        # Impurity is concave, so the optimum is never between two untied rows of the same class.
        is_same_class = labelings[0, 1:-2] == labelings[0, 2:-1]
        is_boundary[1:-1] &= ~(is_same_class & is_boundary[:-2] & is_boundary[2:])
    return np.flatnonzero(is_boundary) + 1
