"""Paired measurements of the fit and predict times of scikit-learn's estimators."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from ..estimators.base import EstimatorSpec
from ..impurity import CRITERIA, Criterion
from ..model_selection.intervals import run_t_test
from ..preprocessing.dataset import Dataset
from ..tree.structure import TreeStructure
from ..utils.arrays import FloatArray, IntArray
from ..utils.cpu_timer import measure_cpu_time
from ..utils.parallel import run_exclusively
from ..utils.progress import get_progress
from ..utils.result import Result, to_records
from ..utils.warning_filters import suppress_small_class_warnings
from .verdict import Verdict

# Rounds come in pairs, one for each order of the criteria.
_MIN_ROUNDS = 4
_MAX_ROUNDS = 30
_MIN_SAMPLE_ROWS = 30
_WARM_UP_ROWS = 500
# A forest's time is proportional to n_estimators, so a few trees give the same ratio.
MAX_TIMED_TREES = 10
MEASURES = ("fit_seconds", "predict_seconds", "nodes", "depth", "rows_examined", "seconds_per_row")


@dataclass(frozen=True)
class TimeRatio:
    """Entropy over Gini: the geometric mean over the rounds, with its 95% interval."""

    value: float
    low: float
    high: float


@dataclass(frozen=True, eq=False, repr=False)
class Timing(Result):
    """The CPU times and tree sizes of both criteria, as returned by `timing`.

    Both have the recommended model's `max_depth`, so that depth is not credited to a criterion.

    `to_frame()` has one row per measure, with both geometric means and their ratio. `to_dict()`
    has the keys `rows`, `max_depth`, `rounds`, `measures`, `growth` and `unlimited`.

    Attributes
    ----------
    row_count : int
        The number of rows in the full-size fits.
    n_rounds : int
        The number of paired fits at full size.
    measurements : DataFrame
        One row per sample size, round and criterion.
    growth : DataFrame
        The median `fit_seconds` and `nodes` by `criterion` and sample size (`rows`).
    unlimited : Timing or None
        The same without a depth limit or pruning; None if the models already have neither.
    """

    row_count: int
    models: dict[Criterion, EstimatorSpec]
    measurements: pd.DataFrame
    unlimited: "Timing | None" = None

    @property
    def _full_size(self) -> pd.DataFrame:
        return self.measurements[self.measurements["rows"] == self.row_count]

    @property
    def n_rounds(self) -> int:
        return len(self._full_size) // 2

    @property
    def growth(self) -> pd.DataFrame:
        by_size = self.measurements.groupby(["criterion", "rows"], as_index=False)
        return by_size[["fit_seconds", "nodes"]].median()

    def get_ratio(self, measure: str = "fit_seconds") -> TimeRatio:
        """Return entropy's `measure` over Gini's, from the paired full-size rounds."""
        paired = self._full_size.pivot_table(measure, index="round", columns="criterion")
        log_ratios = np.diff(np.log(paired[list(CRITERIA)].to_numpy().clip(1e-12)), axis=1)
        mean, count = log_ratios.mean(), len(log_ratios)
        interval, _ = run_t_test(mean, log_ratios.std(ddof=1) / np.sqrt(count), count - 1)
        return TimeRatio(*np.exp([mean, *interval]).tolist())

    def to_frame(self) -> pd.DataFrame:
        values = self._full_size.set_index("criterion")[list(MEASURES)].clip(lower=1e-12)
        means = values.map(np.log).groupby("criterion").mean().map(np.exp)
        ratios = {measure: self.get_ratio(measure) for measure in MEASURES}
        return pd.DataFrame(
            {"measure": measure}
            | {criterion: means[measure][criterion] for criterion in CRITERIA}
            | {"ratio": ratio.value, "low": ratio.low, "high": ratio.high}
            for measure, ratio in ratios.items()
        )

    def to_dict(self) -> dict[str, Any]:
        return {
            "rows": self.row_count,
            "max_depth": {criterion: spec.max_depth for criterion, spec in self.models.items()},
            "rounds": self.n_rounds,
            "measures": to_records(self.to_frame()),
            "growth": to_records(self.growth),
            "unlimited": self.unlimited and to_records(self.unlimited.to_frame()),
        }


def time_verdict(verdict: Verdict, dataset: Dataset | None = None) -> Timing:
    """Time both criteria at the recommended `max_depth`, then unlimited, on `dataset` if given."""
    dataset, max_depth = dataset or verdict.dataset, verdict.max_depth[verdict.recommendation]
    specs = {
        criterion: replace(spec, max_depth=max_depth)
        for criterion, spec in verdict.details.results.specs.items()
    }
    if verdict.settings.spec_class.is_ensemble:
        n_trees = min(verdict.settings.n_estimators, MAX_TIMED_TREES)
        specs = {criterion: spec.replace_tuned_value(n_trees) for criterion, spec in specs.items()}
    timing = time_models(dataset, specs)
    unlimited_specs = {
        criterion: replace(spec.unconstrained, max_depth=None) for criterion, spec in specs.items()
    }
    if unlimited_specs == specs:
        return timing
    unlimited = time_models(dataset, unlimited_specs, growth=False, seconds=1.0)
    return replace(timing, unlimited=unlimited)


def time_models(
    dataset: Dataset,
    specs: dict[Criterion, EstimatorSpec],
    *,
    growth: bool = True,
    seconds: float = 1.5,
) -> Timing:
    """Time fits on all rows for about `seconds`; with `growth`, also on 1/16 to 1/2 of them."""
    X, y, row_count = dataset.X, dataset.y, dataset.row_count
    order = np.random.default_rng(specs["gini"].random_state).permutation(row_count)
    # One row of each class comes first, since class weights need every class in every sample.
    first_indices = np.unique(y[order], return_index=True)[1]
    order = np.concatenate([order[first_indices], np.delete(order, first_indices)])
    sample_sizes = [row_count // divisor for divisor in (16, 8, 4, 2) if growth]
    min_size, measurements = max(_MIN_SAMPLE_ROWS, len(first_indices)), []
    with suppress_small_class_warnings():
        for size in [*(size for size in sample_sizes if size >= min_size), row_count]:
            for spec in specs.values():
                _measure_fit(spec, X[order[:_WARM_UP_ROWS]], y[order[:_WARM_UP_ROWS]])
            indices, budget = np.sort(order[:size]), seconds if size == row_count else seconds / 10
            measurements += _run_rounds(specs, X[indices], y[indices], budget)
    return Timing(row_count, specs, pd.DataFrame(measurements))


def _run_rounds(
    specs: dict[Criterion, EstimatorSpec], X: FloatArray, y: IntArray, budget_seconds: float
) -> list[dict[str, Any]]:
    """Measure both criteria in alternating order until the fits exceed `budget_seconds`."""
    progress, measurements, elapsed_seconds = get_progress(), [], 0.0
    progress.begin_step(f"Timing {len(y):,} rows", _MIN_ROUNDS)
    for round_index in range(_MAX_ROUNDS):
        if round_index >= _MIN_ROUNDS and round_index % 2 == 0 and elapsed_seconds > budget_seconds:
            break
        for criterion in CRITERIA[:: -1 if round_index % 2 else 1]:
            progress.check_cancelled()
            with run_exclusively(len(y)):
                values = _measure_fit(specs[criterion].offset_seed(round_index), X, y)
            keys = {"rows": len(y), "round": round_index, "criterion": criterion}
            measurements.append(keys | values)
            elapsed_seconds += values["fit_seconds"]
        expected_rounds = budget_seconds * (round_index + 1) / max(elapsed_seconds, 1e-9)
        progress.total = max(round(min(expected_rounds, _MAX_ROUNDS)), _MIN_ROUNDS)
        progress.advance_step()
    return measurements


def _measure_fit(spec: EstimatorSpec, X: FloatArray, y: IntArray) -> dict[str, Any]:
    """Fit and predict once, and return a value for each of `MEASURES`."""
    estimator = spec.make_estimator()
    fit_seconds = measure_cpu_time(estimator.fit, X, y)
    # A fit that cannot split measures input validation, which is excluded from the time per row.
    root_only = spec.make_estimator().set_params(min_samples_split=len(y) + 1)
    search_seconds = max(fit_seconds - measure_cpu_time(root_only.fit, X, y), fit_seconds / 100)
    trees = unpruned_trees = _get_trees(estimator)
    if spec.base != spec:
        unpruned_trees = _get_trees(spec.base.make_estimator().fit(X, y))
    rows_examined = sum(int(tree.node_row_counts[~tree.is_leaf].sum()) for tree in unpruned_trees)
    return {
        "fit_seconds": fit_seconds,
        "predict_seconds": measure_cpu_time(estimator.predict, X),
        "nodes": sum(tree.n_nodes for tree in trees),
        "depth": max(tree.depth for tree in trees),
        "rows_examined": rows_examined,
        "seconds_per_row": search_seconds / max(rows_examined, 1),
    }


def _get_trees(estimator: Any) -> list[TreeStructure]:
    return [TreeStructure(tree) for tree in getattr(estimator, "estimators_", [estimator])]
