"""The Verdict page in Chromium: its first viewport, links, threshold slider and buttons."""

import re

import pytest
from playwright.sync_api import expect

from tests.helpers import make_mixed_frame
from tests.pages.browser_helpers import click_button, upload_frame, wait_for_settings

pytestmark = [pytest.mark.browser, pytest.mark.xdist_group("browser")]


def test_comparison_precedes_findings_and_its_links_keep_the_upload(open_page):
    dashboard, frame = open_page("/data?table=cricket"), make_mixed_frame(n_classes=2)
    page, table = dashboard.page, dashboard.page.locator(".sl-comparison").first
    labels = frame["y"].map("a_long_class_name_that_has_no_space_to_wrap_at_{}".format)
    upload_frame(
        dashboard, frame.assign(leak=frame["y"].factorize()[0] * 2.5, y=labels), "leak.csv"
    )
    dashboard.open_screen("Verdict")
    for element in (table, page.locator(".sl-badge").first, dashboard.answer):
        expect(element).to_be_in_viewport(ratio=1)
    page.evaluate("window.isSameDocument = true")
    table.get_by_role("link", name="Mean leaves").click()
    expect(page).to_have_url(re.compile(r"/trees\?upload="))
    wait_for_settings(dashboard, "leak.csv")
    assert page.evaluate("window.isSameDocument")


def test_threshold_slider_changes_the_counts_and_resets(open_page):
    dashboard = open_page("/?table=penguins&target=sex&repeats=1&n_estimators=5")
    page = dashboard.page
    flagged = page.get_by_role("row", name="Flagged").locator("span").first
    dashboard.wait_until_idle()
    initial_count = flagged.inner_text()
    page.get_by_role("slider").press("End")
    expect(page).to_have_url(re.compile("threshold=1"))
    expect(flagged).not_to_have_text(initial_count)
    assert int(flagged.inner_text()) < int(initial_count)
    wait_for_settings(dashboard, "threshold: 1")
    click_button(dashboard, "Reset threshold")
    expect(flagged).to_have_text(initial_count)
    expect(page).not_to_have_url(re.compile("threshold"))


def test_offered_change_applies_with_one_click_and_updates_the_constructor(open_page):
    dashboard = open_page("/?table=glass&max_depth=1&repeats=1&n_estimators=5")
    page = dashboard.page
    score, code = page.locator(".sl-main span").first, page.locator(".sl-code").first
    action = page.locator(".sl-lead").inner_text().split(". ")[1].removesuffix(".")
    initial_score = score.inner_text()
    expect(code).to_contain_text(re.compile(r"max_depth=1\b"))
    click_button(dashboard, action)
    expect(code).not_to_contain_text(re.compile(r"max_depth=1\b"))
    assert float(score.inner_text()) > float(initial_score) + 1
    page.context.grant_permissions(["clipboard-read"])
    dashboard.wait_until_idle()
    code.get_by_role("button").click()
    assert page.evaluate("navigator.clipboard.readText()") == code.locator("pre").inner_text()
