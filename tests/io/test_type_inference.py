"""Type inference and parsing of numbers, dates and labels."""

import math

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from splitlab.core.io.value_parsing import parse_plain_numbers


@pytest.fixture
def read_column(read_checked):
    def read_cells(cells, separator="\t", **overrides):
        rows = "".join(f"{cell}{separator}a\n" for cell in cells)
        table = read_checked(f"x{separator}y\n{rows}", **overrides)
        values = [None if pd.isna(value) else value for value in table.frame["x"]]
        return values, " ".join(table.notes)

    return read_cells


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        (["1,234.5", "12", "1,000,000"], [1234.5, 12, 1e6]),
        (["1.234,5", "12", "1.000"], [1234.5, 12, 1000]),
        (["1\u202f234,5", "0,5"], [1234.5, 0.5]),
        (["12,34,567", "1,000"], [1234567, 1000]),
        (["$1,200.50", "-$3", "($4.25)"], [1200.5, -3, -4.25]),
        (["5°C", "-7°C"], [5, -7]),
        (["$ 5", "$ (3)"], [5, -3]),
        (["12 %", "7.5%"], [12, 7.5]),
        (["12 kg", "7.5 kg", "n/a"], [12, 7.5, None]),
        (["−3", "4-", "+5", "１２"], [-3, -4, 5, 12]),
        (["1e3", "inf", "-Infinity", "NaN"], [1000, math.inf, -math.inf, None]),
        (["1700000000000000001", "2"], [1700000000000000001, 2]),
        (["0", "0.5", "10"], [0, 0.5, 10]),
        (["", "", ""], [None, None, None]),
    ],
)
def test_number_formats_are_parsed(read_column, cells, numbers):
    assert read_column(cells)[0] == numbers


@pytest.mark.parametrize(
    "cells",
    [
        ["02134", "10001"],
        ["10001"] * 3000 + ["02134"],
        ["0x1F", "0x20"],
        ["1" * 25, "2" * 25],
        ["$5", "€5"],
        ["1-2", "3-4"],
        ["1.2.10", "1.3.11"],
        ["10:30-11:00", "11:45-12:00"],
        ["NA", "EU", "None"],
        ["NA", "NA"],
        ["AA", "Aa", "aa"],
    ],
)
def test_labels_are_unchanged(read_column, cells):
    assert read_column(cells)[0] == cells


@pytest.mark.parametrize("typo", ["about 7", "1,2,3"])
def test_rare_invalid_number_becomes_missing_with_a_note(read_column, typo):
    cells = [f"{index},000.5" for index in range(1, 41)]
    values, notes = read_column([typo, *cells])
    assert values[:2] == [None, 1000.5]
    assert f"1 cell, such as “{typo}”" in notes
    assert read_column([typo, *cells], kinds={"x": "category"})[0][0] == typo


def test_frequent_text_among_numbers_gives_categories_with_a_note(read_column):
    cells = [*map(str, range(20)), *["low"] * 5]
    values, notes = read_column(cells)
    assert values == cells
    assert "5 cells, such as “low”" in notes
    assert read_column(cells, kinds={"x": "number"})[0] == [*range(20), *[None] * 5]


def test_ambiguous_decimal_mark_is_noted_and_can_be_set(read_column, read_checked):
    values, notes = read_column(["1,234", "999"])
    assert values == [1234, 999]
    assert "two ways in “x” (“1,234”)" in notes
    assert read_column(["1,234", "999"], decimal=",")[0] == [1.234, 999]
    assert "two ways" in read_column(["1.234", "999"], separator=";")[1]
    unambiguous = read_checked("x;z\n1.234;0,5\n999;1,5\n")
    assert unambiguous.frame["x"].tolist() == [1234, 999]
    assert "two ways" not in " ".join(unambiguous.notes)


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        ("2024/01/31", "2024-01-31"),
        ("31.01.24", "2024-01-31"),
        ("31-Jan-2024", "2024-01-31"),
        ("January 31, 2024", "2024-01-31"),
        ("1/31/2024 1:05 PM", "2024-01-31 13:05"),
        ("31/01/2024 13:05:09", "2024-01-31 13:05:09"),
        ("2024-01-31T13:05:00+01:00", "2024-01-31 12:05"),
        ("2024-01-31 13:05:00 UTC", "2024-01-31 13:05"),
    ],
)
def test_date_formats_are_parsed(read_column, cell, expected):
    assert read_column([cell, "?"])[0] == [pd.Timestamp(expected), None]


