"""Tuning each criterion along its validation curve and over class weightings."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..estimators.base import EstimatorSpec, Grid
from ..impurity import CRITERIA, TOLERANCE, Criterion
from ..metrics.base import Metric
from ..utils.arrays import FloatArray
from .evaluator import Evaluation, Evaluator, ValidationCurve
from .intervals import Estimate, estimate_difference, estimate_score
from .splits import CrossValidation

_RESAMPLE_COUNT = 400
_BUCKET_COUNT = 256

Curves = dict[Criterion, ValidationCurve]
Evaluations = dict[Criterion, Evaluation]


@dataclass(frozen=True)
class SearchSpace:
    """The `variants` of a model under each criterion: one, or a plain and a balanced one.

    With `is_tuned`, the tuned parameter is chosen from `grid`, by default the model's own.
    """

    variants: Sequence[EstimatorSpec]
    is_tuned: bool
    criteria: Sequence[Criterion] = CRITERIA
    grid: Grid | None = None

    @property
    def specs(self) -> list[EstimatorSpec]:
        return [replace(spec, criterion=name) for spec in self.variants for name in self.criteria]

    def get_grid(self, row_count: int) -> Grid:
        return self.grid or self.variants[0].make_grid(row_count)


@dataclass(frozen=True, eq=False)
class Candidate:
    """One variant: each criterion's curve, and its spec at the value chosen on that."""

    variant: EstimatorSpec
    curves: Curves
    specs: dict[Criterion, EstimatorSpec]


@dataclass(frozen=True, eq=False)
class SearchResult:
    """The `best` of the candidates, with its real fits on all splits and their optimism.

    `weighting_gain` is what the balanced candidate gains on the `tuning_cv`; None if there is none.
    """

    candidates: list[Candidate]
    best: Candidate
    weighting_gain: Estimate | None
    tuning_cv: CrossValidation
    evaluations: Evaluations


def search_models(
    evaluator: Evaluator, tuning_evaluator: Evaluator, space: SearchSpace, metric: Metric
) -> SearchResult:
    """Tune on the splits of `tuning_evaluator`, a prefix of all, and refit only the winner.

    Both criteria get the same variant and the same optimism, so their difference stays as measured.
    """
    evaluator.check_metric(metric)
    candidates = tune_candidates(tuning_evaluator, space, metric)
    best, gain = choose_candidate(tuning_evaluator, candidates, metric)
    specs, optimism = list(best.specs.values()), 0.0
    evaluations = evaluator.evaluate(specs)
    if space.is_tuned or gain:
        optimism = _estimate_optimism(tuning_evaluator, space, metric, candidates)
    if optimism and tuning_evaluator is not evaluator:
        # The score on all splits keeps as much of the selected noise as it keeps of the variance.
        variance, tuning_variance = (
            estimate_score(metric, source.cv, result.predictions).jackknife_variance
            for source, result in (
                (evaluator, evaluations[0]),
                (tuning_evaluator, tuning_evaluator.evaluate(specs[:1])[0]),
            )
        )
        optimism *= min(variance / tuning_variance, 1) if tuning_variance else 1
    corrected = {
        result.spec.criterion: replace(result, optimism=optimism) for result in evaluations
    }
    return SearchResult(candidates, best, gain, tuning_evaluator.cv, corrected)


def tune_candidates(evaluator: Evaluator, space: SearchSpace, metric: Metric) -> list[Candidate]:
    """Return one candidate for each variant, with each criterion at its best grid value."""
    candidates = []
    all_curves = _compute_validation_curves(evaluator, space, metric)
    for variant, curves in zip(space.variants, all_curves, strict=True):
        specs = {name: replace(variant, criterion=name) for name in space.criteria}
        if space.is_tuned:
            specs = {
                name: spec.replace_tuned_value(curves[name].get_best_value(metric))
                for name, spec in specs.items()
            }
        candidates.append(Candidate(variant, curves, specs))
    return candidates


def evaluate_candidates(evaluator: Evaluator, candidates: Sequence[Candidate]) -> list[Evaluations]:
    """Return the predictions behind each candidate's point on its curves; they need no new fit."""
    specs = [spec.approximation for candidate in candidates for spec in candidate.specs.values()]
    evaluations = iter(evaluator.evaluate(specs))
    return [{name: next(evaluations) for name in candidate.specs} for candidate in candidates]


def _compute_validation_curves(
    evaluator: Evaluator, space: SearchSpace, metric: Metric
) -> list[Curves]:
    """Return each criterion's curve for each variant; none if the grid is empty."""
    evaluator.check_metric(metric)
    if not (grid := space.get_grid(evaluator.row_count)):
        return [{} for _ in space.variants]
    flat = iter(evaluator.compute_curves(space.specs, metric, grid))
    curves = [{criterion: next(flat) for criterion in space.criteria} for _ in space.variants]
    return (
        curves if space.grid or space.variants[0].is_ensemble else list(map(_trim_curves, curves))
    )


