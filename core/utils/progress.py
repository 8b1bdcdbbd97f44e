"""Progress tracking and cancellation of long computations."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field

from joblib import cpu_count

CPU_COUNT: int = cpu_count()


class Cancelled(Exception):
    """The user cancelled the computation."""


@dataclass
class Progress:
    """The state of a computation: written by its thread, read by the thread that displays it.

    `done` and `total` count the tasks of the current `step`. `forecast_seconds` is an estimate of
    the first step's duration.
    """

    step: str = "Preparing"
    done: int = 0
    total: int = 0
    cancelled: bool = False
    forecast_seconds: float | None = None
    _created_at: float = field(default_factory=time.monotonic)
    _step_started_at: float = field(default_factory=time.monotonic)
    _seconds_per_task: float | None = None

    def begin_step(self, step: str, total: int) -> None:
        """Start a step of `total` tasks, or raise Cancelled."""
        self.check_cancelled()
        if self.total:
            self.forecast_seconds = None
        self.step, self.done, self.total = step, 0, total
        self._step_started_at, self._seconds_per_task = time.monotonic(), None

    def advance_step(self, task_count: int = 1) -> None:
        """Record that `task_count` more tasks have completed."""
        self.done += task_count
        if self.done >= CPU_COUNT:
            self._seconds_per_task = (time.monotonic() - self._step_started_at) / self.done

    def check_cancelled(self) -> None:
        """Raise Cancelled if the user has cancelled."""
        if self.cancelled:
            raise Cancelled

    @property
    def elapsed_seconds(self) -> float:
        """The time since the computation, not the step, started."""
        return time.monotonic() - self._created_at

    @property
    def fraction_done(self) -> float:
        return min(self.done / max(self.total, 1), 1.0)

    @property
    def remaining_seconds(self) -> float | None:
        """The step's remaining time, from its rate so far or else from `forecast_seconds`."""
        rate = self._seconds_per_task
        duration = rate * self.total if rate else self.forecast_seconds
        if duration is None:
            return None
        return max(duration - (time.monotonic() - self._step_started_at), 0.0)


_progress: ContextVar[Progress | None] = ContextVar("progress", default=None)


def get_progress() -> Progress:
    """Return the Progress of the enclosing `track_progress`, or else a new, unobserved one."""
    return _progress.get() or Progress()


def is_progress_tracked() -> bool:
    return _progress.get() is not None


@contextmanager
def track_progress(progress: Progress) -> Iterator[None]:
    """Make the computations inside the block write to `progress`."""
    token = _progress.set(progress)
    try:
        yield
    finally:
        _progress.reset(token)
