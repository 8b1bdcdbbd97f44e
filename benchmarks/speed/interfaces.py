"""Latency in the dashboard and on the command line."""

import pickle
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from functools import partial
from itertools import cycle, islice
from pathlib import Path

import pandas as pd
from playwright.sync_api import Browser, Page

from benchmarks.output import print_table
from benchmarks.public_tables import load_table
from core.analysis.options import MODELS
from core.io.bundled import DATA_DIRECTORY, load_catalog
from core.reporting.formatting import capitalize_first, format_duration
from tests.browser import (
    APP_PATH,
    STREAMLIT_COMMAND,
    DashboardPage,
    launch_chromium,
    serve_dashboard,
)

from .grid_search import run_grid_search
from .inputs import make_numeric_frame, read_bundled_csv
from .library import TIMED_MODELS, make_search_plan, measure_seconds, run_comparison, warm_up_joblib

_CLI_MODULE = "core.cli.main"
_SCREENS = ("Data", "Splits", "Trees", "Imbalance", "Timing")
# No other benchmark times these tables.
_INTERFACE_TABLES = {"Ionosphere": "ionosphere", "Household income": "marketing"}
_TIME_VERDICT_RENDER_JS = """async () => {
    const isDrawn = () => document.querySelectorAll('.js-plotly-plot .scatterlayer .point').length
        && document.querySelectorAll('.js-plotly-plot .xtick').length
        && document.body.textContent.includes('Observed rate');
    const start = performance.now();
    [...document.querySelectorAll('a')].filter(a => a.innerText == 'Verdict').at(-1).click();
    while (!isDrawn()) await new Promise(requestAnimationFrame);
    return (performance.now() - start) / 1000;
}"""
# The headline alone can be equal for two tables, so this adds the element below it.
_GET_ANSWER_JS = """() => {
    const box = document.querySelector('[data-stale=false]:has(> * > .sl-answer)');
    return box && box.textContent + box.nextElementSibling?.textContent;
}"""
_HAS_NEW_ANSWER_JS = f"previous => ![null, previous].includes(({_GET_ANSWER_JS})())"
# The sentence above the levers is drawn with their last row, the forest's.
_LEVERS_SELECTOR = "[data-stale=false] .sl-lead"
# Timed from the browser's request, which excludes any debounce of the key press.
_START_SLIDER_TIMER_JS = """selector => {
    const getHtml = () => document.querySelector(selector)?.outerHTML, previous = getHtml();
    const send = WebSocket.prototype.send;
    window.sliderSeconds = new Promise(resolve => {
        WebSocket.prototype.send = async function (message) {
            const start = performance.now();
            (WebSocket.prototype.send = send).call(this, message);
            while ((getHtml() ?? previous) === previous) await new Promise(requestAnimationFrame);
            resolve((performance.now() - start) / 1000);
        };
    });
}"""
_BARE_COMMAND = (*STREAMLIT_COMMAND, str(Path(__file__).with_name("bare_app.py")))


def _open_page(browser: Browser, url: str) -> Page:
    """Open `url` in a new tab, and wait for its second plotly chart."""
    page = browser.new_page(viewport={"width": 1280, "height": 720})
    page.set_default_timeout(600_000)
    page.goto(url)
    page.locator(".js-plotly-plot").nth(1).wait_for()
    return page


def _wait_before_timing(dashboard: DashboardPage) -> None:
    """Wait until the page is idle, after a pause that keeps earlier rendering out of a timing."""
    dashboard.page.wait_for_timeout(300)
    dashboard.wait_until_idle()


def _time_action(dashboard: DashboardPage, action: Callable[[], object]) -> float:
    """Return the seconds from calling `action` until the screen's headline changes."""
    previous_answer, start = dashboard.page.evaluate(_GET_ANSWER_JS), time.perf_counter()
    action()
    dashboard.page.wait_for_function(_HAS_NEW_ANSWER_JS, arg=previous_answer, timeout=600_000)
    return time.perf_counter() - start


def _time_upload(dashboard: DashboardPage, path: Path) -> float:
    file_input = dashboard.page.locator("input[type=file]").first
    return _time_action(dashboard, partial(file_input.set_input_files, path))


def _time_return_to_verdict(page: Page) -> float:
    """Open the Learn screen, then time the navigation back until the charts are drawn."""
    DashboardPage(page).open_screen("Learn")
    page.wait_for_timeout(1200)
    return float(page.evaluate(_TIME_VERDICT_RENDER_JS))


def _time_first_visits(
    dashboard: DashboardPage, path: Path, screens: Sequence[str]
) -> dict[str, float]:
    """Upload `path`, and return the seconds to its verdict and of each screen's first visit."""
    _wait_before_timing(dashboard)
    start = time.perf_counter()
    seconds = {"Upload to verdict": _time_upload(dashboard, path)}
    dashboard.page.locator(_LEVERS_SELECTOR).wait_for(timeout=600_000)
    seconds["To what matters"] = time.perf_counter() - start
    for name in screens:
        seconds[name] = _time_action(dashboard, partial(dashboard.open_screen, name))
    return seconds


