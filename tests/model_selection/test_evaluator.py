import numpy as np

import splitlab
from splitlab.core.analysis.cv_results import cross_validate_criteria
from splitlab.core.analysis.options import ModelOptions
from splitlab.core.estimators.tree import TreeSpec
from splitlab.core.model_selection.evaluator import Evaluator
from splitlab.core.model_selection.splits import CVOptions
from tests.helpers import make_dataset, make_mixed_frame, predict_out_of_fold


def test_no_tree_is_fitted_twice(monkeypatch):
    fits, fit_estimator = [], TreeSpec.fit_estimator

    def record_fit(spec, data, train_mask):
        fits.append((spec, train_mask.tobytes()))
        return fit_estimator(spec, data, train_mask)

    monkeypatch.setattr(TreeSpec, "fit_estimator", record_fit)
    dataset = make_dataset(make_mixed_frame())
    evaluator = Evaluator.from_dataset(dataset, CVOptions(n_repeats=2))
    for change in ({}, {"margin": 0.05}, {"metric": "mcc"}, {"max_depth": None}, {}):
        cross_validate_criteria(dataset, ModelOptions(repeats=2, **change), evaluator)
    assert len(fits) == len(set(fits)) > 40


def test_cache_eviction_does_not_change_scores():
    dataset = make_dataset(make_mixed_frame())
    evaluator = Evaluator.from_dataset(dataset, CVOptions(n_splits=2, n_repeats=1))
    for depth in range(1, 12):
        options = ModelOptions(max_depth=depth, folds=2, repeats=1)
        expected = cross_validate_criteria(dataset, options).compute_scores()
        assert cross_validate_criteria(dataset, options, evaluator).compute_scores() == expected


def test_large_table_runs_only_the_folds_that_the_margin_needs():
    frame = make_mixed_frame(row_count=100_500, n_classes=2, missing_fraction=0)
    frame = frame[["size", "y"]].round(1)
    options = {"class_weight": None, "max_depth": 3, "shuffle": True}
    verdicts = [
        splitlab.compare(frame, "y", margin=margin, **options) for margin in (0.03, 0.015, 0.001)
    ]
    verdicts.append(splitlab.compare(frame, "y", margin=0.03, folds=5, **options))
    assert [verdict.details.results.cv.n_splits for verdict in verdicts] == [1, 2, 5, 5]
    [predictions] = verdicts[0].details.results.evaluations["gini"].predictions
    expected = predict_out_of_fold(frame, 5, 0, max_depth=3)[predictions.indices]
    actual = predictions.probabilities.unique[predictions.probabilities.inverse]
    assert np.array_equal(actual, expected) and len(expected) == 20_100
    assert "Only 1 of the 5 folds" in verdicts[0].notes[-1]
    assert verdicts[0].details.advantage.half_width < 0.015
