"""The Splits page: each criterion's best split at a node, and the gain of every column."""

from dataclasses import replace
from typing import Any

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from core.analysis.options import ModelOptions
from core.impurity import Criterion
from core.preprocessing.dataset import Dataset
from core.reporting import splits as reporting
from core.reporting.charts import splits as charts
from core.reporting.charts.bars import make_class_palette
from core.reporting.charts.scatter import SplitPlot
from core.reporting.charts.trees import render_breadcrumbs
from core.reporting.worked_example import MAX_BRANCHES_SHOWN, render_worked_examples
from core.tree.conditions import DecisionPath, SplitCondition, decode_path, encode_step
from core.tree.ranking import Branch, Ranking, SplitType, make_binary_branches, rank_columns
from core.tree.threshold_scan import ThresholdScan, scan_thresholds
from core.utils.arrays import IntArray
from pages.common.controls import bind_page_value, draw_segmented_control, get_page_state
from pages.common.display import (
    draw_answer,
    draw_chart,
    draw_csv_download,
    draw_figure,
    draw_fragment,
    draw_heading,
    draw_note,
    draw_table,
    draw_text,
)
from pages.common.results import poll_result
from pages.common.workspace import get_workspace

SPLIT_LABELS = {"binary": "Binary (scikit-learn)", "multiway": "Multiway (textbook)"}
# By `SplitCondition.missing_outcome`.
MISSING_LABELS = {True: "go left (≤)", False: "go right (>)", None: "get their own branch"}
MAX_TABLE_ROWS = 50

workspace = get_workspace()
palette = make_class_palette(workspace.dataset)
# The URL holds the steps to the open node, so that the browser's Back and Forward follow them.
step_codes = st.query_params.get("view", "").split("_")
# `paths` are by step codes, and `selections` by node, so that they are restored on a return.
page_state = get_page_state("splits", workspace.dataset, {"paths": {}, "selections": {}})


def compute_ranking(
    dataset: Dataset, options: ModelOptions, split: SplitType, path: DecisionPath
) -> Ranking:
    return rank_columns(
        dataset, split, path=path, chance=True, **options.get_ranking_options(dataset)
    )


def get_path() -> DecisionPath:
    if (key := tuple(step_codes)) not in page_state["paths"]:
        page_state["paths"][key] = decode_path(workspace.dataset.frame, key)
    path: DecisionPath = page_state["paths"][key]
    return path


def enter_branch(ranking: Ranking, branch: Branch) -> None:
    codes = (*step_codes[: len(ranking.path)], encode_step(ranking.frame, *branch.path_step))
    page_state["paths"][codes] = (*ranking.path, branch.path_step)
    st.query_params["view"] = "_".join(codes)
    # The selectbox is in a fragment, and another node changes the whole page.
    st.rerun()


def draw_branch_selector(ranking: Ranking, branches: list[Branch]) -> None:
    by_name = {branch.name: branch for branch in branches}
    st.selectbox(
        "Step into a branch",
        list(by_name),
        index=None,
        placeholder="Step into a branch",
        label_visibility="collapsed",
        **bind_page_value("branch", None, lambda name: enter_branch(ranking, by_name[name])),
    )


def draw_threshold_controls(
    scan: ThresholdScan, condition: SplitCondition, selection: dict[str, Any]
) -> None:
    """Draw the slider, which shows the best threshold while `condition` is "is missing"."""
    threshold = condition if condition.operator == "at most" else scan.get_best_condition("gini")

    def set_threshold(index: int) -> None:
        selection["condition"] = scan.get_condition(index, bool(threshold.missing_outcome))

    def set_missing_outcome(label: str) -> None:
        outcome = next(outcome for outcome, text in MISSING_LABELS.items() if text == label)
        if outcome is None:
            selection["condition"] = SplitCondition(scan.column, "missing")
        else:
            selection["condition"] = replace(threshold, missing_outcome=outcome)

    with st.container(horizontal=True, vertical_alignment="center", gap="medium"):
        st.button(
            "Reset split",
            icon=":material/restart_alt:",
            disabled=not selection.get("condition"),
            on_click=selection.update,
            kwargs={"condition": None},
        )
        if len(scan.thresholds) > 1:
            st.select_slider(
                "Split threshold",
                range(len(scan.thresholds)),
                **bind_page_value(
                    "split threshold",
                    scan.get_threshold_index(threshold),
                    set_threshold,
                    lambda index: scan.get_condition(index, False).threshold_text,
                ),
            )
        if condition is threshold:
            script = f"<script>splitlabMoveSplit({float(threshold.value or 0)})</script>"
            st.html(script, width="content", unsafe_allow_javascript=True)
    if scan.missing_counts.any():
        label = MISSING_LABELS[condition.missing_outcome]
        kwargs = bind_page_value("missing outcome", label, set_missing_outcome)
        st.radio("Missing values", list(MISSING_LABELS.values()), horizontal=True, **kwargs)


