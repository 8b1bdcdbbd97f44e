"""A verdict's two models fitted on all rows: importances, differing predictions and divergences."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ..estimators.base import EstimatorSpec, TrainingData
from ..estimators.forest import ForestSpec
from ..impurity import CRITERIA, Criterion
from ..model_selection.splits import CVOptions, make_cv
from ..preprocessing.dataset import Dataset
from ..preprocessing.weights import compute_class_weights
from ..tree.conditions import DecisionPath, format_path
from ..tree.divergence import Divergence, NodePair, TreePair, find_divergences, is_same_partition
from ..tree.labeled_tree import LabeledTree
from ..utils.arrays import FloatArray, IntArray
from ..utils.parallel import run_tasks
from ..utils.result import Result, to_records
from .disagreement import Disagreement, count_disagreements, fit_tree_pair, label_trees
from .verdict import Verdict, get_cv_verdict

_NOT_TESTED = -1
_MIN_REPEATED_ROWS = 2000


@dataclass(frozen=True, eq=False, repr=False)
class FittedModels:
    """The feature importances and the out-of-fold predictions of both criteria's models.

    `y_pred` has one entry per row of the dataset, `_NOT_TESTED` for a row in no test fold. It is
    from the first repeat only, so that every count matches one table of rows.
    """

    verdict: Verdict
    y_pred: dict[Criterion, IntArray]
    importances: pd.DataFrame

    @property
    def class_weights(self) -> FloatArray:
        class_weight = self.verdict.details.results.specs["gini"].class_weight
        return compute_class_weights(self.verdict.dataset.class_sizes, class_weight)

    @property
    def differing_indices(self) -> IntArray:
        return np.flatnonzero(self.y_pred["gini"] != self.y_pred["entropy"])

    @property
    def test_row_count(self) -> int:
        return int(np.count_nonzero(self.y_pred["gini"] != _NOT_TESTED))

    @property
    def differing_fraction(self) -> float:
        return len(self.differing_indices) / self.test_row_count

    @property
    def correct_counts(self) -> dict[str, int]:
        """The number of differing rows that each criterion, or "neither", predicts correctly."""
        indices, y_true = self.differing_indices, self.verdict.dataset.y
        counts: dict[str, int] = {
            criterion: int((y_pred[indices] == y_true[indices]).sum())
            for criterion, y_pred in self.y_pred.items()
        }
        return counts | {"neither": len(indices) - sum(counts.values())}

    def get_differing_rows(self, max_rows: int | None = None) -> pd.DataFrame:
        """Return the differing rows, prefixed by row number, true class and both predictions."""
        dataset, indices = self.verdict.dataset, self.differing_indices[:max_rows]
        classes, rows = np.array(dataset.classes), dataset.frame.iloc[indices]
        prefix = {
            "Row": rows.index + 1,
            "True class": classes[dataset.y[indices]],
            "Gini predicts": classes[self.y_pred["gini"][indices]],
            "Entropy predicts": classes[self.y_pred["entropy"][indices]],
        }
        rows = rows.rename(columns={name: f"{name} (column)" for name in prefix})
        return pd.concat([pd.DataFrame(prefix, index=rows.index), rows], axis=1)


@dataclass(frozen=True, eq=False, repr=False)
class FittedTrees(FittedModels):
    """Two single trees and their divergences, without the costly disagreement count."""

    pair: TreePair
    trees: dict[Criterion, LabeledTree]
    shared_nodes: list[NodePair]
    partings: list[Divergence]

    @property
    def first_nodes(self) -> NodePair:
        """The nodes of the first divergence, or the roots if there is none."""
        return self.partings[0].nodes if self.partings else dict.fromkeys(CRITERIA, 0)

    def get_path(self, divergence: Divergence) -> DecisionPath:
        return self.trees["gini"].get_path(divergence.nodes["gini"])

    def find_node_pair(self, criterion: Criterion, node: int) -> NodePair | None:
        """Return the nodes of both trees that hold the rows of `node`, if there are two."""
        pairs = (*self.shared_nodes, *(divergence.nodes for divergence in self.partings))
        return next((nodes for nodes in pairs if nodes[criterion] == node), None)


@dataclass(frozen=True)
class RepeatDifference:
    """The fraction of Gini's out-of-fold predictions that change in the second repeat.

    That repeat has another seed and, unless the splitter fixes them, other folds.
    """

    fraction: float
    row_count: int
    has_other_folds: bool


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(FittedModels, Result):
    """The base class of the results of `compare_trees`."""

    repeat_difference: RepeatDifference

    def to_dict(self) -> dict[str, Any]:
        return {
            "model": self.verdict.model,
            "class_weight": self.verdict.class_weight,
            "max_depth": self.verdict.max_depth,
            "predicted_differently": self.differing_fraction,
            "gini_against_itself": self.repeat_difference.fraction,
            "right_when_different": self.correct_counts,
            "importances": to_records(self.importances),
        }


@dataclass(frozen=True, eq=False, repr=False)
class ForestComparison(Comparison):
    """The result of `compare_trees` for ensembles, whose randomized trees cannot be paired.

    `to_frame()` returns `importances`. `to_dict()` has the keys `model`, `class_weight`,
    `max_depth`, `predicted_differently`, `gini_against_itself`, `right_when_different` and
    `importances`.

    Attributes
    ----------
    verdict : Verdict
        The cross-validation that chose the two models.
    importances : DataFrame
        The impurity-based importance of each column `name` under `gini` and `entropy`, summed
        over its one-hot features.
    differing_fraction : float
        The fraction of out-of-fold predictions that differ, in the first repeat.
    """

    def to_frame(self) -> pd.DataFrame:
        return self.importances


@dataclass(frozen=True, eq=False, repr=False)
class TreeComparison(FittedTrees, Comparison):
    """The result of `compare_trees` for single trees.

    `to_frame()` has one row per divergence, with both splits scored under both criteria.
    `to_dict()` has the keys of `ForestComparison`, and `ccp_alpha`, `nodes`, `shared_nodes`,
    `partings` and `disagreement`.

    Attributes
    ----------
    verdict, importances, differing_fraction
        As in `ForestComparison`.
    partings : list of Divergence
        The nodes where the trees diverge, from the root down, with `depth`, `row_count`, `cause`.
    disagreement : Disagreement
        Its `rate` is the fraction of splits that the other criterion would replace, without ties.
    """

    disagreement: Disagreement

    def to_frame(self) -> pd.DataFrame:
        combinations = [(tree, scorer) for tree in CRITERIA for scorer in CRITERIA]
        gain_columns = [f"{tree}_question_{scorer}_gain" for tree, scorer in combinations]
        rows = [
            (
                format_path(self.get_path(divergence)) or "the root",
                divergence.row_count,
                divergence.cause,
                self.trees["gini"].get_node(divergence.nodes["gini"]).condition_text,
                self.trees["entropy"].get_node(divergence.nodes["entropy"]).condition_text,
                *(divergence.gains.get(tree, {}).get(scorer) for tree, scorer in combinations),
            )
            for divergence in self.partings
        ]
        columns = ["where", "rows", "cause", "gini_question", "entropy_question", *gain_columns]
        return pd.DataFrame(rows, columns=columns)

    def to_dict(self) -> dict[str, Any]:
        return super().to_dict() | {
            "ccp_alpha": self.verdict.ccp_alpha,
            "nodes": {criterion: tree.n_nodes for criterion, tree in self.trees.items()},
            "shared_nodes": len(self.shared_nodes),
            "partings": to_records(self.to_frame()),
            "disagreement": self.disagreement.to_dict(),
        }


def compare_models(verdict: Verdict) -> Comparison:
    """Fit both tuned models and, for single trees, also count their disagreements."""
    models = fit_models(verdict)
    values: dict[str, Any] = vars(models) | {"repeat_difference": _compare_repeats(models)}
    if isinstance(models, FittedTrees):
        return TreeComparison(**values, disagreement=count_disagreements(models.pair))
    return ForestComparison(**values)


def _compare_repeats(models: FittedModels) -> RepeatDifference:
    """Compare Gini with itself. If only one repeat was run, run enough folds of a second."""
    results = get_cv_verdict(models.verdict).details.results
    dataset, options, cv = results.dataset, results.options, results.cv
    if cv.n_repeats > 1:
        predictions, split = results.evaluations["gini"].predictions[1], cv.splits[cv.n_splits]
    else:
        next_cv = make_cv(dataset, CVOptions(cv.n_planned_splits, 1, options.seed + 1))
        split = next_cv.splits[0]
        n_splits = min(math.ceil(_MIN_REPEATED_ROWS / len(split.test_indices)), next_cv.n_splits)
        evaluator = results.evaluator.replace_cv(next_cv.limit_folds(n_splits))
        [evaluation] = evaluator.evaluate([results.specs["gini"].offset_seed(1)])
        [predictions] = options.apply_threshold(evaluation, dataset).predictions
    first_labels = models.y_pred["gini"][predictions.indices]
    is_different = (first_labels != predictions.y_pred)[first_labels != _NOT_TESTED]
    has_other_folds = not np.array_equal(split.test_indices, cv.splits[0].test_indices)
    row_count = len(is_different)
    return RepeatDifference(int(is_different.sum()) / max(row_count, 1), row_count, has_other_folds)


def fit_models(verdict: Verdict) -> FittedModels:
    """Fit both tuned models on all rows, with the verdict's class weights and pruning."""
    dataset, specs = verdict.dataset, list(verdict.details.results.specs.values())
    y_pred = {criterion: _get_out_of_fold_labels(verdict, criterion) for criterion in CRITERIA}
    if verdict.settings.spec_class.is_ensemble:
        forest_importances = run_tasks(
            "Fitting both forests",
            _compute_forest_importances,
            TrainingData.from_dataset(dataset),
            specs,
            rows_per_task=dataset.row_count,
            are_fits=True,
            holds_gil=True,
        )
        return FittedModels(verdict, y_pred, _sum_by_column(dataset, forest_importances))
    pair = fit_tree_pair(dataset, specs)
    importances = _sum_by_column(dataset, [tree.importances for tree in pair.trees.values()])
    trees = label_trees(pair, dataset, verdict.threshold, verdict.settings.focus_class)
    return FittedTrees(verdict, y_pred, importances, pair, trees, *find_divergences(pair))


