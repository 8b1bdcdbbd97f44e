"""The parts of an exported script for the options `estimator`, `cv` and `groups`."""

import io
from collections.abc import Iterator
from contextlib import suppress
from itertools import product
from textwrap import indent
from typing import Any

import numpy as np
import pandas as pd

from ..analysis.verdict import Verdict
from ..estimators.inspection import configure_estimator
from ..estimators.user import UserEstimatorSpec, add_threshold
from ..io.converters import normalize_column_name
from ..model_selection.user_splitter import UserSplitter
from ..preprocessing.dataset import Dataset
from ..preprocessing.new_rows import NewRows
from ..utils.validation import SplitlabError
from .script_reading import (
    DataCode,
    find_groups_column,
    make_table_lines,
    make_training_set_lines,
    needs_saved_index,
)
from .script_syntax import Expression, ObjectWriter, format_call, format_literal, make_assignment


def make_model_function(verdict: Verdict, writer: ObjectWriter) -> str:
    """Return the function `make_model(criterion, seed)`, which builds the user's estimator."""
    dataset, spec = verdict.dataset, verdict.details.results.specs[verdict.recommendation]
    assert isinstance(spec, UserEstimatorSpec) and dataset.user_rows is not None
    estimator = configure_estimator(spec.estimator, Expression("criterion"), Expression("seed"))
    focus_label = dataset.user_rows.labels[dataset.get_class_index(verdict.settings.focus_class)]
    estimator = add_threshold(estimator, verdict.threshold, focus_label)
    body = indent(writer.format_statement("return ", estimator, "estimator"), "    ")
    function = f"def make_model(criterion, seed):\n{body}"
    if (container := spec.config["transform_output"]) == "default":
        return function
    writer.imports.add(("sklearn", "set_config"))
    return f"{function}\n\n\n{format_call('set_config', transform_output=container)}"


def describe_saved_columns(dataset: Dataset) -> str:
    """Say which columns the saved file needs beside the features, or return ""."""
    if dataset.user_rows is None or dataset.table.reading:
        return ""
    groups = " and GROUPS" * (dataset.options.groups is not None)
    return f"PATH holds the features, with the column{'s' * bool(groups)} TARGET{groups}."


def make_split_lines(dataset: Dataset, writer: ObjectWriter, *, is_plain: bool) -> list[str]:
    """Return lines that define `splits`: those of the user's splitter, for all repeats."""
    from sklearn.model_selection import PredefinedSplit

    splitter = dataset.splitter
    assert isinstance(splitter, UserSplitter)
    if splitter.cv is None or isinstance(splitter.cv, PredefinedSplit):
        raise SplitlabError(
            "The script cannot be written: cv holds row indices, which are data and not code. "
            "Pass a splitter such as LeaveOneGroupOut() with groups, or save verdict.pipeline."
        )
    lines = [writer.format_statement("cv = ", splitter.cv, "cv")]
    if dataset.options.groups is None:
        return [*lines, "splits = list(cv.split(X, y))"]
    column = find_groups_column(dataset)
    if column and dataset.is_raw:
        groups = "frame[GROUPS]"
    elif dataset.table.reading is None:
        is_text = np.asarray(dataset.options.groups).dtype.kind not in "biuf"
        options = ', dtype="str", keep_default_na=False' * is_text
        groups = f"pd.read_csv(PATH, usecols=[GROUPS]{options})[GROUPS]"
    elif column is None:
        raise SplitlabError(
            "The script cannot be written: groups is no column of the file. Add it to the file, "
            "or pass a DataFrame."
        )
    else:
        groups = "frame[GROUPS]" if is_plain else "table.frame[GROUPS]"
    if not is_plain and dataset.table.reading is None and dataset.table.row_indices is not None:
        groups += ".iloc[table.row_indices].reset_index(drop=True)"
    return [
        f"groups = {groups}",
        *lines,
        "splits = list(cv.split(X, y, groups.loc[y.index]))",
    ]


