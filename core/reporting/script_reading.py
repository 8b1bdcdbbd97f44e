"""The part of an exported script that reads, selects and encodes the rows.

It uses plain pandas and scikit-learn if they give the verdict's own matrix and labels, and else
`splitlab.TrainingSet`. Either way it defines `X`, `y` and `prepare`, and for a test set `X_test`
and `y_test`.
"""

import hashlib
import io
import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from ..io.converters import normalize_column_name
from ..io.notes import Notes
from ..io.read import load_bytes
from ..io.schema import make_unique_names
from ..io.table import STANDARD_INPUT, Table
from ..preprocessing.dataset import Dataset
from ..preprocessing.encoding import OneHotColumn
from ..preprocessing.new_rows import NewRows
from ..preprocessing.options import DatasetOptions
from ..preprocessing.target import get_bin_labels, needs_label_codes
from .script_syntax import MAX_LINE_LENGTH, Expression, format_call, format_literal, make_assignment

# Beyond about this size, `read_csv` may infer a type for each chunk of a column.
_MAX_CHUNK_CELLS = 2**19
_ONE_HOT = """\
as_object = FunctionTransformer(  # pandas reads a column of missing values as float
    pd.DataFrame.astype, kw_args={"dtype": object}, feature_names_out="one-to-one"
)
one_hot = make_pipeline(as_object, OneHotEncoder(handle_unknown="ignore", sparse_output=False))"""
# One step for each column keeps the order of the features, on which a tree's ties depend.
_MIXED_ENCODER = """\
steps = [(name, one_hot if name in CATEGORICAL else "passthrough", [name]) for name in COLUMNS]
prepare = ColumnTransformer(steps)"""


@dataclass(frozen=True)
class DataCode:
    """A script's constants and statements, and the purpose for which they import Splitlab."""

    constants: list[str]
    statements: list[str]
    import_purpose: str = ""


def make_path_assignment(variable: str, argv_index: int, path: str, previous_path: str = "") -> str:
    """Return a line that sets `variable` to the script's argument, by default to `path`.

    Standard input can be read only once, so `PATH` is reused if `previous_path` consumed it.
    """
    stdin = "PATH" if previous_path == STANDARD_INPUT else "io.BytesIO(sys.stdin.buffer.read())"
    # An imported script must ignore the arguments of the program that imports it.
    condition = f'__name__ == "__main__" and sys.argv[{argv_index}:]'
    default = stdin if path == STANDARD_INPUT else format_literal(path)
    value = f"sys.argv[{argv_index}] if {condition} else {default}"
    line = f"{variable} = {value}"
    return line if len(line) <= MAX_LINE_LENGTH else f"{variable} = (\n    {value}\n)"


def needs_saved_index(dataset: Dataset) -> bool:
    """Return whether the table was a DataFrame whose index the verdict uses."""
    used = {dataset.target, *dataset.features, *dataset.splitter.columns, *dataset.options.drop}
    return dataset.table.reading is None and not used.isdisjoint(dataset.table.index_columns)


def find_groups_column(dataset: Dataset) -> str | None:
    """Return the table's column that holds the option `groups`, if there is one."""
    frame, groups = dataset.table.source, pd.Index(np.ravel(dataset.options.groups))
    frame = frame if isinstance(frame, pd.DataFrame) else dataset.table.frame
    names = (name for name, cells in frame.items() if groups.equals(pd.Index(cells.to_numpy())))
    return next(map(normalize_column_name, names), None)


def get_extra_groups_column(dataset: Dataset) -> str | None:
    """Return the name under which `groups` must be saved, if they are no column of the table."""
    if dataset.options.groups is None or find_groups_column(dataset):
        return None
    return make_unique_names([*dataset.table.frame, "groups"], Notes())[-1]


def make_training_set_lines(dataset: Dataset) -> list[str]:
    """Return lines that read `PATH` as `table`, and define `training_set`."""
    defaults = vars(DatasetOptions())
    values = vars(dataset.options) | {"cv": None, "groups": None}
    if dataset.options.cv is not None:
        values["shuffle"] = True  # no column is excluded for the folds
    if extra_column := get_extra_groups_column(dataset):
        values["drop"] = (*dataset.options.drop, extra_column)
    options = {
        name: list(value) if isinstance(value, tuple) else value
        for name, value in values.items()
        if value != defaults[name]
    }
    return [
        *make_table_lines(dataset, dataset.table, "table", "PATH"),
        format_call("training_set = splitlab.TrainingSet", "table", "TARGET", **options),
    ]


def make_table_lines(
    dataset: Dataset, table: Table, variable: str, path: str, **options: Any
) -> list[str]:
    """Return lines that read the file in the variable `path` as the Table in `variable`."""
    call, options = f"{variable} = splitlab.read_table", table.overrides | options
    if not isinstance(frame := table.source, pd.DataFrame):
        return [format_call(call, path, **options)]
    csv_options = _get_saved_frame_options(frame, dataset)
    return [
        format_call("frame = pd.read_csv", path, **csv_options),
        format_call(call, "frame", **options),
    ]


