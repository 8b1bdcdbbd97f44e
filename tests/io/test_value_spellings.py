"""Dates, units, censored values, durations, codes and missing markers in their many spellings."""

import pandas as pd
import pytest

from splitlab import read_table

DAYS = pd.to_datetime(["2019-09-03", "2018-12-22", "2020-05-31", "2019-01-01"])
NUMBERS = [f"{index}.5" for index in range(1, 13)]


def to_csv(cells):
    return pd.DataFrame({"x": cells, "y": "a"}).to_csv(index=False).encode()


@pytest.fixture
def read_column(read_checked):
    """Return the values and the notes, and assert that the converter alone gives those values."""

    def read_cells(cells, **options):
        table = read_checked(to_csv(cells), **options)
        columns = table.frame["x"], table.schema["x"].convert(pd.Series(cells))
        values, converted = ([None if pd.isna(x) else x for x in column] for column in columns)
        assert values == converted
        return values, " ".join(table.notes)

    return read_cells


@pytest.mark.parametrize(
    "date_format",
    [
        *("%Y/%b/%d", "%Y-%b-%d", "%Y %B %d", "%d%b%Y", "%d%b%y", "%d.%b.%Y", "%b-%d-%Y"),
        *("%b. %d, %Y", "%A, %B %d, %Y", "%dth of %B %Y", "%d. %m. %Y", "%Y年%m月%d日"),
        *("%d%b%Y:%H:%M:%S", "%a %b %d %H:%M:%S %Y", "%a %b %d %H:%M:%S +0000 %Y"),
        *("%a, %d %b %Y %H:%M:%S GMT", "%B %d, %Y at %I:%M %p", "%d/%b/%Y:%H:%M:%S +0000"),
    ],
)
def test_dates_survive_formatting(read_column, date_format):
    cells = [day.strftime(date_format) for day in DAYS]
    assert read_column(cells)[0] == read_column([cell.upper() for cell in cells])[0] == list(DAYS)


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["Jan-15", "Mar-98"], ["2015-01", "1998-03"]),
        (["Sept 2019", "June 2020"], ["2019-09", "2020-06"]),
        (["98-Mar", "1-Apr", "Dec-00"], ["1998-03", "2001-04", "2000-12"]),
        (["01/2019", "2019/2", "2019m11"], ["2019-01", "2019-02", "2019-11"]),
        (["2019Q2", "2019-Q4", "Q3 2020"], ["2019-04", "2019-10", "2020-07"]),
        (["2019-W01", "2020W53"], ["2018-12-31", "2020-12-28"]),
        (["1/13/55", "2/29/72", "5/6/95"], ["1955-01-13", "1972-02-29", "1995-05-06"]),
        (["1/13/31", "1/1/60", "1/1/88", "1/1/09"], ["1931-01-13", "1960", "1988", "2009"]),
        (
            ["1/13/22", "1/1/33", "1/1/50", "1/1/75", "1/1/99", "1/1/03"],
            ["1922-01-13", "1933", "1950", "1975", "1999", "2003"],
        ),
        (["1/13/15", "1/1/30", "1/1/45"], ["2015-01-13", "2030", "2045"]),
    ],
)
def test_periods_and_short_years_are_dates(read_column, cells, expected):
    assert read_column(cells)[0] == list(map(pd.Timestamp, expected))


def test_century_is_noted_and_holds_for_new_rows(read_column):
    assert "“1/13/55” is 1955-01-13" in read_column(["5/6/95", "1/13/55"])[1]
    second = read_table(
        to_csv(["1/1/30", "1/1/31"]), like=read_table(to_csv(["5/6/80", "1/13/55"]))
    )
    assert second.frame["x"].dt.year.tolist() == [1930, 1931]
    every_year = read_column([f"1/13/{year:02}" for year in range(100)])[0]
    assert max(every_year).year == 2028


def test_short_years_of_new_rows_are_nearest_to_the_first_table():
    first = read_table(to_csv(["5/6/1960", "1/13/1931"]))
    assert read_table(to_csv(["1/2/25"]), like=first).frame["x"][0] == pd.Timestamp("1925-01-02")


def test_twelve_hour_clock_times_are_seconds_since_midnight(read_column):
    cells = ["12:05 AM", "9:30am", "12:00 PM", "1:15:30 p.m.", "23:00"]
    assert read_column(cells)[0] == [300, 34_200, 43_200, 47_730, 82_800]


