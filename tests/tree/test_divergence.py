import re

import numpy as np
import pandas as pd
import pytest

import splitlab
from splitlab.core.analysis.disagreement import count_disagreements, fit_tree_pair, label_trees
from splitlab.core.estimators.tree import TreeSpec
from splitlab.core.impurity import CRITERIA, compute_gain
from splitlab.core.reporting.trees import describe_cause
from splitlab.core.tree.divergence import Divergence, find_divergences
from tests.helpers import make_dataset, make_mixed_frame
from tests.tree.helpers import evaluate_path, fit_trees


def test_strictly_preferred_splits_are_a_disagreement():
    frame = pd.DataFrame({"u": [*"nnynnnn"], "v": [*"ynnynnn"], "y": [*"aabbbbb"]})
    _, pair = fit_trees(frame, 1)
    shared_nodes, [divergence] = find_divergences(pair)
    assert (shared_nodes, divergence.cause) == ([], "disagreement")
    assert divergence.gains == {
        "gini": pytest.approx({"gini": 0.036735, "entropy": 0.061743}, abs=1e-6),
        "entropy": pytest.approx({"gini": 0.027211, "entropy": 0.07601}, abs=1e-6),
    }
    assert count_disagreements(pair).rate == 1


@pytest.mark.parametrize(
    ("tied_column", "expected_causes"),
    [([1, 1, 0, 0, 0, 0], []), ([0, 0, 1, 1, 1, 1], []), ([0, 1, 1, 0, 0, 0], ["equal gain"])],
)
def test_ties_are_not_disagreements(tied_column, expected_causes):
    frame = pd.DataFrame({"a": [1, 1, 0, 0, 0, 0], "b": tied_column, "y": list("pppqqq")})
    pairs = [fit_trees(frame, 1, seed=seed)[1] for seed in range(8)]
    pair, entropy_trees = pairs[0], [pair.trees["entropy"] for pair in pairs]
    assert count_disagreements(pair).disagreement_count == 0
    gini_split = pair.trees["gini"].get_split(0)
    pair.trees["entropy"] = next(tree for tree in entropy_trees if tree.get_split(0) != gini_split)
    assert [divergence.cause for divergence in find_divergences(pair)[1]] == expected_causes


@pytest.mark.parametrize(
    ("gini_split_gains", "expected"),
    [
        ({"gini": 0.2, "entropy": 0.4}, "tie under both criteria, so the seed decides"),
        ({"gini": 0.2, "entropy": 0.3}, "entropy prefers its own split, while .* under Gini$"),
        ({"gini": 0.3, "entropy": 0.4}, "Gini prefers its own split, while .* under entropy$"),
    ],
)
def test_cause_names_the_criteria_that_tie(gini_split_gains, expected):
    gains = {"gini": gini_split_gains, "entropy": {"gini": 0.2, "entropy": 0.4}}
    assert re.search(expected, describe_cause(Divergence({}, 0, 10, "equal gain", gains)))


@pytest.mark.parametrize("seed", range(2))
def test_pure_nodes_are_leaves_under_class_weights(seed):
    dataset, pair = fit_trees(make_mixed_frame(seed, 300), class_weight="balanced")
    trees = label_trees(pair, dataset)
    assert any(tree.n_nodes < tree.structure.n_nodes for tree in trees.values())
    split_count, divergences = 0, find_divergences(pair)[1]
    for criterion, tree in trees.items():
        rules = list(tree.iter_rules())
        assert (tree.n_leaves, tree.depth) == (len(rules), max(len(rule.path) for rule in rules))
        split_count += len(rules) - 1
        paths = [rule.path[:-1] for rule in rules]
        paths += [tree.get_path(item.nodes[criterion]) for item in divergences]
        for path in set(paths):
            assert len(set(dataset.y[evaluate_path(path, dataset.frame)])) > 1
    assert count_disagreements(pair).split_count == split_count


def test_disagreement_count_matches_an_exhaustive_search():
    _, pair = fit_trees(make_mixed_frame(5, 120, 4, missing_fraction=0), 4)
    expected = 0

    def compute_gains(row_indices, left_mask):
        y = pair.y[row_indices]
        counts = np.stack(
            [np.bincount(y[mask], minlength=4) for mask in (left_mask, ~left_mask)], 1
        )
        return {criterion: compute_gain(counts, criterion) for criterion in CRITERIA}

    for own, other in (CRITERIA, CRITERIA[::-1]):
        tree, queue = pair.trees[own], [(0, np.arange(120))]
        for node, row_indices in queue:
            if tree.is_leaf[node]:
                continue
            left_mask = tree.get_left_mask(node, pair.X, row_indices)
            candidates = [
                compute_gains(row_indices, values <= threshold)
                for values in pair.X[row_indices].T
                for threshold in np.unique(values)[:-1]
            ]
            best = max(candidates, key=lambda gains: gains[other])
            fitted = compute_gains(row_indices, left_mask)
            expected += best[other] > fitted[other] + 1e-12 and fitted[own] > best[own] + 1e-12
            queue.append((tree.children_left[node], row_indices[left_mask]))
            queue.append((tree.children_right[node], row_indices[~left_mask]))
    assert count_disagreements(pair).disagreement_count == expected > 0


def index_nodes_by_rows(tree, frame):
    """Map each node's set of rows, by its decoded path, to its id and its children's sets."""
    row_sets = [
        frozenset(np.flatnonzero(evaluate_path(tree.get_path(node), frame)))
        for node in range(tree.structure.n_nodes)
    ]
    return {
        rows: (node, frozenset(row_sets[child] for child in tree.get_node(node).children.values()))
        for node, rows in enumerate(row_sets)
    }


def test_divergences_below_equivalent_splits_are_found():
    dataset = make_dataset(splitlab.bundled_table("german_credit").frame, "credit_history")
    specs = [
        TreeSpec(criterion="gini", max_depth=8),
        TreeSpec(criterion="entropy", max_depth=6),
    ]
    pair = fit_tree_pair(dataset, specs)
    gini, entropy = label_trees(pair, dataset).values()
    gini_nodes, entropy_nodes = (
        index_nodes_by_rows(tree, dataset.frame) for tree in (gini, entropy)
    )
    expected, equivalent_count, queue = [], 0, [frozenset(range(dataset.row_count))]
    for rows in queue:
        gini_node, gini_partition = gini_nodes[rows]
        entropy_node, entropy_partition = entropy_nodes[rows]
        if gini_partition == entropy_partition:
            queue += gini_partition
            gini_text = gini.get_node(gini_node).condition_text
            equivalent_count += gini_text != entropy.get_node(entropy_node).condition_text
        else:
            expected.append((len(gini.get_path(gini_node)), -len(rows), gini_node))
    actual = [
        (divergence.depth, -divergence.row_count, divergence.nodes["gini"])
        for divergence in find_divergences(pair)[1]
    ]
    assert equivalent_count and len(expected) > 1 and actual == sorted(expected)
