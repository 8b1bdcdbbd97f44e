import numpy as np

from benchmarks.calibration.scenarios import TUNING_SCENARIOS
from benchmarks.calibration.trials import is_covered, run_trials

# The benchmarks import `core`, whose classes differ from those of `splitlab.core`.
from core.api import compare

SCENARIOS_BY_NAME = {scenario.name: scenario for scenario in TUNING_SCENARIOS}


def test_intervals_reach_nominal_coverage_and_halved_intervals_do_not():
    scenarios = [SCENARIOS_BY_NAME[name] for name in ("magic, 100 rows", "chequers, 200 rows")]
    trials = [run_trials(scenario, seed)[0] for scenario in scenarios for seed in range(500, 520)]
    errors = np.array([abs(trial.advantage.value - trial.true_advantage) for trial in trials])
    relative_errors = errors / [trial.advantage.half_width for trial in trials]
    assert np.mean(relative_errors <= 1) >= 0.95 > np.mean(relative_errors <= 0.5)
    covered = [is_covered(trial.scores["gini"], trial.true_scores["gini"]) for trial in trials]
    assert np.mean(covered) >= 0.85


def test_trial_estimate_equals_that_of_compare():
    scenario = SCENARIOS_BY_NAME["magic, 100 rows"]
    sample, _ = scenario.draw_sample(500)
    assert run_trials(scenario, 500)[0].advantage == compare(sample, "y").details.advantage
