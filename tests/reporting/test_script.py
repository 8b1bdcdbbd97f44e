"""The exported script must print the verdict's scores."""

import pickle
import runpy
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.tree import DecisionTreeClassifier

import splitlab
from splitlab.core.metrics.registry import METRICS
from splitlab.core.reporting.script import format_constructor
from tests.generators import make_duplicated_rows, make_grouped_rows, make_random_walks
from tests.helpers import DATA_DIRECTORY, HOSTILE_STRINGS, make_hostile_frame, make_mixed_frame

GROUPED = make_grouped_rows(0, signal=True, naming="suffix")[0]
SERIES = make_random_walks(0, signal=True, row_count=300)[0]
DUPLICATES_IN_NEW_GROUPS = GROUPED[:15].assign(code=[f"9{index}_1" for index in range(15)])
DEPENDENT_FRAMES = {
    "date_parts": SERIES.assign(
        **{unit: getattr(SERIES["date"].dt, unit) for unit in ("year", "month", "day")}
    ).drop(columns="date"),
    "duplicates": make_duplicated_rows(0, signal=True, row_count=400, distinct_count=150)[0],
    "groups": pd.concat(
        [GROUPED.assign(code=GROUPED["code"].mask(GROUPED.index < 4)), DUPLICATES_IN_NEW_GROUPS]
    ),
    "time_series": pd.concat([SERIES, SERIES[:20].assign(date=SERIES["date"].max())]),
    "missing_dates": SERIES.assign(date=SERIES["date"].mask(SERIES.index % 17 == 0)),
}


def make_all_types_frame():
    """Generate a frame with every column type, missing targets and duplicate rows."""
    rng = np.random.default_rng(1)
    frame = make_mixed_frame(row_count=200).assign(
        day=pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(400, size=200), "D"),
        stamp=1_700_000_000 + rng.integers(500, size=200),
        town=[f"t{value}" for value in rng.integers(90, size=200)],
        who=[f"p{index // 4}" for index in range(200)],
        price=rng.lognormal(9, 1, 200).round(2),
        stars=rng.choice([0.5, 1.5, 2.5], 200),
        flag=rng.random(200) < 0.3,
    )
    frame.loc[:4, ["y", "price"]] = None
    return pd.concat([frame, frame[20:40]])


def make_ordinary_frame(seed=0):
    """Generate a frame that pandas reads and one-hot encodes as Splitlab does."""
    frame, rng = make_mixed_frame(seed), np.random.default_rng(seed)
    return frame.assign(
        Region=rng.choice(["north", "South", "EAST"], len(frame)),
        paid=rng.random(len(frame)) < 0.5,
        is_rare=(frame["y"] == "c").astype(int),
        price=(frame["size"].fillna(0) + rng.normal(size=len(frame))).round(2),
    )


ORDINARY = make_ordinary_frame()
BINARY = {"target": "is_rare", "drop": ["y"]}
FOREST = {"model": "forest", "n_estimators": 4}


@pytest.fixture(scope="module")
def script_directory(tmp_path_factory):
    """Collect the module's scripts, and lint them all with one run of ruff."""
    yield (directory := tmp_path_factory.mktemp("scripts"))
    command = [sys.executable, "-m", "ruff", "check", "--isolated", "--no-cache", directory]
    for options in ([], ["--select", "E4,E7,E9,F,W,I,B,UP,SIM,C4"]):
        process = subprocess.run([*command, *options], capture_output=True, text=True)
        assert process.returncode == 0, process.stdout


@pytest.fixture
def check_script(tmp_path, script_directory, capsys, monkeypatch):
    """Export and run a script, compare it with the verdict, and return its source and globals."""

    def check_script(source, target="y", *, is_file=True, **options):
        path = source
        if isinstance(source, pd.DataFrame):
            source.to_csv(path := tmp_path / "table.csv", index=source.index.name is not None)
        table = splitlab.read_table(path if is_file else source)
        verdict = splitlab.compare(table, target, **{"folds": 3, "repeats": 2} | options)
        script = script_directory / f"model_{len(list(script_directory.iterdir()))}.py"
        code = splitlab.script(verdict, str(path), str(options.get("test")))
        script.write_text(code, encoding="utf-8")
        monkeypatch.setattr(sys, "argv", ["model.py"])
        variables = runpy.run_path(str(script), run_name="__main__")
        expected = "".join(f"{name} {score:.6f}\n" for name, score in verdict.scores.items())
        assert capsys.readouterr().out == expected
        pipeline, rows = variables["pipeline"], variables["X"]
        assert pipeline["model"] is variables["model"]
        assert pipeline["model"].get_params() == verdict.pipeline["model"].get_params()
        assert pipeline.predict(rows).tolist() == verdict.pipeline.predict(rows).tolist()
        assert (pipeline.predict_proba(rows) == verdict.pipeline.predict_proba(rows)).all()
        assert ("import splitlab" in code) == ("Imports splitlab" in code[:200])
        return code, variables | {"verdict": verdict}

    return check_script


