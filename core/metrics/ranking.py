"""ROC AUC and average precision: how well probabilities rank each class above the rest."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from ..estimators.predictions import Predictions, StagedPredictions
from ..utils.arrays import AnyArray, BoolArray, FloatArray, IntArray
from .base import Metric, Reducer


@dataclass(frozen=True, eq=False)
class ThresholdCounts:
    """The row counts at each threshold of many one-vs-rest rankings, concatenated.

    There is one ranking for each stage and class, numbered `stage * n_classes + label`. Its
    thresholds are its distinct probabilities, from the highest down to zero. With many classes
    most probabilities are zero, and need no sorting.
    """

    ranking: IntArray
    threshold: FloatArray
    positives: AnyArray
    row_counts: AnyArray
    n_classes: int

    def merge_ties(self) -> tuple["ThresholdCounts", IntArray]:
        """Sort the thresholds and add up equal ones; also return each input's new index."""
        order = np.lexsort((-self.threshold, self.ranking))
        ranking, threshold = self.ranking[order], self.threshold[order]
        is_new = np.concatenate([[True], (np.diff(ranking) != 0) | (np.diff(threshold) != 0)])
        inverse = np.empty(len(order), dtype=np.intp)
        inverse[order] = is_new.cumsum() - 1
        positives, rows = (
            np.bincount(inverse, self.positives),
            np.bincount(inverse, self.row_counts),
        )
        merged = ThresholdCounts(
            ranking[is_new], threshold[is_new], positives, rows, self.n_classes
        )
        return merged, inverse

    def sum_by_ranking(self, values: AnyArray) -> FloatArray:
        """For each threshold, sum `values` over its whole ranking."""
        return np.bincount(self.ranking, values).astype(float)[self.ranking]

    def cumsum_by_ranking(self, values: AnyArray) -> FloatArray:
        """For each threshold, sum `values` from the top of its ranking down to and including it."""
        totals = np.bincount(self.ranking, values)
        return np.asarray(values.cumsum() - (totals.cumsum() - totals)[self.ranking])

    @cached_property
    def total_positives(self) -> FloatArray:
        return self.sum_by_ranking(self.positives)

    @cached_property
    def total_negatives(self) -> FloatArray:
        return self.sum_by_ranking(self.row_counts - self.positives)


def _list_thresholds(staged: StagedPredictions) -> ThresholdCounts:
    """List every nonzero probability at every stage, and then each ranking's threshold of zero."""
    n_classes, sizes = staged.probabilities.shape[1], staged.counts.sum(axis=1)
    entry, label = np.nonzero(staged.probabilities * (sizes > 0)[:, None])
    spans = (staged.stop - staged.start)[entry]
    stage = np.arange(spans.sum()) + (staged.start[entry] - spans.cumsum() + spans).repeat(spans)
    entry, label = entry.repeat(spans), label.repeat(spans)
    ranking, positives, rows = stage * n_classes + label, staged.counts[entry, label], sizes[entry]
    support, n_rankings = staged.counts[staged.start == 0].sum(axis=0), staged.n_stages * n_classes
    zero_positives = np.tile(support, staged.n_stages) - np.bincount(ranking, positives, n_rankings)
    return ThresholdCounts(
        np.concatenate([ranking, np.arange(n_rankings)]),
        np.concatenate([staged.probabilities[entry, label], np.zeros(n_rankings)]),
        np.concatenate([positives, zero_positives]),
        np.concatenate([rows, support.sum() - np.bincount(ranking, rows, n_rankings)]),
        n_classes,
    )


def _pool_counts(parts: Sequence[ThresholdCounts]) -> ThresholdCounts:
    if len(parts) == 1:
        return parts[0]
    ranking, threshold, positives, rows = (
        np.concatenate([getattr(part, field) for part in parts])
        for field in ("ranking", "threshold", "positives", "row_counts")
    )
    return ThresholdCounts(ranking, threshold, positives, rows, parts[0].n_classes).merge_ties()[0]


@dataclass(frozen=True)
class _RankingReducer(Reducer):
    def reduce_counts(self, staged: StagedPredictions) -> ThresholdCounts:
        return _list_thresholds(staged).merge_ties()[0]

    def get_row_values(self, staged: StagedPredictions, entries: IntArray, y: IntArray) -> AnyArray:
        return staged.probabilities[entries, y].astype(np.float32)