def benchmark_dashboard() -> None:
    """Time navigation against a bare Streamlit app, and first visits after an upload."""
    with launch_chromium() as browser, serve_dashboard() as server:
        with serve_dashboard(command=_BARE_COMMAND, working_directory=APP_PATH.parent) as baseline:
            pages = [_open_page(browser, url) for url in (server.url, baseline.url)]
            rounds = [[_time_return_to_verdict(page) for page in pages] for _ in range(21)]
        seconds, baseline_seconds = map(statistics.median, zip(*rounds, strict=True))
        row = {
            "Splitlab": format_duration(seconds),
            "Bare page": format_duration(baseline_seconds),
            "Ratio": f"{seconds / baseline_seconds:.2f}",
        }
        print_table("Going back to the Verdict screen", pd.DataFrame([row]))
        frames = {
            "Cars, 205 rows": read_bundled_csv("cars"),
            "Letters, 20,000": read_bundled_csv("letter"),
            "1,000,000 × 12": make_numeric_frame(1_000_000, 12),
        }
        rows = []
        with tempfile.TemporaryDirectory() as directory:
            for name, frame in frames.items():
                frame.to_csv(path := Path(directory, "table.csv"), index=False)
                with _open_page(browser, server.url) as page:
                    visits = _time_first_visits(DashboardPage(page), path, _SCREENS)
                rows.append({"Table": name} | {key: format_duration(visits[key]) for key in visits})
        print_table("First visits in the browser", pd.DataFrame(rows))


def _time_slider_move(page: Page, selector: str, key: str) -> float:
    """Press `key` on the page's slider, and time the change of the element at `selector`."""
    page.evaluate(_START_SLIDER_TIMER_JS, selector)
    page.keyboard.press(key)
    seconds = float(page.evaluate("window.sliderSeconds"))
    # The rest of the Verdict follows a move of its slider.
    page.wait_for_timeout(600)
    DashboardPage(page).wait_until_settled()
    return seconds


def benchmark_sliders(round_count: int = 21) -> None:
    """Time a move of each slider against a bare page's rerun, without and with prebuilt charts."""
    with (
        launch_chromium() as browser,
        serve_dashboard() as server,
        serve_dashboard(command=_BARE_COMMAND, working_directory=APP_PATH.parent) as baseline,
    ):
        verdict_url = f"{server.url}/?table=magic"
        cases = {
            "Bare slider": (f"{baseline.url}/learn", ".value"),
            "Bare slider and charts": (f"{baseline.url}/both", ".value"),
            "Decision threshold, to its counts": (verdict_url, ".stColumn:has(.stSlider) .sl-note"),
            "Decision threshold, to the whole verdict": (
                verdict_url,
                "body:has([data-test-script-state=notRunning]) .st-key-active-settings .sl-note",
            ),
            "Split threshold, to its line and gains": (
                f"{server.url}/splits?table=magic",
                ".shapelayer path",
            ),
        }
        pages = {}
        for name, (url, _) in cases.items():
            page = pages[name] = browser.new_page(viewport={"width": 1280, "height": 720})
            page.set_default_timeout(600_000)
            page.goto(url)
            page.get_by_role("slider").focus()
            DashboardPage(page).wait_until_settled()
        rounds = pd.DataFrame(
            {
                name: _time_slider_move(pages[name], selector, key)
                for name, (_, selector) in cases.items()
            }
            for key in islice(cycle(("ArrowRight", "ArrowRight", "ArrowLeft")), round_count)
        )
    medians = rounds.median()
    table = {"Time": medians.map(format_duration)}
    table |= {f"÷ {name.lower()}": (medians / medians[name]).round(2) for name in [*cases][:2]}
    print_table("Moving a slider, on 19,020 rows", pd.DataFrame(table).reset_index(names="Slider"))


def benchmark_against_checkout(baseline_directory: Path, round_count: int = 3) -> None:
    """Time an upload of 20,000 rows and its Imbalance screen, here and in another checkout."""
    directories = {"This checkout": APP_PATH.parent, "Baseline": baseline_directory.resolve()}
    rounds: dict[str, list[dict[str, float]]] = {name: [] for name in directories}
    with tempfile.TemporaryDirectory() as directory, launch_chromium() as browser:
        read_bundled_csv("letter").to_csv(path := Path(directory, "table.csv"), index=False)
        for name, root in [*directories.items()] * round_count:
            command = (*STREAMLIT_COMMAND, str(root / "app.py"))
            with (
                serve_dashboard(command=command, working_directory=root) as server,
                _open_page(browser, server.url) as page,
            ):
                rounds[name].append(_time_first_visits(DashboardPage(page), path, ["Imbalance"]))
    medians = pd.DataFrame({name: pd.DataFrame(rounds[name]).median() for name in rounds})
    ratios = (medians["This checkout"] / medians["Baseline"]).round(2)
    table = medians.map(format_duration).assign(Ratio=ratios).reset_index(names="Letters, 20,000")
    print_table("First visits, beside another checkout", table)


