"""Report the exceptions and crashes of third-party readers as SplitlabError."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import TypeVar

from ...utils.isolation import run_isolated
from ...utils.text import quote
from ...utils.validation import SplitlabError

T = TypeVar("T")


@contextmanager
def translate_errors(file_type: str) -> Iterator[None]:
    """Re-raise whatever a library raises on corrupt input as a SplitlabError."""
    try:
        yield
    except (SplitlabError, MemoryError, KeyboardInterrupt, SystemExit):
        raise
    except BaseException as error:  # a panic in a Rust library is not an Exception
        raise _make_corruption_error(file_type, quote(error)) from error


def read_in_subprocess(file_type: str, reader: Callable[..., T], *args: object) -> T:
    """Call `reader(*args)` in a worker process, for libraries that corrupt input can crash.

    In this process such a crash would end the dashboard for every visitor.
    """
    crash_error = _make_corruption_error(file_type, "its reader crashed or ran out of memory")
    return run_isolated(partial(_call_reader, file_type, reader, *args), crash_error)


def _call_reader(file_type: str, reader: Callable[..., T], *args: object) -> T:
    with translate_errors(file_type):
        return reader(*args)


def _make_corruption_error(file_type: str, detail: str) -> SplitlabError:
    return SplitlabError(
        f"The {file_type} cannot be opened: it is damaged, truncated or password-protected "
        f"({detail}). Save or download it again."
    )
