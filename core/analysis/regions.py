"""The decision regions of a verdict's two models over two columns."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..estimators.base import EstimatorSpec, TrainingData
from ..impurity import Criterion
from ..preprocessing.dataset import Dataset
from ..tree.column_axis import ColumnAxis, make_column_axis, sample_rows
from ..utils.arrays import BoolArray, FloatArray, IntArray
from ..utils.parallel import run_tasks
from .verdict import Verdict

MAX_TRAINING_ROWS = 10_000
NO_PREDICTION = -1
_GRID_SIZE = 120


@dataclass(frozen=True, eq=False)
class DecisionRegions:
    """Each model's class in the cells of a grid, of shape (y, x), and the cells' `centers`.

    Cells that stand for no single value have `NO_PREDICTION`.
    """

    dataset: Dataset
    axes: list[ColumnAxis]
    centers: Sequence[FloatArray]
    labels: dict[Criterion, IntArray]
    training_row_count: int

    @property
    def is_different(self) -> BoolArray:
        return np.asarray(self.labels["gini"] != self.labels["entropy"])


def compute_regions(verdict: Verdict, x_column: str, y_column: str) -> DecisionRegions:
    """Refit both models on two feature columns alone, and predict with the verdict's decision rule.

    A slice through the full models would not describe the rows that are plotted on it.
    """
    dataset, specs = verdict.dataset, verdict.details.results.specs
    axes = [make_column_axis(dataset.frame[name]) for name in (x_column, y_column)]
    centers = [np.linspace(*axis.limits, 2 * _GRID_SIZE + 1)[1::2] for axis in axes]
    nearest = [axis.find_nearest_rows(cells) for axis, cells in zip(axes, centers, strict=True)]
    grid_rows = [rows.ravel() for rows in np.meshgrid(*nearest)]
    sources = np.array([source.name for source, _ in dataset.encoding.features])
    features = np.flatnonzero(np.isin(sources, (x_column, y_column)))
    source_rows = np.where(sources[features, None] == x_column, *grid_rows)
    X_grid = dataset.X[source_rows.T, features]
    rows = np.sort(sample_rows(dataset.y, MAX_TRAINING_ROWS))
    data = TrainingData(dataset.X[np.ix_(rows, features)], dataset.y[rows], len(dataset.classes))
    focus_index = dataset.get_class_index(verdict.settings.focus_class)
    predictions = run_tasks(
        "Fitting both models on two columns",
        _predict_grid,
        data,
        [(spec, X_grid, verdict.threshold, focus_index) for spec in specs.values()],
        rows_per_task=len(rows),
        are_fits=True,
        holds_gil=specs["gini"].holds_gil,
    )
    is_gap = np.logical_or(*np.meshgrid(*map(ColumnAxis.is_gap, axes, centers)))
    labels = {
        criterion: np.where(is_gap, NO_PREDICTION, y_pred.reshape(is_gap.shape))
        for criterion, y_pred in zip(specs, predictions, strict=True)
    }
    return DecisionRegions(dataset, axes, centers, labels, len(rows))


def _predict_grid(
    data: TrainingData, task: tuple[EstimatorSpec, FloatArray, float | None, int]
) -> IntArray:
    spec, X_grid, threshold, focus_index = task
    probabilities = spec.fit(data).predict_proba(X_grid)
    if threshold is not None:
        probabilities = probabilities.apply_threshold(threshold, focus_index)
    elif spec.is_prior_corrected:
        probabilities = probabilities.apply_priors(np.bincount(data.y) / len(data.y))
    return probabilities.labels[probabilities.inverse]
