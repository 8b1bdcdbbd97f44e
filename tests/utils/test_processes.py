"""Worker processes beside the user's own code: sharing, crashes, signals and priorities."""

import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import psutil
import pytest

from splitlab import SplitlabError
from splitlab.core.utils.isolation import run_isolated
from splitlab.core.utils.parallel import run_tasks
from splitlab.core.utils.progress import CPU_COUNT, Cancelled, Progress, track_progress
from tests.helpers import DATA_DIRECTORY, wait_until

pytestmark = [
    pytest.mark.skipif(CPU_COUNT < 2, reason="one CPU runs tasks in the caller"),
    pytest.mark.xdist_group("processes"),
]
needs_linux = pytest.mark.skipif(sys.platform != "linux", reason="needs signals and priorities")


def run_in_workers(function, tasks):
    return run_tasks(
        "Fitting", function, None, tasks, rows_per_task=10, are_fits=True, holds_gil=True
    )


def run_program(program):
    process = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert (process.returncode, process.stderr) == (0, "")


def test_failure_cancellation_and_reader_crash_spare_other_sessions(tmp_path):
    def wait_for_release(_, number):
        (tmp_path / "started").touch()
        wait_until((tmp_path / "released").exists)
        return number

    class CancellingProgress(Progress):
        def advance_step(self, task_count=1):
            self.done, self.cancelled = self.done + task_count, True

    with ThreadPoolExecutor(1) as session:
        other = session.submit(run_in_workers, wait_for_release, [7])
        wait_until((tmp_path / "started").exists)
        with pytest.raises(ZeroDivisionError):
            run_in_workers(lambda _, number: 1 / number, range(1000))
        with track_progress(progress := CancellingProgress()), pytest.raises(Cancelled):
            run_in_workers(lambda _, number: number, range(1000))
        with pytest.raises(SplitlabError, match="crashed"):
            run_isolated(partial(os._exit, 1), SplitlabError("crashed"))
        (tmp_path / "released").touch()
        assert other.result(timeout=60) == [7] and progress.done < 1000


def test_killed_worker_raises_and_is_replaced():
    with pytest.raises(SplitlabError, match="was killed"):
        run_in_workers(lambda *_: os._exit(1), [0])
    assert os.getpid() not in run_in_workers(lambda *_: os.getpid(), range(3))


def test_isolated_process_is_reused_and_may_print():
    process_id = run_isolated(os.getpid, SplitlabError())
    assert run_isolated(partial(os.write, 1, b"noise"), SplitlabError()) == 5
    assert run_isolated(os.getpid, SplitlabError()) == process_id != os.getpid()


def test_scikit_learn_shares_the_workers_without_warnings():
    run_program("""
import multiprocessing, numpy as np, splitlab
from sklearn.dummy import DummyClassifier
from sklearn.model_selection import cross_val_score
X, y = np.random.default_rng(0).random((20_000, 10)), np.arange(20_000) % 2  # is memory-mapped
def compare_forests():
    return splitlab.compare(X[:60], y[:60], model="forest", n_estimators=3, folds=2, repeats=1)
expected, workers = compare_forests().scores, {*multiprocessing.active_children()}
cross_val_score(DummyClassifier(), X, y, n_jobs=-1)
assert compare_forests().scores == expected
assert workers and workers == {*multiprocessing.active_children()}
""")


@needs_linux
def test_priority_is_lowered_only_on_request_and_if_permitted():
    run_program("""
import os
from splitlab.core.utils.parallel import prioritize_short_tasks, run_tasks
initial = os.nice(0)
def get_priorities(**options):
    get_priority = lambda *_: os.getpriority(os.PRIO_PROCESS, 0)
    return {*run_tasks("Fitting", get_priority, None, range(6), are_fits=True, **options)}
long_fits, forests = {"rows_per_task": 10**6}, {"rows_per_task": 10, "holds_gil": True}
assert get_priorities(**long_fits) == get_priorities(**forests) == {initial}
prioritize_short_tasks()
assert get_priorities(**long_fits) == get_priorities(**forests) == {min(initial + 8, 19)}
def refuse_priority(_):
    raise PermissionError
os.nice = refuse_priority
prioritize_short_tasks()
assert get_priorities(**long_fits) == {initial}
""")


@needs_linux
@pytest.mark.parametrize(
    ("interface", "signal_number"),
    [("command", signal.SIGINT), ("command", signal.SIGTERM), ("python", signal.SIGINT)],
)
def test_signal_during_forest_leaves_no_process(interface, signal_number):
    path = str(DATA_DIRECTORY / "glass.csv")
    calls = {
        "command": f"main(['compare', {path!r}, '--target=type', '--model=forest'])",
        "python": f"splitlab.compare(splitlab.read_table({path!r}), 'type', model='forest')",
    }
    program = f"""
import multiprocessing, signal, splitlab
from splitlab.core.cli.main import main
from splitlab.core.utils.progress import Progress
signal.signal(signal.SIGINT, signal.default_int_handler)
Progress.advance_step = lambda *_: multiprocessing.active_children() and print(flush=True)
{calls[interface]}
"""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", program], **pipes) as process:
        process.stdout.readline()
        children = psutil.Process(process.pid).children()
        process.send_signal(signal_number)
        _, stderr = process.communicate(timeout=60)  # returns when no process holds the pipes
    assert len(children) >= 2
    assert stderr == "Cancelled.\n" if interface == "command" else "KeyboardInterrupt" in stderr
