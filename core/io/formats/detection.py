"""Decompress a file's content, and detect its format and text encoding."""

import codecs
import gzip
import io
import re
import sys
import zipfile
from contextlib import suppress
from dataclasses import replace
from itertools import chain, filterfalse, islice
from pathlib import PurePosixPath
from typing import IO

from ...utils.text import quote, quote_names
from ...utils.validation import SplitlabError, match_name
from .. import limits
from ..grid import ReadContext
from ..notes import Notes
from ..table import FileFormat, Reading
from .errors import translate_errors

_WORKBOOK_MEMBERS = {"xl/workbook.xml", "xl/workbook.bin", "content.xml"}
_TABLE_SUFFIXES = {
    *(".csv", ".tsv", ".tab", ".data", ".dat", ".arff", ".jsonl", ".ndjson", ".parquet"),
    *(".feather", ".arrow", ".xlsx", ".xlsm", ".xlsb", ".xls", ".ods", ".dta", ".sav", ".zsav"),
    *(".sas7bdat", ".xpt"),
}
# Such files hold a table's documentation as often as its data.
_AMBIGUOUS_SUFFIXES = {".txt", ".json"}
_BINARY_SIGNATURES: dict[FileFormat, bytes] = {
    "workbook": rb"\xd0\xcf\x11\xe0",
    "feather": rb"ARROW1\x00\x00",
    "spss": rb"\$FL[23]",
    "sas": rb"\x00{12}\xc2\xea\x81\x60|HEADER RECORD\*{7}",
    "stata": rb"<stata_dta>|[\x68-\x73][\x01\x02]\x01",
}
_TEXT_SIGNATURES: dict[FileFormat, bytes] = {
    # JSON below a comment or a Markdown fence also matches, so that it is rejected as JSON.
    "json": rb'(?:\s++|(?://|```)[^\n]*+)*+(?:\{\s*"[^"\n]*"\s*:|\[\s*(?:[\[{]|\]\s*\Z)'
    rb'|\[\s*(?:"[^"\n]*"|[-+.\deE]+|true|false|null)\s*(?:,[^\n]*)?\]\s*\[)',
    "arff": rb"(?i)(?:%[^\r\n]*+|\s++)*+@relation\s",
}
_TEXT_START = rb"(?:\xef\xbb\xbf)?\s*"
_UNSUPPORTED_SIGNATURES = {
    "a PDF document": rb"%PDF-",
    "an image": rb"\x89PNG|\xff\xd8\xff|GIF8[79]a",
    "an SQLite database": rb"SQLite format 3",
    "in Feather's old version 1": rb"FEA1",
    "an HDF5 file": rb"\x89HDF",
    "a NumPy file": rb"\x93NUMPY",
    "a Python pickle": rb"\x80[\x02-\x05]",
    "a MATLAB file": rb"MATLAB \d",
    "an R data file": rb"RD[AX][23]\n|X\n\x00\x00",
    "a bzip2 archive": rb"BZh\d1AY",
    "an xz archive": rb"\xfd7zXZ",
    "a Zstandard archive": rb"\x28\xb5\x2f\xfd",
    "a 7-Zip archive": rb"7z\xbc\xaf",
    "a RAR archive": rb"Rar!\x1a",
    "a tar archive": rb"(?s:.{257})ustar[\x00 ]",
    "an archive inside an archive": rb"\x1f\x8b",
    "an RTF document": rb"\{\\rtf",
    "HTML": _TEXT_START + rb"(?i:<!doctype html|<html[\s>]|<table[\s>])",
    "XML": _TEXT_START + rb"<\?xml",
}


def detect_format(data: bytes, context: ReadContext) -> tuple[bytes, Reading]:
    """Return one table's decompressed bytes, as UTF-8 if they are text, and their format."""
    options, notes = context.options, context.notes
    data, reading = _decompress(data, options.sheet, notes)
    if binary_format := _detect_binary_format(data):
        return data, replace(reading, format=binary_format)
    data, encoding = _convert_to_utf8(data, options.encoding or _inherit_encoding(data, context))
    if not options.encoding and not encoding.startswith("utf-8"):
        notes.add_note(f"Read the text as {encoding}", "Set the encoding if letters look wrong.")
    formats = (name for name, signature in _TEXT_SIGNATURES.items() if re.match(signature, data))
    return data, replace(reading, format=next(formats, "text"), encoding=encoding)


def read_up_to_limit(file: IO[bytes] | gzip.GzipFile) -> bytes | None:
    """Read until the end or just past MAX_BYTES. Return None for a file in text mode.

    The file is read in chunks, since one read of the limit's size would allocate all of it.
    """
    buffer = io.BytesIO()
    while buffer.tell() <= limits.MAX_BYTES and (chunk := file.read(2**22)):
        if not isinstance(chunk, bytes):
            return None
        buffer.write(chunk)
    return buffer.getvalue()


def _decompress(data: bytes, sheet: str | None, notes: Notes) -> tuple[bytes, Reading]:
    """Remove one layer of gzip or zip. A workbook, which is also a zip, stays as it is."""
    if data.startswith(b"\x1f\x8b"):
        with translate_errors("gzip file"), gzip.GzipFile(fileobj=io.BytesIO(data)) as file:
            data = read_up_to_limit(file) or b""
        limits.check_decompressed_size(len(data))
        return data, Reading(compression="gzip")
    if _is_zip(data) and not _is_zipped_workbook(data):
        return _extract_table(data, sheet, notes)
    return data, Reading()


def _is_zip(data: bytes) -> bool:
    return data.startswith((b"PK\x03\x04", b"PK\x05\x06"))


def _is_zipped_workbook(data: bytes) -> bool:
    return not _WORKBOOK_MEMBERS.isdisjoint(_get_member_sizes(data))


