"""Numbers are recoded as ranks only where float32 loses enough of them to change a model."""

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier
from sklearn.metrics import balanced_accuracy_score
from sklearn.model_selection import StratifiedKFold, cross_val_predict
from sklearn.tree import DecisionTreeClassifier

import splitlab
from splitlab.core.preprocessing.encoding import FeatureEncoding

RNG = np.random.default_rng(0)
NORMAL = RNG.normal(size=900)
COLUMNS = {
    "one close pair": (np.append(NORMAL, NORMAL[0] + 1e-8), False),
    "one close pair in few rows": (np.append(NORMAL[:20], NORMAL[0] + 1e-8), False),
    "large integers": (np.append(RNG.integers(10**9, size=900), [10**9, 10**9 + 1]), False),
    "many rows": (RNG.random(200_000), False),
    "differences": (RNG.integers(1000, 1100, 900) / 10 - RNG.integers(1000, 1100, 900) / 10, False),
    "rounding noise": (np.repeat([0.1 + 0.2, 0.3], 50), False),
    "epoch seconds of an hour": (1.7e9 + RNG.integers(3600, size=900), True),
    "epoch seconds of a day": (1.7e9 + np.arange(86_400), True),
    "epoch microseconds": (1.7e15 + np.arange(100), True),
    "a burst of epoch seconds": (1.7e9 + np.append(np.arange(50), np.arange(850) * 1e4), True),
    "two long codes": (np.repeat([10**9, 10**9 + 1, 5, 6, 7], 20), True),
    "p-values": (np.append(RNG.random(800), 10 ** -RNG.uniform(8, 30, 100)), True),
}


@pytest.mark.parametrize("name", COLUMNS)
def test_only_a_material_loss_is_rank_encoded(name):
    values, expected = COLUMNS[name]
    [column] = FeatureEncoding.from_frame(pd.DataFrame({"x": values}), ["x"]).columns
    assert (column.ranked_values is not None) == expected


@pytest.mark.parametrize(
    ("model", "estimator"),
    [
        ("tree", DecisionTreeClassifier()),
        ("pruned_tree", DecisionTreeClassifier()),
        ("forest", RandomForestClassifier(5)),
        ("extra_trees", ExtraTreesClassifier(5)),
    ],
)
def test_scores_on_a_numeric_array_equal_plain_scikit_learn(model, estimator):
    X = np.random.default_rng(1).normal(size=(300, 12))
    X[1, 0] = X[0, 0] + 1e-8
    y = (X[:, 0] + X[:, 10] + NORMAL[:300] > 0).astype(int)
    options = {"n_estimators": 5} if "n_estimators" in estimator.get_params() else {}
    verdict = splitlab.compare(X, y, model=model, folds=3, repeats=1, shuffle=True, **options)
    for criterion, score in verdict.scores.items():
        tuned = {name: getattr(verdict, name)[criterion] for name in ("max_depth", "ccp_alpha")}
        estimator.set_params(criterion=criterion, random_state=0, **tuned)
        cv = StratifiedKFold(3, shuffle=True, random_state=0)
        y_pred = cross_val_predict(estimator, X, y, cv=cv)
        assert score == pytest.approx(balanced_accuracy_score(y, y_pred), abs=1e-12)
