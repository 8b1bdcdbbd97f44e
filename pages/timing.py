"""The Timing page: whether entropy is slower to fit on this table."""

import streamlit as st

from core.analysis.timing import Timing, time_verdict
from core.analysis.verdict import Verdict
from core.preprocessing.dataset import Dataset
from core.reporting.timing import build_timing_layout
from pages.common.display import draw_blocks, draw_csv_download
from pages.common.results import poll_analysis
from pages.common.workspace import get_workspace

# Timing takes about thirty serial fits, so a large table is sampled by default.
SAMPLE_ROWS = 10_000
MAX_UNSAMPLED_ROWS = 20_000


def measure_timing(verdict: Verdict, use_all_rows: bool) -> tuple[Dataset, Timing]:
    dataset = verdict.dataset if use_all_rows else verdict.dataset.limit_rows(SAMPLE_ROWS)
    return verdict.dataset, time_verdict(verdict, dataset)


def draw_page() -> None:
    workspace = get_workspace()
    use_all_rows = workspace.dataset.row_count <= MAX_UNSAMPLED_ROWS or st.toggle(
        "Time all rows, not a sample", key="time all", persist_state="session"
    )
    if not (result := poll_analysis("timing", measure_timing, use_all_rows, use_threshold=False)):
        return
    dataset, timing = result
    draw_blocks(build_timing_layout(timing))
    with st.container(horizontal=True):
        st.button("Measure again", on_click=workspace.jobs.discard_job, args=("timing full",))
        draw_csv_download("timing", timing.to_frame, dataset=dataset)


draw_page()