def _time_idle_and_loaded(
    browser: Browser, small_path: Path, large_path: Path
) -> tuple[float, float]:
    """Time a small upload on an idle server, and while two sessions fit a large table."""
    with serve_dashboard() as server:
        sessions = [DashboardPage(_open_page(browser, server.url)) for _ in range(4)]
        for session in sessions:
            _wait_before_timing(session)
        idle_seconds = _time_upload(sessions[0], small_path)
        _wait_before_timing(sessions[0])
        for session in sessions[2:]:
            _time_upload(session, large_path)
        loaded_seconds = _time_upload(sessions[1], small_path)
        if not all(session.page.get_by_text("Provisional").count() for session in sessions[2:]):
            raise RuntimeError("A large table finished before the timed upload: use more rows.")
        for session in sessions:
            session.page.close()
    return idle_seconds, loaded_seconds


def benchmark_concurrent_sessions() -> None:
    """Measure how much two sessions with large tables slow down a small upload."""
    with tempfile.TemporaryDirectory() as directory, launch_chromium() as browser:
        large_path, small_path = Path(directory, "large.csv"), Path(directory, "small.csv")
        make_numeric_frame(200_000, 30).to_csv(large_path, index=False)
        read_bundled_csv("cars").to_csv(small_path, index=False)
        rounds = [_time_idle_and_loaded(browser, small_path, large_path) for _ in range(5)]
    idle_seconds, loaded_seconds = map(statistics.median, zip(*rounds, strict=True))
    ratios = sorted(loaded / idle for idle, loaded in rounds)
    row = {
        "Alone": format_duration(idle_seconds),
        "Beside them": format_duration(loaded_seconds),
        "Ratio": f"{statistics.median(ratios):.1f} ({ratios[0]:.1f} to {ratios[-1]:.1f})",
    }
    print_table("205 rows, beside two visitors with 200,000", pd.DataFrame([row]))


def _time_module(module: str, *args: object) -> float:
    """Time `python -m module args` from start to exit."""
    command = [sys.executable, "-m", module, *map(str, args)]
    return measure_seconds(partial(subprocess.run, command, check=True, capture_output=True))


def benchmark_commands() -> None:
    """Time each subcommand on a small and a large bundled table."""
    rows = []
    for entry in (load_catalog()[key] for key in ("cars", "letter")):
        path = DATA_DIRECTORY / entry.file
        seconds = {
            command: _time_module(_CLI_MODULE, command, path, "--target", entry.target)
            for command in ("gain", "compare", "levers", "depth", "trees", "imbalance", "timing")
        }
        seconds = {"inspect": _time_module(_CLI_MODULE, "inspect", path)} | seconds
        durations = {command: format_duration(value) for command, value in seconds.items()}
        rows.append({"Table": entry.title} | durations)
    print_table("Commands, from start to exit", pd.DataFrame(rows))


def _time_models_in_dashboard(path: Path) -> dict[str, float]:
    """Time the tree from the upload, and each other model from its selection in the sidebar."""
    with launch_chromium() as browser, serve_dashboard() as server:
        dashboard = DashboardPage(_open_page(browser, server.url))
        _wait_before_timing(dashboard)
        seconds = {"tree": _time_upload(dashboard, path)}
        for model in TIMED_MODELS[1:]:
            _wait_before_timing(dashboard)
            option = dashboard.find_option("Model", capitalize_first(MODELS[model].label))
            seconds[model] = _time_action(dashboard, option.click)
    return seconds


def _format_speedup(seconds: float, baseline_seconds: float) -> str:
    return f"{format_duration(seconds)}, {baseline_seconds / seconds:.1f}×"


def benchmark_interfaces() -> None:
    """Time one comparison in Python, the command and the dashboard, against a grid search."""
    rows = []
    with tempfile.TemporaryDirectory() as directory:
        path, plan_path = Path(directory, "table.csv"), Path(directory, "plan")
        for name, key in _INTERFACE_TABLES.items():
            load_table(key).to_csv(path, index=False)
            frame, dashboard_seconds = pd.read_csv(path), _time_models_in_dashboard(path)
            for model in TIMED_MODELS:
                plan = make_search_plan(run_comparison(frame, model=model))
                plan_path.write_bytes(pickle.dumps(plan))
                warm_up_joblib()
                warm_baseline = measure_seconds(partial(run_grid_search, frame, plan))
                cold_baseline = _time_module("benchmarks.speed.grid_search", path, plan_path)
                api_seconds = measure_seconds(partial(run_comparison, frame, model=model))
                args = ("compare", path, "--target=y", "--model", model)
                cli_seconds = _time_module(_CLI_MODULE, *args)
                rows.append(
                    {
                        "Table": f"{name}, {len(frame):,} × {frame.shape[1] - 1}",
                        "Model": MODELS[model].label,
                        "Python": _format_speedup(api_seconds, warm_baseline),
                        "Command": _format_speedup(cli_seconds, cold_baseline),
                        "Dashboard": _format_speedup(dashboard_seconds[model], warm_baseline),
                    }
                )
    print_table("The verdict through each interface", pd.DataFrame(rows))
