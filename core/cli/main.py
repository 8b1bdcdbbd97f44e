"""The entry point of the `splitlab` command: dispatch, Ctrl+C and exit status."""

import os
import runpy
import signal
import sys
from collections.abc import Sequence
from pathlib import Path

from ..utils.validation import SplitlabError, format_error
from .process import exit_on_signal, guard_imports, install_ascii_fallback


def main(argv: Sequence[str] | None = None) -> int:
    """Run a subcommand, or else the dashboard, and return the exit status."""
    args = list(sys.argv[1:] if argv is None else argv)
    install_ascii_fallback()
    try:
        if not args or (args[0].startswith("--") and "." in args[0].partition("=")[0]):
            return _run_dashboard(args)
        return _run_subcommand(args)
    except KeyboardInterrupt:
        exit_on_signal(signal.SIGINT)


def _run_dashboard(args: list[str]) -> int:
    """Run Streamlit in this process, which avoids platform-specific quoting and `exec`."""
    # This option replaces the configured hosts, and would otherwise block access from localhost.
    if any(arg.startswith("--server.allowedHosts") for arg in args):
        args = ["--server.allowedHosts=localhost", "--server.allowedHosts=127.0.0.1", *args]
    sys.argv = ["streamlit", "run", str(Path(__file__).parents[2] / "app.py"), *args]
    runpy.run_module("streamlit", run_name="__main__", alter_sys=True)
    return 0


def _run_subcommand(args: list[str]) -> int:
    """Import the libraries, run the subcommand, and convert its errors to an exit status."""
    # joblib's resource tracker frees what `exit_on_signal` leaves, and need not warn of it.
    os.environ["PYTHONWARNINGS"] = f"{os.getenv('PYTHONWARNINGS', '')},ignore:resource_tracker"
    with guard_imports():
        from ..reporting.terminal import escape_control_characters
        from .commands import run_command

    previous_handler = signal.signal(signal.SIGTERM, exit_on_signal)
    try:
        run_command(args)
    except (SplitlabError, MemoryError) as error:
        print(escape_control_characters(format_error(error)), file=sys.stderr)
        return 2
    except BrokenPipeError:
        return 141
    finally:
        signal.signal(signal.SIGTERM, previous_handler)
    return 0


if __name__ == "__main__":
    sys.exit(main())
