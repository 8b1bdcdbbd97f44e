"""95% confidence intervals of a score and of a difference of scores. See docs/method.md."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import ClassVar

import numpy as np

from ..estimators.predictions import Predictions, Probabilities, StagedPredictions
from ..impurity import TOLERANCE
from ..metrics.base import Metric
from ..utils.arrays import FloatArray, IntArray
from .splits import CrossValidation


@dataclass(frozen=True)
class Estimate:
    """A value with the parts of its variance.

    `jackknife_variance` comes from leaving out each of `n_units` resampling units.
    `floor_variance` is that of one more misclassified row in each class, since a few
    disagreements, or none, may be chance. `max_magnitude` is the width of the metric's range.
    """

    value: float
    jackknife_variance: float
    floor_variance: float
    n_units: int
    is_cross_validated: bool
    max_magnitude: float = 1.0

    # Each row also trains the other folds' models, which the jackknife does not see. The factor is
    # empirical: after changing it, run `make calibrate`.
    variance_inflation: ClassVar[float] = 2.0

    @property
    def standard_error(self) -> float:
        inflation = self.variance_inflation if self.is_cross_validated else 1.0
        return math.sqrt(inflation * self.jackknife_variance + self.floor_variance)

    @property
    def half_width(self) -> float:
        return compute_t_quantile(max(self.n_units - 1, 1)) * self.standard_error

    @property
    def interval(self) -> tuple[float, float]:
        low, high = self.value - self.half_width, self.value + self.half_width
        return max(low, -self.max_magnitude), min(high, self.max_magnitude)

    @property
    def sign(self) -> int:
        """The sign of the value, or 0 if the interval contains zero."""
        return int(np.sign(self.value)) if abs(self.value) > self.half_width else 0

    def shift_value(self, offset: float) -> "Estimate":
        return replace(self, value=self.value + offset)

    def apply_sign(self, sign: int) -> "Estimate":
        return replace(self, value=sign * self.value + 0.0)


class ScoreEstimate(Estimate):
    """A score gains from being tuned on its own folds. In a difference, most of that cancels."""

    variance_inflation: ClassVar[float] = 2.5


@dataclass(frozen=True)
class CorrectedTTest:
    difference: float
    interval: tuple[float, float]
    p_value: float


def compute_t_quantile(degrees_of_freedom: float) -> float:
    """Return the 97.5% quantile of Student's t distribution."""
    from scipy.special import stdtrit

    return float(stdtrit(degrees_of_freedom, 0.975))


def run_t_test(
    value: float, standard_error: float, degrees_of_freedom: float
) -> tuple[tuple[float, float], float]:
    """Return the 95% interval of `value`, and its two-sided p-value against 0."""
    from scipy.special import stdtr

    if standard_error < TOLERANCE:
        return (value, value), float(abs(value) < TOLERANCE)
    half_width = compute_t_quantile(degrees_of_freedom) * standard_error
    p_value = 2 * stdtr(degrees_of_freedom, -abs(value) / standard_error)
    return (value - half_width, value + half_width), float(p_value)


def run_corrected_t_test(differences: FloatArray, train_test_ratio: float) -> CorrectedTTest | None:
    """Run Nadeau and Bengio's test on the per-fold differences of all repeats.

    Return None if fewer than two folds have a score.
    """
    valid = differences[~np.isnan(differences)]
    if len(valid) < 2:
        return None
    mean, variance = float(valid.mean()), valid.var(ddof=1)
    standard_error = math.sqrt((1 / len(valid) + 1 / train_test_ratio) * variance)
    return CorrectedTTest(mean, *run_t_test(mean, standard_error, len(valid) - 1))


def estimate_score(metric: Metric, cv: CrossValidation, repeats: Sequence[Predictions]) -> Estimate:
    """Estimate the mean score over the repeats."""
    terms = [(1 / len(repeats), repeat) for repeat in repeats]
    return ScoreEstimate(**vars(_estimate_weighted_sum(metric, cv, terms)))


def estimate_difference(
    metric: Metric, cv: CrossValidation, pairs: Iterable[tuple[Predictions, Predictions]]
) -> Estimate:
    """Estimate the second score of each pair minus the first, averaged over the pairs."""
    signed = [term for first, second in pairs for term in ((-1, first), (1, second))]
    terms = [(2 * sign / len(signed), predictions) for sign, predictions in signed]
    return _estimate_weighted_sum(metric, cv, terms)


