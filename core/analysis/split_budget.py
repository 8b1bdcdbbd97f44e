"""Which of the planned splits are run: for the scores, and for tuning."""

import math

import numpy as np

from ..metrics.base import Metric
from ..model_selection.evaluator import Evaluator
from ..model_selection.intervals import compute_max_variance
from .options import ModelOptions

# Tuning needs this fraction of a tree's repeats, as does an ensemble, which averages over seeds.
_REPEAT_FRACTION = 0.2
# Tuning runs the folds that this margin needs: about 3,000 test rows if the classes are even.
_TUNING_MARGIN = 0.04
# If the criteria disagree on one row in seven, the half-width is then a third of the margin.
_SQUARED_MARGIN_OVER_VARIANCE = 5


def select_folds(
    evaluator: Evaluator, options: ModelOptions, metric: Metric, margin: float | None = None
) -> Evaluator:
    """Keep the fewest folds whose worst-case variance is at most margin**2 / 5.

    That follows from the class sizes, before any fit. All folds are kept under the options `folds`,
    `repeats` and `cv`, and in repeated or time-series cross-validation.
    """
    cv, data = evaluator.cv, evaluator.data
    is_requested = options.folds or options.repeats or cv.splitter.is_fixed
    if is_requested or cv.n_repeats > 1 or cv.splitter.is_ordered:
        return evaluator
    max_variance = (margin or options.margin) ** 2 / _SQUARED_MARGIN_OVER_VARIANCE
    unit_sizes = np.ones(1) if cv.units is None else np.bincount(cv.units)
    rows_per_unit = float(unit_sizes @ unit_sizes / unit_sizes.sum())
    class_sizes = np.zeros(data.n_classes, dtype=np.intp)
    for n_splits, split in enumerate(cv.splits, 1):
        class_sizes += np.bincount(data.y[split.test_indices], minlength=data.n_classes)
        has_all_classes = class_sizes.min() > 1
        if has_all_classes and (
            rows_per_unit * compute_max_variance(metric, class_sizes) <= max_variance
        ):
            return evaluator.limit_folds(n_splits)
    return evaluator


def select_scoring_repeats(evaluator: Evaluator, options: ModelOptions) -> Evaluator:
    """Keep the repeats on which the model is scored: all, or fewer for a costly one."""
    return _reduce_repeats(evaluator, options) if _is_costly(options) else evaluator


def select_tuning_splits(evaluator: Evaluator, options: ModelOptions, metric: Metric) -> Evaluator:
    """Keep the splits that tuning needs. A costly model's curves come with its only fit."""
    if _is_costly(options):
        return evaluator
    reduced = _reduce_repeats(evaluator, options)
    # A class that some folds lack makes a single repeat's curve too noisy to choose a depth.
    if reduced.cv.n_repeats == 1 and np.bincount(evaluator.data.y).min() < evaluator.cv.n_splits:
        return evaluator
    return select_folds(reduced, options, metric, _TUNING_MARGIN)


def _is_costly(options: ModelOptions) -> bool:
    return options.spec_class.is_ensemble or options.estimator is not None


def _reduce_repeats(evaluator: Evaluator, options: ModelOptions) -> Evaluator:
    if options.repeats or evaluator.cv.splitter.is_fixed:
        return evaluator
    return evaluator.limit_repeats(math.ceil(_REPEAT_FRACTION * evaluator.cv.n_repeats))
