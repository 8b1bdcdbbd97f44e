"""Exports: JSON, CSV, Parquet, the mark of a provisional result, and a verdict's reproduction."""

import csv
import json
import re
import shlex
from collections.abc import Iterator
from pathlib import PurePath
from typing import Any

import numpy as np
import pandas as pd

from ..analysis.options import PYTHON_ONLY_OPTIONS, ModelOptions
from ..analysis.verdict import Verdict
from ..io.table import STANDARD_INPUT
from ..preprocessing.dataset import Dataset
from ..preprocessing.options import DatasetOptions
from ..preprocessing.weights import ClassCosts, serialize_class_weight
from ..utils.result import Result
from ..utils.text import quote_names
from .blocks import Block, Code, Heading, Text

# A spreadsheet evaluates a cell that starts with an operator and has an operand, unless it is a
# signed number, alone or before plain text: "-1.5", "-3 to 5" and "+" are no formulas.
_FORMULA = re.compile(
    r"""\s*(?![-+][$€£]?[.,]?\d[\d.,]*+(?:[eE][-+]?\d+)?%?(?: +\w[-\w., ]*)?\s*\Z)[-+=@].*[\w"]""",
    re.DOTALL,
)


def to_json(result: Result) -> str:
    return json.dumps(result.to_dict(), indent=2, allow_nan=False)


