"""Cookies, reloads, reconnections, history and closed tabs, in Chromium."""

import json
import re
from urllib.parse import urlsplit

import numpy as np
import pandas as pd
import psutil
import pytest
from playwright.sync_api import expect

from core.reporting.verdict import format_verdict_headline
from tests.browser import serve_dashboard
from tests.helpers import make_mixed_frame, to_csv_bytes, wait_until
from tests.pages.browser_helpers import (
    click_button,
    get_main_area,
    open_dashboard,
    open_expander,
    serve_with_hook,
    switch_page,
    upload_frame,
    wait_for_settings,
)

pytestmark = [pytest.mark.browser, pytest.mark.xdist_group("browser")]


def consume_signal(path):
    """Wait for a server hook to create `path`, and delete it."""
    wait_until(path.exists, timeout=300)
    path.unlink()


def test_upload_and_options_survive_a_reload_in_the_same_browser_only(open_page, open_new_visitor):
    dashboard = open_page("/data?table=cricket&seed=7")
    page, settings = dashboard.page, dashboard.active_settings
    wait_for_settings(dashboard, "cricket.csv · target: play · seed: 7")
    upload_frame(dashboard, make_mixed_frame(), "secret.csv")
    expect(settings).to_have_text("secret.csv · target: y · default settings")
    dashboard.select_option("Target", "colour")
    wait_for_settings(dashboard, "target: colour")
    open_expander(dashboard, "Settings")
    dashboard.enter_text("Seed", "3")
    wait_for_settings(dashboard, "seed: 3")
    page.reload()
    wait_for_settings(dashboard, "secret.csv · target: colour · seed: 3")
    query = urlsplit(page.url).query
    assert re.fullmatch(r"upload=[0-9a-f]+", query)

    other_visitor = open_new_visitor(f"/data?{query}")
    expect(other_visitor.answer).to_contain_text("no longer in memory")
    assert "secret" not in other_visitor.page.content()

    # Another file with the same name is isolated from the first.
    other_visitor.upload_file("secret.csv", to_csv_bytes(make_mixed_frame(2, 160)))
    expect(other_visitor.answer).to_contain_text("“secret.csv” has 160 rows")

    click_button(dashboard, "Reset")
    expect(settings).to_have_text("secret.csv · target: colour · default settings")
    expect(dashboard.answer).to_contain_text("“secret.csv” has 150 rows")
    click_button(dashboard, "close icon")
    wait_for_settings(dashboard, "page_blocks")
    expect(settings).not_to_contain_text("secret.csv")
    page.go_back()
    expect(dashboard.answer).to_contain_text("no longer in memory")


def test_test_file_survives_a_reload_and_its_predictions_download(
    open_page, car_frames, car_verdict
):
    (train, test), dashboard = car_frames, open_page("/data?table=cricket")
    upload_frame(dashboard, train, "train.csv")
    dashboard.select_option("Target", "price")
    wait_for_settings(dashboard, "target: price")
    upload_frame(dashboard, test, "test.csv", is_test_file=True)
    switch_page(dashboard, "Verdict")
    dashboard.page.reload()
    expect(dashboard.page.get_by_text("All scores are on the test set")).to_be_visible()
    expect(dashboard.page.get_by_text("scored on 99 rows of “test.csv”")).to_be_attached()
    expect(dashboard.answer).to_have_text(format_verdict_headline(car_verdict))
    predictions = pd.read_csv(dashboard.download_file("Predictions for 102 rows"))["prediction"]
    assert predictions.tolist() == car_verdict.pipeline.predict(test).tolist()


