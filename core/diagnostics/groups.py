"""Screen every column as a group. A name decides only where it could also be a feature."""

import re
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from ..io.table import get_column_type
from ..model_selection.splitters import GroupSplitter
from ..preprocessing.dataset import Dataset
from ..preprocessing.feature_selection import IDENTIFIER
from ..preprocessing.row_keys import strip_numbered_suffix
from ..preprocessing.values import normalize_name
from ..utils.arrays import IntArray
from ..utils.validation import SplitlabError
from .probe import ALWAYS, MIN_DUPLICATE_FRACTION, MIN_SCORE_DROP, NEVER, Proposal
from .similarity import HIGH, LOW, CodedColumn, CodedTable, measure_purity, measure_similarity

_MAX_ROWS, _MAX_GROUPS = 5_000, 1_000
# Fewer than 4 values are a category, fewer than 8 may be, and 20 or more rarely are.
MIN_GROUPS, _SOME_GROUPS, _MANY_GROUPS = 4, 8, 20
_MIN_ROWS_PER_CODE = 5  # a rarer code cannot be learnt from
_GROUP_NAME = re.compile(
    r"(subject|u?subj|patient(en)?|participant|person|speaker|user|customer|client|animal|sample"
    r"|session|recording|file|image|device|mrn|pid|account(?=.)|student(?=.)|employee(?=.))"
    r" ?(id|no|nr|nbr|num|number|nummer|key|name|code)?"
)


def make_group_splitter(column: pd.Series) -> GroupSplitter:
    """Follow the option `group`: by the values, or by their stems if only those repeat."""
    name, max_groups = str(column.name), (1 - MIN_DUPLICATE_FRACTION) * column.count()
    has_unique_labels = column.nunique() > max_groups and get_column_type(column) == "category"
    if has_unique_labels and 1 < strip_numbered_suffix(column).nunique() <= max_groups:
        return GroupSplitter(column=name, by_stem=True, is_user_choice=True)
    if 0 < column.nunique() == column.count():
        raise SplitlabError(
            f"group={name!r} is invalid: no value of that column repeats, so it groups no rows. "
            "Choose a column whose values repeat, or omit group."
        )
    return GroupSplitter(column=name, is_user_choice=True)


def propose_groups(table: CodedTable) -> Iterator[Proposal]:
    """Screen each column that repeats, and each label column without its numbered suffix."""
    for name, column in table.columns.items():
        yield from _screen_column(table, column, by_stem=False)
        if column.is_label and len(column.sizes) > _SOME_GROUPS:
            stems = CodedColumn(strip_numbered_suffix(table.dataset.frame[name]))
            if len(stems.sizes) < len(column.sizes):
                yield from _screen_column(table, stems, by_stem=True)


def restore_lookup_codes(dataset: Dataset) -> Dataset:
    """Make a feature of an identifier that predicts the class of rows that share nothing else."""
    exclusions, table = dict(dataset.default_exclusions), None
    for name in [name for name, reason in exclusions.items() if reason == IDENTIFIER]:
        is_frequent = _MIN_ROWS_PER_CODE * dataset.frame[name].nunique() < dataset.row_count
        if is_frequent and not _GROUP_NAME.fullmatch(normalize_name(name)):
            table = table or CodedTable(dataset)
            rows, groups = _sample_groups(table.columns[name].codes, is_ordered=False)
            similarity, _ = measure_similarity(_get_others(table, name), rows, groups, table.y)
            if 0 < measure_purity(groups, table.y[rows]) < 0.9 and similarity < LOW:
                exclusions[name] = None
    return replace(dataset, default_exclusions=exclusions).replace_splitter(dataset.splitter)


def _screen_column(table: CodedTable, column: CodedColumn, by_stem: bool) -> Iterator[Proposal]:
    name, sizes, y = column.name, column.sizes, table.y
    is_identifier = table.dataset.default_exclusions[name] == IDENTIFIER
    is_named = is_identifier or bool(_GROUP_NAME.fullmatch(normalize_name(name)))
    is_code, is_nominal = column.is_code or is_named, column.is_label or is_named
    has_repeats = sizes.sum() - len(sizes) >= MIN_DUPLICATE_FRACTION * len(y)
    if column.type == "date" or len(sizes) < MIN_GROUPS or not has_repeats:
        return
    if not is_named and sizes.max() > max(0.25, 2 / len(sizes)) * len(y):
        return  # a value that fills much of the column, such as 0, is a category
    # A duplicate row repeats each of its measurements.
    is_used = is_nominal | (table.dataset.first_duplicate_indices == np.arange(len(y)))
    rows, groups = _sample_groups(np.where(is_used, column.codes, -1), not column.is_label)
    has_some, has_many = len(sizes) >= _SOME_GROUPS, len(sizes) >= _MANY_GROUPS
    purity = measure_purity(groups, y[rows])
    if not (purity >= LOW or is_named or (is_code and has_many)):
        return
    if purity >= HIGH and len(sizes) < 2 * len(table.dataset.classes):
        return  # a relabelling of the target
    # Within a class, so that a column which only predicts the class scores 0.
    similarity, closest = measure_similarity(_get_others(table, name), rows, groups, y)
    own_purity, is_similar = purity, similarity >= LOW
    if not (is_nominal or closest >= HIGH):
        # A measurement shares its purity with adjacent values, and a tree interpolates those.
        own_purity, _ = measure_similarity(table.classes, rows, groups, 0 * y)
    is_predictive = purity >= LOW and own_purity >= purity / 2
    has_evidence = is_similar or ((is_identifier or is_predictive) and not by_stem)
    is_recognizable = closest >= HIGH or (has_many and is_similar)
    # Variants of one product share a measurement too, but rarely many of them.
    may_be_key = has_some and (column.is_serial or np.median(sizes) >= _MIN_ROWS_PER_CODE)
    if (is_named and has_some and has_evidence) or (is_code and has_many and similarity >= HIGH):
        min_drop = ALWAYS
    elif is_predictive and purity >= HIGH and may_be_key and is_recognizable:
        min_drop = MIN_SCORE_DROP
    elif is_predictive and is_code and (is_named or closest >= HIGH or has_some):
        min_drop = NEVER
    else:
        return
    # Of nested groups the coarsest is safest, and a code is more telling than a measurement.
    strength = purity if min_drop == NEVER else 1 / len(sizes)
    strength += 4 * (is_similar or is_predictive) + is_code + is_named + column.is_serial
    keeps_column = not is_code or (min_drop == NEVER and own_purity < 0.8 * purity)
    splitter = GroupSplitter(column=name, by_stem=by_stem, keeps_column=keeps_column)
    yield Proposal(splitter, min_drop, strength)


def _sample_groups(codes: IntArray, is_ordered: bool) -> tuple[IntArray, IntArray]:
    """Return rows sorted by group, and their groups. Unless ordered, adjacent ones are random."""
    # Of many small groups, a random sample of rows would hold hardly any pair.
    is_sampled = (codes >= 0) & (codes % (max(codes.max(), 0) // _MAX_GROUPS + 1) == 0)
    rows = np.random.default_rng(0).permutation(np.flatnonzero(is_sampled))[:_MAX_ROWS]
    groups = pd.factorize(codes[rows], sort=is_ordered)[0]
    return rows[np.argsort(groups, kind="stable")], np.sort(groups)


def _get_others(table: CodedTable, name: str) -> list[CodedColumn]:
    """Return the other features, but no second code for the same thing, such as a role's name."""
    n_groups = len(table.columns[name].sizes)
    others = (other for other in table.features if other.name != name)
    return [other for other in others if len(other.sizes) != n_groups or not other.is_serial]
