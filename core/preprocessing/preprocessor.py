"""The scikit-learn transformer from raw rows to features, and the pickle format.

A pickle names only public classes, and holds builtins and numpy arrays. The keys of its
state are the field names of the converters and the encoded columns. To rename or add a field,
raise FORMAT_VERSION and convert the earlier state in `migration.py`.
"""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from ..io.converters import (
    CategoryConverter,
    Converter,
    DateConverter,
    DurationConverter,
    NumberConverter,
)
from ..utils.arrays import FloatArray
from ..utils.validation import SplitlabError
from .encoding import EncodedColumn, FeatureEncoding, NumericColumn, OneHotColumn
from .feature_schema import FeatureSchema, convert_rows
from .migration import upgrade_version_1

FORMAT_VERSION = 2

_CONVERTER_TYPES: dict[str, type] = {
    "number": NumberConverter,
    "duration": DurationConverter,
    "date": DateConverter,
    "category": CategoryConverter,
}
_ENCODING_TYPES: dict[str, type] = {"numeric": NumericColumn, "one_hot": OneHotColumn}


def publish_class(cls: type) -> None:
    """Make pickles name the class `splitlab.NAME`, so that its module can move."""
    # Imported as `core`, as in the dashboard, it is not the public class, and pickle checks that.
    if __name__.startswith("splitlab."):
        cls.__module__ = "splitlab"


def pop_format_version(state: dict[str, Any], class_name: str) -> None:
    """Remove the format version from a pickled state, and refuse one from a later release."""
    if (version := state.pop("format_version")) > FORMAT_VERSION:
        raise SplitlabError(
            f"The pickled {class_name} has format_version={version}, and this version of "
            f"Splitlab reads up to {FORMAT_VERSION}. Upgrade Splitlab to load it."
        )


