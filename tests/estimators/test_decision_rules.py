"""Probabilities are real rates, and the decision follows weights, priors or a threshold."""

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_classification
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import balanced_accuracy_score, confusion_matrix
from sklearn.model_selection import StratifiedKFold
from sklearn.tree import DecisionTreeClassifier

import splitlab
from splitlab.core.analysis.test_set import apply_threshold
from splitlab.core.estimators.forest import ForestSpec
from tests.helpers import make_mixed_frame, predict_out_of_fold

X, Y = make_classification(1500, 5, n_informative=3, weights=[0.9], class_sep=0.6, random_state=1)
X = X.round(3)
QUICK = {"folds": 3, "repeats": 1, "shuffle": True}


@pytest.mark.parametrize("class_weight", ["balanced", {1: 20}])
@pytest.mark.parametrize(
    "model", [{"max_depth": 3}, {"model": "forest", "n_estimators": 10, "max_depth": 4}]
)
def test_weighted_probabilities_average_the_class_rate(model, class_weight):
    verdict = splitlab.compare(X, Y, class_weight=class_weight, **model, **QUICK)
    [predictions] = verdict.details.results.evaluations["gini"].predictions
    probabilities = predictions.probabilities
    assert probabilities.unique[probabilities.inverse, 1].mean() == pytest.approx(
        Y.mean(), abs=0.015
    )
    assert predictions.y_pred.mean() > 1.5 * Y.mean()
    assert verdict.metrics["brier"]["gini"] < verdict.metrics["brier"]["baseline"]


def test_forest_is_fitted_once_and_decides_by_prior(monkeypatch):
    fitted, fit = [], ForestSpec.fit
    monkeypatch.setattr("splitlab.core.utils.parallel.CPU_COUNT", 1)
    monkeypatch.setattr(
        ForestSpec, "fit", lambda spec, *args: fitted.append(spec) or fit(spec, *args)
    )
    verdict = splitlab.compare(X, Y, model="forest", n_estimators=10, **QUICK)
    assert [spec.class_weight for spec in fitted] == [None] * 6
    assert (verdict.decision_rule, verdict.class_weight) == ("prior_corrected", None)
    y_pred = np.empty_like(Y)
    for train, test in StratifiedKFold(3, shuffle=True, random_state=0).split(X, Y):
        forest = RandomForestClassifier(10, random_state=0).fit(X[train], Y[train])
        priors = np.bincount(Y[train]) / len(train)
        y_pred[test] = (forest.predict_proba(X[test]) / priors).argmax(axis=1)
    assert verdict.scores["gini"] == pytest.approx(balanced_accuracy_score(Y, y_pred))
    curve = verdict.details.curves.by_criterion["gini"]
    assert curve.scores["test"][-1] == pytest.approx(verdict.scores["gini"])
    assert verdict.weights_gain.value > 0.02


@pytest.mark.parametrize(("focus_class", "focus_index"), [("d", 0), ("e", 1)])
def test_threshold_flags_the_focus_class(focus_class, focus_index):
    frame = make_mixed_frame(n_classes=2)
    options = {"max_depth": 3, "class_weight": None, "focus_class": focus_class, **QUICK}
    verdict = splitlab.compare(frame, "y", threshold=0.2, **options)
    is_flagged = predict_out_of_fold(frame, 3, 0, max_depth=3)[:, focus_index] >= 0.2
    expected = confusion_matrix(frame["y"] == focus_class, is_flagged)
    actual = verdict.details.results.evaluations["gini"].compute_confusion_matrix()
    assert actual.tolist() == (expected if focus_index else expected[::-1, ::-1]).tolist()
    assert (verdict.to_dict()["threshold"], verdict.decision_rule) == (0.2, "threshold")


@pytest.mark.parametrize("has_test_set", [False, True])
def test_changing_the_threshold_needs_no_fit_and_keeps_the_model(has_test_set, monkeypatch):
    frame = pd.DataFrame(X).assign(y=Y)
    options = QUICK | ({"test": frame[1000:]} if has_test_set else {})
    default, expected = (
        splitlab.compare(frame[:1000], "y", threshold=value, **options) for value in (None, 0.4)
    )
    monkeypatch.setattr(DecisionTreeClassifier, "fit", lambda *_, **__: pytest.fail("fitted"))
    assert apply_threshold(default, 0.4).to_dict() == expected.to_dict()
    assert apply_threshold(expected, None).to_dict() == default.to_dict()
    assert expected.max_depth == default.max_depth and expected.scores != default.scores


@pytest.mark.parametrize(("threshold", "n_classes"), [(0, 2), (1.5, 2), ("high", 2), (0.5, 3)])
def test_invalid_threshold_is_refused(threshold, n_classes):
    with pytest.raises(splitlab.SplitlabError, match=f"threshold={threshold!r} is invalid"):
        splitlab.compare(make_mixed_frame(n_classes=n_classes), "y", threshold=threshold)
