"""The Learn page: interactive lessons on impurity and gain."""

import numpy as np
import streamlit as st

from core.analysis.disagreement import fit_tree_pair, label_trees
from core.analysis.provisional import SAMPLE_ROWS, is_large
from core.estimators.tree import TreeSpec
from core.impurity import CRITERIA, Criterion
from core.preprocessing.dataset import Dataset
from core.reporting import lessons
from core.reporting.charts.bars import make_class_palette
from core.reporting.charts.splits import plot_impurity_curves, plot_loss_curves, render_branches
from core.reporting.charts.trees import TreeDiagram, select_open_nodes
from core.reporting.splits import describe_skipped_columns, describe_step
from core.reporting.worked_example import render_worked_example, render_worked_examples
from core.tree.labeled_tree import LabeledTree
from core.tree.multiway import MAX_BRANCHES, MAX_STEPS, GrowthStep, MultiwayTree, grow_multiway_tree
from pages.common.controls import draw_segmented_control, get_page_state
from pages.common.display import (
    draw_answer,
    draw_cards,
    draw_figure,
    draw_heading,
    draw_note,
    draw_table,
    draw_text,
)
from pages.common.results import poll_result
from pages.common.workspace import get_workspace

BINARY_TREE_DEPTH = 4


def draw_impurity_lesson() -> None:
    left, right = st.columns([1, 2], gap="large")
    with left:
        n_classes = st.number_input("Classes", 2, 6, key="lesson classes", persist_state="session")
        counts = [
            st.slider(f"Rows of class {name}", 0, 20, default, key=name, persist_state="session")
            for name, default in list(zip("ABCDEF", (9, 5, 3, 3, 3, 3), strict=True))[:n_classes]
        ]
    with right:
        if any(counts):
            draw_figure(plot_impurity_curves(np.array(counts, dtype=float)), "impurity")
            draw_cards(lessons.make_impurity_cards(counts))
        else:
            draw_text("A node needs at least one row. Move a slider.")


def draw_loss_lesson() -> None:
    draw_text(
        "Gini impurity is a leaf's Brier score, and entropy is its log loss. A leaf gives all its "
        "rows the same probabilities. Both losses are lowest when those are the leaf's own class "
        "proportions, and that minimum is the impurity."
    )
    left, right = st.columns([1, 2], gap="large")
    with left:
        counts = [
            st.slider(
                f"Rows of class {name}", 1, 20, default, key=f"leaf {name}", persist_state="session"
            )
            for name, default in (("A", 15), ("B", 5))
        ]
        percent = st.slider(
            "Predicted probability of A, %", 1, 99, 75, key="probability", persist_state="session"
        )
        draw_note(
            "Try 99%: log loss punishes a confident mistake without limit, and the Brier score "
            "never passes 2."
        )
    with right:
        probability = percent / 100
        draw_cards(lessons.make_loss_cards(counts, probability))
        draw_figure(plot_loss_curves(np.array(counts, dtype=float), probability), "loss")
    draw_note(
        "This holds on the rows that a tree was fitted on, and does not say which criterion scores "
        "better on new rows. Like scikit-learn, the Verdict gives log loss in nats (bits × 0.693), "
        "and halves the Brier score of two classes."
    )


def grow_lesson_trees(dataset: Dataset, criterion: Criterion) -> tuple[MultiwayTree, LabeledTree]:
    """Grow a multiway tree and a shallow binary tree, on a sample if `dataset` is large."""
    dataset = dataset.limit_rows(SAMPLE_ROWS) if is_large(dataset) else dataset
    models = [TreeSpec(criterion=name, max_depth=BINARY_TREE_DEPTH) for name in CRITERIA]
    binary_trees = label_trees(fit_tree_pair(dataset, models), dataset)
    return grow_multiway_tree(dataset, criterion), binary_trees[criterion]


def draw_step_gains(step: GrowthStep, criterion: Criterion) -> None:
    ranking = step.ranking
    draw_table(lessons.make_step_gains_table(step, criterion))
    with st.expander("The arithmetic of this split"):
        branches = ranking.get_branches(step.column, criterion)
        counts = ranking.gains[step.column][criterion].counts
        draw_figure(render_worked_example(counts, ranking.node.class_weights, branches, criterion))


