"""Validation curves of both criteria, from one fit for each fold."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from ..estimators.base import Grid
from ..impurity import Criterion
from ..metrics.base import Metric
from ..model_selection.evaluator import ValidationCurve
from ..model_selection.tuning import choose_candidate, tune_candidates
from ..preprocessing.dataset import Dataset
from ..preprocessing.weights import serialize_class_weight
from ..utils.result import Result, to_records
from .options import ModelOptions
from .split_budget import select_tuning_splits

# The released column names of the scores.
_COLUMN_NAMES = {"train": "training", "test": "held_out"}


@dataclass(frozen=True, eq=False)
class TuningCurves:
    """Both criteria's curves along the scikit-learn parameter named `parameter`."""

    metric: Metric
    parameter: str
    by_criterion: dict[Criterion, ValidationCurve]

    @property
    def grid(self) -> Grid:
        return self.by_criterion["gini"].grid

    def get_best_value(self, criterion: Criterion) -> Any:
        return self.by_criterion[criterion].get_best_value(self.metric)

    def to_frame(self) -> pd.DataFrame:
        frames = (
            pd.DataFrame(
                {"criterion": criterion, self.parameter: pd.array(self.grid)}
                | {_COLUMN_NAMES[partition]: scores for partition, scores in curve.scores.items()}
                | {"leaves": curve.n_leaves}
            )
            for criterion, curve in self.by_criterion.items()
        )
        return pd.concat(frames, ignore_index=True)


@dataclass(frozen=True, eq=False, repr=False)
class DepthCurves(Result):
    """Training and cross-validated scores of both criteria at each `max_depth`.

    Returned by `depth_curves`. `to_frame()` has a row for each criterion and depth, where a
    missing depth is the unlimited tree. `to_dict()` adds each criterion's `best_depth`. The
    curves come from the splits on which `compare` tunes; setting `repeats` uses all.

    Attributes
    ----------
    curves : TuningCurves
        The scores as arrays, by criterion.
    class_weight : "balanced", dict or None
        The class weights in use.
    """

    curves: TuningCurves
    class_weight: str | dict[str, float] | None

    def to_frame(self) -> pd.DataFrame:
        return self.curves.to_frame().astype({"max_depth": "Int64"})

    def to_dict(self) -> dict[str, Any]:
        curves = self.curves
        return {
            "metric": curves.metric.name,
            "class_weight": self.class_weight,
            "best_depth": {name: curves.get_best_value(name) for name in curves.by_criterion},
            "curves": to_records(self.to_frame()),
        }


def compute_depth_curves(
    dataset: Dataset, options: ModelOptions, depths: Grid | None = None
) -> DepthCurves:
    """Score these depths; by default each up to 30 that limits some tree, and no limit."""
    metric = options.get_metric(dataset)
    evaluator = select_tuning_splits(options.make_evaluator(dataset), options, metric)
    grid = tuple(sorted(set(depths), key=lambda depth: depth or np.inf)) if depths else None
    space = replace(options.make_search_space(dataset), grid=grid)
    best, _ = choose_candidate(evaluator, tune_candidates(evaluator, space, metric), metric)
    return DepthCurves(
        TuningCurves(metric, best.variant.tuned_parameter, best.curves),
        serialize_class_weight(best.variant.class_weight, dataset.classes),
    )
