"""Read typed data: DataFrames, NumPy arrays, and polars or Arrow tables."""

from typing import Protocol, TypeGuard, runtime_checkable

import numpy as np
import pandas as pd
import pyarrow as pa

from ..utils.arrays import AnyArray
from ..utils.text import quote
from ..utils.validation import SplitlabError
from .cells import CellArray, to_text_array
from .converters import DateConverter, normalize_column_name
from .grid import Grid
from .limits import check_shape
from .table import Reading


@runtime_checkable
class ArrowStream(Protocol):
    """The Arrow C stream interface, which polars, Arrow and DuckDB tables implement."""

    def __arrow_c_stream__(self, requested_schema: object = None) -> object: ...


InMemoryTable = pd.DataFrame | AnyArray | ArrowStream


def is_in_memory(source: object) -> TypeGuard[InMemoryTable]:
    return isinstance(source, pd.DataFrame | np.ndarray | ArrowStream)


def make_typed_grid(frame: pd.DataFrame, reading: Reading | None = None) -> Grid:
    """Convert `frame` and its index to a Grid. Only text columns need type inference."""
    check_shape(*frame.shape)
    if frame.empty:
        raise SplitlabError(
            f"The table is empty (shape {frame.shape}): use at least one row and one column."
        )
    index_columns = get_index_columns(frame)
    columns = [
        *index_columns.values(),
        *(cells for _, cells in frame.reset_index(drop=True).items()),
    ]
    try:
        orders = {
            index: order for index, order in enumerate(map(_get_category_order, columns)) if order
        }
        return Grid(
            [*index_columns, *map(normalize_column_name, frame.columns)],
            list(map(_to_cell_array, columns)),
            reading,
            is_typed=True,
            frame_columns=columns,
            index_count=len(index_columns),
            declared_types=dict.fromkeys(orders, "category"),
            category_orders=orders,
        )
    except UnicodeError as error:
        raise SplitlabError(
            f"The table contains bytes that are not text ({error}): decode or drop that column."
        ) from error


def get_index_columns(frame: pd.DataFrame) -> dict[str, pd.Series]:
    """Return the index levels that hold information, by column name and with a RangeIndex.

    Unnamed unique integers are row numbers, also after filtering or shuffling. A level that a
    column repeats adds nothing.
    """
    names, columns = list(map(normalize_column_name, frame.columns)), {}
    for level, label in enumerate(frame.index.names):
        values = frame.index.get_level_values(level)
        if label is None and values.inferred_type == "integer" and values.is_unique:
            continue
        default_name = f"level_{level}" if frame.index.nlevels > 1 else "index"
        name, column = normalize_column_name(label) or default_name, pd.Series(values)
        if name in names and column.equals(frame.iloc[:, names.index(name)].reset_index(drop=True)):
            continue
        while name in names or name in columns:
            name += " (index)"
        columns[name] = column
    return columns


def _get_category_order(column: pd.Series) -> tuple[str, ...]:
    """Return the categories of an ordered categorical, unless they are sorted numbers or dates."""
    if not isinstance(column.dtype, pd.CategoricalDtype) or not column.cat.ordered:
        return ()
    categories = column.cat.categories
    if categories.dtype.kind in "iufMm" and categories.is_monotonic_increasing:
        return ()
    return tuple(to_text_array(categories).to_pylist())


def _to_cell_array(column: pd.Series) -> CellArray:
    """Convert numbers and dates to a NumPy array, and any other dtype to Arrow strings."""
    dtype = column.dtype
    if isinstance(dtype, np.dtype) and dtype.name in ("float64", "int64"):
        return column.to_numpy()
    if dtype.kind == "b":
        indices = pa.array(column.astype("boolean").array).cast(pa.int8())
        return pa.DictionaryArray.from_arrays(indices, pa.array(["False", "True"]))
    if isinstance(dtype, pd.PeriodDtype):
        return column.dt.start_time.to_numpy("datetime64[us]")
    if dtype.kind == "M":
        return DateConverter().convert(column).to_numpy()
    if dtype.kind == "f":
        return column.to_numpy(getattr(dtype, "numpy_dtype", None), copy=True, na_value=np.nan)
    if dtype.kind in "iu" and column.count() == 0:
        return np.full(len(column), np.nan)
    if dtype.kind in "iu" and int(column.max()) < 2**63:
        if not column.hasnans:
            return column.to_numpy(np.int64, copy=True)
        if max(int(column.max()), -int(column.min())) <= 2**53:
            return column.to_numpy(np.float64, na_value=np.nan)
    return to_text_array(column)


