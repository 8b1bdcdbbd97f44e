"""Scatter plots of the rows by class: with splits, and with decision regions."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from ...analysis.regions import NO_PREDICTION, DecisionRegions
from ...impurity import CRITERIA, Criterion
from ...preprocessing.values import format_value
from ...tree.column_axis import (
    MAX_LABELS,
    MIN_ROWS_PER_CLASS,
    ColumnAxis,
    make_column_axis,
    sample_rows,
)
from ...tree.conditions import SplitCondition
from ...tree.ranking import Ranking
from ...tree.threshold_scan import ThresholdScan
from ...utils.arrays import IntArray
from ...utils.text import format_count
from ..formatting import CRITERION_TITLES, estimate_text_width, format_percent, wrap_text
from .bars import CRITERION_COLORS, Palette, make_class_palette
from .style import (
    ACCENT_COLOR,
    CRITERION_DASHES,
    GRAY,
    Axis,
    Trace,
    format_label,
    make_axis,
    make_figure,
    make_line_trace,
    make_trace,
    make_vertical_line,
)

MAX_POINTS = 1500
# In characters. Plotly rotates labels that collide, and longer ones would fill a phone's screen.
_MAX_LABEL_WIDTH = 16
_MAX_LABEL_LINES = 5
_TITLE_WIDTH = 34


def _get_ticks(axis: ColumnAxis) -> dict[float, str]:
    """Return the labels by position, without that of missing values."""
    values = axis.make_round_values(MAX_LABELS if axis.labels else 7).tolist()
    if axis.labels:
        return {value: axis.labels[int(value)] for value in values}
    return {value: format_value(value, axis.is_date) for value in values}


def _get_label_width(axis: ColumnAxis) -> int | None:
    """Return the width at which the categories fit a phone's x axis, or None if at none."""
    if max(map(estimate_text_width, axis.labels), default=0) <= _MAX_LABEL_WIDTH:
        return _MAX_LABEL_WIDTH
    width = _TITLE_WIDTH // max(len(axis.labels), 2)
    words = (word for label in axis.labels for word in label.split())
    is_wrappable = max(map(estimate_text_width, words)) <= width and all(
        len(wrap_text(label, width)) <= _MAX_LABEL_LINES for label in axis.labels
    )
    return width if is_wrappable else None


def _make_plot_axis(axis: ColumnAxis, is_x: bool = True, **properties: Any) -> Axis:
    """Make a plotly axis. Long categories are numbered, and `_describe_points` names them."""
    ticks, width = _get_ticks(axis), _get_label_width(axis)
    if not width:
        ticks = {position: f"#{position + 1:.0f}" for position in ticks}
    if axis.missing_position is not None:
        ticks[axis.missing_position] = "missing"
    line_width = max(width or 0, len("missing")) if is_x else _MAX_LABEL_WIDTH
    return make_axis(
        format_label(axis.name, _TITLE_WIDTH),
        range=axis.limits,
        tickvals=list(ticks),
        ticktext=[format_label(label, line_width) for label in ticks.values()],
        showgrid=False,
        **properties,
    )


def _make_point_traces(axes: Sequence[ColumnAxis], y: IntArray, palette: Palette) -> list[Trace]:
    """Plot a sample of the rows, with rare classes on top. `y` has the class of every row."""
    rows, rng = sample_rows(y, MAX_POINTS), np.random.default_rng(0)
    positions = [axis.get_positions(rows, rng) for axis in axes]
    class_sizes = np.bincount(y[rows])
    marker = {"size": 11 if len(rows) < 100 else 6, "line": {"width": 0.5, "color": "#ffffff"}}
    return [
        make_trace(
            "markers",
            *(values[y[rows] == label] for values in positions),
            marker=marker | {"color": palette.get_color(label), "opacity": 0.85},
            hovertext=format_label(palette.classes[label]),
            hoverinfo="text",
        )
        for label in np.argsort(-class_sizes, kind="stable")[: np.count_nonzero(class_sizes)]
    ]


