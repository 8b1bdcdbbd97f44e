"""`verdict.pipeline` gives real rates, follows the decision rule, and obeys scikit-learn."""

import pickle
from unittest import SkipTest

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from sklearn.base import clone
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, StratifiedKFold, cross_val_predict
from sklearn.pipeline import Pipeline
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.estimator_checks import estimator_checks_generator

import splitlab
from tests.helpers import encode_reference, make_dataset, make_mixed_frame, predict_rates

QUICK = {"folds": 3, "repeats": 1, "shuffle": True}
FOREST = {"model": "forest", "n_estimators": 5}
FRAME = make_mixed_frame(row_count=200, n_classes=2)
# A category that some training folds lack, and values that need ranks.
X = FRAME.drop(columns="y").assign(stamp=1_700_000_000 + np.arange(200) * 7 % 90)
X.loc[0, "colour"] = "amber"
Y = FRAME["y"]
PRICES = (FRAME["size"].fillna(0) + np.random.default_rng(0).normal(size=200)).round(2)


@pytest.mark.parametrize(
    ("options", "decision_rule"),
    [
        ({"class_weight": "balanced"}, "argmax"),
        ({"model": "pruned_tree", "class_weight": {"d": 5}}, "argmax"),
        (FOREST | {"class_weight": "balanced"}, "argmax"),
        (FOREST | {"max_depth": 2}, "prior_corrected"),
        ({"class_weight": "balanced", "threshold": 0.2}, "threshold"),
        (FOREST | {"threshold": 0.8, "focus_class": "e"}, "threshold"),
    ],
)
@pytest.mark.filterwarnings("error")
def test_a_clone_reproduces_the_out_of_fold_predictions(options, decision_rule):
    verdict = splitlab.compare(X, Y, **QUICK, **options)
    assert verdict.decision_rule == decision_rule
    pipeline, cv = verdict.pipeline, StratifiedKFold(3, shuffle=True, random_state=0)
    y_pred, rates = np.empty(len(Y), dtype=object), np.empty(len(Y))
    for train, test in cv.split(X, Y):
        fitted = clone(pipeline).fit(X.iloc[train], Y.iloc[train])
        y_pred[test] = fitted.predict(X.iloc[test])
        rates[test] = fitted.predict_proba(X.iloc[test])[:, 1]
    for name, score in {
        "balanced_accuracy": metrics.balanced_accuracy_score(Y, y_pred),
        "roc_auc": metrics.roc_auc_score(Y, rates),
        "brier": metrics.brier_score_loss(Y == "e", rates),
    }.items():
        assert verdict.metrics[name][verdict.recommendation] == pytest.approx(score, abs=1e-12)

    output, expected = verdict.predict(X), pipeline.predict(X)
    assert list(output["prediction"]) == list(expected)
    assert (output.iloc[:, -2:].to_numpy() == pipeline.predict_proba(X)).all()
    assert list(pickle.loads(pickle.dumps(pipeline)).predict(X)) == list(expected)
    assert list(pipeline[1:].predict(pipeline[:1].transform(X))) == list(expected)
    assert pipeline.score(X, Y) == (expected == Y).mean()
    assert type(pipeline[:-1]) is Pipeline and type(pipeline[-1]).__module__.startswith("sklearn")


@pytest.mark.parametrize("model", [DecisionTreeClassifier(), RandomForestClassifier(4)])
def test_rates_ignore_the_class_weights_that_predictions_follow(model):
    model.set_params(max_depth=3, class_weight={"d": 9, "e": 1}, random_state=0)
    features = encode_reference(X.drop(columns="stamp"))
    pipeline = splitlab.DecisionPipeline([("model", clone(model))]).fit(features, Y)
    assert list(pipeline.predict(features)) == list(model.fit(features, Y).predict(features))
    expected = predict_rates(model, features, (Y == "e").astype(int), features, 2)
    np.testing.assert_allclose(pipeline.predict_proba(features), expected)


def test_rates_follow_sample_weights():
    pipeline = splitlab.DecisionPipeline([("model", DecisionTreeClassifier(class_weight={0: 9}))])
    pipeline.fit([[0], [0]], [0, 1], model__sample_weight=[0.1, 0.3])
    np.testing.assert_allclose(pipeline.predict_proba([[0]]), [[0.25, 0.75]])


