"""Screen dates, clocks and the file's order for neighbouring rows that are similar."""

import re
from collections.abc import Collection, Iterator
from itertools import count, takewhile

import numpy as np
import pandas as pd

from ..model_selection.splitters import GroupSplitter, TimeSeriesSplitter
from ..preprocessing.feature_selection import IDENTIFIER
from ..preprocessing.row_keys import count_runs, encode_times
from ..preprocessing.values import normalize_name
from ..utils.arrays import IntArray
from .groups import MIN_GROUPS
from .probe import ALWAYS, MIN_SCORE_DROP, Proposal
from .similarity import HIGH, LOW, CodedColumn, CodedTable, measure_purity, measure_similarity

_MIN_TIMES, _MIN_CLOCK_VALUES, _MIN_ROWS_PER_SOURCE = 12, 60, 20
_N_BLOCKS = 10  # a trend, such as age along a birth date, hardly changes from one to the next
# A prefix, then one group for each unit of time, from coarse to fine.
_UNIT_NAME = re.compile(
    r"(|.*? )(?:(year|yr)|(day of year|month|mnth|week|quarter|qtr)|(day|day of month)|(hour|hr)"
    r"|(minute|min)|(second|sec))(?: no| num| number)?"
)


def make_time_splitter(frame: pd.DataFrame, column: str, target: str) -> TimeSeriesSplitter:
    """Return forward folds along `column` and its finer parts, such as a year's month and day."""
    units = {}
    for name in frame.select_dtypes("number").columns.drop(target, errors="ignore"):
        match = _UNIT_NAME.fullmatch(normalize_name(name))
        if match and (name == column or frame[name].max() <= 366):
            units[name] = match[1], match.lastindex or 0
    names = {units[name]: name for name in sorted(units, key=lambda name: frame[name].nunique())}
    prefix, level = units.get(column, ("", -1))
    finer = takewhile(bool, (names.get((prefix, index), "") for index in count(level + 1)))
    return TimeSeriesSplitter(column=column, finer_columns=tuple(finer))


def propose_times(table: CodedTable, groups: Collection[str | None]) -> Iterator[Proposal]:
    """Screen each date, and each clock. A date is a time by its type, so it needs no probe."""
    dataset, y = table.dataset, table.y
    dates = [name for name, column in table.columns.items() if _is_date(column)]
    clocks = [name for name, column in table.columns.items() if _is_clock(column)]
    # A row number only restates the file's order, which may be a mere sort order.
    clocks = [name for name in clocks if dataset.default_exclusions[name] != IDENTIFIER]
    names = dates + [name for name in clocks if name not in groups]
    splitters = {name: make_time_splitter(dataset.frame, name, dataset.target) for name in names}
    parts = {name for splitter in splitters.values() for name in splitter.finer_columns}
    for name, splitter in splitters.items():
        times, is_date = encode_times(dataset.frame[splitter.columns]), name in dates
        is_outcome = (2 * np.bincount(y, times < 0) > np.bincount(y)).any()  # one class lacks it
        if name in parts or times.max() + 1 < _MIN_TIMES or is_outcome:
            continue
        # Ties are broken at random, or file order would be mistaken for time.
        is_duplicate = pd.Index(times * len(y) + dataset.first_duplicate_indices).duplicated()
        rows = np.random.default_rng(0).permutation(np.flatnonzero((times >= 0) & ~is_duplicate))
        rows, excluded = rows[np.argsort(times[rows], kind="stable")], [*dates, *parts, name]
        panels = _iter_series(table, times)
        if drift := max(_measure_drift(table, rows, panel, excluded, is_date) for panel in panels):
            strength = drift + (not splitter.finer_columns)
            yield Proposal(splitter, ALWAYS if is_date else MIN_SCORE_DROP, strength)


