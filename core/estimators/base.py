"""The contract between cross-validation and an estimator: its spec, its data and its fit."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cache, cached_property
from pkgutil import resolve_name
from typing import Any, ClassVar, Literal, Self

import numpy as np

from ..impurity import Criterion
from ..preprocessing.dataset import Dataset
from ..preprocessing.new_rows import NewRows
from ..preprocessing.weights import ClassWeight
from ..utils.arrays import BoolArray, FloatArray, IntArray
from .predictions import Probabilities, StagedPredictions

# Values of the tuned parameter, from the simplest model to the unconstrained one.
Grid = tuple[Any, ...]
Partition = Literal["train", "test"]
# A mask, or indices where their order or repetition matters. None is all rows.
TrainRows = BoolArray | IntArray | None

_import_class = cache(resolve_name)


@dataclass(frozen=True, eq=False)
class TrainingData:
    """All that a worker needs for a fit; it is sent to a cluster once. `y` holds every class.

    `first_duplicate_indices` lets a tree take duplicate rows as one row with their total weight.
    """

    X: FloatArray
    y: IntArray
    n_classes: int
    first_duplicate_indices: IntArray | None = None

    @classmethod
    def from_dataset(cls, dataset: Dataset, *, merge_duplicates: bool = False) -> "TrainingData":
        X = dataset.X
        first_indices = dataset.first_duplicate_indices if merge_duplicates else None
        return cls(X, dataset.y, len(dataset.classes), first_indices)

    def get_rows(self, indices: IntArray) -> Any:
        return self.X[indices]

    def append_rows(self, rows: NewRows, indices: IntArray) -> "TrainingData":
        """Return the data followed by these labelled rows of a test set."""
        assert rows.y is not None
        X, y = np.concatenate([self.X, rows.X[indices]]), np.concatenate([self.y, rows.y[indices]])
        return TrainingData(X, y, self.n_classes)

    @cached_property
    def has_missing_values(self) -> bool:
        return bool(np.isnan(self.X.min()))

    @cached_property
    def compact_y(self) -> IntArray:
        """`y` in the smallest dtype, since scikit-learn scans it four times in each fit."""
        return self.y.astype(np.min_scalar_type(self.n_classes))


@dataclass(frozen=True, eq=False)
class GridPredictions:
    """Staged predictions for the test rows and, where they cost nothing, the training rows.

    They come in chunks of consecutive stages, to be read once. `n_leaves` is by stage. With one
    chunk, `row_entries` may give the entry of each test row, by stage and row.
    """

    chunks: dict[Partition, Iterable[StagedPredictions]]
    n_leaves: FloatArray
    row_entries: IntArray | None = None


@dataclass(frozen=True)
class TreeSize:
    """The size of one tree, or the mean size of several."""

    n_leaves: float
    depth: float


class FittedModel(ABC):
    """A fit that gives a probability for every class of the dataset, seen in training or not."""

    @property
    @abstractmethod
    def size(self) -> TreeSize: ...

    @property
    def value_count(self) -> float:
        """The number of stored class probabilities, as a measure of memory."""
        return math.inf

    @abstractmethod
    def predict_proba(self, X: FloatArray) -> Probabilities:
        """Return the unweighted class rates, with the labels that the estimator predicts."""

    @abstractmethod
    def predict_grid(self, X: FloatArray, y: IntArray, grid: Grid) -> GridPredictions:
        """Predict these test rows as the simpler model at each value of `grid` would."""


@dataclass(frozen=True, kw_only=True)
class EstimatorSpec(ABC):
    """An estimator's parameters, under scikit-learn's names. Equal specs give equal fits.

    `is_prior_corrected` is no parameter: the same fit then predicts argmax(probability / prior).
    """

    criterion: Criterion
    max_depth: int | None = None
    min_samples_leaf: int = 1
    class_weight: ClassWeight = None
    random_state: int = 0
    is_prior_corrected: bool = False

    label: ClassVar[str]
    # A dotted name, because `inspect` and `gain` start a second sooner without scikit-learn.
    estimator_class: ClassVar[str]
    tuned_parameter: ClassVar[str]
    is_ensemble: ClassVar[bool] = False
    data_class: ClassVar[type[TrainingData]] = TrainingData
    # However few the rows, a fit is scheduled as if it had this many.
    min_cost_rows: ClassVar[int] = 0

    def make_estimator(self) -> Any:
        """Build the unfitted scikit-learn estimator, for classes numbered from zero."""
        weights = self.class_weight
        class_weight = dict(enumerate(weights)) if isinstance(weights, tuple) else weights
        return _import_class(self.estimator_class)(**self.params | {"class_weight": class_weight})

    @property
    def params(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "is_prior_corrected"}

    @property
    def fit_key(self) -> Self:
        """The spec without its decision rule, which does not affect the fit."""
        return replace(self, is_prior_corrected=False) if self.is_prior_corrected else self

    @property
    def holds_gil(self) -> bool:
        """Whether a fit on few rows runs mostly in Python, so that threads cannot share it."""
        return self.is_ensemble

    @property
    def favours_rare_classes(self) -> bool:
        return self.is_prior_corrected or self.class_weight == "balanced"

    def balance_classes(self) -> Self:
        """Return the variant in which every class counts equally, whatever its size."""
        return replace(self, class_weight="balanced")

    @abstractmethod
    def fit(self, data: TrainingData, train_rows: TrainRows = None) -> FittedModel:
        """Fit on `train_rows`."""

    @abstractmethod
    def make_grid(self, row_count: int) -> Grid:
        """Return the values of `tuned_parameter` to score; none if there is no curve."""

    @property
    @abstractmethod
    def unconstrained(self) -> "EstimatorSpec":
        """The spec whose fit yields the predictions for the whole grid."""

    def can_reuse_fit(self, size: TreeSize) -> bool:
        """Tell whether an unconstrained fit of this size is also a fit of this spec."""
        return self == self.unconstrained

    @property
    def base(self) -> "EstimatorSpec":
        """The spec that scikit-learn fits. Specs with equal bases derive their fits from one."""
        return self

    def derive_fit(self, related_fit: FittedModel) -> FittedModel:
        """Derive this spec's fit from that of a spec with the same `base`, without fitting."""
        return related_fit

    @property
    def approximation(self) -> "EstimatorSpec":
        """The closest spec whose fit is derived from the unconstrained one."""
        return self

    def replace_tuned_value(self, value: Any) -> Self:
        return replace(self, **{self.tuned_parameter: value})

    def offset_seed(self, repeat_index: int) -> Self:
        return replace(self, random_state=self.random_state + repeat_index)
