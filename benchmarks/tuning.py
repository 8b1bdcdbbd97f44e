"""Measure what the final model loses on fresh rows by being tuned on a part of the splits."""

import json
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, partial
from typing import Any

import numpy as np
import pandas as pd

from core.analysis.inputs import prepare_dataset
from core.analysis.options import ModelOptions
from core.analysis.split_budget import select_tuning_splits
from core.estimators.base import EstimatorSpec
from core.estimators.predictions import Predictions
from core.model_selection.evaluator import ValidationCurve
from core.model_selection.splits import CrossValidation
from core.preprocessing.new_rows import read_new_rows
from core.preprocessing.options import DatasetOptions
from core.utils.files import write_atomically

from .calibration.populations import draw_sample, load_real_table
from .output import print_table
from .public_tables import CACHE_DIRECTORY

CHECKPOINT_PATH = CACHE_DIRECTORY / "tuning-checkpoint.json"
_LARGE_TABLES = ("magic", "letter", "pen_digits", "road_accidents", "shuttle")
_MEDIUM_TABLES = (*_LARGE_TABLES, "satellite", "phoneme", "texture", "marketing", "spambase")
_SMALL_TABLES = (
    *_MEDIUM_TABLES,
    *("hypothyroid", "page_blocks", "car_evaluation", "yeast", "contraceptive", "wine_quality"),
    *("digits", "software_defects", "titanic", "segment", "splice", "skillcraft"),
)
# The row count of a sample, the tables that leave enough fresh rows, and the samples of each.
_SETTINGS = ((300, _SMALL_TABLES, 6), (2000, _MEDIUM_TABLES, 4), (8000, _LARGE_TABLES, 2))
# One search is a noisy draw, so each side is a mean over random subsets of a larger set of repeats.
_EXTRA_REPEATS, _SUBSET_COUNT = 3, 60
_MAX_TEST_ROWS = 10_000


def _average_curves(curves: Sequence[ValidationCurve]) -> ValidationCurve:
    scores = np.mean([curve.scores["test"] for curve in curves], axis=0)
    return replace(curves[0], scores={"test": scores})


def measure_loss(key: str, row_count: int, seed: int) -> float:
    """Return the balanced accuracy after tuning on all splits, minus that after the default."""
    sample, test_set = draw_sample(partial(load_real_table, key), row_count, seed)
    options = ModelOptions()
    dataset = prepare_dataset(sample, "y", DatasetOptions(shuffle=True), options)
    metric, space = options.get_metric(dataset), options.make_search_space(dataset)
    evaluator, grid = options.make_evaluator(dataset), space.get_grid(row_count)
    rows = read_new_rows(dataset, test_set[:_MAX_TEST_ROWS])
    assert rows.y is not None
    indices = np.flatnonzero(rows.y >= 0)
    X_test, y_test, rng = rows.X[indices], rows.y[indices], np.random.default_rng(seed)
    repeats = [
        replace(options, seed=index, repeats=1).make_evaluator(dataset)
        for index in range(evaluator.cv.n_repeats + _EXTRA_REPEATS)
    ]

    @cache
    def score_final_model(spec: EstimatorSpec) -> float:
        probabilities = spec.fit(evaluator.data).predict_proba(X_test)
        return metric.score(Predictions(indices, y_test, probabilities))

    def score_searches(cv: CrossValidation, choose: Callable[[ValidationCurve], Any]) -> float:
        """Average the final models' scores over searches on as many splits as `cv` has."""
        curves = [
            repeat.limit_folds(cv.n_splits).compute_curves(space.specs, metric, grid)
            for repeat in repeats
        ]
        scores = []
        for _ in range(_SUBSET_COUNT):
            subset = [curves[index] for index in rng.choice(len(curves), cv.n_repeats, False)]
            choices = [
                (curve.scores["test"][grid.index(depth)], spec.replace_tuned_value(depth))
                for spec, *by_repeat in zip(space.specs, *subset, strict=True)
                for curve in [_average_curves(by_repeat)]
                for depth in [choose(curve)]
            ]
            by_variant = zip(choices[::2], choices[1::2], strict=True)
            best = max(by_variant, key=lambda pair: sum(score for score, _ in pair))
            scores += [score_final_model(spec) for _, spec in best]
        return float(np.mean(scores))

    reference = score_searches(evaluator.cv, lambda curve: grid[curve.scores["test"].argmax()])
    tuning_cv = select_tuning_splits(evaluator, options, metric).cv
    return reference - score_searches(tuning_cv, lambda curve: curve.get_best_value(metric))


def main() -> None:
    """Measure the tables that the checkpoint lacks, and print the mean loss by sample size."""
    CHECKPOINT_PATH.parent.mkdir(exist_ok=True)
    losses = json.loads(CHECKPOINT_PATH.read_text()) if CHECKPOINT_PATH.exists() else {}
    records = []
    for row_count, keys, n_samples in _SETTINGS:
        for key in keys:
            if (name := f"{key}, {row_count}") not in losses:
                losses[name] = [measure_loss(key, row_count, seed) for seed in range(n_samples)]
                write_atomically({CHECKPOINT_PATH: json.dumps(losses).encode()})
            records += [(f"{row_count:,}", 100 * loss) for loss in losses[name]]
    records += [("All", loss) for _, loss in records]
    by_size = pd.DataFrame(records, columns=["Rows", "loss"]).groupby("Rows", sort=False)["loss"]
    summary = by_size.agg(Samples="size", Loss="mean", Error="sem").round(2).reset_index()
    print_table("Points lost by the final model, with the standard error", summary)
    CHECKPOINT_PATH.unlink()


if __name__ == "__main__":
    main()
