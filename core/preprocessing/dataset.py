"""A table and a target as the rows, classes and features that models are fitted on."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from ..io.notes import UNCOMPUTED_REMEDY
from ..io.table import Table
from ..utils.arrays import AnyArray, FloatArray, IntArray
from ..utils.memory import check_memory
from ..utils.text import format_list, quote, quote_names
from ..utils.validation import SplitlabError, match_name
from .encoding import FeatureEncoding, NumericColumn
from .feature_schema import FeatureSchema
from .feature_selection import BY_USER, GROUP, INDEX, UNCOMPUTED, get_exclusion_reason
from .options import DatasetOptions
from .row_keys import compute_class_quotas, count_runs, encode_duplicates, get_first_indices
from .target import encode_target, get_bin_labels
from .user_rows import UserRows

if TYPE_CHECKING:
    from ..model_selection.splitters import Splitter


@dataclass(frozen=True, eq=False, kw_only=True)
class Dataset:
    """The rows in use, with `X`, `y`, `groups` and `splitter` as scikit-learn means them.

    `frame` keeps the table's index, and `y` indexes `classes`. `default_exclusions` gives each
    column's reason for exclusion, or None, before the options and the splitter apply. A sample
    `is_provisional` while it stands in for a result on more rows. `alternative_splitter` scores
    lower than `splitter`, but only the user knows whether it applies.
    """

    table: Table
    options: DatasetOptions
    target: str
    frame: pd.DataFrame
    classes: tuple[str, ...]
    labels: AnyArray
    y: IntArray
    edges: tuple[float, ...]
    default_exclusions: dict[str, str | None]
    row_notes: tuple[str, ...]
    splitter: "Splitter"
    groups: IntArray | None = None
    alternative_splitter: "Splitter | None" = None
    features: tuple[str, ...]
    excluded_columns: dict[str, str]
    user_rows: UserRows | None = None
    sampled_from: "Dataset | None" = None
    is_provisional: bool = False

    @property
    def full(self) -> "Dataset":
        """The dataset that this one is a sample of, or else itself."""
        return self.sampled_from or self

    @property
    def row_count(self) -> int:
        return len(self.y)

    @property
    def is_raw(self) -> bool:
        """Whether the user's estimator gets `user_rows`, so that `X` only serves the audit."""
        return self.user_rows is not None and self.user_rows.is_raw

    @property
    def dropped_columns(self) -> list[str]:
        """The columns that the option `drop` names."""
        return [match_name(name, self.default_exclusions) for name in self.options.drop]

    @property
    def group_column(self) -> str | None:
        """The column that the option `group` names."""
        return None if self.options.group is None else self.splitter.column

    @cached_property
    def class_sizes(self) -> IntArray:
        return np.bincount(self.y, minlength=len(self.classes))

    @property
    def is_sorted_by_class(self) -> bool:
        """Whether each class is one run of rows; or two, as in a training and a test file."""
        return count_runs(self.y) <= 2 * len(self.classes)

    @property
    def class_order(self) -> list[int]:
        """The class indices in display order: `classes` sort like `labels`, ranges low to high."""
        names = get_bin_labels(self.edges) if self.edges else self.classes
        return [self.classes.index(name) for name in names if name in self.classes]

    @property
    def class_counts(self) -> dict[str, int]:
        return {self.classes[index]: int(self.class_sizes[index]) for index in self.class_order}

    @cached_property
    def feature_schema(self) -> FeatureSchema:
        return FeatureSchema.from_table(self.table, self.frame, self.features)

    @property
    def encoding(self) -> FeatureEncoding:
        return self.feature_schema.encoding

    @cached_property
    def X(self) -> FloatArray:
        if not self.features:
            raise SplitlabError(self.describe_no_features())
        check_memory(self.row_count, len(self.encoding.features), len(self.classes))
        return self.encoding.transform(self.frame)

    @cached_property
    def duplicate_codes(self) -> IntArray:
        """Number the distinct rows of feature values in order of first appearance."""
        if not self.features:
            return np.zeros_like(self.y)
        return encode_duplicates(self.frame[list(self.features)])

    @cached_property
    def first_duplicate_indices(self) -> IntArray:
        """For each row, the index of the first row with the same class and feature values."""
        codes = pd.factorize(self.duplicate_codes * len(self.classes) + self.y)[0]
        return get_first_indices(codes)[codes]

    @cached_property
    def notes(self) -> tuple[str, ...]:
        ranked = [
            column.name
            for column in self.encoding.columns
            if isinstance(column, NumericColumn) and column.ranked_values is not None
        ]
        rank_note = (
            f"The trees see {quote_names(ranked)} as ranks, because scikit-learn's float32 cannot "
            "hold the values apart. Thresholds are shown in your units."
        )
        if self.is_raw:
            return self.row_notes
        return (*self.table.shareable_notes, *self.row_notes, *([rank_note] if ranked else []))

    def describe_no_features(self) -> str:
        """Return the error message for a dataset whose columns are all excluded."""
        cause = f"No usable column is left to predict “{self.target}” from"
        if not self.excluded_columns:
            return f"{cause}. Check the separator, or add columns that describe the rows."
        reasons = [f"{quote(name)} ({reason})" for name, reason in self.excluded_columns.items()]
        return (
            f"{cause}: {format_list(reasons)}. Keep one of them, or add columns that describe "
            "the rows."
        )

    def get_class_index(self, name: str | None) -> int:
        """Return the index of the named class; for None, of the full dataset's rarest class."""
        if name is None:
            return int(self.full.class_sizes.argmin())
        return self.classes.index(match_name(name, self.classes, "class"))

    def replace_splitter(self, splitter: "Splitter") -> "Dataset":
        """Return a copy with this splitter, whose column is then excluded from the features."""
        features, excluded = _select_features(
            self.default_exclusions, self.target, self.options, splitter
        )
        return replace(self, splitter=splitter, features=features, excluded_columns=excluded)

    def limit_rows(self, max_rows: int) -> "Dataset":
        """Return this dataset, or a sample if it has more than `max_rows` rows."""
        return self if self.row_count <= max_rows else self.sample(max_rows)

    def sample(self, row_count: int | None) -> "Dataset":
        """Draw about `row_count` rows of the full dataset, in its order and with every class."""
        full = self.full
        if row_count is None or row_count >= full.row_count:
            return full
        quotas = compute_class_quotas(full.y, row_count)
        indices = full.splitter.sample_rows(full.y, quotas, full.groups)
        note = (
            f"A {full.splitter.sample_label} is used: {len(indices):,} of {full.row_count:,} rows."
        )
        if (quotas > np.ceil(full.class_sizes * row_count / full.row_count)).any():
            note += " Rare classes keep more than their proportion, so that they can be scored."
        options = replace(full.options, sample=row_count)
        return replace(full.take_rows(indices, note), options=options, sampled_from=full)

    def take_rows(self, indices: IntArray, *notes: str) -> "Dataset":
        return replace(
            self,
            frame=self.frame.iloc[indices],
            y=self.y[indices],
            groups=None if self.groups is None else self.groups[indices],
            row_notes=(*self.row_notes, *notes),
        )


