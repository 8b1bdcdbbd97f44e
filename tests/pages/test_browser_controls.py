"""Navigation, downloads, and the controls whose behaviour depends on the frontend, in Chromium."""

import json
import re
from urllib.parse import parse_qsl, urlsplit

import pandas as pd
import pytest
from playwright.sync_api import expect

from core.api import compare
from core.reporting.verdict import format_verdict_headline
from pages.common.state import parse_query_params
from tests.helpers import DATA_DIRECTORY, HOSTILE_STRINGS, make_hostile_frame
from tests.pages.browser_helpers import (
    focus_editor_cell,
    get_editor_cell,
    open_dashboard,
    open_expander,
    open_growth_lesson,
    switch_page,
    upload_frame,
    wait_for_settings,
)

pytestmark = [pytest.mark.browser, pytest.mark.xdist_group("browser")]

CARS_PATH = DATA_DIRECTORY / "cars.csv"
CHART_SELECTOR = ".js-plotly-plot, .sl-drawing"
ANSWERS_BY_PAGE = {
    "Data": "The models use",
    "Splits": "would",
    "Trees": "Fitted on all rows",
    "Imbalance": "of the rows",
    "Timing": "times as long",
    "Evidence": "real tables",
    "Learn": "Impurity is",
}


def assert_no_injected_markup(page):
    selector = "img[src*=':9'], a[href*=':9'], a[href='//x'], a[*|href='//x'], .katex, .sl-text i"
    assert page.evaluate("selector => document.querySelectorAll(selector).length", selector) == 0


def test_navigation_keeps_the_query_params(open_page):
    dashboard = open_page("/splits?table=penguins&target=island")
    expect(dashboard.answer).to_contain_text("species is")
    dashboard.open_screen("Data")
    expect(dashboard.answer).to_contain_text("to predict “island”")
    expect(dashboard.page).to_have_url(re.compile(r"/data\?table=penguins&target=island"))


def test_upload_from_a_deep_link_renders_every_page_and_user_text_is_never_markup(
    open_new_visitor, browser, tmp_path
):
    dashboard, report_path = open_new_visitor("/data"), tmp_path / "report.html"
    page, frame = dashboard.page, make_hostile_frame()
    upload_frame(dashboard, frame, f"{HOSTILE_STRINGS[0]}.csv".replace("/", "_"))
    for name, answer in ANSWERS_BY_PAGE.items():
        switch_page(dashboard, name)
        expect(dashboard.answer).to_contain_text(answer)
        expect(dashboard.answer).to_be_in_viewport()
        if name == "Learn":
            open_growth_lesson(dashboard)
            expect(page.get_by_text("On 120 rows")).to_be_attached()
        expect(page.locator(CHART_SELECTOR).first).to_be_visible()
        dashboard.wait_until_idle()
        assert_no_injected_markup(page)
        if name == "Splits":
            open_expander(dashboard, "All gains")
            expect(page.get_by_role("cell", name=HOSTILE_STRINGS[2], exact=True)).to_be_attached()
            names = pd.read_csv(dashboard.download_file("CSV"))["name"].tolist()
            assert f"'{HOSTILE_STRINGS[3]}" in names
    switch_page(dashboard, "Verdict")
    expect(dashboard.answer).to_have_text(
        format_verdict_headline(compare(frame, HOSTILE_STRINGS[6]))
    )
    expect(page.get_by_text(f"classes of “{HOSTILE_STRINGS[6]}”")).to_be_visible()
    expect(page.locator(".js-plotly-plot")).to_have_count(2)
    assert_no_injected_markup(page)
    assert "sys.argv[1]" in dashboard.download_file("Python script").read_text()
    dashboard.download_file("Report").rename(report_path)
    dashboard.select_option("Target", HOSTILE_STRINGS[5])
    expect(page.locator(".sl-alert")).to_contain_text("“<b>constant</b>”")
    assert_no_injected_markup(page)

    with open_dashboard(browser, report_path.as_uri()) as report:
        expect(report.page.locator(".js-plotly-plot, .sl-matrix")).to_have_count(4)
        expect(report.page.get_by_role("cell", name=HOSTILE_STRINGS[2])).to_be_attached()
        assert_no_injected_markup(report.page)


