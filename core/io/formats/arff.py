"""Read Weka's ARFF: a header that declares each column, followed by delimited rows.

SciPy's reader is not used, since it rejects string attributes, accents and many quoted values.
"""

import re

from ...utils.text import format_count, quote
from ...utils.validation import SplitlabError
from .. import limits
from ..converters import ColumnType
from ..grid import Grid, ReadContext
from ..table import Reading
from .tokenizer import Tokenizer

_QUOTED = r"""'(?:[^'\\\n]|\\.)*'|"(?:[^"\\\n]|\\.)*\""""
# The groups are the name, the type and the rest of the line.
_ATTRIBUTE = re.compile(rf"(?im)^[ \t]*@attribute[ \t]+({_QUOTED}|[^\s{{]+)\s*(\{{|\w*)(.*)")
_COLUMN_TYPES: dict[str, ColumnType] = {
    "numeric": "number",
    "real": "number",
    "integer": "number",
    "{": "category",
    "string": "category",
    "date": "date",
}
_JAVA_DATE_CODES = {"yy": "%y", "MMM": "%b", "MMMM": "%B", "EEEE": "%A"}
_JAVA_DATE_LETTERS = dict(zip("yMdDHhmsSaEzZX", "YmdjHIMSfpazzz", strict=True))


def read_arff(data: bytes, reading: Reading, context: ReadContext) -> Grid:
    """Read dense ARFF into string columns with their declared types and date formats."""
    text = re.sub(r"\r\n?", "\n", data.decode())
    data_marker = re.search(r"(?im)^[ \t]*@data\b", text)
    attributes = _ATTRIBUTE.findall(text, 0, data_marker.start()) if data_marker else []
    if not data_marker or not attributes:
        raise SplitlabError(
            "The ARFF file lacks its @attribute lines or its @data line. Save it again from Weka."
        )
    limits.check_shape(column_count=len(attributes))
    raw_names, arff_types, remainders = zip(*attributes, strict=True)
    names = list(map(_unquote, raw_names))
    column_types = dict(enumerate(map(_parse_attribute_type, names, arff_types)))
    csv_data = _convert_to_csv(text, data_marker.end()).encode()
    header_line_count = len(csv_data) - len(csv_data.lstrip(b"\n"))
    if header_line_count == len(csv_data):
        raise SplitlabError("The ARFF file has no rows below @data. Choose one with data.")
    if b"\n{" in csv_data:
        raise SplitlabError(
            "The ARFF file is sparse, which is not supported. "
            "Apply Weka's SparseToNonSparse filter."
        )
    csv_data, weight_count = re.subn(rb"(?m),?\{[-+,.\deE]+\}$", b"", csv_data)
    if weight_count:
        context.notes.add_note(
            f"The instance weights of {format_count(weight_count, 'row')} are ignored"
        )
    tokenizer = Tokenizer(csv_data, ",", '"', skip_initial_space=False)
    table, _ = tokenizer.read_columns(header_line_count + 1, len(names), context.notes)
    return Grid(
        names,
        table.columns,
        reading,
        numeric_indices={index for index in column_types if column_types[index] == "number"},
        declared_types=column_types,
        date_formats={
            index: _translate_date_format(remainders[index])
            for index, column_type in column_types.items()
            if column_type == "date"
        },
        is_na_unquoted=dict.fromkeys(range(len(names)), False),
    )


def _unquote(token: str) -> str:
    """Remove the quotes and escapes of an ARFF token. Escaped whitespace becomes a space."""
    if not re.fullmatch(_QUOTED, token):
        return token
    return re.sub(r"\\(.)", lambda match: " " if match[1] in "nrt" else match[1], token[1:-1])


def _convert_to_csv(text: str, data_offset: int) -> str:
    """Rewrite the data rows as CSV and empty all other lines, which preserves line numbers."""

    def convert_token(match: re.Match[str]) -> str:
        if match["quoted"]:
            return '"' + _unquote(match["quoted"]).replace('"', '""') + '"'
        if match[0] in "'\"":
            line = header.count("\n") + body.count("\n", 0, match.start()) + 1
            raise SplitlabError(
                f"Line {line:,} opens a quote that is not closed. Close or remove the quote."
            )
        return "," if match["separator"] else ""

    header, body = text[:data_offset], re.sub(r"(?m)^[ \t]+", "", text[data_offset:])
    missing, comment = r"(?<![^\s,])\?(?![^\s,])", r"(?<![^\s,])%.*|[ \t]+(?:%.*|$)"
    quoted = rf"(?<![^\s,])(?:(?P<quoted>{_QUOTED})|['\"])"
    separator = r"(?P<separator>[ \t]+,?[ \t]*|,[ \t]+)"
    pattern = rf"(?m)(?=['\"?% \t]|,[ \t])(?:{quoted}|{missing}|{comment}|{separator})"
    return "\n" * header.count("\n") + re.sub(pattern, convert_token, body)


def _parse_attribute_type(name: str, arff_type: str) -> ColumnType:
    if arff_type.lower() not in _COLUMN_TYPES:
        raise SplitlabError(
            f"The ARFF attribute {quote(name)} has the type {quote(arff_type)}, which is not "
            "supported. Use numeric, nominal, string or date."
        )
    return _COLUMN_TYPES[arff_type.lower()]


def _translate_date_format(declaration: str) -> str:
    """Translate a Java pattern such as dd/MM/yyyy for strptime. Return "" if there is none."""

    def translate_token(match: re.Match[str]) -> str:
        if match[2] in _JAVA_DATE_LETTERS:
            return _JAVA_DATE_CODES.get(match[0], f"%{_JAVA_DATE_LETTERS[match[2]]}")
        return match[1] or match[0]

    if pattern := re.match(rf"\s*({_QUOTED}|[^\s%]+)", declaration):
        return re.sub(r"'([^']*)'|(\w)\2*", translate_token, _unquote(pattern[1]))
    return ""
