"""Read JSON and JSON Lines, with an object or an array for each row."""

import json
import re
from dataclasses import replace
from typing import Any

import pandas as pd

from ...utils.validation import SplitlabError
from .. import limits
from ..frames import make_typed_grid
from ..grid import Grid, ReadContext
from ..schema import make_unique_names
from ..table import Reading
from .errors import translate_errors
from .header import find_table_start


def read_json(data: bytes, reading: Reading, context: ReadContext) -> Grid:
    """Read one row per record. JSON has no schema, so it does not count as a typed source."""
    # Only records of JSON Lines follow each other without a comma, so they need no parsing.
    if data.count(b"\n") > limits.MAX_ROWS:
        limits.check_shape(sum(map(data.count, (b"}\n{", b"}\r\n{", b"]\n[", b"]\r\n["))))
    with translate_errors("JSON file"):
        records, has_header = _load_records(data.decode()), True
        if isinstance(records[0], list):
            records, has_header = _name_fields(records, context)
        records = list(map(_flatten_record, records))
        limits.check_cell_count(len(records), len({key for record in records for key in record}))
        frame = pd.DataFrame(records)
        # One null turns a column of integers into floats, which merges those above 2**53.
        for name, column in frame.select_dtypes(float).items():
            if 2**53 <= column.abs().max() < 2**63:
                frame[name] = pd.array([record.get(str(name)) for record in records])
    grid = make_typed_grid(frame, reading if has_header else replace(reading, header_row=0))
    grid.is_typed, grid.header = False, grid.header if has_header else None
    grid.numeric_indices = {
        index
        for index, column in enumerate(grid.frame_columns)
        if column.dtype == object and float in map(type, column)
    }
    return grid


def _load_records(text: str) -> list[Any]:
    """Parse a list of records, an object with one such list, or one record per line."""

    def is_list_of(value: object, element_type: type = dict) -> bool:
        return isinstance(value, list) and {*map(type, value)} == {element_type}

    decoder, whitespace, values, offset = json.JSONDecoder(), re.compile(r"\s*"), [], 0
    try:
        while (match := whitespace.match(text, offset)) and match.end() < len(text):
            value, offset = decoder.raw_decode(text, match.end())
            values.append(value)
    except json.JSONDecodeError as error:
        raise SplitlabError(
            f"The JSON is invalid in line {error.lineno:,}, at character {error.colno:,}: "
            f"{error.msg.removesuffix(' at').lower()}. Correct it, or export the file again."
        ) from error
    if len(values) == 1 and isinstance(values[0], list):
        values = values[0]
    elif len(values) == 1 and len(lists := [*filter(is_list_of, values[0].values())]) == 1:
        values = lists[0]
    elif len(values) == 1 and {*map(type, values[0].values())} <= {dict, list}:
        values = []  # keyed by column or by row, which is ambiguous
    if not is_list_of(values, dict) and not is_list_of(values, list):
        raise SplitlabError(
            'The JSON has no list of records, such as [{"x": 1, "y": "a"}, …], nor one record '
            'per line. From pandas, save it with orient="records".'
        )
    return values


def _name_fields(rows: list[list[Any]], context: ReadContext) -> tuple[list[dict[str, Any]], bool]:
    """Convert arrays to objects, and return whether one of them was a header."""
    cells = (["" if value is None else str(value) for value in row] for row in rows)
    start = find_table_start(enumerate(cells, start=1), context)
    header, width = start.header or [], max(map(len, rows))
    limits.check_shape(column_count=width)
    names = make_unique_names(header + [""] * (width - len(header)), context.notes)
    body = rows[start.skipped_record_count :]
    return [dict(zip(names, row, strict=False)) for row in body], start.has_header


def _flatten_record(record: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    """Flatten {"a": {"b": 1}} to {"a.b": 1}, and serialize each list as one string."""
    fields = {}
    for key, value in record.items():
        if isinstance(value, dict):
            fields.update(_flatten_record(value, f"{prefix}{key}."))
        else:
            is_list = isinstance(value, list)
            fields[prefix + key] = json.dumps(value, ensure_ascii=False) if is_list else value
    return fields