@pytest.mark.parametrize(
    "options",
    [
        {"target": "price"},
        {"target": "count", "drop_classes": ["1"], "drop_repeats": True, "seed": 7},
        {"model": "pruned_tree", "class_weight": {"d": 3, "e": 0.5}, "metric": "log_loss"},
        {"model": "extra_trees", "n_estimators": 4, "class_weight": "balanced", "metric": "brier"},
        BINARY | FOREST,
        BINARY | {"threshold": 0.2, "class_weight": "balanced"},
        BINARY | FOREST | {"threshold": 0.75, "focus_class": "0", "metric": "f1"},
        BINARY | {"metric": "average_precision", "min_samples_leaf": 3},
    ],
    ids=str,
)
def test_an_ordinary_table_needs_only_pandas_and_scikit_learn(options, check_script):
    code, _ = check_script(ORDINARY, **options)
    assert "import splitlab" not in code and "import numpy" not in code
    assert code.count("read_csv") == 1 and len(code.splitlines()) < 70


@pytest.mark.parametrize("metric", METRICS)
def test_script_computes_every_metric(metric, check_script):
    code, _ = check_script(ORDINARY[["size", "count", "y"]], metric=metric, folds=2, repeats=1)
    assert "import splitlab" not in code and "import numpy" not in code


@pytest.mark.parametrize("columns", [["size", "count"], ["colour", "paid"], ["size", "colour"]])
def test_an_unweighted_model_gets_about_forty_lines(columns, check_script):
    code, _ = check_script(ORDINARY[[*columns, "y"]], class_weight=None)
    assert len(code.splitlines()) <= 42 and "import splitlab" not in code


@pytest.mark.filterwarnings("ignore:Labels in the new rows")
def test_an_imported_script_ignores_arguments_and_encodes_new_rows(
    check_script, monkeypatch, capsys
):
    _, variables = check_script(ORDINARY)
    monkeypatch.setattr(sys, "argv", ["server.py", "--port"])
    pipeline = runpy.run_path(variables["__file__"])["pipeline"]
    assert capsys.readouterr().out == ""
    rows = make_ordinary_frame(1).assign(Region=["north", "South", "west"] * 50).iloc[:, ::-1]
    assert "Region__Region_north" in pickle.loads(pickle.dumps(pipeline[0])).get_feature_names_out()
    for batch in (rows, rows[:1].assign(colour=np.nan)):
        features = pipeline[0].transform(batch).astype(np.float32)
        np.testing.assert_array_equal(features, variables["verdict"].pipeline[0].transform(batch))


@pytest.mark.parametrize(
    ("name", "write", "is_plain"),
    [
        ("t.csv", lambda frame, path: frame.to_csv(path, index=False, na_rep="?"), True),
        ("t.csv", lambda frame, path: frame.to_csv(path, sep=";", decimal=","), True),
        ("t.csv.gz", lambda frame, path: frame.to_csv(path, index=False), True),
        ("t.parquet", pd.DataFrame.to_parquet, True),
        ("t.xlsx", lambda frame, path: frame.to_excel(path, index=False, startrow=2), True),
        ("t.json", lambda frame, path: frame.to_json(path, orient="records"), False),
        ("t.csv", lambda frame, path: frame.replace({"EAST": "NORTH"}).to_csv(path), False),
        (
            "t.csv",
            lambda frame, path: frame.assign(size=frame["price"].map("${}".format)).to_csv(path),
            False,
        ),
    ],
)
def test_splitlab_reads_only_what_pandas_reads_otherwise(
    name, write, is_plain, tmp_path, check_script
):
    write(ORDINARY, tmp_path / name)
    code, _ = check_script(tmp_path / name, max_depth=3, repeats=1)
    assert ("import splitlab" not in code) == is_plain


