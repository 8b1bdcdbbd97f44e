"""Synthetic tables with dependent rows, for tests and the calibration benchmark.

Each generator returns `(sample, test_set)`: two frames with the same columns and the target `y`.
The test set holds new rows, on which the true score is measured. With `signal=False`, no model
scores above chance on it.
"""

from typing import Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.signal import lfilter

N_FEATURES = 5
TEST_ROW_COUNT = 6_000
SampleAndTestSet = tuple[pd.DataFrame, pd.DataFrame]


def _make_frame(X: NDArray[np.float64], noise: NDArray[np.float64], signal: bool) -> pd.DataFrame:
    """Label each row by the sign of `noise` plus, with `signal`, a function of three features."""
    latent = signal * (X[:, 0] + X[:, 0] * X[:, 1] / 2 + X[:, 2]) + noise
    frame = pd.DataFrame(X.round(4)).add_prefix("x")
    return frame.assign(y=np.where(latent > 0, "yes", "no"))


def make_duplicated_rows(
    seed: int, *, signal: bool, row_count: int = 1_000, distinct_count: int = 300
) -> SampleAndTestSet:
    """Draw `distinct_count` independent rows, and duplicate them at random up to `row_count`."""
    rng = np.random.default_rng(seed)
    total = distinct_count + TEST_ROW_COUNT
    frame = _make_frame(rng.normal(size=(total, N_FEATURES)), rng.normal(size=total), signal)
    duplicates = rng.integers(distinct_count, size=row_count - distinct_count)
    indices = rng.permutation(np.concatenate([np.arange(distinct_count), duplicates]))
    return frame.iloc[indices].reset_index(drop=True), frame[distinct_count:]


def make_grouped_rows(
    seed: int,
    *,
    signal: bool,
    n_groups: int = 60,
    mean_group_size: int = 8,
    naming: Literal["identifier", "suffix", "label"] = "identifier",
) -> SampleAndTestSet:
    """Draw groups that each have one class, and rows scattered around the group's center.

    `naming` selects the column that identifies the group: `patient_id`, `code` or `source`.
    """
    rng = np.random.default_rng(seed)
    n_test_groups = TEST_ROW_COUNT // 2
    total = n_groups + n_test_groups
    sizes = np.concatenate([2 + rng.poisson(mean_group_size - 2, n_groups), [2] * n_test_groups])
    groups = np.repeat(np.arange(total), sizes)
    frame = _make_frame(rng.normal(size=(total, N_FEATURES)), rng.normal(size=total), signal)
    frame = frame.iloc[groups].reset_index(drop=True)
    frame.iloc[:, :N_FEATURES] += rng.normal(scale=0.25, size=(len(groups), N_FEATURES)).round(4)
    group_ids = pd.Series(groups + 201)
    if naming == "identifier":
        frame["patient_id"] = group_ids
    elif naming == "suffix":
        suffixes = group_ids.groupby(groups).cumcount() + 1
        frame["code"] = group_ids.astype(str) + "_" + suffixes.astype(str)
    else:
        frame["source"] = "take" + group_ids.astype(str) + ".wav"
    sample = frame[groups < n_groups].sample(frac=1, random_state=seed, ignore_index=True)
    return sample, frame[groups >= n_groups]


def make_random_walks(
    seed: int, *, signal: bool, row_count: int = 600, autocorrelation: float = 0.97
) -> SampleAndTestSet:
    """Draw a daily series: two features are random walks, the rest and the label noise AR(1).

    The test set holds many continuations of the series, each a sixth as long as the sample.
    """
    rng = np.random.default_rng(seed)
    horizon = row_count // 6
    n_futures = TEST_ROW_COUNT // horizon
    past = rng.normal(size=(1, row_count, N_FEATURES + 1)).repeat(n_futures, axis=0)
    shocks = np.concatenate([past, rng.normal(size=(n_futures, horizon, N_FEATURES + 1))], axis=1)
    paths = lfilter([np.sqrt(1 - autocorrelation**2)], [1, -autocorrelation], shocks, axis=1)
    paths[..., 3:N_FEATURES] = shocks[..., 3:N_FEATURES].cumsum(axis=1)
    dates = pd.date_range("2020-01-01", periods=row_count + horizon)
    frames = [_make_frame(path[:, :-1], path[:, -1], signal).assign(date=dates) for path in paths]
    futures = [frame[row_count:] for frame in frames]
    return frames[0][:row_count], pd.concat(futures, ignore_index=True)
