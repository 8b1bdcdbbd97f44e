"""The contract of a metric, and the metrics that average a loss over the rows."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise
from typing import Any, Self

import numpy as np

from ..estimators.predictions import Predictions, StagedPredictions
from ..utils.arrays import AnyArray, FloatArray, IntArray


class Reducer(ABC):
    """Reduces a fit's staged predictions to what a metric needs. Equal reducers share fits."""

    @abstractmethod
    def reduce_counts(self, staged: StagedPredictions) -> Any:
        """Return the sufficient statistics for `Metric.score_stages`."""

    @abstractmethod
    def get_row_values(self, staged: StagedPredictions, entries: IntArray, y: IntArray) -> AnyArray:
        """Return one number for each stage and row, for `Metric.compute_stage_influence`."""


@dataclass(frozen=True)
class Unit:
    """How a score is displayed: times `scale`, with `suffix` after a difference."""

    scale: int
    decimals: int
    suffix: str


POINTS = Unit(100, 1, " points")
UNSCALED = Unit(1, 3, "")


@dataclass(frozen=True, kw_only=True)
class Metric(ABC):
    """A score with its direction (1 if higher is better, else -1), bounds and row influence.

    `code` is scikit-learn's call for the script, on `y_true`, `y_pred`, `y_proba` (a frame with
    a column for each class) and `FOCUS`. A metric that `is_single_class` scores `focus_index`.
    """

    name: str
    label: str
    description: str
    code: str
    direction: int = 1
    unit: Unit = POINTS
    is_single_class: bool = False
    focus_index: int = 0
    bounds: tuple[float, float] = (0.0, 1.0)

    def bind_classes(self, classes: Sequence[str], focus_index: int) -> Self:
        """Return this metric for a dataset with these classes and this focus class."""
        label = f"{self.label} of “{classes[focus_index]}”" if self.is_single_class else self.label
        return replace(self, label=label, focus_index=focus_index)

    @property
    @abstractmethod
    def reducer(self) -> Reducer: ...

    @abstractmethod
    def score_stages(self, statistics: Sequence[Any]) -> FloatArray:
        """Score each stage, pooling the rows of all fits whose reduced `statistics` are given."""

    @abstractmethod
    def compute_influence(self, predictions: Predictions) -> FloatArray:
        """For each row, return the score with it minus the score without it."""

    @abstractmethod
    def compute_stage_influence(
        self, statistics: Sequence[Any], row_values: AnyArray, y: IntArray, stages: Sequence[int]
    ) -> Iterator[FloatArray]:
        """Yield each row's influence at each of these stages, from its reducer's output."""

    @property
    def best_score(self) -> float:
        return self.bounds[self.direction > 0]

    def score(self, predictions: Predictions) -> float:
        stage = StagedPredictions.from_probabilities(predictions.probabilities, predictions.y_true)
        return self.score_pooled([stage])

    def score_folds(self, predictions: Predictions, fold_sizes: Sequence[int]) -> FloatArray:
        """Score consecutive folds separately, as `cross_val_score` does."""
        bounds = pairwise([0, *accumulate(fold_sizes)])
        return np.array([self.score(predictions.select_rows(slice(*ends))) for ends in bounds])

    def score_pooled(self, single_stages: Sequence[StagedPredictions]) -> float:
        """Score the pooled rows of several single-stage predictions."""
        return float(
            self.score_stages([self.reducer.reduce_counts(stage) for stage in single_stages])[0]
        )


@dataclass(frozen=True)
class LossReducer(Reducer):
    """`compute_losses` maps probabilities to the loss of a row of each true class."""

    compute_losses: Callable[[FloatArray], FloatArray]

    def reduce_counts(self, staged: StagedPredictions) -> FloatArray:
        """Return the total loss and the row count of each stage."""
        losses = (self.compute_losses(staged.probabilities) * staged.counts).sum(axis=1)
        row_counts = staged.counts.sum(axis=1)
        return np.hstack([staged.sum_by_stage(losses), staged.sum_by_stage(row_counts)])

    def get_row_values(self, staged: StagedPredictions, entries: IntArray, y: IntArray) -> AnyArray:
        return self.compute_losses(staged.probabilities).astype(np.float32)[entries, y]


@dataclass(frozen=True, kw_only=True)
class LossMetric(Metric):
    loss: LossReducer
    direction: int = -1

    @property
    def reducer(self) -> Reducer:
        return self.loss

    def score_stages(self, statistics: Sequence[FloatArray]) -> FloatArray:
        losses, row_counts = np.sum(statistics, axis=0).T
        return np.asarray(losses / row_counts)

    def compute_influence(self, predictions: Predictions) -> FloatArray:
        probabilities = predictions.probabilities
        by_entry = self.loss.compute_losses(probabilities.unique)
        return _compute_mean_influence(by_entry[probabilities.inverse, predictions.y_true])

    def compute_stage_influence(
        self, statistics: Sequence[Any], row_values: AnyArray, y: IntArray, stages: Sequence[int]
    ) -> Iterator[FloatArray]:
        return (_compute_mean_influence(row_values[stage].astype(float)) for stage in stages)


@dataclass(frozen=True, kw_only=True)
class BrierScore(LossMetric):
    def bind_classes(self, classes: Sequence[str], focus_index: int) -> Self:
        bounds = (0.0, 1.0 if len(classes) == 2 else 2.0)
        return replace(super().bind_classes(classes, focus_index), bounds=bounds)


def _compute_mean_influence(losses: FloatArray) -> FloatArray:
    return np.asarray((losses - losses.mean()) / max(len(losses) - 1, 1))


def compute_brier_losses(probabilities: FloatArray) -> FloatArray:
    """Return the squared error for each true class; halved for two, as in scikit-learn."""
    errors = np.square(probabilities).sum(axis=1, keepdims=True) - 2 * probabilities + 1
    return np.asarray(errors / (2 if probabilities.shape[1] == 2 else 1))


def compute_log_losses(probabilities: FloatArray) -> FloatArray:
    """Return the log loss in nats for each true class, clipped as in scikit-learn."""
    epsilon = np.finfo(float).eps
    return np.asarray(-np.log(probabilities.clip(epsilon, 1 - epsilon)))