def make_splitlab_code(dataset: Dataset, test_rows: NewRows | None) -> DataCode:
    """Return the code that takes the rows and their encoding from Splitlab."""
    statements = [
        *make_training_set_lines(dataset),
        "X, y, prepare = training_set.X, training_set.y, training_set.preprocessor",
    ]
    if test_rows:
        like = Expression("table")
        statements += make_table_lines(dataset, test_rows.table, "test", "TEST_PATH", like=like)
        statements.append("X_test, y_test = training_set.read_test_set(test)")
    purpose = "to read, select and encode the rows, where plain pandas would differ"
    return DataCode([], statements, purpose)


def _get_saved_frame_options(frame: pd.DataFrame, dataset: Dataset) -> dict[str, Any]:
    """Return the keywords of `read_csv` that restore the names and dtypes of a saved DataFrame."""
    names = make_unique_names(list(map(normalize_column_name, frame.columns)), Notes())
    dtypes: dict[str, Any] = {}
    for name, dtype in zip(names, frame.dtypes, strict=True):
        if isinstance(dtype, pd.CategoricalDtype) and dtype.ordered:
            dtypes[name] = pd.CategoricalDtype(dtype.categories.astype("str"), ordered=True)
        elif dtype.kind == "f" and dtype.itemsize < 8:
            dtypes[name] = f"float{8 * dtype.itemsize}"
        elif dtype.kind not in "iuf":
            dtypes[name] = "str"
    if dataset.labels.dtype.kind in "biuf":
        dtypes.pop(dataset.target, None)
    options = {"dtype": dtypes, "keep_default_na": False, "na_values": ""}
    if needs_saved_index(dataset):
        options["index_col"] = list(range(frame.index.nlevels))
    elif names != list(map(str, frame.columns)):
        options |= {"skiprows": frame.columns.nlevels, "names": names}
    return options


def find_plain_code(dataset: Dataset, test_rows: NewRows | None) -> DataCode | None:
    """Return code without Splitlab that gives the same matrices and labels, if there is any."""
    # Only DecisionPipeline fits on labels that scikit-learn rejects.
    if needs_label_codes(dataset.labels):
        return None
    columns, categorical = _list_columns(dataset)
    constants = [make_assignment("COLUMNS", columns)]
    if 0 < len(categorical) < len(columns):
        constants.append(make_assignment("CATEGORICAL", categorical))
    for lines, frame in _iter_readings(dataset, dataset.table, "frame", "PATH"):
        with suppress(Exception):  # whatever pandas or scikit-learn reject is not plain
            prepare, encoder_code = _make_encoder(dataset, frame)
            if _is_same(prepare.fit_transform(frame), frame, dataset, dataset.X, dataset.y):
                lines.append("X, y = frame[COLUMNS], frame[TARGET]")
                lines += _find_plain_test_lines(dataset, test_rows, prepare) if test_rows else []
                return DataCode(constants, [*lines, encoder_code])
    return None


def _find_plain_test_lines(dataset: Dataset, rows: NewRows, prepare: Any) -> list[str]:
    """Return lines that define `X_test` and `y_test`. Raise LookupError if none is plain."""
    assert rows.y is not None
    X, y = rows.X[rows.y >= 0], rows.y[rows.y >= 0]
    for lines, frame in _iter_readings(dataset, rows.table, "test", "TEST_PATH"):
        with suppress(ValueError):
            if _is_same(prepare.transform(frame), frame, dataset, X, y):
                return [*lines, "X_test, y_test = test[COLUMNS], test[TARGET]"]
    raise LookupError(rows.table.name)


def _is_same(features: Any, frame: pd.DataFrame, dataset: Dataset, X: Any, y: Any) -> bool:
    return np.array_equal(features.astype(np.float32), X, equal_nan=True) and np.array_equal(
        frame[dataset.target], dataset.labels[y]
    )


def _iter_readings(
    dataset: Dataset, table: Table, variable: str, path: str
) -> Iterator[tuple[list[str], pd.DataFrame]]:
    """Yield the lines of each reading that pandas accepts, and the rows that they select."""
    content = _load_content(table, needs_saved_index(dataset))
    for function, options in _list_pandas_calls(table) if content else ():
        try:
            frame = getattr(pd, function)(io.BytesIO(content), **options)
            frame, lines = _select_rows(dataset, frame, variable)
        except Exception:  # each reader has its own errors
            continue
        yield [format_call(f"{variable} = pd.{function}", path, **options), *lines], frame


def _load_content(table: Table, index: bool) -> bytes:
    """Return the file that the script will read, or b"" if it has changed since it was read."""
    if isinstance(table.source, pd.DataFrame):
        return table.source.to_csv(index=index).encode(errors="replace")
    with suppress(ValueError):
        content = load_bytes(table.source)
        if hashlib.sha256(content).hexdigest() == table.digest:
            return content
    return b""


