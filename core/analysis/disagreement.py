"""A fitted pair of trees, and how often the other criterion would choose a different split."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..estimators.base import EstimatorSpec, TrainingData
from ..estimators.tree import FittedTree, PrunedTreeSpec, TreeSpec
from ..impurity import Criterion
from ..preprocessing.dataset import Dataset
from ..tree.divergence import OTHER_CRITERION, TreePair, classify_divergence
from ..tree.labeled_tree import LabeledTree
from ..tree.structure import TreeStructure
from ..utils.arrays import BoolArray, FloatArray, IntArray
from ..utils.parallel import run_tasks

_MAX_CHECKED_SPLITS = 1000


def fit_tree_pair(
    dataset: Dataset, specs: Iterable[EstimatorSpec], train_mask: BoolArray | None = None
) -> TreePair:
    """Fit a Gini and an entropy tree spec, in that order, on `train_mask` or else on all rows."""
    gini_spec, entropy_spec = specs
    gini, entropy = run_tasks(
        "Fitting both trees",
        _fit_tree,
        TrainingData.from_dataset(dataset),
        [(gini_spec, train_mask), (entropy_spec, train_mask)],
        rows_per_task=dataset.row_count,
        are_fits=True,
    )
    return TreePair(
        X=dataset.X,
        y=dataset.y,
        trees={"gini": gini.tree, "entropy": entropy.tree},
        class_weights=gini.class_weights,
        min_samples_leaf=gini_spec.min_samples_leaf,
        stop_cause="pruning" if isinstance(gini_spec, PrunedTreeSpec) else "depth limit",
    )


def _fit_tree(data: TrainingData, task: tuple[EstimatorSpec, BoolArray | None]) -> FittedTree:
    spec, train_mask = task
    assert isinstance(spec, TreeSpec)
    return spec.fit_estimator(data, train_mask)


def label_trees(
    pair: TreePair, dataset: Dataset, threshold: float | None = None, focus_class: str | None = None
) -> dict[Criterion, LabeledTree]:
    """Attach the names of `dataset`, and any decision threshold, to both trees."""
    focus_index = dataset.get_class_index(focus_class)
    return {
        criterion: LabeledTree(tree, criterion, dataset, pair.class_weights, threshold, focus_index)
        for criterion, tree in pair.trees.items()
    }


@dataclass(frozen=True)
class Disagreement:
    """How many of the checked splits the other criterion would replace, excluding ties.

    `split_count` is the number of splits in both trees, checked or not.
    """

    checked_count: int
    disagreement_count: int
    split_count: int

    @property
    def rate(self) -> float:
        return self.disagreement_count / max(self.checked_count, 1)

    def to_dict(self) -> dict[str, Any]:
        """Return the counts of splits, and the disagreement rate, under their released keys."""
        return {
            "asked": self.checked_count,
            "disagreed": self.disagreement_count,
            "questions": self.split_count,
            "rate": self.rate,
        }


def count_disagreements(pair: TreePair) -> Disagreement:
    """Refit each split of both trees, on the same rows, with the other criterion.

    Above `_MAX_CHECKED_SPLITS`, check a seeded random sample of the splits.
    """
    splits = [
        (criterion, node, row_indices)
        for criterion, tree in pair.trees.items()
        for node, row_indices in _iter_split_rows(tree, pair.X)
    ]
    sample = np.random.default_rng(0).permutation(len(splits))[:_MAX_CHECKED_SPLITS]
    tasks = [splits[index] for index in np.sort(sample)]
    results = run_tasks(
        "Checking each split",
        _is_disagreement,
        pair,
        tasks,
        rows_per_task=100,
    )
    return Disagreement(len(results), sum(results), len(splits))


def _iter_split_rows(tree: TreeStructure, X: FloatArray) -> Iterator[tuple[int, IntArray]]:
    """Yield each split node with the indices of its rows. `tree` must be fitted on all of X."""
    # With depth-first numbering, the rows of a node are contiguous once sorted by leaf.
    leaves, nodes = tree.apply(X), np.flatnonzero(tree.is_split)
    order = np.argsort(leaves, kind="stable")
    starts = np.searchsorted(leaves[order], nodes)
    stops = starts + tree.node_row_counts[nodes]
    for node, start, stop in zip(nodes.tolist(), starts, stops, strict=True):
        yield node, order[start:stop]


def _is_disagreement(pair: TreePair, task: tuple[Criterion, int, IntArray]) -> bool:
    """Return whether a stump with the other criterion strictly disagrees with a node's split."""
    criterion, node, row_indices = task
    X, y, other = pair.X[row_indices], pair.y[row_indices], OTHER_CRITERION[criterion]
    spec = TreeSpec(criterion=other, max_depth=1, min_samples_leaf=pair.min_samples_leaf)
    stump = TreeStructure(spec.make_estimator().fit(X, y, pair.class_weights[y]))
    if not stump.depth:
        return False
    left_masks = {
        criterion: pair.trees[criterion].get_left_mask(node, pair.X, row_indices),
        other: stump.get_left_mask(0, pair.X, row_indices),
    }
    return classify_divergence(pair, row_indices, left_masks)[0] == "disagreement"
