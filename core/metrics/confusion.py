"""Metrics of the confusion matrix."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from ..estimators.predictions import Predictions, StagedPredictions, count_by_entry
from ..utils.arrays import AnyArray, FloatArray, IntArray
from .base import Metric, Reducer


@dataclass(frozen=True)
class ConfusionCounts:
    """The diagonal, row sums and column sums of confusion matrices; classes are the last axis."""

    true_positives: AnyArray
    support: AnyArray
    predicted: AnyArray

    @classmethod
    def from_matrix(cls, matrix: AnyArray) -> "ConfusionCounts":
        return cls(matrix.diagonal(), matrix.sum(axis=1), matrix.sum(axis=0))

    @property
    def recall(self) -> FloatArray:
        return _divide(self.true_positives, self.support)

    @property
    def precision(self) -> FloatArray:
        return _divide(self.true_positives, self.predicted)

    @property
    def f1(self) -> FloatArray:
        return _divide(2 * self.true_positives, self.support + self.predicted)


@dataclass(frozen=True)
class _ConfusionReducer(Reducer):
    def reduce_counts(self, staged: StagedPredictions) -> ConfusionCounts:
        counts, y_pred, n_classes = staged.counts, staged.labels, staged.counts.shape[1]
        return ConfusionCounts(
            staged.sum_by_stage(counts[np.arange(len(counts)), y_pred], y_pred, n_classes),
            counts[staged.start == 0].sum(axis=0),
            staged.sum_by_stage(counts.sum(axis=1), y_pred, n_classes),
        )

    def get_row_values(self, staged: StagedPredictions, entries: IntArray, y: IntArray) -> AnyArray:
        return staged.labels.astype(np.uint8)[entries]


@dataclass(frozen=True, kw_only=True)
class ConfusionMetric(Metric):
    """`formula` takes the counts and the index of the focus class."""

    formula: Callable[[ConfusionCounts, int], FloatArray]

    @property
    def reducer(self) -> Reducer:
        return _ConfusionReducer()

    def score_stages(self, statistics: Sequence[ConfusionCounts]) -> FloatArray:
        fields = zip(*(vars(counts).values() for counts in statistics), strict=True)
        pooled = ConfusionCounts(*(np.sum(field, axis=0) for field in fields))
        return self.formula(pooled, self.focus_index)

    def score(self, predictions: Predictions) -> float:
        counts = ConfusionCounts.from_matrix(predictions.confusion_matrix)
        return float(self.formula(counts, self.focus_index))

    def score_folds(self, predictions: Predictions, fold_sizes: Sequence[int]) -> FloatArray:
        y_true, y_pred = predictions.y_true, predictions.y_pred
        folds = np.repeat(np.arange(len(fold_sizes)), fold_sizes)
        shape, is_correct = (len(fold_sizes), predictions.n_classes), y_true == y_pred
        counts = ConfusionCounts(
            count_by_entry(folds[is_correct], y_true[is_correct], shape),
            count_by_entry(folds, y_true, shape),
            count_by_entry(folds, y_pred, shape),
        )
        return self.formula(counts, self.focus_index)

    def compute_influence(self, predictions: Predictions) -> FloatArray:
        return self._compute_label_influence(
            predictions.y_true, predictions.y_pred, predictions.n_classes
        )

    def compute_stage_influence(
        self,
        statistics: Sequence[ConfusionCounts],
        row_values: AnyArray,
        y: IntArray,
        stages: Sequence[int],
    ) -> Iterator[FloatArray]:
        n_classes = len(statistics[0].support)
        return (self._compute_label_influence(y, row_values[stage], n_classes) for stage in stages)

    def _compute_label_influence(self, y: IntArray, labels: IntArray, n_classes: int) -> FloatArray:
        matrix = count_by_entry(y, labels, (n_classes, n_classes))
        counts = ConfusionCounts.from_matrix(matrix)
        # All rows in one cell of the matrix have the same influence.
        y_true, y_pred = np.nonzero(matrix)
        identity = np.eye(len(matrix), dtype=np.int8)
        without_row = ConfusionCounts(
            counts.true_positives - identity[y_true] * identity[y_pred],
            counts.support - identity[y_true],
            counts.predicted - identity[y_pred],
        )
        by_cell, focus = np.zeros(matrix.shape), self.focus_index
        by_cell[y_true, y_pred] = self.formula(counts, focus) - self.formula(without_row, focus)
        # Without its only row a class vanishes, and the score would mean something else.
        by_cell[counts.support == 1] = 0
        return np.asarray(by_cell[y, labels])


def _divide(numerator: AnyArray, denominator: AnyArray) -> FloatArray:
    """Divide, with 0 / 0 = 0 as under scikit-learn's `zero_division=0`."""
    return np.asarray(numerator / np.where(denominator == 0, 1, denominator))


def _average_present_classes(values: FloatArray, row_counts: AnyArray) -> FloatArray:
    return _divide(values.sum(axis=-1), np.count_nonzero(row_counts, axis=-1))


def compute_accuracy(counts: ConfusionCounts, _: int) -> FloatArray:
    return _divide(counts.true_positives.sum(axis=-1), counts.support.sum(axis=-1))


def compute_balanced_accuracy(counts: ConfusionCounts, _: int) -> FloatArray:
    return _average_present_classes(counts.recall, counts.support)


def compute_macro_f1(counts: ConfusionCounts, _: int) -> FloatArray:
    return _average_present_classes(counts.f1, counts.support + counts.predicted)


def compute_mcc(counts: ConfusionCounts, _: int) -> FloatArray:
    support, predicted = counts.support.astype(float), counts.predicted.astype(float)
    total = support.sum(axis=-1)
    covariance = counts.true_positives.sum(axis=-1) * total - (support * predicted).sum(axis=-1)
    variances = (total**2 - (support**2).sum(axis=-1)) * (total**2 - (predicted**2).sum(axis=-1))
    return _divide(covariance, np.sqrt(variances))


def compute_recall(counts: ConfusionCounts, focus_index: int) -> FloatArray:
    return counts.recall[..., focus_index]


def compute_f1(counts: ConfusionCounts, focus_index: int) -> FloatArray:
    return counts.f1[..., focus_index]


def compute_one_vs_rest_balanced_accuracy(counts: ConfusionCounts, focus_index: int) -> FloatArray:
    negatives = counts.support.sum(axis=-1) - counts.support[..., focus_index]
    false_positives = (counts.predicted - counts.true_positives)[..., focus_index]
    return (compute_recall(counts, focus_index) + 1 - _divide(false_positives, negatives)) / 2
