"""Running tasks in the bounded thread pools that all sessions share, or in joblib's processes."""

import os
import sys
import threading
import traceback
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, ThreadPoolExecutor, wait
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from functools import cache, partial
from itertools import islice, takewhile
from multiprocessing import parent_process
from typing import TypeVar

from joblib import Parallel, delayed, wrap_non_picklable_objects

from .cluster import get_cluster
from .progress import CPU_COUNT, get_progress
from .validation import SplitlabError
from .warning_filters import suppress_small_class_warnings

Shared = TypeVar("Shared")
Task = TypeVar("Task")
Output = TypeVar("Output")

_MIN_MEDIUM_FIT_ROWS, _MIN_LONG_FIT_ROWS = 2_000, 20_000
_MAX_BATCH_ROWS = 5_000
# Seconds between checks for cancellation.
_POLL_INTERVAL = 0.1


class _SharedExclusiveLock:
    """A readers-writer lock: tasks share it, and a timing measurement holds it exclusively."""

    def __init__(self) -> None:
        self._entry_lock = threading.Lock()
        self._task_ended = threading.Condition()
        self._task_count = 0

    def run_shared(self, task: Callable[[], Output]) -> Output:
        with self._entry_lock, self._task_ended:
            self._task_count += 1
        try:
            return task()
        finally:
            with self._task_ended:
                self._task_count -= 1
                self._task_ended.notify_all()

    @contextmanager
    def acquire_exclusive(self) -> Iterator[None]:
        with self._entry_lock:
            with self._task_ended:
                while not self._task_ended.wait_for(lambda: not self._task_count, _POLL_INTERVAL):
                    get_progress().check_cancelled()
            yield


class _Pools:
    """One thread pool for each task duration, so that short tasks never queue behind long ones."""

    def __init__(self) -> None:
        self.is_forked = False
        self.medium_niceness = self.long_niceness = 0
        self.create_pools()

    def create_pools(self) -> None:
        self.lock = _SharedExclusiveLock()
        self.short, self.medium, self.long = (
            ThreadPoolExecutor(CPU_COUNT, __name__, _lower_priority, (niceness,))
            for niceness in (0, self.medium_niceness, self.long_niceness)
        )

    def reset_after_fork(self) -> None:
        """A forked child inherits no threads, ours or joblib's, and may inherit held locks."""
        self.is_forked = True
        self.create_pools()


def _lower_priority(niceness: int) -> None:
    """Add to the calling thread's niceness, if permitted. Only Linux has per-thread priorities."""
    if niceness and sys.platform == "linux":
        with suppress(OSError):
            os.nice(niceness)


_pools = _Pools()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pools.reset_after_fork)


def prioritize_short_tasks() -> None:
    """Run long fits at a lower priority from now on, which keeps a server responsive."""
    _pools.medium_niceness, _pools.long_niceness = 4, 8
    _pools.create_pools()


def run_exclusively(row_count: int) -> AbstractContextManager[None]:
    """Block other tasks, which compete for the GIL, while a fit on `row_count` rows is timed.

    A long fit rarely holds the GIL, so it blocks nothing.
    """
    if row_count >= _MIN_LONG_FIT_ROWS:
        return nullcontext()
    return _pools.lock.acquire_exclusive()