def _get_out_of_fold_labels(verdict: Verdict, criterion: Criterion) -> IntArray:
    predictions = get_cv_verdict(verdict).details.results.evaluations[criterion].predictions[0]
    y_pred = np.full(verdict.dataset.row_count, _NOT_TESTED)
    y_pred[predictions.indices] = predictions.y_pred
    return y_pred


def _compute_forest_importances(data: TrainingData, spec: EstimatorSpec) -> FloatArray:
    """Fit a forest and sum the feature importances of its trees."""
    assert isinstance(spec, ForestSpec)
    return np.asarray(np.sum([tree.importances for tree in spec.fit(data).trees], axis=0))


def _sum_by_column(dataset: Dataset, feature_importances: list[FloatArray]) -> pd.DataFrame:
    """Normalize each criterion's importances, sum them by source column, and sort descending."""
    names = np.array([source.name for source, _ in dataset.encoding.features])
    by_feature = pd.DataFrame(dict(zip(CRITERIA, feature_importances, strict=True)))
    by_column = (by_feature / by_feature.sum()).groupby(names).sum()
    order = np.argsort(-by_column.sum(axis=1).to_numpy(), kind="stable")
    return by_column.iloc[order].reset_index(names="name")


@dataclass(frozen=True, eq=False)
class RowPaths:
    """The `nodes` from the root to the leaf of one row of the dataset, in both trees.

    The first `shared_depth` of them partition the rows identically in both.
    """

    row_index: int
    trees: dict[Criterion, LabeledTree]
    nodes: dict[Criterion, list[int]]
    shared_depth: int


def trace_row(verdict: Verdict, row_index: int) -> RowPaths:
    """Refit the trees of the first fold that tests a row, and return the row's paths in them.

    Trees fitted on all rows have seen its class, so would not explain its out-of-fold prediction.
    """
    dataset, results = verdict.dataset, verdict.details.results
    split = next(split for split in results.cv.splits if row_index in split.test_indices)
    pair = fit_tree_pair(dataset, results.specs.values(), split.train_mask)
    paths = {
        criterion: tree.get_node_path(tree.apply(pair.X[[row_index]])[0])
        for criterion, tree in pair.trees.items()
    }
    # The traced row stays last.
    row_indices, depth = np.append(np.flatnonzero(split.train_mask), row_index), 0
    while True:
        nodes = {criterion: path[depth] for criterion, path in paths.items()}
        left_masks = pair.get_left_masks(nodes, row_indices)
        if not is_same_partition(left_masks):
            return RowPaths(
                row_index,
                label_trees(pair, dataset, verdict.threshold, verdict.settings.focus_class),
                paths,
                depth,
            )
        row_indices, depth = row_indices[left_masks["gini"] == left_masks["gini"][-1]], depth + 1
