"""The gain and the child counts along the thresholds of a numeric, date or ordinal column."""

from dataclasses import dataclass, replace

import numpy as np

from ..impurity import CRITERIA, Criterion, compute_gain
from ..utils.arrays import BoolArray, FloatArray, IntArray
from .column_axis import MAX_STEPS, make_column_axis
from .conditions import SplitCondition, is_nominal
from .ranking import Ranking


@dataclass(frozen=True)
class ThresholdScan:
    """The splits of one column at ascending `thresholds`, each with one of `conditions`.

    `counts` has the shape (class, branch, missing_outcome, threshold). `relative_gains` (gain over
    parent impurity) and `is_allowed` (both branches satisfy `min_samples_leaf`) have the last two
    of these axes.
    """

    column: str
    conditions: list[SplitCondition]
    thresholds: FloatArray
    counts: IntArray
    relative_gains: dict[Criterion, FloatArray]
    is_allowed: BoolArray

    @property
    def missing_counts(self) -> IntArray:
        """The number of missing values in each class."""
        return np.asarray(self.counts[:, 0, 1, 0] - self.counts[:, 0, 0, 0])

    def get_threshold_index(self, condition: SplitCondition) -> int:
        """Return the index of the first threshold at or above the condition's, or else the last."""
        index = np.searchsorted(self.thresholds, condition.threshold)
        return min(int(index), len(self.thresholds) - 1)

    def get_condition(self, index: int, missing_outcome: bool) -> SplitCondition:
        outcome = missing_outcome if self.missing_counts.any() else None
        return replace(self.conditions[index], missing_outcome=outcome)

    def get_best_condition(self, criterion: Criterion) -> SplitCondition:
        """Return the threshold with the highest gain, among the allowed ones if there are any."""
        priorities = self.relative_gains[criterion] + 2 * self.is_allowed
        missing_outcome, index = np.unravel_index(priorities.argmax(), priorities.shape)
        return self.get_condition(int(index), bool(missing_outcome))

    def get_child_counts(self, condition: SplitCondition) -> IntArray:
        """Return counts of shape (class, branch) for an `at most` or a `missing` condition."""
        index = self.get_threshold_index(condition)
        counts = self.counts[:, :, int(bool(condition.missing_outcome)), index]
        if condition.operator == "missing":
            return np.stack([self.missing_counts, counts.sum(axis=1) - self.missing_counts], axis=1)
        return counts


def scan_thresholds(ranking: Ranking, name: str) -> ThresholdScan | None:
    """Score the thresholds of the column `name`, or return None if it has none.

    They are evenly spaced by value along the column's axis, and include each criterion's best.
    """
    column, node, best_gains = ranking.frame[name], ranking.node, ranking.gains[name]
    if is_nominal(column) or best_gains["gini"].is_multiway:
        return None
    best = [gain.condition for gain in best_gains.values() if gain.condition]
    axis, y = make_column_axis(column, best), node.labelings[0]
    values, is_missing = axis.values, np.isnan(axis.values)
    low, high = values[~is_missing].min(initial=np.inf), values[~is_missing].max(initial=-np.inf)
    grid = axis.make_round_values(MAX_STEPS) + 0.5 * axis.is_discrete
    grid = grid[(low <= grid) & (grid < high)]
    conditions = [SplitCondition.from_threshold(column, value) for value in grid.tolist()]
    conditions += [condition for condition in best if condition.operator == "at most"]
    # Of thresholds that read the same, the last one stays.
    by_text = {condition.threshold_text: condition for condition in conditions}
    if not (conditions := sorted(by_text.values(), key=lambda condition: condition.threshold)):
        return None
    thresholds = np.array([condition.threshold for condition in conditions])
    n_classes = len(node.class_sizes)
    by_class = [np.sort(values[~is_missing & (y == label)]) for label in range(n_classes)]
    cumulative = np.array([sample.searchsorted(thresholds, side="right") for sample in by_class])
    missing_counts = np.bincount(y[is_missing], minlength=n_classes)[:, None]
    true_counts = np.stack([cumulative, cumulative + missing_counts], axis=1)
    counts = np.stack([true_counts, node.class_sizes[:, None, None] - true_counts], axis=1)
    weighted = counts * node.class_weights[:, None, None, None]
    return ThresholdScan(
        column=name,
        conditions=conditions,
        thresholds=thresholds,
        counts=counts,
        relative_gains={
            criterion: compute_gain(weighted, criterion) / (ranking.parent[criterion] or 1)
            for criterion in CRITERIA
        },
        is_allowed=counts.sum(axis=0).min(axis=0) >= node.min_samples_leaf,
    )
