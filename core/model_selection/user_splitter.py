"""The user's `cv=` and `groups=`: fixed folds, and the resampling units that follow from them."""

import warnings
from collections.abc import Iterable, Sequence
from copy import deepcopy
from dataclasses import dataclass, field, replace
from itertools import islice
from numbers import Integral
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from ..estimators.inspection import set_unset_seeds, wrap_errors
from ..preprocessing.dataset import Dataset
from ..preprocessing.row_keys import encode_groups
from ..utils.arrays import FloatArray, IntArray
from ..utils.validation import SplitlabError, format_parameter
from ..utils.warning_filters import suppress_small_class_warnings
from .folds import assign_time_blocks
from .splits import Split
from .splitters import TIME_UNIT_COUNT, IndexPairs, Splitter

MAX_SPLITS = 10_000


@dataclass(frozen=True, kw_only=True)
class UserSplitter(Splitter):
    """The `splits` that `cv` made, of the rows `index` of the table. `cv` is None for index pairs.

    The dataset's `groups` are the resampling units, each one a `unit_name`. `groups_name` is the
    name of the Series that was passed as `groups`. `audited` has the folds that the audit would
    choose.
    """

    cv: Any
    splits: tuple[Split, ...] = field(repr=False)
    index: pd.Index = field(repr=False, compare=False)
    audited: Dataset = field(repr=False, compare=False)
    unit_name: str = "row"
    groups_name: str | None = None
    is_user_choice: bool = True

    kind: ClassVar[str] = "custom"
    label: ClassVar[str] = "custom"
    is_fixed: ClassVar[bool] = True

    @property
    def unit_label(self) -> str:  # type: ignore[override]
        return self.unit_name

    def split(self, X: Any, y: Any = None, groups: Any = None) -> IndexPairs:
        """Restrict the splits to the frame `X`, which is the dataset's or a sample of it."""
        pairs = ((split.train_indices, split.test_indices) for split in self.splits)
        return _restrict_pairs(pairs, X.index.get_indexer(self.index))

    def sample_rows(self, y: IntArray, quotas: IntArray, groups: Any) -> IntArray:
        """Add rows of the first split, so that a probe has one however small the test sets are."""
        first = self.splits[0]
        parts = [rows[:: len(rows) // 50 + 1] for rows in (first.train_indices, first.test_indices)]
        return np.unique(np.concatenate([super().sample_rows(y, quotas, groups), *parts]))

    def get_units(self, groups: Any) -> IntArray | None:
        return None if groups is None else np.unique(groups, return_inverse=True)[1]

    def get_test_units(self, frame: pd.DataFrame, X: FloatArray) -> IntArray:
        if self.unit_name == "block":
            return assign_time_blocks(np.arange(len(frame)), TIME_UNIT_COUNT)
        if self.groups_name in frame:
            return encode_groups(frame[self.groups_name])
        return super().get_test_units(frame, X)

    def describe(self, score: float | None = None) -> str:
        source = "your index pairs" if self.cv is None else f"your {type(self.cv).__name__}"
        return f"Cross-validation: {source}. The interval resamples {self.unit_name}s."


def apply_user_cv(
    dataset: Dataset, audited: Dataset, source_indices: IntArray, source_row_count: int, seed: int
) -> Dataset:
    """Run the options `cv` and `groups`, and return the dataset with their folds and units.

    `source_indices` locates the dataset's rows among those that the user gave.
    """
    from sklearn.model_selection import PredefinedSplit, StratifiedKFold

    cv, rows, groups = dataset.options.cv, dataset.user_rows, dataset.options.groups
    assert rows is not None
    if groups is not None:
        groups = check_groups(groups, source_row_count).iloc[source_indices]
    is_splitter = isinstance(cv, Integral) or hasattr(cv, "split")
    name = format_parameter("cv", cv) if is_splitter else "cv"
    with wrap_errors(name, "split"), suppress_small_class_warnings(), warnings.catch_warnings():
        # Even then, the groups are the interval's units.
        warnings.filterwarnings("ignore", "The groups parameter is ignored")
        if is_splitter:
            cv = StratifiedKFold(cv) if isinstance(cv, Integral) else deepcopy(cv)
            set_unset_seeds(cv, seed)
        if is_splitter and not isinstance(cv, PredefinedSplit):
            pairs = _check_pairs(cv.split(rows.X, rows.y, groups), dataset.row_count, name)
        else:
            pairs = _check_pairs(cv.split() if is_splitter else cv, source_row_count, name)
            positions = pd.Index(source_indices).get_indexer(pd.RangeIndex(source_row_count))
            pairs = _restrict_pairs(pairs, positions)
        splits = tuple(Split.from_indices(*pair, 0, dataset.row_count) for pair in pairs)
    if not splits or len(np.unique(dataset.y[_get_tested_indices(splits)])) < 2:
        raise SplitlabError(
            f"{name} is invalid: its test rows hold fewer than two classes. Use splits that test "
            "at least two."
        )
    codes = None if groups is None else encode_groups(groups)
    units, unit_name = _choose_units(splits, codes, audited)
    notes = dataset.row_notes
    if codes is not None and not _separates_groups(splits, codes):
        notes += (
            f"{name} puts rows of one of your groups in both training and test, so the scores do "
            "not hold for new groups. GroupKFold keeps them apart.",
        )
    splitter = UserSplitter(
        cv=cv if is_splitter else None,
        splits=splits,
        index=dataset.frame.index,
        audited=audited,
        unit_name=unit_name,
        groups_name=getattr(groups, "name", None),
    )
    return replace(dataset, splitter=splitter, groups=units, row_notes=notes)


def check_groups(groups: Any, row_count: int) -> pd.Series:
    """Validate the option `groups`, and convert it to a Series."""
    values = groups if isinstance(groups, pd.Series) else np.asarray(groups)
    if values.shape not in ((row_count,), (row_count, 1)):
        raise SplitlabError(
            f"groups with shape {values.shape} is invalid: pass one value for each of the "
            f"{row_count:,} rows, such as frame['patient']."
        )
    return values if isinstance(values, pd.Series) else pd.Series(values.ravel())


def _check_pairs(pairs: Iterable[Any], row_count: int, name: str) -> IndexPairs:
    """Validate each pair of train and test rows, and convert masks to indices."""
    all_indices, remaining = np.arange(row_count), iter(pairs)
    for split_index, pair in enumerate(islice(remaining, MAX_SPLITS)):
        train, test = (all_indices[rows if len(rows) else []] for rows in map(np.asarray, pair))
        if not (len(train) and len(test)):
            problem = "has no training rows or no test rows"
        elif np.bincount(test).max() > 1 or np.isin(test, train, kind="table").any():
            problem = "tests a row twice, or trains on a test row"
        else:
            yield train, test
            continue
        raise SplitlabError(
            f"{name} is invalid: split {split_index} {problem}. Use disjoint, non-empty train and "
            "test indices."
        )
    if next(remaining, None) is not None:
        raise SplitlabError(f"{name} is invalid: use at most {MAX_SPLITS:,} splits.")


def _restrict_pairs(pairs: Iterable[tuple[IntArray, IntArray]], positions: IntArray) -> IndexPairs:
    """Renumber each row to its entry of `positions`, and remove it if that is -1."""
    for pair in pairs:
        train, test = (positions[indices][positions[indices] >= 0] for indices in pair)
        if len(train) and len(test):
            yield train, test


def _get_tested_indices(splits: Sequence[Split]) -> IntArray:
    return np.flatnonzero(np.bincount(np.concatenate([split.test_indices for split in splits])))


def _separates_groups(splits: Sequence[Split], groups: IntArray) -> bool:
    return not any(
        np.isin(groups[split.test_indices], groups[split.train_mask]).any() for split in splits
    )


def _choose_units(
    splits: Sequence[Split], groups: IntArray | None, audited: Dataset
) -> tuple[IntArray | None, str]:
    """Return the units that the splits treat as independent, and their name.

    They are inferred from the indices, so that index pairs and any splitter class work alike.
    """

    def is_forward(times: IntArray) -> bool:
        return all(
            times[split.train_mask].max() < times[split.test_indices].min() for split in splits
        )

    def make_blocks(times: IntArray) -> tuple[IntArray, str]:
        tested, blocks = _get_tested_indices(splits), np.zeros(audited.row_count, dtype=np.intp)
        blocks[tested] = assign_time_blocks(times[tested], TIME_UNIT_COUNT)
        return blocks, "block"

    positions = np.arange(audited.row_count)
    if is_forward(positions):
        # Groups are numbered in order of appearance, so these blocks keep them whole.
        if groups is not None and _separates_groups(splits, groups):
            return make_blocks(groups)
        return make_blocks(positions)
    if groups is not None:
        return groups, "group"
    if (keys := audited.groups) is not None:
        if audited.splitter.is_ordered and is_forward(keys):
            return make_blocks(keys)
        if not audited.splitter.is_ordered and _separates_groups(splits, keys):
            return keys, "group"
    if all(np.ptp(split.test_indices) + 1 == len(split.test_indices) > 1 for split in splits):
        return make_blocks(positions)
    return None, "row"
