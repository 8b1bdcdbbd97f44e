"""Plant each kind of leakage, at three strengths, in a real table with meaningless column names."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.random import Generator
from scipy.signal import lfilter
from sklearn.neighbors import NearestNeighbors

from ..public_tables import TARGET

ROW_COUNT = 600
_MAX_COLUMNS, _MAX_CLASSES = 20, 5
PLANTED, TRUE_GROUP = "k", "true group"


@dataclass(frozen=True)
class Planting:
    """The table that the audit sees, and the one whose score is true.

    The folds of `reference` are grouped by its column TRUE_GROUP, if it has one.
    """

    frame: pd.DataFrame
    reference: pd.DataFrame


def anonymize(frame: pd.DataFrame, rng: Generator) -> pd.DataFrame:
    """Return shuffled, distinct rows of the largest classes, in columns named c0, c1 and so on."""
    features = frame.drop(columns=TARGET).iloc[:, :_MAX_COLUMNS]
    features.columns = [f"c{index}" for index in range(features.shape[1])]
    frame = features.assign(**{TARGET: frame[TARGET]}).drop_duplicates(list(features))
    sizes = frame[TARGET].value_counts().iloc[:_MAX_CLASSES]
    frame = frame[frame[TARGET].isin(sizes.index[(sizes >= 15) | (np.arange(len(sizes)) < 2)])]
    return frame.sample(frac=1, random_state=rng, ignore_index=True)


def _take(frame: pd.DataFrame, indices: Any) -> pd.DataFrame:
    return frame.take(indices).reset_index(drop=True)


def _add_noise(frame: pd.DataFrame, noise: Any) -> pd.DataFrame:
    """Add `noise`, in standard deviations, to the numeric columns with over two values."""
    return frame.assign(
        **{
            name: (frame[name] + frame[name].std() * noise[:, index]).round(4)
            for index, name in enumerate(frame.columns)
            if frame[name].dtype.kind in "if" and frame[name].nunique() > 2
        }
    )


def _finish(frame: pd.DataFrame, groups: Any, rng: Generator | None, key: Any = None) -> Planting:
    """Add the planted column `key`, if any, and shuffle the rows unless `rng` is None."""
    order = np.arange(len(frame)) if rng is None else rng.permutation(len(frame))
    planted = frame if key is None else frame.assign(**{PLANTED: key})
    return Planting(_take(planted, order), _take(frame.assign(**{TRUE_GROUP: groups}), order))


def _make_codes(groups: Any, rng: Generator) -> Any:
    """Name the groups in random order, by integers or by labels."""
    codes = rng.permutation(groups.max() + 1)[groups] + 100
    return codes if rng.random() < 0.5 else [f"g{code}" for code in codes]


def plant_altered_duplicates(base: pd.DataFrame, count: int, rng: Generator) -> Planting:
    """Repeat each row `count` times, and redraw one cell of each, or two of 10 or more."""
    groups = np.arange(min(len(base), ROW_COUNT // count)).repeat(count)
    frame, n_features = _take(base, groups), base.shape[1] - 1
    altered = rng.integers(n_features, size=(1 + (n_features >= 10), len(frame)))
    for index, name in enumerate(base.columns[:-1]):
        redrawn = _take(base, rng.integers(len(base), size=len(frame)))[name]
        frame[name] = frame[name].mask((altered == index).any(axis=0), redrawn)
    return _finish(frame, groups, rng)


def plant_noisy_duplicates(base: pd.DataFrame, scale: float, rng: Generator) -> Planting:
    groups = np.arange(min(len(base), ROW_COUNT // 4)).repeat(4)
    frame = _take(base, groups)
    return _finish(_add_noise(frame, rng.normal(0, scale, frame.shape)), groups, rng)


def plant_smote(base: pd.DataFrame, ratio: int, rng: Generator) -> Planting:
    """Thin the second class to 1/`ratio` of the first, and interpolate until they are even."""
    majority, minority = (
        base[base[TARGET] == label] for label in base[TARGET].value_counts().index[:2]
    )
    majority = majority[: ROW_COUNT // 2]
    minority = minority[: max(10, len(majority) // ratio)]
    names = list(minority.select_dtypes("number"))
    X = minority[names].fillna(0).assign(constant=0).to_numpy(dtype=float)
    neighbors = NearestNeighbors(n_neighbors=5).fit(X).kneighbors(return_distance=False)
    parents = rng.integers(len(X), size=len(majority) - len(X))
    others = neighbors[parents, rng.integers(5, size=len(parents))]
    values = X[parents] + rng.random((len(parents), 1)) * (X[others] - X[parents])
    synthetic = _take(minority, parents).assign(**dict(zip(names, values.T.round(4), strict=False)))
    original = pd.concat([majority, minority], ignore_index=True)
    frame = pd.concat([original, synthetic]).sample(frac=1, random_state=rng, ignore_index=True)
    return Planting(frame, original)


def plant_similar_groups(base: pd.DataFrame, n_groups: int, rng: Generator) -> Planting:
    """Scatter each group around one real row, by 0.4 standard deviations."""
    groups = rng.integers(min(n_groups, len(base)), size=ROW_COUNT)
    frame = _take(base, groups)
    frame = _add_noise(frame, rng.normal(0, 0.4, frame.shape))
    return _finish(frame, groups, rng, _make_codes(groups, rng))


def _plant_constant_feature(
    base: pd.DataFrame, n_groups: int, purity: float, rng: Generator
) -> Planting:
    """Group real rows, a fraction `purity` of them by class, and add a constant of each group."""
    frame = base[:ROW_COUNT]
    y = pd.factorize(frame[TARGET])[0]
    y = np.where(rng.random(len(y)) < purity, y, rng.permutation(y))
    ranks = np.lexsort((rng.random(len(y)), y)).argsort()
    groups = ranks * min(n_groups, len(y) // 4) // len(y)
    frame = frame.assign(constant=rng.normal(size=n_groups).round(2)[groups])
    return _finish(frame, groups, rng, _make_codes(groups, rng))


def _make_series(base: pd.DataFrame, rng: Generator) -> pd.DataFrame:
    """Order real rows in runs of about 20 of one class, and add slow noise to their numbers."""
    frame = base[:ROW_COUNT]
    y = pd.factorize(frame[TARGET])[0]
    runs = (y.argsort(kind="stable").argsort() + rng.normal(0, 2, len(y))).clip(0) // 20
    frame = _take(frame, rng.permutation(len(y))[runs.astype(int)].argsort(kind="stable"))
    frame = frame.assign(level=rng.normal(size=len(y)), trend=rng.normal(size=len(y)))
    drift = lfilter([0.15], [1, -0.99], rng.normal(size=frame.shape), axis=0)
    return _add_noise(frame, 6 * np.asarray(drift))


def plant_drifting_sources(base: pd.DataFrame, n_sources: int, rng: Generator) -> Planting:
    frame = _make_series(base, rng)
    position = np.arange(len(frame)) / len(frame)
    sources = _make_codes((position * n_sources).astype(int), rng)
    return _finish(frame, (position * 5).astype(int), None, sources)


def plant_time(base: pd.DataFrame, clock: str, rng: Generator) -> Planting:
    """Shuffle a series whose order only a date, a counter or irregular seconds record."""
    frame = _make_series(base, rng)
    clocks = {
        "date": pd.date_range("2020-01-01", periods=len(frame)),
        "counter": np.arange(len(frame)) * 5 + 40,
        "seconds": 1_700_000_000 + rng.integers(1, 9_000, len(frame)).cumsum(),
    }
    return _finish(frame, np.arange(len(frame)) * 5 // len(frame), rng, clocks[clock])


def plant_class_leak(base: pd.DataFrame, coverage: float, rng: Generator) -> Planting:
    """Give a fraction `coverage` of the second class an amount or a date that no other row has."""
    frame = base[:ROW_COUNT]
    is_marked = frame[TARGET] == frame[TARGET].value_counts().index[1]
    is_marked &= rng.random(len(frame)) < coverage
    values = pd.Series(rng.integers(1, 900, len(frame)))
    dates = (pd.Timestamp("2020-01-01") + pd.to_timedelta(values, "D")).where(is_marked)
    column = dates if rng.random() < 0.5 else values * is_marked
    return Planting(frame.assign(**{PLANTED: column}), frame)


def add_harmless_columns(base: pd.DataFrame, rng: Generator) -> pd.DataFrame:
    """Add a random date, a random label, and a lookup code that predicts 70% of the classes."""
    frame = base[:ROW_COUNT]
    y, size = pd.factorize(frame[TARGET])[0], len(frame)
    y = np.where(rng.random(size) < 0.7, y, rng.permutation(y))
    return frame.assign(
        d=pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(900, size=size), "D"),
        e=_make_codes(rng.integers(30, size=size), rng),
        f=_make_codes(8 * y + rng.integers(8, size=size), rng),
    )


# Each kind's function and its three strengths.
KINDS: dict[str, tuple[Callable[[pd.DataFrame, Any, Generator], Planting], tuple[Any, ...]]] = {
    "Duplicates with altered cells": (plant_altered_duplicates, (2, 4, 8)),
    "Duplicates with noise": (plant_noisy_duplicates, (0.01, 0.05, 0.15)),
    "SMOTE, shuffled": (plant_smote, (3, 6, 12)),
    "Groups of similar rows": (plant_similar_groups, (12, 30, 100)),
    "Groups that share one feature": (
        lambda base, n_groups, rng: _plant_constant_feature(base, n_groups, 1, rng),
        (12, 30, 100),
    ),
    "The same, with mixed classes": (
        lambda base, purity, rng: _plant_constant_feature(base, 30, purity, rng),
        (0.6, 0.75, 0.9),
    ),
    "Drift within sources": (plant_drifting_sources, (3, 6, 12)),
    "Drift in time, shuffled": (plant_time, ("date", "counter", "seconds")),
    "A leak in one class": (plant_class_leak, (0.6, 0.8, 1.0)),
}
