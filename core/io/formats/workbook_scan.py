"""Measure the sheets of a zipped workbook before it is loaded.

calamine allocates a sheet's whole rectangle and a copy of each repeated string, so one stray cell
in a far corner would take gigabytes. Nor does it distinguish a formula without a value from an
empty cell. Zipped workbooks are therefore scanned first, without keeping any cell.
"""

import io
import re
import struct
import zipfile
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from xml.etree import ElementTree

import numpy as np

from ...utils.arrays import IntArray
from ...utils.validation import match_name
from .. import limits

_XLSX_NONEMPTY_CELL = re.compile(rb' r="([A-Z]{1,3})(\d+)"[^>]*+(?<!/)>\s*<(?!/)')
_XLSX_SHARED_STRING = re.compile(rb' t="s"[^>]*+>\s*<[\w:]+>(\d+)')
# With t="str", the empty value is the formula's result.
_XLSX_UNCOMPUTED_FORMULA = re.compile(
    rb' r="([A-Z]{1,3})\d+"(?![^>]* t="str")[^>]*+>\s*<(?:\w+:)?f\b[^>]*+(?:(?<=/)>'
    rb"|(?<!/)>[^<]*+<[^>]*>)(?!\s*<(?:\w+:)?(?:v>[^<]|is>))"
)
_XLSX_STRING_MARKUP_SIZE = len('<si><t xml:space="preserve"></t></si>')
# Record types in an .xlsb file.
_XLSB_ROW, _XLSB_CELLS, _XLSB_SHARED_CELL, _XLSB_SHARED_STRING = 0, range(2, 12), 7, 19

CellRange = tuple[tuple[int, int], tuple[int, int]]  # the top left and bottom right (row, column)


@dataclass
class SheetStats:
    row_count: int = 0
    column_count: int = 0
    cell_count: int = 0
    text_size: int = 0  # in bytes, counting a shared string once per cell
    uncomputed_counts: Counter[int] = field(default_factory=Counter)  # by column index
    merged_ranges: list[CellRange] = field(default_factory=list)  # of ODS; calamine has the others

    def extend_area(self, row_count: int, column_count: int) -> None:
        """Grow the used area to at least this shape, and check it against the limit."""
        self.row_count = max(self.row_count, row_count)
        self.column_count = max(self.column_count, column_count)
        limits.check_sheet_area(self.row_count, self.column_count)


def scan_workbook(data: bytes, sheet_name: str | None) -> dict[str, SheetStats]:
    """Measure the sheets of a zipped workbook, and raise if they are too large to load."""
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        sizes = {info.filename: info.file_size for info in archive.infolist()}
        limits.check_workbook_size(sum(sizes.values()), limits.MAX_SHEET_CELLS)
        if "content.xml" in sizes:
            sheets = _scan_ods(archive)
        elif "xl/workbook.bin" in sizes:
            sheets = _scan_xlsb(archive)
        else:
            paths = _get_xlsx_sheet_paths(archive)
            names = list(paths)
            if sheet_name is not None:
                names = [match_name(sheet_name, names, "sheet", parameter="sheet")]
            string_sizes = _measure_xlsx_shared_strings(archive)
            sheets = {name: _scan_xlsx_sheet(archive, paths[name], string_sizes) for name in names}
            sizes |= {path: 0 for name, path in paths.items() if name not in names}
    cell_count = sum(stats.cell_count for stats in sheets.values())
    limits.check_workbook_size(sum(sizes.values()), cell_count)
    limits.check_decompressed_size(sum(stats.text_size for stats in sheets.values()))
    return sheets


def _scan_ods(archive: zipfile.ZipFile) -> dict[str, SheetStats]:
    sheets = defaultdict[str, SheetStats](SheetStats)
    for name, row, column, attributes, text_length in _iter_ods_cells(archive):
        height = int(attributes["number-rows-repeated"])
        width = int(attributes.get("number-columns-repeated", 1))
        stats = sheets[name]
        stats.extend_area(row + height, column + width)
        stats.cell_count += 1
        stats.text_size += (
            height * width * max(text_length, len(attributes.get("string-value", "")))
        )
        bottom = row + int(attributes.get("number-rows-spanned", 1)) - 1
        right = column + int(attributes.get("number-columns-spanned", 1)) - 1
        if (bottom, right) != (row, column):
            stats.merged_ranges.append(((row, column), (bottom, right)))
        if "formula" in attributes and "value-type" not in attributes and not text_length:
            stats.uncomputed_counts.update(dict.fromkeys(range(column, column + width), height))
    # calamine loads all sheets of an ODS file at once, so their areas add up.
    areas = (stats.row_count * stats.column_count for stats in sheets.values())
    limits.check_total_sheet_area(sum(areas))
    return sheets


def _get_xlsx_sheet_paths(archive: zipfile.ZipFile) -> dict[str, str]:
    """Map each worksheet's name to its path in the archive."""
    book, relationships = (
        ElementTree.fromstring(_read_member(archive, path))
        for path in ("xl/workbook.xml", "xl/_rels/workbook.xml.rels")
    )
    targets = {
        relationship.get("Id"): str(PurePosixPath("/xl", relationship.get("Target", "")))[1:]
        for relationship in relationships
        if relationship.get("Type", "").endswith("/worksheet")
    }
    return {
        sheet.get("name", ""): targets[value]
        for sheet in book.iterfind(".//{*}sheet")
        for key, value in sheet.items()
        if key.endswith("}id") and value in targets
    }


