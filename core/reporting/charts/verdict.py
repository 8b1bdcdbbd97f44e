"""Charts of a verdict: validation and calibration curves, confusion matrix and class sizes."""

from html import escape
from typing import Any

import numpy as np
import plotly.graph_objects as go

from ...analysis.class_metrics import compute_calibration_curves
from ...analysis.verdict import Verdict
from ...impurity import CRITERIA, Criterion
from ...preprocessing.dataset import Dataset
from ..formatting import (
    CRITERION_NAMES,
    CRITERION_TITLES,
    PARTITION_LABELS,
    capitalize_first,
    escape_with_breaks,
    estimate_text_width,
    format_percent,
    format_weighted_count,
)
from . import bars
from .style import GRAY, Axis, format_label, make_axis, make_figure, make_line_trace, make_trace

_MAX_CLASSES_SHOWN = 30
# The number of characters that fit across a phone screen.
_MAX_LINE_WIDTH = 46
# With more numbered columns than this, only the first and every fifth get a header.
_MAX_NUMBERED_HEADERS = 16


def _make_tuning_axis(verdict: Verdict) -> tuple[dict[Criterion, Any], Axis]:
    """Return each criterion's x coordinates, and the x axis, for the tuned parameter."""
    curves = verdict.details.curves
    ticks = [step * 10**power for power in range(7) for step in (1, 3)]
    log_scale = {"type": "log", "tickvals": ticks, "ticktext": [f"{tick:,}" for tick in ticks]}
    if curves.parameter == "ccp_alpha":
        # ccp_alpha is in each criterion's own units, whereas leaf counts are comparable.
        n_leaves = {criterion: curve.n_leaves for criterion, curve in curves.by_criterion.items()}
        return n_leaves, make_axis("Leaves after pruning", hoverformat=",.1f", **log_scale)
    if curves.parameter == "n_estimators":
        return dict.fromkeys(CRITERIA, curves.grid), make_axis("Trees (n_estimators)", **log_scale)
    indices = list(range(len(curves.grid)))
    stride = len(indices) // 12 + 1
    ticks = [*indices[:-stride:stride], indices[-1]]
    labels = [str(curves.grid[index] or "∞") for index in ticks]
    axis = make_axis("Depth limit (max_depth)", tickvals=ticks, ticktext=labels)
    return dict.fromkeys(CRITERIA, indices), axis


def plot_tuning_curves(verdict: Verdict) -> go.Figure:
    """Plot training and validation scores over the parameter grid, marking the selected value."""
    curves, traces = verdict.details.curves, []
    x_by_criterion, x_axis = _make_tuning_axis(verdict)
    unit = curves.metric.unit
    for criterion, curve in curves.by_criterion.items():
        selected = getattr(verdict.details.results.specs[criterion], curves.parameter)
        sizes = [15 if value == selected else 6 for value in curves.grid]
        for partition, scores in sorted(curve.scores.items()):
            name = f"{CRITERION_TITLES[criterion]}, {PARTITION_LABELS[partition]}"
            x, y = x_by_criterion[criterion], unit.scale * scores
            trace = make_line_trace(criterion, x, y, name=name)
            trace["marker"] |= {"size": sizes, "opacity": 1, "line": {"width": 0}}
            if partition == "train":
                trace |= {"mode": "lines", "line": trace["line"] | {"dash": "dot"}}
            traces.append(trace)
    suffix = "" if curves.metric.direction > 0 else " (lower is better)"
    y_title = format_label(capitalize_first(curves.metric.label) + suffix, 40)
    y_axis = make_axis(y_title, hoverformat=f".{unit.decimals}f")
    return make_figure(traces, 330, xaxis=x_axis | {"tickangle": 0}, yaxis=y_axis)


def plot_calibration(verdict: Verdict) -> go.Figure:
    """Plot observed frequency against predicted probability, with markers sized by row count."""
    curves = compute_calibration_curves(verdict)
    line = {"color": GRAY, "dash": "dot"}
    traces = [make_trace("lines", [0, 100], [0, 100], line=line, hoverinfo="skip")]
    for criterion in CRITERIA:
        bins = curves[curves["criterion"] == criterion]
        predicted, observed = 100 * bins["predicted"], 100 * bins["observed"]
        trace = make_line_trace(criterion, predicted, observed, text=bins["rows"])
        trace["marker"]["size"] = 5 + 13 * np.sqrt(bins["rows"] / curves["rows"].max())
        trace["line"]["width"] = 1
        trace["hovertemplate"] = "predicted %{x:.0f}%, observed %{y:.0f}%, %{text:,.0f} rows"
        traces.append(trace)
    x_axis = make_axis("Predicted probability, %", range=[-4, 104])
    y_axis = make_axis("Observed rate, %", range=[-4, 104])
    return make_figure(traces, 330, xaxis=x_axis, yaxis=y_axis)


