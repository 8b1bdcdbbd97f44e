"""Slow reference implementations and fitted trees, shared by the tree and analysis tests."""

import math
from collections import Counter

import numpy as np

from splitlab.core.analysis.disagreement import fit_tree_pair
from splitlab.core.estimators.tree import TreeSpec
from splitlab.core.impurity import CRITERIA
from tests.helpers import make_dataset


def compute_reference_impurity(labels, criterion):
    fractions = [count / len(labels) for count in Counter(labels).values()]
    if criterion == "gini":
        return 1 - sum(fraction**2 for fraction in fractions)
    return -sum(fraction * math.log2(fraction) for fraction in fractions)


def compute_reference_gain(labels, branch_keys, criterion):
    labels, keys = np.asarray(labels), np.asarray(branch_keys)
    branches = [labels[keys == key] for key in np.unique(keys)]
    total = sum(len(branch) * compute_reference_impurity(branch, criterion) for branch in branches)
    return compute_reference_impurity(labels, criterion) - total / len(labels)


def fit_trees(frame, max_depth=None, target="y", seed=0, **params):
    """Return the dataset of `frame` and its `TreePair`."""
    dataset = make_dataset(frame, target)
    specs = [
        TreeSpec(criterion=criterion, max_depth=max_depth, random_state=seed, **params)
        for criterion in CRITERIA
    ]
    return dataset, fit_tree_pair(dataset, specs)


def evaluate_path(path, frame):
    """Return which rows of `frame` satisfy every step of `path`."""
    mask = np.ones(len(frame), dtype=bool)
    for condition, outcome in path:
        mask &= condition.evaluate(frame) == outcome
    return mask


def predict_with_rules(tree, frame):
    """Predict by evaluating the rules of `tree`, and check each rule's path and counts."""
    predictions = np.full(len(frame), None)
    for rule in tree.iter_rules():
        mask = evaluate_path(rule.path, frame)
        counts = np.bincount(tree.dataset.y[mask], minlength=len(tree.dataset.classes))
        assert counts.tolist() == rule.leaf.class_counts.tolist()
        assert tree.get_path(rule.leaf.id) == rule.path
        predictions[mask] = rule.leaf.prediction
    return predictions
