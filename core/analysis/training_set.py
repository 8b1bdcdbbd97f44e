"""The rows, preprocessing and folds of `compare`, for exported scripts and the user's own code."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ..diagnostics.audit import build_dataset
from ..io.read import TableSource, read_table
from ..io.table import Table
from ..preprocessing.new_rows import read_new_rows
from ..preprocessing.options import DatasetOptions
from ..preprocessing.preprocessor import make_preprocessor
from ..utils.arrays import IntArray
from ..utils.validation import SplitlabError, check_integer, match_name
from .options import PYTHON_ONLY_OPTIONS


class TrainingSet:
    """The rows, labels, preprocessing and folds that `compare` uses. Exported scripts import it.

    Parameters
    ----------
    source : path, DataFrame or Table
        The data.
    target : str
        The target column's name.
    **options
        `bins`, `keep`, `drop`, `drop_classes`, `drop_repeats`, `group`, `time`, `shuffle` and
        `sample`, as in `compare`.

    Attributes
    ----------
    table : Table
        The table as it was read.
    X : DataFrame
        The feature columns of the rows in use.
    y : Series
        Their class labels.
    preprocessor : Preprocessor
        The fitted step from `X`, or from raw rows, to numeric features.

    Examples
    --------
    >>> import splitlab
    >>> training_set = splitlab.TrainingSet(splitlab.bundled_table("cars"), "doors", group="make")
    >>> len(training_set.split(n_splits=5, seed=0))
    5
    """

    def __init__(self, source: TableSource | Table, target: str, **options: Any) -> None:
        names = [name for name in vars(DatasetOptions()) if name not in PYTHON_ONLY_OPTIONS]
        options = {match_name(name, names, "option"): value for name, value in options.items()}
        self.table = source if isinstance(source, Table) else read_table(source)
        self._dataset = dataset = build_dataset(self.table, target, DatasetOptions(**options))
        self.X = dataset.frame[list(dataset.features)]
        self.y = pd.Series(dataset.labels[dataset.y], self.X.index, name=dataset.target)
        self.preprocessor = make_preprocessor(dataset.feature_schema)

    def split(self, n_splits: int = 5, seed: int = 0) -> list[tuple[IntArray, IntArray]]:
        """Return the train and test indices of one repeat's folds, for `cv=` in scikit-learn."""
        dataset = self._dataset
        splitter = replace(
            dataset.splitter,
            n_splits=check_integer("n_splits", n_splits, minimum=2),
            random_state=check_integer("seed", seed, minimum=0),
        )
        splitter, _ = splitter.check_feasibility(dataset)
        return list(splitter.split(dataset.frame, dataset.y, dataset.groups))

    def read_test_set(self, source: TableSource | Table) -> tuple[pd.DataFrame, pd.Series]:
        """Return `X` and `y` of a second table's rows whose class occurs in training."""
        dataset, rows = self._dataset, read_new_rows(self._dataset, source)
        if rows.y is None:
            raise SplitlabError(
                f"source={rows.table.name!r} is invalid: use a table with “{dataset.target}”."
            )
        indices = np.flatnonzero(rows.y >= 0)
        X = dataset.feature_schema.convert(rows.table.frame).iloc[indices]
        return X, pd.Series(dataset.labels[rows.y[indices]], X.index, name=dataset.target)
