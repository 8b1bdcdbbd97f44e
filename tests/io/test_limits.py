"""Small files that expand to gigabytes are rejected before the memory is allocated."""

import json
import subprocess
import sys
import zipfile
from io import BytesIO

import numpy as np
import pandas as pd
import psutil
import pyarrow as pa
import pyarrow.parquet as parquet
import pytest

from tests.helpers import ROOT
from tests.io.writers import (
    make_ods_cell,
    make_ods_row,
    make_ods_workbook,
    to_spss_bytes,
    to_stata_bytes,
    to_xlsb_bytes,
    to_xlsx_bytes,
    to_zip_bytes,
)

pytestmark = pytest.mark.skipif(not psutil.LINUX, reason="needs RLIMIT_DATA and /proc")
LONG_TEXT = "long " * 4_000
ROW_COUNT = 100_000  # 2 GB of LONG_TEXT

# Prints the outcome and the peak memory for each file. A crash or a MemoryError prints nothing.
READER_SCRIPT = """
import json, resource, sys, psutil, pyarrow
from splitlab import SplitlabError, read_table
resource.setrlimit(resource.RLIMIT_DATA, (2 * 2**30, 2 * 2**30))
for path in sys.argv[1:]:
    pyarrow.default_memory_pool().release_unused()
    open("/proc/self/clear_refs", "w").write("5")
    try:
        outcome = str(read_table(path).frame.shape)
    except SplitlabError as error:
        outcome = str(error)
    processes = [psutil.Process(), *psutil.Process().children()]
    lines = [line for process in processes for line in open(f"/proc/{process.pid}/status")]
    peak = max(int(line.split()[1]) for line in lines if line.startswith("VmHWM"))
    print(json.dumps([outcome, peak // 1024]), flush=True)
"""


def make_repeated_text_table(row_count=ROW_COUNT):
    return pa.table(
        {"text": pa.DictionaryArray.from_arrays(np.zeros(row_count, np.int32), [LONG_TEXT])}
    )


def to_parquet_bytes(table, **options):
    parquet.write_table(table, buffer := BytesIO(), **options)
    return buffer.getvalue()


def to_feather_bytes(table):
    options = pa.ipc.IpcWriteOptions(compression="zstd")
    with pa.ipc.new_file(buffer := BytesIO(), table.schema, options=options) as writer:
        writer.write_table(table)
    return buffer.getvalue()


def make_text_list_table():
    cells = make_repeated_text_table()["text"].chunk(0)
    return pa.table({"texts": pa.ListArray.from_arrays(np.arange(ROW_COUNT + 1), cells)})


def make_ods_with_stray_cell(row_count, column_count, sheet_count=1):
    table = [
        make_ods_row(make_ods_cell("x"), make_ods_cell("y")),
        make_ods_row(make_ods_cell(1), make_ods_cell("a")),
    ]
    empty_rows = make_ods_row(make_ods_cell(), repeated=row_count)
    stray = make_ods_row(make_ods_cell(number_columns_repeated=column_count), make_ods_cell(1))
    return make_ods_workbook(*[[*table, empty_rows, stray]] * sheet_count)


def make_xlsx_with_cells(cells, shared=""):
    """Append cell XML to a sheet without updating its declared dimension."""
    with zipfile.ZipFile(BytesIO(to_xlsx_bytes([["x"]]))) as archive:
        parts = {name: archive.read(name).decode() for name in archive.namelist()}
    sheet = parts["xl/worksheets/sheet1.xml"].replace("</sheetData>", f"{cells}</sheetData>")
    strings = f"<sst><si><t>{shared}</t></si></sst>"
    return to_zip_bytes(
        parts | {"xl/worksheets/sheet1.xml": sheet, "xl/sharedStrings.xml": strings}
    )


def make_repeated_text_xlsx():
    rows = (
        f'<row r="{index}"><c r="A{index}" t="s"><v>0</v></c></row>'
        for index in range(2, ROW_COUNT)
    )
    return make_xlsx_with_cells("".join(rows), LONG_TEXT)


