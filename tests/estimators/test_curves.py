"""A validation curve from one fit equals scikit-learn's fits at each value."""

import numpy as np
import pytest
from sklearn.model_selection import StratifiedKFold
from sklearn.tree import DecisionTreeClassifier

import splitlab
from tests.helpers import (
    compute_reference_score,
    cross_validate_reference,
    make_mixed_frame,
    predict_rates,
)


def score_reference(metric, frame, **params):
    y_pred, rates = cross_validate_reference(frame, 3, 0, **params)
    return compute_reference_score(metric, frame["y"], rates, y_pred=y_pred)


@pytest.mark.parametrize("metric", ["balanced_accuracy", "brier"])
def test_pruning_curve_equals_real_fits_and_its_best_alpha_is_used(metric):
    frame = make_mixed_frame(2)
    verdict = splitlab.compare(frame, "y", model="pruned_tree", metric=metric, folds=3, repeats=1)
    for criterion, curve in verdict.details.curves.by_criterion.items():
        params = {"criterion": criterion, "class_weight": verdict.class_weight}
        expected = [
            score_reference(metric, frame, ccp_alpha=alpha, **params) for alpha in curve.grid
        ]
        assert curve.scores["test"] == pytest.approx(expected)
        assert curve.n_leaves[0] == 1 and curve.grid[-1] == 0
        best = min(expected) if metric == "brier" else max(expected)
        assert verdict.scores[criterion] == pytest.approx(best)


@pytest.mark.parametrize("metric", ["balanced_accuracy", "mcc", "roc_auc", "log_loss"])
@pytest.mark.parametrize("class_weight", [None, "balanced"])
def test_depth_curves_equal_real_fits_without_ties(metric, class_weight):
    frame = make_mixed_frame(1, 300, missing_fraction=0)[["size", "y"]]
    depths, X, y = [1, 2, 5, None], frame[["size"]].to_numpy(), frame["y"].factorize(sort=True)[0]
    options = {"folds": 3, "repeats": 1, "metric": metric, "class_weight": class_weight}
    rows = splitlab.depth_curves(frame, "y", depths=depths, **options).to_dict()["curves"]
    assert [row["max_depth"] for row in rows] == depths * 2
    folds = [train for train, _ in StratifiedKFold(3, shuffle=True, random_state=0).split(X, y)]
    for row in rows:
        params = {name: row[name] for name in ("criterion", "max_depth")}
        params["class_weight"] = class_weight
        assert row["held_out"] == pytest.approx(score_reference(metric, frame, **params))
        y_pred, rates = [], []
        for train in folds:
            tree = DecisionTreeClassifier(**params).fit(X[train], y[train])
            y_pred += list(tree.predict(X[train]))
            rates += list(predict_rates(tree, X[train], y[train], X[train], 3))
        y_true = y[np.concatenate(folds)]
        expected = compute_reference_score(metric, y_true, np.array(rates), y_pred=y_pred)
        assert row["training"] == pytest.approx(expected)
