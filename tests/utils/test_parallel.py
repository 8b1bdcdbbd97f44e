import multiprocessing
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest

import splitlab
from splitlab.core.analysis.disagreement import fit_tree_pair
from splitlab.core.estimators.tree import TreeSpec
from splitlab.core.impurity import CRITERIA
from splitlab.core.reporting.progress_display import show_notebook_progress
from splitlab.core.utils.parallel import run_exclusively, run_tasks
from splitlab.core.utils.progress import CPU_COUNT, Cancelled, Progress, track_progress
from tests.helpers import make_dataset, make_mixed_frame, wait_until

needs_two_cpus = pytest.mark.skipif(CPU_COUNT < 2, reason="one CPU runs tasks in the caller")


def compute_scores(seed):
    return splitlab.compare(make_mixed_frame(seed), "y", repeats=1).scores


def send_scores(seed, connection):
    connection.send(compute_scores(seed))


@needs_two_cpus
def test_outputs_keep_task_order():
    progress = Progress()

    def negate_number(_, number):
        if number == 0:
            wait_until(lambda: progress.done)  # The first batch completes after a later one.
        return -number

    with track_progress(progress):
        outputs = run_tasks("Negating", negate_number, None, range(50), rows_per_task=1000)
    assert outputs == [-number for number in range(50)]


def test_failure_drops_queued_tasks():
    started = []

    def invert_number(_, number):
        started.append(number)
        return 1 / number

    with pytest.raises(ZeroDivisionError):
        run_tasks("Dividing", invert_number, None, range(10_000), rows_per_task=10**6)
    assert len(started) < 1000


def test_cancellation_drops_queued_tasks():
    progress, started = Progress(), []

    def cancel_at_three(_, number):
        started.append(number)
        if number >= 3:
            progress.cancelled = True

    with track_progress(progress), pytest.raises(Cancelled):
        run_tasks("Counting", cancel_at_three, None, range(1000), rows_per_task=10**6)
    assert 4 <= len(started) <= 4 + 3 * CPU_COUNT


def test_concurrent_sessions_share_bounded_pools_and_get_own_results():
    def compute_verdict(seed):
        return splitlab.compare(make_mixed_frame(seed), "y", repeats=3).to_dict()

    with ThreadPoolExecutor(5) as sessions:
        concurrent = list(sessions.map(compute_verdict, range(5)))
    assert concurrent == [compute_verdict(seed) for seed in range(5)]
    names = [thread.name for thread in threading.enumerate()]
    # The pools for short, medium and long fits. Dashboard tests load a second copy of the module.
    worker_count = sum(name.startswith(run_tasks.__module__) for name in names)
    assert (CPU_COUNT > 1) <= worker_count <= 3 * CPU_COUNT


@needs_two_cpus
def test_exclusive_section_blocks_other_tasks():
    has_run = threading.Event()
    with ThreadPoolExecutor(1) as session, run_exclusively(100):
        session.submit(run_tasks, "Other", lambda *_: has_run.set(), None, [1], rows_per_task=1)
        was_blocked = not has_run.wait(0.3)
    assert was_blocked and has_run.wait(30)


def test_exclusive_section_of_long_fit_blocks_nothing():
    with ThreadPoolExecutor(1) as session, run_exclusively(10**6):
        assert session.submit(compute_scores, 0).result(timeout=60) == compute_scores(0)


@needs_two_cpus
@pytest.mark.parametrize("row_count", [6000, 10**6])
def test_short_tasks_do_not_queue_behind_longer_fits(row_count):
    release, started = threading.Event(), threading.Semaphore(0)

    def block_worker(*_):
        started.release()
        release.wait(60)

    options = {"rows_per_task": row_count, "are_fits": True}
    with ThreadPoolExecutor(3) as sessions:
        futures = [
            sessions.submit(run_tasks, "Long", block_worker, None, range(9), **options)
            for _ in range(3)
        ]
        assert all(started.acquire(timeout=30) for _ in range(CPU_COUNT))
        compute_scores(0)
        assert not any(future.done() for future in futures)
        release.set()


@needs_two_cpus
def test_tree_pair_of_large_table_is_fitted_in_long_pool(monkeypatch):
    fit_threads, fit_estimator = set(), TreeSpec.fit_estimator
    barrier = threading.Barrier(CPU_COUNT)

    def record_thread(*args):
        fit_threads.add(threading.current_thread())
        return fit_estimator(*args)

    def get_thread(*_):
        barrier.wait(30)
        return threading.current_thread()

    monkeypatch.setattr(TreeSpec, "fit_estimator", record_thread)
    dataset = make_dataset(make_mixed_frame(row_count=20_000))
    fit_tree_pair(dataset, [TreeSpec(criterion=criterion) for criterion in CRITERIA])
    long_threads = run_tasks(
        "Waiting", get_thread, None, range(CPU_COUNT), rows_per_task=10**6, are_fits=True
    )
    assert fit_threads and fit_threads <= set(long_threads)


@pytest.mark.skipif(sys.platform != "linux", reason="needs fork")
def test_pools_work_after_fork():
    expected, context = compute_scores(1), multiprocessing.get_context("fork")
    receiver, sender = context.Pipe()
    child = context.Process(target=send_scores, args=(1, sender), daemon=True)
    child.start()
    assert receiver.poll(60) and receiver.recv() == expected
    child.kill()


def test_warning_filters_are_restored():
    program = """
import warnings, pandas as pd, sklearn.tree, sklearn.model_selection, scipy.stats
from splitlab import compare_trees, timing
labels = [*"aaaaaaaaaaaabb", *range(26)]
frame = pd.DataFrame({"x": [index * 7 % 11 or None for index in range(40)], "y": labels})
warnings.simplefilter("error")
expected = list(warnings.filters)
for function in (compare_trees, timing):
    function(frame, "y").to_dict()
assert warnings.filters == expected
"""
    process = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert (process.returncode, process.stderr) == (0, "")


def test_notebook_displays_and_clears_progress(monkeypatch):
    lines, displayed = [], threading.Event()

    def display(bundle, **_):
        lines.append(bundle["text/plain"])
        displayed.set()
        return SimpleNamespace(update=display)

    shell = SimpleNamespace(kernel=None)
    ipython = SimpleNamespace(get_ipython=lambda: shell, display=SimpleNamespace(display=display))
    monkeypatch.setitem(sys.modules, "IPython", ipython)
    with show_notebook_progress():
        run_tasks("Counting", lambda *_: displayed.wait(30), None, range(3), rows_per_task=1)
    assert lines[0] == "Counting: 0 of 3" and lines[-1] == ""
