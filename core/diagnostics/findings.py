"""Findings: properties of a dataset that change the answer, each with its remedy."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from ..metrics.base import Metric
from ..metrics.confusion import ConfusionCounts
from ..model_selection.evaluator import Evaluation
from ..model_selection.splitters import Splitter
from ..model_selection.user_splitter import UserSplitter
from ..preprocessing.dataset import Dataset
from ..preprocessing.encoding import MAX_CATEGORIES, OneHotColumn
from ..preprocessing.new_rows import NewRows
from ..preprocessing.options import FILE_ORDER
from ..utils.text import format_count, quote, quote_names
from ..utils.validation import SplitlabError
from .leaks import find_leak
from .oversampling import find_oversampled_rows
from .probe import MEAN_RECALL, MIN_CLASS_SIZE, MIN_SCORE_DROP, sample_probe_rows, score_probe


@dataclass(frozen=True)
class Finding:
    """`remedy` holds the options that remove the cause, and `action` labels its button."""

    kind: str
    text: str
    action: str | None = None
    remedy: dict[str, Any] | None = None


def check_dataset(dataset: Dataset, evaluations: Sequence[Evaluation]) -> Iterator[Finding]:
    """Yield the findings on rows, columns and classes. Counts are those of the full dataset."""
    if isinstance(dataset.splitter, UserSplitter):
        # The user's folds stay as they are, so there is no remedy.
        findings = _check_user_splits(dataset, dataset.splitter)
        yield from (Finding(finding.kind, finding.text) for finding in findings)
    yield from _check_oversampling(dataset.full)
    best_score = max(MEAN_RECALL.score(evaluation.predictions[0]) for evaluation in evaluations)
    leaking, effect = find_leak(dataset, best_score) or ((), "")
    if leaking:
        text = (
            f"{effect}. That is a leak if {'they are' if leaking[1:] else 'it is'} not known when "
            f"“{dataset.target}” is predicted; otherwise the table is just easy."
        )
        yield _make_drop_finding("leak", text, dataset, leaking)
    if (other := dataset.alternative_splitter) and other.column not in leaking:
        yield from _compare_splitter(other)
    yield from _check_small_classes(dataset.full)
    if not dataset.is_raw:
        yield from _check_capped_categories(dataset.full)


def _check_user_splits(dataset: Dataset, cv: UserSplitter) -> Iterator[Finding]:
    """Report what the user's `cv` leaks that the audit's folds would not."""
    splitter, other = cv.audited.splitter, cv.audited.alternative_splitter
    if (scores := splitter.probe_scores) and scores[1] - scores[0] >= MIN_SCORE_DROP:
        splits = cv.split(dataset.frame)
        is_leaking = [splitter.find_leaking_rows(cv.audited.groups, *split) for split in splits]
        if (fraction := np.concatenate(is_leaking).mean()) >= MIN_SCORE_DROP:
            kind, relatives = ("time", "later") if splitter.is_ordered else ("subjects", "related")
            text = f"In your cv, {fraction:.0%} of test rows have {relatives} rows in training."
            yield Finding(kind, f"{text} {splitter.describe()}")
            return
    if not (other or splitter.has_order_dependence):
        return
    sample = dataset.take_rows(sample_probe_rows(dataset))
    score = score_probe(sample)
    if other and other.probe_scores:
        yield from _compare_splitter(replace(other, probe_scores=(other.probe_scores[0], score)))
    if splitter.has_order_dependence:
        yield from check_file_order(dataset, score, score_probe(sample, is_blocked=True))


def check_file_order(
    dataset: Dataset, score: float, blocked_score: float, withholds_winner: bool = False
) -> Iterator[Finding]:
    """Compare one model's balanced accuracy with that on blocks of the file."""
    if withholds_winner or score - blocked_score >= MIN_SCORE_DROP:
        text = (
            f"Adjacent rows of the file are similar. Balanced accuracy is {100 * score:.0f} on the "
            f"current folds, and {100 * blocked_score:.0f} on blocked folds. "
            f"{'One criterion wins only on shuffled folds, so none is named. ' * withholds_winner}"
            "Trust the second score if the rows come in time order or in batches, and the first "
            "if they were only sorted."
        )
        # Forward folds along a file that is sorted by class would test classes never seen.
        button = "Use time-series folds", {"time": FILE_ORDER}
        yield Finding("file_order", text, *(() if dataset.is_sorted_by_class else button))


def check_precision(dataset: Dataset, metric: Metric, evaluation: Evaluation) -> Iterator[Finding]:
    """Report precision under one half when tuning for recall, which rewards false positives."""
    if metric.name != "recall":
        return
    counts = ConfusionCounts.from_matrix(evaluation.compute_confusion_matrix())
    focus = metric.focus_index
    if 2 * counts.true_positives[focus] < counts.predicted[focus]:
        text = (
            f"Recall ignores false positives: of the rows predicted as "
            f"{quote(dataset.classes[focus])}, only {counts.precision[focus]:.1%} "
            "are. F1 counts both kinds of error."
        )
        yield Finding("false_alarms", text, "Score by F1", {"metric": "f1"})


