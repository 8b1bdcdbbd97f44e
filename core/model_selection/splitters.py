"""Cross-validation splitters. All that depends on the kind of splitting is a method here."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd

from ..preprocessing import row_keys
from ..preprocessing.dataset import Dataset
from ..preprocessing.feature_selection import GROUP, TIME
from ..preprocessing.options import FILE_ORDER, NEAR_DUPLICATES
from ..utils.arrays import BoolArray, FloatArray, IntArray
from ..utils.text import format_count, quote, quote_names
from ..utils.validation import SplitlabError
from .folds import assign_time_blocks, make_forward_folds, make_grouped_folds

IndexPairs = Iterator[tuple[IntArray, IntArray]]

# Errors of neighbouring rows are correlated, so an interval resamples this many time blocks.
TIME_UNIT_COUNT = 30
_NEGLIGIBLE_DROP = 0.03


@dataclass(frozen=True, kw_only=True)
class Splitter(ABC):
    """One repeat of cross-validation, usable as `cv=` in scikit-learn.

    `groups` holds each row's group or time rank, made from `column`. `joins_duplicates` means that
    duplicate rows stay in one fold. `probe_scores` are the balanced accuracies of the audit's tree
    on these folds and on those that they replace. The defaults are those for independent rows.
    """

    n_splits: int = 5
    random_state: int = 0
    column: str | None = None
    is_user_choice: bool = False
    keeps_column: bool = False
    joins_duplicates: bool = False
    joins_near_duplicates: bool = False
    probe_scores: tuple[float, float] | None = None
    # Neighbours in the file are alike, so the scores are also checked on blocks of the file.
    has_order_dependence: bool = False

    # The released value of the key `folding`.
    kind: ClassVar[str]
    label: ClassVar[str] = "stratified"
    # Folds that follow the row order cannot be reshuffled, and none can stand for the others.
    is_ordered: ClassVar[bool] = False
    # `split` yields the user's own folds, of all repeats, and every one of them is run.
    is_fixed: ClassVar[bool] = False
    exclusion_reason: ClassVar[str | None] = None
    sample_label: ClassVar[str] = "stratified sample"
    unit_label: ClassVar[str] = "row"

    @abstractmethod
    def split(self, X: Any, y: Any = None, groups: Any = None) -> IndexPairs:
        """Yield the train and test indices of each fold."""

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        return self.n_splits

    @property
    def columns(self) -> list[str]:
        """The columns that `groups` is made from."""
        return [] if self.column is None else [self.column]

    @property
    def group_column(self) -> str | None:
        """The column whose equal values stay in one fold."""
        return None

    @property
    def options(self) -> dict[str, Any]:
        """The keyword of `compare` that selects this splitter."""
        return {"shuffle": True}

    def assign_groups(
        self, frame: pd.DataFrame, duplicates: IntArray | None = None
    ) -> "tuple[Splitter, IntArray | None]":
        """Return the splitter and `groups` for these rows, keeping any `duplicates` together."""
        if duplicates is None:
            return self, None
        return GroupSplitter().assign_groups(frame, duplicates)

    def find_leaking_rows(self, groups: Any, train: IntArray, test: IntArray) -> BoolArray:
        """Mark the test rows of any split that have related rows in its training set."""
        return np.zeros(len(test), dtype=bool)

    def check_feasibility(self, dataset: Dataset) -> tuple[Self, tuple[str, ...]]:
        """Return a splitter whose `n_splits` the dataset allows, and notes on what it lacks."""
        return self, ()

    def get_units(self, groups: Any) -> IntArray | None:
        """Number the resampling units of an interval; None if each row is one."""
        return None

    def get_test_units(self, frame: pd.DataFrame, X: FloatArray) -> IntArray:
        """Number the resampling units of a test set, whose rows depend on each other alike."""
        if self.joins_duplicates:
            return row_keys.encode_duplicates(pd.DataFrame(X))
        return np.arange(len(X))

    def sample_rows(self, y: IntArray, quotas: IntArray, groups: Any) -> IntArray:
        """Return the indices of a sample that fills the class `quotas`."""
        return row_keys.sample_stratified(y, quotas)

    @property
    def long_label(self) -> str:
        """The kind of cross-validation. It names columns, and never a cell's value."""
        return f"{self.label} cross-validation"

    def describe(self, score: float | None = None) -> str:
        """Say in one sentence how rows are split, and what that changes.

        `score` is a model's balanced accuracy on these folds; by default the probe's.
        """
        text = self.long_label[0].upper() + self.long_label[1:]
        if self.column is not None and self.joins_duplicates:
            text += f", with {self._duplicates_label} in one fold"
        if self.is_user_choice:
            return f"{text}, as you chose."
        if self.probe_scores is None:
            return f"{text}."
        own, shuffled = self.probe_scores
        if shuffled - own < _NEGLIGIBLE_DROP:
            return (
                f"{text}, as the rows are related; shuffled folds would not score clearly higher."
            )
        # The probe may have seen only a sample, so its shuffled score can be below `score`.
        if score is not None and shuffled - score >= _NEGLIGIBLE_DROP:
            contrast = f"balanced accuracy {100 * score:.0f}; shuffled folds would claim about"
        else:
            contrast = f"a quick tree scores {100 * own:.0f}; shuffled folds would claim"
        return f"{text}: {contrast} {100 * shuffled:.0f}."

    def get_sklearn_code(self) -> str | None:
        """Return the source of the scikit-learn splitter with the same folds for `seed`, if any."""
        return None

    @property
    def _source_name(self) -> str:
        return "the table" if self.column is None else quote(self.column)

    @property
    def _duplicates_label(self) -> str:
        return f"{'near-' * self.joins_near_duplicates}duplicate rows"

    def _check_split_count(self, max_splits: int, cause: str, remedy: str) -> tuple[str, ...]:
        """Refuse fewer than two folds, and return a note if there are fewer than `n_splits`."""
        if max_splits < 2:
            raise SplitlabError(f"Cross-validation needs at least 2 folds, but {cause}. {remedy}")
        note = f"{max_splits} folds are used instead of {self.n_splits}, because {cause}."
        return (note,) if max_splits < self.n_splits else ()


