"""Nested subtrees of one fitted tree, by depth limit or by cost-complexity pruning."""

from dataclasses import dataclass

import numpy as np

from ..utils.arrays import FloatArray, IntArray
from .structure import TreeStructure


@dataclass(frozen=True)
class Subtrees:
    """A sequence of nested subtrees, smallest first.

    Node `i` is a leaf in the subtrees with an index in `range(start[i], stop[i])`.
    """

    start: IntArray
    stop: IntArray

    @classmethod
    def from_first_splits(
        cls, tree: TreeStructure, first_splits: IntArray, subtree_count: int
    ) -> "Subtrees":
        """Build from the index of the first subtree that splits each node.

        A node's value in `first_splits` must be at least that of its parent.
        """
        internal = np.flatnonzero(~tree.is_leaf)
        left, right = tree.children_left[internal], tree.children_right[internal]
        start, stop = np.zeros(tree.n_nodes, dtype=np.intp), np.full(tree.n_nodes, subtree_count)
        start[left] = start[right] = stop[internal] = first_splits[internal]
        return cls(start, stop)


def get_depth_subtrees(tree: TreeStructure, depths: FloatArray) -> Subtrees:
    """Truncate `tree` at each of `depths`, which ascend and may end with infinity."""
    first_splits = depths.searchsorted(tree.node_depths, "right")
    return Subtrees.from_first_splits(tree, first_splits, len(depths))


def get_pruned_subtrees(tree: TreeStructure, alphas: FloatArray) -> Subtrees:
    """Prune `tree` as `ccp_alpha` does for each of `alphas`, which descend and may end with 0."""
    node_costs, is_internal, depths = tree.node_costs, ~tree.is_leaf, tree.node_depths
    levels = np.split(np.argsort(depths, kind="stable"), np.bincount(depths).cumsum()[:-1])
    first_splits, child_costs = np.zeros(tree.n_nodes, dtype=np.intp), np.empty((0, len(alphas)))
    for nodes in reversed(levels):
        costs, has_children = node_costs[nodes, None] + alphas, is_internal[nodes]
        # Siblings are adjacent within a level.
        split_costs = child_costs[::2] + child_costs[1::2]
        is_pruned = (costs[has_children] <= split_costs) & (alphas > 0)
        first_splits[nodes[has_children]] = is_pruned.sum(axis=1)
        costs[has_children] = np.minimum(costs[has_children], split_costs)
        child_costs = costs
    for nodes in levels:
        parents = nodes[is_internal[nodes]]
        for children in (tree.children_left[parents], tree.children_right[parents]):
            first_splits[children] = np.maximum(first_splits[children], first_splits[parents])
    return Subtrees.from_first_splits(tree, first_splits, len(alphas))
