"""Browser actions that wait for their own effect, so that no test needs a fixed delay."""

import re
import sys
from contextlib import contextmanager
from urllib.parse import urlsplit

from playwright.sync_api import expect

from tests.browser import DashboardPage, serve_dashboard
from tests.helpers import ROOT, to_csv_bytes

expect.set_options(timeout=120_000)


# Spinners and skeletons take as much CPU time as the rest of a page load.
DISABLE_ANIMATIONS = """const sheet = new CSSStyleSheet();
sheet.replaceSync("*, ::before, ::after {animation: none !important; transition: none !important}");
document.adoptedStyleSheets.push(sheet);"""
# True once the window has the given width and every plotly chart has been redrawn to fit.
IS_RESIZED = """width => innerWidth === width
  && document.getAnimations().every(animation => animation.playState !== 'running')
  && [...document.querySelectorAll('.stPlotlyChart')].every(chart => {
    const svg = chart.querySelector('.main-svg'), container = chart.closest('.stElementContainer');
    return svg && Math.abs(svg.getAttribute('width') - container.clientWidth) <= 1;
  })"""
# Records every WebSocket, and makes new connections fail while `isOffline` is set.
TRACK_SOCKETS = """window.sockets = [];
window.WebSocket = class extends WebSocket {
    constructor(url, ...args) {
        super(window.isOffline ? url.replace("stream", "nothing") : url, ...args);
        sockets.push(this);
    }
};"""


@contextmanager
def open_dashboard(browser, url):
    """Open `url` as a new visitor; fail on a request to another host, a dialog or an exception."""
    viewport = {"width": 1280, "height": 720}
    with browser.new_context(viewport=viewport, reduced_motion="reduce") as context:
        page, violations, own_host = context.new_page(), [], urlsplit(url).netloc

        def check_request(request):
            parts = urlsplit(request.url)
            if parts.scheme not in ("data", "blob") and parts.netloc != own_host:
                violations.append(request.url)

        foreign_url = re.compile(rf"^https?://(?!{re.escape(own_host)}/)")
        context.route(foreign_url, lambda route: route.abort())
        page.on("request", check_request)
        page.on("websocket", check_request)
        page.on("dialog", lambda dialog: (violations.append(dialog.message), dialog.dismiss()))
        page.add_init_script(DISABLE_ANIMATIONS + TRACK_SOCKETS)
        dashboard = DashboardPage(page)
        dashboard.violations = violations
        page.goto(url)
        yield dashboard
        assert_no_violation(dashboard)


def assert_no_violation(dashboard):
    violations = dashboard.violations.copy()
    dashboard.violations.clear()
    assert violations == []
    assert dashboard.page.get_by_test_id("stException").count() == 0


def navigate_to(dashboard, path):
    """Open `path` as Back would. It replaces the whole state, and gives every widget a new key."""
    dashboard.wait_until_idle()
    old_widget = dashboard.page.query_selector("[data-testid=stSidebar] [role=combobox]")
    dashboard.page.evaluate(
        """path => {
            document.querySelector("[data-testid=stMain]").scrollTo(0, 0);
            history.pushState(null, "", path);
            dispatchEvent(new PopStateEvent("popstate"));
        }""",
        path,
    )
    dashboard.page.wait_for_function("element => !element?.isConnected", arg=old_widget)
    dashboard.wait_until_idle()
    return dashboard


def serve_with_hook(hook_name, directory, *options):
    """Serve the dashboard with a hook of `server_hooks.py`, which signals through `directory`."""
    command = [sys.executable, "-m", "tests.pages.server_hooks", hook_name, str(directory)]
    return serve_dashboard(*options, command=command, working_directory=ROOT)


def get_main_area(dashboard):
    return dashboard.page.get_by_test_id("stMain")


def wait_for_settings(dashboard, expected):
    """Wait until the active settings contain `expected` and the run that drew them has ended."""
    expect(dashboard.active_settings).to_contain_text(expected)
    dashboard.wait_until_idle()


def upload_frame(dashboard, frame, name="mine.csv", is_test_file=False):
    dashboard.upload_file(name, to_csv_bytes(frame), is_test_file)
    wait_for_settings(dashboard, name)


def switch_page(dashboard, name):
    """Open the page `name` and wait for its results. The URL changes once its run has started."""
    dashboard.open_screen(name)
    path = "" if name == "Verdict" else name.lower()
    expect(dashboard.page).to_have_url(re.compile(rf":\d+/{path}(\?|$)"))
    dashboard.wait_until_idle()


def click_button(dashboard, label):
    dashboard.wait_until_idle()
    dashboard.page.get_by_role("button", name=label).first.click()


def wait_for_animations(dashboard):
    dashboard.page.wait_for_function(
        "() => document.getAnimations().every(animation => animation.playState !== 'running')"
    )


def resize_window(dashboard, width):
    dashboard.page.set_viewport_size({"width": width, "height": 720})
    dashboard.page.wait_for_function(IS_RESIZED, arg=width)


def open_expander(dashboard, title):
    dashboard.wait_until_idle()
    summary = dashboard.page.locator("summary").get_by_text(title, exact=True)
    details = summary.locator("xpath=ancestor::details[1]")
    # An earlier test may have opened it in the shared tab.
    if details.get_attribute("open") is None:
        summary.click()
    expect(details).to_have_attribute("open", "")
    wait_for_animations(dashboard)


def open_growth_lesson(dashboard):
    """On the Learn page, open “Grow a tree” for the table in use."""
    main_area = get_main_area(dashboard)
    for label, effect in (
        ("Grow a tree", "Step 1 of"),
        ("Table in use", "The multiway tree stops after"),
    ):
        main_area.get_by_text(label, exact=True).first.click()
        expect(main_area).to_contain_text(effect)
        dashboard.wait_until_idle()


def get_editor_cell(dashboard, row_index, column_index):
    """Locate a cell of the column editor in the accessibility tree behind its canvas."""
    grid = dashboard.page.get_by_test_id("stDataFrame").first
    return grid.get_by_test_id(f"glide-cell-{column_index}-{row_index}")


def focus_editor_cell(dashboard, row_index, column_index):
    """Move the keyboard focus to a cell of the column editor.

    The grid loads lazily and moves the focus to the selected cell after a debounce. Until then it
    drops input, or reselects the previous cell, so each step waits for the focus.
    """
    dashboard.wait_until_idle()
    expect(get_editor_cell(dashboard, row_index, 0)).to_be_attached()
    grid = dashboard.page.get_by_test_id("stDataFrame").first
    grid.click(position={"x": 6, "y": 52 + 35 * row_index})
    for index in range(column_index + 1):
        if index:
            dashboard.page.keyboard.press("ArrowRight")
        expect(get_editor_cell(dashboard, row_index, index)).to_be_focused()