def check_test_set(dataset: Dataset, test_rows: NewRows) -> Iterator[Finding]:
    """Report unusable columns in a test set, and rows or groups that it shares with training."""
    name, test_frame = quote(test_rows.table.name), test_rows.table.frame
    column = dataset.splitter.group_column
    yield from (Finding(kind, text) for kind, text in test_rows.problems.items())
    if shared_count := int(test_rows.is_in_training.sum()):
        text = (
            f"The files share rows: {shared_count:,} of the {len(test_frame):,} in {name} are in "
            "the first too. If they are the same cases, both scores are too high."
        )
        yield Finding("shared_rows", text)
    elif column is not None and column in test_frame:
        both = pd.concat([dataset.frame[[column]], test_frame[[column]]], ignore_index=True)
        groups = np.asarray(dataset.splitter.assign_groups(both)[1])
        train_groups, test_groups = np.split(groups, [dataset.row_count])
        if shared_count := int(np.isin(test_groups, train_groups).sum()):
            text = (
                f"{format_count(shared_count, 'row')} of {name} share their {quote(column)} with "
                "the first file. The scores may be too high for unseen groups."
            )
            yield Finding("shared_groups", text)


def _check_oversampling(dataset: Dataset) -> Iterator[Finding]:
    indices = sample_probe_rows(dataset)
    is_synthetic = find_oversampled_rows(dataset, indices)
    if is_synthetic.mean() < 2 * MIN_SCORE_DROP:
        return
    text = f"{is_synthetic.mean():.0%} of the rows look synthetic, as from SMOTE. "
    originals = dataset.take_rows(indices[~is_synthetic])
    with suppress(SplitlabError):  # too few groups may be left to cross-validate
        if originals.class_sizes.min() >= MIN_CLASS_SIZE:
            score, without = map(score_probe, (dataset.take_rows(indices), originals))
            text += f"A quick tree's balanced accuracy is {100 * score:.0f} with them and "
            text += f"{100 * without:.0f} without. "
    text += "Use the table from before oversampling: class weights are tried anyway."
    yield Finding("oversampled", text)


def _compare_splitter(splitter: Splitter) -> Iterator[Finding]:
    """Show both scores where only the user knows which folds match the rows to predict."""
    kind, action = "subjects", "Use grouped folds"
    condition = f"the rows to predict will have new values of {quote(str(splitter.column))}"
    if splitter.is_ordered:
        kind, action, condition = "time", "Use time-series folds", "you will predict later rows"
    elif splitter.column is None:
        condition = "very similar rows are records of the same case"
    if (scores := splitter.probe_scores) and scores[1] - scores[0] >= MIN_SCORE_DROP:
        text = (
            f"A quick tree's balanced accuracy is {100 * scores[1]:.0f} on the current folds, and "
            f"{100 * scores[0]:.0f} under {splitter.long_label}. Trust the second score if "
            f"{condition}."
        )
        yield Finding(kind, text, action, splitter.options)


def _check_small_classes(dataset: Dataset) -> Iterator[Finding]:
    small = [name for name, size in dataset.class_counts.items() if size < MIN_CLASS_SIZE]
    if not small:
        return
    noun, verb = ("Classes", "have") if len(small) > 1 else ("Class", "has")
    text = (
        f"{noun} {quote_names(small)} {verb} fewer than {MIN_CLASS_SIZE} rows: too few to learn "
        "or to score."
    )
    if dataset.options.bins == "values" and len(small) > len(dataset.classes) / 2:
        yield Finding("small_classes", text, "Bin the target", {"bins": "auto"})
    elif len(dataset.classes) - len(small) < 2:
        yield Finding("small_classes", f"{text} Only more rows can help.")
    else:
        remedy = {"drop_classes": [*dataset.options.drop_classes, *small]}
        yield Finding("small_classes", text, "Exclude those rows", remedy)


def _check_capped_categories(dataset: Dataset) -> Iterator[Finding]:
    capped = [
        column.name
        for column in dataset.encoding.columns
        if isinstance(column, OneHotColumn) and column.n_infrequent
    ]
    if capped:
        text = (
            f"The trees see only the {MAX_CATEGORIES} most frequent categories of "
            f"{quote_names(capped)}; the rest count as one."
        )
        yield _make_drop_finding("capped_categories", text, dataset, capped)


def _make_drop_finding(kind: str, text: str, dataset: Dataset, names: Sequence[str]) -> Finding:
    """Make a finding whose remedy drops these columns, unless no feature would be left."""
    if len(names) == len(dataset.features):
        return Finding(kind, text)
    remedy = {"drop": [*dataset.options.drop, *names]}
    return Finding(kind, text, "Exclude them" if len(names) > 1 else "Exclude it", remedy)
