"""Tuning on a part of the splits, and the correction of the score for its own selection."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import balanced_accuracy_score
from sklearn.model_selection import StratifiedKFold
from sklearn.tree import DecisionTreeClassifier

import splitlab
from splitlab.core.analysis.cv_results import cross_validate_criteria
from splitlab.core.estimators.tree import TreeSpec
from splitlab.core.metrics.registry import BALANCED_ACCURACY
from splitlab.core.model_selection.evaluator import ValidationCurve
from tests.helpers import make_mixed_frame, predict_out_of_fold


def make_noise_frame(seed, row_count=120):
    rng = np.random.default_rng(seed)
    return pd.DataFrame({"x": rng.normal(size=row_count), "y": np.arange(row_count) % 2})


@pytest.mark.parametrize("metric", ["balanced_accuracy", "brier", "roc_auc"])
def test_curve_influence_equals_that_of_real_predictions(metric):
    frame = make_mixed_frame(1, 200, n_classes=2, missing_fraction=0)[["size", "y"]]
    options = {"metric": metric, "folds": 3, "repeats": 1, "class_weight": "balanced"}
    results = splitlab.compare(frame, "y", **options).details.results
    spec, evaluator = results.specs["gini"], results.evaluator
    depths = (1, 3, None)
    influences = evaluator.compute_curve_influence(
        spec, results.metric, spec.make_grid(200), depths
    )
    for depth, actual in zip(depths, influences, strict=True):
        [predictions] = evaluator.evaluate([spec.replace_tuned_value(depth)])[0].predictions
        expected = results.metric.compute_influence(predictions)
        assert actual[predictions.indices] == pytest.approx(expected, abs=1e-7)


def test_expected_score_equals_a_real_bootstrap():
    frame, rng = make_noise_frame(3), np.random.default_rng(0)
    verdict = splitlab.compare(frame, "y", folds=4, repeats=1, shuffle=True)
    y, out_of_bag_scores = frame["y"].to_numpy(), []
    for criterion, curve in verdict.details.curves.by_criterion.items():
        fits = (
            predict_out_of_fold(frame, 4, 0, criterion=criterion, max_depth=depth)
            for depth in curve.grid
        )
        is_correct = np.array([y_proba.argmax(axis=1) == y for y_proba in fits])
        assert is_correct[-1].mean() == pytest.approx(curve.scores["test"][-1])
        for counts in rng.multinomial(len(y), np.full(len(y), 1 / len(y)), 1000):
            out_of_bag_scores.append(is_correct[(is_correct @ counts).argmax(), counts == 0].mean())
    expected_optimism = np.mean(list(verdict.scores.values())) - np.mean(out_of_bag_scores)
    assert expected_optimism > 0.015
    # Ours is a normal approximation of that bootstrap.
    optimism = verdict.scores["gini"] - verdict.expected_scores["gini"]
    assert optimism == pytest.approx(expected_optimism, rel=0.25)


def test_expected_score_on_noise_is_chance():
    options = {"folds": 4, "repeats": 1, "shuffle": True}
    verdicts = [splitlab.compare(make_noise_frame(seed), "y", **options) for seed in range(30)]
    assert np.mean([verdict.scores["gini"] for verdict in verdicts]) > 0.525
    assert np.mean([verdict.expected_scores["gini"] for verdict in verdicts]) == pytest.approx(
        0.5, abs=0.015
    )


@pytest.mark.parametrize("metric", ["balanced_accuracy", "log_loss"])
def test_correction_keeps_the_difference_and_never_flatters(metric):
    verdict = splitlab.compare(make_mixed_frame(), "y", metric=metric, repeats=1)
    gini, entropy = verdict.expected_scores.values()
    assert entropy - gini == pytest.approx(verdict.difference)
    assert verdict.metric.direction * (verdict.scores["gini"] - gini) > 0
    assert np.mean(verdict.score_intervals["gini"]) == pytest.approx(gini)


def test_score_without_selection_needs_no_correction():
    frame = make_mixed_frame(row_count=300)
    fixed = splitlab.compare(frame, "y", max_depth=3, class_weight=None, repeats=1)
    assert fixed.expected_scores == pytest.approx(fixed.scores)
    y_proba = predict_out_of_fold(frame, 10, 0, max_depth=3)
    y_pred = np.unique(frame["y"])[y_proba.argmax(axis=1)]
    assert fixed.expected_scores["gini"] == pytest.approx(
        balanced_accuracy_score(frame["y"], y_pred)
    )
    tested = splitlab.compare(frame[:200], "y", test=frame[200:], repeats=1)
    assert tested.expected_scores == pytest.approx(tested.scores)


@pytest.fixture
def fitted_specs(monkeypatch):
    """Record the spec of every tree that scikit-learn fits."""
    specs, fit_estimator = [], TreeSpec.fit_estimator

    def record_fit(spec, *args):
        specs.append(spec)
        return fit_estimator(spec, *args)

    monkeypatch.setattr(TreeSpec, "fit_estimator", record_fit)
    return specs


def test_default_tunes_on_two_repeats_and_refits_only_the_winner(fitted_specs):
    frame = make_mixed_frame(row_count=200)
    verdict = splitlab.compare(frame, "y", folds=3, shuffle=True)
    tuning_fits = [spec for spec in fitted_specs if spec.max_depth is None]
    assert len(tuning_fits) == 2 * 2 * 2 * 3  # weightings, criteria, repeats, folds
    assert len(fitted_specs) - len(tuning_fits) == 2 * 10 * 3
    two_repeats = splitlab.compare(frame, "y", folds=3, repeats=2, shuffle=True)
    for name in ("max_depth", "class_weight", "weights_gain"):
        assert getattr(verdict, name) == getattr(two_repeats, name)
    curves = splitlab.depth_curves(frame, "y", folds=3, shuffle=True)
    assert curves.to_dict()["best_depth"] == verdict.max_depth
    # The other eight repeats share only a part of the noise that the selection has seen.
    optimism, full_optimism = (
        result.scores["gini"] - result.expected_scores["gini"] for result in (verdict, two_repeats)
    )
    assert 0.5 * full_optimism < optimism < full_optimism


def test_large_table_tunes_on_its_first_folds_and_is_scored_on_all():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(9000, 1)).round(1)
    y = (X[:, 0] + rng.normal(size=len(X)) > 0).astype(int)
    verdict = splitlab.compare(X, y, shuffle=True)
    scores, first_depth_scores = [], []
    for seed in (0, 1):
        y_pred, stump_pred = np.zeros_like(y), np.zeros_like(y)
        splits = list(StratifiedKFold(5, shuffle=True, random_state=seed).split(X, y))
        for train, test in splits:
            for output, depth in ((y_pred, verdict.max_depth["gini"]), (stump_pred, 1)):
                tree = DecisionTreeClassifier(max_depth=depth).fit(X[train], y[train])
                output[test] = tree.predict(X[test])
        scores.append(balanced_accuracy_score(y, y_pred))
        rows = np.concatenate([test for _, test in splits[:2]])
        first_depth_scores.append(balanced_accuracy_score(y[rows], stump_pred[rows]))
    assert verdict.scores["gini"] == pytest.approx(np.mean(scores))
    curve = verdict.details.curves.by_criterion["gini"]
    assert curve.scores["test"][0] == pytest.approx(first_depth_scores[0])


def test_pruning_reuses_the_trees_of_the_depth_search(fitted_specs):
    options = {"folds": 3, "repeats": 2, "shuffle": True}
    results = splitlab.compare(make_mixed_frame(), "y", **options).details.results
    fitted_specs.clear()
    pruned_options = replace(results.options, model="pruned_tree")
    shared = cross_validate_criteria(results.dataset, pruned_options, results.shared_evaluator)
    assert not fitted_specs
    alone = splitlab.compare(make_mixed_frame(), "y", model="pruned_tree", **options)
    assert shared.compute_scores() == alone.scores


@pytest.mark.parametrize(
    ("scores", "expected"),
    [([0.8, 0.9, 0.89], 2), ([0.8, 0.9, 0.8995], None), ([0.9, 0.9, 0.9], 1), ([0, 0, 1], None)],
)
def test_depth_limit_must_gain_a_tenth_of_a_point_or_tie(scores, expected):
    curve = ValidationCurve((1, 2, None), {"test": np.array(scores)}, np.arange(3), 0)
    assert curve.get_best_value(BALANCED_ACCURACY) == expected


@pytest.mark.parametrize(("rare_count", "expected"), [(9, 30), (10, 10)])
def test_a_class_that_some_folds_lack_is_tuned_on_all_repeats(rare_count, expected):
    x = np.random.default_rng(0).permutation(1100)
    frame = pd.DataFrame({"x": x + 0.5, "y": x < rare_count})
    verdict = splitlab.compare(frame, "y", shuffle=True, class_weight=None)
    assert verdict.to_dict()["tuning_splits"] == expected