def test_upload_survives_a_reconnection_but_not_a_restart(browser, tmp_path):
    ttl_option = "--server.disconnectedSessionTTL=1"
    with (
        serve_with_hook("signal_session_expiry", tmp_path, ttl_option) as server,
        open_dashboard(browser, f"{server.url}/?table=cricket") as dashboard,
    ):
        page = dashboard.page
        upload_frame(dashboard, make_mixed_frame())
        old_selectbox = dashboard.get_select_box("Target").element_handle()
        page.evaluate("window.isOffline = true; sockets.at(-1).close()")
        consume_signal(tmp_path / "expired")
        page.evaluate("window.isOffline = false")
        # The new session gives every widget a new key.
        page.wait_for_function("element => !element.isConnected", arg=old_selectbox)
        expect(dashboard.get_select_box("Target")).to_be_enabled()
        assert json.loads(dashboard.download_file("JSON").read_text())["target"] == "y"
        dashboard.select_option("Target", "colour")
        expect(dashboard.active_settings).to_contain_text("mine.csv · target: colour")

        server.kill_process_tree()
        with serve_dashboard(port=urlsplit(server.url).port):
            expect(dashboard.answer).to_contain_text("no longer in memory")
            dashboard.upload_file("mine.csv", to_csv_bytes(make_mixed_frame()))
            expect(dashboard.active_settings).to_contain_text("mine.csv")


def test_back_and_forward_undo_and_redo_changes(open_page):
    dashboard, history = open_page("/data?table=Penguins"), []
    page = dashboard.page

    def record_entry(expected):
        wait_for_settings(dashboard, expected)
        history.append(
            (page.url, dashboard.active_settings.inner_text(), dashboard.answer.inner_text())
        )

    record_entry("penguins.csv")
    dashboard.select_option("Target", "island")
    record_entry("island")
    switch_page(dashboard, "Learn")
    record_entry("island")
    upload_frame(dashboard, make_mixed_frame(3), "history.csv")
    record_entry("history.csv")
    open_expander(dashboard, "Settings")
    dashboard.enter_text("Seed", "5")
    record_entry("seed: 5")
    for navigate, entries in ((page.go_back, history[-2::-1]), (page.go_forward, history[1:])):
        for url, settings, answer in entries:
            navigate()
            expect(dashboard.active_settings).to_have_text(settings, use_inner_text=True)
            expect(dashboard.answer).to_have_text(answer, use_inner_text=True)
            dashboard.wait_until_idle()
            assert page.url == url
    expect(dashboard.get_field("Seed")).to_have_value("5")


def test_previous_verdict_is_never_visible_under_the_name_of_a_new_upload(open_page):
    dashboard = open_page("/?table=cricket&repeats=1&n_estimators=2&utm_source=mail")
    wait_for_settings(dashboard, "repeats: 1")
    dashboard.page.evaluate(
        """() => {
            const previous = document.querySelector(".sl-comparison").textContent;
            window.mismatchCount = 0;
            new MutationObserver(() => {
                const table = document.querySelector(".sl-comparison");
                window.mismatchCount += Boolean(
                    document.querySelector(".st-key-active-settings")?.textContent.includes("next.csv")
                    && table?.textContent === previous
                    && table.checkVisibility({visibilityProperty: true})
                );
            }).observe(document.body, {subtree: true, childList: true});
        }"""
    )
    upload_frame(dashboard, make_mixed_frame(), "next.csv")
    assert dashboard.page.evaluate("mismatchCount") == 0


def test_click_during_an_upload_does_not_restore_the_previous_table(open_page, signal_directory):
    dashboard = open_page("/splits?table=zoo")
    page = dashboard.page
    dashboard.upload_file("gated.csv", to_csv_bytes(make_mixed_frame()))
    consume_signal(signal_directory / "read_table.blocked")
    page.evaluate(
        """() => {
            const socket = sockets.at(-1), send = socket.send.bind(socket);
            socket.send = message => { send(message); window.hasSent = true; };
        }"""
    )
    page.get_by_text("Multiway").first.dispatch_event("click")
    page.wait_for_function("window.hasSent")
    (signal_directory / "read_table.open").touch()
    expect(get_main_area(dashboard)).to_contain_text("Multiway splits of 150 rows")
    dashboard.wait_until_idle()
    expect(dashboard.active_settings).to_have_text("gated.csv · target: y · default settings")
    expect(dashboard.error_alert).to_have_count(0)
    # The shared tab keeps this selection.
    page.get_by_text("Binary (scikit-learn)").click()
    expect(get_main_area(dashboard)).to_contain_text("Binary splits of 150 rows")


