import numpy as np
import pytest
from sklearn.calibration import calibration_curve
from sklearn.metrics import precision_recall_curve, precision_recall_fscore_support
from sklearn.model_selection import StratifiedKFold
from sklearn.tree import DecisionTreeClassifier

import splitlab
from splitlab.core.analysis.class_metrics import (
    compute_calibration_curves,
    compute_precision_recall_curves,
    make_class_table,
)
from splitlab.core.analysis.imbalance import undersample
from splitlab.core.analysis.levers import measure_tree_levers
from splitlab.core.reporting.formatting import format_signed
from splitlab.core.reporting.imbalance import describe_class_balance, format_imbalance_headline
from tests.helpers import encode_reference, make_mixed_frame, predict_out_of_fold


def test_class_scores_and_precision_recall_curve_match_scikit_learn():
    frame = make_mixed_frame()
    verdict = splitlab.compare(frame, "y", max_depth=4, repeats=1, class_weight=None)
    probabilities = predict_out_of_fold(frame, 10, 0, criterion="entropy", max_depth=4)
    y_pred = np.array(list("cde"))[probabilities.argmax(1)]
    expected = precision_recall_fscore_support(frame["y"], y_pred)
    actual = make_class_table(verdict)[
        ["entropy_precision", "entropy_recall", "entropy_f1", "rows"]
    ]
    assert pytest.approx(np.array(expected)) == actual.to_numpy().T
    precision, recall, _ = precision_recall_curve(frame["y"] == "c", probabilities[:, 0])
    curve = compute_precision_recall_curves(verdict, 0).query("criterion == 'entropy'")
    assert curve["precision"].tolist() == pytest.approx(precision[-2::-1])
    assert curve["recall"].tolist() == pytest.approx(recall[-2::-1])


def test_calibration_curve_matches_scikit_learn():
    frame = make_mixed_frame(row_count=500, n_classes=2)
    verdict = splitlab.compare(frame, "y", max_depth=4, repeats=1, class_weight=None)
    probabilities = predict_out_of_fold(frame, 10, 0, criterion="gini", max_depth=4)
    expected = calibration_curve(frame["y"] == "d", probabilities[:, 0], n_bins=10)
    actual = compute_calibration_curves(verdict).query("criterion == 'gini'")
    assert pytest.approx(np.array(expected)) == actual[["observed", "predicted"]].to_numpy().T


def test_accuracy_warning_appears_only_for_imbalanced_classes():
    frame = make_mixed_frame(row_count=400, n_classes=2)
    balanced = splitlab.compare(frame.assign(y=frame["size"] > 0), "y")
    assert "misleading" not in describe_class_balance(balanced)
    frame = frame.assign(y=np.arange(400) < 20)
    imbalanced = splitlab.compare(frame, "y", repeats=1, class_weight=None)
    assert "misleading" in describe_class_balance(imbalanced)


def test_sweep_is_independent_of_class_weight():
    table, options = splitlab.bundled_table("hypothyroid"), {"folds": 2, "repeats": 3}
    target = table.frame.columns[-1]
    unweighted, weighted = (
        splitlab.imbalance(table, target, class_weight=class_weight, **options)
        for class_weight in (None, "balanced")
    )
    assert unweighted.points == weighted.points
    assert format_imbalance_headline(unweighted) == format_imbalance_headline(weighted)
    point = next(point for point in unweighted.points if point.share == unweighted.own_share)
    expected = splitlab.compare(table, target, **options).weights_gain.value
    assert point.weights_gain.value == pytest.approx(expected)


def test_sweep_undersamples_only_training_rows():
    frame = make_mixed_frame(row_count=900)
    sweep = splitlab.imbalance(frame, "y", max_depth=5, folds=3, repeats=1, focus_class="d")
    points = sweep.to_frame()
    assert points["share"].unique() == pytest.approx(
        [1 / 3, (frame["y"] == "d").mean(), 0.1, 0.05, 0.02, 0.01]
    )
    actual_shares = points["class_rows"] / (points["class_rows"] + points["other_rows"])
    assert actual_shares.to_numpy() == pytest.approx(points["share"], abs=0.002)

    X, y = encode_reference(frame.drop(columns="y")), frame["y"].to_numpy()
    is_focus, is_predicted = y == "d", np.empty(900, dtype=bool)
    folds = StratifiedKFold(3, shuffle=True, random_state=0).split(X, y)
    for fold_index, (train_indices, test_indices) in enumerate(folds):
        mask = undersample(is_focus, np.isin(np.arange(900), train_indices), 0.05, (0, fold_index))
        assert not mask[test_indices].any()
        estimator = DecisionTreeClassifier(max_depth=5, class_weight="balanced", random_state=0)
        is_predicted[test_indices] = estimator.fit(X[mask], y[mask]).predict(X[test_indices]) == "d"
    expected = (is_predicted[is_focus].mean() + (~is_predicted[~is_focus]).mean()) / 2
    point = points.query("share == 0.05 and class_weight == 'balanced'")
    assert point["gini"].item() == pytest.approx(expected)
    rare = points[points["share"].isin(sweep.rare_shares) & (points["class_weight"] == "none")]
    assert sweep.entropy_effect.value == pytest.approx(rare["difference"].mean())


def test_too_small_focus_class_is_rejected_with_the_minimum_size():
    message = r"focus_class='No' .* has 5 of 14 rows\. The sweep needs at least 6"
    with pytest.raises(splitlab.SplitlabError, match=message):
        splitlab.imbalance(splitlab.bundled_table("cricket"), "play", focus_class="No")


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"metric": "log_loss"},
        {"class_weight": None},
        {"model": "forest", "n_estimators": 3},
        {"model": "forest", "n_estimators": 3, "class_weight": "balanced"},
    ],
)
def test_headline_has_the_gain_of_the_verdict_and_of_the_lever(options):
    frame, options = make_mixed_frame(), options | {"folds": 2, "repeats": 3}
    sweep = splitlab.imbalance(frame, "y", **options)
    verdict = splitlab.compare(frame, "y", **options)
    expected = measure_tree_levers(verdict)["class_weight"].gain
    assert sweep.weights_gain == expected == (verdict.weights_gain or expected)
    headline, metric = format_imbalance_headline(sweep), verdict.metric
    assert f"by {format_signed(metric.direction * expected.value, metric.unit)}" in headline
    is_prior_corrected = "model" in options and "class_weight" not in options
    assert ("prior correction" in headline) == is_prior_corrected
    assert max(sweep.rare_shares) < sweep.own_share


def test_share_and_imbalance_ratio_are_those_of_the_table_and_not_of_its_sample():
    frame = make_mixed_frame(row_count=4000).assign(y=np.arange(4000) % 100 == 0)
    sweep = splitlab.imbalance(frame, "y", sample=200, folds=2, repeats=1, max_depth=2)
    assert sweep.own_share > 0.02
    assert "is 1% of the rows" in format_imbalance_headline(sweep)
    assert sweep.to_dict()["imbalance_ratio"] == 99
    assert "99.0 to 1" in describe_class_balance(sweep.verdict)


def test_class_without_training_rows_is_rejected():
    table = splitlab.bundled_table("penguins")
    with pytest.raises(splitlab.SplitlabError, match="no training rows of “Chinstrap”"):
        splitlab.imbalance(table, "species", time="file order")
