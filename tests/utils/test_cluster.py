import os
from pathlib import Path

import pytest
from distributed import Client, LocalCluster

import splitlab
from splitlab.core.utils import cluster as cluster_module
from splitlab.core.utils.parallel import run_tasks
from tests.helpers import DATA_DIRECTORY, make_mixed_frame

LOCAL = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
IN_THREADS = LOCAL | {"processes": False, "protocol": "tcp://"}


def run_fits(function, shared):
    return run_tasks("Fitting", function, shared, range(4), rows_per_task=10**6, are_fits=True)


@pytest.fixture
def short_timeout(monkeypatch):
    monkeypatch.setattr(cluster_module, "_TIMEOUT_SECONDS", 1)


def test_results_are_identical_and_matrix_is_scattered_once(monkeypatch):
    scattered, scatter = [], Client.scatter

    def record_scatter(self, data, **options):
        scattered.append(type(data).__name__)
        return scatter(self, data, **options)

    def compare_other_models():
        ensembles = [{"model": model, "n_estimators": 4} for model in ("forest", "extra_trees")]
        return [
            splitlab.compare(frame, "y", folds=3, repeats=1, **options).to_dict()
            for options in ({"model": "pruned_tree"}, *ensembles)
        ]

    frame = make_mixed_frame(row_count=400)
    local = splitlab.imbalance(frame, "y", folds=3, repeats=2)
    local_verdicts = compare_other_models()
    monkeypatch.setattr(Client, "scatter", record_scatter)
    with LocalCluster(n_workers=2, **LOCAL) as dask, splitlab.cluster(dask.scheduler_address):
        remote = splitlab.imbalance(frame, "y", folds=3, repeats=2)
        assert dask.scheduler.n_tasks > 12 and scattered == ["TrainingData"]
        remote_verdicts = compare_other_models()
    assert remote.to_dict() == local.to_dict()
    assert remote.verdict.to_dict() == local.verdict.to_dict()
    assert remote_verdicts == local_verdicts


def test_command_fits_on_scheduler(run_json, run_command):
    args = ("compare", DATA_DIRECTORY / "glass.csv", "--target", "type", "--repeats", 1)
    with LocalCluster(n_workers=1, **IN_THREADS) as dask:
        assert run_json(*args, "--scheduler", dask.scheduler_address) == run_json(*args)
        assert dask.scheduler.n_tasks > 4
    status, _, stderr = run_command(*args, "--scheduler", "no-such-protocol://127.0.0.1:9")
    assert status == 2 and "No Dask scheduler responds" in stderr


def test_scheduler_without_workers_gives_one_line_error(run_command, short_timeout):
    with LocalCluster(n_workers=0, **IN_THREADS) as dask:
        args = ("--target", "play", "--scheduler", dask.scheduler_address)
        status, stdout, stderr = run_command("compare", DATA_DIRECTORY / "cricket.csv", *args)
    assert (status, stdout, stderr.count("\n")) == (2, "", 1) and "has no workers" in stderr


def test_tasks_are_retried_after_worker_crash_up_to_max_attempts(tmp_path, monkeypatch):
    def crash_once(directory, number):
        if number == 2 and not Path(directory, "crashed").exists():
            Path(directory, "crashed").touch()
            os._exit(1)
        return number**2

    monkeypatch.setattr(cluster_module, "_MAX_ATTEMPTS", 2)
    with LocalCluster(n_workers=1, **LOCAL) as dask, splitlab.cluster(dask.scheduler_address):
        assert run_fits(crash_once, str(tmp_path)) == [0, 1, 4, 9]
        assert (tmp_path / "crashed").exists()
        with pytest.raises(splitlab.SplitlabError, match="stopped 2 times"):
            run_fits(lambda *_: os._exit(1), "table")


@pytest.mark.parametrize(
    ("stopped", "message"), [("workers", "no workers"), ("scheduler", "stopped responding")]
)
def test_stopped_cluster_raises(stopped, message, short_timeout):
    shared = "table"
    with LocalCluster(n_workers=1, **IN_THREADS) as dask, splitlab.cluster(dask.scheduler_address):
        assert run_fits(lambda _, number: number, shared) == [0, 1, 2, 3]
        if stopped == "scheduler":
            dask.close()
        else:
            dask.scale(0)
            dask.sync(dask.scheduler.remove_worker, *dask.scheduler.workers, stimulus_id="test")
        with pytest.raises(splitlab.SplitlabError, match=message):
            run_fits(lambda _, number: number, shared)
