"""All of a user's selections as one immutable value, and its encoding as URL query parameters."""

import json
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, fields, replace
from functools import cache
from pathlib import Path
from typing import Any, get_type_hints

from core.analysis.imbalance import get_focus_index
from core.analysis.options import PYTHON_ONLY_OPTIONS, ModelOptions
from core.diagnostics.audit import build_dataset
from core.io.bundled import DATA_DIRECTORY, load_catalog
from core.io.read import read_table
from core.io.table import Table
from core.preprocessing.dataset import Dataset
from core.preprocessing.options import DatasetOptions
from core.preprocessing.target import guess_target
from core.preprocessing.weights import ClassCosts
from core.utils.validation import SplitlabError, format_parameter, match_name

QueryParams = dict[str, str]

DEFAULT_TABLE = "page_blocks"
DEFAULT_OPTIONS = {
    option.name: getattr(defaults, option.name)
    for defaults in (DatasetOptions(), ModelOptions())
    for option in fields(defaults)
    if option.name not in PYTHON_ONLY_OPTIONS
}
_DATASET_OPTION_NAMES = {option.name for option in fields(DatasetOptions)}
_OPTION_TYPES = get_type_hints(DatasetOptions) | get_type_hints(ModelOptions)
# These query parameters are taken verbatim; all others are parsed as JSON if possible.
_STRING_PARAMS = {"table", "target", "rare_class"} | {
    name for name in DEFAULT_OPTIONS if _OPTION_TYPES[name] in (str, str | None)
}
_PARAM_NAMES = {"upload", "table", "target", "kinds", "rare_class", *DEFAULT_OPTIONS}
_LITERALS = {"true": True, "false": False, "none": None}


@dataclass(frozen=True, eq=False)
class SourceFile:
    """An uploaded file, or with `catalog_key` a bundled one."""

    name: str
    content: bytes | Path = field(repr=False)
    catalog_key: str | None = None

    @property
    def byte_count(self) -> int:
        """The size in memory, which is 0 for a bundled file."""
        return len(self.content) if isinstance(self.content, bytes) else 0


@cache
def get_bundled_file(catalog_key: str) -> SourceFile:
    name = load_catalog()[catalog_key].file
    return SourceFile(name, DATA_DIRECTORY / name, catalog_key)


