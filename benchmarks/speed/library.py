"""Time and peak memory of the Python API, against scikit-learn and pandas on all cores."""

import multiprocessing
import tempfile
import threading
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import psutil
from joblib import Parallel, delayed
from sklearn.base import clone
from sklearn.ensemble import AdaBoostClassifier, RandomForestClassifier
from sklearn.feature_selection import mutual_info_classif
from sklearn.model_selection import StratifiedKFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

from benchmarks.output import print_table
from core import api
from core.analysis.options import MODELS
from core.analysis.verdict import Verdict
from core.estimators.inspection import find_criterion_parameter
from core.impurity import CRITERIA
from core.io.read import read_table
from core.reporting.formatting import format_duration
from core.tree.ranking import SplitType
from core.utils.arrays import FloatArray, IntArray

from .grid_search import SearchPlan, run_grid_search
from .inputs import (
    TABLE_LOADERS,
    TABLES_FOR_ALL_MODELS,
    make_categorical_frame,
    make_multiclass_frame,
    make_numeric_frame,
    read_bundled_csv,
)

TIMED_MODELS = ("tree", "pruned_tree", "forest")
_BASELINE_GRIDS: dict[str, list[Any]] = {
    "max_depth": [*range(1, 11), None],
    "ccp_alpha": np.geomspace(1e-4, 0.1, 20).tolist(),
    "n_estimators": [10, 25, 50, 100],
}


def measure_seconds(function: Callable[[], object]) -> float:
    """Return the shortest wall time of up to five calls, stopping after six seconds in total."""
    durations: list[float] = []
    while len(durations) < 5 and sum(durations) < 6:
        start = time.perf_counter()
        function()
        durations.append(time.perf_counter() - start)
    return min(durations)


def run_comparison(frame: pd.DataFrame, **options: Any) -> Verdict:
    """Call `compare` and serialize the verdict, so that every derived value is timed too."""
    verdict = api.compare(frame, "y", **options)
    verdict.to_dict()
    return verdict


def warm_up_joblib() -> None:
    """Start joblib's workers, and make them import scikit-learn."""
    fit = delayed(RandomForestClassifier(20).fit)
    Parallel(n_jobs=-1)(fit([[0], [1]], [0, 1]) for _ in range(50))


def make_search_plan(verdict: Verdict) -> SearchPlan:
    """Plan a grid search on the splits of `verdict`; with class weights if that tried balancing."""
    results = verdict.details.results
    spec, cv = results.specs["gini"], results.cv
    class_weights = [None, "balanced"] if results.search.weighting_gain else [None]
    param_grid = {
        "criterion": CRITERIA,
        "class_weight": class_weights,
        spec.tuned_parameter: _BASELINE_GRIDS[spec.tuned_parameter],
    }
    splits = [(np.flatnonzero(split.train_mask), split.test_indices) for split in cv.splits]
    repeats = [list(repeat) for repeat in cv.group_by_repeat(splits)]
    estimator = spec.unconstrained.make_estimator()
    return SearchPlan(estimator=estimator, param_grid=param_grid, repeats=repeats)


def _run_bare_fits(verdict: Verdict) -> None:
    """Repeat the verdict's fits with plain calls of `fit`, without predicting or scoring."""
    X, y, results = verdict.dataset.X, verdict.dataset.y, verdict.details.results
    search, splits = results.search, results.cv.splits
    tuning_specs = [spec for candidate in search.candidates for spec in candidate.specs.values()]
    fits = {
        (spec.unconstrained.base.fit_key, split)
        for spec in tuning_specs
        for split in search.tuning_cv.splits
    } | {(spec.base.fit_key, split) for spec in results.specs.values() for split in splits}
    Parallel(n_jobs=-1)(
        delayed(_fit_estimator)(
            spec.offset_seed(split.repeat_index).make_estimator(),
            X[split.train_mask],
            y[split.train_mask],
        )
        for spec, split in fits
    )


def _fit_estimator(estimator: Any, X: FloatArray, y: IntArray) -> None:
    """Fit, and return nothing, so that no model is sent back from the worker."""
    estimator.fit(X, y)


