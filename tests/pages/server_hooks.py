"""Run the dashboard with a hook that signals to a test through files in a directory.

Usage: python -m tests.pages.server_hooks HOOK_NAME DIRECTORY [STREAMLIT_OPTIONS]
"""

import os
import sys
import webbrowser
from dataclasses import replace
from pathlib import Path

import pytest

from core.analysis import evidence, levers, timing
from core.cli.main import main
from core.model_selection import splits
from core.utils import parallel
from core.utils.progress import get_progress
from tests.helpers import wait_until


def shrink_workloads(monkeypatch):
    """Use fewer folds, trees and timing rounds by default. The library's tests cover the sizes."""
    add_forest_lever, forest_options = levers.add_forest_lever, evidence.VARIANTS["forest"]

    def add_small_forest_lever(result):
        settings = replace(result.verdict.settings, n_estimators=2)
        return add_forest_lever(replace(result, verdict=replace(result.verdict, settings=settings)))

    monkeypatch.setattr(levers, "add_forest_lever", add_small_forest_lever)
    monkeypatch.setitem(evidence.VARIANTS, "forest", replace(forest_options, n_estimators=2))
    monkeypatch.setattr(splits, "_DEFAULT_COUNTS", ((1_000, 3, 2), *splits._DEFAULT_COUNTS))
    monkeypatch.setattr(timing, "_MAX_ROUNDS", timing._MIN_ROUNDS)
    # Starting a worker process takes longer than these forests.
    monkeypatch.setattr(parallel, "_can_start_processes", lambda: False)


def add_gate(directory, owner, name, is_gated):
    """Block calls of `owner.name` whose first argument `is_gated`, until NAME.open exists.

    A blocked call creates NAME.blocked, and NAME.cancelled if its job is cancelled.
    """
    function = getattr(owner, name)

    def is_open():
        if get_progress().cancelled:
            (directory / f"{name}.cancelled").touch()
            get_progress().check_cancelled()
        (directory / f"{name}.blocked").touch()
        return (directory / f"{name}.open").exists()

    def call_when_open(first, *args, **kwargs):
        if is_gated(first):
            wait_until(is_open, timeout=600)
        return function(first, *args, **kwargs)

    setattr(owner, name, call_when_open)


def add_gates(directory):
    """Gate the reading of gated.csv, and the verdict and the sweep on all rows of large.csv."""
    from core.analysis import imbalance, provisional
    from pages.common.state import State

    def is_full_table(dataset):
        return dataset.table.name == "large.csv" and not dataset.is_provisional

    provisional.SAMPLE_ROWS, provisional.is_large = 200, is_full_table
    add_gate(directory, provisional, "compute_final_verdict", is_full_table)
    add_gate(
        directory, imbalance, "sweep_imbalance", lambda verdict: is_full_table(verdict.dataset)
    )
    add_gate(directory, State, "read_table", lambda state: state.file.name == "gated.csv")


def signal_session_expiry(directory):
    """Create the file `expired` when a disconnected session's workspace is released."""
    from pages.common.workspace import Workspace

    release_resources = Workspace.release_resources

    def release_and_signal(workspace):
        release_resources(workspace)
        (directory / "expired").touch()

    Workspace.release_resources = release_and_signal


def mock_network_lookups(directory):
    """Use `directory` as HOME, and replace Streamlit's IP lookups by creating `looked_up`."""
    os.environ["HOME"] = str(directory)
    from streamlit import net_util

    net_util.get_external_ip = net_util.get_internal_ip = (directory / "looked_up").touch
    webbrowser.open = print


if __name__ == "__main__":
    shrink_workloads(pytest.MonkeyPatch())
    globals()[sys.argv.pop(1)](Path(sys.argv.pop(1)))
    main()