def _get_member_sizes(data: bytes) -> dict[str, int]:
    """Return the decompressed size of each file in a zip."""
    with translate_errors("zip or workbook"), zipfile.ZipFile(io.BytesIO(data)) as archive:
        return {info.filename: info.file_size for info in archive.infolist() if not info.is_dir()}


def _extract_table(data: bytes, sheet: str | None, notes: Notes) -> tuple[bytes, Reading]:
    """Extract the zip member named `sheet`, or else the training file or the largest table."""
    sizes = _get_member_sizes(data)
    if "[Content_Types].xml" in sizes:
        raise _make_unsupported_error("a Word or PowerPoint document")
    if "Index/Document.iwa" in sizes:
        raise _make_unsupported_error("an Apple Numbers or Pages document")
    paths = {name: PurePosixPath(name) for name in sizes}
    visible = [name for name, path in paths.items() if not path.name.startswith(".")]
    suffixes = _TABLE_SUFFIXES | _AMBIGUOUS_SUFFIXES
    tables = [name for name in visible if paths[name].suffix.lower() in suffixes] or visible
    if not tables:
        raise SplitlabError("The zip is empty. Choose one that contains a table.")
    member = max(
        tables,
        key=lambda name: (
            paths[name].suffix.lower() in _TABLE_SUFFIXES,
            _find_test_member(name, tables) is not None or paths[name].stem.lower() == "train",
            sizes[name],
        ),
    )
    if len(tables) > 1 and sheet is not None:
        member = match_name(sheet, tables, "file in the zip", parameter="sheet")
    elif others := [name for name in tables if name != member]:
        example = f"{quote(member)}, not {quote_names(others)}"
        remedy = "Set the sheet to read another."
        notes.add_note("Read one file of the zip", remedy, example=example)
    limits.check_decompressed_size(sizes[member])
    with translate_errors("zip"), zipfile.ZipFile(io.BytesIO(data)).open(member) as file:
        content = file.read(sizes[member] + 1)
    return content, Reading(
        compression="zip",
        member=member,
        test_member=_find_test_member(member, tables),
        sheets=tuple(tables),
        sheet=member,
    )


def _find_test_member(member: str, tables: list[str]) -> str | None:
    """Find the file whose name is that of `member` with "test" instead of "train"."""
    candidates = {re.sub("train(ing)?", stem, member.lower()) for stem in ("test", "testing")}
    return next((name for name in tables if name.lower() in candidates - {member.lower()}), None)


def _detect_binary_format(data: bytes) -> FileFormat | None:
    """Identify a format by its signature. Return None for text, and raise if it is unsupported."""
    if _is_zip(data):
        if not _is_zipped_workbook(data):
            raise _make_unsupported_error("an archive inside an archive")
        return "workbook"
    for name, signature in _BINARY_SIGNATURES.items():
        if re.match(signature, data):
            return name
    if data.startswith(b"PAR1") and (data.endswith(b"PAR1") or data[4:5] == b"\x15"):
        return "parquet"
    for description, signature in _UNSUPPORTED_SIGNATURES.items():
        if re.match(signature, data[:20_000]):
            raise _make_unsupported_error(description)
    return None


def _inherit_encoding(data: bytes, context: ReadContext) -> str | None:
    """Return the encoding under which a second file's labels equal the first table's, if known.

    That is UTF-8 if it is valid, or else the first file's code page, or else the one in which the
    most known labels occur. Detection gives different answers for files with the same labels.
    """
    if not context.like or data.isascii() or b"\0" in data[:1000]:  # as in UTF-16
        return None
    inherited = context.like_reading.encoding or "utf-8"
    for encoding in ("utf-8",) if inherited.startswith("utf") else ("utf-8", inherited):
        with suppress(UnicodeError):
            data.decode(encoding)
            return encoding
    import chardet

    columns = context.like.frame.select_dtypes("category").items()
    labels = chain(context.like.schema, *(cells.cat.categories[:100] for _, cells in columns))
    non_ascii_labels = list(islice(filterfalse(str.isascii, labels), 100))

    def count_labels(encoding: str) -> int:
        text = data[:1_000_000].decode(encoding, "replace")
        return sum(label in text for label in non_ascii_labels)

    era = chardet.EncodingEra.MODERN_WEB
    guesses = chardet.detect_all(data, ignore_threshold=True, encoding_era=era)
    counts = {name: count_labels(name) for guess in guesses if (name := guess["encoding"])}
    return max(counts, key=counts.__getitem__) if any(counts.values()) else None


def _convert_to_utf8(data: bytes, encoding: str | None) -> tuple[bytes, str]:
    """Return the text as UTF-8, and the name of its given or detected encoding."""
    if encoding is None:
        import chardet

        # Scan all bytes: the only non-ASCII character may be in the last row.
        era = chardet.EncodingEra.MODERN_WEB
        encoding = chardet.detect(data, encoding_era=era, max_bytes=sys.maxsize)["encoding"]
        # chardet accepts a truncated last character, which decoding must reject.
        if encoding in ("ascii", "utf-8") and data[-1:].isascii():
            return data, "utf-8"
    if encoding is None:
        raise _make_unsupported_error("binary data of an unknown format")
    try:
        return data.decode(encoding).removeprefix("\ufeff").encode(), codecs.lookup(encoding).name
    except (LookupError, ValueError) as error:
        raise SplitlabError(
            f"The file cannot be decoded with encoding={encoding!r} ({error}). "
            "Set the encoding, such as utf-8, utf-16 or cp1252."
        ) from error


def _make_unsupported_error(description: str) -> SplitlabError:
    return SplitlabError(
        f"The file is {description}, which is not supported. "
        "Save the table as CSV, Excel, ODS or Parquet."
    )
