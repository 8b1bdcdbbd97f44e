"""The populations that samples are drawn from. The target is always the column `y`."""

from collections.abc import Callable
from functools import lru_cache

import numpy as np
import pandas as pd
from sklearn.datasets import make_classification

from benchmarks import public_tables
from core.io.bundled import bundled_table, load_catalog
from tests.generators import SampleAndTestSet

POPULATION_SIZE = 60_000
Population = Callable[[], pd.DataFrame]


@lru_cache(maxsize=4)
def _load_population(population: Population) -> pd.DataFrame:
    return population()


def draw_sample(population: Population, row_count: int, seed: int) -> SampleAndTestSet:
    """Draw a sample with at least two classes, and a disjoint test set.

    The test set has up to `max(4000, 10 * row_count)` rows.
    """
    frame, rng = _load_population(population), np.random.default_rng(seed)
    while True:
        order = rng.permutation(len(frame))
        if (sample := frame.iloc[order[:row_count]])["y"].nunique() > 1:
            return sample, frame.iloc[order[row_count : row_count + max(4000, 10 * row_count)]]


def draw_with_rare_class(
    generator: Callable[..., SampleAndTestSet], seed: int, *, signal: bool
) -> SampleAndTestSet:
    """Relabel six in seven "yes" rows as "no", so that each resampling unit has few of them."""
    rng = np.random.default_rng([seed, 1])
    sample, test_set = (
        frame.assign(y=frame["y"].where(rng.random(len(frame)) < 1 / 7, "no"))
        for frame in generator(seed, signal=signal)
    )
    return sample, test_set


def load_real_table(key: str) -> pd.DataFrame:
    """Load a bundled or public table, without duplicate rows if it has a continuous column."""
    if key in load_catalog():
        frame = bundled_table(key).frame.rename(columns={load_catalog()[key].target: "y"})
    else:
        frame = public_tables.load_table(key)
    # A duplicate of a sampled row would leak into the test set. If all columns have few distinct
    # values, however, equal rows are separate observations.
    has_continuous_column = frame.nunique().max() > 50
    return (frame.drop_duplicates() if has_continuous_column else frame).astype({"y": str})


def load_class_subset(key: str, n_classes: int) -> pd.DataFrame:
    """Load the rows of a real table's first `n_classes` classes, in sorted order of labels."""
    frame = load_real_table(key)
    return frame[frame["y"].isin(sorted(frame["y"].unique())[:n_classes])]


def _make_frame(X: np.ndarray, y: np.ndarray) -> pd.DataFrame:
    return pd.DataFrame(X).add_prefix("x").assign(y=pd.Series(y).astype(str).radd("c"))


def make_clusters(
    n_classes: int = 2,
    rare_fraction: float | None = None,
    missing_fraction: float = 0.0,
    n_features: int = 6,
    row_count: int = POPULATION_SIZE,
) -> pd.DataFrame:
    """Make Gaussian clusters with four informative features."""
    X, y = make_classification(
        row_count,
        n_features,
        n_informative=4,
        n_redundant=0,
        n_classes=n_classes,
        weights=rare_fraction and [rare_fraction],
        flip_y=0 if rare_fraction else 0.02,
        class_sep=1.3,
        random_state=n_classes + n_features,
    )
    X[np.random.default_rng(0).random(X.shape) < missing_fraction] = np.nan
    return _make_frame(X, y)


def make_single_threshold() -> pd.DataFrame:
    """Make classes that one split separates, so both criteria nearly always grow the same tree."""
    rng = np.random.default_rng(2)
    X = rng.normal(size=(POPULATION_SIZE, 4))
    return _make_frame(X, (X[:, 0] > 0) ^ (rng.random(POPULATION_SIZE) < 0.05))


def make_xor() -> pd.DataFrame:
    """Make an XOR of two features: no single split has any gain, so the root split is random."""
    X = np.random.default_rng(3).normal(size=(POPULATION_SIZE, 5))
    return _make_frame(X, (X[:, 0] > 0) ^ (X[:, 1] > 0))


def make_noise(*class_priors: float) -> pd.DataFrame:
    """Make classes that are independent of the features."""
    rng = np.random.default_rng(4)
    X = rng.normal(size=(POPULATION_SIZE, 5))
    return _make_frame(X, rng.choice(len(class_priors), POPULATION_SIZE, p=class_priors))