@dataclass(frozen=True, kw_only=True)
class StratifiedSplitter(Splitter):
    """Shuffled `StratifiedKFold`, for independent rows."""

    kind: ClassVar[str] = "stratified"

    def split(self, X: Any, y: Any = None, groups: Any = None) -> IndexPairs:
        from sklearn.model_selection import StratifiedKFold

        folds = StratifiedKFold(self.n_splits, shuffle=True, random_state=self.random_state)
        yield from folds.split(y, y)

    def get_sklearn_code(self) -> str:
        return f"StratifiedKFold({self.n_splits}, shuffle=True, random_state=seed)"

    def check_feasibility(self, dataset: Dataset) -> tuple[Self, tuple[str, ...]]:
        max_size = int(dataset.class_sizes.max())
        cause = f"no class of “{dataset.target}” has more than {format_count(max_size, 'row')}"
        remedy = "Choose a target whose values repeat, or add rows."
        notes = self._check_split_count(max_size, cause, remedy)
        return replace(self, n_splits=min(self.n_splits, max_size)), notes


@dataclass(frozen=True, kw_only=True)
class GroupSplitter(Splitter):
    """Stratified folds of whole groups. Without a `column`, the groups are duplicate rows.

    With `by_stem`, a group is what precedes the value's numbered suffix.
    """

    by_stem: bool = False

    kind: ClassVar[str] = "grouped"
    label: ClassVar[str] = "grouped"
    exclusion_reason: ClassVar[str | None] = GROUP
    sample_label: ClassVar[str] = "sample of groups"
    unit_label: ClassVar[str] = "group"

    def split(self, X: Any, y: Any = None, groups: Any = None) -> IndexPairs:
        yield from make_grouped_folds(np.asarray(y), groups, self.n_splits, self.random_state)

    @property
    def group_column(self) -> str | None:
        return self.column

    @property
    def options(self) -> dict[str, Any]:
        return {"group": self.column or NEAR_DUPLICATES}

    def assign_groups(
        self, frame: pd.DataFrame, duplicates: IntArray | None = None
    ) -> tuple[Splitter, IntArray | None]:
        if self.column is None:
            return replace(self, joins_duplicates=True), duplicates
        groups = self._encode_column(frame)
        if duplicates is not None:
            merged = row_keys.merge_groups(groups, duplicates)
            # Duplicates that connect most groups would leave nothing to test on.
            if np.bincount(merged).max() <= len(frame) / 2:
                return replace(self, joins_duplicates=True), merged
        return self, groups

    def find_leaking_rows(self, groups: Any, train: IntArray, test: IntArray) -> BoolArray:
        return np.isin(groups[test], groups[train])

    def _encode_column(self, frame: pd.DataFrame) -> IntArray:
        values = frame[str(self.column)]
        return row_keys.encode_groups(
            row_keys.strip_numbered_suffix(values) if self.by_stem else values
        )

    def check_feasibility(self, dataset: Dataset) -> tuple[Self, tuple[str, ...]]:
        n_groups = int(self.get_units(dataset.groups).max()) + 1
        cause = f"{self._source_name} has only {format_count(n_groups, 'group')}"
        notes = self._check_split_count(n_groups, cause, "Choose another group column.")
        group_counts = pd.Series(dataset.groups).groupby(dataset.y).nunique()
        if unlearnt := [dataset.classes[label] for label in group_counts.index[group_counts == 1]]:
            notes += (
                f"One group holds all rows of {quote_names(unlearnt)}, so a model that is scored "
                "on such a class has never seen it.",
            )
        return replace(self, n_splits=min(self.n_splits, n_groups)), notes

    def get_units(self, groups: Any) -> IntArray:
        return np.unique(groups, return_inverse=True)[1]

    def get_test_units(self, frame: pd.DataFrame, X: FloatArray) -> IntArray:
        has_column = self.column is not None and self.column in frame
        return self._encode_column(frame) if has_column else super().get_test_units(frame, X)

    def sample_rows(self, y: IntArray, quotas: IntArray, groups: Any) -> IntArray:
        return row_keys.sample_groups(y, quotas, groups)

    @property
    def long_label(self) -> str:
        key = self._duplicates_label if self.column is None else quote(self.column)
        return f"cross-validation grouped by {key}{' without its numbered suffix' * self.by_stem}"