def _trim_curves(curves: Curves) -> Curves:
    """Keep only the last of the stages at which every tree has reached its full size."""
    is_constrained = [curve.n_leaves < curve.n_leaves[-1] for curve in curves.values()]
    indices = [*np.flatnonzero(np.any(is_constrained, axis=0)).tolist(), -1]
    return {criterion: curve.select_stages(indices) for criterion, curve in curves.items()}


def choose_candidate(
    evaluator: Evaluator, candidates: Sequence[Candidate], metric: Metric
) -> tuple[Candidate, Estimate | None]:
    """Return the balanced candidate if it gains anything and else the plain one, with that gain."""
    if len(candidates) == 1:
        return candidates[0], None
    plain, balanced = evaluate_candidates(evaluator, candidates)
    gain = estimate_improvement(metric, evaluator.cv, [*plain.values()], [*balanced.values()])
    return candidates[gain.value > TOLERANCE], gain


def _estimate_optimism(
    evaluator: Evaluator, space: SearchSpace, metric: Metric, candidates: Sequence[Candidate]
) -> float:
    """Estimate how much the selection inflates the best score, by bootstrap bias correction.

    Tsamardinos, Greasidou and Borboudakis (2018) select in a resample of the units, and score on
    the units left out. To first order, a resample moves each score by a normal combination of the
    units' influences, and the units left out move it by as much in the opposite direction.
    """
    units = np.arange(evaluator.row_count) if evaluator.cv.units is None else evaluator.cv.units
    rng = np.random.default_rng(0)
    # Units are summed in random buckets, which keeps the covariance at a fixed cost.
    buckets = rng.permutation(units.max() + 1)[units] % _BUCKET_COUNT
    noise = rng.standard_normal((_RESAMPLE_COUNT // 2, _BUCKET_COUNT))
    in_bag, out_of_bag = np.zeros((2, len(candidates), _RESAMPLE_COUNT))
    observed = np.zeros(len(candidates))
    for index, candidate in enumerate(candidates):
        for criterion in space.criteria:
            scores, influences = _get_scores_and_influences(
                evaluator, space, metric, candidate, criterion
            )
            signed_scores = np.nan_to_num(metric.direction * scores)
            by_bucket = np.array([np.bincount(buckets, rows, _BUCKET_COUNT) for rows in influences])
            # Not a matrix product, whose BLAS threads would spin beside the workers.
            shifts = np.einsum("rb,sb->rs", noise, by_bucket)
            shifts = np.concatenate([shifts, -shifts])
            chosen = (signed_scores + shifts).argmax(axis=1)
            shift = shifts[np.arange(_RESAMPLE_COUNT), chosen]
            observed[index] += signed_scores.max()
            in_bag[index] += signed_scores[chosen] + shift
            out_of_bag[index] += signed_scores[chosen] - shift
    selected = out_of_bag[in_bag.argmax(axis=0), np.arange(_RESAMPLE_COUNT)]
    return max(float(observed.max() - selected.mean()) / len(space.criteria), 0.0)


def _get_scores_and_influences(
    evaluator: Evaluator,
    space: SearchSpace,
    metric: Metric,
    candidate: Candidate,
    criterion: Criterion,
) -> tuple[FloatArray, Iterable[FloatArray]]:
    """Return the score of each setting that was open to choice, and each row's influence on it."""
    spec, curve = candidate.specs[criterion], candidate.curves[criterion]
    if space.is_tuned:
        grid = space.get_grid(evaluator.row_count)
        influences = evaluator.compute_curve_influence(spec, metric, grid, curve.grid)
        return curve.scores["test"], influences
    [evaluation] = evaluator.evaluate([spec.approximation])
    by_repeat = [
        np.bincount(repeat.indices, metric.compute_influence(repeat), evaluator.row_count)
        for repeat in evaluation.predictions
    ]
    return np.array([evaluation.score(metric)]), [np.mean(by_repeat, axis=0)]


def estimate_improvement(
    metric: Metric, cv: CrossValidation, before: Sequence[Evaluation], after: Sequence[Evaluation]
) -> Estimate:
    """Estimate how much better `after` is, averaged over the pairs and their common repeats.

    The optimism of tuning is taken off both sides.
    """
    pairs = (
        pair
        for old, new in zip(before, after, strict=True)
        for pair in zip(old.predictions, new.predictions, strict=False)
    )
    optimism = sum(new.optimism - old.optimism for old, new in zip(before, after, strict=True))
    improvement = estimate_difference(metric, cv, pairs).apply_sign(metric.direction)
    return improvement.shift_value(-optimism / len(after))
