"""Running fits on a Dask cluster."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

from .progress import get_progress
from .validation import SplitlabError

_TIMEOUT_SECONDS = 10
_MAX_ATTEMPTS = 3


@dataclass
class Cluster:
    """A connection to a Dask scheduler."""

    address: str
    client: Any
    # The object that was last sent to the workers, and its future.
    scattered: tuple[object, object] | None = None

    def map_tasks(
        self, function: Callable[..., Any], shared: object, tasks: Sequence[Any]
    ) -> Iterator[Any]:
        """Yield `function(shared, task)` for each task in order, and retry if workers restart."""
        from distributed import KilledWorker

        remaining, failure_count = list(tasks), 0
        while remaining:
            futures = []
            try:
                shared_future = self._scatter_once(shared)
                for task in remaining:
                    futures.append(self.client.submit(function, shared_future, task, pure=False))
                while futures:
                    yield self._wait_for_result(futures[0])
                    del futures[0], remaining[0]
                    failure_count = 0
            except (CancelledError, KilledWorker, OSError):
                # `shared` was only in the workers' memory, and its tasks were lost with it.
                self.scattered, failure_count = None, failure_count + 1
                self._wait_for_worker()
                if failure_count == _MAX_ATTEMPTS:
                    raise SplitlabError(
                        f"The Dask workers at {self.address} stopped {failure_count} times during "
                        "one fit, possibly for lack of memory. See their logs, or use a sample."
                    ) from None
            finally:
                for future in futures:
                    future.release()

    def _scatter_once(self, shared: object) -> object:
        """Send `shared` to every worker unless it was the last object sent. Return its future."""
        if self.scattered is None or self.scattered[0] is not shared:
            self._wait_for_worker()
            self.scattered = shared, self.client.scatter(shared, broadcast=True, hash=False)
        return self.scattered[1]

    def _wait_for_result(self, future: Any) -> Any:
        while True:
            get_progress().check_cancelled()
            try:
                return future.result(timeout=1)
            except TimeoutError:
                # A scheduler without workers would keep the task queued indefinitely.
                self._wait_for_worker()

    def _wait_for_worker(self) -> None:
        """Raise a SplitlabError unless the scheduler has a worker within the timeout."""
        try:
            if self.client.status == "running":
                self.client.wait_for_workers(1, timeout=_TIMEOUT_SECONDS)
                return
        except TimeoutError:
            raise SplitlabError(
                f"The Dask scheduler at {self.address} has no workers. Start one with "
                f"“dask worker {self.address}”, or fit on this machine."
            ) from None
        except (OSError, CancelledError):
            pass
        raise SplitlabError(
            f"The Dask scheduler at {self.address} stopped responding. Restart it, or fit on "
            "this machine."
        ) from None


_cluster: ContextVar[Cluster | None] = ContextVar("cluster", default=None)
get_cluster = _cluster.get


@contextmanager
def use_cluster(connection: Cluster | None) -> Iterator[None]:
    """Send the fits inside the block to `connection`; with None, run them on this machine."""
    token = _cluster.set(connection)
    try:
        yield
    finally:
        _cluster.reset(token)


@contextmanager
def cluster(address: str) -> Iterator[None]:
    """Run the fits inside the `with` block on a Dask cluster.

    The results are identical. Timed fits and the audit's stay local. The encoded table is sent to
    every worker, and each worker needs Splitlab with its `dask` extra.

    Parameters
    ----------
    address : str
        The scheduler's address.

    Raises
    ------
    SplitlabError
        If the scheduler does not respond, or has no worker, for 10 seconds.

    Examples
    --------
    >>> with splitlab.cluster("tcp://127.0.0.1:8786"):  # doctest: +SKIP
    ...     verdict = splitlab.compare(frame, "churn")
    """
    try:
        from distributed import Client
    except ImportError:
        raise SplitlabError("A scheduler needs Dask. Install Splitlab's “dask” extra.") from None
    try:
        client = Client(address, timeout=_TIMEOUT_SECONDS)  # type: ignore[no-untyped-call]
    except (OSError, ValueError):
        raise SplitlabError(
            f"No Dask scheduler responds at {address}. Check the address."
        ) from None
    with client, use_cluster(Cluster(address, client)):
        yield
