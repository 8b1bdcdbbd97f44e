"""Load pipelines that Splitlab 0.3.2 pickled (format version 1).

Those pickles name classes in four modules that no longer exist. The import hook in
`core/__init__.py` creates the modules on demand, and takes their classes from here. `Prepare` is
today's Preprocessor; the others only collect their attributes for `upgrade_version_1`.
"""

from typing import Any

# Version-1 class -> its version-2 "type", and its fields' version-2 names.
_RECORD_TYPES = {
    "AsNumbers": ("number", {}),
    "AsSeconds": ("duration", {}),
    "AsDates": ("date", {}),
    "AsLabels": ("category", {"merged": "replacements", "blanks": "missing_markers"}),
    "NumberColumn": ("numeric", {}),
    "CategoryColumn": ("one_hot", {"levels": "categories", "merged": "n_infrequent"}),
}
# The values of the fields added in version 2 that give version 1's conversion.
_ADDED_FIELDS: dict[str, dict[str, object]] = {
    "number": {"is_censored": False},
    "duration": {"omits_hours": False},
    "date": {"first_year": 1969, "is_normalized": False},
}


def make_legacy_classes() -> dict[str, type]:
    """Return a class for each name that a version-1 pickle can hold."""
    from .preprocessor import Preprocessor

    placeholders = {
        name: type(name, (), {}) for name in ("Preparation", "Encoding", *_RECORD_TYPES)
    }
    return {"Prepare": Preprocessor, **placeholders}


def upgrade_version_1(state: dict[str, Any]) -> dict[str, Any]:
    """Convert the state of a fitted or unfitted `Prepare` to that of a version-2 Preprocessor."""
    state = {**state, "format_version": 2}
    state["schema"] = _upgrade_schema(state.pop("conversions"))
    if preparation := state.pop("preparation_", None):
        state["feature_schema_"] = {
            "schema": _upgrade_schema(preparation.conversions),
            "categories": preparation.labels,
            "encoding": [_upgrade_record(column) for column in preparation.encoding.columns],
        }
    return state


def _upgrade_schema(conversions: dict[str, object]) -> dict[str, dict[str, Any]]:
    return {name: _upgrade_record(conversion) for name, conversion in conversions.items()}


def _upgrade_record(placeholder: object) -> dict[str, Any]:
    """Convert a version-1 converter or encoded column to its version-2 dictionary."""
    type_name, new_names = _RECORD_TYPES[type(placeholder).__name__]
    fields = {new_names.get(name, name): value for name, value in vars(placeholder).items()}
    return {"type": type_name, **fields, **_ADDED_FIELDS.get(type_name, {})}
