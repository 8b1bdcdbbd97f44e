"""The user's own estimator: cloned for each criterion, and otherwise unchanged. It has no curve."""

import math
from copy import deepcopy
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd

from ..preprocessing.dataset import Dataset
from ..preprocessing.new_rows import NewRows
from ..preprocessing.user_rows import take_rows
from ..utils.arrays import FloatArray, IntArray
from .base import (
    EstimatorSpec,
    FittedModel,
    Grid,
    GridPredictions,
    TrainingData,
    TrainRows,
    TreeSize,
)
from .inspection import configure_estimator, format_estimator, iterate_components, wrap_errors
from .predictions import Probabilities

# These spend little time in Python, so they do not repay the start of worker processes.
_THREADED_MODULES = tuple(
    f"sklearn.{name}." for name in ("tree", "pipeline", "compose", "preprocessing", "impute")
)


def add_threshold(estimator: Any, threshold: float | None, label: Any) -> Any:
    """Wrap `estimator` to predict `label` from this probability on; None changes nothing."""
    from sklearn.model_selection import FixedThresholdClassifier

    if threshold is None:
        return estimator
    return FixedThresholdClassifier(
        estimator, threshold=threshold, pos_label=label, response_method="predict_proba"
    )


def _predicts_argmax(estimator: Any) -> bool:
    """Tell whether `predict` is known to return the most probable class, so needs no call."""
    from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier
    from sklearn.pipeline import Pipeline
    from sklearn.tree import DecisionTreeClassifier

    model = estimator[-1] if type(estimator) is Pipeline else estimator
    return type(model) in (DecisionTreeClassifier, RandomForestClassifier, ExtraTreesClassifier)


def _get_config() -> dict[str, Any]:
    from sklearn import get_config

    return dict(get_config())


@dataclass(frozen=True, eq=False)
class UserData(TrainingData):
    """The estimator's own input: `X` and `y_user` of any type, and each class's label.

    The rows of `X_test` are numbered after those of `X`. Concatenation would change dtypes.
    """

    X: Any
    y_user: Any = None
    labels: pd.Index = field(default_factory=lambda: pd.Index([]))
    X_test: Any = None

    @classmethod
    def from_dataset(cls, dataset: Dataset, *, merge_duplicates: bool = False) -> "UserData":
        rows = dataset.user_rows
        assert rows is not None
        indices = rows.index.get_indexer(dataset.frame.index)
        X = rows.X if rows.is_raw else dataset.X
        if rows.is_raw and len(indices) < len(rows.index):
            X = take_rows(X, indices)
        y_user = take_rows(rows.y, indices)
        return cls(X, dataset.y, len(dataset.classes), y_user=y_user, labels=rows.labels)

    def get_rows(self, indices: IntArray) -> Any:
        if indices[0] < len(self.y_user):
            return take_rows(self.X, indices)
        return take_rows(self.X_test, indices - len(self.y_user))

    def append_rows(self, rows: NewRows, indices: IntArray) -> Self:
        assert rows.y is not None
        X_test = take_rows(rows.model_input, indices)
        return replace(self, y=np.concatenate([self.y, rows.y[indices]]), X_test=X_test)


@dataclass(frozen=True, eq=False)
class FittedUserEstimator(FittedModel):
    estimator: Any
    labels: pd.Index
    config: dict[str, Any]

    @property
    def size(self) -> TreeSize:
        return TreeSize(math.nan, math.nan)

    def predict_proba(self, X: Any) -> Probabilities:
        """Without the estimator's `predict_proba`, the predicted class gets probability 1."""
        from sklearn import config_context

        estimator, name, y_pred = self.estimator, format_estimator(self.estimator), None
        with config_context(**self.config):
            if not _predicts_argmax(estimator):
                with wrap_errors(name, "predict"):
                    y_pred = self._encode_labels(estimator.predict(X))
                if not hasattr(estimator, "predict_proba"):
                    identity = np.arange(len(self.labels))
                    return Probabilities(np.eye(len(identity)), y_pred, identity)
            with wrap_errors(name, "predict_proba"):
                columns = self._encode_labels(estimator.classes_)
                y_proba = np.asarray_chkfinite(estimator.predict_proba(X))
                probabilities = np.zeros((len(y_proba), len(self.labels)))
                probabilities[:, columns] = y_proba
        y_pred = columns[y_proba.argmax(axis=1)] if y_pred is None else y_pred
        return Probabilities.from_dense(probabilities, y_pred)

    def _encode_labels(self, labels: Any) -> IntArray:
        codes = self.labels.get_indexer(pd.Index(np.ravel(labels)))
        if (codes < 0).any():
            raise ValueError("It returned a label that is no class of the target.")
        return codes

    def predict_grid(self, X: FloatArray, y: IntArray, grid: Grid) -> GridPredictions:
        raise NotImplementedError("The grid of the user's estimator is empty.")


@dataclass(frozen=True, kw_only=True)
class UserEstimatorSpec(EstimatorSpec):
    """`config` is scikit-learn's configuration in the caller's thread, which workers lack."""

    estimator: Any = field(hash=False)
    config: dict[str, Any] = field(default_factory=_get_config, compare=False)
    # By criterion and seed, since on few rows `get_params` would cost a fifth of each fold.
    _templates: dict[tuple[str, int], Any] = field(default_factory=dict, compare=False, repr=False)

    label: ClassVar[str] = "estimator"
    tuned_parameter: ClassVar[str] = ""
    data_class: ClassVar[type[TrainingData]] = UserData
    min_cost_rows: ClassVar[int] = 5_000

    @property
    def holds_gil(self) -> bool:
        modules = (f"{type(part).__module__}." for part in iterate_components(self.estimator))
        return not all(module.startswith(_THREADED_MODULES) for module in modules)

    def make_estimator(self) -> Any:
        if (key := (self.criterion, self.random_state)) not in self._templates:
            self._templates[key] = configure_estimator(self.estimator, *key)
        return deepcopy(self._templates[key])

    def fit(self, data: TrainingData, train_rows: TrainRows = None) -> FittedUserEstimator:
        assert isinstance(data, UserData)
        return self.fit_estimator(self.make_estimator(), data, train_rows)

    def fit_estimator(
        self, estimator: Any, data: UserData, train_rows: TrainRows = None
    ) -> FittedUserEstimator:
        """Fit `estimator` on a copy of the rows, since a transformer may change its input."""
        from sklearn import config_context

        indices = np.arange(len(data.y))[slice(None) if train_rows is None else train_rows]
        with config_context(**self.config), wrap_errors(format_estimator(self.estimator), "fit"):
            estimator.fit(data.get_rows(indices), take_rows(data.y_user, indices))
        return FittedUserEstimator(estimator, data.labels, self.config)

    def fit_pipeline(
        self, dataset: Dataset, threshold: float | None = None, focus_index: int = 1
    ) -> Any:
        """Fit on all rows. Our preprocessing and `threshold` wrap the estimator only if in use."""
        from sklearn.pipeline import Pipeline

        from ..preprocessing.preprocessor import make_preprocessor

        data = UserData.from_dataset(dataset)
        estimator = add_threshold(
            self.make_estimator(), threshold, data.labels.tolist()[focus_index]
        )
        model = self.fit_estimator(estimator, data).estimator
        if dataset.is_raw:
            return model
        return Pipeline([("prepare", make_preprocessor(dataset.feature_schema)), ("model", model)])

    def make_grid(self, row_count: int) -> Grid:
        return ()

    @property
    def unconstrained(self) -> Self:
        return self
