"""Read the rows of types and roles that Orange writes below the header of a table."""

import re

import numpy as np

from ..cells import ALL_MISSING_MARKERS, to_strings
from ..grid import Grid
from ..notes import TIDY_REMEDY, Notes

_SAMPLE_ROWS = 100
_CATEGORY_TYPES = {"d", "discrete", "categorical", "s", "string", "text"}
_TYPES = {"", "c", "continuous", "n", "numeric", "t", "time", *_CATEGORY_TYPES}
_NON_FEATURE_ROLES = {"m", "meta", "i", "ignore", "w", "weight"}
_ROLES = {"c", "class", *_NON_FEATURE_ROLES}


def read_orange_header(grid: Grid, notes: Notes) -> int:
    """Declare the categories that the type row lists. Return the count of such rows, 0 to 2.

    A type is a keyword or the list of the column's values. Roles are keywords and key=value pairs.
    """
    if not grid.header or len(grid.columns[0]) < 3:
        return 0
    columns = []
    for cells in grid.columns:
        if isinstance(cells, np.ndarray):
            return 0
        declaration, role, *values = to_strings(cells[:_SAMPLE_ROWS])
        listed_values = set(_split_words(declaration)) - ALL_MISSING_MARKERS
        is_list = len(listed_values) > 1 and declaration not in values
        if declaration not in _TYPES and not (is_list and _has_majority(values, listed_values)):
            return 0
        roles = {word for word in _split_words(role) if "=" not in word}
        columns.append((declaration, roles, declaration not in ("", role, *values)))
    declarations, role_sets, is_new = zip(*columns, strict=True)
    row_count = 1 + all(roles <= _ROLES for roles in role_sets)
    # The labels of a data row can be keywords too, but they recur in their columns.
    if sum(is_new) <= (0 if row_count == 2 else sum(map(bool, declarations)) / 2):
        return 0
    grid.declared_types = {
        index: "category"
        for index, declaration in enumerate(declarations)
        if declaration in _CATEGORY_TYPES or declaration not in _TYPES
    }
    notes.add_note("Read Orange's types and roles below the header", TIDY_REMEDY)
    for name, roles in zip(grid.header, role_sets, strict=True):
        if row_count == 2 and roles & _NON_FEATURE_ROLES:
            notes.add_column_note(
                name, "Orange does not use {} as features. Drop them to do the same."
            )
    return row_count


def _split_words(cell: str) -> list[str]:
    """Split at the spaces that no backslash escapes."""
    return [word.replace("\\ ", " ") for word in re.split(r"(?<!\\) +", cell) if word]


def _has_majority(values: list[str], allowed: set[str]) -> bool:
    present = [value for value in values if value not in ALL_MISSING_MARKERS]
    return 2 * sum(value in allowed for value in present) >= len(present)