def to_dataframe(source: object) -> pd.DataFrame:
    """Convert in-memory data to a DataFrame. An array's columns are named 0, 1, 2 as in pandas."""
    if isinstance(source, pd.DataFrame):
        return _cast_unsupported_columns(source)
    if isinstance(source, np.ndarray) and source.ndim == (1 if source.dtype.names else 2):
        return pd.DataFrame(source)
    if isinstance(source, ArrowStream) and not isinstance(source, pd.Series):
        try:
            return convert_arrow_table(pa.table(source))
        except pa.ArrowException as error:
            raise SplitlabError(
                f"The {type(source).__name__} cannot be read as a table ({quote(error)}): "
                "pass columns of numbers, dates and strings."
            ) from error
    raise SplitlabError(
        f"This {type(source).__name__} is not a table: pass a DataFrame, or an array with two "
        "dimensions (rows and columns)."
    )


def convert_arrow_table(table: pa.Table) -> pd.DataFrame:
    """Convert an Arrow table to a DataFrame whose column types pandas supports."""
    fields = [field.with_type(get_supported_type(field.type)) for field in table.schema]
    schema = pa.schema(fields, table.schema.metadata)
    table = table if schema == table.schema else table.cast(schema)
    # By default one null turns a column of integers into floats, which merges those above 2**53.
    nullable_types = {pa.int64(): pd.Int64Dtype(), pa.uint64(): pd.UInt64Dtype()}
    has_nulls = any(column.null_count and column.type in nullable_types for column in table.columns)
    frame = table.to_pandas(types_mapper=nullable_types.get if has_nulls else None)
    return _cast_unsupported_columns(frame)


def get_supported_type(arrow_type: pa.DataType) -> pa.DataType:
    """Replace string views and unsigned dictionary indices, which pandas barely supports."""
    if pa.types.is_dictionary(arrow_type):
        value_type = get_supported_type(arrow_type.value_type)
        return pa.dictionary(pa.int32(), value_type, arrow_type.ordered)
    return pa.large_string() if pa.types.is_string_view(arrow_type) else arrow_type


def _cast_unsupported_columns(frame: pd.DataFrame) -> pd.DataFrame:
    """Return `frame` with Arrow-backed string views and dictionaries cast to pandas dtypes."""
    for index, dtype in enumerate(frame.dtypes):
        if not isinstance(dtype, pd.ArrowDtype):
            continue
        arrow_type = dtype.pyarrow_dtype
        if pa.types.is_string_view(arrow_type) or pa.types.is_dictionary(arrow_type):
            column = pa.array(frame.iloc[:, index].array).cast(get_supported_type(arrow_type))
            frame = frame.copy(deep=False)
            frame.isetitem(index, column.to_pandas().array)
    return frame


def is_array_like(target: object) -> bool:
    """Return whether `target` contains values instead of a column name. A tuple is a name."""
    return pd.api.types.is_list_like(target) and not isinstance(target, tuple)


def join_target(features: object, target: object) -> tuple[pd.DataFrame, str]:
    """Append `target` to `features` by position. Return the frame and the target column name."""
    frame, values = to_dataframe(features), to_target_series(target)
    if len(values) != len(frame):
        raise SplitlabError(
            f"target has {len(values):,} values for {len(frame):,} rows: "
            "pass one value for each row, or a column name."
        )
    values = values.set_axis(frame.index)
    names = list(map(normalize_column_name, frame.columns))
    name = normalize_column_name(values.name) or "target"
    if name in names and frame.iloc[:, names.index(name)].equals(values):
        return frame, name
    while name in names:
        name += " (target)"
    return frame.set_axis(names, axis=1).assign(**{name: values.array}), name


def to_target_series(target: object) -> pd.Series:
    if isinstance(target, pd.Series):
        return target
    if isinstance(target, pd.DataFrame) and target.shape[1] == 1:
        return target.iloc[:, 0]
    if isinstance(target, pd.Categorical):
        return pd.Series(target)
    values = np.asarray(target, dtype=object if isinstance(target, list) else None)
    if values.ndim == 0 or values.size != len(values):
        raise SplitlabError(
            f"target with shape {values.shape} is invalid: "
            "pass a single column, with one value for each row."
        )
    return pd.Series(values.ravel(), name=getattr(target, "name", None)).infer_objects()