def test_mixed_date_formats_are_parsed(read_column):
    assert set(read_column(["2024-01-31", "31/01/2024", "31 Jan 2024"])[0]) == {
        pd.Timestamp("2024-01-31")
    }


def test_ambiguous_date_order_is_noted_and_can_be_set(read_column):
    values, notes = read_column(["01/02/2024", "03/04/2024"])
    assert values[0].month == 1
    assert "cannot be told apart in “x” (“01/02/2024”)" in notes
    assert read_column(["01/02/2024", "03/04/2024"], day_first=True)[0][0].month == 2
    values, notes = read_column(["01/02/2024", "13/04/2024"])
    assert values[0].month == 2
    assert "told apart" not in notes


def test_kinds_overrides_the_inferred_type(read_column):
    assert read_column(["1", "2.50", ""], kinds={"x": "category"})[0] == ["1", "2.50", None]
    assert read_column(["007", "012"], kinds={"X": "number"})[0] == [7, 12]
    assert read_column(["20240131"], kinds={"x": "date"})[0] == [pd.Timestamp("2024-01-31")]


@pytest.mark.parametrize("column_type", ["number", "date", "category"])
def test_empty_column_accepts_any_type(read_checked, column_type):
    assert (
        read_checked("x,y\n,a\n,b\n", kinds={"x": column_type}).to_frame()["kind"][0] == column_type
    )


def test_label_variants_are_merged(read_column):
    cells = ["Café", "Café", "Cafe\u0301", "CAFÉ", "tea", "?"]
    values, notes = read_column(cells)
    assert values == ["Café"] * 4 + ["tea", None]
    assert "“Café” and “CAFÉ”" in notes
    assert "1 cell, such as “?”" in notes
    assert read_column(cells, tidy=False)[0] == ["Café"] * 3 + ["CAFÉ", "tea", "?"]
    assert read_column(["TRUE", "false", "true"])[0] == ["True", "False", "True"]
    assert "stay apart" in read_column(["AA", "Aa"])[1]


def test_notes_with_the_same_template_are_grouped(read_checked):
    names = ",".join(f"x{index}" for index in range(300))
    table = read_checked(
        "\n".join([names, ",".join("1" * 300), ",".join("?" * 300), ",".join("2" * 300)])
    )
    assert len(table.notes) == 1
    assert table.notes[0].endswith("and 295 more.")


def test_times_and_durations_become_seconds(read_checked):
    table = read_checked("at,y\n9:30,a\n10:05:30,a\n?,b\n1 days 00:00:01,b\n")
    assert table.frame["at"].fillna(-1).tolist() == [34_200, 36_330, -1, 86_401]
    frame = pd.DataFrame(
        {"wait": pd.to_timedelta([1.5, -20, None, 90_000], "s"), "y": [1, 2, 3, 4]}
    )
    for source in (frame, frame.to_parquet()):
        assert read_checked(source).frame["wait"].fillna(0).tolist() == [1.5, -20, 0, 90_000]


def test_integers_that_float64_would_merge_become_categories(read_checked):
    frame = pd.DataFrame({"code": [10**18, 10**18 + 1] * 2, "far": [10**18, 2 * 10**18] * 2})
    for source in (frame, frame.to_csv(index=False)):
        assert read_checked(source).to_frame()["kind"].tolist() == ["category", "number"]


@pytest.mark.parametrize("arrow_type", [pa.string(), pa.large_string()])
def test_decimal_commas_are_parsed_in_sliced_chunked_arrays(arrow_type):
    cells = ["9.9", "1,5", None, "-2,25e1", "?", "3"]
    text = pa.chunked_array([cells[:3], [], cells[3:]], arrow_type)
    numbers, markers = parse_plain_numbers(text[1:], ",")
    assert np.array_equal(numbers, [1.5, np.nan, -22.5, np.nan, 3], equal_nan=True)
    assert markers == ["?"]
    assert parse_plain_numbers(pa.array(["1,5"] * 30 + ["1.500"], arrow_type), ",") is None
