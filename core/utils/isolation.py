"""A subprocess for calls that can crash the interpreter, and the termination of all workers.

The subprocess is not one of joblib's workers: those are shared, and one crash fails all tasks.
"""

import atexit
import multiprocessing
import os
import pickle
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar, cast

Output = TypeVar("Output")

_IDLE_TIMEOUT_SECONDS = 20
# It ends when its input closes, so also when its parent is killed. Results use a duplicate of
# stdout, since a library may print.
_WORKER_PROGRAM = """
import os, pickle, sys
results = open(os.dup(1), "wb")
os.dup2(2, 1)
while True:
    sys.path[:] = pickle.load(sys.stdin.buffer)
    try:
        outcome = pickle.load(sys.stdin.buffer)(), None
    except Exception as error:
        outcome = None, error
    pickle.dump(outcome, results)
    results.flush()
    del outcome
"""


class _IsolatedWorker:
    """One process that starts on first use, and again after a crash or an idle timeout."""

    def __init__(self) -> None:
        self.reset_state()

    def reset_state(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None
        self._lock = threading.Lock()
        self._idle_timer = threading.Timer(0, self._stop_when_idle)

    def run_task(self, task: Callable[[], Output], crash_error: Exception) -> Output:
        """Return `task()` from the subprocess, or raise `crash_error` if the process dies."""
        with self._lock:
            self._idle_timer.cancel()
            try:
                output, error = self._exchange_messages(task)
            except BaseException as failure:
                self.stop_process()
                if isinstance(failure, EOFError | OSError | pickle.UnpicklingError):
                    raise crash_error from None
                raise
            self._idle_timer = threading.Timer(_IDLE_TIMEOUT_SECONDS, self._stop_when_idle)
            self._idle_timer.daemon = True
            self._idle_timer.start()
        if error:
            raise error
        return cast(Output, output)

    def _exchange_messages(self, task: Callable[[], object]) -> tuple[object, Exception | None]:
        if self._process is None or self._process.poll() is not None:
            self.stop_process()
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-c", _WORKER_PROGRAM],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
            )
        tasks, results = self._process.stdin, self._process.stdout
        assert tasks and results
        pickle.dump(sys.path, tasks)
        pickle.dump(task, tasks)
        tasks.flush()
        return cast(tuple[object, Exception | None], pickle.load(results))

    def _stop_when_idle(self) -> None:
        with self._lock:
            self.stop_process()

    def stop_process(self) -> None:
        """Kill the subprocess, if there is one, and close its pipes."""
        process, self._process = self._process, None
        if process:
            with suppress(OSError), process:
                process.kill()


_worker = _IsolatedWorker()
run_isolated = _worker.run_task
atexit.register(_worker.stop_process)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_worker.reset_state)


def terminate_workers() -> None:
    """End the subprocess and joblib's workers, which would outlive a program ended by a signal.

    Only for the command and the server, which own their process.
    """
    for process in multiprocessing.active_children():
        process.terminate()
    _worker.stop_process()
