import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier
from sklearn.model_selection import StratifiedKFold, cross_val_predict
from sklearn.tree import DecisionTreeClassifier

import splitlab
from splitlab.core.analysis import model_comparison
from splitlab.core.analysis.model_comparison import FittedTrees, fit_models, trace_row
from splitlab.core.impurity import CRITERIA
from tests.helpers import encode_reference, make_mixed_frame, predict_out_of_fold
from tests.tree.helpers import evaluate_path, predict_with_rules


def test_differing_rows_match_cross_val_predict():
    frame = make_mixed_frame()
    comparison = splitlab.compare_trees(frame, "y", max_depth=6, repeats=1, class_weight=None)
    gini, entropy = (
        predict_out_of_fold(frame, 10, 0, criterion=criterion, max_depth=6).argmax(1)
        for criterion in CRITERIA
    )
    rows = comparison.get_differing_rows()
    assert rows["Row"].tolist() == (np.flatnonzero(gini != entropy) + 1).tolist()
    assert comparison.correct_counts["gini"] == (rows["Gini predicts"] == rows["y"]).sum()


@pytest.mark.parametrize("repeats", [1, 2])
def test_yardstick_compares_gini_with_itself_on_the_next_folds(repeats):
    frame = make_mixed_frame()
    comparison = splitlab.compare_trees(frame, "y", max_depth=6, repeats=repeats, class_weight=None)
    first, second = (predict_out_of_fold(frame, 10, seed, max_depth=6).argmax(1) for seed in (0, 1))
    assert comparison.to_dict()["gini_against_itself"] == (first != second).mean()
    assert comparison.repeat_difference.has_other_folds


@pytest.mark.parametrize(
    ("n_classes", "options"),
    [
        (3, {"class_weight": None}),
        (3, {"model": "pruned_tree", "class_weight": "balanced"}),
        (2, {"class_weight": "balanced", "threshold": 0.1}),
    ],
)
def test_row_paths_end_in_the_out_of_fold_predictions(n_classes, options):
    frame = make_mixed_frame(n_classes=n_classes)
    frame = pd.concat([frame, frame[:10]], ignore_index=True)
    comparison = splitlab.compare_trees(frame, "y", max_depth=6, repeats=1, **options)
    rows, dataset = comparison.get_differing_rows(), comparison.verdict.dataset
    assert len(rows) > 5
    for row_index, (_, row) in zip(comparison.differing_indices, rows.iterrows(), strict=True):
        paths = trace_row(comparison.verdict, row_index)
        row_counts, diverging_conditions = {}, {}
        for criterion, tree in paths.trees.items():
            nodes = [tree.get_node(node) for node in paths.nodes[criterion]]
            assert nodes[-1].prediction == row[f"{criterion.title()} predicts"]
            assert evaluate_path(tree.get_path(nodes[-1].id), dataset.frame)[row_index]
            row_counts[criterion] = [node.row_count for node in nodes[: paths.shared_depth + 1]]
            diverging_conditions[criterion] = nodes[paths.shared_depth].condition_text
        assert row_counts["gini"] == row_counts["entropy"]
        assert diverging_conditions["gini"] != diverging_conditions["entropy"]


@pytest.mark.parametrize("class_weight", [None, "balanced", {"c": 6}])
@pytest.mark.parametrize(
    ("model", "estimator_class"),
    [
        ("tree", DecisionTreeClassifier),
        ("pruned_tree", DecisionTreeClassifier),
        ("forest", RandomForestClassifier),
        ("extra_trees", ExtraTreesClassifier),
    ],
)
def test_compared_models_are_the_tuned_models(model, estimator_class, class_weight):
    frame, is_tree = make_mixed_frame(missing_fraction=0), estimator_class is DecisionTreeClassifier
    forest_params = {} if is_tree else {"n_estimators": 5}
    comparison = splitlab.compare_trees(
        frame, "y", model=model, **forest_params, class_weight=class_weight, folds=3, repeats=1
    )
    verdict, X = comparison.verdict, encode_reference(frame.drop(columns="y"))
    importances, predictions = comparison.importances.set_index("name"), {}
    for criterion in CRITERIA:
        params = {"ccp_alpha": verdict.ccp_alpha[criterion]} if is_tree else forest_params
        estimator = estimator_class(
            criterion=criterion,
            max_depth=verdict.max_depth[criterion],
            class_weight=class_weight,
            random_state=0,
            **params,
        ).fit(X, frame["y"])
        expected = estimator.feature_importances_
        assert importances[criterion]["size"] == pytest.approx(expected[-1])
        assert importances[criterion]["colour"] == pytest.approx(expected[:-2].sum())
        cv = StratifiedKFold(3, shuffle=True, random_state=0)
        predictions[criterion] = cross_val_predict(estimator, X, frame["y"], cv=cv)
        if is_tree:
            tree = comparison.trees[criterion]
            assert (predict_with_rules(tree, verdict.dataset.frame) == estimator.predict(X)).all()
    expected_indices = np.flatnonzero(predictions["gini"] != predictions["entropy"])
    assert (comparison.differing_indices == expected_indices).all()
    assert ("class weights" in repr(comparison)) == bool(class_weight)
    assert ("partings" in comparison.to_dict()) == is_tree


def test_automatic_class_weights_apply_to_trees_but_not_to_rankings():
    frame = splitlab.bundled_table("page_blocks").frame[:1500]
    target = frame.columns[-1]
    comparison = splitlab.compare_trees(frame, target, repeats=1, folds=3)
    assert comparison.verdict.class_weight == "balanced" and "class weights" in repr(comparison)
    automatic, unweighted, balanced = (
        splitlab.rank_features(frame, target, class_weight=class_weight)
        for class_weight in ("auto", None, "balanced")
    )
    assert automatic.to_dict() == unweighted.to_dict() != balanced.to_dict()
    assert "weights" not in repr(automatic) and "class weights" in repr(balanced)


def test_fit_models_does_not_count_disagreements(monkeypatch):
    monkeypatch.setattr(model_comparison, "count_disagreements", pytest.fail)
    models = fit_models(splitlab.compare(make_mixed_frame(), "y", folds=2, repeats=1))
    assert type(models) is FittedTrees


@pytest.mark.parametrize(
    ("function_name", "options"),
    [
        ("compare_trees", {"folds": 2, "repeats": 1}),
        ("compare_trees", {"folds": 2, "repeats": 1, "model": "forest", "n_estimators": 3}),
        ("imbalance", {"folds": 2, "repeats": 1}),
        ("timing", {"folds": 2, "repeats": 1}),
        ("rank_features", {}),
        ("evidence", {}),
    ],
)
def test_results_fit_nothing_after_the_call_returns(function_name, options, monkeypatch):
    frame = make_mixed_frame(row_count=40, n_classes=2)
    result = getattr(splitlab, function_name)(frame, "y", **options)
    for estimator_class in (DecisionTreeClassifier, RandomForestClassifier):
        monkeypatch.setattr(estimator_class, "fit", lambda *_, **__: pytest.fail("Unexpected fit."))
    result.to_frame()
    assert result.to_dict() and repr(result)
