import sys
from contextlib import ExitStack

import pandas as pd
import pytest

from core.api import compare
from pages.common import results
from pages.common.uploads import UPLOAD_STORE
from tests.browser import launch_chromium
from tests.helpers import DATA_DIRECTORY
from tests.pages.app_client import AppClient
from tests.pages.browser_helpers import (
    assert_no_violation,
    navigate_to,
    open_dashboard,
    serve_with_hook,
)
from tests.pages.server_hooks import shrink_workloads


@pytest.fixture(autouse=True)
def use_small_workloads(monkeypatch):
    """Give this process the defaults of the test servers, so that their results are equal."""
    shrink_workloads(monkeypatch)


@pytest.fixture
def open_app(monkeypatch):
    """Return a function that opens the dashboard in AppTest at the given query parameters."""
    # The levers would dominate every test's run time. A browser test covers them.
    monkeypatch.setattr(results, "poll_levers", lambda _: (None, None))
    monkeypatch.setattr(UPLOAD_STORE, "_uploads", {})
    # AppTest leaves its script as `__main__`, which a process spawned later would execute.
    monkeypatch.setitem(sys.modules, "__main__", sys.modules["__main__"])
    return AppClient


@pytest.fixture(scope="session")
def signal_directory(tmp_path_factory):
    return tmp_path_factory.mktemp("signals")


@pytest.fixture(scope="session")
def server(signal_directory):
    with serve_with_hook("add_gates", signal_directory) as server:
        yield server


@pytest.fixture(scope="session")
def browser():
    with launch_chromium() as browser:
        yield browser


@pytest.fixture(scope="session")
def shared_tab(server, browser):
    with open_dashboard(browser, f"{server.url}/data?table=cricket") as dashboard:
        yield dashboard


@pytest.fixture
def open_page(shared_tab):
    """Return a function that opens a path in the shared tab: a new tab costs seconds of CPU."""
    yield lambda path: navigate_to(shared_tab, path)
    assert_no_violation(shared_tab)


@pytest.fixture
def open_new_visitor(server, browser):
    """Return a function that opens a path of the shared server in a new browser context."""
    with ExitStack() as stack:
        yield lambda path="": stack.enter_context(open_dashboard(browser, server.url + path))


@pytest.fixture(scope="session")
def car_frames():
    """Return the cars table split into a training frame and a test frame."""
    cars = pd.read_csv(DATA_DIRECTORY / "cars.csv")
    return cars[::2].reset_index(drop=True), cars[1::2].reset_index(drop=True)


@pytest.fixture
def car_verdict(car_frames, use_small_workloads):
    return compare(car_frames[0], "price", test=car_frames[1])
