"""A fitted tree with column names, class names and thresholds in the table's own units."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np

from ..impurity import Criterion, compute_impurity
from ..io.table import get_column_type
from ..preprocessing.dataset import Dataset
from ..preprocessing.encoding import NumericColumn, OneHotColumn
from ..preprocessing.values import choose_threshold, round_within, to_floats
from ..preprocessing.weights import predict_with_threshold
from ..utils.arrays import FloatArray, IntArray
from .conditions import DecisionPath, SplitCondition
from .structure import TreeStructure


@dataclass(frozen=True)
class LabeledNode:
    """One node, ready for display.

    `children` maps branch labels to node ids, and is empty for a leaf. `class_counts` are rows,
    while `impurity` and `prediction` follow any class weights.
    """

    id: int
    condition_text: str | None
    children: dict[str, int]
    class_counts: IntArray
    prediction: str
    impurity: float

    @property
    def row_count(self) -> int:
        return int(self.class_counts.sum())


@dataclass(frozen=True)
class Rule:
    path: DecisionPath
    leaf: LabeledNode


@dataclass(frozen=True, eq=False)
class LabeledTree:
    """Decodes nodes on demand, so that construction is quick for any tree size.

    A pure node is a leaf. With `threshold`, a node predicts `focus_index` from that rate on.
    """

    structure: TreeStructure
    criterion: Criterion
    dataset: Dataset
    class_weights: FloatArray
    threshold: float | None = None
    focus_index: int = 0
    _unique_values: dict[str, FloatArray] = field(default_factory=dict)

    @property
    def n_leaves(self) -> int:
        return self.structure.n_leaves

    @property
    def n_nodes(self) -> int:
        return 2 * self.n_leaves - 1

    @property
    def depth(self) -> int:
        return int(self.structure.node_depths[self.structure.is_split].max(initial=-1)) + 1

    def get_node(self, node: int) -> LabeledNode:
        structure, condition_text, children = self.structure, None, {}
        if structure.is_split[node]:
            condition, true_child, false_child = self._decode_split(node)
            condition_text, children = condition.describe(), {"yes": true_child, "no": false_child}
        fractions = structure.probabilities[node]
        counts = np.rint(fractions * structure.node_weights[node] / self.class_weights).astype(int)
        label = fractions.argmax()
        if self.threshold is not None:
            rates = counts[None] / counts.sum()
            [label] = predict_with_threshold(rates, self.threshold, self.focus_index)
        impurity = float(compute_impurity(fractions, self.criterion))
        prediction = self.dataset.classes[label]
        return LabeledNode(node, condition_text, children, counts, prediction, impurity)

    def get_path(self, node: int) -> DecisionPath:
        """Return the conditions and outcomes that lead from the root to `node`."""
        path = []
        for parent, child in pairwise(self.structure.get_node_path(node)):
            condition, true_child, _ = self._decode_split(parent)
            path.append((condition, child == true_child))
        return tuple(path)

    def iter_rules(self) -> Iterator[Rule]:
        """Yield one rule per leaf, depth first, with true branches before false ones."""
        stack: list[tuple[int, DecisionPath]] = [(0, ())]
        while stack:
            node, path = stack.pop()
            if not self.structure.is_split[node]:
                yield Rule(path, self.get_node(node))
            else:
                condition, true_child, false_child = self._decode_split(node)
                stack.append((false_child, (*path, (condition, False))))
                stack.append((true_child, (*path, (condition, True))))

    def _decode_split(self, node: int) -> tuple[SplitCondition, int, int]:
        """Return a condition equivalent to the split of `node`, and its true and false child."""
        structure = self.structure
        left, right = int(structure.children_left[node]), int(structure.children_right[node])
        feature_index, threshold, missing_go_left = structure.get_split(node)
        source, offset = self.dataset.encoding.features[feature_index]
        name = source.name
        if isinstance(source, OneHotColumn):
            return SplitCondition.from_category(name, source.categories[offset]), right, left
        if np.isinf(threshold):
            return SplitCondition(name, "missing"), right, left
        column = self.dataset.frame[name]
        if name not in self._unique_values:
            self._unique_values[name] = np.unique(to_floats(column))
        unique_values, is_date = self._unique_values[name], get_column_type(column) == "date"
        missing_outcome = missing_go_left if np.isnan(unique_values[-1]) else None
        value = _decode_threshold(threshold, source, unique_values, is_date)
        return SplitCondition.from_threshold(column, value, missing_outcome), left, right


def _decode_threshold(
    threshold: float, source: NumericColumn, unique_values: FloatArray, is_date: bool
) -> float:
    """Convert a threshold on an encoded feature to an equivalent one in the column's units."""
    if source.ranked_values is not None:
        rank = int(threshold)
        return choose_threshold(float(unique_values[rank - 1]), float(unique_values[rank]), is_date)
    index = int(np.searchsorted(unique_values.astype(np.float32).astype(float), threshold, "right"))
    low, high = float(unique_values[index - 1]), float(unique_values[index])
    # The midpoint of two values in a node can equal the value of a row outside the node, up to
    # float32 rounding.
    tolerance = (high - low) / 100
    if is_date or threshold - low < tolerance:
        return low
    if high - threshold < tolerance:
        return choose_threshold(low, high, is_date)
    return round_within(threshold, low, high)
