from dataclasses import astuple

import pandas as pd
import pytest
from sklearn.tree import DecisionTreeClassifier

import splitlab
from splitlab.core.analysis import timing
from splitlab.core.analysis.options import ModelOptions
from splitlab.core.reporting.timing import format_timing_headline
from tests.helpers import encode_reference, make_mixed_frame


@pytest.mark.parametrize("model", ["tree", "pruned_tree", "forest"])
def test_models_are_timed_at_equal_depth_and_unlimited_ones_separately(model, monkeypatch):
    monkeypatch.setattr(timing, "_MAX_ROUNDS", 4)
    options = {"model": model, "folds": 2, "repeats": 1}
    if model == "forest":
        options["n_estimators"] = 3
    frame = make_mixed_frame(row_count=55)
    result = splitlab.timing(frame, "y", **options)
    verdict = splitlab.compare(frame, "y", **options)
    expected_depth = verdict.max_depth[verdict.recommendation]
    assert [spec.max_depth for spec in result.models.values()] == [expected_depth] * 2
    assert [spec.criterion for spec in result.models.values()] == ["gini", "entropy"]
    if model == "forest":
        assert result.unlimited is None
    else:
        tuned_node_count, unlimited_node_count = (
            measured.to_frame().set_index("measure")["gini"]["nodes"]
            for measured in (result, result.unlimited)
        )
        assert tuned_node_count < unlimited_node_count


def test_timing_alternates_criteria_and_recovers_a_known_ratio(monkeypatch):
    def measure_fake_cpu_time(method, *args):
        method(*args)
        estimator = method.__self__
        if estimator.min_samples_split > 2:
            return 0.0
        return {"gini": 0.1, "entropy": 0.15}[estimator.criterion]

    monkeypatch.setattr(timing, "measure_cpu_time", measure_fake_cpu_time)
    frame = make_mixed_frame(row_count=200)
    result = splitlab.timing(frame, "y", max_depth=None, class_weight=None)
    assert astuple(result.get_ratio()) == pytest.approx((1.5, 1.5, 1.5))
    assert "is slower" in format_timing_headline(result)
    full_size = result.measurements.query("rows == 200")
    assert full_size["criterion"].tolist()[:4] == ["gini", "entropy", "entropy", "gini"]
    X = encode_reference(frame.drop(columns="y"))
    estimator = DecisionTreeClassifier(random_state=0).fit(X, frame["y"])
    expected = [estimator.tree_.node_count, estimator.decision_path(X).sum() - 200]
    assert full_size.iloc[0][["nodes", "rows_examined"]].tolist() == expected
    assert result.growth["rows"].unique().tolist() == [50, 100, 200]


@pytest.mark.parametrize(
    ("ratios", "expected"),
    [
        ([1.05, 1.06, 1.07], "about the same"),
        ([0.6, 0.61, 0.62], "is faster"),
        ([0.8, 1.4, 2.5], "neither criterion is clearly faster"),
    ],
)
def test_headline_follows_the_size_and_the_interval_of_the_ratio(ratios, expected):
    measurements = pd.DataFrame(
        {"rows": 9, "round": index, "criterion": criterion, "fit_seconds": seconds}
        for index, ratio in enumerate(ratios)
        for criterion, seconds in (("gini", 1), ("entropy", ratio))
    )
    result = timing.Timing(9, {"gini": ModelOptions().make_spec("gini")}, measurements)
    assert expected in format_timing_headline(result)
