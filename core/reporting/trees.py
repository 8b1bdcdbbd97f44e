"""Sentences, tables and layout that compare the two fitted trees or forests."""

from itertools import islice

import pandas as pd

from ..analysis.class_metrics import get_focus_class
from ..analysis.model_comparison import (
    Comparison,
    FittedModels,
    FittedTrees,
    RowPaths,
    TreeComparison,
    fit_models,
)
from ..analysis.verdict import Verdict
from ..impurity import CRITERIA
from ..tree.conditions import format_path
from ..tree.divergence import OTHER_CRITERION, Divergence, NodePair, find_tied_criteria
from ..tree.labeled_tree import LabeledTree
from ..utils.text import format_count
from .blocks import Block, Card, Cards, Chart, Heading, SideBySide, Text, build_answer_layout
from .charts.bars import make_class_palette
from .charts.splits import render_importances
from .charts.trees import render_compared_tree, render_row_path
from .formatting import CRITERION_NAMES, CRITERION_TITLES, capitalize_first, format_percent
from .splits import describe_class_weights

_CAUSES = {
    "disagreement": "each criterion prefers its own split",
    "equal gain": "two splits tie under both criteria, so the seed decides",
    "depth limit": "one tree stops at its max_depth",
    "pruning": "one tree is pruned to a leaf",
}


def describe_cause(divergence: Divergence) -> str:
    if divergence.cause == "equal gain" and len(tied := find_tied_criteria(divergence.gains)) == 1:
        name, other_name = CRITERION_NAMES[tied[0]], CRITERION_NAMES[OTHER_CRITERION[tied[0]]]
        return f"{other_name} prefers its own split, while the two splits tie under {name}"
    return _CAUSES[divergence.cause]


def format_location(depth: int) -> str:
    return f"at depth {depth}" if depth else "at the root"


def format_divergence_title(divergence: Divergence) -> str:
    """Format the depth, row count and cause of a divergence."""
    location = capitalize_first(format_location(divergence.depth))
    return f"{location}, {format_count(divergence.row_count, 'row')}: {describe_cause(divergence)}"


def describe_differing_predictions(comparison: Comparison) -> str:
    """State how often the out-of-fold predictions differ, next to Gini's against its own."""
    repeat = comparison.repeat_difference
    change = "folds" if repeat.has_other_folds else "seeds"
    yardstick = (
        f". Two Gini runs with different {change} differ on {format_percent(repeat.fraction)}"
    )
    return (
        "In cross-validation, the predictions of Gini and entropy differ on "
        f"{format_percent(comparison.differing_fraction)} of rows"
        f"{yardstick * bool(repeat.row_count)}."
    )


def format_comparison_headline(comparison: Comparison) -> str:
    """State where two trees first diverge, or how often two forests predict differently."""
    if not isinstance(comparison, TreeComparison):
        return describe_differing_predictions(comparison)
    subject = f"Fitted on all rows, the two {comparison.verdict.settings.spec_class.label}s"
    if not comparison.partings:
        return f"{subject} split them in the same way."
    first, count = comparison.partings[0], len(comparison.partings)
    others = f"at {count:,} nodes, first " * (count > 1)
    return f"{subject} diverge {others}{format_location(first.depth)}: {describe_cause(first)}."


def describe_models(models: FittedModels) -> str:
    """State the class weights and the decision rule of the verdict's two models."""
    verdict, dataset = models.verdict, models.verdict.dataset
    sentences = [f"These are the verdict's two {verdict.settings.spec_class.label}s"]
    if (models.class_weights != 1).any():
        weights = describe_class_weights(dataset.classes, models.class_weights)
        users = "Impurities and predictions" if verdict.threshold is None else "Impurities"
        sentences.append(f"{users} use {weights}; row counts do not")
    if verdict.threshold is not None:
        name = get_focus_class(verdict.details.results)
        sentences.append(f"They predict “{name}” from a probability of {verdict.threshold:g}")
    elif verdict.decision_rule == "prior_corrected":
        sentences.append("They predict the class with the highest probability / class prior")
    return ". ".join(sentences) + "."


def build_comparison_cards(comparison: Comparison) -> list[Card]:
    """Build cards on who is correct where the models differ and, for trees, on their splits."""
    counts, cards = comparison.correct_counts, []
    if differing_count := len(comparison.differing_indices):
        both_wrong = f"; both are wrong on {counts['neither']:,}"
        caveat = f" This counts rows, unlike the verdict's {comparison.verdict.metric.label}."
        cards.append(
            (
                "Correct where the predictions differ",
                f"Gini {counts['gini']:,}, entropy {counts['entropy']:,}",
                f"They differ on {differing_count:,} of {comparison.test_row_count:,} rows in the "
                f"first repeat{both_wrong * bool(counts['neither'])}."
                f"{caveat * (comparison.verdict.settings.metric != 'accuracy')}",
            )
        )
    if isinstance(comparison, TreeComparison):
        disagreement = comparison.disagreement
        checked = format_count(disagreement.checked_count, "split")
        if disagreement.checked_count < disagreement.split_count:
            checked += f" sampled from {disagreement.split_count:,}"
        explanation = (
            f"For {disagreement.disagreement_count:,} of {checked} in the two trees, the other "
            "criterion prefers another split of the same rows. Ties do not count."
        )
        cards.append(("Disagreement rate", format_percent(disagreement.rate), explanation))
    return cards


def _describe_tree_size(tree: LabeledTree, ccp_alpha: float) -> str:
    leaves = f"{tree.n_leaves:,} {'leaf' if tree.n_leaves == 1 else 'leaves'}"
    return f"depth {tree.depth}, {leaves}{f', ccp_alpha={ccp_alpha:g}' * bool(ccp_alpha)}"