def benchmark_compare(model: str) -> None:
    """Time `compare` against a grid search, and against its own fits alone."""
    warm_up_joblib()
    rows, speedups = [], []
    for name, load_frame in TABLE_LOADERS.items():
        if model != "tree" and name not in TABLES_FOR_ALL_MODELS:
            continue
        frame = load_frame()
        verdict = run_comparison(frame, model=model)
        seconds = measure_seconds(partial(run_comparison, frame, model=model))
        search_seconds = measure_seconds(partial(run_grid_search, frame, make_search_plan(verdict)))
        speedups.append(search_seconds / seconds)
        rows.append(
            {
                "Table": name,
                "Rows × columns": f"{len(frame):,} × {frame.shape[1] - 1:,}",
                "Weights tried": "yes" if verdict.details.results.search.weighting_gain else "no",
                "Time": format_duration(seconds),
                "Times faster": f"{speedups[-1]:.1f}",
                "÷ bare fits": f"{seconds / measure_seconds(partial(_run_bare_fits, verdict)):.2f}",
            }
        )
    geometric_mean = np.exp(np.log(speedups).mean())
    rows.append({"Table": "Geometric mean", "Times faster": f"{geometric_mean:.1f}"})
    print_table(f"The verdict for a {MODELS[model].label}", pd.DataFrame(rows))


def _predict_both_criteria(estimator: Any, X: pd.DataFrame, y: pd.Series, cv: Any) -> None:
    parameter = find_criterion_parameter(estimator)
    for criterion in CRITERIA:
        cross_val_predict(
            clone(estimator).set_params(**{parameter: criterion}), X, y, cv=cv, n_jobs=-1
        )


def benchmark_user_estimators() -> None:
    """Time `compare` on the user's estimator against `cross_val_predict` for both criteria."""
    estimators = {
        "Scaler and tree": make_pipeline(StandardScaler(), DecisionTreeClassifier(max_depth=8)),
        "AdaBoost, 20 trees": AdaBoostClassifier(
            DecisionTreeClassifier(max_depth=2), n_estimators=20
        ),
        "Forest": RandomForestClassifier(),
    }
    cv, rows = StratifiedKFold(5, shuffle=True, random_state=0), []
    warm_up_joblib()
    for table in ("Pima", "Phonemes", "MAGIC"):
        frame = TABLE_LOADERS[table]()
        X, y, row = frame.drop(columns="y"), frame["y"], {"Table": table}
        for name, estimator in estimators.items():
            seconds = measure_seconds(partial(run_comparison, frame, estimator=estimator, cv=cv))
            ratio = seconds / measure_seconds(partial(_predict_both_criteria, estimator, X, y, cv))
            row[name] = f"{format_duration(seconds)}, {ratio:.2f}"
        rows.append(row)
    print_table("Your own estimator: time, and ÷ cross_val_predict", pd.DataFrame(rows))


def _fit_stumps(frame: pd.DataFrame) -> Any:
    """Fit a tree of depth one for each numeric column and criterion."""
    y = frame["y"].to_numpy()
    return Parallel(n_jobs=-1, prefer="threads")(
        delayed(DecisionTreeClassifier(criterion=criterion, max_depth=1).fit)(frame[[name]], y)
        for name in frame.columns.drop("y")
        for criterion in CRITERIA
    )


def _compute_mutual_information(frame: pd.DataFrame) -> Any:
    codes = np.column_stack([frame[name].cat.codes for name in frame.columns.drop("y")])
    return mutual_info_classif(codes, frame["y"], discrete_features=True, n_jobs=-1)


def benchmark_gains() -> None:
    """Time `rank_features` against scikit-learn's stumps and mutual information."""
    row_count = 1_000_000
    categorical = make_categorical_frame(row_count, 20)
    text = categorical.astype(dict.fromkeys(categorical.columns.drop("y"), "str"))
    cases = (
        ("10 number columns, 2 classes", make_numeric_frame(row_count, 10), _fit_stumps),
        ("10 number columns, 10 classes", make_numeric_frame(row_count, 10, 10), _fit_stumps),
        ("20 categorical columns", categorical, _compute_mutual_information),
        (
            "20 text columns",
            text,
            lambda frame: _compute_mutual_information(frame.astype("category")),
        ),
    )
    rows = []
    for name, frame, run_baseline in cases:
        split: SplitType = "binary" if "number" in name else "multiway"
        seconds = measure_seconds(partial(api.rank_features, frame, "y", split=split))
        baseline_seconds = measure_seconds(partial(run_baseline, frame))
        rows.append((name, format_duration(seconds), f"{baseline_seconds / seconds:.1f}"))
    columns = ["Table", "Time", "Times faster"]
    print_table("Gains, a million rows", pd.DataFrame(rows, columns=columns))


