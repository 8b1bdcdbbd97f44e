"""Typed sources keep the rows that a text file would lose as units, footnotes or totals."""

import json

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from splitlab import read_table
from tests.io.writers import capture_bytes, to_spss_bytes, to_stata_bytes

IN_MEMORY = {
    "dataframe": lambda frame: frame,
    "array": lambda frame: frame.to_numpy(),
    "structured_array": lambda frame: frame.to_records(index=False),
    "polars": pl.from_pandas,
    "arrow": pa.Table.from_pandas,
}
FILES = {
    "parquet": lambda frame: frame.to_parquet(),
    "feather": lambda frame: capture_bytes(frame.to_feather),
    "stata": to_stata_bytes,
    "spss": to_spss_bytes,
}
SOURCES = IN_MEMORY | FILES
COLUMNS = ["method", "heat", "hours"]
BODY = [[["min", "max", "median"][index % 3], 900.5 + index, index / 4] for index in range(24)]
TEXT_BODY = [list(map(str, row)) for row in BODY]
EMPTY_ROW = [None, None, None]
SUMS = [sum(row[index] for row in BODY) for index in (1, 2)]
VARIATIONS = {
    "last_label_mean": [*BODY, ["mean", 950.5, 2.5]],
    "last_label_total": [*BODY, ["Total", *SUMS]],
    "unlabeled_sums": [*BODY, [None, *SUMS]],
    "footnote": [*BODY, ["Source: the kiln log of 2024", None, None]],
    "summary_below_empty_row": [*BODY, EMPTY_ROW, ["overall", 1.5, None]],
    "units": [["name", "kelvin", "h"], *TEXT_BODY],
    "dashes": [["---", "---", "---"], *TEXT_BODY],
}


@pytest.fixture(params=SOURCES)
def read_typed(request, read_checked):
    """Read a frame as one typed source."""

    def read_source(frame):
        source = SOURCES[request.param](frame)
        if request.param in FILES:
            return read_checked(source)
        expected = read_checked(pd.DataFrame(source) if request.param == "array" else frame)
        table = read_table(source)
        pd.testing.assert_frame_equal(table.frame, expected.frame)
        return table

    return read_source


@pytest.mark.parametrize("variation", VARIATIONS)
def test_typed_source_keeps_every_non_empty_row(read_typed, variation):
    rows = VARIATIONS[variation]
    table = read_typed(pd.DataFrame(rows, columns=COLUMNS))
    expected_labels = [row[0] or "" for row in rows if row != EMPTY_ROW]
    assert table.frame.iloc[:, 0].astype("str").fillna("").tolist() == expected_labels
    assert table.to_frame()["kind"].tolist() == ["category", "number", "number"]
    assert not any("totals" in note or "units" in note for note in table.notes)


@pytest.mark.parametrize("file_format", ["csv", "json"])
@pytest.mark.parametrize("variation", VARIATIONS)
def test_text_file_drops_the_same_row(read_checked, variation, file_format):
    rows = VARIATIONS[variation]
    if file_format == "csv":
        text = pd.DataFrame(rows, columns=COLUMNS).to_csv(index=False)
    else:
        text = json.dumps([dict(zip(COLUMNS, row, strict=True)) for row in rows])
    table = read_checked(text)
    assert len(table.frame) == len(BODY)
    assert table.row_indices[0] == (variation in ("units", "dashes"))


def test_typed_source_drops_empty_rows(read_typed):
    table = read_typed(pd.DataFrame([*BODY[:2], EMPTY_ROW, ["mean", 1.5, 2.5]], columns=COLUMNS))
    assert table.row_indices.tolist() == [0, 1, 3]
    assert table.notes == ("Excluded 1 empty row.",)


def test_text_columns_of_a_typed_source_get_type_inference(read_typed):
    frame = pd.DataFrame(
        {"price": ["$1,200.50", "?", "$3"], "day": "31/01/2024", "label": ["Tea", "TEA", "Tea"]}
    )
    assert read_typed(frame).frame.iloc[1].fillna(0).tolist() == [
        0,
        pd.Timestamp("2024-01-31"),
        "Tea",
    ]


@pytest.mark.parametrize("source", ["dataframe", "parquet"])
def test_typed_source_drops_a_saved_index_and_a_repeated_header(read_checked, source):
    frame = pd.DataFrame(BODY, columns=COLUMNS)
    with_index = frame.reset_index(names="Unnamed: 0")
    assert list(read_checked(SOURCES[source](with_index)).frame) == COLUMNS
    with_header = pd.DataFrame([*TEXT_BODY[:5], COLUMNS, *TEXT_BODY[5:]], columns=COLUMNS)
    table = read_checked(SOURCES[source](with_header))
    pd.testing.assert_frame_equal(table.frame, read_table(frame).frame)
    assert 5 not in table.row_indices


@pytest.mark.parametrize("source", ["dataframe", *FILES])
def test_typed_source_read_like_a_text_file_keeps_its_last_row(source):
    frame = pd.DataFrame(VARIATIONS["last_label_mean"], columns=COLUMNS)
    like = read_table(frame.to_csv(index=False).encode())
    assert len(read_table(SOURCES[source](frame), like=like).frame) == len(frame)