@dataclass(frozen=True, kw_only=True)
class RankingMetric(Metric):
    """The one-vs-rest macro average; with two classes, the score of one of them."""

    def bind_classes(self, classes: Sequence[str], focus_index: int) -> Self:
        if len(classes) > 2:
            return replace(self, is_single_class=False)
        # Rounding can break ties even in a symmetric metric, so take scikit-learn's positive class.
        metric = super().bind_classes(classes, focus_index if self.is_single_class else 1)
        function = self.code.partition("(")[0]
        return replace(metric, code=f"{function}(y_true == FOCUS, y_proba[FOCUS])")

    @property
    def reducer(self) -> Reducer:
        return _RankingReducer()

    @abstractmethod
    def _score_positives(self, counts: ThresholdCounts) -> FloatArray:
        """Score a positive row at each threshold. A ranking's score is the mean over such rows."""

    @abstractmethod
    def _compute_threshold_influence(
        self, counts: ThresholdCounts, score: FloatArray
    ) -> tuple[FloatArray, FloatArray]:
        """Return the influence on its ranking of a positive and a negative row, by threshold."""

    def _compute_contributions(self, counts: ThresholdCounts) -> FloatArray:
        total = np.maximum(counts.total_positives, 1)
        return counts.positives * self._score_positives(counts) / total

    def _is_scored(self, counts: ThresholdCounts) -> BoolArray:
        is_used = (counts.n_classes > 2) | (counts.ranking % counts.n_classes == self.focus_index)
        return np.asarray(is_used & (counts.total_positives > 0) & (counts.total_negatives > 0))

    def score_stages(self, statistics: Sequence[ThresholdCounts]) -> FloatArray:
        counts = _pool_counts(statistics)
        is_scored, stage = self._is_scored(counts), counts.ranking // counts.n_classes
        # Every ranking has exactly one threshold of zero, so those count the rankings.
        n_rankings = np.bincount(stage, is_scored & (counts.threshold == 0))
        totals = np.bincount(stage, is_scored * self._compute_contributions(counts))
        return np.where(n_rankings > 0, totals / np.maximum(n_rankings, 1), np.nan)

    def compute_influence(self, predictions: Predictions) -> FloatArray:
        probabilities, y_true = predictions.probabilities, predictions.y_true
        stage = StagedPredictions.from_probabilities(probabilities, y_true)
        counts, inverse = _list_thresholds(stage).merge_ties()
        is_nonzero = (probabilities.unique > 0) & (stage.counts.sum(axis=1, keepdims=True) > 0)
        threshold_index = np.tile(inverse[-counts.n_classes :], (len(stage.counts), 1))
        threshold_index[is_nonzero] = inverse[: -counts.n_classes]
        is_scored = self._is_scored(counts)
        score = counts.sum_by_ranking(self._compute_contributions(counts))
        positive, negative = np.where(
            is_scored, self._compute_threshold_influence(counts, score), 0
        )
        influence = negative[threshold_index].sum(axis=1)[probabilities.inverse]
        influence += (positive - negative)[threshold_index[probabilities.inverse, y_true]]
        # Without its only row a class vanishes, and the score would mean something else.
        influence[stage.counts.sum(axis=0)[y_true] == 1] = 0
        n_rankings = np.count_nonzero(is_scored & (counts.threshold == 0))
        return np.asarray(influence / max(n_rankings, 1))

    def compute_stage_influence(
        self,
        statistics: Sequence[ThresholdCounts],
        row_values: AnyArray,
        y: IntArray,
        stages: Sequence[int],
    ) -> Iterator[FloatArray]:
        """With more than two classes, count only a row's influence on its own class's ranking."""
        counts = _pool_counts(statistics)
        is_scored, is_binary = self._is_scored(counts), counts.n_classes == 2
        score = counts.sum_by_ranking(self._compute_contributions(counts))
        positive, negative = is_scored * np.array(self._compute_threshold_influence(counts, score))
        n_rankings = np.count_nonzero(is_scored & (counts.threshold == 0)) / len(row_values)
        label, keys = self.focus_index if is_binary else y, counts.ranking - counts.threshold / 2
        for stage in stages:
            values = np.where(y == label, row_values[stage], 1 - row_values[stage]).astype(float)
            # The offset absorbs the rounding to float32.
            indices = keys.searchsorted(stage * counts.n_classes + label - values / 2 - 1e-7)
            yield np.where(y == label, positive[indices], negative[indices]) / max(n_rankings, 1)


@dataclass(frozen=True, kw_only=True)
class RocAuc(RankingMetric):
    def _score_positives(self, counts: ThresholdCounts) -> FloatArray:
        """Return the fraction of negatives that rank lower, with ties counting half."""
        negatives = counts.row_counts - counts.positives
        ranked_higher = counts.cumsum_by_ranking(negatives) - negatives / 2
        return np.asarray(1 - ranked_higher / counts.total_negatives.clip(1))

    def _compute_threshold_influence(
        self, counts: ThresholdCounts, score: FloatArray
    ) -> tuple[FloatArray, FloatArray]:
        ranked_higher = counts.cumsum_by_ranking(counts.positives) - counts.positives / 2
        negative_scores = ranked_higher / counts.total_positives.clip(1)
        return (
            (self._score_positives(counts) - score) / (counts.total_positives - 1).clip(1),
            (negative_scores - score) / (counts.total_negatives - 1).clip(1),
        )


@dataclass(frozen=True, kw_only=True)
class AveragePrecision(RankingMetric):
    def _score_positives(self, counts: ThresholdCounts) -> FloatArray:
        """Return the precision at each threshold."""
        predicted = counts.cumsum_by_ranking(counts.row_counts)
        return np.asarray(counts.cumsum_by_ranking(counts.positives) / predicted.clip(1))

    def _compute_threshold_influence(
        self, counts: ThresholdCounts, score: FloatArray
    ) -> tuple[FloatArray, FloatArray]:
        total, precision = counts.total_positives, self._score_positives(counts)
        true_positives = counts.cumsum_by_ranking(counts.positives)
        predicted_without = (counts.cumsum_by_ranking(counts.row_counts) - 1).clip(1)

        def sum_precisions_without_row(is_positive: int) -> FloatArray:
            # Removing a row changes the precision at its own threshold and at all lower ones.
            new_precision = (true_positives - is_positive) / predicted_without
            change = counts.positives * (new_precision - precision)
            total_change = counts.sum_by_ranking(change) - counts.cumsum_by_ranking(change) + change
            return np.asarray(score * total + total_change - is_positive * new_precision)

        return (
            score - sum_precisions_without_row(1) / (total - 1).clip(1),
            score - sum_precisions_without_row(0) / total.clip(1),
        )
