"""The Splits, Trees and Learn pages, in AppTest and then in Chromium."""

import base64
import re

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

from tests.pages.browser_helpers import click_button, get_main_area, resize_window, upload_frame

# Compares the selected line with Plotly's own position of `threshold`.
IS_LINE_AT_THRESHOLD = """threshold => {
  const chart = document.querySelector('.js-plotly-plot'), axis = chart._fullLayout.xaxis;
  const actual = chart.querySelector('.shapelayer path').getBBox().x;
  return Math.abs(actual - axis._offset - axis.l2p(threshold)) < 1;
}"""


def decode_array(array):
    """Decode an array of a plotly figure's JSON, which is a list or base64 data."""
    if isinstance(array, list):
        return array
    return np.frombuffer(base64.b64decode(array["bdata"]), array["dtype"])


def move_threshold(client, index):
    """Move the threshold slider to the option at `index`."""
    option_count = len(client.find_widget("select_slider", "Split threshold").options)
    return client.set_value("select_slider", "Split threshold", range(option_count)[index])


def open_view(client, view):
    client.app.query_params["view"] = view
    return client.run_until_idle()


def get_trace(client, name):
    """Return the last trace of the first figure whose name starts with `name`."""
    traces = client.figures[0]["data"]
    return next((trace for trace in traces[::-1] if trace.get("name", "").startswith(name)), None)


def get_selected_threshold(client):
    return float(re.search(r"splitlabMoveSplit\(([\d.-]+)\)", client.text)[1])


def test_splits_page_enters_a_branch_and_goes_back(open_app):
    client = open_app(table="cricket").open_page("splits")
    client.set_value("button_group", "Split", "multiway")
    assert "“day” (100% raw, 0% after chance)" in client.text
    client.select_option("Step into a branch", "outlook is Sunny")
    assert "split on “humidity”" in client.text and "0.971 bits" in client.text
    assert "split on “outlook”" in open_view(client, "").text


def test_threshold_curve_matches_the_worked_example_and_back_restores_both(open_app):
    rng, is_missing = np.random.default_rng(0), np.arange(120) < 40
    frame = pd.DataFrame(
        {
            "noise": rng.normal(size=120).round(2),
            "dose": np.where(is_missing, np.nan, np.arange(120) % 8 + 0.5),
            "outcome": np.where(is_missing, "absent", rng.choice(["better", "worse"], 120)),
        }
    )
    client = open_app(table="cricket").open_page("splits").upload_file(frame)
    assert "“dose is missing”" in client.find_html("sl-answer")

    def get_example_text():
        return re.sub("<[^>]*>", "", client.find_html("sl-sums"))

    move_threshold(client, 0)
    gains = []
    for side, branch in (
        ("right (>)", "dose > 0.5 or missing"),
        ("left (≤)", "dose ≤ 0.5 or missing"),
    ):
        client.set_value("radio", "Missing values", f"go {side}")
        assert branch in get_example_text()
        gains.append(float(re.search(r"([\d.]+)% removed", get_example_text())[1]))
        curve = dict(
            zip(*(decode_array(get_trace(client, "Gini")[axis]) for axis in "xy"), strict=True)
        )
        assert curve[get_selected_threshold(client)] == pytest.approx(gains[-1], abs=0.051)
    assert gains[1] > 3 * gains[0]

    client.set_value("radio", "Missing values", "get their own branch")
    assert "dose is missing" in get_example_text()
    client.select_option("Step into a branch", "dose is missing")
    assert "40 rows, all of class “absent”" in client.find_html("sl-answer")
    open_view(client, "")
    assert "dose is missing" in get_example_text()
    client.select_option("Column", "noise")
    assert "noise" in get_example_text()
    move_threshold(client, -1)
    last_branch = f"noise > {client.find_widget('select_slider', 'Split threshold').options[-1]}"
    assert last_branch in get_example_text()
    assert last_branch in client.select_option("Step into a branch", last_branch).find_html(
        "sl-crumbs"
    )
    open_view(client, "")
    assert last_branch in get_example_text()
    assert client.find_widget("selectbox", "Column").value == "noise"
    best_threshold = get_trace(client, "Gini:")["x"][0]
    assert client.figures[0]["layout"]["shapes"][0]["x0"] == get_selected_threshold(client)
    assert get_selected_threshold(client) != best_threshold
    assert get_selected_threshold(client.click_button("Reset split")) == best_threshold


def test_splits_page_marks_thresholds_below_min_samples_leaf(open_app):
    client = open_app(table="penguins", target="species", min_samples_leaf="30").open_page("splits")
    assert np.isnan(decode_array(get_trace(client, "Gini")["y"])[0])
    move_threshold(client, 0)
    assert "one branch has 3 rows, and min_samples_leaf is 30" in client.text


def test_splits_page_reports_tied_splits(open_app):
    frame = pd.DataFrame(
        {"small": [1.5, 2.5, 3.5] * 8, "tenfold": [15, 25, 35] * 8, "outcome": list("abc") * 8}
    )
    answer = open_app(table="cricket").open_page("splits").upload_file(frame).find_html("sl-answer")
    assert "one of 4 splits with equal gain, on “small”, “tenfold”" in answer


