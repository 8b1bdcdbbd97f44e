"""Measure the coverage of the intervals. It resumes from cached samples, and writes to results/."""

import argparse
import multiprocessing
import os
from collections.abc import Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import pandas as pd

from benchmarks.output import format_table
from core.analysis.decision import choose_criterion, is_above_baseline
from core.analysis.options import ModelOptions
from core.impurity import CRITERIA
from core.metrics.registry import METRICS
from core.utils.progress import CPU_COUNT

from .scenarios import SCENARIOS, Scenario
from .trials import (
    Trial,
    delete_cached_trials,
    is_covered,
    list_pending_seeds,
    load_cached_trials,
    run_batch,
)

RESULTS_PATH = Path(__file__).parents[1] / "results" / "calibration.md"
_BATCH_SIZE = 10
_POLICIES = ("our advice", "always Gini", "always entropy")
_SCENARIO_COLUMN_TITLES = {
    "part": "Part",
    "scenario": "Setting",
    "n_samples": "Samples",
    "gap_coverage": "Difference covered, %",
    "score_coverage": "Scores covered, %",
    "half_width": "Half width, points",
    "bias": "Bias, points",
}
_FINAL_MODEL_COLUMN_TITLES = {
    "uncorrected_bias": "Bias of scores, points",
    "bias": "Bias of expected_scores, points",
    "final_coverage": "Covered, %",
}


def _compute_statistics(trial: Trial, margin: float) -> dict[str, float]:
    """Compute one trial's coverage indicators, and the regret of each selection policy."""
    decision = choose_criterion(trial.advantage, margin, is_above_baseline(trial.baseline_gains))
    selects_entropy = decision.recommendation == "entropy", False, True
    scores = [(trial.scores[criterion], trial.true_scores[criterion]) for criterion in CRITERIA]
    final_score, expected_score = (
        trial.final_scores[decision.recommendation],
        trial.scores[decision.recommendation],
    )
    return {
        "gap_coverage": is_covered(trial.advantage, trial.true_advantage),
        "score_coverage": sum(is_covered(*pair) for pair in scores) / 2,
        "half_width": trial.advantage.half_width,
        "has_winner": decision.outcome in CRITERIA,
        "above_baseline": sum(estimate.value for estimate, _ in scores) / 2 - trial.baseline_score,
        "final_coverage": is_covered(expected_score, final_score),
        "uncorrected_bias": expected_score.value + trial.optimism - final_score,
        "bias": expected_score.value - final_score,
        "expected_cost": decision.expected_cost,
    } | {
        policy: max(-trial.final_advantage if is_entropy else trial.final_advantage, 0)
        for policy, is_entropy in zip(_POLICIES, selects_entropy, strict=True)
    }


def _tabulate_offers(trials: Mapping[Scenario, list[Trial]]) -> pd.DataFrame:
    """Tabulate what the levers' buttons promised, and what the final models gained."""
    offers = [offer for by_seed in trials.values() for trial in by_seed for offer in trial.offers]
    points = 100 * pd.DataFrame(offers, columns=["promised", "delivered"])
    columns = {
        "Samples": sum(scenario.n_offer_samples for scenario in trials),
        "Buttons": len(points),
        "Promised, points": points["promised"].mean(),
        "Delivered, points": points["delivered"].mean(),
        "Helped, %": 100 * (points["delivered"] > 0).mean(),
    }
    return pd.DataFrame([columns]).round(1)


def _tabulate_coverage(means: pd.DataFrame, by: str) -> pd.DataFrame:
    """Tabulate the mean and minimum coverage over the scenarios, grouped by the column `by`."""
    groups = means.groupby(by, sort=False)
    columns = {
        "Settings": groups.size(),
        "Samples": groups["n_samples"].sum(),
        "Difference, mean %": groups["gap_coverage"].mean(),
        "Difference, lowest %": groups["gap_coverage"].min(),
        "Scores, mean %": groups["score_coverage"].mean(),
        "Scores, lowest %": groups["score_coverage"].min(),
    }
    return pd.DataFrame(columns).round(1).reset_index(names=by.capitalize())


def _tabulate_noise(means: pd.DataFrame) -> pd.DataFrame:
    """Tabulate the false positive rate and the score's bias in the scenarios without signal."""
    groups = means[means["is_noise"]].groupby("scenario", sort=False)
    columns = {
        "Winners named, %": groups["has_winner"].first(),
        "Under the worst metric, %": groups["has_winner"].max().where(groups.size() > 1),
        "Mean score above chance, points": groups["above_baseline"].first(),
    }
    return pd.DataFrame(columns).reset_index(names="Setting").round(1)


