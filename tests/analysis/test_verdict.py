from dataclasses import FrozenInstanceError

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier
from sklearn.tree import DecisionTreeClassifier

import splitlab
from splitlab.core.analysis.options import ModelOptions
from splitlab.core.metrics.registry import METRICS
from tests.helpers import compute_reference_score, cross_validate_reference, make_mixed_frame

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::RuntimeWarning")
FORESTS = {"forest": RandomForestClassifier, "extra_trees": ExtraTreesClassifier}


def assert_equals_scikit_learn(verdict, frame, groups=None):
    options, results = verdict.settings, verdict.details.results
    focus_class = frame["y"].value_counts().sort_index().idxmin()
    for criterion, evaluation in results.evaluations.items():
        params = {
            "criterion": criterion,
            "max_depth": verdict.max_depth[criterion],
            "ccp_alpha": verdict.ccp_alpha[criterion],
            "min_samples_leaf": options.min_samples_leaf,
            "class_weight": verdict.class_weight,
            "use_priors": verdict.decision_rule == "prior_corrected",
        }
        if options.model in FORESTS:
            params |= {
                "estimator_class": FORESTS[options.model],
                "n_estimators": options.n_estimators,
            }
        expected = [
            cross_validate_reference(
                frame, results.cv.n_splits, options.seed + repeat, groups, **params
            )
            for repeat in range(results.cv.n_repeats)
        ]
        for predictions, (y_pred, y_proba) in zip(evaluation.predictions, expected, strict=True):
            actual = predictions.probabilities.unique[predictions.probabilities.inverse]
            assert np.array_equal(actual, y_proba[predictions.indices])
            labels = np.array(verdict.dataset.classes)[predictions.y_pred]
            assert np.array_equal(labels, y_pred[predictions.indices])
        for name, values in verdict.metrics.items():
            scores = [
                compute_reference_score(name, frame["y"], y_proba, focus_class, y_pred)
                for y_pred, y_proba in expected
            ]
            assert values[criterion] == pytest.approx(np.mean(scores), abs=1e-12)
        assert verdict.scores[criterion] == verdict.metrics[options.metric][criterion]


@settings(max_examples=30)
@given(
    seed=st.integers(0, 10_000),
    n_classes=st.integers(2, 4),
    missing_fraction=st.sampled_from([0, 0.01, 0.2]),
    has_duplicates=st.booleans(),
    options=st.fixed_dictionaries(
        {
            "max_depth": st.sampled_from(["auto", None, 3, 9]),
            "min_samples_leaf": st.sampled_from([1, 1, 4]),
            "class_weight": st.sampled_from([None, "auto", "balanced", {"d": 3, "e": 0.5}]),
            "model": st.sampled_from(["tree", "pruned_tree"]),
            "metric": st.sampled_from(list(METRICS)),
        }
    ),
)
def test_scores_equal_cross_val_predict(seed, n_classes, missing_fraction, has_duplicates, options):
    frame = make_mixed_frame(seed, 120, n_classes, missing_fraction)
    if has_duplicates:  # they are merged into sample weights
        frame["size"] = frame["size"].round() + 0.0
    verdict = splitlab.compare(frame, "y", folds=4, repeats=2, seed=seed, **options)
    assert_equals_scikit_learn(verdict, frame)


@pytest.mark.parametrize("model", FORESTS)
@pytest.mark.parametrize(
    ("missing_fraction", "class_weight"), [(0, "auto"), (0, "balanced"), (0.1, {"d": 3})]
)
def test_forest_scores_equal_cross_val_predict(model, missing_fraction, class_weight):
    frame = make_mixed_frame(missing_fraction=missing_fraction)
    frame.loc[0, "y"] = "a" if class_weight == "auto" else "c"
    options = {"model": model, "folds": 3}
    verdict = splitlab.compare(frame, "y", n_estimators=6, class_weight=class_weight, **options)
    assert verdict.to_dict()["settings"]["repeats"] == 2
    assert_equals_scikit_learn(verdict, frame)
    results = verdict.details.results
    for criterion, curve in verdict.details.curves.by_criterion.items():
        [smaller] = results.evaluator.evaluate([results.specs[criterion].replace_tuned_value(3)])
        scores = dict(zip(curve.grid, curve.scores["test"], strict=True))
        expected = [smaller.score(verdict.metric), verdict.scores[criterion]]
        assert [scores[3], scores[6]] == pytest.approx(expected)


