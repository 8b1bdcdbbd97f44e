import json
import re
import runpy
import shlex
import sys
import zipfile

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import balanced_accuracy_score
from sklearn.tree import DecisionTreeClassifier

import splitlab
from splitlab.core.api import compare_with_new_rows
from splitlab.core.diagnostics.audit import build_dataset
from splitlab.core.preprocessing.new_rows import MISSING_CLASS, UNKNOWN_CLASS, encode_new_rows
from splitlab.core.reporting.export import format_command, format_python_call
from tests.helpers import DATA_DIRECTORY, encode_reference, make_dataset, make_mixed_frame

FAST_OPTIONS = {"folds": 3, "repeats": 1}
FAST_ARGS = ("--folds", 3, "--repeats", 1)
COMPARE_CARS = ("compare", "train.csv", "--target", "price", *FAST_ARGS)


@pytest.fixture
def car_files(tmp_path, monkeypatch):
    """Write train.csv, test.csv and new.csv (no target, reversed columns) to a new directory."""
    monkeypatch.chdir(tmp_path)
    header, *lines = (DATA_DIRECTORY / "cars.csv").read_text().splitlines()
    for name, half in (("train.csv", lines[::2]), ("test.csv", lines[1::2])):
        (tmp_path / name).write_text("\n".join([header, *half]))
    frame = pd.read_csv("test.csv", dtype=str, keep_default_na=False)
    frame.drop(columns="price").iloc[:, ::-1].to_csv("new.csv", index=False)


def format_scores(scores):
    return "".join(f"{criterion} {score:.6f}\n" for criterion, score in scores.items())


def test_a_test_file_is_read_with_the_training_schema():
    train = splitlab.read_table(
        b"day;weight;sex;code;y\n13/02/2024;1,5;Male;007;a\n14/02/2024;2,5;male;012;b\n"
        b"15/02/2024;3,5;Male;007;a\n16/02/2024;4,5;Female;012;b\n"
    )
    test = splitlab.read_table(b'y,code,SEX,weight,day\nA,7,MALE,"1,250",01/02/2024\n', like=train)
    assert test.frame.iloc[0].tolist() == ["a", "007", "Male", 1.25, pd.Timestamp("2024-02-01")]


def test_new_rows_are_encoded_with_the_training_classes():
    train = splitlab.read_table(b"x,y\n" + b"1,10\n2,20\n3,30\n" * 3)
    test = splitlab.read_table(b"x,y\n1,10.0\n,25\n3,\n9,30\n", like=train)
    new_rows = encode_new_rows(build_dataset(train, "y"), test)
    assert new_rows.y.tolist() == [0, UNKNOWN_CLASS, MISSING_CLASS, 2]
    assert new_rows.is_in_training.tolist() == [True, False, False, False]
    np.testing.assert_array_equal(new_rows.X[:, 0], [1, np.nan, 3, 9])
    binned = make_dataset(train.frame, bins=[10, 25])
    low, middle, high = map(binned.classes.index, ("up to 10", "10 to 25", "over 25"))
    assert encode_new_rows(binned, test).y.tolist() == [low, middle, MISSING_CLASS, high]
    assert encode_new_rows(binned, splitlab.read_table(b"x\n4\n", like=train)).y is None


@pytest.mark.filterwarnings("ignore:Labels in")
@pytest.mark.parametrize("path", ["test.csv", "new.csv"])
def test_command_api_and_script_predict_the_same(path, car_files, run_command, capsys, monkeypatch):
    args = ("--predict", path, "--output", "out.csv", "--script", "m.py", "--json")
    output = json.loads(run_command(*COMPARE_CARS, *args)[1])
    test = path if path == "test.csv" else None
    verdict = splitlab.compare(splitlab.read_table("train.csv"), "price", test=test, **FAST_OPTIONS)
    assert output["scores"] == verdict.scores and (output["folding"] == "test") == bool(test)
    monkeypatch.setattr(sys, "argv", ["m.py"])
    exported_pipeline = runpy.run_path("m.py", run_name="__main__")["pipeline"]
    assert capsys.readouterr().out == format_scores(verdict.scores)
    written, rows = pd.read_csv("out.csv"), pd.read_csv(path)
    assert len(written) == 102 and written["prediction"].nunique() == 3
    for predicted in (
        verdict.pipeline.predict(rows),
        exported_pipeline.predict(rows),
        verdict.predict(path)["prediction"],
    ):
        assert list(predicted) == list(written["prediction"])
    columns = [f"probability_{name}" for name in verdict.pipeline.classes_]
    assert written[columns].to_numpy() == pytest.approx(verdict.pipeline.predict_proba(rows))