def draw_growth_lesson() -> None:
    with st.container(horizontal=True, vertical_alignment="center"):
        table_labels = {"cricket": "Cricket table", "yours": "Table in use"}
        is_cricket = draw_segmented_control("Lesson table", table_labels) == "cricket"
        criterion = draw_segmented_control("By", {"entropy": "Entropy", "gini": "Gini"})
        buttons = st.container(horizontal=True, width="content")
    dataset = lessons.load_cricket_dataset() if is_cricket else get_workspace().dataset
    if not is_cricket:
        draw_note(
            "This lesson grows its own small trees: the model, max_depth, min_samples_leaf and "
            "class_weight in the sidebar do not apply."
        )
    if not (trees := poll_result("lesson trees", grow_lesson_trees, dataset, criterion)):
        return
    multiway_tree, binary_tree = trees
    if not (steps := multiway_tree.steps):
        skipped = describe_skipped_columns(multiway_tree.root_ranking, criterion)
        cause = "Every column with a gain is skipped" if skipped else "No column has any gain"
        draw_text(" ".join([f"{cause}, so this lesson's tree is a single leaf.", *skipped]))
        return
    page_state = get_page_state("step", dataset, {"number": 1})
    number = min(page_state["number"], len(steps))
    step, is_last, go_to = steps[number - 1], number == len(steps), page_state.update
    buttons.button("Previous", disabled=number == 1, on_click=go_to, kwargs={"number": number - 1})
    buttons.button(
        "Next", disabled=is_last, type="primary", on_click=go_to, kwargs={"number": number + 1}
    )
    draw_text(describe_step(step, criterion), f"Step {number} of {len(steps)}")
    for description in describe_skipped_columns(step.ranking, criterion):
        draw_note(description, badge="Skipped")

    palette = make_class_palette(dataset)
    draw_figure(palette.render_legend(dataset.class_sizes))
    left, right = st.columns(2, gap="medium")
    with left:
        is_complete = is_last and multiway_tree.is_complete
        draw_heading("The multiway tree" + ("" if is_complete else " so far"))
        nodes, marks = multiway_tree.get_nodes_after(number), {step.node: "this step"}
        draw_figure(TreeDiagram(nodes.__getitem__, criterion, palette, nodes, marks=marks).render())
        draw_step_gains(step, criterion)
    with right:
        draw_heading("scikit-learn's binary tree")
        open_nodes = select_open_nodes(binary_tree.get_node)
        draw_figure(TreeDiagram(binary_tree.get_node, criterion, palette, open_nodes).render())
    if is_cricket:
        with st.expander("The table"):
            draw_table(dataset.frame)
    else:
        draw_note(
            f"On {binary_tree.dataset.row_count:,} rows. The multiway tree stops after {MAX_STEPS} "
            f"steps and skips columns with more than {MAX_BRANCHES} values."
        )


def draw_divergence_lesson() -> None:
    ranking = lessons.make_divergence_example()
    draw_text(lessons.describe_divergence_example(ranking))
    palette, class_weights = make_class_palette(ranking.dataset), ranking.node.class_weights
    draw_figure(palette.render_legend(ranking.node.class_sizes))
    for name in sorted(ranking.gains):
        branches, counts = ranking.get_branches(name, "gini"), ranking.gains[name]["gini"].counts
        draw_figure(render_branches(branches, palette))
        with st.expander(f"The arithmetic of the split on {name}"):
            draw_figure(render_worked_examples(counts, class_weights, branches))


def draw_misconceptions_lesson() -> None:
    for title, text in lessons.list_misconceptions():
        draw_heading(title)
        draw_text(text)


LESSONS = {
    "Impurity": draw_impurity_lesson,
    "Grow a tree": draw_growth_lesson,
    "Probabilities": draw_loss_lesson,
    "When they differ": draw_divergence_lesson,
    "Common confusions": draw_misconceptions_lesson,
}
draw_answer(
    "Impurity is how mixed a node's classes are. A tree chooses the split that lowers it most."
)
LESSONS[draw_segmented_control("Lesson", {name: name for name in LESSONS})]()
