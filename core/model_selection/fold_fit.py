"""A worker's task: one spec fitted on one split, and reduced to what the studies need."""

import time
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from joblib import parallel_config

from ..estimators.base import EstimatorSpec, FittedModel, Grid, Partition, TrainingData, TreeSize
from ..estimators.predictions import Probabilities
from ..metrics.base import Reducer
from ..preprocessing.weights import predict_with_priors
from ..utils.arrays import AnyArray, FloatArray
from .splits import Split

# For each partition, the reduced statistics of consecutive chunks of stages.
Statistics = dict[Partition, list[Any]]


@dataclass(frozen=True, eq=False)
class FoldResult:
    """What is kept of one fit on one split. The fields after `grid` run along it.

    `statistics` is keyed by reducer and by whether the decision is prior-corrected.
    """

    probabilities: Probabilities
    priors: FloatArray
    size: TreeSize
    fit_seconds: float
    fit: FittedModel | None
    grid: Grid = ()
    statistics: dict[tuple[Reducer, bool], Statistics] = field(default_factory=dict)
    row_values: dict[Reducer, AnyArray] = field(default_factory=dict)
    n_leaves: FloatArray | None = None

    def get_probabilities(self, is_prior_corrected: bool) -> Probabilities:
        probabilities = self.probabilities
        return probabilities.apply_priors(self.priors) if is_prior_corrected else probabilities


@dataclass(frozen=True, eq=False)
class FoldTask:
    """The fit is returned too if it stores at most `max_value_count` probabilities.

    It is derived from the fit of `related_result`, if that is given.
    """

    spec: EstimatorSpec
    split: Split
    max_value_count: float = 0
    grid: Grid = ()
    reducers: frozenset[Reducer] = frozenset()
    related_result: FoldResult | None = None
    n_jobs: int = 1


def fit_fold(data: TrainingData, task: FoldTask) -> FoldResult:
    """Fit one spec on one split, or derive its fit, and predict the test rows."""
    split, train_rows, start_time = task.split, task.split.train_rows, time.thread_time()
    spec, source = task.spec.offset_seed(split.repeat_index), task.related_result
    if source and source.fit:
        fit, seconds = spec.derive_fit(source.fit), source.fit_seconds
    elif task.n_jobs > 1:
        with parallel_config("threading", n_jobs=task.n_jobs):
            start_time = time.perf_counter()
            fit = spec.fit(data, train_rows)
        seconds = (time.perf_counter() - start_time) * task.n_jobs
    else:
        fit = spec.fit(data, train_rows)
        seconds = time.thread_time() - start_time
    X_test, y_test = data.get_rows(split.test_indices), data.y[split.test_indices]
    y_train = data.y[train_rows]
    priors = np.bincount(y_train, minlength=data.n_classes) / len(y_train)
    kept_fit = fit if fit.value_count <= task.max_value_count else None
    result = FoldResult(fit.predict_proba(X_test), priors, fit.size, seconds, kept_fit)
    if not task.grid:
        return result
    predictions = fit.predict_grid(X_test, y_test, task.grid)
    for partition, chunks in predictions.chunks.items():
        for chunk in chunks:
            by_rule = {False: chunk}
            if spec.is_ensemble:
                by_rule[True] = replace(
                    chunk, labels=predict_with_priors(chunk.probabilities, priors)
                )
            for reducer in task.reducers:
                for is_prior_corrected, staged in by_rule.items():
                    statistics = result.statistics.setdefault((reducer, is_prior_corrected), {})
                    statistics.setdefault(partition, []).append(reducer.reduce_counts(staged))
                if partition == "test" and predictions.row_entries is not None:
                    entries = predictions.row_entries
                    result.row_values[reducer] = reducer.get_row_values(chunk, entries, y_test)
    return replace(result, grid=task.grid, n_leaves=predictions.n_leaves)
