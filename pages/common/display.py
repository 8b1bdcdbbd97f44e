"""Draw text, charts, tables, downloads and layout blocks.

Streamlit renders Markdown in labels, headings and alerts. Text that may contain a name from the
user's table must therefore go through these functions, or into options and data frames.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import Any
from urllib.parse import urlencode

import pandas as pd
import plotly.graph_objects as go
import streamlit as st

from core.diagnostics.findings import Finding
from core.preprocessing.dataset import Dataset
from core.reporting import blocks, html
from core.reporting.charts.style import PLOTLY_CONFIG
from core.reporting.export import mark_file_name, mark_frame, to_csv_bytes
from core.reporting.formatting import estimate_text_width

from .controls import bind_button
from .jobs import ContentFactory
from .workspace import get_workspace

MAX_DISPLAYED_ROWS = 500
MAX_DISPLAYED_COLUMNS = 100
# In characters: the widest text that fits a default column, and the longest text measured.
_MAX_DEFAULT_WIDTH = 48
_MAX_MEASURED_LENGTH = 80


def draw_answer(text: str) -> None:
    """Draw the one-sentence answer that opens a page."""
    st.html(html.render_paragraph(text, "answer"))


def draw_text(text: str, badge: str = "") -> None:
    st.html(html.render_paragraph(text, badge=badge))


def draw_note(text: str, badge: str = "") -> None:
    st.html(html.render_paragraph(text, "note", badge))


def draw_alert(text: str) -> None:
    st.html(html.render_paragraph(text, "alert"))


def draw_cards(cards: Sequence[blocks.Card]) -> None:
    draw_blocks([blocks.Cards(cards)])


def draw_table(frame: pd.DataFrame) -> None:
    draw_blocks([frame])


def draw_heading(title: str, help: str | None = None) -> None:
    """Draw a subheading. Both arguments are Markdown, so they must not contain user text."""
    st.subheader(title, anchor=False, help=help)


def draw_figure(figure: go.Figure | str, key: str | None = None) -> None:
    """Draw a plotly figure or an HTML chart."""
    if isinstance(figure, str):
        st.html(figure)
    else:
        st.plotly_chart(figure, config=PLOTLY_CONFIG, key=key)


def draw_chart(make_figure: Callable[..., go.Figure | str], *args: Any, key: str = "") -> None:
    """Draw `make_figure(*args)`, which is cached until `args` change."""
    name = f"{make_figure.__name__}{key}"
    draw_figure(get_workspace().jobs.get_or_compute(name, args, lambda: make_figure(*args)), name)


def draw_fragment(name: str, draw: Callable[[], None]) -> None:
    """Call `draw` in a fragment: a widget that it draws reruns only `draw`, not the page."""
    _run_fragment(get_workspace().register_callback(name, draw))


@st.fragment
def _run_fragment(draw: Callable[[], None]) -> None:
    draw()


def draw_dataframe(frame: pd.DataFrame) -> None:
    """Draw the first rows and columns of `frame` in a scrollable grid."""
    head = frame.iloc[:MAX_DISPLAYED_ROWS, :MAX_DISPLAYED_COLUMNS]
    # A categorical column would send all its categories to the browser, including unused ones.
    head = head.astype(dict.fromkeys(head.select_dtypes("category").columns, "str"))
    st.dataframe(head, hide_index=True, placeholder="", column_config=_get_column_config(head))
    if head.shape != frame.shape:
        st.caption(f"The first {len(head):,} rows and {head.shape[1]:,} columns are shown.")


def _get_column_config(frame: pd.DataFrame) -> dict[str, Any]:
    """Widen the columns with long text, which Streamlit truncates at about 60 characters."""
    config = {}
    for name, column in frame.items():
        texts = {value[:_MAX_MEASURED_LENGTH] for value in column if isinstance(value, str)}
        if (width := max(map(estimate_text_width, [str(name), *texts]))) > _MAX_DEFAULT_WIDTH:
            config[str(name)] = st.column_config.Column(width=round(7 * width) + 30)
    return config


def draw_download(
    label: str,
    file_name: str,
    make_content: ContentFactory,
    help: str | None = None,
    *,
    dataset: Dataset | None = None,
) -> None:
    """Draw a deferred download button. A provisional `dataset` marks the file name."""
    file_name = mark_file_name(file_name, dataset) if dataset else file_name
    st.download_button(
        label,
        get_workspace().downloads.register_download(file_name, make_content),
        file_name,
        key=file_name,
        on_click="ignore",
        icon=":material/download:",
        help=help,
    )


def draw_csv_download(
    name: str,
    make_frame: Callable[[], pd.DataFrame],
    label: str = "CSV",
    *,
    dataset: Dataset | None = None,
) -> None:
    """Draw a download button for a frame. A provisional `dataset` marks the name and the rows."""

    def make_content() -> bytes:
        return to_csv_bytes(mark_frame(make_frame(), dataset) if dataset else make_frame())

    draw_download(label, f"splitlab-{name}.csv", make_content, dataset=dataset)


def draw_blocks(layout: Iterable[blocks.Block]) -> None:
    """Draw the layout blocks that the dashboard shares with the report and the terminal."""
    for block in layout:
        match block:
            case Finding():
                _draw_finding(block)
            case blocks.Heading():
                draw_heading(block.title, block.help)
            case blocks.Chart():
                draw_chart(block.draw, *block.args, key=block.key)
                if block.caption:
                    draw_note(block.caption)
            case blocks.ComparisonTable():
                link_query = urlencode(get_workspace().query_params)
                st.html(html.render_comparison_table(block, link_query))
            case blocks.Actions():
                _draw_actions(block)
            case blocks.SideBySide():
                for column, side in zip(st.columns(2, gap="medium"), block.sides, strict=True):
                    with column:
                        draw_blocks(side)
            case _:
                st.html(html.render_blocks([block]))


def _draw_finding(finding: Finding) -> None:
    with st.container(horizontal=True, vertical_alignment="center", wrap=False):
        draw_note(finding.text, badge="Check")
        if finding.action:
            st.button(finding.action, **bind_button(finding.kind, options=finding.remedy))


def _draw_actions(actions: blocks.Actions) -> None:
    if actions.items:
        with st.container(horizontal=True):
            for label, options in actions.items:
                st.button(label, **bind_button(label, options=options))
