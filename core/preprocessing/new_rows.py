"""Read, encode and predict a second table with the training table's schema and classes."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from ..io.converters import NumberConverter
from ..io.frames import is_in_memory
from ..io.read import TableSource, read_table
from ..io.table import Table, get_column_type
from ..utils.arrays import BoolArray, FloatArray, IntArray
from ..utils.memory import check_memory
from ..utils.text import format_count, quote, quote_names
from ..utils.validation import SplitlabError
from .dataset import Dataset
from .feature_schema import convert_rows, describe_cells
from .feature_selection import IDENTIFIER
from .row_keys import hash_rows
from .target import get_bin_labels
from .user_rows import to_tabular
from .values import format_value, to_floats

MISSING_CLASS, UNKNOWN_CLASS = -1, -2


@dataclass(frozen=True, eq=False)
class NewRows:
    """Every row of `table`, in its order, encoded for a model of the training dataset.

    `y` indexes the training classes, or is MISSING_CLASS, or UNKNOWN_CLASS for a class that is
    not in training. It is None if the table has no target value. `is_in_training` marks the rows
    that equal a training row in all common columns. `problems` holds warnings by finding kind.
    `user_X` holds the rows in their given type, if the user's estimator takes them so.
    """

    table: Table
    X: FloatArray
    y: IntArray | None
    is_in_training: BoolArray
    problems: Mapping[str, str]
    user_X: Any = None

    @property
    def model_input(self) -> Any:
        return self.X if self.user_X is None else self.user_X

    @property
    def warnings(self) -> tuple[str, ...]:
        """The messages on excluded rows, and on unreadable, unseen or ambiguous cells."""
        return tuple(self.problems.values())


def read_new_rows(dataset: Dataset, source: TableSource | Table) -> NewRows:
    """Read `source` like the training table, unless it is a Table already, and encode it."""
    if dataset.is_raw:
        return _read_raw_rows(dataset, source)
    table = source if isinstance(source, Table) else read_test_table(dataset.table, source)
    return encode_new_rows(dataset, table)


def _read_raw_rows(dataset: Dataset, source: Any) -> NewRows:
    """Read new rows for the user's estimator, which gets them as it got the training rows."""
    user_rows = dataset.user_rows
    assert user_rows is not None
    if not (
        user_rows.is_from_table or isinstance(source, Table) or is_in_memory(to_tabular(source))
    ):
        raise SplitlabError(
            f"New rows of type {type(source).__name__} are invalid with estimator: pass them in "
            "memory, read as the training rows were."
        )
    table = (
        source if isinstance(source, Table) else read_test_table(dataset.table, to_tabular(source))
    )
    dropped_names = [dataset.target, *dataset.dropped_columns]
    user_X = user_rows.select_features(table if user_rows.is_from_table else source, dropped_names)
    # The problems concern our encoding, which the estimator does not use.
    return replace(encode_new_rows(dataset, table), user_X=user_X, problems={})


def read_test_table(training_table: Table, source: TableSource, name: str | None = None) -> Table:
    """Read `source` with the training table's schema. Of a train/test zip, read the test file."""
    table = read_table(source, name=name, like=training_table)
    if table.test_member:
        return read_table(source, name=name, sheet=table.test_member, like=training_table)
    return table


def encode_new_rows(dataset: Dataset, table: Table) -> NewRows:
    """Encode the features and the target of a table that was read with `like=dataset.table`."""
    check_memory(len(table.frame), len(dataset.encoding.features), len(dataset.classes))
    y = _encode_classes(dataset, table.frame) if dataset.target in table.frame else None
    if y is not None and (y == MISSING_CLASS).all():
        y = None
    common = [name for name in dataset.frame if name in table.frame]
    if y is None and dataset.target in common:
        common.remove(dataset.target)
    converted = dataset.feature_schema.convert(table.frame)
    is_in_training = np.isin(
        _hash_as_floats(table.frame[common]), _hash_as_floats(dataset.frame[common])
    )
    problems = {
        **_check_lost_columns(dataset, table, converted),
        **dataset.feature_schema.check_cells(table, converted, quote(table.name)),
        **_check_decimal_marks(dataset, table),
    }
    if row_count := table.non_data_row_count:
        problems["excluded_rows"] = (
            f"No prediction for {format_count(row_count, 'row')} of {quote(table.name)}: read as "
            "headers, units, totals or remarks. Set tidy=False to keep such rows."
        )
    return NewRows(table, dataset.encoding.transform(converted), y, is_in_training, problems)


