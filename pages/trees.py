"""The Trees page: where the two trees diverge, and which rows they predict differently."""

import re
from functools import partial

import streamlit as st

from core.analysis.model_comparison import Comparison, TreeComparison, compare_models, trace_row
from core.analysis.regions import compute_regions
from core.impurity import CRITERIA, Criterion
from core.reporting import trees as reporting
from core.reporting.charts.bars import make_class_palette
from core.reporting.charts.scatter import describe_regions, plot_regions
from core.reporting.charts.splits import render_importances
from core.reporting.charts.trees import format_view
from core.reporting.export import mark_text
from core.reporting.formatting import CRITERION_NAMES, CRITERION_TITLES
from pages.common.controls import bind_page_value, get_page_state
from pages.common.display import (
    draw_answer,
    draw_blocks,
    draw_cards,
    draw_chart,
    draw_csv_download,
    draw_download,
    draw_figure,
    draw_heading,
    draw_note,
    draw_table,
    draw_text,
)
from pages.common.results import poll_analysis, poll_secondary_result
from pages.common.workspace import get_workspace

MAX_DIVERGENCES = 100
MAX_ROWS = 100
MAX_RULES = 60


def draw_view_selector(label: str, titles: dict[str, str], view: str) -> None:
    """Draw a selectbox of the views in `titles`. The URL holds the view, so that Back undoes it."""
    if titles:
        st.selectbox(
            label,
            list(titles),
            index=None,
            placeholder=label,
            label_visibility="collapsed",
            **bind_page_value(
                label,
                view if view in titles else None,
                lambda selected: st.query_params.update(view=selected or ""),
                titles.__getitem__,
            ),
        )


def draw_trees(comparison: TreeComparison) -> None:
    """Draw both diagrams for the URL's view: a node of each tree, or a row."""
    dataset, view = comparison.verdict.dataset, st.query_params.get("view", "")
    rows = {f"row{index}": index for index in comparison.differing_indices[:MAX_ROWS].tolist()}
    divergences = {format_view(item.nodes): item for item in comparison.partings[:MAX_DIVERGENCES]}
    if view not in rows and not re.fullmatch(r"\d{1,9}\.\d{1,9}", view):
        view = format_view(comparison.first_nodes)
    with st.container(horizontal=True):
        titles = {
            key: f"{number}. {reporting.format_divergence_title(divergence)}"
            for number, (key, divergence) in enumerate(divergences.items(), 1)
        }
        draw_view_selector("Go to a divergence", titles, view)
        titles = {key: f"Row {dataset.frame.index[index] + 1}" for key, index in rows.items()}
        draw_view_selector("Trace a row that they predict differently", titles, view)
    if view not in rows:
        nodes = dict(zip(CRITERIA, map(int, view.split(".")), strict=True))
        draw_blocks(reporting.build_tree_pair(comparison, nodes, is_interactive=True))
    elif paths := poll_secondary_result("This row", trace_row, comparison.verdict, rows[view]):
        draw_text(reporting.describe_row_paths(paths))
        draw_blocks(reporting.build_tree_pair(comparison, paths))
    if view in divergences:
        draw_table(reporting.tabulate_divergence_gains(comparison, divergences[view]))


def draw_regions(comparison: Comparison) -> None:
    verdict, names = comparison.verdict, comparison.importances["name"].tolist()
    if len(names) < 2:
        return
    draw_heading("Decision regions")
    columns = get_page_state("region columns", verdict.dataset, {"x": names[0], "y": names[1]})

    def set_column(axis: str, name: str) -> None:
        """Select `name`, and swap the axes if the other one has it."""
        columns.update({key: columns[axis] for key in columns if columns[key] == name})
        columns[axis] = name

    with st.container(horizontal=True):
        for axis, name in columns.items():
            kwargs = bind_page_value(f"{axis} axis", name, partial(set_column, axis))
            st.selectbox(f"Column on the {axis} axis", names, **kwargs)
    if regions := poll_secondary_result("Regions", compute_regions, verdict, *columns.values()):
        for column, criterion in zip(st.columns(2, gap="medium"), CRITERIA, strict=True):
            with column:
                draw_text("", CRITERION_TITLES[criterion])
                draw_chart(plot_regions, regions, criterion, key=criterion)
        draw_figure(make_class_palette(verdict.dataset).render_legend(verdict.dataset.class_sizes))
        draw_note(describe_regions(regions))


def draw_rules(comparison: TreeComparison, criterion: Criterion) -> None:
    tree, dataset = comparison.trees[criterion], comparison.verdict.dataset
    rules = get_workspace().jobs.get_or_compute(
        f"rules {criterion}", comparison, lambda: reporting.format_rules(tree, MAX_RULES)
    )
    st.code(rules, language=None, height=320, wrap_lines=True)
    draw_download(
        f"All {CRITERION_NAMES[criterion]} rules",
        f"splitlab-{criterion}-rules.txt",
        lambda: mark_text(reporting.format_rules(tree), dataset),
        dataset=dataset,
    )


def draw_differing_rows(comparison: Comparison) -> None:
    draw_heading("Predictions that differ")
    if isinstance(comparison, TreeComparison):
        draw_text(reporting.describe_differing_predictions(comparison))
    draw_cards(reporting.build_comparison_cards(comparison))
    if len(comparison.differing_indices):
        with st.expander("The rows"):
            draw_table(reporting.tabulate_differing_rows(comparison, MAX_ROWS))
            st.caption(f"Up to {MAX_ROWS} rows and three features; the CSV has all.")
            draw_csv_download(
                "differing-rows", comparison.get_differing_rows, dataset=comparison.verdict.dataset
            )


def draw_page() -> None:
    if not (comparison := poll_analysis("comparison", compare_models)):
        return
    draw_answer(reporting.format_comparison_headline(comparison))
    # Containers keep the later sections in position when an earlier one changes its length.
    with st.container():
        if isinstance(comparison, TreeComparison):
            draw_trees(comparison)
        else:
            draw_note(reporting.describe_models(comparison))
    with st.container():
        draw_regions(comparison)
    draw_differing_rows(comparison)
    if comparison.importances[list(CRITERIA)].any(axis=None):
        draw_heading("Feature importances")
        draw_figure(render_importances(comparison.importances))
    if isinstance(comparison, TreeComparison):
        with st.expander("Both trees as rules"):
            for column, criterion in zip(st.columns(2, gap="medium"), CRITERIA, strict=True):
                with column:
                    draw_rules(comparison, criterion)
        if comparison.partings:
            dataset = comparison.verdict.dataset
            draw_csv_download("divergences", comparison.to_frame, "Divergences", dataset=dataset)


draw_page()
