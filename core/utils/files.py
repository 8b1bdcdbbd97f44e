"""Validation and atomic writing of output files."""

import os
import shutil
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from itertools import combinations
from pathlib import Path
from uuid import uuid4

from .validation import SplitlabError


def check_output_paths(outputs: Iterable[Path], *, inputs: Iterable[Path] = ()) -> None:
    """Raise a SplitlabError unless the outputs are writable, distinct and none of the inputs.

    Call it before a computation, so that a wrong path fails early.
    """
    output_paths, input_paths = list(outputs), list(inputs)
    for path in output_paths:
        with _convert_os_errors(path):
            if path.is_dir() or not path.parent.is_dir():
                raise SplitlabError(f"Cannot write “{path}”: use a file in an existing directory.")
            if any(_is_same_file(path, input_path) for input_path in input_paths):
                raise SplitlabError(f"Cannot write “{path}”: it is an input. Use another path.")
            if path.exists() and not os.access(path, os.W_OK):
                raise SplitlabError(f"Cannot write “{path}”: it is read-only. Use another path.")
            if not _is_stream(path):
                with _write_temporary_file(path, b"probe"):
                    pass
    for first, second in combinations(output_paths, 2):
        if _is_same_file(first, second):
            raise SplitlabError(f"Two outputs have the same path, “{first}”. Use distinct paths.")


def write_atomically(contents: Mapping[Path, bytes]) -> None:
    """Write the files, replacing none until all are on disk. Keep symlinks and permissions."""
    with ExitStack() as stack:
        temporary_paths = {}
        for path, content in contents.items():
            with _convert_os_errors(path):
                if not _is_stream(path):
                    temporary_paths[path] = stack.enter_context(
                        _write_temporary_file(path, content)
                    )
        for path, temporary_path in temporary_paths.items():
            with _convert_os_errors(path):
                temporary_path.replace(os.path.realpath(path))
    for path in contents.keys() - temporary_paths.keys():
        with _convert_os_errors(path):
            path.write_bytes(contents[path])


def _is_stream(path: Path) -> bool:
    """Return whether `path` is a pipe or a device, which is written to and never replaced."""
    return path.exists() and not path.is_file()


def _is_same_file(first: Path, second: Path) -> bool:
    if first.exists() and second.exists():
        return first.samefile(second)
    return Path(os.path.realpath(first)) == Path(os.path.realpath(second))


@contextmanager
def _write_temporary_file(path: Path, content: bytes) -> Iterator[Path]:
    """Write a temporary file beside `path`: a rename is atomic only within one file system."""
    temporary_path = Path(os.path.realpath(path)).with_name(f".splitlab-{uuid4().hex}")
    file = temporary_path.open("xb")
    try:
        with file:
            if path.exists():
                shutil.copymode(path, temporary_path)
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        yield temporary_path
    finally:
        temporary_path.unlink(missing_ok=True)


@contextmanager
def _convert_os_errors(path: Path) -> Iterator[None]:
    """Re-raise an OSError as a SplitlabError that names `path`."""
    try:
        yield
    except OSError as error:
        raise SplitlabError(f"Cannot write “{path}”: {error.strerror}. Use another path.") from None