def test_unusable_columns_are_reported_once(car_files, run_command):
    frame = pd.read_csv("test.csv").assign(width="wide", doors=["2", "4"] * 51)
    frame.to_csv("test.csv", index=False)
    frame.drop(columns="price").to_csv("new.csv", index=False)
    message = "gets nothing from “doors”, “width”"
    for path in ("test.csv", "new.csv"):
        status, stdout, stderr = run_command(*COMPARE_CARS, "--predict", path, "--output", "o.csv")
        assert status == 0 and len(re.findall(message, stdout + stderr)) == 1
    verdict = splitlab.compare(splitlab.read_table("train.csv"), "price", **FAST_OPTIONS)
    with pytest.warns(UserWarning) as caught:
        verdict.predict("new.csv")
    assert message in str(caught[0].message)


def test_predictions_carry_the_row_numbers_of_the_file():
    train = pd.DataFrame({"v": [1.5, 9.5] * 8, "x": [0.5, 0.7, 0.9, 1.1] * 4, "y": [*"ab"] * 8})
    verdict = splitlab.compare(train, "y", **FAST_OPTIONS)
    content = b"v,x\nunknown,pending\n1.5,1\n,\n9.5,1\n1.5,1\n9.5,1\n"
    with pytest.warns(UserWarning, match="“x” .1 cell, in row 1"):
        predicted = verdict.predict(content).set_index("row")["prediction"]
    assert predicted.index.tolist() == [1, 2, 4, 5, 6] and "".join(predicted[1:]) == "abab"
    frame = pd.DataFrame({"v": [1.5, None, 9.5], "x": [1, None, 1]})
    assert list(verdict.predict(frame)["prediction"]) == list(verdict.pipeline.predict(frame))


def test_the_test_set_is_scored_but_not_used_for_tuning():
    train, test = make_mixed_frame(0, 300), make_mixed_frame(1, 200)
    cross_validated = splitlab.compare(train, "y", **FAST_OPTIONS)
    tested = splitlab.compare(train, "y", test=test, **FAST_OPTIONS)
    assert tested.details.results.specs == cross_validated.details.results.specs
    assert tested.to_dict()["settings"] == cross_validated.to_dict()["settings"]
    for criterion, depth in tested.max_depth.items():
        tree = DecisionTreeClassifier(
            criterion=criterion, max_depth=depth, class_weight=tested.class_weight, random_state=0
        ).fit(encode_reference(train.drop(columns="y")), train["y"])
        y_pred = tree.predict(encode_reference(test.drop(columns="y")))
        assert tested.scores[criterion] == pytest.approx(balanced_accuracy_score(test["y"], y_pred))
    assert tested.details.advantage.n_units == 200 and "200 rows" in tested.held_out