def benchmark_csv_reading() -> None:
    """Time `read_table` against `pandas.read_csv`."""
    mixed = make_categorical_frame(700_000, 8).join(make_numeric_frame(700_000, 10).iloc[:, :-1])
    cases = (
        ("Numbers", make_numeric_frame(450_000, 30), ",", "."),
        ("Numbers and categories", mixed, ",", "."),
        ("Categories alone", make_categorical_frame(600_000, 20), ",", "."),
        ("Numbers and categories, decimal commas", mixed, ";", ","),
    )
    rows = []
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "table.csv")
        for name, frame, separator, decimal in cases:
            frame.to_csv(path, index=False, sep=separator, decimal=decimal)
            seconds = measure_seconds(partial(read_table, path))
            read_csv = partial(pd.read_csv, path, sep=separator, decimal=decimal)
            ratio = seconds / measure_seconds(read_csv)
            size = f"{path.stat().st_size / 1e6:.0f} MB"
            rows.append((name, size, format_duration(seconds), f"{ratio:.2f}"))
    print_table("Reading a CSV", pd.DataFrame(rows, columns=["File", "Size", "Time", "÷ read_csv"]))


def _profile_comparison(make_frame: Callable[[], pd.DataFrame], metric: str) -> tuple[float, int]:
    """Return the seconds of a warm `compare`, and its peak resident bytes beyond the table."""
    run_comparison(read_bundled_csv("glass"), repeats=1)
    frame, process, finished = make_frame(), psutil.Process(), threading.Event()
    rss_samples = [process.memory_info().rss]

    def sample_memory() -> None:
        while not finished.wait(0.02):
            rss_samples.append(process.memory_info().rss)

    threading.Thread(target=sample_memory, daemon=True).start()
    start = time.perf_counter()
    run_comparison(frame, metric=metric)
    finished.set()
    return time.perf_counter() - start, max(rss_samples) - rss_samples[0]


def _profile_in_subprocess(
    make_frame: Callable[[], pd.DataFrame], metric: str = "balanced_accuracy"
) -> tuple[float, int]:
    """Profile `compare` in a new process, whose memory earlier runs have not affected."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as executor:
        return executor.submit(_profile_comparison, make_frame, metric).result()


def benchmark_large_tables() -> None:
    """Measure the time and memory of `compare` on large tables, against one unconstrained fit."""
    rows = []
    for row_count in (500_000, 1_000_000):
        make_frame = partial(make_numeric_frame, row_count, 12)
        seconds, peak_bytes = _profile_in_subprocess(make_frame)
        frame = make_frame()
        fit_tree = partial(DecisionTreeClassifier().fit, frame.drop(columns="y"), frame["y"])
        ratio, memory = seconds / measure_seconds(fit_tree), f"{peak_bytes / 1e6:,.0f} MB"
        rows.append((f"{row_count:,}", format_duration(seconds), f"{ratio:.2f}", memory))
    columns = ["Rows", "Time", "÷ one plain fit", "Memory beyond the table"]
    print_table("The verdict on 12 number columns", pd.DataFrame(rows, columns=columns))


def benchmark_many_classes() -> None:
    """Measure the time and memory of ROC AUC against balanced accuracy, with 190 classes."""
    make_frame = partial(make_multiclass_frame, 10_000, 190)
    metrics = ("balanced_accuracy", "roc_auc")
    profiles = {metric: _profile_in_subprocess(make_frame, metric) for metric in metrics}
    baseline_seconds, baseline_bytes = profiles["balanced_accuracy"]
    rows = [
        (
            metric,
            format_duration(seconds),
            f"{seconds / baseline_seconds:.2f}",
            f"{peak_bytes / 1e6:,.0f} MB",
            f"{peak_bytes / baseline_bytes:.2f}",
        )
        for metric, (seconds, peak_bytes) in profiles.items()
    ]
    columns = ["Metric", "Time", "Ratio", "Memory", "Ratio "]
    print_table("10,000 rows in 190 classes", pd.DataFrame(rows, columns=columns))