def test_trees_page_traces_a_row_swaps_region_axes_and_ignores_an_invalid_view(open_app):
    client = open_app(table="glass", max_depth="null", repeats="1").open_page("trees")
    assert "Fitted on all rows" in client.find_html("sl-answer") and "sl-lit" not in client.text
    assert "with different folds" in client.text
    x, y = (client.find_widget("selectbox", f"Column on the {axis} axis").value for axis in "xy")
    layout = client.select_option("Column on the x axis", y).figures[0]["layout"]
    assert [layout[f"{axis}axis"]["title"]["text"] for axis in "xy"] == [y, x]
    label = "Trace a row that they predict differently"
    row_number = int(client.find_widget("selectbox", label).options[0].removeprefix("Row "))
    client.select_option(label, f"row{row_number - 1}")
    assert "fold that tested it" in client.text and client.text.count("sl-leaf sl-lit") == 2
    for view in ("99999.99999", "row99999", "1.2.3"):
        assert open_view(client, view).text.count('"sl-tree"') == 2


def test_learn_page_says_when_it_skipped_every_column(open_app):
    towns = [f"town {index % 13}" for index in range(130)]
    frame = pd.DataFrame({"town": towns, "y": ["ab"[len(town) % 2] for town in towns]})
    client = open_app(table="cricket").open_page("learn").upload_file(frame)
    client.set_value("button_group", "Lesson", "Grow a tree")
    text = client.set_value("button_group", "Lesson table", "yours").text
    assert "Every column with a gain is skipped" in text and "has 13 values" in text


def test_learn_page_draws_every_lesson(open_app):
    def open_lesson(name):
        return client.set_value("button_group", "Lesson", name).text

    client = open_app(table="penguins").open_page("learn").set_value("number_input", "Classes", 4)
    assert "at most 0.750" in client.text
    assert "“outlook” gains 0.247" in open_lesson("Grow a tree")
    assert "“humidity” gains 0.971" in client.click_button("Next").click_button("Next").text
    assert "344 rows" in client.set_value("button_group", "Lesson table", "yours").text
    assert "Brier score" in open_lesson("Probabilities")
    assert "Gini prefers v" in open_lesson("When they differ")
    assert "gains only 0.029" in open_lesson("Common confusions")


@pytest.mark.browser
@pytest.mark.xdist_group("browser")
def test_branch_of_an_upload_has_a_visible_path_and_follows_back(open_page):
    dashboard = open_page("/splits?table=cricket")
    page = dashboard.page
    frame = pd.DataFrame({"small": [1, 2, 3, 4] * 6, "tenfold": [10, 20, 30, 40] * 6})
    upload_frame(dashboard, frame.assign(outcome=list("aabc") * 6), "branch.csv")
    dashboard.select_option("Column", "tenfold")
    expect(get_main_area(dashboard)).to_contain_text("tenfold > 25")
    expect(page.get_by_test_id("stSliderThumbValue")).to_have_text("25")
    # The slider reruns a fragment, which moves the line of the same chart.
    dashboard.wait_until_idle()
    chart = page.query_selector(".js-plotly-plot")
    page.get_by_role("slider").press("Home")
    expect(get_main_area(dashboard)).not_to_contain_text("tenfold > 25")
    threshold = float(page.get_by_test_id("stSliderThumbValue").inner_text())
    for width in (1280, 1100, 1280):
        resize_window(dashboard, width)
        page.wait_for_function(IS_LINE_AT_THRESHOLD, arg=threshold)
    click_button(dashboard, "Reset split")
    page.wait_for_function(IS_LINE_AT_THRESHOLD, arg=25)
    assert chart.evaluate("chart => chart.isConnected")
    dashboard.select_option("Step into a branch", "tenfold > 25")
    breadcrumbs = page.locator(".sl-crumbs")
    expect(breadcrumbs).to_have_text("All rows › tenfold > 25")
    expect(breadcrumbs).to_be_in_viewport()
    assert re.search(r"\?upload=\w+&view=1\.1\.0\.0$", page.url)
    page.go_back()
    expect(breadcrumbs).to_have_count(0)
    page.go_forward()
    breadcrumbs.get_by_role("button", name="All rows").click()
    expect(breadcrumbs).to_have_count(0)


@pytest.mark.browser
@pytest.mark.xdist_group("browser")
def test_diagrams_open_at_a_divergence_and_by_a_click_and_follow_back(open_page):
    dashboard = open_page("/trees?table=german_credit&class_weight=none&max_depth=6&repeats=1")
    page = dashboard.page
    marks, breadcrumbs = page.locator(".sl-node mark"), page.locator(".sl-crumbs").first
    expect(marks.get_by_text("first divergence")).to_have_count(2)
    dashboard.wait_until_idle()
    gini, entropy = (tree.bounding_box() for tree in page.locator(".sl-tree").all())
    assert gini["x"] + gini["width"] < entropy["x"]
    initial_path = breadcrumbs.text_content()
    page.locator("button.sl-node").first.click()
    expect(breadcrumbs).not_to_have_text(initial_path)
    dashboard.wait_until_idle()
    page.go_back()
    expect(breadcrumbs).to_have_text(initial_path)
    dashboard.get_select_box("Go to a divergence").click()
    option = page.get_by_role("option").last
    rows = re.search(r"\d+ rows", option.inner_text())[0]
    option.click()
    nodes = page.locator(".sl-marked", has_text=rows)
    expect(nodes).to_have_count(2)
    expect(nodes.first).to_be_in_viewport()
