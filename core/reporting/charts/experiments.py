"""Charts of the imbalance sweep, the timing study and the evidence from public tables."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from ...analysis.evidence import FACTOR_THRESHOLDS, Evidence, TableMeasurement
from ...analysis.imbalance import Imbalance
from ...analysis.timing import Timing
from ...impurity import CRITERIA
from ..evidence import MODEL_NAMES, format_case_name, format_difference
from ..formatting import CRITERION_TITLES, capitalize_first, format_percent
from ..imbalance import get_balancing_name
from . import style
from .bars import CRITERION_COLORS
from .style import (
    ACCENT_COLOR,
    GRAY,
    Axis,
    Trace,
    make_axis,
    make_figure,
    make_line_trace,
    make_trace,
)

_DIFFERENCE_TITLE = "Entropy minus Gini, points"
# The title and the ticks of each factor's axis.
_FACTOR_AXES = {
    "classes": ("Classes", [2, 3, 5, 10, 20, 50, 200]),
    "imbalance": ("Imbalance ratio", [1, 5, 20, 100, 1000]),
    "size": ("Rows", [10, 30, 100, 200, 500, 2000]),
}
# Short enough for a legend of two columns.
_VARIANT_LABELS = {"class weighting": "weighted", "prior correction": "corrected"}
_CRITERION_BY_SIGN = {-1: "gini", 0: "", 1: "entropy"}
_STAR = {"color": ACCENT_COLOR, "symbol": "star", "size": 19, "line": {"width": 1, "color": "#fff"}}


def _make_proportion_axis(sweep: Imbalance) -> Axis:
    """Make the axis of the focus class's proportion, with the table's own proportion in bold."""
    points = [point for point in sweep.points if point.class_weight is None]
    labels = [
        f"{format_percent(point.share)}<br>({point.focus_row_count:,.0f})" for point in points
    ]
    original_index = [point.share for point in points].index(sweep.own_share)
    labels[original_index] = f"<b>{labels[original_index]}<br>original</b>"
    ticks = style.make_category_axis(labels, is_reversed=False)
    return make_axis("Class share (rows) in training", **ticks, tickangle=0)


def plot_imbalance_scores(sweep: Imbalance) -> go.Figure:
    """Plot balanced accuracy against the focus class's proportion, balanced and not."""
    traces, balanced_suffix = [], ", " + _VARIANT_LABELS[get_balancing_name(sweep.verdict)]
    for class_weight, points in sweep.to_frame().groupby("class_weight", sort=False):
        suffix, dash = ("", "solid") if class_weight == "none" else (balanced_suffix, "dot")
        x = list(range(len(points)))
        for criterion in CRITERIA:
            scores, name = 100 * points[criterion], CRITERION_TITLES[criterion] + suffix
            traces.append(make_line_trace(criterion, x, scores, dash=dash, name=name))
    y_axis = make_axis("One-vs-rest balanced accuracy", hoverformat=".1f")
    return make_figure(traces, 370, xaxis=_make_proportion_axis(sweep), yaxis=y_axis)


def plot_imbalance_differences(sweep: Imbalance) -> go.Figure:
    """Plot entropy minus Gini, with intervals, against the focus class's proportion."""
    traces, balancing = [], get_balancing_name(sweep.verdict)
    for class_weight, points in sweep.to_frame().groupby("class_weight", sort=False):
        if class_weight == "none":
            name, color, symbol, offset = f"Without {balancing}", ACCENT_COLOR, "circle", -0.1
        else:
            name, color, symbol, offset = f"With {balancing}", GRAY, "square", 0.1
        differences, lows, highs = (100 * points[key] for key in ("difference", "low", "high"))
        trace = make_trace("markers", np.arange(len(points)) + offset, differences, name=name)
        trace["marker"] = {"color": color, "size": 10, "symbol": symbol}
        trace["error_y"] = style.make_error_bars(differences, lows, highs, color)
        traces.append(trace | {"hovertemplate": "%{y:+.1f}"})
    x_axis, y_axis = _make_proportion_axis(sweep), make_axis(_DIFFERENCE_TITLE)
    return make_figure(traces, 370, shapes=[style.ZERO_LINE], xaxis=x_axis, yaxis=y_axis)


def plot_precision_recall(curves: pd.DataFrame, prevalence: float) -> go.Figure:
    """Plot both precision-recall curves, and the chance level at the class's `prevalence`."""
    traces = []
    for criterion, dash in style.CRITERION_DASHES.items():
        curve = 100 * curves.loc[curves["criterion"] == criterion, ["recall", "precision"]]
        # A step function, because linear interpolation overestimates precision.
        x, y = [0, *curve["recall"]], [curve["precision"].iloc[0], *curve["precision"]]
        traces.append(make_line_trace(criterion, x, y, dash=dash, mode="lines", line_shape="vh"))
    baseline = make_trace("lines", [0, 100], [100 * prevalence] * 2, name="Baseline (class share)")
    traces.append(baseline | {"line": {"color": GRAY, "dash": "dot"}})
    axis = {"range": [-2, 102], "hoverformat": ".1f"}
    x_axis, y_axis = make_axis("Recall, %", **axis), make_axis("Precision, %", **axis)
    return make_figure(traces, 350, xaxis=x_axis, yaxis=y_axis)


