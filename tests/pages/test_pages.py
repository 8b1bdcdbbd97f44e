"""The content and controls of each page, in AppTest."""

import re
import threading

import numpy as np
import pandas as pd
import pytest

from app import PAGE_NAMES
from core.analysis import provisional
from core.api import compare
from core.io.bundled import bundled_table, load_catalog
from core.reporting.verdict import format_verdict_headline
from core.utils.progress import get_progress
from pages.common import results
from pages.common.state import DEFAULT_TABLE
from tests.helpers import ROOT, make_mixed_frame, to_csv_bytes, wait_until


def test_default_table_shows_the_api_verdict_and_the_effect_of_class_weights(open_app):
    client, target = open_app(), load_catalog()[DEFAULT_TABLE].target
    assert format_verdict_headline(compare(bundled_table(DEFAULT_TABLE), target)) in client.text
    assert "class weighting helps" in client.open_page("imbalance").text
    assert "These gains use no class weights." in client.open_page("splits").text


def test_large_table_shows_a_provisional_verdict_and_can_be_cancelled(open_app, monkeypatch):
    client, can_finish = open_app(table="cricket"), threading.Event()

    def compute_when_released(*args):
        assert can_finish.wait(600)
        get_progress().check_cancelled()
        return provisional.compute_final_verdict(*args)

    monkeypatch.setattr(provisional, "SAMPLE_ROWS", 100)
    monkeypatch.setattr(results, "is_large", lambda _: True)
    monkeypatch.setattr(results, "compute_final_verdict", compute_when_released)
    frame = make_mixed_frame(row_count=600)
    client.app.file_uploader[0].set_value(("t.csv", to_csv_bytes(frame), "text/csv"))
    wait_until(lambda: "Provisional" in client.run_once().text, timeout=300)
    assert "sl-answer" in client.text and client.app.get("progress")
    assert "Provisional" in client.click_button("Cancel").text
    client.workspace.jobs.discard_cancelled_jobs()
    client.app.switch_page(str(ROOT / "pages" / "timing.py"))
    wait_until(lambda: "Provisional" in client.run_once().text, timeout=300)
    assert [button.label for button in client.app.button].count("Cancel") == 1
    assert len(set(re.findall(r"(\d+)(?: of 600)? rows", client.text))) == 1
    client.click_button("Cancel").open_page("verdict")
    can_finish.set()
    assert format_verdict_headline(compare(frame, "y")) in client.click_button("Start again").text
    assert "Provisional" not in client.text


def test_data_page_restores_a_column_and_changes_the_header_row(open_app):
    client = open_app(table="cricket").open_page("data").click_button("Include")
    assert "day" in client.workspace.dataset.features
    client.upload_file(make_mixed_frame()).set_value("number_input", "Header row (0: none)", 0)
    assert len(client.workspace.dataset.table.frame) == 151


def test_imbalance_page_uses_the_focus_class_and_names_the_other_metric(open_app):
    client = open_app(table="page_blocks", metric="f1", sample="2000", repeats="1")
    text = client.open_page("imbalance").text
    assert "“picture” is 0.5% of the rows" in text and "F1 of “picture” changes by" in text
    assert "not the score above" in text and "In the sample in use" in text


def test_evidence_page_lists_a_public_table_once_and_folds_plots_without_evidence(open_app):
    client = open_app(table="glass").open_page("evidence")
    assert len(re.findall(r"Glass\b", client.text)) == 1
    cards = [body for body in client.html_elements if "Depends on" in body][1:]
    folded = [expander for expander in client.app.expander if expander.label == "Plot"]
    assert len(folded) == sum("No evidence" in card for card in cards) > 0


def test_evidence_page_adds_the_current_table_to_the_stored_results(open_app):
    client = open_app(table="cricket").open_page("evidence")
    assert re.search(r"Across [5-9]\d real tables", client.find_html("sl-answer"))
    assert "excluded from the means" in client.text
    assert "Yours: cricket.csv" in client.text
    traces = client.figures[0]["data"]
    assert "Your table" in [trace.get("name") for trace in traces if trace.get("showlegend", True)]


def make_wide_frame():
    values = np.random.default_rng(0).normal(size=(16, 400)).round(2)
    return pd.DataFrame(values).add_prefix("item").assign(y=["a", "b"] * 8)


def make_high_cardinality_frame():
    codes = np.arange(4000) % 2000
    towns = [f"item{code}" for code in codes]
    return pd.DataFrame({"town": towns, "x": codes % 7, "y": codes % 3 > 0})


def make_tiny_frame():
    return pd.DataFrame({"x": [1, 1, 2, 2], "when": ["2024-01-01", None] * 2, "y": list("abab")})


def make_uninformative_frame():
    return pd.DataFrame({"x": [1, 1, 2, 2] * 5, "y": list("abab") * 5})


@pytest.mark.parametrize(
    "make_frame",
    [make_wide_frame, make_high_cardinality_frame, make_tiny_frame, make_uninformative_frame],
)
def test_extreme_tables_render_on_every_page(open_app, make_frame):
    client = open_app(table="cricket").open_page("data").upload_file(make_frame())
    client.set_value("number_input", "Folds", 2).set_value("number_input", "Repeats", 1)
    assert client.workspace.state.file.catalog_key is None
    # Evidence ignores the folds and repeats, so it would dominate the run time.
    for name in [name for name in PAGE_NAMES if name != "evidence"]:
        is_too_small = (make_frame, name) == (make_tiny_frame, "imbalance")
        assert client.open_page(name).find_html("sl-alert" if is_too_small else "sl-answer")
        # No page lists all columns or categories.
        assert len(set(re.findall(r"item\d+", client.text))) <= 200 and len(client.text) < 200_000
    client.set_value("button_group", "Lesson", "Grow a tree")
    client.set_value("button_group", "Lesson table", "yours").open_page("splits")
    assert "Multiway" in client.set_value("button_group", "Split", "multiway").text
