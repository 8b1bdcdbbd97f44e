"""Drive the dashboard through Streamlit's AppTest, without a browser."""

import html
import json
import re
from pathlib import Path

from streamlit.testing.v1 import AppTest

from tests.helpers import ROOT, to_csv_bytes, wait_until

TIMEOUT_SECONDS = 300


class AppClient:
    """One session. Each action waits for its background jobs, and returns the client."""

    def __init__(self, **query_params):
        entry_path = Path(__file__).with_name("entry.py")
        self.app = AppTest.from_file(str(entry_path), default_timeout=TIMEOUT_SECONDS)
        self.app.query_params.update(query_params)
        self.run_until_idle()

    @property
    def workspace(self):
        return self.app.session_state["workspace"]

    @property
    def html_elements(self):
        bodies = (element.proto.body for element in self.app.get("html"))
        return [html.unescape(body) for body in bodies if not body.startswith("<style>")]

    @property
    def text(self):
        return " ".join(self.html_elements)

    @property
    def figures(self):
        return [json.loads(chart.proto.spec) for chart in self.app.get("plotly_chart")]

    def find_html(self, css_class):
        """Return the first HTML element of the page that uses `css_class`."""
        pattern = re.compile(rf'class="([^"]* )?{css_class}[ "]')
        return next(filter(pattern.search, self.html_elements))

    def find_widget(self, widget_type, label):
        """Find a widget by its label, with or without the parameter name that follows it."""
        widgets = self.app.get(widget_type)
        return next(
            widget for widget in widgets if label in (widget.label, widget.label.split(" (`")[0])
        )

    def run_once(self):
        assert not self.app.run().exception
        return self

    def run_until_idle(self):
        """Rerun the script whenever its jobs have ended, until it draws no progress bar."""

        def is_idle():
            if not self.run_once().app.get("progress"):
                return True
            jobs = list(self.workspace.jobs._jobs.values())
            wait_until(lambda: not any(job.is_running for job in jobs), TIMEOUT_SECONDS)
            return False

        wait_until(is_idle, TIMEOUT_SECONDS)
        return self

    def open_page(self, name):
        self.app.switch_page(str(ROOT / "pages" / f"{name}.py"))
        return self.run_until_idle()

    def set_value(self, widget_type, label, value):
        self.find_widget(widget_type, label).set_value(value)
        return self.run_until_idle()

    def select_option(self, label, value):
        return self.set_value("selectbox", label, value)

    def click_button(self, label):
        self.find_widget("button", label).click()
        return self.run_until_idle()

    def upload_file(self, content, name="t.csv", is_test_file=False):
        """Upload `content`: bytes, or a frame as CSV."""
        content = content if isinstance(content, bytes) else to_csv_bytes(content)
        self.app.file_uploader[int(is_test_file)].set_value((name, content, "text/csv"))
        return self.run_until_idle()

    def download_file(self, label):
        """Return the content of a deferred download, which AppTest itself never generates."""
        file_name = self.find_widget("download_button", label).key
        return self.workspace.downloads._factories[file_name]()
