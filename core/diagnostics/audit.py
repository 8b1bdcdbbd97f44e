"""The audit: screen the proposed splitters, confirm them with a tree, and build the Dataset."""

from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd

from ..io.table import Table, get_column_type
from ..model_selection.splitters import (
    GroupSplitter,
    Splitter,
    StratifiedSplitter,
    TimeSeriesSplitter,
)
from ..preprocessing.dataset import Dataset, select_rows
from ..preprocessing.options import FILE_ORDER, NEAR_DUPLICATES, DatasetOptions
from ..utils.validation import SplitlabError, match_name
from .duplicates import encode_near_duplicates, has_excess_duplicates, propose_near_duplicates
from .groups import make_group_splitter, propose_groups, restore_lookup_codes
from .order import make_time_splitter, propose_sources, propose_times
from .probe import ALWAYS, MIN_SCORE_DROP, NEVER, Proposal, sample_probe_rows, score_probe
from .similarity import CodedTable


def build_dataset(table: Table, target: object, options: DatasetOptions | None = None) -> Dataset:
    """Select rows and features, choose the splitter on the full table, and draw any sample."""
    options = options or DatasetOptions()
    if len(table.frame) == 1:
        raise SplitlabError(
            "The table has only one row of data. Use a table with several rows of each class."
        )
    target_name = match_name(target, table.frame.columns, parameter="target")
    requested = _get_requested_splitter(table.frame, target_name, options)
    rows = select_rows(table, target_name, options, requested or StratifiedSplitter())
    rows = restore_lookup_codes(rows)
    split_rows = audit_rows if requested is None else _assign_groups
    dataset = split_rows(rows)
    if options.drop_repeats:
        is_first = dataset.first_duplicate_indices == np.arange(dataset.row_count)
        note = f"Duplicate rows excluded: {(~is_first).sum():,}."
        if requested is None and dataset.splitter.column is not None:
            rows = rows.replace_splitter(dataset.splitter)
            split_rows = _assign_groups
        dataset = split_rows(rows.take_rows(np.flatnonzero(is_first), note))
    return dataset.sample(options.sample)


def _get_requested_splitter(
    frame: pd.DataFrame, target: str, options: DatasetOptions
) -> Splitter | None:
    """Return the splitter that `shuffle`, `group` or `time` selects, if one is set."""
    if options.shuffle:
        return StratifiedSplitter(is_user_choice=True)
    if options.time == FILE_ORDER and FILE_ORDER not in frame:
        return TimeSeriesSplitter(is_user_choice=True)
    if options.group == NEAR_DUPLICATES and NEAR_DUPLICATES not in frame:
        return GroupSplitter(joins_near_duplicates=True, is_user_choice=True)
    parameter, value = ("group", options.group) if options.time is None else ("time", options.time)
    if value is None:
        return None
    column = match_name(value, frame.columns, parameter=parameter)
    if column == target:
        raise SplitlabError(
            f"{parameter}={column!r} is invalid: that column is the target. Choose another."
        )
    if parameter == "group":
        return make_group_splitter(frame[column])
    if get_column_type(frame[column]) == "category":
        raise SplitlabError(
            f"time={column!r} is invalid: the column holds labels, which have no order in time. "
            f"Read it as a date or a number, or pass time={FILE_ORDER!r} if the rows run from "
            "old to new."
        )
    return replace(make_time_splitter(frame, column, target), is_user_choice=True)


def audit_rows(rows: Dataset) -> Dataset:
    """Return the dataset with the splitter that its rows call for, and an alternative to show."""
    dataset = replace(rows.replace_splitter(StratifiedSplitter()), groups=None)
    if not dataset.features:
        return dataset
    table = CodedTable(dataset)
    groups = sorted(propose_groups(table), key=Proposal.get_rank)
    skipped = {group.splitter.column for group in groups}
    times = sorted(propose_times(table, skipped), key=Proposal.get_rank)[:1]
    has_drift, sources = propose_sources(table)
    # Groups come before time, since a new group is new at any time.
    proposals = [Proposal(GroupSplitter(), ALWAYS)] * has_excess_duplicates(dataset)
    proposals += [group for group in groups[:1] if group.min_drop != NEVER]
    dataset = _try_proposals(dataset, proposals + sorted(sources + times, key=Proposal.get_rank))
    has_drift &= dataset.splitter.column is None
    near = () if dataset.splitter.is_ordered else propose_near_duplicates(dataset)
    # Adjacent rows that are similar get their own second score, on blocked folds.
    proposals = [proposal for proposal in near if proposal.min_drop != NEVER or not has_drift]
    ambiguous = [group for group in groups if group.min_drop == NEVER][:2]
    for other in times if dataset.splitter.group_column else ambiguous:
        proposals.append(Proposal(other.splitter, NEVER))
    dataset = _try_proposals(dataset, proposals)
    return replace(dataset, splitter=replace(dataset.splitter, has_order_dependence=has_drift))


def _try_proposals(dataset: Dataset, proposals: list[Proposal]) -> Dataset:
    """Adopt the proposals that lower the probe's score enough, for one column at most.

    Stop at the first that lowers it without being adopted, which becomes the alternative.
    """
    score_rows = cache(lambda rows, indices: score_probe(rows.take_rows(np.array(indices))))
    for splitter, min_drop, _ in proposals:
        if min_drop != NEVER and dataset.splitter.column not in (None, splitter.column):
            continue
        proposed = _assign_groups(dataset.replace_splitter(splitter))
        indices = tuple(sample_probe_rows(proposed))
        try:
            scores = score_rows(proposed, indices), score_rows(dataset, indices)
        except SplitlabError:
            continue  # no feature is left, or such folds cannot be made
        if scores[1] - scores[0] >= min_drop:
            # An earlier proposal was measured against shuffled folds, maybe on another sample.
            scores = scores[0], max(scores[1], (dataset.splitter.probe_scores or scores)[1])
            dataset = replace(proposed, splitter=replace(proposed.splitter, probe_scores=scores))
        # On few rows, chance alone lowers the probe's score by about 0.5 / sqrt(row_count).
        elif scores[1] - scores[0] >= max(MIN_SCORE_DROP, len(indices) ** -0.5):
            alternative = replace(proposed.splitter, probe_scores=scores)
            return replace(dataset, alternative_splitter=alternative)
    return dataset


def _assign_groups(dataset: Dataset) -> Dataset:
    """Set `groups` for the dataset's splitter, keeping duplicate rows in one fold."""
    if dataset.options.shuffle:
        return dataset
    if dataset.splitter.joins_near_duplicates:
        duplicates = encode_near_duplicates(dataset)
    elif has_excess_duplicates(dataset):
        duplicates = dataset.duplicate_codes
    elif dataset.splitter.kind == StratifiedSplitter.kind:
        return dataset  # a copy would lose the cached duplicates
    else:
        duplicates = None
    splitter, groups = dataset.splitter.assign_groups(dataset.frame, duplicates)
    return replace(dataset, splitter=splitter, groups=groups)