def summarize_trials(trials: Mapping[Scenario, list[Trial]]) -> dict[str, pd.DataFrame]:
    """Aggregate the trials into the result tables, by title, in percent and points."""
    groups = pd.DataFrame(
        {"part": scenario.part, "scenario": scenario.name, "is_noise": scenario.is_noise}
        | {"metric": trial.metric}
        | {name: 100.0 * value for name, value in statistics.items()}
        for scenario, scenario_trials in trials.items()
        for trial in scenario_trials
        for statistics in [_compute_statistics(trial, scenario.options.margin)]
    ).groupby(["part", "scenario", "is_noise", "metric"], sort=False)
    means = groups.mean().assign(n_samples=groups.size()).reset_index()
    default_metric = means[means["metric"] == ModelOptions().metric]
    all_metrics = means[means.groupby("scenario")["metric"].transform("size") > 1]
    labels = all_metrics["metric"].map(lambda name: METRICS[name].label)
    by_part = default_metric.groupby("part", sort=False)
    regrets = (
        by_part[["expected_cost", *_POLICIES]].mean().rename(columns={"expected_cost": "expected"})
    )
    biases = (
        by_part[list(_FINAL_MODEL_COLUMN_TITLES)].mean().rename(columns=_FINAL_MODEL_COLUMN_TITLES)
    )
    by_scenario = default_metric[list(_SCENARIO_COLUMN_TITLES)]
    return {
        "Coverage of balanced accuracy": _tabulate_coverage(default_metric, "part"),
        "Coverage by metric": _tabulate_coverage(all_metrics.assign(metric=labels), "metric"),
        "Pure noise": _tabulate_noise(means),
        "The final model's score": biases.round(1).reset_index(names="Part"),
        "The final model's mean loss in points": regrets.round(2).reset_index(names="Part"),
        "The levers' buttons, on tables set aside": _tabulate_offers(trials),
        "Every setting": by_scenario.rename(columns=_SCENARIO_COLUMN_TITLES).round(1),
    }


def run_pending_trials(scenarios: Sequence[Scenario]) -> None:
    """Run the uncached samples in worker processes, with the scenarios interleaved by batch."""
    pending = {SCENARIOS.index(scenario): list_pending_seeds(scenario) for scenario in scenarios}
    batches = [
        (scenario_index, batch)
        for start in range(0, max(scenario.n_samples for scenario in scenarios), _BATCH_SIZE)
        for scenario_index, seeds in pending.items()
        if (batch := [seed for seed in seeds if start <= seed < start + _BATCH_SIZE])
    ]
    # Samples run in parallel, so each is limited to one core.
    os.environ.update(LOKY_MAX_CPU_COUNT="1", OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
    with ProcessPoolExecutor(CPU_COUNT, multiprocessing.get_context("spawn")) as executor:
        for future in [executor.submit(run_batch, *batch) for batch in batches]:
            future.result()


def write_results(tables: Mapping[str, pd.DataFrame]) -> None:
    """Write the tables to `RESULTS_PATH` as Markdown, and print them."""
    sections = (format_table(title, frame) for title, frame in tables.items())
    text = "\n".join(["# Calibration\n\nWritten by `make calibrate`.\n", *sections])
    RESULTS_PATH.parent.mkdir(exist_ok=True)
    RESULTS_PATH.write_text(text, encoding="utf-8")
    print(text)


def main() -> None:
    parts = sorted({scenario.part for scenario in SCENARIOS})
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=parts, default=parts)
    parser.add_argument("--fresh", action="store_true", help="delete these parts' cached samples")
    args = parser.parse_args()
    selected = [scenario for scenario in SCENARIOS if scenario.part in args.parts]
    if args.fresh:
        for scenario in selected:
            delete_cached_trials(scenario)
    run_pending_trials(selected)
    if pending := sorted({scenario.part for scenario in SCENARIOS if list_pending_seeds(scenario)}):
        print(f"The results are written once these parts are done too: {', '.join(pending)}.")
        return
    trials = {scenario: load_cached_trials(scenario) for scenario in SCENARIOS}
    write_results(summarize_trials(trials))


if __name__ == "__main__":
    main()
