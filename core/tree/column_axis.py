"""The position of each row on a chart's axis, for a column of any type."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from ..io.table import get_column_type, is_ordered
from ..preprocessing.encoding import MAX_MAGNITUDE
from ..preprocessing.values import is_integer_valued, to_floats
from ..utils.arrays import BoolArray, FloatArray, IntArray
from .conditions import SplitCondition, is_nominal

MAX_LABELS = 12
MAX_STEPS = 200
MIN_ROWS_PER_CLASS = 20


@dataclass(frozen=True, eq=False)
class ColumnAxis:
    """An axis from `low` to `high`, which leaves out far outliers, and then missing values.

    `values` has a number for each row, or NaN. `labels` name the values 0, 1, 2 … of a categorical
    column; if `has_other`, the last label stands for all infrequent categories.
    """

    name: str
    values: FloatArray
    low: float
    high: float
    is_discrete: bool
    is_date: bool = False
    labels: tuple[str, ...] = ()
    has_other: bool = False

    @property
    def padding(self) -> float:
        """The margin at both ends, and half the width of the band of missing values."""
        return max((self.high - self.low) / 30, 0.5 * self.is_discrete)

    @property
    def missing_position(self) -> float | None:
        offset = 1 if self.labels else 4 * self.padding
        return self.high + max(offset, 2 * self.padding) if np.isnan(self.values).any() else None

    @property
    def limits(self) -> tuple[float, float]:
        end = self.high if self.missing_position is None else self.missing_position
        return self.low - self.padding, end + self.padding

    @property
    def outlier_count(self) -> int:
        return int(((self.values < self.low) | (self.values > self.high)).sum())

    def get_positions(self, row_indices: IntArray, rng: np.random.Generator) -> FloatArray:
        """Clip values to the axis, and jitter equal ones without crossing any threshold."""
        values, jitter = self.values[row_indices], rng.uniform(-0.7, 0.7, len(row_indices))
        positions = values.clip(self.low, self.high) + 0.5 * self.is_discrete * jitter
        missing_positions = (self.missing_position or 0) + self.padding * jitter
        return np.where(np.isnan(values), missing_positions, positions)

    def find_nearest_rows(self, positions: FloatArray) -> IntArray:
        """Return for each position a row with the nearest value, or with a missing one."""
        values, rows = np.unique(self.values.clip(-MAX_MAGNITUDE, MAX_MAGNITUDE), return_index=True)
        known = values[~np.isnan(values)]
        nearest = rows[np.searchsorted(known[:-1] / 2 + known[1:] / 2, positions)]
        return np.where(positions > self.high + self.padding, rows[-1], nearest)

    def is_gap(self, positions: FloatArray) -> BoolArray:
        """Return which positions are infrequent categories, or the gap before missing values."""
        start = self.high + self.padding - self.has_other
        stop = np.inf if self.missing_position is None else self.missing_position
        return (start < positions) & (positions < stop - self.padding)

    def make_round_values(self, max_count: int) -> FloatArray:
        """Return the multiples on the axis of 1, 2 or 5 times a power of ten."""
        min_step = max((self.high - self.low) / max_count, float(self.is_discrete), 1e-300)
        exponent = math.floor(math.log10(min_step))
        factor = next((factor for factor in (1, 2, 5) if factor * 10.0**exponent >= min_step), 10)
        step = factor * 10.0**exponent
        multiples = range(math.ceil(self.low / step), math.floor(self.high / step) + 1)
        return np.unique([float(f"{multiple * factor}e{exponent}") for multiple in multiples])


def make_column_axis(column: pd.Series, conditions: Sequence[SplitCondition] = ()) -> ColumnAxis:
    """Make an axis that includes the threshold or the category of each of `conditions`."""
    if is_nominal(column):
        return _make_nominal_axis(column, [condition.value for condition in conditions])
    name, values = str(column.name), to_floats(column)
    if is_ordered(column):
        labels = tuple(column.cat.categories)
        return ColumnAxis(name, values, 0, len(labels) - 1, True, labels=labels)
    finite = values[np.isfinite(values)].clip(-MAX_MAGNITUDE, MAX_MAGNITUDE)
    finite = finite if len(finite) else np.zeros(1)
    thresholds = [
        condition.threshold for condition in conditions if condition.operator == "at most"
    ]
    inner = [*np.quantile(finite, [0.01, 0.99], method="nearest"), *thresholds]
    inner_low, inner_high = np.clip([min(inner), max(inner)], -MAX_MAGNITUDE, MAX_MAGNITUDE)
    margin = (inner_high - inner_low) / 4 or np.inf
    low, high = np.clip([inner_low - margin, inner_high + margin], finite.min(), finite.max())
    axis = ColumnAxis(name, values, low, high, False, get_column_type(column) == "date")
    if not axis.is_date and high - low <= MAX_STEPS and is_integer_valued(finite):
        return replace(axis, low=np.floor(low), high=np.ceil(high), is_discrete=True)
    return axis if low < high else replace(axis, high=high + max(1, abs(high) / 1000))


def _make_nominal_axis(column: pd.Series, required: list[float | str | None]) -> ColumnAxis:
    codes, categories = column.cat.codes.to_numpy(), column.cat.categories
    counts = np.bincount(codes[codes >= 0], minlength=len(categories))
    by_priority = np.lexsort((-counts, ~categories.isin(required)))[: np.count_nonzero(counts)]
    has_other = len(by_priority) > MAX_LABELS
    shown = np.sort(by_priority[: MAX_LABELS - has_other])
    # The last entry is for the code -1 of missing values.
    positions = np.append(np.full(len(categories), float(len(shown))), np.nan)
    positions[shown] = np.arange(len(shown))
    labels = (*categories[shown], *[f"other ({len(by_priority) - len(shown):,})"] * has_other)
    name, high = str(column.name), max(len(labels) - 1, 0)
    return ColumnAxis(name, positions[codes], 0, high, True, labels=labels, has_other=has_other)


def sample_rows(y: IntArray, row_count: int) -> IntArray:
    """Draw `row_count` rows in random order, and more to get `MIN_ROWS_PER_CLASS` of each class."""
    order = np.random.default_rng(0).permutation(len(y))
    class_ranks = pd.Series(order).groupby(y[order]).cumcount().to_numpy()
    return order[(np.arange(len(y)) < row_count) | (class_ranks < MIN_ROWS_PER_CLASS)]
