"""Reading ARFF, JSON, Feather, Stata, SPSS and .xls files."""

import gzip
import json
import re
import subprocess
import sys
from contextlib import suppress

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy.io.arff import loadarff

import splitlab
from splitlab.core.io import limits
from tests.helpers import ROOT
from tests.io.writers import (
    WRITERS,
    capture_bytes,
    to_ods_bytes,
    to_spss_bytes,
    to_stata_bytes,
    to_zip_bytes,
)

KILNS = pd.DataFrame(
    {
        "heat": np.arange(40) * 7 % 40 + 900,
        "hours": np.resize([1.234, 2.5, np.nan, -0.125, 1e6], 40),
        "clay": np.resize(["red", "größer", 'it\'s "5%", no?', None, "None", "a\\b"], 40),
        "fired": pd.date_range("2024-01-02", periods=40, freq="3D", unit="us"),
        "y": np.where(np.arange(40) * 7 % 40 > 17, "cracked", "whole"),
    }
)


def get_values(table):
    return table.frame.astype(object).where(table.frame.notna(), None).to_dict("list")


@pytest.mark.parametrize("suffix", WRITERS)
def test_format_round_trip(read_checked, suffix):
    data, expected = WRITERS[suffix](KILNS), splitlab.read_table(KILNS).frame
    for content in (
        data,
        gzip.compress(data),
        to_zip_bytes({f"a.{suffix}": data, "notes.md": "x"}),
    ):
        pd.testing.assert_frame_equal(read_checked(content).frame, expected, check_dtype=False)


@pytest.mark.parametrize("suffix", WRITERS)
def test_corrupt_file_gives_a_table_or_splitlab_error(suffix):
    data, rng = WRITERS[suffix](KILNS), np.random.default_rng(0)
    with pytest.raises(splitlab.SplitlabError, match=r"damaged|JSON is invalid|lacks"):
        splitlab.read_table(data[:100])
    for offset in rng.integers(len(data), size=25):
        for corrupt in (data[:offset], data[:offset] + rng.bytes(2) + data[offset + 2 :]):
            with suppress(splitlab.SplitlabError):
                assert not splitlab.read_table(corrupt).frame.empty


ARFF = """% Sources: a comment that names @data and isn't short
@RELATION 'the kilns'

@ATTRIBUTE\t'peak heat'\tREAL [0, 2000]  % a range
@attribute grade{1, 2, 3}
@attribute "code" string
@attribute day date "dd/MM/yyyy"
@attribute region {NA, 'North, far', "it's", '1,2'}
@DATA
% first batch
1.250, 1, 10, 01/02/2024, NA
  ? ,2,'20',"03/04/2024",'North, far'  % checked

007\t3\t?\t?\t"it's"
4,?,30,05/06/2024,'1,2',
%
"""


@pytest.mark.parametrize(
    ("ending", "encoding"), [("\n", "utf-8"), ("\r\n", "utf-8-sig"), ("\r", "utf-16")]
)
def test_arff_columns_have_their_declared_types(read_checked, ending, encoding):
    table = read_checked(ARFF.replace("\n", ending).encode(encoding))
    days = [pd.Timestamp(2024, 2, 1), pd.Timestamp(2024, 4, 3), None, pd.Timestamp(2024, 6, 5)]
    assert get_values(table) == {
        "peak heat": [1.25, None, 7, 4],
        "grade": ["1", "2", "3", None],
        "code": ["10", "20", None, "30"],
        "day": days,
        "region": ["NA", "North, far", "it's", "1,2"],
    }


@pytest.mark.parametrize(
    ("pattern", "cell"),
    [
        ("", "2024-02-01T09:30:00"),
        ("\"yyyy-MM-dd'T'HH:mm:ss\"", "2024-02-01T09:30:00"),
        ("'d MMM yy hh:mm a'", "1 Feb 24 09:30 AM"),
        ("'yyyyddMM HHmm Z'", "20240102 1030 +0100"),
        ("'yyyyddMM HHmm Z'", "20240102 0930 UTC"),
    ],
)
def test_arff_dates_follow_their_pattern(read_checked, pattern, cell):
    table = read_checked(f"@relation r\n@attribute d date {pattern}\n@data\n'{cell}'\n")
    assert get_values(table) == {"d": [pd.Timestamp(2024, 2, 1, 9, 30)]}