def _select_largest_classes(dataset: Dataset) -> tuple[list[int], str]:
    """Return the indices of the classes to show, and a caption suffix if some are omitted."""
    order = np.argsort(-dataset.class_sizes, kind="stable")
    suffix = f" (the {_MAX_CLASSES_SHOWN} largest)" if len(order) > _MAX_CLASSES_SHOWN else ""
    return sorted(order[:_MAX_CLASSES_SHOWN].tolist(), key=dataset.class_order.index), suffix


def _has_short_names(names: list[str]) -> bool:
    """Check that class names fit as column headers when wrapped at spaces."""
    column_width = _MAX_LINE_WIDTH / (len(names) + 1)
    return all(
        estimate_text_width(name) <= _MAX_LINE_WIDTH / 2
        and all(estimate_text_width(word) < column_width for word in name.split())
        for name in names
    )


def _render_confusion_cell(
    count: float, class_size: float, header: str, criterion: Criterion, show_count: bool
) -> str:
    """Render a cell whose opacity grows with its fraction of the true class."""
    if not count:
        return "<span></span>"
    color = f"{bars.CRITERION_COLORS[criterion]}{round(30 + 160 * count / class_size):02x}"
    tooltip = f"Predicted as {header}: {format_weighted_count(count)} of {class_size:,.0f} rows"
    text = (f"{count:,.0f}" if count > 0.5 else "&lt;1") if show_count else ""
    return f'<span style="background:{color}" title="{escape(tooltip)}">{text}</span>'


def render_confusion_matrix(verdict: Verdict, criterion: Criterion) -> str:
    """Render the confusion matrix of the largest classes.

    If class names are too long for headers, columns are numbered and each row gets a title line.
    """
    class_indices, caption_suffix = _select_largest_classes(verdict.dataset)
    results = verdict.details.results
    full_matrix = results.evaluations[criterion].compute_confusion_matrix()
    matrix = full_matrix[np.ix_(class_indices, class_indices)]
    class_sizes = full_matrix.sum(axis=1)[class_indices]
    names = [verdict.dataset.classes[index] for index in class_indices]
    n_classes, use_names = len(names), _has_short_names(names)
    show_counts = max(len(f"{matrix.max():,.0f}"), len("<1")) * n_classes <= _MAX_LINE_WIDTH
    headers = names if use_names else [str(index + 1) for index in range(n_classes)]
    show_all_headers = use_names or n_classes <= _MAX_NUMBERED_HEADERS
    cells = ["<b></b>"] if use_names else []
    for number, header in enumerate(headers, start=1):
        is_shown = show_all_headers or number == 1 or number % 5 == 0
        cells.append(f"<b>{escape_with_breaks(header) if is_shown else ''}</b>")
    for index, (name, counts, size) in enumerate(zip(names, matrix, class_sizes, strict=True)):
        label = escape_with_breaks(name)
        if use_names:
            cells.append(f"<b>{label}</b>")
        else:
            recall = f"<small>· {counts[index]:,.0f} of {size:,.0f} correct</small>"
            cells.append(f'<div class="sl-name"><b>{index + 1}</b> {label} {recall}</div>')
        cells += [
            _render_confusion_cell(count, size, header, criterion, show_counts)
            for header, count in zip(headers, counts, strict=True)
        ]
    grid_style = f"grid-template-columns:repeat({n_classes + use_names},minmax(0,1fr))"
    css_class = "" if use_names else "sl-numbered"
    caption = (
        f"Confusion matrix of {CRITERION_NAMES[criterion]}. Rows: true class{caption_suffix}. "
        "Columns: predicted class."
    )
    if results.cv.n_repeats > 1:
        caption += f" Rounded means of {results.cv.n_repeats} repeats."
    return bars.render_container(
        bars.render_caption(caption),
        f'<div class="sl-matrix {css_class}" style="{grid_style}">{"".join(cells)}</div>',
    )


def render_class_sizes(dataset: Dataset) -> str:
    """Render the row count of each of the largest classes as a bar."""
    class_indices, caption_suffix = _select_largest_classes(dataset)
    palette, sizes = bars.make_class_palette(dataset), dataset.class_sizes
    rows = []
    for index in class_indices:
        segment = bars.render_segment(sizes[index] / sizes.max(), palette.get_color(index))
        text = f"{sizes[index]:,} ({format_percent(sizes[index] / dataset.row_count)})"
        labeled_bar = bars.render_labeled_bar(bars.render_bar([segment]), text)
        rows.append(bars.render_row(dataset.classes[index], labeled_bar))
    return bars.render_container(bars.render_caption(f"Rows in each class{caption_suffix}"), *rows)
