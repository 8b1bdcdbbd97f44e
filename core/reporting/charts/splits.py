"""Charts of impurity, gain and feature importance."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from ...impurity import (
    CRITERIA,
    Criterion,
    compute_expected_loss,
    compute_impurity,
    compute_max_impurity,
)
from ...tree.ranking import Branch, Ranking
from ...utils.arrays import FloatArray
from ...utils.text import format_count
from ..formatting import escape_with_breaks, format_percent, format_score
from ..lessons import LOSS_TITLES
from ..splits import format_rank
from . import bars, style
from .bars import Palette
from .style import CRITERION_DASHES, GRAY, Trace, make_axis, make_figure, make_line_trace

MAX_COLUMNS = 12


def _describe_omitted(shown_count: int, column_count: int) -> str:
    return f"The top {shown_count} of {column_count:,} columns. " * (shown_count < column_count)


def render_ranking(ranking: Ranking) -> str:
    """Render the relative gains of the best columns, one panel per criterion on a shared scale."""
    names = list(ranking.gains)[:MAX_COLUMNS]
    # Relative to the parent's impurity: each column's gain, and its expected gain by chance.
    relative_gains = {
        (name, criterion): (
            gain.relative_gain,
            (gain.chance_gain or 0) / (ranking.parent[criterion] or 1),
        )
        for name in names
        for criterion, gain in ranking.gains[name].items()
    }
    axis_max = max(max(*pair, 0.01) for pair in relative_gains.values())
    rows = []
    for name in names:
        cells = []
        for criterion in CRITERIA:
            gain, chance_gain = relative_gains[name, criterion]
            bar = bars.render_criterion_bar(criterion, gain / axis_max, chance_gain / axis_max)
            text = f"{format_score(gain)}% · {format_rank(ranking, name, criterion)}"
            cells.append(bars.render_labeled_bar(bar, text))
        ranks_differ = len({ranking.ranks[criterion].get(name) for criterion in CRITERIA}) > 1
        is_excluded = name in ranking.dataset.excluded_columns
        css_class = "sl-pale" if is_excluded else "sl-strong" * ranks_differ
        rows.append(bars.render_row(name, *cells, css_class=css_class))
    return bars.render_container(
        bars.render_header("Gini impurity removed", "Entropy removed"),
        *rows,
        bars.render_caption(
            f"{_describe_omitted(len(names), len(ranking.gains))}The vertical mark is the gain "
            "expected by chance. Columns that the criteria rank differently are bold."
        ),
    )


def render_branches(branches: Sequence[Branch], palette: Palette) -> str:
    """Render each branch's class counts as a stacked bar, in rows even if classes are weighted."""
    axis_max = max(int(branch.counts.sum()) for branch in branches)
    rows = []
    for branch in branches:
        present_classes = np.flatnonzero(branch.counts)
        if len(present_classes) == 1:
            items = f"<li>all “{escape_with_breaks(palette.classes[present_classes[0]])}”</li>"
        else:
            items = "".join(
                f'<li><i style="background:{swatch.color}"></i>{count:,}</li>'
                for swatch, count in palette.sum_by_swatch(branch.counts)
            )
        bar = bars.render_class_bar(palette, branch.counts, axis_max)
        labeled_bar = bars.render_labeled_bar(bar, format_count(int(branch.counts.sum()), "row"))
        cell = f'<div>{labeled_bar}<ul class="sl-legend">{items}</ul></div>'
        rows.append(bars.render_row(branch.name, cell))
    return bars.render_container(*rows)


def render_importances(importances: pd.DataFrame) -> str:
    """Render the first nonzero feature importances, one panel per criterion on a shared scale."""
    shown = importances[importances[list(CRITERIA)].sum(axis=1) > 0].head(MAX_COLUMNS)
    axis_max = shown[list(CRITERIA)].max(axis=None)
    rows = []
    for _, feature in shown.iterrows():
        cells = (
            bars.render_labeled_bar(
                bars.render_criterion_bar(criterion, feature[criterion] / axis_max),
                format_percent(feature[criterion]),
            )
            for criterion in CRITERIA
        )
        rows.append(bars.render_row(feature["name"], *cells))
    header = bars.render_header("Gini", "Entropy")
    caption = (
        f"{_describe_omitted(len(shown), len(importances))}Each column's share of the model's "
        "impurity decrease (feature_importances_), summed over its one-hot features."
    )
    return bars.render_container(header, *rows, bars.render_caption(caption))


def _make_point_trace(criterion: Criterion, x: float, y: float) -> Trace:
    trace = make_line_trace(criterion, [x], [y], showlegend=False, mode="markers", cliponaxis=False)
    trace["marker"] |= {"size": 16, "line": {"width": 1, "color": GRAY}}
    return trace


def plot_impurity_curves(counts: FloatArray) -> go.Figure:
    """Plot both impurities against the first class's proportion, and mark those of `counts`.

    Each is a percentage of its maximum. The other classes keep their relative proportions.
    """
    other_counts = counts[1:] if counts[1:].any() else np.ones(len(counts) - 1)
    grid = np.linspace(0, 1, 201)
    distributions = np.vstack([grid, np.outer(other_counts / other_counts.sum(), 1 - grid)])
    traces = []
    for criterion, dash in CRITERION_DASHES.items():
        scale = 100 / compute_max_impurity(len(counts), criterion)
        curve = scale * compute_impurity(distributions, criterion)
        impurity = scale * float(compute_impurity(counts, criterion))
        traces += [
            make_line_trace(criterion, 100 * grid, curve, mode="lines", dash=dash),
            _make_point_trace(criterion, 100 * counts[0] / counts.sum(), impurity),
        ]
    return make_figure(
        traces,
        360,
        xaxis=make_axis("Share of class A, %", range=[-3, 103]),
        yaxis=make_axis("Impurity, % of its maximum", range=[-5, 105], hoverformat=".1f"),
    )


def plot_loss_curves(counts: FloatArray, probability: float) -> go.Figure:
    """Plot a two-class leaf's Brier score and log loss against the first class's probability."""
    grid = np.linspace(0.01, 0.99, 99)
    traces, losses = [], {}
    for criterion, dash in CRITERION_DASHES.items():
        curve = compute_expected_loss(counts, [grid, 1 - grid], criterion)
        loss = float(compute_expected_loss(counts, [probability, 1 - probability], criterion))
        losses[criterion], name = loss, LOSS_TITLES[criterion]
        traces += [
            make_line_trace(criterion, 100 * grid, curve, mode="lines", dash=dash, name=name),
            _make_point_trace(criterion, 100 * probability, loss),
        ]
    y_max = max(2, 1.15 * losses["entropy"])
    x_title = "Predicted probability of A, %<br>(dotted: A's share of the leaf)"
    return make_figure(
        traces,
        340,
        shapes=[style.make_vertical_line(100 * counts[0] / counts.sum(), dash="dot")],
        xaxis=make_axis(x_title, range=[-3, 103]),
        yaxis=make_axis("Mean loss", range=[-0.1 * y_max, y_max], hoverformat=".3f"),
    )
