"""scikit-learn's random forest and extra trees, with a curve along `n_estimators`."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from ..preprocessing.weights import compute_leaf_rates
from ..tree.structure import TreeStructure
from ..utils.arrays import BoolArray, FloatArray, IntArray
from .base import (
    EstimatorSpec,
    FittedModel,
    Grid,
    GridPredictions,
    TrainingData,
    TrainRows,
    TreeSize,
)
from .predictions import Probabilities, StagedPredictions

_TREE_COUNTS = (1, 2, 3, 5, 10, 15, 25, 35, 50, 75, 100, 150, 200, 300, 500)


@dataclass(frozen=True, eq=False)
class FittedForest(FittedModel):
    """`is_trained_class` marks the dataset's classes that occur in the training rows.

    Under class weights, `leaf_rates` has each tree's unweighted class rates.
    """

    trees: list[TreeStructure]
    is_trained_class: BoolArray
    leaf_rates: list[FloatArray] | None

    @property
    def size(self) -> TreeSize:
        return TreeSize(*np.mean([(tree.n_leaves, tree.depth) for tree in self.trees], 0).tolist())

    def predict_proba(self, X: FloatArray) -> Probabilities:
        return next(self._predict_staged(X, (len(self.trees),)))

    def predict_grid(self, X: FloatArray, y: IntArray, grid: Grid) -> GridPredictions:
        counts = np.eye(len(self.is_trained_class), dtype=np.int32)[y]
        stages = self._predict_staged(X, grid)
        chunks = (StagedPredictions.from_counts(stage, counts) for stage in stages)
        return GridPredictions({"test": chunks}, np.full(len(grid), self.size.n_leaves))

    def _predict_staged(self, X: FloatArray, tree_counts: Grid) -> Iterator[Probabilities]:
        """Average the first n trees for each n: they are the forest of that size and seed."""
        classes = np.flatnonzero(self.is_trained_class)
        votes, rates = (
            np.zeros((len(X), len(classes))),
            np.zeros((len(X), len(self.is_trained_class))),
        )
        for tree_count, tree in enumerate(self.trees, 1):
            leaves = tree.apply(X)
            votes += tree.probabilities[leaves]
            if self.leaf_rates:
                rates += self.leaf_rates[tree_count - 1][leaves]
            if tree_count in tree_counts:
                if not self.leaf_rates:
                    rates[:, classes] = votes
                labels = classes[(votes / tree_count).argmax(axis=1)]
                yield Probabilities.from_dense(rates / tree_count, labels)


@dataclass(frozen=True, kw_only=True)
class ForestSpec(EstimatorSpec):
    n_estimators: int = 100

    label: ClassVar[str] = "random forest"
    estimator_class: ClassVar[str] = "sklearn.ensemble.RandomForestClassifier"
    tuned_parameter: ClassVar[str] = "n_estimators"
    is_ensemble: ClassVar[bool] = True

    def fit(self, data: TrainingData, train_rows: TrainRows = None) -> FittedForest:
        # Test rows cannot stay in with weight 0: the bootstrap would draw differently.
        rows = slice(None) if train_rows is None else train_rows
        y = data.y[rows]
        is_trained = np.bincount(y, minlength=data.n_classes) > 0
        estimator = self.make_estimator()
        if isinstance(costs := estimator.class_weight, dict):
            estimator.class_weight = {label: costs[label] for label in costs if is_trained[label]}
        X = data.X[rows]
        trees = [TreeStructure(tree) for tree in estimator.fit(X, y).estimators_]
        leaf_rates = None
        if self.class_weight:
            # Weights also skew the bootstrap, so the rates are counted on all training rows.
            leaf_rates = [compute_leaf_rates(tree.apply(X), y, data.n_classes) for tree in trees]
        return FittedForest(trees, is_trained, leaf_rates)

    def balance_classes(self) -> Self:
        # Weights barely move the votes of fully grown trees, whose leaves are pure.
        return replace(self, is_prior_corrected=True)

    def make_grid(self, row_count: int) -> Grid:
        return (*(count for count in _TREE_COUNTS if count < self.n_estimators), self.n_estimators)

    @property
    def unconstrained(self) -> Self:
        return self


@dataclass(frozen=True, kw_only=True)
class ExtraTreesSpec(ForestSpec):
    label: ClassVar[str] = "extra-trees forest"
    estimator_class: ClassVar[str] = "sklearn.ensemble.ExtraTreesClassifier"
