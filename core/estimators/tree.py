"""scikit-learn's decision tree, tuned by `max_depth` or by cost-complexity pruning."""

import math
import threading
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from ..preprocessing.weights import compute_class_weights
from ..tree.structure import TreeStructure
from ..tree.subtrees import Subtrees, get_depth_subtrees, get_pruned_subtrees
from ..utils.arrays import FloatArray, IntArray
from .base import (
    EstimatorSpec,
    FittedModel,
    Grid,
    GridPredictions,
    TrainingData,
    TrainRows,
    TreeSize,
)
from .predictions import Probabilities, StagedPredictions, count_by_entry

DEPTH_GRID: Grid = (*range(1, 31), None)
_ALPHAS_PER_DECADE = 10


class _ThreadLocalRng(threading.local):
    """Reseeding a RandomState takes far less time than constructing one."""

    def __init__(self) -> None:
        self._rng = np.random.RandomState()

    def reseed(self, seed: int) -> np.random.RandomState:
        self._rng.seed(seed)
        return self._rng


_thread_rng = _ThreadLocalRng()


@dataclass(frozen=True, eq=False)
class FittedTree(FittedModel):
    tree: TreeStructure
    class_weights: FloatArray

    @property
    def size(self) -> TreeSize:
        return TreeSize(self.tree.n_leaves, self.tree.depth)

    @property
    def value_count(self) -> float:
        return self.tree.probabilities.size

    def predict_proba(self, X: FloatArray) -> Probabilities:
        return self._get_node_probabilities(self.tree.apply(X))

    def predict_grid(self, X: FloatArray, y: IntArray, grid: Grid) -> GridPredictions:
        tree, subtrees = self.tree, self._get_subtrees(grid)
        nodes = np.flatnonzero(subtrees.start < subtrees.stop)
        start, stop, leaves = subtrees.start[nodes], subtrees.stop[nodes], tree.apply(X)
        rates, labels = self._predict_nodes(nodes)
        leaf_counts = count_by_entry(leaves, y, tree.probabilities.shape)
        train, test = (
            StagedPredictions(rates, labels, counts, start, stop, len(grid))
            for counts in (
                self._count_training_rows(nodes),
                tree.sum_over_leaves(leaf_counts)[nodes],
            )
        )
        # Nodes are numbered depth first, so a row's entry is the last active one up to its leaf.
        stages = np.arange(len(grid))[:, None]
        active = np.arange(len(nodes), dtype=np.int32) * ((start <= stages) & (stages < stop))
        row_entries = np.maximum.accumulate(active, axis=1)[
            :, nodes.searchsorted(leaves, "right") - 1
        ]
        n_leaves = test.sum_by_stage(np.ones(len(nodes)))[:, 0]
        return GridPredictions({"train": [train], "test": [test]}, n_leaves, row_entries)

    def select_leaves(self, subtree: Subtrees) -> "FittedPrunedTree":
        """Prune to the only subtree of this sequence."""
        leaf_nodes = np.flatnonzero(subtree.start < subtree.stop)
        return FittedPrunedTree(self.tree, self.class_weights, leaf_nodes)

    def _count_training_rows(self, nodes: IntArray) -> FloatArray:
        """Recover each node's row counts by class from its weighted fractions."""
        weights = self.tree.probabilities[nodes] * self.tree.node_weights[nodes, None]
        return np.asarray(np.rint(weights / self.class_weights))

    def _predict_nodes(self, nodes: IntArray) -> tuple[FloatArray, IntArray]:
        """Return the nodes' unweighted class rates, and their labels by weight."""
        rates = fractions = self.tree.probabilities[nodes]
        if (self.class_weights != 1).any():
            counts = self._count_training_rows(nodes)
            rates = counts / counts.sum(axis=1, keepdims=True)
        return rates, fractions.argmax(axis=1)

    def _get_node_probabilities(self, nodes: IntArray) -> Probabilities:
        is_reached = np.bincount(nodes) > 0
        rates, labels = self._predict_nodes(np.flatnonzero(is_reached))
        return Probabilities(rates, (is_reached.cumsum(dtype=np.int32) - 1)[nodes], labels)

    def _get_subtrees(self, grid: Grid) -> Subtrees:
        return get_depth_subtrees(self.tree, np.array([depth or np.inf for depth in grid]))


@dataclass(frozen=True, eq=False)
class FittedPrunedTree(FittedTree):
    """`tree` is unpruned, and `leaf_nodes` are its nodes that are leaves after pruning."""

    leaf_nodes: IntArray

    @property
    def size(self) -> TreeSize:
        # With ccp_alpha=0, `leaf_nodes` can lie below a pure node, which counts as one leaf.
        n_leaves = min(len(self.leaf_nodes), self.tree.n_leaves)
        return TreeSize(n_leaves, int(self.tree.node_depths[self.leaf_nodes].max()))

    def predict_proba(self, X: FloatArray) -> Probabilities:
        # Nodes are numbered depth first, so a leaf lies under the last pruned leaf before it.
        indices = self.leaf_nodes.searchsorted(self.tree.apply(X), "right") - 1
        return self._get_node_probabilities(self.leaf_nodes[indices])

    def _get_subtrees(self, grid: Grid) -> Subtrees:
        return get_pruned_subtrees(self.tree, np.array(grid))


