"""Both criteria, tuned and cross-validated: the raw material of a verdict and of other studies."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..estimators.base import EstimatorSpec, TrainingData
from ..impurity import Criterion
from ..metrics.base import Metric
from ..metrics.registry import BALANCED_ACCURACY
from ..model_selection.evaluator import Evaluation, Evaluator
from ..model_selection.intervals import Estimate, estimate_difference, estimate_score
from ..model_selection.splits import CrossValidation
from ..model_selection.tuning import (
    SearchResult,
    SearchSpace,
    choose_candidate,
    search_models,
    tune_candidates,
)
from ..preprocessing.dataset import Dataset
from .options import ModelOptions
from .split_budget import select_folds, select_scoring_repeats, select_tuning_splits


@dataclass(frozen=True, eq=False)
class CVResults:
    """Each criterion's `evaluations` on the splits of `evaluator`.

    Their specs come from `search`. `shared_evaluator` holds the cached fits, for other studies to
    reuse. Only `rescore` and `measure_weighting_gain` fit.
    """

    dataset: Dataset
    options: ModelOptions
    metric: Metric
    shared_evaluator: Evaluator
    search: SearchResult
    evaluator: Evaluator
    tuned_evaluations: dict[Criterion, Evaluation]

    @cached_property
    def evaluations(self) -> dict[Criterion, Evaluation]:
        """The `tuned_evaluations` under the option `threshold`."""
        return {
            criterion: self.options.apply_threshold(evaluation, self.dataset)
            for criterion, evaluation in self.tuned_evaluations.items()
        }

    @property
    def cv(self) -> CrossValidation:
        return self.evaluator.cv

    @property
    def specs(self) -> dict[Criterion, EstimatorSpec]:
        return {criterion: result.spec for criterion, result in self.evaluations.items()}

    def compute_scores(self, metric: Metric | None = None) -> dict[Criterion, float]:
        """Score both criteria, by default with the chosen metric."""
        metric = metric or self.metric
        return {criterion: result.score(metric) for criterion, result in self.evaluations.items()}

    def estimate_scores(self) -> dict[Criterion, Estimate]:
        """Estimate each criterion's score on new rows, corrected for the optimism of tuning."""
        return {
            criterion: estimate_score(self.metric, self.cv, result.predictions).shift_value(
                -self.metric.direction * result.optimism
            )
            for criterion, result in self.evaluations.items()
        }

    def estimate_difference(self) -> Estimate:
        """Estimate entropy's score minus Gini's, also where lower is better."""
        gini, entropy = (result.predictions for result in self.evaluations.values())
        return estimate_difference(self.metric, self.cv, zip(gini, entropy, strict=True))

    def estimate_baseline_gains(self) -> list[Estimate]:
        """Estimate each criterion's improvement over predicting the class priors."""
        # The baseline has no recall of a rare class, so any model would beat it on that.
        metric = BALANCED_ACCURACY if self.metric.is_single_class else self.metric
        baseline = self.evaluator.predict_dummy_baseline()
        pairs = (
            zip(baseline, result.predictions, strict=True) for result in self.evaluations.values()
        )
        differences = (estimate_difference(metric, self.cv, repeats) for repeats in pairs)
        return [difference.apply_sign(metric.direction) for difference in differences]

    def measure_weighting_gain(self) -> Estimate:
        """Estimate what balancing the classes gains, also where the search did not try it."""
        if self.search.weighting_gain:
            return self.search.weighting_gain
        evaluator = select_tuning_splits(self.evaluator, self.options, self.metric)
        candidates = tune_candidates(evaluator, self.options.make_weighting_space(), self.metric)
        _, gain = choose_candidate(evaluator, candidates, self.metric)
        assert gain
        return gain

    def find_missed_classes(self) -> list[str]:
        """List the tested classes of which neither model predicts a single row correctly."""
        matrices = [result.compute_confusion_matrix() for result in self.evaluations.values()]
        total = np.sum(matrices, axis=0)
        is_missed = (total.diagonal() == 0) & (total.sum(axis=1) > 0)
        return [self.dataset.classes[index] for index in np.flatnonzero(is_missed)]

    def replace_threshold(self, threshold: float | None) -> "CVResults":
        return replace(self, options=replace(self.options, threshold=threshold))

    def rescore(self, cv: CrossValidation, data: TrainingData | None = None) -> "CVResults":
        """Fit and score the same two specs on other splits, without tuning again."""
        evaluator = self.evaluator.replace_cv(cv, data)
        evaluations = zip(self.specs, evaluator.evaluate(list(self.specs.values())), strict=True)
        return replace(self, evaluator=evaluator, tuned_evaluations=dict(evaluations))


def cross_validate_criteria(
    dataset: Dataset, options: ModelOptions, shared_evaluator: Evaluator | None = None
) -> CVResults:
    """Tune and cross-validate both criteria, reusing any fits of `shared_evaluator`.

    That evaluator must have been made from this dataset and `options.cv_options`.
    """
    options.check_threshold(dataset)
    metric, space = options.get_metric(dataset), options.make_search_space(dataset)
    shared = shared_evaluator or options.make_evaluator(dataset)
    shared = select_folds(shared, options, metric)
    evaluator = select_scoring_repeats(shared, options)
    search = run_search(evaluator, options, space, metric)
    return CVResults(dataset, options, metric, shared, search, evaluator, search.evaluations)


def run_search(
    evaluator: Evaluator, options: ModelOptions, space: SearchSpace, metric: Metric
) -> SearchResult:
    """Search `space` on the tuning splits, and score the winner on all splits of `evaluator`."""
    return search_models(evaluator, select_tuning_splits(evaluator, options, metric), space, metric)
