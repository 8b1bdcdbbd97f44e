"""Per-class scores, precision-recall curves and calibration curves of a verdict's two models."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from ..estimators.predictions import Predictions
from ..metrics.confusion import ConfusionCounts
from ..preprocessing.dataset import Dataset
from ..preprocessing.weights import compute_class_weights
from ..utils.arrays import FloatArray, IntArray
from .cv_results import CVResults
from .verdict import Verdict

_N_BINS = 10
_MIN_MISLEADING_DIFFERENCE = 0.05
# From this many fits each, two equal distributions give disjoint ranges under 1% of the time.
_MIN_TIMED_FITS = 5


def make_class_table(verdict: Verdict) -> pd.DataFrame:
    """Tabulate each class's size, and its held-out recall, precision and F1 by criterion.

    Rows are in display order, and labelled by class index.
    """
    classes, sizes = verdict.dataset.classes, verdict.dataset.class_sizes
    columns: dict[str, Any] = {"class": classes, "rows": sizes, "share": sizes / sizes.sum()}
    for criterion, evaluation in verdict.details.results.evaluations.items():
        counts = ConfusionCounts.from_matrix(evaluation.compute_confusion_matrix())
        for measure in ("recall", "precision", "f1"):
            columns[f"{criterion}_{measure}"] = getattr(counts, measure)
    return pd.DataFrame(columns).iloc[verdict.dataset.class_order]


def get_focus_class(results: CVResults) -> str:
    """Return the class named by `focus_class`, or else the rarest."""
    return results.dataset.classes[results.dataset.get_class_index(results.options.focus_class)]


def count_focus_predictions(results: CVResults) -> ConfusionCounts:
    """Count the focus class's test rows, averaged over the repeats: one entry per criterion."""
    index = results.dataset.get_class_index(results.options.focus_class)
    evaluations = results.evaluations.values()
    matrices = np.array([evaluation.compute_confusion_matrix() for evaluation in evaluations])
    return ConfusionCounts(
        true_positives=matrices[:, index, index],
        support=matrices[:, index].sum(axis=1),
        predicted=matrices[:, :, index].sum(axis=1),
    )


def get_effective_threshold(results: CVResults) -> float:
    """Return the probability from which a two-class model predicts the focus class.

    Without `threshold` it follows from the weights; balanced ones vary slightly with the fold.
    """
    dataset, options, spec = results.dataset, results.options, results.specs["gini"]
    class_weight = "balanced" if spec.is_prior_corrected else spec.class_weight
    weights = compute_class_weights(dataset.class_sizes, class_weight)
    focus_index = dataset.get_class_index(options.focus_class)
    return options.threshold or float(1 - weights[focus_index] / weights.sum())


def is_fit_time_distinct(first: Sequence[float], second: Sequence[float]) -> bool:
    """Tell whether all fit times of one criterion exceed all of the other's."""
    faster, slower = sorted((first, second), key=min)
    return len(faster) >= _MIN_TIMED_FITS and 0 < max(faster) < min(slower)


def compute_imbalance_ratio(dataset: Dataset) -> float:
    """Divide the size of the largest class by that of the smallest."""
    return float(dataset.class_sizes.max() / dataset.class_sizes.min())


def is_accuracy_misleading(verdict: Verdict) -> bool:
    """Return whether the recommended model's accuracy is far above its balanced accuracy."""
    accuracy, balanced_accuracy = (
        verdict.metrics[name][verdict.recommendation] for name in ("accuracy", "balanced_accuracy")
    )
    return accuracy - balanced_accuracy >= _MIN_MISLEADING_DIFFERENCE


def compute_precision_recall_curves(
    verdict: Verdict, focus_index: int, max_points: int = 300
) -> pd.DataFrame:
    """Compute each criterion's curve for one class, pooling the predictions of all repeats."""
    curves = []
    for criterion, evaluation in verdict.details.results.evaluations.items():
        repeats = evaluation.predictions
        is_focus = np.concatenate([repeat.y_true == focus_index for repeat in repeats])
        y_score = np.concatenate([_get_probabilities(repeat, focus_index) for repeat in repeats])
        ranks = np.unique(-y_score, return_inverse=True)[1]
        true_positives = np.bincount(ranks, is_focus).cumsum()
        curve = pd.DataFrame(
            {
                "criterion": criterion,
                "recall": true_positives / true_positives[-1],
                "precision": true_positives / np.bincount(ranks).cumsum(),
            }
        )
        curves.append(curve.iloc[np.unique(np.linspace(0, len(curve) - 1, max_points, dtype=int))])
    return pd.concat(curves, ignore_index=True)


def compute_calibration_curves(verdict: Verdict) -> pd.DataFrame:
    """Bin held-out probabilities, with their mean (`predicted`) and the `observed` frequency.

    With two classes the probability is that of the focus class; with more, of the predicted class.
    """
    focus_index, curves = verdict.dataset.get_class_index(verdict.settings.focus_class), []
    inner_edges = np.linspace(0, 1, _N_BINS + 1)[1:-1]
    for criterion, evaluation in verdict.details.results.evaluations.items():
        sums = np.zeros((3, _N_BINS))
        for repeat in evaluation.predictions:
            labels = repeat.y_pred if repeat.n_classes > 2 else focus_index
            probabilities = _get_probabilities(repeat, labels)
            bins = inner_edges.searchsorted(probabilities)
            summands = None, probabilities, repeat.y_true == labels
            sums += [np.bincount(bins, weights, _N_BINS) for weights in summands]
        row_counts, predicted, observed = sums[:, sums[0] > 0]
        columns = {
            "criterion": criterion,
            "predicted": predicted / row_counts,
            "observed": observed / row_counts,
            "rows": row_counts / len(evaluation.predictions),
        }
        curves.append(pd.DataFrame(columns))
    return pd.concat(curves, ignore_index=True)


def _get_probabilities(predictions: Predictions, labels: IntArray | int) -> FloatArray:
    """Return each row's probability of its class in `labels`."""
    probabilities = predictions.probabilities
    return np.asarray(probabilities.unique[probabilities.inverse, labels])
