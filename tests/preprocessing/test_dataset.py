import subprocess
import sys

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import splitlab
from splitlab.core.io.bundled import load_catalog
from splitlab.core.preprocessing.target import guess_target
from tests.helpers import make_dataset, make_mixed_frame

RNG = np.random.default_rng(0)
INDICES = np.arange(150)


@pytest.mark.parametrize(
    ("name", "values", "expected_reason"),
    [
        ("n", INDICES + 1, "identifier"),
        ("n", RNG.permutation(150), "identifier"),
        ("n", INDICES + 5000, "identifier"),
        ("customerID", RNG.permutation(10**5)[:150], "identifier"),
        ("code", [f"K{index}" for index in INDICES], "identifier"),
        ("review", [f"it was a fine day number {index % 100}" for index in INDICES], "free text"),
        ("same", "x", "constant"),
        ("nothing", np.nan, "empty"),
        ("price", RNG.permutation(10**5)[:150], None),
        ("paid", np.sort(RNG.permutation(10**5)[:150]), None),
        ("weight", RNG.random(150), None),
        ("seconds", INDICES + 1_700_000_000, None),
        ("day", pd.date_range("2020-01-01", periods=150), None),
        ("category_id", INDICES % 7, None),
        ("ticked", np.where(INDICES % 2, 1, np.nan), None),
    ],
)
def test_columns_are_excluded_by_default_and_restored_by_keep(name, values, expected_reason):
    frame = make_mixed_frame().assign(**{name: values})
    reason = make_dataset(frame).excluded_columns.get(name, "").partition(":")[0] or None
    assert reason == expected_reason
    assert name in make_dataset(frame, keep=[name]).features


def test_a_continuous_target_is_binned_like_qcut():
    frame = make_mixed_frame().assign(y=RNG.lognormal(9, 1, 150))
    for bins, n_classes in (("auto", 3), (5, 5)):
        dataset = make_dataset(frame, bins=bins)
        bin_indices = pd.qcut(frame["y"], n_classes, labels=False)
        assert (dataset.y == np.take(dataset.class_order, bin_indices)).all()
        assert all(len(name) < 22 for name in dataset.classes)
    dataset = make_dataset(frame, bins=[20000, 5000])
    assert list(dataset.class_counts) == ["up to 5000", "5000 to 20000", "over 20000"]
    assert len(make_dataset(frame, bins="values").classes) == 150


@pytest.mark.parametrize(
    ("values", "n_classes"),
    [
        (RNG.choice([3, 4, 5, 6, 7, 8], 150), 6),
        (INDICES % 26 + 1, 26),
        (INDICES % 26 + 65, 26),
        (RNG.normal(40, 12, 150).round(), 3),
        (np.where(INDICES < 120, 0, INDICES * 1.5), 2),
    ],
)
def test_class_codes_are_kept_and_measurements_are_binned(values, n_classes):
    assert len(make_dataset(make_mixed_frame().assign(y=values)).classes) == n_classes


def test_rows_with_a_missing_target_are_dropped_and_counted():
    frame = make_mixed_frame()
    frame.loc[:6, "y"] = None
    dataset = make_dataset(frame)
    assert dataset.row_count == 143 and any("missing: 7" in note for note in dataset.notes)


@pytest.mark.parametrize(
    "values",
    [
        INDICES + 1.7e9,
        1 + INDICES * 1e-9,
        INDICES * 1e-12,
        INDICES * 1e300,
        np.where(INDICES < 75, INDICES, np.inf),
    ],
)
def test_values_beyond_float32_are_rank_encoded(values):
    frame = pd.DataFrame({"x": values, "y": np.where(INDICES < 75, "a", "b")})
    verdict = splitlab.compare(frame, "y", repeats=1)
    assert min(verdict.scores.values()) > 0.98
    assert any("ranks" in note for note in verdict.notes)