def make_repeated_text_stata():
    """Build a file whose rows all refer to one strL, then patch that string to give 2 GB."""
    text = LONG_TEXT.encode() * 50 + b"\0"
    data = to_stata_bytes(pd.DataFrame({"text": ["Q"] * (ROW_COUNT // 50)}), convert_strl=["text"])
    data = data.replace(b"\x02\0\0\0Q\0", len(text).to_bytes(4, "little") + text)
    start = data.index(b"<map>") + 5
    offsets = np.frombuffer(data, "<u8", 14, start).copy()
    offsets[11:] += len(text) - 2
    return data[:start] + offsets.tobytes() + data[start + 112 :]


def make_spss_with_false_row_count():
    data = to_spss_bytes(pd.DataFrame(np.zeros((2, 500))).add_prefix("x"), compress=True)
    return data[:80] + (4_000_000).to_bytes(4, "little") + data[84:]


AREA_ERROR, SIZE_ERROR = "past the limit of 15,000,000", "larger than the limit of 500 MB"
FILES = {
    "stray.ods": (lambda: make_ods_with_stray_cell(1_000_000, 90), AREA_ERROR),
    "strays.ods": (lambda: make_ods_with_stray_cell(100_000, 90, sheet_count=9), AREA_ERROR),
    "stray.xlsx": (
        lambda: make_xlsx_with_cells('<row><c t="n" r="CL1000000"><v>1</v></c></row>'),
        AREA_ERROR,
    ),
    "stray.xlsb": (lambda: to_xlsb_bytes({(0, 0): "x", (1, 0): 1, (1_000_000, 90): 1}), AREA_ERROR),
    "text.ods": (
        lambda: make_ods_workbook([make_ods_row(make_ods_cell(LONG_TEXT), repeated=ROW_COUNT)]),
        SIZE_ERROR,
    ),
    "text.xlsx": (make_repeated_text_xlsx, SIZE_ERROR),
    "text.xlsb": (
        lambda: to_xlsb_bytes({(row, 0): LONG_TEXT for row in range(ROW_COUNT)}),
        SIZE_ERROR,
    ),
    "text.parquet": (
        lambda: to_parquet_bytes(make_repeated_text_table(), store_schema=False),
        SIZE_ERROR,
    ),
    "categories.parquet": (lambda: to_parquet_bytes(make_repeated_text_table()), SIZE_ERROR),
    "lists.parquet": (
        lambda: to_parquet_bytes(make_text_list_table(), store_schema=False),
        SIZE_ERROR,
    ),
    "categories.feather": (lambda: to_feather_bytes(make_repeated_text_table()), SIZE_ERROR),
    "zeros.feather": (
        lambda: to_feather_bytes(pa.table([np.zeros(1_000_000)] * 300, list(map(str, range(300))))),
        SIZE_ERROR,
    ),
    "text.dta": (make_repeated_text_stata, SIZE_ERROR),
    "rows.zsav": (make_spss_with_false_row_count, SIZE_ERROR),
    "keys.json": (
        lambda: json.dumps([{index % 9_000: 1} for index in range(ROW_COUNT)]).encode(),
        SIZE_ERROR,
    ),
    "fits.parquet": (
        lambda: to_parquet_bytes(make_repeated_text_table(2_000), store_schema=False),
        "(2000, 1)",
    ),
}


def test_decompression_bombs_are_rejected_with_bounded_memory(tmp_path):
    for name, (write, _) in FILES.items():
        (tmp_path / name).write_bytes(write())
    process = subprocess.run(
        [sys.executable, "-c", READER_SCRIPT, *(tmp_path / name for name in FILES)],
        cwd=ROOT,
        capture_output=True,
        text=True,
    )
    results = dict(zip(FILES, map(json.loads, process.stdout.splitlines()), strict=False))
    assert list(results) == list(FILES), process.stderr
    for name, (outcome, megabytes) in results.items():
        assert FILES[name][1] in outcome, name
        assert megabytes < 600, name
