"""The dashboard's baseline: a Streamlit app with only prebuilt charts, a slider, or both."""

import streamlit as st

from core.api import compare
from core.impurity import CRITERIA
from core.io.bundled import bundled_table, load_catalog
from core.reporting.charts.style import PLOTLY_CONFIG
from core.reporting.charts.verdict import (
    plot_calibration,
    plot_tuning_curves,
    render_confusion_matrix,
)
from pages.common.state import DEFAULT_TABLE

VERDICT = compare(bundled_table(DEFAULT_TABLE), load_catalog()[DEFAULT_TABLE].target)
FIGURES = [plot_calibration(VERDICT), plot_tuning_curves(VERDICT)]
MATRICES = [render_confusion_matrix(VERDICT, criterion) for criterion in CRITERIA]


def draw_verdict() -> None:
    for figure in FIGURES:
        st.plotly_chart(figure, config=PLOTLY_CONFIG)
    for matrix in MATRICES:
        st.html(matrix)


def draw_slider() -> None:
    st.html(f'<p class="value">{st.slider("Value", 0, 100, 50)}</p>')


def draw_slider_and_charts() -> None:
    draw_slider()
    draw_verdict()


def run_app() -> None:
    st.set_page_config(layout="wide")
    pages = [
        st.Page(draw_verdict, title="Verdict"),
        st.Page(draw_slider, title="Learn", url_path="learn"),
        st.Page(draw_slider_and_charts, title="Both", url_path="both"),
    ]
    st.navigation(pages, position="top").run()


app = st.App(run_app)
