import math

import baycomp
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import splitlab
from splitlab.core.metrics.registry import METRICS
from splitlab.core.model_selection.intervals import run_corrected_t_test
from tests.helpers import make_mixed_frame, predict_out_of_fold


def test_corrected_t_test_equals_baycomp():
    first, second = np.random.default_rng(0).normal(0.8, 0.05, (2, 50))
    posterior = baycomp.CorrelatedTTest(first, second, runs=5)
    expected = stats.t(posterior.df, posterior.mean, math.sqrt(posterior.var))
    actual = run_corrected_t_test(second - first, train_test_ratio=9)
    assert actual.interval == pytest.approx(expected.interval(0.95))
    assert actual.p_value == pytest.approx(2 * min(posterior.probs()))


def test_intervals_equal_the_documented_formula():
    frame = make_mixed_frame()
    verdict = splitlab.compare(frame, "y", repeats=3, class_weight=None)
    y, accuracies = verdict.dataset.y, []
    for criterion, depth in verdict.max_depth.items():
        params = {"criterion": criterion, "max_depth": depth}
        repeats = [predict_out_of_fold(frame, 10, seed, **params) for seed in range(3)]
        accuracies.append(np.mean([y_proba.argmax(axis=1) == y for y_proba in repeats], axis=0))

    def compute_interval(row_scores, inflation):
        by_class = [row_scores[y == label] for label in range(3)]
        value = np.mean([rows.mean() for rows in by_class])
        jackknife = sum(len(rows) * rows.var() / (3 * (len(rows) - 1)) ** 2 for rows in by_class)
        floor = sum(1 / (3 * len(rows)) ** 2 for rows in by_class)
        return stats.t(149, value, math.sqrt(inflation * jackknife + floor)).interval(0.95)

    assert verdict.interval == pytest.approx(compute_interval(accuracies[1] - accuracies[0], 2))
    optimism = verdict.scores["gini"] - verdict.expected_scores["gini"]
    assert verdict.score_intervals["gini"] == pytest.approx(
        compute_interval(accuracies[0] - optimism, 2.5)
    )


def test_design_effect_counts_the_rows_of_each_class_in_a_group():
    frame = pd.DataFrame({"x": np.arange(600) % 3, "group": np.arange(600) // 20})
    frame["y"] = np.where(np.arange(600) % 20 == 0, "rare", "usual")
    verdict = splitlab.compare(frame, "y", group="group", class_weight=None, repeats=1)
    # Each of the 30 groups has one rare row, and 19 of the other 570.
    squared_costs = np.square([1 / (2 * 30), 1 / (2 * 570)])
    design_effect = np.average([1, 19], weights=squared_costs)
    assert verdict.scores == {"gini": 0.5, "entropy": 0.5}
    expected = design_effect * math.sqrt(squared_costs.sum())
    assert verdict.details.advantage.standard_error == pytest.approx(expected)


@pytest.mark.parametrize("metric", ["recall", "f1"])
def test_interval_is_wide_for_a_focus_class_of_one_row(metric):
    frame = make_mixed_frame()
    frame.loc[0, "y"] = "a"
    low, high = splitlab.compare(frame, "y", metric=metric, repeats=1).interval
    assert low < -0.5 and high > 0.5


@settings(max_examples=25)
@given(
    seed=st.integers(0, 10_000),
    row_count=st.integers(8, 40),
    n_groups=st.integers(2, 4),
    metric=st.sampled_from(list(METRICS)),
)
def test_intervals_and_costs_stay_within_the_range_of_the_metric(seed, row_count, n_groups, metric):
    frame = make_mixed_frame(seed, row_count).assign(site=np.arange(row_count) % n_groups)
    verdict = splitlab.compare(frame, "y", group="site", metric=metric, repeats=1)
    minimum, maximum = verdict.metric.bounds
    for value in (*verdict.interval, verdict.most_cost, verdict.expected_cost):
        assert abs(value) <= maximum - minimum
    for criterion, (low, high) in verdict.score_intervals.items():
        assert minimum <= low <= verdict.expected_scores[criterion] <= high <= maximum


def test_two_groups_cannot_answer():
    verdict = splitlab.compare(splitlab.bundled_table("penguins"), "species", group="sex")
    assert verdict.details.is_uninformative and verdict.details.limitation == "only 2 groups"
    assert (verdict.outcome, verdict.rows_needed) == ("undecided", None)


@pytest.mark.parametrize("test_sizes", [[1] * 10, [200, 1]])
def test_class_with_one_test_row_counts_in_full(test_sizes):
    n_classes = len(test_sizes)
    train, test = (
        pd.DataFrame({"x": y / 2, "y": y})
        for y in (np.arange(200) % n_classes, np.repeat(np.arange(n_classes), test_sizes))
    )
    verdict = splitlab.compare(train, "y", test=test, repeats=1, shuffle=True)
    assert verdict.outcome == "undecided" and not verdict.either_is_sound
    # One more error moves the recall of such a class from 1 to 0.
    assert verdict.most_cost >= 1 / n_classes


def test_two_perfect_scores_on_few_groups_leave_either_sound():
    y = np.arange(6000) % 2
    frame = pd.DataFrame({"x": y / 2, "site": np.arange(6000) // 600, "y": y})
    verdict = splitlab.compare(frame, "y", group="site", repeats=1)
    assert verdict.scores == {"gini": 1, "entropy": 1} and verdict.most_cost > 0.03
    assert verdict.either_is_sound and verdict.rows_needed is None
