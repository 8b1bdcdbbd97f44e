import math
import tomllib

import pandas as pd
import pytest

from tests.helpers import DATA_DIRECTORY, ROOT, make_hostile_frame

CASES = tomllib.loads((ROOT / "tests/io/cases.toml").read_text(encoding="utf-8"))
GLASS = (DATA_DIRECTORY / "glass.csv", "--target", "type")
QUICK = ("--folds", "2", "--repeats", "1")
RESULT_KEYS = {"entropy", "gini", "classes", "rule", "refusal", "score_at_least"}


@pytest.mark.parametrize("name", [name for name in CASES if RESULT_KEYS & CASES[name].keys()])
def test_edge_case_file_gives_expected_result(name, tmp_path, run_command, run_json):
    case = CASES[name]
    path = tmp_path / case.get("file", "table.csv")
    text = case["text"] + case.get("then", "") * case.get("times", 1)
    path.write_bytes(text.encode(case.get("encoding", "utf-8")))
    args = (path, "--target", case.get("target", "y"))
    if "refusal" in case:
        status, stdout, stderr = run_command("compare", *args)
        assert (status, stdout, stderr.count("\n")) == (2, "", 1)
        assert case["refusal"] in stderr.replace(str(path), "").lower()
        return
    ranking = run_json("gain", *args)
    features = {feature["name"]: feature for feature in ranking["features"]}
    if "classes" in case:
        assert ranking["classes"] == case["classes"]
    for criterion in ("gini", "entropy"):
        for column, expected in case.get(criterion, {}).items():
            actual = features[column][criterion]["gain"]
            assert actual == pytest.approx(expected, abs=1e-6) and math.copysign(1, actual) > 0
    for column, expected in case.get("rule", {}).items():
        assert expected in features[column]["entropy"]["rule"]
    if "score_at_least" in case:
        assert (
            min(run_json("compare", *args, "--repeats", "1")["scores"].values())
            >= case["score_at_least"]
        )


@pytest.mark.parametrize(
    ("args", "keys", "text"),
    [
        (("inspect", GLASS[0]), "rows notes columns", "214 rows"),
        (("gain", *GLASS, "--split", "multiway"), "classes parent features", "Gain ratio"),
        (
            ("compare", *GLASS, *QUICK),
            "rows classes left_out metric scores max_depth difference interval outcome "
            "recommendation notes",
            "95% interval",
        ),
        (("depth", *GLASS, *QUICK, "--depths", "2", "none"), "curves best_depth", "unlimited"),
        (("trees", *GLASS, *QUICK), "partings disagreement importances", "Disagreement rate"),
        (("imbalance", *GLASS, *QUICK), "points entropy_effect", "class weighting"),
        (("timing", *GLASS, *QUICK, "--max-depth", "2"), "measures growth", "times as long"),
        (("evidence", "--tables", "zoo"), "tables overall", "much slower"),
    ],
)
def test_command_prints_json_and_text(args, keys, text, run_command, run_json):
    assert set(keys.split()) <= run_json(*args).keys()
    status, stdout, _ = run_command(*args)
    assert status == 0 and text in stdout


def test_options_are_passed_to_api(run_json):
    options = "--edges 10000 20000 --drop make --max-depth none --class-weight balanced --folds 3"
    result = run_json(
        "compare",
        DATA_DIRECTORY / "cars.csv",
        "--target",
        "PRICE",
        "--repeats",
        1,
        *options.split(),
    )
    assert list(result["classes"]) == ["up to 10000", "10000 to 20000", "over 20000"]
    assert "make" in result["left_out"] and result["max_depth"] == {"gini": None, "entropy": None}
    assert (result["settings"]["folds"], result["settings"]["class_weight"]) == (3, "balanced")
    table = run_json("inspect", DATA_DIRECTORY / "cricket.csv", "--kind", "day=category")
    assert table["columns"][0]["kind"] == "category"


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (("compare", "nowhere.csv", "--target", "y"), "nowhere.csv"),
        (("compare", GLASS[0]), "--target"),
        (("compare", *GLASS, "--max-depth", "deep"), "--max-depth: 'deep' is invalid"),
        (("compare", *GLASS, "--bins", "many"), "--bins: 'many' is invalid"),
        (("compare", *GLASS, "--report", "/no/such/directory/r.html"), "existing directory"),
        (("inspect", GLASS[0], "--kind", "type"), "COLUMN=TYPE"),
        (("depth", *GLASS, "--depths", "auto"), "depths='auto' is invalid: use an integer"),
        (("trees", *GLASS, "--threshold", "2"), "threshold=2.0 is invalid"),
        (("evidence", GLASS[0]), "--target"),
        (("verdict",), "compare"),
    ],
)
def test_invalid_argument_gives_one_line_error(args, message, run_command):
    status, stdout, stderr = run_command(*args)
    assert (status, stdout, stderr.count("\n")) == (2, "", 1) and message in stderr


def test_input_file_is_never_overwritten(tmp_path, run_command):
    path = tmp_path / "glass.csv"
    path.write_bytes(GLASS[0].read_bytes())
    assert run_command("compare", path, *GLASS[1:], "--script", path)[0] == 2
    assert path.read_bytes() == GLASS[0].read_bytes()


def test_control_characters_and_markup_in_names_are_escaped(tmp_path, run_command):
    frame, path = make_hostile_frame(), tmp_path / "t.csv"
    extra_column = frame.iloc[:, [0]].set_axis(["[red]\x1b[2Jx"], axis=1)
    pd.concat([frame, extra_column], axis=1).to_csv(path, index=False)
    for command, *options in (("inspect",), ("gain", "--target", "wrong\x1b[2J")):
        _, stdout, stderr = run_command(command, path, *options)
        assert "\x1b" not in stdout + stderr and "\\x1b[2J" in stdout + stderr
    assert "[red]" in run_command("inspect", path)[1]
