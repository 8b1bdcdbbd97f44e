"""The argument parser. Options that are not given are omitted, so the API's defaults apply."""

import argparse
from collections.abc import Callable
from typing import Any, NoReturn

from ..analysis.options import MODELS
from ..metrics.registry import METRICS, SCORER_NAMES
from ..utils.validation import SplitlabError

_COMMAND_SUMMARIES = {
    "inspect": "show how a file is read",
    "gain": "rank the columns by gain under both criteria",
    "compare": "give the verdict: Gini, entropy, or it does not matter",
    "levers": "show what the criterion is worth beside depth, weights, pruning and a forest",
    "depth": "score both criteria at each depth",
    "trees": "show where the two trees diverge",
    "imbalance": "vary a class's share, with and without class weights",
    "timing": "time both criteria",
    "evidence": "show the difference across many public tables, and yours among them",
}


class _Parser(argparse.ArgumentParser):
    """An ArgumentParser that raises a SplitlabError instead of exiting."""

    def error(self, message: str) -> NoReturn:
        raise SplitlabError(f"{message[:1].upper()}{message[1:]}. See “{self.prog} --help”.")


def build_parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="splitlab",
        description="Gini, entropy, or does it not matter? Without a command, starts the "
        "dashboard and passes options such as --server.port to Streamlit.",
    )
    subparsers = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for command, summary in _COMMAND_SUMMARIES.items():
        subparser = subparsers.add_parser(
            command, help=summary, description=summary, argument_default=argparse.SUPPRESS
        )
        _add_shared_options(subparser, command)
        _add_command_options(subparser.add_argument, command)
    return parser


def _add_shared_options(parser: argparse.ArgumentParser, command: str) -> None:
    """Add the options that `command` shares with other commands."""
    add = parser.add_argument
    nargs = "?" if command == "evidence" else None
    add("file", nargs=nargs, default=None, metavar="FILE", help="- for standard input")
    add("--json", action="store_true", help="print strict JSON")
    _add_read_options(parser.add_argument_group("reading").add_argument)
    if command != "inspect":
        add("--target", required=command != "evidence", metavar="COLUMN")
        _add_dataset_options(parser.add_argument_group("rows and columns").add_argument)
    if command not in ("inspect", "evidence"):
        _add_model_options(
            parser.add_argument_group("model and cross-validation").add_argument, command
        )
    if command not in ("inspect", "gain"):
        add("--scheduler", metavar="ADDRESS", help="fit on this Dask cluster")


def _add_read_options(add: Callable[..., Any]) -> None:
    add("--sheet", help="a workbook's sheet, or a file in a zip")
    add("--separator", help="the character between fields, or tab or space")
    add("--encoding", help="such as utf-8 or cp1252")
    add("--header-row", type=int, metavar="N", help="the header's line; 0 if there is none")
    add("--decimal", choices=[".", ","], metavar="MARK", help="the decimal mark: . or ,")
    add("--day-first", action=argparse.BooleanOptionalAction, help="whether 01/02 is 1 February")
    add(
        "--no-tidy",
        dest="tidy",
        action="store_false",
        help="keep totals rows, a saved index, ? labels and labels that differ only in case",
    )
    add(
        "--kind",
        dest="kinds",
        type=_parse_column_type,
        action="append",
        metavar="COLUMN=TYPE",
        help="read a column as number, category or date",
    )


def _add_dataset_options(add: Callable[..., Any]) -> None:
    repeatable = {"action": "extend", "nargs": "+"}
    add("--bins", type=_parse_bins, metavar="N|values", help="classes to bin a numeric target into")
    add("--edges", dest="bins", type=float, nargs="+", metavar="X", help="the bin edges")
    add("--keep", **repeatable, metavar="COLUMN", help="use columns that would be excluded")
    add("--drop", **repeatable, metavar="COLUMN", help="exclude columns")
    add("--drop-classes", **repeatable, metavar="CLASS", help="exclude these classes' rows")
    add("--drop-repeats", action="store_true", help="drop duplicate rows")
    add("--group", metavar="COLUMN", help="use cross-validation grouped by this column")
    add(
        "--time",
        metavar="COLUMN",
        help="use time-series cross-validation by this column, or “file order”",
    )
    add("--shuffle", action="store_true", help="shuffled folds, even if the rows are dependent")
    add("--sample", type=int, metavar="ROWS", help="use a stratified sample")


def _add_model_options(add: Callable[..., Any], command: str) -> None:
    if command not in ("gain", "depth"):
        add("--model", choices=MODELS, help="default: tree")
        add("--n-estimators", type=int, metavar="N", help="a forest's trees; default: 100")
        add(
            "--max-depth",
            type=_parse_depth,
            metavar="N|auto|none",
            help="default: auto, tuned for a tree and else unlimited",
        )
    add("--min-samples-leaf", type=int, metavar="N", help="the minimum samples per leaf")
    add(
        "--class-weight",
        metavar="auto|none|balanced|CLASS=W,…",
        help="default: auto, which tries none and balanced on imbalanced classes",
    )
    add("--seed", type=int, metavar="N", help="of the folds, samples and models; default: 0")
    if command != "gain":
        add("--metric", choices=[*METRICS, *SCORER_NAMES], help="default: balanced_accuracy")
        add("--focus-class", metavar="CLASS", help="the positive class; default: the rarest")
        add("--folds", type=int, metavar="N", help="the folds of one cross-validation")
        add("--repeats", type=int, metavar="N", help="repetitions; default: fewer for more rows")


def _add_command_options(add: Callable[..., Any], command: str) -> None:
    """Add the options that are specific to `command`."""
    if command == "gain":
        add("--split", choices=["binary", "multiway"], help="default: binary")
    if command in ("compare", "levers", "trees"):
        add(
            "--threshold",
            type=float,
            metavar="P",
            help="with two classes, predict the focus class if its probability is at least P",
        )
    if command in ("compare", "levers"):
        add("--margin", type=float, help="a difference too small to matter; default: 0.01")
    if command == "compare":
        add("--report", metavar="F.html", help="write a self-contained report")
        add("--script", metavar="F.py", help="write a script that reproduces the scores")
        add("--test", metavar="FILE", help="score on this file instead of on folds")
        add("--predict", metavar="FILE", help="new rows; also a test set if it has the target")
        add("--output", metavar="F.csv|F.parquet", help="write the predictions of the new rows")
    if command == "depth":
        add("--depths", type=_parse_depth, nargs="+", metavar="N|none")
    if command == "evidence":
        add("--tables", nargs="+", metavar="NAME", help="default: all")


def _parse_depth(text: str) -> int | str | None:
    keywords = {"auto": "auto", "none": None, "unlimited": None}
    if text.lower() in keywords:
        return keywords[text.lower()]
    return _parse_integer(text, allowed="an integer, auto or none")


def _parse_bins(text: str) -> int | str:
    if text in ("auto", "values"):
        return text
    return _parse_integer(text, allowed="an integer, auto or values")


def _parse_integer(text: str, *, allowed: str) -> int:
    try:
        return int(text)
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text!r} is invalid: use {allowed}") from None


def _parse_column_type(text: str) -> tuple[str, str]:
    column, separator, column_type = text.rpartition("=")
    if not separator:
        raise argparse.ArgumentTypeError(f"{text!r} is invalid: use COLUMN=TYPE")
    return column, column_type
