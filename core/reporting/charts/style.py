"""Shared plotly styles and trace builders.

Colors are legible on light and dark backgrounds, and symbols and dashes repeat what they encode.
"""

from collections.abc import Sequence
from html import escape
from typing import Any

import plotly.graph_objects as go

from ...impurity import Criterion
from ..formatting import CRITERION_TITLES, wrap_text
from .bars import CRITERION_COLORS

Trace = dict[str, Any]
Axis = dict[str, Any]

CRITERION_SYMBOLS = {"gini": "circle", "entropy": "diamond"}
CRITERION_DASHES: dict[Criterion, str] = {"gini": "solid", "entropy": "dash"}
ACCENT_COLOR = "#8a6be8"
GRAY = "#848b98"
_GRID_COLOR = "rgba(132, 139, 152, 0.16)"
# Plotly's default toolbar has a button that uploads the chart to its cloud.
PLOTLY_CONFIG = {"displayModeBar": False, "showSendToCloud": False, "responsive": True}
_HORIZONTAL_LINE = {"type": "line", "xref": "paper", "x0": 0, "x1": 1, "y0": 0, "y1": 0}
ZERO_LINE = _HORIZONTAL_LINE | {"line": {"color": GRAY, "width": 1.5}}


def format_label(text: object, width: int = 24) -> str:
    """Wrap user text at about `width` characters and escape it, since plotly interprets tags."""
    return "<br>".join(escape(line, quote=False) for line in wrap_text(str(text), width))


def make_axis(title: str, **properties: Any) -> Axis:
    return {"title": {"text": title}, **properties}


def make_category_axis(labels: Sequence[str], *, is_reversed: bool = True) -> Axis:
    """Put escaped `labels` at positions 0, 1, 2 …, so that equal labels are not merged."""
    limits = [-0.6, len(labels) - 0.4]
    return {
        "tickvals": list(range(len(labels))),
        "ticktext": list(labels),
        "range": limits[::-1] if is_reversed else limits,
        "showgrid": False,
    }


def make_trace(mode: str, x: Any, y: Any, **properties: Any) -> Trace:
    """Make a scatter trace, which is in the legend only if it has a `name`."""
    trace = {"type": "scatter", "mode": mode, "x": x, "y": y}
    return trace | {"showlegend": "name" in properties} | properties


def make_line_trace(
    criterion: Criterion, x: Any, y: Any, *, dash: str = "solid", **properties: Any
) -> Trace:
    """Make a line with markers in the criterion's color and symbol."""
    color = CRITERION_COLORS[criterion]
    line = {"color": color, "dash": dash, "width": 2.5}
    marker = {"color": color, "symbol": CRITERION_SYMBOLS[criterion], "size": 8}
    name = CRITERION_TITLES[criterion]
    return make_trace("lines+markers", x, y, name=name, line=line, marker=marker) | properties


def make_error_bars(values: Any, lows: Any, highs: Any, color: str) -> dict[str, Any]:
    """Convert arrays of interval bounds to plotly's asymmetric error bars."""
    bars = {"array": highs - values, "arrayminus": values - lows}
    return bars | {"color": color, "thickness": 2.5, "width": 5}


def make_vertical_line(x: Any, **line_style: Any) -> dict[str, Any]:
    """Make a reference line at `x` that spans the plot's height."""
    coordinates = {"x0": x, "x1": x, "y0": 0, "y1": 1, "yref": "paper"}
    return {"type": "line", **coordinates, "line": {"color": GRAY, "width": 1.5, **line_style}}


def make_figure(traces: Sequence[Trace], height: int, **overrides: Any) -> go.Figure:
    """Make a figure with the shared layout, updated with the layout properties in `overrides`."""
    layout: dict[str, Any] = {
        "height": height,
        "margin": {"l": 8, "r": 16, "t": 8, "b": 8},
        "font": {"size": 14},
        "legend": {
            "orientation": "h",
            "x": 0,
            "y": 1.02,
            "yanchor": "bottom",
            "traceorder": "normal",
            "font": {"size": 14},
        },
        "paper_bgcolor": "rgba(0,0,0,0)",
        "plot_bgcolor": "rgba(0,0,0,0)",
        "dragmode": False,
    } | overrides
    axis = {"automargin": True, "zeroline": False, "tickfont": {"size": 14}}
    for name in {"xaxis", "yaxis"} | {key for key in overrides if key[1:5] == "axis"}:
        layout[name] = axis | {"gridcolor": _GRID_COLOR} | layout.get(name, {})
    return go.Figure(list(traces), layout)