def test_kinds_option_overrides_declared_types(read_checked):
    assert get_values(read_checked(ARFF, kinds={"grade": "number"}))["grade"] == [1, 2, 3, None]


def test_arff_agrees_with_scipy(read_checked, tmp_path):
    frame = KILNS[["heat", "hours", "y"]]
    (path := tmp_path / "kilns.arff").write_bytes(WRITERS["arff"](frame))
    expected = pd.DataFrame(loadarff(path)[0])
    actual = read_checked(path.read_bytes()).frame
    np.testing.assert_array_equal(actual[["heat", "hours"]], expected[["heat", "hours"]])
    assert list(actual["y"]) == list(expected["y"].str.decode("ascii"))


ARFF_HEADER = "@relation r\n@attribute x numeric\n@attribute y {a,b}\n"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (ARFF_HEADER, "lacks its @attribute lines or its @data line"),
        (ARFF_HEADER + "@data\n% none\n", "no rows"),
        (ARFF_HEADER + "@data\n{0 1, 1 b}\n", "sparse"),
        (ARFF_HEADER + "@data\n1,a\n% remark\n2,b,3\n", "Line 7 has 3 fields"),
        (ARFF_HEADER + "@data\n1,a\n2,'b\n", "Line 6 opens a quote"),
        (
            ARFF_HEADER + "@attribute bag relational\n@data\n1,a,'2'\n",
            "“bag” has the type “relational”",
        ),
        (ARFF_HEADER + "@attribute d date dd-dd\n@data\n1,a,01-01\n", "declares the date format"),
        ('[{"x": 1},\n{"x": 2 3}]', "line 2, at character 9"),
        ('{"x": 1}\n{"x": 2}\n{"x": ', "line 3"),
        ("[[1, 2], 3]", "no list of records"),
        ('```json\n[\n{"x": 1},\n{"x": 2}\n]\n```', "JSON is invalid in line 1"),
        ("[]", "no list of records"),
        ("[{}]", "empty"),
        (KILNS[["heat", "y"]].to_json(), 'orient="records"'),
        (KILNS[["heat", "y"]].to_json(orient="split"), 'orient="records"'),
        ("[" * 100_000, "JSON file cannot be opened"),
        ('[{"x": "\\ud800"}]', "JSON file cannot be opened"),
    ],
    ids=range(17),
)
def test_malformed_file_error_names_the_cause(text, message):
    with pytest.raises(splitlab.SplitlabError, match=message):
        splitlab.read_table(text.encode())


def test_json_error_reports_the_position_and_reason_from_the_decoder():
    # For a trailing comma, both depend on the Python version.
    text = '[{"x": 1},\n{"x": 2,}]'
    with pytest.raises(json.JSONDecodeError) as expected:
        json.loads(text)
    with pytest.raises(splitlab.SplitlabError) as actual:
        splitlab.read_table(text.encode())
    assert str(actual.value) == (
        f"The JSON is invalid in line 2, at character {expected.value.colno}: "
        f"{expected.value.msg.lower()}. Correct it, or export the file again."
    )


RECORDS = [
    {"id": "007", "size": {"w": 1.234}, "tags": ["a", "é"], "ok": True, "price": "1,5"},
    {"ok": None, "size": {"w": "n/a", "h": 2}, "id": "012", "tags": [], "price": "2,5"},
]


