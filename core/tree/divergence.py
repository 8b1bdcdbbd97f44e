"""The nodes where a Gini tree and an entropy tree diverge, and the cause of each divergence."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from ..impurity import CRITERIA, TOLERANCE, Criterion, compute_gain
from ..utils.arrays import BoolArray, FloatArray, IntArray
from .structure import TreeStructure

DivergenceCause = Literal["disagreement", "equal gain", "depth limit", "pruning"]
# One node of each tree.
NodePair = dict[Criterion, int]
# `gains[a][b]` is the gain, under criterion b, of the split of the tree grown with criterion a.
CrossGains = dict[Criterion, dict[Criterion, float]]
OTHER_CRITERION: dict[Criterion, Criterion] = {"gini": "entropy", "entropy": "gini"}


@dataclass(frozen=True)
class Divergence:
    """The first node on a path at which the two trees partition the rows differently.

    A tree that has a leaf there has no entry in `gains`.
    """

    nodes: NodePair
    depth: int
    row_count: int
    cause: DivergenceCause
    gains: CrossGains


@dataclass(frozen=True, eq=False)
class TreePair:
    """One fitted tree per criterion. `stop_cause` explains a leaf where the other tree splits."""

    X: FloatArray
    y: IntArray
    trees: dict[Criterion, TreeStructure]
    class_weights: FloatArray
    min_samples_leaf: int
    stop_cause: DivergenceCause

    def get_left_masks(self, nodes: NodePair, row_indices: IntArray) -> dict[Criterion, BoolArray]:
        """Return which of `row_indices` go left, for each tree whose node is not a leaf."""
        return {
            criterion: tree.get_left_mask(nodes[criterion], self.X, row_indices)
            for criterion, tree in self.trees.items()
            if tree.is_split[nodes[criterion]]
        }

    def compute_gains(self, row_indices: IntArray, left_mask: BoolArray) -> dict[Criterion, float]:
        """Compute the weighted gain of one binary partition under both criteria."""
        cell_indices = self.y[row_indices] * 2 + left_mask
        counts = np.bincount(cell_indices, minlength=2 * len(self.class_weights)).reshape(-1, 2)
        weighted = counts * self.class_weights[:, None]
        return {criterion: float(compute_gain(weighted, criterion)) for criterion in CRITERIA}


def classify_divergence(
    pair: TreePair, row_indices: IntArray, left_masks: dict[Criterion, BoolArray]
) -> tuple[DivergenceCause, CrossGains]:
    """Return why the trees diverge at a node, and each split's gain under both criteria.

    If only one tree splits there, the cause is what stopped the other.
    """
    gains = {
        criterion: pair.compute_gains(row_indices, mask) for criterion, mask in left_masks.items()
    }
    if len(left_masks) < 2:
        return pair.stop_cause, gains
    return "equal gain" if find_tied_criteria(gains) else "disagreement", gains


def find_tied_criteria(gains: CrossGains) -> list[Criterion]:
    """Return the criteria that do not prefer their own split, so that the seed chose it."""
    return [
        own
        for own, other in OTHER_CRITERION.items()
        if gains[own][own] <= gains[other][own] + TOLERANCE
    ]


def is_same_partition(left_masks: dict[Criterion, BoolArray]) -> bool:
    """Return whether both trees split the rows into the same two sets, in either order."""
    if len(left_masks) < 2:
        return False
    is_equal = left_masks["gini"] == left_masks["entropy"]
    return bool(is_equal.all() or not is_equal.any())


def find_divergences(pair: TreePair) -> tuple[list[NodePair], list[Divergence]]:
    """Return the nodes that both trees share, and the divergences by depth, then largest first."""
    shared_nodes, divergences = [], []
    stack: list[tuple[NodePair, int, IntArray]]
    stack = [(dict.fromkeys(CRITERIA, 0), 0, np.arange(len(pair.X)))]
    while stack:
        nodes, depth, row_indices = stack.pop()
        left_masks = pair.get_left_masks(nodes, row_indices)
        if not left_masks:
            shared_nodes.append(nodes)
        elif is_same_partition(left_masks):
            shared_nodes.append(nodes)
            for branch_mask in (left_masks["gini"], ~left_masks["gini"]):
                child_nodes = {}
                for criterion, tree in pair.trees.items():
                    is_left = left_masks[criterion][branch_mask][0]
                    children = tree.children_left if is_left else tree.children_right
                    child_nodes[criterion] = int(children[nodes[criterion]])
                stack.append((child_nodes, depth + 1, row_indices[branch_mask]))
        else:
            cause, gains = classify_divergence(pair, row_indices, left_masks)
            divergences.append(Divergence(nodes, depth, len(row_indices), cause, gains))
    divergences.sort(key=lambda divergence: (divergence.depth, -divergence.row_count))
    return shared_nodes, divergences
