"""Property tests: tables survive a round trip, and bad bytes raise only SplitlabError."""

import csv
import gzip
import io
import zipfile
from contextlib import suppress

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import splitlab

DETERMINISTIC = settings(derandomize=True, database=None, deadline=None, phases=["generate"])
LABELS = ["red", "None", "größer", "a, b", 'say "hi"', "x;y", "5more", "two\nlines", "=A1"]
NAMES = ["size", "Größe", "a b", "x,y", "it's", "{0}", "frame[name]", "<b>", "#3", "back\\slash"]


@st.composite
def draw_frame(draw):
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    row_count = draw(st.integers(12, 30))
    generators = {
        "integer": lambda: rng.integers(-50_000, 50_000, row_count),
        "decimal": lambda: rng.integers(-(10**6), 10**6, row_count) / 4 + 0.01,
        "label": lambda: rng.choice(rng.choice(LABELS, 3, replace=False), row_count),
        "code": lambda: rng.choice(["007", "012", "099"], row_count),
        "boolean": lambda: rng.random(row_count) < 0.5,
        "date": lambda: pd.date_range("2023-12-13", periods=row_count, freq="5D", unit="us"),
    }
    frame = pd.DataFrame({"amount": generators["decimal"]().round(2)})
    for name in draw(st.lists(st.sampled_from(NAMES), min_size=1, max_size=4, unique=True)):
        column_type = draw(st.sampled_from(list(generators)))
        frame[name] = generators[column_type]()
        if column_type == "decimal":
            frame[name] = frame[name].round(2)
        if column_type != "boolean" and draw(st.booleans()):
            frame[name] = frame[name].mask(np.arange(row_count) % 5 == draw(st.integers(0, 4)))
    frame["y"] = np.resize(["yes", "no"], row_count)
    return frame


def assert_table_equals(table, frame):
    expected = pd.DataFrame(
        {
            name: column if column.dtype.kind in "ifM" else column.astype(str).astype("category")
            for name, column in frame.items()
        }
    )
    pd.testing.assert_frame_equal(table.frame, expected, check_dtype=False, check_exact=True)


def format_rows(frame, draw):
    """Format the rows as strings in a randomly drawn locale."""
    decimal, thousands = draw(st.sampled_from([(".", ""), (",", ""), ".,", ".'", ",.", ",\xa0"]))
    template = draw(st.sampled_from(["{}", "{}", "${}", "{} €", "{}%", " {} "]))
    date_format = draw(
        st.sampled_from(["%Y-%m-%d", "%d.%m.%Y", "%m/%d/%Y", "%d/%m/%y", "%b %d, %Y"])
    )
    # Where the numbers use NA for a missing value, the label NA is read as missing too.
    marker = draw(st.sampled_from(["", "?", "n/a", "#N/A", "NA"]))

    def format_value(value, dtype):
        if pd.isna(value):
            return marker if dtype.kind in "ifM" else ""
        if dtype.kind in "if":
            return template.format(f"{value:,}".translate({ord(","): thousands, ord("."): decimal}))
        return value.strftime(date_format) if dtype.kind == "M" else str(value)

    columns = [
        [format_value(value, column.dtype) for value in column] for _, column in frame.items()
    ]
    return [list(row) for row in zip(*columns, strict=True)]


def add_non_data(header, rows, extras):
    if "totals" in extras:
        rows = [*rows, ["Total", *[""] * (len(header) - 1)]]
    if "index" in extras:
        header, rows = ["", *header], [[index, *row] for index, row in enumerate(rows)]
    if "empty rows" in extras:
        rows = [*rows[:2], [], *rows[2:5], [""] * len(header), *rows[5:]]
    title_rows = (
        [["Quarterly sample"], ["Exported:", "2024-01-31"], []] if "title" in extras else []
    )
    return [*title_rows, header, *rows]


EXTRAS = st.sets(st.sampled_from(["totals", "index", "empty rows", "title"]))


def compress(data, compression):
    if compression != "zip":
        return gzip.compress(data) if compression == "gzip" else data
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("README.md", "About the data")
        archive.writestr("directory/table.csv", data)
    return buffer.getvalue()


