from types import SimpleNamespace

import numpy as np
import pytest
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier
from sklearn.tree import DecisionTreeClassifier

from splitlab.core.tree.structure import TreeStructure
from tests.helpers import encode_reference, make_mixed_frame

FRAME = make_mixed_frame(row_count=300, missing_fraction=0.2)
X = encode_reference(FRAME.drop(columns="y")).astype(np.float32)
DOCUMENTED_ATTRIBUTES = (
    *("node_count", "max_depth", "children_left", "children_right", "feature", "threshold"),
    *("value", "impurity", "n_node_samples", "weighted_n_node_samples", "missing_go_to_left"),
)
ESTIMATORS = {
    "unlimited": DecisionTreeClassifier(),
    "root_only": DecisionTreeClassifier(min_samples_split=1000),
    "stump": DecisionTreeClassifier(max_depth=1),
    "weighted": DecisionTreeClassifier(criterion="entropy", class_weight="balanced", max_depth=8),
    "pruned": DecisionTreeClassifier(ccp_alpha=0.004),
    "forest": RandomForestClassifier(1),
    "extra_trees": ExtraTreesClassifier(1),
}


@pytest.fixture(params=ESTIMATORS)
def estimator(request):
    fitted = ESTIMATORS[request.param].set_params(random_state=0).fit(X, FRAME["y"])
    return getattr(fitted, "estimators_", [fitted])[0]


@pytest.fixture
def structure(estimator):
    """A structure that can reach only the documented part of the estimator."""
    arrays = {name: getattr(estimator.tree_, name) for name in DOCUMENTED_ATTRIBUTES}
    public_names = ("apply", "feature_importances_")
    public = {name: getattr(estimator, name) for name in public_names}
    return TreeStructure(SimpleNamespace(tree_=SimpleNamespace(**arrays), **public))


def get_reference_paths(tree):
    """Return the path from the root to each node, in node order."""
    paths = {0: [0]}
    for node in range(tree.node_count):
        if tree.children_left[node] >= 0:
            for child in (tree.children_left[node], tree.children_right[node]):
                paths[child] = [*paths[node], child]
    return [paths[node] for node in range(tree.node_count)]


def test_depths_and_leaf_count_match_a_traversal(estimator, structure):
    expected = [len(path) - 1 for path in get_reference_paths(estimator.tree_)]
    assert structure.node_depths.tolist() == expected
    assert structure.depth == max(expected)
    assert structure.is_leaf.sum() == estimator.get_n_leaves()
    is_pure = estimator.tree_.value.max(axis=(1, 2)) > 1 - 1e-9
    assert structure.n_leaves == estimator.get_n_leaves() - (is_pure & ~structure.is_leaf).sum()


@pytest.mark.parametrize("row_count", [2, 3, 4, 5, 8, 9, 16, 17, 130])
@pytest.mark.parametrize("sign", [1, -1])
def test_depths_of_a_degenerate_tree_match_a_traversal(row_count, sign):
    row_indices = np.arange(row_count)
    estimator = DecisionTreeClassifier().fit(sign * row_indices[:, None], row_indices % 2)
    expected = [len(path) - 1 for path in get_reference_paths(estimator.tree_)]
    assert max(expected) == row_count - 1
    assert TreeStructure(estimator).node_depths.tolist() == expected


def test_sums_over_leaves_match_a_traversal(estimator, structure):
    leaf_values = np.arange(structure.n_nodes) * structure.is_leaf
    expected = np.zeros_like(leaf_values)
    for value, path in zip(leaf_values, get_reference_paths(estimator.tree_), strict=True):
        expected[path] += value
    assert structure.sum_over_leaves(leaf_values).tolist() == expected.tolist()


def test_leaves_and_decision_paths_match_a_traversal(structure):
    leaves = structure.apply(X)
    for row_index in range(len(X)):
        path = [0]
        while structure.is_split[node := path[-1]]:
            [is_left] = structure.get_left_mask(node, X, np.array([row_index]))
            path.append((structure.children_left if is_left else structure.children_right)[node])
        assert structure.get_node_path(leaves[row_index]) == path
        assert leaves[row_index] == path[-1] or not structure.is_leaf[path[-1]]


def test_importances_are_normalized_impurity_decreases(structure):
    expected, costs = np.zeros(X.shape[1]), structure.node_costs
    for node in np.flatnonzero(~structure.is_leaf):
        children = [structure.children_left[node], structure.children_right[node]]
        expected[structure.get_split(node)[0]] += costs[node] - costs[children].sum()
    assert structure.importances == pytest.approx(expected / (expected.sum() or 1), abs=1e-12)
