"""Cross-validation of estimator specs, with a cache of the fits that studies share."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..estimators.base import EstimatorSpec, FittedModel, Grid, Partition, TrainingData
from ..estimators.predictions import Predictions, Probabilities
from ..impurity import TOLERANCE
from ..metrics.base import Metric, Reducer
from ..metrics.ranking import RankingMetric
from ..preprocessing.dataset import Dataset
from ..utils.arrays import FloatArray
from ..utils.parallel import run_tasks
from ..utils.progress import CPU_COUNT
from ..utils.validation import SplitlabError
from .fold_fit import FoldResult, FoldTask, Statistics, fit_fold
from .splits import CrossValidation, CVOptions, make_cv

_MAX_CACHED_SPECS = 24
# The memory limit for one spec's unconstrained trees, which are cached to derive their subtrees.
_MAX_CACHED_VALUES = 4_000_000
# A depth limit costs a second fit, so it must gain this much: a tenth of a point.
_MIN_DEPTH_LIMIT_GAIN = 0.001


@dataclass(frozen=True, eq=False)
class ValidationCurve:
    """One spec's mean scores along a grid, on the test rows and, for trees, the training rows."""

    grid: Grid
    scores: dict[Partition, FloatArray]
    n_leaves: FloatArray
    fit_seconds: float

    def get_best_value(self, metric: Metric) -> Any:
        """Return the first, so simplest, best grid value; None if that is nearly as good."""
        signed_scores = np.nan_to_num(metric.direction * self.scores["test"])
        gain = signed_scores.max() - signed_scores[-1]
        if self.grid[-1] is None and TOLERANCE < gain < _MIN_DEPTH_LIMIT_GAIN:
            return None
        return self.grid[int(np.argmax(signed_scores >= signed_scores.max() - TOLERANCE))]

    def select_stages(self, indices: list[int]) -> "ValidationCurve":
        grid = tuple(self.grid[index] for index in indices)
        scores = {partition: values[indices] for partition, values in self.scores.items()}
        return ValidationCurve(grid, scores, self.n_leaves[indices], self.fit_seconds)


@dataclass(frozen=True, eq=False)
class Evaluation:
    """One spec's out-of-fold `predictions` for each repeat, and the mean size of its fits.

    `optimism` is how much better the score looks for having been tuned on the same folds.
    """

    spec: EstimatorSpec
    predictions: list[Predictions]
    n_leaves: float
    depth: float
    fit_seconds: float
    fits: list[FittedModel]
    optimism: float = 0.0
    fold_seconds: tuple[float, ...] = ()

    def score_repeats(self, metric: Metric) -> list[float]:
        return [metric.score(repeat) for repeat in self.predictions]

    def score(self, metric: Metric) -> float:
        return float(np.mean(self.score_repeats(metric)))

    def apply_threshold(self, threshold: float | None, focus_index: int) -> "Evaluation":
        """Predict the focus class from this probability on; None changes nothing."""
        if threshold is None:
            return self
        repeats = [
            replace(
                repeat, probabilities=repeat.probabilities.apply_threshold(threshold, focus_index)
            )
            for repeat in self.predictions
        ]
        return replace(self, predictions=repeats)

    def compute_confusion_matrix(self) -> FloatArray:
        """Count the test rows by true and predicted class, averaged over the repeats."""
        matrices = [repeat.confusion_matrix for repeat in self.predictions]
        return np.asarray(np.mean(matrices, axis=0))


