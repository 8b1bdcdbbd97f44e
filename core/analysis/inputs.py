"""From the arguments of a public function to a Dataset, with the user's own rows and folds."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ..diagnostics.audit import audit_rows, build_dataset
from ..estimators.inspection import iterate_components
from ..io.converters import normalize_column_name
from ..io.frames import is_array_like, join_target, to_dataframe, to_target_series
from ..io.read import read_table
from ..io.table import Table
from ..model_selection.user_splitter import apply_user_cv, check_groups
from ..preprocessing.dataset import Dataset
from ..preprocessing.feature_selection import IDENTIFIER
from ..preprocessing.options import FILE_ORDER, DatasetOptions
from ..preprocessing.user_rows import (
    UserRows,
    drop_columns,
    is_projected,
    is_sparse,
    take_rows,
    to_tabular,
)
from ..utils.arrays import IntArray
from ..utils.text import quote_names
from ..utils.validation import SplitlabError, match_name
from .options import ModelOptions


def prepare_dataset(
    frame: Any, target: object, options: DatasetOptions, model_options: ModelOptions
) -> Dataset:
    """Read and audit the table. Under `estimator` or `cv`, also keep its rows as they are."""
    estimator, y = model_options.estimator, None
    table = frame if isinstance(frame, Table) else None
    X = table.frame if table else frame
    if is_sparse(X):
        X = _check_sparse_rows(X, target, options, estimator)
    source = X if estimator is None else to_tabular(X)
    if options.groups is not None and options.cv is None:
        source, options = _join_groups(to_dataframe(source), options)
    if is_array_like(target):
        y = target
        source, target = join_target(source, target)
    table = table if source is X else None
    if estimator is None and options.cv is None:
        return build_dataset(table or read_table(source), target, options)

    source = to_dataframe(source)
    names = list(map(normalize_column_name, source.columns))
    target = match_name(target, names, parameter="target")
    y = source.iloc[:, names.index(target)] if y is None else y
    dropped = [match_name(name, names, parameter="drop") for name in options.drop]
    X = drop_columns(X, [target, *dropped])
    is_raw = estimator is not None and _accepts_raw_rows(model_options, X, y)
    if is_raw and options.keep:
        raise SplitlabError(
            f"keep={list(options.keep)} has no effect: the estimator gets every column. Omit it."
        )
    if estimator is not None and options.bins == "auto":
        options = replace(options, bins="values")
    row_indices: IntArray = np.arange(len(source))
    if table is None:
        # The estimator's classes are the user's labels, however they are spelled.
        has_labels = estimator is not None and to_target_series(y).dtype.kind == "O"
        kinds = {target: "category"} if has_labels and options.bins == "values" else None
        table = read_table(source, tidy=not is_raw, kinds=kinds)
        row_indices = row_indices if table.row_indices is None else table.row_indices

    # `shuffle` keeps the audit from choosing folds, and from excluding a column for them.
    unsplit = replace(options, sample=None, shuffle=options.shuffle or options.cv is not None)
    dataset = build_dataset(table, target, unsplit)
    source_indices = row_indices[dataset.frame.index]
    y_rows, labels = _select_labels(dataset, y, source_indices, is_raw)
    rows = UserRows(
        X=take_rows(X, source_indices),
        y=y_rows,
        labels=labels,
        index=dataset.frame.index,
        is_raw=is_raw,
        is_from_table=isinstance(frame, Table),
    )
    dataset = replace(dataset, options=replace(options, sample=None), user_rows=rows)
    dataset = (_describe_raw_input(dataset) if is_raw else dataset).sample(options.sample)
    if options.cv is None:
        return dataset
    audited = audit_rows(dataset)
    return apply_user_cv(dataset, audited, source_indices, len(source), model_options.seed)


def _check_sparse_rows(X: Any, target: object, options: DatasetOptions, estimator: Any) -> Any:
    """Return a sparse matrix in CSR format, as `cross_val_predict` passes it to an estimator."""
    has_column_names = options.drop or options.group or options.time not in (None, FILE_ORDER)
    if estimator is None or has_column_names or not is_array_like(target):
        raise SplitlabError(
            f"frame is invalid: a sparse {type(X).__name__} needs estimator, a target with one "
            "value for each row, and no option that names a column. Else pass frame.toarray()."
        )
    return X.tocsr()


def _join_groups(
    frame: pd.DataFrame, options: DatasetOptions
) -> tuple[pd.DataFrame, DatasetOptions]:
    """Replace `groups` by the option `group`, and append its column unless `frame` has that."""
    groups = check_groups(options.groups, len(frame))
    joined, name = join_target(frame, groups.rename("groups") if groups.name is None else groups)
    drop = options.drop if joined is frame else (*options.drop, name)
    return joined, replace(options, groups=None, group=name, drop=drop)


def _describe_raw_input(dataset: Dataset) -> Dataset:
    """Note where the estimator's columns differ from those that the audit examines."""
    unused = [*dataset.table.index_columns, *dataset.dropped_columns]
    reasons = {name: why for name, why in dataset.excluded_columns.items() if name not in unused}
    if names := [name for name, why in reasons.items() if why == IDENTIFIER]:
        note = (
            f"The estimator gets every column, also the likely identifier {quote_names(names)}. "
            "Unless it ignores that, pass drop."
        )
        dataset = replace(dataset, row_notes=(*dataset.row_notes, note))
    if dataset.user_rows and is_projected(dataset.user_rows.X):
        note = "The audit sees a random projection of the sparse columns, so it can miss a leak."
        dataset = replace(dataset, row_notes=(*dataset.row_notes, note))
    # The audit needs features, also where only the estimator can use the columns, as with text.
    return dataset if dataset.features else replace(dataset, features=tuple(reasons))


def _accepts_raw_rows(options: ModelOptions, X: Any, y: Any) -> bool:
    """Tell whether the estimator has preprocessing of its own, or can do without any."""
    from sklearn.pipeline import Pipeline
    from sklearn.utils import check_array

    components = iterate_components(options.estimator)
    if is_sparse(X) or any(isinstance(component, Pipeline) for component in components):
        return True
    try:
        check_array(X, dtype=np.float32, ensure_all_finite="allow-nan")
    except (TypeError, ValueError):
        labels = to_target_series(y).reset_index(drop=True).dropna().infer_objects()
        estimator = options.make_spec("gini").make_estimator()
        try:
            # scikit-learn's own estimators reject such rows at once, before any work.
            estimator.fit(take_rows(X, labels.index.to_numpy()), labels.to_numpy())
        except Exception:
            return False
    return True


def _select_labels(
    dataset: Dataset, y: Any, source_indices: IntArray, is_raw: bool
) -> tuple[Any, pd.Index]:
    """Return the user's `y` for the dataset's rows, and the label of each class."""
    given = to_target_series(y).iloc[source_indices].infer_objects()
    if dataset.edges:
        by_class = pd.Series(dataset.classes, name=given.name)
    else:
        by_class = given.iloc[np.unique(dataset.y, return_index=True)[1]]
        if is_raw and given.nunique() != len(by_class):
            raise SplitlabError(
                f"target is invalid with estimator: its {given.nunique()} labels read as "
                f"{len(by_class)} classes, since some differ only in whitespace or type. Merge or "
                "rename them."
            )
    y_rows = by_class.iloc[dataset.y].set_axis(given.index)
    return y_rows if isinstance(y, pd.Series) else y_rows.to_numpy(), pd.Index(by_class.to_numpy())
