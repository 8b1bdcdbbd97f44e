"""Computing a verdict from the cross-validation of both criteria."""

import math
from dataclasses import asdict, replace
from itertools import combinations

import numpy as np

from ..diagnostics.findings import Finding, check_dataset, check_file_order, check_precision
from ..impurity import CRITERIA, Criterion
from ..metrics.registry import BALANCED_ACCURACY, METRICS
from ..model_selection.evaluator import Evaluator
from ..model_selection.intervals import (
    CorrectedTTest,
    Estimate,
    compute_error_costs,
    run_corrected_t_test,
)
from ..model_selection.splits import make_blocked_cv
from ..model_selection.splitters import StratifiedSplitter
from ..preprocessing.dataset import Dataset
from ..preprocessing.weights import serialize_class_weight
from ..utils.text import format_count, quote
from .curves import TuningCurves
from .cv_results import CVResults, cross_validate_criteria
from .decision import MAX_SOUND_MARGINS, choose_criterion, estimate_required_rows, is_above_baseline
from .options import ModelOptions
from .verdict import Verdict, VerdictDetails


def compare_criteria(
    dataset: Dataset, options: ModelOptions, shared_evaluator: Evaluator | None = None
) -> Verdict:
    """Cross-validate both criteria, check the dataset for leakage, and return the verdict."""
    results, blocked = cross_validate_criteria(dataset, options, shared_evaluator), None
    if dataset.splitter.has_order_dependence:
        blocked_cv = make_blocked_cv(dataset, options.cv_options)
        blocked = results.rescore(blocked_cv.limit_repeats(results.cv.n_repeats))
    findings = tuple(check_dataset(dataset, list(results.tuned_evaluations.values())))
    return make_cv_verdict(results, blocked, findings)


def make_cv_verdict(
    results: CVResults, blocked: CVResults | None, data_findings: tuple[Finding, ...]
) -> Verdict:
    """Return the verdict with its findings and the description of its folds. It fits nothing."""
    dataset = results.dataset
    verdict = make_verdict(results, dataset.row_count, blocked)
    evaluation, description = results.evaluations[verdict.recommendation], verdict.held_out
    findings = (*check_precision(dataset, results.metric, evaluation), *data_findings)
    kinds = {finding.kind for finding in findings}
    if blocked:
        pair = evaluation, blocked.evaluations[verdict.recommendation]
        score, blocked_score = (result.score(BALANCED_ACCURACY) for result in pair)
        withholds_winner = verdict.details.wins_only_shuffled
        order_findings = tuple(check_file_order(dataset, score, blocked_score, withholds_winner))
        findings = order_findings + findings
        if not order_findings and dataset.groups is None:
            description += f" Balanced accuracy is {100 * score:.0f}, and {100 * blocked_score:.0f}"
            description += " on blocked folds."
    elif dataset.splitter == StratifiedSplitter():
        reason = "no groups, duplicate rows or time order were found"
        if kinds & {"subjects", "oversampled"}:
            reason = "the rows are treated as independent"
        description = f"{dataset.splitter.long_label.capitalize()}: {reason}."
    details = replace(verdict.details, blocked=blocked, data_findings=data_findings)
    return replace(verdict, findings=findings, held_out=description, details=details)


def make_verdict(results: CVResults, row_count: int, blocked: CVResults | None = None) -> Verdict:
    """Summarise results on `row_count` scored rows as a verdict without findings.

    A winner is withheld unless it also wins on the `blocked` folds, where those are given.
    """
    dataset, metric, options = results.dataset, results.metric, results.options
    difference = results.estimate_difference()
    advantage = difference.apply_sign(metric.direction)
    beats_baseline = is_above_baseline(results.estimate_baseline_gains())
    decision, wins_only_shuffled = (
        choose_criterion(advantage, options.margin, beats_baseline),
        False,
    )
    if blocked and decision.outcome in CRITERIA and not _has_same_winner(blocked, difference):
        decision, wins_only_shuffled = choose_criterion(advantage, options.margin, False), True
    is_uninformative, rows_needed = advantage.half_width >= advantage.max_magnitude / 2, None
    if decision.outcome == "undecided" and not is_uninformative:
        if _are_both_near_perfect(results):
            decision = replace(decision, either_is_sound=True)
        elif not (wins_only_shuffled or dataset.is_provisional):
            rows_needed = estimate_required_rows(advantage, options.margin, row_count)
    best, specs = results.search.best, results.specs
    curves = TuningCurves(metric, best.variant.tuned_parameter, best.curves)
    bounded_scores = {
        name: np.clip(
            [score.value, score.value - score.half_width, score.value + score.half_width],
            *metric.bounds,
        ).tolist()
        for name, score in results.estimate_scores().items()
    }
    limitation = _describe_limitation(results, advantage)
    return Verdict(
        **asdict(decision),
        rows_needed=rows_needed,
        difference=difference.value,
        interval=difference.interval,
        scores=results.compute_scores(),
        expected_scores={name: value for name, (value, _, _) in bounded_scores.items()},
        score_intervals={name: (low, high) for name, (_, low, high) in bounded_scores.items()},
        scores_in_file_order=blocked.compute_scores() if blocked else None,
        max_depth={name: spec.max_depth for name, spec in specs.items()},
        ccp_alpha={name: getattr(spec, "ccp_alpha", 0.0) for name, spec in specs.items()},
        class_weight=serialize_class_weight(best.variant.class_weight, dataset.classes),
        decision_rule="threshold"
        if options.threshold
        else "prior_corrected"
        if best.variant.is_prior_corrected
        else "argmax",
        threshold=options.threshold,
        weights_gain=results.search.weighting_gain,
        held_out=dataset.splitter.describe(
            results.evaluations[decision.recommendation].score(BALANCED_ACCURACY)
        ),
        findings=(),
        notes=(*dataset.notes, *results.cv.notes),
        metrics=_compute_all_metrics(results),
        beats_guessing=beats_baseline,
        corrected_t=_run_t_test(results),
        yardsticks={
            "seed": _compute_seed_effect(results),
            "depth": _compute_depth_effect(curves, decision.recommendation),
        },
        model=options.model if options.estimator is None else "custom",
        dataset=dataset,
        settings=options,
        metric=metric,
        details=VerdictDetails(
            results, curves, advantage, wins_only_shuffled, limitation, is_uninformative
        ),
    )


