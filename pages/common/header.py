"""The top of every page: navigation links, the active settings, and a rejected change."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from core.preprocessing.values import format_value
from core.reporting.html import COPY_SCRIPT, STYLESHEET
from core.utils.text import format_list

from .controls import bind_button
from .display import draw_alert, draw_answer, draw_note, draw_text
from .forms import draw_read_options
from .state import DEFAULT_TABLE, get_bundled_file
from .transitions import RejectedChange
from .uploads import UPLOAD_TTL_HOURS
from .workspace import Workspace

_DIRECTORY = Path(__file__).parent
_STYLESHEET = STYLESHEET + (_DIRECTORY / "dashboard.css").read_text(encoding="utf-8")
_SCRIPT = COPY_SCRIPT + (_DIRECTORY / "dashboard.js").read_text(encoding="utf-8")
# An option that is not listed is labelled with its keyword.
_OPTION_LABELS = {
    "kinds": "types",
    "rare_class": "class to vary",
    "drop": "excluded",
    "keep": "included",
    "drop_classes": "excluded classes",
    "drop_repeats": "drop duplicate rows",
}


def draw_header(workspace: Workspace, pages: Sequence[st.Page]) -> DeltaGenerator:
    """Apply the pending changes, update the URL, and draw the header.

    Return a marker to clear once the page is drawn. After a change of table or target it hides the
    previous page, which Streamlit would show under the new name until the run ends.
    """
    st.html(f"<style>{_STYLESHEET}</style>")
    # Fixed placeholders keep the position of the page's elements stable between runs.
    navigation, summary, error = st.empty(), st.empty(), st.empty()
    old_subject = workspace.subject
    if workspace.pending_changes:
        with summary, st.spinner("Reading"):
            workspace.apply_pending_changes()
    if not workspace.is_at(st.query_params.to_dict()):
        st.query_params.from_dict(workspace.query_params)
    # Streamlit's own menu would drop the query parameters and add a useless history entry.
    with navigation.container(horizontal=True, gap=None, key="screens"):
        for page in pages:
            st.page_link(page, query_params=workspace.query_params)
        st.html(f"<script>{_SCRIPT}</script>", width="content", unsafe_allow_javascript=True)
        _enable_rerun_on_reconnect()
        marker = st.empty()
        if workspace.subject != old_subject:
            marker.html('<span class="sl-replacing"></span>', width="content")
    with summary.container(
        horizontal=True, vertical_alignment="center", wrap=False, key="active-settings"
    ):
        if not workspace.is_upload_missing:
            _draw_active_settings(workspace)
    if workspace.rejection:
        with error.container(key="rejection"):
            _draw_rejection(workspace, workspace.rejection)
    return marker


def draw_missing_upload() -> None:
    """Draw the page for a URL whose upload is no longer stored."""
    draw_answer("Your file is no longer in memory. Upload it again to continue.")
    draw_text(
        f"A file is kept for the browser that uploaded it, until {UPLOAD_TTL_HOURS} hours after "
        "its last use. It is gone sooner if it is removed, if Splitlab restarts, or if memory "
        "runs low."
    )
    default_file = get_bundled_file(DEFAULT_TABLE)
    st.button("Open an example instead", **bind_button("example", file=default_file))


@st.fragment(run_every=24 * 3600)
def _enable_rerun_on_reconnect() -> None:
    """Register a timer: without one, a page that reconnects keeps its invalid widgets."""


def _draw_active_settings(workspace: Workspace) -> None:
    state, overrides = workspace.state, workspace.state.overrides
    if "margin" in overrides:
        unit = state.model_options.get_metric(workspace.dataset).unit
        overrides["margin"] = f"{unit.scale * overrides['margin']:g}{unit.suffix}"
    settings = [
        f"{_OPTION_LABELS.get(name, name)}: {_format_option(name, value)}"
        for name, value in overrides.items()
    ]
    parts = [state.file.name, f"target: {state.target}", *(settings or ["default settings"])]
    if test_table_name := workspace.snapshot.test_table_name:
        parts.append(f"second file, for the Verdict only: {test_table_name}")
    draw_note(" · ".join(parts))
    if state.reset_options() != state:
        st.button(
            "Reset",
            type="tertiary",
            icon=":material/restart_alt:",
            help="Restore the defaults for this table and target.",
            **bind_button("reset", reset=True),
        )


def _format_option(name: str, value: Any) -> str:
    match value:
        case None:
            return "unlimited" if name == "max_depth" else "none"
        case bool():
            return "yes" if value else "no"
        case float():
            return format_value(value)
        case Mapping():
            return format_list([f"{key} as {_format_option(name, value[key])}" for key in value])
        case tuple():
            return format_list([_format_option(name, item) for item in value])
    return str(value).replace("_", " ") if name in ("metric", "model") else str(value)


def _draw_rejection(workspace: Workspace, rejection: RejectedChange) -> None:
    """Draw the error message, and for a rejected file the controls to retry it."""
    draw_alert(rejection.message)
    if state := rejection.attempted_state:
        has_other_sheets = bool(rejection.reading and rejection.reading.sheets[1:])
        title = "Try another sheet" if has_other_sheets else "Try other read options"
        with st.expander(title, expanded=has_other_sheets):
            draw_read_options(state, rejection.reading, "retry")
    with st.container(horizontal=True):
        st.button("Dismiss", on_click=setattr, args=(workspace, "rejection", None))
        if state and rejection.can_force:
            st.button(
                "Load it anyway",
                **bind_button(
                    "force", file=state.file, read_options=state.read_options, force=True
                ),
            )
