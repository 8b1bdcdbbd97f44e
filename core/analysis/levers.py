"""The effect of the criterion beside that of depth, class weights, pruning and a forest."""

from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from ..model_selection.evaluator import Evaluation, Evaluator
from ..model_selection.intervals import Estimate
from ..model_selection.tuning import SearchSpace, estimate_improvement
from ..utils.result import Result
from .cv_results import cross_validate_criteria, run_search
from .options import ModelOptions
from .split_budget import select_folds
from .verdict import Verdict, get_cv_verdict

# A hundred trees on more rows than this would take many minutes.
MAX_FOREST_ROWS = 50_000
# The forest runs the folds that each margin needs: 2,000 and 8,000 test rows of even classes.
_FOREST_MARGINS = (0.05, 0.025)
# It stops after the first if its gain is this many times the interval's half-width.
_SETTLED_GAIN_RATIO = 4
# A change is offered from this many standard errors: a one-sided confidence of 90%.
_MIN_OFFER_Z_SCORE = 1.28


@dataclass(frozen=True)
class Lever:
    """One modelling choice. `gain` is positive where it helps, whatever the metric's direction.

    `change` holds the options that would improve on the verdict's model by `change_gain`, if that
    gain is likely real and exceeds the margin. Gains are corrected for the optimism of tuning.
    """

    name: str
    gain: Estimate
    in_force: bool
    change: dict[str, Any] | None = None
    change_gain: Estimate | None = None


@dataclass(frozen=True, eq=False, repr=False)
class Levers(Result):
    """What each modelling choice is worth on the verdict's folds; returned by `levers`.

    `result["depth"]` gives one lever by name.

    Attributes
    ----------
    verdict : Verdict
        The comparison that the gains refer to.
    levers : tuple of Lever
        From the largest effect down. Each has a `name` ("criterion", "depth", "class_weight",
        "pruning" or "forest"), a `gain` with `value` and `interval`, `in_force`, and `change`:
        the options that would improve on the verdict's model, or None.
    forest_rows : int
        The rows on which the forest was measured.
    """

    verdict: Verdict
    levers: tuple[Lever, ...]
    forest_rows: int

    def __getitem__(self, name: str) -> Lever:
        return {lever.name: lever for lever in self.levers}[name]

    def to_frame(self) -> pd.DataFrame:
        return pd.DataFrame(
            [
                (lever.name, lever.gain.value, *lever.gain.interval, lever.in_force)
                for lever in self.levers
            ],
            columns=["name", "gain", "low", "high", "in_force"],
        )

    def to_dict(self) -> dict[str, Any]:
        return {
            "metric": self.verdict.metric.name,
            "model": self.verdict.model,
            "criterion": self.verdict.recommendation,
            "seed_noise": self.verdict.yardsticks["seed"],
            "forest_rows": self.forest_rows,
            "levers": [
                {
                    "name": lever.name,
                    "gain": lever.gain.value,
                    "interval": list(lever.gain.interval),
                    "in_force": lever.in_force,
                    "change": lever.change,
                }
                for lever in self.levers
            ],
        }


def measure_levers(verdict: Verdict) -> Levers:
    return add_forest_lever(measure_tree_levers(verdict))


def measure_tree_levers(verdict: Verdict) -> Levers:
    """Measure all levers but the forest. They share the verdict's fits, so they are quick."""
    study, advantage = _LeverStudy(verdict), verdict.details.advantage
    levers = _sort_by_effect(
        Lever("criterion", advantage.apply_sign(1 if advantage.value >= 0 else -1), False),
        study.measure_forest_depth() if study.is_ensemble else study.measure_tree_depth(),
        study.measure_class_weight(),
        study.measure_pruning(),
    )
    return Levers(verdict, levers, forest_rows=0)


def add_forest_lever(tree_levers: Levers) -> Levers:
    forest, row_count = _LeverStudy(tree_levers.verdict).measure_forest()
    return Levers(tree_levers.verdict, _sort_by_effect(*tree_levers.levers, forest), row_count)


def _sort_by_effect(*levers: Lever) -> tuple[Lever, ...]:
    return tuple(sorted(levers, key=lambda lever: -abs(lever.gain.value)))


