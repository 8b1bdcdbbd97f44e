"""The Imbalance page: whether a rarer class changes the verdict."""

from functools import partial

import plotly.graph_objects as go
import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from core.analysis.class_metrics import compute_precision_recall_curves, make_class_table
from core.analysis.imbalance import Imbalance, sweep_imbalance
from core.analysis.verdict import Verdict
from core.reporting import imbalance as reporting
from core.reporting.charts import experiments as charts
from core.utils.validation import SplitlabError
from pages.common.controls import bind_value
from pages.common.display import (
    draw_alert,
    draw_answer,
    draw_chart,
    draw_csv_download,
    draw_heading,
    draw_note,
    draw_table,
    draw_text,
)
from pages.common.results import poll_analysis
from pages.common.workspace import get_workspace


def run_sweep(verdict: Verdict, class_name: str) -> tuple[Verdict, Imbalance | SplitlabError]:
    """Sweep the class's share. An error is returned, so that the per-class scores still show."""
    try:
        return verdict, sweep_imbalance(verdict, class_name)
    except SplitlabError as error:
        return verdict, error


def plot_class_curves(verdict: Verdict, class_name: str) -> go.Figure:
    class_index = verdict.dataset.get_class_index(class_name)
    curves = compute_precision_recall_curves(verdict, class_index)
    return charts.plot_precision_recall(curves, make_class_table(verdict)["share"][class_index])


def draw_sweep(verdict: Verdict, sweep: Imbalance, summary: DeltaGenerator) -> None:
    with summary:
        draw_answer(reporting.format_imbalance_headline(sweep))
        draw_text(reporting.describe_rarer_class(sweep))
    left, right = st.columns(2, gap="medium")
    with left:
        draw_chart(charts.plot_imbalance_scores, sweep)
    with right:
        draw_chart(charts.plot_imbalance_differences, sweep)
    draw_note(reporting.describe_imbalance_method(sweep))
    with st.expander("Scores at each share"):
        draw_table(reporting.tabulate_sweep(sweep))
        draw_csv_download("imbalance", sweep.to_frame, dataset=verdict.dataset)


def draw_class_metrics(verdict: Verdict, class_name: str) -> None:
    draw_heading(
        "Per-class scores",
        "Cross-validated scores of the verdict's models, without undersampling, in percent.",
    )
    draw_text(reporting.describe_class_balance(verdict))
    draw_table(reporting.tabulate_classes(verdict))
    draw_csv_download("classes", partial(make_class_table, verdict), dataset=verdict.dataset)
    draw_heading("Precision-recall curve")
    draw_chart(plot_class_curves, verdict, class_name)


def draw_page() -> None:
    workspace, summary, selector = get_workspace(), st.container(), st.container()
    dataset = workspace.dataset
    class_name = workspace.state.get_class_to_vary(dataset)
    with summary:
        result = poll_analysis("sweep", run_sweep, class_name)
    selector.selectbox(
        "Class to vary",
        width=300,
        **bind_value(
            "rare class",
            class_name,
            lambda name: {"rare_class": name},
            options=dataset.class_counts,
        ),
    )
    if not result:
        return
    verdict, sweep = result
    if isinstance(sweep, SplitlabError):
        with summary:
            draw_alert(str(sweep))
    else:
        draw_sweep(verdict, sweep, summary)
    draw_class_metrics(verdict, class_name)


draw_page()
