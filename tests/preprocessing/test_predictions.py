"""Predictions join back to the raw second file, and nothing in it is misread in silence."""

import io
import json
import warnings

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import splitlab

FAST_OPTIONS = {"folds": 2, "repeats": 1}
COMPARE = ("compare", "train.csv", "--target", "y", "--folds", 2, "--repeats", 1)
LARGE_ID = 2**53 + 1


def make_training_frame(row_count=40):
    return pd.DataFrame(
        {
            "id": range(1, row_count + 1),
            "subject": [100 + index // 4 for index in range(row_count)],
            "visit": [f"{1 + index % 12}/{13 + index % 7}/2004" for index in range(row_count)],
            "weight": [index % 2 * 50 + index % 9 + 0.5 for index in range(row_count)],
            "color": ["red", "red", "blue", "blue"] * (row_count // 4),
            "y": ["+", "-"] * (row_count // 2),
        }
    )


def predict_with_warnings(predict, rows):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        return predict(rows), [str(warning.message) for warning in caught]


@pytest.fixture(scope="module")
def verdict():
    return splitlab.compare(
        make_training_frame(), "y", group="subject", drop=["visit"], **FAST_OPTIONS
    )


@pytest.mark.parametrize("output", ["out.csv", "out.parquet"])
def test_written_predictions_join_back_to_the_raw_file(output, tmp_path, monkeypatch, run_command):
    monkeypatch.chdir(tmp_path)
    make_training_frame().to_csv("train.csv", index=False)
    raw = pd.DataFrame(
        {
            "id": ["NEW-0", "00300", str(LARGE_ID), str(LARGE_ID - 1), "", "=1+1"],
            "subject": ["007", "007", "1e3", "1e3", "NA", " 8"],
            "visit": ["5/10/2004", "05/10/2004", "soon", "", "2004-05-10", "5/10/2004"],
            "row": [*"abcdef"],
            "weight": ["1.5", "55.5"] * 3,
            "color": "red",
        }
    )
    raw.to_csv("new.csv", index=False)
    args = ("--group", "subject", "--drop", "visit", "--predict", "new.csv", "--output", output)
    status, _, stderr = run_command(*COMPARE, *args)
    if output == "out.csv":
        written = pd.read_csv(output, dtype=str, keep_default_na=False)
        raw.loc[5, "id"] = "'=1+1"
    else:
        written = pd.read_parquet(output).fillna("")
    assert status == 0 and ("“id” that a spreadsheet" in stderr) == (output == "out.csv")
    keys = ["id", "subject", "visit"]
    assert list(written)[:6] == ["row", *keys, "row (column)", "prediction"]
    joined = raw.drop(columns="row").merge(written, on=keys, validate="1:1")
    assert list(joined["row"].astype(int)) == [1, 2, 3, 4, 5, 6]
    assert "".join(joined["prediction"]) == "+-+-+-"


@pytest.mark.parametrize("source_type", ["frame", "index", "arrow", "parquet", "json"])
def test_typed_keys_keep_their_exact_values(source_type, verdict):
    ids = [LARGE_ID, None, LARGE_ID - 1]
    columns = {"id": ids, "weight": [1.5, 55.5, 2.5], "color": ["red"] * 3}
    frame, parquet = pd.DataFrame(columns | {"id": pd.array(ids)}), io.BytesIO()
    pq.write_table(pa.table(columns), parquet)
    sources = {
        "frame": frame,
        "index": frame.set_index("id"),
        "arrow": pa.table(columns),
        "parquet": parquet,
        "json": json.dumps(pa.table(columns).to_pylist()).encode(),
    }
    actual = verdict.predict(sources[source_type])["id"]
    assert [None if pd.isna(key) else str(key) for key in actual] == [
        key and str(key) for key in ids
    ]


@pytest.mark.parametrize(
    ("labels", "dtype"),
    [(["2", "10"], "str"), (["0", "1"], "category"), (["True", "False"], "str"), ([0, 1], "int64")],
)
def test_parquet_labels_are_predicted_in_their_stored_type(labels, dtype, tmp_path):
    frame = make_training_frame()[["weight"]].assign(y=pd.Series(labels * 20, dtype=dtype))
    frame.to_parquet(path := tmp_path / "train.parquet")
    options = FAST_OPTIONS | {"shuffle": True, "class_weight": {labels[0]: 2}}
    verdict = splitlab.compare(splitlab.read_table(path), "y", test=path, **options)
    assert list(verdict.pipeline.predict(frame)) == list(frame["y"])
    assert list(verdict.predict(path)["prediction"]) == list(frame["y"])
    assert verdict.scores == {"gini": 1, "entropy": 1}


def test_a_saved_index_is_a_key(verdict):
    predictions = verdict.predict(b'"","weight","color"\n"17",1.5,"red"\n"4",55.5,"blue"\n')
    assert list(predictions["column 1"]) == ["17", "4"]


@pytest.mark.parametrize("labels", [("Tromsø", "Oslo"), ("5 µg", "5 mg"), ("Zürich", "Genève")])
@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("cp1252", "cp1252"),
        ("cp1252", "utf-8"),
        ("cp1252", "utf-16"),
        ("utf-8", "cp1252"),
        ("utf-16", "cp1252"),
    ],
)
def test_labels_match_across_encodings(labels, first, second):
    text = f"x\n{labels[0]}\n{labels[1]}\n"
    training = splitlab.read_table(text.encode(first), encoding=first, separator=",")
    table = splitlab.read_table(text.encode(second), like=training, separator=",")
    assert tuple(table.frame["x"]) == labels


def test_unreadable_cells_and_unseen_labels_are_counted_by_column(verdict):
    frame = pd.DataFrame(
        {
            "weight": ["1.5", "2548 lbs", "n/a", "heavy", None, "55.5", "2548 lbs", "2.5"],
            "color": ["red", "RED", "?", "blue", "green", None, "blue", "red"],
        }
    )
    for predict, rows in (
        (verdict.predict, frame.to_csv(index=False).encode()),
        (verdict.predict, frame),
        (verdict.pipeline.predict, frame),
    ):
        _, (unreadable, unseen) = predict_with_warnings(predict, rows)
        assert "missing values: “weight” (3 cells, first in row 2)." in unreadable
        assert "training: “color” (1 cell, in row 5)." in unseen
    for predict in (verdict.predict, verdict.pipeline.predict):
        assert predict_with_warnings(predict, frame.iloc[[0, 2, 5]])[1] == []


def test_warnings_on_a_test_set_are_findings_without_cell_values():
    frame = make_training_frame()[["weight", "color", "y"]]
    frame["color"] = pd.Categorical(frame["color"], ["red", "blue"], ordered=True)
    test = b"weight,color,y\n1.25,red,+\n2548 lbs,blue,-\n55.25,secret,-\n3.25,red,+\n"
    findings = splitlab.compare(frame, "y", test=test, **FAST_OPTIONS).findings
    assert [finding.kind for finding in findings[:2]] == ["unreadable_cells", "unseen_labels"]
    assert "2548" not in str(findings) and "secret" not in str(findings)


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (b"weight;color\n1.250;red\n2,5;red\n", "two readings: “weight” (1 cell, in row 1)"),
        (b"weight,color\n" + b"1.5,red\n2.5,blue\n" * 9 + b"weight,color\n3,red\n", "for 1 row"),
    ],
)
def test_other_readings_are_reported(content, expected, verdict):
    _, (message,) = predict_with_warnings(verdict.predict, content)
    assert expected in message


@pytest.mark.parametrize("threshold", [0.1, 0.9])
def test_the_command_predicts_real_rates_at_the_threshold(
    threshold, tmp_path, monkeypatch, run_json
):
    monkeypatch.chdir(tmp_path)
    frame = pd.DataFrame({"x": [0.5] * 40 + [1.5] * 40, "y": [*"aaaaaaab" * 5, *"ab" * 20]})
    frame.to_csv("train.csv", index=False)
    pd.DataFrame({"x": [0.5, 1.5]}).to_csv("new.csv", index=False)
    args = ("--shuffle", "--class-weight", "balanced", "--focus-class", "b", "--predict", "new.csv")
    output = run_json(*COMPARE, *args, "--threshold", threshold, "--output", "out.csv")
    written = pd.read_csv("out.csv")
    assert output["threshold"] == threshold
    assert list(written["probability_b"]) == pytest.approx([1 / 8, 1 / 2])
    assert "".join(written["prediction"]) == {0.1: "bb", 0.9: "aa"}[threshold]
