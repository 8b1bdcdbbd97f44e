"""Run one sample's comparison, measure the true scores on its test set, and cache both on disk."""

import json
import re
import shutil
import sys
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.public_tables import CACHE_DIRECTORY
from core.analysis.compare import make_verdict
from core.analysis.cv_results import CVResults, cross_validate_criteria
from core.analysis.inputs import prepare_dataset
from core.analysis.levers import measure_levers
from core.analysis.split_budget import select_tuning_splits
from core.analysis.test_set import score_test_set
from core.estimators.base import EstimatorSpec, FittedModel
from core.estimators.predictions import Probabilities, StagedPredictions
from core.impurity import CRITERIA, Criterion
from core.metrics.registry import METRICS
from core.model_selection.intervals import Estimate, ScoreEstimate
from core.preprocessing.dataset import Dataset
from core.preprocessing.new_rows import read_new_rows
from core.preprocessing.options import DatasetOptions
from core.utils.arrays import IntArray

from .scenarios import SCENARIOS, Scenario

TRIALS_DIRECTORY = CACHE_DIRECTORY / "calibration-trials"


@dataclass(frozen=True)
class Trial:
    """The estimates from one sample under one metric, and the true scores.

    Estimates keep their variance components, so a change of the interval's constants needs no run.
    `true_scores` are those of the fold models on fresh rows, and `final_scores` those of the models
    fitted on the whole sample. `offers` has the promised and the delivered gain of each button.
    """

    metric: str
    baseline_score: float
    advantage: Estimate
    scores: dict[Criterion, Estimate]
    baseline_gains: list[Estimate]
    true_scores: dict[Criterion, float]
    final_scores: dict[Criterion, float]
    optimism: float
    offers: list[tuple[float, float]]

    @classmethod
    def from_record(cls, record: dict[str, Any]) -> "Trial":
        """Rebuild a trial from the output of `dataclasses.asdict`."""
        estimates: dict[str, Any] = {
            "advantage": Estimate(**record["advantage"]),
            "scores": {name: ScoreEstimate(**fields) for name, fields in record["scores"].items()},
            "baseline_gains": [Estimate(**fields) for fields in record["baseline_gains"]],
        }
        return cls(**record | estimates)

    @property
    def true_advantage(self) -> float:
        """The difference of the true scores, positive where entropy is better."""
        return self._compute_advantage(self.true_scores)

    @property
    def final_advantage(self) -> float:
        return self._compute_advantage(self.final_scores)

    def _compute_advantage(self, scores: dict[Criterion, float]) -> float:
        return METRICS[self.metric].direction * (scores["entropy"] - scores["gini"])


def is_covered(estimate: Estimate, true_value: float) -> bool:
    """Check that the estimate's interval contains `true_value`."""
    return abs(estimate.value - true_value) <= estimate.half_width


class _TestSetScorer:
    """Scores the fits of a cross-validation on a test set, pooled per repeat as in `compare`."""

    def __init__(self, dataset: Dataset, test_set: pd.DataFrame) -> None:
        rows = read_new_rows(dataset, test_set)
        assert rows.y is not None
        has_known_class = rows.y >= 0
        self._X, self._y = rows.model_input[has_known_class], rows.y[has_known_class]
        self._predictions: dict[FittedModel, Probabilities] = {}

    def _predict(
        self, fit: FittedModel, spec: EstimatorSpec, y_train: IntArray
    ) -> StagedPredictions:
        if fit not in self._predictions:
            self._predictions[fit] = fit.predict_proba(self._X)
        probabilities = self._predictions[fit]
        if spec.is_prior_corrected:
            priors = np.bincount(y_train, minlength=probabilities.unique.shape[1]) / len(y_train)
            probabilities = probabilities.apply_priors(priors)
        return StagedPredictions.from_probabilities(probabilities, self._y)

    def score_fold_models(self, results: CVResults, criterion: Criterion) -> float:
        evaluation, y = results.evaluations[criterion], results.evaluator.data.y
        predictions = [
            self._predict(fit, evaluation.spec, y[split.train_mask])
            for fit, split in zip(evaluation.fits, results.cv.splits, strict=True)
        ]
        repeats = results.cv.group_by_repeat(predictions)
        return float(np.mean([results.metric.score_pooled(repeat) for repeat in repeats]))

    def score_final_model(self, results: CVResults, criterion: Criterion) -> float:
        spec, data = results.specs[criterion], results.shared_evaluator.data
        return results.metric.score_pooled([self._predict(spec.fit(data), spec, data.y)])