@pytest.mark.parametrize(
    "cells",
    [
        ["14-Oct", "9-May", "5-Mar"],
        ["May", "March", "Sunday"],
        ["2WD", "4WD"],
        ["256GB", "512GB", "1TB"],
        ["1st", "2nd", "3rd"],
        ["007A", "012A", "013A"],
        ["<=50K", ">50K"],
        ["<5", "<10", "<20"],
        ["2", "3", "4", ">4"],
        [*(["250.1", "250.10", *NUMBERS] * 9), "V45", "E880.1"],
    ],
)
def test_lookalikes_stay_labels(read_column, cells):
    assert read_column(cells)[0] == cells


@pytest.mark.parametrize("unit", ["kg", "GB", "km/h", "mg/dL", "μg", "m2", "lbs."])
def test_unit_needs_no_space(read_column, unit):
    values, notes = read_column([f"16{unit}", f"-2.5{unit}", "?", f"1,200.5 {unit}"])
    assert values == [16, -2.5, None, 1200.5]
    assert f"“{unit}”" in notes


@pytest.mark.parametrize("unit", ["", " mg"])
def test_censored_values_keep_their_order(read_column, unit):
    cells = ["<0.4", "0.4", "≤ 0.5", *NUMBERS, ">=80", "90", ">90"]
    values, notes = read_column([cell + unit for cell in cells])
    assert values == pytest.approx([0.35, 0.4, 0.5, *map(float, NUMBERS), 80, 90, 90.5])
    assert f"4 cells, such as “<0.4{unit}” is 0.35" in notes


def test_censored_value_is_read_if_only_the_second_file_has_it():
    second = read_table(to_csv(["<1e-3", "65+", "2"]), like=read_table(to_csv(NUMBERS)))
    assert second.frame["x"].tolist() == pytest.approx([0.0005, 65, 2])


@pytest.mark.parametrize(
    ("cells", "seconds", "fields"),
    [
        (["58:30", "1:00:10"], [3510, 3610], "minutes and seconds"),
        (["4:30", "1:02:00"], [270, 3720], "minutes and seconds"),
        (["38:12", "-0:30"], [2292, -30], "minutes and seconds"),
        (["1:23.5", "75:00"], [83.5, 4500], "minutes and seconds"),
        (["9:30", "24:00"], [34_200, 86_400], "hours and minutes"),
        (["37:30", "120:00"], [135_000, 432_000], "hours and minutes"),
    ],
)
def test_two_fields_are_minutes_or_hours(read_column, cells, seconds, fields):
    values, notes = read_column(cells)
    assert values == seconds
    assert fields in notes


def test_trailing_zeros_are_noted(read_column):
    assert "“1.1” and “1.10”" in read_column(["1.1", "1.2", "1.10"])[1]
    assert not read_column(["1", "10", "2.0", "2", "1.10"])[1]


def test_large_integers_beside_a_missing_value_are_not_merged(read_column):
    codes = [2**60, 2**60 + 1, 2**61, 2**62]
    expected = [*map(str, codes), None]
    assert read_column(expected)[0] == expected
    frame = pd.DataFrame({"x": pd.array([*codes, None]), "y": "a"})
    for source in (frame, frame.to_parquet()):
        assert read_table(source).frame["x"].nunique() == len(codes)


@pytest.mark.parametrize(
    ("labels", "is_missing"),
    [
        ("F M", True),
        ("MALE FEMALE", True),
        ("YES NO", True),
        ("A B AB O", True),
        ("Adelie Gentoo", True),
        ("EU APAC", False),
        ("Europe Asia", False),
        ("ZA BW KE", False),
    ],
)
def test_na_is_missing_unless_among_codes(read_column, labels, is_missing):
    values, notes = read_column([*labels.split(), " NA", "."])
    assert values[-2:] == [None if is_missing else "NA", None]
    assert ("stays a category" in notes) != is_missing


@pytest.mark.parametrize("marker", ["NULL", "nan", "N/A"])
def test_marker_of_the_numeric_columns_is_missing_among_labels(read_checked, marker):
    for number, expected in ((marker, 1), ("", 0)):
        table = read_checked(f"x,y\n1,a\n{number},b\n3,{marker}\n")
        assert table.frame["y"].isna().sum() == expected