def _list_pandas_calls(table: Table) -> Iterator[tuple[str, dict[str, Any]]]:
    """Yield the pandas functions and keywords that might read the table, the simplest first."""
    reading, function = table.reading, "read_csv"
    options: dict[str, Any] = {}
    variants: list[dict[str, Any]] = [{}, {"skipinitialspace": True}]
    if reading and reading.format in ("parquet", "feather"):
        yield f"read_{reading.format}", {}
        return
    if reading and reading.format == "workbook":
        function, variants = "read_excel", [{}]
        options = {"sheet_name": reading.sheet, "engine": "calamine"}
    elif reading and reading.format == "text":
        separator = r"\s+" if reading.separator == " " else reading.separator
        detected = {"sep": separator, "decimal": reading.decimal, "encoding": reading.encoding}
        defaults = (None, ",", ".", "utf-8", "utf-8-sig")
        options = {name: value for name, value in detected.items() if value not in defaults}
        options |= {"decimal": ","} if reading.decimal == "," else {}
        options |= {"compression": reading.compression} if reading.compression else {}
    elif reading:
        return
    if function == "read_csv" and table.frame.size > _MAX_CHUNK_CELLS:
        options["low_memory"] = False
    if reading and reading.header_row == 0:
        options["names"] = list(table.frame)
    elif reading and (reading.header_row or 1) > 1:
        options["skiprows"] = (reading.header_row or 1) - 1
    missing: list[dict[str, Any]] = [{}, {"na_values": "?"}]
    missing.append({"na_values": "", "keep_default_na": False})
    for variant, missing_options in product(variants, missing):
        yield function, options | variant | missing_options


def _select_rows(
    dataset: Dataset, frame: pd.DataFrame, name: str
) -> tuple[pd.DataFrame, list[str]]:
    """Select and label the rows with pandas, and return the lines that do so to variable `name`."""
    target, is_training, lines = dataset.target, name == "frame", []
    if not frame.index.equals(pd.RangeIndex(len(frame))):
        frame = frame.reset_index()
        lines.append(f"{name} = {name}.reset_index()")
    required = [target, *filter(None, [is_training and dataset.group_column])]
    if frame[required].isna().any(axis=None):
        frame = frame.dropna(subset=required)
        lines.append(format_call(f"{name} = {name}.dropna", subset=required))
    if dataset.edges:
        bins, labels = [-math.inf, *dataset.edges, math.inf], list(get_bin_labels(dataset.edges))
        frame[target] = pd.cut(frame[target], bins, labels=labels).astype("str")
        lines += [make_assignment("bins", bins), make_assignment("labels", labels)] * is_training
        lines.append(f'{name}[TARGET] = pd.cut({name}[TARGET], bins, labels=labels).astype("str")')
    elif frame[target].dtype != (dtype := pd.Series(dataset.labels).dtype):
        frame[target] = frame[target].astype(dtype)
        lines.append(f'{name}[TARGET] = {name}[TARGET].astype("{dtype}")')
    if not (is_known := frame[target].isin(dataset.labels)).all():
        frame = frame[is_known]
        lines.append(make_assignment("classes", dataset.labels.tolist()))
        lines.append(f"{name} = {name}[{name}[TARGET].isin(classes)]")
    if is_training and dataset.options.drop_repeats:
        frame = frame.drop_duplicates([*dataset.features, target])
        lines.append("frame = frame.drop_duplicates([*COLUMNS, TARGET])")
    return frame, lines


def _list_columns(dataset: Dataset) -> tuple[list[str], list[str]]:
    """Return the feature columns in the order of the matrix, and the categorical ones."""
    columns = dataset.encoding.columns
    categorical = [column.name for column in columns if isinstance(column, OneHotColumn)]
    return [column.name for column in columns], categorical


def _make_encoder(dataset: Dataset, frame: pd.DataFrame) -> tuple[Any, str]:
    """Return the step `prepare` and its code. Raise ValueError if `frame` has other labels."""
    # scikit-learn is slow to import, and `inspect` and `gain` do without it.
    from sklearn.compose import ColumnTransformer
    from sklearn.preprocessing import OneHotEncoder

    columns, categorical = _list_columns(dataset)
    labels = {name: set(map(str, frame[name].dropna().unique())) for name in categorical}
    if any(labels[name] != set(dataset.feature_schema.categories[name]) for name in categorical):
        raise ValueError("pandas reads other labels.")
    if len(columns) + sum(len(texts) - 1 for texts in labels.values()) > dataset.X.shape[1]:
        raise ValueError("A column has more labels than features.")
    if not categorical:
        code = 'prepare = ColumnTransformer([("numeric", "passthrough", COLUMNS)])'
        return ColumnTransformer([("numeric", "passthrough", columns)]), code
    one_hot = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    steps = [(name, one_hot if name in categorical else "passthrough", [name]) for name in columns]
    code = 'prepare = ColumnTransformer([("categorical", one_hot, COLUMNS)])'
    if categorical != columns:
        code = _MIXED_ENCODER
    return ColumnTransformer(steps), f"{_ONE_HOT}\n{code}"