def _estimate_weighted_sum(
    metric: Metric, cv: CrossValidation, terms: Sequence[tuple[float, Predictions]]
) -> Estimate:
    n_classes = terms[0][1].n_classes
    row_count = max(int(predictions.indices.max()) for _, predictions in terms) + 1
    units = np.arange(row_count) if cv.units is None else cv.units[:row_count]
    value, total_influence, y_by_row = 0.0, np.zeros(row_count), np.full(row_count, -1)
    unit_variance = row_variance = 0.0
    for weight, predictions in terms:
        influence = np.bincount(
            predictions.indices, metric.compute_influence(predictions), row_count
        )
        value += weight * metric.score(predictions)
        total_influence += weight * influence
        y_by_row[predictions.indices] = predictions.y_true
        row_variance += float(np.square(influence).sum()) / len(terms)
        unit_variance += float(np.square(np.bincount(units, influence)).sum()) / len(terms)
    # The repeats of a ShuffleSplit test different rows.
    is_tested = y_by_row >= 0
    y_true = y_by_row[is_tested]
    has_rows = np.bincount(units[is_tested]) > 0
    by_unit = np.bincount(units[is_tested], total_influence[is_tested])[has_rows].astype(float)
    class_sizes = tuple(np.bincount(y_true, minlength=n_classes).tolist())
    squared_costs = np.square(compute_error_costs(metric, class_sizes))
    floor_variance = float(squared_costs.sum())
    # The design effect counts the rows that are misclassified together: as the errors show, or
    # without errors, a unit's rows of one class.
    unit_sizes = _compute_class_unit_sizes(units[is_tested], y_true, n_classes)
    design_effect = (unit_variance + float(unit_sizes @ squared_costs)) / (
        row_variance + floor_variance or 1
    )
    return Estimate(
        # Equal scores that are summed in a different order can differ by rounding.
        value=round(value, 15) + 0.0,
        jackknife_variance=float(by_unit.var() * len(by_unit)),
        floor_variance=max(design_effect, 1.0) ** 2 * floor_variance,
        n_units=len(by_unit),
        is_cross_validated=len(cv.splits) > 1,
        max_magnitude=metric.bounds[1] - metric.bounds[0],
    )


def _compute_class_unit_sizes(units: IntArray, y: IntArray, n_classes: int) -> FloatArray:
    """For each class, average over its rows the number of its rows in the same unit."""
    cells, counts = np.unique(units.astype(np.int64) * n_classes + y, return_counts=True)
    squares = np.bincount(cells % n_classes, counts**2, n_classes)
    class_sizes = np.bincount(cells % n_classes, counts, n_classes)
    return np.asarray(squares / class_sizes.clip(1), dtype=float)


def compute_max_variance(metric: Metric, class_sizes: IntArray) -> float:
    """Return the variance of a difference on independent rows if the models disagreed on all."""
    costs = compute_error_costs(metric, tuple(class_sizes.tolist()))
    return float(class_sizes @ np.square(costs))


@lru_cache(maxsize=32)
def compute_error_costs(metric: Metric, class_sizes: tuple[int, ...]) -> FloatArray:
    """For each class, return what a perfect score loses if one of its rows is misclassified."""
    sizes: IntArray = np.array(class_sizes)
    largest, second_largest = np.argsort(-sizes, kind="stable")[:2]
    costs, one_hot = np.zeros(len(sizes)), Probabilities.from_dense(np.eye(len(sizes)))

    def score_counts(counts: IntArray) -> float:
        return metric.score_pooled([StagedPredictions.from_counts(one_hot, counts)])

    perfect_score = score_counts(np.diag(sizes))
    for size in np.unique(sizes[sizes > 0]):
        # Classes of equal size have equal costs, except the two largest and the focus class.
        same_size = np.flatnonzero(sizes == size)
        is_special = np.isin(same_size, (largest, second_largest, metric.focus_index))
        for labels in (*same_size[is_special, None], same_size[~is_special]):
            if len(labels):
                label, counts = labels[0], np.diag(sizes)
                counts[label, label] -= 1
                counts[second_largest if label == largest else largest, label] += 1
                costs[labels] = perfect_score - score_counts(counts)
    return costs