def _escape_formula(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell


def _get_text_columns(frame: pd.DataFrame) -> pd.DataFrame:
    return frame.select_dtypes(exclude=["number", "bool", "datetime"]).astype(object)


def describe_escaped_cells(frame: pd.DataFrame) -> str:
    """Name the columns whose values `to_csv_bytes` changes, or return "" if there are none."""
    names = [
        name
        for name, cells in _get_text_columns(frame).items()
        if any(_escape_formula(cell) is not cell for cell in cells)
    ]
    text = (
        f"In the CSV, values of {quote_names(names)} that a spreadsheet would evaluate start with "
        "an apostrophe. Write to a .parquet file for exact values."
    )
    return text if names else ""


def to_parquet_bytes(frame: pd.DataFrame) -> bytes:
    return frame.to_parquet(index=False)


def to_csv_bytes(frame: pd.DataFrame) -> bytes:
    """Encode `frame` as CSV, escaping text that a spreadsheet would evaluate as a formula.

    Only non-ASCII output gets a byte order mark: Excel needs it, but it breaks other programs.
    """
    escaped = frame.copy(deep=False)
    for name, cells in _get_text_columns(frame).items():
        escaped[name] = pd.Series(map(_escape_formula, cells), frame.index, dtype=object)
    text = escaped.rename(columns=_escape_formula).to_csv(index=False, quoting=csv.QUOTE_NONNUMERIC)
    return text.encode("ascii" if text.isascii() else "utf-8-sig")


def describe_provisional(dataset: Dataset) -> str:
    """State the sample size of a provisional dataset, or return "" for a final one."""
    rows = f"{dataset.row_count:,} of {dataset.full.row_count:,} rows"
    return f"Provisional: from a sample of {rows}." if dataset.is_provisional else ""


def mark_file_name(name: str, dataset: Dataset) -> str:
    """Append "provisional" to the stem of `name` if the dataset is provisional."""
    path = PurePath(name)
    separator = "_" if path.suffix == ".py" else "-"  # a module name cannot contain a hyphen
    return f"{path.stem}{separator}provisional{path.suffix}" if dataset.is_provisional else name


def mark_frame(frame: pd.DataFrame, dataset: Dataset) -> pd.DataFrame:
    """Append a column `result` with the sample size if the dataset is provisional."""
    if not dataset.is_provisional:
        return frame
    marks = pd.Series(describe_provisional(dataset), frame.index, name="result")
    return pd.concat([frame, marks], axis=1)


def mark_text(text: str, dataset: Dataset) -> str:
    """Prepend the sample size to `text` if the dataset is provisional."""
    return f"{describe_provisional(dataset)}\n\n{text}" if dataset.is_provisional else text


def _get_non_default_options(verdict: Verdict) -> dict[str, Any]:
    """Return the verdict's options that differ from their defaults and have an effect."""
    options = vars(verdict.dataset.options) | vars(verdict.settings)
    defaults = vars(DatasetOptions()) | vars(ModelOptions())
    if not verdict.settings.spec_class.is_ensemble:
        del options["n_estimators"]
    return {
        name: value
        for name, value in options.items()
        if (value is not None if name in PYTHON_ONLY_OPTIONS else value != defaults[name])
    }


def _format_keywords(options: dict[str, Any]) -> str:
    """Format `options` as Python keyword arguments, each with a leading comma."""
    keywords = ""
    for name, value in options.items():
        if isinstance(value, ClassCosts):
            value = serialize_class_weight(value)
        is_variable = name in PYTHON_ONLY_OPTIONS and not isinstance(value, int)
        code = name if is_variable else repr(list(value) if isinstance(value, tuple) else value)
        keywords += f", {name}={code}"
    return keywords


def _format_path_expression(path: str) -> str:
    return "open(0, 'rb')" if path == STANDARD_INPUT else repr(path)


def format_python_call(verdict: Verdict, path: str | None = None) -> str:
    """Return the `splitlab.compare` call that reproduces a verdict from the file at `path`.

    The default is the table's file name.
    """
    table = verdict.dataset.table
    source = _format_path_expression(path or table.name) if table.reading else "frame"
    user_rows = verdict.dataset.user_rows
    if user_rows.is_from_table if user_rows else table.reading or table.overrides:
        source = f"splitlab.read_table({source}{_format_keywords(table.overrides)})"
    keywords = _format_keywords(_get_non_default_options(verdict))
    if verdict.details.test_rows is not None:
        test_table = verdict.details.test_rows.table
        test = _format_path_expression(test_table.name) if test_table.reading else "test_frame"
        keywords += f", test={test}"
    return f"splitlab.compare({source}, {verdict.dataset.target!r}{keywords})"


def _format_flags(name: str, value: Any) -> Iterator[str]:
    """Yield the arguments for one option, as `--flag=value` so that a value may start with "-"."""
    flag = f"--{name.replace('_', '-')}"
    if name == "kinds":
        yield from (f"--kind={column}={column_type}" for column, column_type in value.items())
    elif name == "bins" and isinstance(value, tuple):
        yield from ("--edges", *(np.format_float_positional(edge, trim="-") for edge in value))
    elif isinstance(value, tuple):
        yield from (f"{flag}={item}" for item in value)
    elif isinstance(value, bool):
        yield flag if value else f"--no-{flag[2:]}"
    else:
        yield f"{flag}={'tab' if value == chr(9) else 'none' if value is None else value}"


def _format_path_argument(path: str) -> str:
    """Return "-" for standard input, and prefix "./" to a path that would parse as a flag."""
    return "-" if path == STANDARD_INPUT else f"./{path}" if path[0] == "-" else path


def format_command(verdict: Verdict, path: str | None = None) -> str:
    """Return the POSIX shell command that reproduces a verdict from the file at `path`."""
    table = verdict.dataset.table
    options = {"target": verdict.dataset.target} | table.overrides
    options |= _get_non_default_options(verdict)
    if verdict.details.test_rows is not None:
        options["test"] = _format_path_argument(verdict.details.test_rows.table.name)
    flags = (flag for name, value in options.items() for flag in _format_flags(name, value))
    return shlex.join(["splitlab", "compare", _format_path_argument(path or table.name), *flags])


def build_reproduction_blocks(verdict: Verdict, path: str | None = None) -> list[Block]:
    """Lay out the Python call that reproduces a verdict and, for a file, the command."""
    blocks: list[Block] = [Heading("To repeat this result")]
    if verdict.dataset.table.reading and verdict.dataset.user_rows is None:
        blocks += [] if path else [Text("In the directory that holds the file:", "note")]
        blocks.append(Code(format_command(verdict, path)))
    return [*blocks, Code(f"import splitlab\nverdict = {format_python_call(verdict, path)}")]