def make_raw_code(dataset: Dataset, test_rows: NewRows | None, path: str | None) -> DataCode:
    """Return the code that defines `X` and `y` in the types in which the estimator got them."""
    user_rows, table = dataset.user_rows, dataset.table
    assert user_rows is not None
    source = table.frame if user_rows.is_from_table else table.source
    assert isinstance(source, pd.DataFrame)
    source = source.rename(columns=normalize_column_name)
    labelled = source[dataset.target].dropna()
    needs_training_set = bool(dataset.edges) or len(labelled) != dataset.row_count
    lines = make_training_set_lines(dataset) if needs_training_set else []
    if user_rows.is_from_table:
        lines = [
            *(lines or make_table_lines(dataset, table, "table", "PATH")),
            "frame = table.frame",
        ]
    else:
        function, options = _find_reader(dataset, source, path or "")
        lines.append(format_call(f"frame = {function}", "PATH", **options))
    if needs_training_set:
        indices = "training_set.y.index"
        if table.row_indices is not None and not user_rows.is_from_table:
            indices = f"table.row_indices[{indices}]"
        lines.append(f"frame = frame.iloc[{indices}]")
    elif len(labelled) < len(source):
        lines.append("frame = frame.dropna(subset=TARGET)")
    labels = "training_set.y" if dataset.edges else "frame[TARGET]"
    labels += ".infer_objects()" * (labelled.dtype != labelled.infer_objects().dtype)
    names = [str(name) for name in source if name not in (dataset.target, *dataset.dropped_columns)]
    features = _format_features(user_rows.X, names)
    lines.append(f"X, y = frame{features}, {labels}")
    if test_rows:
        if user_rows.is_from_table:
            like = Expression("table")
            lines += make_table_lines(dataset, test_rows.table, "test", "TEST_PATH", like=like)
            lines.append("test = test.frame")
        else:
            lines.append(format_call(f"test = {function}", "TEST_PATH", **options))
        if dataset.edges:
            lines.append("test[TARGET] = training_set.read_test_set(test)[1]")
        lines.append("test = test[test[TARGET].isin(y)]")
        lines.append(f"X_test, y_test = test{features}, test[TARGET].astype(y.dtype)")
    purpose = "to read and select the rows" * (needs_training_set or user_rows.is_from_table)
    return DataCode([make_assignment("COLUMNS", names)], lines, purpose)


def _format_features(X: Any, names: list[str]) -> str:
    """Return the code that, after a frame, selects `COLUMNS` in the container type of `X`."""
    if isinstance(X, pd.DataFrame):
        is_renamed = list(X.columns) != names
        labels = "range(len(COLUMNS))"
        if not X.columns.equals(pd.RangeIndex(len(names))):
            labels = format_literal(X.columns.tolist())
        return f"[COLUMNS]{f'.set_axis({labels}, axis=1)' * is_renamed}"
    if isinstance(X, pd.Series):
        return "[COLUMNS[0]]"
    if isinstance(X, np.ndarray | list) and not isinstance(X[0], dict | np.void):
        return "[COLUMNS[0]].to_numpy()" if np.ndim(X[0]) == 0 else "[COLUMNS].to_numpy()"
    raise SplitlabError(
        f"The script cannot be written: it reads with pandas, and frame is a {type(X).__name__}. "
        "Pass a pandas DataFrame or an array, or save verdict.pipeline instead."
    )


def _find_reader(dataset: Dataset, frame: pd.DataFrame, path: str) -> tuple[str, dict[str, Any]]:
    """Return the simplest call that restores the saved `frame` with its dtypes."""
    if path.endswith(".parquet"):
        return "pd.read_parquet", {}
    text = frame.to_csv(index=needs_saved_index(dataset))
    for options in _list_csv_options(frame):
        with suppress(TypeError, ValueError):
            restored = pd.read_csv(io.StringIO(text), **options)[frame.columns]
            if all(map(_is_restored, restored.items(), frame.items())):
                return "pd.read_csv", options
    raise SplitlabError(
        "The script cannot be written: frame has values or dtypes that a CSV file does not keep. "
        "Pass a path that ends in .parquet."
    )


def _list_csv_options(frame: pd.DataFrame) -> Iterator[dict[str, Any]]:
    dates = [name for name, dtype in frame.dtypes.items() if dtype.kind == "M"]
    dtypes = {name: _describe_dtype(cells) for name, cells in frame.items() if name not in dates}
    special = {name: dtype for name, dtype in dtypes.items() if dtype not in ("int64", "float64")}
    non_text = {
        name: dtype for name, dtype in special.items() if dtype not in ("str", "bool", "object")
    }
    missing: list[dict[str, Any]] = [{}, {"keep_default_na": False, "na_values": ""}]
    for dtype, markers in product((non_text, special), missing):
        options = {"dtype": dtype, "parse_dates": dates}
        yield {name: value for name, value in options.items() if value} | markers


def _describe_dtype(column: pd.Series) -> Any:
    """Return the dtype's name, or a categorical dtype itself if the values do not imply it."""
    dtype = column.dtype
    if isinstance(dtype, pd.CategoricalDtype):
        is_implied = list(dtype.categories) == sorted(set(column.dropna().astype("str")))
        return "category" if is_implied and not dtype.ordered else dtype
    return str(dtype)


def _is_restored(actual: tuple[Any, pd.Series], expected: tuple[Any, pd.Series]) -> bool:
    """Compare two named columns, ignoring the index, the unit of dates and None against NaN."""
    first, second = (cells.reset_index(drop=True) for _, cells in (actual, expected))
    is_same_type = first.dtype == second.dtype or first.dtype.kind == second.dtype.kind == "M"
    if is_same_type and isinstance(first.dtype, np.dtype) and first.dtype.kind == "f":
        # Some versions of pandas parse the last digit inexactly.
        return np.allclose(first, second, rtol=1e-12, atol=0, equal_nan=True)
    return is_same_type and bool((first.eq(second) | (first.isna() & second.isna())).all())
