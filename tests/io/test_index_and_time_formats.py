"""Index columns, and the date and duration formats of Stata, SPSS and SAS."""

import io

import numpy as np
import pandas as pd
import pyreadstat
import pytest

from splitlab import read_table
from tests.io.writers import capture_bytes

FRAME = pd.DataFrame({"x": [1.5, 2.5, 3.5, 4.5], "y": list("abab")})
DAYS = pd.date_range("2024-01-01", periods=4, unit="us")
SOURCES = {"dataframe": lambda frame: frame, "parquet": lambda frame: frame.to_parquet()}


@pytest.mark.parametrize("source", SOURCES)
@pytest.mark.parametrize(
    ("index", "expected"),
    [
        (pd.Index([7, 7, 9, 9], name="patient"), {"patient": [7, 7, 9, 9]}),
        (pd.RangeIndex(4, name="id"), {"id": [0, 1, 2, 3]}),
        (pd.Index([7, 7, 9, 9]), {"index": [7, 7, 9, 9]}),
        (pd.Index(list("pqrs")), {"index": list("pqrs")}),
        (DAYS, {"index": list(DAYS)}),
        (DAYS.to_period("D"), {"index": list(DAYS)}),
        (pd.Index(list("ppqq"), name="x"), {"x (index)": list("ppqq")}),
        (pd.MultiIndex.from_arrays([list("ppqq"), [3, 0, 2, 1]]), {"level_0": list("ppqq")}),
        (pd.Index(FRAME["y"]), {}),
        (pd.Index([30, 2, 11, 5]), {}),
    ],
)
def test_informative_index_levels_become_leading_columns(source, index, expected):
    table = read_table(SOURCES[source](FRAME.set_axis(index)))
    assert table.index_columns == tuple(expected)
    assert list(table.frame) == [*expected, "x", "y"]
    assert table.frame.to_dict("list") == expected | FRAME.to_dict("list")
    assert bool(table.notes) == bool(expected)


def test_index_does_not_change_which_rows_and_columns_are_dropped():
    frame = FRAME.reset_index(names="Unnamed: 0").set_axis(list("pqrs"))
    assert list(read_table(frame).frame) == ["index", "x", "y"]
    assert read_table(FRAME.reindex(range(5)).set_axis(list("pqrst"))).frame.shape == (4, 3)


@pytest.mark.parametrize("unit", ["tc", "td", "tw", "tm", "tq", "th", "ty"])
def test_stata_dates_equal_those_of_pandas(unit):
    dates = pd.to_datetime(["1955-11-20", "2019-12-31", None, "2024-02-29"])
    frame = FRAME.assign(x=dates)
    data = capture_bytes(lambda file: frame.to_stata(file, convert_dates={"x": unit}))
    expected = pd.read_stata(io.BytesIO(data))["x"].astype("datetime64[us]")
    pd.testing.assert_series_equal(read_table(data).frame["x"], expected)


@pytest.mark.parametrize(
    ("writer", "display_format", "count", "expected"),
    [
        ("write_dta", "%tmMon_CCYY", 721, pd.Timestamp("2020-02-01")),
        ("write_dta", "%tdnn/dd/CCYY", 366, pd.Timestamp("1961-01-01")),
        ("write_sav", "MOYR8", 141_428 * 86_400, pd.Timestamp("1970-01-01")),
        ("write_sav", "TIME8", 94_500, 94_500),
        ("write_sav", "DTIME11", 360_030.5, 360_030.5),
        ("write_xport", "MONYY7", 366, pd.Timestamp("1961-01-01")),
        ("write_xport", "DATETIME20", 86_401, pd.Timestamp("1960-01-02 00:00:01")),
        ("write_xport", "TIME8", 94_500, 94_500),
        ("write_xport", "DOLLAR8", 366, 366),
    ],
)
def test_display_format_decides_the_value(tmp_path, writer, display_format, count, expected):
    frame, path = FRAME.assign(x=[count, np.nan, count, count]), tmp_path / "table"
    getattr(pyreadstat, writer)(frame, path, variable_format={"x": display_format})
    actual = read_table(path).frame
    assert actual["x"].dropna().tolist() == [expected] * 3
    assert actual["y"].tolist() == list("abab")
