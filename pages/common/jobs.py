"""Work that outlives a script run: named background jobs and deferred downloads."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import Any, Generic, TypeVar

from core.utils.progress import Progress, track_progress
from core.utils.validation import SplitlabError

T = TypeVar("T")
ContentFactory = Callable[[], str | bytes]

# A text input sends its value on blur, together with the click that caused the blur.
_DOWNLOAD_DEBOUNCE_SECONDS = 0.3
_DOWNLOAD_TIMEOUT_SECONDS = 120
_FETCH_GRACE_SECONDS = 3


class _JobThread(threading.Thread):
    progress: Progress


def has_cancelled_threads() -> bool:
    """Return whether the thread of any cancelled job is still alive."""
    threads = threading.enumerate()
    return any(isinstance(thread, _JobThread) and thread.progress.cancelled for thread in threads)


class Job(Generic[T]):
    """A function call in a background thread. `inputs` is all that its result depends on.

    The call starts once `predecessor` has ended. A running fit cannot be interrupted, so rapid
    changes would otherwise fill the CPUs with obsolete fits.
    """

    def __init__(
        self, inputs: object, function: Callable[[], T], predecessor: _JobThread | None
    ) -> None:
        self.inputs = inputs
        self.progress = Progress()
        self.future: Future[T] = Future()
        self.thread = _JobThread(target=self._run, args=(function, predecessor), daemon=True)
        self.thread.progress = self.progress
        self.thread.start()

    def _run(self, function: Callable[[], T], predecessor: _JobThread | None) -> None:
        if predecessor:
            predecessor.join()
        with track_progress(self.progress):
            try:
                self.progress.check_cancelled()
                result = function()
                self.progress.check_cancelled()
                self.future.set_result(result)
            except Exception as error:
                self.future.set_exception(error)

    @property
    def is_running(self) -> bool:
        return not self.future.done() and not self.progress.cancelled

    @property
    def has_succeeded(self) -> bool:
        return self.future.done() and self.future.exception() is None

    def cancel(self) -> None:
        if self.is_running:
            self.progress.cancelled = True

    def wait_until_done(self, timeout: float) -> bool:
        """Return whether the job ends within `timeout` seconds; never block on a cancelled one."""
        return bool(wait([self.future], 0 if self.progress.cancelled else timeout).done)


class JobRegistry:
    """One session's jobs and cached values, at most one per name."""

    def __init__(self) -> None:
        self._jobs: dict[str, Job[Any]] = {}
        self._cache: dict[str, tuple[object, Any]] = {}
        self._superseded_threads: dict[str, _JobThread] = {}

    def submit_job(self, name: str, inputs: object, function: Callable[[], T]) -> Job[T]:
        """Return the job `name`, and start a new one if its `inputs` have changed."""
        job = self._jobs.get(name)
        if job is None or job.inputs != inputs:
            self.discard_job(name)
            job = self._jobs[name] = Job(inputs, function, self._superseded_threads.pop(name, None))
        return job

    def get_or_compute(self, name: str, inputs: object, function: Callable[[], T]) -> T:
        """Call a fast `function` synchronously, and cache its result until `inputs` change."""
        if name not in self._cache or self._cache[name][0] != inputs:
            self._cache[name] = inputs, function()
        return self._cache[name][1]  # type: ignore[no-any-return]

    def cancel_jobs(self) -> None:
        """Cancel all running jobs. They do not restart until `discard_cancelled_jobs`."""
        for job in list(self._jobs.values()):
            job.cancel()

    def discard_job(self, name: str) -> None:
        """Cancel and remove the job `name`, so that it restarts when a page next submits it."""
        if job := self._jobs.pop(name, None):
            job.cancel()
            self._superseded_threads[name] = job.thread

    def discard_cancelled_jobs(self) -> None:
        self._discard_jobs(lambda job: job.progress.cancelled)

    def discard_running_jobs(self) -> None:
        self._discard_jobs(lambda job: job.is_running)

    def clear(self) -> None:
        self._discard_jobs(lambda _: True)
        self._cache.clear()
        self._superseded_threads.clear()

    def _discard_jobs(self, predicate: Callable[[Job[Any]], bool]) -> None:
        for name, job in list(self._jobs.items()):
            if predicate(job):
                self.discard_job(name)


class DownloadRegistry:
    """Deferred downloads that reflect the latest state, even if a change comes with the click."""

    def __init__(self, is_idle: Callable[[], bool]) -> None:
        self._factories: dict[str, ContentFactory] = {}
        self._is_idle = is_idle
        self._fetch_deadline = 0.0

    def register_download(self, name: str, factory: ContentFactory) -> ContentFactory:
        """Return the button's callback, which calls the latest factory registered as `name`."""
        self._factories[name] = factory
        return lambda: self._create_content(name)

    def wait_for_fetch(self) -> None:
        """Block while the browser may still be fetching the last generated file.

        Streamlit deletes that file after two script runs, and a progress bar reruns constantly.
        """
        time.sleep(max(self._fetch_deadline - time.monotonic(), 0))

    def clear(self) -> None:
        self._factories.clear()

    def _create_content(self, name: str) -> str | bytes:
        content = self._wait_for_factory(name)()
        self._fetch_deadline = time.monotonic() + _FETCH_GRACE_SECONDS
        return content

    def _wait_for_factory(self, name: str) -> ContentFactory:
        for _ in range(int(_DOWNLOAD_TIMEOUT_SECONDS / _DOWNLOAD_DEBOUNCE_SECONDS)):
            time.sleep(_DOWNLOAD_DEBOUNCE_SECONDS)
            if self._is_idle() and (factory := self._factories.get(name)):
                return factory
        raise SplitlabError("The result has changed since. Download it again when it is ready.")