class _LeverStudy:
    """Measures levers for the recommended criterion, around the tree at its best depth."""

    def __init__(self, verdict: Verdict) -> None:
        self.dataset, self.options, self.metric = verdict.dataset, verdict.settings, verdict.metric
        self.criterion = verdict.recommendation
        self.is_ensemble = self.options.spec_class.is_ensemble
        self.results = results = get_cv_verdict(verdict).details.results
        self.evaluator, self.shared_evaluator = results.evaluator, results.shared_evaluator
        self.current = results.tuned_evaluations[self.criterion]
        self.tree_options = replace(self.options, model="tree", max_depth="auto")
        if self.tree_options != self.options:
            results = cross_validate_criteria(
                self.dataset, self.tree_options, self.shared_evaluator
            )
        self.tree = results.tuned_evaluations[self.criterion]

    def measure_tree_depth(self) -> Lever:
        gain = self._estimate_gain_over_unconstrained(self.tree)
        in_force = self.options == self.tree_options and self.tree.spec.max_depth is not None
        lever = Lever("depth", gain, in_force)
        return self._offer_alternative(lever, self.tree, model="tree", max_depth="auto")

    def measure_forest_depth(self) -> Lever:
        """Try the forest at the user's depth limit, or else the tree's; it is not tuned."""
        max_depth = self.options.max_depth
        in_force = isinstance(max_depth, int)
        limit = max_depth if in_force else self.tree.spec.max_depth or max_depth
        limited, unlimited = (
            self._tune(self.evaluator, replace(self.options, max_depth=depth))
            for depth in (limit, None)
        )
        lever = Lever("depth", self._estimate_gain(self.evaluator, unlimited, limited), in_force)
        if in_force:
            return self._offer_alternative(lever, unlimited, max_depth=None)
        return self._offer_alternative(lever, limited, max_depth=limit)

    def measure_class_weight(self) -> Lever:
        """Give the verdict's `weights_gain`. Both sides are tuned, so their optimism cancels."""
        gain, spec = self.results.measure_weighting_gain(), self.current.spec
        lever = Lever("class_weight", gain, spec.favours_rare_classes)
        if not (lever.in_force or spec.class_weight) and gain.value <= self.options.margin:
            return lever
        space = self.options.make_weighting_space()
        search = run_search(self.results.evaluator, self.options, space, self.metric)
        best = search.evaluations[self.criterion]
        class_weight = "auto" if best.spec.is_prior_corrected else best.spec.class_weight
        return self._offer_alternative(lever, best, class_weight=class_weight)

    def measure_pruning(self) -> Lever:
        options = replace(self.tree_options, model="pruned_tree")
        variant = options.make_spec(self.criterion, self.tree.spec.class_weight)
        pruned = self._tune(self.shared_evaluator, options, SearchSpace([variant], is_tuned=True))
        gain = self._estimate_gain_over_unconstrained(pruned)
        is_pruned = self.current.spec != self.current.spec.unconstrained
        lever = Lever("pruning", gain, self.options.model == options.model and is_pruned)
        return self._offer_alternative(lever, pruned, model=options.model, max_depth="auto")

    def measure_forest(self) -> tuple[Lever, int]:
        """Compare forest and tree, each at its best weighting; also return the row count."""
        evaluator, tree = self.shared_evaluator, self.tree
        if self.is_ensemble:
            lever = Lever("forest", self._estimate_gain(evaluator, tree, self.current), True)
            return self._offer_alternative(
                lever, tree, model="tree", max_depth="auto"
            ), evaluator.row_count
        # A forest's gain depends on the training size, so folds are given up before rows are.
        if is_sampled := evaluator.row_count > MAX_FOREST_ROWS:
            sample = self.dataset.sample(MAX_FOREST_ROWS)
            evaluator = Evaluator.from_dataset(sample, self.options.cv_options)
        options, one_repeat = self.tree_options, evaluator.limit_repeats(1)
        for margin in _FOREST_MARGINS:
            evaluator = select_folds(one_repeat, options, self.metric, margin)
            if is_sampled:
                tree = self._tune(evaluator, options)
            else:
                tree = replace(evaluator.evaluate([tree.spec])[0], optimism=tree.optimism)
            forest = self._tune(evaluator, replace(options, model="forest"))
            gain = self._estimate_gain(evaluator, tree, forest)
            if abs(gain.value) > _SETTLED_GAIN_RATIO * gain.half_width:
                break
        tree_gain = self._estimate_gain(self.shared_evaluator, self.current, self.tree)
        change = {"model": "forest", "max_depth": "auto"}
        lever = self._offer_change(
            Lever("forest", gain, False), gain.shift_value(tree_gain.value), change
        )
        return lever, evaluator.row_count

    def _tune(
        self, evaluator: Evaluator, options: ModelOptions, space: SearchSpace | None = None
    ) -> Evaluation:
        """Search `space`, by default that of `options`, for the recommended criterion alone."""
        space = replace(space or options.make_search_space(self.dataset), criteria=[self.criterion])
        return run_search(evaluator, options, space, self.metric).evaluations[self.criterion]

    def _estimate_gain(
        self, evaluator: Evaluator, before: Evaluation, after: Evaluation
    ) -> Estimate:
        before, after = (
            self.options.apply_threshold(side, self.dataset) for side in (before, after)
        )
        return estimate_improvement(self.metric, evaluator.cv, [before], [after])

    def _estimate_gain_over_unconstrained(self, evaluation: Evaluation) -> Estimate:
        """Return a gain of zero if tuning chose no constraint, whatever its optimism."""
        unconstrained = evaluation
        if evaluation.spec != evaluation.spec.unconstrained:
            [unconstrained] = self.shared_evaluator.evaluate([self.tree.spec.unconstrained])
        return self._estimate_gain(self.shared_evaluator, unconstrained, evaluation)

    def _offer_alternative(self, lever: Lever, alternative: Evaluation, **change: Any) -> Lever:
        gain = self._estimate_gain(self.shared_evaluator, self.current, alternative)
        return self._offer_change(lever, gain, change)

    def _offer_change(self, lever: Lever, gain: Estimate, change: dict[str, Any]) -> Lever:
        """Attach `change` if its gain over the current model is worth having and likely real."""
        min_gain = max(self.options.margin, _MIN_OFFER_Z_SCORE * gain.standard_error)
        if gain.value > min_gain and replace(self.options, **change) != self.options:
            return replace(lever, change=change, change_gain=gain)
        return lever
