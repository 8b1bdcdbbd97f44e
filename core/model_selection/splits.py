"""The train/test splits of repeated cross-validation, and how many a dataset gets."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np
import pandas as pd

from ..preprocessing.dataset import Dataset
from ..utils.arrays import AnyArray, BoolArray, IntArray
from ..utils.warning_filters import suppress_small_class_warnings
from .splitters import BlockSplitter, Splitter

Item = TypeVar("Item")

# Maximum row count, n_splits and n_repeats. Large datasets need less averaging and cost more.
_DEFAULT_COUNTS = ((1_000, 10, 10), (5_000, 10, 3), (100_000, 5, 2), (np.inf, 5, 1))
# More ordered folds would leave the first fits few rows, and repeats cannot reshuffle them.
_ORDERED_SPLITS, _MAX_ORDERED_REPEATS = 5, 3


@dataclass(frozen=True)
class CVOptions:
    """The requested cross-validation. A count of None is chosen by the dataset's size."""

    n_splits: int | None = None
    n_repeats: int | None = None
    seed: int = 0


@dataclass(frozen=True, eq=False)
class Split:
    """One fold. Its train mask is bit-packed, because a long table may have 10,000 splits.

    The train indices are kept too unless they ascend, since a bootstrap depends on their order.
    """

    _packed_mask: AnyArray
    _row_count: int
    test_indices: IntArray
    repeat_index: int
    _unsorted_indices: IntArray | None = None

    @classmethod
    def from_indices(
        cls, train_indices: IntArray, test_indices: IntArray, repeat_index: int, row_count: int
    ) -> "Split":
        mask = np.zeros(row_count, dtype=bool)
        mask[train_indices] = True
        is_sorted = (train_indices[1:] > train_indices[:-1]).all()
        unsorted = None if is_sorted else train_indices.astype(np.int32)
        test_indices = test_indices.astype(np.int32)
        return cls(np.packbits(mask), row_count, test_indices, repeat_index, unsorted)

    @property
    def train_mask(self) -> BoolArray:
        return np.unpackbits(self._packed_mask, count=self._row_count).view(bool)

    @property
    def train_rows(self) -> BoolArray | IntArray:
        """The mask, or the indices if it would lose their order."""
        return self.train_mask if self._unsorted_indices is None else self._unsorted_indices

    @property
    def train_indices(self) -> IntArray:
        return np.arange(self._row_count)[self.train_rows]

    def replace_train_mask(self, mask: BoolArray) -> "Split":
        return replace(self, _packed_mask=np.packbits(mask), _unsorted_indices=None)


@dataclass(frozen=True, eq=False)
class CrossValidation:
    """The splits of all repeats, in order, with the resampling `units` for intervals.

    `n_skipped_splits` counts the folds of each repeat that are not run.
    """

    splitter: Splitter
    splits: tuple[Split, ...]
    units: IntArray | None = None
    notes: tuple[str, ...] = ()
    n_skipped_splits: int = 0

    @property
    def n_repeats(self) -> int:
        return self.splits[-1].repeat_index + 1

    @property
    def n_splits(self) -> int:
        """The folds that run in each repeat."""
        return len(self.splits) // self.n_repeats

    @property
    def n_planned_splits(self) -> int:
        return self.n_splits + self.n_skipped_splits

    @property
    def train_test_ratio(self) -> float:
        """The training rows for each test row in the first repeat: k - 1 with k folds."""
        splits = self.splits[: self.n_splits]
        train_count = sum(int(split.train_mask.sum()) for split in splits)
        return train_count / sum(len(split.test_indices) for split in splits)

    def group_by_repeat(self, items: Sequence[Item]) -> list[Sequence[Item]]:
        """Group one item for each split into one sequence for each repeat."""
        return [
            items[start : start + self.n_splits] for start in range(0, len(items), self.n_splits)
        ]

    def limit_repeats(self, n_repeats: int) -> "CrossValidation":
        return replace(self, splits=self.splits[: n_repeats * self.n_splits])

    def limit_folds(self, n_splits: int) -> "CrossValidation":
        """Keep the first `n_splits` folds of the first repeat, and add a note that says so."""
        splits, n_planned = self.splits[:n_splits], self.n_planned_splits
        row_count = sum(len(split.test_indices) for split in splits)
        note = (
            f"Only {n_splits} of the {n_planned} folds {'are' if n_splits > 1 else 'is'} run: "
            f"{row_count:,} test rows are enough for the margin. Set folds={n_planned} to run all."
        )
        notes = (*self.notes, note)
        return replace(self, splits=splits, notes=notes, n_skipped_splits=n_planned - n_splits)


