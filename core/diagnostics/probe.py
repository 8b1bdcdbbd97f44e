"""The quick tree that confirms what the audit's screens suggest."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..estimators.base import TrainingData
from ..estimators.tree import DEPTH_GRID, TreeSpec
from ..metrics.confusion import ConfusionCounts
from ..metrics.registry import BALANCED_ACCURACY
from ..model_selection.evaluator import Evaluator
from ..model_selection.splits import CVOptions, make_blocked_cv, make_cv
from ..model_selection.splitters import Splitter
from ..preprocessing.dataset import Dataset
from ..preprocessing.row_keys import compute_class_quotas
from ..utils.arrays import FloatArray, IntArray
from ..utils.cluster import use_cluster

MIN_CLASS_SIZE = 5  # smaller classes can be neither learnt nor scored
MIN_SCORE_DROP = 0.05  # a smaller difference in balanced accuracy is within the probe's noise
MIN_DUPLICATE_FRACTION = 0.02  # fewer duplicates change a score by less than one point
PROBE_TREE = TreeSpec(criterion="gini", class_weight="balanced")
_MIN_ROWS, _MAX_CELLS = 600, 15_000
# Values of `Proposal.min_drop`: adopt on the screen alone; only show the score.
ALWAYS, NEVER = -math.inf, math.inf


class Proposal(NamedTuple):
    """A splitter to adopt if the probe's score falls by `min_drop`. `strength` ranks proposals."""

    splitter: Splitter
    min_drop: float
    strength: float = 0.0

    def get_rank(self) -> tuple[float, float]:
        return self.min_drop, -self.strength


def _compute_mean_recall(counts: ConfusionCounts, _: int) -> FloatArray:
    """Average over the classes that are large enough, since not even a leak finds the others."""
    is_scored = counts.support >= MIN_CLASS_SIZE
    return np.asarray(counts.recall @ is_scored / max(is_scored.sum(), 1) * (is_scored.sum() > 1))


MEAN_RECALL = replace(BALANCED_ACCURACY, formula=_compute_mean_recall)


def sample_probe_rows(dataset: Dataset) -> IntArray:
    """Return the indices of as many rows as a probe can afford, in whole groups if grouped."""
    row_count = max(_MIN_ROWS, _MAX_CELLS // max(len(dataset.features), 5))
    quotas = compute_class_quotas(dataset.y, min(row_count, dataset.row_count))
    return dataset.splitter.sample_rows(dataset.y, quotas, dataset.groups)


def score_probe(dataset: Dataset, *, is_blocked: bool = False) -> float:
    """Return the balanced accuracy of a class-weighted Gini tree at its best depth."""
    cv = (make_blocked_cv if is_blocked else make_cv)(dataset, CVOptions(n_splits=5, n_repeats=1))
    evaluator = Evaluator(TrainingData.from_dataset(dataset), cv)
    # These fits are quicker than sending their sample, which would also replace the table there.
    with use_cluster(None):
        [curve] = evaluator.compute_curves([PROBE_TREE], MEAN_RECALL, DEPTH_GRID)
    return float(curve.scores["test"].max())