def test_column_editor_excludes_columns(open_page):
    dashboard = open_page("/data?table=cricket")
    expect(dashboard.answer).to_contain_text("and 4 columns")
    for row_index, feature_count in ((1, 3), (2, 2)):
        focus_editor_cell(dashboard, row_index, 0)
        dashboard.page.keyboard.press("Space")
        expect(dashboard.answer).to_contain_text(f"and {feature_count} columns")
    expect(dashboard.page.get_by_text("“temp” is excluded (your choice)")).to_be_visible()


def test_column_type_is_stored_in_the_url_or_rejected_by_name(open_page):
    def set_column_type(row_index, column_type):
        focus_editor_cell(dashboard, row_index, 2)
        dashboard.page.keyboard.press("Enter")
        dashboard.page.get_by_role("option", name=column_type).click()

    dashboard = open_page("/data?table=cricket")
    set_column_type(1, "number")
    expect(dashboard.error_alert).to_contain_text(re.compile("Nothing was changed.*“outlook”"))
    dashboard.wait_until_idle()
    expect(get_editor_cell(dashboard, 1, 2)).to_have_text("category")
    dashboard.select_option("Table in use", "Cars")
    wait_for_settings(dashboard, "cars.csv")
    expect(get_editor_cell(dashboard, 0, 1)).to_have_text("symboling")
    set_column_type(0, "category")
    wait_for_settings(dashboard, "types: symboling as category")
    query_params = dict(parse_qsl(urlsplit(dashboard.page.url).query))
    assert parse_query_params(query_params).kinds == {"symboling": "category"}


def test_rejection_is_in_the_viewport_and_reverts_its_control(open_page):
    dashboard = open_page("/data?table=cricket")
    dashboard.upload_file("mine.csv", CARS_PATH.read_bytes())
    wait_for_settings(dashboard, "mine.csv")
    open_expander(dashboard, "Read options")
    dashboard.get_select_box("Separator").evaluate("box => box.scrollIntoView({block: 'center'})")
    dashboard.select_option("Separator", "tab")
    expect(dashboard.error_alert).to_contain_text("“mine.csv” cannot be read that way")
    expect(dashboard.answer).not_to_be_in_viewport()
    expect(dashboard.error_alert).to_be_in_viewport(ratio=1)
    expect(dashboard.get_select_box("Separator")).to_have_value("")
    dashboard.upload_file("bad.pdf", b"%PDF-1.7 ...")
    expect(dashboard.error_alert).to_contain_text("“bad.pdf” was not loaded")
    expect(dashboard.page.get_by_test_id("stSidebar")).not_to_contain_text("bad.pdf")
    expect(dashboard.active_settings).to_contain_text("mine.csv")


def test_double_click_applies_only_the_first_button(open_page):
    dashboard = open_page("/data?table=cricket")
    page = dashboard.page
    frame = pd.DataFrame({"x": [1, 2, 3] * 20, "same": 1, "zero": 0, "y": ["a", "b"] * 30})
    upload_frame(dashboard, frame, "constant.csv")
    buttons = page.get_by_role("button", name="Include")
    expect(buttons).to_have_count(2)
    buttons.first.hover()
    for click_count in (1, 2):
        page.mouse.down(click_count=click_count)
        page.mouse.up(click_count=click_count)
        wait_for_settings(dashboard, "included: same")
    # Changes apply in order, so a later one shows that the second click requested none.
    dashboard.select_option("Model", "Pruned")
    wait_for_settings(dashboard, "model: pruned")
    expect(buttons).to_have_count(1)


def test_download_right_after_typing_uses_the_typed_value(open_page):
    dashboard = open_page("/?table=cars&target=price&bins=[9000]&repeats=1")
    dashboard.get_field("Edges").fill("10000, 20000")
    assert "over 20000" in json.loads(dashboard.download_file("JSON").read_text())["classes"]
