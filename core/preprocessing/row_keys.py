"""Integer keys that group rows by subject, duplicate or time, and samples that respect them."""

import numpy as np
import pandas as pd


def hash_rows(frame: pd.DataFrame, salt: int = 0) -> np.ndarray:
    """Return one 64-bit hash of each row's values. Hashes with different salts are unrelated."""
    hashes = pd.util.hash_pandas_object(frame, index=False).to_numpy()
    return pd.util.hash_array(hashes + salt) if salt else hashes


def strip_numbered_suffix(column: pd.Series) -> pd.Series:
    """Remove a numbered suffix from each label: 201_1 and 201_2.wav become 201."""
    suffix = r"[-_.#][A-Za-z]*[0-9]+(\.[A-Za-z][A-Za-z0-9]*)?$"
    codes, labels = pd.factorize(column)
    stems = pd.Categorical(labels.astype("str").str.replace(suffix, "", regex=True))
    return pd.Series(stems.take(codes, allow_fill=True), index=column.index, name=column.name)


def encode_groups(column: pd.Series) -> np.ndarray:
    """Number the distinct values. Each row with a missing value gets a group of its own."""
    groups = pd.factorize(column)[0]
    return np.where(groups < 0, groups.max() + np.cumsum(groups < 0), groups)


def encode_duplicates(frame: pd.DataFrame) -> np.ndarray:
    """Number the distinct rows in order of first appearance."""
    return pd.factorize(hash_rows(frame))[0]


def get_first_indices(codes: np.ndarray) -> np.ndarray:
    """Return the first row of each code, for codes that are numbered in order of appearance."""
    return np.flatnonzero(np.diff(np.maximum.accumulate(codes), prepend=-1))


def count_runs(values: np.ndarray) -> int:
    """Count the runs of consecutive equal values."""
    return 1 + int(np.count_nonzero(np.diff(values)))


def connect_groups(groups: np.ndarray, left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Merge each group code in `left` with the one at the same index of `right`."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    graph = coo_array((np.ones(len(left)), (left, right)), shape=(groups.max() + 1,) * 2)
    return np.asarray(connected_components(graph, directed=False)[1][groups])


def merge_groups(groups: np.ndarray, duplicates: np.ndarray) -> np.ndarray:
    """Merge the groups that have a duplicate row in common."""
    first_indices = np.unique(duplicates, return_index=True)[1]
    return connect_groups(groups, groups, groups[first_indices][duplicates])


def encode_times(time_columns: pd.DataFrame) -> np.ndarray:
    """Rank the distinct times, with -1 for a missing one. Columns run from coarse to fine."""
    return time_columns.groupby(list(time_columns)).ngroup().fillna(-1).to_numpy(dtype=int)


def get_earliest_times(times: np.ndarray, duplicates: np.ndarray) -> np.ndarray:
    """Give all duplicates of a row its earliest time, so that none is scored as unseen."""
    return pd.Series(times).groupby(duplicates).transform("min").to_numpy()


def compute_class_quotas(y: np.ndarray, row_count: int) -> np.ndarray:
    """Divide `row_count` among the classes in proportion, but keep up to 50 rows of a rare one."""
    sizes = np.bincount(y)
    min_sizes = np.minimum(sizes, np.clip(row_count // (4 * len(sizes)), 1, 50))
    is_rare = sizes * row_count / len(y) < min_sizes
    fraction = (row_count - min_sizes[is_rare].sum()) / max(sizes[~is_rare].sum(), 1)
    return np.asarray(np.maximum(min_sizes, np.rint(fraction * sizes)), dtype=int)


def sample_stratified(y: np.ndarray, quotas: np.ndarray) -> np.ndarray:
    """Return the sorted indices of a seeded sample with `quotas[label]` rows of each class."""
    rng = np.random.RandomState(0)
    by_class = [
        rng.permutation(np.flatnonzero(y == label))[:quota] for label, quota in enumerate(quotas)
    ]
    return np.sort(np.concatenate(by_class))


def sample_groups(y: np.ndarray, quotas: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Return the row indices of at least ten whole groups that fill the class quotas.

    Groups that exceed the quotas by over half are subsampled.
    """
    ranks = np.random.default_rng(0).permutation(groups.max() + 1)[groups]
    required = [np.sort(ranks[y == label])[:quota] for label, quota in enumerate(quotas)]
    indices = np.flatnonzero(np.isin(ranks, np.concatenate([np.arange(10), *required])))
    if len(indices) <= 1.5 * quotas.sum():
        return indices
    return np.take(indices, sample_stratified(y[indices], quotas))