def plot_fit_times(timing: Timing) -> go.Figure:
    """Plot each criterion's fit time against the number of training rows."""
    traces = []
    for criterion in CRITERIA:
        curve = timing.growth[timing.growth["criterion"] == criterion]
        traces.append(make_line_trace(criterion, curve["rows"], 1000 * curve["fit_seconds"]))
    return make_figure(
        traces,
        320,
        xaxis=make_axis("Rows", rangemode="tozero", tickformat=","),
        yaxis=make_axis("Fit time, ms", rangemode="tozero", hoverformat=".3r"),
    )


def _make_scatter_trace(
    tables: Sequence[TableMeasurement], variant: str, positions: Sequence[float], value_axis: str
) -> Trace:
    """Make a marker per table, styled by the better criterion and larger if it is significant."""
    differences = [table.differences[variant] for table in tables]
    winners = [_CRITERION_BY_SIGN[int(np.sign(difference.value))] for difference in differences]
    marker = {
        "color": [CRITERION_COLORS.get(winner, GRAY) for winner in winners],
        "symbol": [style.CRITERION_SYMBOLS.get(winner, "square") for winner in winners],
        "size": [11 if difference.sign else 7 for difference in differences],
        "opacity": [1 if difference.sign else 0.55 for difference in differences],
        "line": {"width": 0},
    }
    labels = [
        f"{style.format_label(format_case_name(table), 40)}: {format_difference(difference)}"
        for table, difference in zip(tables, differences, strict=True)
    ]
    values = [100 * difference.value for difference in differences]
    x, y = (values, positions) if value_axis == "x" else (positions, values)
    return make_trace("markers", x, y, marker=marker, hovertext=labels, hoverinfo="text")


def _make_evidence_traces(
    evidence: Evidence, variant: str, positions: Sequence[float], value_axis: str
) -> list[Trace]:
    """Plot the differences along `value_axis`, at `positions` on the other axis.

    The user's table, which is the first measurement if there is one, is a star on top.
    """
    tables, start = evidence.measurements, int(bool(evidence.yours))
    traces = [_make_scatter_trace(tables[start:], variant, positions[start:], value_axis)]
    if evidence.yours:
        star = _make_scatter_trace(tables[:1], variant, positions[:1], value_axis)
        is_listed = (variant, value_axis) == ("tree", "x")
        traces.append(star | {"marker": _STAR, "name": "Your table", "showlegend": is_listed})
    return traces


def plot_differences_by_model(evidence: Evidence) -> go.Figure:
    """Plot a strip of per-table differences for each model, above their mean and its interval."""
    jitter = np.random.default_rng(0).uniform(-0.34, 0.06, len(evidence.public))
    offsets = np.append([-0.14] * bool(evidence.yours), jitter)[: len(evidence.measurements)]
    traces, estimates = [], []
    for index, variant in enumerate(MODEL_NAMES):
        traces += _make_evidence_traces(evidence, variant, (index + offsets).tolist(), "x")
        summary = evidence.summarize_variant(variant)
        estimates.append((summary.mean, *(summary.interval or (summary.mean,) * 2)))
    means, lows, highs = 100 * np.array(estimates).T
    mean_trace = make_trace(
        "markers",
        means,
        np.arange(len(means)) + 0.24,
        name="Mean, 95% interval",
        marker={"color": GRAY, "size": 10},
        error_x=style.make_error_bars(means, lows, highs, GRAY),
        hovertemplate="%{x:.2f}<extra></extra>",
    )
    labels = [style.format_label(capitalize_first(name), 9) for name in MODEL_NAMES.values()]
    return make_figure(
        [*traces, mean_trace],
        380,
        shapes=[style.make_vertical_line(0)],
        xaxis=make_axis(_DIFFERENCE_TITLE),
        yaxis=style.make_category_axis(labels),
    )


def plot_differences_by_factor(evidence: Evidence, factor: str, variant: str) -> go.Figure:
    """Plot per-table differences against `factor`, and the threshold that partitions the tables."""
    attribute, threshold = FACTOR_THRESHOLDS[factor]
    title, ticks = _FACTOR_AXES[factor]
    positions = [getattr(table, attribute) for table in evidence.measurements]
    boundary = threshold - 0.5 * (factor == "classes")
    return make_figure(
        _make_evidence_traces(evidence, variant, positions, "y"),
        270,
        shapes=[style.ZERO_LINE, style.make_vertical_line(boundary, dash="dot")],
        xaxis=make_axis(title, type="log", tickvals=ticks, tickangle=0),
        yaxis=make_axis(_DIFFERENCE_TITLE),
    )
