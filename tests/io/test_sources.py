"""Paths, archives, workbooks, DataFrames, unsupported formats and size limits."""

import bz2
import gzip
import hashlib
import io
from datetime import time
from decimal import Decimal

import numpy as np
import openpyxl
import pandas as pd
import pytest

from splitlab import SplitlabError, read_table
from splitlab.core.io import limits
from tests.io.writers import to_zip_bytes

TEXT = b"x,y\n1,a\n2,b\n"


def make_workbook(sheets, **extra_cells):
    book, buffer = openpyxl.Workbook(), io.BytesIO()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
        for address, value in extra_cells.items():
            sheet[address] = value
    book.save(buffer)
    return buffer.getvalue()


def test_path_bytes_and_file_object_give_the_same_table(tmp_path):
    path = tmp_path / "cars.csv"
    path.write_bytes(TEXT)
    with path.open("rb") as file:
        tables = [read_table(source) for source in (path, str(path), file, file, TEXT)]
    assert [table.name for table in tables] == ["cars.csv"] * 4 + ["table"]
    assert {table.digest for table in tables} == {hashlib.sha256(TEXT).hexdigest()}


def test_unreadable_source_raises(tmp_path):
    for source in (tmp_path / "absent.csv", tmp_path):
        with pytest.raises(SplitlabError, match="Check the path"):
            read_table(source)
    for source in (io.StringIO("x,y"), [1, 2]):
        with pytest.raises(SplitlabError, match="binary mode"):
            read_table(source)


def test_zip_members_are_listed_and_selectable(read_checked):
    longer = TEXT + b"3,a\n"
    data = to_zip_bytes({"test.csv": longer, "train.csv": TEXT, "__MACOSX/._train.csv": b"\0"})
    table = read_checked(data)
    assert (table.reading.sheets, table.reading.sheet) == (("test.csv", "train.csv"), "train.csv")
    assert "“test.csv”" in table.notes[0]
    assert len(read_checked(data, sheet="test.csv").frame) == 3
    with pytest.raises(SplitlabError, match=r"Did you mean “test\.csv”"):
        read_checked(data, sheet="tests.csv")


def test_workbook_sheets_are_listed_and_selectable(read_checked):
    rows = [[], [None, "x", 2024, "t"], [None, 1.234, "1,5", time(9)], [None, 2, "2,5", time(10)]]
    data = make_workbook({"Small": [["u", "v"], [1, 2]], "Data": rows})
    table = read_checked(data)
    assert table.reading.sheets == ("Sheet", "Small", "Data")
    assert (table.reading.sheet, table.reading.header_row) == ("Data", 2)
    expected = {"x": [1.234, 2], "2024": [1.5, 2.5], "t": [32_400, 36_000]}
    assert table.frame.to_dict("list") == expected
    assert list(read_checked(data, sheet="small").frame) == ["u", "v"]
    with pytest.raises(SplitlabError, match="“Sheet” is empty"):
        read_checked(data, sheet="Sheet")


def test_dataframe_equals_its_csv(read_checked):
    frame = pd.DataFrame(
        {
            0: pd.array([1, None, 3], dtype="UInt8"),
            "when": pd.date_range("2024-01-31", periods=3, tz="Asia/Tokyo"),
            "flag": pd.array([True, None, False]),
            "unused": pd.Categorical(["b", "a", None], categories=["z", "b", "a"]),
            "mixed": [1, "two", None],
            "exact": [Decimal("1.5"), Decimal("2"), None],
            "span": pd.to_timedelta([1, 2, 3], unit="h"),
            "huge": np.array([2**64 - 1, 1, 2], dtype=np.uint64),
            "digits": ["1", "2", "3"],
        }
    ).set_axis([7, 2, 4])
    table = read_checked(frame)
    assert (table.reading, table.digest) == (None, "")
    pd.testing.assert_frame_equal(table.frame, read_checked(frame.to_csv(index=False)).frame)


