"""The expected results of reading the files in cases.toml."""

import tomllib
from pathlib import Path

import pytest

from splitlab import SplitlabError

CASES = tomllib.loads(Path(__file__).with_name("cases.toml").read_text(encoding="utf-8"))
READING_KEYS = {"rows", "columns", "kind", "missing", "distinct", "classes"}


def make_content(case):
    text = case["text"] + case.get("then", "") * case.get("times", 1)
    return text.encode(case.get("encoding", "utf-8"))


@pytest.mark.parametrize("name", [name for name in CASES if READING_KEYS & CASES[name].keys()])
def test_valid_case_gives_expected_table(read_checked, name):
    case = CASES[name]
    table = read_checked(make_content(case))
    summary = table.to_frame().set_index("name")
    actual = {"rows": len(table.frame), "columns": len(summary)}
    for key in ("kind", "missing", "distinct"):
        actual[key] = {column: summary.loc[column, key] for column in case.get(key, ())}
    if "classes" in case:
        actual["classes"] = table.frame["y"].value_counts().to_dict()
    keys = READING_KEYS & case.keys()
    assert {key: actual[key] for key in keys} == {key: case[key] for key in keys}


@pytest.mark.parametrize("name", ["quote-never-closed", "empty-file"])
def test_invalid_case_raises(read_checked, name):
    with pytest.raises(SplitlabError, match=CASES[name]["refusal"]):
        read_checked(make_content(CASES[name]))
