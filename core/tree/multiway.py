"""The terms of one split's gain, and a multiway (ID3) tree grown step by step, for teaching."""

from dataclasses import dataclass, replace

from ..impurity import TOLERANCE, Criterion, compute_child_impurity, compute_gain, compute_impurity
from ..preprocessing.dataset import Dataset
from ..utils.arrays import FloatArray, IntArray
from .conditions import DecisionPath
from .labeled_tree import LabeledNode
from .ranking import Ranking, rank_columns

MAX_STEPS = 12
MAX_BRANCHES = 12


@dataclass(frozen=True)
class GainTerms:
    """Every intermediate value in the gain of a split. Sizes are weighted."""

    parent_impurity: float
    branch_sizes: FloatArray
    total_size: float
    branch_impurities: FloatArray
    child_impurity: float
    gain: float


def compute_gain_terms(
    counts: IntArray, class_weights: FloatArray, criterion: Criterion
) -> GainTerms:
    """Compute the terms of the gain from `counts` of shape (class, branch)."""
    weighted = counts * class_weights[:, None]
    return GainTerms(
        parent_impurity=float(compute_impurity(weighted.sum(axis=1), criterion)),
        branch_sizes=weighted.sum(axis=0),
        total_size=float(weighted.sum()),
        branch_impurities=compute_impurity(weighted, criterion),
        child_impurity=float(compute_child_impurity(weighted, criterion)),
        gain=float(compute_gain(weighted, criterion)),
    )


@dataclass(frozen=True)
class GrowthStep:
    """The split of one node: the ranking of all columns on its rows, and the chosen `column`."""

    node: int
    ranking: Ranking
    column: str


def find_skipped_columns(ranking: Ranking, criterion: Criterion) -> list[str]:
    """Return the columns that gain more than the one that a step chooses, in descending order."""
    gains = {name: best[criterion].gain for name, best in ranking.gains.items()}
    chosen_gain = gains[column] if (column := _choose_column(ranking, criterion)) else 0
    skipped = (name for name, gain in gains.items() if gain > chosen_gain + TOLERANCE)
    return sorted(skipped, key=lambda name: -gains[name])


@dataclass(frozen=True)
class MultiwayTree:
    """A tree and the steps that grew it. It is incomplete if `MAX_STEPS` left impure nodes."""

    nodes: dict[int, LabeledNode]
    steps: list[GrowthStep]
    is_complete: bool
    root_ranking: Ranking

    def get_nodes_after(self, step_count: int) -> dict[int, LabeledNode]:
        """Return the nodes with only the first `step_count` splits applied."""
        split_ids = {step.node for step in self.steps[:step_count]}
        return {
            node.id: node
            if node.id in split_ids
            else replace(node, condition_text=None, children={})
            for node in self.nodes.values()
        }


def grow_multiway_tree(dataset: Dataset, criterion: Criterion) -> MultiwayTree:
    """Grow a tree breadth first, skipping splits with more than `MAX_BRANCHES` branches."""
    nodes, steps, is_complete = {}, list[GrowthStep](), True
    root_ranking = rank_columns(dataset, "multiway")
    queue: list[tuple[DecisionPath, IntArray]] = [((), dataset.class_sizes)]
    for node_id, (path, class_sizes) in enumerate(queue):
        condition_text, children = None, {}
        impurity = float(compute_impurity(class_sizes, criterion))
        if impurity and len(steps) == MAX_STEPS:
            is_complete = False
        elif impurity:
            ranking = rank_columns(dataset, "multiway", path=path) if path else root_ranking
            if column := _choose_column(ranking, criterion):
                steps.append(GrowthStep(node_id, ranking, column))
                binary_condition = ranking.gains[column][criterion].condition
                condition_text = binary_condition.describe() if binary_condition else column
                for branch in ranking.get_branches(column, criterion):
                    condition, outcome = branch.path_step
                    if binary_condition:
                        label = "yes" if outcome else "no"
                    else:
                        label = str(condition.value or "(missing)")
                    children[label] = len(queue)
                    queue.append(((*path, branch.path_step), branch.counts))
        prediction = dataset.classes[int(class_sizes.argmax())]
        nodes[node_id] = LabeledNode(
            node_id, condition_text, children, class_sizes, prediction, impurity
        )
    return MultiwayTree(nodes, steps, is_complete, root_ranking)


def _choose_column(ranking: Ranking, criterion: Criterion) -> str | None:
    """Return the best-ranked feature with a positive gain and at most `MAX_BRANCHES` branches."""
    ranks = ranking.ranks[criterion]
    for name in sorted(ranks, key=lambda name: (ranks[name], name)):
        best = ranking.gains[name][criterion]
        if best.gain > 0 and best.counts.shape[1] <= MAX_BRANCHES:
            return name
    return None