def test_dataframe_edge_cases(read_checked):
    levels = pd.MultiIndex.from_tuples([("a", "x"), ("a", "y")])
    assert list(read_checked(pd.DataFrame([[1, 2]], columns=levels)).frame) == ["a x", "a y"]
    assert read_checked(pd.DataFrame({"x": np.float32([0.1])})).frame["x"][0] == np.float32(0.1)
    assert read_checked(pd.DataFrame({"x": [1, None], "y": ["a", None]})).notes == (
        "Excluded 1 empty row.",
    )
    assert read_checked(pd.DataFrame({"x": [1, 2]}), kinds={"x": "category"}).frame["x"][0] == "1"
    with pytest.raises(SplitlabError, match="empty"):
        read_checked(pd.DataFrame({"x": []}))


def test_float_columns_are_copied_on_write():
    frame = pd.DataFrame({"x": [1.5, np.nan], "y": ["a", "b"]})
    table = read_table(frame)
    assert np.shares_memory(table.frame["x"].to_numpy(), frame["x"].to_numpy())
    frame.loc[0, "x"] = 9
    assert table.frame["x"][0] == 1.5
    table.frame.loc[1, "x"] = 7
    assert np.isnan(frame["x"][1])


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"FEA1\0\0\0\0", "version 1"),
        (b"%PDF-1.7", "PDF"),
        (b"<html><table>", "HTML"),
        (b"<?xml version", "XML"),
        (bz2.compress(TEXT), "bzip2"),
        (to_zip_bytes({"[Content_Types].xml": "", "word/document.xml": ""}), "Word"),
        (bytes(range(256)), "binary data"),
        (gzip.compress(TEXT)[:-9], "damaged"),
    ],
    ids=range(8),
)
def test_unsupported_format_is_named_in_the_error(data, message):
    with pytest.raises(SplitlabError, match=message):
        read_table(data)


def test_size_limit_applies_to_decompressed_data(monkeypatch, tmp_path):
    large = TEXT + b"3,a\n" * 10_000
    monkeypatch.setattr(limits, "MAX_BYTES", 20_000)
    (tmp_path / "large.csv").write_bytes(large)
    compressed = [
        gzip.compress(large),
        to_zip_bytes({"a.csv": large}),
        make_workbook({"A": [["a" * 30_000]]}),
    ]
    for source in [large, tmp_path / "large.csv", io.BytesIO(large), *compressed]:
        with pytest.raises(SplitlabError, match="larger than the limit"):
            read_table(source)


def test_row_limit_applies_to_every_source(monkeypatch):
    monkeypatch.setattr(limits, "MAX_ROWS", 50)
    for row_count in (51, 500):
        frame = pd.DataFrame({"x": range(row_count), "y": "a"})
        texts = [frame.to_csv(index=False, quoting=quoting).encode() for quoting in (0, 1)]
        for source in [frame, frame.to_parquet(), *texts]:
            with pytest.raises(SplitlabError, match="limit of 50"):
                read_table(source)
    assert len(read_table(frame[:50].to_csv().encode()).frame) == 50


def test_column_limit_applies_to_every_source():
    frame = pd.DataFrame(np.ones((2, 10_001))).add_prefix("x")
    for source in (frame, frame.to_csv(index=False).encode()):
        with pytest.raises(SplitlabError, match="10,001 columns"):
            read_table(source)


def test_distant_cell_raises_before_allocation():
    with pytest.raises(SplitlabError, match="used area"):
        read_table(make_workbook({"A": [["x", "y"], [1, 2]]}, XFD1048576=1))


def test_distant_cell_formatting_is_ignored(read_checked):
    book, buffer = (
        openpyxl.load_workbook(io.BytesIO(make_workbook({"A": [["x"], [1]]}))),
        io.BytesIO(),
    )
    book["A"]["XFD1048576"].number_format = "0.00"
    book.save(buffer)
    assert read_checked(buffer.getvalue()).frame.shape == (1, 1)
