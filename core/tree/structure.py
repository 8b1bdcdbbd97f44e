"""The arrays of a fitted scikit-learn tree: the only module that reads `tree_`.

It uses the documented attributes of `tree_` and the public methods of the estimator.
"""

from functools import cached_property
from typing import Any

import numpy as np

from ..utils.arrays import AnyArray, BoolArray, FloatArray, IntArray


class TreeStructure:
    """A read-only view of a fitted decision tree.

    Nodes are numbered in depth-first preorder, so the descendants of a node directly follow it.
    Every `X` must be float32, because input validation is skipped.
    """

    def __init__(self, estimator: Any) -> None:
        self._estimator = estimator
        self._tree = estimator.tree_

    @property
    def children_left(self) -> IntArray:
        return np.asarray(self._tree.children_left)

    @property
    def children_right(self) -> IntArray:
        return np.asarray(self._tree.children_right)

    @property
    def is_leaf(self) -> BoolArray:
        return self.children_left < 0

    @cached_property
    def is_split(self) -> BoolArray:
        """Whether a node has children and several classes.

        Under class weights, rounding error makes scikit-learn split some pure nodes too.
        """
        return np.asarray(~self.is_leaf & (np.count_nonzero(self.probabilities, axis=1) > 1))

    @property
    def probabilities(self) -> FloatArray:
        """The weighted class fractions, of shape (n_nodes, n_classes)."""
        return np.asarray(self._tree.value[:, 0, :])

    @property
    def depth(self) -> int:
        return int(self._tree.max_depth)

    @property
    def n_nodes(self) -> int:
        return int(self._tree.node_count)

    @property
    def n_leaves(self) -> int:
        """The number of leaves, where a pure node is one."""
        return int(self.is_split.sum()) + 1

    @property
    def node_row_counts(self) -> IntArray:
        return np.asarray(self._tree.n_node_samples)

    @property
    def node_weights(self) -> FloatArray:
        return np.asarray(self._tree.weighted_n_node_samples)

    @property
    def node_costs(self) -> FloatArray:
        """The impurity of each node times its fraction of the total weight: R(t) in pruning."""
        return np.asarray(self._tree.impurity * self.node_weights / self.node_weights[0])

    @property
    def node_depths(self) -> IntArray:
        """The depth of each node; 0 for the root."""
        # A node that precedes another is either its ancestor or the root of a subtree that has
        # ended. So the depth rises by one per node, and falls by one per subtree that ends.
        ended_counts = np.bincount(self._find_last_descendants())
        depth_changes = 1 - ended_counts
        return np.asarray(depth_changes.cumsum() - depth_changes)

    @property
    def importances(self) -> FloatArray:
        return np.asarray(self._estimator.feature_importances_)

    def get_split(self, node: int) -> tuple[int, float, bool]:
        """Return the feature index, the threshold, and whether missing values go left."""
        tree = self._tree
        missing_go_left = bool(tree.missing_go_to_left[node])
        return int(tree.feature[node]), float(tree.threshold[node]), missing_go_left

    def get_left_mask(self, node: int, X: FloatArray, row_indices: IntArray) -> BoolArray:
        """Return whether the split of `node` sends each of `row_indices` to the left child."""
        feature_index, threshold, missing_go_left = self.get_split(node)
        values = X[row_indices, feature_index].astype(float)
        return np.where(np.isnan(values), missing_go_left, values <= threshold)

    def get_node_path(self, node: int) -> list[int]:
        """Return the nodes from the root to `node`, or to the pure node above it."""
        path = [0]
        while (parent := path[-1]) != node and self.is_split[parent]:
            left, right = self.children_left[parent], self.children_right[parent]
            path.append(int(left if node < right else right))
        return path

    def apply(self, X: FloatArray) -> IntArray:
        """Return the leaf of each row."""
        return np.asarray(self._estimator.apply(X, check_input=False))

    def sum_over_leaves(self, leaf_values: AnyArray) -> AnyArray:
        """Sum `leaf_values` over the subtree of each node. It must be 0 for internal nodes."""
        cumulative = leaf_values.cumsum(axis=0)
        return np.asarray(cumulative[self._find_last_descendants()] - cumulative + leaf_values)

    def _find_last_descendants(self) -> IntArray:
        """Find the rightmost leaf under each node, by pointer jumping."""
        # A leaf has the right child -1, and so points to itself.
        descendants = np.maximum(self.children_right, np.arange(self.n_nodes))
        for _ in range(self.depth.bit_length()):
            descendants = descendants[descendants]
        return descendants
