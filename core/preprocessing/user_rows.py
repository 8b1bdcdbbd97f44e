"""The rows and labels as the user gave them, for the user's own estimator and splitter."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from ..io.converters import normalize_column_name
from ..io.frames import to_dataframe
from ..io.table import Table
from ..utils.arrays import IntArray
from ..utils.text import quote_names
from ..utils.validation import SplitlabError

_MAX_DENSE_COLUMNS = 64


@dataclass(frozen=True, eq=False)
class UserRows:
    """`X` and `y` in their original types, for the rows `index` of the table.

    `labels` has the user's label of each class. Unless `is_raw`, the estimator gets the encoded
    features instead of `X`. `is_from_table` means that `X` was read by `read_table`.
    """

    X: Any
    y: Any
    labels: pd.Index
    index: pd.Index
    is_raw: bool
    is_from_table: bool

    def select_features(self, rows: Any, dropped_names: Collection[str]) -> Any:
        """Return new rows with the columns of `X`, in its order and its container type."""
        if isinstance(rows, Table):
            rows = rows.frame
        if not isinstance(self.X, pd.DataFrame):
            rows = drop_columns(rows, dropped_names)
            if isinstance(rows, pd.DataFrame) and isinstance(self.X, np.ndarray | pd.Series | list):
                rows = rows.squeeze(axis=1) if np.ndim(self.X[:1]) == 1 else rows
                return rows if isinstance(self.X, pd.Series) else rows.to_numpy()
            return rows
        frame = to_dataframe(rows)
        labels = {normalize_column_name(label): label for label in frame.columns}
        names = list(map(normalize_column_name, self.X.columns))
        if missing := [name for name in names if name not in labels]:
            raise SplitlabError(
                f"The new rows lack {quote_names(missing)}, which the estimator was trained on. "
                "Add every training column."
            )
        return frame[[labels[name] for name in names]].set_axis(self.X.columns, axis=1)


def is_sparse(rows: Any) -> bool:
    return hasattr(type(rows), "tocsr")


def is_projected(rows: Any) -> bool:
    """Return whether `to_tabular` reduces `rows` to fewer columns."""
    return is_sparse(rows) and rows.shape[-1] > _MAX_DENSE_COLUMNS


def to_tabular(rows: Any) -> Any:
    """Convert what only an estimator takes, a list, a column or a sparse matrix, to a table.

    A random projection of a wide matrix keeps duplicate and similar rows so, for the audit.
    """
    if is_projected(rows):
        from scipy.sparse import csr_array

        indices = np.arange(rows.shape[-1])
        weights = np.random.default_rng(0).normal(size=len(indices))
        rows = rows @ csr_array((weights, (indices, indices % _MAX_DENSE_COLUMNS)))
    rows = rows.toarray() if is_sparse(rows) else rows
    is_column = isinstance(rows, pd.Series | np.ndarray) and rows.ndim == 1
    return pd.DataFrame(rows) if is_column or isinstance(rows, list) else rows


def take_rows(rows: Any, indices: IntArray) -> Any:
    """Select rows by position from a pandas, NumPy, polars or Arrow container, or a list."""
    if isinstance(rows, pd.DataFrame | pd.Series):
        return rows.iloc[indices]
    if isinstance(rows, list):
        return [rows[index] for index in indices]
    return rows.take(indices) if isinstance(rows, pa.Table) else rows[indices]


def drop_columns(rows: Any, names: Collection[str]) -> Any:
    """Remove the columns with these normalized names, if present, and keep the container type."""
    if isinstance(rows, np.ndarray) and rows.dtype.names:
        return rows[[name for name in rows.dtype.names if name not in names]]
    if isinstance(rows, np.ndarray) and rows.ndim == 2:
        return rows[:, [str(index) not in names for index in range(rows.shape[1])]]
    if isinstance(rows, pd.DataFrame):
        return rows.loc[:, [normalize_column_name(label) not in names for label in rows.columns]]
    labels = rows.column_names if isinstance(rows, pa.Table) else getattr(rows, "columns", [])
    dropped = [label for label in labels if normalize_column_name(label) in names]
    return rows.drop(dropped) if dropped else rows
