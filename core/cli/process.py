"""The command's process: imports, signals, and streams that may be closed, full or not UTF-8."""

import codecs
import errno
import gc
import io
import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NoReturn

from ..utils.isolation import terminate_workers
from ..utils.validation import SplitlabError

_ASCII_REPLACEMENTS = str.maketrans(
    {"−": "-", "≤": "<=", "≥": ">=", "≠": "!=", "≈": "~", "±": "+/-", "×": "x", "→": "->"}
    | {"“": '"', "”": '"', "’": "'", "…": "...", "›": ">", "·": "-", "µ": "u", "∞": "inf"}
)
# Windows reports a closed pipe as EINVAL.
_CLOSED_PIPE_ERRNOS = (errno.EPIPE, errno.EINVAL)


def exit_on_signal(signal_number: int, *_: object) -> NoReturn:
    """Kill the workers, which would hold this command's pipes open, and exit immediately."""
    terminate_workers()
    print("Cancelled.", file=sys.stderr, flush=True)
    # A running fit cannot be interrupted, and a normal exit would wait for it.
    os._exit(128 + signal_number)


@contextmanager
def guard_imports() -> Iterator[None]:
    """Import large libraries with no garbage collection, and exit at once on Ctrl+C.

    The collector would traverse their objects repeatedly, also at exit, which costs a quarter of
    a short run. A library may swallow a KeyboardInterrupt, or turn it into another error.
    """
    previous_handler = signal.signal(signal.SIGINT, exit_on_signal)
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
        signal.signal(signal.SIGINT, previous_handler)


def install_ascii_fallback() -> None:
    """Make stdout and stderr write unencodable characters as ASCII (`<=`) or else as escapes."""
    codecs.register_error("ascii_fallback", _replace_unencodable)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="ascii_fallback")


def _replace_unencodable(error: UnicodeError) -> tuple[bytes, int]:
    assert isinstance(error, UnicodeEncodeError)
    text = error.object[error.start : error.end].translate(_ASCII_REPLACEMENTS)
    return text.encode("ascii", "backslashreplace"), error.end


@contextmanager
def handle_stdout_errors() -> Iterator[None]:
    """Flush stdout. Raise BrokenPipeError for a closed pipe, SplitlabError for other failures."""
    try:
        try:
            yield
        finally:
            sys.stdout.flush()
    except OSError as error:
        # Python would flush the buffer again at exit, and print a second error.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if error.errno in _CLOSED_PIPE_ERRNOS:
            raise BrokenPipeError from None
        raise SplitlabError(f"Cannot print the result: {error.strerror}.") from None