@dataclass(frozen=True, kw_only=True)
class TreeSpec(EstimatorSpec):
    label: ClassVar[str] = "tree"
    estimator_class: ClassVar[str] = "sklearn.tree.DecisionTreeClassifier"
    tuned_parameter: ClassVar[str] = "max_depth"

    def fit(self, data: TrainingData, train_rows: TrainRows = None) -> FittedTree:
        return self.derive_fit(self.base.fit_estimator(data, train_rows))

    def fit_estimator(self, data: TrainingData, train_rows: TrainRows = None) -> FittedTree:
        """Run scikit-learn's own fit. Rows outside `train_rows` get weight 0, to save a copy."""
        from sklearn import config_context

        y = data.compact_y
        counts = np.ones(len(y), dtype=bool) if train_rows is None else train_rows
        counts = counts if counts.dtype == bool else np.bincount(counts, minlength=len(y))
        sample_weight = counts.astype(float)
        class_sizes = np.bincount(y, sample_weight, data.n_classes).astype(np.intp)
        class_weights = compute_class_weights(class_sizes, self.class_weight)
        # min_samples_leaf and the side for unseen missing values go by row count, not by weight.
        needs_row_counts = self.min_samples_leaf > 1 or data.has_missing_values
        if self.class_weight:
            sample_weight *= class_weights[y]
        elif data.first_duplicate_indices is not None and not needs_row_counts:
            merged = np.bincount(data.first_duplicate_indices, sample_weight, len(y))
            sample_weight = merged.astype(float, copy=False)
        estimator = self.make_estimator()
        estimator.class_weight, estimator.random_state = None, _thread_rng.reseed(self.random_state)
        # Input validation takes longer than a small fit, but it also locates the missing values.
        with config_context(skip_parameter_validation=True):
            estimator.fit(data.X, y, sample_weight, check_input=data.has_missing_values)
        return FittedTree(TreeStructure(estimator), class_weights)

    def make_grid(self, row_count: int) -> Grid:
        return DEPTH_GRID

    @property
    def unconstrained(self) -> "TreeSpec":
        return self.replace_tuned_value(None)

    def can_reuse_fit(self, size: TreeSize) -> bool:
        # A truncated tree breaks ties differently from a fit with max_depth.
        return self.max_depth is None or size.depth < self.max_depth

    @property
    def base(self) -> "TreeSpec":
        return self

    def derive_fit(self, related_fit: FittedModel) -> FittedTree:
        assert isinstance(related_fit, FittedTree)
        return FittedTree(related_fit.tree, related_fit.class_weights)

    @property
    def approximation(self) -> "TreeSpec":
        return TruncatedTreeSpec(**vars(self)) if self.max_depth else self


@dataclass(frozen=True, kw_only=True)
class TruncatedTreeSpec(TreeSpec):
    """The unlimited tree, cut at `max_depth`. It differs from a real fit only in how ties break."""

    @property
    def unconstrained(self) -> TreeSpec:
        return TreeSpec(**vars(self)).unconstrained

    @property
    def base(self) -> TreeSpec:
        return self.unconstrained

    def derive_fit(self, related_fit: FittedModel) -> FittedPrunedTree:
        fit = super().derive_fit(related_fit)
        return fit.select_leaves(get_depth_subtrees(fit.tree, np.array([self.max_depth])))


@dataclass(frozen=True, kw_only=True)
class PrunedTreeSpec(TreeSpec):
    ccp_alpha: float = 0.0

    label: ClassVar[str] = "pruned tree"
    tuned_parameter: ClassVar[str] = "ccp_alpha"

    @property
    def base(self) -> TreeSpec:
        # scikit-learn grows the same unpruned tree, but prunes it in quadratic time.
        params = vars(self).copy()
        del params["ccp_alpha"]
        return TreeSpec(**params)

    def derive_fit(self, related_fit: FittedModel) -> FittedPrunedTree:
        fit = super().derive_fit(related_fit)
        if not self.ccp_alpha:
            return FittedPrunedTree(fit.tree, fit.class_weights, np.flatnonzero(fit.tree.is_leaf))
        return fit.select_leaves(get_pruned_subtrees(fit.tree, np.array([self.ccp_alpha])))

    @property
    def approximation(self) -> TreeSpec:
        return self

    def make_grid(self, row_count: int) -> Grid:
        """Return alphas from one that prunes every split down to 0.1 / row_count, and then 0.

        No value is round, since a round one can tie with a gain, and rounding would decide.
        """
        steps = np.arange(2, -math.log10(10 * row_count) * _ALPHAS_PER_DECADE, -1) + 0.37
        return (*(float(f"{10 ** (step / _ALPHAS_PER_DECADE):.4g}") for step in steps), 0.0)

    @property
    def unconstrained(self) -> TreeSpec:
        return self.replace_tuned_value(0.0)

    def can_reuse_fit(self, size: TreeSize) -> bool:
        return not self.ccp_alpha