def draw_column(ranking: Ranking, toolbar: DeltaGenerator) -> None:
    """Draw the rows along the selected column, and the selected split of it."""
    selection = page_state["selections"].setdefault((ranking.split, ranking.path), {})
    best_columns = ranking.choose_best_columns()
    column = selection.get("column", best_columns.get("gini", next(iter(ranking.gains))))
    toolbar.selectbox(
        "Column",
        list(ranking.gains),
        label_visibility="collapsed",
        **bind_page_value(
            "column", column, lambda name: selection.update(column=name, condition=None)
        ),
    )
    is_entropy_choice = column == best_columns.get("entropy") != best_columns.get("gini")
    criterion: Criterion = "entropy" if is_entropy_choice else "gini"
    best = ranking.gains[column][criterion]
    scan, plot = workspace.jobs.get_or_compute(
        "split plot",
        (ranking, column),
        lambda: (scan_thresholds(ranking, column), SplitPlot(ranking, column)),
    )

    def get_condition() -> SplitCondition | None:
        default = best.condition or (scan.get_best_condition(criterion) if scan else None)
        return selection.get("condition") or default

    def draw_selection() -> None:
        """Draw all that the slider changes. The chart stays, and only its line moves."""
        counts, branches = best.counts, ranking.get_branches(column, criterion)
        if scan and plotted and (condition := get_condition()):
            if replace(condition, value=plotted.value) != plotted:
                st.rerun()
            counts = scan.get_child_counts(condition)
            branches = make_binary_branches(condition, counts)
            draw_threshold_controls(scan, condition, selection)
        with toolbar:
            draw_branch_selector(ranking, branches)
        draw_note(f"{reporting.describe_parent_node(ranking)} {plot.caption}")
        draw_split(ranking, column, counts, branches)

    plotted = get_condition()
    draw_figure(palette.render_legend(ranking.node.class_sizes))
    draw_figure(plot.plot(scan, plotted), "splits")
    draw_fragment("split", draw_selection)


def draw_split(ranking: Ranking, column: str, counts: IntArray, branches: list[Branch]) -> None:
    """Draw a split's gains, its branches and both gain calculations."""
    if not branches:
        draw_text("This column cannot split these rows.")
        return
    draw_heading("The selected split")
    if warning := reporting.describe_small_leaf(ranking, counts):
        draw_note(warning, badge="Not allowed")
    draw_text(reporting.describe_split_gains(ranking, column, counts))
    draw_figure(charts.render_branches(branches[:MAX_BRANCHES_SHOWN], palette))
    if len(branches) > MAX_BRANCHES_SHOWN:
        st.caption(f"{MAX_BRANCHES_SHOWN} of {counts.shape[1]:,} branches are drawn.")
    with st.expander("The arithmetic of this split"):
        draw_figure(render_worked_examples(counts, ranking.node.class_weights, branches))


def draw_ranking(ranking: Ranking) -> None:
    draw_heading("Each column's best split")
    draw_chart(charts.render_ranking, ranking)
    with st.expander("All gains"):
        draw_note(
            "Gain: the parent's impurity minus the weighted mean child impurity. Removed: gain "
            "over the parent's impurity. Gain ratio: gain over the impurity of the branch sizes. "
            "Chance: the gain with the classes shuffled."
        )
        draw_table(reporting.tabulate_gains(ranking, MAX_TABLE_ROWS))
        if len(ranking.gains) > MAX_TABLE_ROWS:
            st.caption(f"The top {MAX_TABLE_ROWS} columns are shown; the CSV has all.")
    draw_csv_download("gains", ranking.to_frame)


def draw_page() -> None:
    dataset, options, path = workspace.dataset, workspace.model_options, get_path()
    summary = st.container()
    if path:
        views = ["_".join(step_codes[:depth]) for depth in range(len(path))]
        summary.html(render_breadcrumbs(path, views))
    toolbar = st.container(horizontal=True, vertical_alignment="center")
    with toolbar:
        split = draw_segmented_control("Split", SPLIT_LABELS)
    if not (ranking := poll_result("ranking", compute_ranking, dataset, options, split, path)):
        return
    is_impure = bool(ranking.parent["gini"])
    ignores_auto_weights = is_impure and len(options.make_search_space(dataset).variants) > 1
    with summary:
        caveat = " These gains use no class weights." if ignores_auto_weights else ""
        draw_answer(reporting.format_ranking_headline(ranking) + caveat)
        for note in reporting.list_ranking_notes(ranking):
            draw_note(note)
    if is_impure:
        draw_column(ranking, toolbar)
        draw_ranking(ranking)
    if ignores_auto_weights:
        draw_note(
            "If the verdict chooses class weights, its trees may choose other splits. Set "
            "class_weight to balanced in the settings to see their gains."
        )


draw_page()