def describe_row_paths(paths: RowPaths) -> str:
    """State a row's class, both predictions, and where its two decision paths diverge."""
    dataset = paths.trees["gini"].dataset
    gini, entropy = (
        tree.get_node(paths.nodes[criterion][-1]).prediction
        for criterion, tree in paths.trees.items()
    )
    return (
        f"This row's class is “{dataset.classes[dataset.y[paths.row_index]]}”. Gini predicts "
        f"“{gini}” and entropy “{entropy}”; the paths diverge {format_location(paths.shared_depth)}"
        ". These are the trees of the fold that tested it, not those fitted on all rows."
    )


def format_rules(tree: LabeledTree, limit: int | None = None) -> str:
    """Format the first `limit` leaves of a tree as if-then rules."""
    lines = []
    for rule in islice(tree.iter_rules(), limit):
        leaf = rule.leaf
        count = leaf.class_counts[tree.dataset.classes.index(leaf.prediction)]
        rows = f"{count:,} of {format_count(leaf.row_count, 'row')}"
        lines.append(f"if {format_path(rule.path) or 'true'}\n    then {leaf.prediction} ({rows})")
    if omitted_count := tree.n_leaves - len(lines):
        name = CRITERION_NAMES[tree.criterion]
        lines.append(f"… and {omitted_count:,} more rules of the {name} tree")
    return "\n".join([f"{CRITERION_TITLES[tree.criterion]} tree", *lines])


def tabulate_divergence_gains(models: FittedTrees, divergence: Divergence) -> pd.DataFrame:
    """Tabulate each tree's split at a divergence (rows) with its gain under both criteria."""
    rows = []
    for tree_criterion in CRITERIA:
        node = models.trees[tree_criterion].get_node(divergence.nodes[tree_criterion])
        gains = divergence.gains.get(tree_criterion)
        cells = (f"{gains[criterion]:.5f}" if gains else "" for criterion in CRITERIA)
        rows.append((CRITERION_TITLES[tree_criterion], node.condition_text or "(leaf)", *cells))
    return pd.DataFrame(rows, columns=["Tree", "Split", "Gini decrease", "Information gain, bits"])


def tabulate_divergences(models: FittedTrees, limit: int = 20) -> pd.DataFrame:
    """Tabulate the first `limit` divergences, two rows each."""
    frames = [
        tabulate_divergence_gains(models, divergence).assign(
            Where=[format_location(divergence.depth), ""],
            Rows=[f"{divergence.row_count:,}", ""],
            Why=[describe_cause(divergence), ""],
        )
        for divergence in models.partings[:limit]
    ]
    return pd.concat(frames) if frames else pd.DataFrame()


def tabulate_differing_rows(models: FittedModels, limit: int) -> pd.DataFrame:
    """Tabulate the first `limit` differing rows, with the three most important features."""
    rows = models.get_differing_rows(limit)
    prefix_width = rows.shape[1] - (columns := models.verdict.dataset.frame.columns).size
    positions = prefix_width + columns.get_indexer(pd.Index(models.importances["name"][:3]))
    return rows.iloc[:, [*range(prefix_width), *positions]]


def tabulate_importances(models: FittedModels, limit: int = 20) -> pd.DataFrame:
    """Tabulate the top `limit` columns by impurity-based importance."""
    importances = models.importances.head(limit)
    percentages = {
        f"Importance, {name}": importances[criterion].map(format_percent)
        for criterion, name in CRITERION_NAMES.items()
    }
    return pd.DataFrame({"Column": importances["name"], **percentages})


def build_comparison_layout(comparison: Comparison) -> list[Block]:
    is_tree = isinstance(comparison, TreeComparison)
    cards = build_comparison_cards(comparison)
    return build_answer_layout(
        format_comparison_headline(comparison),
        describe_models(comparison),
        describe_differing_predictions(comparison) if is_tree else None,
        Cards(cards) if cards else None,
        tabulate_divergences(comparison)
        if isinstance(comparison, TreeComparison)
        else tabulate_importances(comparison),
    )


def build_tree_pair(
    models: FittedTrees, view: NodePair | RowPaths | None = None, is_interactive: bool = False
) -> list[Block]:
    """Lay out both diagrams: at two nodes, along a row's paths, or at the first divergence."""
    dataset, sides = models.verdict.dataset, []
    view = view or models.first_nodes
    for criterion, tree in (view if isinstance(view, RowPaths) else models).trees.items():
        if isinstance(view, RowPaths):
            chart = Chart(render_row_path, (view, criterion), criterion)
        else:
            args = models, criterion, view, is_interactive
            chart = Chart(render_compared_tree, args, criterion)
        size = _describe_tree_size(tree, models.verdict.ccp_alpha[criterion])
        sides.append((Text(size, badge=CRITERION_TITLES[criterion]), chart))
    legend = (
        "Bars show each node's rows by class. Nodes with a grey border split their rows in the "
        f"same way in both trees. → marks a leaf's prediction. {describe_models(models)}"
    )
    return [
        Chart(make_class_palette(dataset).render_legend, (dataset.class_sizes,)),
        SideBySide(tuple(sides)),
        Text(legend, "note"),
    ]


def build_tree_overview(verdict: Verdict) -> list[Block]:
    """Fit both models on all rows, and lay out the trees' diagrams or the forests' importances."""
    models = fit_models(verdict)
    if isinstance(models, FittedTrees):
        return [Heading("Both trees, fitted on all rows"), *build_tree_pair(models)]
    chart = Chart(render_importances, (models.importances,))
    return [Heading("Feature importances"), Text(describe_models(models), "note"), chart]