def _check_lost_columns(dataset: Dataset, table: Table, converted: pd.DataFrame) -> dict[str, str]:
    """Warn of columns with only missing or unseen values, which is normal only in a single row."""
    has_value = converted.notna()
    for name, labels in dataset.feature_schema.categories.items():
        has_value[name] = converted[name].isin(labels)
    names = [name for name in has_value if not has_value[name].any()]
    text = (
        f"The model gets nothing from {quote_names(names)} in {quote(table.name)}: every value is "
        "missing, unreadable or unseen in training."
    )
    return {"lost_columns": text} if names and len(converted) > 1 else {}


def _check_decimal_marks(dataset: Dataset, table: Table) -> dict[str, str]:
    """Warn of text such as 1,250 that the training table's decimal mark would read differently."""
    if table.raw_frame is None or (table.reading and table.reading.format != "text"):
        return {}
    masks = {}
    for name, converter in dataset.feature_schema.schema.items():
        applied = table.schema[name]
        if (
            isinstance(converter, NumberConverter)
            and isinstance(applied, NumberConverter)
            and converter.decimal != applied.decimal
        ):
            values = converter.convert(table.raw_frame[name])
            masks[name] = values.notna() & table.frame[name].notna() & values.ne(table.frame[name])
    columns = describe_cells(masks, table.row_indices)
    text = (
        f"Numbers in {quote(table.name)} have two readings: {columns}. Other cells suggest a "
        "different decimal mark than in training, so that mark is used. Write one mark throughout."
    )
    return {"ambiguous_numbers": text} if columns else {}


def make_prediction_frame(dataset: Dataset, model: Any, new_rows: NewRows) -> pd.DataFrame:
    """Return each row's number and keys, its prediction and class probabilities."""
    output = pd.DataFrame({"prediction": model.predict(new_rows.model_input)})
    if hasattr(model, "predict_proba"):
        probabilities = model.predict_proba(new_rows.model_input)[:, dataset.class_order]
        names = [f"probability_{name}" for name in dataset.class_counts]
        output = output.join(pd.DataFrame(probabilities, columns=names))
    return _prepend_keys(output, dataset, new_rows.table)


def _prepend_keys(output: pd.DataFrame, dataset: Dataset, table: Table) -> pd.DataFrame:
    """Prepend `row`, and the unconverted columns that are identifiers or no input of the model."""
    frame = table.frame if table.raw_frame is None else table.raw_frame
    inputs = {name for name in dataset.features if dataset.default_exclusions[name] != IDENTIFIER}
    indices = np.arange(len(frame)) if table.row_indices is None else table.row_indices
    keys = {"row": pd.Series(indices + 1)}
    for name in frame.columns.difference([*inputs, dataset.target], sort=False):
        unique_name = name
        while unique_name in keys or unique_name in output:
            unique_name += " (column)"
        keys[unique_name] = frame[name]
    return pd.concat([pd.DataFrame(keys), output], axis=1)


def _encode_classes(dataset: Dataset, frame: pd.DataFrame) -> IntArray:
    """Return each row's index among the training classes, MISSING_CLASS or UNKNOWN_CLASS."""
    target, training_column = dataset.target, dataset.table.frame[dataset.target]
    is_categorical = get_column_type(training_column) == "category"
    categories = {target: training_column.cat.categories.tolist()} if is_categorical else {}
    column = convert_rows(frame, {target: dataset.table.schema[target]}, categories)[target]
    column_type = get_column_type(column)
    if column_type == "category":
        labels, codes = list(column.cat.categories), column.cat.codes.to_numpy()
    elif dataset.edges:
        labels = list(get_bin_labels(dataset.edges))
        codes = np.searchsorted(dataset.edges, to_floats(column))
    else:
        codes, values = pd.factorize(to_floats(column))
        labels = [format_value(value, column_type == "date") for value in values.tolist()]
    y = np.append(pd.Index(dataset.classes).get_indexer(pd.Index(labels)), -1)[codes]
    return np.where(frame[target].isna(), MISSING_CLASS, np.where(y < 0, UNKNOWN_CLASS, y))


def _hash_as_floats(frame: pd.DataFrame) -> IntArray:
    """Hash each row with integer columns cast to float, so that 1 and 1.0 hash alike."""
    return hash_rows(frame.astype({name: float for name in frame if frame[name].dtype.kind == "i"}))
