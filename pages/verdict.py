"""The Verdict page: which criterion to use, by how much, and with what certainty."""

from functools import partial

import streamlit as st

from core import api
from core.analysis.class_metrics import get_effective_threshold
from core.analysis.cv_results import CVResults
from core.analysis.test_set import find_test_set_problem, score_if_labelled
from core.analysis.verdict import Verdict
from core.io.table import Table
from core.preprocessing.new_rows import NewRows, encode_new_rows
from core.reporting.export import build_reproduction_blocks, to_json, to_parquet_bytes
from core.reporting.levers import build_levers_section, build_partial_lever_blocks
from core.reporting.script import make_script
from core.reporting.verdict import (
    build_detail_blocks,
    build_model_blocks,
    build_summary_blocks,
    describe_threshold,
)
from core.reporting.verdict_tables import build_threshold_table
from core.utils.text import format_count
from core.utils.validation import SplitlabError
from pages.common.controls import bind_button, bind_value
from pages.common.display import (
    draw_alert,
    draw_blocks,
    draw_csv_download,
    draw_download,
    draw_fragment,
    draw_heading,
    draw_note,
)
from pages.common.results import (
    apply_current_threshold,
    poll_analysis,
    poll_levers,
    poll_verdict,
    schedule_rerun,
)
from pages.common.workspace import get_workspace

_THRESHOLD_STEP = 0.001


def apply_test_table(verdict: Verdict, table: Table) -> tuple[Verdict, NewRows | SplitlabError]:
    """Encode `table`, and score the verdict on it if it can be a test set.

    A change of target or columns can make `table` invalid; the original verdict then stands.
    """
    try:
        new_rows = encode_new_rows(verdict.dataset, table)
    except SplitlabError as error:
        return verdict, error
    return score_if_labelled(verdict, new_rows), new_rows


def draw_predictions(verdict: Verdict, new_rows: NewRows | SplitlabError) -> None:
    if isinstance(new_rows, SplitlabError):
        draw_alert(f"The second file is not used. {new_rows}")
        return
    with st.container(horizontal=True, vertical_alignment="center"):
        # A provisional verdict's model is fitted on a sample, so it offers no predictions.
        if verdict.dataset is get_workspace().dataset:
            label = f"Predictions for {format_count(len(new_rows.X), 'row')}"
            draw_csv_download("predictions", lambda: verdict.predict(new_rows), label)
            draw_download(
                "Parquet",
                "splitlab-predictions.parquet",
                lambda: to_parquet_bytes(verdict.predict(new_rows)),
                "The same predictions with exact values. The CSV puts an apostrophe before text "
                "that a spreadsheet would evaluate.",
            )
        if reason := find_test_set_problem(verdict, new_rows):
            draw_note(f"{reason}, so the scores come from the first file.")
    # For a test set, the warnings are already among the findings.
    for message in new_rows.warnings if reason else ():
        draw_alert(message)


def draw_threshold(results: CVResults) -> None:
    """Draw the slider of a two-class verdict. Without `threshold`, it shows the model's own.

    This is a fragment, so a move updates the counts at once, and the rest of the page afterwards.
    """
    workspace = get_workspace()
    has_moved = bool(workspace.pending_changes)
    workspace.apply_pending_changes()
    threshold = workspace.model_options.threshold
    results = results.replace_threshold(threshold)
    slider_column, table_column = st.columns([1, 2], gap="medium")
    with table_column:
        draw_blocks([build_threshold_table(results)])
    with slider_column:
        st.slider(
            "Minimum probability (`threshold`)",
            min_value=min(_THRESHOLD_STEP, threshold or 1.0),
            max_value=1.0,
            step=_THRESHOLD_STEP,
            format="%.3f",
            **bind_value(
                "threshold",
                threshold or max(get_effective_threshold(results), _THRESHOLD_STEP),
                lambda value: {"options": {"threshold": value}},
            ),
        )
        draw_note(describe_threshold(results))
        st.button(
            "Reset threshold",
            disabled=threshold is None,
            **bind_button("reset threshold", options={"threshold": None}),
        )
        if has_moved:
            schedule_rerun()


def draw_levers(verdict: Verdict) -> None:
    """Draw the levers that reuse the verdict's fits, and add the forest's when it is available."""
    tree_levers, levers = poll_levers(verdict)
    if tree_levers:
        draw_blocks(
            build_levers_section(levers) if levers else build_partial_lever_blocks(tree_levers)
        )


def draw_main_downloads(verdict: Verdict, data_path: str | None) -> None:
    with st.container(horizontal=True):
        draw_download(
            "Report",
            "splitlab-report.html",
            lambda: api.report(verdict),
            "One HTML file that opens offline. It holds no rows of your table.",
            dataset=verdict.dataset,
        )
        draw_download(
            "Python script",
            "splitlab_model.py",
            lambda: make_script(verdict, data_path),
            "Run it beside your file: it reproduces both scores and fits the recommended model.",
            dataset=verdict.dataset,
        )


def draw_data_downloads(verdict: Verdict) -> None:
    dataset = verdict.dataset
    with st.container(horizontal=True):
        draw_csv_download("scores", verdict.to_frame, "Scores CSV", dataset=dataset)
        draw_csv_download("curves", verdict.details.curves.to_frame, "Curves CSV", dataset=dataset)
        draw_download("JSON", "splitlab-verdict.json", lambda: to_json(verdict), dataset=dataset)


def draw_page() -> None:
    snapshot, verdict, new_rows = get_workspace().snapshot, None, None
    if snapshot.test_table is None:
        verdict = poll_verdict()
    elif result := poll_analysis(
        "test set", apply_test_table, snapshot.test_table, use_threshold=False
    ):
        verdict, new_rows = apply_current_threshold("test set", result[0]), result[1]
    if not verdict:
        return
    file = snapshot.state.file
    data_path = str(file.content) if file.catalog_key else None
    draw_blocks(build_summary_blocks(verdict))
    with st.container():
        if new_rows:
            draw_predictions(verdict, new_rows)
    with st.container():
        if len(verdict.dataset.classes) == 2:
            draw_heading("Decision threshold")
            draw_fragment("threshold", partial(draw_threshold, verdict.details.results))
    with st.container():
        draw_levers(verdict)
    draw_blocks(build_model_blocks(verdict))
    draw_main_downloads(verdict, data_path)
    draw_blocks(build_detail_blocks(verdict))
    draw_blocks(build_reproduction_blocks(verdict, data_path))
    draw_data_downloads(verdict)


draw_page()
