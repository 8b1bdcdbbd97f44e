"""Train and test indices for grouped rows and for time series."""

import numpy as np


def make_grouped_folds(
    y: np.ndarray, groups: np.ndarray, n_splits: int, seed: int
) -> list[tuple[np.ndarray, np.ndarray]]:
    """Return train and test indices that keep groups whole and spread each class over the folds.

    Groups are sorted by their rarest class and its jittered row count, and assigned round-robin.
    This is far faster than StratifiedGroupKFold.
    """
    groups = np.unique(groups, return_inverse=True)[1]
    _, first_indices, y, class_sizes = np.unique(
        y, return_index=True, return_inverse=True, return_counts=True
    )
    size_rank = np.lexsort((first_indices, class_sizes)).argsort()[y]
    rarest_rank = np.full(groups.max() + 1, len(class_sizes))
    np.minimum.at(rarest_rank, groups, size_rank)
    row_counts = np.bincount(groups, size_rank == rarest_rank[groups])
    jittered_counts = row_counts * np.random.default_rng(seed).uniform(1, 2, len(row_counts))
    test_fold = (np.lexsort((-jittered_counts, rarest_rank)).argsort() % n_splits)[groups]
    return [
        (np.flatnonzero(test_fold != fold_index), np.flatnonzero(test_fold == fold_index))
        for fold_index in range(n_splits)
    ]


def assign_time_blocks(times: np.ndarray, n_blocks: int) -> np.ndarray:
    """Number up to `n_blocks` consecutive blocks of about equal size; a missing time gets -1."""
    is_known = times >= 0
    _, inverse, sizes = np.unique(times[is_known], return_inverse=True, return_counts=True)
    quantiles = (sizes.cumsum() - sizes / 2) / sizes.sum()
    blocks = np.full(len(times), -1)
    blocks[is_known] = np.unique((quantiles * n_blocks).astype(int), return_inverse=True)[1][
        inverse
    ]
    return blocks


def make_forward_folds(
    times: np.ndarray, n_splits: int, seed: int
) -> list[tuple[np.ndarray, np.ndarray]]:
    """Return train and test indices that score each time block but the first from its past.

    The latest training rows would leak the next ones, so a gap of one to three half blocks is
    left, depending on `seed`, but never more than half of the past.
    """
    blocks, folds = assign_time_blocks(times, n_splits + 1), []
    for block in range(1, blocks.max() + 1):
        past_times = np.sort(times[(blocks >= 0) & (blocks < block)])
        test_indices = np.flatnonzero(blocks == block)
        gap = min(len(past_times), len(test_indices) * (1 + seed % 3)) // 2
        folds.append((np.flatnonzero((times >= 0) & (times <= past_times[-1 - gap])), test_indices))
    return folds