class Evaluator:
    """Cross-validates specs on fixed splits, and caches the results by spec.

    With `keep_fits`, each evaluation holds its fitted models, one for each split.
    """

    def __init__(self, data: TrainingData, cv: CrossValidation, *, keep_fits: bool = False) -> None:
        self.data, self.cv, self._keep_fits = data, cv, keep_fits
        # Each list has the results of the first splits, as far as they are known.
        self._results: dict[EstimatorSpec, list[FoldResult]] = {}
        self._test_indices = [
            np.concatenate([split.test_indices for split in splits])
            for splits in cv.group_by_repeat(cv.splits)
        ]
        self._y_true = [data.y[indices] for indices in self._test_indices]

    @classmethod
    def from_dataset(
        cls,
        dataset: Dataset,
        options: CVOptions,
        data_class: type[TrainingData] = TrainingData,
        *,
        keep_fits: bool = False,
    ) -> "Evaluator":
        data = data_class.from_dataset(dataset, merge_duplicates=True)
        return cls(data, make_cv(dataset, options), keep_fits=keep_fits)

    @property
    def row_count(self) -> int:
        return len(self.data.y)

    def replace_cv(self, cv: CrossValidation, data: TrainingData | None = None) -> "Evaluator":
        """Return an evaluator for other splits, of the same rows unless `data` is given."""
        return Evaluator(data or self.data, cv, keep_fits=self._keep_fits)

    def limit_repeats(self, n_repeats: int) -> "Evaluator":
        return self._get_partial_evaluator(self.cv.limit_repeats(n_repeats))

    def limit_folds(self, n_splits: int) -> "Evaluator":
        return self._get_partial_evaluator(self.cv.limit_folds(n_splits))

    def _get_partial_evaluator(self, cv: CrossValidation) -> "Evaluator":
        """Return the evaluator of a prefix of the splits, which shares the cache."""
        if len(cv.splits) == len(self.cv.splits):
            return self
        evaluator = self.replace_cv(cv)
        evaluator._results = self._results
        return evaluator

    def check_metric(self, metric: Metric) -> None:
        """Raise SplitlabError if the test rows of a repeat lack a class that `metric` needs."""
        if metric.is_single_class and any(metric.focus_index not in y for y in self._y_true):
            raise SplitlabError(
                f"The {metric.label} cannot be measured: no test fold has a row of that "
                "class. Choose another focus_class or metric, or other folds."
            )
        if isinstance(metric, RankingMetric) and any(np.ptp(y) == 0 for y in self._y_true):
            raise SplitlabError(
                f"metric={metric.name!r} cannot be measured: a split of cv tests only one class. "
                "Choose another metric, or stratified splits."
            )

    def fit_unconstrained(
        self, specs: Sequence[EstimatorSpec], metrics: Sequence[Metric], grid: Grid
    ) -> dict[EstimatorSpec, list[FoldResult]]:
        """Fit each spec's unconstrained form, unless it is cached for this grid and metrics."""
        keys = [spec.unconstrained.fit_key for spec in specs]
        reducers = frozenset(metric.reducer for metric in metrics)
        return self._collect_results("Growing the trees", keys, grid, reducers)

    def compute_curves(
        self, specs: Sequence[EstimatorSpec], metric: Metric, grid: Grid
    ) -> list[ValidationCurve]:
        """Score each spec along `grid`, from one unconstrained fit for each split."""
        results = self.fit_unconstrained(specs, [metric], grid)
        return [
            self._make_curve(spec, results[spec.unconstrained.fit_key], metric) for spec in specs
        ]

    def compute_curve_influence(
        self, spec: EstimatorSpec, metric: Metric, grid: Grid, values: Grid
    ) -> Iterator[FloatArray]:
        """Yield each row's influence on the test curve at these `values` of `grid`."""
        [results] = self.fit_unconstrained([spec], [metric], grid).values()
        statistics = [result.statistics[metric.reducer, False]["test"][0] for result in results]
        row_values = np.hstack([result.row_values[metric.reducer] for result in results])
        # Pooling the repeats equals averaging their influences, to first order.
        indices, y_true = np.concatenate(self._test_indices), np.concatenate(self._y_true)
        stages = [grid.index(value) for value in values]
        for influence in metric.compute_stage_influence(statistics, row_values, y_true, stages):
            yield np.bincount(indices, influence, self.row_count).astype(float, copy=False)

    def _make_curve(
        self, spec: EstimatorSpec, results: list[FoldResult], metric: Metric
    ) -> ValidationCurve:
        def score_repeat(folds: Sequence[Statistics], partition: Partition) -> FloatArray:
            chunks = zip(*(fold[partition] for fold in folds), strict=True)
            return np.concatenate([metric.score_stages(chunk) for chunk in chunks])

        statistics = [
            result.statistics[metric.reducer, spec.is_prior_corrected] for result in results
        ]
        repeats = self.cv.group_by_repeat(statistics)
        scores = {
            partition: np.mean([score_repeat(folds, partition) for folds in repeats], axis=0)
            for partition in statistics[0]
        }
        n_leaves = np.mean([fold.n_leaves for fold in results if fold.n_leaves is not None], axis=0)
        seconds = float(np.mean([result.fit_seconds for result in results]))
        return ValidationCurve(results[0].grid, scores, n_leaves, seconds)

    def evaluate(self, specs: Sequence[EstimatorSpec]) -> list[Evaluation]:
        """Cross-validate each spec, reusing every cached fit that equals the required one."""
        results = self._collect_results("Fitting the models", [spec.fit_key for spec in specs])
        return [self._pool_folds(spec, results[spec.fit_key]) for spec in specs]

    def _pool_folds(self, spec: EstimatorSpec, results: list[FoldResult]) -> Evaluation:
        by_repeat = self.cv.group_by_repeat(
            [result.get_probabilities(spec.is_prior_corrected) for result in results]
        )
        probabilities = map(Probabilities.concatenate, by_repeat)
        return Evaluation(
            spec=spec,
            predictions=list(map(Predictions, self._test_indices, self._y_true, probabilities)),
            n_leaves=float(np.mean([result.size.n_leaves for result in results])),
            depth=float(np.mean([result.size.depth for result in results])),
            # A worker's first fit also imports scikit-learn, which would dominate a mean.
            fit_seconds=float(np.median([result.fit_seconds for result in results])),
            fits=[result.fit for result in results if result.fit],
            fold_seconds=tuple(result.fit_seconds for result in results),
        )

    def score_folds(self, evaluation: Evaluation, metric: Metric) -> FloatArray:
        """Score each split separately, as `cross_val_score` does."""
        sizes = self.cv.group_by_repeat([len(split.test_indices) for split in self.cv.splits])
        return np.concatenate(list(map(metric.score_folds, evaluation.predictions, sizes)))

    def predict_dummy_baseline(self) -> list[Predictions]:
        """For each repeat, give every test row the class priors of the rows used in training."""
        masks = [split.train_mask for split in self.cv.splits[: self.cv.n_splits]]
        sizes = np.bincount(self.data.y[np.any(masks, axis=0)], minlength=self.data.n_classes)
        baseline = Probabilities.from_dense(sizes[None] / sizes.sum())
        return [
            Predictions(
                indices, y_true, replace(baseline, inverse=np.zeros(len(indices), np.int32))
            )
            for indices, y_true in zip(self._test_indices, self._y_true, strict=True)
        ]

    def _collect_results(
        self,
        step: str,
        specs: Sequence[EstimatorSpec],
        grid: Grid = (),
        reducers: frozenset[Reducer] = frozenset(),
    ) -> dict[EstimatorSpec, list[FoldResult]]:
        """Return each spec's result on each split, running the tasks that the cache lacks."""
        plans = {spec: list(self._plan_folds(spec, grid, reducers)) for spec in specs}
        tasks = [fold for folds in plans.values() for fold in folds if isinstance(fold, FoldTask)]
        are_fits = not all(task.related_result for task in tasks)
        holds_gil = any(spec.holds_gil for spec in specs)
        if len(tasks) == 1 and tasks[0].spec.is_ensemble:
            # A single forest would leave the other cores idle.
            tasks, holds_gil = [replace(tasks[0], n_jobs=CPU_COUNT)], False
        outputs = run_tasks(
            step,
            fit_fold,
            self.data,
            tasks,
            rows_per_task=max([self.row_count, *(spec.min_cost_rows for spec in specs)]),
            are_fits=are_fits,
            holds_gil=holds_gil,
            serial=not are_fits,
        )
        remaining = iter(outputs)
        results = {
            spec: [next(remaining) if isinstance(fold, FoldTask) else fold for fold in folds]
            for spec, folds in plans.items()
        }
        for spec, folds in results.items():
            self._results[spec] = folds + self._results.pop(spec, [])[len(folds) :]
        for spec in list(self._results)[:-_MAX_CACHED_SPECS]:
            self._results.pop(spec, None)
        return results

    def _plan_folds(
        self, spec: EstimatorSpec, grid: Grid, reducers: frozenset[Reducer]
    ) -> Iterator[FoldResult | FoldTask]:
        """For each split, yield a cached result that serves `spec`, or else a task."""
        cache, base = self._results.copy(), spec.base  # other sessions may write to the cache
        own, unconstrained = cache.get(spec, []), cache.get(spec.unconstrained, [])
        related = [results for other, results in cache.items() if other.base == base]
        limit = _MAX_CACHED_VALUES / len(self.cv.splits) * (base == spec.unconstrained.base)
        limit = math.inf if self._keep_fits else limit
        for index, split in enumerate(self.cv.splits):
            result = own[index] if index < len(own) else None
            if not result and index < len(unconstrained):
                is_reusable = spec.can_reuse_fit(unconstrained[index].size)
                result = unconstrained[index] if is_reusable else None
            available = (
                {key[0] for key in result.statistics} if result and result.grid == grid else set()
            )
            if result and reducers <= available:
                yield result
                continue
            sources = (results[index] for results in related if index < len(results))
            source = next((source for source in sources if source.fit), None)
            yield FoldTask(spec, split, limit, grid, reducers | available, source)