@dataclass(frozen=True, kw_only=True)
class TimeSeriesSplitter(Splitter):
    """Forward-chaining folds along `column`, or without one along the file order.

    `finer_columns`, such as month and day beside a year, complete the time and stay features.
    Repeats test the same rows, with different gaps before them.
    """

    finer_columns: tuple[str, ...] = ()

    kind: ClassVar[str] = "forward"
    label: ClassVar[str] = "time-series"
    is_ordered: ClassVar[bool] = True
    exclusion_reason: ClassVar[str | None] = TIME
    unit_label: ClassVar[str] = "time block"

    def split(self, X: Any, y: Any = None, groups: Any = None) -> IndexPairs:
        yield from make_forward_folds(groups, self.n_splits, self.random_state)

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        if groups is None:
            return self.n_splits
        return max(int(assign_time_blocks(groups, self.n_splits + 1).max()), 0)

    @property
    def columns(self) -> list[str]:
        return [*super().columns, *self.finer_columns]

    @property
    def options(self) -> dict[str, Any]:
        return {"time": self.column or FILE_ORDER}

    def assign_groups(
        self, frame: pd.DataFrame, duplicates: IntArray | None = None
    ) -> tuple[Splitter, IntArray | None]:
        times = self._encode_times(frame)
        if duplicates is None:
            return self, times
        return replace(self, joins_duplicates=True), row_keys.get_earliest_times(times, duplicates)

    def find_leaking_rows(self, groups: Any, train: IntArray, test: IntArray) -> BoolArray:
        return np.asarray((groups[test] >= 0) & (groups[test] < groups[train].max()))

    def _encode_times(self, frame: pd.DataFrame) -> IntArray:
        names = [name for name in self.columns if name in frame]
        return (
            row_keys.encode_times(frame[names]) if self.column in names else np.arange(len(frame))
        )

    def check_feasibility(self, dataset: Dataset) -> tuple[Self, tuple[str, ...]]:
        times = np.asarray(dataset.groups)
        cause = f"{self._source_name} has too few different times"
        n_splits = self.get_n_splits(groups=times)
        notes = self._check_split_count(n_splits, cause, "Choose another time column.")
        if missing_count := int((times < 0).sum()):
            notes += (f"Rows in no fold, as {self._source_name} is missing: {missing_count:,}.",)
        untested = np.setdiff1d(dataset.y, dataset.y[self._is_tested(times)])
        if len(untested):
            names = quote_names(dataset.classes[label] for label in untested)
            cause = f"No test fold has a row of {names}, whose times are all early or missing"
            if len(untested) > len(dataset.classes) - 2:
                raise SplitlabError(
                    f"{cause}, so one class is left to score. Pass shuffle=True, or "
                    "another time column."
                )
            notes += (f"{cause}, so the scores exclude those rows.",)
        return self, notes

    def _is_tested(self, times: IntArray) -> Any:
        return assign_time_blocks(times, self.n_splits + 1) > 0

    def get_units(self, groups: Any) -> IntArray:
        is_tested, units = self._is_tested(groups), np.zeros(len(groups), dtype=np.intp)
        units[is_tested] = assign_time_blocks(groups[is_tested], TIME_UNIT_COUNT)
        return units

    def get_test_units(self, frame: pd.DataFrame, X: FloatArray) -> IntArray:
        return assign_time_blocks(self._encode_times(frame).clip(0), TIME_UNIT_COUNT)

    @property
    def long_label(self) -> str:
        return f"time-series cross-validation along {quote_names(self.columns) or FILE_ORDER}"


@dataclass(frozen=True, kw_only=True)
class BlockSplitter(Splitter):
    """Contiguous folds along `groups`, so that few test rows have a neighbour in training."""

    kind: ClassVar[str] = "grouped"
    label: ClassVar[str] = "blocked"
    is_ordered: ClassVar[bool] = True

    def split(self, X: Any, y: Any = None, groups: Any = None) -> IndexPairs:
        blocks = assign_time_blocks(groups, self.n_splits)
        for block in range(blocks.max() + 1):
            yield np.flatnonzero(blocks != block), np.flatnonzero(blocks == block)

    def get_units(self, groups: Any) -> IntArray:
        return assign_time_blocks(groups, TIME_UNIT_COUNT)


@dataclass(frozen=True, kw_only=True)
class HoldoutSplitter(Splitter):
    """A single split: the first `train_size` rows against the rest."""

    train_size: int
    n_splits: int = 1

    kind: ClassVar[str] = "test"
    label: ClassVar[str] = "holdout"

    def split(self, X: Any, y: Any = None, groups: Any = None) -> IndexPairs:
        yield np.arange(self.train_size), np.arange(self.train_size, len(X))