@dataclass(frozen=True)
class State:
    """The selections for one `file`. None of them carries over to another file."""

    file: SourceFile
    read_options: Mapping[str, Any] = field(default_factory=dict)
    kinds: Mapping[str, str] = field(default_factory=dict)
    target: str | None = None
    dataset_options: DatasetOptions = field(default_factory=DatasetOptions)
    model_options: ModelOptions = field(default_factory=ModelOptions)
    rare_class: str | None = None
    # A test set or rows to predict. For a zip that holds both tables, this is `file` itself.
    test_file: SourceFile | None = None

    @property
    def uploads(self) -> set[SourceFile]:
        return {file for file in (self.file, self.test_file) if file and not file.catalog_key}

    @property
    def overrides(self) -> dict[str, Any]:
        """The values that differ from their defaults, except the files and the target."""
        options = {name: self.get_option(name) for name in DEFAULT_OPTIONS}
        extras = {"kinds": self.kinds, "rare_class": self.rare_class}
        return (
            dict(self.read_options)
            | {name: value for name, value in options.items() if value != DEFAULT_OPTIONS[name]}
            | {name: value for name, value in extras.items() if value}
        )

    @property
    def fit_options(self) -> ModelOptions:
        """The model options that the fits depend on: `threshold` is applied afterwards."""
        return replace(self.model_options, threshold=None)

    def get_option(self, name: str) -> Any:
        is_dataset_option = name in _DATASET_OPTION_NAMES
        return getattr(self.dataset_options if is_dataset_option else self.model_options, name)

    def get_class_to_vary(self, dataset: Dataset) -> str:
        """Return the class that the Imbalance page sweeps. A bundled table may name a default."""
        options, name, key = self.model_options, self.rare_class, self.file.catalog_key
        if key and not (name or options.focus_class or options.get_metric(dataset).is_single_class):
            default_class = load_catalog()[key].class_to_vary
            name = default_class if default_class in dataset.classes else None
        return dataset.classes[get_focus_index(dataset, options, name)]

    def replace_options(self, options: Mapping[str, Any]) -> "State":
        """Return a copy with the given fields of DatasetOptions and ModelOptions replaced."""
        dataset_changes = {name: options[name] for name in options if name in _DATASET_OPTION_NAMES}
        model_changes = {name: options[name] for name in options if name not in dataset_changes}
        return replace(
            self,
            dataset_options=replace(self.dataset_options, **dataset_changes),
            model_options=replace(self.model_options, **model_changes),
        )

    def reset_options(self) -> "State":
        """Return the default state for the same files, read options and target."""
        return State(self.file, self.read_options, target=self.target, test_file=self.test_file)

    def reset_class_options(self) -> "State":
        """Return a copy without the options that refer to the target's values."""
        names = ["bins", "drop_classes", "focus_class", "threshold"]
        if isinstance(self.model_options.class_weight, ClassCosts):
            names.append("class_weight")
        defaults = {name: DEFAULT_OPTIONS[name] for name in names}
        return replace(self.replace_options(defaults), rare_class=None)

    def restrict_to_table(self, table: Table, target: str | None) -> "State":
        """Return a copy with only the options that apply to the columns of `table` and `target`."""
        columns = table.frame.columns
        kinds = {name: column_type for name, column_type in self.kinds.items() if name in columns}
        target = target if target in columns else self._get_default_target(table)
        state = self if target == self.target else self.reset_class_options()
        dataset_options = state.dataset_options.restrict_to_columns(columns, str(target))
        return replace(state, kinds=kinds, target=target, dataset_options=dataset_options)

    def restrict_to_classes(self, dataset: Dataset) -> "State":
        """Return a copy without the options that do not apply to the classes of `dataset`."""

        def filter_class(name: str | None) -> str | None:
            return name if name in dataset.classes else None

        weights = self.model_options.class_weight
        if isinstance(weights, ClassCosts):
            pairs = tuple(pair for pair in weights.pairs if filter_class(pair[0]))
            weights = ClassCosts(pairs) if pairs else DEFAULT_OPTIONS["class_weight"]
        options = {
            "focus_class": filter_class(self.model_options.focus_class),
            "class_weight": weights,
            "threshold": self.model_options.threshold if len(dataset.classes) == 2 else None,
        }
        return replace(self.replace_options(options), rare_class=filter_class(self.rare_class))

    def resolve_names(self, dataset: Dataset) -> "State":
        """Return a copy with names spelled as in `dataset`; raise for an invalid class option."""

        def match_class(name: str | None) -> str | None:
            return name and match_name(name, dataset.classes, "class")

        self.model_options.check_threshold(dataset)
        options: dict[str, Any] = {"focus_class": match_class(self.model_options.focus_class)}
        if isinstance(weights := self.model_options.class_weight, ClassCosts):
            options["class_weight"] = {match_class(name): weight for name, weight in weights.pairs}
        state = self.replace_options(options)
        return replace(state, target=dataset.target, rare_class=match_class(self.rare_class))

    def has_same_table(self, other: "State") -> bool:
        names = "file", "read_options", "kinds"
        return all(getattr(self, name) == getattr(other, name) for name in names)

    def has_same_dataset(self, other: "State") -> bool:
        is_same = (self.target, self.dataset_options) == (other.target, other.dataset_options)
        return is_same and self.has_same_table(other)

    def read_table(self) -> Table:
        file = self.file
        return read_table(file.content, name=file.name, kinds=self.kinds, **self.read_options)

    def build_dataset(self, table: Table) -> Dataset:
        target = self._get_default_target(table) if self.target is None else self.target
        return build_dataset(table, target, self.dataset_options)

    def _get_default_target(self, table: Table) -> str:
        key = self.file.catalog_key
        return load_catalog()[key].target if key else guess_target(table.frame)


def select_own_params(query_params: Mapping[str, str]) -> QueryParams:
    """Drop the parameters that are no part of the state, such as `utm_source` or `view`."""
    params = {name.strip().lower(): text for name, text in query_params.items()}
    return {name: text for name, text in params.items() if name in _PARAM_NAMES}


def parse_query_params(query_params: Mapping[str, str]) -> State:
    """Build the state of a bundled table from a URL; raise for an invalid value."""
    texts = select_own_params(query_params)
    values = {name: _parse_value(name, text) for name, text in texts.items() if name != "upload"}
    keys_by_title = {entry.title: key for key, entry in load_catalog().items()}
    table = values.pop("table", DEFAULT_TABLE)
    key = keys_by_title.get(table) or match_name(
        table, load_catalog(), "bundled table", parameter="table"
    )
    values.setdefault("target", load_catalog()[key].target)
    options = {name: values.pop(name) for name in DEFAULT_OPTIONS if name in values}
    return State(get_bundled_file(key), **values).replace_options(options)


def to_query_params(state: State, catalog_key: str) -> QueryParams:
    """Encode the non-default values of a bundled table's state for the URL."""
    is_default_target = state.target == load_catalog()[catalog_key].target
    values = ({} if is_default_target else {"target": state.target}) | state.overrides
    return {"table": catalog_key} | {name: _format_value(value) for name, value in values.items()}


def _parse_value(name: str, text: str) -> Any:
    value: Any = text
    if name not in _STRING_PARAMS:
        value = _LITERALS.get(text.lower(), text)
        with suppress(ValueError, RecursionError):
            value = json.loads(text)
    if _OPTION_TYPES.get(name) is bool and value not in (True, False):
        raise SplitlabError(f"{format_parameter(name, text)} is invalid: use true or false.")
    if name == "kinds" and not isinstance(value, dict):
        raise SplitlabError(
            f'{format_parameter(name, text)} is invalid: use JSON such as {{"age": "category"}}.'
        )
    return bool(value) if _OPTION_TYPES.get(name) is bool else value


def _format_value(value: object) -> str:
    if isinstance(value, str | ClassCosts):
        return str(value)
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))