@pytest.mark.parametrize(
    "options",
    [
        {"target": "price", "bins": [3000, 9000, 20000], "metric": "f1"},
        {"target": "stars", "metric": "recall", "focus_class": "1.5", "class_weight": {1.5: 3}},
        {"target": "count", "group": "who"},
        {"target": "flag", "threshold": 0.2, **FOREST},
        {"drop_repeats": True, "drop_classes": ["d"], "sample": 90},
    ],
    ids=str,
)
def test_script_handles_every_column_type(options, check_script):
    assert "import splitlab" in check_script(make_all_types_frame(), **options)[0]


@pytest.mark.parametrize(
    ("frame_name", "options", "expected_folding"),
    [
        ("duplicates", {}, "grouped"),
        ("groups", {}, "grouped"),
        ("groups", {"sample": 200}, "grouped"),
        ("date_parts", {"drop": ["day"]}, "forward"),
        ("time_series", {"time": "file order", "drop": ["date"]}, "forward"),
        ("missing_dates", {"sample": 150, "metric": "roc_auc"}, "forward"),
    ],
)
def test_script_imports_other_folds(frame_name, options, expected_folding, check_script):
    code, variables = check_script(DEPENDENT_FRAMES[frame_name], **options)
    assert variables["verdict"].to_dict()["folding"] == expected_folding
    assert ("only for the folds" in code) == ("sample" not in options)


@pytest.mark.parametrize(
    ("columns", "is_plain"),
    [
        ({"y": ORDINARY["y"].map({"c": "10", "d": "2", "e": "1"})}, True),
        ({"size": ORDINARY["size"].astype("float32")}, True),
        (
            {"colour": pd.Categorical(ORDINARY["colour"], ["red", "grey", "blue", "green"], True)},
            False,
        ),
        ({"day": pd.Timestamp("2024-01-01") + pd.to_timedelta(ORDINARY["price"], "D")}, False),
    ],
)
def test_script_reads_a_saved_dataframe(columns, is_plain, check_script):
    code, _ = check_script(ORDINARY.assign(**columns), is_file=False, shuffle=True, repeats=1)
    assert ("import splitlab" not in code) == is_plain


def test_script_reads_an_index_that_holds_the_groups(check_script):
    frame = ORDINARY.set_axis(pd.Index([f"p{index // 5}" for index in range(150)], name="who"))
    assert "with its index" in check_script(frame, is_file=False, group="who", repeats=1)[0]


@pytest.mark.parametrize(("metric", "is_plain"), [("brier", True), ("mcc", True), ("mcc", False)])
def test_script_scores_a_test_file(metric, is_plain, tmp_path, check_script):
    test = make_ordinary_frame(1)
    test.loc[:2, "y"], test.loc[3:4, "y"] = None, "unseen"
    (test if is_plain else test.replace({"c": "C"})).to_csv(tmp_path / "test.csv", index=False)
    code, _ = check_script(ORDINARY, test=tmp_path / "test.csv", metric=metric, repeats=1)
    assert ("import splitlab" not in code) == is_plain


def test_script_runs_only_the_folds_that_the_margin_needs(check_script, monkeypatch):
    monkeypatch.setattr(
        "splitlab.core.analysis.cv_results.select_folds",
        lambda evaluator, *_: evaluator.limit_folds(2),
    )
    assert "[:2]" in check_script(ORDINARY, repeats=1)[0]


@pytest.mark.parametrize("sample", [None, 100])
def test_script_escapes_file_column_and_class_names(sample, tmp_path, check_script):
    make_hostile_frame().to_csv(path := tmp_path / "'); print('ran') #.csv", index=False)
    check_script(path, HOSTILE_STRINGS[6], metric="recall", sample=sample)


def test_bundled_cars_are_an_ordinary_table(check_script):
    assert "import splitlab" not in check_script(DATA_DIRECTORY / "cars.csv", "price")[0]


def test_constructor_has_only_the_arguments_that_matter():
    options = {"max_depth": 5, "folds": 3, "repeats": 1}
    verdict = splitlab.compare(ORDINARY, "y", class_weight="balanced", **options)
    arguments = f'criterion="{verdict.recommendation}", max_depth=5, class_weight="balanced"'
    assert format_constructor(verdict) == f"DecisionTreeClassifier({arguments})"
    verdict = splitlab.compare(ORDINARY, "y", class_weight={"c": 4}, **options)
    model = eval(format_constructor(verdict), {"DecisionTreeClassifier": DecisionTreeClassifier})
    assert model.class_weight == {"c": 4, "d": 1, "e": 1}