def _describe_points(axes: Sequence[ColumnAxis]) -> str:
    """State any sampling and clipping, and name the numbered categories."""
    sentences, row_count = [], len(axes[0].values)
    if row_count > MAX_POINTS:
        sentences.append(
            f"The points are a sample of {MAX_POINTS:,} of the {row_count:,} rows, topped up to "
            f"{MIN_ROWS_PER_CLASS} per class."
        )
    for axis in axes:
        if axis.outlier_count:
            outliers = format_count(axis.outlier_count, "outlier")
            sentences.append(f"“{axis.name}” has {outliers}, clipped to the axis.")
        if not _get_label_width(axis):
            names = (f"#{index + 1:.0f} {label}" for index, label in _get_ticks(axis).items())
            sentences.append(f"“{axis.name}”: {'; '.join(names)}.")
    return " ".join(sentences)


class SplitPlot:
    """The rows of a node along `column`, with each criterion's best split.

    If the criteria prefer different columns and `column` is one of them, the other is the y axis.
    Otherwise each class has a strip, and the splits are the best ones of `column`.
    """

    def __init__(self, ranking: Ranking, column: str) -> None:
        best_columns = ranking.choose_best_columns()
        if column not in best_columns.values():
            best_columns = dict.fromkeys(CRITERIA, column)
        self._conditions = {
            criterion: condition
            for criterion, name in best_columns.items()
            if (condition := ranking.gains[name][criterion].condition)
        }
        self._axes = []
        for name in dict.fromkeys((column, *best_columns.values())):
            conditions = [gain.condition for gain in ranking.gains[name].values() if gain.condition]
            self._axes.append(make_column_axis(ranking.frame[name], conditions))
        self.caption = _describe_points(self._axes)
        dataset, y = ranking.dataset, ranking.node.labelings[0]
        palette, is_labeled = make_class_palette(dataset), True
        if len(self._axes) == 1:
            order = [index for swatch in palette.swatches[::-1] for index in swatch.class_indices]
            names = [dataset.classes[index] for index in order]
            classes = pd.Categorical.from_codes(np.argsort(order)[y], pd.Index(names), ordered=True)
            axis = make_column_axis(pd.Series(classes, name=dataset.target))
            self._axes.append(axis)
            # The legend names the classes too.
            is_labeled = len(names) <= MAX_LABELS and bool(_get_label_width(axis))
        self._y_axis = _make_plot_axis(self._axes[1], False, showticklabels=is_labeled)
        self._points = _make_point_traces(self._axes, y, palette)

    def plot(self, scan: ThresholdScan | None, selected: SplitCondition | None) -> go.Figure:
        """Add the `selected` split, and below the points the gain at each threshold of `scan`.

        A selected threshold is the layout's only shape, so that a browser can move it cheaply.
        """
        traces, shapes = list(self._points), []
        for criterion, condition in self._conditions.items():
            line = {"color": CRITERION_COLORS[criterion], "dash": CRITERION_DASHES[criterion]}
            traces.append(self._make_split_trace(condition, CRITERION_TITLES[criterion], line))
        if selected and selected.operator == "at most":
            shape = make_vertical_line(selected.value, color=ACCENT_COLOR, width=2)
            shapes.append(shape | {"name": "Selected", "showlegend": True})
        elif selected and selected not in self._conditions.values():
            traces.append(self._make_split_trace(selected, "Selected", {"color": ACCENT_COLOR}))
        if not (scan and selected):
            return make_figure(
                traces, 360, xaxis=_make_plot_axis(self._axes[0]), yaxis=self._y_axis
            )
        return make_figure(
            [*traces, *_iter_gain_traces(scan, selected)],
            360,
            shapes=shapes,
            xaxis=_make_plot_axis(self._axes[0], anchor="y2"),
            yaxis=self._y_axis | {"domain": [0.32, 1]},
            yaxis2=make_axis(
                "Impurity<br>removed", domain=[0, 0.27], rangemode="tozero", ticksuffix="%"
            ),
        )

    def _make_split_trace(
        self, condition: SplitCondition, name: str, line: dict[str, str]
    ) -> Trace:
        """Draw a threshold as a line, and a category or the missing values as a box."""
        is_on_x = condition.column == self._axes[0].name
        axis, other = self._axes if is_on_x else self._axes[::-1]
        start, stop = other.limits
        if condition.operator == "at most":
            along, across = [float(condition.value or 0)] * 2, [start, stop]
        else:
            center, half_width = axis.missing_position or 0, 0.9 * axis.padding
            if condition.operator == "is":
                center = axis.labels.index(str(condition.value))
            along = [center + sign * half_width for sign in (-1, -1, 1, 1, -1)]
            across = [start, stop, stop, start, start]
        x, y = (along, across) if is_on_x else (across, along)
        # The axis names the column.
        label = format_label(f"{name}:{replace(condition, column='').describe()}", _TITLE_WIDTH)
        return make_trace("lines", x, y, name=label, line={"width": 4, **line}, hoverinfo="skip")