def test_test_labels_may_be_respelled_missing_or_unknown(tmp_path, run_json, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    test = make_mixed_frame(1, 100)
    test.loc[:2, "y"], test.loc[3:4, "y"] = None, "unheard of"
    make_mixed_frame().to_csv("train.csv", index=False)
    test.to_csv("lower.csv", index=False)
    test.assign(y=test["y"].str.upper()).to_csv("upper.csv", index=False)
    args = ("compare", "train.csv", "--target", "y", *FAST_ARGS, "--script", "m.py")
    lowercase, uppercase = (run_json(*args, "--test", path) for path in ("lower.csv", "upper.csv"))
    assert lowercase["scores"] == uppercase["scores"]
    assert [note[-2:] for note in lowercase["notes"][-2:]] == ["3.", "2."]
    monkeypatch.setattr(sys, "argv", ["m.py"])
    runpy.run_path("m.py", run_name="__main__")
    assert capsys.readouterr().out == format_scores(uppercase["scores"])


def test_rows_and_groups_shared_with_the_test_set_are_findings():
    frame = make_mixed_frame(row_count=240, missing_fraction=0)
    frame["who"] = [f"p{index // 4}" for index in range(240)]
    for train, test, expected in (
        (frame[:140], frame[100:], ["shared_rows"]),
        (frame[::2], frame[1::2], ["shared_groups"]),
        (frame[:120], frame[120:], []),
    ):
        verdict = splitlab.compare(train, "y", test=test, group="who", **FAST_OPTIONS)
        assert [finding.kind for finding in verdict.findings] == expected


def test_an_invalid_test_set_still_gets_predictions():
    train, row = make_mixed_frame(), make_mixed_frame(1)[:1]
    for test, message in ((row, "fewer than two"), (row.drop(columns="y"), "no values of “y”")):
        with pytest.raises(splitlab.SplitlabError, match=message):
            splitlab.compare(train, "y", test=test, **FAST_OPTIONS)
        verdict, new_rows = compare_with_new_rows(train, "y", test, **FAST_OPTIONS)
        assert verdict.to_dict()["folding"] == "stratified"
        assert verdict.predict(new_rows)["row"].tolist() == [1]


def test_the_test_member_of_a_zip_is_predicted_with_verbatim_identifiers(tmp_path, run_command):
    train, test = (
        make_mixed_frame(seed).assign(
            id=[f"{number:05d}" for number in np.arange(150)[::-1] + 150 * seed]
        )
        for seed in (0, 1)
    )
    with zipfile.ZipFile(tmp_path / "data.zip", "w") as archive:
        archive.writestr("train.csv", train.to_csv(index=False))
        archive.writestr("test.csv", test.drop(columns="y").to_csv(index=False))
    args = ("--target", "y", *FAST_ARGS, "--output", tmp_path / "out.csv")
    assert run_command("compare", tmp_path / "data.zip", *args)[0] == 0
    written = pd.read_csv(tmp_path / "out.csv", dtype=str)
    assert list(written.columns[:3]) == ["row", "id", "prediction"]
    assert list(written["id"]) == list(test["id"])


@pytest.mark.parametrize(
    ("args", "message"),
    [
        ("--predict new.csv", "--output"),
        ("--output o.csv", "--predict"),
        ("--predict new.csv --output new.csv", "new.csv"),
        ("--test new.csv", "cannot be a test set"),
    ],
)
def test_invalid_prediction_arguments_are_rejected(args, message, car_files, run_command):
    status, _, stderr = run_command(*COMPARE_CARS, *args.split())
    assert status == 2 and message in stderr and pd.read_csv("new.csv").shape == (102, 25)


@pytest.mark.parametrize(
    ("read_options", "options"),
    [
        ({}, {"test": "test.csv", "bins": [10_000, 2e4], "class_weight": None}),
        ({}, {"target": "doors", "threshold": 0.125, "focus_class": "four"}),
        (
            {
                "kinds": {"symboling": "category"},
                "separator": ",",
                "tidy": False,
                "day_first": False,
            },
            {
                "model": "forest",
                "n_estimators": 4,
                "max_depth": None,
                "drop": ["make", "width"],
                "shuffle": True,
            },
        ),
        (
            {},
            {
                "bins": "values",
                "target": "doors",
                "class_weight": {"two": 2.5},
                "metric": "f1",
                "seed": 3,
            },
        ),
    ],
)
def test_the_exported_command_and_call_reproduce_the_result(
    read_options, options, car_files, run_json
):
    options = {"target": "price", **FAST_OPTIONS} | options
    verdict = splitlab.compare(splitlab.read_table("train.csv", **read_options), **options)
    expected = verdict.to_dict()
    assert eval(format_python_call(verdict), {"splitlab": splitlab}).to_dict() == expected
    actual = run_json(*shlex.split(format_command(verdict))[1:])
    for key in ("scores", "interval", "threshold", "settings", "notes"):
        assert actual[key] == expected[key]