def _follow_offers(results: CVResults, scorer: _TestSetScorer) -> list[tuple[float, float]]:
    """Apply each change that the levers offer, and return its promised and delivered gain."""

    def score_recommendation(results: CVResults) -> float:
        criterion = make_verdict(results, results.dataset.row_count).recommendation
        return results.metric.direction * scorer.score_final_model(results, criterion)

    offers, before = [], score_recommendation(results)
    for lever in measure_levers(make_verdict(results, results.dataset.row_count)).levers:
        if lever.change and lever.change_gain:
            options = replace(results.options, **lever.change)
            after = cross_validate_criteria(results.dataset, options, results.shared_evaluator)
            offers.append((lever.change_gain.value, score_recommendation(after) - before))
    return offers


def run_trials(scenario: Scenario, seed: int) -> list[Trial]:
    """Draw the sample for `seed`, and return one trial per metric that it is evaluated with."""
    sample, test_set = scenario.draw_sample(seed)
    options, groups = scenario.options, sample.get(scenario.groups_column)
    # The seed shuffles only the scenario's own `cv`.
    dataset = prepare_dataset(
        sample, "y", DatasetOptions(cv=scenario.cv, groups=groups), replace(options, seed=seed)
    )
    scorer = _TestSetScorer(dataset, test_set[scenario.test_file_row_count :])
    evaluator = options.make_evaluator(dataset, keep_fits=True)
    metric_names = [options.metric]
    if seed < scenario.n_all_metric_samples:
        # Fit once for all metrics, instead of once for each.
        metric_names, specs = list(METRICS), options.make_search_space(dataset).specs
        grid = specs[0].make_grid(dataset.row_count)
        tuning_evaluator = select_tuning_splits(evaluator, options, options.get_metric(dataset))
        tuning_evaluator.fit_unconstrained(specs, list(METRICS.values()), grid)
    trials = []
    for name in metric_names:
        results = cross_validate_criteria(dataset, replace(options, metric=name), evaluator)
        follows_offers = seed < scenario.n_offer_samples and name == options.metric
        if scenario.test_file_row_count:
            test_rows = read_new_rows(dataset, test_set[: scenario.test_file_row_count])
            verdict = score_test_set(make_verdict(results, dataset.row_count), test_rows)
            results = verdict.details.results
        trials.append(
            Trial(
                metric=name,
                baseline_score=results.metric.score(results.evaluator.predict_dummy_baseline()[0]),
                advantage=results.estimate_difference().apply_sign(results.metric.direction),
                scores=results.estimate_scores(),
                baseline_gains=results.estimate_baseline_gains(),
                true_scores={name: scorer.score_fold_models(results, name) for name in CRITERIA},
                final_scores={name: scorer.score_final_model(results, name) for name in CRITERIA},
                optimism=results.evaluations["gini"].optimism,
                offers=_follow_offers(results, scorer) if follows_offers else [],
            )
        )
    return trials


def _get_cache_path(scenario: Scenario, seed: int) -> Path:
    return TRIALS_DIRECTORY / re.sub(r"\W+", "-", scenario.name) / f"{seed}.json"


def list_pending_seeds(scenario: Scenario) -> list[int]:
    """List the scenario's seeds whose trials are not cached."""
    seeds = range(scenario.n_samples)
    return [seed for seed in seeds if not _get_cache_path(scenario, seed).exists()]


def delete_cached_trials(scenario: Scenario) -> None:
    shutil.rmtree(_get_cache_path(scenario, 0).parent, ignore_errors=True)


def load_cached_trials(scenario: Scenario) -> list[Trial]:
    paths = (_get_cache_path(scenario, seed) for seed in range(scenario.n_samples))
    return [Trial.from_record(record) for path in paths for record in json.loads(path.read_text())]


def run_batch(scenario_index: int, seeds: list[int]) -> None:
    """Run and cache the trials of `seeds`.

    The scenario is passed by index, because an unpickled copy would miss the population cache.
    """
    scenario = SCENARIOS[scenario_index]
    for seed in seeds:
        records = [asdict(trial) for trial in run_trials(scenario, seed)]
        path = _get_cache_path(scenario, seed)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.with_suffix(".part").write_text(json.dumps(records))
        path.with_suffix(".part").replace(path)
    print(f"{scenario.name}: {seeds[-1] + 1}", file=sys.stderr, flush=True)