@pytest.mark.parametrize(
    "text",
    [
        json.dumps(RECORDS),
        json.dumps({"count": 2, "fields": ["id"], "data": RECORDS}, indent=2),
        "\r\n\r\n".join(map(json.dumps, RECORDS)),
    ],
    ids=["list", "wrapped", "lines"],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_json_records_may_be_nested_and_have_different_keys(read_checked, text, encoding):
    assert get_values(read_checked(text.encode(encoding))) == {
        "id": ["007", "012"],
        "size.w": [1.234, None],
        "tags": ['["a", "é"]', "[]"],
        "ok": ["True", None],
        "price": [1.5, 2.5],
        "size.h": [None, 2],
    }


@pytest.mark.parametrize("header", [[["x", "y"]], []])
def test_json_arrays_are_rows(read_checked, header):
    rows = [*header, [1.5, "a, b"], [None, "c"], [3, "c"], [4, "a, b"]]
    for text in (json.dumps(rows), "\n".join(map(json.dumps, rows))):
        values = get_values(read_checked(text))
        assert list(values) == (["x", "y"] if header else ["column 1", "column 2"])
        assert list(values.values()) == [[1.5, None, 3, 4], ["a, b", "c", "c", "a, b"]]


def test_json_lines_past_the_row_limit_are_rejected_before_parsing(monkeypatch):
    monkeypatch.setattr(limits, "MAX_ROWS", 50)
    with pytest.raises(splitlab.SplitlabError, match="limit of 50"):
        splitlab.read_table(b'{"x": invalid}\r\n' * 60)


def test_arff_instance_weights_are_ignored_with_a_note(read_checked):
    table = read_checked(ARFF_HEADER + "@data\n1,a,{2.5}\n2,b { 3 } % heavy\n3,a{1}\n4,b\n")
    assert get_values(table) == {"x": [1, 2, 3, 4], "y": list("abab")}
    assert table.notes == ("The instance weights of 3 rows are ignored.",)


def test_one_json_record_is_one_row(read_checked):
    assert get_values(read_checked('{"x": 1, "y": "a"}\n')) == {"x": [1], "y": ["a"]}


SURVEY = pd.DataFrame(
    {"vote": [1, 2, 3, 9, 1, 2], "age": [30, 41, 99, 52, 63, 74], "size": [3, 1, 2, 1, 2, 3]}
)
LABELS = {
    "vote": {1: "yes", 2: "no", 3: "no"},
    "age": {99: "refused"},
    "size": {1: "small", 2: "medium", 3: "large"},
}
LABELED_WRITERS = {
    "stata": lambda frame: to_stata_bytes(frame, value_labels=LABELS),
    "old stata": lambda frame: to_stata_bytes(frame, 114, value_labels=LABELS),
    "spss": lambda frame: to_spss_bytes(frame, variable_value_labels=LABELS),
}


@pytest.mark.parametrize("write", LABELED_WRITERS.values(), ids=LABELED_WRITERS)
def test_value_labels_replace_codes(read_checked, write):
    table = read_checked(write(SURVEY))
    assert get_values(table)["vote"] == ["yes", "no", "no", "9", "yes", "no"]
    assert get_values(table)["age"] == list(SURVEY["age"])
    assert "the codes are read in “age”" in " ".join(table.notes)
    overridden = get_values(
        read_checked(write(SURVEY), kinds={"Vote": "number", "age": "category"})
    )
    assert (overridden["vote"], overridden["age"][1:3]) == (list(SURVEY["vote"]), ["41", "refused"])
    # Alone, these rows would suggest the opposite for both columns.
    new_rows = pd.DataFrame({"vote": [9, 8, 1], "age": [99, 99, 99], "size": [1, 1, 1]})
    second = get_values(read_checked(write(new_rows), like=table))
    assert (second["vote"], second["age"]) == (["9", "8", "yes"], [99, 99, 99])


def test_reader_crash_raises_splitlab_error(capfd):
    data = LABELED_WRITERS["spss"](SURVEY)
    offset = (
        data.index(bytes([4, 0, 0, 0, 1, 0, 0, 0, 1, 0, 0, 0])) + 7
    )  # the count of labeled variables
    with pytest.raises(splitlab.SplitlabError, match="SPSS file cannot be opened"):
        splitlab.read_table(data[:offset] + b"H" + data[offset + 1 :])
    assert len(splitlab.read_table(data).frame) == len(SURVEY)
    assert capfd.readouterr().err == ""


def test_spss_missing_ranges_and_ordinal_measure_are_applied(read_checked):
    declared = {"missing_ranges": {"age": [99]}, "variable_measure": {"size": "ordinal"}}
    frame = read_checked(to_spss_bytes(SURVEY, variable_value_labels=LABELS, **declared)).frame
    assert list(frame["age"].isna()) == list(SURVEY["age"] == 99)
    assert list(frame["size"].cat.categories) == ["small", "medium", "large"]
    assert (frame["size"].cat.ordered, frame["vote"].cat.ordered) == (True, False)


def test_polars_frame_and_its_files_match_pandas(read_checked):
    frame = pl.from_pandas(KILNS).with_columns(
        pl.col("clay").cast(pl.Categorical), size=pl.lit("m", pl.Enum(["s", "m", "l"]))
    )
    table = splitlab.read_table(frame)
    pd.testing.assert_frame_equal(table.frame[list(KILNS)], splitlab.read_table(KILNS).frame)
    assert list(table.frame["size"].cat.categories) == ["s", "m", "l"]
    for data in (
        capture_bytes(frame.write_ipc, compression="zstd"),
        capture_bytes(frame.write_parquet),
    ):
        assert get_values(read_checked(data)) == get_values(table)


def test_overrides_record_the_keywords_that_were_set():
    text = b"x;Y\n1,5;1\n2,5;2\n"
    assert splitlab.read_table(text).overrides == {}
    table = splitlab.read_table(text, separator="semicolon", tidy=False, kinds={"y": "Category"})
    assert table.overrides == {"separator": ";", "tidy": False, "kinds": {"Y": "category"}}
    pd.testing.assert_frame_equal(splitlab.read_table(text, **table.overrides).frame, table.frame)


def test_zip_with_training_file_sets_test_member(read_checked):
    train, test = WRITERS["arff"](KILNS[:10]), WRITERS["arff"](KILNS[10:])
    data = to_zip_bytes(
        {"k/Kilns_TEST.arff": test, "k/Kilns_TRAIN.arff": train, "k/about.json": "{}"}
    )
    table = read_checked(data)
    assert (len(table.frame), table.test_member) == (10, "k/Kilns_TEST.arff")
    second = read_checked(data, sheet=table.test_member, like=table)
    assert (len(second.frame), second.test_member) == (30, None)
    assert splitlab.read_table(to_zip_bytes({"train.arff": train})).test_member is None
    assert splitlab.read_table(KILNS).test_member is None


@pytest.mark.parametrize("suffix", [*WRITERS, "ods"])
def test_exported_script_reproduces_the_scores(suffix, tmp_path, monkeypatch, capsys):
    frame = KILNS.drop(columns="fired").fillna({"hours": 1, "clay": "red"})
    frame["heat"] += np.arange(40) % 3 * 9
    rows = [list(frame), *frame.to_numpy().tolist()]
    data = to_ods_bytes(rows, [(1, 0, 6, 0)]) if suffix == "ods" else WRITERS[suffix](frame)
    (path := tmp_path / "table").write_bytes(data)
    verdict = splitlab.compare(splitlab.read_table(path), "y", max_depth=2, repeats=1)
    monkeypatch.setattr(sys, "argv", ["model.py", str(path)])
    exec(splitlab.script(verdict), {"__name__": "__main__"})
    printed = [float(score) for score in re.findall(r"\d\.\d+", capsys.readouterr().out)]
    assert printed == pytest.approx([*verdict.to_dict()["scores"].values()], abs=1e-4)


def run_python(*args, **options):
    return subprocess.run([sys.executable, *args], cwd=ROOT, capture_output=True, **options)


def test_command_and_script_read_standard_input(tmp_path):
    train, test = (WRITERS["arff"](KILNS[start:]) for start in (0, 23))
    data, script = to_zip_bytes({"train.arff": train, "test.arff": test}), tmp_path / "model.py"
    args = ["compare", "-", "--target", "y", "--repeats", "1", "--json", "--script", script]
    process = run_python("-m", "splitlab.core.cli.main", *args, "--test", "-", input=data)
    assert (process.returncode, process.stderr) == (0, b"")
    script_process = run_python("-W", "error", script, input=data)
    assert (script_process.returncode, script_process.stderr) == (0, b"")
    for score in json.loads(process.stdout)["scores"].values():
        assert f"{score:.4f}".encode()[:-1] in script_process.stdout


def test_empty_or_interactive_standard_input_is_rejected(run_command, monkeypatch, tmp_path):
    (path := tmp_path / "empty").touch()
    with path.open() as file:
        monkeypatch.setattr(sys, "stdin", file)
        assert "is empty" in run_command("inspect", "-")[2]
        monkeypatch.setattr(file, "isatty", lambda: True)
        assert "nothing is piped in" in run_command("inspect", "-")[2]
