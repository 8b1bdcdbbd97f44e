"""The tables that are timed, as plain DataFrames whose target is `y`."""

from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd
from sklearn.datasets import make_classification

from benchmarks.public_tables import load_table
from core.io.bundled import DATA_DIRECTORY, load_catalog


def read_bundled_csv(key: str) -> pd.DataFrame:
    """Read a bundled table with pandas alone, and rename its target to `y`."""
    entry = load_catalog()[key]
    return pd.read_csv(DATA_DIRECTORY / entry.file).rename(columns={entry.target: "y"})


def make_numeric_frame(row_count: int, n_features: int, n_classes: int = 2) -> pd.DataFrame:
    n_informative = min(n_features - 2, 20)
    X, y = make_classification(
        row_count, n_features, n_informative=n_informative, n_classes=n_classes, random_state=0
    )
    return pd.DataFrame(X.round(4)).add_prefix("x").assign(y=y)


def make_categorical_frame(row_count: int, n_features: int) -> pd.DataFrame:
    """Make columns of pandas' categorical dtype, with 3 to 40 distinct values."""
    rng = np.random.default_rng(0)
    categories = pd.Index([f"level {index}" for index in range(40)])
    codes = {
        f"c{index}": rng.integers(3 + 37 * index // n_features, size=row_count)
        for index in range(n_features)
    }
    columns = {name: pd.Categorical.from_codes(codes[name], categories) for name in codes}
    y = (codes["c0"] + codes["c1"] + rng.integers(3, size=row_count)) % 3
    return pd.DataFrame(columns).assign(y=y)


def make_multiclass_frame(row_count: int, n_classes: int) -> pd.DataFrame:
    """Make balanced classes, each a Gaussian cluster in ten features."""
    rng = np.random.default_rng(0)
    y = rng.permutation(row_count) % n_classes
    X = rng.normal(size=(n_classes, 10))[y] + 0.6 * rng.normal(size=(row_count, 10))
    return pd.DataFrame(X.round(4)).add_prefix("x").assign(y=[f"c{label}" for label in y])


TABLE_LOADERS: dict[str, Callable[[], pd.DataFrame]] = {
    "Cars": partial(read_bundled_csv, "cars"),
    "Sonar": partial(load_table, "sonar"),
    "Pima": partial(load_table, "pima"),
    "Vehicles": partial(load_table, "vehicle"),
    "Contraception": partial(load_table, "contraceptive"),
    "Hypothyroid": partial(read_bundled_csv, "hypothyroid"),
    "Phonemes": partial(load_table, "phoneme"),
    "Pen digits": partial(load_table, "pen_digits"),
    "MAGIC": partial(read_bundled_csv, "magic"),
    "Shuttle": partial(read_bundled_csv, "shuttle"),
}
# The other tables are timed only with model="tree".
TABLES_FOR_ALL_MODELS = ("Sonar", "Pima", "Contraception", "Phonemes")
