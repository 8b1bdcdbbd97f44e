"""The tables of a verdict. Each difference is that of the rounded values, so the figures add up."""

import math
from collections.abc import Iterable
from dataclasses import replace

import pandas as pd

from ..analysis.class_metrics import count_focus_predictions, get_focus_class, is_fit_time_distinct
from ..analysis.cv_results import CVResults
from ..analysis.verdict import Verdict
from ..metrics.base import POINTS, Unit
from ..utils.text import quote
from .blocks import ComparisonRow, ComparisonTable
from .formatting import (
    capitalize_first,
    format_duration,
    format_interval,
    format_points,
    format_score,
    get_decimals,
)

_COUNT = Unit(1, 0, "")
_MEAN_COUNT = Unit(1, 1, "")


def _get_score_unit(verdict: Verdict) -> Unit:
    """Return the metric's unit with enough decimals to show the difference."""
    unit = verdict.metric.unit
    return replace(unit, decimals=get_decimals(verdict.difference, unit))


def _round_pair(values: Iterable[float], unit: Unit) -> tuple[float, float, float]:
    """Return Gini's and entropy's values as displayed, and their difference."""
    gini, entropy = (round(unit.scale * value, unit.decimals) for value in values)
    return gini, entropy, round(entropy - gini, unit.decimals)


def get_rounded_difference(verdict: Verdict) -> float:
    """Return entropy minus Gini as the comparison table shows it, as a fraction."""
    unit = _get_score_unit(verdict)
    return _round_pair(verdict.expected_scores.values(), unit)[2] / unit.scale


def _make_row(
    title: str,
    values: Iterable[float],
    unit: Unit,
    screen: str = "",
    remarks: tuple[str, ...] = ("", "", ""),
) -> ComparisonRow:
    """Make a row from Gini's and entropy's `values`. NaN stands for an undefined value."""
    *pair, difference = _round_pair(values, unit)
    texts = [f"{value:,.{unit.decimals}f}" for value in pair]
    texts.append(f"{difference or 0:{'+' * bool(difference)},.{unit.decimals}f}")
    cells = tuple(text.replace("-", "−") if "nan" not in text else "n/a" for text in texts)
    return ComparisonRow(title, cells, remarks, screen)


def _make_score_row(verdict: Verdict) -> ComparisonRow:
    metric, unit = verdict.metric, _get_score_unit(verdict)
    intervals = (
        " to ".join(format_score(bound, unit) for bound in bounds)
        for bounds in verdict.score_intervals.values()
    )
    title = f"Expected {metric.label}{', lower is better' * (metric.direction < 0)}"
    remarks = (*intervals, format_interval(verdict.interval, unit))
    row = _make_row(title, verdict.expected_scores.values(), unit, "Evidence", remarks)
    return replace(row, is_main=True)


def _make_fit_time_row(verdict: Verdict) -> ComparisonRow:
    """Give a ratio only at equal `max_depth`, and only if it exceeds the spread over the folds."""
    gini, entropy = verdict.details.results.evaluations.values()
    ratio, remark = "", "within noise"
    if len(set(verdict.max_depth.values())) > 1:
        remark = "depths differ"
    elif is_fit_time_distinct(gini.fold_seconds, entropy.fold_seconds):
        ratio, remark = f"{entropy.fit_seconds / gini.fit_seconds:.2f}×", ""
    times = (format_duration(result.fit_seconds) for result in (gini, entropy))
    return ComparisonRow("Fit time", (*times, ratio), ("", "", remark), "Timing")


def _describe_comparison(verdict: Verdict) -> str:
    """Say what the first row is, and how the others differ from it."""
    if verdict.details.test_rows is not None:
        return "All scores are on the test set; the first row has 95% intervals."
    text = "First row: expected on new rows, with 95% intervals"
    unit, optimism = verdict.metric.unit, verdict.scores["gini"] - verdict.expected_scores["gini"]
    if round(unit.scale * optimism, unit.decimals):
        text += f", after removing {format_points(optimism, unit)} of tuning bias"
    return f"{text}. Other rows: plain cross-validated values."


def build_comparison_table(verdict: Verdict) -> ComparisonTable:
    """Compare the criteria in the chosen metric, on the focus class, and in cost and size."""
    results, rows = verdict.details.results, [_make_score_row(verdict)]
    if verdict.metric.name != "accuracy":
        accuracies = (verdict.metrics["accuracy"][criterion] for criterion in verdict.scores)
        rows.append(_make_row("Accuracy", accuracies, POINTS, "Trees"))
    counts, name = count_focus_predictions(results), get_focus_class(results)
    for measure, totals in (("precision", counts.predicted), ("recall", counts.support)):
        if measure != verdict.metric.name:
            pairs = zip(counts.true_positives, totals, strict=True)
            rates = (hits / total if total else math.nan for hits, total in pairs)
            rows.append(_make_row(f"{measure.title()} of “{name}”", rates, POINTS, "Imbalance"))
    rows.append(_make_fit_time_row(verdict))
    if verdict.settings.estimator is None:
        limits = (f"max_depth={depth}" if depth else "" for depth in verdict.max_depth.values())
        depths = (result.depth for result in results.evaluations.values())
        leaf_counts = (result.n_leaves for result in results.evaluations.values())
        rows.append(_make_row("Mean depth", depths, _MEAN_COUNT, "Trees", (*limits, "")))
        rows.append(_make_row("Mean leaves", leaf_counts, _MEAN_COUNT, "Trees"))
    return ComparisonTable(rows, _describe_comparison(verdict))


def build_threshold_table(results: CVResults) -> ComparisonTable:
    """Count the held-out rows that each criterion flags as the focus class, catches and misses."""
    counts, n_repeats = count_focus_predictions(results), results.cv.n_repeats
    caught = counts.true_positives.round()
    rows = [
        _make_row("Flagged (predicted positives)", counts.predicted, _COUNT),
        _make_row("Caught (true positives)", caught, _COUNT),
        _make_row("Missed (false negatives)", counts.support - caught, _COUNT),
    ]
    row_count = len(results.evaluations["gini"].predictions[0].y_true)
    return ComparisonTable(
        rows,
        f"Of {row_count:,} held-out rows, {counts.support[0]:,.0f} are "
        f"{quote(get_focus_class(results))}.{f' Means of {n_repeats} repeats.' * (n_repeats > 1)}",
    )


def tabulate_metrics(verdict: Verdict) -> pd.DataFrame:
    """Tabulate all metrics for both criteria and the majority-class baseline."""
    rows = []
    for name, scores in verdict.metrics.items():
        metric = verdict.settings.get_metric(verdict.dataset, name)
        cells = (format_score(score, metric.unit) for score in scores.values())
        rows.append((capitalize_first(metric.label), *cells))
    title = "Cross-validated" if verdict.details.test_rows is None else "On the test set"
    return pd.DataFrame(rows, columns=[title, "Gini", "Entropy", "Baseline"])