def test_provisional_result_survives_cancel_and_a_closed_tab_stops_its_job(browser, tmp_path):
    ttl_option = "--server.disconnectedSessionTTL=2"
    with (
        serve_with_hook("add_gates", tmp_path, ttl_option) as server,
        open_dashboard(browser, f"{server.url}/data?table=cricket") as dashboard,
    ):
        page = dashboard.page
        cancel_button = page.get_by_role("button", name="Cancel")
        restart_button = page.get_by_role("button", name="Start again")
        provisional_badge = page.get_by_text("Provisional")
        upload_frame(dashboard, make_mixed_frame(row_count=600), "large.csv")
        expect(dashboard.answer).to_contain_text("600 rows")
        dashboard.open_screen("Imbalance")
        expect(provisional_badge).to_be_visible()
        expect(get_main_area(dashboard).get_by_role("combobox")).to_be_visible()
        expect(dashboard.answer).to_contain_text("of the rows")
        provisional_answer = dashboard.answer.inner_text()

        (tmp_path / "compute_final_verdict.open").touch()
        consume_signal(tmp_path / "sweep_imbalance.blocked")
        expect(cancel_button).to_have_count(1)
        cancel_button.dispatch_event("click")
        consume_signal(tmp_path / "sweep_imbalance.cancelled")
        dashboard.wait_until_idle()
        for name in ("Data", "Imbalance"):
            switch_page(dashboard, name)
        expect(restart_button).to_have_count(1)
        expect(cancel_button).to_have_count(0)
        expect(provisional_badge).to_be_visible()
        expect(dashboard.answer).to_have_text(provisional_answer)

        (tmp_path / "sweep_imbalance.blocked").unlink(missing_ok=True)
        restart_button.click()
        consume_signal(tmp_path / "sweep_imbalance.blocked")
        expect(cancel_button).to_have_count(1)
        url = page.url
        page.goto("about:blank")
        consume_signal(tmp_path / "sweep_imbalance.cancelled")

        (tmp_path / "sweep_imbalance.open").touch()
        page.goto(url)
        dashboard.wait_until_idle()
        expect(dashboard.answer).to_contain_text("of the rows")
        expect(provisional_badge).to_have_count(0)


def test_upload_is_not_written_to_disk_and_its_memory_is_released(browser, tmp_path):
    frame = pd.DataFrame(np.random.default_rng(0).random((40_000, 50))).add_prefix("x")
    path = tmp_path / "big.csv"
    byte_count = path.write_bytes(to_csv_bytes(frame.assign(y=["a", "b"] * 20_000)))
    with serve_dashboard("--server.disconnectedSessionTTL=4") as server:
        process = psutil.Process(server.pid)
        listening_ips = {
            socket.laddr.ip for socket in process.net_connections() if socket.status == "LISTEN"
        }
        with open_dashboard(browser, f"{server.url}/data") as dashboard:
            dashboard.wait_until_idle()
            initial_write_bytes = process.io_counters().write_bytes
            dashboard.page.locator("input[type=file]").first.set_input_files(path)
            expect(dashboard.answer).to_contain_text("40,000 rows")
            assert process.io_counters().write_bytes - initial_write_bytes < byte_count / 10
            peer_ips = {socket.raddr.ip for socket in process.net_connections() if socket.raddr}
            loaded_rss = process.memory_info().rss
            click_button(dashboard, "close icon")
            wait_for_settings(dashboard, "page_blocks")
        assert listening_ips == peer_ips == {"127.0.0.1"}
        wait_until(lambda: loaded_rss - process.memory_info().rss > byte_count)
