"""Target leakage: a few columns that give away all classes, or most of one, found with a probe."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd

from ..estimators.base import TrainingData
from ..preprocessing.dataset import Dataset
from ..preprocessing.row_keys import compute_class_quotas, sample_stratified
from ..utils.arrays import FloatArray, IntArray
from ..utils.text import quote
from .probe import MIN_CLASS_SIZE, MIN_SCORE_DROP, PROBE_TREE, score_probe
from .similarity import CodedColumn

Names = tuple[str, ...]
Scorer = Callable[[Names], float]

_MIN_ROWS, _MAX_RANKING_ROWS, _MAX_ROWS = 20, 1_500, 5_000
_MAX_JOINT_COLUMNS, _MAX_CANDIDATES = 4, 8
# The search starts lower, since other columns mask a leak a little by making the trees overfit.
_NEAR_PERFECT_SCORE, _MIN_SEARCH_SCORE = 0.965, 0.9
# An easy table stays easy without its best columns; a leaking one errs this much more often.
_MIN_ERROR_RATIO = 4


def find_leak(dataset: Dataset, best_score: float) -> tuple[Names, str] | None:
    """Return leaking columns and their effect. Only a high score or a marked class costs fits."""
    if dataset.row_count < _MIN_ROWS:
        return None
    sample = dataset.limit_rows(_MAX_ROWS)
    # On shuffled folds, recognising neighbours would pass for a leak.
    is_blocked = sample.splitter.has_order_dependence
    score = cache(lambda names: score_probe(replace(sample, features=names), is_blocked=is_blocked))
    leak = _find_full_leak(sample, score) if best_score >= _MIN_SEARCH_SCORE else None
    return leak or _find_class_leak(sample, score)


def _find_full_leak(dataset: Dataset, score: Scorer) -> tuple[Names, str] | None:
    """Remove sufficient columns until the others no longer give a near-perfect score."""
    others, subjects, leaking, scores = dataset.features, [], Names(), []
    while others and (names := _find_sufficient_columns(replace(dataset, features=others), score)):
        others, leaking = tuple(name for name in others if name not in names), leaking + names
        subjects.append(" + ".join(map(quote, names)))
        scores.append(score(names))
        if len(leaking) > _MAX_CANDIDATES:
            return None
    max_score = min(_NEAR_PERFECT_SCORE, 1 - _MIN_ERROR_RATIO * (1 - max(scores, default=0)))
    if not leaking or (others and score(others) >= max_score):
        return None
    verb = "each give" if subjects[1:] else "together give" if leaking[1:] else "alone gives"
    text = f"{', '.join(subjects)} {verb} a tree a balanced accuracy of {100 * min(scores):.0f}"
    them = "them" if leaking[1:] else "it"
    return leaking, f"{text}, against {100 * score(others):.0f} without {them}" if others else text


def _find_sufficient_columns(dataset: Dataset, score: Scorer) -> Names:
    """Find by backward elimination a few columns with a near-perfect score, or none."""
    rows = sample_stratified(dataset.y, compute_class_quotas(dataset.y, _MAX_RANKING_ROWS))
    data = TrainingData.from_dataset(sample := dataset.take_rows(rows))
    names = [column.name for column, _ in sample.encoding.features]
    # A weighted tree alone overlooks an indicator for part of a rare class.
    trees = (spec.fit(data).tree for spec in (PROBE_TREE, replace(PROBE_TREE, class_weight=None)))
    importances = pd.DataFrame([tree.importances for tree in trees]).T.groupby(names).sum()
    # Columns that give away the class hold most of a tree's importance, and each some of it.
    if np.sort(importances, axis=0)[-_MAX_JOINT_COLUMNS:].sum(axis=0).max() < 0.8:
        return ()
    top = importances.mean(axis=1).nlargest(_MAX_CANDIDATES)
    kept = tuple(top.index[top >= 0.02])
    if score(kept[:1]) >= _NEAR_PERFECT_SCORE:
        return kept[:1]
    if score(kept) < np.clip(score(kept[:1]) + 0.02, _MIN_SEARCH_SCORE, _NEAR_PERFECT_SCORE):
        return ()  # columns that leak jointly do clearly better than the best of them
    for removed in reversed(kept):
        reduced = tuple(name for name in kept if name != removed)
        if reduced and score(reduced) >= min(_NEAR_PERFECT_SCORE, score(kept)):
            kept = reduced
    return kept if len(kept) <= _MAX_JOINT_COLUMNS and score(kept) >= _NEAR_PERFECT_SCORE else ()


def _find_class_leak(dataset: Dataset, score: Scorer) -> tuple[Names, str] | None:
    """Find the column whose values mark over half of one class, and hardly any other row."""
    names = dataset.features
    coverages = np.array([_compute_coverage(dataset.frame[name], dataset.y) for name in names])
    index, label = divmod(int(coverages.argmax()), len(dataset.classes))
    # A class that several columns mark is just distinct.
    is_marked, others = (coverages[:, label] > 0.5).sum() == 1, names[:index] + names[index + 1 :]
    if not (is_marked and others and score(names) - score(others) >= 1.5 * MIN_SCORE_DROP):
        return None
    return (names[index],), (
        f"{quote(names[index])} identifies {coverages.max():.0%} of class "
        f"{quote(dataset.classes[label])}. A tree's balanced accuracy is {100 * score(names):.0f}, "
        f"against {100 * score(others):.0f} without it"
    )


def _compute_coverage(values: pd.Series, y: IntArray) -> FloatArray:
    """Return each class's fraction with a label, missing value or extreme that others lack."""
    column, sizes = CodedColumn(values), np.bincount(y)
    counts = np.zeros((len(column.sizes) + 1, len(sizes)))
    np.add.at(counts, (column.codes + 1, y), 1)
    others = counts.sum(axis=1, keepdims=True) - counts
    max_exceptions = np.minimum(0.005 * (len(y) - sizes), 0.05 * sizes)
    is_marked = (others <= max_exceptions) & (counts >= MIN_CLASS_SIZE + 20 * others)
    if not column.is_label:
        below, above = others[1:].cumsum(axis=0), others[:0:-1].cumsum(axis=0)[::-1]
        is_marked[1:] = np.minimum(below, above) <= max_exceptions
    coverage = (counts * is_marked).sum(axis=0) / sizes * (sizes >= 3 * MIN_CLASS_SIZE)
    # The tail of any good predictor is pure. A leak has a default value, or hardly any overlap.
    has_default = 2 * others.max(axis=0) > len(y) - sizes
    return np.asarray(coverage * (column.is_label | has_default | (coverage > _MIN_SEARCH_SCORE)))
