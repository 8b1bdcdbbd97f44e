"""Serialize tables to the bytes of each supported format."""

import io
import struct
import tempfile
import zipfile
from pathlib import Path

import openpyxl
import pandas as pd
import pyreadstat
import xlwt


def to_zip_bytes(files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def capture_bytes(write, **options):
    """Return what `write` writes to a binary file."""
    buffer = io.BytesIO()
    write(buffer, **options)
    return buffer.getvalue()


def to_spss_bytes(frame, **options):
    with tempfile.TemporaryDirectory() as directory:
        pyreadstat.write_sav(frame, path := Path(directory, "table.sav"), **options)
        return path.read_bytes()


def to_stata_bytes(frame, version=118, **options):
    return capture_bytes(frame.to_stata, write_index=False, version=version, **options)


def to_arff_bytes(frame):
    def format_value(value):
        if pd.isna(value):
            return "?"
        text = str(value).replace("\\", "\\\\").replace("'", "\\'")
        return text if isinstance(value, int | float) or text.isalnum() else f"'{text}'"

    def format_type(column):
        if column.dtype.kind in "ifM":
            return "date 'yyyy-MM-dd HH:mm:ss'" if column.dtype.kind == "M" else "numeric"
        return "{" + ",".join(map(format_value, column.dropna().unique())) + "}"

    header = [
        f"@attribute {format_value(name)} {format_type(column)}" for name, column in frame.items()
    ]
    rows = [",".join(map(format_value, row)) for row in frame.astype(object).to_numpy()]
    return "\n".join(["@relation table", *header, "@data", *rows, ""]).encode()


def to_xls_bytes(rows, merged=()):
    workbook, date_style = xlwt.Workbook(), xlwt.easyxf(num_format_str="yyyy-mm-dd")
    sheet = workbook.add_sheet("Data", cell_overwrite_ok=True)
    for row, cells in enumerate(rows):
        for column, cell in enumerate(cells):
            if pd.notna(cell):
                sheet.write(row, column, cell, *[date_style] * isinstance(cell, pd.Timestamp))
    for top, left, bottom, right in merged:
        sheet.merge(top, bottom, left, right)
    return capture_bytes(workbook.save)


def to_xlsx_bytes(rows, merged=()):
    workbook = openpyxl.Workbook()
    for row in rows:
        workbook.active.append(row)
    for top, left, bottom, right in merged:
        workbook.active.merge_cells(None, top + 1, left + 1, bottom + 1, right + 1)
    return capture_bytes(workbook.save)


def make_ods_cell(value=None, **attributes):
    """Return a cell's XML. Keywords such as number_rows_spanned become `table:` attributes."""
    extra = "".join(f' table:{key.replace("_", "-")}="{item}"' for key, item in attributes.items())
    if value is None:
        return f"<table:table-cell{extra}/>"
    value_type = '"string"' if isinstance(value, str) else f'"float" office:value="{value}"'
    start = f"<table:table-cell office:value-type={value_type}{extra}>"
    return f"{start}<text:p>{value}</text:p></table:table-cell>"


def make_ods_row(*cells, repeated=1):
    start = f'<table:table-row table:number-rows-repeated="{repeated}">'
    return f"{start}{''.join(cells)}</table:table-row>"


def make_ods_workbook(*sheets):
    """Build an ODS file from sheets, each a list of XML rows."""
    xmlns = " ".join(
        f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"'
        for name in ("office", "table", "text", "manifest")
    )
    tables = "".join(
        f'<table:table table:name="S{number}">{"".join(rows)}</table:table>'
        for number, rows in enumerate(sheets)
    )
    body = f"<office:body><office:spreadsheet>{tables}</office:spreadsheet></office:body>"
    return to_zip_bytes(
        {
            "mimetype": "application/vnd.oasis.opendocument.spreadsheet",
            "META-INF/manifest.xml": f"<manifest:manifest {xmlns}/>",
            "content.xml": f"<office:document-content {xmlns}>{body}</office:document-content>",
        }
    )


def to_ods_bytes(rows, merged=()):
    spans = {
        (top, left): {
            "number_rows_spanned": bottom - top + 1,
            "number_columns_spanned": right - left + 1,
        }
        for top, left, bottom, right in merged
    }

    def make_cell(value, position):
        if str(value).startswith("="):
            return make_ods_cell(formula=f"of:{value}")
        return make_ods_cell(value, **spans.get(position, {}))

    return make_ods_workbook(
        [
            make_ods_row(*(make_cell(value, (row, column)) for column, value in enumerate(cells)))
            for row, cells in enumerate(rows)
        ]
    )


def to_xlsb_bytes(cells):
    """Build an .xlsb file from {(row, column): number or string}, sorted by row."""

    def encode_varint(value):
        if value < 128:
            return bytes([value])
        return bytes([value & 127 | 128]) + encode_varint(value >> 7)

    def encode_record(type_id, content=b""):
        return encode_varint(type_id) + encode_varint(len(content)) + content

    def encode_string(value):
        return struct.pack("<I", len(value)) + value.encode("utf-16-le")

    shared, body = {}, []
    for (row, column), value in cells.items():
        body.append(encode_record(0, struct.pack("<I13x", row)))
        if isinstance(value, str):
            index = shared.setdefault(value, len(shared))
            body.append(encode_record(7, struct.pack("<I4xI", column, index)))
        else:
            body.append(encode_record(5, struct.pack("<I4xd", column, value)))
    sheet = encode_record(
        156, struct.pack("<II", 0, 1) + encode_string("rId1") + encode_string("Data")
    )
    items = b"".join(encode_record(19, b"\0" + encode_string(value)) for value in shared)
    link = '<Relationship Id="rId1" Type="x/worksheet" Target="worksheets/sheet1.bin"/>'
    start = encode_record(129) + encode_record(148, bytes(16)) + encode_record(145)
    return to_zip_bytes(
        {
            "xl/workbook.bin": encode_record(131) + sheet + encode_record(144) + encode_record(132),
            "xl/_rels/workbook.bin.rels": f"<Relationships>{link}</Relationships>",
            "xl/sharedStrings.bin": encode_record(159, struct.pack("<II", 0, len(shared))) + items,
            "xl/worksheets/sheet1.bin": start
            + b"".join(body)
            + encode_record(146)
            + encode_record(130),
        }
    )


WRITERS = {
    "arff": to_arff_bytes,
    "json": lambda frame: frame.to_json(orient="records", date_format="iso", indent=1).encode(),
    "jsonl": lambda frame: frame.to_json(orient="records", date_format="iso", lines=True).encode(),
    "feather": lambda frame: capture_bytes(frame.to_feather),
    "dta": to_stata_bytes,
    "sav": to_spss_bytes,
    "zsav": lambda frame: to_spss_bytes(frame, compress=True),
    "xls": lambda frame: to_xls_bytes([list(frame), *frame.astype(object).to_numpy()]),
}
