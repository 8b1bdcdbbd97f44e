"""The report and the JSON are meant for sharing, so they must not quote cell values."""

import io
import json
import zipfile

import pandas as pd
import pytest

import splitlab

SECRET = "owes Bob"
ROW_INDICES = range(60)


def replace_last_cells(cells, value, count=1):
    """Reverse `cells` and replace the last `count` of them with `value`."""
    return ([value] * count + [*cells][count:])[::-1]


def make_private_archive():
    """Build a zip in which every type of note has the secret, 1987 or 4.321 as its example."""
    frame = pd.DataFrame(
        {
            "x": [index % 7 for index in ROW_INDICES],
            "salary": replace_last_cells((f"{index}" for index in ROW_INDICES), SECRET),
            "mostly": replace_last_cells((f"{index % 20}" for index in ROW_INDICES), SECRET, 8),
            "spelt": replace_last_cells(["Owes Bob"] * 60, SECRET.upper(), 3),
            "coded": replace_last_cells(["oWes bOb"] * 60, SECRET, 3),
            "unclear": ["01/02/1987"] * 60,
            "born": ["21/02/1987"] * 60,
            "sum": ["4.321"] * 60,
            "span": ["1987:00"] * 60,
            "unit": ["5 Bob"] * 60,
            "remark": [f"row {index} {SECRET} a great deal" for index in ROW_INDICES],
            "y": ["a" if index % 7 < 3 else "b" for index in ROW_INDICES],
        }
    )
    header, body = frame.to_csv(index=False, sep=";").split("\n", 1)
    description_row = ";".join([f"{SECRET} dearly"] * frame.shape[1])
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        text = f"Ann {SECRET}\n\n{header}\n{description_row}\n{body}Note: Ann {SECRET} still\n"
        archive.writestr("table.csv", text)
        archive.writestr(f"{SECRET}.csv", "a\n1\n")
    return buffer.getvalue()


def has_cell_value(text):
    return any(value in text for value in ("Bob", "bOb", "/1987", "1987:", "“4.321"))


@pytest.fixture(scope="module")
def table():
    return splitlab.read_table(make_private_archive())


def test_only_private_notes_quote_cell_values(table):
    test_table = splitlab.read_table(f"x;salary\n1;{SECRET}\n2;3\n".encode(), like=table)
    assert sum(map(has_cell_value, table.notes)) == 13
    assert any(map(has_cell_value, test_table.notes))
    for result in (table, test_table):
        assert len(result.shareable_notes) == len(result.notes)
        assert not has_cell_value(json.dumps(result.to_dict(), ensure_ascii=False))


def test_results_and_report_quote_no_cell_values(table):
    options = {"folds": 2, "repeats": 1}
    verdict = splitlab.compare(table, "y", **options)
    assert set(table.shareable_notes) <= set(verdict.to_dict()["notes"])
    assert not has_cell_value(splitlab.report(verdict).partition("<body>")[2])
    for result in (
        verdict,
        splitlab.depth_curves(table, "y", **options),
        splitlab.compare_trees(table, "y", **options),
    ):
        assert not has_cell_value(json.dumps(result.to_dict(), ensure_ascii=False))
    gains = splitlab.rank_features(table, "y").to_dict()
    assert not has_cell_value(str(gains["notes"]))
    excluded_features = [feature for feature in gains["features"] if feature["left_out"]]
    assert not has_cell_value(str(excluded_features))