def _find_member(archive: zipfile.ZipFile, path: str) -> zipfile.ZipInfo | None:
    """Find an archive member, ignoring letter case."""
    return next((info for info in archive.filelist if info.filename.lower() == path.lower()), None)


def _read_member(archive: zipfile.ZipFile, path: str) -> bytes:
    """Read an archive member within the size limit. Return no bytes if it does not exist."""
    if (member := _find_member(archive, path)) is None:
        return b""
    limits.check_decompressed_size(member.file_size)
    return archive.read(member)


def _measure_xlsx_shared_strings(archive: zipfile.ZipFile) -> IntArray:
    """Return the approximate size of each shared string, and a last 0 for invalid indices."""
    starts = re.finditer(rb"<(?:\w+:)?si\b|\Z", _read_member(archive, "xl/sharedStrings.xml"))
    sizes = np.diff(np.fromiter((match.start() for match in starts), np.intp))
    return np.append((sizes - _XLSX_STRING_MARKUP_SIZE).clip(0), 0)


def _scan_xlsx_sheet(archive: zipfile.ZipFile, path: str, string_sizes: IntArray) -> SheetStats:
    stats, remainder = SheetStats(), b""
    with archive.open(_find_member(archive, path) or path) as file:
        while chunk := file.read(2**22):
            markup, end_tag, remainder = (remainder[-(2**16) :] + chunk).rpartition(b"c>")
            markup += end_tag
            stats.cell_count += markup.count(b"c>")
            if addresses := _XLSX_NONEMPTY_CELL.findall(markup):
                columns, rows = map(set, zip(*addresses, strict=True))
                stats.extend_area(max(map(int, rows)), max(map(_parse_column_letters, columns)))
            indices = np.fromiter(map(int, _XLSX_SHARED_STRING.findall(markup)), np.intp)
            stats.text_size += int(string_sizes.take(indices, mode="clip").sum())
            if b"f>" in markup or b"<f " in markup:
                for letters in _XLSX_UNCOMPUTED_FORMULA.findall(markup):
                    stats.uncomputed_counts[_parse_column_letters(letters) - 1] += 1
    return stats


def _parse_column_letters(letters: bytes) -> int:
    """Convert column letters to a number: A is 1 and AA is 27."""
    return sum((letter - 64) * int(26**power) for power, letter in enumerate(reversed(letters)))


def _scan_xlsb(archive: zipfile.ZipFile) -> dict[str, SheetStats]:
    """Measure each sheet, keyed by its path. Excel, the only .xlsb writer, stores every value."""
    records = _iter_xlsb_records(_read_member(archive, "xl/sharedStrings.bin"))
    string_sizes = [size // 2 for type_id, _, size in records if type_id == _XLSB_SHARED_STRING]
    sheets = {}
    for path in archive.namelist():
        if not re.fullmatch(r"xl/worksheets/[^/]*\.bin", path):
            continue
        content, row = _read_member(archive, path), 0
        stats = sheets[path] = SheetStats()
        for type_id, offset, _ in _iter_xlsb_records(content):
            if type_id == _XLSB_ROW:
                (row,) = struct.unpack_from("<I", content, offset)
            elif type_id in _XLSB_CELLS:
                (column,) = struct.unpack_from("<I", content, offset)
                if row >= stats.row_count or column >= stats.column_count:
                    stats.extend_area(row + 1, column + 1)
                if type_id == _XLSB_SHARED_CELL:
                    (index,) = struct.unpack_from("<I", content, offset + 8)
                    stats.text_size += string_sizes[index]
    return sheets


def _iter_xlsb_records(content: bytes) -> Iterator[tuple[int, int, int]]:
    """Yield each record's type, and the offset and size of its payload."""
    offset = 0

    def read_varint() -> int:
        """Read seven bits per byte; the eighth bit says that more follow."""
        nonlocal offset
        value = 0
        for shift in (0, 7, 14, 21):
            byte, offset = content[offset], offset + 1
            value |= (byte & 127) << shift
            if byte < 128:
                break
        return value

    while offset < len(content):
        type_id, size = read_varint(), read_varint()
        yield type_id, offset, size
        offset += size


def _iter_ods_cells(
    archive: zipfile.ZipFile,
) -> Iterator[tuple[str, int, int, dict[str, str], int]]:
    """Yield the sheet name, row, column, attributes and text length of each non-empty cell."""
    sheet, row, column, row_repeats = "", 0, 0, 1
    with archive.open("content.xml") as file:
        for event, element in ElementTree.iterparse(file, ("start", "end")):
            tag = element.tag.rpartition("}")[2]
            if tag not in ("table", "table-row", "table-cell", "covered-table-cell"):
                continue
            if event == "start" and tag.endswith("cell"):
                continue
            attributes = {key.rpartition("}")[2]: value for key, value in element.items()}
            if event == "start" and tag == "table":
                sheet, row = attributes.get("name", ""), 0
            elif event == "start":
                column, row_repeats = 0, int(attributes.get("number-rows-repeated", 1))
            elif tag.endswith("cell"):
                if "value-type" in attributes or "formula" in attributes:
                    attributes["number-rows-repeated"] = str(row_repeats)
                    yield sheet, row, column, attributes, sum(map(len, element.itertext()))
                column += int(attributes.get("number-columns-repeated", 1))
            else:
                row += row_repeats
            if event == "end":
                element.clear()