class Preprocessor(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Convert raw rows to numeric features: the step `prepare` of `Verdict.pipeline`.

    Categories are one-hot encoded, ordered categories become their codes, dates become days since
    1970, and numbers that float32 cannot keep apart become ranks. Missing numbers stay NaN.

    Parameters
    ----------
    schema : dict of str to dict
        How to parse each feature column. The key "type" is "number" (with the options `decimal`,
        `unit` and `precision`), "duration", "date" (`formats`) or "category" (`replacements`,
        `missing_markers` and `order`). Other columns are ignored.
    encoding : list of dict, optional
        The categories and ranks of an earlier fit. `fit` keeps them for each column that has no
        new value, so that every fold of a cross-validation has the same features.

    Attributes
    ----------
    feature_names_in_ : ndarray of str
        The columns that `transform` requires, in any order.

    Examples
    --------
    >>> import splitlab
    >>> schema = {"weight": {"type": "number", "decimal": ",", "unit": "kg"}}
    >>> splitlab.Preprocessor(schema).fit_transform({"weight": ["1,5 kg", "2 kg"]}).tolist()
    [[1.5], [2.0]]
    """

    def __init__(
        self,
        schema: Mapping[str, Mapping[str, Any]],
        encoding: Sequence[Mapping[str, Any]] | None = None,
    ) -> None:
        self.schema = schema
        self.encoding = encoding

    @property
    def n_features_in_(self) -> int:
        return len(self.feature_schema_.schema)

    @property
    def feature_names_in_(self) -> Any:
        return np.array(list(self.feature_schema_.schema), dtype=object)

    def fit(self, X: object, y: object = None) -> Self:
        """Learn the categories and ranks from the raw rows `X`, and return self. Ignore `y`."""
        schema = _deserialize_schema(self.schema)
        frame = convert_rows(X, schema, {})
        fitted = FeatureSchema.from_frame(schema, frame)
        encoding = fitted.encoding.reuse_columns(_deserialize_columns(self.encoding or ()), frame)
        categories = dict(fitted.categories)
        for column in encoding.columns:
            if isinstance(column, OneHotColumn):
                labels = (*categories.get(column.name, ()), *filter(None, column.categories))
                categories[column.name] = tuple(dict.fromkeys(labels))
        self.feature_schema_ = FeatureSchema(schema, categories, encoding)
        return self

    def transform(self, X: object) -> FloatArray:
        """Encode raw rows as features.

        Parameters
        ----------
        X : DataFrame, Table, Arrow or polars table, dict, Series or list of dict
            The rows, or one record. Values may be text in the training table's format.

        Returns
        -------
        ndarray of shape (n_rows, n_features)
            The float64 features, in the order of `get_feature_names_out`.
        """
        check_is_fitted(self)
        frame = self.feature_schema_.convert(X)
        for message in self.feature_schema_.check_cells(X, frame).values():
            warnings.warn(message, stacklevel=2)
        # With `set_output`, float32 would be read-only, and a tree then rejects missing values.
        return self.feature_schema_.encoding.transform(frame).astype(float)

    def get_feature_names_out(self, input_features: object = None) -> Any:
        """Return the feature names as an array of str. Ignore `input_features`."""
        check_is_fitted(self)
        return np.array(self.feature_schema_.encoding.get_feature_names(), dtype=object)

    def __getstate__(self) -> dict[str, Any]:
        state = {**super().__getstate__(), "format_version": FORMAT_VERSION}
        if "feature_schema_" in state:
            state["feature_schema_"] = _serialize_feature_schema(self.feature_schema_)
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = dict(state) if "format_version" in state else upgrade_version_1(state)
        state.setdefault("encoding", None)
        pop_format_version(state, "Preprocessor")
        if "feature_schema_" in state:
            state["feature_schema_"] = _deserialize_feature_schema(state["feature_schema_"])
        super().__setstate__(state)


publish_class(Preprocessor)


def make_preprocessor(feature_schema: FeatureSchema) -> Preprocessor:
    """Return a fitted Preprocessor, whose clones encode any subset of its rows as it does."""
    state = _serialize_feature_schema(feature_schema)
    preprocessor = Preprocessor(state["schema"], state["encoding"])
    preprocessor.feature_schema_ = feature_schema
    return preprocessor


def _serialize_dataclass(instance: Any, types: Mapping[str, type]) -> dict[str, Any]:
    """Return the fields of `instance`, with its class's key in `types` under "type"."""
    type_name = next(name for name in types if types[name] is type(instance))
    return {"type": type_name, **asdict(instance)}


def _deserialize_dataclass(record: Mapping[str, Any], types: Mapping[str, type]) -> Any:
    """Invert `_serialize_dataclass`."""
    fields = dict(record)
    return types[fields.pop("type")](**fields)


def _serialize_schema(schema: Mapping[str, Converter]) -> dict[str, dict[str, Any]]:
    return {name: _serialize_dataclass(schema[name], _CONVERTER_TYPES) for name in schema}


def _deserialize_schema(records: Mapping[str, Mapping[str, Any]]) -> dict[str, Converter]:
    """Build the converters. Raise SplitlabError for an unknown type or option."""
    schema = {}
    for name, record in records.items():
        try:
            schema[name] = _deserialize_dataclass(record, _CONVERTER_TYPES)
        except (KeyError, TypeError, ValueError):
            raise SplitlabError(
                f"schema[{name!r}]={record!r} is invalid: use a dict whose 'type' is one of "
                f"{list(_CONVERTER_TYPES)}, with only the options of that type."
            ) from None
    return schema


def _serialize_feature_schema(feature_schema: FeatureSchema) -> dict[str, Any]:
    columns = feature_schema.encoding.columns
    return {
        "schema": _serialize_schema(feature_schema.schema),
        "categories": dict(feature_schema.categories),
        "encoding": [_serialize_dataclass(column, _ENCODING_TYPES) for column in columns],
    }


def _deserialize_columns(records: Sequence[Mapping[str, Any]]) -> tuple[EncodedColumn, ...]:
    try:
        return tuple(_deserialize_dataclass(record, _ENCODING_TYPES) for record in records)
    except (KeyError, TypeError, ValueError):
        raise SplitlabError(
            f"encoding={records!r} is invalid: use None, or the `encoding` of another Preprocessor."
        ) from None


def _deserialize_feature_schema(state: Mapping[str, Any]) -> FeatureSchema:
    schema, columns = _deserialize_schema(state["schema"]), _deserialize_columns(state["encoding"])
    return FeatureSchema(schema, state["categories"], FeatureEncoding(columns))
