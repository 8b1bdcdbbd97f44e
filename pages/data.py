"""The Data page: how the file was read, and which columns and rows are used."""

from typing import Any, get_args

import streamlit as st

from core.io.bundled import load_catalog
from core.io.converters import ColumnType
from core.preprocessing.dataset import Dataset
from core.reporting.blocks import Bullets
from core.reporting.charts.verdict import render_class_sizes
from core.reporting.formatting import estimate_text_width
from core.reporting.layouts import format_table_headline, tabulate_columns
from core.utils.text import format_count
from pages.common.controls import bind_button, bind_option, track_widget
from pages.common.display import (
    draw_answer,
    draw_blocks,
    draw_chart,
    draw_dataframe,
    draw_heading,
    draw_note,
    draw_text,
)
from pages.common.forms import draw_read_options
from pages.common.workspace import Workspace, get_workspace

MAX_RESTORE_BUTTONS = 6
# In characters. A longer column name wraps.
MAX_NAME_WIDTH = 30

# Editable field ("use" or "kind") -> column name -> value.
EditorValues = dict[str, dict[str, Any]]


def draw_column_editor(workspace: Workspace, has_long_names: bool) -> None:
    """Draw the grid of columns, in which every edit requests a change immediately."""
    dataset = workspace.dataset
    columns = workspace.jobs.get_or_compute("columns", dataset, lambda: tabulate_columns(dataset))
    names = list(columns["name"])
    current = {field: dict(zip(names, columns[field], strict=True)) for field in ("use", "kind")}

    def apply_edits(editor_state: dict[str, Any]) -> EditorValues:
        edits = editor_state["edited_rows"].items()
        return {
            field: values | {names[int(index)]: row[field] for index, row in edits if field in row}
            for field, values in current.items()
        }

    def request_edits(edited: EditorValues) -> None:
        use_by_column, kinds = (
            dict(edited[field].items() - current[field].items()) for field in current
        )
        use_by_column.pop(dataset.target, None)
        workspace.request_change(use_by_column=use_by_column, kinds=kinds)

    # Streamlit wraps a cell's text only in a tall row.
    row_height, name_width = (76, 8 * MAX_NAME_WIDTH) if has_long_names else (35, None)
    st.data_editor(
        columns,
        **track_widget("columns", current, request_edits, apply_edits),
        hide_index=True,
        row_height=row_height,
        height=min(row_height * len(columns) + 38, 418 if has_long_names else 388),
        column_order=("use", "name", "kind", "missing", "distinct", "remark"),
        disabled=("name", "missing", "distinct", "remark"),
        column_config={
            "use": st.column_config.CheckboxColumn("Use", width=60),
            "name": st.column_config.Column("Column", width=name_width),
            "kind": st.column_config.SelectboxColumn(
                "Type", options=get_args(ColumnType), required=True
            ),
            "missing": st.column_config.NumberColumn("Missing", format="localized"),
            "distinct": st.column_config.NumberColumn("Unique", format="localized"),
            "remark": "Remark",
        },
    )
    st.caption("Tick the columns to use. Double-click a type to change it.")


def draw_excluded_columns(dataset: Dataset) -> None:
    for name, reason in list(dataset.excluded_columns.items())[:MAX_RESTORE_BUTTONS]:
        with st.container(horizontal=True, vertical_alignment="center", wrap=False):
            draw_text(f"“{name}” is excluded ({reason}).")
            st.button("Include", **bind_button(f"restore {name}", use_by_column={name: True}))


def draw_page() -> None:
    workspace = get_workspace()
    dataset, state, table = workspace.dataset, workspace.state, workspace.dataset.table
    draw_answer(
        f"{format_table_headline(table)} The models use {format_count(dataset.row_count, 'row')} "
        f"and {format_count(len(dataset.features), 'column')} to predict “{dataset.target}”."
    )
    with st.container():
        # `table.notes` quote cells, so they replace the shareable versions in `dataset.notes`.
        dataset_notes = [note for note in dataset.notes if note not in table.shareable_notes]
        if notes := [*table.notes, *dataset_notes]:
            draw_blocks([Bullets(notes)])

    has_long_names = max(map(estimate_text_width, table.frame.columns)) > MAX_NAME_WIDTH
    left, right = st.columns([7, 3] if has_long_names else [3, 2], gap="medium")
    with left:
        draw_heading("Columns")
        draw_column_editor(workspace, has_long_names)
        # Below the grid, which would otherwise move under the pointer after each edit.
        draw_excluded_columns(dataset)
    with right:
        draw_heading("Classes")
        draw_chart(render_class_sizes, dataset)

    with st.expander("Exclude rows"):
        st.checkbox("Drop duplicate rows (`drop_repeats`)", **bind_option("drop_repeats"))
        classes = [*dataset.classes, *dataset.options.drop_classes]
        st.multiselect(
            "Excluded classes (`drop_classes`)", **bind_option("drop_classes", options=classes)
        )
    if state.file.catalog_key:
        entry = load_catalog()[state.file.catalog_key]
        draw_note(f"{entry.about} By {entry.creators}. {entry.source}. Licence: {entry.licence}.")
    else:
        with st.expander("Read options"):
            draw_read_options(state, table.reading, "reread")

    draw_heading("Rows")
    draw_dataframe(table.frame)


draw_page()
