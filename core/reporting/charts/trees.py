"""Trees as node-link diagrams in HTML, so that the browser wraps long split conditions.

Each level uses the full width, so a diagram that opens one branch stays legible at any depth.
"""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from html import escape
from urllib.parse import quote

import pandas as pd

from ...analysis.model_comparison import FittedTrees, RowPaths
from ...impurity import CRITERIA, Criterion
from ...io.table import get_column_type
from ...preprocessing.values import format_value, to_floats
from ...tree.conditions import DecisionPath
from ...tree.divergence import NodePair
from ...tree.labeled_tree import LabeledNode
from ...utils.text import format_count
from ..formatting import CRITERION_NAMES, escape_with_breaks, estimate_text_width
from . import bars
from .bars import CRITERION_COLORS, Palette, make_class_palette
from .style import GRAY

# Two diagrams side by side fit this many nodes in a level, and so does one on a phone.
_MAX_LEVEL_WIDTH = 4
_MAX_NARROW_TEXT_WIDTH = 60
_MAX_LEVELS_BELOW = 4
_MAX_LEVELS_ABOVE = 2

NodeGetter = Callable[[int], LabeledNode]


@dataclass(frozen=True)
class TreeDiagram:
    """The nodes from `top` down, with the children of `open_nodes`.

    `path` is highlighted, `marks` and `details` add a line to a node, and `get_view` gives the
    view that a click on a closed node opens.
    """

    get_node: NodeGetter
    criterion: Criterion
    palette: Palette
    open_nodes: Collection[int]
    top: int = 0
    path: Collection[int] = ()
    shared_nodes: Collection[int] = ()
    marks: Mapping[int, str] = field(default_factory=dict)
    details: Mapping[int, str] = field(default_factory=dict)
    get_view: Callable[[int], str] | None = None

    def render(self) -> str:
        level, fragments, max_width = [("", self.get_node(self.top))], [], 1
        while level:
            cells = "".join(self._render_node(label, node) for label, node in level)
            fragments.append(f'<div class="sl-level">{cells}</div>')
            edges = [
                ((index + 0.5) / len(level), label, self.get_node(child))
                for index, (_, node) in enumerate(level)
                if node.id in self.open_nodes
                for label, child in node.children.items()
            ]
            if level := [(label, node) for _, label, node in edges]:
                fragments.append(self._render_edges([(x, node.id) for x, _, node in edges]))
            max_width = max(max_width, len(level))
        style = f"--tree:{CRITERION_COLORS[self.criterion]};--width:{max_width}"
        tree = f'<div class="sl-tree" style="{style}">{"".join(fragments)}</div>'
        return bars.render_container(tree, css_class="sl-diagram")

    def _render_edges(self, edges: Sequence[tuple[float, int]]) -> str:
        """Render (parent position, child) pairs as an image, since Streamlit strips inline SVG."""
        lines = []
        for index, (x, child) in enumerate(edges):
            color, width = (
                (CRITERION_COLORS[self.criterion], 4) if child in self.path else (GRAY, 2)
            )
            lines.append(
                f'<line x1="{x:.2%}" x2="{(index + 0.5) / len(edges):.2%}" y2="100%" '
                f'stroke="{color}" stroke-width="{width}"/>'
            )
        svg = f'<svg xmlns="http://www.w3.org/2000/svg">{"".join(lines)}</svg>'
        return f'<img alt="" src="data:image/svg+xml,{quote(svg)}">'

    def _render_node(self, branch_label: str, node: LabeledNode) -> str:
        is_closed = bool(node.children) and node.id not in self.open_nodes
        view = self.get_view(node.id) if is_closed and self.get_view else None
        impurity = f"{CRITERION_NAMES[self.criterion]} {node.impurity:.3f}"
        lines = (
            ("mark", self.marks.get(node.id)),
            ("b", node.condition_text or f"→ {node.prediction}"),
            ("em", self.details.get(node.id)),
            ("small", f"{format_count(node.row_count, 'row')}, {impurity}"),
        )
        content = "".join(
            f"<{tag}>{escape(text).replace('_', '_<wbr>')}</{tag}>" for tag, text in lines if text
        )
        content += bars.render_class_bar(self.palette, node.class_counts, node.row_count)
        if is_closed:
            content += f"<u>{'+ open' if view else '+ more below'}</u>"
        states = {
            "sl-leaf": not node.children,
            "sl-shared": node.id in self.shared_nodes,
            "sl-lit": node.id in self.path,
            "sl-marked": node.id in self.marks,
        }
        css_class = " ".join(["sl-node", *(name for name in states if states[name])])
        card = _render_link(content, view, css_class)
        return f"<div><span>{escape_with_breaks(branch_label)}</span>{card}</div>"


