"""The documented command for sharing, bound to 127.0.0.1, with Streamlit's IP lookups mocked."""

import re
import shlex
from contextlib import closing
from http.client import HTTPConnection
from urllib.parse import urlsplit

import pytest

from tests.helpers import ROOT
from tests.pages.browser_helpers import open_dashboard, serve_with_hook, wait_for_settings

pytestmark = pytest.mark.xdist_group("browser")


@pytest.fixture(scope="module")
def home_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("home")
    # Streamlit offers to install its skills if it finds a coding agent's directory.
    (directory / ".claude").mkdir()
    return directory


@pytest.fixture(scope="module")
def shared_server(home_directory):
    line = re.search(r"splitlab (--server.address .*)", (ROOT / "docs/screens.md").read_text())[1]
    options = [*shlex.split(line.replace("0.0.0.0", "127.0.0.1")), "--server.headless=false"]
    with serve_with_hook("mock_network_lookups", home_directory, *options) as server:
        yield server


def get_handshake_status(server, host, origin):
    """Send `host` and `origin` as headers only; the connection always goes to `server`."""
    port = urlsplit(server.url).port
    headers = {
        "Host": f"{host}:{port}",
        "Origin": origin or f"http://{host}:{port}",
        "Connection": "Upgrade",
        "Upgrade": "websocket",
        "Sec-WebSocket-Version": "13",
        "Sec-WebSocket-Key": "A" * 22 + "==",
    }
    with closing(HTTPConnection("127.0.0.1", port)) as connection:
        connection.request("GET", "/_stcore/stream", headers=headers)
        return connection.getresponse().status


@pytest.mark.parametrize(
    ("host", "origin", "expected"),
    [
        ("my-laptop", None, 101),
        ("127.0.0.1", None, 101),
        ("localhost", None, 101),
        ("other.invalid", None, 403),
        ("127.0.0.1", "http://other.invalid", 403),
        ("127.0.0.1", "http://127.0.0.1:1", 403),
        ("127.0.0.1", "null", 403),
    ],
)
def test_host_and_origin_are_checked_without_an_ip_lookup(
    shared_server, home_directory, host, origin, expected
):
    assert get_handshake_status(shared_server, host, origin) == expected
    assert not (home_directory / "looked_up").exists()


@pytest.mark.browser
def test_verdict_path_redirects_and_streamlit_skills_prompt_is_hidden(shared_server, browser):
    with open_dashboard(browser, f"{shared_server.url}/verdict?table=cricket") as dashboard:
        wait_for_settings(dashboard, "cricket.csv")
        assert dashboard.page.url == f"{shared_server.url}/?table=cricket"
        assert "skills" not in dashboard.page.locator("body").inner_text().lower()
