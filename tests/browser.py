"""Start the dashboard and drive it in Chromium, for tests and benchmarks."""

import os
import re
import shutil
import socket
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import psutil
from playwright.sync_api import Browser, Locator, Page, sync_playwright

APP_PATH = Path(__file__).parents[1] / "app.py"
STREAMLIT_COMMAND = (sys.executable, "-m", "streamlit", "run")
_LOCAL_ONLY_FLAGS = ["--server.address=127.0.0.1", "--browser.gatherUsageStats=false"]
_OFFLINE_FLAGS = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
_BUSY_SELECTOR = (
    "[data-test-script-state=running], [data-testid=stProgress], [data-stale=true], "
    "[data-testid=stSkeleton]"
)
_STARTUP_TIMEOUT_SECONDS = 60
_POLL_SECONDS = 0.1


@dataclass(frozen=True)
class Server:
    """A running Streamlit process and its URL."""

    url: str
    process: subprocess.Popen[bytes]

    @property
    def pid(self) -> int:
        return self.process.pid

    def kill_process_tree(self) -> None:
        """Kill the server and its worker processes, which would otherwise be orphaned."""
        if self.process.poll() is None:
            workers = psutil.Process(self.pid).children(recursive=True)
            self.process.kill()
            self.process.wait()
            for worker in workers:
                with suppress(psutil.NoSuchProcess):
                    worker.kill()


def _wait_for_port(port: int, process: subprocess.Popen[bytes]) -> None:
    """Wait until `port` accepts connections, `process` exits or the startup timeout expires."""
    for _ in range(round(_STARTUP_TIMEOUT_SECONDS / _POLL_SECONDS)):
        with socket.socket() as client:
            if client.connect_ex(("127.0.0.1", port)) == 0:
                return
        with suppress(subprocess.TimeoutExpired):
            process.wait(_POLL_SECONDS)
            return


@contextmanager
def serve_dashboard(
    *options: str,
    command: Sequence[str] = (*STREAMLIT_COMMAND, str(APP_PATH)),
    working_directory: Path | None = None,
    port: int = 0,
) -> Iterator[Server]:
    """Run `command` on 127.0.0.1 with extra Streamlit `options`; `port=0` selects a free port."""
    with socket.create_server(("127.0.0.1", port)) as probe:
        port = probe.getsockname()[1]
    args = [*command, f"--server.port={port}", "--server.headless=true", *_LOCAL_ONLY_FLAGS]
    args += options
    with subprocess.Popen(args, cwd=working_directory, stdout=subprocess.DEVNULL) as process:
        server = Server(f"http://127.0.0.1:{port}", process)
        try:
            _wait_for_port(port, process)
            yield server
        finally:
            server.kill_process_tree()


def find_chromium() -> str | None:
    """Return the executable named by the CHROMIUM environment variable, or one on the PATH."""
    names = (os.environ.get("CHROMIUM", "chromium"), "chromium-browser", "google-chrome")
    return next(filter(None, map(shutil.which, names)), None)


@contextmanager
def launch_chromium() -> Iterator[Browser]:
    """Run a headless Chromium with background networking disabled."""
    with (
        sync_playwright() as driver,
        driver.chromium.launch(executable_path=find_chromium(), args=_OFFLINE_FLAGS) as browser,
    ):
        yield browser


def _make_label_pattern(label: str) -> re.Pattern[str]:
    """Match a widget's label, with or without the parameter name that follows it."""
    return re.compile(rf"^{re.escape(label)}( \(`?\w+`?\))?$")


class DashboardPage:
    """A page object for the dashboard in one browser tab."""

    def __init__(self, page: Page) -> None:
        page.set_default_timeout(120_000)
        self.page = page
        self.answer = page.locator(".sl-answer").last
        self.active_settings = page.locator(".st-key-active-settings")
        self.error_alert = page.locator(".st-key-rejection .sl-alert")

    def wait_until_idle(self) -> None:
        """Wait until an answer is present and no script run is in progress.

        A run starts some time after its input event: wait for the event's visible effect first.
        """
        self.answer.wait_for(state="attached")
        self.wait_until_settled()

    def wait_until_settled(self) -> None:
        """Wait until no script run or job is in progress, also on a page without an answer."""
        self.page.wait_for_function("busy => !document.querySelector(busy)", arg=_BUSY_SELECTOR)

    def open_screen(self, name: str) -> None:
        self.page.get_by_role("link", name=name, exact=True).click()

    def upload_file(self, name: str, content: bytes, is_second_file: bool = False) -> None:
        """Upload `content` as a CSV file to the page's first or second file input."""
        self.wait_until_idle()
        file_input = self.page.locator("input[type=file]").nth(int(is_second_file))
        file_input.set_input_files({"name": name, "mimeType": "text/csv", "buffer": content})

    def get_select_box(self, label: str) -> Locator:
        """Locate a select box once idle: during a run, a replaced box is still in the DOM."""
        self.wait_until_idle()
        return self.page.get_by_role("combobox", name=_make_label_pattern(label))

    def get_field(self, label: str) -> Locator:
        self.wait_until_idle()
        return self.page.get_by_label(_make_label_pattern(label))

    def find_option(self, label: str, option: str) -> Locator:
        """Open the select box `label` and locate `option`, without clicking it."""
        select_box = self.get_select_box(label)
        select_box.click()
        select_box.fill(option)
        return self.page.get_by_role("option", name=option).first

    def select_option(self, label: str, option: str) -> None:
        self.find_option(label, option).click()

    def enter_text(self, label: str, text: str) -> None:
        self.get_field(label).fill(text)
        self.page.keyboard.press("Enter")

    def download_file(self, label: str) -> Path:
        """Click the download button `label` and return the path of the saved file."""
        self.wait_until_idle()
        with self.page.expect_download() as download:
            self.page.get_by_test_id("stMain").get_by_role("button", name=label).click()
        return download.value.path()