def _render_link(content: str, view: str | None, css_class: str = "") -> str:
    """Render HTML as a button that opens `view` in the dashboard, or without one as a box."""
    if view is None:
        return f'<div class="{css_class}">{content}</div>'
    return f'<button class="{css_class}" data-view="{escape(view)}">{content}</button>'


def render_breadcrumbs(path: DecisionPath, views: Sequence[str | None]) -> str:
    """Render "All rows" and the steps of `path`; each but the last links to its item of `views`."""
    names = ["All rows", *(condition.describe(outcome) for condition, outcome in path)]
    links = map(_render_link, map(escape_with_breaks, names), [*views[: len(path)], None])
    return f'<nav class="sl-crumbs">{" › ".join(links)}</nav>'


def select_open_nodes(get_node: NodeGetter, top: int = 0) -> set[int]:
    """Open whole levels from `top` down, for as long as their children fit side by side."""
    open_nodes, level = set[int](), [top]
    for _ in range(_MAX_LEVELS_BELOW):
        children = [child for node in level for child in get_node(node).children.values()]
        texts = (node.condition_text or node.prediction for node in map(get_node, children))
        is_long = max(map(estimate_text_width, texts), default=0) > _MAX_NARROW_TEXT_WIDTH
        if len(children) > (2 if is_long else _MAX_LEVEL_WIDTH):
            break
        open_nodes, level = open_nodes.union(level), children
    return open_nodes


def format_view(nodes: NodePair) -> str:
    return ".".join(str(nodes[criterion]) for criterion in CRITERIA)


def render_compared_tree(
    models: FittedTrees, criterion: Criterion, focus: NodePair, is_interactive: bool
) -> str:
    """Render one tree around its node in `focus`, marking shared nodes and divergences.

    Opening a node that both trees have opens it in both.
    """
    tree = models.trees[criterion]
    path, get_node = tree.structure.get_node_path(focus[criterion]), cache(tree.get_node)

    def get_view(node: int) -> str:
        return format_view(models.find_node_pair(criterion, node) or focus | {criterion: node})

    marks = {
        divergence.nodes[criterion]: "divergence" if index else "first divergence"
        for index, divergence in enumerate(models.partings)
    }
    diagram = TreeDiagram(
        get_node,
        criterion,
        make_class_palette(tree.dataset),
        open_nodes=select_open_nodes(get_node, path[-1]).union(path),
        top=path[-1 - _MAX_LEVELS_ABOVE :][0],
        shared_nodes={nodes[criterion] for nodes in models.shared_nodes},
        marks=marks,
        get_view=get_view if is_interactive else None,
    )
    views = [get_view(node) if is_interactive else None for node in path]
    return render_breadcrumbs(tree.get_path(path[-1]), views) + diagram.render()


def render_row_path(paths: RowPaths, criterion: Criterion) -> str:
    """Render one tree with a row's path highlighted, and the row's value at each split."""
    tree, path = paths.trees[criterion], paths.nodes[criterion]
    row = tree.dataset.frame.iloc[[paths.row_index]]
    details = {
        node: f"this row: {_format_cell(row[condition.column])}"
        for node, (condition, _) in zip(path[:-1], tree.get_path(path[-1]), strict=True)
    }
    diagram = TreeDiagram(
        tree.get_node,
        criterion,
        make_class_palette(tree.dataset),
        open_nodes=path,
        path=path,
        shared_nodes=path[: paths.shared_depth],
        marks={path[paths.shared_depth]: "divergence"},
        details=details,
    )
    return diagram.render()


def _format_cell(cell: pd.Series) -> str:
    """Format the value of a one-row column according to the column's type."""
    if cell.isna().all():
        return "missing"
    column_type = get_column_type(cell)
    if column_type == "category":
        return f"“{cell.iloc[0]}”"
    return format_value(to_floats(cell)[0], column_type == "date")