def propose_sources(table: CodedTable) -> tuple[bool, list[Proposal]]:
    """Return whether adjacent rows of the file are similar, and a source within which they are."""
    rows, keys = np.arange(len(table.y)), _find_sort_keys(table)
    has_drift = _measure_drift(table, rows, 0 * rows, keys) > 0
    return has_drift, [
        Proposal(GroupSplitter(column=column.name), MIN_SCORE_DROP, strength=np.inf)
        for column in (table.columns[name] for name in keys[:1] if has_drift)
        if MIN_GROUPS <= len(column.sizes) <= len(rows) / _MIN_ROWS_PER_SOURCE
        if not _is_date(column) and _measure_drift(table, rows, column.codes + 1, keys)
    ]


def _measure_drift(
    table: CodedTable, rows: IntArray, series: IntArray, excluded: list[str], is_date: bool = False
) -> float:
    """Return the similarity of adjacent `rows` of a series, if classes and features both drift."""
    y, rows = table.y, rows[np.argsort(series[rows], kind="stable")]
    if not is_date and measure_purity(np.arange(len(rows)) // 4, y[rows]) < LOW:
        return 0.0
    blocks = np.arange(len(rows)) * _N_BLOCKS * len(pd.unique(series)) // len(rows)
    features = [column for column in table.features if column.name not in excluded]
    drift, closest = measure_similarity(features, rows, blocks, series * (y.max() + 1) + y)
    # Along a date the classes alone suffice, unless they were collected one after another.
    if is_date and count_runs(y[rows]) > len(table.dataset.classes):
        drift = max(drift, measure_similarity(table.classes, rows, blocks, series)[0])
    return max(drift * (drift >= LOW), closest * (closest >= HIGH))


def _is_date(column: CodedColumn) -> bool:
    """Return whether a column holds times of observation by its type or its name."""
    name = normalize_name(column.name)
    if column.is_label or re.search(r"birth|\b(born|dob)\b", name):
        return False
    if re.search(r"\b(t|time|step|period|month|week|day|hour)$", name) and column.type == "number":
        return bool((np.diff(column.codes) >= 0).all()) or _is_clock(column)  # else a duration
    return column.type == "date" or bool(re.search(r"\b(timestamp|date|datetime|year|yr)$", name))


def _is_clock(column: CodedColumn) -> bool:
    """Return whether many distinct numbers are uniform over their range, unlike a measurement."""
    if len(column.numbers) < _MIN_CLOCK_VALUES or not 0 < column.span < np.inf:
        return False
    positions = (column.numbers - column.numbers[0]) / column.span
    return bool(np.abs(positions - column.quantiles[:-1]).max() < 0.08)


def _iter_series(table: CodedTable, times: IntArray) -> Iterator[IntArray]:
    """Number the rows as one series, then by each column that holds a time once for each value."""
    yield 0 * times
    for column in table.columns.values():
        is_few = max(1.5, len(column.sizes) / 2) <= len(times) / (times.max() + 1)
        if is_few and len(pd.unique(times * len(times) + column.codes)) >= 0.95 * len(times):
            yield column.codes + 1


def _find_sort_keys(table: CodedTable) -> list[str]:
    """Return, outermost first, the columns that are sorted within each run of those before them."""
    keys, runs, row_count = list[str](), 0 * table.y, len(table.y)
    for column in sorted(table.columns.values(), key=lambda column: count_runs(column.codes)):
        steps = np.diff(column.codes)[np.diff(runs) == 0]
        pairs = runs * (row_count + 1) + column.codes
        n_runs, is_monotonic = count_runs(pairs), (steps >= 0).all() or (steps <= 0).all()
        is_sorted = is_monotonic or (2 * n_runs <= row_count and n_runs == len(pd.unique(pairs)))
        is_varied = np.bincount(column.codes + 1).max() <= 0.9 * row_count
        if is_sorted and is_varied and 2 * runs[-1] < row_count:
            keys, runs = [*keys, column.name], np.r_[0, (np.diff(pairs) != 0).cumsum()]
    return keys
