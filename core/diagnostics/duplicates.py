"""Exact duplicates beyond chance, and near-duplicates: rows far closer than any others.

The similarity of two rows is the sum over columns of -log(how far apart their values are).
Small noise keeps most of it, and an altered cell loses only its own column's part.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from ..io.table import get_column_type
from ..model_selection.splitters import GroupSplitter
from ..preprocessing import row_keys
from ..preprocessing.dataset import Dataset
from ..preprocessing.values import standardize, to_floats
from ..utils.arrays import AnyArray, IntArray
from ..utils.parallel import run_tasks
from .probe import MIN_DUPLICATE_FRACTION, MIN_SCORE_DROP, NEVER, Proposal
from .similarity import MAX_COLUMNS, MIN_Z_SCORE, sample_evenly

_MIN_DISTINCT_ROWS, _N_COLUMN_BLOCKS, _MAX_ANCHORS, _MAX_NEIGHBORS = 20, 8, 800, 40
# All pairs within a block are compared. A longer table is cut into blocks in several sort orders.
_BLOCK_ROWS, _N_SORT_ORDERS = 5_000, 3
_MIN_GAPS = (0.5, 0.75, 1, 2)  # in standard deviations of a row's similarity to all rows
_MAX_CLUSTER_FRACTION = 0.2  # among coarse columns, chance chains most rows into one cluster
_MAX_MEAN_COPIES = 2.5  # with more, the columns have few combinations, which new rows repeat too


def has_excess_duplicates(dataset: Dataset) -> bool:
    """Return whether rows match more often than they would with some of their columns redrawn."""
    codes, names = dataset.duplicate_codes, list(dataset.features)
    surplus, n_duplicated = len(codes) - codes.max() - 1, np.count_nonzero(np.bincount(codes) > 1)
    is_rare = surplus < MIN_DUPLICATE_FRACTION * len(codes) or n_duplicated < 3
    if is_rare or codes.max() + 1 < _MIN_DISTINCT_ROWS:
        return False
    frame = dataset.frame[names].iloc[row_keys.get_first_indices(codes)]
    parts = np.array_split(np.array(names), min(_N_COLUMN_BLOCKS, len(names)))
    blocks = [row_keys.hash_rows(frame[part], salt) for salt, part in enumerate(parts)]
    rows, is_near = np.sum(blocks, axis=0), np.zeros(len(frame), dtype=bool)
    for block in blocks:
        redrawn = rows - block + np.random.default_rng(0).permutation(block)
        is_match = pd.Index(redrawn[redrawn != rows]).isin(rows)
        if 3 * is_match.sum() * len(rows) > n_duplicated * len(is_match):
            return False
        is_near |= pd.Index(rows - block).duplicated(keep=False)
    # Redrawing breaks up columns that change together. Then chance shows as near matches instead.
    return bool(is_near.sum() <= min(2 * surplus, 0.9 * len(rows)))


def encode_near_duplicates(dataset: Dataset) -> IntArray:
    """Number the clusters of linked rows. Exact duplicates share a cluster."""
    if not dataset.features:
        return dataset.duplicate_codes
    tasks = [
        (anchors, block)
        for block in _iter_blocks(dataset)
        for anchors in np.array_split(block, -(-len(block) // _MAX_ANCHORS))
    ]
    results = run_tasks("Linking rows", _find_neighbors, dataset, tasks, rows_per_task=_BLOCK_ROWS)
    return _connect_links(dataset.duplicate_codes, np.hstack([links for _, links in results]))


def propose_near_duplicates(dataset: Dataset) -> Iterator[Proposal]:
    """Propose clusters whose rows share their class more than with the nearest row outside."""
    codes, y, block = dataset.duplicate_codes, dataset.y, next(_iter_blocks(dataset))
    if len(block) < _MIN_DISTINCT_ROWS:
        return
    # The probe's sample holds few clusters of a long table, and so overstates their effect.
    # A larger effect is required there, which fewer anchors can show.
    is_long = len(block) >= 2 * _MAX_ANCHORS
    n_anchors, min_gain = (300, 3 * MIN_SCORE_DROP) if is_long else (_MAX_ANCHORS, MIN_SCORE_DROP)
    quotas = row_keys.compute_class_quotas(y[block], n_anchors)
    anchors = block[row_keys.sample_stratified(y[block], quotas)]
    neighbors, links = _find_neighbors(dataset, (anchors, block))
    clusters = _connect_links(codes, links)
    is_outside = clusters[neighbors] != clusters[anchors, None]
    is_outside[:, -1] = True
    inner, outer = neighbors[:, 0], neighbors[np.arange(len(anchors)), is_outside.argmax(axis=1)]
    # A cluster that holds half of its class is the class, and one group is joined already.
    is_counted = 2 * np.bincount(clusters)[clusters[anchors]] < np.bincount(y)[y[anchors]]
    if dataset.groups is not None:
        is_counted &= dataset.groups[anchors] != dataset.groups[inner]
    elif len(y) < _MAX_MEAN_COPIES * codes.max():
        last_copies = pd.Series(np.arange(len(y))).groupby(codes).last().to_numpy()[codes[anchors]]
        inner = np.where(last_copies == anchors, inner, last_copies)
    inner_errors, outer_errors = y[inner] != y[anchors], y[outer] != y[anchors]
    gains = is_counted * (outer_errors.astype(int) - inner_errors)
    z_score = gains.sum() / max(np.abs(gains).sum(), 1) ** 0.5
    has_gain = pd.Series(gains).groupby(y[anchors]).mean().mean() > min_gain
    linked_fraction = (is_counted & ~is_outside[:, 0]).mean()
    is_clear = outer_errors.sum() > 4 * inner_errors.sum() and linked_fraction > 1 / 3
    if has_gain and is_clear and z_score > MIN_Z_SCORE + 1:
        # Independent rows also lose a few points without their nearest neighbours.
        splitter = dataset.splitter if dataset.splitter.column else GroupSplitter()
        yield Proposal(replace(splitter, joins_near_duplicates=True), 3 * MIN_SCORE_DROP)
    # Rare classes give too few errors for significance, but independent rows link less often.
    elif (has_gain and z_score > MIN_Z_SCORE - 0.5) or (not is_long and linked_fraction > 2 / 3):
        yield Proposal(GroupSplitter(joins_near_duplicates=True), NEVER)


def _iter_blocks(dataset: Dataset) -> Iterator[IntArray]:
    """Yield blocks of distinct rows in which similar rows are likely to meet, the median first."""
    rows = row_keys.get_first_indices(dataset.duplicate_codes)
    if (n_blocks := -(-len(rows) // _BLOCK_ROWS)) == 1:
        yield rows
        return
    counts = dataset.frame.iloc[rows[::n_blocks]][list(dataset.features)].nunique()
    for name in counts.nlargest(_N_SORT_ORDERS).index:
        blocks = np.array_split(rows[dataset.frame[name].array[rows].argsort()], n_blocks)
        yield from blocks[n_blocks // 2 :] + blocks[: n_blocks // 2]


def _find_neighbors(dataset: Dataset, task: tuple[IntArray, IntArray]) -> tuple[AnyArray, ...]:
    """For anchors and a block, return each anchor's neighbours, nearest first, and candidate links.

    Links go to the neighbours before the largest gap, as three rows: anchors, neighbours and gaps.
    """
    anchors, block = task
    frame, indices = dataset.frame.iloc[block], pd.Index(block).get_indexer(pd.Index(anchors))
    similarities = np.zeros((len(anchors), len(block)), dtype=np.int16)
    for index in sample_evenly(len(dataset.features), MAX_COLUMNS):
        bins, table = _bin_column(frame[dataset.features[index]])
        similarities += table.take(bins, axis=1).take(bins[indices], axis=0)
    similarities[np.arange(len(anchors)), indices] = 0
    count = min(_MAX_NEIGHBORS, len(block) // 10) + 1
    # The index breaks ties, so that the result does not depend on NumPy's sorting algorithm.
    keys = similarities * np.int32(len(block)) + np.arange(len(block), dtype=np.int32)
    largest = np.sort(np.partition(keys, -count, axis=1)[:, -count:], axis=1)[:, ::-1]
    nearest, neighbors = largest // len(block), block[largest % len(block)]
    gaps = -np.diff(nearest, axis=1, append=nearest[:, -1:])
    rows, ranks = np.nonzero(np.arange(count) <= gaps.argmax(axis=1)[:, None])
    max_gaps = gaps.max(axis=1) / similarities.std(axis=1, dtype=np.float32).clip(min=1)
    return neighbors, np.stack([anchors[rows], neighbors[rows, ranks], max_gaps[rows]])


def _connect_links(codes: IntArray, links: AnyArray) -> IntArray:
    """Merge the duplicate `codes` of linked rows, at the smallest gap that forms no long chain."""
    distinct = np.arange(codes.max() + 1)
    for min_gap in _MIN_GAPS:
        left, right = codes[links[:2, links[2] > min_gap].astype(np.intp)]
        clusters = row_keys.connect_groups(distinct, left, right)
        if np.bincount(clusters).max() <= _MAX_CLUSTER_FRACTION * len(distinct):
            return np.take(clusters, codes)
    return codes


def _bin_column(column: pd.Series) -> tuple[IntArray, AnyArray]:
    """Return each row's bin of 1/30 standard deviation, and the similarity of each pair of bins."""
    if get_column_type(column) == "category":
        values = column.cat.codes.to_numpy(float) % 255 * 90  # labels are 3 deviations apart
    else:
        values = np.rint(30 * standardize(to_floats(column))).clip(-127, 127)
    bins, centers = pd.factorize(np.nan_to_num(values, nan=255))
    distances = np.abs(centers[:, None] - centers).clip(max=90)
    return bins, (-16 * np.log((distances + 1) / 91)).astype(np.int16)
