"""The sidebar of every page: the table, the target, the model options and the test file."""

from collections import Counter
from typing import Any

import streamlit as st

from core.io.bundled import load_catalog
from core.io.table import get_column_type
from core.preprocessing.dataset import Dataset
from core.preprocessing.target import DEFAULT_BINS, MAX_CLASSES
from core.preprocessing.values import format_value

from .controls import bind_button, bind_uploader, bind_value
from .display import draw_note
from .forms import draw_model_options
from .state import SourceFile, get_bundled_file
from .uploads import UPLOAD_STORE, UPLOAD_TTL_HOURS
from .workspace import Workspace

_QUANTILE_BINS = "Quantile bins"
_CUSTOM_BINS = "Bins with custom edges"
_NO_BINS = "One class per value"


def draw_sidebar(workspace: Workspace) -> None:
    with st.sidebar:
        st.header("Splitlab", anchor=False)
        st.caption("Gini, entropy, or does it not matter? Find out on your own table.")
        st.file_uploader(
            "Drop your table here",
            help="CSV or other delimited text, Excel, ODS, ARFF, JSON, Parquet, Feather, Stata, "
            "SPSS or SAS; also gzip or zip. It stays in this machine's memory, for this "
            f"browser, until {UPLOAD_TTL_HOURS} hours after its last use.",
            **bind_uploader("table", lambda file: {"file": file}),
        )
        if workspace.is_upload_missing:
            return
        # Separate containers keep the Settings expander open when their widgets change.
        with st.container(horizontal=True, vertical_alignment="bottom", wrap=False, gap="xsmall"):
            _draw_table_selector(workspace)
        with st.container():
            _draw_target_selector(workspace.dataset)
        draw_model_options(workspace.dataset, workspace.model_options)
        with st.container():
            _draw_test_file(workspace)


def _draw_table_selector(workspace: Workspace) -> None:
    files: dict[str, SourceFile] = {}
    name_counts: Counter[str] = Counter()
    for file in UPLOAD_STORE.list_training_files(workspace.visitor_id):
        name_counts[file.name] += 1
        count = name_counts[file.name]
        files[f"{file.name} ({count})" if count > 1 else file.name] = file
    for key, entry in load_catalog().items():
        files[f"{entry.title} ({entry.rows:,} rows)"] = get_bundled_file(key)
    current_file = workspace.state.file
    current_label = next(label for label, file in files.items() if file is current_file)
    st.selectbox(
        "Table in use",
        **bind_value("table", current_label, lambda label: {"file": files[label]}, options=files),
    )
    if not current_file.catalog_key:
        st.button(
            ":material/close:",
            help="Remove this file from memory",
            **bind_button("remove", remove=current_file),
        )


def _draw_target_selector(dataset: Dataset) -> None:
    st.selectbox(
        "Target",
        help="The column to predict.",
        **bind_value(
            "target", dataset.target, lambda name: {"target": name}, options=dataset.frame
        ),
    )
    is_binary = len(dataset.classes) == 2 and dataset.options.bins == "auto" and not dataset.edges
    if get_column_type(dataset.frame[dataset.target]) == "number" and not is_binary:
        _draw_binning(dataset)


def _draw_binning(dataset: Dataset) -> None:
    """Draw the controls that turn a numeric target into classes."""

    def to_change(bins: Any) -> dict[str, Any]:
        return {"options": {"bins": bins}}

    bins, edges = dataset.options.bins, dataset.edges
    initial_bins = {
        _QUANTILE_BINS: DEFAULT_BINS,
        _CUSTOM_BINS: edges or (float(dataset.frame[dataset.target].min()),),
        _NO_BINS: "values",
    }
    method = _NO_BINS if not edges else _CUSTOM_BINS if isinstance(bins, tuple) else _QUANTILE_BINS
    st.selectbox(
        "Classes",
        **bind_value(
            "binning", method, lambda label: to_change(initial_bins[label]), options=initial_bins
        ),
    )
    if method == _QUANTILE_BINS:
        bin_count = bins if isinstance(bins, int) else DEFAULT_BINS
        st.number_input(
            "Number of bins", 2, MAX_CLASSES, **bind_value("bin count", bin_count, to_change)
        )
    elif method == _CUSTOM_BINS:
        edges_text = ", ".join(map(format_value, edges))
        st.text_input("Edges", **bind_value("edges", edges_text, lambda text: {"edges": text}))
    if edges:
        draw_note(" · ".join(dataset.class_counts))


def _draw_test_file(workspace: Workspace) -> None:
    if file := workspace.state.test_file:
        # A zip that holds both tables must stay in the store as the training file.
        change = {"test_file": None} if file is workspace.state.file else {"remove": file}
        with st.container(horizontal=True, vertical_alignment="center", wrap=False, gap="xsmall"):
            draw_note(f"Second file: {workspace.snapshot.test_table_name}")
            st.button(
                ":material/close:",
                help="Remove the second file",
                **bind_button("remove test file", **change),
            )
        return
    with st.expander("Test set or new rows"):
        st.file_uploader(
            "A second file",
            help="It is read as the first was, and each of its rows gets a prediction. If it has "
            "the target, the verdict is scored on it.",
            **bind_uploader("test", lambda file: {"test_file": file}),
        )
