"""The calculation of a split's gain, with the actual counts substituted into each formula."""

from collections.abc import Sequence

import numpy as np

from ..impurity import CRITERIA, Criterion, compute_impurity
from ..tree.multiway import compute_gain_terms
from ..tree.ranking import Branch
from ..utils.arrays import FloatArray, IntArray
from ..utils.text import format_count
from .charts.bars import render_container, render_row
from .formatting import CRITERION_TITLES, format_percent

MAX_BRANCHES_SHOWN = 8
_MAX_INLINE_TERMS = 7
_N_PREVIEW_TERMS = 3
_MAX_TERMS = 1000


def _format_operand(value: float) -> str:
    """Format a row count or weight to four significant digits or more, without trailing zeros."""
    decimals = max(0, 3 - int(np.floor(np.log10(value))))
    integer_part, _, fraction = f"{value:,.{decimals}f}".partition(".")
    return f"{integer_part}.{fraction.rstrip('0')}".removesuffix(".")


def _format_impurity_terms(counts: FloatArray, criterion: Criterion) -> list[str]:
    """Format the terms of the impurity formula, omitting classes with a count of zero."""
    fractions = [
        f"{_format_operand(count)}/{_format_operand(counts.sum())}" for count in counts if count
    ]
    if criterion == "gini":
        return ["1", *(f"− ({fraction})²" for fraction in fractions)]
    return [f"− {fraction} log₂ {fraction}" for fraction in fractions]


def format_impurity_formula(counts: FloatArray, criterion: Criterion) -> str:
    """Format the impurity formula for class `counts`, with its result, as plain text."""
    terms = " ".join(_format_impurity_terms(counts, criterion))
    return f"{terms} = {compute_impurity(counts, criterion):.3f}"


def _render_sum(terms: Sequence[str], term_count: int, result: str) -> str:
    """Render a sum of `term_count` terms that starts with `terms`; a long sum is collapsed."""

    def render_terms(shown: Sequence[str]) -> str:
        omitted_count = term_count - len(shown)
        ellipsis = [f"… {omitted_count:,} more terms"] if omitted_count > 0 else []
        items = [*shown, *ellipsis, result]
        return " ".join(f'<span class="sl-term">{item}</span>' for item in items)

    if term_count <= _MAX_INLINE_TERMS:
        return f"<div>{render_terms(terms)}</div>"
    preview = f'<span class="sl-brief">{render_terms(terms[:_N_PREVIEW_TERMS])}</span>'
    summary = f'<summary>{preview}<span class="sl-opened">{term_count:,} terms</span></summary>'
    return f'<details class="sl-sum">{summary}{render_terms(terms)}</details>'


def _render_node_impurity(
    name: str, class_counts: IntArray, class_weights: FloatArray, criterion: Criterion
) -> str:
    """Render the chart row with one node's impurity formula."""
    weighted_counts = class_counts * class_weights
    if (class_weights != 1).any():
        size = format_count(int(class_counts.sum()), "row")
        name += f" ({size}, weight {_format_operand(weighted_counts.sum())})"
    terms = _format_impurity_terms(weighted_counts, criterion)
    result = f"= {compute_impurity(weighted_counts, criterion):.3f}"
    return render_row(name, _render_sum(terms, len(terms), result))


def render_worked_example(
    counts: IntArray, class_weights: FloatArray, branches: Sequence[Branch], criterion: Criterion
) -> str:
    """Render the calculation from the parent's impurity to the gain as HTML.

    `counts` has shape (n_classes, n_branches). For a very wide split, `branches` is a subset.
    """
    split = compute_gain_terms(counts, class_weights, criterion)
    branch_rows = [
        _render_node_impurity(branch.name, branch.counts, class_weights, criterion)
        for branch in branches
    ]
    if collapsed_rows := branch_rows[MAX_BRANCHES_SHOWN:]:
        summary = f"<summary>{len(collapsed_rows):,} more of the branches</summary>"
        details = f"<details>{summary}{''.join(collapsed_rows)}</details>"
        branch_rows[MAX_BRANCHES_SHOWN:] = [details]
    children = zip(split.branch_sizes[:_MAX_TERMS], split.branch_impurities, strict=False)
    total_size = _format_operand(split.total_size)
    mean_terms = [
        f"{'+ ' * bool(index)}{_format_operand(size)}/{total_size} × {impurity:.3f}"
        for index, (size, impurity) in enumerate(children)
    ]
    mean = _render_sum(mean_terms, len(split.branch_sizes), f"= {split.child_impurity:.3f}")
    gain_terms = [
        f"{split.parent_impurity:.4f} − {split.child_impurity:.4f}",
        f"≈ {split.gain:.3f}{' bits' * (criterion == 'entropy')}",
    ]
    relative_gain = format_percent(split.gain / (split.parent_impurity or 1))
    gain = _render_sum(gain_terms, len(gain_terms), f"({relative_gain} removed)")
    return render_container(
        _render_node_impurity("Parent", counts.sum(axis=1), class_weights, criterion),
        *branch_rows,
        render_row("Weighted mean of children", mean),
        render_row("Gain", gain, css_class="sl-strong"),
        css_class="sl-sums",
    )


def render_worked_examples(
    counts: IntArray, class_weights: FloatArray, branches: Sequence[Branch]
) -> str:
    """Render the calculation of one split's gain under both criteria."""
    sides = (
        f"<div><b>{CRITERION_TITLES[criterion]}</b>"
        f"{render_worked_example(counts, class_weights, branches, criterion)}</div>"
        for criterion in CRITERIA
    )
    return f'<div class="sl-pair">{"".join(sides)}</div>'
