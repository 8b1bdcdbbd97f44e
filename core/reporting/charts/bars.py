"""HTML bar charts and the color palette.

Charts labeled with the user's names are HTML, because a browser wraps text and plotly does not.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from html import escape
from itertools import cycle

import numpy as np

from ...impurity import Criterion
from ...io.table import is_ordered
from ...preprocessing.dataset import Dataset
from ...utils.arrays import AnyArray, IntArray
from ..formatting import escape_with_breaks

CRITERION_COLORS = {"gini": "#2b8ad6", "entropy": "#e0790b"}
# None of these resembles a criterion's color.
_CLASS_COLORS = (
    "#1b9e85", "#c765a8", "#c9b037", "#7566c9", "#8d6e63",
    "#6fcf97", "#d1495b", "#4f6672", "#86d3e8", "#5f7d16",
)  # fmt: skip
_INFREQUENT_CLASS_COLOR = "#b9bec8"
_ALTERNATE_INFREQUENT_COLOR = "#7d8492"
# RGB stops from light to dark, for ordered classes.
_ORDERED_STOPS = np.array([(236, 208, 62), (110, 200, 100), (27, 150, 140), (125, 62, 165)])


@dataclass(frozen=True)
class Swatch:
    """A legend entry: one color and the classes that are drawn in it."""

    name: str
    color: str
    class_indices: list[int]


@dataclass(frozen=True)
class Palette:
    """The color of each class, which is the same in every chart."""

    classes: tuple[str, ...]
    swatches: list[Swatch]

    def get_color(self, class_index: int) -> str:
        return next(swatch.color for swatch in self.swatches if class_index in swatch.class_indices)

    def sum_by_swatch(self, class_values: AnyArray) -> list[tuple[Swatch, AnyArray]]:
        """Sum `class_values` (classes on axis 0) per swatch, omitting swatches that sum to zero."""
        totals = (
            (swatch, class_values[swatch.class_indices].sum(axis=0)) for swatch in self.swatches
        )
        return [(swatch, total) for swatch, total in totals if total.any()]

    def render_legend(self, class_counts: IntArray) -> str:
        """Render the classes that have rows, with their counts; a shared swatch expands."""
        items = []
        for swatch, count in self.sum_by_swatch(class_counts):
            item = f'<i style="background:{swatch.color}"></i>{escape_with_breaks(swatch.name)}'
            item += f" <small>({count:,})</small>"
            if len(swatch.class_indices) > 1:
                names = " · ".join(self.classes[index] for index in swatch.class_indices)
                item = f"<details><summary>{item}</summary>{escape_with_breaks(names)}</details>"
            items.append(f"<li>{item}</li>")
        return f'<ul class="sl-legend">{"".join(items)}</ul>'


def make_class_palette(dataset: Dataset) -> Palette:
    """Assign a gradient to ordered classes, and else distinct colors; the rarest share a gray."""
    classes, n_colors = dataset.classes, len(_CLASS_COLORS)
    if len(classes) > 2 and (order := _get_class_order(dataset)):
        stops = np.linspace(0, len(classes) - 1, len(_ORDERED_STOPS))
        channels = [np.interp(range(len(classes)), stops, values) for values in _ORDERED_STOPS.T]
        colors = (f"#{bytes(rgb).hex()}" for rgb in np.transpose(channels).astype(np.uint8))
        pairs = zip(order, colors, strict=True)
        return Palette(classes, [Swatch(classes[index], color, [index]) for index, color in pairs])
    indices_by_size = np.argsort(-dataset.full.class_sizes, kind="stable").tolist()
    n_colored = len(classes) if len(classes) <= n_colors else n_colors - 1
    colored = sorted(indices_by_size[:n_colored], key=dataset.class_order.index)
    swatches = [
        Swatch(classes[index], color, [index])
        for index, color in zip(colored, _CLASS_COLORS, strict=False)
    ]
    if infrequent := sorted(indices_by_size[n_colored:]):
        name = f"other ({len(infrequent)} classes)"
        swatches.append(Swatch(name, _INFREQUENT_CLASS_COLOR, infrequent))
    return Palette(classes, swatches)


def _get_class_order(dataset: Dataset) -> list[int]:
    """Return the class indices of a binned or ordinal target in ascending order, or else none."""
    target, classes = dataset.frame[dataset.target], dataset.classes
    if is_ordered(target):
        return [classes.index(name) for name in target.cat.categories if name in classes]
    return dataset.class_order if dataset.edges else []


def render_container(*children: str, css_class: str = "") -> str:
    """Wrap HTML fragments in the root element that `drawings.css` styles."""
    return f'<div class="sl-drawing {css_class}">{"".join(children)}</div>'


def render_segment(fraction: float, color: str, tooltip: str = "") -> str:
    """Render a segment that fills `fraction` of its bar's width."""
    title = f' title="{escape(tooltip)}"' if tooltip else ""
    return f'<i style="width:{fraction:.2%};background-color:{color}"{title}></i>'


def render_bar(segments: Iterable[str], css_class: str = "") -> str:
    return f'<span class="sl-bar {css_class}">{"".join(segments)}</span>'


def render_class_bar(palette: Palette, class_counts: IntArray, axis_max: int) -> str:
    """Render a segment per class, in a bar whose full width stands for `axis_max` rows.

    Classes that share a swatch alternate between two grays, so that a mixed node never looks pure.
    """
    segments = []
    for swatch in palette.swatches:
        indices = [index for index in swatch.class_indices if class_counts[index]]
        for index, color in zip(indices, cycle((swatch.color, _ALTERNATE_INFREQUENT_COLOR))):
            tooltip = f"{palette.classes[index]}: {class_counts[index]:,}"
            segments.append(render_segment(class_counts[index] / axis_max, color, tooltip))
    return render_bar(segments)


def render_criterion_bar(
    criterion: Criterion, fraction: float, tick_fraction: float | None = None
) -> str:
    """Render a bar in the criterion's color, with a reference tick at `tick_fraction`."""
    tick = "" if tick_fraction is None else f'<u style="left:{tick_fraction:.2%}"></u>'
    segment = render_segment(fraction, CRITERION_COLORS[criterion])
    return render_bar([segment, tick], f"sl-{criterion}")


def render_labeled_bar(bar: str, value_text: str) -> str:
    """Put `value_text` next to `bar` in one cell, so that a long row name cannot separate them."""
    label = f'<span class="sl-amount">{escape_with_breaks(value_text)}</span>'
    return f'<div class="sl-measure">{bar}{label}</div>'


def render_row(name: str, *cells: str, css_class: str = "") -> str:
    """Render a chart row: `name` is escaped, and `cells` are HTML."""
    label = f'<div class="sl-name">{escape_with_breaks(name)}</div>'
    return f'<div class="sl-row {css_class}">{label}{"".join(cells)}</div>'


def render_header(*titles: str) -> str:
    cells = (f"<div>{escape_with_breaks(title)}</div>" for title in titles)
    return render_row("", *cells, css_class="sl-titles")


def render_caption(text: str) -> str:
    return f'<p class="sl-note">{escape_with_breaks(text)}</p>'
