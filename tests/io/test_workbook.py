"""Merged cells, formulas with no stored value, and the cell limit of a sheet."""

import io
import re
import zipfile

import pytest

import splitlab
from splitlab.core.diagnostics.audit import build_dataset
from splitlab.core.io import limits
from splitlab.core.io.formats import workbook
from tests.io.writers import to_ods_bytes, to_xls_bytes, to_xlsb_bytes, to_xlsx_bytes, to_zip_bytes

pytestmark = pytest.mark.filterwarnings("error::DeprecationWarning")
_ = None


@pytest.mark.parametrize("write", [to_xlsx_bytes, to_xls_bytes, to_ods_bytes])
def test_merged_value_fills_its_range(read_checked, write):
    rows = [
        ["site", "Readings", _, "y", _],
        [_, "early", "late", _, _],
        ["north", 1, 2, "a", _],
        [_, 3, _, "b", _],
        [_, 5, _, "a", _],
        ["south", 7, 8, "b", _],
        [_, _, _, _, _],
        [_, 9, 10, "a", _],
        ["Total", _, 20, _, _],
        ["Measured by hand, twice a day", _, _, _, _],
    ]
    header = [(0, 0, 1, 0), (0, 1, 0, 2), (0, 3, 1, 3)]
    body = [(2, 0, 4, 0), (3, 1, 3, 2), (5, 0, 6, 0), (2, 3, 2, 4), (8, 0, 8, 1), (9, 0, 9, 3)]
    table = read_checked(write(rows, header + body))
    assert table.frame.astype(object).fillna("missing").to_dict("list") == {
        "site": ["north", "north", "north", "south", "missing"],
        "early": [1, 3, 5, 7, 9],
        "late": [2, 3, "missing", 8, 10],
        "y": ["a", "b", "a", "b", "a"],
    }
    assert "merged cell" in " ".join(table.notes)


@pytest.mark.parametrize("write", [to_xlsx_bytes, to_ods_bytes])
def test_uncomputed_formulas_are_reported(read_checked, write):
    rows = [
        [index, "=2*3", None, "=1" if index == 3 else index % 7, "ab"[index % 2]]
        for index in range(20)
    ]
    table = read_checked(write([["x", "double", "unused", "some", "y"], *rows]))
    assert "no stored value are missing in “double” (20 cells), “some” (1 cell)" in table.notes[0]
    reasons = build_dataset(table, "y").excluded_columns
    assert reasons["double"].startswith("formulas with no stored value")
    assert reasons["unused"].startswith("empty")
    with pytest.raises(
        splitlab.SplitlabError, match="“double” holds formulas with no stored value"
    ):
        build_dataset(table, "double")
    for only_formulas in ([["=1", "=2"]] * 2, [["x", "y"], ["=1", "=2"]]):
        with pytest.raises(splitlab.SplitlabError, match="formulas with no stored value"):
            splitlab.read_table(write(only_formulas))


def test_empty_formula_result_is_not_reported_as_uncomputed(read_checked):
    with zipfile.ZipFile(
        io.BytesIO(to_xlsx_bytes([["x", "y"], ["=1", "a"], ["=2", "b"]]))
    ) as archive:
        parts = {name: archive.read(name).decode() for name in archive.namelist()}
    name = "xl/worksheets/sheet1.xml"
    sheet = parts[name].replace("<v></v>", "<v />").replace("<f>1</f><v />", "<f>1</f><v>1</v>")
    table = read_checked(
        to_zip_bytes(parts | {name: sheet.replace('<c r="A3"', '<c r="A3" t="str"')})
    )
    assert (table.frame["x"].fillna(0).tolist(), table.notes) == ([1, 0], ())


def rows_to_xlsb_bytes(rows):
    return to_xlsb_bytes(
        {(row, column): cell for row, cells in enumerate(rows) for column, cell in enumerate(cells)}
    )


@pytest.mark.parametrize("write", [to_xlsx_bytes, to_xls_bytes, to_ods_bytes, rows_to_xlsb_bytes])
def test_sheet_cell_limit_is_exact(read_checked, write, monkeypatch):
    monkeypatch.setattr(limits, "MAX_SHEET_CELLS", 3_000)
    # A subprocess would not see the lowered limit.
    monkeypatch.setattr(workbook, "read_in_subprocess", lambda _, reader, *args: reader(*args))
    if write in (
        to_xlsx_bytes,
        to_ods_bytes,
    ):  # keep the real ratio of MAX_BYTES to MAX_SHEET_CELLS
        monkeypatch.setattr(limits, "MAX_BYTES", 3_000 * 500 * 2**20 // 15_000_000)
    rows = [["x", "z", "y"], *([index / 7, 1e6 + index, "ab"[index % 2]] for index in range(1_000))]
    assert read_checked(write(rows[:-1])).frame.shape == (999, 3)
    with pytest.raises(
        splitlab.SplitlabError, match="row 1,001 and column 3, past the limit of 3,000"
    ):
        splitlab.read_table(write(rows))


def test_shared_formula_with_a_stored_value_is_not_reported(read_checked):
    cells = {"A2": '<f t="shared" ref="A2:A3" si="0">1</f>', "A3": '<f t="shared" si="0"/>'}
    with zipfile.ZipFile(io.BytesIO(to_xlsx_bytes([["x", "y"], [1, "a"], [2, "b"]]))) as archive:
        parts = {name: archive.read(name).decode() for name in archive.namelist()}
    name = "xl/worksheets/sheet1.xml"
    parts[name] = re.sub(
        r' r="(A[23])"[^>]*>', lambda match: match[0] + cells[match[1]], parts[name]
    )
    table = read_checked(to_zip_bytes(parts))
    assert (table.frame["x"].tolist(), table.notes) == ([1, 2], ())


def test_stored_integers_do_not_decide_the_decimal_mark_of_text_cells(read_checked):
    rows = [["count", "price"], ["1.852", "1.234,5"], [7, "2.000,25"], ["2.001", "3,5"]]
    assert read_checked(to_xlsx_bytes(rows)).frame["count"].tolist() == [1852, 7, 2001]