def _iter_gain_traces(scan: ThresholdScan, selected: SplitCondition) -> Iterator[Trace]:
    """Yield both gain curves, with missing values in the same branch as in `selected`."""
    side = int(bool(selected.missing_outcome))
    for criterion, dash in CRITERION_DASHES.items():
        # A gap in a curve is where `min_samples_leaf` forbids the split.
        gains = np.where(scan.is_allowed[side], 100 * scan.relative_gains[criterion][side], np.nan)
        trace = make_line_trace(criterion, scan.thresholds, gains, dash=dash, yaxis="y2")
        trace["mode"] = "lines+markers" if len(gains) <= MAX_LABELS else "lines"
        yield trace | {"showlegend": False, "hovertemplate": "%{y:.1f}%", "cliponaxis": False}


def plot_regions(regions: DecisionRegions, criterion: Criterion) -> go.Figure:
    """Plot one model's predicted classes under the rows, hatched where the other model differs."""
    palette, (x, y) = make_class_palette(regions.dataset), regions.centers
    labels, last_label = regions.labels[criterion], len(palette.classes) - 1
    heatmap = {
        "type": "heatmap",
        "x": x,
        "y": y,
        "z": np.where(labels == NO_PREDICTION, np.nan, labels).astype(np.float32),
        "zmin": 0,
        "zmax": last_label,
        "colorscale": [palette.get_color(label) for label in range(last_label + 1)],
        "opacity": 0.4,
        "showscale": False,
        "hoverinfo": "skip",
    }
    # One rectangle for each horizontal run of differing cells; NaN separates them.
    rows, columns = np.nonzero(np.diff(regions.is_different, axis=1, prepend=False, append=False))
    x_edges, y_edges = (np.linspace(*axis.limits, len(x) + 1) for axis in regions.axes)
    left, right = x_edges[columns[::2]], x_edges[columns[1::2]]
    bottom, top, gap = y_edges[rows[::2]], y_edges[rows[::2] + 1], np.full(len(left), np.nan)
    pattern = {"shape": "/", "size": 6, "fgcolor": "#1d2330", "bgcolor": "rgba(255,255,255,0.4)"}
    hatching = make_trace(
        "none",
        np.column_stack([left, right, right, left, gap]).ravel(),
        np.column_stack([bottom, bottom, top, top, gap]).ravel(),
    ) | {"fill": "toself", "fillcolor": GRAY, "fillpattern": pattern, "hoverinfo": "skip"}
    points = _make_point_traces(regions.axes, regions.dataset.y, palette)
    x_axis, y_axis = map(_make_plot_axis, regions.axes, (True, False))
    return make_figure([heatmap, hatching, *points], 380, xaxis=x_axis, yaxis=y_axis)


def describe_regions(regions: DecisionRegions) -> str:
    """State what the colors and the hatching mean, and how the other columns are treated."""
    count, fraction = regions.training_row_count, regions.is_different.mean()
    rows = f" and a sample of {count:,} rows" * (count < regions.dataset.row_count)
    difference = f"Hatching marks where they differ: {format_percent(fraction)} of the area."
    return (
        f"The other columns are ignored: both models are refitted on these two{rows}, with the "
        "same settings. The background is the predicted class. "
        f"{difference if fraction else 'They agree everywhere.'} {_describe_points(regions.axes)}"
    )