def _count_test_rows_by_class(results: CVResults) -> tuple[int, ...]:
    indices = np.unique(np.concatenate([split.test_indices for split in results.cv.splits]))
    y_true = results.evaluator.data.y[indices]
    return tuple(np.bincount(y_true, minlength=len(results.dataset.classes)).tolist())


def _are_both_near_perfect(results: CVResults) -> bool:
    """Tell whether both scores are within the margin of perfect, on enough rows of each class.

    Few groups or time blocks then still widen the interval, but no error is left to differ on.
    """
    metric, margin = results.metric, results.options.margin
    gap = max(abs(metric.best_score - score) for score in results.compute_scores().values())
    error = math.hypot(*compute_error_costs(metric, _count_test_rows_by_class(results)))
    return gap <= margin and 2 * error <= MAX_SOUND_MARGINS * margin


def _describe_limitation(results: CVResults, advantage: Estimate) -> str:
    """Name what is scarcest: the rows of a class, the resampling units, or rows in general."""
    dataset, sizes = results.dataset, np.array(_count_test_rows_by_class(results))
    costs = np.abs(compute_error_costs(results.metric, tuple(sizes.tolist())))
    index = int(costs.argmax())
    # One row of that class moves the score several times as far as an average row does.
    if costs[index] * sizes.sum() > 3 * (costs @ sizes) and sizes[index] < advantage.n_units:
        return f"only {format_count(int(sizes[index]), 'row')} of {quote(dataset.classes[index])}"
    label = dataset.splitter.unit_label if advantage.n_units < sizes.sum() else "row"
    return f"only {format_count(advantage.n_units, label)}"


def _has_same_winner(results: CVResults, difference: Estimate) -> bool:
    beats_baseline = is_above_baseline(results.estimate_baseline_gains())
    return beats_baseline and results.estimate_difference().sign == difference.sign


def _compute_all_metrics(results: CVResults) -> dict[str, dict[str, float]]:
    """Score both criteria and the baseline; with recall or F1 only if that is the chosen metric."""
    names = [
        name for name in METRICS if name not in ("recall", "f1") or name == results.metric.name
    ]
    baseline = results.evaluator.predict_dummy_baseline()[0]
    all_scores = {
        metric.name: {str(name): score for name, score in results.compute_scores(metric).items()}
        | {"baseline": metric.score(baseline)}
        for metric in (results.options.get_metric(results.dataset, name) for name in names)
        if results.options.can_compute(metric)
    }
    # A ranking metric is undefined if one of the user's splits tests a single class.
    return {name: scores for name, scores in all_scores.items() if not math.isnan(scores["gini"])}


def _run_t_test(results: CVResults) -> CorrectedTTest | None:
    if len(results.cv.splits) < 2:
        return None
    gini, entropy = (
        results.evaluator.score_folds(evaluation, results.metric)
        for evaluation in results.evaluations.values()
    )
    return run_corrected_t_test(entropy - gini, results.cv.train_test_ratio)


def _compute_seed_effect(results: CVResults) -> float | None:
    """Return the mean absolute change of a score between two repeats; None if there is one."""
    evaluations = results.search.evaluations.values()
    scores = (evaluation.score_repeats(results.metric) for evaluation in evaluations)
    pairs = [pair for by_repeat in scores for pair in combinations(by_repeat, 2)]
    has_pairs = pairs and results.cv.n_planned_splits > 1
    return float(np.abs(np.diff(pairs)).mean()) if has_pairs else None


def _compute_depth_effect(curves: TuningCurves, criterion: Criterion) -> float | None:
    """Return what the best depth gains over the unlimited tree; None for the other models."""
    if curves.parameter != "max_depth":
        return None
    signed_scores = curves.metric.direction * curves.by_criterion[criterion].scores["test"]
    return float(signed_scores.max() - signed_scores[-1])