def test_every_scorer_is_right_for_a_target_cut_into_ranges():
    verdict = splitlab.compare(X, PRICES, bins=[-1, 0, 1], max_depth=6, **QUICK)
    names = ["up to -1", "-1 to 0", "0 to 1", "over 1"]
    y = pd.cut(PRICES, [-np.inf, -1, 0, 1, np.inf], labels=names).astype(str)
    pipeline, output = verdict.pipeline, verdict.predict(X)
    assert list(pipeline.classes_) == list(pipeline[-1].classes_) == sorted(names)
    assert list(verdict.to_dict()["classes"]) == names
    assert list(output)[-4:] == [f"probability_{name}" for name in names]
    expected = np.mean([metrics.roc_auc_score(y == n, output[f"probability_{n}"]) for n in names])
    assert metrics.get_scorer("roc_auc_ovr")(pipeline, X, y) == pytest.approx(expected)
    assert expected > 0.8
    cv = StratifiedKFold(3, shuffle=True, random_state=0)
    score = metrics.balanced_accuracy_score(y, cross_val_predict(clone(pipeline), X, y, cv=cv))
    assert score == pytest.approx(verdict.scores[verdict.recommendation], abs=1e-12)


@pytest.mark.parametrize(
    "labels",
    [
        [2, 10, 30],
        [0.0, 1.0, 1.0],
        [0.5, 2.5, 10.5],
        [False, True, True],
        ["0", "1", "1"],
        ["1", "2", "10"],
        ["1.0", "2.50", "3"],
        ["False", "True", "True"],
        ["01", "02", " b"],
        pd.Categorical([3, 20, 100]),
        pd.to_datetime(["2024-01-01", "2024-02-01", "2024-03-01"]),
    ],
    ids=str,
)
@pytest.mark.parametrize("model", [{}, FOREST], ids=["tree", "forest"])
def test_labels_come_back_as_they_went_in(labels, model):
    frame = pd.concat([pd.DataFrame({"x": [0.5, 1.5, 2.5], "y": labels})] * 12)
    frame = frame.reset_index(drop=True)
    y, name = frame["y"].to_numpy(), make_dataset(frame).classes[0]
    verdict = splitlab.compare(frame, "y", class_weight={name: 2}, **QUICK, **model)
    for predicted in (
        verdict.pipeline.predict(frame),
        clone(verdict.pipeline).fit(frame, frame["y"]).predict(frame),
        verdict.predict(frame)["prediction"].to_numpy(),
    ):
        assert predicted.dtype == y.dtype and (predicted == y).all()
    assert (verdict.pipeline.classes_ == np.unique(y)).all()


def test_a_search_can_change_the_threshold_and_the_model():
    pipeline = splitlab.compare(FRAME, "y", threshold=0.5, max_depth=3, **QUICK).pipeline
    grid = [{"threshold": [0.05, 0.5]}, {"model": [LogisticRegression(class_weight="balanced")]}]
    scorer = metrics.make_scorer(metrics.recall_score, pos_label="d")
    search = GridSearchCV(pipeline, grid, scoring=scorer, cv=2, error_score="raise")
    low, high, _ = search.fit(FRAME.dropna(), FRAME.dropna()["y"]).cv_results_["mean_test_score"]
    assert low > high
    with pytest.raises(splitlab.SplitlabError, match="threshold=2 with focus_index=0 is invalid"):
        pipeline.set_params(threshold=2).predict(FRAME)


# scikit-learn's own Pipeline fails the first three: it fits its steps in place, and has no NaN tag.
INAPPLICABLE_CHECKS = {
    "check_dont_overwrite_parameters",
    "check_estimators_overwrite_params",
    "check_estimators_nan_inf",
    # Fractions such as 0.5 and 1.5 are valid classes.
    "check_classifiers_regression_target",
}


def list_failed_checks(estimator, **options):
    failed = {}
    for instance, check in estimator_checks_generator(estimator, **options):
        try:
            check(instance)
        except SkipTest:
            continue
        except Exception as error:
            failed[check.func.__name__] = repr(error)[:300]
    return failed


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("options", [{}, {"prior_corrected": True}])
def test_the_pipeline_passes_the_estimator_checks(options):
    model = DecisionTreeClassifier(class_weight="balanced", random_state=0)
    failed = list_failed_checks(splitlab.DecisionPipeline([("model", model)], **options))
    assert {name: failed[name] for name in failed.keys() - INAPPLICABLE_CHECKS} == {}


@pytest.mark.filterwarnings("ignore")
def test_the_preprocessor_passes_the_api_checks():
    failed = list_failed_checks(splitlab.Preprocessor({"0": {"type": "number"}}), legacy=False)
    # Columns are selected by name, so their count is free.
    assert set(failed) <= {"check_n_features_in_after_fitting"}
