"""A first verdict from a sample, to show while a large dataset is still being fitted."""

import math
from dataclasses import replace

from ..model_selection.evaluator import Evaluator
from ..preprocessing.dataset import Dataset
from ..utils.progress import CPU_COUNT, get_progress
from .compare import compare_criteria
from .options import ModelOptions
from .split_budget import select_folds, select_scoring_repeats, select_tuning_splits
from .verdict import Verdict

SAMPLE_ROWS = 6000
# Below either size, the final verdict follows too soon for a provisional one to help.
_MIN_LARGE_ROWS, _MIN_LARGE_CELLS = 4 * SAMPLE_ROWS, 600_000


def is_large(dataset: Dataset) -> bool:
    """Tell whether the verdict takes long enough to be preceded by a provisional one."""
    cell_count = dataset.row_count * len(dataset.features)
    return dataset.row_count > _MIN_LARGE_ROWS and cell_count > _MIN_LARGE_CELLS


def compute_provisional_verdict(dataset: Dataset, options: ModelOptions) -> Verdict:
    sample = replace(dataset.sample(SAMPLE_ROWS), is_provisional=True)
    return compare_criteria(sample, replace(options, folds=5, repeats=1))


def compute_final_verdict(
    dataset: Dataset, options: ModelOptions, evaluator: Evaluator, provisional: Verdict | None
) -> Verdict:
    """Compare the criteria on all rows, with a time forecast from the provisional verdict."""
    if provisional:
        get_progress().forecast_seconds = _forecast_seconds(provisional, options, evaluator)
    return compare_criteria(dataset, options, evaluator)


def _forecast_seconds(provisional: Verdict, options: ModelOptions, evaluator: Evaluator) -> float:
    """Extrapolate the sample's fit times as n log² n, since a fit sorts rows at every level."""
    full_cost, sample_cost = (
        rows * math.log(rows) ** 2 for rows in (evaluator.row_count, provisional.dataset.row_count)
    )
    metric, search = provisional.metric, provisional.details.results.search
    scoring = select_scoring_repeats(select_folds(evaluator, options, metric), options)
    n_tuning_splits = len(select_tuning_splits(scoring, options, metric).cv.splits)
    seconds = sum(
        curve.fit_seconds * n_tuning_splits
        for candidate in search.candidates[: 1 if options.spec_class.is_ensemble else None]
        for curve in candidate.curves.values()
    )
    if not options.spec_class.is_ensemble:
        refits = search.evaluations.values()
        seconds += sum(refit.fit_seconds for refit in refits) * len(scoring.cv.splits)
    n_workers = min(CPU_COUNT, len(search.evaluations) * len(scoring.cv.splits))
    return seconds * full_cost / sample_cost / n_workers