@settings(DETERMINISTIC, max_examples=70)
@given(draw_frame(), st.data())
def test_delimited_text_round_trip(read_checked, frame, data):
    draw = data.draw
    header, rows = list(frame), format_rows(frame, draw)
    separator = draw(st.sampled_from(",;\t| "))
    layout = draw(st.sampled_from(["header", "header", "header", "none", "R", "trailing"]))
    if layout == "header":
        records = add_non_data(
            header, rows, draw(EXTRAS) - ({"index"} if separator == " " else set())
        )
    elif layout == "none":
        records = rows
        frame = frame.set_axis([f"column {index + 1}" for index in range(len(header))], axis=1)
    elif layout == "R":
        records = [header, *([index, *row] for index, row in enumerate(rows, start=1))]
    else:
        records = [header, *([*row, ""] for row in rows)]
    text = io.StringIO()
    # Between spaces, only quotes can show an empty field.
    quote_all = separator == " " or draw(st.booleans())
    writer = csv.writer(text, delimiter=separator, quoting=csv.QUOTE_ALL if quote_all else 0)
    writer.writerows(records)
    lines = text.getvalue().replace("\r\n", draw(st.sampled_from(["\n", "\r\n", "\r"])))
    encoding = draw(st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]))
    content = compress(lines.encode(encoding), draw(st.sampled_from([None, "gzip", "zip"])))
    table = read_checked(content)
    if encoding == "cp1252" and table.reading.encoding not in ("cp1252", "iso8859-1", "utf-8"):
        # One accented word can be valid in several old encodings: a note then names the guess.
        assert "Set the encoding" in table.notes[0]
        table = read_checked(content, encoding=encoding)
    assert_table_equals(table, frame)


@pytest.mark.parametrize("engine", ["openpyxl", "odf"])
@settings(DETERMINISTIC, max_examples=15)
@given(frame=draw_frame(), extras=EXTRAS, compression=st.sampled_from([None, "zip"]))
def test_workbook_round_trip(read_checked, engine, frame, extras, compression):
    frame = frame.replace({"=A1": "A1", "two\nlines": "two lines"})
    cells = frame.astype(object).where(frame.notna(), "").to_numpy().tolist()
    buffer = io.BytesIO()
    with pd.ExcelWriter(buffer, engine=engine) as workbook:
        pd.DataFrame([["About the data"]]).to_excel(workbook, sheet_name="Notes", index=False)
        rows = add_non_data(list(frame), cells, extras)
        sheet = pd.DataFrame([dict(enumerate(row)) for row in rows], dtype=object)
        sheet.to_excel(workbook, sheet_name="Data", header=False, index=False)
    assert_table_equals(read_checked(compress(buffer.getvalue(), compression)), frame)


DTYPE_CONVERSIONS = {
    "plain": lambda frame: frame,
    "nullable": lambda frame: frame.convert_dtypes(),
    # The conversion overwrites the missing dates of its input.
    "arrow": lambda frame: frame.copy().convert_dtypes(dtype_backend="pyarrow"),
    "categorical": lambda frame: frame.astype("category"),
    "object": lambda frame: frame.astype(object),
}


@pytest.mark.parametrize("conversion", DTYPE_CONVERSIONS)
@settings(DETERMINISTIC, max_examples=8)
@given(frame=draw_frame())
def test_dataframe_and_parquet_round_trip(read_checked, conversion, frame):
    typed = DTYPE_CONVERSIONS[conversion](frame).set_axis(range(len(frame), 0, -1))
    before = typed.copy()
    assert_table_equals(read_checked(typed), frame)
    assert_table_equals(read_checked(typed.to_parquet()), frame)
    pd.testing.assert_frame_equal(typed, before)


def make_valid_files():
    frame = pd.DataFrame({"x": [1.5, 2.5, 3.5], "d": "31/01/2024", "y": ["a", "b", "a"]})
    text, workbook = frame.to_csv(index=False).encode(), io.BytesIO()
    frame.to_excel(workbook, index=False)
    return [
        text,
        compress(text, "gzip"),
        compress(text, "zip"),
        frame.to_parquet(),
        workbook.getvalue(),
    ]


TOKENS = [*',,,;\t| \n\n\n\r"".-%$()?\0é٣²', "1", "007", "1,5", "1e999", "9" * 25, "a", "NA", "inf"]
TOKENS += ["Total", "2024-01-31", "1/2/2024", "0001-01-01", " 10:00", "+25:00", "sep=", "\ufeff"]
BYTES = st.one_of(
    st.binary(max_size=200),
    st.lists(st.sampled_from(TOKENS), max_size=40).map(lambda tokens: "".join(tokens).encode()),
    st.lists(st.lists(st.sampled_from(TOKENS), max_size=3).map("".join), max_size=12).map(
        lambda cells: ("x\ty\n" + "".join(f"{cell}\ta\n" for cell in cells)).encode()
    ),
    st.builds(
        lambda data, offset, length, patch: (
            data[: offset % len(data)] + patch + data[offset % len(data) + length :]
        ),
        st.sampled_from(make_valid_files()),
        st.integers(0, 10_000),
        st.sampled_from([0, 1, 2, 10_000]),
        st.binary(max_size=2),
    ),
)


@settings(DETERMINISTIC, max_examples=400)
@given(BYTES)
def test_arbitrary_bytes_give_a_table_or_splitlab_error(data):
    with suppress(splitlab.SplitlabError):
        frame = splitlab.read_table(data).frame
        assert not frame.empty
        assert frame.columns.is_unique