@pytest.mark.parametrize(
    ("columns", "options", "message"),
    [
        ({"y": "a"}, {}, "only one value"),
        ({"y": None}, {}, "only missing values"),
        ({"y": [f"v{index}" for index in INDICES]}, {}, "more than 1 row"),
        ({}, {"drop": ["size", "colour", "count"]}, "No usable column"),
        ({}, {"drop": ["sise"]}, "Did you mean “size”"),
        ({}, {"bins": 3}, "bins=3 is invalid.*only numbers"),
        ({}, {"bins": "x"}, "bins='x' is invalid: use 'auto'"),
        ({"y": INDICES * 1.5}, {"bins": [1000]}, "over 1000"),
        ({}, {"group": "y"}, "group='y' is invalid.*target"),
        ({}, {"drop_classes": ["c", "d"]}, "fewer than two"),
        ({}, {"folds": 1}, "folds=1 is invalid"),
        ({}, {"max_depth": 0}, "max_depth=0 is invalid"),
        ({}, {"margin": 2}, "margin=2 is invalid.*fraction"),
        ({}, {"metric": "auc"}, "no metric"),
        ({}, {"fold": 3}, "Did you mean “folds”"),
    ],
)
def test_invalid_input_raises_an_error_that_names_the_cause(columns, options, message):
    with pytest.raises(splitlab.SplitlabError, match=message):
        splitlab.compare(make_mixed_frame().assign(**columns), "y", **options)


def test_at_most_200_classes_are_accepted():
    frame = pd.DataFrame({"x": RNG.random(804), "y": [f"c{index // 4}" for index in range(804)]})
    assert len(splitlab.compare(frame[:800], "y", repeats=1).dataset.classes) == 200
    with pytest.raises(splitlab.SplitlabError, match="limit is 200"):
        splitlab.compare(frame, "y")


@pytest.mark.skipif(sys.platform != "linux", reason="needs an address-space limit")
def test_a_matrix_above_the_memory_limit_is_rejected_before_allocation():
    program = """
import resource, numpy as np, pandas as pd, psutil
from splitlab import compare
codes = np.random.default_rng(0).integers(0, 60, (200_000, 40))
frame = pd.DataFrame(codes).astype("category")
frame = frame.apply(lambda column: column.cat.rename_categories("v{}".format))
frame["y"] = codes[:, 0] % 2
limit = psutil.Process().memory_info().vms + 2_500_000_000
resource.setrlimit(resource.RLIMIT_AS, (limit, limit))
compare(frame, "y")
"""
    process = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert "SplitlabError: 200,000 rows by 2,400 encoded columns need" in process.stderr


def test_guess_target_prefers_a_typical_name_then_the_last_valid_column():
    assert guess_target(splitlab.read_table(make_mixed_frame()[["y", "size"]]).frame) == "y"
    frame = make_mixed_frame().rename(columns={"y": "kind"})
    frame["name"] = [f"n{index}" for index in INDICES]
    assert guess_target(splitlab.read_table(frame).frame) == "kind"


@pytest.mark.parametrize("key", load_catalog())
def test_bundled_tables_match_their_catalog_entry(key):
    entry, frame = load_catalog()[key], splitlab.bundled_table(key).frame
    assert len(frame) == entry.rows and entry.target in frame
    assert entry.creators and entry.licence and entry.changes


def test_features_and_target_can_be_passed_separately():
    def compute_gains(X, target):
        features = splitlab.rank_features(X, target).to_dict()["features"]
        return [feature["gini"]["gain"] for feature in features]

    frame = make_mixed_frame(row_count=200)
    X, y = frame.drop(columns="y"), frame["y"]
    expected = compute_gains(frame, "y")
    for target in (
        y,
        y.to_numpy(),
        y.tolist(),
        y.to_frame(),
        pa.array(y),
        y.set_axis(y.index[::-1]),
    ):
        assert compute_gains(X, target) == expected
    assert compute_gains(frame, y) == compute_gains(X.to_numpy(), y) == expected
    nested = frame.set_axis(pd.MultiIndex.from_product([["t"], frame.columns]), axis=1)
    assert compute_gains(nested, ("t", "y")) == expected
    dataset = make_dataset(nested, ("t", "y"), drop=[("t", "size")])
    assert dataset.features == ("t colour", "t count")
    with pytest.raises(splitlab.SplitlabError, match="199 values for 200 rows"):
        compute_gains(X, y[1:])


def test_arrow_types_are_read_like_their_csv():
    table = pa.table(
        {
            "n": pa.array([1, None, 3], pa.uint16()),
            "big": pa.array([1, 2, 3], pa.uint64()),
            "s": pa.array(["a", None, "b"], pa.string_view()),
            "d": pa.array(["p", "q", "p"]).cast(pa.dictionary(pa.uint32(), pa.string())),
        }
    )
    expected = splitlab.read_table(b"n,big,s,d\n1,1,a,p\n,2,,q\n3,3,b,p\n").frame
    for source in (table, table.to_pandas(types_mapper=pd.ArrowDtype)):
        pd.testing.assert_frame_equal(splitlab.read_table(source).frame, expected)
