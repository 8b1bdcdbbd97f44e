"""Predicted class probabilities: for single rows, and as counts along a parameter grid."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..preprocessing.weights import predict_with_priors, predict_with_threshold
from ..utils.arrays import AnyArray, BoolArray, FloatArray, IntArray


def count_by_entry(entries: IntArray, y: IntArray, shape: tuple[int, ...]) -> IntArray:
    """Count the rows by entry and class, in a matrix of this `shape`."""
    cells = entries.astype(np.intp) * shape[1] + y
    return np.bincount(cells, minlength=shape[0] * shape[1]).reshape(shape)


@dataclass(frozen=True, eq=False)
class Probabilities:
    """Class probabilities in compressed form: row i has `unique[inverse[i]]`.

    Rows in one leaf share an entry, because a dense matrix is large with 200 classes. `labels` has
    the predicted class of each entry, which under class weights need not be the most probable.
    """

    unique: FloatArray
    inverse: IntArray
    labels: IntArray

    @classmethod
    def from_dense(
        cls, probabilities: FloatArray, labels: IntArray | None = None
    ) -> "Probabilities":
        """Make an entry of each row. `labels` default to the most probable classes."""
        labels = probabilities.argmax(axis=1) if labels is None else labels
        return cls(probabilities, np.arange(len(probabilities), dtype=np.int32), labels)

    @classmethod
    def concatenate(cls, parts: Sequence["Probabilities"]) -> "Probabilities":
        offsets = np.cumsum([0, *(len(part.unique) for part in parts[:-1])]).tolist()
        inverses = [part.inverse + offset for part, offset in zip(parts, offsets, strict=True)]
        unique = np.concatenate([part.unique for part in parts])
        return cls(
            unique, np.concatenate(inverses), np.concatenate([part.labels for part in parts])
        )

    def apply_priors(self, priors: FloatArray) -> "Probabilities":
        """Predict argmax(probability / prior)."""
        return replace(self, labels=predict_with_priors(self.unique, priors))

    def apply_threshold(self, threshold: float, focus_index: int) -> "Probabilities":
        return replace(self, labels=predict_with_threshold(self.unique, threshold, focus_index))

    def count_classes(self, y: IntArray) -> IntArray:
        """Count the rows of each true class for each entry of `unique`."""
        return count_by_entry(self.inverse, y, self.unique.shape)


@dataclass(frozen=True, eq=False)
class Predictions:
    """Test rows, by their `indices` in the dataset, with true classes and probabilities."""

    indices: IntArray
    y_true: IntArray
    probabilities: Probabilities

    @property
    def n_classes(self) -> int:
        return int(self.probabilities.unique.shape[1])

    @cached_property
    def y_pred(self) -> IntArray:
        labels = self.probabilities.labels.astype(np.uint8)
        return np.asarray(labels[self.probabilities.inverse])

    def select_rows(self, rows: slice | BoolArray) -> "Predictions":
        entries, inverse = np.unique(self.probabilities.inverse[rows], return_inverse=True)
        unique, labels = self.probabilities.unique[entries], self.probabilities.labels[entries]
        probabilities = Probabilities(unique, inverse, labels)
        return Predictions(self.indices[rows], self.y_true[rows], probabilities)

    @cached_property
    def confusion_matrix(self) -> IntArray:
        """The row counts by true class and predicted class."""
        return count_by_entry(self.y_true, self.y_pred, (self.n_classes, self.n_classes))


@dataclass(frozen=True, eq=False)
class StagedPredictions:
    """The predictions of one fit at `n_stages` consecutive values of a parameter grid.

    The rows `counts[i]`, by true class, get `probabilities[i]` and `labels[i]` in the stages
    `start[i]:stop[i]`.
    """

    probabilities: FloatArray
    labels: IntArray
    counts: AnyArray
    start: IntArray
    stop: IntArray
    n_stages: int

    @classmethod
    def from_counts(cls, entries: Probabilities, counts: AnyArray) -> "StagedPredictions":
        """Build a single stage, with `counts` by entry and true class."""
        start = np.zeros(len(counts), dtype=np.intp)
        return cls(entries.unique, entries.labels, counts, start, start + 1, 1)

    @classmethod
    def from_probabilities(cls, probabilities: Probabilities, y: IntArray) -> "StagedPredictions":
        """Build a single stage from the predictions for rows whose true classes are `y`."""
        return cls.from_counts(probabilities, probabilities.count_classes(y))

    def sum_by_stage(
        self, values: AnyArray, columns: IntArray | int = 0, n_columns: int = 1
    ) -> FloatArray:
        """For each stage, add `values[i]` of every active entry i into column `columns[i]`."""
        size = (self.n_stages + 1) * n_columns
        added, removed = (
            np.bincount(stages * n_columns + columns, values, size)
            for stages in (self.start, self.stop)
        )
        return np.asarray((added - removed).reshape(-1, n_columns)[:-1].cumsum(axis=0), dtype=float)
