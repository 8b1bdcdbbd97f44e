"""Scoring a verdict's tuned models on a separate test set."""

from dataclasses import replace

import numpy as np

from ..diagnostics.findings import check_test_set
from ..model_selection.splits import CrossValidation, Split
from ..model_selection.splitters import HoldoutSplitter
from ..preprocessing.new_rows import MISSING_CLASS, UNKNOWN_CLASS, NewRows
from ..utils.text import format_count, quote
from ..utils.validation import SplitlabError
from .compare import make_cv_verdict, make_verdict
from .cv_results import CVResults
from .verdict import Verdict, get_cv_verdict

_UNSCORED_REASONS = {
    MISSING_CLASS: "their target is missing",
    UNKNOWN_CLASS: "their class is not in the training data",
}


def find_test_set_problem(verdict: Verdict, rows: NewRows) -> str | None:
    """Say why these rows cannot be a test set, or return None if they can."""
    dataset, name, metric = verdict.dataset, quote(rows.table.name), verdict.metric
    if rows.y is None:
        return f"{name} has no values of {quote(dataset.target)}"
    class_sizes = np.bincount(rows.y[rows.y >= 0], minlength=len(dataset.classes))
    if np.count_nonzero(class_sizes) < 2:
        return f"{name} holds fewer than two of the first file's classes"
    if metric.is_single_class and not class_sizes[metric.focus_index]:
        return f"{name} has no row of class {quote(dataset.classes[metric.focus_index])}"
    return None


def score_if_labelled(verdict: Verdict, rows: NewRows) -> Verdict:
    """Score on these rows if they can be a test set, and else return `verdict` unchanged."""
    return verdict if find_test_set_problem(verdict, rows) else score_test_set(verdict, rows)


def score_test_set(verdict: Verdict, rows: NewRows) -> Verdict:
    """Fit the verdict's two models on all its rows, and return their verdict on `rows`."""
    if problem := find_test_set_problem(verdict, rows):
        raise SplitlabError(
            f"{problem}, so it cannot be a test set. Ask for predictions instead, or give another."
        )
    assert rows.y is not None
    cv_verdict, dataset, name = get_cv_verdict(verdict), verdict.dataset, quote(rows.table.name)
    scored = np.flatnonzero(rows.y >= 0)
    data = cv_verdict.details.results.evaluator.data.append_rows(rows, scored)
    splitter = HoldoutSplitter(train_size=dataset.row_count)
    split = Split.from_indices(*next(splitter.split(data.y)), 0, len(data.y))
    units = dataset.splitter.get_test_units(rows.table.frame.iloc[scored], rows.X[scored])
    notes = tuple(
        f"Rows of {name} not scored, because {reason}: {count:,}."
        for code, reason in _UNSCORED_REASONS.items()
        if (count := int((rows.y == code).sum()))
    )
    cv = CrossValidation(splitter, (split,), np.pad(units, (dataset.row_count, 0)), notes)
    results = cv_verdict.details.results.rescore(cv, data)
    return _make_test_verdict(results, rows, cv_verdict)


def apply_threshold(verdict: Verdict, threshold: float | None) -> Verdict:
    """Return what `compare` gives under another `threshold`, without any fit."""
    details = get_cv_verdict(verdict).details
    blocked = details.blocked and details.blocked.replace_threshold(threshold)
    results = details.results.replace_threshold(threshold)
    cv_verdict = make_cv_verdict(results, blocked, details.data_findings)
    if (rows := verdict.details.test_rows) is None:
        return cv_verdict
    return _make_test_verdict(
        verdict.details.results.replace_threshold(threshold), rows, cv_verdict
    )


def _make_test_verdict(results: CVResults, rows: NewRows, cv_verdict: Verdict) -> Verdict:
    row_count = len(results.cv.splits[0].test_indices)
    verdict = make_verdict(results, row_count)
    return replace(
        verdict,
        held_out=f"Both are scored on {format_count(row_count, 'row')} of "
        f"{quote(rows.table.name)}. All tuning used the first file alone.",
        findings=(*check_test_set(results.dataset, rows), *cv_verdict.findings),
        details=replace(verdict.details, test_rows=rows, cv_verdict=cv_verdict),
    )