def make_cv(dataset: Dataset, options: CVOptions) -> CrossValidation:
    """Run the dataset's splitter once for each repeat r, with `random_state=seed + r`."""
    if dataset.splitter.is_fixed:
        return _make_fixed_cv(dataset, options.n_splits)
    row_count = dataset.row_count
    n_splits, n_repeats = next(counts for limit, *counts in _DEFAULT_COUNTS if row_count <= limit)
    if dataset.splitter.is_ordered:
        n_splits, n_repeats = _ORDERED_SPLITS, min(n_repeats, _MAX_ORDERED_REPEATS)
    splitter = replace(dataset.splitter, n_splits=options.n_splits or n_splits)
    splitter, notes = splitter.check_feasibility(dataset)
    splits = []
    with suppress_small_class_warnings():
        for repeat_index in range(options.n_repeats or n_repeats):
            seeded = replace(splitter, random_state=options.seed + repeat_index)
            for train, test in seeded.split(dataset.frame, dataset.y, dataset.groups):
                splits.append(Split.from_indices(train, test, repeat_index, row_count))
    return CrossValidation(splitter, tuple(splits), splitter.get_units(dataset.groups), notes)


def _make_fixed_cv(dataset: Dataset, max_splits: int | None) -> CrossValidation:
    """Group the splitter's own splits into repeats. A probe asks for at most `max_splits`."""
    splitter, row_count = dataset.splitter, dataset.row_count
    splits = [Split.from_indices(*pair, 0, row_count) for pair in splitter.split(dataset.frame)]
    n_splits = _count_splits_per_repeat([split.test_indices for split in splits], row_count)
    if max_splits and n_splits > max_splits:
        folds = [splits[start:n_splits:max_splits] for start in range(max_splits)]
        splits, n_splits = [_merge_splits(fold, row_count) for fold in folds], max_splits
    repeated = tuple(
        replace(split, repeat_index=index // n_splits) for index, split in enumerate(splits)
    )
    cv = CrossValidation(splitter, repeated, splitter.get_units(dataset.groups))
    return cv.limit_repeats(max_splits // n_splits) if max_splits else cv


def _count_splits_per_repeat(test_indices: Sequence[IntArray], row_count: int) -> int:
    """Return k if every k consecutive splits test the same rows, each once, and else 1."""
    is_tested, n_splits = np.zeros(row_count, dtype=bool), 0
    while n_splits < len(test_indices) and not is_tested[test_indices[n_splits]].any():
        is_tested[test_indices[n_splits]] = True
        n_splits += 1
    tested = np.flatnonzero(is_tested)
    is_repeated = len(test_indices) % n_splits == 0 and all(
        np.array_equal(np.sort(np.concatenate(test_indices[start : start + n_splits])), tested)
        for start in range(n_splits, len(test_indices), n_splits)
    )
    return n_splits if is_repeated else 1


def _merge_splits(splits: Sequence[Split], row_count: int) -> Split:
    """Test the rows that any of `splits` tests, and train on those that all of them train on."""
    train_indices = np.flatnonzero(np.all([split.train_mask for split in splits], axis=0))
    test_indices = np.concatenate([split.test_indices for split in splits])
    return Split.from_indices(train_indices, test_indices, 0, row_count)


def make_blocked_cv(dataset: Dataset, options: CVOptions) -> CrossValidation:
    """Make folds that are contiguous blocks of the file, whatever the dataset's splitter.

    A file that is sorted by class is cut within each class, or a block would hold a whole class.
    """
    positions = pd.Series(np.arange(dataset.row_count))
    if dataset.is_sorted_by_class:
        positions = positions.groupby(dataset.y).rank(pct=True).rank(method="first").astype(int)
    return make_cv(replace(dataset, splitter=BlockSplitter(), groups=positions.to_numpy()), options)
