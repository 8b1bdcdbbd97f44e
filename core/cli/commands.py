"""Running a subcommand: read the table, analyze it, write the output files, print the result."""

import io
import sys
from collections.abc import Callable, Sequence
from contextlib import nullcontext, suppress
from dataclasses import fields
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

from .. import api
from ..io.read import load_bytes, read_table
from ..io.table import STANDARD_INPUT, ReadOptions, Table
from ..reporting.export import describe_escaped_cells, to_csv_bytes, to_json, to_parquet_bytes
from ..reporting.progress_display import show_terminal_progress
from ..reporting.script import make_script
from ..reporting.terminal import escape_control_characters, render_for_stdout
from ..utils.cluster import cluster
from ..utils.files import check_output_paths, write_atomically
from ..utils.result import Result
from ..utils.validation import SplitlabError
from .parser import build_parser
from .process import guard_imports, handle_stdout_errors

# A path, or the buffered standard input.
Source = str | io.BytesIO

_FUNCTION_BY_COMMAND: dict[str, Callable[..., Result]] = {
    "inspect": lambda table, _: table,
    "gain": partial(api.rank_features, chance=True),
    "levers": api.levers,
    "depth": api.depth_curves,
    "trees": api.compare_trees,
    "imbalance": api.imbalance,
    "timing": api.timing,
    "evidence": api.evidence,
}


def run_command(args: Sequence[str]) -> None:
    """Parse `args` and run the subcommand. Output paths are checked before any computation."""
    with handle_stdout_errors():
        options = vars(build_parser().parse_args(args))
    command, file, target = options.pop("command"), options.pop("file"), options.pop("target", None)
    as_json, scheduler = options.pop("json", False), options.pop("scheduler", None)
    read_options = _pop_options(options, *(field.name for field in fields(ReadOptions)))
    read_options["kinds"] = dict(read_options.get("kinds", ()))
    extra_inputs = _pop_options(options, "test", "predict")
    outputs = {
        name: Path(path)
        for name, path in _pop_options(options, "report", "script", "output").items()
    }
    if command == "evidence" and (file is None) != (target is None):
        raise SplitlabError("Give both FILE and --target, or neither.")
    if "predict" in extra_inputs and "output" not in outputs:
        raise SplitlabError("--predict needs --output, the file for the predictions.")
    inputs = [path for path in (file, *extra_inputs.values()) if path]
    check_output_paths(
        outputs.values(), inputs=[Path("/dev/stdin" if path == "-" else path) for path in inputs]
    )
    if "-" in inputs:
        stdin = _buffer_stdin()
        file = stdin if file == "-" else file
        extra_inputs = {name: stdin if path == "-" else path for name, path in extra_inputs.items()}
    with show_terminal_progress(), cluster(scheduler) if scheduler else nullcontext():
        table = None if file is None else read_table(file, **read_options)
        if command not in ("inspect", "gain"):
            with guard_imports():
                import_module("sklearn.tree")
        if command == "compare" and table:
            result, contents = _run_compare(table, file, target, extra_inputs, outputs, options)
        else:
            result, contents = _FUNCTION_BY_COMMAND[command](table, target, **options), {}
    try:
        write_atomically(contents)
    except SplitlabError:
        # A failed write must not discard the computed result.
        with suppress(BrokenPipeError, SplitlabError):
            _print_result(result, as_json)
        raise
    _print_result(result, as_json)


def _pop_options(options: dict[str, Any], *names: str) -> dict[str, Any]:
    """Remove those of `names` that are in `options`, and return them with their values."""
    return {name: options.pop(name) for name in names if name in options}


def _run_compare(
    table: Table,
    file: Source,
    target: str,
    extra_inputs: dict[str, Source],
    outputs: dict[str, Path],
    options: dict[str, Any],
) -> tuple[Result, dict[Path, bytes]]:
    """Return the verdict, and the content of each output file by path."""
    test, contents = extra_inputs.get("test"), {}
    new_source = extra_inputs.get("predict") or test or (file if table.test_member else None)
    if "output" not in outputs:
        verdict = api.compare(table, target, test=test, **options)
    elif new_source:
        verdict, new_rows = api.compare_with_new_rows(table, target, new_source, test, **options)
        path, predictions = outputs["output"], verdict.predict(new_rows)
        # The verdict lists the warnings on its test set among its findings.
        messages = [] if verdict.details.test_rows is new_rows else [*new_rows.warnings]
        if path.suffix.lower() in (".parquet", ".pq"):
            contents[path] = to_parquet_bytes(predictions)
        else:
            contents[path] = to_csv_bytes(predictions)
            messages.append(describe_escaped_cells(predictions))
        for message in filter(None, messages):
            print(escape_control_characters(message), file=sys.stderr)
    else:
        raise SplitlabError("--output needs --predict, the file of new rows.")
    if "report" in outputs:
        contents[outputs["report"]] = api.report(verdict).encode()
    if "script" in outputs:
        paths = (_resolve_path(source) for source in (file, test or new_source) if source)
        contents[outputs["script"]] = make_script(verdict, *paths).encode()
    return verdict, contents


def _buffer_stdin() -> io.BytesIO:
    """Read standard input into memory, since a zip is opened a second time for its test file."""
    if sys.stdin is None or sys.stdin.isatty():
        raise SplitlabError("“-” means standard input, but nothing is piped in. Give a file path.")
    buffer = io.BytesIO(load_bytes(sys.stdin.buffer))
    buffer.name = STANDARD_INPUT
    return buffer


def _resolve_path(source: Source) -> str:
    """Return the absolute path of `source`, or the placeholder for standard input."""
    return str(Path(source).resolve()) if isinstance(source, str) else STANDARD_INPUT


def _print_result(result: Result, as_json: bool) -> None:
    with handle_stdout_errors():
        print(to_json(result) if as_json else render_for_stdout(result))
