"""Split conditions in terms of the table's own columns, categories and units."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from ..io.table import get_column_type, is_ordered
from ..preprocessing.values import choose_threshold, format_value, to_floats
from ..utils.arrays import BoolArray

Operator = Literal["at most", "is", "missing"]
# Every combination of `operator` and `missing_outcome`.
_TESTS: tuple[tuple[Operator, bool | None], ...] = (
    ("at most", None), ("at most", False), ("at most", True), ("is", None), ("missing", None),
)  # fmt: skip


@dataclass(frozen=True)
class SplitCondition:
    """A test on one column: `at most` a threshold, `is` a category, or `missing`.

    `missing_outcome` is the result of a threshold test on missing values, or None if the column
    has none. If `ordered_categories` is set, the threshold is an index into it.
    """

    column: str
    operator: Operator
    value: float | str | None = None
    missing_outcome: bool | None = None
    is_date: bool = False
    ordered_categories: tuple[str, ...] = ()

    @classmethod
    def from_category(cls, column: str, category: str | None) -> "SplitCondition":
        """Build the test for one category; None stands for missing values."""
        return cls(column, "missing") if category is None else cls(column, "is", category)

    @classmethod
    def from_threshold(
        cls, column: pd.Series, threshold: float, missing_outcome: bool | None = None
    ) -> "SplitCondition":
        categories = tuple(column.cat.categories) if is_ordered(column) else ()
        name, is_date = str(column.name), get_column_type(column) == "date"
        return cls(name, "at most", threshold, missing_outcome, is_date, categories)

    @property
    def threshold(self) -> float:
        """`value` as a number; 0 for the operator `missing`."""
        return float(self.value or 0)

    @property
    def threshold_text(self) -> str:
        if self.ordered_categories:
            return self.ordered_categories[int(self.threshold)]
        return format_value(self.threshold, self.is_date)

    def describe(self, outcome: bool = True) -> str:
        """Format the condition, or its negation if `outcome` is False."""
        if self.operator == "at most":
            suffix = " or missing" if self.missing_outcome is outcome else ""
            return f"{self.column} {'≤' if outcome else '>'} {self.threshold_text}{suffix}"
        value = "missing" if self.operator == "missing" else self.value
        if self.operator == "is" and value == "missing":
            value = "“missing”"
        return f"{self.column} is {'' if outcome else 'not '}{value}"

    def evaluate(self, frame: pd.DataFrame) -> BoolArray:
        """Return whether each row of `frame` satisfies the condition."""
        column = frame[self.column]
        if self.operator == "missing":
            return column.isna().to_numpy()
        if self.operator == "is":
            is_category = get_column_type(column) == "category"
            return (column == (self.value if is_category else self.threshold)).to_numpy()
        values = to_floats(column)
        return np.where(np.isnan(values), bool(self.missing_outcome), values <= self.threshold)


# The conditions from the root to a node, each with its outcome.
DecisionPath = tuple[tuple[SplitCondition, bool], ...]


def is_nominal(column: pd.Series) -> bool:
    """Return whether `column` has categories without an order, and so no thresholds."""
    return get_column_type(column) == "category" and not is_ordered(column)


def format_path(path: DecisionPath) -> str:
    """Join the steps with "and", with brackets around those that end in "or missing"."""
    return " and ".join(
        f"({condition.describe(outcome)})"
        if len(path) > 1 and condition.missing_outcome is outcome
        else condition.describe(outcome)
        for condition, outcome in path
    )


def encode_step(frame: pd.DataFrame, condition: SplitCondition, outcome: bool) -> str:
    """Encode a step from the rows of `frame` as indices, so that a URL holds no name or value.

    The row is one that has the category, or the largest value up to the threshold.
    """
    if condition.operator == "at most":
        values = to_floats(frame[condition.column])
        row_index = np.nanargmax(np.where(values <= condition.threshold, values, np.nan))
    else:
        row_index = condition.evaluate(frame).argmax()
    test_index = _TESTS.index((condition.operator, condition.missing_outcome))
    return f"{frame.columns.get_loc(condition.column)}.{row_index}.{test_index}.{outcome:d}"


def _decode_step(frame: pd.DataFrame, code: str) -> tuple[SplitCondition, bool]:
    """Invert `encode_step`, up to the threshold's digits."""
    column_index, row_index, test_index, outcome = map(int, code.split("."))
    column, (operator, missing_outcome) = frame.iloc[:, column_index], _TESTS[test_index]
    column_type, category = get_column_type(column), None
    if operator == "at most":
        values = to_floats(column)
        low, high = values[row_index], values[values > values[row_index]].min()
        threshold = choose_threshold(float(low), float(high), column_type == "date")
        return SplitCondition.from_threshold(column, threshold, missing_outcome), bool(outcome)
    if operator == "is":
        value = column.iloc[row_index]
        category = value if column_type == "category" else format_value(value)
    return SplitCondition.from_category(str(column.name), category), bool(outcome)


def decode_path(frame: pd.DataFrame, codes: Sequence[str]) -> DecisionPath:
    """Decode successive steps, up to the first that is invalid or leaves no row."""
    path = []
    with suppress(IndexError, OverflowError, TypeError, ValueError):
        for code in codes:
            condition, outcome = _decode_step(frame, code)
            if (frame := frame[condition.evaluate(frame) == outcome]).empty:
                break
            path.append((condition, outcome))
    return tuple(path)
