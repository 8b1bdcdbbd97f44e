import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.tree import DecisionTreeClassifier

from splitlab.core.analysis.disagreement import label_trees
from splitlab.core.reporting.trees import format_rules
from splitlab.core.tree.conditions import SplitCondition, decode_path, encode_step, format_path
from tests.helpers import encode_reference, make_dataset, make_mixed_frame
from tests.tree.helpers import evaluate_path, fit_trees, predict_with_rules


@settings(max_examples=12)
@given(
    seed=st.integers(0, 10_000),
    missing_fraction=st.sampled_from([0, 0.25]),
    max_depth=st.sampled_from([2, 5, None]),
    class_weight=st.sampled_from([None, "balanced"]),
)
def test_rule_predictions_match_scikit_learn(seed, missing_fraction, max_depth, class_weight):
    frame = make_mixed_frame(seed, 70, 4, missing_fraction)
    dataset, pair = fit_trees(frame, max_depth, class_weight=class_weight)
    X = encode_reference(frame.drop(columns="y"))
    for criterion, tree in label_trees(pair, dataset).items():
        estimator = DecisionTreeClassifier(
            criterion=criterion, max_depth=max_depth, class_weight=class_weight, random_state=0
        ).fit(X, frame["y"])
        assert (predict_with_rules(tree, dataset.frame) == estimator.predict(X)).all()


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([1700000001, 1700000002, 1700000003, 1700000004], "x ≤ 1700000002.5"),
        ([0.1, 0.2, 0.3, 0.4], "x ≤ 0.25"),
        ([1, 2, np.inf, np.inf], "x ≤ 2"),
        ([1, 2, None, None], "x is missing"),
        ([1, None, 5, 6], "x ≤ 3 or missing"),
        (["sedan", "sedan", "van", "wagon"], "x is sedan"),
        (pd.date_range("2024-02-28", periods=4), "x ≤ 2024-02-29"),
        (pd.date_range("2024-02-28 10:00", periods=4, freq="s"), "x ≤ 2024-02-28 10:00:01"),
    ],
)
def test_conditions_use_the_original_values_and_units(values, expected):
    dataset, pair = fit_trees(pd.DataFrame({"x": values, "y": list("aabb")}))
    tree = label_trees(pair, dataset)["gini"]
    assert tree.get_node(0).condition_text == expected and f"if {expected}" in format_rules(tree)
    assert "".join(predict_with_rules(tree, dataset.frame)) == "aabb"


def test_rules_bracket_a_condition_that_includes_missing_values():
    age = SplitCondition("age", "at most", 9.5, missing_outcome=False)
    sex = SplitCondition("sex", "is", "male")
    assert format_path(((age, False), (sex, True))) == "(age > 9.5 or missing) and sex is male"
    assert format_path(((age, True), (sex, True))) == "age ≤ 9.5 and sex is male"
    assert format_path(((age, False),)) == "age > 9.5 or missing"


def test_encoded_steps_hold_only_indices_and_decode_to_the_same_rows():
    frame = make_mixed_frame(row_count=60, missing_fraction=0.2)
    dataset, pair = fit_trees(frame.assign(day=pd.date_range("2024-01-01", periods=60)[::-1]))
    for rule in label_trees(pair, dataset)["gini"].iter_rules():
        codes = [
            encode_step(dataset.frame[evaluate_path(rule.path[:depth], dataset.frame)], *step)
            for depth, step in enumerate(rule.path)
        ]
        assert all(re.fullmatch(r"\d+\.\d+\.[0-4]\.[01]", code) for code in codes)
        actual = evaluate_path(decode_path(dataset.frame, codes), dataset.frame)
        assert (actual == evaluate_path(rule.path, dataset.frame)).all()


def test_invalid_step_decodes_to_the_root():
    frame = make_dataset(make_mixed_frame()).frame
    for code in ("", "x", "0.0", "99.0.0.1", "0.999.0.1", "0.0.9.1", "1.0.0.1"):
        assert decode_path(frame, [code]) == ()
