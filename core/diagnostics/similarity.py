"""The audit's screen: are related rows, by group or by order, more similar than unrelated ones?"""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from ..io.table import get_column_type
from ..preprocessing.dataset import Dataset
from ..preprocessing.values import is_integer_valued
from ..utils.arrays import IntArray

# Levels of similarity and purity. Less than LOW does not inflate a tree's score.
LOW, HIGH = 0.1, 0.75
MIN_Z_SCORE = 4
MAX_COLUMNS, _MAX_ROWS, _CHUNK_ROWS, _MAX_PAIRS = 64, 100_000, 1_000, 1_000


class CodedColumn:
    """A column as `codes`: each row's index among the sorted distinct values, or -1 if missing.

    `sizes` counts the rows of each distinct value, and `numbers` lists those of a numeric column.
    A column `is_code` if it holds labels or integers, and `is_serial` if these have few gaps.
    """

    def __init__(self, column: pd.Series) -> None:
        self.name, self.type = str(column.name), get_column_type(column)
        self.is_label = self.type == "category"
        self.codes, values = pd.factorize(column.values, sort=True)  # type: ignore[arg-type]
        self.sizes = np.bincount(self.codes + 1)[1:]
        self.numbers = np.asarray(values if self.type == "number" else (), dtype=float)
        self.span = float(self.numbers[-1]) - float(self.numbers[0]) if len(self.numbers) else 0.0
        self.is_code = self.is_label or (self.span > 0 and is_integer_valued(self.numbers))
        self.is_serial = self.is_code and self.span < 1.2 * len(self.sizes)
        ranks = (self.sizes.cumsum() - self.sizes / 2) / max(self.sizes.sum(), 1)
        self.quantiles = np.append(ranks, 0.5).astype(np.float32)  # by code; missing is the median


class CodedTable:
    """The coded `columns` and `classes` of a dataset; of a long one, of evenly spaced chunks."""

    def __init__(self, dataset: Dataset) -> None:
        if (step := -(-dataset.row_count // _MAX_ROWS)) > 1:
            chunks = np.arange(dataset.row_count) // _CHUNK_ROWS
            dataset = dataset.take_rows(np.flatnonzero(chunks % step == 0))
        self.dataset, self.y, frame = dataset, dataset.y, dataset.frame.drop(columns=dataset.target)
        self.columns = {name: CodedColumn(frame[name]) for name in frame.columns}
        self.features = [self.columns[name] for name in dataset.features]
        self.classes = [CodedColumn(pd.Series(dataset.y, dtype="category"))]


def sample_evenly(count: int, max_count: int) -> IntArray:
    """Return at most `max_count` evenly spaced indices below `count`."""
    return np.linspace(0, count - 1, min(count, max_count), dtype=np.intp)


def measure_similarity(
    columns: Sequence[CodedColumn], rows: IntArray, groups: IntArray, strata: IntArray
) -> tuple[float, float]:
    """Compare each of `rows` with the next one of its group, and with a control in the next group.

    `groups` ascends along `rows`, and all three share their entry of `strata`. The control cancels
    trends: equal measurements are no more similar than adjacent ones. Return the similarity in all
    columns, and in the closest fine number: 1 for equal rows, and 0 unless it is significant.
    """
    order, row_count = np.argsort(strata[rows], kind="stable"), len(strata)
    rows, strata = rows[order], strata[rows[order]]
    is_related = (np.diff(groups[order]) == 0) & (np.diff(strata) == 0)
    runs, anchors = np.r_[0, (~is_related).cumsum()], np.flatnonzero(is_related)
    controls = anchors + np.bincount(runs)[runs[anchors]]
    valid = np.flatnonzero(controls < np.searchsorted(strata, strata[anchors], side="right"))
    if len(valid := valid[sample_evenly(len(valid), _MAX_PAIRS)]) < MIN_Z_SCORE**2 or not columns:
        return 0.0, 0.0
    anchors, random = anchors[valid], np.random.default_rng(0).integers(row_count, size=len(valid))
    rows = np.array([rows[anchors], rows[anchors + 1], rows[controls[valid]], random])
    columns = [columns[index] for index in sample_evenly(len(columns), MAX_COLUMNS)]
    values = np.array([column.quantiles[column.codes[rows]] for column in columns])
    gaps, is_label = values[:, 1:] - values[:, :1], [column.is_label for column in columns]
    distances = 3 * np.square(gaps)  # the factor gives a number the weight of an even binary label
    distances[is_label] = gaps[is_label] != 0
    differences = distances[:, 1] - distances[:, 0]
    _, control, expected = distances.mean(axis=2).clip(min=1e-9).T
    # With few groups, the distance between adjacent ones is itself far from that of random rows.
    by_column = differences / np.maximum(control, expected / 2)[:, None]
    scores = np.vstack([differences.sum(axis=0) / expected.sum(), by_column])
    means, errors = scores.mean(axis=1), scores.std(axis=1, ddof=1) / len(anchors) ** 0.5
    similarities, min_values = means * (means > MIN_Z_SCORE * errors), min(0.75 * groups[-1], 6)
    is_fine = [not column.is_label and len(column.sizes) >= min_values for column in columns]
    return float(similarities[0]), float(similarities[1:][is_fine].max(initial=0))


def measure_purity(groups: IntArray, y: IntArray) -> float:
    """Return the intraclass correlation of `y` within groups, or 0 unless it is significant."""
    sizes, row_count = np.bincount(groups), len(y)
    n_groups, total = np.count_nonzero(sizes), 1 - np.square(np.bincount(y) / len(y)).sum()
    if row_count == n_groups or total <= 0:
        return 0.0
    cells, counts = np.unique(y * len(sizes) + groups, return_counts=True)
    within = (row_count - (counts**2 / sizes[cells % len(sizes)]).sum()) / (row_count - n_groups)
    purity, error = 1 - within / total, (2 * n_groups / row_count / (row_count - n_groups)) ** 0.5
    return float(purity) if purity > MIN_Z_SCORE * error else 0.0