def select_rows(
    table: Table, target: str, options: DatasetOptions, splitter: "Splitter"
) -> Dataset:
    """Encode the target and drop the rows that have no usable class or group.

    The result has no `groups` yet: `diagnostics.audit.build_dataset` completes it.
    """
    if target in table.uncomputed_columns:
        raise SplitlabError(
            f"The target “{target}” holds formulas with no stored value. {UNCOMPUTED_REMEDY}"
        )
    frame, notes = table.frame, []
    for column in filter(None, (target, splitter.group_column)):
        if missing_count := int(frame[column].isna().sum()):
            frame = frame[frame[column].notna()]
            notes.append(f"Rows excluded because “{column}” is missing: {missing_count:,}.")
    encoded = encode_target(table, frame[target], options.bins)
    if encoded.edges:
        notes.append(
            f"“{target}” is cut into {len(encoded.classes)} classes: "
            f"{'; '.join(get_bin_labels(encoded.edges))}. "
            "A value on an edge belongs to the lower class."
        )
    dropped_classes = tuple(
        encoded.classes.index(match_name(name, encoded.classes, "class", parameter="drop_classes"))
        for name in options.drop_classes
    )
    exclusions = {
        name: None if name == target else get_exclusion_reason(frame[name])
        for name in frame.columns
    } | dict.fromkeys(table.uncomputed_columns, UNCOMPUTED)
    exclusions |= dict.fromkeys(table.index_columns, INDEX)
    y = encoded.y
    if dropped_classes:
        is_kept = ~np.isin(y, dropped_classes, kind="sort")
        frame, y = frame[is_kept], y[is_kept]
        notes.append(f"Rows of the excluded classes: {(~is_kept).sum():,}.")
    labels = np.flatnonzero(np.bincount(y))
    if len(labels) < 2:
        raise SplitlabError(
            f"drop_classes={list(options.drop_classes)!r} is invalid: fewer than two classes of "
            f"“{target}” are left. Keep at least two."
        )
    features, excluded = _select_features(exclusions, target, options, splitter)
    return Dataset(
        table=table,
        options=options,
        target=target,
        frame=frame,
        classes=tuple(encoded.classes[label] for label in labels),
        labels=encoded.labels[labels],
        y=np.searchsorted(labels, y) if dropped_classes else y,
        edges=encoded.edges,
        default_exclusions=exclusions,
        row_notes=tuple(notes),
        splitter=splitter,
        features=features,
        excluded_columns=excluded,
    )


def _select_features(
    defaults: dict[str, str | None], target: str, options: DatasetOptions, splitter: "Splitter"
) -> tuple[tuple[str, ...], dict[str, str]]:
    """Return the feature columns, and the reason for excluding each other column."""
    reasons = dict(defaults)
    if splitter.column is not None and not splitter.keeps_column:
        reasons[splitter.column] = splitter.exclusion_reason
    reasons |= {match_name(name, defaults, parameter="keep"): None for name in options.keep}
    reasons |= {match_name(name, defaults, parameter="drop"): BY_USER for name in options.drop}
    if splitter.column is not None and options.group is not None:
        reasons[splitter.column] = GROUP
    del reasons[target]
    excluded = {name: reason for name, reason in reasons.items() if reason}
    return tuple(name for name in reasons if name not in excluded), excluded
