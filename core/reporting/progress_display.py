"""Progress lines for terminals and notebooks."""

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import copy_context

from ..utils.progress import Progress, is_progress_tracked, track_progress
from .formatting import format_progress

# Work that ends within the initial delay shows no progress line in a notebook.
_INITIAL_DELAY_SECONDS = 1.0
_REFRESH_SECONDS = 0.3


@contextmanager
def show_terminal_progress() -> Iterator[None]:
    """Show a progress line on stderr, if it is a terminal. Cancel pending tasks on exit."""
    # Imported here to keep rich out of `import splitlab`.
    from rich.console import Console
    from rich.live import Live
    from rich.text import Text

    progress = Progress()
    live = Live(
        get_renderable=lambda: Text(f"{format_progress(progress)} (Ctrl+C cancels)"),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
    )
    with track_progress(progress):
        if sys.stderr.isatty():
            live.start()
        try:
            yield
        finally:
            progress.cancelled = True
            live.stop()


@contextmanager
def show_notebook_progress() -> Iterator[None]:
    """Show a progress line under the notebook cell. Cancel pending tasks on exit.

    This does nothing outside a notebook, or if a caller already tracks progress.
    """
    ipython = sys.modules.get("IPython")
    if is_progress_tracked() or not (ipython and hasattr(ipython.get_ipython(), "kernel")):
        yield
        return
    progress, finished = Progress(), threading.Event()

    def refresh_until_finished() -> None:
        handle = None
        while not finished.wait(_REFRESH_SECONDS if handle else _INITIAL_DELAY_SECONDS):
            content = {"text/plain": format_progress(progress)}
            if handle:
                handle.update(content, raw=True)
            else:
                handle = ipython.display.display(content, raw=True, display_id=True)
        if handle:
            handle.update({"text/plain": ""}, raw=True)

    thread = threading.Thread(
        target=copy_context().run, args=(refresh_until_finished,), daemon=True
    )
    thread.start()
    try:
        with track_progress(progress):
            yield
    finally:
        progress.cancelled = True
        finished.set()
        thread.join()
