import math
from dataclasses import astuple

import pytest
from scipy import stats

import splitlab
from splitlab.core.analysis.decision import choose_criterion, estimate_required_rows
from splitlab.core.model_selection.intervals import Estimate


def make_estimate(value, standard_error):
    return Estimate(value, standard_error**2, 0.0, 10**9, is_cross_validated=False)


def make_estimate_with_interval(low, high):
    return make_estimate((low + high) / 2, (high - low) / 2 / stats.norm.ppf(0.975))


@pytest.mark.parametrize(
    ("interval", "expected"),
    [
        ((-0.005, 0.008), ("equivalent", "gini", 0.008, True)),
        ((0.001, 0.008), ("equivalent", "gini", 0.008, True)),
        ((0.001, 0.015), ("entropy", "entropy", 0, False)),
        ((-0.05, -0.001), ("gini", "gini", 0, False)),
        ((-0.01, 0.05), ("undecided", "entropy", 0.01, False)),
        ((-0.02, 0.025), ("undecided", "gini", 0.025, True)),
        ((-0.15, 0.157), ("undecided", "gini", 0.157, False)),
        ((-0.06, 0.01), ("undecided", "gini", 0.01, False)),
    ],
)
def test_decision_follows_interval_and_margin(interval, expected):
    decision = choose_criterion(make_estimate_with_interval(*interval), 0.01, True)
    assert astuple(decision)[:4] == pytest.approx(expected)


def test_no_winner_unless_allowed():
    advantage = make_estimate(0.04, 0.01)
    assert choose_criterion(advantage, 0.01, allow_winner=False).outcome == "undecided"
    assert estimate_required_rows(advantage, 0.01, 100) is None


@pytest.mark.parametrize(
    ("name", "target", "expected"),
    [("penguins", "species", True), ("cricket", "play", False), ("glass", "type", False)],
)
def test_either_is_sound_only_with_a_narrow_interval(name, target, expected):
    assert splitlab.compare(splitlab.bundled_table(name), target).either_is_sound is expected


@pytest.mark.parametrize(
    ("gap", "outcome"),
    [(0.02, "entropy"), (-0.006, "gini"), (0, "equivalent"), (0.004, "equivalent")],
)
def test_required_rows_settle_the_outcome_and_fewer_do_not(gap, outcome):
    required = estimate_required_rows(make_estimate(gap, 0.02), 0.01, 240)
    outcomes = [
        choose_criterion(make_estimate(gap, 0.02 * math.sqrt(240 / rows)), 0.01, True).outcome
        for rows in (1.02 * required, 0.9 * required)
    ]
    assert outcomes == [outcome, "undecided"]


def test_required_rows_scale_with_each_part_of_the_variance():
    advantage = make_estimate_with_interval(-0.02, 0.06)
    assert estimate_required_rows(advantage, 0.01, 240) == pytest.approx(960, abs=10)
    assert estimate_required_rows(make_estimate(0, 0.015), 0, 100) is None
    # With identical trees only the floor is left, whose half-width falls as 1 / rows.
    identical = Estimate(0.0, 0.0, (0.03 / 1.96) ** 2, 10**9, is_cross_validated=True)
    assert estimate_required_rows(identical, 0.01, 100) == 300


@pytest.mark.parametrize(
    ("value", "error"), [(0, 0.02), (0.005, 0.01), (0.03, 0.02), (-0.02, 0.03)]
)
def test_expected_cost_equals_numerical_integration(value, error):
    decision = choose_criterion(make_estimate(value, error), 0.01, True)
    other_advantage = -value if decision.recommendation == "entropy" else value
    expected = stats.norm(other_advantage, 0.6 * error).expect(lambda gap: gap, lb=0, ub=1)
    assert decision.expected_cost == pytest.approx(expected)