@pytest.mark.parametrize("metric", ["balanced_accuracy", "accuracy", "log_loss"])
def test_both_criteria_get_the_better_class_weighting(metric):
    frame = make_mixed_frame(row_count=600, n_classes=2)
    frame = frame[(frame["y"] == "e") | (frame.index < 200)]
    auto, unweighted, weighted = (
        splitlab.compare(frame, "y", metric=metric, class_weight=class_weight, repeats=1)
        for class_weight in ("auto", None, "balanced")
    )
    choose_best = min if metric == "log_loss" else max
    plain_score, weighted_score = (
        np.mean([choose_best(curve.scores["test"]) for curve in curves.by_criterion.values()])
        for curves in (unweighted.details.curves, weighted.details.curves)
    )
    gain = weighted_score - plain_score
    gain *= -1 if metric == "log_loss" else 1
    assert auto.scores == (weighted if gain > 0 else unweighted).scores
    assert auto.class_weight == ("balanced" if metric == "balanced_accuracy" else None)
    assert auto.to_dict()["weights_gain"] == pytest.approx(gain)


def test_balanced_classes_are_not_weighted():
    verdict = splitlab.compare(make_mixed_frame().assign(y=[*"abc"] * 50), "y", repeats=1)
    assert (verdict.class_weight, verdict.weights_gain) == (None, None)


@pytest.mark.parametrize("value", ["heavy", {"d": 0}, {"d": "x"}, {"z": 2}, {}, "d=2 e", 3])
def test_invalid_class_weight_is_refused(value):
    pattern = r"class_weight=.* is invalid: (use 'auto'|there is no class “z”)"
    with pytest.raises(splitlab.SplitlabError, match=pattern):
        splitlab.compare(make_mixed_frame(), "y", class_weight=value)


def test_class_costs_round_trip_through_text():
    costs = ModelOptions(class_weight="over 10,000=2.5, A=b=1e1").class_weight
    assert costs.pairs == (("over 10,000", 2.5), ("A=b", 10.0))
    assert ModelOptions(class_weight=str(costs)).class_weight == costs


@pytest.mark.parametrize("class_weight", [None, "balanced"])
def test_scores_equal_scikit_learn_with_a_class_of_one_row(class_weight):
    frame = make_mixed_frame()
    frame.loc[0, "y"] = "a"
    verdict = splitlab.compare(frame, "y", repeats=2, class_weight=class_weight)
    assert_equals_scikit_learn(verdict, frame)


def test_duplicates_within_groups_do_not_narrow_the_interval():
    distinct = make_mixed_frame(row_count=100).assign(who=[f"p{index}" for index in range(100)])
    repeated = pd.concat([distinct] * 6, ignore_index=True)
    options = {"group": "who", "max_depth": None, "repeats": 3}
    verdict = splitlab.compare(repeated, "y", **options)
    assert_equals_scikit_learn(verdict, repeated.drop(columns="who"), repeated["who"])
    twice = splitlab.compare(repeated[:200], "y", **options)
    expected = twice.details.advantage.standard_error
    assert verdict.details.advantage.standard_error == pytest.approx(expected, rel=0.15)


def test_fourteen_rows_lower_the_fold_count():
    result = splitlab.compare(splitlab.bundled_table("cricket"), "play").to_dict()
    assert result["settings"]["folds"] == 9
    assert "9 folds are used instead of 10" in result["notes"][-1]
    assert not result["beats_guessing"] and list(result["left_out"]) == ["day"]


def test_column_order_changes_nothing_and_the_frame_is_unmodified():
    frame = make_mixed_frame()
    original = frame.copy(deep=True)
    expected = splitlab.compare(frame.iloc[:, ::-1], "y").to_dict()
    assert splitlab.compare(frame, "y").to_dict() == expected
    pd.testing.assert_frame_equal(frame, original)


@pytest.mark.parametrize(
    "study",
    ["compare", "levers", "depth_curves", "compare_trees", "imbalance", "timing"],
)
def test_result_is_frozen_and_displaying_it_fits_nothing(study, monkeypatch):
    result = getattr(splitlab, study)(splitlab.bundled_table("penguins"), "species", repeats=1)
    monkeypatch.setattr(DecisionTreeClassifier, "fit", lambda *_, **__: pytest.fail("fitted"))
    assert repr(result) and result._repr_html_() and result.to_dict() and len(result.to_frame())
    with pytest.raises(FrozenInstanceError):
        result.outcome = "gini"


def test_baseline_on_a_test_set_predicts_the_majority_class_of_the_training_rows():
    train, test = (
        pd.DataFrame({"x": np.arange(len(labels)) % 7 + 0.5, "y": list(labels)})
        for labels in ("a" * 30 + "b" * 20, "a" * 10 + "b" * 90)
    )
    verdict = splitlab.compare(train, "y", test=test, shuffle=True, folds=2, repeats=1)
    assert verdict.metrics["accuracy"]["baseline"] == pytest.approx(0.1)