def run_tasks(
    step: str,
    function: Callable[[Shared, Task], Output],
    shared: Shared,
    tasks: Sequence[Task],
    *,
    rows_per_task: int,
    are_fits: bool = False,
    holds_gil: bool = False,
    serial: bool = False,
) -> list[Output]:
    """Compute `[function(shared, task) for task in tasks]` in parallel, as progress step `step`.

    Tasks with few `rows_per_task` run in batches. Tasks that `are_fits` run on the Dask cluster,
    if there is one. Short tasks run in processes if one `holds_gil`, as a forest does. `serial`
    tasks run in the calling thread: use it where they are too quick to repay that.
    """
    if not tasks:
        return []
    progress, run_batch = get_progress(), partial(_run_batch, function)
    progress.begin_step(step, len(tasks))
    batch_size = min(_MAX_BATCH_ROWS // max(rows_per_task, 1), len(tasks) // (4 * CPU_COUNT))
    batch_size = 1 if holds_gil else max(batch_size, 1)
    indexed = list(enumerate(tasks))
    batches = [indexed[start : start + batch_size] for start in range(0, len(tasks), batch_size)]
    if are_fits and (cluster := get_cluster()):
        completed = cluster.map_tasks(run_batch, shared, batches)
    elif serial or CPU_COUNT == 1:
        completed = (run_batch(shared, batch) for batch in batches if not progress.cancelled)
    else:
        calls = (partial(run_batch, shared, batch) for batch in batches)
        fit_row_count = rows_per_task if are_fits else 0
        if holds_gil and fit_row_count < _MIN_LONG_FIT_ROWS and _can_start_processes():
            completed = _iterate_in_processes(calls)
        else:
            completed = _iterate_completed(_submit_task(call, fit_row_count) for call in calls)
    outputs: dict[int, Output] = {}
    with suppress_small_class_warnings():
        for batch_outputs in completed:
            outputs |= batch_outputs
            progress.advance_step(len(batch_outputs))
    progress.check_cancelled()
    return [outputs[index] for index in range(len(tasks))]


def _run_batch(
    function: Callable[[Shared, Task], Output], shared: Shared, batch: Sequence[tuple[int, Task]]
) -> dict[int, Output]:
    return {index: function(shared, task) for index, task in batch}


def _can_start_processes() -> bool:
    """Return False in a worker of the user's own pool, which already fills the cores."""
    return parent_process() is None and not _pools.is_forked


def _iterate_in_processes(tasks: Iterable[Callable[[], Output]]) -> Iterator[Output]:
    """Yield the outputs from joblib's workers, until all are done, one fails or the user cancels.

    The workers are shared with other sessions and with the user's own code. joblib restarts them
    if its options change, so these are its defaults. It kills them if a call ends early, so only
    Ctrl+C may end one: otherwise the input stops, and the dispatched tasks complete.
    """
    progress, errors = get_progress(), list[Exception]()
    parallel = Parallel(
        CPU_COUNT, "loky", return_as="generator_unordered", pre_dispatch="n_jobs", batch_size=1
    )
    # The wrapper also prevents read-only memory maps, which a tree rejects if they hold NaN.
    calls = (
        delayed(_run_in_worker)(wrap_non_picklable_objects(task), _pools.long_niceness)
        for task in takewhile(lambda _: not (progress.cancelled or errors), tasks)
    )
    try:
        for outcome in parallel(calls):
            if isinstance(outcome, Exception):
                errors.append(outcome)
            else:
                yield outcome
    except BrokenExecutor as error:
        raise SplitlabError(
            "A worker process was killed, possibly for lack of memory. Try again."
        ) from error
    if errors:
        raise errors[0]


_lower_priority_once = cache(_lower_priority)


def _run_in_worker(task: Callable[[], Output], niceness: int) -> Output | Exception:
    _lower_priority_once(niceness)
    try:
        with suppress_small_class_warnings():
            return task()
    except Exception as error:
        error.add_note(traceback.format_exc())  # pickling drops the traceback
        return error


def _submit_task(task: Callable[[], Output], fit_row_count: int) -> Future[Output]:
    """Submit `task` to the thread pool for its expected duration."""
    if fit_row_count >= _MIN_LONG_FIT_ROWS:
        return _pools.long.submit(task)
    pool = _pools.medium if fit_row_count >= _MIN_MEDIUM_FIT_ROWS else _pools.short
    return pool.submit(_pools.lock.run_shared, task)


def _iterate_completed(submissions: Iterator[Future[Output]]) -> Iterator[Output]:
    """Yield the outputs in order of completion, until all are done or the user cancels.

    `submissions` is consumed lazily, so that only one task is queued at a time: sessions then
    alternate, and no worker idles.
    """
    progress, pending = get_progress(), set[Future[Output]]()
    try:
        while not progress.cancelled:
            pending.update(islice(submissions, CPU_COUNT + 1 - len(pending)))
            if not pending:
                return
            completed, pending = wait(pending, _POLL_INTERVAL, FIRST_COMPLETED)
            yield from (future.result() for future in completed)
    finally:
        running = [future for future in pending if not future.cancel()]
    wait(running)
